"""Local search for vertex cover with edge weighting, after NuMVC (Cai and others, 2013).

The search holds one node fewer than the best cover. Each step removes the node of least score and
covers a random uncovered edge. The weights of the edges that stay uncovered increase.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.kernels import compile_inline, compile_kernel
from moportfolio.graphs.search.reductions import Reduction

_MAX_STALL_STEPS_PER_NODE_PAIR = 20
_MAX_BATCH_WORK = 500_000  # edges visited between deadline checks
_SETUP_SECONDS_PER_ARC = 1e-6
_INFINITY = 2**62
STEP, IMPROVEMENT_STEP, UNCOVERED_COUNT, RNG_STATE, LAST_ADDED = range(5)  # indices in `counters`


class CoverState(NamedTuple):
    offsets: np.ndarray  # CSR offsets into `neighbours` and `edge_indices`
    neighbours: np.ndarray
    edge_indices: np.ndarray
    edges: np.ndarray  # (edge_count, 2)
    weights: np.ndarray
    uncovered: np.ndarray  # edge indices; the first UNCOVERED_COUNT are valid
    positions: np.ndarray  # of each uncovered edge in `uncovered`
    selected: np.ndarray
    best: np.ndarray
    scores: np.ndarray  # the weight that a node alone covers, or would cover
    flip_steps: np.ndarray  # the step of each node's last flip
    can_add: np.ndarray  # configuration checking: a neighbour has flipped since the node's removal
    tree: np.ndarray  # (2 * node_count,): tournament tree of removal priorities
    counters: np.ndarray


def improve_cover(
    adjacency: csr_array, cover: np.ndarray, deadline: Deadline, seed: int
) -> tuple[np.ndarray, int]:
    """Return the mask of a cover no larger than `cover`, and a lower bound on the optimum."""
    setup_seconds = _SETUP_SECONDS_PER_ARC * (adjacency.nnz + len(cover))
    if deadline.get_remaining_seconds() < setup_seconds / 3:
        return cover, 0
    if deadline.get_remaining_seconds() < 2 * setup_seconds:
        return _run_search(adjacency, cover, deadline, seed), 0
    reduction = Reduction(adjacency, cover, create_partial_deadline(deadline, 0.3))
    reduced_cover = _run_search(reduction.adjacency, reduction.initial_cover, deadline, seed)
    expanded = reduction.expand_cover(reduced_cover)
    lower_bound = int(expanded.sum() - reduced_cover.sum())
    return expanded if expanded.sum() <= cover.sum() else cover, lower_bound


def load_kernel() -> None:
    _run_search(csr_array(1 - np.eye(2)), np.ones(2, bool), Deadline(np.inf), 0)


def _run_search(
    adjacency: csr_array, cover: np.ndarray, deadline: Deadline, seed: int
) -> np.ndarray:
    if not adjacency.nnz or deadline.is_expired():
        return cover
    node_count, edges = len(cover), np.column_stack(triu(adjacency).nonzero()).astype(np.int64)
    arc_order = edges.ravel().argsort(kind="stable")
    counters = np.array([0, 0, 0, np.random.default_rng(seed).integers(1, 2**31 - 1), 0])
    state = CoverState(
        adjacency.indptr.astype(np.int64),
        edges[:, ::-1].ravel()[arc_order],
        arc_order // 2,
        edges,
        np.ones(len(edges), np.int64),
        np.zeros(len(edges), np.int64),
        np.zeros(len(edges), np.int64),
        cover.copy(),
        cover.copy(),
        ((adjacency @ ~cover) * cover).astype(np.int64),
        np.zeros(node_count, np.int64),
        np.ones(node_count, bool),
        np.full(2 * node_count, _INFINITY),
        counters,
    )
    max_stall = _MAX_STALL_STEPS_PER_NODE_PAIR * node_count**2
    while counters[STEP] - counters[IMPROVEMENT_STEP] < max_stall and not deadline.is_expired():
        _swap_nodes(state, min(_MAX_BATCH_WORK, 1000 * node_count))
    return state.best if counters[UNCOVERED_COUNT] else state.selected


@compile_kernel
def _swap_nodes(state: CoverState, work: int) -> None:
    counters, scores, flip_steps, tree = state.counters, state.scores, state.flip_steps, state.tree
    node_count = len(scores)
    if not counters[STEP]:
        for node in range(node_count):
            _update_priority(state, node)
    while work > 0:
        counters[STEP] += 1
        is_cover = counters[UNCOVERED_COUNT] == 0
        _set_leaf(tree, counters[LAST_ADDED], _INFINITY)  # tabu for one step
        priority, index = tree[1], 1
        while index < node_count:
            index = 2 * index + (tree[2 * index] != priority)
        _update_priority(state, counters[LAST_ADDED])
        node = index - node_count if priority < _INFINITY else counters[LAST_ADDED]
        if is_cover:
            counters[IMPROVEMENT_STEP] = counters[STEP]
            if scores[node]:  # otherwise the next state is a smaller cover
                for index in range(node_count):
                    state.best[index] = state.selected[index]
                work -= node_count // 64
        if not state.selected[node]:  # the best cover has one node
            counters[IMPROVEMENT_STEP] = -_INFINITY
            return
        work -= _flip_node(state, node)
        if not is_cover:
            counters[RNG_STATE] = counters[RNG_STATE] * 48271 % (2**31 - 1)
            edge = state.uncovered[counters[RNG_STATE] % counters[UNCOVERED_COUNT]]
            tail, head = state.edges[edge, 0], state.edges[edge, 1]
            is_head_better = (scores[head], flip_steps[tail]) > (scores[tail], flip_steps[head])
            adds_head = (state.can_add[head] and is_head_better) or not state.can_add[tail]
            counters[LAST_ADDED] = head if adds_head else tail
            work -= _flip_node(state, counters[LAST_ADDED]) + counters[UNCOVERED_COUNT]
            for index in range(counters[UNCOVERED_COUNT]):
                edge = state.uncovered[index]
                state.weights[edge] += 1
                scores[state.edges[edge, 0]] += 1
                scores[state.edges[edge, 1]] += 1


@compile_inline
def _flip_node(state: CoverState, node: int) -> int:
    """Add or remove `node`, and return the work done."""
    counters, is_added = state.counters, not state.selected[node]
    state.selected[node], state.can_add[node] = is_added, False
    state.flip_steps[node] = counters[STEP]
    _update_priority(state, node)
    uncovered, positions = state.uncovered, state.positions
    for arc in range(state.offsets[node], state.offsets[node + 1]):
        neighbour, edge = state.neighbours[arc], state.edge_indices[arc]
        state.scores[neighbour] += -state.weights[edge] if is_added else state.weights[edge]
        state.can_add[neighbour] = True
        if state.selected[neighbour]:
            _update_priority(state, neighbour)
        elif is_added:
            counters[UNCOVERED_COUNT] -= 1
            last = uncovered[counters[UNCOVERED_COUNT]]
            uncovered[positions[edge]], positions[last] = last, positions[edge]
        else:
            uncovered[counters[UNCOVERED_COUNT]], positions[edge] = edge, counters[UNCOVERED_COUNT]
            counters[UNCOVERED_COUNT] += 1
    return int(1 + state.offsets[node + 1] - state.offsets[node])


@compile_inline
def _update_priority(state: CoverState, node: int) -> None:
    """The node of least score is removed first; a tie goes to the earliest flip."""
    priority = min(state.scores[node], 2**29) << 32 | state.flip_steps[node] & (2**32 - 1)
    _set_leaf(state.tree, node, priority if state.selected[node] else _INFINITY)


@compile_inline
def _set_leaf(tree: np.ndarray, node: int, priority: int) -> None:
    index = len(tree) // 2 + node
    while index and tree[index] != priority:
        tree[index] = priority
        priority = min(priority, tree[index ^ 1])
        index >>= 1
