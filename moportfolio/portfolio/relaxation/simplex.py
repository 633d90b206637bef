"""The dual simplex. It only proposes multipliers; `compute_dual_bound` makes them a proof.

For any multipliers y >= 0 and any solution of a node, with final row slacks s,

    y . s + sum of (y . column[entry]) * x[entry] = y . slacks.

So y . s is at most y . slacks plus the negative terms of that sum. An objective row's slack is the
objective's excess over its floor, which makes this a bound on the weighted excess.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import (
    Pointer,
    add_multiple,
    compute_dot,
    copy_floats,
    get_pointer,
    scale_floats,
)
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    ENTRY_COUNT,
    GROUP,
    INELIGIBLE,
    IS_ALLOWED,
    PENALTY,
    PIVOT,
    POSITION,
    RATIO,
    ROW_COUNT,
    Node,
    exchange_key,
    find_group_range,
    get_entry,
)

OPTIMAL, CUT_OFF, STALLED = range(3)
FEASIBILITY_TOLERANCE = 1e-7
_PIVOT_TOLERANCE = 1e-7
_MAX_RATIO = 1e15
_BLOCK_SHIFT = 6  # the ratio test keeps the minimum of each block of 64 entries
# Eight times the unit roundoff, for each operation that a term passes through.
_ROUNDING_ERROR = 2.0**-50
_ROW_ARRAY_COUNT = 6


class Workspace(NamedTuple):
    """Scratch arrays of `width` floats, and one pair for each block of entries."""

    weights: Pointer  # the lower bound of each multiplier: an objective's weight, else 0
    values: Pointer  # of the basic entries, by position
    residuals: Pointer  # the row slacks at the LP solution
    pivot_row: Pointer
    trial_multipliers: Pointer
    basic_groups: Pointer
    block_minima: Pointer  # (block_count, 2): the smallest ratio and its entry index


def create_workspace_memory(width: int, entry_count: int) -> np.ndarray:
    """Allocate the memory for `open_workspace`, with zero weights."""
    return np.zeros(_ROW_ARRAY_COUNT * width + 2 * (entry_count >> _BLOCK_SHIFT) + 4)


@compile_inline
def open_workspace(memory: np.ndarray, width: int) -> Workspace:
    """Return pointers into `memory`, which starts with the weights."""
    return Workspace(
        get_pointer(memory, 0),
        get_pointer(memory, width),
        get_pointer(memory, 2 * width),
        get_pointer(memory, 3 * width),
        get_pointer(memory, 4 * width),
        get_pointer(memory, 5 * width),
        get_pointer(memory, 6 * width),
    )


@compile_inline
def compute_dual_bound(node: Node, weights: Pointer, multipliers: Pointer, is_final: bool) -> float:
    """Return a rigorous upper bound on multipliers . s, after raising them to at least `weights`.

    With `is_final`, each nonbasic PENALTY becomes its reduced cost under these multipliers.
    The bound is NaN or infinite if the multipliers are, and then no comparison prunes.
    """
    width, entry_count = node.width, node.header[ENTRY_COUNT]
    for row in range(node.header[ROW_COUNT]):
        multipliers[row] = max(multipliers[row], weights[row])
    shortfall = 0.0
    for entry_index in range(entry_count):
        entry = get_entry(node, entry_index)
        penalty = compute_dot(multipliers, entry, COLUMN, width)
        shortfall -= min(penalty, 0.0) * entry[IS_ALLOWED]
        if is_final:
            entry[PENALTY] = max(penalty, 0.0) if entry[PENALTY] < _MAX_RATIO**1.5 else INELIGIBLE
    error = compute_dot(multipliers, node.magnitudes, 0, width) * (width + 8)
    error += shortfall * entry_count
    return compute_dot(multipliers, node.slacks, 0, width) + shortfall + _ROUNDING_ERROR * error


@compile_inline
def _select_leaving_variable(node: Node, workspace: Workspace) -> tuple[int, int]:
    """Compute the primal solution, and return the most infeasible (basic position, row), or -1."""
    width, basic_count, values = node.width, node.header[BASIC_COUNT], workspace.values
    copy_floats(workspace.residuals, node.slacks, width)
    for position in range(basic_count):
        entry = get_entry(node, node.basics[position])
        value = values[position] = compute_dot(node.slacks, node.inverse, position * width, width)
        workspace.basic_groups[position] = entry[GROUP]
        add_multiple(workspace.residuals, workspace.residuals, -value, entry, COLUMN, width)
    worst, leaving_row, leaving_position, is_key = FEASIBILITY_TOLERANCE, -1, -1, False
    for row in range(node.header[ROW_COUNT]):
        violation = workspace.residuals[row] * (node.is_tight[row] - 1.0)
        leaving_row = row if violation > worst else leaving_row
        worst = max(worst, violation)
    best_score = worst * worst if leaving_row >= 0 else 0.0
    for position in range(basic_count):
        group, group_total = workspace.basic_groups[position], 0.0
        for other in range(basic_count):
            group_total += values[other] if workspace.basic_groups[other] == group else 0.0
        if get_entry(node, node.basics[position])[IS_ALLOWED]:
            violation, key_violation = -values[position], group_total - 1.0
        else:
            violation, key_violation = abs(values[position]), 0.0
        largest = max(violation, key_violation)
        if largest > FEASIBILITY_TOLERANCE:
            inverse_row = get_pointer(node.inverse, position * width)
            score = largest * largest / compute_dot(inverse_row, inverse_row, 0, width)
            if score > best_score:
                best_score, leaving_position, is_key = score, position, key_violation > violation
    if leaving_position < 0:
        return -1, leaving_row
    if is_key:
        first, end = find_group_range(node, node.basics[leaving_position])
        exchange_key(node, node.basics[leaving_position], first, end)
    return leaving_position, -1


@compile_inline
def _compute_ratio(entry: Pointer) -> float:
    # The offset breaks ties in favour of large pivots; without a pivot the ratio is infinite.
    pivot = -entry[PIVOT] if entry[PIVOT] < -_PIVOT_TOLERANCE else 0.0
    return (abs(entry[PENALTY]) + 1e-11) / pivot


@compile_inline
def _scan_block(node: Node, workspace: Workspace, block: int, compute_pivots: bool) -> None:
    minimum, minimum_index = _MAX_RATIO, -1
    first = block << _BLOCK_SHIFT
    for entry_index in range(first, min(first + (1 << _BLOCK_SHIFT), node.header[ENTRY_COUNT])):
        entry = get_entry(node, entry_index)
        if compute_pivots:
            entry[PIVOT] = compute_dot(workspace.pivot_row, entry, COLUMN, node.width)
            entry[RATIO] = _compute_ratio(entry)
        minimum_index = entry_index if entry[RATIO] < minimum else minimum_index
        minimum = entry[RATIO] if entry[RATIO] < minimum else minimum
    workspace.block_minima[2 * block] = minimum
    workspace.block_minima[2 * block + 1] = minimum_index


@compile_inline
def _run_ratio_test(node: Node, workspace: Workspace, cutoff: float) -> tuple[float, int, int]:
    """Return the dual step and the entering (entry index, row); both -1 if `cutoff` comes first.

    A breakpoint in a group without basic entries is passed by exchanging the key, for as long as
    the leaving variable stays infeasible (the bound-flipping ratio test).
    """
    pivot_row, minima = workspace.pivot_row, workspace.block_minima
    block_count = (node.header[ENTRY_COUNT] + (1 << _BLOCK_SHIFT) - 1) >> _BLOCK_SHIFT
    for block in range(block_count):
        _scan_block(node, workspace, block, True)
    row_step, entering_row = _MAX_RATIO, -1
    for row in range(node.header[ROW_COUNT]):
        pivot = -pivot_row[row] if pivot_row[row] < -_PIVOT_TOLERANCE else 0.0
        ratio = (abs(node.multipliers[row] - workspace.weights[row]) + 1e-11) / pivot
        entering_row = row if ratio < row_step else entering_row
        row_step = min(row_step, ratio)
    slope = compute_dot(pivot_row, node.slacks, 0, node.width)
    excess = compute_dot(node.multipliers, node.slacks, 0, node.width) - cutoff
    while True:
        step, entering_index = row_step, -1
        for block in range(block_count):
            if minima[2 * block] < step:
                step, entering_index = minima[2 * block], int(minima[2 * block + 1])
        if excess + step * slope < 0 or step >= _MAX_RATIO:
            return min(step, (2 * abs(excess) + 1.0) / -slope), -1, -1
        if entering_index < 0:
            return step, -1, entering_row
        entry = get_entry(node, entering_index)
        if slope - entry[PIVOT] > -FEASIBILITY_TOLERANCE:
            return step, entering_index, -1
        first, end = find_group_range(node, entering_index)
        for other_index in range(first, end):
            if get_entry(node, other_index)[POSITION] >= 0:
                return step, entering_index, -1
        slope, excess = slope - entry[PIVOT], excess - entry[PENALTY]
        exchange_key(node, entering_index, first, end)
        for other_index in range(first, end):
            other = get_entry(node, other_index)
            other[RATIO] = _compute_ratio(other)
        for block in range(first >> _BLOCK_SHIFT, ((end - 1) >> _BLOCK_SHIFT) + 1):
            _scan_block(node, workspace, block, False)


@compile_inline
def _update_basis(
    node: Node, pivot_row: Pointer, position: int, entering_index: int, entering_row: int
) -> None:
    """Update the inverse for the entering variable; `position` is vacated, or is the next one."""
    width, basic_count = node.width, node.header[BASIC_COUNT]
    entry = get_entry(node, max(entering_index, 0))
    pivot = entry[PIVOT] if entering_index >= 0 else pivot_row[entering_row]
    scale_floats(pivot_row, 1.0 / pivot, pivot_row, width)
    for other in range(basic_count):
        inverse_row = get_pointer(node.inverse, other * width)
        if entering_index >= 0:
            factor = compute_dot(inverse_row, entry, COLUMN, width)
            add_multiple(inverse_row, inverse_row, -factor, pivot_row, 0, width)
        else:
            add_multiple(inverse_row, inverse_row, -inverse_row[entering_row], pivot_row, 0, width)
            inverse_row[entering_row] = 0.0
    vacated_row = get_pointer(node.inverse, position * width)
    if entering_index >= 0:
        copy_floats(vacated_row, pivot_row, width)
        node.basics[position], entry[POSITION], entry[PENALTY] = (
            entering_index,
            position,
            INELIGIBLE,
        )
        node.header[BASIC_COUNT] = max(basic_count, position + 1)
    elif position < basic_count:
        last = node.header[BASIC_COUNT] = basic_count - 1
        if position < last:
            copy_floats(vacated_row, get_pointer(node.inverse, last * width), width)
            node.basics[position] = node.basics[last]
            get_entry(node, node.basics[position])[POSITION] = position


@compile_callee
def run_dual_simplex(
    node: Node, workspace: Workspace, cutoff: float, iteration_limit: int
) -> tuple[int, int]:
    """Optimise from a dual feasible basis, and return the status and the iteration count.

    CUT_OFF is rigorous: no solution of the node has a weighted excess of `cutoff` or more.
    Under any other status `workspace.values` and `residuals` describe the last basis.
    """
    width, pivot_row, iteration, is_stalled = node.width, workspace.pivot_row, 0, False
    while True:
        position, row = _select_leaving_variable(node, workspace)
        if position < 0 and row < 0:
            return OPTIMAL, iteration
        if is_stalled or iteration >= iteration_limit:
            return STALLED, iteration
        iteration += 1
        if position >= 0:
            inverse_row = get_pointer(node.inverse, position * width)
            sign = -1.0 if compute_dot(inverse_row, node.slacks, 0, width) > 0 else 1.0
            scale_floats(pivot_row, sign, inverse_row, width)
        else:
            scale_floats(pivot_row, 0.0, node.is_tight, width)
            for other in range(node.header[BASIC_COUNT]):
                factor = -get_entry(node, node.basics[other])[COLUMN + row]
                add_multiple(pivot_row, pivot_row, factor, node.inverse, other * width, width)
            pivot_row[row] = 1.0

        step, entering_index, entering_row = _run_ratio_test(node, workspace, cutoff - 1e-6)
        if entering_index < 0 and entering_row < 0:
            trial = workspace.trial_multipliers
            add_multiple(trial, node.multipliers, step, pivot_row, 0, width)
            if compute_dual_bound(node, workspace.weights, trial, False) < cutoff:
                return CUT_OFF, iteration
            is_stalled = True
            continue

        add_multiple(node.multipliers, node.multipliers, step, pivot_row, 0, width)
        for entry_index in range(node.header[ENTRY_COUNT]):
            entry = get_entry(node, entry_index)
            entry[PENALTY] += step * entry[PIVOT]
        if position >= 0:
            entry = get_entry(node, node.basics[position])
            entry[POSITION], entry[PENALTY] = -1.0, step if entry[IS_ALLOWED] else INELIGIBLE
        else:
            position, node.is_tight[row] = node.header[BASIC_COUNT], 1.0
        if entering_row >= 0:
            node.is_tight[entering_row] = 0.0
            node.multipliers[entering_row] = workspace.weights[entering_row]
        _update_basis(node, pivot_row, position, entering_index, entering_row)
