"""Validates a parsed graph as a road network, by the same rules for every format."""

from collections.abc import Collection
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, format_suggestion, quote_text
from moportfolio.core.text import format_truncated_list
from moportfolio.formats.graph.raw_graph import (
    MAX_MAGNITUDE,
    RawEdge,
    RawGraph,
    RawNode,
    format_location,
    index_graph,
    is_missing,
    normalize_attribute_name,
    parse_float,
)
from moportfolio.routing import coordinates
from moportfolio.routing.highways import STANDARD_HIGHWAYS, parse_highways
from moportfolio.routing.readers.directions import OnewayMode, find_allowed_directions

LENGTH, TRAVEL_TIME, STRAIGHT_LINE = "length", "travel_time", "straight-line"
# Numeric edge attributes that cannot be a length under another name.
_NON_LENGTH_ATTRIBUTES = frozenset(
    {"id", "key", "osmid", "from", "to", "name", "label", "ref", "oneway", "reversed", "layer"}
    | {"lanes", "width", "maxspeed", "speed_kph", "bearing", "grade", "bridge", "tunnel"}
)
_AXIS_NAMES = ("x", "y"), ("lon", "lat"), ("lng", "lat"), ("longitude", "latitude")
_MIN_SPEED, _MAX_SPEED = 0.01, 10_000


class NetworkOptions(NamedTuple):
    """The keyword arguments of `routing.read`, which documents them."""

    weight: str | None = None
    speed: float | None = None
    avoid: Collection[str] = ()
    crs: str | None = None
    oneway: OnewayMode | None = None


def build_road_fields(graph: RawGraph, options: NetworkOptions) -> dict[str, Any]:
    """Return the constructor arguments of `Roads`. Raises InputError with a location."""
    _validate_options(options)
    edges, weight = graph.edges, normalize_attribute_name(options.weight or LENGTH)
    node_indices, endpoints = index_graph(graph)
    uses_speed = options.speed is not None
    needs_lengths = weight == LENGTH or uses_speed
    lengths = _read_edge_values(edges, LENGTH) if needs_lengths else None
    needs_points = weight == STRAIGHT_LINE or (needs_lengths and lengths is None)
    if needs_points and options.weight != STRAIGHT_LINE:
        _reject_renamed_lengths(edges, is_for_speed=weight != LENGTH)
    points, are_named_degrees = _read_points(graph.nodes, needs_points)
    crs = options.crs or str(graph.attributes.get("crs") or "")
    if points is not None:
        if not coordinates.is_known_crs(crs):
            is_wgs84 = are_named_degrees or _has_great_circle_lengths(edges, points[endpoints])
            crs = coordinates.WGS84 if is_wgs84 else ""
        _validate_crs(points, crs, needs_points)
    is_geographic = points is not None and coordinates.is_geographic_crs(crs)
    if points is not None and needs_points:
        tips = coordinates.convert_to_wgs84(points, crs) if is_geographic else None
        tips = points if tips is None else tips
        straight_lengths = coordinates.compute_distances(
            tips[endpoints[:, 0]], tips[endpoints[:, 1]], is_geographic
        )
        lengths = straight_lengths if lengths is None else lengths
    if options.speed is not None and lengths is not None:
        durations = lengths * 3.6 / options.speed
    else:
        durations = _parse_floats([edge.attributes.get(TRAVEL_TIME) for edge in edges])
    weights: np.ndarray | None
    if weight == STRAIGHT_LINE:
        weights = straight_lengths
    elif weight == TRAVEL_TIME and uses_speed:
        weights = durations
    else:
        weights = lengths if weight == LENGTH else _read_edge_values(edges, weight)
    if weights is None:
        raise _create_unknown_weight_error(edges, weight)

    forward, backward = find_allowed_directions(edges, endpoints, options.oneway)
    is_kept = ~_find_avoided_edges(edges, options.avoid)
    forward, backward = np.flatnonzero(forward & is_kept), np.flatnonzero(backward & is_kept)
    tails, heads = np.concatenate([endpoints[forward], endpoints[backward, ::-1]]).T.copy()
    edge_indices = np.concatenate([forward, backward])
    return {
        "nodes": tuple(node_indices),
        "tails": tails,
        "heads": heads,
        "lengths": weights[edge_indices],
        "points": points,
        "geographic": is_geographic,
        "crs": crs,
        "durations": durations[edge_indices],
        "attributes": [edges[index].attributes for index in edge_indices.tolist()],
        "weight": weight,
        "has_avoided_edges": not is_kept.all(),
    }


def _validate_options(options: NetworkOptions) -> None:
    speed = options.speed
    if speed is not None and not (isinstance(speed, Real) and _MIN_SPEED <= speed <= _MAX_SPEED):
        raise InputError(f"--speed must be from {_MIN_SPEED} to {_MAX_SPEED:,} km/h, got {speed}.")
    if options.crs is not None and not coordinates.is_known_crs(options.crs):
        raise InputError(
            f"--crs {quote_text(options.crs)} is not a known coordinate system. Give a code such "
            f"as {coordinates.WGS84}, or {coordinates.PLANAR}."
        )
    if options.oneway not in (None, "follow", "ignore"):
        raise InputError(f"--oneway must be follow or ignore, got {options.oneway!r}.")


def _parse_floats(values: list[Any]) -> np.ndarray:
    if set(map(type, values)) == {str}:  # As in GraphML; this is four times faster.
        with suppress(ValueError):
            numbers = np.fromiter(map(float, values), float)
            return np.where(abs(numbers) <= MAX_MAGNITUDE, numbers, np.nan)
    return np.array([np.nan if value is None else parse_float(value) for value in values], float)


def _read_edge_values(edges: list[RawEdge], name: str) -> np.ndarray | None:
    """Return each edge's attribute `name`, or None if there are edges and none has it."""
    values = [edge.attributes.get(name) for edge in edges]
    if edges and all(map(is_missing, values)):
        return None
    numbers = _parse_floats(values)
    for index in np.flatnonzero(~(numbers >= 0))[:1].tolist():
        if is_missing(values[index]):
            error_message = f"{quote_text(name)} is missing, and other edges have one. Add it"
        elif numbers[index] < 0:
            error_message = (
                f"the {name} {quote_text(str(values[index]))} is negative. Give zero or more"
            )
        else:
            error_message = _format_number_problem(f"the {name}", values[index])
        raise InputError(f"{format_location(edges[index], index)}: {error_message}.")
    return numbers


def _list_numeric_attributes(edges: list[RawEdge]) -> list[str]:
    """Return the edge attributes that start with a number and could be a weight."""
    names = {
        name: None
        for edge in edges
        for name, value in edge.attributes.items()
        if name not in _NON_LENGTH_ATTRIBUTES and str(value).lstrip("+-. ")[:1].isdigit()
    }
    return list(names)


def _reject_renamed_lengths(edges: list[RawEdge], is_for_speed: bool) -> None:
    if names := _list_numeric_attributes(edges):
        fix = (
            '--speed needs metres in "length": rename the attribute'
            if is_for_speed
            else f"Choose one, as in --weight {quote_text(names[0])}, or use the distances "
            f"between nodes with --weight {STRAIGHT_LINE}"
        )
        listed = format_truncated_list(list(map(quote_text, names)), 6)
        raise InputError(f'no edge has a "length", but edges have numbers in {listed}. {fix}.')


def _create_unknown_weight_error(edges: list[RawEdge], weight: str) -> InputError:
    names = _list_numeric_attributes(edges)
    if weight == TRAVEL_TIME:
        fix = " Derive it from the lengths with --speed KMH."
    else:
        choices = format_truncated_list([*map(quote_text, names), STRAIGHT_LINE], 8)
        fix = format_suggestion(weight, names) or f" Use one of: {choices}."
    return InputError(f"--weight: no edge has the attribute {quote_text(weight)}.{fix}")


def _read_points(nodes: list[RawNode], is_required: bool) -> tuple[np.ndarray | None, bool]:
    """Return the (x, y) rows, and whether their attribute names say that they are degrees."""
    first = nodes[0].attributes
    axes = next((pair for pair in _AXIS_NAMES if first.keys() >= set(pair)), _AXIS_NAMES[0])
    points = np.column_stack(
        [_parse_floats([node.attributes.get(axis) for node in nodes]) for axis in axes]
    )
    invalid = np.argwhere(np.isnan(points))
    if not len(invalid):
        return points, axes != _AXIS_NAMES[0]
    if not is_required:
        return None, False
    index, axis = invalid[0, 0], axes[invalid[0, 1]]
    value = nodes[index].attributes.get(axis)
    error_message = (
        f'"{axis}" is missing, so lengths cannot be computed. Give every edge a "length", or every '
        'node "x" and "y"'
        if is_missing(value)
        else _format_number_problem(axis, value)
    )
    raise InputError(f"{format_location(nodes[index], index)}: {error_message}.")


def _has_great_circle_lengths(edges: list[RawEdge], tips: np.ndarray) -> bool:
    """Return whether the lengths are metres between degrees. `tips` is (edge_count, 2, 2)."""
    if not coordinates.is_in_degree_range(tips):
        return False
    lengths = _parse_floats([edge.attributes.get(LENGTH) for edge in edges])
    metres = coordinates.compute_distances(tips[:, 0], tips[:, 1], is_geographic=True)
    is_usable = (metres > 0) & (lengths > 0)
    return bool(is_usable.any() and 0.9 < np.median(lengths[is_usable] / metres[is_usable]) < 2)


def _validate_crs(points: np.ndarray, crs: str, determines_lengths: bool) -> None:
    # Longitudes may also run from 0 to 360, and some systems count in grads.
    if coordinates.is_geographic_crs(crs) and (np.abs(points) > (400, 100)).any():
        raise InputError(
            f'the coordinate system {quote_text(crs)} has degrees, but "x" and "y" are not a '
            "longitude and a latitude. Name the right system with --crs."
        )
    # A region's degrees have fractions and lie far from (0, 0). A plane's coordinates may too.
    offset = max(2, 2 * np.ptp(points, axis=0).max())
    if (
        determines_lengths
        and not crs
        and coordinates.is_in_degree_range(points)
        and np.abs(points).max() > offset
        and (points % 1).any()
    ):
        raise InputError(
            'the lengths come from "x" and "y", which could be degrees or planar coordinates. '
            f"Give --crs {coordinates.WGS84} or --crs {coordinates.PLANAR}."
        )


def _find_avoided_edges(edges: list[RawEdge], avoid: Collection[str]) -> np.ndarray:
    avoided = parse_highways(avoid if isinstance(avoid, str) else tuple(avoid))
    if not avoided:
        return np.zeros(len(edges), bool)
    highways = [parse_highways(edge.attributes.get("highway")) for edge in edges]
    present = frozenset[str]().union(*set(highways))
    if not present:
        raise InputError('--avoid needs the edge attribute "highway", and no edge has it.')
    for name in sorted(avoided - present - STANDARD_HIGHWAYS)[:1]:
        choices = format_truncated_list(list(map(quote_text, sorted(present))), 20)
        fix = format_suggestion(name, present | STANDARD_HIGHWAYS) or f" The file has {choices}."
        raise InputError(f"--avoid: {quote_text(name)} is not a highway value.{fix}")
    return np.array([not avoided.isdisjoint(values) for values in highways], bool)


def _format_number_problem(name: str, value: object) -> str:
    text = quote_text(str(value))
    return f"{name} {text} is not a number up to 1e15. Write it plainly, such as 12.5"
