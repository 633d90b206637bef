"""The arguments of the search kernel."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.exact.linking.model import Arcs, LinkingModel
from moportfolio.portfolio.pareto.dominance import Store, create_store

TOP, WORK, IS_OVERFLOW = range(3)  # fields of `Tree.counters`
THRESHOLD, ROOT_BOUND = range(2)  # fields of `Tree.levels`


class WeightedSum(NamedTuple):
    """A model's gains under one weight vector. Each component's arcs are by descending gain."""

    weights: np.ndarray  # (objective_count,)
    linking_gains: np.ndarray
    pattern_gains: np.ndarray
    arc_gains: np.ndarray
    arc_literals: np.ndarray
    magnitude: float  # the sum of the absolute terms of all gains
    rounding_error: float  # relative to a magnitude, of any sum that a kernel computes
    max_step_gap: float  # the largest decrease of the bound at which a subgradient step aims
    min_increase: float  # a little less than the smallest positive weight


class Tree(NamedTuple):
    """A resumable search for the solutions whose weighted sum is at least a threshold."""

    counters: np.ndarray  # TOP is -1 when the stack is empty
    levels: np.ndarray  # float
    values: np.ndarray  # (linking_count + 2, linking_count + 1) a stack of nodes
    duals: np.ndarray  # of each node: one for each component, then one for each master row
    is_optimizing: bool  # whether each solution raises the threshold beyond itself


class NodeMemory(NamedTuple):
    """One thread's scratch space for bounding. A component is *open* if a free literal matters."""

    open_duals: np.ndarray  # indices into a node's duals: the open components, then master rows
    open_offsets: np.ndarray  # into the next two arrays
    open_gains: np.ndarray
    open_literals: np.ndarray
    min_duals: np.ndarray  # like the next two arrays, in the order of `open_duals`
    trial_duals: np.ndarray
    direction: np.ndarray
    literal_gains: np.ndarray  # (2 * linking_count + 2,), like the next two arrays
    is_selected: np.ndarray  # float
    literal_stamps: np.ndarray
    mean_values: np.ndarray  # (linking_count,) of the recent relaxed solutions
    sizes: np.ndarray  # (linking_count,) what the arcs add to both literals


class LeafMemory(NamedTuple):
    """One thread's scratch space for Minkowski sums."""

    slacks: np.ndarray  # (row_count,)
    violation_counts: np.ndarray  # (component_count + 1,)
    losses: np.ndarray  # (pattern_count,) against the component's best; infinite if infeasible
    best_patterns: np.ndarray  # (component_count,)
    layer: Store  # the sums over the components so far, with (parent, pattern) as their bits
    sums: np.ndarray  # (capacity, objective_count + 3) point, parent, pattern and component
    point: np.ndarray  # (objective_count,)
    origin: np.ndarray  # (2,)
    bits: np.ndarray  # (word_count,)


def create_weighted_sum(model: LinkingModel, arcs: Arcs, weights: np.ndarray) -> WeightedSum:
    linking_gains, pattern_gains = model.linking_points @ weights, model.pattern_points @ weights
    arc_gains = pattern_gains[arcs.patterns]
    order = np.lexsort((-arc_gains, arcs.components))
    sizes = np.abs(model.pattern_points) @ weights
    linking_sizes = np.abs(model.linking_points) @ weights
    term_count = len(arc_gains) + len(sizes) + len(model.rows.entries) + len(linking_sizes) + 16
    return WeightedSum(
        weights,
        linking_gains,
        pattern_gains,
        arc_gains[order],
        arcs.literals[order],
        float(sizes.sum() + sizes[arcs.patterns].sum() + linking_sizes.sum()),
        term_count * 2.0**-50,
        float(0.05 * sizes.mean() * len(model.pattern_offsets) + linking_sizes.max(initial=0)),
        float(0.99 * weights[weights > 0].min()),
    )


def create_node_memory(model: LinkingModel) -> NodeMemory:
    dual_count = len(model.pattern_offsets) + len(model.master_rows)
    arc_count, linking_count = model.arc_offsets[-1], len(model.linking_variables)
    return NodeMemory(
        np.empty(dual_count, np.uint32),
        np.zeros(dual_count, np.uint32),
        np.empty(arc_count),
        np.empty(arc_count, np.uint32),
        np.empty(dual_count),
        np.empty(dual_count),
        np.empty(dual_count),
        np.empty(2 * linking_count + 2),
        np.empty(2 * linking_count + 2),
        np.empty(2 * linking_count + 2, np.int64),
        np.empty(linking_count),
        np.empty(linking_count),
    )


def create_leaf_memory(model: LinkingModel, word_count: int, capacity: int) -> LeafMemory:
    pattern_count, objective_count = model.pattern_points.shape
    return LeafMemory(
        np.empty(len(model.row_components), np.int64),
        np.empty(len(model.pattern_offsets), np.int64),
        np.empty(pattern_count),
        np.empty(len(model.pattern_offsets) - 1, np.int64),
        create_store(capacity // 4 + 1, objective_count, 2),
        np.empty((capacity, objective_count + 3), np.int64),
        np.empty(objective_count, np.int64),
        np.empty(2, np.int64),
        np.empty(word_count, np.int64),
    )
