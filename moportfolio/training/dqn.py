"""n-step Q-learning with experience replay, for any problem in which an action adds a node."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from moportfolio.graphs.agent.environment import Environment
from moportfolio.graphs.agent.network import compute_q_values
from moportfolio.graphs.agent.rollout import evaluate_actions

type Parameters = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Settings:
    """A round collects episodes, then trains on the replay buffer. Policies store the fields."""

    steps: int
    seed: int = 0
    rollouts: int = 8  # per graph
    graphs: int = 6  # per round
    updates: int = 24  # per round
    memory: int = 120  # graphs in the replay buffer
    batch_graphs: int = 8
    batch_states: int = 8  # per graph
    lookahead: int = 3  # the n of n-step returns
    rate: float = 2e-3
    final_rate: float = 5e-5
    adam_eps: float = 1e-8
    exploration: float = 0.3
    final_exploration: float = 0.02


class Update(NamedTuple):
    """One point of the training curve."""

    steps: int
    total_steps: int
    seconds: float
    score: float
    loss: float


class _Episode(NamedTuple):
    """The rollouts of one graph. Axis 0 is the step, and ends with the terminal state."""

    adjacency: np.ndarray
    features: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    cumulative_rewards: np.ndarray  # before each step
    transitions: np.ndarray  # rows of (step, rollout, bootstrap step)


def _collect_episode(
    environment: Environment,
    weights: dict[str, np.ndarray],
    epsilon: float,
    lookahead: int,
    rng: np.random.Generator,
) -> _Episode:
    records: list[tuple[np.ndarray, ...]] = []
    total = np.zeros(environment.selected.shape[1])
    while True:
        features, mask = environment.observe_state()
        is_exploring = (rng.random(len(total)) < epsilon) | (not records)
        values = evaluate_actions(environment, weights, features)
        # Half of the exploration is Boltzmann sampling, which separates near-best actions.
        noise = rng.gumbel(size=mask.shape) * rng.choice([0.3, 1e3], len(total))
        actions = np.where(mask, values + noise * is_exploring, -np.inf).argmax(axis=0)
        records.append((features, mask, actions, total, is_exploring))
        if not mask.any():
            break
        total = total + environment.add_nodes(mask & (np.arange(len(mask))[:, None] == actions))
    features, masks, actions, totals, is_exploring = map(np.stack, zip(*records, strict=True))
    step, rollout = np.nonzero(masks.any(axis=1))
    # A return is truncated before an exploratory action, which is off-policy.
    bootstrap = step + 1
    for _ in range(lookahead - 1):
        bootstrap += (bootstrap < len(records) - 1) & ~is_exploring[bootstrap, rollout]
    transitions = np.stack([step, rollout, bootstrap], axis=1)
    return _Episode(environment.adjacency.toarray(), features, masks, actions, totals, transitions)


def _compute_loss(
    episodes: list[_Episode],
    parameters: Parameters,
    target_parameters: Parameters,
    state_count: int,
    rng: np.random.Generator,
) -> torch.Tensor:
    """Graphs are padded to one size with inactive nodes."""
    count, size = len(episodes), max(len(episode.adjacency) for episode in episodes)
    adjacency, shape = np.zeros((count, size, size), np.float32), (count, size, state_count)
    states, next_states = np.zeros((2, *shape, episodes[0].features.shape[-1]), np.float32)
    next_masks, actions = np.zeros(shape, bool), np.zeros((count, 1, state_count), np.int64)
    rewards = np.zeros((count, state_count), np.float32)
    for index, episode in enumerate(episodes):
        node_count, totals = len(episode.adjacency), episode.cumulative_rewards
        step, rollout, bootstrap = rng.choice(episode.transitions, state_count).T
        adjacency[index, :node_count, :node_count] = episode.adjacency
        states[index, :node_count] = episode.features[step, :, rollout].swapaxes(0, 1)
        next_states[index, :node_count] = episode.features[bootstrap, :, rollout].swapaxes(0, 1)
        next_masks[index, :node_count] = episode.masks[bootstrap, :, rollout].T
        actions[index] = episode.actions[step, rollout]
        rewards[index] = totals[bootstrap, rollout] - totals[step, rollout]

    def to_tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(parameters["bias"].device)

    def sum_neighbours(rows: torch.Tensor) -> torch.Tensor:
        return (to_tensor(adjacency) @ rows.flatten(2)).view_as(rows)

    with torch.no_grad():
        mask = to_tensor(next_masks)
        next_values = compute_q_values(target_parameters, to_tensor(next_states), sum_neighbours)
        targets = to_tensor(rewards) + next_values.masked_fill(~mask, -1e9).amax(1) * mask.any(1)
    values = compute_q_values(parameters, to_tensor(states), sum_neighbours)
    return torch.nn.functional.smooth_l1_loss(values.gather(1, to_tensor(actions))[:, 0], targets)


def run_dqn(
    parameters: Parameters,
    optimizer: torch.optim.Optimizer,
    last: Update,
    create_environment: Callable[[np.random.Generator, int], Environment],
    settings: Settings,
) -> Iterator[Update]:
    """Train from `last`, yielding after each round. A resumed run has an empty replay buffer."""
    steps, start_time = last.steps, time.perf_counter() - last.seconds
    replay: deque[_Episode] = deque(maxlen=settings.memory)
    while steps < settings.steps:
        rng, progress = np.random.default_rng([settings.seed, steps]), steps / settings.steps
        target = {name: tensor.detach().clone() for name, tensor in parameters.items()}
        weights = {name: tensor.cpu().numpy() for name, tensor in target.items()}
        epsilon = np.interp(progress, [0, 1], [settings.exploration, settings.final_exploration])
        environments = (create_environment(rng, settings.rollouts) for _ in range(settings.graphs))
        episodes = [
            _collect_episode(environment, weights, float(epsilon), settings.lookahead, rng)
            for environment in environments
        ]
        replay.extend(episodes)
        rate = settings.rate + progress * (settings.final_rate - settings.rate)
        optimizer.param_groups[0]["lr"], mean_loss = rate, 0.0
        for _ in range(settings.updates):
            batch = [replay[i] for i in rng.integers(len(replay), size=settings.batch_graphs)]
            loss = _compute_loss(batch, parameters, target, settings.batch_states, rng)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters.values(), 5.0)
            optimizer.step()
            mean_loss += loss.item() / settings.updates
        steps += sum(len(episode.transitions) for episode in episodes)
        returns = [
            episode.cumulative_rewards[-1].mean() / len(episode.adjacency) for episode in episodes
        ]
        seconds = time.perf_counter() - start_time
        yield Update(steps, settings.steps, seconds, float(np.mean(returns)), mean_loss)
