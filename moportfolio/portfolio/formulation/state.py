"""A solution with incremental totals, and the moves that change it."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words, find_next_difference, has_bit, toggle_bit
from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel
from moportfolio.portfolio.formulation.convex_terms import (
    Terms,
    TermState,
    add_terms,
    create_term_state,
)
from moportfolio.portfolio.formulation.problem import Problem, is_within_limits

_MAX_ROW_VIOLATION = 2**40  # counted for one row, so that the sum over all rows cannot overflow
MIN_MOVE_LENGTH = 8  # `evaluate_moves` always follows the rules for this many flips


class SolutionState(NamedTuple):
    """One solution, or a batch of them with one more leading axis."""

    bits: np.ndarray
    totals: np.ndarray  # (column_count,)
    marginal_contributions: np.ndarray  # (variable_count, column_count) given the chosen variables
    sparse_slacks: np.ndarray  # (row_count + 1,); the last entry is the sum of all violations


class MoveWorkspace(NamedTuple):
    """Scratch space for moves. A move flips a variable and those that the rules then imply."""

    trail: np.ndarray  # the variables flipped, and not yet committed or undone
    is_on_trail: np.ndarray  # whether a variable is on the trail
    is_possible: np.ndarray  # this and the next two are set by `evaluate_moves`
    changes: np.ndarray  # (variable_count, column_count)
    sparse_violations: np.ndarray  # the violation of the sparse rows after each move


def create_empty_states(problem: Problem, count: int) -> SolutionState:
    """Return a batch of `count` empty solutions."""
    variable_count, column_count = problem.coefficients.shape
    slack = np.append(
        problem.sparse_bounds, (-problem.sparse_bounds).clip(0, _MAX_ROW_VIOLATION).sum()
    )
    return SolutionState(
        np.zeros((count, count_words(variable_count)), np.int64),
        np.zeros((count, column_count), np.int64),
        problem.coefficients[None].repeat(count, axis=0),
        slack[None].repeat(count, axis=0),
    )


def create_empty_state(problem: Problem) -> SolutionState:
    """Return one empty solution."""
    return SolutionState(*(part[0] for part in create_empty_states(problem, 1)))


def create_move_workspace(problem: Problem) -> MoveWorkspace:
    """Allocate the scratch space of one thread."""
    variable_count = len(problem.coefficients)
    return MoveWorkspace(
        np.empty(variable_count, np.int64),
        np.zeros(variable_count, np.bool_),
        np.empty(variable_count, np.bool_),
        np.empty_like(problem.coefficients),
        np.empty(variable_count, np.int64),
    )


@compile_inline
def get_state(states: SolutionState, row: int) -> SolutionState:
    """Return one solution of a batch."""
    return SolutionState(
        states.bits[row],
        states.totals[row],
        states.marginal_contributions[row],
        states.sparse_slacks[row],
    )


@compile_inline
def get_flip_sign(state: SolutionState, variable: int) -> int:
    """Return 1 if flipping `variable` sets it, and -1 if that clears it."""
    return -1 if has_bit(state.bits, variable) else 1


@compile_inline
def get_violation(slack: int) -> int:
    """Return what a sparse row with this slack adds to the sum of violations."""
    return min(max(-slack, 0), _MAX_ROW_VIOLATION)


@compile_callee
def flip_variable(problem: Problem, state: SolutionState, variable: int) -> None:
    """Flip `variable` and update the totals, without checking feasibility."""
    sign = get_flip_sign(state, variable)
    toggle_bit(state.bits, variable)
    for column in range(len(state.totals)):
        state.totals[column] += sign * state.marginal_contributions[variable, column]
    for position in range(len(problem.link_columns)):
        column = problem.link_columns[position]
        for link in range(problem.link_offsets[variable], problem.link_offsets[variable + 1]):
            coefficient = problem.link_coefficients[link, position]
            state.marginal_contributions[problem.link_targets[link], column] += sign * coefficient
    for entry_index in range(
        problem.variable_offsets[variable], problem.variable_offsets[variable + 1]
    ):
        rule = problem.sparse_entries_by_variable[entry_index, 0]
        before = state.sparse_slacks[rule]
        state.sparse_slacks[rule] -= sign * problem.sparse_entries_by_variable[entry_index, 1]
        state.sparse_slacks[-1] += get_violation(state.sparse_slacks[rule]) - get_violation(before)


@compile_callee
def load_solution(problem: Problem, state: SolutionState, bits: np.ndarray) -> None:
    """Change `state` to the solution `bits`."""
    variable = find_next_difference(state.bits, bits, 0)
    while variable >= 0:
        flip_variable(problem, state, variable)
        variable = find_next_difference(state.bits, bits, variable)


@compile_inline
def is_feasible(problem: Problem, state: SolutionState) -> bool:
    """Whether the state meets every limit and rule."""
    return state.sparse_slacks[-1] == 0 and is_within_limits(problem, state.totals)


@compile_inline
def compute_weighted_sum(weights: np.ndarray, amounts: np.ndarray) -> float:
    """The weighted sum of the objectives, which are the first entries of `amounts`."""
    total = 0.0
    for objective in range(len(weights)):
        total += weights[objective] * amounts[objective]
    return total


@compile_callee
def _select_implied_flip(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    weights: np.ndarray,
    rule: int,
    may_drop: bool,
) -> int:
    """Return the best flip that repairs a violated `rule` row, or drops an unneeded variable."""
    best, best_gain = -1, -np.inf if state.sparse_slacks[rule] < 0 else 0.0
    for entry_index in range(problem.sparse_offsets[rule], problem.sparse_offsets[rule + 1]):
        variable = problem.sparse_entries[entry_index, 0]
        sign = get_flip_sign(state, variable)
        if moves.is_on_trail[variable] or (sign < 0 and not may_drop):
            continue
        if state.sparse_slacks[rule] < 0:
            is_useful = sign * problem.sparse_entries[entry_index, 1] < 0
        else:
            is_useful = sign < 0 and problem.sparse_entries[entry_index, 1] < 0
            entry_index = problem.variable_offsets[variable]
            while is_useful and entry_index < problem.variable_offsets[variable + 1]:
                is_useful = (
                    state.sparse_slacks[problem.sparse_entries_by_variable[entry_index, 0]]
                    + problem.sparse_entries_by_variable[entry_index, 1]
                    >= 0
                )
                entry_index += 1
        if (
            is_useful
            and sign * compute_weighted_sum(weights, state.marginal_contributions[variable])
            > best_gain
        ):
            best, best_gain = (
                variable,
                sign * compute_weighted_sum(weights, state.marginal_contributions[variable]),
            )
    return best


@compile_callee
def apply_move(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    weights: np.ndarray,
    variable: int,
    start: int,
    max_length: int,
    may_drop: bool,
) -> tuple[int, bool]:
    """Flip `variable` and what the rules imply, recording each on the trail from `start`.

    Returns the trail's new end, and whether every rule that the move violated is repaired.
    """
    flip_variable(problem, state, variable)
    moves.trail[start], moves.is_on_trail[variable] = variable, True
    index, end = start, start + 1
    while index < end:
        flipped = moves.trail[index]
        index += 1
        for entry_index in range(
            problem.variable_offsets[flipped], problem.variable_offsets[flipped + 1]
        ):
            rule = problem.sparse_entries_by_variable[entry_index, 0]
            if rule >= problem.rule_count:
                break
            is_tightened = (
                get_flip_sign(state, flipped) * problem.sparse_entries_by_variable[entry_index, 1]
                < 0
            )
            is_violated = is_tightened and state.sparse_slacks[rule] < 0
            if is_violated or (may_drop and not is_tightened and state.sparse_slacks[rule] > 0):
                implied = _select_implied_flip(problem, state, moves, weights, rule, may_drop)
                if implied >= 0 and end - start < max_length:
                    flip_variable(problem, state, implied)
                    moves.trail[end], moves.is_on_trail[implied] = implied, True
                    end += 1
                elif is_violated:
                    return end, False
    return end, True


@compile_callee
def finish_move(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    start: int,
    end: int,
    is_committed: bool,
) -> None:
    """Remove entries `start` to `end` from the trail, committing or undoing their flips."""
    for index in range(start, end):
        moves.is_on_trail[moves.trail[index]] = False
        if not is_committed:
            flip_variable(problem, state, moves.trail[index])


@compile_callee
def evaluate_moves(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    weights: np.ndarray,
    may_drop: bool,
) -> int:
    """Record the effect of each variable's move, and return the number of flips tried."""
    variable_count, column_count = state.marginal_contributions.shape
    # Long chains of prerequisites share `spare_length`, or this would take quadratic time.
    spare_length = 4 * variable_count + 1000
    # So do the scans of long rule rows, which each of their variables would repeat.
    work, spare_scan_length = (
        variable_count,
        64 * problem.sparse_offsets[problem.rule_count] + 10**6,
    )
    for variable in range(variable_count):
        sign = get_flip_sign(state, variable)
        moves.is_possible[variable] = may_drop or sign > 0
        scan_length = limit_entry_count = 0
        for index in range(
            problem.variable_offsets[variable], problem.variable_offsets[variable + 1]
        ):
            rule = problem.sparse_entries_by_variable[index, 0]
            if rule >= problem.rule_count:
                limit_entry_count = problem.variable_offsets[variable + 1] - index
                break
            scan_length += problem.sparse_offsets[rule + 1] - problem.sparse_offsets[rule]
        if scan_length > MIN_MOVE_LENGTH**2:
            spare_scan_length -= scan_length
            moves.is_possible[variable] &= spare_scan_length >= 0
        if moves.is_possible[variable] and scan_length + limit_entry_count:
            max_length = MIN_MOVE_LENGTH + spare_length
            end, is_repaired = apply_move(
                problem, state, moves, weights, variable, 0, max_length, may_drop
            )
            moves.is_possible[variable] = is_repaired
            moves.sparse_violations[variable] = state.sparse_slacks[-1]
            for column in range(column_count):
                moves.changes[variable, column] = state.totals[column]
            finish_move(problem, state, moves, 0, end, False)
            for column in range(column_count):
                moves.changes[variable, column] -= state.totals[column]
            spare_length -= max(0, end - MIN_MOVE_LENGTH)
            work += (4 + limit_entry_count // 4) * end
        else:
            moves.sparse_violations[variable] = state.sparse_slacks[-1]
            for column in range(column_count):
                moves.changes[variable, column] = (
                    sign * state.marginal_contributions[variable, column]
                )
    return work


@compile_inline
def compute_violation(
    problem: Problem, state: SolutionState, moves: MoveWorkspace, variable: int
) -> float:
    """Return the violation after an evaluated move (-1: no move), in mean coefficients."""
    total = float(state.sparse_slacks[-1] if variable < 0 else moves.sparse_violations[variable])
    for column in range(problem.objective_count, problem.limits_end):
        excess = state.totals[column] - problem.right_hand_sides[column]
        if variable >= 0:
            excess += moves.changes[variable, column]
        if excess > 0:
            total += excess / problem.column_scales[column]
    return total


@compile_kernel
def _evaluate_solutions(
    problem: Problem,
    state: SolutionState,
    terms: Terms,
    term_state: TermState,
    bits: np.ndarray,
    totals: np.ndarray,
    is_valid: np.ndarray,
) -> None:
    for row in range(len(bits)):
        load_solution(problem, state, bits[row])
        for column in range(len(state.totals)):
            totals[row, column] = state.totals[column]
        add_terms(terms, term_state, bits[row], totals[row])
        is_valid[row] = state.sparse_slacks[-1] == 0 and is_within_limits(problem, totals[row])


def evaluate_solutions(
    problem: Problem, terms: Terms, bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the totals of each row of `bits`, and whether it is feasible."""
    totals = np.empty((len(bits), problem.coefficients.shape[1]), np.int64)
    is_valid, state = np.empty(len(bits), np.bool_), create_empty_state(problem)
    bits = np.ascontiguousarray(bits)
    _evaluate_solutions(problem, state, terms, create_term_state(terms), bits, totals, is_valid)
    return totals, is_valid
