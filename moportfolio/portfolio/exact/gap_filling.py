"""Narrows the largest relative gaps from both sides, with a sparse LP above each."""

from functools import cached_property

import numpy as np

from moportfolio.core.bitsets import pack_bits
from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.parameters import ExactParameters, count_entries
from moportfolio.portfolio.search.pareto import ParetoLocalSearch
lazy from moportfolio.portfolio.exact.sparse_lp import SparseLp

_SHARE_PER_GAP, _MAX_SHARE = 3, 0.4  # of the other solvers' work
_MIN_GAIN = 0.03  # of the largest gap; with less, the share backs off
_WORK_PER_ROW = 100
_WORK_PER_INSERTION = 3000  # archiving, which the solvers do not count
_FIRST_WORK_PER_VARIABLE, _MAX_FIRST_WORK = 30_000, 60_000_000
_MIN_FIRST_VARIABLE_COUNT = 500
_MAX_BATCH_SIZE, _MAX_CANDIDATE_COUNT, _MAX_HALF_SPACE_COUNT = 128, 8192, 512
_MIN_GAP_RATIO = 0.6  # of a batch's candidates to its largest gap
_MIN_WEIGHT = 1e-3


class GapFiller:
    """An LP's multipliers give a half-space, and its rounded solution a start for local search.

    The subproblem solvers bound many links and rules loosely. With three or more objectives, they
    also stay near their own weights, which can leave wide parts of the front empty.
    """

    def __init__(
        self,
        context: ExactContext,
        search: ParetoLocalSearch,
        tolerance: float,
        parameters: ExactParameters,
    ) -> None:
        self._context, self._search, self._tolerance = context, search, tolerance
        setup_work = 200 * count_entries(context.problem) + 50 * context.problem.coefficients.size
        self._min_work = parameters.min_filling_work + setup_work
        self._solved_rows: list[int] = []
        self._weights, self._bounds = np.empty((0, context.problem.objective_count)), np.empty(0)
        context.half_space_sources.append(
            lambda: gap.create_half_spaces(self._weights, self._bounds)
        )
        self._share, self._backoff, self._budget = _MAX_SHARE, 1, 0.0
        self._credited_work = self._add_insertion_work(0)
        # On a large front, the first round of another solver can outlast the time limit.
        variable_count = len(context.problem.coefficients)
        if variable_count >= _MIN_FIRST_VARIABLE_COUNT and context.problem.objective_count > 2:
            first_work = min(_FIRST_WORK_PER_VARIABLE * variable_count, _MAX_FIRST_WORK)
            self._credited_work -= int(first_work / _MAX_SHARE)

    def fill_gaps(self, solver_work: int) -> None:
        """Spend a share of `solver_work`, the other solvers' total, that grows with the gap."""
        context = self._context
        new_work = self._add_insertion_work(solver_work) - self._credited_work
        if self._share * new_work < self._min_work or not context.archive.slot_count:
            return
        gaps = context.compute_relative_gaps(rows := context.update_region())
        largest, solved_count = gaps.max(initial=0), len(self._solved_rows)
        self._share = min(_SHARE_PER_GAP * largest, _MAX_SHARE) / self._backoff
        if self._share * new_work < self._min_work:
            return
        self._budget = self._share * new_work
        while self._budget > 0 and not context.deadline.is_expired():
            if not len(candidates := self._select_rows(rows, gaps)):
                break
            self._fill_rows(candidates)
            gaps = context.compute_relative_gaps(rows := context.update_region())
            self._budget -= _WORK_PER_ROW * len(rows)
        if gaps.max(initial=0) < (1 - _MIN_GAIN) * largest:
            self._backoff = 1
        elif len(self._solved_rows) > solved_count or self._budget > 0:
            self._backoff *= 3
        self._credited_work = self._add_insertion_work(solver_work)

    @cached_property
    def _lp(self) -> SparseLp:

        return SparseLp(self._context.problem, self._context.deadline)

    def _add_insertion_work(self, solver_work: int) -> int:
        return solver_work + _WORK_PER_INSERTION * self._context.archive.insertion_count

    def _select_rows(self, rows: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Return the unsolved rows with large gaps, the largest first."""
        min_gap = max(self._tolerance, _MIN_GAP_RATIO * gaps.max(initial=0))
        positions = np.flatnonzero((gaps > min_gap) & ~np.isin(rows, self._solved_rows))
        return rows[positions[(-gaps[positions]).argsort(kind="stable")[:_MAX_CANDIDATE_COUNT]]]

    def _fill_rows(self, rows: np.ndarray) -> None:
        """Take `rows` in order, skipping those whose gap an earlier LP has about halved."""
        context, problem, lp = self._context, self._context.problem, self._lp
        objectives, scales = slice(problem.objective_count), context.compute_scales()
        lower_bounds = context.region.tree.lower_bounds[rows]
        min_gap = _MIN_GAP_RATIO * context.compute_relative_gaps(rows[:1])[0]
        selections, search_weights = [], []
        for _ in range(_MAX_BATCH_SIZE):
            if not len(rows) or self._budget <= 0 or context.deadline.is_expired():
                break
            previous_work = lp.work
            multipliers = lp.solve_above(lower_bounds[0], self._budget)
            self._budget -= lp.work - previous_work
            if self._budget > 0 or lp.is_optimal:  # An unfinished LP resumes with the next budget.
                self._solved_rows.append(rows[0])
            is_open = np.arange(len(rows)) > 0
            if multipliers and (weights := multipliers.weights).any():
                bound = lp.compute_bound(multipliers)
                is_open &= bound - lower_bounds @ weights > min_gap * (weights @ scales)
                if len(self._bounds) < _MAX_HALF_SPACE_COUNT:
                    self._weights = np.vstack([self._weights, weights])
                    self._bounds = np.append(self._bounds, bound)
                if lp.is_optimal:
                    selections.append(lp.get_primal_values() > 0.5)
                    search_weights.append(weights * problem.column_scales[objectives])
                    point = selections[-1] @ problem.coefficients[:, objectives]
                    is_open &= (lower_bounds > point).any(axis=1)
            rows, lower_bounds = rows[is_open], lower_bounds[is_open]
        if selections:
            previous_work, starts = self._search.work, pack_bits(np.array(selections))
            self._search.run_hill_climbing(starts, np.array(search_weights) + _MIN_WEIGHT, 0, 4)
            self._budget -= 2 * (self._search.work - previous_work)
