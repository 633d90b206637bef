"""Measures how far solutions are from the best known weighted sums."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.agent.construct import Rollouts
from moportfolio.portfolio.formulation.problem import Problem


class Quality(NamedTuple):
    """Means over instances."""

    gap: float  # of the feasible solutions, as a share of the best sums; NaN if there is none
    feasible_share: float  # of the weight vectors


def compute_weighted_sums(
    problem: Problem, weights: np.ndarray, batches: Iterable[Rollouts]
) -> np.ndarray:
    """Return each solution's value under its own weight vector, or -inf if it is infeasible."""
    _, totals, is_feasible = map(np.concatenate, zip(*batches, strict=True))
    objectives = slice(problem.objective_count)
    values = (totals[:, objectives] * weights / problem.column_scales[objectives]).sum(axis=1)
    return np.where(is_feasible, values, -np.inf)


def compute_quality(values: Sequence[np.ndarray], best_values: Sequence[np.ndarray]) -> Quality:
    """Compare the results of `compute_weighted_sums` with the best known, for each instance.

    An instance's shortfalls are summed before the division, because an optimum can be 0.
    """
    gaps, shares = [], []
    for found, best in zip(values, best_values, strict=True):
        is_feasible = np.isfinite(found)
        shares.append(is_feasible.mean())
        if is_feasible.any():
            found, best = found[is_feasible], np.maximum(best, found)[is_feasible]
            gaps.append((best - found).sum() / (np.abs(best).sum() or 1))
    return Quality(float(np.mean(gaps)) if gaps else np.nan, float(np.mean(shares)))


def compute_best_sums(problem: Problem, weights: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Return the highest value among the solutions `bits` under each weight vector, or -inf."""
    count = problem.objective_count
    owners = np.arange(len(problem.coefficients)).repeat(np.diff(problem.link_offsets))
    best = np.full(len(weights), -np.inf)
    for selection in unpack_bits(bits, len(problem.coefficients)):
        totals = problem.coefficients[selection].sum(axis=0)
        is_active = selection[owners] & selection[problem.link_targets]
        totals[problem.link_columns] += problem.link_coefficients[is_active].sum(axis=0) // 2
        best = np.maximum(best, weights @ (totals[:count] / problem.column_scales[:count]))
    return best
