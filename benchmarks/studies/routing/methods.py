"""The methods of the routing study, each from a network to a walk, and their verification."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moportfolio.baselines import routing as baselines
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.core import extras
from moportfolio.core.deadline import Deadline
from moportfolio.core.status import Status
from moportfolio.formats.policy_file import Policy, read_policy
from moportfolio.routing.agent import published, rollout
from moportfolio.routing.generator import RandomRoads
from moportfolio.routing.paths import ShortestPaths
from moportfolio.routing.roads import Roads
from moportfolio.routing.solver import route


class Case(NamedTuple):
    roads: Roads
    stops: np.ndarray  # the first is the start
    closed: bool
    seed: int
    generated: RandomRoads | None = None


class Solution(NamedTuple):
    nodes: list[int]  # every node passed
    is_proven: bool = False


Method = Callable[[Case], Solution]


class TimeLimits(NamedTuple):
    """In seconds. `route` may end early; the other two always use their limit."""

    route: float
    or_tools: float
    pyvrp: float


def build_methods(
    policy: Policy, limits: TimeLimits, generated_nodes: int | None
) -> dict[str, Method]:
    """The published actor runs where one was trained for the size, and OR-Tools if installed."""
    methods: dict[str, Method] = {}
    if file := find_study_policies(f"routing-published-{generated_nodes}").get(0):
        actor = read_policy(
            file, published.KIND, lambda settings: published.get_parameter_shapes(settings["nodes"])
        )
        methods["published actor"] = partial(_run_published_actor, actor)
    greedy = partial(
        rollout.construct_order, parameters=policy.parameters, deadline=Deadline(math.inf)
    )
    methods["one rollout"] = partial(_trace_order, partial(greedy, rollout_count=1))
    for name in ("agent", "search", "exact"):
        methods[name] = partial(run_route, name, limits.route, policy)
    methods["nearest"] = partial(_trace_order, baselines.construct_nearest_neighbour_order)
    methods["Christofides"] = partial(_trace_order, baselines.run_christofides)
    if not extras.describe_missing_module("ortools"):
        methods["OR-Tools"] = partial(
            _trace_order, partial(baselines.run_or_tools, seconds=limits.or_tools)
        )
    methods["PyVRP"] = lambda case: _trace_order(
        partial(baselines.run_pyvrp, seconds=limits.pyvrp, seed=case.seed), case
    )
    return methods


def run_route(method: str, seconds: float, policy: Policy, case: Case) -> Solution:
    start, *stops = (case.roads.nodes[stop] for stop in case.stops)
    walk = route(
        case.roads, start, stops, case.closed, method, seconds, case.seed, policy, threads=1
    )
    return Solution(
        [case.roads.node_indices[node] for node in walk.walk], walk.status is Status.COMPLETE
    )


def _trace_order(order_stops: Callable[[np.ndarray, bool], np.ndarray], case: Case) -> Solution:
    end = int(case.stops[0]) if case.closed else None
    paths = ShortestPaths(case.roads, case.stops, end)
    matrices = paths.compute_matrices(Deadline(math.inf))
    assert matrices is not None
    legs = paths.trace_legs(order_stops(matrices.lengths, case.closed), matrices.lengths)
    arcs = np.concatenate([np.empty(0, np.int64), *legs])
    return Solution([int(case.stops[0]), *case.roads.heads[arcs].tolist()])


class _RecordingEnvironment(published.PublishedEnvironment):
    def __init__(self, graph: RandomRoads) -> None:
        super().__init__([graph])
        self.path = [0]

    def apply_actions(self, nodes: np.ndarray) -> None:
        self.path.append(int(nodes[0]))
        super().apply_actions(nodes)


def _run_published_actor(actor: Policy, case: Case) -> Solution:
    assert case.generated is not None
    environment = _RecordingEnvironment(case.generated)
    published.run_episodes(environment, actor.parameters, np.random.default_rng(case.seed))
    return Solution(environment.path)


def compute_verified_length(case: Case, nodes: list[int]) -> float | None:
    """Return the length, of an open walk only to its last new stop. None if it is incomplete.

    A step along no street, or against a one-way street, raises RuntimeError.
    """
    roads, arc_lengths = case.roads, dict[tuple[int, int], float]()
    endpoints = zip(roads.tails.tolist(), roads.heads.tolist(), strict=True)
    for step, length in zip(endpoints, roads.lengths.tolist(), strict=True):
        arc_lengths[step] = min(length, arc_lengths.get(step, math.inf))
    if not arc_lengths.keys() >= set(pairwise(nodes)) or (nodes and nodes[0] != case.stops[0]):
        raise RuntimeError("A method returned a walk that leaves the streets or the start.")
    stops = set(case.stops.tolist())
    if not stops <= set(nodes) or (case.closed and nodes[-1] != nodes[0]):
        return None
    if not case.closed:
        nodes = nodes[: max(map(nodes.index, stops)) + 1]
    return math.fsum(arc_lengths[step] for step in pairwise(nodes))
