"""An instance as the kernels see it: integer arrays, every objective "max", every row "<="."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_UP, Context, Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import quote_text
from moportfolio.core.kernels import compile_inline
from moportfolio.portfolio.formulation.fixing import BoundPropagator
from moportfolio.portfolio.formulation.kernel_columns import (
    KernelColumn,
    ObjectiveScale,
    TailColumn,
    compute_total_range,
    scale_column,
    scale_objective,
)
from moportfolio.portfolio.formulation.rule_rows import RuleRows, build_rule_rows
from moportfolio.portfolio.model.instance import Column, Instance, Limit, Rule
from moportfolio.portfolio.model.limits import SIDES, Side
from moportfolio.portfolio.model.scaling import (
    LIMB_BITS,
    concatenate_coefficients,
    count_limbs,
    split_limbs,
)

__all__ = ["TailColumn"]

_STEP_CONTEXT = Context(prec=2, rounding=ROUND_UP)


class Problem(NamedTuple):
    """Columns are the objectives, then the limits, then the exact limbs of rounded limits."""

    objective_count: int
    limits_end: int  # the column after the last limit
    limb_count: int  # columns for each rounded limit
    coefficients: np.ndarray  # (variable_count, column_count)
    right_hand_sides: np.ndarray  # (column_count,) unused for objectives
    column_scales: np.ndarray  # float (column_count,) the mean absolute coefficient
    link_offsets: np.ndarray  # CSR offsets; each link that changes a total is stored at both ends
    link_targets: np.ndarray
    link_columns: np.ndarray  # the columns that any link changes
    link_coefficients: np.ndarray  # (len(link_targets), len(link_columns))
    rule_offsets: np.ndarray  # CSR offsets of rule rows: sum of sign * x <= bound
    rule_entries: np.ndarray  # (variable index, sign)
    rule_bounds: np.ndarray
    variable_offsets: np.ndarray  # CSC offsets of the same entries
    rule_entries_by_variable: np.ndarray  # (rule row index, sign)


class Objective(NamedTuple):
    """A column to maximise or minimise."""

    name: str
    column: Column
    sense: str


@dataclass(frozen=True, eq=False)
class Formulation:
    """A `Problem`, and what relates its columns and rows to the instance.

    Its variables are `instance.variables`, so `Instance.decode_plan` decodes a solution.
    """

    instance: Instance
    problem: Problem
    tails: tuple[TailColumn, ...]
    objectives: tuple[Objective, ...]
    objective_scales: tuple[ObjectiveScale, ...]
    limit_rows: tuple[tuple[Limit, Side], ...]  # for each limit column
    rule_origins: list[Rule | int]  # for each rule row: its rule, or the project of a choice row
    rounded: dict[str, Decimal]  # the step of each column that was rounded

    @property
    def rule_labels(self) -> list[str]:
        """The label of each rule row."""
        ids = self.instance.ids
        return [
            each.label if isinstance(each, Rule) else f"one choice for {quote_text(ids[each])}"
            for each in self.rule_origins
        ]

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


class _LimitColumn(NamedTuple):
    limit: Limit
    side: Side
    scaled: KernelColumn
    exact_bound: int
    exact: Column | None  # kept only if `scaled` is rounded


def get_objectives(instance: Instance) -> list[Objective]:
    """Return the instance's own objectives."""
    return [
        Objective(name, instance.columns[name], sense)
        for name, sense in instance.objectives.items()
    ]


def build_problem(
    instance: Instance,
    conditions: Sequence[Limit | Rule] | None = None,
    objectives: Sequence[Objective] | None = None,
) -> tuple[Problem, dict[str, Decimal]]:
    """Return `problem` and `rounded` of `build_formulation`. A tail counts as its mean there."""
    formulation = build_formulation(instance, conditions, objectives)
    return formulation.problem, formulation.rounded


def build_formulation(
    instance: Instance,
    conditions: Sequence[Limit | Rule] | None = None,
    objectives: Sequence[Objective] | None = None,
) -> Formulation:
    """Map `instance` to integer columns and rows.

    Args:
        instance: The instance, with the seed from which its scenarios are drawn.
        conditions: Replaces the instance's limits and rules.
        objectives: Replaces the instance's objectives.
    """
    if conditions is None:
        conditions = (*instance.limits, *instance.rules)
    objectives = tuple(objectives or get_objectives(instance))
    limits = _scale_limits(instance, [each for each in conditions if isinstance(each, Limit)])
    rules = build_rule_rows(instance.variables, [x for x in conditions if isinstance(x, Rule)])
    limit_bounds = [each.exact_bound // each.scaled.step for each in limits]

    def find_bounds(magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        arrays = [each.scaled.coefficients for each in limits]
        propagator = BoundPropagator(instance.variable_count, arrays, limit_bounds, rules)
        return propagator.find_bounds(magnitudes)

    columns, scales, rounded = [], [], {}
    for name, column, sense in objectives:
        scaled, scale = scale_objective(instance, column, sense, find_bounds)
        columns.append(scaled)
        scales.append(scale)
        if scaled.is_rounded:
            rounded[name] = _format_step(scale.step)
    for each in limits:
        columns.append(each.scaled)
        if each.exact and each.limit.denominator is None:
            step = Fraction(each.scaled.step, each.exact.denominator)
            rounded.setdefault(str(each.limit.column), _format_step(step))
    return Formulation(
        instance,
        _assemble_problem(instance, columns, limits, limit_bounds, rules),
        tuple(x.tail._replace(column_index=i) for i, x in enumerate(columns) if x.tail),
        objectives,
        tuple(scales),
        tuple((each.limit, each.side) for each in limits),
        rules.origins,
        rounded,
    )


def _scale_limits(instance: Instance, limits: list[Limit]) -> list[_LimitColumn]:
    """Return each side of a limit that some selection could violate."""
    columns = []
    for limit in limits:
        for side in SIDES:
            if limit.get_bound(side) is not None:
                row, bound = limit.build_row(side)
                lowest, highest = compute_total_range(instance, row)
                if bound < highest:
                    scaled = scale_column(instance, row, is_limit=True)
                    if scaled.is_rounded and row.tail:
                        # No limbs decide a tail, so the bound stays below its rounded totals too.
                        lowest -= (
                            scaled.step * row.tail.tail_weight * (len(scaled.coefficients) + 1)
                        )
                    exact = row if scaled.is_rounded else None
                    columns.append(_LimitColumn(limit, side, scaled, max(bound, lowest - 1), exact))
    return columns


def _assemble_problem(
    instance: Instance,
    columns: list[KernelColumn],
    limits: list[_LimitColumn],
    limit_bounds: list[int],
    rules: RuleRows,
) -> Problem:
    variable_count, objective_count = instance.variable_count, len(columns) - len(limits)
    arrays = [column.coefficients for column in columns]
    right_hand_sides = [0] * objective_count + limit_bounds
    # Rounding a limit down admits more portfolios; its limbs then decide exactly.
    exact_rows = [
        np.append(concatenate_coefficients(each.exact).astype(object), each.exact_bound)
        for each in limits
        if each.exact and not each.exact.tail
    ]
    limb_count = max(map(count_limbs, exact_rows), default=1)
    for row in exact_rows:
        for limb in split_limbs(row, limb_count):
            arrays.append(limb[:-1])
            right_hand_sides.append(limb[-1])
    table = np.stack(arrays, axis=1)
    linear, quadratic = table[:variable_count], table[variable_count:]
    scales = np.array([np.abs(array[:variable_count]).sum() for array in arrays]) / variable_count
    if not scales.all():
        link_scales = np.maximum(np.abs(quadratic).sum(axis=0), 1) / variable_count
        scales = np.where(scales > 0, scales, link_scales)
    return Problem(
        objective_count,
        len(columns),
        limb_count,
        linear,
        np.array(right_hand_sides, np.int64),
        scales,
        *_build_link_arrays(variable_count, instance.link_ends, quadratic),
        rules.offsets,
        rules.entries,
        rules.bounds,
        *_transpose_rule_rows(rules, variable_count),
    )


def _transpose_rule_rows(rules: RuleRows, variable_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the CSC offsets and entries of `rules`."""
    if not len(rules.entries):
        return np.zeros(variable_count + 1, np.int64), rules.entries
    offsets, order = build_csr_index(rules.entries[:, 0], variable_count)
    entries = rules.entries[order]
    entries[:, 0] = rules.offsets.searchsorted(order, "right") - 1
    return offsets, entries


def _format_step(step: Fraction) -> Decimal:
    return _STEP_CONTEXT.divide(step.numerator, step.denominator).normalize()


def compute_column_bounds(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each column, linear and link totals that no solution goes below or above."""
    lowest = np.minimum(problem.coefficients, 0).sum(axis=0)
    total = problem.coefficients.sum(axis=0)
    lowest[problem.link_columns] += np.minimum(problem.link_coefficients, 0).sum(axis=0) // 2
    total[problem.link_columns] += problem.link_coefficients.sum(axis=0) // 2
    return lowest, total - lowest


def build_csr_index(keys: np.ndarray, group_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return CSR offsets, and the permutation that sorts `keys`."""
    order = keys.argsort(kind="stable")
    return np.asarray(keys[order].searchsorted(np.arange(group_count + 1))), order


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


@compile_inline
def is_within_limits(problem: Problem, totals: np.ndarray) -> bool:
    """Whether `totals` meet every limit, exactly."""
    for column in range(problem.objective_count, problem.limits_end):
        if totals[column] > problem.right_hand_sides[column]:
            return False
    column = problem.limits_end
    while column < len(totals):
        slack = 0
        for _ in range(problem.limb_count):
            slack = (slack >> LIMB_BITS) + problem.right_hand_sides[column] - totals[column]
            column += 1
        if slack < 0:
            return False
    return True


@compile_inline
def has_rules(problem: Problem, variable: int) -> bool:
    """Whether any rule mentions the project."""
    return problem.variable_offsets[variable] < problem.variable_offsets[variable + 1]
