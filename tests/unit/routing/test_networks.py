"""Reading road networks."""

import json

import networkx as nx
import numpy as np
import pytest

from moportfolio import InputError, routing
from moportfolio.formats.graph import graphml
from moportfolio.routing import loading
from tests.support.routing_samples import TOWN


def list_arcs(roads):
    ends = zip(roads.tails, roads.heads, roads.lengths, strict=True)
    return sorted((roads.nodes[tail], roads.nodes[head], length) for tail, head, length in ends)


def format_graphml(body, keys="", direction="directed"):
    return (
        f'<graphml>{keys}\n<graph edgedefault="{direction}">\n'
        f'<node id="a"/><node id="b"/>\n{body}</graph></graphml>'
    )


def format_edge(length, target="b"):
    return f'<edge source="a" target="{target}"><data key="length">{length}</data></edge>\n'


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("seed", range(4))
def test_network_formats_give_same_arcs(save_text, kind, seed):
    rng, graph = np.random.default_rng(seed), kind()
    for tail, head, length in rng.integers(6, size=(15, 3)).tolist():
        graph.add_edge(tail, head, length=length if length % 2 else length / 4)
    expected = [(str(tail), str(head), size) for tail, head, size in graph.edges(data="length")]
    if not graph.is_directed():
        expected += [(head, tail, size) for tail, head, size in expected]
    text = "\n".join(nx.generate_graphml(graph))
    texts = [text, *(json.dumps(nx.node_link_data(graph, edges=key)) for key in ("edges", "links"))]
    assert list_arcs(routing.Roads.from_networkx(graph)) == sorted(expected)
    for text in texts:
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert list_arcs(routing.read(save_text(text, encoding=encoding))) == sorted(expected)


def test_graphml_defaults_and_edge_with_its_own_direction(save_text):
    keys = '<key id="d0" for="edge" attr.name="Length"><default>7</default></key>'
    body = '<edge source="a" target="b"/>'
    body += '<edge source="b" target="a" directed="true"><data key="d0"> 2 </data></edge>'
    roads = routing.read(save_text(format_graphml(body, keys, "undirected")))
    assert list_arcs(roads) == [("a", "b", 7), ("b", "a", 2), ("b", "a", 7)]


@pytest.mark.parametrize(
    ("crs", "first", "second", "length"),
    [
        (None, (0, 0), (3, 4), 5),
        (None, (0.1, 0.1), (0.4, 0.5), 0.5),
        ("EPSG:4326", (11.5, 48.0), (11.5, 48.5), 55_597.5),
        ("{'init': 'epsg:4326'}", (0, 0), (90, 0), 10_007_557.5),
        ("EPSG:4269", (0, 0), (0, 1), 111_195.1),
        ("EPSG:32632", (50.1, 50.1), (50.4, 50.5), 0.5),
    ],
)
def test_lengths_come_from_coordinates_when_no_edge_has_one(crs, first, second, length):
    graph = nx.DiGraph([(0, 1)], crs=crs)
    graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in enumerate([first, second]))
    assert routing.Roads.from_networkx(graph).lengths == pytest.approx([length], rel=1e-6)


LINKS = '{"nodes": [{"id": 1}, {"id": 2}], "links": [%s]}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            format_graphml(format_edge(1) + format_edge(-2)),
            'line 5, edge "a" to "b": the length "-2" is negative',
        ),
        (
            format_graphml(format_edge(1) + format_edge("")),
            'line 5, edge "a" to "b": "length" is missing',
        ),
        *(
            (format_graphml(format_edge(bad)), f'"{bad}" is not a number')
            for bad in ("12 m", "nan", "inf", "1e300")
        ),
        (format_graphml(format_edge(1, "B")), 'line 4, .* unknown node "B". Did you mean "b"'),
        (format_graphml('<node id="a"/>'), 'line 4, node "a": an earlier node'),
        (format_graphml('<edge source="a" target="b"/>'), 'line 3, node "a": "x" is missing'),
        (format_graphml('<edge source="a"/>'), "line 4: this <edge> has no target"),
        (format_graphml("", direction="both"), 'edgedefault is "both"'),
        (format_graphml("</graph><graph>"), "second graph"),
        (format_graphml("<edge"), "line 4, column .* not valid XML"),
        (format_graphml("<a>" * 10_000), "nested more than"),
        ('<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>', "DOCTYPE"),
        ('<?xml version="1.0" encoding="none"?><graphml/>', "cannot decode"),
        ("<osm/>", "is not GraphML"),
        ("<graphml/>", "no nodes"),
        ("", "is empty"),
        ("{,}", "line 1, column 2: not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"nodes": []}', '"edges" or "links"'),
        ('{"nodes": [], "edges": [], "directed": "false"}', "true or false"),
        (LINKS % '{"source": 1, "target": 3}', r'edge 1 \("1" to "3"\): unknown node "3"'),
        (LINKS % '{"source": 1}', 'link 1: "target" is missing'),
        (LINKS % '{"source": 1, "target": 2, "length": true}', "not a number"),
        (LINKS % '{"source": 1, "target": 2, "length": 1, "length": 2}', "appears twice"),
    ],
    ids=lambda text: text[-30:],
)
def test_network_error_names_location(save_text, text, message):
    with pytest.raises(InputError, match=f"^file: .*{message}"):
        routing.read(save_text(text))


@pytest.mark.parametrize(("module", "limit"), [(loading, "MAX_BYTES"), (graphml, "MAX_TAGS")])
def test_size_limits(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(InputError, match="Export a smaller"):
        routing.read(TOWN)


def create_graph(edges, kind=nx.DiGraph, points=None, **attributes):
    graph = kind(**attributes)
    graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in (points or {}).items())
    graph.add_edges_from(edges)
    return graph


def list_directions(graph, **options):
    return [
        tail + head for tail, head, _ in list_arcs(routing.Roads.from_networkx(graph, **options))
    ]


def test_nested_graphs_prefixes_and_markup_values(save_text):
    body = """<node id="c"><data key="shape"><y:Box><y:Label>7</y:Label></y:Box></data>
        <graph edgedefault="undirected"><node id="d"/>
        <g:edge source="c" target="d"><g:data key="length">3</g:data></g:edge></graph></node>"""
    roads = routing.read(save_text(format_graphml(body + format_edge(1, "d"))))
    assert list_arcs(roads) == [("a", "d", 1), ("c", "d", 3), ("d", "c", 3)]


def test_declared_and_given_encodings(save_text):
    text = format_graphml('<node id="Łódź"/>')
    declared = save_text(
        f'<?xml version="1.0" encoding="iso-8859-2"?>{text}', encoding="iso-8859-2"
    )
    assert routing.read(declared).nodes[-1] == "Łódź"
    assert routing.read(save_text(text, encoding="cp1250"), encoding="cp1250").nodes[-1] == "Łódź"


def test_oneway_on_undirected_edge_needs_direction():
    graph = create_graph([("a", "b", {"length": 1, "oneway": "yes"})], nx.Graph)
    with pytest.raises(InputError, match=r'"a" to "b".*--oneway follow'):
        list_directions(graph)
    assert list_directions(graph, oneway="follow") == ["ab"]
    assert list_directions(graph, oneway="ignore") == ["ab", "ba"]
    graph["a"]["b"].update({"from": "b", "to": "a"})
    assert list_directions(graph) == ["ba"]


@pytest.mark.parametrize("name", ["one_way", "One-Way", "is_oneway"])
def test_other_spellings_of_oneway(name):
    graph = create_graph([("a", "b", {"length": 1, name: True})], nx.Graph)
    assert list_directions(graph, oneway="follow") == ["ab"]


def test_oneway_on_directed_edges():
    flags = {"ab": "no", "bc": True, "cd": -1}
    graph = create_graph((*ends, {"length": 1, "oneway": flag}) for ends, flag in flags.items())
    assert list_directions(graph) == ["ab", "ba", "bc", "dc"]
    graph["c"]["d"]["oneway"] = "reversible"
    with pytest.raises(InputError, match='oneway is "reversible"'):
        list_directions(graph)
    # A street that is listed in both directions shows that the edges are arcs already.
    graph.add_edge("b", "a", length=1, oneway="no")
    assert list_directions(graph) == ["ab", "ba", "bc", "cd"]


@pytest.mark.parametrize("name", ["DISTANCE", "weight", "len_m", "travel_time"])
def test_lengths_under_another_name_need_weight(name):
    graph = create_graph([("a", "b", {name: "7", "lanes": 2})], points={"a": (0, 0), "b": (3, 4)})
    with pytest.raises(InputError, match=f'--weight "{name.lower()}"'):
        routing.Roads.from_networkx(graph)
    assert routing.Roads.from_networkx(graph, weight=name).lengths.tolist() == [7]
    assert routing.Roads.from_networkx(graph, weight="straight-line").lengths.tolist() == [5]


@pytest.mark.parametrize("offset", [0.5, 9])
def test_network_reader_does_not_guess_degrees(offset):
    graph = create_graph(["ab"], points={"a": (11.5, 48.1), "b": (11.5, 48.1 + offset)})
    with pytest.raises(InputError, match="--crs EPSG:4326 or --crs planar"):
        routing.Roads.from_networkx(graph)
    for crs, unit in ("planar", 1), ("EPSG:4326", 111_195.08):
        assert routing.Roads.from_networkx(graph, crs=crs).lengths == pytest.approx([offset * unit])
        graph["a"]["b"]["length"] = offset * unit
        assert routing.Roads.from_networkx(graph).geographic == (unit > 1)
        del graph["a"]["b"]["length"]


def test_speed_and_avoid():
    highways = {"ab": "['footway', 'steps']", "bc": "residential", "cd": ["service"], "da": "Steps"}
    graph = create_graph((*ends, {"length": 100, "highway": tag}) for ends, tag in highways.items())
    assert list_directions(graph, avoid=["steps", "motorway"]) == ["bc", "cd"]
    assert list_directions(graph, avoid="footway,service") == ["bc", "da"]
    roads = routing.Roads.from_networkx(graph, weight="travel_time", speed=36)
    assert roads.lengths.tolist() == roads.durations.tolist() == [10] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"avoid": ["step"]}, 'Did you mean "steps"'),
        ({"weight": "lenght"}, 'Did you mean "length"'),
        ({"weight": "travel_time"}, "--speed KMH"),
        ({"speed": 0}, "--speed must be"),
        ({"crs": "EPSG:0"}, "not a known coordinate system"),
    ],
)
def test_invalid_options(options, message):
    graph = create_graph([("a", "b", {"length": 1, "highway": "steps"})])
    with pytest.raises(InputError, match=message):
        routing.Roads.from_networkx(graph, **options)
