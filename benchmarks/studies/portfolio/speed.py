"""Wall time against NSGA-II: whole calls, in a warm process, on one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from moportfolio.baselines.portfolio.exact import compute_epsilon_front
from moportfolio.baselines.portfolio.nsga2 import GENERATIONS, POPULATION, run_nsga2
from moportfolio.benchmarks.harness.study import (
    WEIGHT_COUNT,
    Row,
    Settings,
    Study,
    compute_verified_gains,
    generate_instances,
    time_call,
)
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.indicators import (
    compute_hypervolume,
    compute_reference_point,
    find_nondominated,
)
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.solver.pipeline import solve

INSTANCE_COUNT = 4
NSGA2_REPEAT_COUNT = 3
SOLVE_REPEAT_COUNT = 9
FRONT_SECONDS = 60  # for the true front of one instance
BEST_KNOWN_SECONDS = 2  # for the search that fixes the reference point without a true front
FIRST_TIME_LIMIT = 0.0005
TIME_LIMIT_GROWTH = 1.4


class Runs(NamedTuple):
    """Repeats of one method on one instance, each from its own seed."""

    seconds: float  # the median
    fronts: list[np.ndarray]

    def compute_median_hypervolume(self, reference: np.ndarray) -> float:
        return median(compute_hypervolume(front, reference) for front in self.fronts)


def run_study(settings: Settings) -> Iterator[Row]:
    small, medium, large = (15, 30, 60) if settings.quick else (50, 200, 1000)
    yield from _compare_with_true_front(small, settings)
    yield _measure_time_to_target(medium, settings)
    yield _measure_time_to_target(large, settings)


def _compare_with_true_front(project_count: int, settings: Settings) -> Iterator[Row]:
    seeds = settings.get_seeds(INSTANCE_COUNT)
    seconds: dict[str, list[float]] = {"nsga2": [], "agent": [], "search": []}
    shares: dict[str, list[float]] = {method: [] for method in seconds}
    is_proven = True
    for instance in generate_instances(project_count, "ba", False, seeds):
        true_front = compute_epsilon_front(instance, FRONT_SECONDS)
        is_proven &= true_front.complete
        reference = compute_reference_point(true_front.gains)
        for method, runs in (
            ("nsga2", _repeat_nsga2(instance, settings)),
            ("agent", _repeat_solve(instance, settings, "agent")),
            ("search", _repeat_solve(instance, settings, "search")),
        ):
            seconds[method].append(runs.seconds)
            shares[method].append(
                100
                * runs.compute_median_hypervolume(reference)
                / compute_hypervolume(true_front.gains, reference)
            )

    for method in ("agent", "search"):
        yield {
            "method": method,
            "projects": project_count,
            "seeds": seeds,
            **_summarize_times(seconds[method], seconds["nsga2"]),
            "hypervolume_percent": fmean(shares[method]),
            "nsga2_hypervolume_percent": fmean(shares["nsga2"]),
            "front_proven": is_proven,
        }


def _measure_time_to_target(project_count: int, settings: Settings) -> Row:
    seeds = settings.get_seeds(INSTANCE_COUNT)
    our_seconds, nsga2_seconds, shares = [], [], []
    for instance in generate_instances(project_count, "ba", False, seeds):
        nsga2_runs = _repeat_nsga2(instance, settings)
        search_runs = _repeat_solve(
            instance, settings, "search", BEST_KNOWN_SECONDS, repeat_count=1
        )
        known = np.vstack(search_runs.fronts + nsga2_runs.fronts)
        reference = compute_reference_point(known[find_nondominated(known)])
        search = partial(_repeat_solve, instance, settings, "search")
        our_seconds.append(find_time_to_target(search, nsga2_runs, reference))
        nsga2_seconds.append(nsga2_runs.seconds)
        shares.append(
            100
            * nsga2_runs.compute_median_hypervolume(reference)
            / compute_hypervolume(known, reference)
        )
    reached = [seconds for seconds in our_seconds if seconds is not None]
    timing = _summarize_times(reached if len(reached) == len(our_seconds) else None, nsga2_seconds)
    return {
        "method": "search, until it passes NSGA-II",
        "projects": project_count,
        "seeds": seeds,
        **timing,
        "nsga2_percent_of_best_known": fmean(shares),
    }


def find_time_to_target(
    search: Callable[[float], Runs], baseline: Runs, reference: np.ndarray
) -> float | None:
    """The wall time of the first growing time limit that reaches `baseline`'s hypervolume.

    None if the baseline's own time is not enough.
    """
    target = baseline.compute_median_hypervolume(reference)
    time_limit = FIRST_TIME_LIMIT
    while time_limit < baseline.seconds:
        runs = search(time_limit)
        if runs.compute_median_hypervolume(reference) >= target:
            return runs.seconds
        time_limit *= TIME_LIMIT_GROWTH
    return None


def _summarize_times(our_seconds: list[float] | None, nsga2_seconds: list[float]) -> Row:
    """Means over the instances, so that a slow one counts in full."""
    return {
        "seconds": fmean(our_seconds) if our_seconds else None,
        "nsga2_seconds": fmean(nsga2_seconds),
        "speedup": sum(nsga2_seconds) / sum(our_seconds) if our_seconds else None,
    }


def _repeat_nsga2(instance: Instance, settings: Settings) -> Runs:
    generations, repeat_count = (5, 1) if settings.quick else (GENERATIONS, NSGA2_REPEAT_COUNT)
    run_nsga2(instance, generations=2)  # the first call loads pymoo's compiled parts
    runs = [
        time_call(run_nsga2, instance, settings.seed + repeat, POPULATION, generations)
        for repeat in range(repeat_count)
    ]
    return Runs(
        median(seconds for seconds, _ in runs),
        [compute_verified_gains(instance, run.front.selections) for _, run in runs],
    )


def _repeat_solve(
    instance: Instance,
    settings: Settings,
    method: str,
    time_limit: float = 10,
    repeat_count: int = SOLVE_REPEAT_COUNT,
) -> Runs:
    def run_solve(seed: int, seconds: float) -> Front:
        return solve(
            instance,
            weights=WEIGHT_COUNT,
            method=method,
            time_limit=seconds,
            seed=seed,
            threads=1,
            policy=settings.policy,
        )

    run_solve(settings.seed, FIRST_TIME_LIMIT)  # the first call loads the kernels and the policy
    runs = [
        time_call(run_solve, settings.seed + repeat, time_limit) for repeat in range(repeat_count)
    ]
    return Runs(
        median(seconds for seconds, _ in runs),
        [compute_verified_gains(instance, front.selections) for _, front in runs],
    )


STUDY = Study(run_study)
