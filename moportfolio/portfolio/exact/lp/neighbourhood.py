"""The search kernel: resumes a stack of nodes, then searches large neighbourhoods."""

import numpy as np

from moportfolio.core.bitsets import has_bit, set_bit
from moportfolio.core.kernels import compile_callee, compile_kernel
from moportfolio.core.ranking import draw_uniform, select_top_k
from moportfolio.core.simd import LANE_COUNT, get_pointer
from moportfolio.portfolio.exact.lp.branching import run_branch_and_bound
from moportfolio.portfolio.exact.lp.context import (
    BOUND_COUNT,
    NODE_COUNT,
    TOP_OFFSET,
    WORK,
    Context,
    Neighbourhoods,
)
from moportfolio.portfolio.relaxation.model import LinearModel
from moportfolio.portfolio.relaxation.node import build_node, open_node, reset_basis

NEIGHBOUR_BOUND_COUNT = 8
_NO_LIMIT = 2**62


@compile_callee
def _select_free_groups(model: LinearModel, batch: Neighbourhoods, index: int) -> int:
    """Fill `batch.free_groups` and `batch.full_bits`, and return the number of free groups.

    A group is drawn with a probability that falls with the reduced cost of changing it.
    """
    bits, scores, free_groups = batch.full_bits, batch.scores, batch.free_groups
    for word in range(len(bits)):
        bits[word] = batch.bits[index, word] if word < batch.bits.shape[1] else 0
    row = batch.scalarization_indices[index]
    first_auxiliary = len(model.group_offsets) - 1 - (model.null_variable - model.first_product)
    for group in range(first_auxiliary):
        first, end = model.group_offsets[group], model.group_offsets[group + 1]
        penalty = np.inf
        for variable in model.options[first:end]:
            if variable == model.null_variable:
                continue
            if not has_bit(bits, variable):
                penalty = min(penalty, batch.penalties[row, variable])
            elif model.options[first] == model.null_variable:
                penalty = min(penalty, batch.null_penalties[row, variable])
        scores[group] = -(penalty + batch.penalty_offsets[row]) * draw_uniform(batch.random_state)
    count = select_top_k(scores[:first_auxiliary], -np.inf, free_groups[: batch.free_count])
    for group in free_groups[:count]:
        scores[group] = 1.0
    for variable in range(model.first_product, model.null_variable):
        is_free = variable >= model.first_continuous
        if not is_free:
            left, right = model.link_ends[variable - model.first_product]
            is_left_free = scores[model.variable_groups[left]] > 0
            is_right_free = scores[model.variable_groups[right]] > 0
            is_free = is_left_free and (is_right_free or has_bit(bits, right))
            is_free |= is_right_free and has_bit(bits, left)
            if has_bit(bits, left) and has_bit(bits, right):
                set_bit(bits, variable)
        if is_free:
            free_groups[count] = model.variable_groups[variable]
            count += 1
    return count


@compile_callee
def _select_local_bounds(batch: Neighbourhoods, index: int, selected: np.ndarray) -> int:
    """Copy the local bounds that the solution is closest to reaching; return their number."""
    for row in range(len(batch.local_bounds)):
        shortfall = 0.0
        for objective in range(batch.weights.shape[1]):
            shortfall += max(batch.local_bounds[row, objective] - batch.points[index, objective], 0)
        batch.scores[row] = -shortfall
    rows = batch.free_groups[:NEIGHBOUR_BOUND_COUNT]
    count = select_top_k(batch.scores[: len(batch.local_bounds)], -np.inf, rows)
    for position in range(count):
        for lane in range(LANE_COUNT):
            selected[position, lane] = batch.local_bounds[rows[position], lane]
    return count


@compile_kernel
def search_nodes(context: Context, batch: Neighbourhoods, work_limit: int) -> None:
    """Continue the stack in `context` up to `work_limit`, then search each neighbourhood."""
    model, counters, arena = context.model, context.counters, context.arena
    for index in range(-1, len(batch.bits)):
        node_limit = _NO_LIMIT
        if index >= 0:
            if counters[WORK] >= work_limit or context.stop[0]:
                break
            for objective in range(model.objective_count):
                weight = batch.weights[batch.scalarization_indices[index], objective]
                context.workspace_memory[objective] = weight
            counters[BOUND_COUNT] = _select_local_bounds(batch, index, context.local_bounds)
            if counters[BOUND_COUNT] == 0:
                counters[BOUND_COUNT], context.min_weighted_sum[0] = 1, -1e200
                for lane in range(LANE_COUNT):
                    context.local_bounds[0, lane] = -np.inf
            free_count = _select_free_groups(model, batch, index)
            build_node(model, arena, 0, batch.full_bits, batch.free_groups[:free_count])
            reset_basis(open_node(arena, 0), get_pointer(context.workspace_memory, 0))
            counters[WORK] += (model.columns.size >> 4) + len(batch.local_bounds) + 100
            counters[TOP_OFFSET], node_limit = 0, counters[NODE_COUNT] + batch.node_limit
        run_branch_and_bound(context, work_limit, node_limit)
