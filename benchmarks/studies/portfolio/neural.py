"""The two-objective knapsack test sets of the neural solvers, beside their best published score.

A set is `bikp-<items>.npy`: instances x items x (weight, first value, second value). The record is
NHDE-M's, from table 2 of Chen and others, "Neural multi-objective combinatorial optimization with
diversity enhancement", NeurIPS 2023.
"""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.study import Row, Settings, Study, time_call
from moportfolio.benchmarks.studies.portfolio.evaluation.methods import warm_up_solver
from moportfolio.core.errors import InputError
from moportfolio.core.status import Method, Status
from moportfolio.portfolio.agent.construct import load_policy
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.indicators import compute_hypervolume
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.solver.pipeline import solve

WEIGHTS = 40  # as in the published rows
TIME_LIMIT = 0.25  # for one instance; one that runs out is scored as it stands, and not as proven
QUICK_INSTANCE_COUNT = 2
PUBLISHED_INSTANCE_COUNT = 200
PUBLISHED_DECIMALS = 4
METHODS = (Method.EXACT, Method.AGENT)


class Knapsacks(NamedTuple):
    capacity: float
    reference: float  # in both objectives, as is the ideal
    ideal: float
    published_score: float
    published_seconds: float  # for all its instances, on an RTX 3090


SETS = {
    50: Knapsacks(12.5, 5, 30, 0.3566, 31),
    100: Knapsacks(25, 20, 50, 0.4542, 60),
    200: Knapsacks(25, 30, 75, 0.3609, 168),
}


def run_study(settings: Settings, data: Path) -> Iterator[Row]:
    """Yield a row for each set and method. Its seconds are for one core, and include setup."""
    files = {items: Path(data, f"bikp-{items}.npy").absolute() for items in SETS}
    found = {items: read_set(file, items) for items, file in files.items() if file.is_file()}
    if not found:
        names = ", ".join(file.name for file in files.values())
        raise InputError(f"{data}: none of {names} is here. Name the directory that holds them.")
    max_instance_count = settings.instances or (QUICK_INSTANCE_COUNT if settings.quick else None)
    jobs = [
        {
            "items": items,
            "method": method.value,
            "instances": len(found[items][:max_instance_count]),
            "file": str(files[items]),
            "seed": settings.seed,
            "policy": settings.policy and str(settings.policy.absolute()),
        }
        for items in found
        for method in METHODS
    ]
    results, failures = run_grid(_measure_set, jobs, settings)
    yield from (_build_row(result) for result in results)
    yield from failures


def read_set(file: Path, items: int) -> np.ndarray:
    advice = f"Give a NumPy array of finite floats with the shape (instances, {items}, 3)."
    try:
        array = np.load(file, allow_pickle=False)
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{file}: this is not a plain NumPy array. {advice}") from error
    if not (
        isinstance(array, np.ndarray)
        and array.shape[1:] == (items, 3)
        and array.dtype.kind == "f"
        and len(array)
        and np.isfinite(array).all()
    ):
        raise InputError(f"{file}: the array has another shape or content. {advice}")
    return array


def build_knapsack(items: np.ndarray, capacity: float) -> Instance:
    """Decimal keeps every bit of a float, where the digits that it prints as would round it."""
    return Instance.from_dict(
        {
            "objectives": {"first": "max", "second": "max"},
            "budget": capacity,
            "projects": [
                {"id": str(index), "cost": weight, "first": first, "second": second}
                for index, item in enumerate(items.tolist())
                for weight, first, second in [map(Decimal, item)]
            ],
        }
    )


def compute_score(values: np.ndarray, knapsack_set: Knapsacks) -> float:
    """Return the hypervolume as a share of the box between the reference and ideal points."""
    return (
        compute_hypervolume(values, [knapsack_set.reference] * 2)
        / (knapsack_set.ideal - knapsack_set.reference) ** 2
    )


def _measure_set(job: Row) -> Row:
    knapsack_set, policy = SETS[job["items"]], load_policy(job["policy"])
    warm_up_solver(job["method"], job["policy"])

    def solve_knapsack(items: np.ndarray) -> tuple[np.ndarray, Front]:
        instance = build_knapsack(items, knapsack_set.capacity)
        front = solve(instance, WEIGHTS, job["method"], TIME_LIMIT, job["seed"], 1, policy)
        if front.interrupted:
            raise KeyboardInterrupt
        return front.values, front

    seconds, scores, points, proven = 0.0, [], [], 0
    for items in read_set(Path(job["file"]), job["items"])[: job["instances"]]:
        instance_seconds, (values, front) = time_call(solve_knapsack, items)
        seconds += instance_seconds
        scores.append(compute_score(values, knapsack_set))
        points.append(len(front))
        proven += front.status == Status.COMPLETE and not front.rounded
    return {"proven": proven, "points": fmean(points), "score": fmean(scores), "seconds": seconds}


def compare_scores(measured: float, published: float) -> str:
    """The published score is rounded, so one that rounds to it is neither ahead nor behind."""
    if round(measured, PUBLISHED_DECIMALS) == published:
        return "tied after rounding"
    return "ahead" if measured > published else "behind"


def _build_row(result: Row) -> Row:
    knapsack_set = SETS[result["items"]]
    is_whole_set = result["instances"] == PUBLISHED_INSTANCE_COUNT
    standing = (
        compare_scores(result["score"], knapsack_set.published_score) if is_whole_set else None
    )
    return {
        **{key: result[key] for key in ("items", "method", "instances", "proven", "points")},
        "score": round(result["score"], PUBLISHED_DECIMALS + 1),
        "published_score": knapsack_set.published_score,
        "standing": standing,
        "seconds": result["seconds"],
        "published_seconds": knapsack_set.published_seconds,
        "speedup": knapsack_set.published_seconds / result["seconds"] if is_whole_set else None,
    }


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    """Draw the score against time, in a panel for each set."""
    rows = [row for row in rows if "error" not in row]
    sizes = sorted({row["items"] for row in rows})
    if not sizes:
        return {}
    figure = Figure(figsize=(1 + 3.4 * len(sizes), 3.8), layout="constrained")
    for items, axes in zip(sizes, figure.subplots(1, len(sizes), squeeze=False)[0], strict=True):
        measured, knapsack_set = [row for row in rows if row["items"] == items], SETS[items]
        markers = [
            (row["method"], row["seconds"] / row["instances"], row["score"]) for row in measured
        ]
        published = knapsack_set.published_seconds / PUBLISHED_INSTANCE_COUNT
        for name, seconds, value in [
            *markers,
            ("NHDE-M (GPU)", published, knapsack_set.published_score),
        ]:
            axes.plot(seconds, value, "o", label=name)
            axes.annotate(
                f"{value:.5g}", (seconds, value), (0, 6), textcoords="offset points", ha="center"
            )
        axes.set(xscale="log", xlabel="seconds for one instance", ylabel="score")
        axes.set_title(f"{items} items, {measured[0]['instances']} instances")
        axes.margins(0.2)
        axes.legend(loc="lower right")
    return {"scores": figure}


STUDY = Study(run_study, draw_figures=draw_figures, is_distributed=True)
