"""The `route` command and the files that it writes."""

import csv
import json
import math
from itertools import pairwise, permutations
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

from moportfolio import InputError, routing
from moportfolio.data import EXAMPLES
from moportfolio.routing.writers.plotting import draw_map
from tests.support.routing_samples import POINTS, TOWN, TOWN_STOPS

LINKS = '{"nodes": [{"id": 1}, {"id": 2}], "links": [%s]}'
FLEET = TOWN, "--start=depot", "--stops-file", EXAMPLES["deliveries"], "--return", "--speed=25"


@pytest.fixture
def run_route(run_cli, save_text):
    def run_command(*arguments):
        process = run_cli("route", *arguments)
        process.text = " ".join((process.out + process.err).split())
        return process

    return run_command


def read_sheet(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_stop_snaps_elsewhere_only_if_nearest_node_unusable(save_text, run_route):
    roads, path = routing.read("streets.graphml"), save_text("lat,lon\n48.1104,-11.5101\n")
    assert routing.read_stops(path, roads, "a")[0].node == "end"
    (stop,) = routing.read_stops(path, roads, "a", closed=True)
    assert (stop.node, stop.instead_of, round(stop.moved)) == ("c", "end", 45)
    command = "streets.graphml", "--start=a", "--return", "--stops-file"
    assert 'row 2 moved 45 m to "c"' in run_route(*command, path).text
    process = run_route(*command, save_text("lat,lon\n48.1105,-11.5101\n"))
    assert process.code == 3
    assert 'row 2 is at the node "end"' in process.text


def test_geojson_follows_arcs_driven(save_text):
    walk = routing.route("streets.graphml", "a", ["c"], closed=True)
    routing.write(walk, "walk.geojson")
    with open("walk.geojson") as file:
        line, *stops = json.load(file)["features"]
    expected_points = [POINTS["a"], (-11.505, 48.099), POINTS["b"], POINTS["c"], POINTS["a"]]
    assert list(map(tuple, line["geometry"]["coordinates"])) == expected_points
    assert line["properties"]["length"] == 3200
    assert [stop["properties"]["driven"] for stop in stops] == [0, 1900]


def test_projected_network_accepts_and_returns_degrees(save_text):
    # UTM zone 32 has its central meridian, 9° east, at x = 500 km.
    graph = nx.Graph([("a", "b")], crs="{'proj': 'utm', 'zone': 32, 'datum': 'WGS84'}")
    graph.add_nodes_from([("a", {"x": 500_000, "y": 0}), ("b", {"x": 500_000, "y": 1105.3})])
    roads = routing.Roads.from_networkx(graph)
    stops = routing.read_stops(save_text("lat,lon\n0.009,9\n"), roads, "a")
    assert (stops[0].node, round(stops[0].moved)) == ("b", 111)
    routing.write(routing.route(roads, "a"), "walk.geojson")
    with open("walk.geojson") as file:
        line = json.load(file)["features"][0]["geometry"]["coordinates"]
    assert np.allclose(line, [[9, 0], [9, 0.01]], atol=1e-6)


@pytest.mark.parametrize("closed", [False, True])
def test_route_finds_shortest_walk_in_example_town(run_route, closed):
    graph, stops = nx.read_graphml(TOWN), ["G7", "A7", "E1", "C4", "B6"]
    distances = dict(nx.all_pairs_dijkstra_path_length(graph, weight="length"))
    orders = (["depot", *order, *["depot"] * closed] for order in permutations(stops))
    best = min(
        sum(distances[first][second] for first, second in pairwise(order)) for order in orders
    )
    options = ["--stops", "G7, A7,", "--stops", "E1,C4\nB6", "--json", *["--return"] * closed]
    process = run_route(TOWN, "--start=depot", *options)
    result = json.loads(process.out)
    assert (process.code, result["status"]) == (0, "complete")
    assert set(stops) <= set(result["walk"])
    assert math.isclose(nx.path_weight(graph, result["walk"], "length"), best)
    assert math.isclose(result["length"], best)


def test_route_saves_all_formats(run_route, tmp_path):
    outs = [f"--out=walk.{suffix}" for suffix in ("json", "geojson", "PNG", "svg")]
    process = run_route(TOWN, "--start=depot", "--stops-file", TOWN_STOPS, "--return", *outs)
    assert "complete: length 6,970.7" in process.text
    assert 'at most 21 m (row 10, "Harbour office")' in process.text
    assert len(json.loads((tmp_path / "walk.json").read_text())["stops_file"]) == 12
    assert "Bakery" in (tmp_path / "walk.geojson").read_text()
    assert (tmp_path / "walk.PNG").read_bytes().startswith(b"\x89PNG")
    assert "to 12 stops and back" in (tmp_path / "walk.svg").read_text()


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--start=a", "--stops=a", "--out=a.png", "--out=a.geojson"], 0, "length 0"),
        (["--start=a", "--return", "--out=a.svg", "--out=a.geojson"], 3, 'the stop "end"'),
        (["--start=z"], 2, '"z" is not a node'),
        ([], 2, "--start is missing"),
        (["--start=48.1,-11.5001", "--stops=b", "--end=48.11,-11.51"], 0, "length 1,900"),
        (["--start=-11.5,48.1"], 2, "--start: this point is"),
        (["--start=end", "--stops=end", "--end=a"], 3, 'to the end "a"'),
        (
            ["--start=a", "--vehicles=2", "--return", "--out=a.svg", "--out=a.gpx"],
            3,
            "(unreachable)",
        ),
        (["--start=a", "--depart=8:00"], 2, "--speed KMH"),
        (["--start=a", "--stops=,"], 2, "names no node"),
        (["--start=a", "--out=walk.kml"], 2, "cannot write this kind"),
    ],
)
def test_exit_codes(run_route, options, code, message):
    process = run_route("streets.graphml", *options)
    assert process.code == code
    assert message in process.text


def test_route_refuses_to_overwrite_network_or_map_without_points(save_text, run_route):
    name = save_text(LINKS % '{"source": 1, "target": 2, "length": 3}', "roads.json")
    with pytest.raises(InputError, match="input file"):
        routing.write(routing.route(name, 1), name)
    assert (
        'a map needs a number for "x" and "y"' in run_route(name, "--start=1", "--out=a.png").text
    )
    assert "length 3," in run_route(name, "--start=1").text


def test_run_sheets_gpx_and_geojson_agree_with_result(run_route):
    outputs = [f"--out=runs.{suffix}" for suffix in ("csv", "gpx", "geojson")]
    process = run_route(*FLEET, "--vehicles=3", "--capacity=40", "--json", *outputs)
    result, graph = json.loads(process.out), nx.read_graphml(TOWN)
    assert (process.code, result["status"], result["unserved"]) == (0, "partial", [])
    assert sum(route["load"] for route in result["routes"]) == 97
    tracks = ElementTree.parse("runs.gpx").findall("{*}trk")
    features = json.loads(Path("runs.geojson").read_text())["features"]
    lines = [
        feature["geometry"] for feature in features if feature["geometry"]["type"] == "LineString"
    ]
    all_rows = []
    for number, (route, track, line) in enumerate(
        zip(result["routes"], tracks, lines, strict=True), 1
    ):
        rows = read_sheet(f"runs-vehicle-{number}.csv")
        all_rows += rows
        assert [row["node"] for row in rows] == ["depot", *route["stops"], "depot"]
        assert float(rows[-1]["driven"]) == pytest.approx(
            nx.path_weight(graph, route["walk"], "length")
        )
        assert rows[1]["streets"].startswith(graph.edges[route["walk"][:2]]["name"])
        assert (rows[0]["load after"], rows[-2]["load after"]) == (str(route["load"]), "0")
        for row, start in zip(rows[1:-1], route["service_starts"], strict=True):
            assert np.dot(list(map(int, row["service start"].split(":"))), [3600, 60, 1]) == round(
                start
            )
            assert row["earliest"] <= row["service start"] <= (row["latest"] or "24")
        points = [
            [float(point.get("lon")), float(point.get("lat"))]
            for point in track.iterfind(".//{*}trkpt")
        ]
        assert np.allclose(points, line["coordinates"], rtol=0, atol=1e-7)
    assert read_sheet("runs.csv") == all_rows


def test_replanning_removes_stale_sheets_and_lists_unserved_stops(run_route):
    run_route(*FLEET, "--vehicles=3", "--capacity=40", "--out=runs.csv")
    process = run_route(*FLEET, "--vehicles=2", "--capacity=40", "--out=runs.csv")
    assert process.code == 3 and "The fleet is too small" in process.text
    assert sorted(path.name for path in Path().glob("runs-*")) == [
        f"runs-vehicle-{n}.csv" for n in (1, 2)
    ]
    rows = [row for row in read_sheet("runs.csv") if row["name"]]
    assert len(rows) == 12 and [row["vehicle"] for row in rows].count("unserved") == 2


@pytest.mark.parametrize(
    "name", ["a.json", "a.geojson", "a.gpx", "a.csv", "a-vehicle-1.csv", "a.svg"]
)
def test_route_overwrites_only_its_output_without_force(run_route, save_text, name):
    command = "streets.graphml", "--start=a", "--vehicles=1", f"--out=a{Path(name).suffix}"
    save_text("my own notes", name)
    assert "--force" in run_route(*command).text and Path(name).read_text() == "my own notes"
    assert run_route(*command, "--force").code == run_route(*command).code == 0


def test_names_stay_text_in_every_output(run_route, save_text):
    stops = save_text("node,name,demand\nb,=Łódź<b>\x1b,1\n", encoding="cp1250")
    options = "--encoding=cp1250", "--out=a.csv", "--out=a.gpx"
    process = run_route("streets.graphml", "--start=a", "--stops-file", stops, *options)
    assert "\x1b" not in process.out and "Loads are not limited" in process.text
    assert read_sheet("a.csv")[1]["name"] == "'=Łódź<b>\\x1b"
    assert ElementTree.parse("a.gpx").findall(".//{*}name")[1].text == "1.1 =Łódź<b>\\x1b"


def test_route_reports_and_can_avoid_steps(run_route):
    graph = nx.MultiGraph()
    graph.add_edge("a", "b", length=10, highway="['steps', 'footway']")
    graph.add_edge("a", "b", length=90, highway="residential")
    graph.add_edge("b", "c", length=30, highway="service")
    nx.write_graphml(graph, "hill.graphml")
    text = run_route("hill.graphml", "--start=a").text
    assert "25% of the length is not on roads for vehicles: 10 on steps" in text
    result = json.loads(run_route("hill.graphml", "--start=a", "--avoid=steps", "--json").out)
    assert (result["length"], result["non_vehicle_lengths"]) == (120, {})


def test_map_has_line_of_its_own_color_for_each_vehicle():
    stops = [routing.Stop(node, demand=1) for node in ("A7", "G7", "E1")]
    plan = routing.route_fleet(TOWN, "depot", stops, 3, 1)
    _, *lines = draw_map(plan).axes[0].lines
    assert len({line.get_color() for line in lines}) == 3
    for line, route in zip(lines, plan.routes, strict=True):
        latitude = plan.roads.points[plan.roads.node_indices[route.stops[-1]], 1]
        assert line.get_ydata()[-1] == pytest.approx(latitude, abs=1e-4)
