"""Reading stops files."""

import datetime
import random
from decimal import Decimal

import networkx as nx
import openpyxl
import pytest

from moportfolio import InputError, routing
from tests.support.routing_samples import create_streets


def read_stops(path, **options):
    return routing.read_stops(
        path, routing.Roads.from_networkx(create_streets(), speed=36), "a", **options
    )


def list_delivery_fields(stops):
    return [(stop.demand, stop.earliest, stop.latest, stop.service) for stop in stops]


@pytest.mark.parametrize(
    "text",
    [
        "lat,lon\n48.1101,-11.51\n48.1,-11.51\n",
        "Latitude and longitude\n\nLONG;Id;Lat.\r\n-11,51;7;48,1101\r\n\r\n-11,510;8;48,100",
        "name\tstop_lat\tdropoffLng\nx\t48.1101° N\t11.51° W\ny\t48°06'N\t11°30'36\"W\n",
        'name,coordinates\nx,"48.1101, -11.51"\ny,"48.1,-11.51"\n',
        "48.1101,-11.51\n48.1,-11.51\n",
        "x,y\n-11.51,48.1101\n-11.51,48.1\n",
        "Stops\nName,Node ID\nx,c\ny,b\n",
        "Stops\n\nStop\nc\nb\n",
        "c\nb\n",
        "c,b",
        "name,lat,lon\nTotal,48.1101,-11.51\ny,４８．１,-11.51\nTotal,96.2101,-23.02\n",
    ],
)
def test_stops_as_people_write_them(save_text, text):
    stops = read_stops(save_text(text))
    assert [stop.node for stop in stops] == ["c", "b"]
    if "48" in text:
        assert [stop.moved for stop in stops] == pytest.approx([11.12, 0], abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,lon\n-11.51,48.1\n", "row 2: .* latitude and longitude are swapped"),
        ("lat,lon\n48.1,-11.51\n48.2,-11.51\n", "row 3: this point is 9,952 m off .* Check"),
        ("lat,lon\n408.1,-11.51\n", "off the network"),
        ("name,lat,lon\nx,48.1,-11.51\ny,,\n", "row 3: the latitude is missing"),
        ("lat,lon\n48.1,-\n", 'the longitude "-" is not a number'),
        ("lat,lon\n48,1,-11,51\n", "row 2 has more cells"),
        ("from lat,from lon,to lat,to lon\n1,2,3,4\n", "could all be coordinates"),
        ("node\nb\nEnd\n", 'row 3: "End" is not a node .* Did you mean "end"'),
        ("node\nb\nnode 9\nc\n", 'row 3: "node 9" is not a node'),
        ("node\nb\nNode\nc\n", 'row 3: "Node" is not a node'),
        ("id,lat,lnog\nb,48.1,-11.51\n", "no row names the columns"),
        ("lat,lon\n", "no stops"),
        ("", "no stops"),
        ("node,demand\nb,-1\n", 'row 2, column "demand": "-1" is not a number from 0'),
        ("node,demand\nb,lots\n", '"lots" is not a number'),
        ("node;demand\nb;1,200\n", "could be 1.2"),
        ("node,demand\nb,1 kg\nc,1 t\n", "row 3, .* another unit"),
        ("node,demand kg,demand m3\nb,1,2\n", "could each be the demand"),
        ("node,demnd\nb,1\n", '"demnd" is not recognised'),
        ("node,earliest,latest\nb,9,10:30\n", "mixes clock times and numbers"),
        ("node,earliest,latest\nb,11:00,1:00\n", "row 2: the time window ends before"),
        ("node,latest\nb,8:75\n", '"8:75" is not a time'),
        ("node,latest\nb,2027-03-01 08:00\nc,2027-04-02 08:00\n", "within 7 days"),
        ("node,window\nb,morning\n", "not a range"),
        ("node,service\nb,5\nc,long\n", '"long" is not a duration'),
        ("street,town\nMill Lane,Ely\n", "no row names the columns"),
    ],
)
def test_stop_error_names_row(save_text, text, message):
    with pytest.raises(InputError, match=f"^file: .*{message}"):
        read_stops(save_text(text))


DELIVERIES = [(Decimal("2.5"), 30_600, 46_800, 300), (4, None, None, 90)]


@pytest.mark.parametrize(
    "text",
    [
        "node,demand,earliest,latest,service\nb,2.5,08:30,13:00,300\nc,4,,,90\n",
        "Monday\n\nNode;Demand (kg);Earliest;Latest;Service (min)\n"
        "b;2,5;8h30;13 Uhr;5\nc;4;-;-;1,5\n",
        "node,qty,from,to,service time\nb,2.5 kg,8:30 AM,1pm,5 min\nc,4kg,,,90 s\nTotal,6.5,,,\n",
        "node,weight,time window,duration\nb,2.5,08:30 – 13:00,0:05\nc,4,any,00:01:30\n",
        "node,load,tw_start,tw_end,service_minutes\nb,2.5,30600,46800,5\nc,4,,,1.5\n",
        "node,demand,weight,Ready time,Due date,service\nb,2.5,9,30600,46800,300\nc,4,9,,,90\n",
    ],
)
def test_delivery_columns_as_people_write_them(save_text, text):
    stops = read_stops(save_text(text))
    assert list_delivery_fields(stops) == DELIVERIES
    assert stops[0].has_clock_times == ("30600" not in text)


def test_workbook_times(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (
        ["node", "demand", "earliest", "latest", "service"],
        ["b", 2.5, datetime.time(8, 30), datetime.datetime(2027, 3, 1, 13), datetime.time(0, 5)],
        ["c", 4, None, None, datetime.timedelta(seconds=90)],
    ):
        workbook.active.append(row)
    workbook.save(tmp_path / "stops.xlsx")
    assert list_delivery_fields(read_stops(tmp_path / "stops.xlsx")) == DELIVERIES


def test_unrelated_columns_become_notes(save_text):
    (stop,) = read_stops(save_text("node,to,service,phone\nb,Ana,express,555 0100\n"))
    assert not stop.has_fleet_fields
    assert stop.notes == "to: Ana; service: express; phone: 555 0100"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,name\n1,Mill\n2,Inn\n", None),
        ("stop,address\n11,Mill Lane\n12,Inn Yard\n13,Quay\n", None),
        ("id,junction\n30,17\n12,25\n", None),
        ("id,stop\n1,17\n2,25\n", ["17", "25"]),
        ("id,node\n1,2\n2,3\n", ["2", "3"]),
        ("id,name\n17,Mill\n25,Inn\n", ["17", "25"]),
        ("id,demand\n1,5\n2,7\n", ["1", "2"]),
    ],
)
def test_read_stops_distinguishes_row_numbers_from_nodes(save_text, text, expected):
    graph = nx.Graph()
    nx.add_path(graph, range(40), length=1)
    roads = routing.Roads.from_networkx(graph)
    if expected is None:
        with pytest.raises(InputError, match='Head the column of node ids "node"'):
            routing.read_stops(save_text(text), roads, 0)
    else:
        assert [stop.node for stop in routing.read_stops(save_text(text), roads, 0)] == expected


@pytest.mark.parametrize(("crs", "unit"), [("EPSG:4326", 0.001), ("planar", 111)])
def test_snapping_limit_ignores_one_long_road(save_text, crs, unit):
    graph = nx.path_graph(4)
    for node, x in enumerate([0, 1, 2, 300]):
        graph.add_node(node, x=x * unit, y=0)
    roads, path = routing.Roads.from_networkx(graph, crs=crs), save_text(f"x,y\n0,{50 * unit}\n")
    with pytest.raises(InputError, match=r"row 2: .* off the network.*--max-snap"):
        routing.read_stops(path, roads, 0)
    assert routing.read_stops(path, roads, 0, max_snap=6000)[0].node == "0"


def test_stops_use_wgs84_on_network_with_other_datum(save_text):
    # In Tokyo, WGS 84 is about 11.7 arcseconds north and 11.6 west of the Tokyo datum.
    graph = nx.Graph([("a", "b")], crs="EPSG:4301")
    graph.add_nodes_from([("a", {"x": 139.7, "y": 35.7}), ("b", {"x": 139.69677, "y": 35.70324})])
    path = save_text("lat,lon\n35.70324,139.69677\n")
    (stop,) = routing.read_stops(path, routing.Roads.from_networkx(graph), "a")
    assert stop.node == "a" and stop.moved < 10


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_route_plans_mutated_sheet_or_names_location(save_text):
    rng, roads = random.Random(0), routing.Roads.from_networkx(create_streets(), speed=36)
    fragments = [
        "",
        "-",
        "0",
        "1e15",
        "1e-99",
        "9" * 50,
        "24:00",
        "99:59",
        "0 am",
        "1,5",
        "5%",
        "$5",
    ]
    fragments += ["١٢", "²", "8:00-", "-5", "nan", "3 days, 1:00", "5 m", "=1+1", "window", "total"]
    planned_count = 0
    for _ in range(150):
        rows = [["lat", "lon", "demand", "earliest", "latest", "service"]]
        rows += [["48.1", "-11.51", "2", "08:00", "09:00", "5 min"] for _ in range(2)]
        for _ in range(rng.randint(1, 2)):
            rng.choice(rows)[rng.randrange(6)] = rng.choice(fragments)
        try:
            stops = routing.read_stops(save_text("\n".join(map(";".join, rows))), roads, "a")
        except InputError as error:
            assert str(error).startswith("file: ") and (
                "row" in str(error) or "column" in str(error)
            )
            continue
        capacity = 3 if any(stop.demand is not None for stop in stops) else None
        plan = routing.route_fleet(roads, "a", stops, 2, capacity, time_limit=0.005)
        assert sum(len(route.stops) for route in plan.routes) + len(plan.unserved) == len(stops)
        planned_count += 1
    assert planned_count > 20


def test_read_stops_never_ignores_time_column(save_text):
    text = "node,{}\nc,09:30\n"
    assert read_stops(save_text(text.format("Deliver by")))[0].latest == 9.5 * 3600
    assert read_stops(save_text(text.format("Ordered at")))[0].notes == "Ordered at: 09:30"
    with pytest.raises(InputError, match='"Appointment" holds times'):
        read_stops(save_text(text.format("Appointment")))
