"""Selects what to branch on: a choice group, or the objective space."""

import numpy as np

from moportfolio.core.kernels import compile_inline
from moportfolio.core.simd import (
    LANE_COUNT,
    broadcast_value,
    get_pointer,
    load_vector,
    sum_lanes,
)
from moportfolio.portfolio.exact.lp.context import (
    BOUND_COUNT,
    Context,
)
from moportfolio.portfolio.exact.lp.reduction import is_above_ceilings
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
    context: Context, node: Node, workspace: Workspace, dual_bound: float, bound_gap: float
) -> tuple[int, float]:
    """Return an objective and a higher floor for it; -1 if the LP point is near a local bound.

    Each reachable bound votes for the objective in which the LP point falls furthest short of it.
    """
    objective_count, floors = context.model.objective_count, node.floors
    local_bounds = get_pointer(context.local_bounds, 0)
    # Both arrays are free between runs of the simplex.
    levels, votes = workspace.pivot_row, workspace.trial_multipliers
    for objective in range(objective_count):
        levels[objective], votes[objective] = np.inf, 0.0
    for index in range(context.counters[BOUND_COUNT]):
        if is_above_ceilings(node, load_vector(local_bounds, index * LANE_COUNT)):
            continue
        cost, total, largest, best = 0.0, 0.0, 0.0, 0
        for objective in range(objective_count):
            excess = max(context.local_bounds[index, objective] - floors[objective], 0.0)
            shortfall = max(excess - max(workspace.residuals[objective], 0.0), 0.0)
            shortfall *= node.multipliers[objective]
            cost, total = cost + excess * node.multipliers[objective], total + shortfall
            best, largest = objective if shortfall > largest else best, max(shortfall, largest)
        if cost <= dual_bound:
            if not total > _MIN_OBJECTIVE_BRANCH_DEPTH * bound_gap:
                return -1, 0.0
            levels[best] = min(levels[best], context.local_bounds[index, best])
            votes[best] += total
    best = 0
    for objective in range(objective_count):
        best = objective if votes[objective] > votes[best] else best
    return best if votes[best] > 0 else -1, levels[best]
