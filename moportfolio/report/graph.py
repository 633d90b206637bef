"""The layout of the graph of links and prerequisites."""

from functools import lru_cache
from typing import Any

import numpy as np

from moportfolio.portfolio.model.instance import Instance

# A denser graph would be unreadable.
MAX_NODE_COUNT = 300
MAX_EDGE_COUNT = 2000
LAYOUT_ITERATION_COUNT = 60


def build_link_graph(instance: Instance) -> dict[str, Any] | None:
    """Return positions for the projects of highest degree and their edges, or None without any."""
    prerequisites = [
        (rule.project, member)
        for rule in instance.rules
        if rule.project is not None
        for member in rule.members
    ]
    ends = np.vstack([np.array(prerequisites, np.int64).reshape(-1, 2), instance.project_link_ends])
    if not len(ends):
        return None
    degrees = np.bincount(ends.ravel(), minlength=len(instance.ids))
    nodes = (-degrees).argsort(kind="stable")[: min(np.count_nonzero(degrees), MAX_NODE_COUNT)]
    node_indices = np.full(len(degrees), -1)
    node_indices[nodes] = np.arange(len(nodes))
    kept = np.flatnonzero((node_indices[ends] >= 0).all(axis=1))
    kept = kept[:: max(1, -(-len(kept) // MAX_EDGE_COUNT))]
    edges = node_indices[ends[kept]]
    positions = _compute_layout(len(nodes), edges.tobytes())
    return {
        "nodes": nodes.tolist(),
        "x": positions.real.round(3).tolist(),
        "y": positions.imag.round(3).tolist(),
        "prerequisites": edges[kept < len(prerequisites)].tolist(),
        "links": edges[kept >= len(prerequisites)].tolist(),
        "omission": ""
        if len(kept) == len(ends)
        else f"The picture shows {len(kept):,} of {len(ends):,} connections, among the "
        f"{len(nodes):,} best-connected projects. The input has them all.",
    }


@lru_cache(4)  # Every what-if of an input has the same graph.
def _compute_layout(node_count: int, edge_bytes: bytes) -> np.ndarray:
    """Return force-directed positions as complex numbers, for int64 pairs of node indices.

    Importing networkx for its spring layout would take several times as long as this does.
    """
    edges, order = np.frombuffer(edge_bytes, np.int64).reshape(-1, 2), np.arange(node_count)
    positions = np.sqrt(order + 0.5) * np.exp(2.4j * order)
    for max_step in np.linspace(np.sqrt(node_count) / 4, 0.02, LAYOUT_ITERATION_COUNT):
        offsets = (positions[:, None] - positions).astype(np.complex64)
        repulsion = (offsets / (offsets.real**2 + offsets.imag**2 + 1e-3)).sum(axis=1)
        # The attraction to the origin keeps disconnected components in view.
        force = repulsion - positions / 2
        attraction = positions[edges[:, 1]] - positions[edges[:, 0]]
        attraction *= np.abs(attraction) / 2
        np.add.at(force, edges[:, 0], attraction)
        np.add.at(force, edges[:, 1], -attraction)
        positions += force * max_step / np.maximum(np.abs(force), 4 * max_step)
    return np.asarray(positions)
