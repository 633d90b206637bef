"""Finds the variables that can be set to the OR of others, such as covered points and shared costs.

Flipping an input alone would violate their rules, so the annealer computes them instead.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.problem import Problem, get_sparse_rows

_MIN_INPUT_COUNT = 2  # so that no disjunction is an input of another


class Disjunctions(NamedTuple):
    """Setting each to the OR of its inputs meets its rules, and worsens no objective or limit."""

    pairs: np.ndarray  # (pair_count, 2) variable indices: an input, and its disjunction
    row_owners: np.ndarray  # (sparse_row_count,) the disjunction that a row defines, or -1
    is_redundant: np.ndarray  # (sparse_row_count,) whether the LP's optimum holds without the row


def find_disjunctions(
    problem: Problem, group_indices: np.ndarray, is_linear: np.ndarray
) -> Disjunctions:
    """Return the `is_linear` variables z whose only sparse rows bound them by their inputs.

    An upper row is `z <= sum(inputs)`. A lower row is `sum(inputs of one choice group) <= z`.
    """
    rows, count = get_sparse_rows(problem), len(group_indices)
    (variables, coefficients), entry_rows = rows.entries.T, rows.list_entry_rows()
    is_positive, entry_groups = coefficients > 0, group_indices[variables]
    positive_counts = rows.sum_by_row(is_positive)
    negative_counts = np.diff(rows.offsets) - positive_counts
    is_implication = (rows.bounds == 0) & (np.arange(len(rows.bounds)) < problem.rule_count)
    row_groups = np.zeros(len(rows.bounds), np.int64)
    row_groups[entry_rows[is_positive]] = entry_groups[is_positive]
    has_one_group = rows.sum_by_row(is_positive & (entry_groups != row_groups[entry_rows])) == 0
    is_upper_row = is_implication & (positive_counts == 1) & (negative_counts >= _MIN_INPUT_COUNT)
    is_lower_row = is_implication & (negative_counts == 1) & has_one_group
    is_own = np.where(is_positive, is_upper_row[entry_rows], is_lower_row[entry_rows])
    is_selected = is_linear & (np.bincount(variables, ~is_own, count) == 0)
    is_own &= is_selected[variables]
    row_owners = np.full(len(rows.bounds), -1)
    row_owners[entry_rows[is_own]] = variables[is_own]

    is_input = (row_owners[entry_rows] >= 0) & ~is_own
    keys = row_owners[entry_rows[is_input]] * count + variables[is_input]
    owners, inputs = np.divmod(np.unique(keys), count)
    input_counts = np.bincount(owners, minlength=count)
    upper_input_counts, lower_input_counts = (
        np.bincount(np.unique(keys[is_positive[is_input] == sign]) // count, minlength=count)
        for sign in (False, True)
    )
    upper_row_counts = np.bincount(variables[is_own & is_positive], minlength=count)
    objectives, limits = np.hsplit(
        problem.coefficients[:, : problem.limits_end], [problem.objective_count]
    )
    has_gain = (objectives > 0).any(axis=1) | (limits < 0).any(axis=1)
    has_loss = (objectives < 0).any(axis=1) | (limits > 0).any(axis=1)
    is_selected &= (input_counts >= _MIN_INPUT_COUNT) & (upper_row_counts <= 1)
    is_selected &= np.where(upper_row_counts, upper_input_counts == input_counts, ~has_gain)
    is_selected &= (lower_input_counts == input_counts) | ~has_loss
    row_owners[~is_selected[row_owners]] = -1
    is_needed = np.where(is_upper_row, has_gain[row_owners], has_loss[row_owners])
    pairs = np.column_stack([inputs, owners])[is_selected[owners]]
    return Disjunctions(pairs, row_owners, (row_owners >= 0) & ~is_needed)
