"""The published study, rerun: every method on the same instances of each kind of graph."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
lazy from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.statistics import compute_interval, compute_paired_p_value
from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio.evaluation.labels import METHODS
from moportfolio.benchmarks.studies.portfolio.evaluation.methods import BASELINES, run_method
from moportfolio.benchmarks.studies.portfolio.evaluation.metrics import BestKnown
from moportfolio.benchmarks.studies.portfolio.evaluation.topology_table import print_cases
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.portfolio.model.generator import TOPOLOGIES, generate
lazy from moportfolio.benchmarks.studies.portfolio.evaluation import topology_figures

SIZES = (50,)
INSTANCE_COUNT = 20
QUICK_INSTANCE_COUNT = 2
METRICS = ("hypervolume", "igd_plus", "true_points")


class Case(NamedTuple):
    topology: str
    projects: int
    synergy: bool


class MethodSpec(NamedTuple):
    name: str  # one of METHODS
    method: str  # as run_method knows it
    policy: str | None = None
    training_seed: int | None = None


class Job(NamedTuple):
    topology: str
    projects: int
    synergy: bool
    seed: int
    method: str
    policy: str | None
    training_seed: int | None  # of a published policy, which each worker finds for itself


def run_study(
    settings: Settings, topologies: Sequence[str] = TOPOLOGIES, sizes: Sequence[int] = SIZES
) -> Iterator[Row]:
    """Yield a row for each case and method. A method none of whose jobs finished has no row."""
    count = settings.instances or (QUICK_INSTANCE_COUNT if settings.quick else INSTANCE_COUNT)
    seeds = replace(settings, instances=count).get_seeds(count)
    cases = [Case(*parts) for parts in product(topologies, sizes, (False, True))]
    method_specs = _list_method_specs(settings)

    jobs = list(dict.fromkeys(_create_job(*parts) for parts in product(cases, seeds, method_specs)))
    # The first job compiles the solver, while other workers run the baselines.
    jobs[1:] = sorted(jobs[1:], key=lambda job: job.method not in BASELINES)
    rows, _ = run_grid(measure_job, [job._asdict() for job in jobs], settings)
    results = {Job(*(row[key] for key in Job._fields)): row for row in rows}

    for case in cases:
        runs: dict[str, list[Row]] = defaultdict(list)
        for seed in seeds:
            method_spec_jobs = {
                method_spec: _create_job(case, seed, method_spec) for method_spec in method_specs
            }
            found = {
                method_spec: results[job]
                for method_spec, job in method_spec_jobs.items()
                if job in results
            }
            for method_spec, scores in zip(found, score_results(list(found.values())), strict=True):
                origin = {"seed": seed, "training_seed": method_spec.training_seed}
                runs[method_spec.name].append(origin | scores)
        for name in filter(runs.get, METHODS):
            yield {**case._asdict(), "method": name, **summarise_runs(runs[name], runs["nsga2"])}


def draw_figures(rows: list[Row]) -> dict[str, Figure]:

    return {
        "headline": topology_figures.draw_headline(rows),
        "shares": topology_figures.draw_shares(rows),
    }


def measure_job(row: Row) -> Row:
    job = Job(**row)
    instance = generate(job.projects, job.topology, job.synergy, job.seed)
    published = job.training_seed
    policy = job.policy if published is None else find_study_policies("published")[published]
    run = run_method(job.method, instance, job.seed, policy)
    return {"seconds": run.seconds, "gains": run.gains.tolist(), "complete": run.complete}


def score_results(results: list[Row]) -> list[Row]:
    """Return the metrics of several methods' results on one instance."""
    if not results:
        return []
    best = BestKnown(result["gains"] for result in results)
    proven = any(result["complete"] for result in results)
    return [
        {
            "hypervolume": best.compute_hypervolume_share(result["gains"]),
            "igd_plus": best.compute_igd_plus(result["gains"]),
            "true_points": best.compute_point_share(result["gains"]),
            "seconds": result["seconds"],
            "front_proven": proven,
        }
        for result in results
    ]


def summarise_runs(runs: list[Row], nsga2_runs: list[Row]) -> Row:
    """Summarise one method's runs on a case, averaging its training seeds on each instance."""
    row: Row = {}
    for metric in METRICS:
        values = list(_compute_means(runs, "seed", metric).values())
        row |= _format_interval(metric, fmean(values), compute_interval(values))
    times = list(_compute_means(runs, "seed", "seconds").values())
    row |= _format_interval("seconds", float(np.median(times)), compute_interval(times, np.median))

    shares, nsga2_shares = (
        _compute_means(runs, "seed", "hypervolume"),
        _compute_means(nsga2_runs, "seed", "hypervolume"),
    )
    pairs = np.array(
        [(shares[seed], nsga2_shares[seed]) for seed in shares if seed in nsga2_shares]
    ).reshape(-1, 2)
    ratios = pairs[:, 0] / pairs[:, 1]
    by_training = _compute_means(runs, "training_seed", "hypervolume")
    proven = all(run["front_proven"] for run in runs)
    return {
        **row,
        "seconds_p95": float(np.percentile(times, 95)),
        **_format_interval(
            "ratio_to_nsga2", fmean(ratios) if len(pairs) else None, compute_interval(ratios)
        ),
        "p_against_nsga2": compute_paired_p_value(*pairs.T)
        if len(pairs) > 1 and runs is not nsga2_runs
        else None,
        "training_seeds": [seed for seed in by_training if seed is not None],
        "hypervolume_sd_across_seeds": stdev(by_training.values())
        if len(by_training) > 1
        else None,
        "instances": len(shares),
        "reference": "true front" if proven else "best known",
        "runs": runs,
    }


def _format_interval(
    name: str, value: float | None, ends: tuple[float | None, float | None]
) -> Row:
    return {name: value, f"{name}_low": ends[0], f"{name}_high": ends[1]}


def _compute_means(runs: list[Row], group_key: str, metric: str) -> dict[int | None, float]:
    groups = defaultdict(list)
    for run in runs:
        groups[run[group_key]].append(run[metric])
    return {key: fmean(values) for key, values in groups.items()}


def _list_method_specs(settings: Settings) -> list[MethodSpec]:
    policy = str(settings.policy.resolve()) if settings.policy else None
    return [
        *(MethodSpec(method, method, policy) for method in ("exact", "search", "agent")),
        *(
            MethodSpec("published", "agent", None, seed)
            for seed in find_study_policies("published")
        ),
        *(MethodSpec(method, method) for method in BASELINES),
    ]


def _create_job(case: Case, seed: int, method_spec: MethodSpec) -> Job:
    # A seed gives the same projects under every topology, and no baseline reads a plain edge. So
    # without synergies, one run of a baseline serves them all.
    ignores_topology = method_spec.method in BASELINES and not case.synergy
    topology = TOPOLOGIES[0] if ignores_topology else case.topology
    return Job(
        topology,
        case.projects,
        case.synergy,
        seed,
        method_spec.method,
        method_spec.policy,
        method_spec.training_seed,
    )


STUDY = Study(run_study, print_cases, draw_figures, is_distributed=True)
