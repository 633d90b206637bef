"""Draws routes on their network, with a colour for each vehicle."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from moportfolio.core.text import format_count
from moportfolio.routing.fleet.plan import FleetPlan
from moportfolio.routing.formatting import format_number
from moportfolio.routing.walk import RoutingResult
from moportfolio.routing.writers.colors import get_vehicle_color
from moportfolio.routing.writers.polylines import build_arc_lines, build_route_line, get_node_points

MAX_NUMBERED_STOPS = 60
MAX_LEGEND_ROUTES = 15
_ARROW_COUNT = 50  # shared by all routes
_MARGIN = 0.08
_MAP_INCHES = 8
_MAX_OFFSET_ROUTES = 6


def draw_map(result: RoutingResult) -> Figure:
    """Draw the nearby streets, each route with its direction, and the stops in their order."""
    roads, routes = result.roads, result.routes
    points = roads.get_points("a map")
    unserved = result.unserved if isinstance(result, FleetPlan) else ()
    unserved_points = get_node_points(roads, [entry.stop.node for entry in unserved])
    lines = [build_route_line(roads, route) for route in routes]
    extent = np.concatenate([*(lines or [points]), unserved_points])
    # A degree of longitude shrinks towards the poles.
    scale = np.array([np.cos(np.radians(extent[:, 1].mean())) if roads.geographic else 1, 1])
    extent, points = extent * scale, points * scale
    span = np.ptp(extent, axis=0)
    longer_side = span.max() or np.ptp(points, axis=0).max() or 1
    size = np.maximum(span, longer_side / 2) + 2 * _MARGIN * longer_side
    corner = extent.min(axis=0) + (span - size) / 2

    has_legend = 1 < len(routes) <= MAX_LEGEND_ROUTES or bool(unserved)
    inches = _MAP_INCHES * size / size.max() + (2.6 * has_legend, 0.4)
    figure = Figure(figsize=inches, layout="constrained")
    axes = figure.subplots()
    x_limits, y_limits = np.c_[corner, corner + size]
    axes.set(xlim=x_limits, ylim=y_limits, aspect="equal")
    axes.set_axis_off()
    axes.set_title(_format_title(result), fontsize=11)
    if not roads.is_matrix:
        is_near = (np.abs(points - corner - size / 2) <= size).all(axis=1)
        arcs = np.flatnonzero(is_near[roads.tails] | is_near[roads.heads]).tolist()
        # One path with gaps draws far faster than a path for each street.
        gap = np.full((1, 2), np.nan)
        parts = [part for line in build_arc_lines(roads, arcs) for part in (line, gap)]
        streets = np.concatenate([gap, *parts]) * scale
        axes.plot(*streets.T, color="0.8", linewidth=0.9, zorder=0)
    is_numbered = sum(len(route.visits) for route in routes) <= MAX_NUMBERED_STOPS
    for number, (route, line) in enumerate(zip(routes, lines, strict=True), 1):
        color, line = get_vehicle_color(number), line * scale
        if 1 < len(routes) <= _MAX_OFFSET_ROUTES and not roads.is_matrix:
            # Routes that share a street are drawn side by side.
            line = line + (number - (len(routes) + 1) / 2) * size.max() / 250 * np.array([1, 0.8])
        label = (
            f"{number}: {format_count(len(route.visits), 'stop')}, {format_number(route.length)}"
        )
        has_label = len(routes) <= MAX_LEGEND_ROUTES
        axes.plot(
            *line.T, color=color, linewidth=2 if is_numbered else 1.4, label=label * has_label
        )
        _draw_arrows(axes, line, max(2, _ARROW_COUNT // len(routes)), color)
        stop_points = get_node_points(roads, route.stops) * scale
        axes.scatter(
            stop_points[:, 0],
            stop_points[:, 1],
            s=170 if is_numbered else 18,
            color=color,
            edgecolor="white",
            zorder=3,
        )
        for order, point in enumerate(stop_points if is_numbered else (), 1):
            _draw_label(axes, point, str(order))
    terminals = {result.end: "E"} if result.end is not None else {}
    for node, letter in (terminals | {routes[0].walk[0]: "S"} if routes else {}).items():
        point = points[roads.node_indices[node]]
        axes.scatter(
            point[0], point[1], s=190, marker="s", color="0.15", edgecolor="white", zorder=5
        )
        _draw_label(axes, point, letter, zorder=6)
    if unserved:
        axes.scatter(
            unserved_points[:, 0] * scale[0],
            unserved_points[:, 1],
            s=70,
            marker="X",
            color="red",
            edgecolor="white",
            zorder=7,
            label="unserved",
        )
    if has_legend:
        figure.legend(
            loc="outside right center",
            frameon=False,
            title=f"vehicle: stops, {roads.weight}".replace("$", r"\$"),
        )
    return figure


def _format_title(result: RoutingResult) -> str:
    if not result.routes or result.length is None:
        return f"No route ({result.status})"
    stops = format_count(sum(len(route.visits) for route in result.routes), "stop")
    ending = " and back to the start (S)" if result.closed else " from the start (S)"
    fleet = f", with {len(result.routes)} vehicles" if len(result.routes) > 1 else ""
    total = "Length" if result.roads.weight == "length" else "Total"
    return f"{total} {format_number(result.length)}, to {stops}{ending}{fleet}"


def _draw_arrows(axes: Axes, line: np.ndarray, count: int, color: str) -> None:
    steps = np.diff(line, axis=0)
    step_lengths = np.linalg.norm(steps, axis=1)
    if not step_lengths.all():
        return
    cumulative = step_lengths.cumsum()
    targets = (np.arange(count) + 0.5) / count * cumulative[-1]
    indices = cumulative.searchsorted(targets)
    directions = steps[indices] / step_lengths[indices, None]
    positions = line[indices + 1] - directions * (cumulative[indices] - targets)[:, None]
    axes.quiver(
        *positions.T,
        *directions.T,
        color=color,
        pivot="middle",
        units="inches",
        width=0.022,
        scale=7.5,
        headwidth=5,
        headlength=6,
    )


def _draw_label(axes: Axes, point: np.ndarray, text: str, zorder: int = 4) -> None:
    x, y = point
    axes.text(
        x,
        y,
        text,
        color="white",
        size=7,
        weight="bold",
        ha="center",
        va="center_baseline",
        zorder=zorder,
    )
