"""The published design under two readings and three rewards, with its floor and its ceilings."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.statistics import compute_interval, compute_paired_p_value
from moportfolio.benchmarks.harness.study import (
    WEIGHT_COUNT,
    Row,
    Settings,
    Study,
    compute_verified_gains,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.ceilings import compute_perfect_selections
from moportfolio.benchmarks.studies.portfolio.evaluation.methods import run_method
from moportfolio.benchmarks.studies.portfolio.evaluation.metrics import BestKnown
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.core.bitsets import unpack_bits
from moportfolio.formats.policy_file import CURVE_SUFFIX, Policy, create_initial_parameters
from moportfolio.portfolio.agent.construct import (
    compute_rollouts,
    draw_samples,
    get_parameter_shapes,
)
from moportfolio.portfolio.agent.design import PRESETS
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.pareto.weights import generate_weight_vectors

# The first is the control, which the others are tested against.
COMPARED_PRESETS = (
    "published-literal",
    "published",
    "published-raw-reward",
    "published-tchebycheff",
)
# The untrained network gives all projects the same logit, so only its samples differ.
UNTRAINED = "untrained, sampled"
PROJECT_COUNT, QUICK_PROJECT_COUNT, INSTANCE_COUNT = 50, 15, 20


def run_study(settings: Settings) -> Iterator[Row]:
    """Yield a row for each preset, the untrained policy and each ceiling."""
    paths = {preset: find_study_policies(preset) for preset in COMPARED_PRESETS}
    # Only the seeds that every preset has, so that none gets more attempts than another.
    training_seeds = sorted(set.intersection(*map(set, paths.values())))
    if not training_seeds:
        yield {"error": f"No training seed has a policy for all of {', '.join(paths)}."}
        return
    jobs = [
        {
            "projects": QUICK_PROJECT_COUNT if settings.quick else PROJECT_COUNT,
            "instance_seed": seed,
            "training_seeds": training_seeds,
            "policies": {
                preset: [str(files[seed]) for seed in training_seeds]
                for preset, files in paths.items()
            },
        }
        for seed in settings.get_seeds(INSTANCE_COUNT)
    ]
    results, failures = run_grid(_measure_instance, jobs, settings)
    if results:
        yield from summarise_results(results)
    yield from failures


def _measure_instance(job: Row) -> Row:
    weights, seed = generate_weight_vectors(WEIGHT_COUNT, 2), job["instance_seed"]
    instance = generate(job["projects"], "ba", seed=seed)
    selections = {
        preset: [compute_rollouts(instance, weights, path) for path in paths]
        for preset, paths in job["policies"].items()
    }
    design = asdict(PRESETS["published"])
    untrained = Policy(create_initial_parameters(get_parameter_shapes(design), 0), design)
    problem, rng = build_problem(instance), np.random.default_rng(seed)
    batches = draw_samples(instance, problem, weights, untrained, 1, rng)
    bits = np.vstack([samples.bits[:, 0] for samples in batches])
    selections[UNTRAINED] = [unpack_bits(bits, job["projects"])]
    for name, perfect in compute_perfect_selections(instance, weights).items():
        selections[name] = [perfect]
    exact = run_method("exact", instance)
    best = BestKnown([exact.gains])
    return {
        "proven": exact.complete,
        "shares": {
            name: [
                best.compute_hypervolume_share(compute_verified_gains(instance, run))
                for run in runs
            ]
            for name, runs in selections.items()
        },
    }


def summarise_results(results: list[Row]) -> Iterator[Row]:
    """Intervals and tests are over instances, each with the mean of its training seeds."""
    first = results[0]
    shares = {
        name: np.array([result["shares"][name] for result in results]) for name in first["shares"]
    }
    control = shares[COMPARED_PRESETS[0]]
    for name, share in shares.items():
        means = share.mean(axis=1)
        low, high = compute_interval(means)
        yield {
            "policy": name,
            "projects": first["projects"],
            "instances": len(results),
            "training_seeds": first["training_seeds"] if name in COMPARED_PRESETS else None,
            "hypervolume": float(share.mean()),
            "hypervolume_low": low,
            "hypervolume_high": high,
            "seed_deviation": float(share.mean(axis=0).std(ddof=1)) if share.shape[1] > 1 else None,
            "hypervolume_p": None
            if share is control
            else compute_paired_p_value(means, control.mean(axis=1)),
            "front": "true" if all(result["proven"] for result in results) else "best known",
        }


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    """Draw the hypervolume shares above the training curves."""
    rows = [row for row in rows if "error" not in row]
    if not rows:
        return {}
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    figure.suptitle("The published design (bars: 95% intervals over instances)")
    upper, lower = np.ravel(np.array(figure.subfigures(2)))
    axes = upper.subplots()
    for index, row in enumerate(rows):
        colour = f"C{index}" if row["training_seeds"] else "grey"
        axes.plot(100 * row["hypervolume"], index, "o", color=colour)
        if row["hypervolume_low"] is not None:
            axes.hlines(index, 100 * row["hypervolume_low"], 100 * row["hypervolume_high"], colour)
    axes.set_yticks(range(len(rows)), [row["policy"] for row in rows])
    axes.set_xlabel("hypervolume, % of the front's")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    # Each preset has a panel, since their rewards have different units.
    for index, panel in enumerate(lower.subplots(1, len(COMPARED_PRESETS))):
        _draw_curves(panel, COMPARED_PRESETS[index], rows[0]["training_seeds"], f"C{index}")
    return {"reward": figure}


def _draw_curves(axes: Axes, preset: str, seeds: list[int], colour: str) -> None:
    paths = find_study_policies(preset)
    for seed in seeds:
        curve = np.genfromtxt(paths[seed].with_suffix(CURVE_SUFFIX), delimiter=",", names=True)
        axes.plot(curve["steps"] / 1000, curve["score"], color=colour, linewidth=1, alpha=0.7)
    axes.set(title=preset, xlabel="thousand steps", ylabel="training score, a line for each seed")


STUDY = Study(run_study, draw_figures=draw_figures, validate_policy=None, is_distributed=True)
