"""Derives the arcs of a road network from its edges' directions and `oneway` attributes."""

from typing import Literal

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.raw_graph import RawEdge, format_location, is_oneway_name

type OnewayMode = Literal["follow", "ignore"]
_ABSENT, _FORWARD, _BACKWARD, _TWO_WAY, _UNKNOWN = range(5)
_ONEWAY_CODES = {
    **dict.fromkeys(("", "none", "nan", "null"), _ABSENT),
    **dict.fromkeys(("true", "yes", "y", "1", "1.0"), _FORWARD),
    **dict.fromkeys(("-1", "-1.0", "reverse"), _BACKWARD),
    **dict.fromkeys(("false", "no", "n", "0", "0.0"), _TWO_WAY),
}


def find_allowed_directions(
    edges: list[RawEdge], endpoints: np.ndarray, mode: OnewayMode | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks over `edges`: those usable from source to target, and the other way.

    `mode` is the value of --oneway. Without it, a one-way attribute on an undirected edge raises
    InputError, since networkx writes the endpoints of such an edge in arbitrary order.
    """
    is_directed = np.array([edge.is_directed for edge in edges], bool)
    name = _find_oneway_attribute(edges)
    texts = [str(edge.attributes.get(name)).strip().lower() for edge in edges]
    codes = np.array([_ONEWAY_CODES.get(text, _UNKNOWN) for text in texts], np.int8)
    if mode == "ignore":
        codes[:] = _ABSENT
    elif mode is None and _has_opposite_arcs(endpoints[is_directed], codes[is_directed]):
        # As in OSMnx files, each direction is an edge already.
        codes[is_directed & (codes != _BACKWARD)] = _ABSENT
    for index in np.flatnonzero(codes == _UNKNOWN)[:1].tolist():
        value = quote_text(str(edges[index].attributes[name]))
        raise InputError(
            f'{format_location(edges[index], index)}: oneway is {value}. Write "yes", "no" or '
            '"-1", or disregard the attribute with --oneway ignore.'
        )
    for index in np.flatnonzero(~is_directed & np.isin(codes, (_FORWARD, _BACKWARD))).tolist():
        edge = edges[index]
        # osmnx.convert.to_undirected records the original direction.
        original = str(edge.attributes.get("from")), str(edge.attributes.get("to"))
        if original == (edge.target, edge.source):
            codes[index] = _FORWARD + _BACKWARD - codes[index]
        elif original != (edge.source, edge.target) and mode is None:
            raise InputError(
                f"{format_location(edge, index)}: this edge is marked oneway, but it is "
                "undirected, so its direction is uncertain. Export a directed graph, or give "
                "--oneway follow (from source to target) or --oneway ignore (both ways)."
            )
    is_two_way = (codes == _TWO_WAY) | ((codes == _ABSENT) & ~is_directed)
    return codes != _BACKWARD, is_two_way | (codes == _BACKWARD)


def _find_oneway_attribute(edges: list[RawEdge]) -> str:
    """Return "oneway", unless the edges only have another spelling, such as "is_one_way"."""
    names = set[str]().union(*(edge.attributes for edge in edges))
    spellings = [] if "oneway" in names else filter(is_oneway_name, names)
    return min(spellings, default="oneway")


def _has_opposite_arcs(endpoints: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether a two-way street is listed once for each direction."""
    if not np.isin(codes, (_TWO_WAY, _UNKNOWN)).any():
        return False
    tails, heads = endpoints[(codes != _FORWARD) & (endpoints[:, 0] != endpoints[:, 1])].T
    stride = endpoints.max() + 1
    return not set((tails * stride + heads).tolist()).isdisjoint((heads * stride + tails).tolist())
