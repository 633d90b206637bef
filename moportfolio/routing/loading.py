"""Reads road networks, stops and CVRPLIB instances from files."""

import os
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from moportfolio.core.errors import InputError
from moportfolio.formats.content import FilePath, prefix_error_path, read_bytes
from moportfolio.formats.graph.dispatch import get_declared_encoding, parse_graph_document
from moportfolio.formats.text import decode_text
from moportfolio.routing.coordinates import PLANAR
from moportfolio.routing.formatting import SECONDS_PER_HOUR
from moportfolio.routing.readers.cells import parse_coordinate, split_coordinate_pair
from moportfolio.routing.readers.directions import OnewayMode
from moportfolio.routing.readers.network import NetworkOptions, build_road_fields
from moportfolio.routing.readers.stops_file import read_stop_records
from moportfolio.routing.roads import Node, Roads
from moportfolio.routing.snapping import snap_points
from moportfolio.routing.stops import MAX_STOPS, Load, Stop, convert_load, resolve_end
lazy from moportfolio.routing.readers.cvrplib import parse_cvrplib

MAX_BYTES = 256_000_000

_FIRST_WORKING_HOUR = 6


class FleetInstance(NamedTuple):
    """The leading arguments of `route_fleet`, in order."""

    roads: Roads
    start: str
    stops: list[Stop]
    vehicles: int
    capacity: Load | None
    closed: bool


def read(
    path: FilePath,
    *,
    weight: str | None = None,
    speed: float | None = None,
    avoid: Collection[str] = (),
    crs: str | None = None,
    oneway: OnewayMode | None = None,
    encoding: str | None = None,
) -> Roads:
    """Read a road network. Bad input raises InputError, which names the location and the fix.

    Args:
        path: A GraphML or node-link JSON file.
        weight: The edge attribute to minimise, or "straight-line". Default "length".
        speed: In km/h. Derives `travel_time`, in seconds, from lengths in metres.
        avoid: OpenStreetMap `highway` values whose edges are left out.
        crs: The coordinate system of x and y, or "planar". Overrides the file's.
        oneway: "follow" lets the `oneway` attribute set each edge's direction, from source to
            target; "ignore" disregards it.
        encoding: The file's text encoding. Default: detected.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError("read takes the path of a file. For a graph, use Roads.from_networkx.")
    with prefix_error_path(path):
        content = read_bytes(path, MAX_BYTES, "Export a smaller area.")
        if not content:
            raise InputError("the file is empty. Export the network again.")
        text, _ = decode_text(content, encoding or get_declared_encoding(content))
        options = NetworkOptions(weight, speed, avoid, crs, oneway)
        fields = build_road_fields(parse_graph_document(text), options)
    return Roads(**fields, source=os.path.abspath(path))


def convert_to_roads(source: Any) -> Roads:
    """Return `source`, which is Roads, a networkx graph or a path, as Roads."""
    if isinstance(source, Roads):
        return source
    return read(source) if isinstance(source, str | os.PathLike) else Roads.from_networkx(source)


def read_stops(
    path: FilePath,
    roads: Roads,
    start: Node,
    closed: bool = False,
    *,
    end: Node | None = None,
    max_snap: float | None = None,
    encoding: str | None = None,
    role: str | Sequence[str] = (),
) -> list[Stop]:
    """Read a stops file, and assign each stop to a node.

    Args:
        path: A CSV, TSV or Excel file.
        roads: The network.
        start: The node at which routes start.
        closed: Whether routes return to `start`.
        end: The node at which routes finish instead.
        max_snap: The farthest that a stop may move to its node. Default 1,000 m.
        encoding: The text encoding of a CSV file. Default: detected.
        role: What columns are, as in "Minutes=service (min)".
    """
    start_index = roads.get_node_index(start, "start")
    end_index = resolve_end(roads, start, closed, end)
    with prefix_error_path(path):
        roles = [role] if isinstance(role, str) else role
        fields, points, are_degrees = read_stop_records(path, roads.node_indices, encoding, roles)
        if points is not None:
            locations = [f"row {stop_fields['row']}" for stop_fields in fields]
            snaps = snap_points(
                roads, points, locations, are_degrees, start_index, end_index, max_snap
            )
            fields = [row | snap._asdict() for row, snap in zip(fields, snaps, strict=True)]
        return _convert_bare_hours([Stop(**row) for row in fields], roads, start_index)


def _convert_bare_hours(stops: list[Stop], roads: Roads, start_index: int) -> list[Stop]:
    """Read windows such as 13-15 as hours if, as travel times, most could not be met."""
    timed = [stop for stop in stops if stop.has_window]
    bounds = [bound for stop in timed for bound in (stop.earliest, stop.latest) if bound]
    if not (0 < max(bounds, default=0) <= 24 and roads.has_durations) or stops[0].has_clock_times:
        return stops
    arrivals = dijkstra(roads.build_graph(roads.durations), indices=start_index)
    late_count = sum(
        arrivals[roads.node_indices[stop.node]] > (stop.latest or 24) for stop in timed
    )
    if 2 * late_count <= len(timed):
        return stops
    if min(bounds) < _FIRST_WORKING_HOUR:
        raise InputError(
            f"the time windows seem to be hours, and {min(bounds):g} may be in the morning or the "
            "afternoon. Write clock times, such as 13:00."
        )
    return [
        stop._replace(
            earliest=stop.earliest and stop.earliest * SECONDS_PER_HOUR,
            latest=stop.latest and stop.latest * SECONDS_PER_HOUR,
            has_clock_times=True,
        )
        for stop in stops
    ]


def locate_node(
    roads: Roads, location: Node, role: str = "start", max_snap: float | None = None
) -> Stop:
    """Return the node for a depot, with the distance to it.

    Args:
        roads: The network.
        location: A node id, or "latitude,longitude"; "x,y" if the network is on a plane.
        role: Names the location in error messages.
        max_snap: As in `read_stops`.
    """
    text = str(location)
    point = [parse_coordinate(part) for part in split_coordinate_pair(text)]
    if text in roads.node_indices or None in point:
        return Stop(roads.nodes[roads.get_node_index(text, role)], name=role)
    are_degrees = roads.crs not in ("", PLANAR)
    points = np.array([point[::-1] if are_degrees else point], float)
    (snap,) = snap_points(roads, points, [f"--{role}"], are_degrees, max_snap=max_snap)
    return Stop(name=role, **snap._asdict())


def read_cvrplib(path: FilePath, encoding: str | None = None) -> FleetInstance:
    """Read a CVRPLIB instance, to solve with `route_fleet(*instance)`.

    Args:
        path: A .vrp file. Its node numbers become the node ids.
        encoding: The file's text encoding. Default: detected.
    """

    with prefix_error_path(path):
        text, _ = decode_text(read_bytes(path, advice="Use a smaller instance."), encoding)
        arrays = parse_cvrplib("\n".join(text.splitlines()), MAX_STOPS)
    node_count, lengths = len(arrays.demands), arrays.distances.ravel()
    tails, heads = np.indices((node_count, node_count), np.int16).reshape(2, -1)
    nodes = tuple(map(str, range(1, node_count + 1)))
    is_timed = arrays.windows is not None or arrays.service_times is not None
    roads = Roads(
        nodes,
        tails,
        heads,
        lengths,
        arrays.points,
        durations=lengths if is_timed else None,
        is_matrix=True,
        source=os.path.abspath(path),
    )
    stops = [
        Stop(
            node,
            demand=convert_load(arrays.demands[index]),
            earliest=None if arrays.windows is None else float(arrays.windows[index, 0]),
            latest=None if arrays.windows is None else float(arrays.windows[index, 1]),
            service=None if arrays.service_times is None else float(arrays.service_times[index]),
        )
        for index, node in enumerate(nodes)
    ]
    vehicle_count = arrays.vehicle_count or max(1, node_count - 1)
    capacity = convert_load(arrays.capacity)
    return FleetInstance(roads, nodes[arrays.depot], stops, vehicle_count, capacity, True)
