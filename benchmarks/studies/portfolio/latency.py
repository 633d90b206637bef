"""Wall time by size: whole calls in a warm process, on one thread, in the published setting."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.study import WEIGHT_COUNT, Row, Settings, Study, time_call
from moportfolio.benchmarks.studies.portfolio.evaluation.methods import run_method, warm_up_solver
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.core.status import Method
from moportfolio.portfolio.agent.construct import load_policy
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.solver.pipeline import solve


class Size(NamedTuple):
    project_count: int
    instance_count: int
    nsga2_instance_count: int


SIZES = (
    Size(20, 20, 2),
    Size(50, 20, 4),
    Size(100, 20, 2),
    Size(200, 20, 2),
    Size(1000, 4, 1),
    Size(10_000, 1, 0),
)
QUICK_SIZES = (Size(15, 1, 0), Size(30, 1, 1))
MAX_CALL_COUNT = 5
REPEAT_SECONDS = 0.1  # no further call on an instance starts after this long
MIN_CALLS_FOR_P95 = 20  # with fewer calls the percentile would only be the slowest


def run_study(settings: Settings) -> Iterator[Row]:
    policy = settings.policy and str(settings.policy.absolute())
    methods = {method.value: (method.value, policy) for method in Method}
    # Every training seed gives the same network, so one stands for all.
    if published := find_study_policies("published"):
        methods["published"] = (Method.AGENT.value, str(published[min(published)]))
    methods["nsga2"] = ("nsga2", None)
    jobs = [
        {
            "projects": size.project_count,
            "method": name,
            "runs": method,
            "policy": file,
            "instance_seed": seed,
            "seed": settings.seed,
        }
        for size in (QUICK_SIZES if settings.quick else SIZES)
        for name, (method, file) in methods.items()
        for seed in settings.get_seeds(size.instance_count)[
            : size.nsga2_instance_count if name == "nsga2" else None
        ]
    ]
    done, failed = run_grid(_measure_job, jobs, settings)
    yield from summarize_results(done)
    yield from failed


def _measure_job(job: Row) -> Row:
    """Each call's own time, since a median of repeats would hide the slow ones from p95."""
    instance, method = generate(job["projects"], seed=job["instance_seed"]), job["runs"]
    if method == "nsga2":
        return {"times": [run_method(method, instance, job["seed"]).seconds], "stopped": False}
    warm_up_solver(method, job["policy"])
    policy = load_policy(job["policy"])
    limit = math.inf if method == Method.AGENT else DEFAULT_TIME_LIMIT
    times: list[float] = []
    while len(times) < MAX_CALL_COUNT and sum(times) < REPEAT_SECONDS:
        seconds, front = time_call(
            solve, instance, WEIGHT_COUNT, method, limit, job["seed"], 1, policy
        )
        if front.interrupted:
            raise KeyboardInterrupt
        times.append(seconds)
    return {"times": times, "stopped": max(times) >= limit}


def summarize_results(results: list[Row]) -> Iterator[Row]:
    """Instances count equally, though the fast ones were called more often."""
    rows = {}
    for (projects, method), group in groupby(results, itemgetter("projects", "method")):
        members = list(group)
        calls = [result["times"] for result in members]
        times = np.concatenate(calls)
        weights = [1 / len(call_times) for call_times in calls for _ in call_times]
        p95 = np.quantile(times, 0.95, weights=weights, method="inverted_cdf")
        rows[projects, method] = {
            "method": method,
            "projects": projects,
            "instances": len(members),
            "calls": len(times),
            "seconds": float(np.median([np.median(call_times) for call_times in calls])),
            "seconds_p95": float(p95) if len(times) >= MIN_CALLS_FOR_P95 else None,
            "at_time_limit": sum(result["stopped"] for result in members),
        }
    for row in rows.values():
        baseline = rows.get((row["projects"], "nsga2"))
        yield row | {
            "speedup_over_nsga2": baseline["seconds"] / row["seconds"] if baseline else None
        }


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    rows = [row for row in rows if "error" not in row]
    if not rows:
        return {}
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    for index, method in enumerate(dict.fromkeys(row["method"] for row in rows)):
        line, color = [row for row in rows if row["method"] == method], f"C{index}"
        points = [(row["projects"], row["seconds"]) for row in line]
        axes.plot(*zip(*points, strict=True), color=color, label=method)
        for row, point in zip(line, points, strict=True):
            if row["seconds_p95"] is not None:
                axes.vlines(*point, row["seconds_p95"], color=color)
            fill = "white" if row["at_time_limit"] else color
            axes.plot(*point, "o", color=color, markerfacecolor=fill)
    sizes = sorted({row["projects"] for row in rows})
    axes.set(xscale="log", yscale="log", xlabel="projects", ylabel="seconds for a front")
    axes.set_title("Median latency (bars: up to p95; hollow: stopped at the time limit)")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.3)
    axes.legend()
    return {"seconds": figure}


STUDY = Study(run_study, draw_figures=draw_figures, is_distributed=True)
