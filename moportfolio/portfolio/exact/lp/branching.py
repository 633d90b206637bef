"""Depth-first branch-and-bound over a stack of LP nodes."""

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import (
    LANE_COUNT,
    compute_dot,
    copy_floats,
    get_pointer,
)
from moportfolio.portfolio.exact.lp.context import (
    BOUND_COUNT,
    IS_OVERFLOW,
    NODE_COUNT,
    TOP_OFFSET,
    WORK,
    Context,
)
from moportfolio.portfolio.exact.lp.reduction import (
    compute_cutoff,
    forbid_key,
    propagate_rows,
    raise_floors,
    remove_entries,
)
from moportfolio.portfolio.exact.lp.selection import (
    INTEGRALITY_TOLERANCE,
    find_objective_branch,
    select_branching_entry,
)
from moportfolio.portfolio.exact.lp.solutions import offer_solution
from moportfolio.portfolio.pareto.dominance import USED
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    DEPTH,
    ENTRY_COUNT,
    IS_ALLOWED,
    PARENT_DISTANCE,
    Node,
    exchange_key,
    find_group_range,
    forbid_entry,
    get_bits_offset,
    get_entry,
    get_node_size,
    open_node,
)
from moportfolio.portfolio.relaxation.separation import separate_cuts, separate_sparse_rows
from moportfolio.portfolio.relaxation.simplex import (
    CUT_OFF,
    Workspace,
    compute_dual_bound,
    open_workspace,
    run_dual_simplex,
)

_MAX_NODE_ROUNDS, _MAX_CUT_ROUNDS = 8, 3
_MIN_CUT_VIOLATION = 0.03  # of the bound gap


@compile_inline
def _is_integral(node: Node, workspace: Workspace, choice_group_count: int) -> bool:
    """Return whether the LP solution is integral, and if so make it the keys."""
    for position in range(node.header[BASIC_COUNT]):
        distance = min(abs(workspace.values[position]), abs(1 - workspace.values[position]))
        is_choice = workspace.basic_groups[position] < choice_group_count
        if is_choice and not distance < INTEGRALITY_TOLERANCE:
            return False
    for position in range(node.header[BASIC_COUNT]):
        entry_index = node.basics[position]
        is_choice = workspace.basic_groups[position] < choice_group_count
        if (
            is_choice
            and workspace.values[position] > 0.5
            and get_entry(node, entry_index)[IS_ALLOWED]
        ):
            first, end = find_group_range(node, entry_index)
            exchange_key(node, entry_index, first, end)
            workspace.values[position] = 0.0
    return True


@compile_inline
def _bound_node(
    context: Context, workspace: Workspace, offset: int, choice_group_count: int
) -> tuple[float, float]:
    """Solve and reduce a node. Return its dual bound and bound gap, negative if it is pruned."""
    arena, model, counters = context.arena, context.model, context.counters
    local_bounds, key_bits = (
        get_pointer(context.local_bounds, 0),
        arena.integers[offset + get_bits_offset(arena) :],
    )
    node, dual_bound, bound_gap = open_node(arena, offset), 0.0, 0.0
    binary_group_count = choice_group_count + len(model.link_ends)
    if not propagate_rows(node, binary_group_count):
        counters[WORK] += node.header[ENTRY_COUNT]
        return 0.0, -1.0
    for round_index in range(_MAX_NODE_ROUNDS):
        min_excess = context.min_weighted_sum[0] - compute_dot(
            workspace.weights, node.floors, 0, LANE_COUNT
        )
        cutoff = compute_cutoff(node, workspace.weights, local_bounds, counters[BOUND_COUNT])
        if cutoff == np.inf:
            return 0.0, -1.0
        status, iteration_count = run_dual_simplex(
            node, workspace, max(cutoff, min_excess), 20 + 4 * node.width
        )
        size = (node.header[ENTRY_COUNT] + 2 * node.header[BASIC_COUNT] + 8) * node.stride
        counters[WORK] += ((3 + iteration_count) * size >> 5) + (counters[BOUND_COUNT] >> 1)
        if status == CUT_OFF:
            return 0.0, -1.0
        dual_bound = compute_dual_bound(node, workspace.weights, node.multipliers, True)
        bound_gap, is_changed = raise_floors(
            node, workspace.residuals, local_bounds, counters[BOUND_COUNT], dual_bound
        )
        bound_gap = min(bound_gap, dual_bound - min_excess)
        if bound_gap < 0:
            return 0.0, -1.0
        if remove_entries(node, bound_gap, choice_group_count, binary_group_count) == 0:
            offer_solution(context, key_bits)
            return 0.0, -1.0
        node = open_node(arena, offset)
        if round_index == _MAX_NODE_ROUNDS - 1:
            break
        if not is_changed and len(model.sparse_bounds):
            counters[WORK] += (len(model.sparse_bounds) >> 1) + 2 * node.header[BASIC_COUNT]
            is_changed = separate_sparse_rows(model, node, workspace, context.separation)[0] > 0
        if not is_changed and len(model.terms.columns) and round_index < _MAX_CUT_ROUNDS:
            min_violation = _MIN_CUT_VIOLATION * bound_gap + 1e-4
            cut_count, _ = separate_cuts(
                model, node, workspace, context.separation, key_bits, min_violation
            )
            vector_count = 40 * len(model.terms.columns) + cut_count * node.header[ENTRY_COUNT]
            counters[WORK] += vector_count * len(context.separation.term_state.trial_cells) >> 6
            is_changed = cut_count > 0
        if not is_changed and _is_integral(node, workspace, choice_group_count):
            counters[WORK] += 20
            is_changed = offer_solution(context, key_bits)
        if not is_changed:
            break
    return dual_bound, bound_gap


@compile_callee
def run_branch_and_bound(context: Context, work_limit: int, node_limit: int) -> None:
    """Process nodes until the stack is empty, a limit is reached, or memory is full."""
    arena, model, counters = context.arena, context.model, context.counters
    workspace = open_workspace(context.workspace_memory, arena.width)
    choice_group_count = (
        len(model.group_offsets) - 1 - len(model.terms.columns) - len(model.link_ends)
    )
    slot_limit = len(context.new_solutions.points) - _MAX_NODE_ROUNDS
    while (
        counters[TOP_OFFSET] >= 0
        and counters[WORK] < work_limit
        and counters[NODE_COUNT] < node_limit
        and context.new_solutions.sizes[USED] <= slot_limit
        and not context.stop[0]
    ):
        offset = counters[TOP_OFFSET]
        counters[NODE_COUNT] += 1
        dual_bound, bound_gap = _bound_node(context, workspace, offset, choice_group_count)
        node = open_node(arena, offset)
        if bound_gap < 0:
            counters[TOP_OFFSET] = offset - node.header[PARENT_DISTANCE]
            continue
        size = get_node_size(arena, node)
        if offset + 2 * size + arena.width * arena.width > len(arena.floats):
            counters[IS_OVERFLOW] = 1
            return
        objective, floor = find_objective_branch(context, node, workspace, dual_bound, bound_gap)
        is_variable_branch = objective < 0
        first, end, is_key_first = 0, 0, True
        if is_variable_branch:
            index, is_key_first = select_branching_entry(model, node, workspace, choice_group_count)
            first, end = find_group_range(node, index)
        # The copy is searched first, and the node itself becomes the second child.
        node.header[DEPTH] += 1
        copy_floats(
            get_pointer(arena.floats, offset + size), get_pointer(arena.floats, offset), size
        )
        child = open_node(arena, offset + size)
        child.header[PARENT_DISTANCE], counters[TOP_OFFSET] = size, offset + size
        if is_variable_branch:
            for entry_index in range(first, end):
                forbid_entry(get_entry(child if is_key_first else node, entry_index))
            forbid_key(node if is_key_first else child, first, end)
        else:
            child.slacks[objective] -= floor - child.floors[objective]
            child.floors[objective] = floor
            node.ceilings[objective] = floor - model.row_scales[objective]
