"""Quality measures of a front. Gains are points x objectives, and every objective is maximised."""

import numpy as np
from numpy.typing import ArrayLike
lazy import moocore


def compute_reference_point(gains: ArrayLike) -> np.ndarray:
    """Each objective's worst value, moved outward by a tenth of its range (by 1 if it has none)."""
    points = _to_finite_array(gains)
    worst = points.min(axis=0)
    spread = points.max(axis=0) - worst
    reference: np.ndarray = worst - np.where(spread > 0, spread / 10, 1)
    return reference


def compute_hypervolume(gains: ArrayLike, reference: ArrayLike) -> float:
    """The volume above the reference point that the points dominate."""

    points, corner = _to_finite_array(gains), _to_finite_array(reference)
    if len(points) == 0:
        return 0.0
    return float(moocore.hypervolume(points, ref=corner, maximise=True))


def find_nondominated(gains: np.ndarray) -> np.ndarray:
    """A mask of the points that no other dominates, with one of each set of equal points."""

    if len(gains) == 0:
        return np.zeros(0, dtype=bool)
    # moocore compares floats. Ranks keep the order of integers that floats cannot tell apart.
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in gains.T])
    return np.asarray(moocore.is_nondominated(ranks, maximise=True))


def _to_finite_array(values: ArrayLike) -> np.ndarray:
    # moocore accepts NaN and returns a number.
    return np.asarray_chkfinite(np.asarray(values, dtype=np.float64))
