"""Reference implementations for routing, on networkx graphs. They share no code with the solver."""

import math
from itertools import combinations, pairwise, permutations

import networkx as nx


def compute_legs(graph):
    """Map each pair of nodes to the least (length, travel_time), by Floyd-Warshall."""
    legs = {
        (tail, head): (0, 0) if tail == head else (math.inf,) * 2
        for tail in graph
        for head in graph
    }
    for tail, head, data in graph.edges.data():
        legs[tail, head] = min(legs[tail, head], (data["length"], data["travel_time"]))
    for middle in graph:
        for tail, head in legs:
            first, second = legs[tail, middle], legs[middle, head]
            legs[tail, head] = min(legs[tail, head], (first[0] + second[0], first[1] + second[1]))
    return legs


def evaluate_order(legs, start, end, order, capacity):
    """Return the length of one vehicle's route, or infinity if it is infeasible."""
    node, length, clock = start, 0, 0
    for stop in order:
        leg_length, leg_time = legs[node, stop.node]
        node, length = stop.node, length + leg_length
        clock = max(clock + leg_time, stop.earliest or 0)
        if stop.latest is not None and clock > stop.latest:
            return math.inf
        clock += stop.service or 0
    if sum(stop.demand for stop in order) > capacity:
        return math.inf
    return length + (0 if end is None else legs[node, end][0])


def solve_fleet(graph, start, end, stops, vehicle_count, capacity):
    """Return the most stops that the fleet can serve, and the least length that serves so many."""
    legs, route_lengths = compute_legs(graph), {frozenset(): 0}
    for size in range(1, len(stops) + 1):
        for subset in combinations(range(len(stops)), size):
            orders = permutations(stops[index] for index in subset)
            length = min(evaluate_order(legs, start, end, order, capacity) for order in orders)
            if length < math.inf:
                route_lengths[frozenset(subset)] = length
    plans = {frozenset(): 0}
    for _ in range(vehicle_count):
        for served, length in list(plans.items()):
            for subset, route_length in route_lengths.items():
                if served.isdisjoint(subset):
                    union = served | subset
                    plans[union] = min(plans.get(union, math.inf), length + route_length)
    served = min(plans, key=lambda served: (-len(served), plans[served]))
    return len(served), plans[served]


def check_route(graph, route, stops_by_row, start, end, capacity):
    """Assert that a route, as JSON, can be driven with the times that it states."""
    walk, stops = route["walk"], [stops_by_row[row] for row in route["rows"]]
    assert walk[0] == start and walk[-1] == (stops[-1].node if end is None else end)
    assert route["stops"] == [stop.node for stop in stops]
    assert math.isclose(route["length"], nx.path_weight(graph, walk, "length"), abs_tol=1e-9)
    assert route["load"] == float(sum(stop.demand for stop in stops)) <= capacity
    steps = iter(pairwise(walk))
    node, clock = start, route["departure"]
    assert clock >= 0
    for stop, service_start in zip(stops, route["service_starts"], strict=True):
        while node != stop.node:
            tail, node = next(steps)
            parallel = graph[tail][node].values()
            clock += min((data["length"], data["travel_time"]) for data in parallel)[1]
        assert math.isclose(service_start, max(clock, stop.earliest or 0), abs_tol=1e-9)
        assert stop.latest is None or service_start <= stop.latest
        clock = service_start + (stop.service or 0)
