"""A parser for networkx's node-link JSON."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.formats.graph.raw_graph import (
    RawEdge,
    RawGraph,
    RawNode,
    normalize_attribute_name,
    normalize_attributes,
)
from moportfolio.formats.json_loading import load_json

MAX_CONTAINERS = 5_000_000
MAX_VALUES = 20_000_000
_EXAMPLE = (
    '{"directed": true, "nodes": [{"id": "a"}, {"id": "b"}], '
    '"edges": [{"source": "a", "target": "b", "length": 5}]}'
)


def parse_node_link(text: str) -> RawGraph:
    """Parse a document whose edges are under "edges" or "links"."""
    document = load_json(
        text.encode(errors="replace"),
        max_values=MAX_VALUES,
        max_containers=MAX_CONTAINERS,
        size_advice="Export a smaller graph.",
    )
    if not isinstance(document, dict) or "nodes" not in document:
        raise InputError(f'there is no list of "nodes". Write a graph such as {_EXAMPLE}.')
    edge_keys = [key for key in ("edges", "links") if key in document]
    if len(edge_keys) != 1:
        raise InputError(f'give one list, "edges" or "links", as in {_EXAMPLE}.')
    is_directed, attributes = document.get("directed", False), document.get("graph")
    if not isinstance(is_directed, bool):
        raise InputError('"directed" must be true or false, without quotes.')
    nodes = [
        RawNode(_pop_id(node, "id", location), _normalize_entry(node))
        for location, node in _iterate_entries(document, "nodes")
    ]
    edges = []
    for location, edge in _iterate_entries(document, edge_keys[0]):
        source, target = _pop_id(edge, "source", location), _pop_id(edge, "target", location)
        edge.pop("key", None)  # numbers the parallel edges of a multigraph
        edges.append(RawEdge(source, target, is_directed, _normalize_entry(edge)))
    return RawGraph(
        nodes, edges, normalize_attributes(attributes) if isinstance(attributes, dict) else {}
    )


def _normalize_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Most entries need no copy, which would double the memory."""
    return entry if _are_names_normalized(*entry) else normalize_attributes(entry)


@lru_cache
def _are_names_normalized(*names: str) -> bool:
    return all(normalize_attribute_name(name) == name for name in names)


def _iterate_entries(document: dict[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the location and the object of each entry in the list `document[key]`."""
    if not isinstance(document[key], list):
        raise InputError(f'"{key}" must be a list, as in {_EXAMPLE}.')
    for number, entry in enumerate(document[key], 1):
        location = f"{key[:-1]} {number}"
        if not isinstance(entry, dict):
            raise InputError(f"{location}: write an object, as in {_EXAMPLE}.")
        yield location, entry


def _pop_id(entry: dict[str, Any], key: str, location: str) -> str:
    """Return the id that the same node has in GraphML. JSON stores a tuple as a list."""
    value = entry.pop(key, None)
    if value is None or isinstance(value, dict):
        raise InputError(f'{location}: "{key}" is missing. Give it as text or a number.')
    return str(tuple(value) if isinstance(value, list) else value)
