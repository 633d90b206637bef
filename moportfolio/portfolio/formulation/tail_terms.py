"""A tail as the means of its outcomes, plus a convex term in their deviations from the means."""

import numpy as np

from moportfolio.portfolio.formulation.convex_terms import ConvexTerm
from moportfolio.portfolio.model.integers import sum_magnitudes
from moportfolio.portfolio.model.outcomes import Tail
from moportfolio.portfolio.model.scaling import ScaledCoefficients, scale_coefficients


def scale_tail(
    tail: Tail, outcomes: np.ndarray, quadratic: np.ndarray, is_limit: bool
) -> tuple[ScaledCoefficients, ConvexTerm]:
    """Return the linear part of a tail column, links included, and its term.

    Args:
        tail: The low tail of an objective, or the high tail of a limit.
        outcomes: Its integer outcomes, (variable_count, scenario_count).
        quadratic: The column's link coefficients.
        is_limit: Whether to round down, which admits more portfolios and so loses none.
    """
    if (tail.side == "high") != is_limit:
        raise ValueError(f"A {tail.side} tail is not convex in this direction: {is_limit=}.")
    quadratic = quadratic // tail.tail_weight
    # A mean and a deviation from it take up to three times the largest magnitude.
    size = 3 * sum_magnitudes(np.abs(outcomes).max(axis=1)) + sum_magnitudes(quadratic)
    flat, step, is_rounded = scale_coefficients(
        np.concatenate([outcomes.ravel(), quadratic]), is_limit, size * tail.tail_weight
    )
    outcomes = flat[: outcomes.size].reshape(outcomes.shape)
    total_weight = int(tail.weights.sum())
    fits = size // step * total_weight < 2**61
    sums = (outcomes if fits else outcomes.astype(object)) @ tail.weights
    # Rounding the means in this direction keeps the term at 0 or above.
    means = (sums // total_weight if is_limit else -(-sums // total_weight)).astype(np.int64)
    losses = outcomes - means[:, None] if is_limit else means[:, None] - outcomes
    linear = np.concatenate([means, flat[outcomes.size :]]) * tail.tail_weight
    term = ConvexTerm(-1, losses, np.zeros_like(tail.weights), tail.weights, tail.tail_weight)
    return ScaledCoefficients(linear, step, is_rounded), term
