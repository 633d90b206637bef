"""Adds variables in a given order, each with what the rules imply, for as long as they fit."""

import numpy as np

from moportfolio.core.bitsets import has_bit
from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import (
    MoveWorkspace,
    SolutionState,
    apply_move,
    create_empty_state,
    create_move_workspace,
    finish_move,
)


class GreedyBuilder:
    """Starts from the variables that a rule includes. `weights` choose among prerequisites."""

    def __init__(self, problem: Problem, weights: np.ndarray) -> None:
        self._problem, self._weights = problem, weights
        self._moves, self.state = create_move_workspace(problem), create_empty_state(problem)
        is_unit_row = (np.diff(problem.sparse_offsets) == 1) & (problem.sparse_bounds < 0)
        is_unit_row[problem.rule_count :] = False
        self.add_variables(
            problem.sparse_entries[problem.sparse_offsets[:-1][is_unit_row], 0], True
        )

    def add_variables(self, variables: np.ndarray, is_forced: bool = False) -> None:
        """Skip each variable that would increase the violation of a limit, unless `is_forced`."""
        variables = np.ascontiguousarray(variables, np.int64)
        _add_variables(self._problem, self.state, self._moves, self._weights, variables, is_forced)


@compile_kernel
def _add_variables(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    weights: np.ndarray,
    variables: np.ndarray,
    is_forced: bool,
) -> None:
    previous_totals, max_length = moves.changes[0], len(problem.coefficients)
    for variable in variables:
        if has_bit(state.bits, variable):
            continue
        for column in range(len(previous_totals)):
            previous_totals[column] = state.totals[column]
        previous_violation = state.sparse_slacks[-1]
        end, fits = apply_move(problem, state, moves, weights, variable, 0, max_length, False)
        fits &= state.sparse_slacks[-1] <= previous_violation
        for column in range(problem.objective_count, problem.limits_end):
            bound = max(previous_totals[column], problem.right_hand_sides[column])
            fits &= state.totals[column] <= bound
        finish_move(problem, state, moves, 0, end, fits or is_forced)
