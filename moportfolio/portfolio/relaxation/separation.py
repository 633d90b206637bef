"""Adds the sparse rows and the cuts of convex terms that an LP solution violates."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import add_multiple, compute_dot, copy_floats, get_pointer
from moportfolio.portfolio.formulation.convex_terms import (
    TermState,
    compute_cut_coefficient,
    create_term_state,
    get_cell_coefficients,
    get_cells,
    load_cells,
    select_cell_weights,
)
from moportfolio.portfolio.relaxation.model import LinearModel
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    ENTRY_COUNT,
    KEY,
    ROW_COUNT,
    VARIABLE,
    Node,
    get_entry,
)
from moportfolio.portfolio.relaxation.simplex import Workspace

_MIN_ROW_VIOLATION = 1e-4  # in mean coefficients


class SeparationState(NamedTuple):
    """Scratch arrays of one thread."""

    key_bits: np.ndarray  # the keys at the last call
    key_activities: np.ndarray  # (sparse row count,) of `key_bits`; integers below 2**53
    shifts: np.ndarray  # (sparse row count,) what the basic entries add to them
    coefficients: np.ndarray  # (null_variable + 1,), zero between calls
    term_state: TermState


def create_separation_state(model: LinearModel) -> SeparationState:
    """Allocate the state for the empty solution."""
    size, row_count = model.null_variable + 1, len(model.sparse_bounds)
    return SeparationState(
        np.zeros(count_words(size), np.int64),
        np.zeros(row_count),
        np.zeros(row_count),
        np.zeros(size),
        create_term_state(model.terms),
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


@compile_inline
def _add_activities(
    model: LinearModel, activities: np.ndarray, variable: int, value: float
) -> None:
    offsets = get_pointer(model.variable_offsets, variable)
    entries = get_pointer(model.sparse_entries_by_variable, 0)
    for index in range(offsets[0], offsets[1]):
        activities[np.uint64(entries[2 * index])] += value * entries[2 * index + 1]


@compile_inline
def _compute_activities(
    model: LinearModel, node: Node, workspace: Workspace, state: SeparationState
) -> None:
    """Update `key_activities` by the keys that changed, which is exact, and set `shifts`."""
    for word in range(len(state.key_bits)):
        difference, variable = state.key_bits[word] ^ node.bits[word], 64 * word
        state.key_bits[word] = node.bits[word]
        while difference and variable < 64 * word + 64:
            if difference & 1:
                sign = 2 * _get_key_value(node, variable) - 1
                _add_activities(model, state.key_activities, variable, sign)
            step = 1 if difference & 255 else 8
            difference, variable = difference >> step, variable + step
    for rule in range(len(state.shifts)):
        state.shifts[rule] = 0.0
    for position in range(node.header[BASIC_COUNT]):
        entry, value = get_entry(node, node.basics[position]), workspace.values[position]
        _add_activities(model, state.shifts, int(entry[VARIABLE]), value)
        _add_activities(model, state.shifts, int(entry[KEY]), -value)


@compile_callee
def separate_sparse_rows(
    model: LinearModel, node: Node, workspace: Workspace, state: SeparationState
) -> tuple[int, bool]:
    """Return the number of sparse rows added, and whether a violated one found no free row."""
    if not len(model.sparse_bounds):
        return 0, False
    coefficients, added_count, row = state.coefficients, 0, 0
    offsets, entries = get_pointer(model.sparse_offsets, 0), get_pointer(model.sparse_entries, 0)
    _compute_activities(model, node, workspace, state)
    for rule in range(len(model.sparse_bounds)):
        slack, shift = model.sparse_bounds[rule] - state.key_activities[rule], state.shifts[rule]
        scale = model.sparse_scales[rule]
        if (shift - slack) * scale > _MIN_ROW_VIOLATION:
            row = _allocate_row(model, node, workspace)
            if row < 0:
                break
            for index in range(offsets[rule], offsets[rule + 1]):
                coefficients[entries[2 * index]] += entries[2 * index + 1] * scale
            for entry_index in range(node.header[ENTRY_COUNT]):
                entry = get_entry(node, entry_index)
                key_coefficient = coefficients[np.uint64(entry[KEY])]
                entry[COLUMN + row] = coefficients[np.uint64(entry[VARIABLE])] - key_coefficient
            for index in range(offsets[rule], offsets[rule + 1]):
                coefficients[entries[2 * index]] = 0.0
            node.slacks[row], node.magnitudes[row] = slack * scale, model.sparse_magnitudes[rule]
            added_count += 1
    return added_count, row < 0


@compile_callee
def separate_cuts(
    model: LinearModel,
    node: Node,
    workspace: Workspace,
    state: SeparationState,
    key_bits: np.ndarray,
    min_violation: float,
) -> tuple[int, bool]:
    """Like `separate_sparse_rows`, for cuts "weighted cells <= the term's continuous variable".

    `key_bits` is `node.bits` as an array, and `min_violation` is in scaled row units.
    """
    terms, term_state = model.terms, state.term_state
    trial, cell_count = get_pointer(term_state.trial_cells, 0), len(term_state.trial_cells)
    load_cells(terms, term_state, key_bits)
    added_count = 0
    for index in range(len(terms.columns)):
        continuous, upper_bound = model.first_continuous + index, terms.upper_bounds[index]
        cells, scale = get_cells(term_state, index), model.row_scales[terms.columns[index]]
        copy_floats(trial, cells, cell_count)
        estimate = key_value = _get_key_value(node, continuous)
        for position in range(node.header[BASIC_COUNT]):
            entry, value = get_entry(node, node.basics[position]), workspace.values[position]
            for field, factor in ((VARIABLE, value), (KEY, -value)):
                coefficients = get_cell_coefficients(terms, index, int(entry[field]))
                add_multiple(trial, trial, factor, coefficients, 0, cell_count)
                estimate += factor if entry[field] == continuous else 0.0
        term = select_cell_weights(terms, index, term_state, trial)
        if not (term - estimate * upper_bound) * scale > min_violation:
            continue
        row = _allocate_row(model, node, workspace)
        if row < 0:
            return added_count, True
        magnitude = upper_bound
        for entry_index in range(node.header[ENTRY_COUNT]):
            entry, coefficient = get_entry(node, entry_index), 0.0
            for field, sign in ((VARIABLE, 1.0), (KEY, -1.0)):
                if entry[field] < model.first_product:
                    variable = int(entry[field])
                    coefficient += sign * compute_cut_coefficient(
                        terms, index, term_state, variable
                    )
                elif entry[field] == continuous:
                    coefficient -= sign * upper_bound
            entry[COLUMN + row] = coefficient * scale
            magnitude += abs(coefficient)
        key_term = compute_dot(term_state.cell_weights, cells, 0, cell_count)
        node.slacks[row] = (key_value * upper_bound - key_term) * scale
        node.magnitudes[row] = 4 * (magnitude + abs(key_term)) * scale
        added_count += 1
    return added_count, False
