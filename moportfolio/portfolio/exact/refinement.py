"""Repeats the proof of a small front in exact arithmetic, where an objective had to be rounded.

Rounding can hide a portfolio that is better by less than the rounding error. Limits are tested
exactly, so a search for a portfolio above each local lower bound finds every such portfolio.
"""

from dataclasses import replace
from decimal import Decimal

import numpy as np

from moportfolio.core.deadline import create_partial_deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.optimum import find_optimum
from moportfolio.portfolio.formulation.builder import Formulation, Objective
from moportfolio.portfolio.model.instance import Instance, Limit, Rule
from moportfolio.portfolio.results.front import compute_gains
from moportfolio.portfolio.results.verification import verify_solutions

# Each local lower bound takes a solve, so their count times the variable count is limited.
MAX_REFINEMENT_SIZE = 1_500
_TIME_SHARE = 0.1  # of the remaining time; many exact ties can make one solve slow

# For each objective, the gain to exceed; None is minus infinity.
_LocalBound = tuple[int | None, ...]


def find_hidden_solutions(
    formulation: Formulation, bits: np.ndarray, workers: Workers
) -> np.ndarray:
    """Return `bits`, a front proven in rounded steps, and the solutions that rounding hid."""
    instance = formulation.instance
    scales = zip(formulation.objectives, formulation.objective_scales, strict=True)
    rounded = [objective for objective, scale in scales if scale.error]
    max_solve_count = MAX_REFINEMENT_SIZE // instance.variable_count
    # A rounded convex term has no exact limit.
    if not rounded or not all(objective.column.is_linear for objective in rounded):
        return bits
    if not 0 < len(bits) < max_solve_count:
        return bits
    bounds: list[_LocalBound] = [(None,) * len(formulation.objectives)]
    for point in _compute_exact_gains(instance, bits):
        bounds = _split_bounds(bounds, point)
        if len(bounds) > max_solve_count:
            return bits
    closed: set[_LocalBound] = set()
    deadline = create_partial_deadline(workers.deadline, _TIME_SHARE)
    with Workers(workers.threads, deadline) as limited_workers:
        while not deadline.is_expired() and len(closed) < max_solve_count:
            bound = next((bound for bound in bounds if bound not in closed), None)
            if bound is None:
                break
            floors = _build_floors(formulation.objectives, bound)
            conditions: list[Limit | Rule] = [*instance.limits, *floors, *instance.rules]
            found, _ = find_optimum(instance, conditions, rounded[0], limited_workers)
            closed.add(bound)
            for point in _compute_exact_gains(instance, found):
                bounds = _split_bounds(bounds, point)
            bits = np.vstack([bits, found])
    return bits


def _compute_exact_gains(instance: Instance, bits: np.ndarray) -> list[list[int]]:
    return list(compute_gains(instance, verify_solutions(instance, bits)).tolist())


def _split_bounds(bounds: list[_LocalBound], point: list[int]) -> list[_LocalBound]:
    """Replace each bound that `point` exceeds by its projections, and drop redundant ones."""
    kept, projections = [], []
    for bound in bounds:
        if all(low is None or low < gain for low, gain in zip(bound, point, strict=True)):
            projections += [(*bound[:k], gain, *bound[k + 1 :]) for k, gain in enumerate(point)]
        else:
            kept.append(bound)
    candidates = dict.fromkeys([*kept, *projections])
    return kept + [
        bound
        for bound in dict.fromkeys(projections)
        if not any(other != bound and _is_below(other, bound) for other in candidates)
    ]


def _is_below(lower: _LocalBound, upper: _LocalBound) -> bool:
    return all(a is None or (b is not None and a <= b) for a, b in zip(lower, upper, strict=True))


def _build_floors(objectives: tuple[Objective, ...], bound: _LocalBound) -> list[Limit]:
    floors = []
    for (name, column, sense), gain in zip(objectives, bound, strict=True):
        if gain is not None:
            gains = column if sense == "max" else column.negate_totals()
            in_units = replace(gains, decimals=0, divisor=1)
            floors.append(Limit(name, name, Decimal(gain + 1), None, {}, in_units))
    return floors
