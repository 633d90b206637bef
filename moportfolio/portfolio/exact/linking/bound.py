"""The Lagrangian bound of a node, improved by subgradient steps.

Give each component any dual v. Its chosen pattern has an arc with a true literal, so it gains at
most v plus the sum of max(gain - v, 0) over its arcs with true literals. With multipliers on the
master rows, the bound then separates: each linking variable takes the value that gains more.
"""

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.portfolio.exact.linking.model import FREE, LinkingModel
from moportfolio.portfolio.exact.linking.task import (
    ROOT_BOUND,
    THRESHOLD,
    TOP,
    WORK,
    NodeMemory,
    Tree,
    WeightedSum,
)

PRUNED, LEAF = -1, -2  # results of `bound_node` other than a literal
_DEFLECTION = 0.5  # the weight of the previous direction
_MEAN_WEIGHT = 0.25  # of the last relaxed solution


@compile_inline
def _propagate_master_rows(model: LinkingModel, values: np.ndarray) -> bool:
    """Fix each variable whose other value violates a master row. Return False if a row must be."""
    offsets, entries, bounds = model.rows
    for row in model.master_rows:
        slack = bounds[row]
        for entry in range(offsets[row], offsets[row + 1]):
            value, coefficient = values[entries[entry, 0]], entries[entry, 1]
            slack -= min(coefficient, 0) if value == FREE else value * coefficient
        if slack < 0:
            return False
        for entry in range(offsets[row], offsets[row + 1]):
            if values[entries[entry, 0]] == FREE and abs(entries[entry, 1]) > slack:
                values[entries[entry, 0]] = entries[entry, 1] < 0
    return True


@compile_inline
def _list_open_arcs(
    model: LinkingModel, gains: WeightedSum, memory: NodeMemory, values: np.ndarray
) -> tuple[int, float]:
    """Return the number of open components, and the gain of the others; -inf if one has no arc."""
    stamps, open_count, arc_count, constant = memory.literal_stamps, 0, 0, 0.0
    for literal in range(len(stamps)):
        stamps[literal] = -1
    for component in range(len(model.arc_offsets) - 1):
        first_count, true_gain = arc_count, -np.inf
        for arc in range(model.arc_offsets[component], model.arc_offsets[component + 1]):
            literal = np.uint32(gains.arc_literals[arc])  # type: ignore[assignment]
            value = values[literal >> 1]
            if value == literal & 1:
                true_gain = gains.arc_gains[arc]
                break
            memory.open_gains[arc_count] = gains.arc_gains[arc]
            memory.open_literals[arc_count] = literal
            arc_count += (value == FREE) & (stamps[literal] != component)
            stamps[literal] = component
        while arc_count > first_count and memory.open_gains[arc_count - 1] <= true_gain:
            arc_count -= 1
        if arc_count == first_count:
            constant += true_gain
        else:
            memory.open_duals[open_count], memory.min_duals[open_count] = component, true_gain
            open_count += 1
            memory.open_offsets[open_count] = arc_count
    return open_count, constant


@compile_inline
def _evaluate_duals(
    model: LinkingModel, gains: WeightedSum, memory: NodeMemory, values: np.ndarray, open_count: int
) -> float:
    """Return the bound of `trial_duals` with a margin for rounding errors, but for the constant."""
    totals, duals = memory.literal_gains, memory.trial_duals
    offsets, entries, bounds = model.rows
    for literal in range(len(totals)):
        totals[literal] = 0.0
    bound, magnitude = 0.0, gains.magnitude
    for index in range(open_count):
        dual = duals[index]
        bound, magnitude = bound + dual, magnitude + abs(dual)
        for arc in range(memory.open_offsets[index], memory.open_offsets[index + 1]):
            excess = memory.open_gains[np.uint32(arc)] - dual
            if excess <= 0:
                break
            totals[memory.open_literals[np.uint32(arc)]] += excess
    for index in range(len(gains.linking_gains)):
        memory.sizes[index] = totals[2 * index] + totals[2 * index + 1]
        magnitude += memory.sizes[index]
        totals[2 * index + 1] += gains.linking_gains[index]
    for index, row in enumerate(model.master_rows):
        multiplier = duals[open_count + index] * model.master_scales[index]
        bound, magnitude = (
            bound + multiplier * bounds[row],
            magnitude + multiplier * abs(bounds[row]),
        )
        for entry in range(offsets[row], offsets[row + 1]):
            term = multiplier * entries[entry, 1]
            totals[np.uint32(2 * entries[entry, 0] + 1)] -= term
            magnitude += abs(term)
    for index in range(len(gains.linking_gains)):
        value = values[index]
        value = totals[2 * index + 1] > totals[2 * index] if value == FREE else value
        memory.is_selected[2 * index], memory.is_selected[2 * index + 1] = 1 - value, value
        bound += totals[2 * index + value]
    return bound + gains.rounding_error * magnitude


@compile_inline
def _update_direction(model: LinkingModel, memory: NodeMemory, open_count: int) -> float:
    """Add the subgradient to the decayed direction, and return the direction's squared length."""
    duals, direction, length = memory.trial_duals, memory.direction, 0.0
    offsets, entries, bounds = model.rows
    for index in range(open_count + len(model.master_rows)):
        if index < open_count:
            slope = 1.0
            for arc in range(memory.open_offsets[index], memory.open_offsets[index + 1]):
                if memory.open_gains[np.uint32(arc)] < duals[index]:
                    break
                slope -= memory.is_selected[memory.open_literals[np.uint32(arc)]]
        else:
            row = model.master_rows[index - open_count]
            slope = float(bounds[row])
            for entry in range(offsets[row], offsets[row + 1]):
                slope -= entries[entry, 1] * memory.is_selected[2 * entries[entry, 0] + 1]
            slope *= model.master_scales[index - open_count]
        slope += _DEFLECTION * direction[index]
        direction[index] = min(slope, 0.0) if duals[index] <= memory.min_duals[index] else slope
        length += direction[index] ** 2
    return length


@compile_inline
def _select_literal(gains: WeightedSum, memory: NodeMemory, values: np.ndarray) -> int:
    """Return the likelier literal of a free variable that is large and in doubt, or LEAF."""
    best_literal, best_score = LEAF, -1.0
    for index, mean in enumerate(memory.mean_values):
        size = memory.sizes[index] + abs(gains.linking_gains[index])
        score = size * (0.05 + min(mean, 1 - mean))
        if values[index] == FREE and (best_literal == LEAF or score > best_score):
            best_literal, best_score = 2 * index + (mean > 0.5), score
    return best_literal


@compile_callee
def bound_node(
    model: LinkingModel, gains: WeightedSum, tree: Tree, memory: NodeMemory, step_count: int
) -> int:
    """Improve the top node's duals and fix variables. Return PRUNED, LEAF or a literal to try."""
    values, best_duals = tree.values[tree.counters[TOP]], tree.duals[tree.counters[TOP]]
    threshold, duals, totals = tree.levels[THRESHOLD], memory.trial_duals, memory.literal_gains
    tree.counters[WORK] += len(gains.arc_gains) >> 3
    if not _propagate_master_rows(model, values):
        return PRUNED
    open_count, constant = _list_open_arcs(model, gains, memory, values)
    if constant == -np.inf:
        return PRUNED
    dual_count = open_count + len(model.master_rows)
    for index in range(open_count, dual_count):
        memory.open_duals[index] = len(model.arc_offsets) - 1 + index - open_count
        memory.min_duals[index] = 0.0
    for index in range(dual_count):
        duals[index] = max(best_duals[memory.open_duals[index]], memory.min_duals[index])
        if index < open_count:
            duals[index] = min(duals[index], memory.open_gains[memory.open_offsets[index]])
        memory.direction[index] = 0.0
    best_bound, step_factor, decay = np.inf, 1.5, 0.1 ** (1 / step_count)
    for step in range(step_count):
        tree.counters[WORK] += dual_count + len(values) + (memory.open_offsets[open_count] >> 3)
        bound = constant + _evaluate_duals(model, gains, memory, values, open_count)
        bound_gap, free_count = bound - threshold, 0
        if bound_gap < 0:
            return PRUNED
        for index in range(len(gains.linking_gains)):
            value, weight = memory.is_selected[2 * index + 1], max(_MEAN_WEIGHT, 1 / (step + 1))
            mean = memory.mean_values[index] if step else value
            memory.mean_values[index] = mean + weight * (value - mean)
            if values[index] == FREE and abs(totals[2 * index + 1] - totals[2 * index]) > bound_gap:
                values[index] = value > 0
            free_count += values[index] == FREE
        if bound < best_bound:
            best_bound = bound
            for index in range(dual_count):
                best_duals[memory.open_duals[index]] = duals[index]
        else:
            step_factor *= decay
        length = _update_direction(model, memory, open_count)
        if not (free_count and length > 1e-9):
            break
        step_length = step_factor * min(bound_gap, gains.max_step_gap) / length
        for index in range(dual_count):
            dual = duals[index] - step_length * memory.direction[index]
            duals[index] = max(dual, memory.min_duals[index])
    if tree.levels[ROOT_BOUND] == np.inf:
        tree.levels[ROOT_BOUND] = max(best_bound, threshold)
    return _select_literal(gains, memory, values)
