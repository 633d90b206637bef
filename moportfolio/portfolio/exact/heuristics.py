"""When, and from where, local search runs during the exact stage."""

import math
from collections.abc import Callable

from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lagrangian.solver import STEP_LIMIT_GROWTH, LagrangianSolver
from moportfolio.portfolio.exact.parameters import count_coupling_entries
from moportfolio.portfolio.search.pareto import ParetoLocalSearch

_STEPS_PER_SEARCH_WORK = 4
_SEARCH_SHARE_COUNT = 32
_MIN_LONG_ROUND_STEPS = 1_000_000
_MAX_DICHOTOMIC_DEPTH, _RESTARTS_PER_ROUND = 12, 4
# The variable counts from which the search explores part of the front first, and all of it.
_PARTIAL_EXPLORATION_SIZE, _FULL_EXPLORATION_SIZE = 500, 4000


class LocalSearchSchedule:
    """Feeds a `ParetoLocalSearch` with starts and work."""

    def __init__(
        self, context: ExactContext, search: ParetoLocalSearch, report: Callable[[], None]
    ) -> None:
        self._context, self._search, self._report = context, search, report
        self._start_count = 0  # scalarisations whose relaxed solution the search has had

    def run_round(self, requested_work: int) -> tuple[int, float]:
        """Explore for `requested_work` steps. Return the steps, and that nothing is proven."""
        search, work = self._search, requested_work / _STEPS_PER_SEARCH_WORK
        previous_work = search.work
        search.retry_repairs(1)
        search.explore_archive(work, self._report, perturbation_work=work)
        return max((search.work - previous_work) * _STEPS_PER_SEARCH_WORK, requested_work), math.inf

    def run_dichotomic_search(self, solver: LagrangianSolver) -> None:
        """Even out a long front, since enumeration finds only points near a weighted optimum."""
        context, scalarizations = self._context, solver.scalarizations
        for _ in range(_MAX_DICHOTOMIC_DEPTH):
            first_index, insertion_count = (
                len(scalarizations.items),
                context.archive.insertion_count,
            )
            if context.deadline.is_expired() or not scalarizations.add_chords():
                break
            work = 4 * solver.size * (len(scalarizations.items) - first_index)
            self._search.run_hill_climbing(*solver.get_starts(first_index), 0, 16, work)
            if context.archive.insertion_count == insertion_count:
                break
        variable_count = len(context.problem.coefficients)
        if variable_count >= _PARTIAL_EXPLORATION_SIZE:
            share = min(1, variable_count / _FULL_EXPLORATION_SIZE)
            self._search.explore_archive(variable_count**2 * share, self._report)

    def follow_lagrangian_round(
        self, solver: LagrangianSolver, steps: int, point_count: int
    ) -> None:
        """Search for a share of the round's `steps`, and more while that finds points faster."""
        archive, search = self._context.archive, self._search
        # Bounds refute most infeasible instances at once, so repairs wait until they have not.
        search.retry_repairs(_RESTARTS_PER_ROUND)
        is_coupled = count_coupling_entries(self._context.problem) > 0
        if max(solver.step_limit // STEP_LIMIT_GROWTH, steps * is_coupled) < _MIN_LONG_ROUND_STEPS:
            return
        share = steps / _SEARCH_SHARE_COUNT
        new_count = len(solver.scalarizations.items) - self._start_count
        if new_count and steps > 100 * solver.size * new_count:
            search.run_hill_climbing(*solver.get_starts(self._start_count), 0, 16, 4 * share)
            self._start_count += new_count
        for _ in range(_SEARCH_SHARE_COUNT):
            insertion_count, previous_work = archive.insertion_count, search.work
            search.explore_archive(share, self._report, perturbation_work=share / 2)
            spent = (search.work - previous_work) * _STEPS_PER_SEARCH_WORK
            if (archive.insertion_count - insertion_count) * steps <= (point_count + 8) * spent:
                return
