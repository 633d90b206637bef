"""Routes as GeoJSON: for each, one line along the streets and a point for each stop."""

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
        return (points if degrees is None else degrees).tolist()

    def add_feature(kind: str, coordinates: object, properties: dict[str, Any]) -> None:
        geometry = {"type": kind, "coordinates": coordinates}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})

    is_fleet = isinstance(result, FleetPlan)
    for number, route in enumerate(result.routes, 1):
        vehicle = {"vehicle": number} if is_fleet else {}
        summary = {"status": str(result.status), "length": route.length, "closed": result.closed}
        if is_fleet:
            summary |= vehicle | {"load": route.load, "stroke": get_vehicle_color(number)}
        add_feature("LineString", convert_points(build_route_line(roads, route)), summary)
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
