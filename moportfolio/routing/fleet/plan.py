"""The result of routing a fleet."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from moportfolio.routing.stops import Load, Stop, convert_load
from moportfolio.routing.walk import RoutingResult


class Cause(StrEnum):
    """Why no route serves a stop."""

    TOO_HEAVY = "too heavy"
    UNREACHABLE = "unreachable"
    WINDOW_TOO_EARLY = "window too early"
    FINISH_TOO_LATE = "finish too late"
    FLEET_TOO_SMALL = "fleet too small"
    TIME_LIMIT = "time limit"


class UnservedStop(NamedTuple):
    stop: Stop
    cause: Cause
    explanation: str  # a sentence with the values involved


@dataclass(frozen=True, kw_only=True)
class FleetPlan(RoutingResult):
    """A route for each vehicle used. Every stop is on one route or in `unserved`."""

    vehicles: int  # available
    capacity: Load | None
    has_clock_times: bool = False  # whether times are seconds after midnight
    unserved: tuple[UnservedStop, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the plan as plain JSON values."""
        return super().to_dict() | {
            "vehicles": self.vehicles,
            "capacity": convert_load(self.capacity),
            "clock_times": self.has_clock_times,
            "unserved": [entry.stop.node for entry in self.unserved],
            "unserved_causes": [
                {
                    "node": stop.node,
                    "row": stop.row or None,
                    "name": stop.name,
                    "cause": str(cause),
                    "explanation": explanation,
                }
                for stop, cause, explanation in self.unserved
            ],
            "routes": [route.to_dict() for route in self.routes],
        }
