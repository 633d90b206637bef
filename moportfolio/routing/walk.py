"""The result of routing one vehicle, and its verification."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from moportfolio.core.stages import Stage
from moportfolio.core.status import Status
from moportfolio.routing.roads import Roads
from moportfolio.routing.routes import (
    Route,
    Vehicle,
    build_verified_route,
    measure_non_vehicle_lengths,
)
from moportfolio.routing.stops import Stop

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class RoutingResult:
    """The fields that a `Walk` and a `FleetPlan` share."""

    roads: Roads = field(repr=False, compare=False)
    status: Status
    closed: bool
    end: str | None = None  # the node at which routes must finish
    routes: tuple[Route, ...] = field(default=(), repr=False)
    length: float | None = None
    bound: float | None = None  # a proven lower bound on `length`
    conflict: str | None = None  # says which stops cannot be served, and why
    stages: tuple[Stage, ...] = field(default=(), compare=False)
    interrupted: bool = False

    @property
    def gap(self) -> float | None:
        """The most that any solution could save, as a share of `length`."""
        if self.length is None or self.bound is None:
            return None
        return 1 - self.bound / self.length if self.length else 0.0

    @property
    def non_vehicle_lengths(self) -> dict[str, float]:
        """The length on steps, footways and similar ways, by `highway` value."""
        arcs = (arc for route in self.routes for arc in route.arcs)
        return measure_non_vehicle_lengths(self.roads, arcs)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values."""
        return {
            "format": FORMAT,
            "status": str(self.status),
            "length": self.length,
            "weight": self.roads.weight,
            "bound": self.bound,
            "gap": self.gap,
            "closed": self.closed,
            "end": self.end,
            "non_vehicle_lengths": self.non_vehicle_lengths,
            "conflict": self.conflict,
            "stages": [
                {"name": name, "seconds": seconds, "length": length}
                for name, seconds, length in self.stages
            ],
        }


@dataclass(frozen=True, kw_only=True)
class Walk(RoutingResult):
    """A walk through the stops. It is empty when the status is infeasible or unknown."""

    stops: tuple[str, ...] = ()  # in the order first reached, from the start

    @property
    def walk(self) -> tuple[str, ...]:
        """Every node passed."""
        return self.routes[0].walk if self.routes else ()

    @property
    def arcs(self) -> tuple[int, ...]:
        """Indices into the arcs of `roads`."""
        return self.routes[0].arcs if self.routes else ()

    def to_dict(self) -> dict[str, Any]:
        """Return the walk as plain JSON values."""
        return super().to_dict() | {
            "duration": self.routes[0].finish if self.routes else None,
            "stops": list(self.stops),
            "walk": list(self.walk),
        }


def build_verified_walk(roads: Roads, stops: np.ndarray, end: int | None, arcs: np.ndarray) -> Walk:
    """Drive `arcs` from `stops[0]` to `end`. Raises RuntimeError if they are not such a walk."""
    nodes = np.append(stops[0], roads.heads[arcs])
    passed, first_indices = np.unique(nodes, return_index=True)
    if len(missing := np.setdiff1d(stops, passed)):
        raise RuntimeError(f"Walk verification failed: nodes {missing.tolist()} are not visited.")
    visit_indices = np.sort(first_indices[np.isin(passed, stops)])
    stop_ids = tuple(roads.nodes[node] for node in nodes[visit_indices])
    legs = np.split(arcs, visit_indices[1:])
    route = build_verified_route(
        roads,
        Vehicle(int(stops[0]), end),
        list(map(Stop, stop_ids[1:])),
        # An open walk may have passed the last stops of its order on the way to others.
        legs[:-1] if end is None else legs,
    )
    return Walk(
        roads=roads,
        status=Status.PARTIAL,
        closed=end == int(stops[0]),
        end=None if end is None else roads.nodes[end],
        routes=(route,),
        length=route.length,
        stops=stop_ids,
    )
