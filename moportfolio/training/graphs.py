"""Trains the policies for cover, cut and tour."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from moportfolio.graphs.agent import network
from moportfolio.graphs.agent.cover import CoverEnvironment
from moportfolio.graphs.agent.cut import CutEnvironment
from moportfolio.graphs.agent.environment import Environment
from moportfolio.graphs.agent.tour import TourEnvironment
from moportfolio.graphs.generator import generate_cities, generate_edges
from moportfolio.graphs.graph import build_adjacency_matrix
from moportfolio.training import dqn
from moportfolio.training.run import Run, run_training

SETTINGS = {
    "cover": dqn.Settings(steps=300_000),
    "cut": dqn.Settings(steps=300_000),
    "tour": dqn.Settings(steps=3_000_000, lookahead=6),
}


def create_training_environment(
    problem: str, rng: np.random.Generator, rollout_count: int
) -> Environment:
    """50 to 100 nodes. A quarter of the graphs are Erdős–Rényi, for generalisation."""
    node_count = int(rng.integers(50, 101))
    if problem == "tour":
        cities = generate_cities(node_count, rng, is_clustered=rng.random() < 0.5)
        return TourEnvironment(cdist(cities, cities), rollout_count)
    is_random_graph = rng.random() < 0.25
    edges = generate_edges(node_count, rng, 2 * 10 ** rng.random() if is_random_graph else None)
    if problem == "cover":
        adjacency = build_adjacency_matrix(node_count, edges, np.ones(len(edges)))
        return CoverEnvironment(adjacency, rollout_count)
    signs = np.array([1.0, rng.choice([1.0, -1.0])])
    weights = rng.choice(signs, len(edges)) if is_random_graph else rng.random(len(edges))
    return CutEnvironment(build_adjacency_matrix(node_count, edges, weights), rollout_count)


def train_policy(run: Run, problem: str) -> None:
    settings = run.create_settings(SETTINGS[problem])
    environments = partial(create_training_environment, problem)
    run_training(
        run,
        f"{problem} policy",
        network.get_parameter_shapes(),
        partial(dqn.run_dqn, create_environment=environments, settings=settings),
        dqn.Update,
        settings,
        {},
    )
