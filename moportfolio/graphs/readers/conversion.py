"""Converts graph documents, networkx graphs and arrays to a Graph or Cities."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csgraph
lazy import pyproj

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph import raw_graph
from moportfolio.formats.graph.raw_graph import MAX_MAGNITUDE, RawGraph, format_location
from moportfolio.graphs.graph import Cities, Graph, build_adjacency_matrix
from moportfolio.graphs.readers.points import create_cities, find_coordinate_columns
from moportfolio.graphs.readers.rows import ReadOptions, create_numeric_labels, reject_oneway_edges
from moportfolio.graphs.readers.weights import select_weight_name


def convert_raw_graph(graph: RawGraph, options: ReadOptions) -> Graph | Cities:
    node_indices, edges = raw_graph.index_graph(graph)
    labels, columns = tuple(node_indices), defaultdict(list)
    for edge in graph.edges:
        for name, value in edge.attributes.items():
            if not raw_graph.is_missing(value):
                columns[name].append(value)
    weight_name = select_weight_name(columns, options)
    if options.problem == "tour":
        if weight_name is None and (cities := _convert_node_coordinates(graph, labels)):
            return cities
        for name in filter(raw_graph.is_oneway_name, columns):
            reject_oneway_edges(columns[name], options)
        arcs = {(edge.source, edge.target) for edge in graph.edges}
        arcs |= {(edge.target, edge.source) for edge in graph.edges if not edge.is_directed}
        for index, edge in enumerate(graph.edges):
            if (edge.target, edge.source) not in arcs:
                raise InputError(
                    f"{format_location(edge, index)}: the reverse edge is missing. "
                    "Give an undirected graph, or use route for one-way streets."
                )
    weights = np.ones(len(edges))
    for index, edge in enumerate(graph.edges if weight_name else ()):
        value = edge.attributes.get(weight_name or "")
        if weight_name != "weight" or not raw_graph.is_missing(value):  # networkx's default is 1
            weights[index] = raw_graph.parse_float(value)
        if np.isnan(weights[index]):
            actual = "missing" if value is None else quote_text(str(value))
            raise InputError(
                f"{format_location(edge, index)}: {quote_text(str(weight_name))} is {actual}. "
                "Give a number up to 1e15."
            )
    return Graph(labels, np.ascontiguousarray(edges), weights)


def _convert_node_coordinates(graph: RawGraph, labels: tuple[str, ...]) -> Cities | None:
    names = list({name: None for node in graph.nodes for name in node.attributes})
    axes, is_geographic = find_coordinate_columns(names) or ([], False)
    if not axes and "pos" not in names:
        return None
    if axes and not is_geographic and (crs := graph.attributes.get("crs")):
        try:
            is_geographic = pyproj.CRS(str(crs)).is_geographic
        except pyproj.exceptions.CRSError:
            raise InputError(f"unknown crs {quote_text(str(crs))}. Use an EPSG code.") from None
    points = [
        node.attributes.get("pos", [node.attributes.get(names[axis]) for axis in axes[:2]])
        for node in graph.nodes
    ]
    return create_cities(labels, _parse_points(points), is_geographic)


def convert_points(source: Any) -> Cities:
    points = _parse_points(source)
    return create_cities(create_numeric_labels(len(points), 0), points, is_geographic=False)


def _parse_points(source: Any) -> np.ndarray:
    try:
        points = np.array(source, float)
    except TypeError, ValueError, OverflowError:
        points = np.empty(0)
    if points.shape[1:] not in ((2,), (3,)) or not (abs(points) <= MAX_MAGNITUDE).all():
        raise InputError(
            "give a path, a networkx graph, or two or three finite coordinates for each city."
        )
    return points


def convert_graph_to_cities(graph: Graph) -> Cities:
    """The distances are a complete graph's weights, and any other graph's shortest paths."""
    node_count, labels = len(graph.labels), graph.labels
    # Parallel arcs count with their least weight, and the two directions must agree.
    arc_order = graph.weights.argsort()
    arc_order = arc_order[np.not_equal(*graph.edges[arc_order].T)]
    arc_keys = graph.edges[arc_order] @ [node_count, 1]
    arc_order = arc_order[np.unique(arc_keys, return_index=True)[1]]
    arcs, weights = graph.edges[arc_order], graph.weights[arc_order]
    edge_keys = np.sort(arcs) @ [node_count, 1]
    _, first_arcs, groups = np.unique(edge_keys, return_index=True, return_inverse=True)
    for tail, head in arcs[(weights < 0) | (weights != weights[first_arcs][groups])][:1]:
        raise InputError(
            f"edge {quote_text(labels[tail])} to {quote_text(labels[head])}: the weight is "
            "negative or asymmetric. Give symmetric distances of zero or more."
        )
    network = build_adjacency_matrix(node_count, arcs[first_arcs], weights[first_arcs])
    component_count, components = csgraph.connected_components(network, directed=False)
    if component_count > 1:
        raise InputError(
            f"no path joins {quote_text(labels[0])} and "
            f"{quote_text(labels[(components != components[0]).argmax()])}. "
            "A tour needs a connected graph."
        )
    if len(first_arcs) == node_count * (node_count - 1) // 2:
        return Cities(labels, network.toarray)
    return Cities(labels, partial(csgraph.dijkstra, network), network=network)
