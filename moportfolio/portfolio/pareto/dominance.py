"""Kernels that keep non-dominated points: a staircase for two objectives, a tree for more."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel

BUCKET_SIZE = 12
INFINITY = 2**62
USED, STEPS, NODES = 0, 1, 2  # entries of `Store.sizes`
FIRST, SECOND, SLOT = 0, 1, 2  # rows of `Store.staircase`
CHILD, NEXT, AXIS, PIVOT, POINT_COUNT, POINTS = 0, 1, 2, 3, 4, 5  # columns of `Store.nodes`


class Store(NamedTuple):
    """Points in insertion order, and an index. Points that become dominated keep their slots."""

    points: np.ndarray  # (slot_count, objective_count)
    bits: np.ndarray  # (slot_count, word_count)
    is_live: np.ndarray  # for each slot: whether it is still in the index
    sizes: np.ndarray
    staircase: np.ndarray  # the live points, by rising first objective
    nodes: np.ndarray  # NEXT is where a traversal continues, so readers need no stack of their own
    ideal: np.ndarray  # (node_count, objective_count) the best value below each node
    nadir: np.ndarray  # and the worst


def create_store(slot_count: int, objective_count: int, word_count: int) -> Store:
    """An empty store."""
    staircase, nodes = (
        (slot_count, 1) if objective_count <= 2 else (1, 4 * slot_count // BUCKET_SIZE + 3)
    )
    store = Store(
        np.empty((slot_count, objective_count), np.int64),
        np.empty((slot_count, word_count), np.int64),
        np.empty(slot_count, np.bool_),
        np.array([0, 0, 1]),
        np.empty((3, staircase), np.int64),
        np.empty((nodes, POINTS + BUCKET_SIZE), np.int64),
        np.empty((nodes, objective_count), np.int64),
        np.empty((nodes, objective_count), np.int64),
    )
    store.nodes[0] = 0
    store.ideal[0], store.nadir[0] = -INFINITY, INFINITY
    return store


@compile_inline
def clear_store(store: Store) -> None:
    """Remove every point."""
    store.sizes[USED], store.sizes[STEPS], store.sizes[NODES] = 0, 0, 1
    for field in range(POINTS):
        store.nodes[0, field] = 0


@compile_inline
def is_full(store: Store) -> bool:
    """Whether every slot is taken."""
    return store.sizes[USED] == len(store.points)


@compile_inline
def _find_step(store: Store, first: int) -> int:
    """The first step whose first objective is at least `first`."""
    low, size = 0, store.sizes[STEPS] + 1
    while size > 1:
        half = size >> 1
        low += half if store.staircase[FIRST, low + half - 1] < first else 0
        size -= half
    return low


@compile_inline
def _is_row_at_least(table: np.ndarray, row: int, point: np.ndarray) -> bool:
    reaches = True
    for objective in range(table.shape[1]):
        reaches &= table[row, objective] >= point[objective]
    return reaches


@compile_callee
def _find_dominating_in_tree(store: Store, point: np.ndarray) -> int:
    node = 0
    while True:
        if _is_row_at_least(store.ideal, node, point):
            if store.nodes[node, CHILD]:
                node = store.nodes[node, CHILD]
                continue
            for position in range(POINTS, POINTS + store.nodes[node, POINT_COUNT]):
                if _is_row_at_least(store.points, store.nodes[node, position], point):
                    return store.nodes[node, position]
        node = store.nodes[node, NEXT]
        if node == 0:
            return -1


@compile_inline
def _is_row_at_most(table: np.ndarray, row: int, point: np.ndarray) -> bool:
    reached = True
    for objective in range(table.shape[1]):
        reached &= table[row, objective] <= point[objective]
    return reached


@compile_callee
def _prune_tree(store: Store, point: np.ndarray) -> None:
    """Remove the points that `point` weakly dominates."""
    nodes, node = store.nodes, 0
    while True:
        if _is_row_at_most(store.nadir, node, point):
            if nodes[node, CHILD]:
                node = nodes[node, CHILD]
                continue
            kept_count = 0
            for position in range(POINTS, POINTS + nodes[node, POINT_COUNT]):
                slot = nodes[node, POINTS + kept_count] = nodes[node, position]
                store.is_live[slot] = not _is_row_at_most(store.points, slot, point)
                kept_count += store.is_live[slot]
            nodes[node, POINT_COUNT] = kept_count
        node = nodes[node, NEXT]
        if node == 0:
            return


@compile_inline
def find_weakly_dominating_index(store: Store, point: np.ndarray) -> int:
    """The slot of a stored point that is at least as good in every objective, or -1."""
    objective_count = store.points.shape[1]
    if objective_count > 2:
        return _find_dominating_in_tree(store, point)
    step = _find_step(store, point[0])
    if step < store.sizes[STEPS] and store.staircase[SECOND, step] >= point[objective_count - 1]:
        return store.staircase[SLOT, step]
    return -1


@compile_inline
def is_weakly_dominated(store: Store, point: np.ndarray) -> bool:
    """Return whether a stored point is at least as good in every objective."""
    return find_weakly_dominating_index(store, point) >= 0


@compile_inline
def is_stored_at(store: Store, slot: int, point: np.ndarray) -> bool:
    """Whether the point equals the one in `slot`, which weakly dominates it."""
    return _is_row_at_most(store.points, slot, point)


@compile_callee
def _add_step(store: Store, slot: int) -> None:
    first, second = store.points[slot, 0], store.points[slot, -1]
    step_count = store.sizes[STEPS]
    position = end = _find_step(store, first + 1)
    while position > 0 and store.staircase[SECOND, position - 1] <= second:
        position -= 1
        store.is_live[store.staircase[SLOT, position]] = False
    for row in range(3):
        if position == end:
            tail = store.staircase[row, position : step_count + 1]
            for step in range(len(tail) - 1, 0, -1):
                tail[np.uint64(step)] = tail[np.uint64(step - 1)]
        elif position + 1 < end:
            target, source = (
                store.staircase[row, position + 1 :],
                store.staircase[row, end:step_count],
            )
            for step in range(len(source)):
                target[step] = source[step]
    store.staircase[FIRST, position], store.staircase[SECOND, position] = first, second
    store.staircase[SLOT, position] = slot
    store.sizes[STEPS] += position + 1 - end


@compile_inline
def _extend_box(store: Store, node: int, slot: int) -> None:
    for axis in range(store.points.shape[1]):
        store.ideal[node, axis] = max(store.ideal[node, axis], store.points[slot, axis])
        store.nadir[node, axis] = min(store.nadir[node, axis], store.points[slot, axis])


@compile_callee
def _add_leaf(store: Store, slot: int) -> None:
    nodes, points = store.nodes, store.points
    node = 0
    _extend_box(store, node, slot)
    while nodes[node, CHILD]:
        node = nodes[node, CHILD] + (points[slot, nodes[node, AXIS]] < nodes[node, PIVOT])
        _extend_box(store, node, slot)
    axis, position = nodes[node, AXIS], POINTS + nodes[node, POINT_COUNT]
    while position > POINTS and points[nodes[node, position - 1], axis] < points[slot, axis]:
        nodes[node, position] = nodes[node, position - 1]
        position -= 1
    nodes[node, position] = slot
    nodes[node, POINT_COUNT] += 1
    if nodes[node, POINT_COUNT] < BUCKET_SIZE:
        return
    upper = nodes[node, CHILD] = store.sizes[NODES]
    store.sizes[NODES] += 2
    nodes[node, PIVOT] = points[nodes[node, POINTS + BUCKET_SIZE // 2 - 1], axis]
    axis = (axis + 1) % points.shape[1]
    for half in range(2):
        child = upper + half
        nodes[child, CHILD], nodes[child, AXIS], nodes[child, POINT_COUNT] = (
            0,
            axis,
            BUCKET_SIZE // 2,
        )
        nodes[child, NEXT] = nodes[node, NEXT] if half else child + 1
        for objective in range(points.shape[1]):
            store.ideal[child, objective], store.nadir[child, objective] = -INFINITY, INFINITY
        for index in range(BUCKET_SIZE // 2):
            slot, position = nodes[node, POINTS + half * (BUCKET_SIZE // 2) + index], POINTS + index
            while (
                position > POINTS and points[nodes[child, position - 1], axis] < points[slot, axis]
            ):
                nodes[child, position] = nodes[child, position - 1]
                position -= 1
            nodes[child, position] = slot
            _extend_box(store, child, slot)


@compile_callee
def add_point(store: Store, point: np.ndarray, bits: np.ndarray, is_pruning: bool) -> None:
    """Store a point that is not weakly dominated, in a store that is not full.

    Without `is_pruning`, points that it dominates may stay live, which is quicker.
    """
    slot = store.sizes[USED]
    store.sizes[USED] += 1
    store.is_live[slot] = True
    for objective in range(store.points.shape[1]):
        store.points[slot, objective] = point[objective]
    for word in range(len(bits)):
        store.bits[slot, word] = bits[word]
    if store.points.shape[1] <= 2:
        _add_step(store, slot)
        return
    if is_pruning:
        _prune_tree(store, point)
    _add_leaf(store, slot)


@compile_kernel
def add_points(
    store: Store, points: np.ndarray, bits: np.ndarray, rows: np.ndarray, is_compared: bool
) -> None:
    """Store the given `rows`; with `is_compared`, skip those that are weakly dominated."""
    for row in rows:
        if not (is_compared and is_weakly_dominated(store, points[row])):
            add_point(store, points[row], bits[row], is_compared)
