"""Stops, and whether one walk can cover them."""

from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from moportfolio.core.errors import InputError, quote_text
from moportfolio.core.text import format_count, format_truncated_list
from moportfolio.routing.roads import Node, Roads

MAX_STOPS = 5_000
_MAX_NAMED_STOPS = 12
type Load = int | float | Decimal


class Stop(NamedTuple):
    """A delivery. Times are in the unit of the edge attribute `travel_time`."""

    node: str
    row: int = 0  # in the stops file
    name: str = ""
    moved: float | None = None  # the distance from its coordinates to `node`
    unit: str | None = None  # of `moved`: "m", or None for the units of the network's x and y
    instead_of: str | None = None  # a nearer node, which no walk through all the stops can use
    demand: Load | None = None
    earliest: float | None = None  # bounds the start of service
    latest: float | None = None
    service: float | None = None  # a duration
    has_clock_times: bool = False  # whether `earliest` and `latest` are seconds after midnight
    notes: str = ""  # the row's other cells, for the driver
    pickup: Load | None = None  # collected here, and carried to the end of the route
    has_date: bool = False  # whether the window's day was typed

    @property
    def has_window(self) -> bool:
        return self.earliest is not None or self.latest is not None

    @property
    def has_fleet_fields(self) -> bool:
        """Whether the stop needs `route_fleet`, since `route` takes only nodes."""
        return self.has_window or (self.demand, self.pickup, self.service) != (None,) * 3

    def format_label(self) -> str:
        """Return the stop as messages name it."""
        if not self.row:
            return f"stop {quote_text(self.name or self.node)}"
        return f"row {self.row}, {quote_text(self.name)}" if self.name else f"row {self.row}"

    def to_dict(self) -> dict[str, Any]:
        """Return the stop as plain JSON values."""
        fields = self._asdict() | {"demand": convert_load(self.demand)}
        del fields["has_clock_times"], fields["has_date"], fields["notes"], fields["pickup"]
        return fields | ({} if self.pickup is None else {"pickup": convert_load(self.pickup)})


def convert_load(load: Load | None) -> int | float | None:
    """Return `load` as a JSON number."""
    return None if load is None else int(load) if load == int(load) else float(load)


def resolve_end(roads: Roads, start: Node, closed: bool, end: Node | None) -> int | None:
    """Return the index of the node at which routes finish, or None for their last stop."""
    if end is None:
        return roads.get_node_index(start, "start") if closed else None
    if closed and str(end) != str(start):
        raise InputError("--return and --end name different nodes to finish at. Give one of them.")
    return roads.get_node_index(end, "end")


def validate_stop_count(count: int, cause: str = "") -> None:
    if count > MAX_STOPS:
        raise InputError(
            f"{cause}There are {count:,} stops, and the limit is {MAX_STOPS:,}. Name fewer stops."
        )


def find_conflict(roads: Roads, graph: csr_array, stops: np.ndarray, end: int | None) -> str | None:
    """Describe the stops that no single walk from `stops[0]` to `end` can cover, if any."""

    def format_stops(nodes: np.ndarray) -> str:
        labels = format_truncated_list(
            [quote_text(roads.nodes[node]) for node in nodes], _MAX_NAMED_STOPS
        )
        if len(nodes) == 1:
            return f"the stop {labels}"
        return f"{format_count(len(nodes), 'stop')}: {labels}"

    start_label = f"the start {quote_text(roads.nodes[stops[0]])}"
    is_reachable = find_reachable_nodes(graph, stops[0])
    if len(unreachable := stops[~is_reachable[stops]]):
        return f"No road leads from {start_label} to {format_stops(unreachable)}."
    if end is not None:
        end_label = f"the end {quote_text(roads.nodes[end])}"
        if not is_reachable[end]:
            return f"No road leads from {start_label} to {end_label}."
        if len(unreachable := stops[~find_reachable_nodes(graph.T, end)[stops]]):
            target = f"back to {start_label}" if end == stops[0] else f"to {end_label}"
            return f"No road leads {target} from {format_stops(unreachable)}."
    # A walk passes the stops' strong components in a chain, each reaching the next.
    component_count, components = connected_components(graph, connection="strong")
    tails, heads = components[roads.tails], components[roads.heads]
    condensation = csr_array((np.ones(len(tails)), (tails, heads)), (component_count,) * 2)
    used = np.unique(components[stops])
    reachability = np.array([find_reachable_nodes(condensation, source)[used] for source in used])
    for pair in pairwise(np.argsort(-reachability.sum(axis=1), kind="stable")):
        if not reachability[pair]:
            first, second = (
                format_stops(stops[components[stops] == used[member]]) for member in pair
            )
            return f"No road leads either way between {first} and {second}."
    return None


def find_reachable_nodes(graph: csr_array, source: int) -> np.ndarray:
    """Return a mask of the nodes that a path from `source` reaches."""
    is_reachable = np.zeros(graph.shape[0], bool)
    is_reachable[breadth_first_order(graph, source, return_predecessors=False)] = True
    return is_reachable
