"""Local search kernels: repair a solution, then hill-climb and offer every neighbour."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel
from moportfolio.core.ranking import draw_uniform, select_top_k
from moportfolio.portfolio.formulation.problem import Problem, has_sparse_rows, is_within_limits
from moportfolio.portfolio.formulation.state import (
    MoveWorkspace,
    SolutionState,
    apply_move,
    compute_violation,
    compute_weighted_sum,
    evaluate_moves,
    finish_move,
    get_flip_sign,
    is_feasible,
    load_solution,
)
from moportfolio.portfolio.pareto.dominance import Store, add_point, is_full, is_weakly_dominated
from moportfolio.portfolio.search.linearization import (
    Linearization,
    correct_totals,
    linearize_terms,
)

# Additions are ranked by gain, by gain per load and among those that fit; drops by the first two.
RANKING_COUNT = 5
MAX_REPAIR_STALL_ITERATIONS = 60  # without a lower violation


class SearchWorkspace(NamedTuple):
    """The preallocated arrays of one job."""

    scores: np.ndarray  # (RANKING_COUNT, variable_count)
    candidates: np.ndarray  # the best moves of every ranking
    trial_totals: np.ndarray  # (column_count,)
    tightness: np.ndarray  # (column_count,) the weight of each limit in a move's load
    tabu_expiry_iteration: np.ndarray  # (variable_count,)
    random_state: np.ndarray  # one word of generator state
    cuts: Linearization


class Starts(NamedTuple):
    """The start solutions of a job, with their search weights."""

    bits: np.ndarray
    weights: np.ndarray  # (start_count, objective_count), for unscaled totals
    perturbation_count: int  # random moves to make first
    max_work: int


@compile_callee
def _make_move(
    problem: Problem, state: SolutionState, moves: MoveWorkspace, weights: np.ndarray, variable: int
) -> None:
    end, _ = apply_move(problem, state, moves, weights, variable, 0, len(moves.trail), True)
    finish_move(problem, state, moves, 0, end, True)


@compile_callee
def _repair_solution(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: SearchWorkspace,
    weights: np.ndarray,
    max_work: int,
) -> int:
    """Run a tabu search for feasibility that loses little weighted sum. Return the work."""
    variable_count = len(moves.trail)
    work = step = min_violation_step = 0
    min_violation = np.inf
    while (
        not is_feasible(problem, state)
        and step < min_violation_step + MAX_REPAIR_STALL_ITERATIONS
        and work < max_work
    ):
        work += evaluate_moves(problem, state, moves, weights, True)
        violation = compute_violation(problem, state, moves, -1)
        if violation < min_violation:
            min_violation, min_violation_step = violation, step
        best, best_score, is_best_reducing = -1, -np.inf, False
        for variable in range(variable_count):
            if workspace.tabu_expiry_iteration[variable] <= step and moves.is_possible[variable]:
                reduction = violation - compute_violation(problem, state, moves, variable)
                is_reducing = reduction > 0
                if is_reducing and step == min_violation_step:
                    gain = compute_weighted_sum(weights, moves.changes[variable])
                    score = gain * reduction if gain > 0 else gain / reduction
                else:
                    score = reduction + draw_uniform(workspace.random_state)
                if (is_reducing and not is_best_reducing) or (
                    is_reducing == is_best_reducing and score > best_score
                ):
                    best, best_score, is_best_reducing = variable, score, is_reducing
        step += 1
        if best >= 0:
            _make_move(problem, state, moves, weights, best)
            work += linearize_terms(workspace.cuts, state)
            workspace.tabu_expiry_iteration[best] = (
                step + 1 + int(draw_uniform(workspace.random_state) * min(7, variable_count / 2))
            )
    return work


@compile_callee
def _select_candidates(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: SearchWorkspace,
    weights: np.ndarray,
) -> int:
    """Select the evaluated moves that are worth pairing, and return their number."""
    scores, variable_count = workspace.scores, len(moves.trail)
    for column in range(problem.objective_count, problem.limits_end):
        slack = (problem.right_hand_sides[column] - state.totals[column]) / problem.column_scales[
            column
        ]
        workspace.tightness[column] = 1 / (problem.column_scales[column] * (1 + slack * slack))
    for variable in range(variable_count):
        for ranking in range(RANKING_COUNT):
            scores[ranking, variable] = -np.inf
        if moves.is_possible[variable]:
            gain, load, is_fitting = (
                compute_weighted_sum(weights, moves.changes[variable]),
                0.0,
                moves.sparse_violations[variable] == 0,
            )
            for column in range(problem.objective_count, problem.limits_end):
                change = moves.changes[variable, column]
                load += change * workspace.tightness[column]
                is_fitting &= state.totals[column] + change <= problem.right_hand_sides[column]
            sign = get_flip_sign(state, variable)
            first = 1 - sign  # rankings 0 and 1 add, 2 and 3 drop
            scores[first, variable] = gain
            scores[first + 1, variable] = gain / max(sign * load, 1e-9)
            if is_fitting and sign > 0:
                scores[4, variable] = gain
    count, width = 0, len(workspace.candidates) // RANKING_COUNT
    for ranking in range(RANKING_COUNT):
        for position in range(count):
            scores[ranking, workspace.candidates[position]] = -np.inf
        count += select_top_k(scores[ranking], -np.inf, workspace.candidates[count : count + width])
    return count


@compile_callee
def _perturb_solution(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: SearchWorkspace,
    weights: np.ndarray,
    perturbation_count: int,
) -> int:
    """Make random moves, mostly promising ones, that are tabu in a repair. Return the work."""
    for variable in range(len(moves.trail)):
        workspace.tabu_expiry_iteration[variable] = 0
    work = evaluate_moves(problem, state, moves, weights, True) if perturbation_count else 0
    count = (
        _select_candidates(problem, state, moves, workspace, weights) if perturbation_count else 0
    )
    for _ in range(perturbation_count):
        variable = int(draw_uniform(workspace.random_state) * len(moves.trail))
        if count and draw_uniform(workspace.random_state) < 0.8:
            variable = workspace.candidates[int(draw_uniform(workspace.random_state) * count)]
        _make_move(problem, state, moves, weights, variable)
        workspace.tabu_expiry_iteration[variable] = MAX_REPAIR_STALL_ITERATIONS // 4
    return work


@compile_inline
def _is_new(known: Store, new_solutions: Store, totals: np.ndarray) -> bool:
    return not is_weakly_dominated(known, totals) and not is_weakly_dominated(new_solutions, totals)


@compile_callee
def _offer_solution(
    problem: Problem,
    state: SolutionState,
    workspace: SearchWorkspace,
    known: Store,
    new_solutions: Store,
    weights: np.ndarray,
    best: float,
) -> float:
    """Store the state if it is feasible and new. Return its weighted sum, exactly above `best`."""
    if not is_feasible(problem, state):
        return -np.inf
    totals = state.totals
    is_new = _is_new(known, new_solutions, totals)
    if len(workspace.cuts.terms.columns) and (
        is_new or compute_weighted_sum(weights, totals) > best
    ):
        totals = workspace.trial_totals
        for column in range(len(totals)):
            totals[column] = state.totals[column]
        correct_totals(workspace.cuts, state, totals, False)
        if not is_within_limits(problem, totals):
            return -np.inf
        is_new = is_new and _is_new(known, new_solutions, totals)
    if is_new and not is_full(new_solutions):
        add_point(new_solutions, totals, state.bits, False)
    return compute_weighted_sum(weights, totals)


@compile_callee
def _run_hill_climbing_step(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: SearchWorkspace,
    known: Store,
    new_solutions: Store,
    weights: np.ndarray,
) -> tuple[int, bool]:
    """Offer the candidate moves and pairs. Return the work, and whether the best was applied."""
    best = _offer_solution(problem, state, workspace, known, new_solutions, weights, -np.inf)
    best += 1e-13 * abs(best)
    work = evaluate_moves(problem, state, moves, weights, True)
    count, max_length = (
        _select_candidates(problem, state, moves, workspace, weights),
        len(moves.trail),
    )
    best_first = best_second = -1
    for position in range(count):
        first = workspace.candidates[position]
        middle, _ = apply_move(problem, state, moves, weights, first, 0, max_length, True)
        work += 4 * middle + count
        value = _offer_solution(problem, state, workspace, known, new_solutions, weights, best)
        if value > best:
            best, best_first, best_second = value, first, -1
        for second in workspace.candidates[position + 1 : count]:
            if moves.is_on_trail[second]:
                continue
            if not has_sparse_rows(problem, second):
                # Most pairs fail here, without the cost of flipping.
                sign = get_flip_sign(state, second)
                for column in range(len(workspace.trial_totals)):
                    workspace.trial_totals[column] = (
                        state.totals[column] + sign * state.marginal_contributions[second, column]
                    )
                if not is_within_limits(problem, workspace.trial_totals):
                    continue
                if compute_weighted_sum(weights, workspace.trial_totals) <= best and not _is_new(
                    known, new_solutions, workspace.trial_totals
                ):
                    continue
            end, _ = apply_move(problem, state, moves, weights, second, middle, max_length, True)
            work += 4 * (end - middle)
            value = _offer_solution(problem, state, workspace, known, new_solutions, weights, best)
            if value > best:
                best, best_first, best_second = value, first, second
            finish_move(problem, state, moves, middle, end, False)
        finish_move(problem, state, moves, 0, middle, False)
    if best_first < 0:
        return work, False
    end, _ = apply_move(problem, state, moves, weights, best_first, 0, max_length, True)
    if best_second >= 0:
        end, _ = apply_move(problem, state, moves, weights, best_second, end, max_length, True)
    finish_move(problem, state, moves, 0, end, True)
    return work + linearize_terms(workspace.cuts, state), True


@compile_kernel
def run_hill_climbing(
    problem: Problem,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: SearchWorkspace,
    known: Store,
    new_solutions: Store,
    starts: Starts,
    stop: np.ndarray,
) -> tuple[int, int]:
    """Hill-climb from each start. Return the number of starts processed, and the work."""
    work = 0
    for start in range(len(starts.bits)):
        if work > starts.max_work or stop[0] or is_full(new_solutions):
            return start, work
        weights = starts.weights[start]
        load_solution(problem, state, starts.bits[start])
        work += _perturb_solution(
            problem, state, moves, workspace, weights, starts.perturbation_count
        )
        work += linearize_terms(workspace.cuts, state)
        if not is_feasible(problem, state):
            work += _repair_solution(problem, state, moves, workspace, weights, 3 * starts.max_work)
        is_improving, limit = is_feasible(problem, state), work + starts.max_work
        while is_improving and work <= limit and not stop[0]:
            step_work, is_improving = _run_hill_climbing_step(
                problem, state, moves, workspace, known, new_solutions, weights
            )
            work += step_work
    return len(starts.bits), work
