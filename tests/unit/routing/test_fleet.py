"""Fleet plans against brute force, their diagnoses, and the verification of routes."""

from decimal import Decimal

import networkx as nx
import numpy as np
import pytest

from moportfolio import InputError
from moportfolio.routing import Roads, Stop, read_cvrplib, route_fleet
from moportfolio.routing.fleet import solver
from moportfolio.routing.routes import Vehicle, build_verified_route
from tests.support.routing_reference import check_route, solve_fleet


def generate_case(seed):
    """One-way streets, parallel arcs, ties, shared nodes, and often too small a fleet."""
    rng, graph = np.random.default_rng(seed), nx.MultiDiGraph()
    nodes = list(map(str, range(9)))
    # Without the last arc of the ring, some pairs of stops have a path in one direction only.
    ring = [(node, (node + 1) % 9) for node in range(8 if seed % 5 == 0 else 9)]
    for tail, head in ring + rng.integers(9, size=(rng.integers(3, 16), 2)).tolist():
        length = int(rng.integers(6)) if seed % 2 else rng.random() * 6
        graph.add_edge(nodes[tail], nodes[head], length=length, travel_time=int(rng.integers(1, 6)))
    stops = []
    for row in range(1, rng.integers(3, 8)):
        demand = Decimal(int(rng.integers(1, 7))) / 10
        stop = Stop(nodes[rng.integers(1, 9)], row, demand=demand, service=int(rng.integers(3)))
        if seed % 3 and rng.random() < 0.8:
            earliest = int(rng.integers(30))
            stop = stop._replace(earliest=earliest, latest=earliest + int(rng.integers(15)))
        stops.append(stop)
    end = (None, "0", "8")[rng.integers(3)]
    return graph, end, stops, int(rng.integers(1, 5)), Decimal(int(rng.integers(5, 20))) / 10


@pytest.mark.parametrize("seed", range(24))
def test_plans_match_brute_force(seed):
    graph, end, stops, vehicle_count, capacity = generate_case(seed)
    served_count, length = solve_fleet(graph, "0", end, stops, vehicle_count, capacity)
    plan = route_fleet(graph, "0", stops, vehicle_count, capacity, end=end, time_limit=600)
    result = plan.to_dict()
    assert len(stops) - len(result["unserved"]) == served_count
    assert result["length"] == pytest.approx(length)
    assert len(result["routes"]) <= vehicle_count
    rows = [row for route in result["routes"] for row in route["rows"]]
    rows += [entry["row"] for entry in result["unserved_causes"]]
    assert sorted(rows) == [stop.row for stop in stops]
    for route in result["routes"]:
        check_route(graph, route, {stop.row: stop for stop in stops}, "0", end, float(capacity))
    assert bool(plan.status.exit_code) == (served_count < len(stops))
    assert all(entry.cause != "time limit" for entry in plan.unserved)
    if plan.status == "complete":
        assert vehicle_count == 1 and not any(stop.has_window for stop in stops)


def create_star():
    """Two-way spokes of 100 s to a, b and c, and a one-way arc each to "sink" and from "source"."""
    graph = nx.DiGraph()
    for tail, head in [("depot", "sink"), ("source", "depot")]:
        graph.add_edge(tail, head, length=1, travel_time=100)
    for node in "abc":
        graph.add_edges_from([("depot", node), (node, "depot")], length=1, travel_time=100)
    return Roads.from_networkx(graph)


@pytest.mark.parametrize(
    ("stop", "cause", "explanation"),
    [
        (Stop("b", demand=11), "too heavy", "demand of 11 exceeds the capacity of 10"),
        (Stop("source"), "unreachable", 'from "depot" to "source"'),
        (Stop("sink"), "unreachable", 'from "sink" to "depot"'),
        (Stop("b", latest=99), "window too early", "closes at 99, and a vehicle arrives at 100"),
        (
            Stop("b", earliest=950),
            "finish too late",
            "closes at 1,000, and its route finishes at 1,050",
        ),
    ],
)
def test_fleet_names_impossible_stop_and_serves_others(stop, cause, explanation):
    stops = [Stop("depot", latest=1000), Stop("a", demand=10, latest=100), stop]
    plan = route_fleet(create_star(), "depot", stops, 2, 10, closed=True)
    (entry,) = plan.unserved
    assert (plan.status, entry.stop, entry.cause) == ("infeasible", stop, cause)
    assert explanation in entry.explanation
    assert [route.stops for route in plan.routes] == [("a",)]


@pytest.mark.parametrize(
    ("fields", "status", "explanation"),
    [
        ({"demand": 6}, "infeasible", "18 in total, need at least 3 vehicles of capacity 10"),
        ({"demand": 1, "latest": 100}, "unknown", "the fleet is probably too small"),
    ],
)
def test_fleet_reports_insufficient_vehicles(fields, status, explanation):
    plan = route_fleet(create_star(), "depot", [Stop(node, **fields) for node in "abc"], 2, 10)
    (entry,) = plan.unserved
    assert (plan.status, entry.cause, len(plan.routes)) == (status, "fleet too small", 2)
    assert explanation in entry.explanation


def test_fleet_accepts_window_met_only_by_quickest_path():
    graph = nx.MultiDiGraph()
    graph.add_edge("depot", "a", length=1, travel_time=100)
    graph.add_edge("depot", "a", length=2, travel_time=10)
    stops = [Stop("a", latest=50)]
    plan = route_fleet(graph, "depot", stops)
    assert plan.status == "unknown" and "--weight travel_time" in plan.unserved[0].explanation
    quickest = route_fleet(Roads.from_networkx(graph, weight="travel_time"), "depot", stops)
    assert (quickest.length, quickest.routes[0].service_starts) == (10, (10,))


def test_decimal_demands_and_point_windows_fit_exactly():
    stops = [
        Stop("a", demand=0.1, earliest=500.123456789, latest=500.123456789),
        Stop("b", demand=0.2),
    ]
    (route,) = route_fleet(create_star(), "depot", stops, 1, 0.3).routes
    assert route.load == 0.3 and 500.123456789 in route.service_starts


def test_fleet_proves_single_vehicle_without_windows():
    stops = [Stop(node, demand=3) for node in "abc"]
    plan = route_fleet(create_star(), "depot", stops, 1, 9, closed=True)
    assert (plan.status, plan.length, plan.bound, plan.routes[0].load) == ("complete", 6, 6, 9)


@pytest.mark.parametrize(
    ("stops", "depart", "departure"),
    [
        ([Stop("a")], "07:30", 27_000),
        ([Stop("a", earliest=36_000, has_clock_times=True)], "07:30", 35_900),
        ([Stop("a", latest=40_000, has_clock_times=True)], None, 28_700),
        ([Stop("a", latest=20_000, has_clock_times=True)], None, 19_900),
        ([Stop("depot", earliest=600, service=60), Stop("a")], None, 660),
    ],
)
def test_departure_time(stops, depart, departure):
    (route,) = route_fleet(create_star(), "depot", stops, depart=depart).routes
    assert (route.departure, route.service_starts) == (departure, (departure + 100,))


def test_paths_may_overrun_short_time_limit(monkeypatch):
    graph = nx.Graph()
    nx.add_path(graph, range(10_000), length=1)
    arguments = Roads.from_networkx(graph), 0, range(1, 30), 2
    assert not route_fleet(*arguments, time_limit=1e-9).unserved
    monkeypatch.setattr(solver, "MAX_PATHS_OVERRUN", 0)
    plan = route_fleet(*arguments, time_limit=1e-9)
    assert (plan.status, [entry.cause for entry in plan.unserved]) == (
        "unknown",
        ["time limit"] * 29,
    )


def test_expired_time_limit_still_accounts_for_every_stop():
    graph, end, stops, _, capacity = generate_case(1)
    plan = route_fleet(graph, "0", stops, 2, capacity, end=end, time_limit=1e-9)
    assert plan.routes
    assert sum(len(route.stops) for route in plan.routes) + len(plan.unserved) == len(stops)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vehicles": 0}, "vehicles must be"),
        ({"capacity": -1}, "--capacity must be"),
        ({"capacity": 5}, "--capacity needs demands"),
        ({"stops": [Stop("a", demand=float("nan"))]}, 'stop "a": demand must be'),
        ({"stops": [Stop("a", earliest=2, latest=1)]}, "is after latest"),
        ({"depart": "soon"}, '--depart: "soon" is not a time'),
        ({"closed": True, "end": "b"}, "--return and --end"),
    ],
)
def test_invalid_arguments(options, message):
    with pytest.raises(InputError, match=message):
        route_fleet(create_star(), "depot", **{"stops": ["a"]} | options)


@pytest.mark.parametrize(
    ("stop", "legs", "vehicle", "message"),
    [
        (Stop("b"), [[1]], Vehicle(0, None), "do not share a node"),
        (Stop("c"), [[0]], Vehicle(0, None), "do not end at"),
        (Stop("b"), [[0], []], Vehicle(0, 2), "do not end at"),
        (Stop("b", demand=2), [[0]], Vehicle(0, None, 1), "exceeds capacity"),
        (Stop("b", latest=4.999), [[0]], Vehicle(0, None), "starts at 5"),
        (Stop("b", service=1), [[0], [1]], Vehicle(0, 2, latest_finish=10), "finishes at 11"),
    ],
)
def test_verification_rejects_each_violation(stop, legs, vehicle, message):
    graph = nx.DiGraph()
    nx.add_path(graph, "abc", length=1, travel_time=5)
    with pytest.raises(RuntimeError, match=message):
        build_verified_route(
            Roads.from_networkx(graph), vehicle, [stop], [np.array(leg, int) for leg in legs]
        )


CVRPLIB = """NAME : line
TYPE : CVRP
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 5
NODE_COORD_SECTION
1 1.4 0
2 0 0
3 2.8 0
DEMAND_SECTION
1 3
2 0
3 3
DEPOT_SECTION
2
-1
EOF
"""


def test_cvrplib_uses_its_own_depot_and_rounded_direct_distances(tmp_path):
    path = tmp_path / "line.vrp"
    path.write_text(CVRPLIB, newline="\r\n")
    plan = route_fleet(*read_cvrplib(path))
    # Node 3 is at distance 3, although the rounded path through node 1 has length 2.
    assert [(route.walk, route.length) for route in plan.routes] == [
        (("2", "1", "2"), 2),
        (("2", "3", "2"), 6),
    ]
    windows = "TIME_WINDOW_SECTION\n1 7 9\n2 0 99\n3 0 0\nDEPOT_SECTION"
    path.write_text(CVRPLIB.replace("DEPOT_SECTION", windows))
    plan = route_fleet(*read_cvrplib(path))
    assert (plan.routes[0].service_starts, plan.unserved[0].cause) == ((7,), "window too early")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("CAPACITY : 5", "CAPACITY : 5\nDISTANCE : 4", '"DISTANCE" is not supported'),
        ("CAPACITY : 5", "", "CAPACITY is missing"),
        ("1 3\n2 0", "2 0\n1 3", "DEMAND_SECTION must list the nodes 1 to 3 in order"),
        ("3 3\n", "3 -3\n", "DEMAND is missing or invalid"),
        ("EUC_2D", "GEO", 'EDGE_WEIGHT_TYPE is "GEO"'),
        ("2\n-1", "1\n2\n-1", "DEPOT is missing or invalid"),
        ("DIMENSION : 3", "DIMENSION : 1000000", "DIMENSION must be from 1 to 5,000"),
        ("NAME : line", "hello", "not a valid CVRPLIB file"),
    ],
)
def test_invalid_cvrplib_files(tmp_path, old, new, message):
    (tmp_path / "a.vrp").write_text(CVRPLIB.replace(old, new))
    with pytest.raises(InputError, match=f"a.vrp: {message}"):
        read_cvrplib(tmp_path / "a.vrp")
