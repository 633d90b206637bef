"""Trains routing policies with the same PPO as portfolios."""

from functools import partial

import numpy as np
import torch
from scipy.sparse.csgraph import shortest_path

from moportfolio.core.errors import InputError
from moportfolio.routing.agent import network, published, rollout
from moportfolio.routing.agent.environment import CANDIDATE_COUNT, Environment
from moportfolio.routing.generator import generate_sparse_roads, generate_town_roads
from moportfolio.training import ppo
from moportfolio.training.run import Run, run_training

SETTINGS = ppo.Settings(steps=5_000_000, batch=6144, epochs=1, gae_lambda=1.0, entropy=0.02)
PUBLISHED_SETTINGS = ppo.Settings(
    steps=500_000,
    batch=2048,
    minibatches=8,
    rate=1e-4,
    final_rate=1e-4,
    entropy=0.01,
    gae_lambda=0.95,
    standardise=True,
)
PUBLISHED_NODE_COUNTS = {f"published-{node_count}": node_count for node_count in (10, 20, 30)}
GRAPH_COUNT, ROLLOUT_COUNT = 8, 8
_MASKED_LOGIT = -1e9


class StopEpisodes:
    """A walk's reward is how much shorter it is than the others on its graph."""

    def __init__(self, distances: np.ndarray, closed: bool, device: torch.device) -> None:
        self._environment, self._device = Environment(distances, closed, ROLLOUT_COUNT), device
        # Scores are lengths in typical steps for each stop, so that sizes compare.
        self._scale = np.sort(distances)[..., 1].sum(axis=1, keepdims=True)

    def get_running_indices(self) -> np.ndarray:
        return np.arange(len(self._scale) * ROLLOUT_COUNT * (self._environment.remaining_count > 0))

    def get_state(self) -> ppo.State:
        (features, closeness), is_allowed = self._environment.get_observation()
        size, pad = is_allowed.shape[1], (0, CANDIDATE_COUNT - is_allowed.shape[1])
        arrays = (
            np.pad(features, [(0, 0), pad, (0, 0)]),
            np.pad(closeness, [(0, 0), pad, pad]),
            np.pad(is_allowed, [(0, 0), pad]),
            np.full(len(is_allowed), size),
        )
        return tuple(torch.from_numpy(array).to(self._device) for array in arrays)

    def evaluate_policy(
        self, parameters: ppo.Parameters, state: ppo.State
    ) -> tuple[torch.Tensor, torch.Tensor]:
        features, closeness, is_allowed, sizes = state
        logits, first = [], 0
        # There are fewer candidates in the last steps, and padding must not enter their mean.
        for size, count in zip(*sizes.unique_consecutive(return_counts=True), strict=True):
            rows, first = slice(first, first + count), first + count
            part = network.compute_scores(
                parameters, features[rows, :size], closeness[rows, :size, :size]
            )
            logits.append(torch.nn.functional.pad(part, (0, CANDIDATE_COUNT - size)))
        return torch.cat(logits).masked_fill(~is_allowed, _MASKED_LOGIT), features.new_zeros(
            len(sizes)
        )

    def apply_actions(self, actions: np.ndarray) -> None:
        self._environment.apply_actions(actions)

    def compute_rewards(self) -> tuple[np.ndarray, float]:
        lengths = self._environment.compute_lengths().reshape(-1, ROLLOUT_COUNT) / self._scale
        rewards = np.zeros((len(self._environment.orders) - 1, lengths.size))
        rewards[-1] = 10 * (lengths.mean(axis=1, keepdims=True) - lengths).ravel()
        return rewards, -float(lengths.mean())


class PublishedEpisodes:
    """A step's reward is minus its length, divided by the number of nodes."""

    def __init__(self, node_count: int, rng: np.random.Generator, device: torch.device) -> None:
        self._environment = published.PublishedEnvironment(
            [generate_sparse_roads(node_count, rng) for _ in range(GRAPH_COUNT)]
        )
        self._adjacency = torch.from_numpy(self._environment.adjacency).to(device)
        self._node_count = node_count

    def get_running_indices(self) -> np.ndarray:
        return self._environment.running

    def get_state(self) -> ppo.State:
        arrays = (*self._environment.get_observation(), self.get_running_indices())
        return tuple(torch.from_numpy(array).to(self._adjacency.device) for array in arrays)

    def evaluate_policy(
        self, parameters: ppo.Parameters, state: ppo.State
    ) -> tuple[torch.Tensor, torch.Tensor]:
        features, is_allowed, episodes = state
        adjacency = self._adjacency[episodes]
        logits, values = published.evaluate_network(parameters, features, adjacency, torch.tanh)
        return logits.masked_fill(~is_allowed, _MASKED_LOGIT), values

    def apply_actions(self, actions: np.ndarray) -> None:
        self._environment.apply_actions(actions)

    def compute_rewards(self) -> tuple[np.ndarray, float]:
        rewards = -np.array(self._environment.step_lengths) / self._node_count
        return rewards, float(rewards.sum(axis=0).mean())


def _generate_town_distances(stop_count: int, rng: np.random.Generator) -> np.ndarray:
    while True:
        distances = shortest_path(generate_town_roads(int(rng.integers(8, 12)), rng).lengths)
        is_mutually_reachable = np.isfinite(distances + distances.T)
        component = is_mutually_reachable[is_mutually_reachable.sum(axis=1).argmax()].nonzero()[0]
        if len(component) >= stop_count:
            chosen = rng.choice(component, stop_count, replace=False)
            return np.asarray(distances[np.ix_(chosen, chosen)])


def _create_stop_episodes(rng: np.random.Generator, device: torch.device) -> StopEpisodes:
    """10 to 40 stops, open or closed. A quarter of the batches are towns with one-way streets."""
    stop_count, is_town = int(rng.integers(10, 41)), rng.random() < 0.25
    distances = [
        _generate_town_distances(stop_count, rng)
        if is_town
        else shortest_path(generate_sparse_roads(stop_count, rng)[1])
        for _ in range(GRAPH_COUNT)
    ]
    return StopEpisodes(np.stack(distances), rng.random() < 0.35, device)


def train_policy(run: Run, preset: str = "default") -> None:
    if preset != "default" and preset not in PUBLISHED_NODE_COUNTS:
        known = ", ".join(["default", *PUBLISHED_NODE_COUNTS])
        raise InputError(f'The routing preset "{preset}" is unknown. Use one of: {known}.')
    node_count, device = PUBLISHED_NODE_COUNTS.get(preset), run.device
    settings = run.create_settings(PUBLISHED_SETTINGS if node_count else SETTINGS)

    def create_episodes(rng: np.random.Generator) -> ppo.Episodes:
        return (
            PublishedEpisodes(node_count, rng, device)
            if node_count
            else _create_stop_episodes(rng, device)
        )

    run_training(
        run,
        published.KIND if node_count else rollout.KIND,
        published.get_parameter_shapes(node_count)
        if node_count
        else network.get_parameter_shapes(),
        partial(ppo.optimise_policy, new_episodes=create_episodes, settings=settings),
        ppo.Update,
        settings,
        {"nodes": node_count} if node_count else {},
    )
