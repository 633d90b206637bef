"""Delivery routes on road networks."""

# No module may share a public name, since importing it would then replace the function.
lazy from moportfolio.routing.fleet.plan import FleetPlan
lazy from moportfolio.routing.fleet.solver import route_fleet
lazy from moportfolio.routing.loading import locate_node, read, read_cvrplib, read_stops
lazy from moportfolio.routing.roads import Roads
lazy from moportfolio.routing.routes import Route
lazy from moportfolio.routing.solver import route
lazy from moportfolio.routing.stops import Stop
lazy from moportfolio.routing.walk import Walk
lazy from moportfolio.routing.writers.output import write

__all__ = [
    "FleetPlan",
    "Roads",
    "Route",
    "Stop",
    "Walk",
    "locate_node",
    "read",
    "read_cvrplib",
    "read_stops",
    "route",
    "route_fleet",
    "write",
]
