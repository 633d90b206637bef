"""The travelling salesman: add cities, each at its cheapest position in the tour."""

import numpy as np
from scipy.sparse import csr_array

from moportfolio.graphs.agent.environment import Environment

_NEIGHBOUR_COUNT = 8


class TourEnvironment(Environment):
    """Messages pass between nearest neighbours, whose mean distance is the unit of length."""

    def __init__(self, distances: np.ndarray, rollout_count: int) -> None:
        count = len(distances)
        last = min(_NEIGHBOUR_COUNT, count - 1)
        nearest = np.array([row.argpartition(last)[: last + 1].copy() for row in distances])
        lengths = np.take_along_axis(distances, nearest, axis=1).astype(float)
        self._unit = float(lengths.mean()) or 1.0
        self._spacing = lengths.mean(axis=1, keepdims=True) / self._unit
        affinity = np.exp(-lengths / self._unit / self._spacing.clip(min=1e-6))
        affinity *= nearest != np.arange(count)[:, None]
        offsets = np.arange(count + 1) * nearest.shape[1]
        adjacency = csr_array((affinity.ravel(), nearest.ravel(), offsets), (count, count))
        super().__init__(adjacency, rollout_count)
        self._distances = distances
        self._cities, self._rollouts = np.arange(count)[:, None], np.arange(rollout_count)
        self._successors = np.repeat(self._cities, rollout_count, axis=1)
        self._predecessors, self._nearest = self._successors.copy(), self._successors.copy()
        # Each city's distance to the tour or, while that is empty, its mean distance to all cities.
        self._gaps = np.repeat(distances.mean(axis=1)[:, None], rollout_count, axis=1)

    def observe_state(self) -> tuple[np.ndarray, np.ndarray]:
        is_free, nearest, distances = ~self.selected, self._nearest, self._distances
        # Only the two positions beside the nearest city of the tour are evaluated.
        sides = (links[nearest, self._rollouts] for links in (self._successors, self._predecessors))
        detours = [self._gaps + distances[self._cities, j] - distances[nearest, j] for j in sides]
        gap, min_detour, max_detour = (
            length.clip(min=0) * is_free / self._unit
            for length in (self._gaps, np.minimum(*detours), np.maximum(*detours))
        )
        features = self._stack_features(
            is_free,
            0.5,
            np.log1p(gap),
            gap / gap.max(axis=0).clip(min=1e-6),
            np.log1p(min_detour),
            min_detour / min_detour.max(axis=0).clip(min=1e-6),
            np.log1p(max_detour - min_detour),
            self._spacing,
            min_detour / 4,
            (self.adjacency @ is_free.astype(np.float32)) / 3,
        )
        return features, is_free

    def add_nodes(self, added: np.ndarray) -> np.ndarray:
        rewards, added = np.zeros(len(self._rollouts)), added.copy()
        while len(rollouts := np.flatnonzero(added.any(axis=0))):
            cities = added[:, rollouts].argmax(axis=0)
            rewards[rollouts] -= self._insert_cities(cities, rollouts) / self._unit
            added[cities, rollouts] = False
        return rewards

    def _insert_cities(self, cities: np.ndarray, rollouts: np.ndarray) -> np.ndarray:
        distances, successors = self._distances, self._successors[:, rollouts]
        selected, new_distances = self.selected[:, rollouts], distances[cities].T
        detours = new_distances + distances[cities, successors]
        detours -= distances[self._cities, successors]
        is_first = ~selected.any(axis=0)
        tails = np.where(is_first, cities, np.where(selected, detours, np.inf).argmin(axis=0))
        heads = self._successors[tails, rollouts]
        self._successors[tails, rollouts] = self._predecessors[heads, rollouts] = cities
        self._predecessors[cities, rollouts], self._successors[cities, rollouts] = tails, heads
        self.selected[cities, rollouts] = True
        is_closer = is_first | (new_distances < self._gaps[:, rollouts])
        self._gaps[:, rollouts] = np.where(is_closer, new_distances, self._gaps[:, rollouts])
        self._nearest[:, rollouts] = np.where(is_closer, cities, self._nearest[:, rollouts])
        return np.asarray(detours[tails, np.arange(len(cities))])

    def extract_solution(self, rollout: int) -> np.ndarray:
        order, successors = [0], self._successors[:, rollout].tolist()
        while len(order) < len(successors):
            order.append(successors[order[-1]])
        return np.array(order)
