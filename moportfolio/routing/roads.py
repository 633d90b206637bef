"""A road network as arrays of arcs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.errors import InputError, format_suggestion, quote_text
from moportfolio.core.text import format_truncated_list
from moportfolio.formats.graph.raw_graph import convert_networkx
from moportfolio.routing.generator import RandomRoads
from moportfolio.routing.readers.network import LENGTH, NetworkOptions, build_road_fields

type Node = str | int


@dataclass(frozen=True, eq=False)
class Roads:
    """A two-way edge is two arcs. Parallel arcs, loops and lengths of zero are all kept."""

    nodes: tuple[str, ...]
    tails: np.ndarray  # (arc_count,) the index of the node that each arc leaves
    heads: np.ndarray
    lengths: np.ndarray  # the values of the attribute `weight`
    points: np.ndarray | None = None  # (node_count, 2) as (x, y)
    geographic: bool = False  # whether x and y are longitude and latitude
    crs: str = ""
    durations: np.ndarray | None = None  # travel times; NaN where an arc has none
    attributes: Sequence[Mapping[str, Any]] = field(default=())  # of each arc's edge, if known
    weight: str = LENGTH
    has_avoided_edges: bool = False
    # Arc i * node_count + j joins nodes i and j, and is used even if a detour is shorter.
    is_matrix: bool = False
    source: str | None = None  # the input file, which no output may replace

    @classmethod
    def from_networkx(cls, graph: Any, **options: Any) -> Roads:
        """Convert any networkx graph, such as one from OSMnx, by the same rules as a file.

        `options` are `weight`, `speed`, `avoid`, `crs` and `oneway`, as in `routing.read`.
        """
        if not hasattr(graph, "is_directed"):
            raise InputError(
                "a network is a networkx graph, or the path of a GraphML or JSON file."
            )
        return cls(**build_road_fields(convert_networkx(graph), NetworkOptions(**options)))

    @classmethod
    def from_random(cls, roads: RandomRoads) -> Roads:
        """Convert a generated network. Its nodes are named "0", "1" and so on."""
        tails, heads = roads.lengths.nonzero()
        nodes = tuple(map(str, range(len(roads.points))))
        return cls(nodes, tails, heads, roads.lengths[tails, heads], roads.points)

    @cached_property
    def node_indices(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @cached_property
    def has_durations(self) -> bool:
        return self.durations is not None and bool((self.durations >= 0).all())

    def get_node_index(self, node: Node, role: str) -> int:
        """Return the index of `node`, or raise an InputError that calls it `role`."""
        if (node_id := str(node)) not in self.node_indices:
            examples = format_truncated_list([quote_text(known) for known in self.nodes[:3]], 3)
            fix = format_suggestion(node_id, self.nodes) or f" Use a node's id, such as {examples}."
            raise InputError(f"The {role} {quote_text(node_id)} is not a node of the network.{fix}")
        return self.node_indices[node_id]

    def get_points(self, purpose: str) -> np.ndarray:
        """Return `points`, or raise an InputError that says `purpose` needs them."""
        if self.points is None:
            raise InputError(
                f'{purpose} needs a number for "x" and "y" on every node of the network.'
            )
        return self.points

    def get_durations(self, purpose: str) -> np.ndarray:
        """Return `durations`, or raise an InputError that says `purpose` needs them."""
        if self.durations is not None and self.has_durations:
            return self.durations
        reason = "no edge has one"
        if self.durations is not None and (self.durations >= 0).any():
            reason = f"{self.format_arc(int((self.durations >= 0).argmin()))} has no valid one"
        raise InputError(
            f'{purpose} need a "travel_time" on every edge, and {reason}. Derive it from the '
            "lengths with --speed KMH."
        )

    def build_graph(self, costs: np.ndarray | None = None) -> csr_array:
        """Return the least of `costs`, by default the lengths, between adjacent nodes."""
        costs, node_count = self.lengths if costs is None else costs, len(self.nodes)
        by_cost = costs.argsort()
        keys = self.tails.astype(np.int64) * node_count + self.heads
        arcs = by_cost[np.unique(keys[by_cost], return_index=True)[1]]
        # SciPy's graph routines take a stored zero for an arc, and need 32-bit indices.
        endpoints = self.tails[arcs].astype(np.int32), self.heads[arcs].astype(np.int32)
        return csr_array((costs[arcs], endpoints), (node_count, node_count), float)

    def get_attribute(self, arc: int, name: str) -> Any:
        return self.attributes[arc].get(name) if self.attributes else None

    def format_arc(self, arc: int) -> str:
        tail, head = self.nodes[self.tails[arc]], self.nodes[self.heads[arc]]
        return f"edge {quote_text(tail)} to {quote_text(head)}"

    def __repr__(self) -> str:
        return f"Roads({len(self.nodes):,} nodes, {len(self.lengths):,} arcs)"
