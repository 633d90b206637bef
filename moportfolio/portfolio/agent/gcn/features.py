"""The GCN's inputs. All are relative to the instance, so that size and units cancel."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import (
    compile_callee,
    compile_fastmath,
    compile_inline,
    compile_kernel,
)
from moportfolio.portfolio.formulation.problem import Problem, has_sparse_rows
from moportfolio.portfolio.formulation.state import (
    MoveWorkspace,
    SolutionState,
    compute_violation,
    compute_weighted_sum,
    evaluate_moves,
    get_state,
)

NODE_FEATURE_COUNT = 8
LINK_FEATURES = slice(1, 4)  # of those
STEP_FEATURE_COUNT = 16
GAIN, LINK_GAIN, MAX_LINK_GAIN, REDUCED_COST, VIOLATION_DECREASE = range(
    5
)  # rows of `LookaheadState.scratch`
PROBABILITY_SLOPE = 2.0  # of the selection probability, as a function of the reduced cost


class LookaheadState(NamedTuple):
    """An estimate of each rollout's completed solution, and scratch space."""

    weights: np.ndarray  # rollouts x objectives, scaled so that a typical project gains about 1
    link_values: np.ndarray  # rollouts x link ends
    selection_probabilities: np.ndarray  # rollouts x variables
    multipliers: np.ndarray  # rollouts x limits, for each column scale of usage
    usage: np.ndarray  # limits x variables, in column scales
    scratch: np.ndarray


class Observation(NamedTuple):
    """One row for each running rollout. The action after the last project is "stop"."""

    features: np.ndarray  # rollouts x actions x STEP_FEATURE_COUNT
    mask: np.ndarray  # rollouts x actions: whether the action is allowed
    expected_counts: np.ndarray  # of the variables that each rollout has yet to add


@compile_inline
def _apply_softsign(value: float) -> float:
    """Nearly the identity for typical values; bounded, and still in order, for outliers."""
    return value / (1 + 0.2 * abs(value))


@compile_kernel
def compute_node_features(
    problem: Problem, lookahead: LookaheadState, nodes: np.ndarray, link_weights: np.ndarray
) -> None:
    """Rescale the weights, and fill link values, node features and the convolutions' weights."""
    variable_count = len(problem.coefficients)
    for rollout in range(len(nodes)):
        weights, value = lookahead.weights[rollout], lookahead.link_values[rollout]
        size = 0.0
        for link in range(len(value)):
            total = 0.0
            for link_column in range(len(problem.link_columns)):
                if problem.link_columns[link_column] < problem.objective_count:
                    total += (
                        weights[problem.link_columns[link_column]]
                        * problem.link_coefficients[link, link_column]
                    )
            value[link] = total
            size += 0.2 * abs(total)  # the prior selection probability of a neighbour
        for variable in range(variable_count):
            size += abs(compute_weighted_sum(weights, problem.coefficients[variable]))
        scale = variable_count / size if size > 0 else 1.0
        for objective in range(len(weights)):
            weights[objective] *= scale
        for variable in range(variable_count):
            first, last = problem.link_offsets[variable], problem.link_offsets[variable + 1]
            positive_sum = negative_sum = load = max_share = 0.0
            for link in range(first, last):
                value[link] *= scale
                positive_sum += max(value[link], 0)
                negative_sum -= min(value[link], 0)
            for link in range(first, last):
                link_weights[rollout, link] = value[link] / (1 + positive_sum + negative_sum)
            for column in range(problem.objective_count, problem.limits_end):
                slack = max(abs(problem.right_hand_sides[column]), problem.column_scales[column])
                share = problem.coefficients[variable, column] * variable_count / (4 * slack)
                load += share / (problem.limits_end - problem.objective_count)
                max_share = max(max_share, share)
            node = nodes[rollout, variable]
            node[0] = _apply_softsign(compute_weighted_sum(weights, problem.coefficients[variable]))
            node[1], node[2] = _apply_softsign(positive_sum / 2), _apply_softsign(negative_sum / 2)
            node[3] = _apply_softsign((last - first) * variable_count / max(len(value), 1))
            node[4], node[5] = _apply_softsign(load), _apply_softsign(max_share)
            node[6], node[7] = has_sparse_rows(problem, variable), 1


@compile_inline
def _estimate_probability(reduced_cost: np.float32) -> np.float32:
    return min(
        max(np.float32(0.5) + np.float32(PROBABILITY_SLOPE) * reduced_cost, np.float32(0)),
        np.float32(1),
    )


@compile_fastmath
def _estimate_usage(
    reduced_cost: np.ndarray, usage: np.ndarray, increase: np.float32
) -> np.float32:
    """Return the expected usage of a limit if its multiplier rose by `increase`."""
    total = np.float32(0)
    for variable in range(len(reduced_cost)):
        total += usage[variable] * _estimate_probability(
            reduced_cost[variable] - increase * usage[variable]
        )
    return total


@compile_callee
def _update_lookahead(
    problem: Problem,
    state: SolutionState,
    lookahead: LookaheadState,
    rollout: int,
    mask: np.ndarray,
) -> None:
    """Update the expected link gains, then bisect each multiplier until its limit is tight."""
    scratch, selection_probabilities, multipliers = (
        lookahead.scratch,
        lookahead.selection_probabilities[rollout],
        lookahead.multipliers[rollout],
    )
    value = lookahead.link_values[rollout]
    for variable in range(len(selection_probabilities)):
        scratch[REDUCED_COST, variable] = -1e9
        if mask[variable]:
            link_gain = max_link_gain = 0.0
            for link in range(problem.link_offsets[variable], problem.link_offsets[variable + 1]):
                neighbour = problem.link_targets[link]
                link_gain += value[link] * selection_probabilities[neighbour] * mask[neighbour]
                max_link_gain += max(value[link], 0) * mask[neighbour]
            priced_usage = 0.0
            for limit in range(len(multipliers)):
                priced_usage += multipliers[limit] * lookahead.usage[limit, variable]
            scratch[LINK_GAIN, variable], scratch[MAX_LINK_GAIN, variable] = (
                link_gain,
                max_link_gain,
            )
            scratch[REDUCED_COST, variable] = scratch[GAIN, variable] + link_gain - priced_usage
    for limit in range(len(multipliers)):
        column, usage = problem.objective_count + limit, lookahead.usage[limit]
        slack = (problem.right_hand_sides[column] - state.totals[column]) / problem.column_scales[
            column
        ]
        multiplier = 0.0
        if _estimate_usage(scratch[REDUCED_COST], usage, np.float32(-multipliers[limit])) > slack:
            low, high = 2.0**-7, 2.0**5
            for _ in range(9):
                multiplier = np.sqrt(low * high)
                if (
                    _estimate_usage(
                        scratch[REDUCED_COST], usage, np.float32(multiplier - multipliers[limit])
                    )
                    > slack
                ):
                    low = multiplier
                else:
                    high = multiplier
        for variable in range(len(selection_probabilities)):
            scratch[REDUCED_COST, variable] -= (
                np.float32(multiplier - multipliers[limit]) * usage[variable]
            )
        multipliers[limit] = multiplier
    for variable in range(len(selection_probabilities)):
        selection_probabilities[variable] = _estimate_probability(scratch[REDUCED_COST, variable])


@compile_inline
def _fits_limits(problem: Problem, totals: np.ndarray, change: np.ndarray) -> bool:
    """Return whether `change` increases no limit's violation."""
    for column in range(problem.objective_count, problem.limits_end):
        if (
            change[column] > 0
            and totals[column] + change[column] > problem.right_hand_sides[column]
        ):
            return False
    return True


@compile_callee
def _write_step_features(
    problem: Problem,
    lookahead: LookaheadState,
    rollout: int,
    state: SolutionState,
    observation: Observation,
    row: int,
) -> None:
    scratch, selection_probabilities = lookahead.scratch, lookahead.selection_probabilities[rollout]
    mask, features = observation.mask[row], observation.features[row]
    best_gain = best_reduced_cost = best_total_gain = -1e3
    expected_count = multiplier = 0.0
    for variable in range(len(selection_probabilities)):
        if mask[variable]:
            best_gain = max(best_gain, scratch[GAIN, variable])
            best_total_gain = max(
                best_total_gain, scratch[GAIN, variable] + scratch[LINK_GAIN, variable]
            )
            best_reduced_cost = max(best_reduced_cost, scratch[REDUCED_COST, variable])
            expected_count += selection_probabilities[variable]
    for limit in range(len(lookahead.usage)):
        multiplier += lookahead.multipliers[rollout, limit]
    observation.expected_counts[row] = expected_count
    for action in range(len(mask)):
        if not mask[action]:
            continue
        out = features[action]
        gain = link_gain = max_link_gain = reduced_cost = violation_decrease = share = (
            probability
        ) = 0.0
        if action < len(selection_probabilities):
            gain, link_gain, max_link_gain = (
                scratch[GAIN, action],
                scratch[LINK_GAIN, action],
                scratch[MAX_LINK_GAIN, action],
            )
            reduced_cost, violation_decrease, probability = (
                scratch[REDUCED_COST, action],
                scratch[VIOLATION_DECREASE, action],
                selection_probabilities[action],
            )
            for limit in range(len(lookahead.usage)):
                column = problem.objective_count + limit
                slack = problem.right_hand_sides[column] - state.totals[column]
                if slack > 0:
                    share = max(
                        share,
                        lookahead.usage[limit, action] * problem.column_scales[column] / slack,
                    )
        priced_usage = gain + link_gain - reduced_cost
        out[0], out[1] = _apply_softsign(gain), _apply_softsign(gain - best_gain)
        out[2], out[3] = _apply_softsign(link_gain), _apply_softsign(max_link_gain / 2)
        out[4], out[5] = (
            _apply_softsign(reduced_cost),
            _apply_softsign(reduced_cost - best_reduced_cost),
        )
        out[6], out[7] = (
            _apply_softsign(gain + link_gain - best_total_gain),
            _apply_softsign(priced_usage),
        )
        out[8], out[9] = (
            _apply_softsign(reduced_cost / (abs(priced_usage) + 0.1)),
            _apply_softsign(share * expected_count),
        )
        out[10], out[11], out[12] = share, _apply_softsign(violation_decrease), probability
        out[13], out[14] = 2 / (1 + expected_count), _apply_softsign(multiplier)
        out[15] = action == len(selection_probabilities)


@compile_kernel
def write_observation(
    problem: Problem,
    states: SolutionState,
    moves: MoveWorkspace,
    lookahead: LookaheadState,
    running: np.ndarray,
    rounds: int,
    observation: Observation,
) -> None:
    """Fill in the observation. Features of masked actions keep their previous values."""
    variable_count = len(problem.coefficients)
    for row in range(len(running)):
        rollout = running[row]
        state, weights, mask = (
            get_state(states, rollout),
            lookahead.weights[rollout],
            observation.mask[row],
        )
        evaluate_moves(problem, state, moves, weights, False)
        violation = compute_violation(problem, state, moves, -1)
        mask[variable_count] = True
        for variable in range(variable_count):
            change = moves.changes[variable]
            mask[variable] = moves.is_possible[variable] and _fits_limits(
                problem, state.totals, change
            )
            if mask[variable]:
                violation_decrease = (
                    violation - compute_violation(problem, state, moves, variable)
                    if violation
                    else 0.0
                )
                lookahead.scratch[GAIN, variable] = compute_weighted_sum(weights, change)
                lookahead.scratch[VIOLATION_DECREASE, variable] = violation_decrease
                mask[variable_count] &= violation_decrease <= 0
                for limit in range(len(lookahead.usage)):
                    column = problem.objective_count + limit
                    lookahead.usage[limit, variable] = (
                        change[column] / problem.column_scales[column]
                    )
        for _ in range(rounds):
            _update_lookahead(problem, state, lookahead, rollout, mask)
        _write_step_features(problem, lookahead, rollout, state, observation, row)
