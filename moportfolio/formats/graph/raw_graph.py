"""The nodes and edges of a graph document, with attribute values not yet validated."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, format_suggestion, quote_text

MAX_MAGNITUDE = 1e15  # of a weight or a coordinate
type Attributes = dict[str, Any]  # keys are normalised; GraphML values are text


class RawNode(NamedTuple):
    id: str
    attributes: Attributes
    line: int = 0  # 0 where the format has no line numbers


class RawEdge(NamedTuple):
    source: str
    target: str
    is_directed: bool
    attributes: Attributes
    line: int = 0


class RawGraph(NamedTuple):
    nodes: list[RawNode]
    edges: list[RawEdge]
    attributes: Attributes


def normalize_attribute_name(name: object) -> str:
    return str(name).strip().lower()


def normalize_attributes(attributes: Mapping[Any, object]) -> Attributes:
    """Return the attributes under normalised names. "length" takes precedence over "Length"."""
    return {
        (name := normalize_attribute_name(key)): attributes.get(name, value)
        for key, value in attributes.items()
    }


def convert_networkx(graph: Any) -> RawGraph:
    """Return a networkx graph of any class as a RawGraph, with node ids as text."""
    is_directed = graph.is_directed()
    nodes = [RawNode(str(node), normalize_attributes(data)) for node, data in graph.nodes.data()]
    edges = [
        RawEdge(str(source), str(target), is_directed, normalize_attributes(data))
        for source, target, data in graph.edges.data()
    ]
    return RawGraph(nodes, edges, normalize_attributes(graph.graph))


def index_graph(graph: RawGraph) -> tuple[dict[str, int], np.ndarray]:
    """Return each node id's index, and the edges' node indices as int64 (edge_count, 2).

    Raises InputError for a graph without nodes, a duplicate node id or an unknown endpoint.
    """
    if not graph.nodes:
        raise InputError("the graph has no nodes. Check that this is the right file.")
    node_indices: dict[str, int] = {}
    for index, node in enumerate(graph.nodes):
        if node_indices.setdefault(node.id, index) != index:
            raise InputError(
                f"{format_location(node, index)}: an earlier node has this id. "
                "Give each node a unique id."
            )
    sources = [node_indices.get(edge.source, -1) for edge in graph.edges]
    targets = [node_indices.get(edge.target, -1) for edge in graph.edges]
    endpoints = np.array([sources, targets], np.int64).T
    for index, side in np.argwhere(endpoints < 0)[:1].tolist():
        edge = graph.edges[index]
        node_id = edge.target if side else edge.source
        advice = format_suggestion(node_id, node_indices) or " Add it to the nodes."
        raise InputError(
            f"{format_location(edge, index)}: unknown node {quote_text(node_id)}.{advice}"
        )
    return node_indices, endpoints


def format_location(entry: RawNode | RawEdge, index: int) -> str:
    """Return the location of the node or edge at `index`, for an error message."""
    if isinstance(entry, RawNode):
        kind, name = "node", quote_text(entry.id)
    else:
        kind, name = "edge", f"{quote_text(entry.source)} to {quote_text(entry.target)}"
    return f"line {entry.line}, {kind} {name}" if entry.line else f"{kind} {index + 1} ({name})"


def is_oneway_name(name: str) -> bool:
    """Return whether an attribute or heading is a spelling of "oneway"."""
    return "".join(filter(str.isalpha, name)).lower() in ("oneway", "isoneway")


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def parse_float(value: Any) -> float:
    """Return a number or numeric text as a float, and NaN for other values or huge ones."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan
    return number if abs(number) <= MAX_MAGNITUDE else math.nan
