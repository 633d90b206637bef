"""The lines that streets and routes follow."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.routing.roads import Roads
from moportfolio.routing.routes import Route

_WKT_LINE = re.compile(r"\s*LINESTRING[ ZM]*\(([^()]*)\)\s*", re.IGNORECASE)


def build_arc_lines(roads: Roads, arcs: Sequence[int]) -> list[np.ndarray]:
    """Return the (point_count, 2) points of each arc, in its direction."""
    indices = np.array(arcs, np.int64)
    lines = list(roads.get_points("a map")[np.c_[roads.tails[indices], roads.heads[indices]]])
    for index, arc in enumerate(arcs):
        shape = roads.get_attribute(arc, "geometry")
        if shape is None or (isinstance(shape, str) and not shape):
            continue
        line = _parse_line(shape)
        if line is None:
            raise InputError(
                f"{roads.format_arc(arc)}: the geometry {quote_text(str(shape))} is not a line. "
                "Write it as LINESTRING (x y, x y, ...), or remove it."
            )
        # Both directions of a street may share one line.
        is_reversed = (line[-1] - line[0]) @ (lines[index][1] - lines[index][0]) < 0
        lines[index] = line[::-1] if is_reversed else line
    return lines


def build_route_line(roads: Roads, route: Route) -> np.ndarray:
    """Return the points that `route` passes, without repeats. A line has at least two."""
    start = get_node_points(roads, route.walk[:1])
    line = np.concatenate([start, *build_arc_lines(roads, route.arcs)])
    line = line[np.r_[True, np.diff(line, axis=0).any(axis=1)]]
    return line if len(line) > 1 else line[[0, 0]]


def get_node_points(roads: Roads, nodes: Sequence[str]) -> np.ndarray:
    return roads.get_points("a map")[[roads.node_indices[node] for node in nodes]]


def _parse_line(shape: Any) -> np.ndarray | None:
    """Parse WKT, a shapely or GeoJSON line, or a list of points."""
    shape = getattr(shape, "__geo_interface__", shape)
    if isinstance(shape, dict):
        shape = shape.get("coordinates")
    elif isinstance(shape, str) and (match := _WKT_LINE.fullmatch(shape)):
        shape = [point.split() for point in match[1].split(",")]
    try:
        line = np.array(shape, float)
    except TypeError, ValueError, OverflowError:
        return None
    is_valid = line.ndim == 2 and min(line.shape) >= 2 and (np.abs(line) <= 1e15).all()
    return line[:, :2] if is_valid else None
