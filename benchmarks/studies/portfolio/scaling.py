"""How much of its quality a policy keeps, with no more training, as instances grow."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.statistics import compute_interval
from moportfolio.benchmarks.harness.study import (
    WEIGHT_COUNT,
    Row,
    Settings,
    Study,
    compute_verified_gains,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.methods import warm_up_solver
from moportfolio.benchmarks.studies.portfolio.evaluation.metrics import BestKnown
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.core.status import Status
from moportfolio.portfolio.agent.construct import compute_rollouts
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.solver.pipeline import solve

# Projects: instances, and seconds for each one's front. The first size is the base of `kept`.
SIZES = {50: (20, 2), 100: (10, 2), 200: (5, 1), 1000: (2, 3), 10_000: (1, 8)}
QUICK_SIZES = {15: (1, 1), 30: (1, 1)}
SIGNS = (1, -1)  # the generator's profit and risk, as gains


def run_study(settings: Settings) -> Iterator[Row]:
    policies = {
        "agent": [settings.policy and str(settings.policy.absolute())],
        "published": [str(file) for file in find_study_policies("published").values()],
    }
    jobs: list[Row] = [
        {
            "synergy": synergy,
            "projects": projects,
            "instance_seed": seed,
            "seed": settings.seed,
            "time_limit": time_limit,
            "policies": policies,
        }
        for synergy in (False, True)
        for projects, (count, time_limit) in (QUICK_SIZES if settings.quick else SIZES).items()
        for seed in settings.get_seeds(count)
    ]
    # The longest jobs start first, so that no core is left with one at the end.
    results, failures = run_grid(
        _measure_instance, sorted(jobs, key=lambda job: -job["projects"]), settings
    )
    yield from summarise_results(results, jobs[0]["projects"])
    yield from failures


def _measure_instance(job: Row) -> Row:
    """The policies have no time limit, so that none is scored on incomplete portfolios."""
    warm_up_solver()
    instance = generate(job["projects"], "ba", job["synergy"], job["instance_seed"])
    weights = generate_weight_vectors(WEIGHT_COUNT, 2)
    gains_by_method = {
        method: [
            compute_verified_gains(instance, compute_rollouts(instance, weights, file))
            for file in files
        ]
        for method, files in job["policies"].items()
        if files
    }
    front = solve(instance, WEIGHT_COUNT, time_limit=job["time_limit"], seed=job["seed"], threads=1)
    if front.interrupted:
        raise KeyboardInterrupt
    best = BestKnown(
        [front.values * SIGNS, *(gains for runs in gains_by_method.values() for gains in runs)]
    )
    return {
        "proven": front.status == Status.COMPLETE,
        "gap": front.gap,
        "shares": {
            method: list(map(best.compute_hypervolume_share, runs))
            for method, runs in gains_by_method.items()
        },
    }


def summarise_results(results: list[Row], base_size: int) -> Iterator[Row]:
    """Intervals are over the instances, each with the mean of a method's training seeds."""
    means, setting = {}, itemgetter("synergy", "projects")
    for (synergy, projects), group in groupby(sorted(results, key=setting), setting):
        size_results = list(group)
        gaps = [result["gap"] for result in size_results]
        for method in size_results[0]["shares"]:
            shares = np.array([result["shares"][method] for result in size_results])
            mean = means[synergy, method, projects] = float(shares.mean())
            base = means.get((synergy, method, base_size))
            low, high = compute_interval(shares.mean(axis=1))
            yield {
                "method": method,
                "synergy": synergy,
                "projects": projects,
                "instances": len(size_results),
                "policies": shares.shape[1],
                "hypervolume": mean,
                "hypervolume_low": low,
                "hypervolume_high": high,
                "worst_policy": float(shares.mean(axis=0).min()),
                "kept": mean / base if base else None,
                "front": "true"
                if all(result["proven"] for result in size_results)
                else "best known",
                "front_gap": None if None in gaps else max(gaps),
            }


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    rows = [row for row in rows if "error" not in row]
    if not rows:
        return {}
    figure = Figure(figsize=(9, 4), layout="constrained")
    sizes = sorted({row["projects"] for row in rows})
    for synergy, axes in zip((False, True), figure.subplots(1, 2, sharey=True), strict=True):
        for index, method in enumerate(dict.fromkeys(row["method"] for row in rows)):
            line = [row for row in rows if (row["method"], row["synergy"]) == (method, synergy)]
            colour = f"C{index}"
            points = [(row["projects"], 100 * row["hypervolume"]) for row in line]
            axes.plot(*zip(*points, strict=True), color=colour, label=method)
            for row, point in zip(line, points, strict=True):
                if row["hypervolume_low"] is not None:
                    ends = 100 * row["hypervolume_low"], 100 * row["hypervolume_high"]
                    axes.vlines(row["projects"], *ends, color=colour)
                fill = colour if row["front"] == "true" else "white"
                axes.plot(*point, "o", color=colour, markerfacecolor=fill)
        axes.set(xscale="log", xlabel="projects", title=f"With{'' if synergy else 'out'} synergies")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("hypervolume, % of the front's")
    figure.axes[0].legend()
    figure.suptitle("Zero-shot scaling (bars: 95% intervals; hollow: against the best known front)")
    return {"shares": figure}


STUDY = Study(run_study, draw_figures=draw_figures, is_distributed=True)
