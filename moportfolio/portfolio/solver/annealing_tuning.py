"""Adapts the annealer's penalties and noise to the problem, by an evolution strategy."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.search.annealing import Schedule

# The deficits worth trying, and the noise, grow with the root of the runs' distance to their bound.
_FIRST_DEFICIT, _MIN_DEFICIT, _MAX_DEFICIT, _DEFICIT_PER_ROOT = 0.004, 0.001, 0.05, 0.09
_FIRST_NOISE_PER_DEFICIT, _LAST_NOISE_PER_DEFICIT = 6.0, 0.8
# Of the logarithms of the factors on: deficit, noise, first, last and target penalty, dual step.
_DEVIATIONS = np.array([0.35, 0.5, 0.9, 1.2, 0.8, 0.4])
_MAX_LOG_FACTORS = np.array([2.0, 3.0, 4.0, 6.0, 4.0, 1.0])
_RATE_DIVISOR = 2.0  # of the first update; it grows with the root of the run count
# Where the LP is weak, as with many conflicts, its multipliers say little and this is tried too.
_FLAT_SCHEDULE = Schedule(0, 0.02, 0.03, 0.6, 0.15, 0.1, 0.2)
_MIN_WEAK_DEFICIT, _MAX_FLAT_LOGIT = 0.015, 3.0


class Trial(NamedTuple):
    """A schedule, and the random choices that made it."""

    schedule: Schedule
    mutation: np.ndarray  # standard normal
    is_flat: bool


class ScheduleTuner:
    """Draws variations of a rising and of a flat penalty schedule, and learns from their ranks."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random, self._max_deficit = random, _FIRST_DEFICIT
        self._log_factors = np.zeros((2, len(_DEVIATIONS)))  # by `Trial.is_flat`
        self._flat_logit, self._run_count = 0.0, 0

    def draw_trial(self, sweep_count: int) -> Trial:
        """Return a random variation of the best known schedule."""
        is_flat = (
            self._max_deficit > _MIN_WEAK_DEFICIT and self._random.logistic() < self._flat_logit
        )
        base = _FLAT_SCHEDULE
        if not is_flat:
            base = Schedule(
                0,
                first_noise=_FIRST_NOISE_PER_DEFICIT * self._max_deficit,
                last_noise=_LAST_NOISE_PER_DEFICIT * self._max_deficit,
                max_deficit=self._max_deficit,
            )
        mutation = self._random.standard_normal(len(_DEVIATIONS))
        factors = np.exp(self._log_factors[int(is_flat)] + _DEVIATIONS * mutation)
        deficit, noise, first, last, target, step = factors.tolist()
        schedule = Schedule(
            sweep_count,
            base.first_penalty * first,
            max(base.last_penalty * last, base.first_penalty * first),
            base.first_noise * noise,
            base.last_noise * noise,
            min(base.dual_step * step, 1.0),
            base.max_deficit * deficit,
            target_penalty=base.target_penalty * target,
        )
        return Trial(schedule, mutation, is_flat)

    def update_schedule(
        self, trials: list[Trial], distances: np.ndarray, losses: np.ndarray
    ) -> None:
        """Move towards the `trials` with the lower `losses`, which are infinite if infeasible.

        `distances` are from each run's best weighted sum to its bound, for each group.
        """
        if not (is_feasible := np.isfinite(distances)).any():
            return
        deficit = _DEFICIT_PER_ROOT * float(np.sqrt(distances[is_feasible].clip(0)).mean())
        self._max_deficit = min(max(deficit, _MIN_DEFICIT), _MAX_DEFICIT)
        self._run_count += len(trials)
        rate = 1 / (_RATE_DIVISOR + self._run_count**0.5)
        is_flat = np.array([trial.is_flat for trial in trials])
        mutations = np.array([trial.mutation for trial in trials])
        logit = self._flat_logit + _compute_wins(losses) @ is_flat
        self._flat_logit = min(max(logit, -_MAX_FLAT_LOGIT), _MAX_FLAT_LOGIT)
        for log_factors, mask in zip(self._log_factors, (~is_flat, is_flat), strict=True):
            step = rate * _compute_wins(losses[mask]) @ mutations[mask]
            log_factors += _DEVIATIONS * step.clip(-1, 1)
        self._log_factors = self._log_factors.clip(-_MAX_LOG_FACTORS, _MAX_LOG_FACTORS)


def _compute_wins(losses: np.ndarray) -> np.ndarray:
    """Return for each loss the share of higher ones, less the share of lower ones."""
    is_lower = losses[:, None] < losses
    return np.asarray((is_lower.sum(axis=1) - is_lower.sum(axis=0)) / max(len(losses), 1))
