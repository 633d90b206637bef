"""Rolls out a GCN policy, which scores every action again at each step."""

from collections.abc import Iterator

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.kernels import compile_kernel
from moportfolio.core.ranking import select_top_k
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent.blas import limit_blas_threads
from moportfolio.portfolio.agent.decoder import Samples
from moportfolio.portfolio.agent.design import GcnDesign
from moportfolio.portfolio.agent.gcn import network
from moportfolio.portfolio.agent.gcn.environment import Environment
from moportfolio.portfolio.agent.gcn.features import STEP_FEATURE_COUNT, Observation
from moportfolio.portfolio.agent.gcn.published import PublishedEnvironment
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState, get_state, is_feasible
from moportfolio.portfolio.model.instance import Instance

_MAX_BATCH_SIZE = 2**16  # rollouts x variables, so that a batch stays in the CPU cache


def create_environment(
    instance: Instance, problem: Problem, weights: np.ndarray, design: GcnDesign
) -> Environment:
    """Return the environment of `design`, with one rollout for each row of `weights`."""
    if design.published:
        return PublishedEnvironment(problem, weights, design, instance.link_ends)
    return Environment(problem, weights, design)


def run_rollouts(
    instance: Instance,
    problem: Problem,
    weights: np.ndarray,
    policy: Policy,
    design: GcnDesign,
    deadline: Deadline,
    rng: np.random.Generator | None,
) -> Iterator[Samples]:
    """Yield batches with one rollout for each weight vector, which is greedy if `rng` is None."""
    variable_count = len(problem.coefficients)
    size = variable_count + (len(problem.link_targets) + problem.coefficients.size) // 16
    batch_size = max(1, _MAX_BATCH_SIZE // size)
    for start in range(0, len(weights), batch_size):
        batch = weights[start : start + batch_size]
        environment = create_environment(instance, problem, batch, design)
        with limit_blas_threads(np.inf if design.published else len(batch) * variable_count):
            _run_episodes(environment, policy, deadline, rng)
        states, violations = environment.states, np.empty((len(batch), 1))
        _mark_infeasible(problem, states, violations)
        yield Samples(states.bits[:, None], states.totals[:, None], violations)
        if deadline.is_expired():
            return


def embed_nodes(environment: Environment, policy: Policy) -> np.ndarray:
    """Return one embedding for each action of each rollout."""

    def aggregate_neighbours(nodes: np.ndarray) -> np.ndarray:
        sums = np.zeros_like(nodes)
        offsets, targets = environment.link_offsets, environment.link_targets
        _sum_neighbours(offsets, targets, environment.link_weights, nodes, sums)
        return sums

    nodes = environment.nodes.reshape(-1, environment.nodes.shape[2])
    return np.asarray(network.apply_convolutions(policy.parameters, nodes, aggregate_neighbours))


def _run_episodes(
    environment: Environment, policy: Policy, deadline: Deadline, rng: np.random.Generator | None
) -> None:
    rollout_count, action_count, _ = environment.nodes.shape
    actions = np.empty((rollout_count, action_count), np.int64)
    encoded = projected = np.empty((0, 0), np.float32)
    while (count := len(environment.running)) and not deadline.is_expired():
        observation = environment.get_observation()
        if not len(encoded) or not environment.has_static_nodes:
            embeddings = embed_nodes(environment, policy)
            encoded = projected = network.project_embeddings(policy.parameters, embeddings)
        if len(projected) != count * action_count:
            running = encoded.reshape(rollout_count, action_count, -1)[environment.running]
            projected = running.reshape(count * action_count, -1)
        features = observation.features.reshape(-1, STEP_FEATURE_COUNT)
        logits, _ = network.compute_logits(policy.parameters, projected, features)
        if rng:
            logits += rng.gumbel(size=len(logits))
        logits = logits.reshape(count, action_count)
        _select_actions(logits, observation, environment.stride, actions)
        environment.apply_actions(actions)


@compile_kernel
def _sum_neighbours(
    offsets: np.ndarray,
    targets: np.ndarray,
    link_weights: np.ndarray,
    nodes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`link_weights` is (rollouts, link ends); `nodes`, `sums` are (rollouts x actions, width)."""
    action_count = len(offsets)
    for rollout in range(len(link_weights)):
        for variable in range(action_count - 1):
            total = sums[rollout * action_count + variable]
            for link in range(offsets[variable], offsets[variable + 1]):
                neighbour = nodes[rollout * action_count + targets[link]]
                weight = link_weights[rollout, link]
                for feature in range(len(total)):
                    total[feature] += weight * neighbour[feature]


@compile_kernel
def _select_actions(
    logits: np.ndarray, observation: Observation, stride: float, actions: np.ndarray
) -> None:
    """Select the top variables of each row of `logits` whose logit exceeds that of stopping."""
    stop_action = logits.shape[1] - 1
    for row in range(len(logits)):
        for action in range(stop_action + 1):
            if not observation.mask[row, action]:
                logits[row, action] = -np.inf
        max_count = max(1, int(observation.expected_counts[row] * stride))
        threshold = logits[row, stop_action]
        count = select_top_k(logits[row, :stop_action], threshold, actions[row, :max_count])
        actions[row, count] = -1 if count else stop_action


@compile_kernel
def _mark_infeasible(problem: Problem, states: SolutionState, violations: np.ndarray) -> None:
    """Set `violations` (rollouts, 1) to 0 for feasible states and to 1 for the others."""
    for row in range(len(violations)):
        violations[row, 0] = not is_feasible(problem, get_state(states, row))
