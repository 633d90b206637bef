"""Timed solves, alone and beside the epsilon-constraint baselines, and their summaries."""

import math
from collections.abc import Iterator
from statistics import geometric_mean

from numba.core.event import install_recorder

from moportfolio.benchmarks.harness.study import Row, Settings, time_call
from moportfolio.benchmarks.studies.portfolio.evaluation.epsilon import (
    AT_LEAST,
    ESTIMATED,
    MEASURED,
    time_baselines,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.reference import Points
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.solver.pipeline import solve

WARM_UP_TIME_LIMIT = 0.05
MAX_REPEAT_COUNT = 5
REPEAT_SECONDS = 2  # no further repeat starts after this long

MEDIUM_GROUP, LARGE_GROUP = "2 objectives, 50-100 projects", "2 objectives, 200+ projects"
# Name: the ranges of the objective count and of the project count.
SIZE_GROUPS = {
    MEDIUM_GROUP: ((2, 2), (50, 100)),
    LARGE_GROUP: ((2, 2), (200, math.inf)),
    "3+ objectives": ((3, math.inf), (1, math.inf)),
}


def time_solve(
    instance: Instance,
    settings: Settings,
    time_limit: float = DEFAULT_TIME_LIMIT,
    threads: int = 1,
    tolerance: float = 0,
) -> tuple[float, Front]:
    """Return the seconds and the front of the median one among a few whole, warm calls."""

    def run_solve(seconds: float) -> Front:
        front = solve(
            instance,
            time_limit=seconds,
            seed=settings.seed,
            threads=threads,
            policy=settings.policy,
            tolerance=tolerance,
        )
        if front.interrupted:
            raise KeyboardInterrupt
        return front

    run_solve(WARM_UP_TIME_LIMIT)
    runs: list[tuple[float, Front]] = []
    while len(runs) < MAX_REPEAT_COUNT and sum(seconds for seconds, _ in runs) < REPEAT_SECONDS:
        with install_recorder("numba:compile") as compilations:
            run = time_call(run_solve, time_limit)
        # Some kernels compile when first needed, which the short warm-up call may not reach.
        if not compilations.buffer:
            runs.append(run)
    return sorted(runs, key=lambda run: run[0])[len(runs) // 2]


def get_best_total(front: Front) -> float | None:
    """Return the best total of the first objective, by which a front is sorted."""
    return float(front.values[0, 0]) if len(front) else None


def compare_with_baselines(
    name: str,
    instance: Instance,
    settings: Settings,
    reference: Points | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> tuple[Row, Front]:
    """Return a row and our front. The row has a speed-up only if our proof finished."""
    seconds, front = time_solve(instance, settings, time_limit)
    points = set(zip(*map(front.totals, instance.objectives), strict=True))
    baselines = {}
    if settings.baseline_seconds:
        baselines = time_baselines(front, settings.baseline_seconds)
    timings = [baseline for baseline in baselines.values() if "seconds" in baseline]
    is_proven = front.status in (Status.COMPLETE, Status.INFEASIBLE)
    fastest = min(timings, key=lambda timing: timing["seconds"]) if timings and is_proven else None
    return {
        "instance": name,
        "projects": len(instance.ids),
        "objectives": len(instance.objectives),
        "status": front.status.value,
        "gap": front.gap,
        "relative_gap": front.relative_gap,
        "points": len(front),
        "best": get_best_total(front),
        "matches_reference": None if reference is None else points == reference,
        "reference_points": None if reference is None else len(reference),
        "reference_points_found": None if reference is None else len(points & reference),
        "seconds": seconds,
        "baselines": baselines,
        "speedup": fastest["seconds"] / seconds if fastest else None,
        "speedup_basis": fastest["basis"] if fastest else None,
    }, front


def summarize_group(name: str, rows: list[Row]) -> Iterator[Row]:
    """Yield one summary, unless no row has a speed-up. A row without one counts in `instances`."""
    if speedups := [row["speedup"] for row in rows if row["speedup"]]:
        bases = {row["speedup_basis"] for row in rows}
        yield {
            "group": name,
            "instances": len(rows),
            "compared": len(speedups),
            "geometric_mean": geometric_mean(speedups),
            "minimum": min(speedups),
            "speedup_basis": next(
                basis for basis in (AT_LEAST, ESTIMATED, MEASURED) if basis in bases
            ),
        }


def summarize_size_groups(rows: list[Row]) -> Iterator[Row]:
    for name, (objective_range, project_range) in SIZE_GROUPS.items():
        members = [
            row
            for row in rows
            if "error" not in row
            and objective_range[0] <= row["objectives"] <= objective_range[1]
            and project_range[0] <= row["projects"] <= project_range[1]
        ]
        yield from summarize_group(name, members)
