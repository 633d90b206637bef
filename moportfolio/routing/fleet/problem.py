"""Validates a fleet's inputs, and separates the depot's row from the deliveries."""

import math
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from moportfolio.core.errors import InputError, prefix_error_location
from moportfolio.core.stages import validate_integer_range
from moportfolio.formats.graph.raw_graph import MAX_MAGNITUDE
from moportfolio.routing.formatting import SECONDS_PER_DAY, SECONDS_PER_HOUR
from moportfolio.routing.readers.cells import Time, parse_time
from moportfolio.routing.roads import Node, Roads
from moportfolio.routing.routes import Vehicle
from moportfolio.routing.stops import Load, Stop, resolve_end, validate_stop_count

MAX_VEHICLES = 100_000
DEFAULT_START_TIME = 8 * 3600  # with clock times, if no window has a start
_NIGHT_START, _NIGHT_END = 18 * SECONDS_PER_HOUR, 6 * SECONDS_PER_HOUR


class FleetProblem(NamedTuple):
    roads: Roads
    stops: list[Stop]
    vehicle: Vehicle
    vehicle_count: int
    has_clock_times: bool

    @property
    def has_time_constraints(self) -> bool:
        return self.vehicle.latest_finish < math.inf or any(stop.has_window for stop in self.stops)


def build_fleet_problem(
    roads: Roads,
    start: Node,
    stops: Iterable[Stop | Node],
    vehicles: int,
    capacity: Load | None,
    closed: bool,
    end: Node | None,
    depart: float | str | None,
) -> FleetProblem:
    """Check the arguments of `route_fleet`, which documents them."""
    validate_integer_range("vehicles", vehicles, 1, MAX_VEHICLES)
    if isinstance(stops, str | bytes | Stop) or not isinstance(stops, Iterable):
        raise InputError("stops must be a list of Stop objects or node ids.")
    start_index = roads.get_node_index(start, "start")
    all_stops = [_validate_stop(roads, stop) for stop in stops]
    if capacity is not None:
        _validate_amount("--capacity", capacity)
        if all_stops and all(stop.demand is stop.pickup is None for stop in all_stops):
            raise InputError('--capacity needs demands. Add a column "demand" to the stops file.')
    depot_rows = [
        stop for stop in all_stops if _is_depot_row(stop, str(start)) and stop.has_fleet_fields
    ]
    deliveries = [stop for stop in all_stops if not _is_depot_row(stop, str(start))]
    validate_stop_count(len(deliveries))

    has_clock_times = any(stop.has_clock_times for stop in all_stops)
    opening = depot_rows[0].earliest if depot_rows else None
    if depart is not None:
        with prefix_error_location("--depart"):
            departure = parse_time(depart if isinstance(depart, str) else Decimal(str(depart)), ".")
        has_clock_times = _validate_departure(departure, depart, all_stops, has_clock_times)
        opening = max(opening or 0, departure.value)
    if has_clock_times:
        deliveries = _move_past_midnight(deliveries, opening)
    preferred_start = 0.0
    if has_clock_times and opening is None:
        window_starts = (stop.earliest for stop in deliveries if stop.earliest)
        preferred_start = min(window_starts, default=DEFAULT_START_TIME)
    if depart is not None or any(stop.has_window or stop.service for stop in all_stops):
        roads.get_durations("Time windows, service times and --depart")
    closing = depot_rows[-1].latest if depot_rows else None
    vehicle = Vehicle(
        start_index,
        resolve_end(roads, start, closed, end),
        capacity,
        (opening or 0) + ((depot_rows[0].service or 0) if depot_rows else 0),
        math.inf if closing is None else closing,
        preferred_start,
    )
    return FleetProblem(roads, deliveries, vehicle, int(vehicles), has_clock_times)


def _move_past_midnight(stops: list[Stop], opening: float | None) -> list[Stop]:
    """On a night shift, windows without a date in the early hours belong to the next day."""

    def is_early(stop: Stop) -> bool:
        end = stop.earliest if stop.latest is None else stop.latest
        threshold = _NIGHT_END if opening is None else opening - SECONDS_PER_DAY / 2
        return bool(stop.row) and not stop.has_date and end is not None and end <= threshold

    early = list(filter(is_early, stops))
    later = [
        stop.earliest or stop.latest or 0
        for stop in stops
        if stop.has_window and not is_early(stop)
    ]
    if opening is None and early and min(later, default=0) >= _NIGHT_START:
        raise InputError(
            f"{early[0].format_label()}: its window may be today's or tomorrow's. "
            "Give the start of the shift with --depart."
        )
    return [
        stop._replace(
            earliest=None if stop.earliest is None else stop.earliest + SECONDS_PER_DAY,
            latest=None if stop.latest is None else stop.latest + SECONDS_PER_DAY,
        )
        if opening is not None and is_early(stop)
        else stop
        for stop in stops
    ]


def _is_depot_row(stop: Stop, start: str) -> bool:
    """A customer whose coordinates merely snap to the depot's node is a delivery."""
    is_named = stop.moved is None or "depot" in stop.name.casefold() or stop.name == start
    return stop.node == start and not (stop.demand or stop.pickup) and is_named


def _validate_stop(roads: Roads, stop: Stop | Node) -> Stop:
    stop = stop._replace(node=str(stop.node)) if isinstance(stop, Stop) else Stop(str(stop))
    roads.get_node_index(stop.node, "stop")
    for name in ("demand", "pickup", "earliest", "latest", "service"):
        if (value := getattr(stop, name)) is not None:
            _validate_amount(f"{stop.format_label()}: {name}", value)
    if stop.latest is not None and (stop.earliest or 0) > stop.latest:
        raise InputError(
            f"{stop.format_label()}: earliest ({stop.earliest}) is after latest ({stop.latest})."
        )
    return stop


def _validate_amount(name: str, value: object) -> None:
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    if not is_number or not 0 <= float(value) <= MAX_MAGNITUDE:  # type: ignore[arg-type]
        raise InputError(f"{name} must be a number from 0 to 1e15, got {value}.")


def _validate_departure(
    departure: Time, typed: float | str, stops: list[Stop], has_clock_times: bool
) -> bool:
    """Return whether the plan has clock times."""
    if has_clock_times and isinstance(typed, str) and departure.value and not departure.is_clock:
        raise InputError("--depart must be a clock time, such as 08:00, as the windows are.")
    if (
        departure.is_clock
        and not has_clock_times
        and any(stop.row and stop.has_window for stop in stops)
    ):
        raise InputError("--depart must be a number, as the windows are.")
    return has_clock_times or departure.is_clock
