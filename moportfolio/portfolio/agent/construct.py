"""The first stage: the policy builds one solution for each weight vector."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.formats import policy_file
from moportfolio.formats.policy_file import Policy, Shapes, resolve_policy
from moportfolio.portfolio.agent import network
from moportfolio.portfolio.agent.blas import limit_blas_threads
from moportfolio.portfolio.agent.decoder import Samples
from moportfolio.portfolio.agent.design import BipartiteDesign, parse_design
from moportfolio.portfolio.agent.graph import Graph, ProblemEncoder
from moportfolio.portfolio.agent.sampling import compute_values, draw_uniforms, sample_solutions
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
lazy from moportfolio.portfolio.agent.gcn import network as gcn_network
lazy from moportfolio.portfolio.agent.gcn.rollout import (
    create_environment,
    embed_nodes,
    run_rollouts,
)

PolicySource = policy_file.PolicySource

KIND = "portfolio policy"
MAX_SAMPLE_COUNT = 64
_SHIPPED_PATH = Path(__file__).with_name("portfolio.safetensors")
_LONG_HORIZON_PATH = Path(__file__).with_name("long_horizon.safetensors")
# Weight vectors x variables. A batch should fit the CPU cache, but an edge is processed for 8
# weight vectors as fast as for one. The maximum bounds memory and the time between deadline checks.
_CACHED_BATCH_SIZE, _VECTOR_WIDTH, _MAX_BATCH_SIZE = 2**14, 8, 2**18
# Cells are variables x limits. Larger problems are solved for a few weight vectors only.
_MAX_CELLS_FOR_ALL_WEIGHTS, _MAX_ENCODED_CELLS, _MIN_WEIGHT_COUNT = 2**19, 2**21, 3
_DUAL_STEPS_WITHOUT_LP = 15
# With many limits: the most cells x weight vectors x extra dual steps, and likewise x samples.
_MAX_REPEATED_CELLS, _CELLS_PER_VARIABLE = 2**26, 16
_QUICK_EXTRA_STEP_COUNT = 8  # where a search follows
_SAMPLED_VARIABLES = 6400  # samples x variables for each weight vector, at most
_SAMPLE_COUNT_PLAIN, _SAMPLE_COUNT_WITH_LINKS = 2, 12  # with at most two limits and no rules


class Rollouts(NamedTuple):
    """One solution for each weight vector of a batch."""

    bits: np.ndarray
    totals: np.ndarray
    is_feasible: np.ndarray


def load_policy(source: PolicySource) -> Policy:
    """Read a policy file. None is the shipped policy, and a `Policy` is returned as it is."""
    return resolve_policy(source, KIND, get_parameter_shapes, _SHIPPED_PATH)


def select_long_horizon_policy(policy: Policy) -> Policy:
    """Replace the shipped policy by its variant for many limits; keep any other policy.

    One set of parameters, trained on both kinds of problem, did worse on each.
    """
    if policy is not load_policy(None):
        return policy
    return resolve_policy(None, KIND, get_parameter_shapes, _LONG_HORIZON_PATH)


def get_parameter_shapes(settings: dict[str, Any]) -> Shapes:
    """Return the parameter shapes of the design in a policy's `settings`."""
    design = parse_design(settings)
    if isinstance(design, BipartiteDesign):
        return network.get_parameter_shapes(design)
    return gcn_network.get_parameter_shapes(design)


def choose_sample_count(problem: Problem) -> int:
    """Return the default number of samples for each weight vector.

    Sampling gains most on small problems with several constraints.
    """
    has_few_limits = problem.limits_end - problem.objective_count <= 2
    is_simple = has_few_limits and not len(problem.sparse_bounds)
    count = max(1, _SAMPLED_VARIABLES // len(problem.coefficients))
    if not is_simple:
        return min(count, MAX_SAMPLE_COUNT)
    return min(
        count, _SAMPLE_COUNT_WITH_LINKS if len(problem.link_targets) else _SAMPLE_COUNT_PLAIN
    )


def construct_solutions(
    instance: Instance,
    problem: Problem,
    weights: np.ndarray,
    policy: Policy,
    deadline: Deadline,
    sample_count: int | None = None,
) -> Iterator[Rollouts]:
    """Yield the best of several samples for each weight vector, in batches.

    The result is deterministic. The first sample takes the most probable choices. A second does so
    without the learned corrections, which can misorder near ties.

    Args:
        instance: The instance of `problem`.
        problem: The problem to solve.
        weights: (weight vectors, objectives), for objectives divided by their column scales.
        policy: The policy. A GCN policy makes one rollout, whatever `sample_count` is.
        deadline: No batch after the first starts once it has expired.
        sample_count: Samples for each weight vector. Default `choose_sample_count(problem)`.
    """
    design = parse_design(policy.settings)
    if not isinstance(design, BipartiteDesign):
        for samples in run_rollouts(instance, problem, weights, policy, design, deadline, None):
            yield Rollouts(samples.bits[:, 0], samples.totals[:, 0], samples.violations[:, 0] == 0)
        return
    count = sample_count or choose_sample_count(problem)
    cell_count = problem.coefficients[:, problem.objective_count : problem.limits_end].size
    cell_count += len(problem.sparse_entries) - problem.sparse_offsets[problem.rule_count]
    # Where one LP would take seconds, further dual steps replace it.
    is_large = cell_count > _MAX_CELLS_FOR_ALL_WEIGHTS
    encoder = ProblemEncoder(problem, design.lp_inputs and not is_large, deadline)
    if not (is_large or encoder.extra_step_count):
        yield from _sample_best(encoder, weights, policy, design, count, deadline)
        return
    if encoder.extra_step_count:
        cell_count += _CELLS_PER_VARIABLE * len(problem.coefficients)
    anchors, anchor_count = weights, max(_MIN_WEIGHT_COUNT, _MAX_ENCODED_CELLS // cell_count)
    if len(weights) > anchor_count:
        anchors = generate_weight_vectors(anchor_count, problem.objective_count)
    if encoder.extra_step_count:
        policy = select_long_horizon_policy(policy)
        repeat_count = 1 + _MAX_REPEATED_CELLS // (cell_count * len(anchors))
        step_count = _QUICK_EXTRA_STEP_COUNT if sample_count == 1 else encoder.extra_step_count
        encoder.extra_step_count = min(step_count, repeat_count)
        count = sample_count or min(repeat_count, MAX_SAMPLE_COUNT)
    else:
        design = replace(design, dual_steps=max(design.dual_steps, _DUAL_STEPS_WITHOUT_LP))
    # If the deadline leaves time for one batch only, it is the one for the first objective.
    anchors = anchors[(-anchors[:, 0]).argsort(kind="stable")]
    batches = _sample_best(encoder, anchors, policy, design, count, deadline)
    solved = Rollouts._make(map(np.concatenate, zip(*batches, strict=True)))
    nearest = np.abs(weights[:, None] - anchors[: len(solved.bits)]).sum(axis=2).argmin(axis=1)
    yield Rollouts._make(array[nearest] for array in solved)


def _sample_best(
    encoder: ProblemEncoder,
    weights: np.ndarray,
    policy: Policy,
    design: BipartiteDesign,
    count: int,
    deadline: Deadline,
) -> Iterator[Rollouts]:
    """Yield the best of `count` samples for each weight vector, until `deadline` expires."""
    rng = np.random.default_rng(0)
    for graph, scaled, output in _encode_batches(encoder, weights, policy, design, count):
        uniforms = draw_uniforms(rng, encoder, len(scaled), max(1, count - 1))
        uniforms[:, 0] = -1
        samples, _ = sample_solutions(encoder, graph, scaled, output, uniforms)
        if count > 1:
            output = output._replace(logits=output.uncorrected_logits)
            uncorrected, _ = sample_solutions(encoder, graph, scaled, output, uniforms[:, :1])
            samples = Samples._make(map(np.hstack, zip(samples, uncorrected, strict=True)))
        yield select_best_samples(samples, scaled)
        if deadline.is_expired():
            return


def select_best_samples(samples: Samples, scaled_weights: np.ndarray) -> Rollouts:
    """Select the best feasible sample of each weight vector, or else the least infeasible."""
    best = np.lexsort((-compute_values(samples, scaled_weights), samples.violations))[:, 0]
    bits, totals, violations = (array[np.arange(len(best)), best] for array in samples)
    return Rollouts(bits, totals, violations == 0)


def draw_samples(
    instance: Instance,
    problem: Problem,
    weights: np.ndarray,
    policy: Policy,
    sample_count: int,
    rng: np.random.Generator,
) -> Iterator[Samples]:
    """Yield batches that together hold `sample_count` random rollouts for each weight vector."""
    design = parse_design(policy.settings)
    if isinstance(design, BipartiteDesign):
        encoder = ProblemEncoder(problem, design.lp_inputs)
        for graph, scaled, output in _encode_batches(
            encoder, weights, policy, design, sample_count
        ):
            uniforms = draw_uniforms(rng, encoder, len(scaled), sample_count)
            yield sample_solutions(encoder, graph, scaled, output, uniforms)[0]
    else:
        repeated, deadline = weights.repeat(sample_count, axis=0), Deadline(np.inf)
        yield from run_rollouts(instance, problem, repeated, policy, design, deadline, rng)


def _encode_batches(
    encoder: ProblemEncoder,
    weights: np.ndarray,
    policy: Policy,
    design: BipartiteDesign,
    sample_count: int,
) -> Iterator[tuple[Graph, np.ndarray, network.Output]]:
    """Yield the graph, the scaled weights and the network's output for each batch of weights."""
    size = encoder.variable_count * (1 + sample_count // MAX_SAMPLE_COUNT)
    size += (len(encoder.problem.link_targets) + encoder.problem.coefficients.size) // 16
    batch_size = max(1, _CACHED_BATCH_SIZE // size, min(_VECTOR_WIDTH, _MAX_BATCH_SIZE // size))
    for start in range(0, len(weights), batch_size):
        batch = weights[start : start + batch_size]
        with limit_blas_threads(len(batch) * encoder.variable_count):
            graph, scaled = encoder.build_graph(batch)
            output = network.evaluate_network(
                policy.parameters, design, graph, network.NUMPY_BACKEND
            )
        yield graph, scaled, output


def archive_feasible(archive: Archive, problem: Problem, batches: Iterable[Rollouts]) -> np.ndarray:
    """Add the feasible solutions to `archive`, and return the bits of all solutions."""
    selections = []
    for rollouts in batches:
        archive.add_solutions(rollouts.totals, rollouts.bits, rollouts.is_feasible.nonzero()[0])
        selections.append(rollouts.bits)
    return np.concatenate(selections)


def compute_rollouts(
    instance: Instance,
    weights: np.ndarray,
    policy: PolicySource = None,
    sample_count: int | None = None,
) -> np.ndarray:
    """Return the agent's solutions as booleans (weight vectors, variables), feasible or not."""
    problem = build_problem(instance)
    batches = construct_solutions(
        instance,
        problem,
        np.asarray(weights, float),
        load_policy(policy),
        Deadline(np.inf),
        sample_count,
    )
    return unpack_bits(np.vstack([batch.bits for batch in batches]), len(problem.coefficients))


def compute_embeddings(instance: Instance, weight: np.ndarray, policy: Policy) -> np.ndarray:
    """Return the last hidden layer, (variables, channels), under the weight vector `weight`."""
    problem, design = build_problem(instance), parse_design(policy.settings)
    if not isinstance(design, BipartiteDesign):
        environment = create_environment(instance, problem, weight[None], design)
        return embed_nodes(environment, policy)[:-1]  # without the stop action
    graph, _ = ProblemEncoder(problem, design.lp_inputs).build_graph(weight[None])
    output = network.evaluate_network(policy.parameters, design, graph, network.NUMPY_BACKEND)
    return np.asarray(output.embeddings[:, :, 0].T)
