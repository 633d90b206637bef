"""Pareto local search, in batches whose result does not depend on the thread count."""

from collections.abc import Callable, Iterator

import numpy as np

from moportfolio.core.workers import Workers
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.state import create_empty_state, create_move_workspace
from moportfolio.portfolio.pareto.archive import Archive, create_job_store
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.search.linearization import create_linearization
from moportfolio.portfolio.search.neighbourhood import (
    RANKING_COUNT,
    SearchWorkspace,
    Starts,
    run_hill_climbing,
)
from moportfolio.portfolio.search.weights import compute_search_weights

MIN_WORK = 70_000  # about a millisecond: a search that ends sooner spends the rest on perturbation
_MAX_CANDIDATES_PER_RANKING = 12
_JOB_WORK = 400_000  # a unit of work is about one variable evaluated
_JOBS_PER_BATCH = 8
_SECONDS_PER_WORK = 2e-8
_MAX_RESTART_COUNT = 40  # of the repair, while no start could be made feasible


class ParetoLocalSearch:
    """Explores each archived solution once, those beside the largest gaps in the front first."""

    def __init__(
        self, formulation: Formulation, archive: Archive, workers: Workers, seed: int
    ) -> None:
        problem = self._problem = formulation.problem
        self._terms, self._archive, self._workers = formulation.terms, archive, workers
        self._random = np.random.default_rng(seed)
        self._is_explored = np.zeros(1024, bool)  # by insertion index
        variable_count = len(problem.coefficients)
        # This many candidates make pairing the moves cost about as much as evaluating them.
        per_ranking = min(_MAX_CANDIDATES_PER_RANKING, 1 + round(variable_count**0.5 / 3.5))
        self._candidate_count = RANKING_COUNT * per_ranking
        self._work_per_start = (
            variable_count + self._candidate_count**2 + 16 * len(problem.sparse_entries)
        )
        self._work_per_start += self._terms.coefficients.size >> 5
        self._restarts: Iterator[tuple[np.ndarray, np.ndarray, int]] = iter(())
        self.work = 0

    def improve_starts(
        self, bits: np.ndarray, weights: np.ndarray, max_work: float = np.inf
    ) -> None:
        """Climb from constructed solutions, repairing those that are infeasible."""
        self.run_hill_climbing(bits, weights, 0, len(self._problem.coefficients) // 8, max_work)
        self._restarts = ((bits, weights, 1 + index) for index in range(_MAX_RESTART_COUNT))

    def retry_repairs(self, max_count: int = _MAX_RESTART_COUNT) -> None:
        """While nothing feasible is known, perturb the starts ever more and repair them again."""
        for _ in range(max_count):
            if self._archive.slot_count or self._workers.deadline.is_expired():
                break
            if restart := next(self._restarts, None):
                self.run_hill_climbing(*restart)

    def explore_archive(
        self, max_work: float, report: Callable[[], None], perturbation_work: float = 0
    ) -> None:
        """Explore until `max_work` is spent or the deadline expires.

        If every solution is explored before `perturbation_work` is spent, perturb some and go on.
        """
        archive, end, perturbation_end = (
            self._archive,
            self.work + max_work,
            self.work + perturbation_work,
        )
        while (
            self.work < end
            and not archive.is_memory_limit_exceeded
            and not self._workers.deadline.is_expired()
        ):
            if len(self._is_explored) < archive.insertion_count:
                self._is_explored = np.append(
                    self._is_explored, np.zeros(archive.insertion_count, bool)
                )
            slots = archive.get_live_slots()
            positions = (~self._is_explored[archive.insertion_indices[slots]]).nonzero()[0]
            if not len(positions):
                if self.work >= perturbation_end or not len(slots):
                    return
                self._perturb_solutions(slots, perturbation_end - self.work)
                continue
            weights, areas = compute_search_weights(
                self._problem, archive, slots, positions, self._random
            )
            work = min(_JOBS_PER_BATCH * _JOB_WORK + 20 * len(slots), (end - self.work) / 2)
            batch_size = max(int(work / self._work_per_start), 4)
            if len(positions) > batch_size:
                largest = (-areas).argsort(kind="stable")[:batch_size]
                positions, weights = positions[largest], weights[largest]
            insertion_indices = archive.insertion_indices[slots[positions]]
            self._is_explored[insertion_indices] = self.run_hill_climbing(
                archive.store.bits[slots[positions]], weights, max_work=end - self.work
            )
            report()

    def _perturb_solutions(self, slots: np.ndarray, work: float) -> None:
        count = int(min(work, _JOBS_PER_BATCH * _JOB_WORK) / (4 * self._work_per_start)) + 1
        positions = np.sort(self._random.integers(len(slots), size=count))
        weights, _ = compute_search_weights(
            self._problem, self._archive, slots, positions, self._random
        )
        perturbation_count = int(self._random.integers(1, 4))
        self.run_hill_climbing(
            self._archive.store.bits[slots[positions]], weights, perturbation_count, 4
        )

    def run_hill_climbing(
        self,
        bits: np.ndarray,
        weights: np.ndarray,
        perturbation_count: int = 0,
        steps_per_start: int = 1,
        max_work: float = np.inf,
    ) -> np.ndarray:
        """Climb from each row of `bits` along its `weights`; return which rows were reached.

        `weights` apply to objectives divided by their column scales. `steps_per_start` is the
        expected number of improving moves, which sizes the jobs.
        """
        work_per_start = self._work_per_start * max(1, steps_per_start)
        job_size = max(1, _JOB_WORK // work_per_start)
        weights = weights / self._problem.column_scales[: self._problem.objective_count]
        job_work = int(min(8 * _JOB_WORK, max_work * min(1, job_size / len(bits))))
        seconds = min(job_size, len(bits)) * work_per_start * _SECONDS_PER_WORK
        known, is_reached = self._archive.create_snapshot(), np.zeros(len(bits), bool)

        def run_job(job: tuple[int, float]) -> tuple[Store, int, int]:
            rows = slice(job[0], job[0] + job_size)
            starts = Starts(bits[rows], weights[rows], perturbation_count, job_work)
            return self._run_kernel(starts, known, job[1])

        def merge_result(job: tuple[int, float], result: tuple[Store, int, int]) -> None:
            new_solutions, start_count, work = result
            self._archive.merge_solutions(new_solutions)
            is_reached[job[0] : job[0] + start_count] = True
            self.work += work

        jobs = [(first, self._random.random()) for first in range(0, len(bits), job_size)]
        self._workers.run_jobs(run_job, jobs, seconds, merge_result)
        return is_reached

    def _run_kernel(self, starts: Starts, known: Store, seed: float) -> tuple[Store, int, int]:
        problem = self._problem
        variable_count, column_count = problem.coefficients.shape
        workspace = SearchWorkspace(
            np.empty((RANKING_COUNT, variable_count)),
            np.empty(self._candidate_count, np.int64),
            np.empty(column_count, np.int64),
            np.empty(column_count),
            np.empty(variable_count, np.int64),
            np.array([int(seed * 2**53)], np.uint64),
            create_linearization(self._terms),
        )
        new_solutions = create_job_store(problem, 2048 + 32 * len(starts.bits))
        state, moves = create_empty_state(problem), create_move_workspace(problem)
        stop = self._workers.deadline.signal
        start_count, work = run_hill_climbing(
            problem, state, moves, workspace, known, new_solutions, starts, stop
        )
        return new_solutions, start_count, work
