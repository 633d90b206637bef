"""Shortest paths between the terminals of a route: its start, its end and its stops."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.routing.path_kernel import ForwardStar, create_labels, find_shortest_paths
from moportfolio.routing.roads import Roads

TRACING_SHARE = 0.25  # of the time that the matrices took; reserved for tracing the routes
_TIE_BREAK_SHARE = 1e-7  # of the cost that travel time adds, so that ties go to the quicker path
_MIN_PARALLEL_NODES = 1_000  # on fewer, a search is too short to gain from a thread
_MIN_INTERRUPTIBLE_LABELS = 200_000  # a smaller matrix is completed even after the deadline


class LegMatrices(NamedTuple):
    """(terminal_count, terminal_count) totals along shortest paths; infinite if there is none."""

    lengths: np.ndarray
    durations: np.ndarray | None


class ShortestPaths:
    """Computes the leg matrices, and then the arcs of chosen legs.

    `terminals` are node indices, and may repeat; the first is the start. Methods refer to them
    by position. A leg to position 0 leads to the node `end` instead, if that is given.
    """

    def __init__(
        self, roads: Roads, terminals: np.ndarray, end: int | None, with_durations: bool = False
    ) -> None:
        self._roads, self._has_end, self._origins = roads, end is not None, terminals
        self._destinations = terminals if end is None else np.r_[end, terminals[1:]]
        self._durations = roads.durations if with_durations else None
        if roads.is_matrix:
            return
        # The arc at each position of the forward star. Of equal parallel arcs, the first is taken.
        self._arcs = np.lexsort(
            (roads.lengths if roads.durations is None else roads.durations, roads.tails)
        )
        self._tails = roads.tails[self._arcs]
        costs = durations = roads.lengths[self._arcs].astype(float)
        if self._durations is not None:
            durations = self._durations[self._arcs].astype(float)
            costs = (
                costs + _TIE_BREAK_SHARE * _find_median(costs) / _find_median(durations) * durations
            )
        self._graph = ForwardStar(
            self._tails.searchsorted(np.arange(len(roads.nodes) + 1)).astype(np.uint32),
            roads.heads[self._arcs].astype(np.uint32),
            costs,
            durations,
            2 / _find_median(costs),
        )
        self._labels = create_labels(len(roads.nodes))

    def compute_matrices(
        self, deadline: Deadline, threads: int = 1, max_overrun: float = 0
    ) -> LegMatrices | None:
        """Return the totals of every leg, with a zero diagonal.

        Returns None if the deadline is cancelled, or exceeded by `max_overrun` seconds.
        """
        origins, destinations = self._origins, self._destinations
        node_count = len(self._roads.nodes)
        if self._roads.is_matrix:
            arcs = origins[:, None] * node_count + destinations
            arcs[0, 0] = 0
            return LegMatrices(
                self._roads.lengths[arcs],
                None if self._durations is None else self._durations[arcs],
            )
        with deadline.pause_clock():
            find_shortest_paths(self._graph, self._labels, 0, 0.0)  # compiles or loads the kernel
        seconds = deadline.get_remaining_seconds() + max_overrun
        deadline = Deadline(seconds, deadline.clock, deadline.cancellation)
        lengths = np.empty((len(origins),) * 2)
        durations = None if self._durations is None else np.empty_like(lengths)
        is_interruptible = len(origins) * node_count >= _MIN_INTERRUPTIBLE_LABELS

        def fill_rows(rows: range) -> bool:
            labels = create_labels(node_count)
            for row in rows:
                if is_interruptible and deadline.is_expired():
                    return False
                find_shortest_paths(self._graph, labels, int(origins[row]), np.inf)
                lengths[row] = labels.costs[destinations]
                if durations is not None:
                    durations[row] = labels.durations[destinations]
            return True

        threads = threads if node_count >= _MIN_PARALLEL_NODES else 1
        row_ranges = [range(first, len(origins), threads) for first in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            if not all(pool.map(fill_rows, row_ranges)):
                return None
        lengths[0, 0] = 0
        if durations is not None:
            durations[0, 0], durations[np.isinf(lengths)] = 0, np.inf
        return LegMatrices(lengths, durations)

    def trace_legs(
        self, order: Sequence[int] | np.ndarray, lengths: np.ndarray
    ) -> list[np.ndarray]:
        """Return the arc indices of each leg of the route `order`, which starts with 0.

        `lengths`, the matrix, limits each search.
        """
        positions = [*order, 0] if self._has_end else list(order)
        return [
            self._trace_path(
                int(self._origins[origin]),
                int(self._destinations[destination]),
                lengths[origin, destination] if origin or destination else np.inf,
            )
            for origin, destination in pairwise(positions)
        ]

    def _trace_path(self, source: int, node: int, limit: float) -> np.ndarray:
        if self._roads.is_matrix:
            return np.array([source * len(self._roads.nodes) + node])
        find_shortest_paths(self._graph, self._labels, source, float(limit))
        if np.isinf(self._labels.costs[node]):
            raise RuntimeError(f"No path of cost at most {limit} from node {source} to {node}.")
        positions = []
        while node != source:
            positions.append(self._labels.arcs[node])
            node = self._tails[positions[-1]]
        return self._arcs[np.array(positions[::-1], np.int64)]


def _find_median(values: np.ndarray) -> float:
    """Return the median of the positive values, or 1 if there are none."""
    positive = values[values > 1e-100]
    return float(np.median(positive)) if len(positive) else 1.0
