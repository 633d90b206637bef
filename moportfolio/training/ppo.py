"""Proximal policy optimisation, for any problem whose episodes end."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch

Parameters = dict[str, torch.Tensor]
State = tuple[torch.Tensor, ...]  # each with one row for each decision


@dataclass(frozen=True)
class Settings:
    """PPO's hyperparameters."""

    steps: int
    seed: int = 0
    batch: int = 4096  # decisions between updates
    epochs: int = 2
    minibatches: int = 4
    rate: float = 3e-3
    final_rate: float = 1e-4
    adam_eps: float = 1e-5
    clip: float = 0.2
    entropy: float = 0.003
    critic: float = 0.5
    gamma: float = 1.0
    gae_lambda: float = 0.97
    standardise: bool = False  # the advantages of each batch, where rewards have no baseline


class Update(NamedTuple):
    """One point of the training curve."""

    steps: int
    total_steps: int
    seconds: float
    score: float
    entropy: float


class Episodes(Protocol):
    """A batch of episodes that advance together."""

    def get_running_indices(self) -> np.ndarray:
        """The indices of the episodes that have not ended."""

    def get_state(self) -> State:
        """The running episodes' state."""

    def evaluate_policy(
        self, parameters: Parameters, state: State
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Masked logits and values for states of these episodes."""

    def apply_actions(self, actions: np.ndarray) -> None:
        """Take one action in each running episode."""

    def compute_rewards(self) -> tuple[np.ndarray, float]:
        """The rewards, as time steps x episodes, and a score for the curve."""


class _Experience(NamedTuple):
    episodes: Episodes
    state: State
    actions: torch.Tensor
    log_probabilities: torch.Tensor
    advantages: torch.Tensor
    targets: torch.Tensor
    score: float


def compute_advantages(
    rewards: np.ndarray, values: np.ndarray, gamma: float, decay: float
) -> np.ndarray:
    """Return GAE estimates. Arrays are time steps x episodes, and 0 after an episode's end."""
    estimates = np.zeros_like(rewards)
    next_value = next_estimate = np.zeros(rewards.shape[1])
    for time_step in reversed(range(len(rewards))):
        td_error = rewards[time_step] + gamma * next_value - values[time_step]
        next_estimate = estimates[time_step] = td_error + gamma * decay * next_estimate
        next_value = values[time_step]
    return estimates


def compute_clipped_objective(
    ratios: torch.Tensor, advantages: torch.Tensor, clip: float
) -> torch.Tensor:
    """Return PPO's surrogate objective, summed over decisions."""
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).sum()


@torch.no_grad()
def _collect_experience(
    episodes: Episodes, parameters: Parameters, settings: Settings, rng: np.random.Generator
) -> _Experience:
    transitions: list[State] = []
    cells = []
    while len(running := episodes.get_running_indices().copy()):
        state = episodes.get_state()
        logits, values = episodes.evaluate_policy(parameters, state)
        # NumPy draws the noise, so that one seed serves every device.
        noise = torch.from_numpy(rng.gumbel(size=logits.shape)).to(logits)
        actions = (logits + noise).argmax(dim=1)
        log_probabilities = logits.log_softmax(dim=1).gather(1, actions[:, None])[:, 0]
        cells.append(np.stack([np.full_like(running, len(transitions)), running]))
        transitions.append((actions, log_probabilities, values, *state))
        episodes.apply_actions(actions.cpu().numpy())
    actions, log_probabilities, values, *states = map(torch.cat, zip(*transitions, strict=True))
    rewards, score = episodes.compute_rewards()
    cell = tuple(np.hstack(cells))
    value_table = np.zeros_like(rewards)
    value_table[cell] = values.cpu().numpy()
    table = compute_advantages(rewards, value_table, settings.gamma, settings.gae_lambda)
    estimates = torch.from_numpy(table[cell]).to(values)
    return _Experience(
        episodes, tuple(states), actions, log_probabilities, estimates, estimates + values, score
    )


def _compute_loss(
    experience: _Experience, parameters: Parameters, settings: Settings
) -> tuple[torch.Tensor, float]:
    """Return the summed loss and entropy of one batch of episodes."""
    logits, values = experience.episodes.evaluate_policy(parameters, experience.state)
    log_probabilities = logits.log_softmax(dim=1)
    action_log_probabilities = log_probabilities.gather(1, experience.actions[:, None])[:, 0]
    ratio = (action_log_probabilities - experience.log_probabilities).exp()
    objective = compute_clipped_objective(ratio, experience.advantages, settings.clip)
    entropy = -(log_probabilities.exp() * log_probabilities).sum()
    error = (values - experience.targets).square().sum()
    return settings.critic * error - objective - settings.entropy * entropy, entropy.item()


def optimise_policy(
    parameters: Parameters,
    optimiser: torch.optim.Optimizer,
    last: Update,
    new_episodes: Callable[[np.random.Generator], Episodes],
    settings: Settings,
) -> Iterator[Update]:
    """Continue training after the update `last`, and yield after each update."""
    steps, start_time = last.steps, time.perf_counter() - last.seconds
    while steps < settings.steps:
        # A seed for each update makes a resumed run equal to an uninterrupted one.
        rng = np.random.default_rng([settings.seed, steps])
        batch: list[_Experience] = []
        while (decision_count := sum(len(sample.actions) for sample in batch)) < settings.batch:
            batch.append(_collect_experience(new_episodes(rng), parameters, settings, rng))
        if settings.standardise:
            deviation, mean = torch.std_mean(torch.cat([sample.advantages for sample in batch]))
            for sample in batch:
                sample.advantages.sub_(mean).div_(deviation + 1e-8)
        rate = np.interp(steps, [0, settings.steps], [settings.rate, settings.final_rate])
        optimiser.param_groups[0]["lr"] = float(rate)
        entropy = 0.0
        for _ in range(settings.epochs):
            minibatch_count = min(settings.minibatches, len(batch))
            for minibatch in np.array_split(rng.permutation(len(batch)), minibatch_count):
                optimiser.zero_grad()
                for index in minibatch:
                    loss, summed_entropy = _compute_loss(batch[index], parameters, settings)
                    (loss * minibatch_count / decision_count).backward()
                    entropy += summed_entropy / (decision_count * settings.epochs)
                torch.nn.utils.clip_grad_norm_(parameters.values(), 0.5)
                optimiser.step()
        steps += decision_count
        score = float(np.mean([sample.score for sample in batch]))
        yield Update(steps, settings.steps, time.perf_counter() - start_time, score, entropy)
