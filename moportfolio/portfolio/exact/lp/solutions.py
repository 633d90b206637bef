"""Evaluates integer solutions exactly, and narrows the search by each new point."""

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import LANE_COUNT
from moportfolio.portfolio.exact.lp.context import BOUND_COUNT, Context
from moportfolio.portfolio.formulation.convex_terms import add_terms
from moportfolio.portfolio.formulation.problem import is_within_limits
from moportfolio.portfolio.formulation.state import load_solution
from moportfolio.portfolio.pareto.dominance import (
    add_point,
    find_weakly_dominating_index,
    is_stored_at,
    is_weakly_dominated,
)


@compile_inline
def _split_local_bounds(context: Context) -> None:
    """Replace each local bound that the shifted point reaches by its copies above the point."""
    bounds, objective_count = context.local_bounds, context.model.objective_count
    count, point = context.counters[BOUND_COUNT], bounds[-1]
    for objective in range(objective_count):
        total = context.totals[objective] + context.shift[objective] + 1
        point[objective] = total * context.model.row_scales[objective]
    for index in range(count - 1, -1, -1):
        is_reached = count + objective_count < len(bounds)  # An unsplit bound only prunes less.
        for objective in range(objective_count):
            is_reached &= bounds[index, objective] < point[objective]
        if is_reached:
            for raised in range(objective_count):
                for lane in range(LANE_COUNT):
                    bounds[count, lane] = point[lane] if lane == raised else bounds[index, lane]
                count += 1
            count -= 1
            for lane in range(LANE_COUNT):
                bounds[index, lane] = bounds[count, lane]
    for index in range(count - 1, -1, -1):
        for other in range(count):
            is_redundant = other != index
            for objective in range(objective_count):
                is_redundant &= bounds[other, objective] <= bounds[index, objective]
            if is_redundant:
                count -= 1
                for lane in range(LANE_COUNT):
                    bounds[index, lane] = bounds[count, lane]
                break
    context.counters[BOUND_COUNT] = count


@compile_callee
def offer_solution(context: Context, bits: np.ndarray) -> bool:
    """Store the solution if it is feasible and new. Return whether that narrows the search."""
    problem, state, totals = context.problem, context.state, context.totals
    load_solution(problem, state, bits)
    if state.sparse_slacks[-1]:
        return False
    for column in range(len(totals)):
        totals[column] = state.totals[column]
    add_terms(context.model.terms, context.separation.term_state, bits, totals)
    if not is_within_limits(problem, totals):
        return False
    slot = find_weakly_dominating_index(context.known, totals)
    if context.tie_difference_mask.shape[1]:
        if slot >= 0 and is_stored_at(context.known, slot, totals):
            for word in range(len(state.bits)):
                difference = state.bits[word] ^ context.known.bits[slot, word]
                context.tie_difference_mask[slot, word] |= difference
        return False
    is_new = slot < 0 and not is_weakly_dominated(context.new_solutions, totals)
    if is_new:
        add_point(context.new_solutions, totals, state.bits, False)
    if context.min_weighted_sum[0] > -np.inf:
        value = 1e-6
        for objective in range(problem.objective_count):
            weight = context.workspace_memory[objective] * context.model.row_scales[objective]
            value += weight * totals[objective]
        is_better = value > context.min_weighted_sum[0]
        context.min_weighted_sum[0] = max(context.min_weighted_sum[0], value)
        return is_better
    if is_new:
        _split_local_bounds(context)
    return is_new
