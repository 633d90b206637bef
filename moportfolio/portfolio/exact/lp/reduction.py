"""Removes the options and local bounds that a node rules out."""

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import (
    LANE_COUNT,
    Pointer,
    Vector,
    broadcast_value,
    copy_floats,
    get_pointer,
    is_any_greater,
    load_vector,
    select_maximum,
    select_minimum,
    store_vector,
    sum_lanes,
)
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    ENTRY_COUNT,
    GROUP,
    IS_ALLOWED,
    PENALTY,
    POSITION,
    ROW_COUNT,
    Node,
    exchange_key,
    find_group_range,
    forbid_entry,
    get_entry,
)


@compile_inline
def is_above_ceilings(node: Node, bound: Vector) -> bool:
    """Return whether another node covers every solution that reaches the local `bound`."""
    return is_any_greater(bound, load_vector(node.ceilings, 0))


@compile_inline
def compute_cutoff(node: Node, weights: Pointer, local_bounds: Pointer, bound_count: int) -> float:
    """Return the smallest weighted excess over the floors that reaches one of `local_bounds`."""
    floors, factors, cutoff = load_vector(node.floors, 0), load_vector(weights, 0), np.inf
    for index in range(bound_count):
        bound = load_vector(local_bounds, index * LANE_COUNT)
        cost = sum_lanes(factors * (select_maximum(bound, floors) - floors))
        cutoff = cutoff if is_above_ceilings(node, bound) else min(cutoff, cost)
    return cutoff


@compile_inline
def raise_floors(
    node: Node, residuals: Pointer, local_bounds: Pointer, bound_count: int, dual_bound: float
) -> tuple[float, bool]:
    """Raise the floors to the minimum of the local bounds that `dual_bound` leaves reachable.

    Return the bound gap, which is negative if none is, and whether the LP solution is cut off.
    """
    floors, multipliers = load_vector(node.floors, 0), load_vector(node.multipliers, 0)
    increase, threshold = broadcast_value(np.inf), np.inf
    for index in range(bound_count):
        bound = load_vector(local_bounds, index * LANE_COUNT)
        excess = select_maximum(bound, floors) - floors
        cost = sum_lanes(multipliers * excess)
        if not (cost > dual_bound or is_above_ceilings(node, bound)):
            increase, threshold = select_minimum(increase, excess), min(threshold, cost)
    if not is_any_greater(broadcast_value(np.inf), increase):
        return -1.0, False
    store_vector(node.floors, 0, floors + increase)
    store_vector(node.slacks, 0, load_vector(node.slacks, 0) - increase)
    slack = select_maximum(load_vector(residuals, 0), broadcast_value(0.0)) + broadcast_value(1e-7)
    return dual_bound - threshold, is_any_greater(increase, slack)


@compile_inline
def remove_entries(
    node: Node, bound_gap: float, choice_group_count: int, binary_group_count: int
) -> int:
    """Drop the nonbasic entries that are forbidden, or whose reduced cost exceeds `bound_gap`.

    Groups are numbered: choice groups, then products, which are also binary, then convex terms.
    Return the number of allowed entries in choice groups. Open the node again afterwards.
    """
    kept_count = allowed_count = 0
    for entry_index in range(node.header[ENTRY_COUNT]):
        entry = get_entry(node, entry_index)
        if entry[POSITION] >= 0:
            node.basics[int(entry[POSITION])] = kept_count
        elif not entry[IS_ALLOWED] or (
            entry[PENALTY] > bound_gap and entry[GROUP] < binary_group_count
        ):
            continue
        allowed_count += entry[GROUP] < choice_group_count and entry[IS_ALLOWED] != 0
        if kept_count < entry_index:
            copy_floats(get_entry(node, kept_count), entry, node.stride)
        kept_count += 1
    if kept_count < node.header[ENTRY_COUNT]:
        node.header[ENTRY_COUNT] = kept_count
        inverse_size = node.header[BASIC_COUNT] * node.width
        copy_floats(get_pointer(node.entries, kept_count * node.stride), node.inverse, inverse_size)
    return allowed_count


@compile_callee
def forbid_key(node: Node, first: int, end: int) -> bool:
    """Exclude the key of the group with entries `first` to `end`; False if no option remains.

    The key stays allowed if the group's only basic entries are forbidden, which is merely weaker.
    """
    best_index, best_penalty, has_basic_entry = -1, np.inf, False
    for entry_index in range(first, end):
        entry = get_entry(node, entry_index)
        has_basic_entry |= entry[POSITION] >= 0
        penalty = -np.inf if entry[POSITION] >= 0 else entry[PENALTY]
        if entry[IS_ALLOWED] and (best_index < 0 or penalty < best_penalty):
            best_index, best_penalty = entry_index, penalty
    if best_index < 0:
        return False
    if get_entry(node, best_index)[POSITION] >= 0 or not has_basic_entry:
        exchange_key(node, best_index, first, end)
        forbid_entry(get_entry(node, best_index))
    return True


@compile_callee
def propagate_rows(node: Node, binary_group_count: int) -> bool:
    """Forbid each option that violates a row even if all other groups use the least of that row.

    Return False if no solution remains. The arithmetic is exact.
    """
    entry_count, zero = node.header[ENTRY_COUNT], broadcast_value(0.0)
    for first_row in range(0, node.header[ROW_COUNT], LANE_COUNT):
        offset, group = COLUMN + first_row, -1.0
        slack, low, high, max_span = load_vector(node.slacks, first_row), zero, zero, zero
        for entry_index in range(entry_count):
            entry = get_entry(node, entry_index)
            # Multiplying by 0 or 1 starts a new group without a branch.
            is_same = broadcast_value(1.0 if entry[GROUP] == group else 0.0)
            column = load_vector(entry, offset) * broadcast_value(entry[IS_ALLOWED])
            slack = slack - (low - low * is_same)
            low = select_minimum(low * is_same, column)
            high = select_maximum(high * is_same, column)
            max_span, group = select_maximum(max_span, high - low), entry[GROUP]
        slack = slack - low
        if is_any_greater(zero, slack):
            return False
        first = 0 if is_any_greater(max_span, slack) else entry_count
        while first < entry_count and get_entry(node, first)[GROUP] < binary_group_count:
            end, low = find_group_range(node, first)[1], zero
            for entry_index in range(first, end):
                entry = get_entry(node, entry_index)
                column = load_vector(entry, offset) * broadcast_value(entry[IS_ALLOWED])
                low = select_minimum(low, column)
            for entry_index in range(first, end):
                entry = get_entry(node, entry_index)
                if is_any_greater(load_vector(entry, offset), slack + low):
                    forbid_entry(entry)
            if is_any_greater(zero, slack + low) and not forbid_key(node, first, end):
                return False
            first = end
    return True
