"""Turns the free variables of a node, coupled only by choice groups, into a list of flips."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import toggle_bit
from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.portfolio.exact.lagrangian.node import FREE, RULES, STEPS, Duals, Node
from moportfolio.portfolio.exact.lagrangian.table import (
    GROUP_END,
    NEXT_DISTINCT,
    PENALTY,
    REPLACED_VARIABLE,
    TOTALS,
    VARIABLE,
    SubsetTable,
)
from moportfolio.portfolio.exact.lagrangian.task import EnumerationTask
from moportfolio.portfolio.formulation.presolve import ChoiceGroups
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState

_UNAVAILABLE = 2**62  # the penalty of a variable that has no flip


class GroupState(NamedTuple):
    """Choice groups as circular lists, and scratch arrays, all over the variables."""

    next_members: np.ndarray  # the variable itself in a group of one
    is_required: np.ndarray  # whether its group must have a chosen variable
    is_implied: np.ndarray  # (rule_count,) whether the groups enforce the rule row
    penalties: np.ndarray  # of the flip that toggles the variable
    replaced_variables: np.ndarray  # the variable that this flip also drops, or -1
    leaders: np.ndarray  # the variable with the cheapest flip, for each group that has one


def create_group_state(groups: ChoiceGroups) -> GroupState:
    """Allocate the state of one thread."""
    indices, variable_count = groups.group_indices, len(groups.group_indices)
    next_members = order = indices.argsort(kind="stable")
    if len(groups.is_required) < variable_count:
        following, is_last = np.roll(order, -1), np.diff(indices[order], append=-1) != 0
        following[is_last] = order[np.roll(is_last, 1)]
        next_members = following[order.argsort()]
    scratch = np.empty((3, variable_count), np.int64)
    return GroupState(next_members, groups.is_required[indices], groups.is_implied, *scratch)


@compile_callee
def select_best_options(
    problem: Problem,
    state: SolutionState,
    node: Node,
    duals: Duals,
    groups: GroupState,
    task: EnumerationTask,
) -> int:
    """Put the best option of each group into `task.path[0]` and `task.bits[0]`; set penalties.

    Every open rule row is implied by the groups, so its multiplier is replaced by an exact maximum
    over each group. Return the resulting change of the bound, which is at most 0.
    """
    costs, change = node.reduced_costs, 0
    for rule in node.rules[: node.counts[RULES]]:
        change -= duals.rule_multipliers[rule] * state.sparse_slacks[rule]
        for index in range(problem.sparse_offsets[rule], problem.sparse_offsets[rule + 1]):
            variable = problem.sparse_entries[index, 0]
            if node.free[variable]:
                change -= max(costs[variable], 0)
                costs[variable] += duals.rule_multipliers[rule] * problem.sparse_entries[index, 1]
                change += max(costs[variable], 0)
    for column in range(len(state.totals)):
        task.path[0, TOTALS + column] = state.totals[column]
    for word in range(len(state.bits)):
        task.bits[0, word] = state.bits[word]
    for variable in node.variables[: node.counts[FREE]]:
        if not node.free[variable]:
            continue
        best, member = variable, groups.next_members[variable]
        while member != variable:
            is_better = costs[member] > costs[best] or (
                costs[member] == costs[best] and member < best
            )
            best = member if node.free[member] and is_better else best
            member = groups.next_members[member]
        is_chosen = costs[best] > 0 or groups.is_required[variable]
        change -= max(costs[variable], 0)
        groups.replaced_variables[variable] = best if is_chosen and best != variable else -1
        groups.penalties[variable] = costs[best] * is_chosen - costs[variable]
        if is_chosen and best == variable:
            groups.penalties[variable] = _UNAVAILABLE if groups.is_required[best] else costs[best]
            change += costs[best]
            toggle_bit(task.bits[0], best)
            for column in range(len(state.totals)):
                task.path[0, TOTALS + column] += state.marginal_contributions[best, column]
    return change


@compile_inline
def _is_leader(node: Node, groups: GroupState, variable: int) -> bool:
    penalties, member = groups.penalties, groups.next_members[variable]
    while member != variable:
        is_cheaper = penalties[member] < penalties[variable]
        if node.free[member] and (
            is_cheaper or (penalties[member] == penalties[variable] and member < variable)
        ):
            return False
        member = groups.next_members[member]
    return True


@compile_callee
def list_flips(
    state: SolutionState,
    node: Node,
    groups: GroupState,
    table: SubsetTable,
    task: EnumerationTask,
    bound_gap: int,
) -> int:
    """Fill `table.flips` with those whose penalty is at most `bound_gap`; return their number."""
    penalties, leaders, flips, leader_count = groups.penalties, groups.leaders, table.flips, 0
    for variable in node.variables[: node.counts[FREE]]:
        if node.free[variable] and penalties[variable] <= bound_gap:
            leaders[leader_count] = variable
            leader_count += _is_leader(node, groups, variable)
    stride = leader_count
    while stride > 1:  # Shell sort, since a kernel cannot allocate
        stride = max(1, stride * 2 // 7)
        for start in range(stride, leader_count):
            variable, index = leaders[start], start
            while index >= stride and penalties[leaders[index - stride]] > penalties[variable]:
                leaders[index] = leaders[index - stride]
                index -= stride
            leaders[index] = variable
    count, contributions = 0, state.marginal_contributions
    for leader in leaders[:leader_count]:
        first, variable = count, leader
        while True:
            if node.free[variable] and penalties[variable] <= bound_gap:
                replaced = flips[count, REPLACED_VARIABLE] = groups.replaced_variables[variable]
                flips[count, PENALTY], flips[count, VARIABLE] = penalties[variable], variable
                sign = 1 - 2 * ((task.bits[0, variable >> 6] >> (variable & 63)) & 1)
                for column in range(len(state.totals)):
                    dropped = contributions[replaced, column] if replaced >= 0 else 0
                    flips[count, TOTALS + column] = sign * contributions[variable, column] - dropped
                count += 1
            variable = groups.next_members[variable]
            if variable == leader:
                break
        for flip in range(first, count):
            flips[flip, GROUP_END] = count
    for flip in range(count - 1, -1, -1):
        # Equal flips are interchangeable only if each is alone in its group.
        is_equal = flip + 1 < count and flips[flip + 1, GROUP_END] == flip + 2
        is_equal &= flip == 0 or flips[flip - 1, GROUP_END] == flip
        is_equal &= flips[flip, GROUP_END] == flip + 1
        for field in range(TOTALS, flips.shape[1]):
            is_equal = is_equal and flips[flip, field] == flips[flip + 1, field]
        flips[flip, NEXT_DISTINCT] = flips[flip + 1, NEXT_DISTINCT] if is_equal else flip + 1
    node.counts[STEPS] += 20 + 6 * count + node.counts[FREE]
    return count
