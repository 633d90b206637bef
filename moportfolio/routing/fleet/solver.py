"""Routes a fleet: screens the stops, searches, and verifies every route."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.options import DEFAULT_TIME_LIMIT, SolveOptions
from moportfolio.core.stages import Stage, Stopwatch
from moportfolio.core.status import DEFAULT_METHOD, Status
from moportfolio.core.text import format_count, format_truncated_list
from moportfolio.core.workers import get_core_count
from moportfolio.formats.policy_file import Policy
from moportfolio.routing.fleet import diagnosis
from moportfolio.routing.fleet.plan import FleetPlan, UnservedStop
from moportfolio.routing.fleet.problem import FleetProblem, build_fleet_problem
from moportfolio.routing.fleet.search import search_routes
from moportfolio.routing.loading import convert_to_roads
from moportfolio.routing.ordering import PolicySource, load_policy, order_stops
from moportfolio.routing.paths import TRACING_SHARE, ShortestPaths
from moportfolio.routing.roads import Node
from moportfolio.routing.routes import build_verified_route
from moportfolio.routing.solver import RoadsSource
from moportfolio.routing.stops import Load, Stop

MAX_PATHS_OVERRUN = 20  # seconds past the time limit, since there is no plan without the paths
_MAX_NAMED_STOPS = 12


def route_fleet(
    roads: RoadsSource,
    start: Node,
    stops: Iterable[Stop | Node],
    vehicles: int = 1,
    capacity: Load | None = None,
    closed: bool = False,
    *,
    end: Node | None = None,
    depart: float | str | None = None,
    method: str = DEFAULT_METHOD,
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    policy: PolicySource = None,
    threads: int | None = None,
) -> FleetPlan:
    """Find routes of least total length that serve the stops within capacities and time windows.

    Args:
        roads: `Roads`, a networkx graph, or the path of a network file.
        start: The depot's node.
        stops: From `read_stops`, or built as `Stop(node, demand=3, latest=600)`. A stop at the
            depot without a demand gives the depot's opening hours and loading time.
        vehicles: The most vehicles to use.
        capacity: Of each vehicle. Default: unlimited.
        closed: Whether routes return to `start`.
        end: The node at which routes finish. Default: their last stop.
        depart: The earliest departure: a number, or a clock time such as "07:30".
        method: As in `route`. It applies to one vehicle without time windows, as does `policy`.
        time_limit: In seconds. At the limit, or on Ctrl-C, the best plan so far is returned.
        seed: Seeds the random choices.
        policy: As in `route`.
        threads: The most threads for the shortest paths. Default: every core.
    """
    threads = get_core_count() if threads is None else threads
    options = SolveOptions(method, time_limit=time_limit, seed=seed, threads=threads)
    policy, roads = load_policy(policy), convert_to_roads(roads)
    problem = build_fleet_problem(roads, start, stops, vehicles, capacity, closed, end, depart)
    deadline = Deadline(time_limit)
    with deadline.catch_interrupt():
        servable, impossible = diagnosis.split_servable_stops(problem)
        problem = problem._replace(stops=servable)
        shortfall = diagnosis.describe_capacity_shortfall(problem)
        plan = _run_stages(problem, not shortfall, policy, options, deadline)
    plan = replace(plan, interrupted=deadline.interrupted)
    if unserved := (*impossible, *plan.unserved):
        status = Status.INFEASIBLE if impossible or shortfall else Status.UNKNOWN
        conflict = _format_conflict(unserved)
        return replace(plan, status=status, bound=None, unserved=unserved, conflict=conflict)
    return plan


def _run_stages(
    problem: FleetProblem,
    can_serve_all: bool,
    policy: Policy,
    options: SolveOptions,
    deadline: Deadline,
) -> FleetPlan:
    roads, stops, vehicle, vehicle_count, has_clock_times = problem
    plan = FleetPlan(
        roads=roads,
        status=Status.PARTIAL,
        closed=vehicle.end == vehicle.start,
        end=None if vehicle.end is None else roads.nodes[vehicle.end],
        length=0.0,
        vehicles=vehicle_count,
        capacity=vehicle.capacity,
        has_clock_times=has_clock_times,
    )
    if not stops:
        return plan
    stopwatch = Stopwatch()
    terminals = np.array([vehicle.start, *(roads.node_indices[stop.node] for stop in stops)])
    paths = ShortestPaths(roads, terminals, vehicle.end, problem.has_time_constraints)
    matrices = paths.compute_matrices(deadline, options.threads, MAX_PATHS_OVERRUN)
    stages = [Stage("paths", stopwatch.measure_lap(), None)]
    if matrices is None:
        unserved = tuple(map(diagnosis.create_timeout_entry, stops))
        return replace(plan, unserved=unserved, stages=tuple(stages))
    deadline.reserve = TRACING_SHARE * stages[0].seconds
    lengths, durations = matrices
    ordering = None
    if (
        vehicle_count == 1
        and can_serve_all
        and durations is None
        and not (vehicle.capacity and any(stop.pickup for stop in stops))
        and np.isfinite(np.minimum(lengths, lengths.T)).all()
    ):
        ordering = order_stops(lengths, vehicle.end is not None, policy, options, deadline)
        stages += ordering.stages
        orders = [(ordering.order[1:] - 1).tolist()]
    else:
        if vehicle.end is None:
            for matrix in (lengths,) if durations is None else (lengths, durations):
                matrix[:, 0] = 0
        orders = search_routes(problem, matrices, can_serve_all, options.seed, deadline)
    search_seconds = stopwatch.measure_lap()

    routed = [index for order in orders for index in order]
    if len(set(routed)) < len(routed) or len(orders) > vehicle_count:
        raise RuntimeError("Plan verification failed: a stop or a vehicle is used twice.")
    routes = [
        build_verified_route(
            roads,
            vehicle,
            [stops[index] for index in order],
            paths.trace_legs([0, *(index + 1 for index in order)], lengths),
        )
        for order in sorted(orders, key=min)
    ]
    length = math.fsum(route.length for route in routes)
    if ordering is None:
        stages.append(Stage("search", search_seconds, length))
    status, bound = ordering.assess_length(length) if ordering else (Status.PARTIAL, None)
    travel_times = np.broadcast_to(0, lengths.shape) if durations is None else durations
    unserved = tuple(
        diagnosis.diagnose_unrouted_stop(
            problem,
            stops[index],
            travel_times[0, index + 1],
            travel_times[index + 1, 0],
            len(routes),
        )
        for index in sorted(set(range(len(stops))).difference(routed))
    )
    return replace(
        plan,
        status=status,
        routes=tuple(routes),
        length=length,
        bound=bound,
        unserved=unserved,
        stages=tuple(stages),
    )


def _format_conflict(unserved: tuple[UnservedStop, ...]) -> str:
    labels = [f"{entry.stop.format_label()} ({entry.cause})" for entry in unserved]
    listed = format_truncated_list(labels, _MAX_NAMED_STOPS, "; ")
    return f"No route serves {format_count(len(unserved), 'stop')}: {listed}."
