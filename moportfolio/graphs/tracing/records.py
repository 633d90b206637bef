"""The steps of one construction, and the state after each."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

GREEDY_RULES = {"cover": "most uncovered edges", "cut": "best gain", "tour": "farthest insertion"}


class Step(NamedTuple):
    """A node, and the state after adding it."""

    node: str
    value: float
    edges_left: int  # between nodes that have not been added
    components: int  # formed by those edges; isolated nodes do not count


class Run(NamedTuple):
    steps: tuple[Step, ...]
    order: np.ndarray  # the node index of each step
    solution: np.ndarray


def compute_step_indices(order: np.ndarray, node_count: int) -> np.ndarray:
    """Return the index of the step that adds each node, or `len(order)` if none does."""
    step_indices = np.full(node_count, len(order))
    step_indices[order] = np.arange(len(order))
    return step_indices


def create_steps(
    labels: tuple[str, ...], edges: np.ndarray, order: np.ndarray, values: np.ndarray
) -> tuple[Step, ...]:
    step_count = len(order)
    removal_steps = compute_step_indices(order, len(labels))[edges].min(axis=1)
    edge_counts = len(edges) - np.bincount(removal_steps, minlength=step_count).cumsum()
    rounded = [int(value) if value.is_integer() else float(f"{value:.13g}") for value in values]
    columns = rounded, edge_counts.tolist(), _count_components(edges, removal_steps, step_count)
    return tuple(map(Step, (labels[node] for node in order), *columns, strict=False))


def _count_components(edges: np.ndarray, removal_steps: np.ndarray, step_count: int) -> list[int]:
    """Insert the edges in reverse order of removal, since union-find cannot split sets."""
    components, counts, order = DisjointSet(), [], removal_steps.argsort()
    boundaries = removal_steps[order].searchsorted(np.arange(step_count) + 1)
    for step_edges in np.split(edges[order], boundaries)[:0:-1]:
        for tail, head in step_edges.tolist():
            components.add(tail)
            components.add(head)
            components.merge(tail, head)
        counts.append(components.n_subsets)
    return counts[::-1]
