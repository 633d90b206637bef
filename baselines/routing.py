"""Baselines that order stops, given the shortest paths between them.

Each returns an order that starts with stop 0. Every stop must be reachable from every other.
"""

from importlib.util import find_spec
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
import pyvrp
from pyvrp.stop import MaxRuntime

_COST_UNITS = 10**7  # in the longest distance, since the solvers take integers


def construct_nearest_neighbour_order(distances: np.ndarray, closed: bool) -> np.ndarray:
    order, is_unvisited = [0], np.arange(len(distances)) > 0
    while is_unvisited.any():
        order.append(int(np.where(is_unvisited, distances[order[-1]], np.inf).argmin()))
        is_unvisited[order[-1]] = False
    return np.array(order)


def run_christofides(distances: np.ndarray, closed: bool) -> np.ndarray:
    """networkx's round trip on the mean of both directions, driven the shorter way round."""
    graph = nx.complete_graph(len(distances))
    for source, target, edge in graph.edges(data=True):
        edge["weight"] = float(distances[source, target] + distances[target, source]) / 2
    cycle = np.array(nx.approximation.christofides(graph)[:-1])
    forward = np.roll(cycle, -cycle.argmin())
    orders, costs = np.array([forward, np.roll(forward[::-1], 1)]), _scale_costs(distances, closed)
    return np.asarray(orders[costs[orders, np.roll(orders, -1, axis=1)].sum(axis=1).argmin()])


def run_or_tools(distances: np.ndarray, closed: bool, seconds: float) -> np.ndarray:
    """OR-Tools' routing solver: the cheapest arc first, then guided local search."""
    manager, model = _create_or_tools_model(_scale_costs(distances, closed), 1)
    # With no solution in time the order stays short, and counts as incomplete.
    return np.array([0, *chain(*_solve_or_tools_model(manager, model, seconds))])


def run_or_tools_fleet(
    distances: np.ndarray,
    durations: np.ndarray,
    demands: list[int],
    windows: list[tuple[int, int]],
    vehicle_count: int,
    capacity: int,
    seconds: float,
) -> list[list[int]]:
    """Return OR-Tools' round trips from stop 0, or none if it finds no plan in time.

    `durations`, in integers, include the service at each leg's origin. `windows[0]` is the depot's.
    """
    manager, model = _create_or_tools_model(_scale_costs(distances, True), vehicle_count)
    load_index = _call_method(model, "register_unary_transit_vector", demands)
    _call_method(model, "add_dimension", load_index, 0, capacity, True, "load")
    horizon = windows[0][1]
    duration_index = _call_method(model, "register_transit_matrix", durations.tolist())
    _call_method(model, "add_dimension", duration_index, horizon, horizon, False, "time")
    clock = _call_method(model, "get_dimension_or_die", "time")
    for stop, window in enumerate(windows[1:], 1):
        arrival = _call_method(clock, "cumul_var", _call_method(manager, "node_to_index", stop))
        _call_method(arrival, "set_range", *window)
    return _solve_or_tools_model(manager, model, seconds, "PARALLEL_CHEAPEST_INSERTION")


def _import_or_tools() -> tuple[Any, Any, Any, Any]:
    """Return the manager class, the model class, the default parameters and the enums module.

    Python 3.14 gets OR-Tools 9, and 3.15 gets 10, which moved and renamed the routing interface.
    """
    if find_spec("ortools.routing"):
        from ortools.routing import enums_pb2
        from ortools.routing.python import routing

        parameters = routing.default_routing_search_parameters()
        return routing.IndexManager, routing.Model, parameters, enums_pb2
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    parameters = pywrapcp.DefaultRoutingSearchParameters()
    return pywrapcp.RoutingIndexManager, pywrapcp.RoutingModel, parameters, routing_enums_pb2


def _call_method(owner: Any, name: str, *arguments: Any) -> Any:
    """Call a method by its OR-Tools 10 `name`, which is in Pascal case in OR-Tools 9."""
    method = getattr(owner, name, None) or getattr(owner, name.title().replace("_", ""))
    return method(*arguments)


def _create_or_tools_model(costs: np.ndarray, vehicle_count: int) -> tuple[Any, Any]:
    manager_class, model_class, _, _ = _import_or_tools()
    manager = manager_class(len(costs), vehicle_count, 0)
    model = model_class(manager)
    cost_index = _call_method(model, "register_transit_matrix", costs.tolist())
    _call_method(model, "set_arc_cost_evaluator_of_all_vehicles", cost_index)
    return manager, model


def _solve_or_tools_model(
    manager: Any, model: Any, seconds: float, first_solution: str = "PATH_CHEAPEST_ARC"
) -> list[list[int]]:
    _, _, parameters, enums = _import_or_tools()
    parameters.first_solution_strategy = getattr(enums.FirstSolutionStrategy, first_solution)
    parameters.local_search_metaheuristic = enums.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    parameters.time_limit.FromMilliseconds(round(1000 * seconds))
    solution = _call_method(model, "solve_with_parameters", parameters)

    def get_successor(index: int) -> Any:
        return _call_method(solution, "value", _call_method(model, "next_var", index))

    routes = []
    for vehicle in range(model.vehicles()) if solution else ():
        route, index = [], _call_method(model, "start", vehicle)
        while not _call_method(model, "is_end", index := get_successor(index)):
            route.append(_call_method(manager, "index_to_node", index))
        routes.append(route)
    return [route for route in routes if route]


def run_pyvrp(distances: np.ndarray, closed: bool, seconds: float, seed: int) -> np.ndarray:
    """PyVRP with its default settings and its own first tour."""
    costs: Any = _scale_costs(distances, closed)  # PyVRP's stubs misstate the matrix's type
    data = pyvrp.ProblemData(
        [pyvrp.Location(0, 0)] * len(costs),
        [pyvrp.Client(stop) for stop in range(1, len(costs))],
        [pyvrp.Depot(0)],
        [pyvrp.VehicleType()],
        [costs],
        [np.zeros_like(costs)],
    )
    (route,) = pyvrp.solve(data, MaxRuntime(seconds), seed, collect_stats=False).best.routes()
    return np.array([0, *(visit.idx + 1 for visit in route if visit.is_client())])


def _scale_costs(distances: np.ndarray, closed: bool) -> np.ndarray:
    """An open walk is a round trip whose last leg is free."""
    costs = np.rint(distances * (_COST_UNITS / (distances.max() or 1))).astype(np.int64)
    costs[:, 0] *= closed
    return np.asarray(costs)
