"""A Lagrangian upper bound on a weighted sum of the objectives, given some fixed variables.

Limits and rules are dualised, and the value of each link is split between its ends. That leaves a
reduced cost for each free variable, and bound = constant + the positive reduced costs. Any
multipliers and shares within their ranges give a valid bound, so improving them is a heuristic.
"""

import numpy as np

from moportfolio.core.kernels import compile_callee
from moportfolio.portfolio.exact.lagrangian.node import (
    FREE,
    LEFT,
    LINKS,
    RIGHT,
    RULES,
    SHARE,
    STEPS,
    VALUE,
    Duals,
    Node,
    propagate_constraints,
)
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState

INFEASIBLE_BOUND = -(2**62)  # the bound where nothing is feasible
PAIR_STEPS, MAX_PAIRED_LIMIT_COUNT = 8, 6


@compile_callee
def _set_link_thresholds(problem: Problem, state: SolutionState, node: Node, duals: Duals) -> None:
    """With room for k partners, a variable gains at most k x threshold from its links' bases."""
    partner_count = (
        problem.right_hand_sides[duals.cardinality_column]
        - state.totals[duals.cardinality_column]
        - 1
    )
    for variable in node.variables[: node.counts[FREE]]:
        node.thresholds[variable], node.breakpoints[variable, 0] = 0, partner_count
    remaining_count = node.counts[FREE]
    node.counts[STEPS] += len(node.sorted_links) // 2
    for link in range(len(node.sorted_links)):
        if node.free[node.sorted_links[link, LEFT]] and node.free[node.sorted_links[link, RIGHT]]:
            for variable in node.sorted_links[link, :VALUE]:
                if node.breakpoints[variable, 0] == 0:
                    node.thresholds[variable] = (node.sorted_links[link, VALUE] + 1) >> 1
                    node.reduced_costs[variable] += partner_count * node.thresholds[variable]
                    remaining_count -= 1
                node.breakpoints[variable, 0] -= 1
            if remaining_count == 0:
                break


@compile_callee
def _split_link_values(node: Node, duals: Duals, is_update: bool) -> int:
    """Balance the reduced costs at the ends of each link. Return the negative links' constant.

    For a synergy q and a share s in [0, q]: q x y <= s x + (q - s) y.
    For a negative link -q and s in [0, q]: -q x y <= s (1 - x - y).
    """
    links, reduced_costs, constant = duals.links, node.reduced_costs, 0
    for link in range(node.counts[LINKS]):
        left, right = np.uint64(links[link, LEFT]), np.uint64(links[link, RIGHT])
        value, share = links[link, VALUE], links[link, SHARE]
        if value >= 0:
            if duals.cardinality_column:
                value = max(value - node.thresholds[left] - node.thresholds[right], 0)
            if is_update:
                change = (
                    min(max(share + ((reduced_costs[right] - reduced_costs[left]) >> 1), 0), value)
                    - share
                )
                reduced_costs[left] += change
                reduced_costs[right] -= change
            else:
                change = min(share, value) - share
                reduced_costs[left] += share + change
                reduced_costs[right] += value - share - change
        else:
            change = 0
            if is_update:
                change = (
                    min(max(share + ((reduced_costs[left] + reduced_costs[right]) >> 1), 0), -value)
                    - share
                )
            reduced_costs[left] -= change if is_update else share
            reduced_costs[right] -= change if is_update else share
            constant += share + change
        links[link, SHARE] = share + change
    return constant


@compile_callee
def _optimize_rule_multipliers(
    problem: Problem, state: SolutionState, node: Node, duals: Duals, is_update: bool
) -> int:
    """Give each open rule row its best multiplier. Return the rows' constant."""
    entries, constant = problem.sparse_entries, 0
    for rule in node.rules[: node.counts[RULES]]:
        first, last = problem.sparse_offsets[rule], problem.sparse_offsets[rule + 1]
        multiplier = duals.rule_multipliers[rule]
        change = 0 if is_update else multiplier
        # The multiplier of a row with other coefficients than +1 and -1 stays as the LP gave it.
        if is_update and rule < problem.rule_count:
            # An open row allows either one of its entries or all but one, so the best multiplier
            # lies between the two highest or the two lowest signed reduced costs.
            slack = state.sparse_slacks[rule]
            highest = high = INFEASIBLE_BOUND
            lowest = low = -INFEASIBLE_BOUND
            for index in range(first, last):
                if node.free[entries[index, 0]]:
                    slack += entries[index, 1] < 0
                    signed_reduced_cost = entries[index, 1] * node.reduced_costs[entries[index, 0]]
                    highest, high = (
                        max(highest, signed_reduced_cost),
                        max(high, min(highest, signed_reduced_cost)),
                    )
                    lowest, low = (
                        min(lowest, signed_reduced_cost),
                        min(low, max(lowest, signed_reduced_cost)),
                    )
            middle = (highest + high if slack == 1 else lowest + low) >> 1
            change = min(max(multiplier + middle, 0), duals.max_rule_multiplier) - multiplier
            duals.rule_multipliers[rule] += change
        if change:
            for index in range(first, last):
                node.reduced_costs[entries[index, 0]] -= (
                    change * entries[index, 1] * node.free[entries[index, 0]]
                )
        constant += duals.rule_multipliers[rule] * state.sparse_slacks[rule]
    return constant


@compile_callee
def _optimize_multiplier(
    problem: Problem,
    state: SolutionState,
    node: Node,
    duals: Duals,
    column: int,
    other: int,
    rate: float,
) -> int:
    """Set the smallest multiplier at which the relaxed solution fits: a weighted median.

    The multiplier of `other` falls by `rate` for each unit that this one rises.
    Return the variable whose reduced cost the new multiplier brings to zero, or -1.
    """
    breakpoints, multiplier, other_multiplier = (
        node.breakpoints,
        -duals.multipliers[column],
        -duals.multipliers[other],
    )
    slack = problem.right_hand_sides[column] - state.totals[column]
    slack -= rate * (problem.right_hand_sides[other] - state.totals[other])
    count = 0
    for variable in node.variables[: node.counts[FREE]]:
        coefficient = (
            state.marginal_contributions[variable, column]
            - rate * state.marginal_contributions[variable, other]
        )
        slack -= min(coefficient, 0)
        if abs(coefficient) > 1e-6:
            breakpoints[count, 0], breakpoints[count, 1] = (
                multiplier + node.reduced_costs[variable] / coefficient,
                abs(coefficient),
            )
            breakpoints[count, 2] = variable
            count += breakpoints[count, 0] > 0
    best, pivot, critical = 0.0, float(multiplier), -1
    while count:
        above = level = 0.0
        for position in range(count):
            above += breakpoints[position, 1] * (breakpoints[position, 0] > pivot)
            level += breakpoints[position, 1] * (breakpoints[position, 0] == pivot)
        side = 1.0
        if above <= slack:
            slack, side = slack - above - level, -1.0
            if slack < 0:
                best = pivot
                for position in range(count):
                    critical = (
                        int(breakpoints[position, 2])
                        if breakpoints[position, 0] == pivot
                        else critical
                    )
                break
        kept = 0
        for position in range(count):
            for field in range(3):
                breakpoints[kept, field] = breakpoints[position, field]
            kept += side * (breakpoints[position, 0] - pivot) > 0
        count, pivot = kept, breakpoints[kept >> 1, 0]
    if rate * (best - multiplier) > other_multiplier:
        best, critical = multiplier + other_multiplier / rate, -1
    change = int(min(max(best + 0.5, 0), duals.max_multipliers[column])) - multiplier
    other_change = 0
    if rate:
        moved = min(max(other_multiplier - rate * change + 0.5, 0), duals.max_multipliers[other])
        other_change = int(moved) - other_multiplier
    node.counts[STEPS] += 2 * node.counts[FREE]
    if change:
        duals.multipliers[column] -= change
        duals.multipliers[other] -= other_change
        for variable in node.variables[: node.counts[FREE]]:
            node.reduced_costs[variable] -= change * state.marginal_contributions[variable, column]
            node.reduced_costs[variable] -= (
                other_change * state.marginal_contributions[variable, other]
            )
    return critical


@compile_callee
def _optimize_limit_multipliers(
    problem: Problem, state: SolutionState, node: Node, duals: Duals, in_pairs: bool
) -> None:
    """Coordinate search can stall at a zero reduced cost; a pair of multipliers keeps it zero."""
    for column in range(problem.objective_count, problem.limits_end):
        if not duals.max_multipliers[column]:
            continue
        critical = _optimize_multiplier(problem, state, node, duals, column, column, 0.0)
        for other in range(problem.objective_count, problem.limits_end if in_pairs else 0):
            for _ in range(PAIR_STEPS if other != column and duals.max_multipliers[other] else 0):
                if critical < 0 or state.marginal_contributions[critical, column] == 0:
                    break
                before = duals.multipliers[other]
                rate = (
                    state.marginal_contributions[critical, other]
                    / state.marginal_contributions[critical, column]
                )
                critical = _optimize_multiplier(problem, state, node, duals, other, column, rate)
                if abs(duals.multipliers[other] - before) < 2:
                    break


@compile_callee
def compute_upper_bound(
    problem: Problem, state: SolutionState, node: Node, duals: Duals, passes: int
) -> int:
    """Bound the weighted sum over the node's solutions, and fill in `node.reduced_costs`."""
    if not propagate_constraints(problem, state, node, duals):
        return INFEASIBLE_BOUND
    counts, columns = node.counts, problem.limits_end
    for variable in node.variables[: counts[FREE]]:
        reduced_cost = 0
        for column in range(columns):
            reduced_cost += (
                duals.multipliers[column] * state.marginal_contributions[variable, column]
            )
        node.reduced_costs[variable] = reduced_cost
    if duals.cardinality_column:
        _set_link_thresholds(problem, state, node, duals)
    bound, in_pairs = 0, passes > 16 and columns - problem.objective_count <= MAX_PAIRED_LIMIT_COUNT
    for pass_index in range(1 + (passes if counts[LINKS] + counts[RULES] else min(passes, 2))):
        bound = _split_link_values(node, duals, pass_index > 0)
        if counts[RULES]:
            bound += _optimize_rule_multipliers(problem, state, node, duals, pass_index > 0)
        counts[STEPS] += counts[LINKS] + 3 * counts[RULES] + counts[FREE]
        if pass_index:
            _optimize_limit_multipliers(
                problem, state, node, duals, in_pairs and (pass_index - 1) % 16 == 0
            )
    for column in range(columns):
        bound += duals.multipliers[column] * (
            state.totals[column] - problem.right_hand_sides[column]
        )
    for variable in node.variables[: counts[FREE]]:
        bound += max(node.reduced_costs[variable], 0)
    return bound
