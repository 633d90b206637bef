"""Adds the rule rows and tail cuts that an LP solution violates."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import find_next_difference, has_bit, toggle_bit
from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import Pointer, get_pointer
from moportfolio.portfolio.relaxation.model import LinearModel, Tails
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    ENTRY_COUNT,
    KEY,
    ROW_COUNT,
    VARIABLE,
    Node,
    add_multiple,
    compute_dot,
    copy_floats,
    get_entry,
)
from moportfolio.portfolio.relaxation.simplex import Workspace

_MIN_RULE_VIOLATION = 1e-4


class SeparationState(NamedTuple):
    """Scratch arrays of one thread."""

    variable_values: np.ndarray  # (null_variable + 1,), zero between calls
    coefficients: np.ndarray  # (null_variable + 1,), zero between calls
    bits: np.ndarray  # (word_count,) the solution that `scenario_losses` belongs to
    scenario_losses: np.ndarray  # (tail_count, scenario_count)
    trial_losses: np.ndarray  # (scenario_count,)
    tail_weights: np.ndarray  # (scenario_count,) the weight of each scenario in the last tail
    candidates: np.ndarray  # (scenario_count,) scenario indices


def create_separation_state(model: LinearModel) -> SeparationState:
    """Allocate the state for the empty solution."""
    tail_count, _, scenario_count = model.tails.losses.shape
    return SeparationState(
        np.zeros(model.null_variable + 1),
        np.zeros(model.null_variable + 1),
        np.zeros(model.first_product // 64, np.int64),
        np.zeros((tail_count, scenario_count)),
        np.empty(scenario_count),
        np.empty(scenario_count),
        np.empty(scenario_count, np.int64),
    )


@compile_inline
def _get_key_value(node: Node, variable: int) -> float:
    return float((node.bits[variable >> 6] >> (variable & 63)) & 1)


@compile_inline
def _allocate_row(model: LinearModel, node: Node, workspace: Workspace) -> int:
    """Return an unused row, else the added row with the most slack, else -1."""
    row = node.header[ROW_COUNT]
    if row < node.width:
        node.header[ROW_COUNT] += 1
    else:
        row, max_residual = -1, -1e-9
        for candidate in range(model.row_count, node.width):
            if not node.is_tight[candidate] and workspace.residuals[candidate] > max_residual:
                row, max_residual = candidate, workspace.residuals[candidate]
    if row >= 0:
        workspace.residuals[row] = -1.0
    return row


@compile_callee
def separate_rules(
    model: LinearModel, node: Node, workspace: Workspace, state: SeparationState
) -> tuple[int, bool]:
    """Return the number of rule rows added, and whether a violated one found no free row."""
    values, coefficients = state.variable_values, state.coefficients
    offsets, entries = get_pointer(model.rule_offsets, 0), get_pointer(model.rule_entries, 0)
    for position in range(node.header[BASIC_COUNT]):
        entry = get_entry(node, node.basics[position])
        values[int(entry[VARIABLE])] += workspace.values[position]
        values[int(entry[KEY])] -= workspace.values[position]
    added_count, row = 0, 0
    for rule in range(len(model.rule_bounds)):
        slack, shift = float(model.rule_bounds[rule]), 0.0
        for index in range(offsets[rule], offsets[rule + 1]):
            slack -= entries[2 * index + 1] * _get_key_value(node, entries[2 * index])
            shift += entries[2 * index + 1] * values[np.uint64(entries[2 * index])]
        if shift - slack > _MIN_RULE_VIOLATION:
            row = _allocate_row(model, node, workspace)
            if row < 0:
                break
            for index in range(offsets[rule], offsets[rule + 1]):
                coefficients[entries[2 * index]] += entries[2 * index + 1]
            for entry_index in range(node.header[ENTRY_COUNT]):
                entry = get_entry(node, entry_index)
                key_coefficient = coefficients[np.uint64(entry[KEY])]
                entry[COLUMN + row] = coefficients[np.uint64(entry[VARIABLE])] - key_coefficient
            for index in range(offsets[rule], offsets[rule + 1]):
                coefficients[entries[2 * index]] = 0.0
            node.slacks[row], node.magnitudes[row] = (
                slack,
                4.0 * (offsets[rule + 1] - offsets[rule]),
            )
            added_count += 1
    for position in range(node.header[BASIC_COUNT]):
        entry = get_entry(node, node.basics[position])
        values[int(entry[VARIABLE])] = values[int(entry[KEY])] = 0.0
    return added_count, row < 0


@compile_inline
def _get_losses(tails: Tails, tail_index: int, variable: int) -> Pointer:
    _, row_count, scenario_count = tails.losses.shape
    row = tail_index * row_count + min(variable, row_count - 1)
    return get_pointer(tails.losses, row * scenario_count)


@compile_callee
def load_scenario_losses(tails: Tails, state: SeparationState, bits: np.ndarray) -> None:
    """Update `state.scenario_losses` to the solution `bits`, exactly."""
    scenario_count = len(state.trial_losses)
    variable = find_next_difference(state.bits, bits, 0)
    while variable >= 0:
        toggle_bit(state.bits, variable)
        sign = 1.0 if has_bit(bits, variable) else -1.0
        for tail_index in range(len(tails.rows)):
            totals = get_pointer(state.scenario_losses, tail_index * scenario_count)
            losses = _get_losses(tails, tail_index, variable)
            add_multiple(totals, totals, sign, losses, 0, scenario_count)
        variable = find_next_difference(state.bits, bits, variable)


@compile_callee
def select_tail(tails: Tails, tail_index: int, state: SeparationState, losses: Pointer) -> float:
    """Spread the tail weight over the highest `losses` by quickselect; return the weighted sum."""
    count = scenario_count = len(state.trial_losses)
    weights = get_pointer(tails.weights, tail_index * scenario_count)
    candidates, selected = get_pointer(state.candidates, 0), get_pointer(state.tail_weights, 0)
    for scenario in range(count):
        candidates[scenario] = scenario
    remaining, threshold = tails.tail_weights[tail_index], losses[0]
    while count:
        threshold, above, equal = losses[candidates[count >> 1]], 0.0, 0.0
        for index in range(count):
            loss, weight = losses[candidates[index]], weights[candidates[index]]
            above += weight * (loss > threshold)
            equal += weight * (loss == threshold)
        if above <= remaining <= above + equal:
            break
        side = 1.0 if above > remaining else -1.0
        remaining -= 0.0 if above > remaining else above + equal
        kept_count = 0
        for index in range(count):
            candidates[kept_count] = candidates[index]
            kept_count += side * (losses[candidates[index]] - threshold) > 0
        count = kept_count
    for scenario in range(scenario_count):
        selected[scenario] = weights[scenario] * (losses[scenario] > threshold)
    remaining -= above
    for index in range(count):
        if losses[candidates[index]] == threshold:
            selected[candidates[index]] = min(remaining, weights[candidates[index]])
            remaining -= selected[candidates[index]]
    # Weights that do not sum to the tail weight arise only from NaN losses, and give no valid cut.
    return compute_dot(selected, losses, 0, scenario_count) if count else np.nan


@compile_callee
def separate_tails(
    model: LinearModel,
    node: Node,
    workspace: Workspace,
    state: SeparationState,
    key_bits: np.ndarray,
    min_violation: float,
) -> tuple[int, bool]:
    """Like `separate_rules`, for cuts "weighted scenario losses <= the continuous variable".

    `key_bits` is `node.bits` as an array, and `min_violation` is in scaled row units.
    """
    tails, trial, scenario_count = model.tails, state.trial_losses, len(state.trial_losses)
    load_scenario_losses(tails, state, key_bits)
    added_count = 0
    for tail_index in range(len(tails.rows)):
        continuous, scale = (
            model.first_continuous + tail_index,
            model.row_scales[tails.rows[tail_index]],
        )
        totals = get_pointer(state.scenario_losses, tail_index * scenario_count)
        copy_floats(trial, totals, scenario_count)
        estimate = key_value = _get_key_value(node, continuous)
        for position in range(node.header[BASIC_COUNT]):
            entry, value = get_entry(node, node.basics[position]), workspace.values[position]
            for field, factor in ((VARIABLE, value), (KEY, -value)):
                losses = _get_losses(tails, tail_index, int(entry[field]))
                add_multiple(trial, trial, factor, losses, 0, scenario_count)
                estimate += factor if entry[field] == continuous else 0.0
        term = select_tail(tails, tail_index, state, get_pointer(trial, 0))
        if not (term - estimate * tails.ranges[tail_index]) * scale > min_violation:
            continue
        row = _allocate_row(model, node, workspace)
        if row < 0:
            return added_count, True
        magnitude = tails.ranges[tail_index]
        for entry_index in range(node.header[ENTRY_COUNT]):
            entry, coefficient = get_entry(node, entry_index), 0.0
            for field, sign in ((VARIABLE, 1.0), (KEY, -1.0)):
                if entry[field] < model.first_product:
                    losses = _get_losses(tails, tail_index, int(entry[field]))
                    coefficient += sign * compute_dot(state.tail_weights, losses, 0, scenario_count)
                elif entry[field] == continuous:
                    coefficient -= sign * tails.ranges[tail_index]
            entry[COLUMN + row] = coefficient * scale
            magnitude += abs(coefficient)
        key_term = compute_dot(state.tail_weights, totals, 0, scenario_count)
        node.slacks[row] = (key_value * tails.ranges[tail_index] - key_term) * scale
        node.magnitudes[row] = 4 * (magnitude + abs(key_term)) * scale
        added_count += 1
    return added_count, False
