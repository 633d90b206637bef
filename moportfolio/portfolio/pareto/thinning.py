"""Reduces an unproven front to a size that can be written and read back."""

from typing import NamedTuple

import numpy as np

# The selected projects, summed over the portfolios: about 250 MB of JSON.
MAX_SELECTED_COUNT = 25_000_000
_OBJECTIVE_COUNTS = (2, 3)  # with more, omitting points would widen the gap too much


class Thinning(NamedTuple):
    """The kept points, and the most by which an omitted one exceeds the one kept in its cell."""

    indices: np.ndarray
    relative_loss: float


def thin_front(
    points: np.ndarray, selected_counts: np.ndarray, scales: np.ndarray
) -> Thinning | None:
    """Keep the extreme points, and one in each cell of a grid; return None if all points fit.

    Args:
        points: (count, objective_count) non-dominated gains.
        selected_counts: The number of projects in each point's portfolio.
        scales: The divisor of each objective in the relative gap.
    """
    objective_count, total = points.shape[1], selected_counts.sum()
    if total <= MAX_SELECTED_COUNT or objective_count not in _OBJECTIVE_COUNTS:
        return None
    scaled = (points - points.min(axis=0)) / scales
    order = (-scaled.sum(axis=1)).argsort(kind="stable")  # a cell's first point is kept
    extremes = np.append(points.argmin(axis=0), points.argmax(axis=0))
    positions, exponent = scaled[order] / scaled.max(), 1 / (objective_count - 1)
    division_count = 2 * (len(points) * MAX_SELECTED_COUNT / total) ** exponent
    while True:
        cells = (positions * division_count).astype(np.int64)
        keys = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        indices = np.union1d(order[firsts], extremes)
        total = selected_counts[indices].sum()
        if total <= MAX_SELECTED_COUNT or division_count < 1:
            break
        division_count *= 0.97 * (MAX_SELECTED_COUNT / total) ** exponent
    losses = (points[order] - points[order[firsts[inverse]]]) / scales
    return Thinning(indices, float(losses.max()) * (1 + 1e-9))
