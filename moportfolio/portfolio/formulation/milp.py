"""A `Problem` as one sparse mixed-integer linear program, for HiGHS and for export."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy import highspy

from moportfolio.portfolio.formulation.convex_terms import ConvexTerm
from moportfolio.portfolio.formulation.presolve import find_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, get_sparse_rows, list_links
from moportfolio.portfolio.formulation.sparse_rows import (
    SparseRows,
    build_product_rows,
    stack_rows,
)


class Milp(NamedTuple):
    """Maximise `objectives @ x` subject to `rows`; all coefficients are int64.

    Columns are the binary variables, one product in [0, 1] for each row of `link_ends`, and the
    epigraph columns of each convex term. A product equals that of its ends wherever that matters.

    Rows are the dense limits of the problem (a rounded limit in its relaxed form), its sparse
    rows, the rows that bound the products, and the epigraph rows of each term.
    """

    variable_count: int
    link_ends: np.ndarray  # (link_count, 2) variable indices
    objectives: np.ndarray  # (objective_count, column_count)
    rows: SparseRows
    column_lower_bounds: np.ndarray  # float (column_count,)
    column_upper_bounds: np.ndarray  # float (column_count,)
    dense_limit_count: int


def build_milp(problem: Problem, terms: Sequence[ConvexTerm] = ()) -> Milp:
    """Linearise the links of `problem`, and its convex `terms`."""
    variable_count, objective_count = len(problem.coefficients), problem.objective_count
    link_ends, link_amounts = list_links(problem)
    first_column = variable_count + len(link_ends)
    column_count = first_column + sum(term.column_count for term in terms)

    # Each dense column of the problem as a row over the MILP's columns, in which less is better.
    totals = np.zeros((problem.limits_end, column_count), np.int64)
    totals[:, :first_column] = np.vstack([problem.coefficients, link_amounts]).T[: len(totals)]
    totals[:objective_count] *= -1
    products = np.arange(variable_count, first_column)
    blocks = [get_sparse_rows(problem)]
    if len(products):
        signs = (totals[:, products] < 0).any(axis=0), (totals[:, products] > 0).any(axis=0)
        blocks.append(build_product_rows(products, link_ends, find_choice_groups(problem), *signs))
    lower_bounds, upper_bounds = np.zeros(column_count), np.ones(column_count)
    upper_bounds[first_column:] = np.inf
    for term in terms:
        costs, rows = term.build_epigraph(first_column)
        totals[term.column_index, first_column : first_column + len(costs)] = costs
        lower_bounds[first_column] = -np.inf
        blocks.append(rows)
        first_column += len(costs)
    limits = totals[objective_count:]
    limit_bounds = problem.right_hand_sides[objective_count : problem.limits_end]
    indices = row_indices, column_indices = limits.nonzero()
    triplet = row_indices, column_indices, limits[indices]
    dense_rows = SparseRows.from_triplets([triplet], limit_bounds)
    return Milp(
        variable_count,
        link_ends,
        -totals[:objective_count],
        stack_rows([dense_rows, *blocks]),
        lower_bounds,
        upper_bounds,
        len(limit_bounds),
    )


def create_highs_model(
    milp: Milp, costs: np.ndarray, row_scales: np.ndarray, bound_margins: np.ndarray | float = 0
) -> highspy.HighsLp:
    """Return the model that maximises `costs @ x`, with each row divided by its scale.

    `bound_margins` are added to the bounds, in the integer units of their rows.
    """
    model, (offsets, entries, bounds) = highspy.HighsLp(), milp.rows
    model.num_col_, model.num_row_ = len(costs), len(bounds)
    model.sense_, model.col_cost_ = highspy.ObjSense.kMaximize, np.asarray(costs, float)
    model.col_lower_, model.col_upper_ = milp.column_lower_bounds, milp.column_upper_bounds
    model.row_lower_ = np.full(model.num_row_, -np.inf)
    model.row_upper_ = (bounds + bound_margins) / row_scales
    matrix = model.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.num_col_, matrix.num_row_ = model.num_col_, model.num_row_
    matrix.start_, matrix.index_ = offsets, entries[:, 0]
    matrix.value_ = entries[:, 1] / row_scales.repeat(np.diff(offsets))
    integers = [highspy.HighsVarType.kInteger] * milp.variable_count
    continuous = [highspy.HighsVarType.kContinuous] * (len(costs) - len(integers))
    model.integrality_ = integers + continuous
    return model
