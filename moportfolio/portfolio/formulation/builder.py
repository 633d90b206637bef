"""Builds the `Problem` of an instance, and relates its columns and rows to that instance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_UP, Context, Decimal
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.portfolio.formulation.auxiliary import AuxiliaryVariables
from moportfolio.portfolio.formulation.convex_terms import ConvexTerm, Terms, pack_terms
from moportfolio.portfolio.formulation.expansion import Expander, validate_term_size
from moportfolio.portfolio.formulation.fixing import BoundPropagator
from moportfolio.portfolio.formulation.fund_cuts import CutPool, CutPools
from moportfolio.portfolio.formulation.kernel_columns import (
    LimitRow,
    ObjectiveScale,
    scale_limits,
    scale_objective,
)
from moportfolio.portfolio.formulation.problem import Problem, transpose_rows
from moportfolio.portfolio.formulation.rule_rows import build_rule_rows
from moportfolio.portfolio.formulation.sparse_rows import (
    SparseRows,
    build_csr_index,
    stack_rows,
)
from moportfolio.portfolio.formulation.term_scaling import KernelColumn
from moportfolio.portfolio.model.instance import Column, Instance, Limit, Rule
from moportfolio.portfolio.model.limits import MAX_LIMIT_AMOUNTS, Side
from moportfolio.portfolio.model.scaling import concatenate_coefficients, count_limbs, split_limbs

# Dense limits are faster while they are this few and small. Beyond, only the fullest stay dense.
MAX_DENSE_LIMIT_COUNT, _MAX_DENSE_CELL_COUNT, _FULLEST_LIMIT_COUNT = 240, 2**22, 4
_STEP_CONTEXT = Context(prec=2, rounding=ROUND_UP)


class Objective(NamedTuple):
    """A column to maximise or minimise."""

    name: str
    column: Column
    sense: str


class RowOrigin(NamedTuple):
    """What a dense limit or a sparse row stands for."""

    source: Limit | Rule | int | None  # a project's index for its choice row; None for a definition
    side: Side | None = None  # of a limit
    unit: Fraction = Fraction(1)  # of its coefficients, in the user's units


@dataclass(frozen=True, eq=False)
class Formulation:
    """A `Problem` whose variables are `instance.variables`, and then the `auxiliary` ones."""

    instance: Instance
    problem: Problem
    convex_terms: tuple[ConvexTerm, ...]
    auxiliary: AuxiliaryVariables
    objectives: tuple[Objective, ...]
    objective_scales: tuple[ObjectiveScale, ...]
    origins: list[RowOrigin]  # of the dense limits, and then of the sparse rows
    rounded: dict[str, Decimal]  # the step of each column that was rounded
    # The limits of which the kernels admit too much, for rounding or for cuts missing from pools.
    relaxed_limits: dict[Limit, list[CutPool]]
    objective_pools: list[CutPool]  # whose missing cuts make an objective's total too good
    # Once the archive's solutions are no longer checked against all cuts: those that were.
    checked_portfolios: list[np.ndarray] = field(default_factory=list)

    @property
    def is_relaxed(self) -> bool:
        """Whether the solutions of `problem` need the checks of `run_with_exact_limits`."""
        return bool(self.relaxed_limits or self.objective_pools)

    @cached_property
    def terms(self) -> Terms:
        """`convex_terms` as the kernels take them."""
        problem = self.problem
        return pack_terms(self.convex_terms, problem.objective_count, len(problem.coefficients))

    def format_origin(self, origin: RowOrigin) -> str:
        if isinstance(origin.source, int):
            return f"one choice for {quote_text(self.instance.ids[origin.source])}"
        return f"{origin.source.label} {origin.side or ''}".rstrip() if origin.source else "link"

    def to_user_units(self, points: np.ndarray) -> np.ndarray:
        """Convert kernel totals (..., objective_count) to floats in the user's units and senses."""
        factors, offsets = self._get_affine_map()
        return np.asarray(points * factors + offsets)

    def to_kernel_units(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `to_user_units`; the result is floats."""
        factors, offsets = self._get_affine_map()
        return np.asarray((values - offsets) / factors)

    def to_user_bounds(self, upper_bounds: Sequence[float] | np.ndarray) -> dict[str, float]:
        """Convert upper bounds on the kernel totals to bounds on each objective's best total."""
        bounds = {}
        for objective, scale, upper in zip(
            self.objectives, self.objective_scales, upper_bounds, strict=True
        ):
            total = math.floor(upper) + scale.error
            exact = scale.sign * scale.step * total + scale.offset
            bound = float(exact)
            if scale.sign * (Fraction(repr(bound)) - exact) < 0:  # As printed, it must still hold.
                bound = math.nextafter(bound, scale.sign * math.inf)
            bounds[objective.name] = bound
        return bounds

    def _get_affine_map(self) -> tuple[np.ndarray, np.ndarray]:
        scales = self.objective_scales
        factors = np.array([float(scale.sign * scale.step) for scale in scales])
        return factors, np.array([float(scale.offset) for scale in scales])


def get_objectives(instance: Instance) -> list[Objective]:
    """Return the instance's own objectives."""
    return [
        Objective(name, instance.columns[name], sense)
        for name, sense in instance.objectives.items()
    ]


def build_problem(instance: Instance) -> Problem:
    """Return the linear part of an instance, with every limit as a dense column if it fits."""
    return build_formulation(instance, prefers_dense=True).problem


def build_formulation(
    instance: Instance,
    conditions: Sequence[Limit | Rule] | None = None,
    objectives: Sequence[Objective] | None = None,
    extra_rows: Sequence[SparseRows] = (),
    prefers_dense: bool = False,
    is_exported: bool = False,
    cut_pools: CutPools | None = None,
) -> Formulation:
    """Map `instance` to integer columns and rows.

    Args:
        instance: The instance, with the seed from which its scenarios are drawn.
        conditions: Replaces the instance's limits and rules.
        objectives: Replaces the instance's objectives.
        extra_rows: Further constraints on the instance's variables.
        prefers_dense: Whether limits stay dense for as long as memory allows.
        is_exported: Whether the result is only for `build_milp`, which must then need no checks.
        cut_pools: The known cuts of the instance's funds.
    """
    if conditions is None:
        conditions = (*instance.limits, *instance.rules)
    objectives = tuple(objectives or get_objectives(instance))
    expander = Expander(instance, CutPools() if cut_pools is None else cut_pools, is_exported)
    limits, relaxed = scale_limits(expander, [x for x in conditions if isinstance(x, Limit)])
    rules, sources = build_rule_rows(
        instance.variables, [x for x in conditions if isinstance(x, Rule)]
    )
    dense, sparse = _split_limits(instance, limits, prefers_dense)

    def find_bounds(magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = stack_rows([*map(_relax_links, limits), rules])
        return BoundPropagator(instance.variable_count, rows).find_bounds(magnitudes)

    columns, scales, pools = zip(
        *(scale_objective(expander, column, sense, find_bounds) for _, column, sense in objectives),
        strict=True,
    )
    rounded = {
        objective.name: _format_step(scale.step)
        for objective, column, scale in zip(objectives, columns, scales, strict=True)
        if column.is_rounded
    }
    for row in dense:
        if row.scaled.is_rounded and row.limit.measure == "total" and row.limit.column is not None:
            rounded.setdefault(row.limit.column, _format_step(row.unit))
    auxiliary, limit_rows = expander.auxiliary, _build_limit_rows(expander, sparse)
    rules = stack_rows([rules, *auxiliary.defining_rows])
    rows = stack_rows([rules, *limit_rows, *extra_rows])
    origins = [RowOrigin(row.limit, row.side, row.unit) for row in dense]
    origins += [*map(RowOrigin, sources), *[RowOrigin(None)] * (len(rules.bounds) - len(sources))]
    origins += [RowOrigin(row.limit, row.side, row.unit) for row in sparse]
    origins += [RowOrigin(None)] * sum(len(block.bounds) for block in extra_rows)
    terms = tuple(
        term._replace(column_index=index)
        for index, column in enumerate((*columns, *(row.scaled for row in dense)))
        for term in column.terms
    )
    cell_count = max((len(term.constants) for term in terms), default=0)
    validate_term_size(len(terms), auxiliary.end_index, cell_count)
    return Formulation(
        instance,
        _assemble_problem(instance, columns, dense, rows, len(rules.bounds), auxiliary.end_index),
        terms,
        auxiliary,
        objectives,
        scales,
        origins,
        rounded,
        relaxed,
        [pool for group in pools for pool in group],
    )


def _split_limits(
    instance: Instance, limits: list[LimitRow], prefers_dense: bool
) -> tuple[list[LimitRow], list[LimitRow]]:
    """Return the limits that become dense columns, and those that become sparse rows."""
    size = instance.variable_count + len(instance.link_ends)
    max_count = min(MAX_DENSE_LIMIT_COUNT, max(_MAX_DENSE_CELL_COUNT // size, _FULLEST_LIMIT_COUNT))
    if len(limits) <= (MAX_LIMIT_AMOUNTS // size if prefers_dense else max_count):
        return limits, []
    candidates = [row for row in limits if row.can_be_sparse]
    candidates.sort(key=lambda row: -np.count_nonzero(row.scaled.coefficients))
    sparse_ids = set(map(id, candidates[min(_FULLEST_LIMIT_COUNT, max_count) :]))
    if (dense_count := len(limits) - len(sparse_ids)) > MAX_LIMIT_AMOUNTS // size:
        raise InputError(
            f"{dense_count:,} limits have a tail or amounts of more than 15 digits in total, and "
            f"with {size:,} projects, options, starts and links at most "
            f"{MAX_LIMIT_AMOUNTS // size:,} may. Round the amounts, or use fewer limits."
        )
    return (
        [row for row in limits if id(row) not in sparse_ids],
        [row for row in limits if id(row) in sparse_ids],
    )


def _relax_links(row: LimitRow) -> SparseRows:
    """Return a row without links or a term that every solution of `row` satisfies."""
    variables = row.support.variable_indices
    linear, quadratic = np.split(row.scaled.coefficients, [len(variables)])
    lowest = np.minimum(quadratic, 0).sum() + np.minimum(row.scaled.auxiliary, 0).sum()
    return SparseRows.from_row(variables, linear, row.bound - int(lowest))


def _build_limit_rows(expander: Expander, limits: list[LimitRow]) -> list[SparseRows]:
    """Return the limits as sparse rows, with an auxiliary product for each link in any of them."""
    if not limits:
        return []
    count = expander.instance.variable_count
    items, amounts = [], []
    for row in limits:
        items.append(row.support.variable_indices)
        amounts.append(row.scaled.coefficients)
        if len(row.support.link_indices):
            items.append(~row.support.link_indices)
        if len(row.scaled.auxiliary):
            items.append(count + np.arange(len(row.scaled.auxiliary)))
            amounts.append(row.scaled.auxiliary)
    lengths = [len(row.scaled.coefficients) + len(row.scaled.auxiliary) for row in limits]
    entries = np.column_stack([np.concatenate(items), np.concatenate(amounts)])
    is_kept = entries[:, 1] != 0
    offsets, entries = np.append(0, is_kept.cumsum())[np.cumsum([0, *lengths])], entries[is_kept]
    is_link = entries[:, 0] < 0
    entries[is_link, 0] = expander.get_products(~entries[is_link, 0])
    return [SparseRows(offsets, entries, np.array([row.bound for row in limits], np.int64))]


def _assemble_problem(
    instance: Instance,
    objectives: Sequence[KernelColumn],
    limits: list[LimitRow],
    rows: SparseRows,
    rule_count: int,
    variable_count: int,
) -> Problem:
    columns = [*objectives, *(row.scaled for row in limits)]
    arrays = [
        *(column.coefficients for column in objectives),
        *(row.support.expand_array(row.scaled.coefficients) for row in limits),
    ]
    right_hand_sides = [0] * len(objectives) + [row.bound for row in limits]
    # Rounding a limit down admits more portfolios; its limbs then decide exactly.
    exact_rows = [
        np.append(concatenate_coefficients(row.exact[0]).astype(object), row.exact[1])
        for row in limits
        if row.exact
    ]
    limb_count = max(map(count_limbs, exact_rows), default=1)
    for exact_row in exact_rows:
        for limb in split_limbs(exact_row, limb_count):
            arrays.append(limb[:-1])
            right_hand_sides.append(limb[-1])
    table, count = np.stack(arrays, axis=1), instance.variable_count
    linear, quadratic = table[:count], table[count:]
    scales = np.array([np.abs(array[:count]).sum() for array in arrays], float)
    if variable_count > count:
        linear = np.pad(linear, [(0, variable_count - count), (0, 0)])
    for index, column in enumerate(columns):
        if len(column.auxiliary):
            linear[count : count + len(column.auxiliary), index] = column.auxiliary
            scales[index] += np.abs(column.auxiliary).sum()
        if column.terms and not scales[index]:
            scales[index] = sum(np.abs(x.coefficients).max(axis=1).sum() for x in column.terms)
    if not scales.all():
        scales = np.where(scales > 0, scales, np.maximum(np.abs(quadratic).sum(axis=0), 1))
    scales /= count
    return Problem(
        len(objectives),
        len(objectives) + len(limits),
        limb_count,
        linear,
        np.array(right_hand_sides, np.int64),
        scales,
        *_build_link_arrays(variable_count, instance.link_ends, quadratic),
        rule_count,
        *rows,
        *transpose_rows(rows, variable_count),
    )


def _format_step(step: Fraction) -> Decimal:
    return _STEP_CONTEXT.divide(step.numerator, step.denominator).normalize()


def _build_link_arrays(
    variable_count: int, link_ends: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return `Problem`'s four link arrays, for the links with a non-zero coefficient."""
    if not np.count_nonzero(coefficients):
        no_indices, offsets = np.empty(0, np.int64), np.zeros(variable_count + 1, np.int64)
        return offsets, no_indices, no_indices, np.empty((0, 0), np.int64)
    columns = np.flatnonzero(coefficients.any(axis=0))
    kept = np.flatnonzero(coefficients.any(axis=1))
    offsets, order = build_csr_index(link_ends[kept].ravel(), variable_count)
    targets = link_ends[kept, ::-1].ravel()[order]
    return offsets, targets, columns, coefficients.take(columns, axis=1)[kept[order // 2]]
