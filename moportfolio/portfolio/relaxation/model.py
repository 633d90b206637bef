"""A `Problem` as a linear model over choice groups, in floats that hold its integers exactly."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.core.simd import pad_to_lanes
from moportfolio.portfolio.formulation.convex_terms import Terms, pack_terms
from moportfolio.portfolio.formulation.presolve import detect_choice_groups
from moportfolio.portfolio.formulation.problem import (
    Problem,
    get_sparse_rows,
    list_links,
    transpose_rows,
)
from moportfolio.portfolio.formulation.sparse_rows import build_product_rows, stack_rows

MAX_ROW_COUNT = 256  # that a node grows to by adding sparse rows and cuts
MAX_VARIABLE_COUNT = 2**20  # with link products; each takes several vectors in every node


class LinearModel(NamedTuple):
    """Rows are the negated objectives and the limits, all "<=" and scaled by powers of two.

    Variable indices: the problem's, padded to whole words; one product for each link; one
    continuous variable in [0, 1] for each convex term; and `null_variable`, which chooses nothing.
    Sparse rows, the rows that define products, and the terms' cuts are added only when violated.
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
    group_offsets: np.ndarray  # (group_count + 1,) into `options`; products and terms come last
    options: np.ndarray  # variable indices, with `null_variable` first where it is allowed
    variable_groups: np.ndarray  # (null_variable + 1,)
    link_ends: np.ndarray  # (link_count, 2)
    sparse_offsets: np.ndarray  # CSR offsets of the lazy rows
    sparse_entries: np.ndarray  # (entry_count, 2): variable index and coefficient
    sparse_bounds: np.ndarray
    sparse_scales: np.ndarray  # a power of two for each lazy row
    sparse_magnitudes: np.ndarray  # like `magnitudes`
    variable_offsets: np.ndarray  # CSC offsets of the lazy rows
    sparse_entries_by_variable: np.ndarray  # (entry_count, 2): row index and coefficient
    terms: Terms


def is_supported(problem: Problem) -> bool:
    """Return whether a node fits into memory. The number of sparse rows does not matter."""
    return len(problem.coefficients) + len(problem.link_targets) // 2 <= MAX_VARIABLE_COUNT


def build_linear_model(problem: Problem, terms: Terms | None = None) -> LinearModel:
    """Build the model of a problem for which `is_supported` holds."""
    variable_count, row_count = len(problem.coefficients), problem.limits_end
    objective_count, width = problem.objective_count, pad_to_lanes(row_count)
    terms = terms or pack_terms((), objective_count, variable_count)
    link_ends, link_amounts = list_links(problem)
    first_product = 64 * count_words(variable_count)
    first_continuous = first_product + len(link_ends)
    null_variable = first_continuous + len(terms.columns)

    columns = np.zeros((null_variable + 1, width))
    columns[:variable_count, :row_count] = problem.coefficients[:, :row_count]
    columns[first_product:first_continuous, :row_count] = link_amounts[:, :row_count]
    columns[:, :objective_count] *= -1
    columns[first_continuous + np.arange(len(terms.columns)), terms.columns] = terms.upper_bounds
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
    rows = get_sparse_rows(problem).select_rows(~groups.is_implied)
    if len(link_ends):
        products = np.arange(first_product, first_continuous)
        signs = (columns[products] < 0).any(axis=1), (columns[products] > 0).any(axis=1)
        product_rows = build_product_rows(products, link_ends, groups.group_indices, *signs)
        rows = stack_rows([rows, product_rows])
    means = rows.compute_scales()
    sparse_scales = 2.0 ** -np.round(np.log2(means))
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
        *rows,
        sparse_scales,
        (3 * means * np.diff(rows.offsets) + np.abs(rows.bounds) + 1) * sparse_scales,
        *transpose_rows(rows, null_variable + 1),
        terms,
    )
