"""Branches on variables that links or rules couple, and enumerates the rest at each leaf."""

import numpy as np

from moportfolio.core.bitsets import has_bit
from moportfolio.core.kernels import compile_callee, compile_kernel
from moportfolio.portfolio.exact.lagrangian.bound import compute_upper_bound
from moportfolio.portfolio.exact.lagrangian.flips import GroupState
from moportfolio.portfolio.exact.lagrangian.meet_in_the_middle import enumerate_completions
from moportfolio.portfolio.exact.lagrangian.node import (
    FREE,
    LEFT,
    LINKS,
    RIGHT,
    RULES,
    VALUE,
    Duals,
    Node,
    fix_variable,
)
from moportfolio.portfolio.exact.lagrangian.table import SubsetTable
from moportfolio.portfolio.exact.lagrangian.task import (
    ABORTED_THRESHOLD,
    EnumerationTask,
    is_work_limit_reached,
    raise_threshold,
)
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState, flip_variable
from moportfolio.portfolio.pareto.dominance import Store

VARIABLE, SECOND_VALUE, MULTIPLIERS = 3, 4, 5  # fields of a stack frame, after its three counts
NODE_PASS_COUNT = 2
_RECOMPUTE_BOUND, _NO_COUPLED_VARIABLE = -1, -2
_GROUP_ONLY = 1e-300  # the coupling score of a variable whose open rules are all choice groups


@compile_callee
def _select_branching_variable(
    problem: Problem,
    state: SolutionState,
    node: Node,
    duals: Duals,
    groups: GroupState,
    bound_gap: int,
) -> int:
    """Fix variables with `abs(reduced cost) > bound_gap`, and select the most coupled other one.

    Return its index, `_RECOMPUTE_BOUND` if a coupled variable was fixed, or `_NO_COUPLED_VARIABLE`.
    """
    variables, scores = node.variables[: node.counts[FREE]], node.coupling_scores
    for variable in variables:
        scores[variable] = 0
    for link in range(node.counts[LINKS]):
        strength = 1.0 + min(abs(duals.links[link, VALUE]), 4.0 * bound_gap)
        scores[duals.links[link, LEFT]] += strength
        scores[duals.links[link, RIGHT]] += strength
    for rule in node.rules[: node.counts[RULES]]:
        strength = _GROUP_ONLY if groups.is_implied[rule] else 1.0 + 4.0 * bound_gap
        for index in range(problem.sparse_offsets[rule], problem.sparse_offsets[rule + 1]):
            scores[problem.sparse_entries[index, 0]] += strength
    best, best_score, is_coupled_fixed = _NO_COUPLED_VARIABLE, -np.inf, False
    for variable in variables:
        if abs(node.reduced_costs[variable]) > bound_gap:
            fix_variable(problem, state, node, variable, node.reduced_costs[variable] > 0)
            is_coupled_fixed |= scores[variable] > 0
        elif scores[variable] >= 1:
            # Among dense links no branch decouples much, but a high reduced cost moves the bound.
            score = node.reduced_costs[variable] if duals.cardinality_column else scores[variable]
            if score > best_score:
                best, best_score = variable, score
    return _RECOMPUTE_BOUND if is_coupled_fixed else best


@compile_kernel
def run_branch_and_bound(
    problem: Problem,
    state: SolutionState,
    node: Node,
    duals: Duals,
    frames: np.ndarray,
    groups: GroupState,
    table: SubsetTable,
    task: EnumerationTask,
    known: Store,
    new_solutions: Store,
    root_pass_count: int,
) -> int:
    """Run `task` from an empty `state`, leave that empty again, and return the root bound.

    `frames` is the (variable_count, MULTIPLIERS + column_count) stack. With the threshold
    ABORTED_THRESHOLD, this only improves `duals`.
    """
    for variable in range(len(node.free)):
        node.variables[variable], node.free[variable] = variable, True
    for rule in range(len(node.rules)):
        node.rules[rule] = rule
    counts, status = node.counts, task.status[0]
    counts[FREE], counts[LINKS], counts[RULES] = len(node.free), len(duals.links), len(node.rules)
    depth, pass_count, is_root = 0, root_pass_count, True
    while True:
        bound = compute_upper_bound(problem, state, node, duals, pass_count)
        if is_root:
            is_root, pass_count, status["root_bound"] = False, NODE_PASS_COUNT, bound
        if is_work_limit_reached(task, node):
            raise_threshold(task)
        if bound >= status["threshold"]:
            bound_gap = bound - status["threshold"]
            variable = _select_branching_variable(problem, state, node, duals, groups, bound_gap)
            if variable == _RECOMPUTE_BOUND:
                continue
            if variable >= 0:
                frame = frames[depth]
                depth += 1
                frame[FREE], frame[LINKS], frame[RULES] = counts[FREE], counts[LINKS], counts[RULES]
                frame[VARIABLE], frame[SECOND_VALUE] = variable, node.reduced_costs[variable] <= 0
                for column in range(len(duals.multipliers)):
                    frame[MULTIPLIERS + column] = duals.multipliers[column]
                # Uncoupled variables fixed just now hold for both branches, but are cheap to redo.
                fix_variable(problem, state, node, variable, node.reduced_costs[variable] > 0)
                continue
            enumerate_completions(
                problem, state, node, duals, groups, table, task, known, new_solutions, bound
            )
        if status["threshold"] == ABORTED_THRESHOLD:
            depth = 0
        for variable in node.variables[: frames[depth - 1, FREE] if depth else len(node.free)]:
            node.free[variable] = True
            if has_bit(state.bits, variable):
                flip_variable(problem, state, variable)
        if depth == 0:
            return status["root_bound"]
        depth -= 1
        frame = frames[depth]
        counts[FREE], counts[LINKS], counts[RULES] = frame[FREE], frame[LINKS], frame[RULES]
        for column in range(len(duals.multipliers)):
            duals.multipliers[column] = frame[MULTIPLIERS + column]
        fix_variable(problem, state, node, frame[VARIABLE], frame[SECOND_VALUE] != 0)
