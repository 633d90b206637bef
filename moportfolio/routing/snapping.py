"""Assigns points to the nearest usable nodes of the network."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from moportfolio.core.errors import InputError
from moportfolio.core.text import format_truncated_list
from moportfolio.routing import coordinates
from moportfolio.routing.formatting import format_distance
from moportfolio.routing.roads import Roads
from moportfolio.routing.stops import find_conflict, find_reachable_nodes

MAX_SNAP_METRES = 1000
MAX_SNAP_STREETS = 3  # the limit on a plane, in median street lengths
MAX_DIVERSION_METRES = 150
ON_NODE_METRES = 1


class Snap(NamedTuple):
    """The node of one point, in the fields of `Stop`."""

    node: str
    moved: float
    unit: str | None
    instead_of: str | None


def snap_points(
    roads: Roads,
    points: np.ndarray,
    locations: list[str],
    are_degrees: bool,
    start: int | None = None,
    end: int | None = None,
    max_snap: float | None = None,
) -> list[Snap]:
    """Return the node of each point.

    Args:
        roads: The network.
        points: (point_count, 2): WGS 84 longitude and latitude if `are_degrees`, else x and y.
        locations: Names each point in error messages.
        are_degrees: See `points`.
        start: The node index at which routes start; None if the point is itself a depot.
        end: The node index at which routes finish, if they must.
        max_snap: The farthest that a point may move, in metres or planar units.
    """
    if max_snap is not None and not max_snap >= 0:
        raise InputError(f"--max-snap must be 0 or more, got {max_snap}.")
    node_points, are_degrees, points, swapped = _convert_points(roads, points, are_degrees)
    project = coordinates.project_to_sphere if are_degrees else np.asarray

    def find_nearest(queries: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearest = nodes[KDTree(project(node_points[nodes])).query(project(queries))[1]]
        return nearest, coordinates.compute_distances(queries, node_points[nearest], are_degrees)

    candidates = np.arange(len(node_points))
    if roads.has_avoided_edges and len(roads.tails):
        candidates = np.union1d(roads.tails, roads.heads)
    nearest, distances = find_nearest(points, candidates)
    if max_snap is None:
        max_snap = MAX_SNAP_METRES if are_degrees else _compute_planar_limit(roads, node_points)
    is_too_far = distances > max_snap
    if are_degrees:
        is_too_far |= (np.abs(points) > (360, 90)).any(axis=1)
    if is_too_far.any():
        axes = "latitude and longitude" if are_degrees else "x and y"
        fix = (
            f"The {axes} are swapped: exchange them."
            if swapped is not None and (find_nearest(swapped, candidates)[1] <= max_snap).all()
            else f"Check the {axes} and their signs, use a network that covers it, or raise "
            f"--max-snap from {max_snap:g}."
        )
        first, *later = (locations[index] for index in np.flatnonzero(is_too_far))
        distance = format_distance(distances[is_too_far][0], are_degrees)
        also = f" Also off it: {format_truncated_list(later, 10)}." if later else ""
        raise InputError(f"{first}: this point is {distance} off the network. {fix}{also}")

    nodes, graph = nearest, roads.build_graph()
    if are_degrees and (
        start is None or find_conflict(roads, graph, np.r_[start, np.setdiff1d(nodes, start)], end)
    ):
        # An extract cuts one-way streets at its border, and the nearest node may lie on one.
        others, other_distances = find_nearest(points, _find_main_component(graph, start, end))
        is_diverted = (distances > ON_NODE_METRES) & (
            other_distances <= distances + MAX_DIVERSION_METRES
        )
        nodes = np.where(is_diverted, others, nodes)
        distances = np.where(is_diverted, other_distances, distances)
    unit = "m" if are_degrees else None
    return [
        Snap(roads.nodes[node], distance, unit, None if node == first else roads.nodes[first])
        for node, first, distance in zip(nodes, nearest, distances.tolist(), strict=True)
    ]


def _convert_points(
    roads: Roads, points: np.ndarray, are_degrees: bool
) -> tuple[np.ndarray, bool, np.ndarray, np.ndarray | None]:
    """Bring the nodes and `points` into one system, WGS 84 where possible.

    Returns the node points, whether they are degrees, `points`, and `points` with swapped axes.
    """
    node_points = roads.get_points("placing stops by their coordinates")
    degrees = coordinates.convert_to_wgs84(node_points, roads.crs)
    if degrees is None:
        if are_degrees and (roads.crs or not coordinates.is_in_degree_range(node_points)):
            raise InputError(
                "the network's x and y are not degrees, and it names no known coordinate system. "
                'Name it, as in --crs EPSG:32632, or give the stops in columns "x" and "y".'
            )
        return node_points, are_degrees, points, points[:, ::-1]
    if are_degrees or degrees is node_points:
        return degrees, True, points, points[:, ::-1]
    converted = coordinates.convert_to_wgs84(points, roads.crs)
    assert converted is not None
    return degrees, True, converted, None


def _compute_planar_limit(roads: Roads, node_points: np.ndarray) -> float:
    """Return a limit from the lower median street, which no long road can raise."""
    lengths = coordinates.compute_distances(
        node_points[roads.tails], node_points[roads.heads], False
    )
    lengths = lengths[lengths > 0]
    return (
        MAX_SNAP_STREETS * float(np.quantile(lengths, 0.5, method="lower")) if len(lengths) else 0
    )


def _find_main_component(graph: csr_array, start: int | None, end: int | None) -> np.ndarray:
    """Return the nodes of the largest strong component on a path from `start` to `end`."""
    _, components = connected_components(graph, connection="strong")
    is_usable = np.ones(len(components), bool)
    if start is not None:
        is_usable = find_reachable_nodes(graph, start)
        if end is not None and is_usable[end]:
            is_usable &= find_reachable_nodes(graph.T, end)
    return np.flatnonzero(components == np.bincount(components[is_usable]).argmax())
