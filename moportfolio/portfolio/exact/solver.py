"""Runs rounds of the subproblem solvers until the search region is closed.

Only counted work steers it, so neither the clock nor the thread count changes a complete result.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.gap_filling import GapFiller
from moportfolio.portfolio.exact.heuristics import LocalSearchSchedule
from moportfolio.portfolio.exact.lagrangian.scalarizations import estimate_setup_work
from moportfolio.portfolio.exact.lagrangian.solver import LagrangianSolver
from moportfolio.portfolio.exact.linking.detection import find_decomposition
from moportfolio.portfolio.exact.parameters import (
    DEFAULT_PARAMETERS,
    ExactParameters,
    SolverKind,
    count_coupling_entries,
    has_many_constraints,
    needs_gap_filling,
    prefers_lp,
)
from moportfolio.portfolio.exact.search_region import GAP_JOB, PROOF_JOB
from moportfolio.portfolio.exact.shares import Activity, Role, Structure, compute_shares
from moportfolio.portfolio.exact.subproblem import SubproblemSolver, run_round
from moportfolio.portfolio.search.pareto import ParetoLocalSearch
lazy from moportfolio.portfolio.exact.linking.solver import LinkingSolver
lazy from moportfolio.portfolio.exact.lp.engine import LpEngine
lazy from moportfolio.portfolio.exact.lp.large_neighbourhood import LargeNeighbourhoodSearch
lazy from moportfolio.portfolio.exact.lp.solver import LpSolver
lazy from moportfolio.portfolio.relaxation.model import is_supported

_MAX_ROUND_WORK = 20_000_000
_MIN_DOMINANT_SHARE = 0.6
_MAX_ENUMERABLE_VARIABLE_COUNT = 1000


class ExactSolver:
    """Adds points to the archive until none is missing, or none by more than `tolerance`.

    Args:
        context: The problem, the archive and the search region.
        search: The local search to interleave, if any.
        tolerance: The relative gap at which to stop.
        seed: Seeds the large neighbourhood search.
        parameters: Which solvers may run, and the sizes of their rounds.
        report: Called between rounds.
        improve: Called before each round with the work so far. It may add points and half-spaces.
    """

    def __init__(
        self,
        context: ExactContext,
        search: ParetoLocalSearch | None,
        tolerance: float = 0.0,
        seed: int = 0,
        parameters: ExactParameters = DEFAULT_PARAMETERS,
        report: Callable[[], None] = lambda: None,
        improve: Callable[[int], None] = lambda work: None,
    ) -> None:
        self._context, self._tolerance, self._seed = context, tolerance, seed
        self._parameters, self._report, self._improve = parameters, report, improve
        self._local_search = search and LocalSearchSchedule(context, search, report)
        self._structure = Structure(
            bool(context.formulation.convex_terms) or has_many_constraints(context.problem),
            not tolerance and len(context.problem.coefficients) <= _MAX_ENUMERABLE_VARIABLE_COUNT,
        )
        self._decomposition = (
            None if context.seeks_ties else find_decomposition(context.formulation, parameters)
        )
        self._gap_filler = None
        if search and not context.formulation.convex_terms and needs_gap_filling(context.problem):
            self._gap_filler = GapFiller(context, search, tolerance, parameters)
        self._activities: dict[Role, Activity] = {}
        self._work = 0
        self._start_work = self._plan_starts()

    def close_region(self) -> bool:
        """Return True if no point is missing; False if the tolerance, time or memory ends first."""
        context = self._context
        while len(context.update_region()):
            if context.deadline.is_expired() or context.archive.is_memory_limit_exceeded:
                return False
            expects_proof = self._expects_proof()
            if not (expects_proof and self._structure.is_enumerable):
                self._improve(self._work)
            if self._gap_filler and not expects_proof:
                self._gap_filler.fill_gaps(self._work)
            if not len(rows := context.update_region()):
                break
            if self._tolerance and context.archive.slot_count:
                gaps = context.compute_relative_gaps(rows)
                if not gaps.any():
                    break
                if gaps.max() <= self._compute_proof_target():
                    return False
            if context.deadline.is_expired():
                return False
            self._report()
            self._start_solvers()
            self._run_next_activity(len(rows))
        # A stage that was cut short may have kept another of several tied solutions.
        return not context.deadline.signal[0]

    def _expects_proof(self) -> bool:
        """Return whether a solver with tight bounds of its own runs, and has most of the work."""
        if self._decomposition:
            return len(self._activities) < 2
        activity = self._activities.get(Role.LP_PROOF)
        return activity is not None and activity.share > _MIN_DOMINANT_SHARE

    def _run_next_activity(self, open_count: int) -> None:
        """Run a round of the activity that would end first in virtual time."""
        archive, parameters = self._context.archive, self._parameters
        shares = compute_shares(self._activities, self._structure, self._work)
        round_work = min(max(parameters.min_round_work, self._work // 6), _MAX_ROUND_WORK)
        round_work = max(round_work, 100 * open_count)

        def compute_finish_time(role: Role) -> float:
            activity, share = self._activities[role], shares[role]
            if share > 0.5:  # The primary role's long rounds are no reason to run the others first.
                return activity.virtual_time
            return (
                activity.virtual_time
                + activity.estimate_round_work(int(round_work * share**0.5)) / share
            )

        role = min(shares, key=compute_finish_time)
        activity, share, insertion_count = (
            self._activities[role],
            shares[role],
            archive.insertion_count,
        )
        requested_work = int(round_work * share**0.5)
        work, activity.remaining_work = activity.run_round(requested_work)
        work = max(work, parameters.min_job_work) + 10 * open_count
        self._work += work
        activity.work += work
        # An activity with nothing to do is not asked again at once.
        activity.virtual_time += max(work, requested_work / 4) / share
        activity.share, activity.recent_work = share, activity.recent_work / 2 + work
        activity.recent_point_count = (
            activity.recent_point_count / 2 + archive.insertion_count - insertion_count
        )

    def _plan_starts(self) -> dict[SolverKind, int]:
        """Return the total work at which each usable solver joins."""
        context, parameters = self._context, self._parameters
        if context.formulation.convex_terms:
            return {SolverKind.LP: 0}
        # Links suit the Lagrangian solver, which then often finishes a small problem alone.
        is_lp_early = self._structure.has_many_constraints and not len(context.problem.link_targets)
        lp_work = parameters.lp_start_work if is_lp_early else parameters.late_start_work
        if not self._structure.has_many_constraints:
            # Each rule or link may become a dense row, so the roots alone can take long.
            lp_work += parameters.late_start_work * count_coupling_entries(context.problem) // 500
        starts = {
            SolverKind.LAGRANGIAN: 0,
            SolverKind.LP: 0 if prefers_lp(context.problem) else lp_work,
        }
        if self._decomposition:
            starts = {kind: work + parameters.late_start_work for kind, work in starts.items()}
            starts[SolverKind.LINKING] = 0
        starts = {kind: work for kind, work in starts.items() if kind in parameters.solver_kinds}
        return {kind: work - min(starts.values()) for kind, work in starts.items()}

    def _start_solvers(self) -> None:
        for kind in [kind for kind, work in self._start_work.items() if work <= self._work]:
            del self._start_work[kind]
            if kind == SolverKind.LAGRANGIAN:
                self._add_activity(
                    Role.LAGRANGIAN, self._run_lagrangian_round, self._estimate_lagrangian_work
                )
            elif kind == SolverKind.LP:
                self._start_lp_solvers()
            elif self._decomposition:
                self._add_solver(
                    Role.LINKING,
                    LinkingSolver(self._context, self._decomposition, self._parameters),
                )

    def _add_activity(
        self,
        role: Role,
        run: Callable[[int], tuple[int, float]],
        estimate_work: Callable[[int], int],
    ) -> None:
        times = [activity.virtual_time for activity in self._activities.values() if activity.share]
        self._activities[role] = Activity(run, estimate_work, min(times, default=0.0))

    def _add_solver(self, role: Role, solver: SubproblemSolver[Any]) -> None:
        self._add_activity(
            role, lambda work: run_round(self._context, solver, work), solver.estimate_round_work
        )

    def _start_lp_solvers(self) -> None:
        context, parameters = self._context, self._parameters
        if not (context.formulation.convex_terms or is_supported(context.problem)):
            return
        engine = LpEngine(context)
        self._structure = self._structure._replace(
            binding_limit_count=engine.count_binding_limits(),
            has_large_basis=engine.has_large_basis(),
        )
        self._add_solver(
            Role.LP_PROOF,
            LpSolver(engine, parameters, PROOF_JOB, lambda *_: self._compute_proof_target()),
        )
        if context.seeks_ties:
            return
        self._add_solver(
            Role.LP_GAP, LpSolver(engine, parameters, GAP_JOB, self._select_gap_target)
        )
        if parameters.uses_neighbourhood_search:
            search = LargeNeighbourhoodSearch(engine, self._seed)
            self._work += run_round(context, search, 0)[0]
            self._add_solver(Role.NEIGHBOURHOOD_SEARCH, search)
        if self._local_search:
            self._add_activity(Role.LOCAL_SEARCH, self._local_search.run_round, lambda work: work)

    def _compute_proof_target(self) -> float:
        """Return the tolerance, less the gap that rounding can hide."""
        if not (self._tolerance and self._context.archive.slot_count):
            return 0.0
        return max(self._tolerance - self._context.compute_rounding_gap(), 0.0)

    def _select_gap_target(self, gap: float, last_pass_work: int) -> float | None:
        """Lower the gap in large steps while passes are cheap, and in small ones later."""
        target = gap * (0.6 if 20 * last_pass_work < self._work else 0.85)
        return target if self._tolerance < target < math.inf else None

    @cached_property
    def _lagrangian(self) -> LagrangianSolver:
        solver = LagrangianSolver(self._context, self._parameters)
        if self._local_search and Role.LP_PROOF not in self._activities:
            self._local_search.run_dichotomic_search(solver)
        return solver

    def _estimate_lagrangian_work(self, requested_work: int) -> int:
        if self._activities[Role.LAGRANGIAN].work:
            return self._lagrangian.estimate_round_work(requested_work)
        problem = self._context.problem
        work = self._parameters.compute_first_step_limit(problem) + estimate_setup_work(problem)
        return min(8 + len(problem.coefficients) // 6, 300) * work

    def _run_lagrangian_round(self, requested_work: int) -> tuple[int, float]:
        solver, archive = self._lagrangian, self._context.archive
        insertion_count = archive.insertion_count
        work, remaining_work = run_round(self._context, solver, requested_work)
        has_own_schedule = (
            Role.LP_PROOF not in self._activities or not self._structure.has_many_constraints
        )
        if self._local_search and remaining_work and has_own_schedule:
            self._local_search.follow_lagrangian_round(
                solver, work, archive.insertion_count - insertion_count
            )
        return work, remaining_work
