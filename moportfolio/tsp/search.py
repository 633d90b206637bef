"""Local search on a distance matrix, symmetric or not.

A tour is a permutation of the matrix's rows that starts with 0. Distances are non-negative, and
may be infinite off the initial tour.
"""

import numpy as np

from moportfolio.core.deadline import Deadline
lazy from moportfolio.tsp.lin_kernighan import run_lin_kernighan

INITIAL_TOUR_COST = 1e6  # HiGHS has absolute tolerances, so costs are scaled to this
MAX_COST = 2 * INITIAL_TOUR_COST


def compute_tour_length(distances: np.ndarray, order: np.ndarray) -> float:
    return float(distances[order, np.roll(order, -1)].sum())


class TourCosts:
    """`matrix` holds the distances, scaled, clipped to `MAX_COST` and made symmetric if possible.

    If only the arcs into city 0 are asymmetric, as in an open walk, an extra last city receives
    them. Its edge to city 0 costs `-offset`, so that every tour that beats `order` uses it.
    """

    def __init__(self, distances: np.ndarray, order: np.ndarray) -> None:
        self.city_count = len(order)
        self.scale = INITIAL_TOUR_COST / (compute_tour_length(distances, order) or 1)
        matrix = np.minimum(distances * self.scale, MAX_COST)
        is_mirrored = matrix <= matrix.T * (1 + 1e-13)
        self.is_symmetric, self.offset = bool(is_mirrored[1:, 1:].all()), 0.0
        if self.is_symmetric and not is_mirrored.all():
            self.offset = INITIAL_TOUR_COST
            matrix = np.pad(matrix, (0, 1))
            matrix[:, -1] = matrix[:, 0]
            matrix[0, -1] = -self.offset
            matrix[:, 0], matrix[-1] = matrix[0], matrix[:, -1]
        self.matrix = matrix

    def extend_tour(self, order: np.ndarray) -> np.ndarray:
        """Append the extra city, if there is one."""
        return np.append(order, np.arange(self.city_count, len(self.matrix)))

    def improve_tour(
        self,
        order: np.ndarray,
        deadline: Deadline,
        seed: int,
        max_stall_kicks: int,
        candidates: np.ndarray | None = None,
    ) -> np.ndarray:
        """Run `run_lin_kernighan` on `matrix`, from and to a tour without the extra city."""

        order = self.extend_tour(order)
        order = run_lin_kernighan(
            self.matrix, order, deadline, seed, max_stall_kicks, self.is_symmetric, candidates
        )
        if self.offset and order[-1] != self.city_count:
            order[1:] = order[:0:-1]
        return order[order < self.city_count]


def improve_tour(
    distances: np.ndarray, order: np.ndarray, deadline: Deadline, seed: int = 0
) -> np.ndarray:
    """Return a tour no longer than `order`, after a short search."""
    if deadline.is_expired():
        return order
    return TourCosts(distances, order).improve_tour(order, deadline, seed, len(order))


def load_search_kernels() -> None:
    """Compile or load the search, so that this does not count against a time limit."""
    improve_tour(1 - np.eye(4), np.arange(4), Deadline(np.inf))
