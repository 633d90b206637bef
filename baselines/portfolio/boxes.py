"""The part of objective space where a point of the front may still lie, as boxes.

This is epsilon-constraint for any number of objectives: each MILP maximises the first objective
with lower bounds on the others. Two objectives take one box, and one MILP for each point.
"""

import numpy as np

from moportfolio.baselines.portfolio.linear import LinearModel

LowerBounds = dict[int, int]  # objective index -> minimum value


class Boxes:
    """A box is the set of points at or above a local lower bound, which is an array column."""

    def __init__(self, model: LinearModel) -> None:
        minima, maxima = zip(*model.objective_ranges, strict=True)
        dtype = np.int64 if max(maxima) - min(minima) < 2**62 else object
        self._minima = np.array(minima, dtype=dtype)
        self._maxima = np.array(maxima, dtype=dtype)
        self._open = self._minima[:, None].copy()
        self._empty = self._open[:, :0]

    def __len__(self) -> int:
        return int(self._open.shape[1])

    def select_largest(self) -> LowerBounds:
        """Return the lower bounds of the largest box, whose optimum may close others too."""
        sides = (self._maxima[1:, None] + 1 - self._open[1:]).astype(float)
        local_bound = self._open[:, np.log1p(sides).sum(axis=0).argmax()]
        return {
            index: int(local_bound[index])
            for index in range(1, len(local_bound))
            if local_bound[index] > self._minima[index]
        }

    def record_optimum(self, lower_bounds: LowerBounds, optimum: np.ndarray | None) -> None:
        """Record the point with the highest first objective above `lower_bounds`, or None."""
        empty = self._minima.copy()
        empty[list(lower_bounds)] = list(lower_bounds.values())
        if optimum is not None:
            point = np.array([int(value) for value in optimum], dtype=empty.dtype)
            empty[0] = point[0] + 1
        self._empty = np.column_stack([self._empty, empty])
        self._open = self._open[:, ~_compute_dominance(self._open, empty[:, None])[:, 0]]
        if optimum is not None:
            self._split_boxes(point)

    def _split_boxes(self, point: np.ndarray) -> None:
        """Replace each box that contains `point` by those that exceed it in one objective."""
        contains_point = _compute_dominance(point[:, None], self._open)[0]
        parents, others = self._open[:, contains_point], self._open[:, ~contains_point]
        kept = [others]
        for objective, value in enumerate(point):
            parts = parents.copy()
            parts[objective] = value + 1
            # Open boxes never lie inside one another, so no two of these parts are equal.
            is_redundant = _compute_dominance(parts, parts).sum(axis=1) > 1
            is_redundant |= _compute_dominance(parts, np.hstack([others, self._empty])).any(axis=1)
            kept.append(parts[:, ~is_redundant])
        self._open = np.hstack(kept)


def _compute_dominance(points: np.ndarray, local_bounds: np.ndarray) -> np.ndarray:
    """Return (point_count, bound_count): whether the point weakly dominates the bound."""
    dominates = np.ones((points.shape[1], local_bounds.shape[1]), dtype=bool)
    for values, minima in zip(points, local_bounds, strict=True):
        dominates &= values[:, None] >= minima
    return dominates
