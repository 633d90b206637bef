"""A `Problem` as one sparse mixed-integer linear program, for HiGHS and for export."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import highspy

from moportfolio.portfolio.formulation.presolve import find_choice_groups, group_link_ends
from moportfolio.portfolio.formulation.problem import Problem, TailColumn, build_csr_index


class Milp(NamedTuple):
    """Maximise `objectives @ x` subject to `A @ x <= upper_bounds`; all coefficients are int64.

    Columns are the binary variables, one product in [0, 1] for each row of `link_ends`, and for
    each tail a free threshold and a non-negative excess for each scenario. A product equals that
    of its ends wherever that matters to a row or an objective.

    Rows are the limit columns of the problem (a rounded limit in its relaxed form), its rule rows,
    the rows that bound the products, and one row for each tail and scenario.
    """

    variable_count: int
    link_ends: np.ndarray  # (link_count, 2) variable indices
    objectives: np.ndarray  # (objective_count, column_count)
    row_offsets: np.ndarray  # (row_count + 1,) A in CSR form
    column_indices: np.ndarray
    values: np.ndarray
    upper_bounds: np.ndarray  # (row_count,)
    column_lower_bounds: np.ndarray  # float (column_count,)
    column_upper_bounds: np.ndarray  # float (column_count,)
    limit_row_count: int


def build_milp(problem: Problem, tails: Sequence[TailColumn] = ()) -> Milp:
    """Linearise the links of `problem`, and its `tails` in the Rockafellar-Uryasev form."""
    variable_count, objective_count = len(problem.coefficients), problem.objective_count
    sources = np.arange(variable_count).repeat(np.diff(problem.link_offsets))
    is_forward = sources < problem.link_targets
    link_ends = np.stack([sources, problem.link_targets], axis=1)[is_forward]
    first_tail_column = variable_count + len(link_ends)
    column_count = first_tail_column + sum(1 + len(tail.weights) for tail in tails)

    # Each column of the problem as a row over the MILP's columns, in which less is better.
    totals = np.zeros((problem.coefficients.shape[1], column_count), np.int64)
    totals[:, :variable_count] = problem.coefficients.T
    link_coefficients = problem.link_coefficients[is_forward].T
    totals[problem.link_columns, variable_count:first_tail_column] = link_coefficients
    totals = totals[: problem.limits_end]
    totals[:objective_count] *= -1

    rule_rows = np.arange(len(problem.rule_bounds)).repeat(np.diff(problem.rule_offsets))
    blocks = [_RowBlock([(rule_rows, *problem.rule_entries.T)], problem.rule_bounds)]
    blocks += _build_link_blocks(
        link_ends, totals[:, variable_count:first_tail_column], find_choice_groups(problem)
    )
    lower_bounds, upper_bounds = np.zeros(column_count), np.ones(column_count)
    upper_bounds[first_tail_column:] = np.inf
    threshold = first_tail_column
    for tail in tails:
        # The sum of the highest losses is the minimum over t of tail_weight * t + weights @ excess.
        scenarios = np.arange(len(tail.weights))
        totals[tail.column_index, threshold] = tail.tail_weight
        totals[tail.column_index, threshold + 1 + scenarios] = tail.weights
        lower_bounds[threshold] = -np.inf
        losses = tail.outcomes.T * (-1 if tail.column_index < objective_count else 1)
        entries = [
            (*losses.nonzero(), losses[losses != 0]),
            (scenarios, threshold, -1),
            (scenarios, threshold + 1 + scenarios, -1),
        ]
        blocks.append(_RowBlock(entries, np.zeros(len(scenarios), np.int64)))
        threshold += 1 + len(scenarios)
    limits = totals[objective_count:]
    limit_bounds = problem.right_hand_sides[objective_count : problem.limits_end]
    blocks.insert(0, _RowBlock([(*limits.nonzero(), limits[limits != 0])], limit_bounds))
    return Milp(
        variable_count,
        link_ends,
        -totals[:objective_count],
        *_stack_blocks(blocks),
        lower_bounds,
        upper_bounds,
        len(limit_bounds),
    )


def create_highs_model(milp: Milp, costs: np.ndarray) -> highspy.HighsLp:
    """Return the HiGHS model that maximises `costs @ x`, where `costs` is (column_count,)."""

    model = highspy.HighsLp()
    model.num_col_, model.num_row_ = len(costs), len(milp.upper_bounds)
    model.sense_, model.col_cost_ = highspy.ObjSense.kMaximize, np.asarray(costs, float)
    model.col_lower_, model.col_upper_ = milp.column_lower_bounds, milp.column_upper_bounds
    model.row_lower_ = np.full(model.num_row_, -np.inf)
    model.row_upper_ = milp.upper_bounds.astype(float)
    matrix = model.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.num_col_, matrix.num_row_ = model.num_col_, model.num_row_
    matrix.start_, matrix.index_ = milp.row_offsets, milp.column_indices
    matrix.value_ = milp.values.astype(float)
    integers = [highspy.HighsVarType.kInteger] * milp.variable_count
    model.integrality_ = integers + [highspy.HighsVarType.kContinuous] * (
        len(costs) - len(integers)
    )
    return model


class _RowBlock(NamedTuple):
    entries: list[Any]  # (row indices within the block, column indices, values), broadcast
    upper_bounds: np.ndarray


def _build_link_blocks(
    link_ends: np.ndarray, losses: np.ndarray, group_indices: np.ndarray
) -> list[_RowBlock]:
    """product <= each end where some row gains by it; both ends - product <= 1 where one loses."""
    gain_links = np.flatnonzero((losses < 0).any(axis=0))
    loss_links = np.flatnonzero((losses > 0).any(axis=0))
    owners, rows = group_link_ends(link_ends[gain_links], group_indices)
    first_column, indices = len(group_indices), np.arange(len(loss_links))
    upper = [(np.arange(len(owners)), owners, -1), (rows, first_column + gain_links.repeat(2), 1)]
    lower = [
        (indices.repeat(2), link_ends[loss_links].ravel(), 1),
        (indices, first_column + loss_links, -1),
    ]
    return [_RowBlock(upper, np.zeros_like(owners)), _RowBlock(lower, np.ones_like(indices))]


def _stack_blocks(blocks: list[_RowBlock]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    triplets, row_count = [], 0
    for block in blocks:
        triplets += [np.broadcast_arrays(rows + row_count, *rest) for rows, *rest in block.entries]
        row_count += len(block.upper_bounds)
    rows, columns, values = map(np.concatenate, zip(*triplets, strict=True))
    offsets, order = build_csr_index(rows, row_count)
    upper_bounds = np.concatenate([block.upper_bounds for block in blocks])
    return offsets, columns[order], values[order], upper_bounds
