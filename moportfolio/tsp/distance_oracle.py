"""Shortest-path distances on demand, for graphs whose distance matrix would be too large."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel

_CACHE_SIZE = 2_000_003  # prime, so that consecutive keys do not collide
_QUERY_COUNT = 2  # index in `counters`, after the two heap sizes


class DistanceOracle(NamedTuple):
    """Bidirectional Dijkstra behind a direct-mapped cache. Axis 0 of size 2 is the direction."""

    offsets: np.ndarray  # CSR form of an undirected graph, each row sorted by weight
    targets: np.ndarray
    weights: np.ndarray
    labels: np.ndarray  # (2, node_count): tentative distances
    label_queries: np.ndarray  # (2, node_count): the query that wrote each label
    heap_keys: np.ndarray  # (2, arc_count + 1)
    heap_nodes: np.ndarray
    counters: np.ndarray
    cache_keys: np.ndarray
    cache_values: np.ndarray  # a distance, or a negated lower bound

    def compute_leg_lengths(self, order: np.ndarray) -> np.ndarray:
        """Return the distance from each city of `order` to its predecessor."""
        _fill_leg_lengths(self, order.astype(np.int64), lengths := np.zeros(len(order)))
        return lengths


def create_distance_oracle(adjacency: csr_array) -> DistanceOracle:
    """`adjacency` is symmetric and connected, with non-negative weights."""
    node_count, arcs = adjacency.shape[0], adjacency.tocoo()
    arc_order = np.lexsort((arcs.data, arcs.row))
    return DistanceOracle(
        adjacency.indptr.astype(np.int64),
        arcs.col[arc_order].astype(np.int64),
        arcs.data[arc_order],
        np.zeros((2, node_count)),
        np.zeros((2, node_count), np.int64),
        np.zeros((2, arcs.nnz + 1)),
        np.zeros((2, arcs.nnz + 1), np.int64),
        np.zeros(3, np.int64),
        np.zeros(_CACHE_SIZE, np.int64),
        np.zeros(_CACHE_SIZE),
    )


@compile_kernel
def _fill_leg_lengths(oracle: DistanceOracle, order: np.ndarray, lengths: np.ndarray) -> None:
    for index in range(len(order)):
        lengths[index] = query_distance(oracle, order[index - 1], order[index], np.inf)


@compile_callee
def query_distance(oracle: DistanceOracle, source: int, target: int, limit: float) -> float:
    """Return the distance if it is below `limit`, which is positive; else `limit` or more."""
    if source == target:
        return 0.0
    key = min(source, target) * len(oracle.offsets) + max(source, target)
    slot = key * 7919 % _CACHE_SIZE
    cached = oracle.cache_values[slot]
    if oracle.cache_keys[slot] == key and (cached >= 0 or -cached >= limit):
        return float(abs(cached))
    counters, offsets, keys = oracle.counters, oracle.offsets, oracle.heap_keys
    counters[0] = counters[1] = 0
    counters[_QUERY_COUNT] += 1
    _relax_label(oracle, 0, source, 0.0)
    _relax_label(oracle, 1, target, 0.0)
    best = limit
    while counters[0] and counters[1] and keys[0, 0] + keys[1, 0] < best:
        # Counting the degree postpones a hub until the other direction has reached it too.
        forward, backward = oracle.heap_nodes[0, 0], oracle.heap_nodes[1, 0]
        forward_work = counters[0] + offsets[forward + 1] - offsets[forward]
        side = int(forward_work > counters[1] + offsets[backward + 1] - offsets[backward])
        distance, node = keys[side, 0], oracle.heap_nodes[side, 0]
        _pop_heap(oracle, side)
        if distance > oracle.labels[side, node]:
            continue
        for arc in range(offsets[node], offsets[node + 1]):
            neighbour, label = oracle.targets[arc], distance + oracle.weights[arc]
            if label >= best:
                break
            _relax_label(oracle, side, neighbour, label)
            if oracle.label_queries[1 - side, neighbour] == counters[_QUERY_COUNT]:
                best = min(best, label + oracle.labels[1 - side, neighbour])
    oracle.cache_keys[slot], oracle.cache_values[slot] = key, best if best < limit else -limit
    return best


@compile_inline
def _relax_label(oracle: DistanceOracle, side: int, node: int, label: float) -> None:
    query, keys, nodes = oracle.counters[_QUERY_COUNT], oracle.heap_keys, oracle.heap_nodes
    if oracle.label_queries[side, node] == query and oracle.labels[side, node] <= label:
        return
    oracle.label_queries[side, node], oracle.labels[side, node] = query, label
    index = oracle.counters[side]
    oracle.counters[side] += 1
    while index and keys[side, (index - 1) // 2] > label:
        parent = (index - 1) // 2
        keys[side, index], nodes[side, index] = keys[side, parent], nodes[side, parent]
        index = parent
    keys[side, index], nodes[side, index] = label, node


@compile_inline
def _pop_heap(oracle: DistanceOracle, side: int) -> None:
    oracle.counters[side] -= 1
    size, keys, nodes = oracle.counters[side], oracle.heap_keys, oracle.heap_nodes
    index = 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        child += keys[side, child + 1] < keys[side, child]
        if keys[side, child] >= keys[side, size]:
            break
        keys[side, index], nodes[side, index] = keys[side, child], nodes[side, child]
        index = child
    keys[side, index], nodes[side, index] = keys[side, size], nodes[side, size]
