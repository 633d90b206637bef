"""Objectives and limit rows as int64 coefficients, with the scale that converts them back."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.expansion import Expander, Expansion
from moportfolio.portfolio.formulation.fund_cuts import CutPool
from moportfolio.portfolio.formulation.term_scaling import KernelColumn, scale_expansion
from moportfolio.portfolio.model.columns import Column, Support
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.integers import narrow_integers
from moportfolio.portfolio.model.limits import SIDES, Limit, Side
from moportfolio.portfolio.model.scaling import concatenate_coefficients, scale_coefficients


class ObjectiveScale(NamedTuple):
    """A total in the user's units is `sign * step * kernel total + offset`."""

    sign: int
    step: Fraction
    offset: Fraction
    error: int  # the most by which rounding moves a kernel total; 0 if it is exact


class LimitRow(NamedTuple):
    """One side of a limit, as `scaled <= bound` over the variables and links of `support`."""

    limit: Limit
    side: Side
    support: Support
    scaled: KernelColumn
    unit: Fraction  # of `scaled`, in the user's units
    bound: int
    exact: tuple[Column, int] | None = None  # the row and its bound, if limbs must decide it

    @property
    def can_be_sparse(self) -> bool:
        """Whether the row alone decides the limit, without limbs or a convex term."""
        return not (self.scaled.is_rounded or self.scaled.terms)


def scale_objective(
    expander: Expander,
    column: Column,
    sense: str,
    find_bounds: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> tuple[KernelColumn, ObjectiveScale, list[CutPool]]:
    """Return the objective to maximise, and the pools whose missing cuts may overstate it.

    `find_bounds` is called only if it needs rounding.
    """
    instance, sign, offset = expander.instance, 1 if sense == "max" else -1, column.offset
    losses = expander.expand_column(column.negate_totals() if sign > 0 else column)
    scaled = _scale_gains(instance, losses)
    if scaled.is_rounded:
        lower, upper = find_bounds(np.abs(column.linear_coefficients))
        if lower.any() or not upper.all():
            count = instance.variable_count
            offset -= sign * sum(losses.linear[:count][lower].tolist())
            losses.linear = _mask_variables(losses.linear, upper & ~lower)
            losses.quadratic = losses.quadratic * upper[instance.link_ends].all(axis=1)
            losses.terms = [
                term._replace(coefficients=_mask_variables(term.coefficients, upper))
                for term in losses.terms
            ]
            scaled = _scale_gains(instance, losses)
    error = _count_rounded_amounts(instance, losses) if scaled.is_rounded else 0
    step = Fraction(scaled.step, column.denominator)
    user_offset = Fraction(offset + sign * scaled.constant, column.denominator)
    return scaled, ObjectiveScale(sign, step, user_offset, (error + 1) // 2), losses.pools


def scale_limits(
    expander: Expander, limits: list[Limit]
) -> tuple[list[LimitRow], dict[Limit, list[CutPool]]]:
    """Return the rows that some selection could violate, and the limits that they only relax."""
    instance = expander.instance
    rows: list[LimitRow] = []
    everything = Support.from_counts(instance.variable_count, len(instance.link_ends))
    relaxed: dict[Limit, list[CutPool]] = {}
    for limit in limits:
        for side in (side for side in SIDES if limit.get_bound(side) is not None):
            row, bound = limit.build_compact_row(side)
            if row.is_linear:
                rows += _scale_linear_row(limit, side, limit.support or everything, row, bound)
                continue
            must_be_zero = limit.is_funding and not bound
            whole = expander.expand_column(row, must_be_zero)
            parts = [(whole, bound)]
            if whole.terms and whole.terms[0].total_weight < 0 and expander.is_exported:
                parts = expander.linearize_quantile(whole, bound)
            elif all(x.is_maximum for x in whole.terms) and (len(whole.terms) == 1 or must_be_zero):
                parts = [(cell, bound) for cell in whole.split_maxima()]
            is_relaxed = bool(whole.pools)
            for part, part_bound in parts:
                for new in _scale_expanded_row(instance, limit, side, everything, part, part_bound):
                    rows.append(new._replace(unit=Fraction(new.scaled.step, row.denominator)))
                    is_relaxed |= new.scaled.is_rounded and new.exact is None
            if is_relaxed:
                relaxed.setdefault(limit, []).extend(whole.pools)
    return rows, relaxed


def _scale_linear_row(
    limit: Limit, side: Side, support: Support, row: Column, bound: int
) -> Iterator[LimitRow]:
    """A row is rounded down, which admits more portfolios and so loses none."""
    amounts = concatenate_coefficients(row)
    if bound < (highest := int(np.maximum(amounts, 0).sum())):
        lowest = int(amounts.sum()) - highest
        scaled = KernelColumn(*scale_coefficients(amounts, True, highest - lowest))
        bound, unit = max(bound, lowest - 1), Fraction(scaled.step, row.denominator)
        exact = (support.expand_column(row), bound) if scaled.is_rounded else None
        yield LimitRow(limit, side, support, scaled, unit, bound // scaled.step, exact)


def _scale_expanded_row(
    instance: Instance, limit: Limit, side: Side, support: Support, row: Expansion, bound: int
) -> Iterator[LimitRow]:
    if not row.terms and len(row.linear) == instance.variable_count:
        column = Column.from_fraction(narrow_integers(row.linear), row.quadratic, 1)
        yield from _scale_linear_row(limit, side, support, column, bound - row.constant)
        return
    scaled = scale_expansion(row, instance.variables, round_down=True)
    amounts = np.append(scaled.coefficients, scaled.auxiliary)
    lowest, highest = (int(clip(amounts, 0).sum()) for clip in (np.minimum, np.maximum))
    highest += sum(term.compute_upper_bound() for term in scaled.terms)
    bound = (bound - scaled.constant) // scaled.step
    if bound < highest or scaled.is_rounded:
        yield LimitRow(
            limit, side, support, scaled, Fraction(1), min(max(bound, lowest - 1), highest)
        )


def _scale_gains(instance: Instance, losses: Expansion) -> KernelColumn:
    if not losses.terms and len(losses.linear) == instance.variable_count:
        gains = -np.concatenate([losses.linear, losses.quadratic])
        return KernelColumn(*scale_coefficients(gains, False), constant=-losses.constant)
    scaled = scale_expansion(losses, instance.variables, round_down=False)
    return scaled._replace(
        coefficients=-scaled.coefficients, auxiliary=-scaled.auxiliary, constant=-scaled.constant
    )


def _mask_variables(amounts: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Zero the rows of the instance's variables outside `is_kept`."""
    is_kept = np.pad(is_kept, (0, len(amounts) - len(is_kept)), constant_values=True)
    return np.asarray((amounts.T * is_kept).T)


def _count_rounded_amounts(instance: Instance, losses: Expansion) -> int:
    """Return the most rounded amounts, counted by their weights, that one total can include."""
    exclusive_count = instance.variables.choice_count - len(instance.ids)
    count = len(instance.project_link_ends) * bool(losses.quadratic.any())
    count += (len(losses.linear) - exclusive_count) * bool(losses.linear.any() or not losses.terms)
    return count + sum(
        (len(term.coefficients) - exclusive_count + bool(term.constants.any())) * term.total_weight
        for term in losses.terms
    )
