"""Trains the pointer network by actor-critic, on the agents' generated instances."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist

from moportfolio.baselines.graphs import pointer
from moportfolio.graphs.generator import generate_cities, generate_edges
from moportfolio.graphs.graph import build_adjacency_matrix
from moportfolio.training.run import Run, run_training


@dataclass(frozen=True)
class Settings:
    steps: int  # nodes selected
    seed: int = 0
    instances: int = 8  # in an update, all of one size
    samples: int = 4  # of each
    rate: float = 5e-3
    final_rate: float = 2e-4
    adam_eps: float = 1e-8


class Update(NamedTuple):
    """One point of the training curve."""

    steps: int
    total_steps: int
    seconds: float
    score: float
    critic_loss: float


STEPS = {"cover": 4_000_000, "cut": 5_000_000, "tour": 7_000_000}
_UPDATES_PER_POINT = 10


def train(problem: str, out: Path | str, steps: int | None = None, seed: int = 0) -> None:
    """Train for `problem` and `steps` (default: `STEPS`); save `out`, a curve and a checkpoint."""
    run = Run(Path(out), steps, seed, device_name="cpu")
    settings = run.create_settings(Settings(STEPS[problem]))
    run_training(
        run,
        pointer.get_policy_kind(problem),
        pointer.get_parameter_shapes(),
        partial(_run_actor_critic, problem, settings),
        Update,
        settings,
        {},
    )


def _generate_instance(problem: str, node_count: int, rng: np.random.Generator) -> np.ndarray:
    if problem == "tour":
        return generate_cities(node_count, rng, is_clustered=rng.random() < 0.5)
    edges = generate_edges(node_count, rng)
    weights = rng.random(len(edges)) if problem == "cut" else np.ones(len(edges))
    return np.asarray(build_adjacency_matrix(node_count, edges, weights).toarray())


def _compute_returns(problem: str, instance: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return rewards normalised by instance, which lowers the variance that the critic models."""
    if problem == "cover":
        return np.asarray(-(orders >= 0).sum(axis=1) / len(instance))
    if problem == "cut":
        best = [pointer.compute_prefix_cuts(instance, order).max() for order in orders]
        return np.asarray(2 * np.array(best) / instance.sum())
    random_tour_length = cdist(instance, instance).sum() / len(instance)
    return np.asarray(-pointer.compute_tour_lengths(instance, orders) / random_tour_length)


def _run_actor_critic(
    problem: str,
    settings: Settings,
    parameters: dict[str, torch.Tensor],
    optimizer: torch.optim.Optimizer,
    last: Update,
) -> Iterator[Update]:
    steps, start_time, network = last.steps, time.perf_counter(), pointer.PointerNetwork()
    rng, points = np.random.default_rng(settings.seed), []
    while steps < settings.steps:
        node_count = int(rng.integers(50, 101))
        batch = [_generate_instance(problem, node_count, rng) for _ in range(settings.instances)]
        features = np.stack([pointer.compute_node_features(problem, sample) for sample in batch])
        uncovered = torch.tensor(np.stack(batch)).float() if problem == "cover" else None
        uniform = rng.random((len(batch), settings.samples, node_count, node_count), np.float32)
        noise = -(-torch.from_numpy(uniform).clamp(min=1e-20).log()).log()
        orders, likelihood, values = torch.func.functional_call(
            network, parameters, (torch.tensor(features), uncovered, noise)
        )
        pairs = zip(batch, orders.numpy(), strict=True)
        returns = np.stack([_compute_returns(problem, *pair) for pair in pairs])
        errors = torch.tensor(returns).float() - values
        advantages = (errors - errors.mean()).detach() / (errors.detach().std() + 1e-8)
        critic_loss = errors.square().mean()
        optimizer.zero_grad()
        (critic_loss - (advantages * likelihood).mean()).backward()
        torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0)
        rates = [settings.rate, settings.final_rate]
        optimizer.param_groups[0]["lr"] = float(np.interp(steps, [0, settings.steps], rates))
        optimizer.step()
        steps += int((orders >= 0).sum())
        points.append((returns.mean(), critic_loss.item()))
        if len(points) == _UPDATES_PER_POINT or steps >= settings.steps:
            score, loss = np.mean(points, axis=0).tolist()
            yield Update(steps, settings.steps, time.perf_counter() - start_time, score, loss)
            points = []
