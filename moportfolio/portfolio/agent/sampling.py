"""Prepares the decoder's input from the network's output, and runs the decoder."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.portfolio.agent.decoder import (
    STATE_FEATURE_COUNT,
    Plan,
    Samples,
    Structure,
    Workspace,
    decode_samples,
)
from moportfolio.portfolio.agent.graph import Graph, ProblemEncoder
from moportfolio.portfolio.agent.network import NUMPY_BACKEND, Output
from moportfolio.portfolio.formulation.state import create_empty_state, create_move_workspace


class Decisions(NamedTuple):
    """The uncertain decisions of a batch of rollouts, with one row for each candidate variable."""

    indices: np.ndarray  # (weight index, sample index, position, variable, is chosen)
    features: np.ndarray  # (candidates, STATE_FEATURE_COUNT)


def draw_uniforms(
    rng: np.random.Generator, encoder: ProblemEncoder, weight_count: int, sample_count: int
) -> np.ndarray:
    """Return the random numbers for `sample_solutions`."""
    return rng.random((weight_count, sample_count, encoder.group_count), np.float32)


def sample_solutions(
    encoder: ProblemEncoder,
    graph: Graph,
    scaled_weights: np.ndarray,
    output: Output,
    uniforms: np.ndarray,
    record: bool = False,
) -> tuple[Samples, Decisions]:
    """Decode solutions for each weight vector.

    Args:
        encoder: The problem's encoder.
        graph: The graph that `encoder.build_graph` returned.
        scaled_weights: The weights that it returned.
        output: The network's output on `graph`, as NumPy arrays.
        uniforms: From `draw_uniforms`. A negative number selects the most probable choice.
        record: Whether to return the decisions, for training.
    """
    problem, (weight_count, sample_count, _) = encoder.problem, uniforms.shape
    structure = Structure(
        encoder.group_offsets,
        encoder.group_members,
        1 / encoder.limit_units,
        encoder.is_packing_limit,
        encoder.is_packing_rule,
        1 / encoder.row_units,
    )
    group_size = int(np.diff(encoder.group_offsets).max())
    max_records = record * weight_count * sample_count * encoder.variable_count
    workspace = Workspace(
        np.empty(encoder.limit_count + 1),
        np.empty(1, np.int64),
        np.empty(len(encoder.row_units)),
        np.empty(group_size, np.int64),
        np.empty(group_size),
        np.empty((group_size, STATE_FEATURE_COUNT)),
        np.empty((max_records, 5), np.int64),
        np.empty((max_records, STATE_FEATURE_COUNT), np.float32),
    )
    samples = Samples(
        np.empty((weight_count, sample_count, count_words(encoder.variable_count)), np.int64),
        np.empty((weight_count, sample_count, problem.coefficients.shape[1]), np.int64),
        np.empty((weight_count, sample_count)),
    )
    count = decode_samples(
        problem,
        structure,
        _build_plan(encoder, graph, scaled_weights, output, uniforms),
        create_empty_state(problem),
        create_move_workspace(problem),
        workspace,
        samples,
    )
    return samples, Decisions(
        workspace.recorded_indices[:count], workspace.recorded_features[:count]
    )


def _build_plan(
    encoder: ProblemEncoder,
    graph: Graph,
    scaled_weights: np.ndarray,
    output: Output,
    uniforms: np.ndarray,
) -> Plan:
    logits, probabilities = output.logits[0].T.copy(), np.ascontiguousarray(output.probabilities)
    priorities = logits
    if encoder.group_count < encoder.variable_count:
        members = logits.take(encoder.group_members, axis=1)
        priorities = np.maximum.reduceat(members, encoder.group_offsets[:-1], axis=1)
    order = (-priorities).argsort(axis=1)
    rows = np.arange(len(order))[:, None]

    cell_count = encoder.group_count * encoder.limit_count
    usage = NUMPY_BACKEND.propagate(encoder.group_usage, probabilities, cell_count, False)
    usage = usage.reshape(encoder.group_count, encoder.limit_count, len(order))[order, :, rows]
    usage = usage.cumsum(axis=1)

    # The sparse limits are the last constraints.
    constraint_count = graph.multipliers.shape[1]
    sparse_limits = slice(constraint_count - len(encoder.row_units), constraint_count)
    row_usage = graph.multipliers
    if len(encoder.row_units):
        row_usage = NUMPY_BACKEND.propagate(graph.matrix, probabilities, constraint_count, False)

    gains = graph.values
    if len(graph.links.targets):
        positions = np.empty(order.shape[::-1], np.int32)
        positions[order, rows] = np.arange(encoder.group_count)
        targets, sources, values = graph.links
        is_earlier = (
            positions[encoder.group_indices[sources]] < positions[encoder.group_indices[targets]]
        )
        earlier_links = graph.links._replace(coefficients=values * is_earlier)
        gains = gains + NUMPY_BACKEND.propagate(earlier_links, probabilities, len(logits[0]), False)
    arrays = (
        scaled_weights,
        order,
        logits,
        output.state_weights.T,
        output.multipliers[0, : encoder.limit_count].T,
        usage[:, -1:] - usage,
        probabilities[0].T,
        output.multipliers[0, sparse_limits].T,
        row_usage[0, sparse_limits].T,
        gains[0].T,
        uniforms,
    )
    return Plan._make(map(np.ascontiguousarray, arrays))


def compute_values(samples: Samples, scaled_weights: np.ndarray) -> np.ndarray:
    """Return each sample's weighted sum, with shape (weight vectors, samples)."""
    objectives = samples.totals[:, :, : scaled_weights.shape[1]]
    return np.asarray((objectives @ scaled_weights[:, :, None])[:, :, 0])
