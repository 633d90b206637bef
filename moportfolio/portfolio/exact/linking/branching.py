"""Depth-first branch-and-bound over the linking variables, under one weighted sum."""

import numpy as np

from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.exact.linking.bound import LEAF, PRUNED, bound_node
from moportfolio.portfolio.exact.linking.leaves import solve_leaf
from moportfolio.portfolio.exact.linking.model import LinkingModel
from moportfolio.portfolio.exact.linking.task import (
    IS_OVERFLOW,
    ROOT_BOUND,
    TOP,
    WORK,
    LeafMemory,
    NodeMemory,
    Tree,
    WeightedSum,
)
from moportfolio.portfolio.pareto.dominance import Store

_ROOT_STEP_COUNT, _STEP_COUNT = 60, 12  # subgradient steps for one node


@compile_kernel
def search_tree(
    model: LinkingModel,
    gains: WeightedSum,
    tree: Tree,
    memories: tuple[NodeMemory, LeafMemory],
    stores: tuple[Store, Store],
    stop: np.ndarray,
    work_limit: int,
) -> None:
    """Process nodes until none is left, `work_limit` is reached, or a leaf needs more memory."""
    counters = tree.counters
    while counters[TOP] >= 0 and counters[WORK] < work_limit and not stop[0]:
        top = counters[TOP]
        step_count = _ROOT_STEP_COUNT if tree.levels[ROOT_BOUND] == np.inf else _STEP_COUNT
        literal = bound_node(model, gains, tree, memories[0], step_count)
        if literal == LEAF and not solve_leaf(model, gains, tree, memories[1], stores, stop):
            counters[IS_OVERFLOW] = 1
            return
        if literal in (LEAF, PRUNED):
            counters[TOP] -= 1
            continue
        # The copy is searched first, and the node itself becomes the second child.
        for index in range(tree.values.shape[1]):
            tree.values[top + 1, index] = tree.values[top, index]
        for index in range(tree.duals.shape[1]):
            tree.duals[top + 1, index] = tree.duals[top, index]
        tree.values[top + 1, literal >> 1] = literal & 1
        tree.values[top, literal >> 1] = 1 - (literal & 1)
        counters[TOP] += 1
