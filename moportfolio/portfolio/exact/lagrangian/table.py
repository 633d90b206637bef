"""One half of meet-in-the-middle: the subsets of the cheapest flips, indexed by limit usage.

A flip replaces the best option of a choice group by another, at a penalty. Groups are sorted by
their smallest penalty, a group's flips are adjacent, and its cheapest comes first.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import set_bit
from moportfolio.core.kernels import compile_callee, compile_inline

# Flips and states both start with PENALTY, and end with their change to each column.
PENALTY, TOTALS = 0, 5
VARIABLE, REPLACED_VARIABLE, NEXT_DISTINCT, GROUP_END = range(1, TOTALS)  # fields of a flip
KEY, PARENT, FLIP, RETIRED_AT = range(1, TOTALS)  # fields of a state
STATE, USAGE = 1, 2  # fields of `SubsetTable.cells`, after PENALTY; USAGE has one for each axis
COLUMN, MULTIPLIER, LOW, SHIFT, CELL_COUNT = range(5)  # fields of an axis
LEVEL_COUNT = 32
NOT_RETIRED = 2**62
_FILL_STEP_FACTOR = 16  # a table whose states merge is worth more steps than a traversal


class SubsetTable(NamedTuple):
    """Dynamic-programming states: each is its PARENT state with one more FLIP."""

    flips: np.ndarray  # (variable_count, TOTALS + column_count)
    states: np.ndarray  # (capacity, TOTALS + column_count)
    hash_factors: np.ndarray  # (column_count,) 0 where merging ignores the column
    slots: np.ndarray  # states by KEY, where a collision only loses a merge; then sort scratch
    parent_indices: np.ndarray  # (capacity,) the states that later flips can extend
    axes: np.ndarray  # (2, 5) the two limits with the largest multipliers
    cell_offsets: np.ndarray  # CSR offsets into `cells`
    cells: np.ndarray  # (capacity, 4) states by grid cell, then roughly by penalty
    subset_counts: np.ndarray  # float (variable_count + 1, LEVEL_COUNT), see `count_subsets`
    tie_difference_mask: np.ndarray  # (capacity, words) where merged subsets differ; or no words


@compile_callee
def count_subsets(table: SubsetTable, flip_count: int, bound_gap: int) -> None:
    """Estimate, on a histogram of penalties, how many subsets the flips from each index have.

    Of a run of equal flips, only the number taken matters.
    """
    counts, flips = table.subset_counts, table.flips
    for level in range(LEVEL_COUNT):
        counts[flip_count, level] = 1
    for flip in range(flip_count - 1, -1, -1):
        cost = int(flips[flip, PENALTY] / (bound_gap + 1) * (LEVEL_COUNT - 1) + 0.5)
        next_distinct, group_end = flips[flip, NEXT_DISTINCT], flips[flip, GROUP_END]
        for level in range(LEVEL_COUNT):
            with_flip = counts[group_end, level - cost] if level >= cost else 0.0
            counts[flip, level] = min(counts[next_distinct, level] + with_flip, 1e30)


@compile_inline
def _has_equal_totals(table: SubsetTable, first: int, second: int) -> bool:
    if table.states[first, KEY] != table.states[second, KEY]:
        return False
    for column in range(len(table.hash_factors)):
        differs = table.states[first, TOTALS + column] != table.states[second, TOTALS + column]
        if differs and table.hash_factors[column]:
            return False
    return True


@compile_callee
def _merge_tied_states(table: SubsetTable, state: int, other: int) -> None:
    """Let `state` stand for `other` too, with the larger usage of each ignored limit."""
    states, mask = table.states, table.tie_difference_mask[state]
    for word in range(len(mask)):
        mask[word] |= table.tie_difference_mask[other, word]
    for field in range(TOTALS, states.shape[1]):
        states[state, field] = max(states[state, field], states[other, field])
    while state != other:
        flip, other_flip = states[state, FLIP], states[other, FLIP]
        if flip != other_flip:
            set_bit(mask, table.flips[max(flip, other_flip), VARIABLE])
        state = states[state, PARENT] if flip >= other_flip else state
        other = states[other, PARENT] if other_flip >= flip else other


@compile_callee
def fill_table(
    table: SubsetTable,
    flip_count: int,
    bound_gap: int,
    step_limit: int,
    dominance_objective: int,
    stop: np.ndarray,
) -> tuple[int, int, int]:
    """Add the cheapest groups until the table outgrows the subsets of the other flips.

    Of subsets with equal hashed totals, only the best in `dominance_objective` stays.
    Return the number of flips added, the number of states, and the steps.
    """
    states, flips, masks = table.states, table.flips, table.tie_difference_mask
    column_count, word_count = len(table.hash_factors), masks.shape[1]
    max_size, counts = min(len(states), step_limit // 8), table.subset_counts[:, LEVEL_COUNT - 1]
    for field in range(TOTALS + column_count):
        states[0, field] = 0
    for word in range(word_count):
        masks[0, word] = 0
    states[0, RETIRED_AT], states[0, FLIP] = NOT_RETIRED, -1
    hash_bits = 4
    while 1 << hash_bits < min(4 * max_size, 8 * counts[0] ** 0.6, len(table.slots)):
        hash_bits += 1
    parents, parent_count = table.parent_indices, 1
    table.slots[0] = parents[0] = 0
    size, first, steps = 1, 0, 0
    while first < flip_count and 3 * size < counts[first]:
        end, first_new = flips[first, GROUP_END], size
        if size + parent_count * (end - first) > max_size:
            break
        if stop[0] or steps > _FILL_STEP_FACTOR * step_limit:
            break
        for flip in range(first, end):
            key, remaining_gap, kept_count = 0, bound_gap - flips[flip, PENALTY], 0
            for column in range(column_count):
                key += table.hash_factors[column] * flips[flip, TOTALS + column]
            steps += parent_count >> 2
            for parent in parents[:parent_count]:
                if states[parent, PENALTY] > remaining_gap or states[parent, RETIRED_AT] < first:
                    continue
                # No later flip is cheaper than a group's first, so that one filters the parents.
                if flip == first:
                    parents[kept_count] = parent
                    kept_count += 1
                steps += 3
                states[size, PENALTY] = states[parent, PENALTY] + flips[flip, PENALTY]
                states[size, KEY] = states[parent, KEY] + key
                states[size, PARENT], states[size, FLIP] = parent, flip
                states[size, RETIRED_AT] = NOT_RETIRED
                for field in range(TOTALS, TOTALS + column_count):
                    states[size, field] = states[parent, field] + flips[flip, field]
                for word in range(word_count):
                    masks[size, word] = masks[parent, word]
                slot = np.uint64(states[size, KEY]) >> np.uint64(64 - hash_bits)
                other = table.slots[slot]  # may be left over from another table, hence the checks
                if 0 <= other < size and _has_equal_totals(table, other, size):
                    field = TOTALS + dominance_objective
                    difference = states[size, field] - states[other, field]
                    if difference == 0 and word_count:
                        _merge_tied_states(table, size, other)
                    elif difference <= 0:
                        continue
                    states[other, RETIRED_AT] = first
                table.slots[slot] = size
                size += 1
            parent_count = kept_count if flip == first else parent_count
        for state in range(first_new, size):
            parents[parent_count] = state
            parent_count += 1
        first = end
    return first, size, steps


@compile_inline
def get_axis_usage(table: SubsetTable, row: np.ndarray, axis: int) -> int:
    """Return what a flip or state uses of an axis's limit, or 0 if the axis has no multiplier."""
    return row[TOTALS + table.axes[axis, COLUMN]] if table.axes[axis, MULTIPLIER] else 0


@compile_inline
def _get_cell_index(table: SubsetTable, state: np.ndarray) -> int:
    axes = table.axes
    row = (get_axis_usage(table, state, 0) - axes[0, LOW]) >> axes[0, SHIFT]
    column = (get_axis_usage(table, state, 1) - axes[1, LOW]) >> axes[1, SHIFT]
    return row * axes[1, CELL_COUNT] + column


@compile_callee
def index_table(table: SubsetTable, size: int, bound_gap: int) -> int:
    """Sort the states onto a grid over the axes; return how far penalties can be out of order."""
    states, axes, offsets = table.states, table.axes, table.cell_offsets
    for axis in range(2):
        low = high = 0
        for state in range(size):
            usage = get_axis_usage(table, states[state], axis)
            low, high = min(low, usage), max(high, usage)
        axes[axis, LOW], axes[axis, SHIFT], axes[axis, CELL_COUNT] = low, 0, high - low + 1
    while True:
        width = float(axes[0, MULTIPLIER]) * (1 << axes[0, SHIFT])
        height = float(axes[1, MULTIPLIER]) * (1 << axes[1, SHIFT])
        width = width if axes[0, CELL_COUNT] > 1 else np.inf
        height = height if axes[1, CELL_COUNT] > 1 else np.inf
        is_small = float(axes[0, CELL_COUNT]) * axes[1, CELL_COUNT] <= size
        if is_small and min(width, height) * 16 >= bound_gap:
            break
        axis = 0 if width <= height else 1
        axes[axis, SHIFT] += 1
        axes[axis, CELL_COUNT] = (axes[axis, CELL_COUNT] + 1) >> 1
    shift = 0
    while bound_gap >> shift >= LEVEL_COUNT:
        shift += 1
    # Two counting sorts: by penalty level into `slots`, then by cell.
    for level in range(LEVEL_COUNT + 1):
        offsets[level] = 0
    for state in range(size):
        offsets[(states[state, PENALTY] >> shift) + 1] += states[state, RETIRED_AT] == NOT_RETIRED
    for level in range(LEVEL_COUNT):
        offsets[level + 1] += offsets[level]
    live_count, by_level = offsets[LEVEL_COUNT], table.slots
    for state in range(size):
        if states[state, RETIRED_AT] == NOT_RETIRED:
            level = states[state, PENALTY] >> shift
            by_level[offsets[level]] = state
            offsets[level] += 1
    cell_count = axes[0, CELL_COUNT] * axes[1, CELL_COUNT]
    for cell in range(cell_count + 2):
        offsets[cell] = 0
    for state in range(size):
        offsets[_get_cell_index(table, states[state]) + 2] += (
            states[state, RETIRED_AT] == NOT_RETIRED
        )
    for cell in range(cell_count):
        offsets[cell + 2] += offsets[cell + 1]
    for state in by_level[:live_count]:
        cell = _get_cell_index(table, states[state]) + 1
        row = table.cells[offsets[cell]]
        offsets[cell] += 1
        row[PENALTY], row[STATE] = states[state, PENALTY], state
        for axis in range(2):
            row[USAGE + axis] = get_axis_usage(table, states[state], axis)
    return 1 << shift
