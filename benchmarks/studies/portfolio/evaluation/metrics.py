"""Quality indicators relative to the best known front. All objectives are maximised."""

from collections.abc import Iterable

import moocore
import numpy as np
from numpy.typing import ArrayLike

from moportfolio.portfolio.pareto.indicators import (
    compute_hypervolume,
    compute_reference_point,
    find_nondominated,
)


class BestKnown:
    """The front of all the points that any method found on one instance."""

    def __init__(self, fronts: Iterable[ArrayLike]) -> None:
        points = np.vstack([front for front in map(np.asarray, fronts) if len(front)]).astype(float)
        self.points = points[find_nondominated(points)]
        self.reference = compute_reference_point(self.points)
        self.volume = compute_hypervolume(self.points, self.reference)

    def compute_hypervolume_share(self, gains: ArrayLike) -> float:
        """The share of this front's hypervolume, from 0 to 1."""
        return min(1.0, compute_hypervolume(gains, self.reference) / self.volume)

    def compute_igd_plus(self, gains: ArrayLike) -> float:
        """IGD+, with each objective divided by this front's range in it."""
        spread = np.ptp(self.points, axis=0)
        scale = np.where(spread > 0, spread, 1)
        return float(moocore.igd_plus(np.divide(gains, scale), self.points / scale, maximise=True))

    def compute_point_share(self, gains: ArrayLike) -> float:
        """The share of this front's points that are in `gains`."""
        found = set(map(tuple, np.asarray(gains, dtype=float).tolist()))
        return sum(tuple(point) in found for point in self.points.tolist()) / len(self.points)
