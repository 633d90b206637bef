"""Gap to the optimum and time of each routing method, on unseen graphs and on real streets."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

import numpy as np

from moportfolio.benchmarks.harness.study import Row, Settings, Study, time_call
from moportfolio.benchmarks.studies.routing import fleet
from moportfolio.benchmarks.studies.routing.figures import draw_figures
from moportfolio.benchmarks.studies.routing.methods import (
    Case,
    Method,
    TimeLimits,
    build_methods,
    compute_verified_length,
    run_route,
)
from moportfolio.benchmarks.studies.routing.networks import StreetNetwork, read_largest_network
from moportfolio.core import extras
from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.formats.policy_file import Policy
from moportfolio.routing.generator import generate_sparse_roads
from moportfolio.routing.ordering import load_policy
from moportfolio.routing.roads import Roads

TRAINED_SIZES, ZERO_SHOT_SIZE = (10, 20, 30), 100
SMALL_LIMITS, LARGE_LIMITS = TimeLimits(10, 0.1, 0.1), TimeLimits(10, 1, 1)
STREET_LIMITS, QUICK_LIMITS = TimeLimits(1.9, 10, 2), TimeLimits(1, 0.05, 0.05)
STREET_STOP_COUNT = 200
REFERENCE_SECONDS = 10  # for one more try at the optimum, where `exact` had no time to prove it
_LENGTH_TOLERANCE = 1e-9  # relative; lengths this close differ only by rounding

type Table = dict[str, Row]  # by method


def run_study(settings: Settings, data: Path | None = None) -> Iterator[Row]:
    """`data` is a directory with .graphml street networks, .vrp instances, or both."""
    networks, instances = (_find_files(data, suffix) for suffix in (".graphml", ".vrp"))
    if data and not networks + instances:
        raise InputError(
            f"--data {escape_control_characters(str(data))}: it has no .graphml or .vrp file."
        )
    streets = read_largest_network(networks) if networks else None
    extras.warn_if_missing("ortools", "OR-Tools")
    yield from compare_single_vehicle_methods(settings, streets)
    yield from fleet.measure_cvrplib_gaps(instances, settings)
    if streets:
        yield from fleet.compare_street_fleets(streets, settings)
    yield fleet.measure_overhead(settings)


def compare_single_vehicle_methods(
    settings: Settings, streets: StreetNetwork | None
) -> Iterator[Row]:
    policy = load_policy(settings.policy)
    for method in build_methods(policy, QUICK_LIMITS, 10).values():
        method(_generate_case(10, settings.seed))  # loads the libraries
    degree_rows = []
    for node_count in TRAINED_SIZES if settings.quick else (*TRAINED_SIZES, ZERO_SHOT_SIZE):
        count, limits = (10, LARGE_LIMITS) if node_count == ZERO_SHOT_SIZE else (50, SMALL_LIMITS)
        cases = [_generate_case(node_count, seed) for seed in settings.get_seeds(count)]
        methods = build_methods(policy, QUICK_LIMITS if settings.quick else limits, node_count)
        yield from compare_methods("generated", cases, methods, policy).values()
        degree_rows.append(_summarize_degrees(node_count, cases))
    if streets:
        name, roads, component = streets
        count = min(len(component) - 1, 20 if settings.quick else STREET_STOP_COUNT)
        cases = []
        for index, seed in enumerate(settings.get_seeds(4)):
            stops = np.random.default_rng(seed).choice(component, count + 1, replace=False)
            cases.append(Case(roads, stops, index % 2 == 0, seed))
        methods = build_methods(policy, QUICK_LIMITS if settings.quick else STREET_LIMITS, None)
        yield from compare_methods(name, cases, methods, policy).values()
    yield from degree_rows


def _find_files(directory: Path | None, suffix: str) -> list[Path]:
    return sorted(directory.rglob(f"*{suffix}", case_sensitive=False)) if directory else []


def _generate_case(node_count: int, seed: int) -> Case:
    generated = generate_sparse_roads(node_count, np.random.default_rng([seed, node_count]))
    return Case(Roads.from_random(generated), np.arange(node_count), False, seed, generated)


def compare_methods(
    graphs: str, cases: list[Case], methods: dict[str, Method], policy: Policy
) -> Table:
    runs: dict[str, list[Row]] = {name: [] for name in methods}
    optimum_count = 0
    for case in cases:
        for name, method in methods.items():
            seconds, (nodes, is_proven) = time_call(method, case)
            run = {
                "seed": case.seed,
                "closed": case.closed,
                "seconds": seconds,
                "proven": is_proven,
            }
            runs[name].append(run | {"length": compute_verified_length(case, nodes)})
        latest = [method_runs[-1] for method_runs in runs.values()]
        known = [(run["length"], run["proven"]) for run in latest]
        if not runs["exact"][-1]["proven"]:
            nodes, is_proven = run_route("exact", REFERENCE_SECONDS, policy, case)
            known.append((compute_verified_length(case, nodes), is_proven))
        best = min(length for length, _ in known if length is not None)
        if any(is_proven and length > best * (1 + 1e-5) for length, is_proven in known):
            raise RuntimeError("A walk is shorter than one that was proven the shortest.")
        optimum_count += any(is_proven for _, is_proven in known)
        for run in latest:
            run["gap"] = None if run["length"] is None else _compute_gap(run["length"], best)
    description = {"graphs": graphs, "nodes_to_reach": len(cases[0].stops)}
    counts = {"instances": len(cases), "optimum_known": optimum_count}
    return {
        name: description | {"method": name} | counts | _summarize_runs(runs[name])
        for name in methods
    }


def _compute_gap(length: float, best: float) -> float:
    return 0.0 if length <= best * (1 + _LENGTH_TOLERANCE) else length / best - 1


def _summarize_runs(runs: list[Row]) -> Row:
    """An incomplete walk has no gap, so it is left out of the mean and the worst gap."""
    gaps = [100 * run["gap"] for run in runs if run["gap"] is not None]
    return {
        "complete_walks": len(gaps),
        "mean_gap_%": round(fmean(gaps), 4) if gaps else None,
        "worst_gap_%": round(max(gaps), 4) if gaps else None,
        "median_ms": round(1000 * median(run["seconds"] for run in runs), 2),
        "runs": runs,
    }


def _summarize_degrees(node_count: int, cases: list[Case]) -> Row:
    degrees = np.concatenate([np.bincount(case.roads.tails) for case in cases])
    shares = (np.bincount(degrees) / len(degrees)).tolist()
    return {
        "nodes": node_count,
        "mean_degree": float(degrees.mean()),
        "dead_ends_%": 100 * shares[1],
        "degrees": [{"degree": degree, "share": share} for degree, share in enumerate(shares)],
    }


STUDY = Study(run_study, draw_figures=draw_figures, validate_policy=load_policy)
