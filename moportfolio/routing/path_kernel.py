"""Single-source shortest paths with a bucket queue, several times as fast as SciPy's Dijkstra.

The search is label-correcting: a node is scanned again whenever its cost falls. The buckets only
approximate the order of Dijkstra's algorithm, so the result is exact for any bucket width.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_kernel

BUCKET_COUNT = 1024  # in the circular queue; a power of two


class ForwardStar(NamedTuple):
    """Arcs sorted by tail. Unsigned indices spare numba a test for negative ones."""

    offsets: np.ndarray  # uint32 (node_count + 1,)
    heads: np.ndarray  # uint32 (arc_count,)
    costs: np.ndarray  # float64 (arc_count,)
    durations: np.ndarray  # float64 (arc_count,); summed along the paths of least cost
    buckets_per_cost: float


class Labels(NamedTuple):
    """The workspace of one search. Only reached nodes, with a finite cost, have other labels."""

    costs: np.ndarray  # float64 (node_count,)
    durations: np.ndarray  # float64 (node_count,)
    arcs: np.ndarray  # uint32 (node_count,): the last arc of the shortest path
    # uint32 (node_count + BUCKET_COUNT,): a circular list for each bucket, whose sentinel has the
    # index node_count + bucket. A node outside the queue links to itself.
    next_nodes: np.ndarray
    previous_nodes: np.ndarray


def create_labels(node_count: int) -> Labels:
    links = np.arange(node_count + BUCKET_COUNT, dtype=np.uint32)
    return Labels(
        np.empty(node_count),
        np.zeros(node_count),
        np.zeros(node_count, np.uint32),
        links,
        links.copy(),
    )


@compile_kernel
def find_shortest_paths(graph: ForwardStar, labels: Labels, source: int, limit: float) -> None:
    """Set the labels of the nodes whose cost is at most `limit`."""
    costs, next_nodes, previous_nodes = labels.costs, labels.next_nodes, labels.previous_nodes
    node_count = len(costs)
    for index in range(node_count):
        costs[index] = np.inf
    costs[source] = labels.durations[source] = 0.0
    bucket, queued_count, node = 0, 0, np.uint32(source)
    while True:
        node_cost, node_duration = costs[node], labels.durations[node]
        for arc in range(graph.offsets[node], graph.offsets[node + np.uint32(1)]):
            head, cost = graph.heads[arc], node_cost + graph.costs[arc]
            if cost < costs[head] and cost <= limit:
                costs[head], labels.arcs[head] = cost, arc
                labels.durations[head] = node_duration + graph.durations[arc]
                before, after = previous_nodes[head], next_nodes[head]
                queued_count += after == head
                next_nodes[before], previous_nodes[after] = after, before
                ahead = min(max(cost * graph.buckets_per_cost - bucket, 0.0), BUCKET_COUNT - 1.0)
                sentinel = np.uint32(node_count + ((bucket + int(ahead)) & (BUCKET_COUNT - 1)))
                last = previous_nodes[sentinel]
                next_nodes[last], previous_nodes[head] = head, last
                next_nodes[head], previous_nodes[sentinel] = sentinel, head
        if queued_count == 0:
            return
        while True:
            sentinel = np.uint32(node_count + (bucket & (BUCKET_COUNT - 1)))
            node = next_nodes[sentinel]
            if node != sentinel:
                break
            bucket += 1
        after = next_nodes[node]
        next_nodes[sentinel], previous_nodes[after] = after, sentinel
        next_nodes[node] = previous_nodes[node] = node
        queued_count -= 1
