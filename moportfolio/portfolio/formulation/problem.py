"""An instance as the kernels see it: integer arrays, every objective "max", every row "<="."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_inline
from moportfolio.portfolio.formulation.sparse_rows import SparseRows, build_csr_index
from moportfolio.portfolio.model.scaling import LIMB_BITS


class Problem(NamedTuple):
    """Dense columns are the objectives, then limits, then the exact limbs of rounded limits.

    Sparse rows are the *rules*, whose coefficients are +1 and -1 and whose implications moves
    follow, and then rows with any integer coefficients, which hold the remaining limits.
    """

    objective_count: int
    limits_end: int  # the column after the last limit
    limb_count: int  # columns for each rounded limit
    coefficients: np.ndarray  # (variable_count, column_count)
    right_hand_sides: np.ndarray  # (column_count,) unused for objectives
    column_scales: np.ndarray  # float (column_count,) the mean absolute coefficient
    link_offsets: np.ndarray  # CSR offsets; each link that changes a total is stored at both ends
    link_targets: np.ndarray
    link_columns: np.ndarray  # the columns that any link changes
    link_coefficients: np.ndarray  # (len(link_targets), len(link_columns))
    rule_count: int
    sparse_offsets: np.ndarray  # CSR offsets
    sparse_entries: np.ndarray  # (variable index, coefficient)
    sparse_bounds: np.ndarray
    variable_offsets: np.ndarray  # CSC offsets of the same entries
    sparse_entries_by_variable: np.ndarray  # (row index, coefficient), by increasing row


def get_sparse_rows(problem: Problem) -> SparseRows:
    return SparseRows(problem.sparse_offsets, problem.sparse_entries, problem.sparse_bounds)


def transpose_rows(rows: SparseRows, variable_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the CSC offsets and entries of `rows`."""
    if not len(rows.entries):
        return np.zeros(variable_count + 1, np.int64), rows.entries
    offsets, order = build_csr_index(rows.entries[:, 0], variable_count)
    entries = rows.entries.take(order, axis=0)
    entries[:, 0] = rows.list_entry_rows()[order]
    return offsets, entries


def count_limits(problem: Problem) -> int:
    """Return the number of dense limits and of sparse rows that are no rules."""
    dense_count = problem.limits_end - problem.objective_count
    return dense_count + len(problem.sparse_bounds) - problem.rule_count


def list_links(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return each link once: its ends (link_count, 2) and amounts (link_count, column_count)."""
    sources = np.arange(len(problem.coefficients)).repeat(np.diff(problem.link_offsets))
    is_forward = sources < problem.link_targets
    amounts = np.zeros((len(sources) // 2, problem.coefficients.shape[1]), np.int64)
    amounts[:, problem.link_columns] = problem.link_coefficients[is_forward]
    return np.column_stack([sources[is_forward], problem.link_targets[is_forward]]), amounts


def compute_column_bounds(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each column, linear and link totals that no solution goes below or above."""
    lowest = np.minimum(problem.coefficients, 0).sum(axis=0)
    total = problem.coefficients.sum(axis=0)
    lowest[problem.link_columns] += np.minimum(problem.link_coefficients, 0).sum(axis=0) // 2
    total[problem.link_columns] += problem.link_coefficients.sum(axis=0) // 2
    return lowest, total - lowest


@compile_inline
def is_within_limits(problem: Problem, totals: np.ndarray) -> bool:
    """Whether `totals` meet every limit, exactly."""
    for column in range(problem.objective_count, problem.limits_end):
        if totals[column] > problem.right_hand_sides[column]:
            return False
    column = problem.limits_end
    while column < len(totals):
        slack = 0
        for _ in range(problem.limb_count):
            slack = (slack >> LIMB_BITS) + problem.right_hand_sides[column] - totals[column]
            column += 1
        if slack < 0:
            return False
    return True


@compile_inline
def has_sparse_rows(problem: Problem, variable: int) -> bool:
    """Whether any sparse row has the variable."""
    return problem.variable_offsets[variable] < problem.variable_offsets[variable + 1]
