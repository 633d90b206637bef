"""Rollouts in which an action picks the next stop, and a shortest path leads there."""

from typing import NamedTuple

import numpy as np

CANDIDATE_COUNT = 16  # the nearest unvisited stops, among which the agent chooses
FEATURE_COUNT = 16
_MAX_DISTANCE = 30.0  # in mean nearest-neighbour distances; features are clipped to it


class Observation(NamedTuple):
    """The network's input. Both shapes start with (episode_count, candidate_count)."""

    features: np.ndarray
    closeness: np.ndarray  # exp(-distance) between candidates


class Environment:
    """`distances` has shape (graph_count, stop_count, stop_count). Stop 0 is the start.

    All episodes end together. A distance may be infinite, so long as one walk can cover the stops.
    """

    def __init__(self, distances: np.ndarray, closed: bool, rollout_count: int) -> None:
        graph_count, stop_count, _ = distances.shape
        self._closed, self._raw_distances = closed, distances
        self._graph_indices = np.repeat(np.arange(graph_count), rollout_count)[:, None]
        self._episodes = np.arange(graph_count * rollout_count)
        is_reachable = np.isfinite(distances)
        # Stops from which more can be reached come first: there is no way back to them.
        self._rank = is_reachable.sum(axis=2)[self._graph_indices[:, 0]]
        finite = np.where(is_reachable, distances, distances.max(where=is_reachable, initial=0))
        nearest = finite.min(axis=2, where=finite > 0, initial=finite.max())
        self._distances = (finite / nearest.mean(axis=1).clip(1e-12)[:, None, None]).astype("f4")
        self._distance_sums = self._distances[:, :, 1:].sum(axis=2)[self._graph_indices[:, 0]]
        self._is_unvisited = np.tile(np.arange(stop_count) > 0, (len(self._episodes), 1))
        self._candidates = np.zeros((len(self._episodes), 0), np.int64)
        self.remaining_count = stop_count - 1
        self.orders = [np.zeros(len(self._episodes), np.int64)]  # one array for each step

    def get_observation(self) -> tuple[Observation, np.ndarray]:
        """Return the observation, and a mask of the candidates that may come next."""
        distances, graph_indices, current = (
            self._distances,
            self._graph_indices,
            self.orders[-1][:, None],
        )
        episodes, candidate_count = (
            self._episodes[:, None],
            min(CANDIDATE_COUNT, self.remaining_count),
        )
        rank = self._rank * self._is_unvisited
        is_allowed = rank == rank.max(axis=1, keepdims=True)
        from_current = distances[graph_indices[:, 0], current[:, 0]]
        priority = np.where(self._is_unvisited, from_current + 1e6 * ~is_allowed, np.inf)
        self._candidates = candidates = priority.argpartition(candidate_count - 1)[
            :, :candidate_count
        ]
        from_current = from_current[episodes, candidates]
        pairwise = distances[graph_indices[..., None], candidates[..., None], candidates[:, None]]
        off_diagonal = pairwise + np.eye(candidate_count, dtype="f4") * 1e6
        neighbour_distances = np.sort(np.minimum(off_diagonal, off_diagonal.swapaxes(1, 2)))
        mean_distances = self._distance_sums[episodes, candidates] / max(
            1, self.remaining_count - 1
        )
        max_distances, to_end = (
            pairwise.max(axis=2),
            distances[graph_indices, candidates, 0] * self._closed,
        )
        columns = (
            from_current,
            from_current - from_current.min(axis=1, keepdims=True),
            distances[graph_indices, candidates, current] - from_current,
            # Zero where another unvisited stop lies on the way.
            (from_current[..., None] + off_diagonal).min(axis=1) - from_current,
            # The least that visiting this stop first adds to the way to another stop.
            (off_diagonal - from_current[:, None]).min(axis=2) + from_current,
            neighbour_distances[..., 0],
            neighbour_distances[..., min(1, candidate_count - 1)],
            neighbour_distances[..., min(2, candidate_count - 1)],
            *(
                feature - feature.mean(axis=1, keepdims=True)
                for feature in (mean_distances, max_distances, to_end)
            ),
            mean_distances - self._distance_sums[episodes, current] / self.remaining_count,
            to_end - distances[graph_indices, current, 0] * self._closed,
            self._closed,
            4 / self.remaining_count,
            self.remaining_count / CANDIDATE_COUNT,
        )
        features = np.stack(np.broadcast_arrays(*columns), axis=-1, dtype="f4")
        observation = Observation(
            np.arcsinh(features.clip(-_MAX_DISTANCE, _MAX_DISTANCE)),
            np.exp(-off_diagonal.clip(max=_MAX_DISTANCE)),
        )
        return observation, is_allowed[episodes, candidates]

    def apply_actions(self, actions: np.ndarray) -> None:
        """Move each episode to its candidate with index `actions[episode]`."""
        stops = self._candidates[self._episodes, actions]
        self._is_unvisited[self._episodes, stops] = False
        self._distance_sums -= self._distances[self._graph_indices[:, 0], :, stops]
        self.orders.append(stops)
        self.remaining_count -= 1

    def finish_greedily(self) -> None:
        """End every episode by nearest-neighbour steps, which need no observation."""
        for _ in range(self.remaining_count):
            rank = self._rank * self._is_unvisited
            from_current = self._distances[self._graph_indices[:, 0], self.orders[-1]]
            stops = np.where(rank == rank.max(axis=1, keepdims=True), from_current, np.inf).argmin(
                axis=1
            )
            self._is_unvisited[self._episodes, stops] = False
            self.orders.append(stops)
        self.remaining_count = 0

    def compute_lengths(self) -> np.ndarray:
        """Return the length of each ended episode's walk."""
        path = np.stack(self.orders + self.orders[: self._closed], axis=1)
        return np.asarray(
            self._raw_distances[self._graph_indices, path[:, :-1], path[:, 1:]].sum(axis=1)
        )
