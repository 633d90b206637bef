"""A `Problem` as a linear model over choice groups, in floats that hold its integers exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.core.simd import LANE_COUNT
from moportfolio.portfolio.formulation.presolve import (
    ChoiceGroups,
    detect_choice_groups,
    group_link_ends,
)
from moportfolio.portfolio.formulation.problem import Problem, compute_column_bounds

MAX_ROW_COUNT = 256
_MAX_MAGNITUDE = 2**53  # of the sum of a row's absolute coefficients, for exact float sums
_MAX_CELL_COUNT = 2**23


class Tails(NamedTuple):
    """The tail term of each tail column: the highest weighted sum of a share of scenario losses."""

    rows: np.ndarray  # (tail_count,) the row to which the term is added
    losses: np.ndarray  # (tail_count, variable_count + 1, padded scenario_count); last row zero
    weights: np.ndarray  # (tail_count, padded scenario_count)
    tail_weights: np.ndarray  # (tail_count,)
    ranges: np.ndarray  # (tail_count,) an upper bound on the term


class LinearModel(NamedTuple):
    """Rows are the negated objectives and the limits, all "<=" and scaled by powers of two.

    Variable indices: the problem's, padded to whole words; one product for each link; one
    continuous variable in [0, 1] for each tail; and `null_variable`, the option to choose nothing.
    Rule rows, the rows that define products, and tail cuts are added only when violated.
    """

    objective_count: int
    row_count: int
    first_product: int
    first_continuous: int
    null_variable: int
    columns: np.ndarray  # (null_variable + 1, padded row_count)
    right_hand_sides: np.ndarray  # (padded row_count,); an objective's is minus its lowest total
    row_scales: np.ndarray  # (padded row_count,)
    magnitudes: np.ndarray  # (padded row_count,) bounds |right-hand side| + sum |coefficients|
    group_offsets: np.ndarray  # (group_count + 1,) into `options`; products and tails come last
    options: np.ndarray  # variable indices, with `null_variable` first where it is allowed
    variable_groups: np.ndarray  # (null_variable + 1,)
    link_ends: np.ndarray  # (link_count, 2)
    rule_offsets: np.ndarray  # CSR offsets of the lazy rows
    rule_entries: np.ndarray  # (entry_count, 2): variable index and sign
    rule_bounds: np.ndarray
    tails: Tails


def pad_to_lanes(count: int) -> int:
    """Round `count` up to whole vectors."""
    return -(-count // LANE_COUNT) * LANE_COUNT


def is_supported(problem: Problem) -> bool:
    """Return whether the problem is small enough for dense rows, and exact in floats."""
    lowest, highest = compute_column_bounds(problem)
    variable_count = len(problem.coefficients) + len(problem.link_targets) // 2
    return (
        problem.limits_end + LANE_COUNT <= MAX_ROW_COUNT
        and variable_count * pad_to_lanes(problem.limits_end) <= _MAX_CELL_COUNT
        and (highest - lowest)[: problem.limits_end].max() < _MAX_MAGNITUDE
    )


def build_linear_model(problem: Problem, tail_columns: Sequence[tuple] = ()) -> LinearModel:
    """Build the model of a problem for which `is_supported` holds."""
    variable_count, row_count = len(problem.coefficients), problem.limits_end
    objective_count, width = problem.objective_count, pad_to_lanes(row_count)
    sources = np.arange(variable_count).repeat(np.diff(problem.link_offsets))
    link_indices = (sources < problem.link_targets).nonzero()[0]
    link_ends = np.column_stack([sources[link_indices], problem.link_targets[link_indices]])
    first_product = 64 * count_words(variable_count)
    first_continuous = first_product + len(link_ends)
    null_variable = first_continuous + len(tail_columns)
    tails = _build_tails(problem, tail_columns)

    columns = np.zeros((null_variable + 1, width))
    columns[:variable_count, :row_count] = problem.coefficients[:, :row_count]
    is_row = problem.link_columns < row_count
    columns[first_product:first_continuous, problem.link_columns[is_row]] = (
        problem.link_coefficients[link_indices][:, is_row]
    )
    columns[:, :objective_count] *= -1
    columns[first_continuous + np.arange(len(tails.rows)), tails.rows] = tails.ranges
    right_hand_sides, row_scales = np.zeros(width), np.ones(width)
    right_hand_sides[:row_count] = problem.right_hand_sides[:row_count]
    right_hand_sides[:objective_count] = np.maximum(columns[:, :objective_count], 0).sum(axis=0)
    row_scales[:row_count] = 2.0 ** -np.round(np.log2(problem.column_scales[:row_count]))
    columns *= row_scales
    right_hand_sides *= row_scales

    groups = detect_choice_groups(problem)
    group_count, auxiliary_count = len(groups.is_required), null_variable - first_product
    variable_groups = np.full(null_variable + 1, -1)
    variable_groups[:variable_count] = groups.group_indices
    variable_groups[first_product:null_variable] = group_count + np.arange(auxiliary_count)
    variables = (variable_groups >= 0).nonzero()[0]
    optional_groups = np.append(~groups.is_required, np.ones(auxiliary_count, bool)).nonzero()[0]
    option_groups = np.concatenate([optional_groups, variable_groups[variables]])
    options = np.concatenate([np.full(len(optional_groups), null_variable), variables])
    return LinearModel(
        objective_count,
        row_count,
        first_product,
        first_continuous,
        null_variable,
        columns,
        right_hand_sides,
        row_scales,
        2 * np.abs(columns).sum(axis=0) + np.abs(right_hand_sides) + row_scales,
        np.append(0, np.bincount(option_groups).cumsum()),
        options[option_groups.argsort(kind="stable")],
        variable_groups,
        link_ends,
        *_build_lazy_rows(problem, groups, link_ends, columns[first_product:first_continuous]),
        tails,
    )


def _build_lazy_rows(
    problem: Problem, groups: ChoiceGroups, link_ends: np.ndarray, link_columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rule rows that groups do not imply, and the McCormick rows of the products."""
    lengths, is_lazy = np.diff(problem.rule_offsets), ~groups.is_implied
    blocks = [
        (
            lengths[is_lazy],
            problem.rule_entries[is_lazy.repeat(lengths)],
            problem.rule_bounds[is_lazy],
        )
    ]
    if len(link_ends):
        products = 64 * count_words(len(problem.coefficients)) + np.arange(len(link_ends))
        # A product needs an upper bound only if a row gains by it, a lower one only if a row loses.
        is_gain, is_loss = (link_columns < 0).any(axis=1), (link_columns > 0).any(axis=1)
        blocks.append(_build_product_bounds(groups, products[is_gain], link_ends[is_gain]))
        variables = np.column_stack([products, link_ends])[is_loss]
        entries = np.stack(np.broadcast_arrays(variables, [-1, 1, 1]), axis=2).reshape(-1, 2)
        blocks.append((np.full(len(variables), 3), entries, np.ones(len(variables), np.int64)))
    lengths, entries, bounds = map(np.concatenate, zip(*blocks, strict=True))
    return np.append(0, lengths.cumsum()), entries, bounds


def _build_product_bounds(
    groups: ChoiceGroups, products: np.ndarray, link_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the lengths, entries and bounds of the rows that bound `products` from above."""
    owners, rows = group_link_ends(link_ends, groups.group_indices)
    variables = np.append(products.repeat(2), owners)
    signs = np.repeat([1, -1], [len(rows), len(owners)])
    order = np.append(rows, np.arange(len(owners))).argsort(kind="stable")
    return np.bincount(rows) + 1, np.column_stack([variables, signs])[order], 0 * owners


def _build_tails(problem: Problem, tail_columns: Sequence[tuple]) -> Tails:
    count = len(tail_columns)
    width = pad_to_lanes(max((len(tail[2]) for tail in tail_columns), default=0))
    tails = Tails(
        np.empty(count, np.int64),
        np.zeros((count, len(problem.coefficients) + 1, width)),
        np.zeros((count, width)),
        np.empty(count),
        np.empty(count),
    )
    for index, (column_index, outcomes, weights, tail_weight) in enumerate(tail_columns):
        losses = -outcomes if column_index < problem.objective_count else outcomes
        tails.rows[index], tails.tail_weights[index] = column_index, tail_weight
        tails.losses[index, :-1, : len(weights)] = losses
        tails.weights[index, : len(weights)] = weights
        tails.ranges[index] = max(1, np.maximum(losses, 0).sum(axis=0).max() * tail_weight)
    return tails
