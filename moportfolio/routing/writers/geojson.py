"""Routes as GeoJSON: for each, one line along the streets and a point for each stop."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from moportfolio.routing.coordinates import convert_to_wgs84
from moportfolio.routing.fleet.plan import FleetPlan
from moportfolio.routing.walk import RoutingResult
from moportfolio.routing.writers.colors import get_vehicle_color
from moportfolio.routing.writers.polylines import build_route_line, get_node_points


def build_feature_collection(result: RoutingResult, start_name: str) -> dict[str, Any]:
    """Return WGS 84 features, or x and y if the network's coordinate system is unknown."""
    roads, features = result.roads, []

    def convert_points(points: np.ndarray) -> Any:
        degrees = convert_to_wgs84(points, roads.crs)
        if degrees is None:
            return points.tolist()
        longitudes = np.where(
            abs(degrees[:, 0]) > 180, (degrees[:, 0] + 180) % 360 - 180, degrees[:, 0]
        )
        return np.column_stack([longitudes, degrees[:, 1]]).tolist()

    def add_feature(kind: str, coordinates: object, properties: dict[str, Any]) -> None:
        geometry = {"type": kind, "coordinates": coordinates}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})

    is_fleet = isinstance(result, FleetPlan)
    for number, route in enumerate(result.routes, 1):
        vehicle = {"vehicle": number} if is_fleet else {}
        summary = {"status": str(result.status), "length": route.length, "closed": result.closed}
        if is_fleet:
            summary |= vehicle | {"load": route.load, "stroke": get_vehicle_color(number)}
        line = build_route_line(roads, route)
        is_geographic = convert_to_wgs84(line[:1], roads.crs) is not None
        parts = _cut_at_antimeridian(convert_points(line)) if is_geographic else [line.tolist()]
        if len(parts) == 1:
            add_feature("LineString", parts[0], summary)
        else:
            add_feature("MultiLineString", parts, summary)
        start, *points = convert_points(get_node_points(roads, [route.walk[0], *route.stops]))
        properties = {"order": 0, "node": route.walk[0], "name": start_name or None, "driven": 0.0}
        add_feature("Point", start, properties | vehicle)
        for order, (visit, point) in enumerate(zip(route.visits, points, strict=True), 1):
            fields = visit.stop.to_dict()
            properties = {"order": order, "node": fields["node"], "name": fields["name"] or None}
            properties["driven"] = visit.driven
            if is_fleet:
                properties |= vehicle | {
                    "demand": fields["demand"],
                    "service_start": visit.service_start,
                }
            add_feature("Point", point, properties)
    for stop, cause, _ in result.unserved if isinstance(result, FleetPlan) else ():
        (point,) = convert_points(get_node_points(roads, [stop.node]))
        add_feature(
            "Point", point, {"unserved": cause, "node": stop.node, "name": stop.name or None}
        )
    return {"type": "FeatureCollection", "features": features}


def _cut_at_antimeridian(points: list[list[float]]) -> list[list[list[float]]]:
    """Split a line where it crosses 180°, as RFC 7946 asks; maps would draw it round the globe."""
    parts = [points[:1]]
    for (longitude, latitude), point in pairwise(points):
        if abs(point[0] - longitude) > 180:
            edge = math.copysign(180, longitude)
            span = point[0] + 2 * edge - longitude
            crossing = latitude + (point[1] - latitude) * ((edge - longitude) / span if span else 0)
            parts[-1].append([edge, crossing])
            parts.append([[-edge, crossing]])
        parts[-1].append(point)
    return parts
