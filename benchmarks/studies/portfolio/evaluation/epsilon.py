"""The time that epsilon-constraint takes: measured where it fits a limit, otherwise estimated."""

import math
import time
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np

from moportfolio.baselines.portfolio.boxes import Boxes, LowerBounds
from moportfolio.baselines.portfolio.exact import (
    SolverFactory,
    VerifiedMilp,
    build_baseline_model,
    compute_epsilon_front,
)
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.baselines.portfolio.linear import LinearModel
from moportfolio.baselines.portfolio.plans import PlanModel
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError
from moportfolio.benchmarks.harness.study import Row, time_call
from moportfolio.core import extras
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
lazy from moportfolio.baselines.portfolio.cpsat import CpSatSolver

MEASURED, ESTIMATED, AT_LEAST = "measured", "estimated", "at least"
SAMPLE_BITS = 4
SAMPLE_COUNT = 2**SAMPLE_BITS
MIN_SUBPROBLEMS_TO_SAMPLE = 5


class Subproblem(NamedTuple):
    lower_bounds: LowerBounds
    optimum: int | None  # of the first objective, according to the known front; None if infeasible


class Schedule(NamedTuple):
    """The MILPs that epsilon-constraint solves to find the front `gains`."""

    gains: np.ndarray
    subproblems: list[Subproblem]
    is_complete: bool  # False if listing them timed out


class _Sample(NamedTuple):
    seconds: float
    is_timed_out: bool
    is_match: bool | None  # whether the optimum is the known front's; None if it is not proven


def time_baselines(front: Front, time_limit: float) -> dict[str, Row]:
    """Return each baseline's `seconds` and their `basis`, or why it was `skipped`.

    `front` is ours. `time_limit` applies to each baseline.
    """
    instance = front.instance
    try:
        scorer, model = build_baseline_model(instance)
    except UnsupportedInstanceError as error:
        return {name: {"skipped": str(error)} for name in ("HiGHS", "CP-SAT")}
    selections: np.ndarray | list[np.ndarray] = front.selections
    if isinstance(scorer, PlanModel):
        selections = [scorer.encode_plan(entry.projects, entry.schedule) for entry in front]
    gains = scorer.filter_feasible(selections).gains
    if len(gains) < len(selections):
        raise RuntimeError(f"{instance!r}: the solver returned an infeasible portfolio.")
    schedule = list_subproblems(model, gains, time_limit)

    def run_baseline(solver: SolverFactory) -> Row:
        try:
            return time_baseline(instance, solver, schedule, time_limit)
        except (UnsupportedInstanceError, RuntimeError) as error:
            return {"skipped": str(error)}

    if reason := extras.describe_missing_module("ortools"):
        return {"HiGHS": run_baseline(HighsSolver), "CP-SAT": {"skipped": f"it {reason}"}}

    return {"HiGHS": run_baseline(HighsSolver), "CP-SAT": run_baseline(CpSatSolver)}


def list_subproblems(model: LinearModel, gains: np.ndarray, time_limit: float) -> Schedule:
    """Run epsilon-constraint with the known front `gains` in place of a solver.

    Two objectives give one MILP for each point, in order along the front, and an infeasible one.
    """
    deadline = time.perf_counter() + time_limit
    boxes = Boxes(model)
    points = gains[np.lexsort((-gains.sum(axis=1), -gains[:, 0]))].T.copy()
    subproblems = []
    while boxes and time.perf_counter() < deadline:
        lower_bounds = boxes.select_largest()
        is_feasible = np.ones(len(gains), dtype=bool)
        for index, bound in lower_bounds.items():
            is_feasible &= points[index] >= bound
        point = points[:, is_feasible.argmax()] if is_feasible.any() else None
        subproblems.append(Subproblem(lower_bounds, None if point is None else int(point[0])))
        boxes.record_optimum(lower_bounds, point)
    return Schedule(gains, subproblems, not boxes)


def time_baseline(
    instance: Instance, solver: SolverFactory, schedule: Schedule, time_limit: float
) -> Row:
    """Time a sample first, and run in full only if the estimate fits the remaining time."""
    remaining, count = time_limit, len(schedule.subproblems)
    if count >= MIN_SUBPROBLEMS_TO_SAMPLE:
        elapsed, samples = time_call(_time_sample, instance, solver, schedule, time_limit)
        remaining -= elapsed
        is_censored = any(sample.is_timed_out for sample in samples)
        estimate = fmean(sample.seconds for sample in samples) * count
        if estimate > remaining:
            matches = [sample.is_match for sample in samples if sample.is_match is not None]
            return {
                "seconds": estimate,
                "basis": ESTIMATED if schedule.is_complete and not is_censored else AT_LEAST,
                "milps": count,
                "sampled": len(samples),
                "same_optima": all(matches) if matches else None,
            }
    seconds, front = time_call(compute_epsilon_front, instance, remaining, solver)
    if seconds >= remaining and not front.complete:
        row: Row = {"seconds": seconds, "basis": AT_LEAST}
        if schedule.gains.shape == (1, 1) and (best := int(schedule.gains[0, 0])) > 0:
            row["best_ratio"] = int(front.gains.max(initial=0)) / best
        return row
    return {
        "seconds": seconds,
        "basis": MEASURED,
        "proven": front.complete,
        "same_front": set(map(tuple, front.gains)) == set(map(tuple, schedule.gains)),
    }


def generate_sample_indices(count: int) -> Iterator[int]:
    """Yield the midpoints of equal strata in bit-reversed order, so any prefix is spread out."""
    for step in range(SAMPLE_COUNT):
        reversed_step = int(f"{step:0{SAMPLE_BITS}b}"[::-1], 2)
        # The offset starts a third of the way in, since the MILPs at the ends are not typical.
        stratum = (reversed_step + SAMPLE_COUNT // 3) % SAMPLE_COUNT
        yield (2 * stratum + 1) * count // (2 * SAMPLE_COUNT)


def _time_sample(
    instance: Instance, solver: SolverFactory, schedule: Schedule, time_limit: float
) -> list[_Sample]:
    """Time evenly spaced MILPs, each for at most a third of `time_limit`, until half has passed.

    A MILP that times out counts for the time that it had, which favours the baseline.
    """
    milp = VerifiedMilp(instance, solver, math.inf)
    samples: list[_Sample] = []
    for index in dict.fromkeys(generate_sample_indices(len(schedule.subproblems))):
        lower_bounds, expected = schedule.subproblems[index]
        milp.set_time_limit(time_limit / 3)
        seconds, result = time_call(milp.solve_subproblem, milp.lexicographic_weights, lower_bounds)
        optimum = None
        if result.selection is not None:
            optimum = int(milp.scorer.filter_feasible([result.selection]).gains[0, 0])
        # CP-SAT stops slightly before its limit.
        is_timed_out = not result.is_proven and milp.get_remaining_seconds() < 0.1 * seconds
        samples.append(
            _Sample(seconds, is_timed_out, optimum == expected if result.is_proven else None)
        )
        if sum(sample.seconds for sample in samples) > time_limit / 2:
            break
    return samples
