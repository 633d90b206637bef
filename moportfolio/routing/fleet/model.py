"""Converts a fleet problem to PyVRP's integers. Rounding never admits an infeasible route."""

import math
from decimal import Decimal
from typing import Any

import numpy as np
import pyvrp

from moportfolio.routing.fleet.problem import FleetProblem
from moportfolio.routing.paths import LegMatrices

# These ranges keep a penalty times a violation, summed over 5,000 stops, within 64 bits.
DISTANCE_UNITS = 10**6  # in the longest leg
MAX_UNITS = 10**7  # in the planning horizon, and in the capacity unless loads need more
MAX_TOTAL_LOAD_UNITS = 10**11
PRIZE = 10 * DISTANCE_UNITS  # for serving an optional stop
_UNLIMITED = np.iinfo(np.int64).max  # PyVRP skips its time checks if every bound is this
_ROUNDING_SLACK = 1e-8  # in units; keeps 0.1 × 30 from rounding up to 4


def build_problem_data(
    problem: FleetProblem, matrices: LegMatrices, are_stops_required: bool
) -> pyvrp.ProblemData:
    """Return the model. Location 0 is the depot, and client i is `problem.stops[i]`."""
    is_missing = np.isinf(matrices.lengths)
    longest = matrices.lengths.max(where=~is_missing, initial=0) or 1
    distances: Any = np.rint(matrices.lengths.clip(max=longest) / longest * DISTANCE_UNITS)
    capacity, demands, pickups = _scale_loads(problem)
    horizon, durations, windows, service_times = _scale_times(problem, matrices)
    # A leg without a path takes longer than any vehicle has.
    durations[is_missing] = horizon + 1
    has_durations = problem.has_time_constraints or is_missing.any()
    clients = [
        pyvrp.Client(
            index + 1,
            delivery=demand,
            pickup=pickup,
            service_duration=service_time,
            prize=0 if are_stops_required else PRIZE,
            required=are_stops_required,
            tw_early=early,
            tw_late=late if has_durations else _UNLIMITED,
        )
        for index, (demand, pickup, (early, late), service_time) in enumerate(
            zip(demands, pickups, windows, service_times, strict=True)
        )
    ]
    return pyvrp.ProblemData(
        [pyvrp.Location(0, 0)] * len(distances),
        clients,
        [pyvrp.Depot(0)],
        [
            pyvrp.VehicleType(
                min(problem.vehicle_count, len(clients)),
                capacity,
                tw_late=horizon if has_durations else _UNLIMITED,
            )
        ],
        [distances.astype(np.int64)],
        [durations],
    )


def _compute_scale(magnitude: float) -> int:
    """Return the power of ten that brings `magnitude` to at most MAX_UNITS. Decimals stay exact."""
    return math.floor(math.log10(MAX_UNITS) - math.log10(max(magnitude, 1e-200)))


def _scale_loads(problem: FleetProblem) -> tuple[list[int], list[list[int]], list[list[int]]]:
    """Return the capacity, each demand and each pickup, with one load dimension or none."""
    stop_count = len(problem.stops)
    if not problem.vehicle.capacity:
        return [], [[]] * stop_count, [[]] * stop_count
    capacity = Decimal(str(problem.vehicle.capacity))
    typed = [*(stop.demand for stop in problem.stops), *(stop.pickup for stop in problem.stops)]
    loads = [min(capacity, Decimal(str(load or 0))) for load in typed]
    exact_exponent = max(-int(load.normalize().as_tuple().exponent) for load in loads)
    max_exponent = math.floor(math.log10(MAX_TOTAL_LOAD_UNITS / float(max(sum(loads), capacity))))
    exponent = max(_compute_scale(float(capacity)), min(exact_exponent, max_exponent))
    capacity_units = math.floor(capacity.scaleb(exponent))
    units = [[min(capacity_units, math.ceil(load.scaleb(exponent)))] for load in loads]
    return [capacity_units], units[:stop_count], units[stop_count:]


def _scale_times(
    problem: FleetProblem, matrices: LegMatrices
) -> tuple[int, Any, list[list[int]], list[int]]:
    """Return the horizon, the travel times, the windows and the service times.

    Time 0 is the earliest departure that can be of use, so that Unix times keep their precision.
    """
    stops, vehicle, stop_count = problem.stops, problem.vehicle, len(problem.stops)
    if matrices.durations is None:
        durations = np.zeros(matrices.lengths.shape, np.int64)
        return MAX_UNITS, durations, [[0, MAX_UNITS]] * stop_count, [0] * stop_count
    earliest = np.array([stop.earliest or 0 for stop in stops], float)
    latest = np.array([math.inf if stop.latest is None else stop.latest for stop in stops], float)
    service_times = np.array([stop.service or 0 for stop in stops], float)
    longest_legs = matrices.durations.max(axis=1, where=np.isfinite(matrices.durations), initial=0)
    max_work = service_times.sum() + longest_legs.sum()
    # All the work fits between this origin and the first bound, so no plan is lost.
    first_bound = min(earliest[earliest > 0].min(initial=latest.min()), vehicle.latest_finish)
    lead = first_bound - max_work if first_bound < math.inf else 0
    origin = max(vehicle.earliest_departure, math.floor(lead) - 1)
    earliest = earliest.clip(min=origin) - origin
    # No route lasts longer, so a distant `latest` cannot coarsen the time unit.
    unlimited = 1.01 * (earliest.max() + max_work) or 1
    horizon = min(vehicle.latest_finish - origin, unlimited)
    scale = 10.0 ** _compute_scale(horizon or unlimited)

    def round_up(times: np.ndarray) -> np.ndarray:
        units = np.ceil(times * scale - _ROUNDING_SLACK)
        return np.asarray(units.clip(0, MAX_UNITS + 1).astype(np.int64))

    late = np.floor(np.minimum(latest - origin, horizon) * scale + _ROUNDING_SLACK).clip(min=0)
    early = round_up(earliest)
    # A window narrower than one unit starts a unit early, and its service lasts a unit longer.
    is_narrow = early > late
    windows = np.column_stack([np.minimum(early, late), late]).astype(np.int64).tolist()
    service_units = (round_up(service_times) + is_narrow).tolist()
    horizon_units = math.floor(horizon * scale + _ROUNDING_SLACK)
    return horizon_units, round_up(matrices.durations), windows, service_units
