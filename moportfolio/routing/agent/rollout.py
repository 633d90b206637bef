"""Orders the stops with the trained policy."""

from collections.abc import Mapping

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.routing.agent.environment import Environment
from moportfolio.routing.agent.network import compute_scores

KIND = "routing policy"
MAX_ROLLOUTS = 128
MAX_TEMPERATURE = 3.0  # the rollouts sample at temperatures from zero to this
_MAX_DECISIONS = 4_000  # over all rollouts, so that many stops get few rollouts


def construct_order(
    distances: np.ndarray,
    closed: bool,
    parameters: Mapping[str, np.ndarray],
    deadline: Deadline,
    seed: int = 0,
    rollout_count: int | None = None,
) -> np.ndarray:
    """Return the best order, from stop 0, of one greedy rollout and some sampled ones.

    Once the deadline has expired, the rollouts finish by taking the nearest stop.
    """
    rollout_count = rollout_count or int(np.clip(_MAX_DECISIONS // len(distances), 1, MAX_ROLLOUTS))
    environment, rng = (
        Environment(distances[None], closed, rollout_count),
        np.random.default_rng(seed),
    )
    temperatures = np.linspace(0, MAX_TEMPERATURE, rollout_count)[:, None]
    while environment.remaining_count:
        if deadline.is_expired():
            environment.finish_greedily()
            break
        observation, is_allowed = environment.get_observation()
        logits = compute_scores(parameters, *observation)
        logits = logits + temperatures * rng.gumbel(size=is_allowed.shape)
        environment.apply_actions(np.where(is_allowed, logits, -np.inf).argmax(axis=1))
    return np.array(environment.orders)[:, environment.compute_lengths().argmin()]
