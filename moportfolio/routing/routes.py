"""One vehicle's route, built and verified arc by arc from the network alone."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from moportfolio.routing.highways import NON_VEHICLE_HIGHWAYS, parse_highways
from moportfolio.routing.roads import Roads
from moportfolio.routing.stops import Load, Stop, convert_load

TIME_TOLERANCE = 1e-8  # relative to the time since the departure


class Vehicle(NamedTuple):
    """The constraints on every route."""

    start: int  # a node index
    end: int | None  # None finishes at the last stop
    capacity: Load | None = None
    earliest_departure: float = 0
    latest_finish: float = math.inf
    preferred_start: float = 0  # of the first service; it is earlier if the windows require


class Visit(NamedTuple):
    """A stop on a route. The times are None if the network has no travel times."""

    stop: Stop
    arc_count: int  # driven before it
    driven: float
    arrival: float | None
    service_start: float | None


@dataclass(frozen=True)
class Route:
    """What one vehicle drives."""

    visits: tuple[Visit, ...]
    walk: tuple[str, ...]  # every node passed
    arcs: tuple[int, ...]  # indices into the network's arcs
    length: float
    load: int | float  # the most carried at once
    departure: float | None
    finish: float | None

    @property
    def stops(self) -> tuple[str, ...]:
        """The node of each visit, without the depot."""
        return tuple(visit.stop.node for visit in self.visits)

    @property
    def service_starts(self) -> tuple[float | None, ...]:
        """When each service starts."""
        return tuple(visit.service_start for visit in self.visits)

    def to_dict(self) -> dict[str, Any]:
        """Return the route as plain JSON values."""
        return {
            "stops": list(self.stops),
            "rows": [visit.stop.row or None for visit in self.visits],
            "length": self.length,
            "load": self.load,
            "departure": self.departure,
            "service_starts": list(self.service_starts),
            "finish": self.finish,
            "walk": list(self.walk),
        }


def sum_loads(loads: Iterable[Load | None]) -> Decimal:
    """Return the exact total of the loads as typed: in floats, 0.1 + 0.2 exceeds 0.3."""
    return sum((Decimal(str(load or 0)) for load in loads), Decimal(0))


def list_loads(stops: Sequence[Stop]) -> list[Decimal]:
    """Return what a vehicle carries on departure, and after each of `stops`."""
    changes = (sum_loads([stop.pickup]) - sum_loads([stop.demand]) for stop in stops)
    return list(accumulate(changes, initial=sum_loads(stop.demand for stop in stops)))


def is_late(time: float, latest: float, departure: float) -> bool:
    """The tolerance covers floating-point sums, and does not grow with the clock's origin."""
    return time > latest + TIME_TOLERANCE * max(1, latest - departure) + 64 * math.ulp(time)


def build_verified_route(
    roads: Roads, vehicle: Vehicle, stops: Sequence[Stop], legs: Sequence[np.ndarray]
) -> Route:
    """Drive `legs`, the arcs to each stop and then to `vehicle.end`, and schedule the stops.

    Uses none of the solver's matrices. Raises RuntimeError if a constraint is violated.
    """
    arcs = np.concatenate([np.empty(0, np.int64), *legs])
    nodes = np.append(vehicle.start, roads.heads[arcs])
    if not np.array_equal(roads.tails[arcs], nodes[:-1]):
        raise RuntimeError("Route verification failed: consecutive arcs do not share a node.")
    arc_counts = np.cumsum([len(leg) for leg in legs], dtype=int)
    expected = [roads.node_indices[stop.node] for stop in stops]
    expected += [] if vehicle.end is None else [vehicle.end]
    if nodes[arc_counts].tolist() != expected:
        raise RuntimeError(f"Route verification failed: the legs do not end at nodes {expected}.")
    load = max(list_loads(stops))
    if vehicle.capacity is not None and load > Decimal(str(vehicle.capacity)):
        raise RuntimeError(
            f"Route verification failed: load {load} exceeds capacity {vehicle.capacity}."
        )
    departure = finish = None
    times: Sequence[tuple[float | None, float | None]] = [(None, None)] * len(stops)
    if roads.durations is not None and roads.has_durations:
        leg_durations = [math.fsum(roads.durations[leg]) for leg in legs]
        departure = _choose_departure(vehicle, stops, leg_durations)
        times, finish = _simulate_schedule(vehicle, stops, leg_durations, departure)
    driven = np.append(0, roads.lengths[arcs].cumsum())
    return Route(
        tuple(
            Visit(stop, int(arc_count), float(driven[arc_count]), *stop_times)
            for stop, arc_count, stop_times in zip(stops, arc_counts, times, strict=False)
        ),
        tuple(roads.nodes[node] for node in nodes.tolist()),
        tuple(arcs.tolist()),
        math.fsum(roads.lengths[arcs]),
        convert_load(load) or 0,
        departure,
        finish,
    )


def measure_non_vehicle_lengths(roads: Roads, arcs: Iterable[int]) -> dict[str, float]:
    """Return the length of `arcs` on each kind of way that is not for vehicles, such as steps."""
    lengths: dict[str, float] = defaultdict(float)
    for arc in arcs:
        # A merged edge can have several values. It counts once, and "steps" sorts last.
        if kinds := parse_highways(roads.get_attribute(arc, "highway")) & NON_VEHICLE_HIGHWAYS:
            lengths[max(kinds)] += float(roads.lengths[arc])
    return dict(sorted(lengths.items()))


def _choose_departure(vehicle: Vehicle, stops: Sequence[Stop], leg_durations: list[float]) -> float:
    """Return the feasible departure nearest to the first one without any wait."""
    if not stops:
        return vehicle.earliest_departure
    latest = vehicle.latest_finish - sum(leg_durations[len(stops) :])
    for stop, leg_duration in zip(stops[::-1], leg_durations[len(stops) - 1 :: -1], strict=True):
        latest -= stop.service or 0
        latest = min(latest, math.inf if stop.latest is None else stop.latest) - leg_duration
    preferred, elapsed = vehicle.preferred_start - leg_durations[0], 0.0
    for stop, leg_duration in zip(stops, leg_durations, strict=False):
        preferred = max(preferred, (stop.earliest or 0) - elapsed - leg_duration)
        elapsed += leg_duration + (stop.service or 0)
    return max(vehicle.earliest_departure, min(preferred, latest))


def _simulate_schedule(
    vehicle: Vehicle, stops: Sequence[Stop], leg_durations: list[float], departure: float
) -> tuple[list[tuple[float, float]], float]:
    """Return the arrival and the start of service at each stop, and the finish time."""
    times, clock = [], departure
    for stop, leg_duration in zip(stops, leg_durations, strict=False):
        arrival = clock + leg_duration
        start = max(arrival, stop.earliest or 0)
        if stop.latest is not None:
            _verify_time(f"service at node {stop.node!r} starts", start, stop.latest, departure)
            start = min(start, stop.latest)
        times.append((min(arrival, start), start))
        clock = start + (stop.service or 0)
    finish = clock + sum(leg_durations[len(stops) :])
    _verify_time("the route finishes", finish, vehicle.latest_finish, departure)
    return times, finish


def _verify_time(event: str, time: float, latest: float, departure: float) -> None:
    if is_late(time, latest, departure):
        raise RuntimeError(f"Route verification failed: {event} at {time}, after {latest}.")
