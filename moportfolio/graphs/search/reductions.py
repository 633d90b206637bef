"""Kernelisation of vertex cover by the domination and degree-two folding rules."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.deadline import Deadline


class Reduction:
    """`adjacency` is the reduced graph on `nodes`, and `initial_cover` the image of `cover`."""

    def __init__(self, adjacency: csr_array, cover: np.ndarray, deadline: Deadline) -> None:
        heads = adjacency.indices
        self._neighbours = [
            set(heads[a:b].tolist()) for a, b in pairwise(adjacency.indptr.tolist())
        ]
        self._cover, self._is_forced = cover.copy(), np.zeros_like(cover)
        self._folds: list[tuple[int, int, int]] = []
        self._pending = set(range(len(cover)))
        while self._pending and not deadline.is_expired():
            self._reduce_node(self._pending.pop())
        degrees = np.array([len(neighbours) for neighbours in self._neighbours])
        self.nodes, new_indices = np.flatnonzero(degrees), np.cumsum(degrees > 0) - 1
        heads = new_indices[np.array([node for row in self._neighbours for node in row], np.int64)]
        entries = np.ones(len(heads)), heads, np.append(0, degrees[self.nodes].cumsum())
        self.adjacency = csr_array(entries, (len(self.nodes),) * 2)
        self.initial_cover = self._cover[self.nodes]

    def expand_cover(self, reduced_cover: np.ndarray) -> np.ndarray:
        """Map the mask of a cover of the reduced graph to one of the original graph."""
        cover = self._is_forced.copy()
        cover[self.nodes] = reduced_cover
        for middle, kept, merged in reversed(self._folds):
            cover[merged], cover[middle] = cover[kept], not cover[kept]
        return cover

    def _reduce_node(self, node: int) -> None:
        rows, neighbours = self._neighbours, self._neighbours[node]
        # A neighbour that is adjacent to all the other neighbours dominates the node.
        for other in neighbours:
            if len(rows[other]) >= len(neighbours):
                rows[other].add(other)
                is_dominated = neighbours <= rows[other]
                rows[other].remove(other)
                if is_dominated:
                    self._is_forced[other] = True
                    self._remove_node(other)
                    return
        if len(neighbours) == 2:
            # Some minimum cover has both neighbours or neither, so they are merged.
            merged, kept = sorted(neighbours, key=lambda other: len(rows[other]))
            self._folds.append((node, kept, merged))
            self._cover[kept] |= self._cover[merged]
            self._remove_node(node)
            for other in self._remove_node(merged):
                rows[other].add(kept)
                rows[kept].add(other)

    def _remove_node(self, node: int) -> set[int]:
        neighbours, self._neighbours[node] = self._neighbours[node], set()
        for other in neighbours:
            self._neighbours[other].remove(node)
        self._pending |= neighbours
        return neighbours
