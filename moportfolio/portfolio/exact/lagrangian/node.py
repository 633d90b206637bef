"""A node of the Lagrangian branch-and-bound, and the propagation of its fixed variables."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState, flip_variable

LEFT, RIGHT, VALUE, SHARE, LINK = range(5)  # columns of `Duals.links`
FREE, LINKS, RULES, STEPS = range(4)  # entries of `Node.counts`


class Duals(NamedTuple):
    """Integer dual values, scaled so that no sum of them overflows."""

    multipliers: np.ndarray  # (column_count,) an objective's weight, or minus a limit's multiplier
    rule_multipliers: np.ndarray  # (rule_count,)
    links: np.ndarray  # (link_count, 5)
    max_multipliers: np.ndarray  # (column_count,) 0 keeps a limit's multiplier constant
    max_rule_multiplier: int
    cardinality_column: int  # of a small cap on the count of densely linked variables, or 0


class Node(NamedTuple):
    """The free variables, and the links and rule rows among them, come first in their arrays."""

    counts: np.ndarray
    variables: np.ndarray
    rules: np.ndarray
    free: np.ndarray  # this and the next four are indexed by variable
    reduced_costs: np.ndarray
    coupling_scores: np.ndarray  # float: how strongly links and rules couple it to free variables
    thresholds: np.ndarray  # link thresholds of the bound; scratch during propagation
    breakpoints: np.ndarray  # float scratch (variable_count, 3)
    sorted_links: np.ndarray  # with a cardinality column: the positive links, by falling value


@compile_inline
def fix_variable(
    problem: Problem, state: SolutionState, node: Node, variable: int, chosen: bool
) -> None:
    """Fix a free variable. Free variables are 0 in `state`."""
    node.free[variable] = False
    if chosen:
        flip_variable(problem, state, variable)


@compile_callee
def _fix_implied_variables(
    problem: Problem, state: SolutionState, node: Node, rule: int, slack: int
) -> bool:
    """Fix a row's free variables that exceed its `slack`, and return whether there were any.

    Following implications between pairs here keeps a chain of prerequisites linear in its length.
    """
    entries, pending, pending_count = problem.sparse_entries, node.thresholds, 0
    for index in range(problem.sparse_offsets[rule], problem.sparse_offsets[rule + 1]):
        if node.free[entries[index, 0]] and abs(entries[index, 1]) > slack:
            fix_variable(problem, state, node, entries[index, 0], entries[index, 1] < 0)
            pending[pending_count] = entries[index, 0]
            pending_count += 1
    has_fixed = pending_count > 0
    while pending_count:
        pending_count -= 1
        fixed = pending[pending_count]
        for index in range(problem.variable_offsets[fixed], problem.variable_offsets[fixed + 1]):
            row = problem.sparse_entries_by_variable[index, 0]
            first = problem.sparse_offsets[row]
            if row < problem.rule_count and problem.sparse_offsets[row + 1] == first + 2:
                other = first + (entries[first, 0] == fixed)
                variable, is_negative = entries[other, 0], entries[other, 1] < 0
                if node.free[variable] and state.sparse_slacks[row] + is_negative == 0:
                    fix_variable(problem, state, node, variable, is_negative)
                    pending[pending_count] = variable
                    pending_count += 1
    return has_fixed


@compile_callee
def propagate_constraints(problem: Problem, state: SolutionState, node: Node, duals: Duals) -> bool:
    """Fix what rules and limits force, and compact the node. Return False if it is infeasible."""
    counts, entries = node.counts, problem.sparse_entries
    changed = True
    while changed:
        changed = False
        counts[STEPS] += counts[FREE] + counts[LINKS] + 3 * counts[RULES]
        for position in range(counts[RULES] - 1, -1, -1):
            rule = node.rules[position]
            minimum = maximum = state.sparse_slacks[rule]
            if rule >= problem.rule_count:
                counts[STEPS] += (
                    problem.sparse_offsets[rule + 1] - problem.sparse_offsets[rule] >> 2
                )
            for index in range(problem.sparse_offsets[rule], problem.sparse_offsets[rule + 1]):
                if node.free[entries[index, 0]]:
                    minimum -= max(entries[index, 1], 0)
                    maximum -= min(entries[index, 1], 0)
            if maximum < 0:
                return False
            if minimum < 0 and (maximum == 0 or rule >= problem.rule_count):
                changed |= _fix_implied_variables(problem, state, node, rule, maximum)
            if maximum == 0 or minimum >= 0:
                counts[RULES] -= 1
                node.rules[position], node.rules[counts[RULES]] = node.rules[counts[RULES]], rule
        for position in range(counts[FREE] - 1, -1, -1):
            variable = node.variables[position]
            if not node.free[variable]:
                counts[FREE] -= 1
                node.variables[position] = node.variables[counts[FREE]]
                node.variables[counts[FREE]] = variable
        links = duals.links
        for link in range(counts[LINKS] - 1, -1, -1):
            if not (node.free[links[link, LEFT]] and node.free[links[link, RIGHT]]):
                counts[LINKS] -= 1
                last = counts[LINKS]
                for field in range(5):
                    links[link, field], links[last, field] = links[last, field], links[link, field]
        for column in range(problem.objective_count, problem.limits_end):
            if changed:
                break
            slack = problem.right_hand_sides[column] - state.totals[column]
            for variable in node.variables[: counts[FREE]]:
                slack -= min(state.marginal_contributions[variable, column], 0)
            for position in range(len(problem.link_columns)):
                if problem.link_columns[position] == column:
                    for link in range(counts[LINKS]):
                        slack -= min(problem.link_coefficients[links[link, LINK], position], 0)
            if slack < 0:
                return False
            for variable in node.variables[: counts[FREE] if duals.max_multipliers[column] else 0]:
                if abs(state.marginal_contributions[variable, column]) > slack:
                    fix_variable(
                        problem,
                        state,
                        node,
                        variable,
                        state.marginal_contributions[variable, column] < 0,
                    )
                    changed = True
    return True
