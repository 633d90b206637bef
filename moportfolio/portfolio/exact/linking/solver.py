"""The subproblem solver for decomposable problems: a search tree for each weighted sum."""

import math
import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.linking.branching import search_tree
from moportfolio.portfolio.exact.linking.detection import Decomposition
from moportfolio.portfolio.exact.linking.model import FREE, build_linking_model
from moportfolio.portfolio.exact.linking.task import (
    IS_OVERFLOW,
    ROOT_BOUND,
    THRESHOLD,
    TOP,
    WORK,
    Tree,
    WeightedSum,
    create_leaf_memory,
    create_node_memory,
    create_weighted_sum,
)
from moportfolio.portfolio.exact.parameters import ExactParameters
from moportfolio.portfolio.exact.subproblem import SubproblemResult
from moportfolio.portfolio.pareto.archive import create_job_store
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.pareto.weights import generate_weight_vectors

_WEIGHT_COUNTS = {1: 1, 2: 16, 3: 45}  # by objective count
_MAX_WEIGHT_COUNT = 100
_FIRST_DEPTH_RATIO, _DEPTH_GROWTH = 0.15, 2.5
_MAX_SUM_COUNT, _MAX_NEW_WORD_COUNT = 2**22, 2**23
_SETUP_WORK = 10_000
_ROUNDING_ERROR = 2.0**-48  # relative, of a weighted sum of at most eight floats
_LEVEL_BATCH_SIZE = 2048


@dataclass(eq=False)
class Scalarization:
    """A weighted sum, and how far its searches have come."""

    gains: WeightedSum
    root_duals: np.ndarray
    tree: Tree | None = None  # the unfinished search, with only its open nodes
    bound: float = math.inf  # on the weighted sum of every unknown point
    is_optimized: bool = False
    depth: float = 0.0  # of the last threshold, below the best weighted sum
    capacity: int = 0  # partial sums that a leaf may hold


class Subproblem(NamedTuple):
    """A search to continue for up to `work_limit`."""

    scalarization: Scalarization
    tree: Tree
    work_limit: int


class LinkingSolver:
    """Finds each weighted sum's optimum, then lowers its threshold to its local bounds."""

    def __init__(
        self, context: ExactContext, decomposition: Decomposition, parameters: ExactParameters
    ) -> None:
        self._context, self._parameters = context, parameters
        self._model, self._arcs = build_linking_model(context.problem, decomposition)
        self._local, self._min_work = threading.local(), 25 * parameters.min_job_work
        self._scalarizations: list[Scalarization] = []
        count = context.problem.objective_count
        self._weights, self._has_all_weights = np.empty((0, count)), count == 1
        self._add_weights(np.eye(count))
        self._close_rows()
        context.half_space_sources.append(
            lambda: gap.create_half_spaces(self._weights, self._get_bounds())
        )

    def estimate_round_work(self, requested_work: int) -> int:
        """A round can be of any length."""
        return requested_work

    def create_subproblems(self, requested_work: int) -> list[Subproblem]:
        """Continue or start a search for each weighted sum that has open local bounds."""
        context, items = self._context, self._scalarizations
        points = context.get_known_points()
        if not self._has_all_weights and len(points):
            count, self._has_all_weights = points.shape[1], True
            weights = generate_weight_vectors(_WEIGHT_COUNTS.get(count, _MAX_WEIGHT_COUNT), count)
            ranges = np.ptp(points, axis=0) + context.problem.column_scales[:count]
            self._add_weights(weights[weights.max(axis=1) < 1] / ranges)
            self._close_rows()
        best_sums, thresholds = self._best_sums, self._thresholds
        is_optimizing = not all(item.is_optimized or item.tree for item in items)
        trees = []
        for item, best_sum, threshold in zip(items, best_sums, thresholds, strict=True):
            if item.capacity > _MAX_SUM_COUNT:
                continue
            if not (item.tree or item.is_optimized):
                item.tree = self._create_tree(item, best_sum + item.gains.min_increase, True)
            elif not (item.tree or is_optimizing or threshold == np.inf):
                depth = best_sum - threshold
                item.depth = min(depth, max(_DEPTH_GROWTH * item.depth, _FIRST_DEPTH_RATIO * depth))
                level = best_sum - item.depth if item.depth < depth else threshold
                item.tree = self._create_tree(item, level, False)
            if item.tree:
                levels = item.tree.levels
                if threshold < np.inf and not is_optimizing:
                    levels[THRESHOLD] = max(levels[THRESHOLD], threshold)
                trees.append((item, item.tree))
        work_limit = max(requested_work // max(len(trees), 1), self._min_work)
        return [Subproblem(item, tree, work_limit) for item, tree in trees]

    def solve_subproblem(self, subproblem: Subproblem, known: Store) -> SubproblemResult:
        """Resume a copy of the tree; the progress is what remains of it."""
        (item, saved, work_limit), model, local = subproblem, self._model, self._local
        word_count, node_count = known.bits.shape[1], len(model.linking_variables) + 1
        if not hasattr(local, "node_memory"):
            local.node_memory, local.leaf_memories = create_node_memory(model), {}
            local.values = np.empty((node_count, node_count), np.int8)
            local.duals = np.empty((node_count, len(item.root_duals)))
        if item.capacity not in local.leaf_memories:
            local.leaf_memories[item.capacity] = create_leaf_memory(
                model, word_count, item.capacity
            )
        count = len(saved.values)
        local.values[:count], local.duals[:count] = saved.values, saved.duals
        counters, levels = np.array([count - 1, 0, 0]), saved.levels.copy()
        tree = Tree(counters, levels, local.values, local.duals, saved.is_optimizing)
        slot_count = min(item.capacity // 16, _MAX_NEW_WORD_COUNT // word_count) + 1
        solutions = create_job_store(self._context.problem, slot_count)
        memories = local.node_memory, local.leaf_memories[item.capacity]
        stop = self._context.deadline.signal
        search_tree(model, item.gains, tree, memories, (known, solutions), stop, work_limit)
        # The bottom node stays even in a finished tree, for its duals.
        nodes = slice(max(counters[TOP], 0) + 1)
        tree = tree._replace(values=tree.values[nodes].copy(), duals=tree.duals[nodes].copy())
        return SubproblemResult(solutions, int(counters[WORK]) + _SETUP_WORK, tree)

    def record_progress(self, subproblem: Subproblem, progress: Tree) -> None:
        """Keep what remains of the tree, and the bound that it has proven."""
        item, (threshold, root_bound) = subproblem.scalarization, progress.levels
        item.capacity *= 4 if progress.counters[IS_OVERFLOW] else 1
        if progress.counters[TOP] >= 0:
            item.tree, item.bound = progress, min(item.bound, max(root_bound, threshold))
        else:
            item.tree, item.bound, item.is_optimized = None, min(item.bound, threshold), True
            item.root_duals = progress.duals[0]

    def finish_round(self, work: int) -> float:
        """Close the local bounds that lie beyond the bound of a weighted sum."""
        closed_count, open_count = self._close_rows()
        return work * open_count / closed_count if closed_count else math.inf

    def _get_bounds(self) -> np.ndarray:
        return np.array([item.bound for item in self._scalarizations])

    def _close_rows(self) -> tuple[int, int]:
        """Return the numbers of bounds closed and left open, and set each sum's lowest threshold.

        An open local bound is assigned to the weighted sum whose best value it is least below.
        """
        context, weights, bounds = self._context, self._weights, self._get_bounds()
        rows, open_count = context.update_region(), 0
        self._best_sums = (context.get_known_points() @ weights.T).max(axis=0, initial=-np.inf)
        is_usable = [item.capacity <= _MAX_SUM_COUNT for item in self._scalarizations]
        best_sums = np.where(is_usable, self._best_sums, np.inf)
        self._thresholds = np.full(len(weights), np.inf)
        for batch in np.array_split(rows, 1 + len(rows) // _LEVEL_BATCH_SIZE):
            lower_bounds = context.region.tree.lower_bounds[batch]
            margins = _ROUNDING_ERROR * (np.abs(lower_bounds) + 1)
            levels = (lower_bounds - margins) @ weights.T
            is_open = (levels <= bounds).all(axis=1)
            context.region.close_rows(batch[~is_open])
            indices = (levels[is_open] - best_sums).argmax(axis=1)
            # With twice the margin, a search down to the threshold is sure to close the bound.
            thresholds = np.vecdot((lower_bounds - 2 * margins)[is_open], weights[indices])
            np.minimum.at(self._thresholds, indices, thresholds)
            open_count += len(indices)
        context.setup_work += len(rows) * len(weights) // 2
        return len(rows) - open_count, open_count

    def _add_weights(self, weights: np.ndarray) -> None:
        scales = self._context.problem.column_scales[: weights.shape[1]]
        weights = weights / np.linalg.norm(weights * scales, axis=1, keepdims=True)
        self._weights = np.concatenate([self._weights, weights])
        duals = np.zeros(len(self._model.arc_offsets) - 1 + len(self._model.master_rows))
        for row in weights:
            gains = create_weighted_sum(self._model, self._arcs, row)
            capacity = self._parameters.first_sum_count
            self._scalarizations.append(Scalarization(gains, duals, capacity=capacity))

    def _create_tree(self, item: Scalarization, threshold: float, is_optimizing: bool) -> Tree:
        values = np.full((1, len(self._model.linking_variables) + 1), FREE, np.int8)
        values[0, -1] = 0
        levels = np.empty(2)
        levels[THRESHOLD], levels[ROOT_BOUND] = threshold, np.inf
        return Tree(np.zeros(3, np.int64), levels, values, item.root_duals[None], is_optimizing)
