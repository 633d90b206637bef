"""The interface between the exact stage and the methods that search parts of its region."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.pareto.dominance import Store

SECONDS_PER_WORK = 1e-8  # roughly; solvers count work so that no clock decides a result


class SubproblemResult(NamedTuple):
    """What one subproblem produced."""

    new_solutions: Store
    work: int
    progress: Any  # passed back to the solver's `record_progress`


class SubproblemSolver[Subproblem](Protocol):
    """Works on the open local bounds of a shared `SearchRegion`, one round at a time."""

    def estimate_round_work(self, requested_work: int) -> int:
        """Return about how much work the next round takes, if `requested_work` is asked for."""

    def create_subproblems(self, requested_work: int) -> Sequence[Subproblem]:
        """Start a round."""

    def solve_subproblem(self, subproblem: Subproblem, known: Store) -> SubproblemResult:
        """Search for points that `known` does not weakly dominate. Runs in any thread."""

    def record_progress(self, subproblem: Subproblem, progress: Any) -> None:
        """Note what was proven. Called in order, and only if the solutions were all archived."""

    def finish_round(self, work: int) -> float:
        """Close bounds. Return the estimated work until all are closed, which may be infinite."""


def run_round(
    context: ExactContext, solver: SubproblemSolver[Any], requested_work: int
) -> tuple[int, float]:
    """Run one round of `solver`; return its work and the estimated remaining work.

    All subproblems read one snapshot of the archive, and their results are merged in order.
    """
    archive, region, work = context.archive, context.region, 0
    subproblems = solver.create_subproblems(requested_work)
    known = archive.create_snapshot()

    def merge_result(subproblem: Any, result: SubproblemResult) -> None:
        nonlocal work
        work += result.work
        if archive.merge_solutions(result.new_solutions):
            solver.record_progress(subproblem, result.progress)
        # Splitting here overlaps with other subproblems, and keeps the gap up to date.
        if archive.insertion_count - region.insertion_count > 2048 + archive.slot_count // 16:
            region.add_archive_points(archive, context.deadline)

    seconds = SECONDS_PER_WORK * solver.estimate_round_work(requested_work)
    context.workers.run_jobs(
        lambda subproblem: solver.solve_subproblem(subproblem, known),
        subproblems,
        seconds / max(len(subproblems), 1),
        merge_result,
    )
    total_work, context.setup_work = work + context.setup_work, 0
    return total_work, solver.finish_round(work)
