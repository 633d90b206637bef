"""Objectives and limit rows as int64 coefficients, with the scale that converts them back."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.convex_terms import ConvexTerm
from moportfolio.portfolio.formulation.tail_terms import scale_tail
from moportfolio.portfolio.model.columns import Column, Support
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.limits import SIDES, Limit, Side
from moportfolio.portfolio.model.scaling import concatenate_coefficients, scale_coefficients


class ObjectiveScale(NamedTuple):
    """A total in the user's units is `sign * step * kernel total + offset`."""

    sign: int
    step: Fraction
    offset: Fraction
    error: int  # the most by which rounding moves a kernel total; 0 if it is exact


class KernelColumn(NamedTuple):
    """A column in multiples of `step`."""

    coefficients: np.ndarray  # int64: the variables, then the links
    step: int  # in the units of the exact column
    is_rounded: bool
    term: ConvexTerm | None = None  # its `column_index` is set when the problem is assembled


class LimitRow(NamedTuple):
    """One side of a limit, as `scaled <= bound` over the variables and links of `support`."""

    limit: Limit
    side: Side
    support: Support
    scaled: KernelColumn
    unit: Fraction  # of `scaled`, in the user's units
    exact_bound: int
    exact: Column | None  # kept only if `scaled` is rounded

    @property
    def bound(self) -> int:
        return self.exact_bound // self.scaled.step

    @property
    def can_be_sparse(self) -> bool:
        """Whether the row alone decides the limit, without limbs or a convex term."""
        return not (self.scaled.is_rounded or self.scaled.term)


def scale_objective(
    instance: Instance,
    column: Column,
    sense: str,
    find_bounds: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> tuple[KernelColumn, ObjectiveScale]:
    """Return the objective to maximise. `find_bounds` is called only if it needs rounding."""
    sign, offset = 1 if sense == "max" else -1, column.offset
    signed = column if sign > 0 else column.negate_totals()
    scaled = _scale_column(instance, signed, is_limit=False)
    if scaled.is_rounded:
        lower, upper = find_bounds(np.abs(column.linear_coefficients))
        if lower.any() or not upper.all():
            if column.is_linear:
                offset += sum(column.linear_coefficients[lower].tolist())
            is_kept = upper & ~lower if column.is_linear else upper
            scaled = _scale_column(instance, signed, False, is_kept, upper)
    error = _count_rounded_amounts(instance, column, scaled) if scaled.is_rounded else 0
    denominator = column.denominator
    step, user_offset = Fraction(scaled.step, denominator), Fraction(offset, denominator)
    return scaled, ObjectiveScale(sign, step, user_offset, (error + 1) // 2)


def scale_limits(instance: Instance, limits: list[Limit]) -> list[LimitRow]:
    """Return each side of a limit that some selection could violate."""
    rows, everything = [], Support.from_counts(instance.variable_count, len(instance.link_ends))
    for limit in limits:
        for side in (side for side in SIDES if limit.get_bound(side) is not None):
            row, bound = limit.build_compact_row(side)
            lowest, highest = _compute_total_range(instance, row)
            if bound < highest:
                scaled = _scale_column(instance, row, is_limit=True)
                if scaled.is_rounded and scaled.term:
                    # No limbs decide a term, so the bound stays below its rounded totals too.
                    lowest -= (
                        scaled.step * scaled.term.total_weight * (len(scaled.coefficients) + 1)
                    )
                support, unit = limit.support or everything, Fraction(scaled.step, row.denominator)
                exact = support.expand_column(row) if scaled.is_rounded else None
                rows.append(
                    LimitRow(limit, side, support, scaled, unit, max(bound, lowest - 1), exact)
                )
    return rows


def _count_rounded_amounts(instance: Instance, column: Column, scaled: KernelColumn) -> int:
    """Return the most rounded amounts, counted by their weights, that one total can include."""
    link_count = len(instance.project_link_ends) * bool(column.quadratic_coefficients.any())
    return (len(instance.ids) + link_count) * (scaled.term.total_weight if scaled.term else 1)


def _scale_column(
    instance: Instance,
    column: Column,
    is_limit: bool,
    is_kept: np.ndarray | None = None,
    is_selectable: np.ndarray | None = None,
) -> KernelColumn:
    """Scale `column`, without the variables outside `is_kept` and links outside `is_selectable`.

    A limit is rounded down, which admits more portfolios and so loses none.
    """
    quadratic = column.quadratic_coefficients
    if is_selectable is not None:
        quadratic = quadratic * is_selectable[instance.link_ends].all(axis=1)
    if column.tail:
        outcomes = column.tail.get_outcomes(instance.seed)
        outcomes = outcomes if is_kept is None else outcomes * is_kept[:, None]
        linear_part, term = scale_tail(column.tail, outcomes, quadratic, is_limit)
        return KernelColumn(*linear_part, term)
    linear = column.linear_coefficients if is_kept is None else column.linear_coefficients * is_kept
    return KernelColumn(*scale_coefficients(np.concatenate([linear, quadratic]), is_limit))


def _compute_total_range(instance: Instance, column: Column) -> tuple[int, int]:
    """Return integer totals of `column` that no selection of variables goes below or above."""
    lowest = highest = concatenate_coefficients(column)
    if column.tail:
        outcomes, weight = column.tail.get_outcomes(instance.seed), column.tail.tail_weight
        lowest, highest = (
            np.concatenate([extremes.astype(object) * weight, column.quadratic_coefficients])
            for extremes in (outcomes.min(axis=1), outcomes.max(axis=1))
        )
    return int(np.minimum(lowest, 0).sum()), int(np.maximum(highest, 0).sum())
