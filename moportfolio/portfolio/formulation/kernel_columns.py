"""Objectives and limit rows as int64 coefficients, with the scale that converts them back."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.model.columns import Column
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.integers import sum_magnitudes
from moportfolio.portfolio.model.scaling import concatenate_coefficients, scale_coefficients


class TailColumn(NamedTuple):
    """The non-linear part of a `Problem` column.

    The column's total is its linear and link total, plus the weighted sum of the worst
    `tail_weight` units of weight of `x @ outcomes`: the lowest for an objective, the highest for a
    limit. The outcomes are centred, so this term is <= 0 for an objective and >= 0 for a limit.
    """

    column_index: int
    outcomes: np.ndarray  # int64 (variable_count, scenario_count)
    weights: np.ndarray  # int64 (scenario_count,)
    tail_weight: int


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
    tail: TailColumn | None = None  # its `column_index` is set when the problem is assembled


def scale_objective(
    instance: Instance,
    column: Column,
    sense: str,
    find_bounds: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> tuple[KernelColumn, ObjectiveScale]:
    """Return the objective to maximise. `find_bounds` is called only if it needs rounding."""
    sign, offset = 1 if sense == "max" else -1, column.offset
    signed = column if sign > 0 else column.negate_totals()
    scaled = scale_column(instance, signed, is_limit=False)
    if scaled.is_rounded:
        lower, upper = find_bounds(np.abs(column.linear_coefficients))
        if lower.any() or not upper.all():
            if not column.tail:
                offset += sum(column.linear_coefficients[lower].tolist())
            is_kept = upper if column.tail else upper & ~lower
            scaled = scale_column(instance, signed, False, is_kept, upper)
    error = 0
    if scaled.is_rounded:
        term_count = len(instance.ids) + len(instance.project_link_ends) * bool(
            column.quadratic_coefficients.any()
        )
        error = (term_count * (column.tail.tail_weight if column.tail else 1) + 1) // 2
    denominator = column.denominator
    step, user_offset = Fraction(scaled.step, denominator), Fraction(offset, denominator)
    return scaled, ObjectiveScale(sign, step, user_offset, error)


def scale_column(
    instance: Instance,
    column: Column,
    is_limit: bool,
    is_kept: np.ndarray | None = None,
    is_selectable: np.ndarray | None = None,
) -> KernelColumn:
    """Scale `column`, without the variables outside `is_kept` and links outside `is_selectable`.

    A limit is rounded down, which admits more portfolios and so loses none.
    """
    joint = column.quadratic_coefficients
    if is_selectable is not None:
        joint = joint * is_selectable[instance.link_ends].all(axis=1)
    if column.tail is None:
        exact = concatenate_coefficients(column)
        if is_kept is not None:
            exact = np.concatenate([column.linear_coefficients * is_kept, joint])
        return KernelColumn(*scale_coefficients(exact, round_down=is_limit))
    tail = column.tail
    if (tail.side == "high") != is_limit:
        raise ValueError(f"A {tail.side} tail is not convex in this direction: {is_limit=}.")
    outcomes = tail.get_outcomes(instance.seed)
    outcomes = outcomes if is_kept is None else outcomes * is_kept[:, None]
    joint = joint // tail.tail_weight
    # A mean and a deviation from it take up to three times the largest magnitude.
    size = 3 * sum_magnitudes(np.abs(outcomes).max(axis=1)) + sum_magnitudes(joint)
    flat, step, is_rounded = scale_coefficients(
        np.concatenate([outcomes.ravel(), joint]), is_limit, size * tail.tail_weight
    )
    outcomes = flat[: outcomes.size].reshape(outcomes.shape)
    total_weight = int(tail.weights.sum())
    fits = size // step * total_weight < 2**61
    sums = (outcomes if fits else outcomes.astype(object)) @ tail.weights
    means = (sums // total_weight if is_limit else -(-sums // total_weight)).astype(np.int64)
    return KernelColumn(
        np.concatenate([means, flat[outcomes.size :]]) * tail.tail_weight,
        step,
        is_rounded,
        TailColumn(-1, outcomes - means[:, None], tail.weights, tail.tail_weight),
    )


def compute_total_range(instance: Instance, column: Column) -> tuple[int, int]:
    """Return integer totals of `column` that no selection of variables goes below or above."""
    if column.tail is None:
        lowest = highest = concatenate_coefficients(column)
    else:
        outcomes, weight = column.tail.get_outcomes(instance.seed), column.tail.tail_weight
        lowest, highest = (
            np.concatenate([extremes.astype(object) * weight, column.quadratic_coefficients])
            for extremes in (outcomes.min(axis=1), outcomes.max(axis=1))
        )
    return int(np.minimum(lowest, 0).sum()), int(np.maximum(highest, 0).sum())
