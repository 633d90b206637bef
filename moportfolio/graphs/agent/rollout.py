"""Greedy rollouts of a Q-function."""

from collections.abc import Iterator, Mapping

import numpy as np

from moportfolio.graphs.agent.environment import Environment
from moportfolio.graphs.agent.network import ACTIVE_FEATURE, compute_q_values

_ACTIONS_PER_ADDED_NODE = 60  # a pass adds one node for this many valid actions
_MIN_PRUNED_NODES = 500  # from here, removing inactive nodes saves time


def evaluate_actions(
    environment: Environment, parameters: Mapping[str, np.ndarray], features: np.ndarray
) -> np.ndarray:
    """Return Q, (node_count, rollout_count)."""
    adjacency, nodes = environment.adjacency, np.arange(len(features))
    if len(nodes) > _MIN_PRUNED_NODES:
        nodes = np.flatnonzero(features[..., ACTIVE_FEATURE].any(axis=1))
        adjacency = adjacency[nodes][:, nodes]

    def sum_neighbours(rows: np.ndarray) -> np.ndarray:
        return np.asarray(adjacency @ rows.reshape(len(rows), -1)).reshape(rows.shape)

    values = np.zeros(features.shape[:2], np.float32)
    values[nodes] = compute_q_values(parameters, features[nodes], sum_neighbours)
    return values


def run_rollouts(
    environment: Environment, parameters: Mapping[str, np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield the mask of the nodes that each pass adds. Rollout k starts with the k-th best node."""
    while True:
        features, mask = environment.observe_state()
        if not mask.any():
            return
        values = np.where(mask, evaluate_actions(environment, parameters, features), -np.inf)
        ranks, order = np.empty(mask.shape, np.int64), (-values).argsort(axis=0, kind="stable")
        np.put_along_axis(ranks, order, np.arange(len(mask))[:, None], axis=0)
        if environment.selected.any():
            added = ranks < (mask.sum(axis=0) // _ACTIONS_PER_ADDED_NODE).clip(min=1)
            _remove_adjacent_nodes(environment, added, ranks)
        else:
            added = ranks == np.arange(mask.shape[1]) % mask.sum(axis=0)
        environment.add_nodes(added & mask)
        yield added & mask


def _remove_adjacent_nodes(environment: Environment, added: np.ndarray, ranks: np.ndarray) -> None:
    """Adding a node changes its neighbours' Q, so the worse of two adjacent nodes is deferred."""
    for rollout in np.flatnonzero(added.sum(axis=0) > 1):
        nodes = np.flatnonzero(added[:, rollout])
        tails, heads = nodes[np.array(environment.adjacency[nodes][:, nodes].nonzero())]
        is_tail_worse = ranks[tails, rollout] > ranks[heads, rollout]
        added[np.where(is_tail_worse, tails, heads), rollout] = False
