"""Samples solutions from the network's output.

A rollout visits the choice groups in order of decreasing logit and draws one variable, or none,
from a masked softmax. The logits are linear in a few features of the current state, so the
network is evaluated once. Violated constraints are then repaired, and remaining slack is filled.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import has_bit
from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import (
    MoveWorkspace,
    SolutionState,
    apply_move,
    compute_weighted_sum,
    finish_move,
    flip_variable,
    get_violation,
    is_feasible,
)

STATE_FEATURE_COUNT = 6
LINK_GAIN_FEATURE, PREREQUISITE_FEATURE = 4, 5  # the first four describe the limits
_MIN_SAMPLED_LOGIT = -25.0  # groups below this are left to the fill pass
_CERTAIN_LOGIT = 9.0
_MAX_RECORDED_PROBABILITY = 0.995  # a more certain decision has almost no gradient
_MAX_REPAIR_ITERATIONS = 8
_FLOOR_PENALTY = 100.0  # relative to a packing limit, which dropping can always satisfy
_PENALTY_GROWTH = 4.0
_MAX_SWAP_ROW_LENGTH = 64  # swaps within longer rule rows would take quadratic time
_MIN_MOVE_LENGTH = 8  # implied flips that every move may make


class Structure(NamedTuple):
    """The weight-independent arrays of a problem."""

    group_offsets: np.ndarray  # CSR offsets into `group_members`
    group_members: np.ndarray
    inverse_units: np.ndarray  # (limits,): 1 / the mean absolute nonzero coefficient
    is_packing_limit: np.ndarray  # (limits,): no coefficient is negative
    is_packing_rule: np.ndarray  # (sparse rows,)
    inverse_row_units: np.ndarray  # (sparse limits,)


class Plan(NamedTuple):
    """The network's output. The first axis of each array is the weight vector."""

    weights: np.ndarray  # (weights, objectives)
    group_order: np.ndarray  # (weights, groups)
    logits: np.ndarray  # (weights, variables)
    state_weights: np.ndarray  # (weights, variables, STATE_FEATURE_COUNT)
    multipliers: np.ndarray  # (weights, limits)
    expected_usage: np.ndarray  # (weights, groups, limits): by the groups after each position
    probabilities: np.ndarray  # (weights, variables)
    row_multipliers: np.ndarray  # (weights, sparse limits)
    row_usage: np.ndarray  # (weights, sparse limits): expected of all groups
    expected_gains: np.ndarray  # (weights, variables): given the groups that precede the variable
    uniforms: np.ndarray  # (weights, samples, groups); a negative number selects the mode


class Samples(NamedTuple):
    """The decoded solutions. The first two axes are the weight vector and the sample."""

    bits: np.ndarray
    totals: np.ndarray
    violations: np.ndarray  # 0 exactly if the solution is feasible


class Workspace(NamedTuple):
    """Scratch arrays, and the record of decisions that training reads."""

    penalties: np.ndarray  # (limits + 1,): the weight of each limit, then of the rules
    remaining_flip_count: np.ndarray  # (1,): the implied flips that failed moves may still make
    row_usage: np.ndarray  # (sparse limits,): expected of the groups that are yet to be visited
    candidates: np.ndarray  # (largest group,): the unmasked variables of the current group
    candidate_logits: np.ndarray
    candidate_features: np.ndarray  # (largest group, STATE_FEATURE_COUNT)
    # One row for each candidate: (weight index, sample index, position, variable, is chosen).
    recorded_indices: np.ndarray  # has no rows when solving
    recorded_features: np.ndarray


@compile_inline
def _count_implied_flips(
    problem: Problem, structure: Structure, state: SolutionState, variable: int, swap_length: int
) -> int:
    """Count the sparse rows that adding `variable` violates.

    Returns -1 if one is a packing limit, or a packing rule with more than `swap_length` entries.
    """
    count = 0
    for entry in range(problem.variable_offsets[variable], problem.variable_offsets[variable + 1]):
        row = problem.sparse_entries_by_variable[entry, 0]
        if problem.sparse_entries_by_variable[entry, 1] > max(state.sparse_slacks[row], 0):
            length = problem.sparse_offsets[row + 1] - problem.sparse_offsets[row]
            if structure.is_packing_rule[row] and (
                length > swap_length or row >= problem.rule_count
            ):
                return -1
            count += 1
    return count


@compile_inline
def _compute_violation(problem: Problem, state: SolutionState, penalties: np.ndarray) -> float:
    """Return the sum of the violations, weighted by `penalties`."""
    violation = penalties[-1] * state.sparse_slacks[-1]
    for limit in range(len(penalties) - 1):
        column = problem.objective_count + limit
        excess = state.totals[column] - problem.right_hand_sides[column]
        if excess > 0:
            violation += penalties[limit] * excess
    return float(violation)


@compile_inline
def _fits_limits(
    problem: Problem, structure: Structure, state: SolutionState, variable: int, is_strict: bool
) -> bool:
    """Return whether `variable` fits the packing limits or, if `is_strict`, all limits."""
    for limit in range(len(structure.inverse_units)):
        column = problem.objective_count + limit
        slack = problem.right_hand_sides[column] - state.totals[column]
        if state.marginal_contributions[variable, column] > slack and (
            is_strict or structure.is_packing_limit[limit]
        ):
            return False
    return True


@compile_inline
def _add_limit_features(
    features: np.ndarray, usage: float, slack: float, expected_usage: float, multiplier: float
) -> None:
    """Compare a variable's usage with the surplus: slack that later groups should not need."""
    surplus = slack - expected_usage
    midpoint = surplus - usage / 2
    features[0] += multiplier * usage * midpoint / (2 + abs(midpoint))
    features[1] += multiplier * (abs(surplus) - abs(surplus - usage)) / 4
    features[2] += (max(usage - surplus, 0.0) - max(-surplus, 0.0)) / 4
    if slack >= usage > 0:
        features[3] = max(features[3], usage / slack / 4)


@compile_inline
def _write_state_features(
    problem: Problem,
    structure: Structure,
    plan: Plan,
    state: SolutionState,
    row_usage: np.ndarray,
    key: tuple[int, int, int],
    features: np.ndarray,
) -> None:
    """Describe the limits; `key` is the weight row, the position and the variable."""
    row, position, variable = key
    features[0] = features[1] = features[2] = features[3] = 0.0
    for limit in range(len(structure.inverse_units)):
        column, scale = problem.objective_count + limit, structure.inverse_units[limit]
        if state.marginal_contributions[variable, column]:
            _add_limit_features(
                features,
                state.marginal_contributions[variable, column] * scale,
                (problem.right_hand_sides[column] - state.totals[column]) * scale,
                plan.expected_usage[row, position, limit],
                plan.multipliers[row, limit],
            )
    for entry in range(problem.variable_offsets[variable], problem.variable_offsets[variable + 1]):
        limit = problem.sparse_entries_by_variable[entry, 0] - problem.rule_count
        if limit >= 0:
            scale = structure.inverse_row_units[limit]
            _add_limit_features(
                features,
                problem.sparse_entries_by_variable[entry, 1] * scale,
                state.sparse_slacks[problem.rule_count + limit] * scale,
                row_usage[limit],
                plan.row_multipliers[row, limit],
            )


@compile_inline
def _subtract_group_usage(
    problem: Problem,
    structure: Structure,
    probabilities: np.ndarray,
    group: int,
    row_usage: np.ndarray,
) -> None:
    """Sparse limits keep a running sum, since a table by group would not be sparse."""
    for member in range(structure.group_offsets[group], structure.group_offsets[group + 1]):
        variable = structure.group_members[member]
        first, end = problem.variable_offsets[variable], problem.variable_offsets[variable + 1]
        for entry in range(first, end if probabilities[variable] > 1e-6 else first):
            limit = problem.sparse_entries_by_variable[entry, 0] - problem.rule_count
            if limit >= 0:
                usage = problem.sparse_entries_by_variable[entry, 1] * probabilities[variable]
                row_usage[limit] -= usage * structure.inverse_row_units[limit]


@compile_inline
def _draw_candidate(logits: np.ndarray, count: int, uniform: float) -> tuple[int, float]:
    """Draw from the softmax of `logits[:count]` and 0.

    Returns the index, or -1 for the last choice, and the probability of the mode.
    """
    mode, maximum = -1, 0.0
    for index in range(count):
        if logits[index] > maximum:
            mode, maximum = index, logits[index]
    if uniform < 0 or (count == 1 and abs(logits[0]) > _CERTAIN_LOGIT):
        return mode, 1.0
    total = np.exp(-maximum)
    for index in range(count):
        total += np.exp(logits[index] - maximum)
    threshold = uniform * total
    for index in range(count):
        threshold -= np.exp(logits[index] - maximum)
        if threshold < 0:
            return index, 1 / total
    return -1, 1 / total


@compile_callee
def _try_move(
    problem: Problem,
    structure: Structure,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: Workspace,
    weights: np.ndarray,
    variable: int,
    max_violation: float,
    min_value: float,
) -> bool:
    """Flip `variable` and what the rules imply. Keep the move if it meets the two thresholds.

    A negative `max_violation` checks the packing limits only; 0 requires exact feasibility.
    """
    max_length = _MIN_MOVE_LENGTH + workspace.remaining_flip_count[0]
    end, is_kept = apply_move(
        problem, state, moves, weights, variable, 0, max_length, max_violation > 0
    )
    if max_violation < 0:
        for limit in range(len(structure.is_packing_limit)):
            column = problem.objective_count + limit
            is_exceeded = state.totals[column] > problem.right_hand_sides[column]
            is_kept &= not (is_exceeded and structure.is_packing_limit[limit])
        for flipped in moves.trail[: end if len(structure.inverse_row_units) else 0]:
            first, last = problem.variable_offsets[flipped], problem.variable_offsets[flipped + 1]
            for entry in range(first, last):
                row = problem.sparse_entries_by_variable[entry, 0]
                is_kept &= state.sparse_slacks[row] >= 0 or not structure.is_packing_rule[row]
    elif max_violation > 0:
        is_kept &= _compute_violation(problem, state, workspace.penalties) < max_violation
    else:
        is_kept &= is_feasible(problem, state)
        is_kept &= compute_weighted_sum(weights, state.totals) > min_value
    finish_move(problem, state, moves, 0, end, is_kept)
    if not is_kept:
        workspace.remaining_flip_count[0] -= max(0, end - _MIN_MOVE_LENGTH)
    return is_kept


@compile_inline
def _is_repair_candidate(
    problem: Problem, structure: Structure, state: SolutionState, variable: int
) -> bool:
    """Return whether adding `variable` reduces the violation of some constraint."""
    is_useful = False
    for column in range(problem.objective_count, problem.limits_end):
        if state.totals[column] > problem.right_hand_sides[column]:
            is_useful |= state.marginal_contributions[variable, column] < 0
    for entry in range(problem.variable_offsets[variable], problem.variable_offsets[variable + 1]):
        if state.sparse_slacks[problem.sparse_entries_by_variable[entry, 0]] < 0:
            is_useful |= problem.sparse_entries_by_variable[entry, 1] < 0
    return (
        is_useful
        and _count_implied_flips(problem, structure, state, variable, _MAX_SWAP_ROW_LENGTH) >= 0
    )


@compile_callee
def _repair_solution(
    problem: Problem,
    structure: Structure,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: Workspace,
    weights: np.ndarray,
    group_order: np.ndarray,
) -> None:
    """Add from the front of `group_order` and drop from its back while the violation falls.

    The penalties of constraints that stay violated grow, which lets a floor displace projects.
    """
    penalties = workspace.penalties
    for limit in range(len(penalties) - 1):
        if not structure.is_packing_limit[limit]:
            penalties[limit] *= _FLOOR_PENALTY
    penalties[-1] *= _FLOOR_PENALTY
    for iteration in range(2 * _MAX_REPAIR_ITERATIONS):
        is_dropping = iteration % 2 == 1
        violation = _compute_violation(problem, state, penalties)
        for position in range(len(group_order)):
            group = group_order[-1 - position if is_dropping else position]
            for entry in range(structure.group_offsets[group], structure.group_offsets[group + 1]):
                variable = structure.group_members[entry]
                if violation == 0:
                    return
                if (
                    has_bit(state.bits, variable) == is_dropping
                    and (is_dropping or _is_repair_candidate(problem, structure, state, variable))
                    and _try_move(
                        problem,
                        structure,
                        state,
                        moves,
                        workspace,
                        weights,
                        variable,
                        violation,
                        0.0,
                    )
                ):
                    violation = _compute_violation(problem, state, penalties)
        if not is_dropping:
            continue
        for limit in range(len(penalties) - 1):
            column = problem.objective_count + limit
            if state.totals[column] > problem.right_hand_sides[column]:
                penalties[limit] *= _PENALTY_GROWTH
        if state.sparse_slacks[-1]:
            penalties[-1] *= _PENALTY_GROWTH


@compile_kernel
def decode_samples(
    problem: Problem,
    structure: Structure,
    plan: Plan,
    state: SolutionState,
    moves: MoveWorkspace,
    workspace: Workspace,
    samples: Samples,
) -> int:
    """Fill `samples`, and return the number of rows recorded. `state` starts empty."""
    record_count, sample_count = 0, samples.bits.shape[1]
    has_limbs = len(state.totals) > problem.limits_end
    for rollout in range(len(plan.weights) * sample_count):
        row, sample = rollout // sample_count, rollout % sample_count
        weights, group_order = plan.weights[row], plan.group_order[row]
        _reset_rollout(problem, structure, state, workspace)
        for limit in range(len(workspace.row_usage)):
            workspace.row_usage[limit] = plan.row_usage[row, limit]
        for is_filling in (False, True):
            if is_filling and not is_feasible(problem, state):
                _repair_solution(problem, structure, state, moves, workspace, weights, group_order)
                if not is_feasible(problem, state):
                    break
            for position in range(len(group_order)):
                if len(workspace.row_usage) and not is_filling:
                    group, probabilities = group_order[position], plan.probabilities[row]
                    _subtract_group_usage(
                        problem, structure, probabilities, group, workspace.row_usage
                    )
                count = _list_candidates(
                    problem, structure, plan, state, workspace, row, position, is_filling
                )
                if not count:
                    continue
                uniform = -1.0 if is_filling else plan.uniforms[row, sample, position]
                choice, certainty = _draw_candidate(workspace.candidate_logits, count, uniform)
                if len(workspace.recorded_indices) and certainty < _MAX_RECORDED_PROBABILITY:
                    _record_decision(
                        workspace, record_count, (row, sample, position), count, choice
                    )
                    record_count += count
                # If the choice's prerequisites do not fit, the most probable other one follows.
                while choice >= 0:
                    variable = workspace.candidates[choice]
                    if not (
                        has_limbs or _count_implied_flips(problem, structure, state, variable, 0)
                    ):
                        flip_variable(problem, state, variable)
                        break
                    if _try_move(
                        problem,
                        structure,
                        state,
                        moves,
                        workspace,
                        weights,
                        variable,
                        0.0 if is_filling else -1.0,
                        compute_weighted_sum(weights, state.totals),
                    ):
                        break
                    workspace.candidate_logits[choice] = -np.inf
                    choice, _ = _draw_candidate(workspace.candidate_logits, count, -1.0)
        for word in range(len(state.bits)):
            samples.bits[row, sample, word] = state.bits[word]
        for column in range(len(state.totals)):
            samples.totals[row, sample, column] = state.totals[column]
        _reset_penalties(structure, workspace)
        violation = _compute_violation(problem, state, workspace.penalties)
        samples.violations[row, sample] = 0.0 if is_feasible(problem, state) else violation + 1e-9
    return record_count


@compile_inline
def _list_candidates(
    problem: Problem,
    structure: Structure,
    plan: Plan,
    state: SolutionState,
    workspace: Workspace,
    row: int,
    position: int,
    is_filling: bool,
) -> int:
    """Write the selectable variables of one group, with their logits; return their number."""
    group, count, features = plan.group_order[row, position], 0, workspace.candidate_features
    for entry in range(structure.group_offsets[group], structure.group_offsets[group + 1]):
        variable = structure.group_members[entry]
        logit = float(plan.logits[row, variable])
        if (
            (logit < _MIN_SAMPLED_LOGIT and not is_filling)
            or has_bit(state.bits, variable)
            or not _fits_limits(problem, structure, state, variable, is_filling)
        ):
            continue
        flip_count = _count_implied_flips(problem, structure, state, variable, 0)
        gain = compute_weighted_sum(plan.weights[row], state.marginal_contributions[variable])
        if flip_count < 0 or (is_filling and gain <= 0):
            continue
        if is_filling:
            logit = gain
        else:
            key = row, position, variable
            _write_state_features(
                problem, structure, plan, state, workspace.row_usage, key, features[count]
            )
            features[count, LINK_GAIN_FEATURE] = gain - plan.expected_gains[row, variable]
            features[count, PREREQUISITE_FEATURE] = min(flip_count, 2)
            for index in range(STATE_FEATURE_COUNT):
                logit += plan.state_weights[row, variable, index] * features[count, index]
        workspace.candidates[count], workspace.candidate_logits[count] = variable, logit
        count += 1
    return count


@compile_inline
def _record_decision(
    workspace: Workspace, first_record: int, key: tuple[int, int, int], count: int, choice: int
) -> None:
    """Append a record for each candidate; `key` is the weight row, the sample and the position."""
    for candidate in range(count):
        record = workspace.recorded_indices[first_record + candidate]
        record[0], record[1], record[2] = key
        record[3], record[4] = workspace.candidates[candidate], candidate == choice
        for index in range(STATE_FEATURE_COUNT):
            value = workspace.candidate_features[candidate, index]
            workspace.recorded_features[first_record + candidate, index] = value


@compile_inline
def _reset_penalties(structure: Structure, workspace: Workspace) -> None:
    for limit in range(len(structure.inverse_units)):
        workspace.penalties[limit] = structure.inverse_units[limit]
    workspace.penalties[-1] = 1.0


@compile_inline
def _reset_rollout(
    problem: Problem, structure: Structure, state: SolutionState, workspace: Workspace
) -> None:
    """Empty `state`, without the cost of flipping each variable back."""
    for word in range(len(state.bits)):
        state.bits[word] = 0
    for column in range(len(state.totals)):
        state.totals[column] = 0
    for column in problem.link_columns:
        for variable in range(len(problem.coefficients)):
            state.marginal_contributions[variable, column] = problem.coefficients[variable, column]
    state.sparse_slacks[-1] = 0
    for row in range(len(problem.sparse_bounds)):
        state.sparse_slacks[row] = problem.sparse_bounds[row]
        state.sparse_slacks[-1] += get_violation(problem.sparse_bounds[row])
    _reset_penalties(structure, workspace)
    workspace.remaining_flip_count[0] = 4 * len(problem.coefficients) + 1000
