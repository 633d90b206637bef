"""When annealing runs, and how it shares the work with the exact stage."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.linking.detection import find_decomposition
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.problem import count_limits
lazy from moportfolio.portfolio.solver.annealing_rounds import AnnealingRounds

# Sizes are non-zero coefficients, and work is in the exact stage's units of about 10 ns.
_MIN_LARGE_SIZE = 100_000
_START_WORK = 25_000_000  # by which most small problems are proven
_SQUARED_SIZE_PER_WORK = 200  # the head start, since a proof's set-up grows faster than the size
_MAX_RATIO, _SMALL_PRIOR_RATIO, _MIN_RATIO = 6.0, 0.25, 0.03  # to the exact stage's work
_NEGLIGIBLE_GAIN = 0.02  # of the logarithm of the gap, over all the work so far
_DECAY = 0.8
_MIN_STALL_WORK, _STALL_FACTOR, _MIN_GAP = 30_000_000, 4, 1e-5


def count_nonzeros(formulation: Formulation) -> int:
    """Return the number of coefficients that a pass over the problem reads."""
    problem = formulation.problem
    count = int(np.count_nonzero(problem.coefficients)) + len(problem.sparse_entries)
    return count + sum(term.coefficients.size for term in formulation.convex_terms) // 128


def is_constrained(formulation: Formulation) -> bool:
    """Return whether there is more than a knapsack, which local search solves better."""
    problem = formulation.problem
    return bool(count_limits(problem) > 2 or problem.rule_count or formulation.convex_terms)


def is_large_plan(formulation: Formulation) -> bool:
    """Return whether annealing replaces local search, each step of which reads every rule."""
    return is_constrained(formulation) and count_nonzeros(formulation) >= _MIN_LARGE_SIZE


class AnnealingSchedule:
    """Gives work to whichever of annealing and the exact stage has lowered the gap faster."""

    def __init__(
        self, context: ExactContext, seed: int, tolerance: float, report: Callable[[], None]
    ) -> None:
        self._context, self._seed, self._tolerance, self._report = context, seed, tolerance, report
        self._is_used = is_constrained(context.formulation)
        head_start = count_nonzeros(context.formulation) ** 2 // _SQUARED_SIZE_PER_WORK
        self._budget = head_start if head_start > _START_WORK // 5 else 0.0
        if self._budget and find_decomposition(context.formulation):
            self._budget = 0.0
        self._credited_work = 0 if self._budget else _START_WORK
        self._prior_ratio = self._ratio = 1.0 if self._budget else _SMALL_PRIOR_RATIO
        self._log_gap = math.inf
        self._own, self._other = np.zeros(2), np.zeros(2)  # recent gain and work

    def improve_front(self, solver_work: int) -> None:
        """Anneal for a multiple of the work that the exact stage has added to `solver_work`."""
        new_work = max(solver_work - self._credited_work, 0)
        if not self._is_used or self._budget + self._ratio * new_work <= 0:
            return
        self._budget += self._ratio * new_work
        self._credited_work += new_work
        self._other = _DECAY * self._other + (self._measure_gain(), new_work)
        gain, work = self.run_rounds(self._budget)
        self._budget = min(self._budget - work, 0)
        self._own = _DECAY * self._own + (gain, work)
        floor = _NEGLIGIBLE_GAIN / (solver_work + self._rounds.work + 1)
        own_rate, other_rate = (gain / (work + 1) for gain, work in (self._own, self._other))
        ratio = (own_rate + self._prior_ratio * floor) / (other_rate + floor)
        self._ratio = min(max(ratio, _MIN_RATIO), _MAX_RATIO)

    def run_rounds(self, max_work: float) -> tuple[float, int]:
        """Anneal for about `max_work`, or until the gap stalls. Return the gain and the work."""
        context, rounds = self._context, self._rounds
        first_work = improved_work = rounds.work
        total_gain = recent_gain = 0.0
        while not (context.deadline.is_expired() or context.archive.is_memory_limit_exceeded):
            rounds.run_round()
            self._report()
            gain = self._measure_gain()
            total_gain, recent_gain = total_gain + gain, recent_gain + gain
            if recent_gain > _NEGLIGIBLE_GAIN:
                improved_work, recent_gain = rounds.work, 0.0
            is_stalled = rounds.work > _STALL_FACTOR * improved_work + _MIN_STALL_WORK
            is_close = self._log_gap <= math.log(max(self._tolerance / 2, _MIN_GAP))
            if is_stalled or is_close or rounds.work - first_work >= max_work:
                break
        return total_gain, rounds.work - first_work

    @cached_property
    def _rounds(self) -> AnnealingRounds:
        return AnnealingRounds(self._context, self._seed)

    def _measure_gain(self) -> float:
        """Return by how much the logarithm of the large gaps has fallen since the last call."""
        context, previous = self._context, self._log_gap
        if context.deadline.is_expired() or not context.archive.slot_count:
            return 0.0
        gaps = context.compute_relative_gaps(context.update_region()).clip(1e-12, 1e6)
        # Unlike the maximum, this mean moves when one of many equal gaps is closed.
        self._log_gap = math.log((gaps**7).sum() / (gaps**6).sum()) if len(gaps) else -30.0
        return min(max(previous - self._log_gap, 0.0), 1.0) if previous < math.inf else 0.0
