"""Selects what to branch on: a choice group, or the objective space."""

import numpy as np

from moportfolio.core.kernels import compile_inline
from moportfolio.core.simd import (
    LANE_COUNT,
    broadcast_value,
    load_vector,
    sum_lanes,
)
from moportfolio.portfolio.exact.lp.context import (
    BOUND_COUNT,
    Context,
)
from moportfolio.portfolio.relaxation.model import LinearModel
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    ENTRY_COUNT,
    GROUP,
    IS_ALLOWED,
    KEY,
    PENALTY,
    VARIABLE,
    Node,
    exchange_key,
    find_group_range,
    get_entry,
    reset_basis,
)
from moportfolio.portfolio.relaxation.simplex import (
    Workspace,
)

INTEGRALITY_TOLERANCE = 1e-6
_MIN_OBJECTIVE_BRANCH_DEPTH = 0.005  # of the bound gap
# In the size of a column, a row counts 1 if it is tight, plus these for its multiplier and always.
_MULTIPLIER_WEIGHT, _BASE_WEIGHT = 5.0, 0.3
_IN_OR_OUT_PRIORITY = 16.0


@compile_inline
def select_branching_entry(
    model: LinearModel, node: Node, workspace: Workspace, choice_group_count: int
) -> tuple[int, bool]:
    """Return an entry whose group's key is to be branched on, and whether the LP favours that key.

    The fractional entry with the largest column gave smaller trees than pseudocosts did. In a
    group of several options, "none" is decided before the choice among them.
    """
    basic_count, values = node.header[BASIC_COUNT], workspace.values
    best_index, best_score, is_exchange, is_preferred = -1, -1.0, False, True
    for position in range(basic_count):
        entry, value = get_entry(node, node.basics[position]), values[position]
        if not (entry[GROUP] < choice_group_count and entry[IS_ALLOWED]):
            continue
        key_value, total, group = 1.0, broadcast_value(0.0), int(entry[GROUP])
        for other in range(basic_count):
            key_value -= values[other] if workspace.basic_groups[other] == entry[GROUP] else 0.0
        for row in range(0, node.width, LANE_COUNT):
            column, multipliers = (
                load_vector(entry, COLUMN + row),
                load_vector(node.multipliers, row),
            )
            weights = multipliers * multipliers * broadcast_value(_MULTIPLIER_WEIGHT)
            weights = weights + load_vector(node.is_tight, row) + broadcast_value(_BASE_WEIGHT)
            total = total + column * column * weights
        is_fractional = INTEGRALITY_TOLERANCE < value < 1 - INTEGRALITY_TOLERANCE
        score, is_new_key = sum_lanes(total) * (1.0 if is_fractional else 1e-12), value > key_value
        has_options = model.group_offsets[group + 1] - model.group_offsets[group] > 2
        if has_options and max(entry[VARIABLE], entry[KEY]) == model.null_variable:
            score, is_new_key = _IN_OR_OUT_PRIORITY * score, entry[VARIABLE] == model.null_variable
        if score > best_score:
            best_index, best_score, is_exchange = node.basics[position], score, is_new_key
            is_preferred = (value if is_new_key else key_value) >= min(0.5, max(value, key_value))
    if best_index >= 0:
        if is_exchange:
            first, end = find_group_range(node, best_index)
            exchange_key(node, best_index, first, end)
        return best_index, is_preferred
    for entry_index in range(node.header[ENTRY_COUNT]):
        entry = get_entry(node, entry_index)
        is_candidate = entry[GROUP] < choice_group_count and entry[IS_ALLOWED] != 0
        if is_candidate and (best_index < 0 or entry[PENALTY] > best_score):
            best_index, best_score = entry_index, entry[PENALTY]
    for position in range(basic_count):
        if workspace.basic_groups[position] == get_entry(node, best_index)[GROUP]:
            reset_basis(node, workspace.weights)  # A forbidden basic entry blocks `forbid_key`.
            break
    return best_index, True


@compile_inline
def find_objective_branch(
    context: Context, node: Node, workspace: Workspace, bound_gap: float
) -> tuple[float, float]:
    """Return a higher floor for each of two objectives, such that every local bound meets one.

    A floor is infinite unless the LP point lies below all local bounds, between two of them.
    """
    first = node.floors[0] + max(workspace.residuals[0], 0.0)
    second = node.floors[1] + max(workspace.residuals[1], 0.0)
    first_floor = second_floor = np.inf
    for index in range(context.counters[BOUND_COUNT]):
        first_bound, second_bound = context.local_bounds[index, 0], context.local_bounds[index, 1]
        first_shortfall = max(first_bound - first, 0.0) * node.multipliers[0]
        second_shortfall = max(second_bound - second, 0.0) * node.multipliers[1]
        if not first_shortfall + second_shortfall > _MIN_OBJECTIVE_BRANCH_DEPTH * bound_gap:
            return np.inf, np.inf
        if first_shortfall > second_shortfall:
            first_floor = min(first_floor, first_bound)
        else:
            second_floor = min(second_floor, second_bound)
    return first_floor, second_floor
