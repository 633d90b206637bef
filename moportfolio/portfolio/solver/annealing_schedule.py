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
_MIN_LARGE_SIZE, _MIN_LARGE_FRONT_SIZE = 100_000, 30_000
_MIN_LONG_FRONT_SIZE = 300_000  # points x variables
_START_WORK = 25_000_000  # by which most small problems are proven
_SQUARED_SIZE_PER_WORK = 100  # the head start, since a proof's set-up grows faster than the size
# Ratios are annealing's work for one unit of the exact stage's.
_LARGE_RATIO, _LONG_FRONT_RATIO, _MAX_SMALL_RATIO, _MIN_RATIO = 8.0, 3.0, 4.0, 0.03
_EVEN_GAP = 0.05  # a smaller problem that keeps this gap is split evenly between the two
_STALL_FACTOR, _MIN_STALL_WORK, _STALLED_DIVISOR = 4, 30_000_000, 8
_MIN_GAIN, _MIN_GAP = 0.02, 1e-5


def count_nonzeros(formulation: Formulation) -> int:
    """Return the number of coefficients that a pass over the problem reads."""
    problem = formulation.problem
    count = int(np.count_nonzero(problem.coefficients)) + len(problem.sparse_entries)
    return count + sum(term.coefficients.size for term in formulation.convex_terms) // 32


def is_constrained(formulation: Formulation) -> bool:
    """Return whether there is more than a knapsack, which local search solves better."""
    problem = formulation.problem
    return bool(count_limits(problem) > 2 or problem.rule_count or formulation.convex_terms)


def is_large_plan(formulation: Formulation) -> bool:
    """Return whether annealing replaces local search, each step of which reads every rule."""
    problem = formulation.problem
    # Rules alone often decompose, and then a front of the smaller size is still proven quickly.
    has_limited_front = problem.objective_count > 1 and count_limits(problem) > 0
    min_size = _MIN_LARGE_FRONT_SIZE if has_limited_front else _MIN_LARGE_SIZE
    return is_constrained(formulation) and count_nonzeros(formulation) >= min_size


def _has_stalled(work: int, improved_work: int) -> bool:
    return work > _STALL_FACTOR * improved_work + _MIN_STALL_WORK


class AnnealingSchedule:
    """Anneals the more, the less likely a proof is, and backs off once it finds nothing new."""

    def __init__(
        self, context: ExactContext, seed: int, tolerance: float, report: Callable[[], None]
    ) -> None:
        self._context, self._seed, self._tolerance, self._report = context, seed, tolerance, report
        self._is_used = is_constrained(context.formulation)
        self._is_large = is_large_plan(context.formulation)
        self._budget, self._credited_work = 0.0, _START_WORK
        # Branching on linking variables soon proves one optimum, but not a large front.
        has_front = context.problem.objective_count > 1
        if self._is_large and (has_front or not self._is_decomposable):
            self._budget = count_nonzeros(context.formulation) ** 2 / _SQUARED_SIZE_PER_WORK
            self._credited_work = 0
        self._ratio = _MAX_SMALL_RATIO
        self._work = self._last_insertion_work = 0

    def improve_front(self, solver_work: int) -> None:
        """Anneal for a multiple of the work that the exact stage has added to `solver_work`."""
        # The exact stage's rounds grow, so its next one is matched in advance.
        solver_work += solver_work // 2
        new_work = max(solver_work - self._credited_work, 0)
        if not self._is_used or self._budget + self._ratio * new_work <= 0:
            return
        if new_work:
            self._ratio = self._select_ratio(solver_work)
            self._budget += self._ratio * new_work
            self._credited_work = solver_work
        if self._budget > (0 if self._is_large else _START_WORK / 5):
            self._budget = min(self._budget - self.run_rounds(self._budget), 0)

    def run_rounds(self, max_work: float) -> int:
        """Anneal for about `max_work`, or until the gap stalls. Return the work."""
        context, archive, rounds = self._context, self._context.archive, self._rounds
        first_work = improved_work = rounds.work
        improved_gap = math.inf
        while not (context.deadline.is_expired() or archive.is_memory_limit_exceeded):
            insertion_count = archive.insertion_count
            rounds.run_round()
            self._work = rounds.work
            self._report()
            if archive.insertion_count > insertion_count:
                self._last_insertion_work = rounds.work
            if rounds.work - first_work >= max_work or context.deadline.is_expired():
                break
            if (gap := self._compute_gap()) < (1 - _MIN_GAIN) * improved_gap:
                improved_work, improved_gap = rounds.work, gap
            if _has_stalled(self._work, improved_work) or gap <= max(self._tolerance / 2, _MIN_GAP):
                break
        return rounds.work - first_work

    @cached_property
    def _rounds(self) -> AnnealingRounds:
        return AnnealingRounds(self._context, self._seed)

    def _select_ratio(self, solver_work: int) -> float:
        if self._is_large:
            ratio = _LARGE_RATIO
        elif self._has_long_front():
            ratio = _LONG_FRONT_RATIO
        else:
            ratio = min((self._compute_gap() / _EVEN_GAP) ** 2, _MAX_SMALL_RATIO)
            ratio *= min(solver_work / (4 * _START_WORK), 1)
        if _has_stalled(self._work, self._last_insertion_work):
            ratio /= _STALLED_DIVISOR
        return max(ratio, _MIN_RATIO)

    def _has_long_front(self) -> bool:
        """Return whether there are too many points to prove under more than two limits."""
        problem, point_count = self._context.problem, len(self._context.archive.get_live_slots())
        is_long = point_count * len(problem.coefficients) >= _MIN_LONG_FRONT_SIZE
        return is_long and count_limits(problem) > 2 and not self._is_decomposable

    @cached_property
    def _is_decomposable(self) -> bool:
        return find_decomposition(self._context.formulation) is not None

    def _compute_gap(self) -> float:
        context = self._context
        return float(context.compute_relative_gaps(context.update_region()).max(initial=0))
