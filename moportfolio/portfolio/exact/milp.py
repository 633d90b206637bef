"""The subproblem solver for sparse models: HiGHS on one local bound at a time."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import highspy
import numpy as np

from moportfolio.core.bitsets import pack_bits
from moportfolio.core.highs_options import set_highs_options, try_highs
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.parameters import estimate_milp_work, is_milp_reliable
from moportfolio.portfolio.exact.subproblem import SubproblemResult
from moportfolio.portfolio.formulation.milp import build_milp, create_highs_model
from moportfolio.portfolio.pareto.archive import create_job_store
from moportfolio.portfolio.pareto.dominance import Store

_FIRST_CHECK_LIMIT, _CHECK_LIMIT_GROWTH = 25, 4
_SUBPROBLEMS_PER_ROUND = 2
# With coefficients near 10**6, an "optimum" can be one unit short; 100 times below, none was.
_OPTIMUM_MARGIN = 100
# The work of a run, fitted to its time: a cost per simplex iteration, and one more for each row.
_WORK_PER_ITERATION, _WORK_PER_ITERATION_ROW = 8000, 10


class Progress(NamedTuple):
    """A candidate that is yet to be verified, and a bound on the first objective."""

    candidate_bits: np.ndarray | None
    upper_bound: float


class MilpSolver:
    """Maximises the first objective over the points that reach a local bound.

    Use it only where `parameters.is_milp_reliable` holds: rows are relaxed by half a unit, which
    then exceeds the tolerances of HiGHS by orders of magnitude.
    """

    def __init__(self, context: ExactContext, on_candidate: Callable[[np.ndarray], object]) -> None:
        self._context, self._on_candidate = context, on_candidate
        milp = self._milp = build_milp(context.problem)
        self._margins = np.where(milp.rows.compute_scales() > 1, 0.5, 0)
        self._check_limit, self._last_work = _FIRST_CHECK_LIMIT, 0
        self._trusts_optima = is_milp_reliable(context.problem, _OPTIMUM_MARGIN)
        self._root_work = estimate_milp_work(context.problem)
        self._results: list[tuple[np.ndarray, Progress]] = []

    def estimate_round_work(self, requested_work: int) -> int:
        """A round takes about as long as the last, whatever is requested."""
        return self._last_work or _SUBPROBLEMS_PER_ROUND * self._root_work

    def create_subproblems(self, requested_work: int) -> list[np.ndarray]:
        """Return the local bounds with the largest gaps."""
        context = self._context
        rows = context.update_region()
        order = (-context.compute_relative_gaps(rows)).argsort(kind="stable")
        return list(context.region.tree.lower_bounds[rows[order[:_SUBPROBLEMS_PER_ROUND]]])

    def solve_subproblem(self, subproblem: np.ndarray, known: Store) -> SubproblemResult:
        """Run HiGHS for a limited number of its interrupt checks."""
        milp, deadline, highs = self._milp, self._context.deadline, highspy.Highs()
        set_highs_options(highs, output_flag=False, threads=1, mip_rel_gap=0.0)
        set_highs_options(highs, time_limit=deadline.get_remaining_seconds())
        statuses = [
            highs.passModel(
                create_highs_model(
                    milp, milp.objectives[0], np.ones(len(self._margins)), self._margins
                )
            )
        ]
        for row, bound in zip(milp.objectives, subproblem, strict=True):
            indices = row.nonzero()[0]
            statuses.append(highs.addRow(bound - 0.5, np.inf, len(indices), indices, row[indices]))
        # HiGHS checks for an interrupt at fixed points of its search, root node included.
        checks = itertools.count()
        highs.cbMipInterrupt.subscribe(
            lambda event: event.interrupt(next(checks) > self._check_limit or deadline.is_expired())
        )
        progress, work = Progress(None, math.inf), self._root_work
        if highspy.HighsStatus.kError not in statuses and try_highs(highs):
            info, status = highs.getInfo(), highs.getModelStatus()
            iteration_work = _WORK_PER_ITERATION + _WORK_PER_ITERATION_ROW * len(milp.rows.bounds)
            work += max(info.simplex_iteration_count, 0) * iteration_work
            if status == highspy.HighsModelStatus.kInfeasible:
                progress = Progress(None, -math.inf)
            elif (solution := highs.getSolution()).value_valid:
                selection = np.array(solution.col_value)[: milp.variable_count] > 0.5
                is_optimal = status == highspy.HighsModelStatus.kOptimal and self._trusts_optima
                bound = info.mip_dual_bound + 0.5 if is_optimal else math.inf
                progress = Progress(pack_bits(selection[None]), bound)
        return SubproblemResult(create_job_store(self._context.problem, 1), work, progress)

    def record_progress(self, subproblem: np.ndarray, progress: Progress) -> None:
        """Keep the result until the round ends, when the workers are free to verify it."""
        self._results.append((subproblem, progress))

    def finish_round(self, work: int) -> float:
        """Verify the candidates, and close the bounds beyond each proven optimum."""
        context, closed_count = self._context, 0
        for lower_bound, (candidate_bits, upper_bound) in self._results:
            if candidate_bits is not None:
                insertion_count = context.archive.insertion_count
                self._on_candidate(candidate_bits)
                closed_count += (
                    context.archive.insertion_count > insertion_count and not self._trusts_optima
                )
            rows = context.update_region()
            bounds = context.region.tree.lower_bounds[rows]
            is_closed = (bounds >= lower_bound).all(axis=1) & (bounds[:, 0] > upper_bound)
            context.region.close_rows(rows[is_closed])
            closed_count += int(is_closed.sum())
        self._results, self._last_work = [], work
        if closed_count == 0:
            self._check_limit = self._check_limit * _CHECK_LIMIT_GROWTH
            self._last_work *= _CHECK_LIMIT_GROWTH
            return math.inf
        return work * len(context.region.get_open_rows()) / closed_count
