"""The subproblem solver for problems with many constraints: resumable LP branch-and-bound."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.exact.lp.context import IS_OVERFLOW, TOP_OFFSET, WORK
from moportfolio.portfolio.exact.lp.engine import MAX_STACK_SIZE, LpEngine, get_empty_batch
from moportfolio.portfolio.exact.lp.jobs import Job, cluster_bounds, partition_by_root
from moportfolio.portfolio.exact.lp.neighbourhood import search_nodes
from moportfolio.portfolio.exact.lp.stack import NodeStack, save_stack, split_stack
from moportfolio.portfolio.exact.parameters import ExactParameters
from moportfolio.portfolio.exact.search_region import NO_JOB, NO_POINT, SHIFT
from moportfolio.portfolio.exact.subproblem import SubproblemResult
from moportfolio.portfolio.pareto.dominance import Store

_MIN_SUBPROBLEM_COUNT, _MAX_SUBPROBLEM_COUNT = 4, 64  # in one round, for any thread count
_MAX_SAVED_SIZE = 2**25  # floats in the saved stacks
# How much a shared root may widen the largest bound gap: of a new job, and of a running one.
_MAX_GAP_RATIO, _MAX_RUNNING_GAP_RATIO = 1.1, 1.65
_BOUNDS_PER_JOB = 8
_SETUP_WORK = 8000


class Subproblem(NamedTuple):
    """One stack of a job, to be searched for up to `work_limit`."""

    job: Job
    stack: NodeStack
    lower_bounds: np.ndarray  # shifted
    work_limit: int


class LpSolver:
    """Proves a target relative gap for each local bound; a target of 0 closes the bound.

    A pass fixes its target when it starts, and ends when no bound has a larger gap.

    Args:
        engine: The roots and the memory.
        parameters: The sizes of rounds.
        job_field: The column of the region that maps local bounds to this solver's jobs.
        select_target: Maps the largest gap and the work of the last pass to the next target,
            or to None if there is nothing to prove.
    """

    def __init__(
        self,
        engine: LpEngine,
        parameters: ExactParameters,
        job_field: int,
        select_target: Callable[[float, int], float | None],
    ) -> None:
        self._engine, self._parameters, self._context = engine, parameters, engine.context
        self._job_field, self._select_target = job_field, select_target
        objective_count = engine.model.objective_count
        self._jobs: list[Job] = []
        self._target, self._shift = 0.0, np.zeros(objective_count, np.int64)
        self._pass_work = 0
        self._open_share = 0.0  # in jobs, as is the next value
        self._recent_share = self._recent_work = 0.0

    def estimate_round_work(self, requested_work: int) -> int:
        """A round can be of any length."""
        return requested_work

    def create_subproblems(self, requested_work: int) -> list[Subproblem]:
        """Continue the oldest unfinished jobs."""
        engine = self._engine
        if not len(rows := self._select_rows()):
            return []
        root_size = len(engine.roots[-1].floats)
        min_work = self._parameters.min_job_work * (1 + root_size // 2000)
        stack_size = min(MAX_STACK_SIZE, root_size * min(engine.entry_count + 1, 200))
        max_count = min(_MAX_SAVED_SIZE // stack_size, requested_work // min_work)
        max_count = min(max(max_count, _MIN_SUBPROBLEM_COUNT), _MAX_SUBPROBLEM_COUNT)
        tasks = list(islice(self._start_jobs(rows), max_count))
        indices = np.unique(self._context.region.tree.fields[rows, self._job_field])
        self._open_share = sum(self._jobs[index].open_share for index in indices.tolist())
        count = sum(len(job.stacks) for job, _ in tasks)
        for job, _ in tasks * _MIN_SUBPROBLEM_COUNT:
            if count >= _MIN_SUBPROBLEM_COUNT:
                break
            largest = max(job.stacks, key=lambda stack: stack.open_share)
            if largest.top_offset > 0:
                job.stacks = [stack for stack in job.stacks if stack is not largest]
                job.stacks += split_stack(largest)
                count += 1
        work_limit = max(min_work, requested_work // max(count, 1))
        return [
            Subproblem(job, stack, bounds, work_limit)
            for job, bounds in tasks
            for stack in job.stacks
        ]

    def solve_subproblem(self, subproblem: Subproblem, known: Store) -> SubproblemResult:
        """Resume the stack; the progress is what remains of it, or None if it outgrew memory."""
        engine, (job, stack, lower_bounds, work_limit) = self._engine, subproblem
        layout, slot_count = engine.roots[job.root_index], 64 + min(work_limit >> 9, 8192)
        search = engine.create_search(layout, lower_bounds, self._shift, known, slot_count)
        weights = engine.weights[job.root_index] / engine.objective_scales
        search.workspace_memory[: len(weights)] = weights
        search.arena.floats[: len(stack.floats)] = stack.floats
        search.counters[TOP_OFFSET] = stack.top_offset
        search_nodes(search, get_empty_batch(), work_limit)
        counters, remaining = search.counters.tolist(), None
        if not counters[IS_OVERFLOW]:
            top_offset = counters[TOP_OFFSET]
            remaining = [save_stack(search.arena, top_offset)] if top_offset >= 0 else []
        work = counters[WORK] + _SETUP_WORK + len(stack.floats) // 8
        return SubproblemResult(search.new_solutions, work, remaining)

    def record_progress(self, subproblem: Subproblem, progress: list[NodeStack] | None) -> None:
        """Replace the stack by what remains of it."""
        job, stack = subproblem.job, subproblem.stack
        if progress is None:
            job.is_abandoned, job.stacks = True, []
        elif not job.is_abandoned:
            job.stacks = [
                other_stack for other_stack in job.stacks if other_stack is not stack
            ] + progress
            searched_share = stack.open_share - sum(update.open_share for update in progress)
            self._recent_share += searched_share
            self._open_share -= searched_share

    def finish_round(self, work: int) -> float:
        """Record the target for the bounds of every finished job."""
        region, rows = self._context.region, self._context.update_region()
        self._pass_work += work
        is_finished = [
            job.root_index >= 0 and not job.stacks and not job.is_abandoned for job in self._jobs
        ]
        rows = rows[np.array([*is_finished, False])[region.tree.fields[rows, self._job_field]]]
        if not self._shift.any():
            region.close_rows(rows)
        elif len(rows):
            if region.shifts[-1] is not self._shift:
                region.shifts.append(self._shift)
            region.tree.fields[rows, SHIFT] = len(region.shifts) - 1
            region.tree.fields[rows, self._job_field] = NO_JOB
        rate = self._recent_share / (self._recent_work + work + 1)
        self._recent_share, self._recent_work = (
            0.7 * self._recent_share,
            0.7 * (self._recent_work + work),
        )
        return max(self._open_share, 0) / rate if rate > 0 else math.inf

    def _select_rows(self) -> np.ndarray:
        """Return the bounds whose gap exceeds the target, starting a new pass if there is none."""
        context = self._context
        rows = context.update_region()
        is_running = bool(self._jobs) and not self._is_blocked(rows)
        if is_running and not self._shift.any():
            return rows
        gaps = context.compute_relative_gaps(rows)
        if is_running and (self._shift / context.compute_scales()).max() <= self._target:
            # A bound that is left out must not share in the result of its job.
            context.region.tree.fields[rows[gaps <= self._target], self._job_field] = NO_JOB
            selected = rows[gaps > self._target]
            if len(selected) and not self._is_blocked(selected):
                return selected
        target = self._select_target(float(gaps.max(initial=0)), self._pass_work)
        if target is None:
            return rows[:0]
        self._jobs, self._pass_work, self._target = [], 0, target
        context.region.tree.fields[rows, self._job_field] = NO_JOB
        self._shift = np.zeros_like(self._shift)
        if not target:
            return rows
        # The margin keeps the pass valid while the scales shrink slightly.
        self._shift = np.minimum(0.99 * target * context.compute_scales(), 2**54).astype(np.int64)
        return rows[gaps > target]

    def _is_blocked(self, rows: np.ndarray) -> bool:
        """Return whether the pass must restart: all jobs overflowed, or a tolerance now applies."""
        if not self._target and self._select_target(0.0, 0):
            return True
        if not any(job.is_abandoned for job in self._jobs):
            return False
        indices = np.unique(self._context.region.tree.fields[rows, self._job_field]).tolist()
        return all(index >= 0 and self._jobs[index].is_abandoned for index in indices)

    def _start_jobs(self, rows: np.ndarray) -> Iterator[tuple[Job, np.ndarray]]:
        """Yield the unfinished jobs of `rows`, oldest first, each with its shifted bounds."""
        engine, tree = self._engine, self._context.region.tree
        job_indices = self._assign_jobs(rows)
        order = job_indices.argsort(kind="stable")
        indices, starts = np.unique(job_indices[order], return_index=True)
        ends = [*starts[1:].tolist(), len(rows)]
        for index, start, end in zip(indices.tolist(), starts.tolist(), ends, strict=True):
            job, job_rows = self._jobs[index], rows[order[start:end]]
            if job.is_abandoned:
                continue
            is_defined = tree.defining_points[job_rows] != NO_POINT
            bounds = tree.lower_bounds[job_rows] + self._shift * is_defined
            root_gaps = engine.compute_root_gaps(bounds)
            if job.root_index >= 0:
                # New points can leave a job with bounds that its root does not suit.
                own_gap = max(root_gaps.min(axis=1).max(), 0)
                is_suited = root_gaps[:, job.root_index].max() <= _MAX_RUNNING_GAP_RATIO * own_gap
                if is_suited or len(bounds) == 1:
                    yield job, bounds
                    continue
            parts: list[tuple[Job, np.ndarray]] = []
            for root_index, part in partition_by_root(root_gaps, _MAX_GAP_RATIO):
                part_job = Job(root_index, [NodeStack(engine.roots[root_index].floats, 0, 1.0)])
                if parts:
                    tree.fields[job_rows[part], self._job_field] = len(self._jobs)
                    self._jobs.append(part_job)
                else:
                    self._jobs[index] = part_job
                parts.append((part_job, bounds[part]))
            yield from parts

    def _assign_jobs(self, rows: np.ndarray) -> np.ndarray:
        """Return the job of each row, regrouping the rows of jobs that have grown too large."""
        tree, size = self._context.region.tree, _BOUNDS_PER_JOB
        indices = tree.fields[rows, self._job_field] + 1  # 0 stands for NO_JOB
        is_regrouped = np.bincount(indices, minlength=len(self._jobs) + 1) > 2 * size
        for index in is_regrouped[1:].nonzero()[0].tolist():
            self._jobs[index] = Job()
        is_regrouped[0] = True
        if (is_selected := is_regrouped[indices]).any():
            clusters = cluster_bounds(tree.lower_bounds[rows], is_selected, size)
            tree.fields[rows[is_selected], self._job_field] = len(self._jobs) + clusters
            self._jobs += [Job() for _ in range(clusters.max() + 1)]
        return tree.fields[rows, self._job_field]
