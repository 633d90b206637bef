"""The GCN's environment: a batch of solutions, each built stepwise under its own weights."""

import numpy as np

from moportfolio.core.bitsets import has_bit
from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.agent.design import GcnDesign
from moportfolio.portfolio.agent.gcn import features
from moportfolio.portfolio.agent.gcn.features import (
    NODE_FEATURE_COUNT,
    STEP_FEATURE_COUNT,
    LookaheadState,
    Observation,
)
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import (
    MoveWorkspace,
    SolutionState,
    apply_move,
    create_empty_states,
    create_move_workspace,
    finish_move,
    get_state,
)

# When solving, a step adds this share of the expected number of remaining additions.
# With links, each addition changes other marginal gains, so steps are shorter.
STRIDE, LINKED_STRIDE = 0.4, 1 / 6
INITIAL_LOOKAHEAD_ROUNDS = 10  # later steps refine the previous estimate once


class Environment:
    """An action adds a project with its missing prerequisites, or stops."""

    has_static_nodes = True  # so the graph is encoded once, not at every step

    def __init__(self, problem: Problem, weights: np.ndarray, design: GcnDesign) -> None:
        rollout_count, variable_count = len(weights), len(problem.coefficients)
        limit_count, link_end_count = (
            problem.limits_end - problem.objective_count,
            len(problem.link_targets),
        )
        self.problem = problem
        self.stop_action = variable_count
        self.states = create_empty_states(problem, rollout_count)
        self.running = np.arange(rollout_count)
        self.lookahead = LookaheadState(
            weights / problem.column_scales[: problem.objective_count],
            np.empty((rollout_count, link_end_count), np.float32),
            np.full((rollout_count, variable_count), 0.2, np.float32),
            np.zeros((rollout_count, limit_count)),
            np.zeros((limit_count, variable_count), np.float32),
            np.empty((5, variable_count), np.float32),
        )
        self.nodes = np.zeros((rollout_count, variable_count + 1, NODE_FEATURE_COUNT), np.float32)
        self.link_weights = np.empty((rollout_count, link_end_count), np.float32)
        features.compute_node_features(problem, self.lookahead, self.nodes, self.link_weights)
        self.link_offsets, self.link_targets = problem.link_offsets, problem.link_targets
        self.stride = LINKED_STRIDE if link_end_count else STRIDE
        if not design.convolve:
            self.link_weights[:] = 0
        if not design.look_ahead:
            self.lookahead.link_values[:] = self.nodes[..., features.LINK_FEATURES] = 0
        self._moves = create_move_workspace(problem)
        self._rounds = INITIAL_LOOKAHEAD_ROUNDS
        self._observation = Observation(
            np.zeros((rollout_count, variable_count + 1, STEP_FEATURE_COUNT), np.float32),
            np.empty((rollout_count, variable_count + 1), np.bool_),
            np.empty(rollout_count),
        )
        if self.states.sparse_slacks[0, -1]:
            is_unit_row = (np.diff(problem.sparse_offsets) == 1) & (problem.sparse_bounds < 0)
            is_unit_row[problem.rule_count :] = False
            mandatory = problem.sparse_entries[problem.sparse_offsets[:-1][is_unit_row], 0]
            self.apply_actions(np.tile(np.append(mandatory, -1), (rollout_count, 1)), forced=True)

    def get_observation(self) -> Observation:
        """Observe the running rollouts. The next call overwrites the arrays."""
        count = len(self.running)
        observation = Observation(
            self._observation.features[:count],
            self._observation.mask[:count],
            self._observation.expected_counts[:count],
        )
        features.write_observation(
            self.problem,
            self.states,
            self._moves,
            self.lookahead,
            self.running,
            self._rounds,
            observation,
        )
        self._rounds = 1
        return observation

    def apply_actions(self, actions: np.ndarray, forced: bool = False) -> None:
        """Take a row of actions, ended early by -1, in each running rollout."""
        running_count = _apply_actions(
            self.problem,
            self.states,
            self._moves,
            self.lookahead.weights,
            self.running,
            actions,
            forced,
        )
        self.running = self.running[:running_count]

    def compute_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each rollout's weighted sum and violation, in column scales."""
        problem, totals = self.problem, self.states.totals
        limits = slice(problem.objective_count, problem.limits_end)
        excess = (
            np.maximum(totals - problem.right_hand_sides, 0)[:, limits]
            / problem.column_scales[limits]
        )
        value = (totals[:, : problem.objective_count] * self.lookahead.weights).sum(axis=1)
        return value, excess.sum(axis=1) + self.states.sparse_slacks[:, -1]


@compile_kernel
def _apply_actions(
    problem: Problem,
    states: SolutionState,
    moves: MoveWorkspace,
    weights: np.ndarray,
    running: np.ndarray,
    actions: np.ndarray,
    forced: bool,
) -> int:
    """Move the unfinished rollouts to the front of `running`, and return their count."""
    variable_count, running_count = len(problem.coefficients), 0
    before = moves.changes[0]
    for row in range(len(running)):
        rollout = running[row]
        if actions[row, 0] == variable_count:
            continue
        running[running_count] = rollout
        running_count += 1
        state = get_state(states, rollout)
        for variable in actions[row]:
            if variable < 0:
                break
            if has_bit(state.bits, variable):
                continue
            for column in range(len(before)):
                before[column] = state.totals[column]
            end, keep = apply_move(
                problem, state, moves, weights[rollout], variable, 0, variable_count, False
            )
            # An earlier action of the same step may have used the slack.
            for column in range(problem.objective_count, problem.limits_end):
                keep &= state.totals[column] <= max(
                    before[column], problem.right_hand_sides[column]
                )
            finish_move(problem, state, moves, 0, end, keep or forced)
    return running_count
