"""Search weights for archived solutions, and the size of the gap in the front beside each."""

import numpy as np

from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.pareto.dominance import FIRST, SECOND, STEPS, Store

MIN_CHORD_LENGTH = 5.0  # in mean coefficients: a shorter chord's slope is mostly noise
_MIN_WEIGHT = 1e-3  # no weight is zero, so that ties go to the better solution


@compile_kernel
def _compute_slopes(
    store: Store,
    column_scales: np.ndarray,
    steps: np.ndarray,
    weights: np.ndarray,
    areas: np.ndarray,
) -> None:
    first, second, last = store.staircase[FIRST], store.staircase[SECOND], store.sizes[STEPS] - 1
    for row in range(len(steps)):
        step = low = high = steps[row]
        areas[row] = 0
        for left in range(max(step - 1, 0), min(step + 1, last)):
            area = float(first[left + 1] - first[left]) * float(second[left] - second[left + 1])
            if area > areas[row]:
                areas[row], low, high = area, left, left + 1
        while True:
            width = (first[high] - first[low]) / column_scales[0]
            height = (second[low] - second[high]) / column_scales[1]
            if width + height >= MIN_CHORD_LENGTH or low == 0 or high == last:
                break
            low, high = max(2 * low - step - 1, 0), min(2 * high - step + 1, last)
        share = height / (width + height) if last else 0.5
        if last and (step == 0 or step == last):
            share, areas[row] = step / last, np.inf
        weights[row, 0], weights[row, 1] = share + _MIN_WEIGHT, 1 - share + _MIN_WEIGHT


def compute_slope_weights(
    problem: Problem, archive: Archive, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For two objectives, return the normal of the front and the adjacent gap at `positions`."""
    weights, areas = np.empty((len(positions), 2)), np.empty(len(positions))
    _compute_slopes(archive.store, problem.column_scales, positions, weights, areas)
    return weights, areas


def compute_search_weights(
    problem: Problem,
    archive: Archive,
    slots: np.ndarray,
    positions: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For the points `slots[positions]`, return weights and a measure of the gap beside each."""
    if problem.objective_count == 2:
        return compute_slope_weights(problem, archive, positions)
    points = archive.store.points[slots]
    low = points.min(axis=0)
    position = (points[positions] - low + 1) / (points.max(axis=0) - low + 1)
    weights = position**2 * random.uniform(0.5, 1.5, position.shape) + _MIN_WEIGHT
    # With more objectives a random order spreads the work about as evenly as any measure.
    return weights, random.random(len(positions))
