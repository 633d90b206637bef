"""One LP with its basis, stored in a contiguous block of floats so that a copy is a child node.

Each choice group has a *key* option, which is chosen unless an *entry* replaces it. An entry is
another option of the group; its column is that option's coefficients minus the key's. The rows are

    sum of column[entry] * x[entry] + s = slacks,   s >= 0,   x >= 0,   sum over a group of x <= 1.

Columns and slacks are integers times a power of two per row, so they are exact.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import (
    LANE_COUNT,
    Pointer,
    add_multiple,
    compute_dot,
    copy_floats,
    get_pointer,
    scale_floats,
)
from moportfolio.portfolio.relaxation.model import LinearModel

# Fields of `Node.header`. PARENT_DISTANCE is how many floats below on a stack the next node is.
ENTRY_COUNT, BASIC_COUNT, ROW_COUNT, PARENT_DISTANCE, DEPTH = range(5)
# Fields of an entry, which its column follows. POSITION is its index in the basis, or -1.
PENALTY, PIVOT, RATIO, VARIABLE, KEY, GROUP, POSITION, IS_ALLOWED = range(8)
COLUMN = LANE_COUNT
INELIGIBLE = 1e30  # the PENALTY of an entry that may not enter the basis
_ROWS_OFFSET, _ROW_ARRAY_COUNT = 3 * LANE_COUNT, 5


class Node(NamedTuple):
    """Pointers into one node. Row arrays have `width` elements."""

    header: Pointer  # int64
    floors: Pointer  # (objective_count,) the scaled lower bound of each objective
    ceilings: Pointer  # local bounds with a component above these are left to other nodes
    slacks: Pointer
    multipliers: Pointer  # an objective row's includes the objective's weight
    is_tight: Pointer  # 1 where the row's slack variable is nonbasic
    magnitudes: Pointer  # bounds the absolute terms of each row, for the rounding error
    basics: Pointer  # int64, (basic_count,) entry indices
    bits: Pointer  # int64: the key of each group, and the options that are fixed
    entries: Pointer  # (entry_count, stride); the entries of a group are adjacent
    inverse: Pointer  # (basic_count, width) the basis inverse without the rows of slack variables
    width: int
    stride: int


class Arena(NamedTuple):
    """Memory for nodes of one width, as two views of the same buffer."""

    floats: np.ndarray
    integers: np.ndarray
    width: int
    entries_offset: int


def create_arena(model: LinearModel, width: int, size: int) -> Arena:
    """Allocate `size` floats, aligned to a cache line."""
    memory = np.empty(size + LANE_COUNT)
    floats = memory[-memory.ctypes.data // 8 % LANE_COUNT :][:size]
    return Arena(floats, floats.view(np.int64), width, _compute_entries_offset(model, width))


def compute_max_node_size(model: LinearModel, width: int, entry_count: int) -> int:
    """Return the floats that a node with `entry_count` entries can grow to."""
    return _compute_entries_offset(model, width) + entry_count * (width + COLUMN) + width * width


def _compute_entries_offset(model: LinearModel, width: int) -> int:
    bits_size = (model.null_variable // (64 * LANE_COUNT) + 1) * LANE_COUNT
    return _ROWS_OFFSET + _ROW_ARRAY_COUNT * width + bits_size


@compile_inline
def open_node(arena: Arena, offset: int) -> Node:
    """Return the node at `offset`. Open it again after its entry count changes."""
    width, stride = arena.width, arena.width + COLUMN
    header, rows = get_pointer(arena.integers, offset), offset + _ROWS_OFFSET
    entries = offset + arena.entries_offset
    return Node(
        header,
        get_pointer(arena.floats, offset + LANE_COUNT),
        get_pointer(arena.floats, offset + 2 * LANE_COUNT),
        get_pointer(arena.floats, rows),
        get_pointer(arena.floats, rows + width),
        get_pointer(arena.floats, rows + 2 * width),
        get_pointer(arena.floats, rows + 3 * width),
        get_pointer(arena.integers, rows + 4 * width),
        get_pointer(arena.integers, rows + 5 * width),
        get_pointer(arena.floats, entries),
        get_pointer(arena.floats, entries + header[ENTRY_COUNT] * stride),
        width,
        stride,
    )


@compile_inline
def get_bits_offset(arena: Arena) -> int:
    """Return where `Node.bits` starts within a node, for callers that need it as an array."""
    return _ROWS_OFFSET + _ROW_ARRAY_COUNT * arena.width


@compile_inline
def get_node_size(arena: Arena, node: Node) -> int:
    """Return the floats that the node occupies."""
    entries_size = node.header[ENTRY_COUNT] * node.stride
    return arena.entries_offset + entries_size + node.header[BASIC_COUNT] * node.width


@compile_inline
def get_entry(node: Node, entry_index: int) -> Pointer:
    """Return a pointer to the fields of an entry."""
    return get_pointer(node.entries, entry_index * node.stride)


@compile_inline
def find_group_range(node: Node, entry_index: int) -> tuple[int, int]:
    """Return the first entry of the group of `entry_index`, and the one after its last."""
    group, first, end = get_entry(node, entry_index)[GROUP], entry_index, entry_index + 1
    while first > 0 and get_entry(node, first - 1)[GROUP] == group:
        first -= 1
    while end < node.header[ENTRY_COUNT] and get_entry(node, end)[GROUP] == group:
        end += 1
    return first, end


@compile_inline
def forbid_entry(entry: Pointer) -> None:
    """Fix the entry at 0. If it is basic, the next dual simplex run drives it out."""
    entry[IS_ALLOWED], entry[PENALTY] = 0.0, INELIGIBLE


@compile_callee
def exchange_key(node: Node, entry_index: int, first: int, end: int) -> None:
    """Make an entry the key of its group, entries `first` to `end`; the old key takes its index.

    For a basic entry this describes the same basis. Otherwise no entry of the group may be basic.
    """
    entry, width = get_entry(node, entry_index), node.width
    variable, key, position = entry[VARIABLE], entry[KEY], int(entry[POSITION])
    penalty = entry[PENALTY] if position < 0 else 0.0
    node.bits[int(variable) >> 6] ^= 1 << (int(variable) & 63)
    node.bits[int(key) >> 6] ^= 1 << (int(key) & 63)
    add_multiple(node.slacks, node.slacks, -1.0, entry, COLUMN, width)
    inverse_row = get_pointer(node.inverse, max(position, 0) * width)
    for other_index in range(first, end):
        other = get_entry(node, other_index)
        other[KEY] = variable
        if other_index != entry_index:
            column = get_pointer(other, COLUMN)
            add_multiple(column, column, -1.0, entry, COLUMN, width)
            other[PENALTY] -= penalty
            other[PIVOT] -= entry[PIVOT]
            if other[POSITION] >= 0:
                offset = int(other[POSITION]) * width
                add_multiple(inverse_row, inverse_row, 1.0, node.inverse, offset, width)
    scale_floats(get_pointer(entry, COLUMN), -1.0, get_pointer(entry, COLUMN), width)
    entry[VARIABLE], entry[PIVOT] = key, -entry[PIVOT]
    if position >= 0:
        scale_floats(inverse_row, -1.0, inverse_row, width)
    else:
        entry[PENALTY] = -penalty


@compile_callee
def build_node(
    model: LinearModel, arena: Arena, offset: int, bits: np.ndarray, free_groups: np.ndarray
) -> None:
    """Write a node in which all groups but `free_groups` are fixed as in `bits`.

    `bits` may omit trailing zeros. A free group's key is its option there, else its first.
    The node has no valid basis until `reset_basis` is called.
    """
    for index in range(arena.entries_offset):
        arena.integers[offset + index] = 0
    node, model_width = open_node(arena, offset), model.columns.shape[1]
    for word in range(len(bits)):
        node.bits[word] = bits[word]
    entry_count = 0
    for group in free_groups:
        first, end = model.group_offsets[group], model.group_offsets[group + 1]
        key = model.options[first]
        for variable in model.options[first + 1 : end]:
            key = variable if (node.bits[variable >> 6] >> (variable & 63)) & 1 else key
        node.bits[key >> 6] |= 1 << (key & 63)
        for variable in model.options[first:end]:
            if variable != key:
                entry = get_entry(node, entry_count)
                entry_count += 1
                entry[PIVOT], entry[VARIABLE], entry[KEY] = 0.0, variable, key
                entry[GROUP], entry[IS_ALLOWED] = group, 1.0
                source = get_pointer(model.columns, variable * model_width)
                column = get_pointer(entry, COLUMN)
                add_multiple(column, source, -1.0, model.columns, key * model_width, model_width)
                for row in range(model_width, node.width):
                    column[row] = 0.0
    copy_floats(node.slacks, model.right_hand_sides, model_width)
    copy_floats(node.magnitudes, model.magnitudes, model_width)
    for variable in range(model.null_variable):
        factor = -float((node.bits[variable >> 6] >> (variable & 63)) & 1)
        source_offset = variable * model_width
        add_multiple(node.slacks, node.slacks, factor, model.columns, source_offset, model_width)
    for lane in range(LANE_COUNT):
        node.ceilings[lane] = np.inf
    for objective in range(model.objective_count):
        node.floors[objective] = -model.right_hand_sides[objective]
    node.header[ENTRY_COUNT], node.header[ROW_COUNT] = entry_count, model.row_count
    node.header[PARENT_DISTANCE] = 1


@compile_callee
def reset_basis(node: Node, weights: Pointer) -> None:
    """Start from the slack basis, with the best option under the row `weights` as each key."""
    node.header[BASIC_COUNT] = 0
    for row in range(node.width):
        node.multipliers[row], node.is_tight[row] = weights[row], 0.0
    first = 0
    while first < node.header[ENTRY_COUNT]:
        end = find_group_range(node, first)[1]
        best_index, best_penalty = -1, 0.0
        for entry_index in range(first, end):
            entry = get_entry(node, entry_index)
            entry[POSITION] = -1.0
            penalty = compute_dot(weights, entry, COLUMN, node.width)
            entry[PENALTY] = penalty if entry[IS_ALLOWED] else INELIGIBLE
            if entry[PENALTY] < best_penalty:
                best_index, best_penalty = entry_index, entry[PENALTY]
        if best_index >= 0:
            exchange_key(node, best_index, first, end)
        first = end
