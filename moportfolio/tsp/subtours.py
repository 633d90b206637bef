"""Separation of subtour elimination constraints, and patching of subtours into a tour."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from moportfolio.core.deadline import Deadline

_FLOW_TOLERANCE = 1e-7
_MIN_CUT_WEIGHT = 2 - 1e-3  # a tour crosses every cut at least twice


def separate_subtour_cuts(
    city_count: int, tails: np.ndarray, heads: np.ndarray, flow: np.ndarray, deadline: Deadline
) -> list[np.ndarray]:
    """Return city masks of violated cuts. The separation is exact unless `deadline` expires."""
    support = flow > _FLOW_TOLERANCE
    arcs = np.array([tails[support], heads[support]])
    arcs, flow = np.hstack([arcs, arcs[::-1]]), np.tile(flow[support], 2)
    groups, group_count = np.arange(city_count), city_count
    cuts: list[np.ndarray] = []
    while group_count > 1:
        is_crossing = np.not_equal(*groups[arcs])
        entries = flow[is_crossing], tuple(groups[arcs[:, is_crossing]])
        graph = csr_array(entries, (group_count, group_count))
        cuts += [groups == group for group in np.flatnonzero(graph.sum(axis=1) < _MIN_CUT_WEIGHT)]
        # Edges of unit flow can be contracted (Padberg and Rinaldi).
        merged_count, merged = connected_components(graph > 1 - _FLOW_TOLERANCE, directed=False)
        if merged_count == group_count:
            component_count, components = connected_components(graph, directed=False)
            if component_count > 1:
                return cuts + [components[groups] == index for index in range(component_count)]
            return cuts + [cut[groups] for cut in _find_violated_cuts(graph.toarray(), deadline)]
        group_count, groups = merged_count, merged[groups]
    return cuts


def _find_violated_cuts(weights: np.ndarray, deadline: Deadline) -> list[np.ndarray]:
    """Return the violated cuts among those of the phases of the Stoer-Wagner algorithm."""
    node_count, cuts = len(weights), []
    members, initial_keys = np.eye(node_count, dtype=bool), np.zeros(node_count)
    for remaining_count in range(node_count, 1, -1):
        if deadline.is_expired():
            break
        keys, previous, last = initial_keys.copy(), 0, 0
        for _ in range(remaining_count):
            previous, last = last, int(keys.argmax())
            keys += weights[last]
            keys[last] = -np.inf
        if weights[last].sum() < _MIN_CUT_WEIGHT:
            cuts.append(members[last].copy())
        members[previous] |= members[last]
        weights[previous] += weights[last]
        weights[:, previous] += weights[:, last]
        weights[last] = weights[:, last] = weights[previous, previous] = 0
        initial_keys[last] = -np.inf
    return cuts


def extract_cycles(tails: np.ndarray, heads: np.ndarray, is_symmetric: bool) -> list[np.ndarray]:
    """Return the cycles of a cycle cover. The first leaves city 0 by its lower neighbour."""
    successors: list[list[int]] = [[] for _ in tails]
    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        successors[tail].append(head)
        if is_symmetric:
            successors[head].append(tail)
    visited, cycles = set(), []
    for first in range(len(successors)):
        city, cycle = first, []
        while city not in visited:
            visited.add(city)
            cycle.append(city)
            city = min((head for head in successors[city] if head not in visited), default=first)
        if cycle:
            cycles.append(np.array(cycle))
    return cycles


def patch_cycles(distances: np.ndarray, cycles: list[np.ndarray]) -> np.ndarray:
    """Return one tour, by splicing each cycle into the first at the lowest cost (Karp)."""
    tour = cycles[0]
    for cycle in sorted(cycles[1:], key=len, reverse=True):
        tour_heads, cycle_heads = np.roll(tour, -1), np.roll(cycle, -1)
        added = distances[np.ix_(tour, cycle_heads)] + distances[np.ix_(cycle, tour_heads)].T
        removed = distances[tour, tour_heads][:, None] + distances[cycle, cycle_heads]
        change = added - np.where(np.isfinite(removed), removed, 0)
        tour_index, cycle_index = np.unravel_index(change.argmin(), change.shape)
        tour = np.insert(tour, tour_index + 1, np.roll(cycle, -cycle_index - 1))
    return tour
