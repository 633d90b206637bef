"""Explains why stops cannot be served."""

import math
from decimal import Decimal

import numpy as np
from scipy.sparse.csgraph import dijkstra

from moportfolio.core.errors import quote_text
from moportfolio.core.text import format_count
from moportfolio.routing.fleet.plan import Cause, UnservedStop
from moportfolio.routing.fleet.problem import FleetProblem
from moportfolio.routing.formatting import format_time
from moportfolio.routing.routes import is_late, sum_loads
from moportfolio.routing.stops import Stop, convert_load


def split_servable_stops(problem: FleetProblem) -> tuple[list[Stop], list[UnservedStop]]:
    """Return the stops that a dedicated vehicle could serve by the quickest path, and the rest."""
    roads, vehicle = problem.roads, problem.vehicle
    node_count = len(roads.nodes)
    outbound = inbound = np.zeros(node_count)
    if problem.has_time_constraints or not roads.is_matrix:
        graph = roads.build_graph(roads.durations if problem.has_time_constraints else None)
        outbound = dijkstra(graph, indices=vehicle.start)
        if vehicle.end is not None:
            inbound = dijkstra(graph.T, indices=vehicle.end)
    servable, unserved = [], []
    for stop in problem.stops:
        node = roads.node_indices[stop.node]
        if entry := _diagnose_stop(problem, stop, outbound[node], inbound[node]):
            unserved.append(entry)
        else:
            servable.append(stop)
    return servable, unserved


def describe_capacity_shortfall(problem: FleetProblem) -> str | None:
    """Return a sentence if the demands prove that the fleet is too small."""
    if not problem.vehicle.capacity:
        return None
    capacity = Decimal(str(problem.vehicle.capacity))
    for kind in ("demand", "pickup"):
        loads = [sum_loads([getattr(stop, kind)]) for stop in problem.stops]
        large_count = sum(2 * load > capacity for load in loads)
        required_count = max(math.ceil(sum(loads) / capacity), large_count)
        if required_count > problem.vehicle_count:
            return (
                f"The fleet is too small: the {kind}s, {convert_load(sum(loads)):,} in total, need "
                f"at least {required_count:,} vehicles of capacity {convert_load(capacity):,}, and "
                f"--vehicles is {problem.vehicle_count:,}."
            )
    return None


def diagnose_unrouted_stop(
    problem: FleetProblem, stop: Stop, outbound: float, inbound: float, route_count: int
) -> UnservedStop:
    """Explain a servable stop that the search left out, given its legs' travel times."""
    if entry := _diagnose_stop(problem, stop, outbound, inbound):
        fix = " That is by the shortest path; --weight travel_time takes a quicker one."
        return entry._replace(explanation=entry.explanation + fix)
    if route_count < problem.vehicle_count:
        return create_timeout_entry(stop)
    explanation = describe_capacity_shortfall(problem) or (
        f"No plan was found that serves every stop with "
        f"{format_count(problem.vehicle_count, 'vehicle')}, so the fleet is probably too small. "
        "Raise --vehicles, or else --time-limit."
    )
    return UnservedStop(stop, Cause.FLEET_TOO_SMALL, explanation)


def create_timeout_entry(stop: Stop) -> UnservedStop:
    return UnservedStop(stop, Cause.TIME_LIMIT, "The search stopped early. Raise --time-limit.")


def _diagnose_stop(
    problem: FleetProblem, stop: Stop, outbound: float, inbound: float
) -> UnservedStop | None:
    """Check a route with this stop alone. `outbound` and `inbound` are its legs' travel times."""
    vehicle, nodes = problem.vehicle, problem.roads.nodes
    for kind, load in (("demand", stop.demand), ("pickup", stop.pickup)):
        if vehicle.capacity is not None and sum_loads([load]) > sum_loads([vehicle.capacity]):
            amount, capacity = convert_load(load), convert_load(vehicle.capacity)
            explanation = f"Its {kind} of {amount:,} exceeds the capacity of {capacity:,}."
            return UnservedStop(stop, Cause.TOO_HEAVY, explanation)
    if math.isinf(outbound + inbound):
        source, target = nodes[vehicle.start], stop.node
        if vehicle.end is not None and math.isfinite(outbound):
            source, target = stop.node, nodes[vehicle.end]
        suffix = " outside --avoid" if problem.roads.has_avoided_edges else ""
        explanation = f"No road{suffix} leads from {quote_text(source)} to {quote_text(target)}."
        return UnservedStop(stop, Cause.UNREACHABLE, explanation)
    if not problem.has_time_constraints:
        return None
    arrival = vehicle.earliest_departure + outbound
    finish = max(arrival, stop.earliest or 0) + (stop.service or 0) + inbound
    checks = (
        (
            Cause.WINDOW_TOO_EARLY,
            arrival,
            stop.latest,
            "Its window closes at {}, and a vehicle arrives at {}",
        ),
        (
            Cause.FINISH_TOO_LATE,
            finish,
            vehicle.latest_finish,
            "The depot closes at {}, and its route finishes at {}",
        ),
    )
    for cause, time, latest, template in checks:
        if latest is not None and is_late(
            time, latest, max(vehicle.earliest_departure, stop.earliest or 0)
        ):
            texts = (format_time(moment, problem.has_clock_times) for moment in (latest, time))
            return UnservedStop(stop, cause, f"{template.format(*texts)} at the earliest.")
    return None
