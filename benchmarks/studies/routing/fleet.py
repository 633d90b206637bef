"""Fleets: the gap on CVRPLIB, OR-Tools on real streets, and the time outside the search."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import vrplib

from moportfolio.baselines.routing import run_or_tools_fleet
from moportfolio.benchmarks.harness.command import MOPORTFOLIO_COMMAND, measure_command
from moportfolio.benchmarks.harness.study import Row, Settings
from moportfolio.benchmarks.studies.routing.networks import (
    CAPACITY,
    HOUR,
    SPEED,
    StreetNetwork,
    generate_deliveries,
    write_grid_city,
)
from moportfolio.core import extras
from moportfolio.core.deadline import Deadline
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.routing.fleet.solver import route_fleet
from moportfolio.routing.loading import read_cvrplib
from moportfolio.routing.paths import ShortestPaths
from moportfolio.routing.roads import Roads
from moportfolio.routing.routes import Vehicle, build_verified_route
from moportfolio.routing.stops import Stop

OR_TOOLS_TIME_FACTOR = 5
_QUICK_SECONDS = 0.2
_TICKS_PER_SECOND = 100  # OR-Tools takes integer times


def measure_cvrplib_gaps(files: list[Path], settings: Settings) -> Iterator[Row]:
    """The best known cost comes from the .sol file beside each instance."""
    time_limit = _QUICK_SECONDS if settings.quick else DEFAULT_TIME_LIMIT
    for file in files:
        instance, solution = read_cvrplib(file), file.with_suffix(".sol")
        plan = route_fleet(*instance, time_limit=time_limit, seed=settings.seed)
        length = None if plan.unserved else plan.length
        best = vrplib.read_solution(solution).get("cost") if solution.exists() else None
        yield {
            "instance": file.stem,
            "length": length,
            "best_known": best,
            "gap_%": _compute_gap_percent(length, best),
            "seconds": round(sum(stage.seconds for stage in plan.stages), 2),
        }


def compare_street_fleets(streets: StreetNetwork, settings: Settings) -> Iterator[Row]:
    name, roads, component = streets
    time_limit = _QUICK_SECONDS if settings.quick else DEFAULT_TIME_LIMIT
    stop_count = min(len(component) - 1, 20 if settings.quick else 200)
    vehicle_count = 2 + stop_count // 10
    for seed in settings.get_seeds(2):
        rng = np.random.default_rng(seed)
        terminals = rng.choice(component, stop_count + 1, replace=False)
        start, *nodes = (roads.nodes[node] for node in terminals)
        stops = generate_deliveries(nodes, rng)
        plan = route_fleet(
            roads, start, stops, vehicle_count, CAPACITY, True, time_limit=time_limit, seed=seed
        )
        length, baseline = None if plan.unserved else plan.length, None
        if not extras.describe_missing_module("ortools"):
            seconds = OR_TOOLS_TIME_FACTOR * time_limit
            baseline = _run_or_tools(roads, terminals, stops, vehicle_count, seconds)
        yield {
            "streets": name,
            "stops": stop_count,
            "vehicles_used": len(plan.routes),
            "length": length,
            "OR-Tools_length": baseline,
            "difference_%": _compute_gap_percent(length, baseline),
        }


def measure_overhead(settings: Settings) -> Row:
    """Time the whole command, from a GraphML file and coordinates to run sheets.

    A second command, with one stop, measures the part for starting up and reading the network.
    """
    side, stop_count = (12, 20) if settings.quick else (224, 1000)
    rng = np.random.default_rng(settings.get_seeds(1)[0])
    with TemporaryDirectory() as directory:
        network, sheet, runs = (
            Path(directory, name) for name in ("a.graphml", "a.csv", "runs.csv")
        )
        points = write_grid_city(network, side, rng)
        nodes = rng.choice(len(points), stop_count, replace=False)
        stops = generate_deliveries(list(map(str, nodes)), rng)
        lines = [
            f"{y:.7f},{x:.7f},{stop.demand},{stop.earliest},{stop.latest},{stop.service}\n"
            for (x, y), stop in zip(points[nodes], stops, strict=True)
        ]
        sheet.write_text("".join(["latitude,longitude,demand,earliest,latest,service\n", *lines]))
        reading = measure_command(
            *(*MOPORTFOLIO_COMMAND, "route", network, "--speed", SPEED),
            *("--start", 0, "--stops", 0, "--vehicles", 1),
        )
        usage = measure_command(
            *(*MOPORTFOLIO_COMMAND, "route", network, "--stops-file", sheet, "--out", runs),
            *("--start", side * (side + 1) // 2, "--return", "--speed", SPEED, "--json"),
            *("--vehicles", stop_count // 5, "--capacity", CAPACITY),
            *("--time-limit", 1 if settings.quick else DEFAULT_TIME_LIMIT),
        )
    seconds = {stage["name"]: stage["seconds"] for stage in json.loads(usage.output)["stages"]}
    return {
        "grid_nodes": len(points),
        "stops": stop_count,
        "seconds_outside_search": round(usage.seconds - seconds["search"], 2),
        "of_which_start_and_network": round(reading.seconds, 2),
        "of_which_paths": round(seconds["paths"], 2),
        "peak_MB": round(usage.megabytes),
    }


def _run_or_tools(
    roads: Roads, terminals: np.ndarray, stops: list[Stop], vehicle_count: int, seconds: float
) -> float | None:
    """Return the verified length of OR-Tools' plan, or None if it has none."""
    depot = int(terminals[0])
    paths = ShortestPaths(roads, terminals, depot, with_durations=True)
    matrices = paths.compute_matrices(Deadline(math.inf))
    assert matrices is not None and matrices.durations is not None
    service_times = np.array([0, *(stop.service for stop in stops)])
    ticks = np.ceil((matrices.durations + service_times[:, None]) * _TICKS_PER_SECOND).astype(int)
    windows = np.array([(0, 48 * HOUR), *((stop.earliest, stop.latest) for stop in stops)])
    routes = run_or_tools_fleet(
        matrices.lengths,
        ticks,
        [0, *(int(stop.demand or 0) for stop in stops)],
        (windows * _TICKS_PER_SECOND).tolist(),
        vehicle_count,
        CAPACITY,
        seconds,
    )
    lengths = [
        build_verified_route(
            roads,
            Vehicle(depot, depot, CAPACITY),
            [stops[index - 1] for index in route],
            paths.trace_legs([0, *route], matrices.lengths),
        ).length
        for route in routes
    ]
    return math.fsum(lengths) if routes else None


def _compute_gap_percent(length: float | None, reference: float | None) -> float | None:
    return round(100 * (length / reference - 1), 2) if length is not None and reference else None
