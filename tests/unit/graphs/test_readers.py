"""The readers of graph files."""

import json
import math
import random
import re
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

from moportfolio import graphs
from moportfolio.core.errors import InputError
from moportfolio.graphs.readers import dispatch, edge_lists, node_count
from moportfolio.graphs.readers.dispatch import load_instance

PAW = {("1", "2"): 5, ("1", "3"): -1, ("2", "3"): 2.5, ("3", "4"): 7}
BODY = "1 2 5\n1 3 -1\n2 3 2.5\n3 4 7\n"
TSP = "NAME: t\nTYPE : TSP\nDIMENSION: {}\nEDGE_WEIGHT_TYPE: {}\n"


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, problem="cut", **options):
        (path := tmp_path / "input.txt").write_bytes(
            text.encode() if isinstance(text, str) else text
        )
        return graphs.read(path, problem, **options)

    return write_and_read


def get_edge_weights(graph):
    pairs = [tuple(sorted(graph.labels[node] for node in edge)) for edge in graph.edges]
    assert len(set(pairs)) == len(pairs)
    return dict(zip(pairs, graph.weights, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        BODY.replace("\n", "\r\n").encode("utf-16"),
        "\ufeff# a comment\n\n" + BODY.replace(" ", "\t"),
        "My graph,,\n,,\nSource,Target,Weight\n" + BODY.replace(" ", ","),
        "a;b;strength\n" + BODY.replace(" ", ";").replace(".", ","),
        BODY.replace(".", ","),
        'weight,to,from,note\n5,1,2,"x, y"\n-1,1,3,\n2.5,2,3,\n7,3,4,\n',
        "".join(f"{a} {b} {{'weight': {weight}}}\n" for (a, b), weight in PAW.items()),
        "4 4\n" + BODY,
        "sep=|\nfrom|to|Length (km)\n" + BODY.replace(" ", "|"),
        ",a,b,c\n" + "".join(f"{i},{a},{b},{PAW[a, b]}\n" for i, (a, b) in enumerate(PAW)),
        "id,from,to,note,km\n" + "".join(f"9,{a},{b},x,{PAW[a, b]}\n" for a, b in PAW),
        "0 5 -1 0\n5 0 2.5 0\n-1 2.5 0 7\n0 0 7 0\n",
        "4\n0 5 -1 0\n5 0 2.5 0\n-1 2.5 0 7\n0 0 7 0\n",
        "My matrix\n;1;2;3;4\n1;;5;-1\n2;;;2,5\n3;;;;7\n4\n",
        "node,1,2,3,4\n1,-\n2,5,-\n3,-1,2.5,-\n4,-,,7,-\n",
        "1,2,3,4\n0,5,-1,0\n5,0,2.5,0\n-1,2.5,0,7\n0,0,7,0\n",
        "1 0 5 -1 0\n2 5 0 2.5 0\n3 -1 2.5 0 7\n4 0 0 7 0\n",
        "%%MatrixMarket matrix coordinate real symmetric\n4 4 4\n" + BODY,
        "c hello\np edge 4 4\n" + "".join(f"e {line}\n" for line in BODY.splitlines()),
        "% hello\n4 4 1\n2 5 3 -1\n1 5 3 2.5\n% again\n1 -1 2 2.5 4 7\n3 7\n",
        "4 4 111 2\n9 9 9 2 5 3 -1\n9 9 9 1 5 3 2.5\n9 9 9 1 -1 2 2.5 4 7\n9 9 9 3 7\n",
        "\n".join(nx.generate_graphml(nx.Graph([(*e, {"weight": 1.0 * PAW[e]}) for e in PAW]))),
        json.dumps(
            {
                "nodes": [{"id": node} for node in "1234"],
                "links": [{"source": a, "target": b, "weight": PAW[a, b]} for a, b in PAW],
            }
        ),
    ],
)
def test_read_gives_same_graph_for_all_spellings(read_text, text):
    assert get_edge_weights(read_text(text)) == PAW


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_keep_their_nodes_and_edges(read_text, seed):
    graph = nx.relabel_nodes(nx.gnm_random_graph(12, 6 + seed, seed), lambda node: node + 1)
    head, pairs = f"12 {len(graph.edges)}", [f"{a} {b}" for a, b in graph.edges]
    metis = [head, *(" ".join(map(str, graph[node])) for node in graph)]
    gset = [head, *(f"{pair} 1" for pair in pairs)]
    expected = {tuple(sorted(map(str, edge))): 1 for edge in graph.edges}
    for lines in (metis, gset, [f"p edge {head}", *(f"e {pair}" for pair in pairs)]):
        text = "\n".join(lines).rstrip()
        assert len(read_text(text).labels) == 12
        assert get_edge_weights(read_text(text)) == expected
        for line_count in range(2, text.count("\n") + 1):
            with pytest.raises(InputError, match="line"):
                read_text("\n".join(lines[:line_count]))
    assert get_edge_weights(read_text("\n".join(pairs))) == expected


def test_read_keeps_labels_self_loops_and_parallel_edges(read_text):
    graph = read_text('New York,007\n007,New York\n"a,b","a,b"\n')
    assert graph.labels == ("New York", "007", "a,b")
    assert graph.edges.tolist() == [[0, 1], [1, 0], [2, 2]]


def test_format_settles_ambiguous_first_line(read_text):
    text = "3 2\n2 1\n1 3\n"
    with pytest.raises(InputError, match="line 1 may be an edge"):
        read_text(text)
    assert [len(read_text(text, format=name).edges) for name in ("edges", "gset")] == [3, 2]


@pytest.mark.parametrize(
    ("problem", "text", "message"),
    [
        ("cut", "# nothing\n", "no data"),
        ("cut", "a b 1\nb c nan\n", 'line 2: "nan" is not a number'),
        ("cut", "a b 1\nb c\n", "line 2: expected two nodes and a weight"),
        ("cut", "1,2\n#3,4\n", "line 2: .*a comment or data"),
        ("cut", "1,2.0\n2,3.0\n", "line 1: .*look like one node"),
        ("cut", "3 2x\n1 2 1\n1 3 1\n", 'line 1: "2x" is not a number of edges'),
        ("cut", "5 6\n1 2\n1 3\n1 4\n2 3\n2 44\n3 5\n", 'line 6: "44" is not a node'),
        ("cut", "a;b;1,000\n", "line 1: the separator"),
        ("cut", "3 2\n1 2 1\n1 9 1\n", 'line 3: "9" is not a node'),
        ("cut", "3 2\n0 2 1\n1 3 1\n", 'line 2: "0" is not a node'),
        ("cut", "1000000000000 1\n1 2 1\n", "line 1: 1,000,000,000,000 nodes exceed"),
        ("cut", "p edge 1000000000000 1\ne 1 2\n", "exceed the limit"),
        ("cut", "e 1 2\ne 2 3\ne 3 4\n", 'line 1: expected "p edge'),
        ("cut", "3 2 0\n2\n1 3\n1\n", "line 4: node 3 lists 1|line 3: node 2 lists 3"),
        ("cut", "<graphml>\n<graph", "line 2"),
        ("cut", '{"nodes": 3}', "nodes"),
        ("cut", TSP.format(1, "ATT") + "NODE_COORD_SECTION\n1 0 0\n", "needs edges"),
        ("tour", TSP.format(2, "ATT").replace("TSP", "ATSP"), "line 2: .*symmetric"),
        ("tour", TSP.format(10**12, "ATT"), "line 3: .*exceed the limit"),
        ("tour", TSP.format(2, "XRAY1"), "line 4: EDGE_WEIGHT_TYPE"),
        ("tour", TSP.format(2, "ATT") + "NODE_COORD_SECTION\n1 0 0\n", "line 5: .*has 1"),
        (
            "tour",
            TSP.format(2, "EXPLICIT")
            + "EDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n0 1\n2 0\n",
            "line 7: .*asymmetric",
        ),
        ("tour", "a b 1\nb a 2\n", "asymmetric"),
        ("cut", "source,target,km,minutes\na,b,1,2\n", '"km" or "minutes".*--weight'),
        ("cut", "source,target,year\na,b,2020\n", '"year".*--weight none'),
        ("cut", "a b {'length': 5}\n", "line 1: .*no weight"),
        ("cut", "source,target,cost,length\na,b,1,2\n", "--weight"),
        ("cut", "a;b;1.200\nb;c;950\n", "line 1: the separator.*--decimal"),
        ("cut", "a\tb\t1.200\nb\tc\t2.950\n", "line 1: the separator"),
        ("cut", "a,b,950\nb,c,1.200\n", "line 2: the separator"),
        ("cut", "a,b,1\nb,c,-\n", 'line 2: "-" is not a number'),
        ("cut", "row,a,b\n1,7,8\n2,8,9\n", 'line 1: "row" may hold nodes or row numbers'),
        ("cover", "n,a,b\n1,7,8\n2,8,9\n", "row numbers"),
        ("cover", "Host,Guest\nAnn,Bob\nBob,Cy", "may be headings or an edge"),
        ("cover", "source,weight\nAnn,x2\nBob,x3", "a node's column holds weights"),
        ("cover", "0,1,1\n1,0,1\n1,1,0\n", "a matrix or a list"),
        ("tour", "a,b,c\n0,5,7\n5,0,2\n7,2,0\n", "a matrix or a list"),
        ("tour", "0,5,7,3\n5,0,9,4\n7,9,0,2\n3,4,6,0\n", "line 3: entry 4.*line 4"),
        ("tour", "0 1 0 1\n1 0 1 0\n0 1 0 1\n1 0 1 0\n", "line 1: the 0 in entry 3"),
        ("tour", "name,east,north,demand\na,1,2,3\nb,4,5,6\n", "not a square matrix"),
        ("tour", TSP.format(1, "ATT") + "EDGE_DATA_SECTION\n-1\n", "line 5: .*not supported"),
        ("tour", TSP.format(1, "ATT") + "FIXED_EDGES_SECTION\n-1\n", "line 5: .*not supported"),
        ("tour", "a b 1\nc d 2\n", "no path joins"),
        ("tour", "1 2 5\n2 3 4\n3 1 2\n", "cities or weighted edges"),
        ("tour", "name,x,y\na,0,0\na,1,1\n", "line 3: .*earlier city"),
    ],
)
def test_malformed_files_name_location(read_text, problem, text, message):
    with pytest.raises(InputError, match=f"input.txt: .*({message})"):
        read_text(text, problem)


def compute_geo_distance(one, other):
    """As TSPLIB's documentation gives it."""
    (a, b), (c, d) = (
        [3.141592 * (int(x) + 5 * (x - int(x)) / 3) / 180 for x in point] for point in (one, other)
    )
    q1, q2, q3 = math.cos(b - d), math.cos(a - c), math.cos(a + c)
    return int(6378.388 * math.acos(0.5 * ((1 + q1) * q2 - (1 - q1) * q3)) + 1)


METRICS = {
    "EUC_2D": lambda a, b: int(math.dist(a, b) + 0.5),
    "MAN_2D": lambda a, b: int(sum(abs(a - b)) + 0.5),
    "MAX_2D": lambda a, b: max(int(step + 0.5) for step in abs(a - b)),
    "CEIL_2D": lambda a, b: math.ceil(math.dist(a, b)),
    "ATT": lambda a, b: math.ceil(math.sqrt(sum((a - b) ** 2) / 10)),
    "GEO": compute_geo_distance,
}


@pytest.mark.parametrize("rule", [*METRICS, "EUC_3D", "MAN_3D", "MAX_3D"])
def test_tsplib_distance_rules(read_text, rule):
    points = np.random.default_rng(0).integers(-320, 320, (20, 3 if "3" in rule else 2)) / 4
    body = "".join(
        f"{index} {' '.join(map(str, point))}\n" for index, point in enumerate(points, 1)
    )
    distances = read_text(
        TSP.format(20, rule) + f"NODE_COORD_SECTION\n{body}EOF\n", "tour"
    ).compute_distances()
    for one, other in combinations(range(20), 2):
        assert distances[one, other] == METRICS[rule.replace("3", "2")](points[one], points[other])


@pytest.mark.parametrize(
    ("side", "diagonal", "order"), list(product(["UPPER", "LOWER"], ["", "_DIAG"], ["ROW", "COL"]))
)
def test_tsplib_triangles(read_text, side, diagonal, order):
    matrix = np.triu(np.arange(25).reshape(5, 5), 1)
    matrix += matrix.T
    cells = [(a, b) if order == "ROW" else (b, a) for a in range(5) for b in range(5)]
    kept = [(a, b) for a, b in cells if (diagonal if a == b else (a < b) == (side == "UPPER"))]
    body = "\n".join(str(matrix[cell]) for cell in kept)
    layout = f"EDGE_WEIGHT_FORMAT: {side}{diagonal}_{order}\nEDGE_WEIGHT_SECTION\n{body}"
    assert (
        read_text(TSP.format(5, "EXPLICIT") + layout, "tour").compute_distances() == matrix
    ).all()


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n30 0\n30 40\n",
        "3\n0,0\n30,0\n30,40\n",
        "1 0 0\n2 30 0\n3 30 40\n",
        "y;name;x\n0;A;0\n0;B;30\n40,0;C;30\n",
        "0.5 0 1\n30.5 0 1\n30.5 40 1\n",
        "a b 30\nb c 40\na c 50\n",
        "city,a,b,c\na,0,30,50\nb,30,0,40\nc,50,40,0\n",
        "a b c\na 0 30 50\nb 30 0 40\nc 50 40 0\n",
    ],
)
def test_plain_cities(read_text, text):
    assert read_text(text, "tour").compute_distances().tolist() == [
        [0, 30, 50],
        [30, 0, 40],
        [50, 40, 0],
    ]


def test_latitude_and_longitude_give_kilometres(read_text):
    cities = read_text("name,lat,lon\npole,90,0\nequator,0,70\n", "tour")
    assert cities.compute_distances()[0, 1] == pytest.approx(10_007.56, abs=0.01)


def test_networkx_tours():
    path = nx.Graph([("a", "b", {"weight": 0}), ("b", "c", {"weight": 2})])
    assert load_instance(path, "tour").compute_distances()[0].tolist() == [0, 0, 2]
    path.add_edge("a", "c", weight=9)
    assert load_instance(path, "tour").compute_distances()[0].tolist() == [0, 0, 9]
    positioned = nx.Graph()
    positioned.add_nodes_from([("a", {"pos": (0, 0)}), ("b", {"x": 3, "y": 4})])
    assert load_instance(positioned, "tour").compute_distances()[0, 1] == 5
    with pytest.raises(InputError, match="reverse edge is missing"):
        load_instance(nx.cycle_graph(3, nx.DiGraph), "tour")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("person,friend\nAnn,Bob\nBob,Cy", "Ann Bob Cy"),
        ("gene partner\nTP53 MDM2\nMDM2 MDM4", "TP53 MDM2 MDM4"),
        ("Ann,Bob\nBob,Cy", "Ann Bob Cy"),
        ("u v\na b\n", "u v a b"),
        ("gi|1 gi|2\ngi|2 gi|3\n", "gi|1 gi|2 gi|3"),
        (",host,guest\n0,7,8\n1,8,9\n", "7 8 9"),
        ("source,target,year,month\na,b,2020,1\n", "a b"),
    ],
)
def test_read_excludes_headers_and_row_numbers_from_nodes(read_text, text, expected):
    assert list(read_text(text, "cover").labels) == expected.split()


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("source,target,km,minutes\na,b,10,5\n", {"weight": "Minutes"}, [5]),
        ("source,target,km,minutes\na,b,10,5\n", {"weight": "none"}, [1]),
        ("a;b;1.200\nb;c;950\n", {"decimal": ","}, [1200, 950]),
        ("a;b;1.200\nb;c;950\n", {"decimal": "."}, [1.2, 950]),
        ("a;b;2,5\nb;c;1.300\n", {}, [2.5, 1300]),
        ("a;b;2.5\nb;c;1.300\n", {}, [2.5, 1.3]),
        ("a b 2.500\nb c 1.300\n", {}, [2.5, 1.3]),
        ("0,2,3\n2,0,4\n3,4,0\n", {"format": "matrix"}, [2, 3, 4]),
        ("Ann,Bob\nCy,Di\n", {"format": "edges"}, [1, 1]),
        ("из,в,вес\nа,б,3\n".encode("cp1251"), {"encoding": "cp1251", "weight": "вес"}, [3]),
    ],
)
def test_options_and_other_cells_determine_weights(read_text, text, options, expected):
    assert read_text(text, **options).weights.tolist() == expected


def test_read_rejects_unknown_weight_name(read_text):
    with pytest.raises(InputError, match='Did you mean "minutes"'):
        read_text("source,target,minutes\na,b,5\n", weight="minute")
    for text in ("a b 5\n", "p edge 2 1\ne 1 2\n"):
        with pytest.raises(InputError, match='no column or attribute "km"'):
            read_text(text, weight="km")


def test_city_names_take_precedence_over_row_numbers(read_text):
    assert read_text("no,town,x,y\n1,Ash,0,0\n2,Elm,3,4\n", "tour").labels == ("Ash", "Elm")


GRAPHML = """<graphml><key id="w" for="edge" attr.name="{}"><default>10</default></key>
<graph edgedefault="undirected"><node id="a"/><node id="b"><graph><node id="c"/>
<edge source="b" target="c"><data key="w">2</data></edge></graph></node>
<edge source="a" target="b"/></graph></graphml>"""


def test_graphml_defaults_nested_graphs_and_weight_names(read_text):
    expected = {("a", "b"): 10, ("b", "c"): 2}
    assert get_edge_weights(read_text(GRAPHML.format("weight"))) == expected
    assert get_edge_weights(read_text(GRAPHML.format("Length"))) == expected
    assert get_edge_weights(read_text(GRAPHML.format("lanes"), weight="lanes")) == expected
    with pytest.raises(InputError, match="--weight"):
        read_text(GRAPHML.format("lanes"))


def test_read_uses_street_lengths_or_great_circles():
    graph = nx.Graph([("a", "b"), ("b", "c", {"length": 7})], crs="EPSG:4326")
    nx.set_node_attributes(graph, {node: {"x": 0, "y": y} for y, node in enumerate("abc")})
    with pytest.raises(InputError, match='"a" to "b".*"length" is missing'):
        load_instance(graph, "tour")
    graph.edges["a", "b"]["length"] = 5
    assert load_instance(graph, "tour").compute_distances()[0, 2] == 12
    distances = load_instance(graph, "tour", weight="none").compute_distances()
    assert distances[0, 1] == pytest.approx(111.195, abs=1e-3)


FUZZ_SAMPLES = [
    "source,target,weight\n" + BODY.replace(" ", ","),
    "4 4\n" + BODY,
    "p edge 3 2\ne 1 2\ne 2 3\n",
    "4 4 1\n2 5 3 1\n1 5 3 2.5\n1 1 2 2.5 4 7\n3 7\n",
    ";a;b;c\na;0;1,5;2\nb;1,5;0;3\nc;2;3;0\n",
    "0 5 7 3\n5 0 9 4\n7 9 0 2\n3 4 2 0\n",
    "name,lat,lon\na,50.1,3\nb,51,4\nc,52,2\n",
    "3\n0 0\n30 0\n30 40\n",
    TSP.format(3, "GEO") + "NODE_COORD_SECTION\n1 0 0\n2 3 4\n3 6 1\nEOF\n",
    TSP.format(3, "EXPLICIT") + "EDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n1 2\n3\n",
    GRAPHML.format("weight"),
]
FUZZ_TOKENS = [*'\n,;\t "#-019x{}|²٣', "", "nan", "1e400", "1.200", "9" * 30, "\n\n", "source", "y"]
FORMATS = ["edges", "matrix", "dimacs", "metis", "gset", "tsplib", "points"]


@pytest.mark.parametrize("sample", FUZZ_SAMPLES, ids=range(len(FUZZ_SAMPLES)))
def test_read_accepts_mutated_file_or_raises_input_error(read_text, sample):
    rng, accepted_count = random.Random(sample), 0
    for _ in range(120):
        tokens = re.split(r"([\s,;])", sample)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(tokens))
            tokens[index : index + rng.choice([0, 1, 1, 5, 99])] = [rng.choice(FUZZ_TOKENS)]
        problem, file_format = rng.choice(["cut", "tour"]), rng.choice([None] * 14 + FORMATS)
        try:
            instance = read_text("".join(tokens), problem, format=file_format)
        except InputError as error:
            assert re.fullmatch(r".*input\.txt: .+[.?]", str(error))
            continue
        accepted_count, node_count = accepted_count + 1, len(instance.labels)
        assert len(set(instance.labels)) == node_count > 0
        if problem == "tour":
            distances = instance.compute_distances()
            assert distances.shape == (node_count, node_count) and distances.min() >= 0
            assert distances == pytest.approx(distances.T)
        else:
            assert set(instance.edges.flat) <= set(range(node_count))
            assert np.isfinite(instance.weights).sum() == len(instance.edges)
    assert accepted_count


@pytest.mark.parametrize("delimiter", [" ", "\t", ",", ";"])
def test_edge_list_reads_plain_and_irregular_blocks_alike(delimiter, read_text, monkeypatch):
    monkeypatch.setattr(edge_lists, "_BLOCK_LINE_COUNT", 3)
    expected = {(f"a{index}", f"b{index % 7}"): index for index in range(40)}
    lines = [delimiter.join([*pair, str(weight)]) for pair, weight in expected.items()]
    lines[10] += " # remark"
    lines[20:20] = ["", "# remark", "", "", "", ""]
    text = "\n".join([delimiter.join(["source", "target", "weight"]), *lines])
    assert get_edge_weights(read_text(text)) == expected
    with pytest.raises(InputError, match='line 47: "x39" is not a number'):
        read_text(text.removesuffix("39") + "x39")


def test_edge_list_with_too_many_nodes_is_refused_before_its_end(read_text, monkeypatch):
    monkeypatch.setattr(edge_lists, "_BLOCK_LINE_COUNT", 4)
    monkeypatch.setattr(edge_lists, "MAX_NODES", 10)
    with pytest.raises(InputError, match="up to line 8: 16 nodes exceed"):
        read_text("".join(f"a{index} b{index} 1\n" for index in range(100)))


@pytest.mark.parametrize("line_format", ["a{0} b{0} 1", "{0},street-corner-{0},2.5", "é{0}\t-{0}"])
def test_edge_list_hash_count_refuses_only_above_node_limit(line_format, read_text, monkeypatch):
    monkeypatch.setattr(node_count, "_BLOCK_SIZE", 512)
    monkeypatch.setattr(dispatch, "MAX_NODES", 0)
    text = "".join(line_format.format(index % 500) + "\n" for index in range(1500))
    monkeypatch.setattr(node_count, "MAX_NODES", 1000)
    assert len(read_text(text).labels) == 1000
    monkeypatch.setattr(node_count, "MAX_NODES", 999)
    with pytest.raises(InputError, match="1,000 nodes exceed the limit of 999"):
        read_text(text)


def test_edge_list_merges_composed_and_decomposed_label(read_text):
    graph = read_text("from,to,weight\nZoe\u0308,a,1\nb,Zo\u00eb,2\n")
    assert graph.labels == ("a", "b", "Zo\u00eb")
    assert graph.edges.tolist() == [[2, 0], [1, 2]]
