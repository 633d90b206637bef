"""Time windows, service times and pickups as dispatchers type them."""

import itertools
import json
import random

import networkx as nx
import numpy as np
import pytest

from moportfolio import InputError, routing
from moportfolio.formats.graph.tsplib_matrix import MATRIX_LAYOUTS

HOUR = 3600


def create_line(node_count=4, seconds=600):
    graph = nx.path_graph(map(str, range(node_count)))
    nx.set_edge_attributes(graph, 1000, "length")
    nx.set_edge_attributes(graph, seconds, "travel_time")
    return routing.Roads.from_networkx(graph)


@pytest.mark.parametrize(
    ("text", "expected_hours"),
    [
        ("node,from,to\n1,13.00,15.30", [(13, 15.5)]),
        ("node,window\n1,13.00-15.00", [(13, 15)]),
        ("node,window\n1,13-15\n2,9 - 11", [(13, 15), (9, 11)]),
        ("node,earliest,latest\n1,9,11", [(9, 11)]),
        ("node,window\n1,1-3pm\n2,11-1 pm\n3,9am-2", [(13, 15), (11, 13), (9, 14)]),
        (
            "node,window\n1,before 10:00\n2,after 14:00\n3,any time",
            [(None, 10), (14, None), (None,) * 2],
        ),
        ("node,window\n1,22:00-02:00", [(22, 26)]),
        ("node,window\n1,2027-02-24 19:00 - 2027-02-25 04:00", [(19, 28)]),
        ("node,earliest,latest\n1,01/02/2027 23:00,02/02/2027 01:00", [(23, 25)]),
        ("node,earliest,latest\n1,2027-02-24 22:00,2027-02-25", [(22, 24)]),
    ],
)
def test_read_stops_parses_each_spelling_of_window(save_text, text, expected_hours):
    stops = routing.read_stops(save_text(text), create_line(), "0")
    hours = [tuple(x and x / HOUR for x in (stop.earliest, stop.latest)) for stop in stops]
    assert (hours, stops[0].has_clock_times) == (expected_hours, True)


@pytest.mark.parametrize(
    ("text", "role", "field", "expected"),
    [
        ("node,latest,Service time\n1,09:00,45", "Service time=service (min)", "service", 2700),
        ("node,On site\n1,10 min", "On site=service (min)", "service", 600),
        ("node,Gross (kg)\n1,12", "Gross (kg)=demand", "demand", 12),
        ("node,Wanted\n1,09:00-10:00\n2,08:00-09:00\n3,", "Wanted=window", "latest", 10 * HOUR),
    ],
)
def test_read_stops_asks_for_role_of_unclear_column(save_text, text, role, field, expected):
    with pytest.raises(InputError, match="--role"):
        routing.read_stops(save_text(text), create_line(), "0")
    stops = routing.read_stops(save_text(text), create_line(), "0", role=role)
    assert getattr(stops[0], field) == expected


def test_early_hours_follow_evening_departure(save_text):
    path, roads = save_text("node,earliest,latest\n1,00:30,01:30\n2,23:00,23:30"), create_line()
    stops = routing.read_stops(path, roads, "0")
    with pytest.raises(InputError, match="--depart"):
        routing.route_fleet(roads, "0", stops)
    (route,) = routing.route_fleet(roads, "0", stops, depart="21:00", time_limit=1).routes
    assert (route.stops, route.service_starts[1]) == (("2", "1"), 24.5 * HOUR)


@pytest.mark.parametrize("seed", range(8))
def test_pickup_route_matches_enumeration(seed):
    generator = random.Random(seed)
    stops = [
        routing.Stop(str(node), demand=generator.randrange(6), pickup=generator.randrange(6))
        for node in range(1, 6)
    ]
    capacity = max(sum(stop.demand for stop in stops), sum(stop.pickup for stop in stops))

    def is_within_capacity(order):
        changes = (stop.pickup - stop.demand for stop in order)
        return max(itertools.accumulate(changes, initial=sum(x.demand for x in order))) <= capacity

    orders = filter(is_within_capacity, itertools.permutations(stops))
    expected = min(np.abs(np.diff([0, *(int(x.node) for x in order), 0])).sum() for order in orders)
    plan = routing.route_fleet(create_line(6), "0", stops, 1, capacity, True, time_limit=2)
    assert (plan.length, plan.unserved) == (1000 * expected, ())


def test_unix_times_and_large_capacities_keep_their_precision():
    origin, third = 1_800_000_000, 333_333_333
    stops = [
        routing.Stop("1", demand=third),
        routing.Stop("2", demand=third, earliest=origin + 14, latest=origin + 14),
        routing.Stop("3", demand=third + 1, earliest=origin + 21, latest=origin + 21),
    ]
    plan = routing.route_fleet(create_line(seconds=7), "0", stops, 1, 10**9, time_limit=1)
    assert (plan.routes[0].stops, plan.routes[0].departure) == (("1", "2", "3"), origin)


@pytest.mark.parametrize("layout", MATRIX_LAYOUTS)
def test_read_cvrplib_reads_every_matrix_layout(save_text, layout):
    matrix = np.array([[0, 1, 2], [1, 0, 3], [2, 3, 0]])
    pairs = itertools.product(range(3), repeat=2)
    pairs = [pair[::-1] if layout.endswith("COL") else pair for pair in pairs]
    is_listed = {"FULL": lambda i, j: True, "UPPER": int.__lt__, "LOWER": int.__gt__}
    values = [
        str(matrix[i, j])
        for i, j in pairs
        if is_listed[layout.split("_")[0]](i, j) or (i == j and "DIAG" in layout)
    ]
    text = (
        "NAME: GEOFF\nCOMMENT: EOF\nTYPE: CVRP\nDIMENSION: 3\nCAPACITY: 9\n"
        f"EDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n"
        f"{values[0]}\n{' '.join(values[1:])}\nDEMAND_SECTION\n1 0\n2 1\n3 1\nEOF\n"
    )
    lengths = routing.read_cvrplib(save_text(text, "a.vrp")).roads.lengths
    assert lengths.tolist() == matrix.ravel().tolist()


def test_geojson_splits_at_antimeridian(tmp_path):
    graph = nx.Graph([("a", "b", {"length": 1})], crs="epsg:4326")
    nx.set_node_attributes(graph, {"a": {"x": 179.9, "y": 10}, "b": {"x": 180.1, "y": 12}})
    routing.write(routing.route(graph, "a", ["b"]), path := tmp_path / "walk.geojson")
    geometry = json.loads(path.read_text())["features"][0]["geometry"]
    assert geometry["type"] == "MultiLineString"
    expected = [[[179.9, 10], [180, 11]], [[-180, 11], [-179.9, 12]]]
    assert np.allclose(geometry["coordinates"], expected)


def test_route_keeps_annotated_run_sheet_of_unused_vehicle(tmp_path):
    stops, path = [routing.Stop(node, demand=1) for node in "12"], tmp_path / "runs.csv"
    sheet = routing.write(routing.route_fleet(create_line(), "0", stops, 2, 1), path)[-1]
    sheet.write_bytes(content := sheet.read_bytes() + b"ring twice\r\n")
    plan = routing.route_fleet(create_line(), "0", stops)
    with pytest.raises(InputError, match="vehicle-2"):
        routing.write(plan, path)
    routing.write(plan, path, force=True)
    assert sheet.read_bytes() == content
