"""Routes one vehicle through its stops."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

import numpy as np
lazy import networkx

from moportfolio.core.deadline import Deadline
from moportfolio.core.errors import InputError
from moportfolio.core.options import DEFAULT_TIME_LIMIT, SolveOptions
from moportfolio.core.stages import Stage, Stopwatch
from moportfolio.core.status import DEFAULT_METHOD, Status
from moportfolio.core.workers import get_core_count
from moportfolio.formats.policy_file import Policy
from moportfolio.routing.loading import convert_to_roads
from moportfolio.routing.ordering import PolicySource, load_policy, order_stops
from moportfolio.routing.paths import TRACING_SHARE, ShortestPaths
from moportfolio.routing.roads import Node, Roads
from moportfolio.routing.stops import find_conflict, resolve_end, validate_stop_count
from moportfolio.routing.walk import Walk, build_verified_walk

type RoadsSource = Roads | networkx.Graph | str | PathLike[str]


def route(
    roads: RoadsSource,
    start: Node,
    stops: Iterable[Node] | None = None,
    closed: bool = False,
    method: str = DEFAULT_METHOD,
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    policy: PolicySource = None,
    *,
    end: Node | None = None,
    threads: int | None = None,
) -> Walk:
    """Find the shortest walk that reaches every stop.

    Args:
        roads: `Roads`, a networkx graph, or the path of a network file.
        start: The node at which the walk starts.
        stops: The nodes to reach. Default: every node.
        closed: Whether the walk returns to `start`.
        method: The last stage to run: "agent", "search" or "exact".
        time_limit: In seconds. At the limit, or on Ctrl-C, the best walk so far is returned.
        seed: Seeds the random choices.
        policy: A policy or its file. Default: the shipped one.
        end: The node at which the walk finishes. Default: its last stop.
        threads: The most threads for the shortest paths. Default: every core.
    """
    threads = get_core_count() if threads is None else threads
    options = SolveOptions(method, time_limit=time_limit, seed=seed, threads=threads)
    policy, roads = load_policy(policy), convert_to_roads(roads)
    stop_indices = _find_stop_indices(roads, start, stops)
    end_index = resolve_end(roads, start, bool(closed), end)
    deadline = Deadline(time_limit)
    with deadline.catch_interrupt():
        walk = _run_stages(roads, stop_indices, end_index, policy, options, deadline)
    return replace(walk, interrupted=deadline.interrupted)


def _find_stop_indices(roads: Roads, start: Node, stops: Iterable[Node] | None) -> np.ndarray:
    """Return the index of each distinct stop: the start, then the rest in the network's order."""
    if isinstance(stops, str | bytes) or not isinstance(stops, Iterable | None):
        raise InputError('The stops must be a list of nodes, such as ["12", "40"].')
    start_index = roads.get_node_index(start, "start")
    nodes = roads.nodes if stops is None else stops
    others = {roads.get_node_index(node, "stop") for node in nodes} - {start_index}
    cause = "With no stops given, every node is a stop. " if stops is None else ""
    validate_stop_count(len(others) + 1, cause)
    return np.array([start_index, *sorted(others)])


def _run_stages(
    roads: Roads,
    stops: np.ndarray,
    end: int | None,
    policy: Policy,
    options: SolveOptions,
    deadline: Deadline,
) -> Walk:
    stopwatch = Stopwatch()
    empty = Walk(
        roads=roads,
        status=Status.UNKNOWN,
        closed=end == int(stops[0]),
        end=None if end is None else roads.nodes[end],
    )
    if conflict := find_conflict(roads, roads.build_graph(), stops, end):
        return replace(empty, status=Status.INFEASIBLE, conflict=conflict)
    paths = ShortestPaths(roads, stops, end)
    matrices = paths.compute_matrices(deadline, options.threads)
    paths_stage = Stage("paths", stopwatch.measure_lap(), None)
    if matrices is None:
        return replace(empty, stages=(paths_stage,))
    deadline.reserve = TRACING_SHARE * paths_stage.seconds
    ordering = order_stops(matrices.lengths, end is not None, policy, options, deadline)
    legs = paths.trace_legs(ordering.order, matrices.lengths)
    walk = build_verified_walk(roads, stops, end, np.concatenate([np.empty(0, np.int64), *legs]))
    status, bound = ordering.assess_length(walk.routes[0].length)
    return replace(walk, status=status, bound=bound, stages=(paths_stage, *ordering.stages))
