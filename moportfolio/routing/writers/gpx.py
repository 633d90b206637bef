"""Routes as GPX 1.1: a waypoint for each stop, and a track for each vehicle."""

from xml.etree import ElementTree

import numpy as np

from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.routing.coordinates import convert_to_wgs84
from moportfolio.routing.fleet.plan import FleetPlan
from moportfolio.routing.formatting import format_time
from moportfolio.routing.roads import Roads
from moportfolio.routing.walk import RoutingResult
from moportfolio.routing.writers.polylines import build_route_line, get_node_points

_NAMESPACE = "http://www.topografix.com/GPX/1/1"


def convert_to_gpx_points(roads: Roads, points: np.ndarray) -> list[dict[str, str]]:
    """Return the `lat` and `lon` attributes. Raises InputError if `roads` is not on the globe."""
    degrees = convert_to_wgs84(points, roads.crs)
    if degrees is None:
        raise InputError(
            "GPX needs latitudes and longitudes, and the network names no coordinate system on "
            "the globe. Name it, as in --crs EPSG:4326, or save .geojson."
        )
    return [{"lat": f"{lat:.7f}", "lon": f"{(lon + 180) % 360 - 180:.7f}"} for lon, lat in degrees]


def format_gpx(result: RoutingResult) -> bytes:
    roads = result.roads
    root = ElementTree.Element("gpx", version="1.1", creator="moportfolio", xmlns=_NAMESPACE)

    def add_text(parent: ElementTree.Element, tag: str, text: str) -> None:
        # XML cannot hold control characters.
        ElementTree.SubElement(parent, tag).text = escape_control_characters(text)

    def add_waypoint(node: str, name: str, description: str = "") -> None:
        (attributes,) = convert_to_gpx_points(roads, get_node_points(roads, [node]))
        waypoint = ElementTree.SubElement(root, "wpt", attributes)
        add_text(waypoint, "name", name)
        if description:
            add_text(waypoint, "desc", description)

    plan = result if isinstance(result, FleetPlan) else None
    for route in result.routes[:1]:
        add_waypoint(route.walk[0], "Start")
        if result.end is not None and not result.closed:
            add_waypoint(result.end, "End")
    for number, route in enumerate(result.routes, 1):
        for order, (stop, _, _, _, start) in enumerate(route.visits, 1):
            details = [stop.notes]
            if plan and start is not None:
                details.insert(0, f"service at {format_time(start, plan.has_clock_times)}")
            label = f"{number}.{order}" if plan else str(order)
            add_waypoint(
                stop.node, f"{label} {stop.name or stop.node}", "; ".join(filter(None, details))
            )
    for stop, _, explanation in plan.unserved if plan else ():
        add_waypoint(stop.node, f"Unserved: {stop.name or stop.node}", explanation)
    for number, route in enumerate(result.routes, 1):
        track = ElementTree.SubElement(root, "trk")
        add_text(track, "name", f"Vehicle {number}")
        segment = ElementTree.SubElement(track, "trkseg")
        for attributes in convert_to_gpx_points(roads, build_route_line(roads, route)):
            ElementTree.SubElement(segment, "trkpt", attributes)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True)) + b"\n"
