"""Episodes for training the published design, as docs/study.md describes it."""

import numpy as np
import torch

from moportfolio.portfolio.agent.design import GcnDesign
from moportfolio.portfolio.agent.gcn import network
from moportfolio.portfolio.agent.gcn.published import FEASIBLE_BONUS, PublishedEnvironment
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.generator import generate
from moportfolio.training import ppo
from moportfolio.training.curriculum import TRAINING_SEED_COUNT

SETTINGS = ppo.Settings(
    steps=300_000,
    epochs=4,
    minibatches=16,
    rate=2e-4,
    final_rate=2e-4,
    entropy=0.01,
    gamma=0.99,
    gae_lambda=0.95,
    standardise=True,
)
_WEIGHT_COUNT = 24
_PROJECT_COUNTS = (20, 50)


class PublishedEpisodes:
    """Rollouts of one instance. The selection is a node feature, so each step is encoded."""

    def __init__(self, environment: PublishedEnvironment, device: torch.device) -> None:
        self._environment, self._device = environment, device
        # A critic that starts at 0 spends most of the run learning the constant bonus.
        self._initial_value = FEASIBLE_BONUS if environment.design.self_weights else 0
        self._step_counts = np.zeros(len(environment.running), int)
        # Thousands of states share one small graph, for which a dense product is the fastest.
        adjacency = np.zeros((environment.stop_action + 1,) * 2, np.float32)
        sources = np.arange(environment.stop_action).repeat(np.diff(environment.link_offsets))
        adjacency[sources, environment.link_targets] = environment.link_weights[0]
        self._adjacency = torch.tensor(adjacency, device=device)

    def get_running_indices(self) -> np.ndarray:
        return self._environment.running

    def get_state(self) -> ppo.State:
        features, mask, _ = self._environment.get_observation()
        nodes = self._environment.nodes[self._environment.running]
        return tuple(torch.tensor(part, device=self._device) for part in (features, mask, nodes))

    def evaluate_policy(
        self, parameters: ppo.Parameters, state: ppo.State
    ) -> tuple[torch.Tensor, torch.Tensor]:
        features, mask, nodes = state
        embeddings = network.apply_convolutions(parameters, nodes, self._adjacency.matmul)
        projected = network.project_embeddings(parameters, embeddings)
        logits, hidden = network.compute_logits(parameters, projected, features)
        values = ((hidden @ parameters["critic.hidden"]) * mask).sum(dim=1) / mask.sum(dim=1)
        return logits.masked_fill(~mask, -1e9), values + self._initial_value

    def apply_actions(self, actions: np.ndarray) -> None:
        self._step_counts[self._environment.running] += 1
        self._environment.apply_actions(actions[:, None].copy())

    def compute_rewards(self) -> tuple[np.ndarray, float]:
        final_rewards = self._environment.compute_rewards()
        rewards = np.zeros((self._step_counts.max(), len(final_rewards)))
        rewards[self._step_counts - 1, np.arange(len(final_rewards))] = final_rewards
        return rewards, float(final_rewards.mean())


def sample_episodes(
    design: GcnDesign, device: torch.device, rng: np.random.Generator
) -> PublishedEpisodes:
    """Draw a Barabási–Albert instance and random weight vectors."""
    project_count = int(rng.choice(_PROJECT_COUNTS))
    instance = generate(project_count, topology="ba", seed=int(rng.integers(TRAINING_SEED_COUNT)))
    weights = rng.dirichlet(np.ones(2), _WEIGHT_COUNT)
    problem = build_problem(instance)
    environment = PublishedEnvironment(problem, weights, design, instance.link_ends)
    return PublishedEpisodes(environment, device)
