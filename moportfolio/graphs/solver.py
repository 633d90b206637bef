"""The stage pipeline: a construction by the policy, then local search, under one deadline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.core.stages import Stage, Stopwatch, validate_options
from moportfolio.core.status import Method, Status
from moportfolio.formats.policy_file import Policy, PolicySource, resolve_policy
from moportfolio.graphs.agent import network
from moportfolio.graphs.agent.rollout import run_rollouts
from moportfolio.graphs.graph import Cities, Graph
from moportfolio.graphs.readers.dispatch import load_instance
from moportfolio.graphs.result import GraphResult
from moportfolio.graphs.tasks import CoverTask, CutTask, Task, TourTask

_MAX_ROLLOUTS = 8
_MAX_ROLLOUT_NODES = 5000  # summed over the rollouts, if there are several
_AGENT_TIME_SHARE = 0.3  # if a search follows


def solve(
    problem: str,
    source: Any,
    method: str = Method.SEARCH,
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    policy: PolicySource = None,
    *,
    weight: str | None = None,
) -> GraphResult:
    """Find a small vertex cover, a large cut or a short tour.

    Args:
        problem: "cover", "cut" or "tour".
        source: A path, a networkx graph, an array of points, or a result of `read`.
        method: "agent" for the policy alone, or "search" to add local search.
        time_limit: Seconds after which, as after Ctrl-C, the best solution so far is returned.
        seed: The seed of the local search.
        policy: A policy trained for `problem`; by default, the shipped one.
        weight: As for `read`.
    """
    validate_options(method, time_limit, seed, (Method.AGENT, Method.SEARCH))
    instance = load_instance(source, problem, weight)
    parameters, has_search = load_policy(problem, policy).parameters, method == Method.SEARCH
    deadline, stopwatch = Deadline(time_limit), Stopwatch()
    with deadline.catch_interrupt():
        time_share = _AGENT_TIME_SHARE if has_search else 1
        task = create_task(problem, instance, deadline, has_search)
        deadline.reserve = task.estimate_pass_seconds() / 8  # to complete and verify a solution
        name, nodes = construct_solution(
            task, parameters, create_partial_deadline(deadline, time_share), has_search
        )
        value = task.evaluate_solution(nodes)
        stages = [Stage(name, stopwatch.measure_lap(), value)]
        if has_search and not task.is_optimal(nodes):
            with deadline.pause_clock():
                task.load_search()
            stopwatch.measure_lap()
            nodes = task.improve_solution(nodes, deadline, int(seed))
            value = task.evaluate_solution(nodes)
            stages.append(Stage("search", stopwatch.measure_lap(), value))
    indices = tuple(nodes.tolist())
    labels = tuple(instance.labels[index] for index in indices)
    status = Status.from_outcome(task.is_optimal(nodes), True)
    return GraphResult(problem, status, labels, indices, value, tuple(stages), deadline.interrupted)


def create_task(
    problem: str, instance: Graph | Cities, deadline: Deadline, has_search: bool = False
) -> Task:
    if isinstance(instance, Cities):
        return TourTask(instance, deadline, has_search)
    return CoverTask(instance) if problem == "cover" else CutTask(instance)


def load_policy(problem: str, policy: PolicySource = None) -> Policy:
    """Return the given policy, or the shipped one."""
    shipped_path = Path(__file__).with_name(f"{problem}.safetensors")
    return resolve_policy(policy, f"{problem} policy", network.get_parameter_shapes, shipped_path)


def construct_solution(
    task: Task, parameters: Mapping[str, np.ndarray], deadline: Deadline, is_single_rollout: bool
) -> tuple[str, np.ndarray]:
    """Return the stage's name and the best rollout, or a greedy solution if time is too short."""
    if not task.can_run_agent or deadline.get_remaining_seconds() < task.estimate_pass_seconds():
        return "greedy", task.complete_greedily(None)
    count = 1 if is_single_rollout else min(max(_MAX_ROLLOUT_NODES // task.size, 1), _MAX_ROLLOUTS)
    environment, stopwatch = task.create_environment(count), Stopwatch()
    for _ in run_rollouts(environment, parameters):
        is_late = deadline.get_remaining_seconds() < stopwatch.measure_lap()
        if is_late and environment.observe_state()[1].any():
            return "greedy", task.complete_greedily(environment.selected[:, 0])
    solutions = (task.extract_solution(environment, rollout) for rollout in range(count))
    return "agent", min(solutions, key=lambda nodes: task.sense * task.evaluate_solution(nodes))
