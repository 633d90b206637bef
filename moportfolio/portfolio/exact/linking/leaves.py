"""The solutions with given linking values: a Minkowski sum of the components' patterns."""

import numpy as np

from moportfolio.core.bitsets import set_bit
from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.portfolio.exact.linking.detection import NO_VARIABLE
from moportfolio.portfolio.exact.linking.model import LinkingModel
from moportfolio.portfolio.exact.linking.task import (
    THRESHOLD,
    TOP,
    WORK,
    LeafMemory,
    Tree,
    WeightedSum,
)
from moportfolio.portfolio.pareto.dominance import (
    USED,
    Store,
    add_point,
    clear_store,
    is_full,
    is_weakly_dominated,
)

_PARENT, _PATTERN, _COMPONENT = -3, -2, -1  # columns of `LeafMemory.sums`
_WORK_PER_SUM = 6


@compile_inline
def _compute_losses(
    model: LinkingModel, gains: WeightedSum, memory: LeafMemory, values: np.ndarray
) -> bool:
    """Find the feasible patterns, exactly, and each component's best. False if one has none."""
    (offsets, entries, bounds), slacks, counts = model.rows, memory.slacks, memory.violation_counts
    for component in range(len(counts)):
        counts[component] = 0
    for row in range(len(bounds)):
        slack = bounds[row]
        for entry in range(offsets[row], offsets[row + 1]):
            slack -= values[entries[entry, 0]] * entries[entry, 1]
        slacks[row] = slack
        counts[model.row_components[row]] += slack < 0
    for component in range(len(counts) - 1):
        first, end = model.pattern_offsets[component], model.pattern_offsets[component + 1]
        best_gain = -np.inf
        for pattern in range(first, end):
            count = counts[component]
            for index in range(
                model.activity_offsets[pattern], model.activity_offsets[pattern + 1]
            ):
                slack = slacks[model.activities[index, 0]]
                count += int(model.activities[index, 1] > slack) - int(slack < 0)
            gain = memory.losses[pattern] = -np.inf if count else gains.pattern_gains[pattern]
            if gain > best_gain:
                best_gain, memory.best_patterns[component] = gain, pattern
        if best_gain == -np.inf:
            return False
        for pattern in range(first, end):
            memory.losses[pattern] = best_gain - memory.losses[pattern]
    return bool(counts[-1] == 0)


@compile_inline
def _compute_weighted_sum(gains: WeightedSum, point: np.ndarray) -> float:
    total = 0.0
    for objective, weight in enumerate(gains.weights):
        total += weight * point[objective]
    return total


@compile_inline
def _add_component(
    model: LinkingModel,
    gains: WeightedSum,
    memory: LeafMemory,
    component: int,
    parents: tuple[int, int],
    min_sum: float,
) -> int:
    """Append the non-dominated sums of the range `parents` and the component's patterns.

    A sum has the best pattern in each later component. Return the new end, or -1 if out of room.
    """
    layer, sums, point = memory.layer, memory.sums, memory.point
    best_pattern, (first, end) = memory.best_patterns[component], parents
    clear_store(layer)
    for parent in range(first, end):
        max_loss = _compute_weighted_sum(gains, sums[parent]) - min_sum
        for pattern in range(
            model.pattern_offsets[component], model.pattern_offsets[component + 1]
        ):
            if memory.losses[pattern] <= max_loss:
                for objective in range(len(point)):
                    point[objective] = sums[parent, objective] + (
                        model.pattern_points[pattern, objective]
                        - model.pattern_points[best_pattern, objective]
                    )
                if not is_weakly_dominated(layer, point):
                    if is_full(layer):
                        return -1
                    memory.origin[0], memory.origin[1] = parent, pattern
                    add_point(layer, point, memory.origin, True)
    if end + layer.sizes[USED] > len(sums):
        return -1
    for slot in range(layer.sizes[USED]):
        for objective in range(len(point)):
            sums[end, objective] = layer.points[slot, objective]
        sums[end, _PARENT], sums[end, _PATTERN] = layer.bits[slot, 0], layer.bits[slot, 1]
        sums[end, _COMPONENT] = component
        end += layer.is_live[slot]
    return end


@compile_inline
def _write_bits(model: LinkingModel, memory: LeafMemory, values: np.ndarray, index: int) -> None:
    """Set `memory.bits` to the solution of the sum `index`."""
    for word in range(len(memory.bits)):
        memory.bits[word] = 0
    for position, variable in enumerate(model.linking_variables):
        if values[position]:
            set_bit(memory.bits, variable)
    for component in range(len(memory.best_patterns) - 1, -1, -1):
        pattern = memory.best_patterns[component]
        if memory.sums[index, _COMPONENT] == component:
            pattern, index = memory.sums[index, _PATTERN], memory.sums[index, _PARENT]
        for variable in model.pattern_variables[pattern]:
            if variable != NO_VARIABLE:
                set_bit(memory.bits, variable)


@compile_callee
def solve_leaf(
    model: LinkingModel,
    gains: WeightedSum,
    tree: Tree,
    memory: LeafMemory,
    stores: tuple[Store, Store],
    stop: np.ndarray,
) -> bool:
    """Add the top node's points that reach the threshold to the second of (known, new) `stores`.

    Return False if `memory` or that store is too small, or if `stop` is set.
    """
    values, sums, (known, new_solutions) = tree.values[tree.counters[TOP]], memory.sums, stores
    tree.counters[WORK] += (len(model.activities) + 2 * len(memory.slacks)) >> 2
    if not _compute_losses(model, gains, memory, values):
        return True
    for objective in range(len(memory.point)):
        total = 0
        for position in range(len(model.linking_variables)):
            total += values[position] * model.linking_points[position, objective]
        for pattern in memory.best_patterns:
            total += model.pattern_points[pattern, objective]
        sums[0, objective], sums[0, _COMPONENT] = total, -1
    best_sum, threshold = _compute_weighted_sum(gains, sums[0]), tree.levels[THRESHOLD]
    min_sum = max(threshold, best_sum) if tree.is_optimizing else threshold
    min_sum -= gains.rounding_error * gains.magnitude
    if best_sum < min_sum:
        return True
    first, end = 0, 1
    for component in range(len(memory.best_patterns)):
        count = 0
        for pattern in range(
            model.pattern_offsets[component], model.pattern_offsets[component + 1]
        ):
            count += memory.losses[pattern] <= best_sum - min_sum
        if count > 1:
            tree.counters[WORK] += _WORK_PER_SUM * len(memory.point) * (end - first)
            first, end = end, _add_component(model, gains, memory, component, (first, end), min_sum)
            if end < 0 or stop[0]:
                return False
    for index in range(first, end):
        point = sums[index, : len(memory.point)]
        if not (is_weakly_dominated(known, point) or is_weakly_dominated(new_solutions, point)):
            if is_full(new_solutions):
                return False
            _write_bits(model, memory, values, index)
            add_point(new_solutions, point, memory.bits, True)
    if tree.is_optimizing:
        tree.levels[THRESHOLD] = max(threshold, best_sum + gains.min_increase)
    return True
