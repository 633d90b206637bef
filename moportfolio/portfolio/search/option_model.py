"""A `Problem` by columns, with its variables as the options of groups that each choose one."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.convex_terms import Terms
from moportfolio.portfolio.formulation.milp import build_milp
from moportfolio.portfolio.formulation.presolve import detect_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, transpose_rows
from moportfolio.portfolio.formulation.sparse_rows import SparseRows, build_csr_index

NO_VARIABLE = -1
_RULE_STIFFNESS = 30  # a rule is violated by a whole unit or not at all, so its penalty is higher
_TOLERANCE = 1e-3  # added to each integer bound, so that rounding errors violate no row


class OptionModel(NamedTuple):
    """Rows are numbered as the dense columns, objectives included, and then the sparse rows.

    Each limit or rule row is scaled so that one penalty suits all. Values are in multiples of the
    median value of a group. An optional group has an option without a variable or any entries.
    """

    group_offsets: np.ndarray  # (group_count + 1,) option indices
    noise_scales: np.ndarray  # (group_count,)
    variables: np.ndarray  # (option_count,) variable indices, or NO_VARIABLE
    objectives: np.ndarray  # float (option_count, objective_count), unscaled
    objective_scales: np.ndarray  # (objective_count,) the median magnitude of a group
    option_work: np.ndarray  # (option_count,) about the nanoseconds of one evaluation
    is_nonlinear: np.ndarray  # (option_count,) whether it has links or terms
    entry_ranges: np.ndarray  # (option_count, 2) start and end
    entry_rows: np.ndarray  # int32
    entry_coefficients: np.ndarray
    bounds: np.ndarray  # (row_count,), scaled; 0 for the objectives
    row_scales: np.ndarray  # (row_count,) the factors; -1 for the objectives
    limits_end: int  # the row after the last dense limit
    link_offsets: np.ndarray  # (option_count + 1,)
    links: np.ndarray  # (link_end_count, 2): the other end's option, and the product's option
    term_offsets: np.ndarray  # (option_count + 1,)
    term_indices: np.ndarray  # the terms in whose cells an option has a coefficient
    terms: Terms
    term_stiffnesses: np.ndarray  # (term_count,) the penalty of a term's cells, for a penalty of 1
    max_cell_sizes: np.ndarray  # (term_count,) bounds the magnitude of a cell


class OptionModels(NamedTuple):
    """Two views of one problem, which differ only if it has links or quantiles."""

    integer: OptionModel  # applies a link when both of its ends are chosen
    relaxed: OptionModel  # has a group for each link's product, and its McCormick rows
    row_indices: np.ndarray  # each row's index among the dense columns and the sparse rows


def build_option_models(problem: Problem, terms: Terms) -> OptionModels:
    """Build the models. Rounded limits appear in their relaxed form."""
    milp, groups = build_milp(problem), detect_choice_groups(problem)
    relaxed_terms, terms = _replace_quantiles(terms)
    objective_count, column_count = milp.objectives.shape
    group_count, link_count = len(groups.is_required), len(milp.link_ends)
    column_groups = np.append(groups.group_indices, group_count + np.arange(link_count))
    optional_groups = np.flatnonzero(np.append(~groups.is_required, np.ones(link_count, bool)))
    group_offsets, order = build_csr_index(
        np.append(optional_groups, column_groups), group_count + link_count
    )
    # The index `column_count` stands for the column of an option that chooses nothing.
    columns = np.append(np.full(len(optional_groups), column_count), np.arange(column_count))[order]
    option_indices = order.argsort()[len(optional_groups) :]
    objectives = np.vstack([milp.objectives.T, np.zeros(objective_count)])[columns]
    magnitudes = np.maximum.reduceat(np.abs(objectives), group_offsets[:-1])
    objective_scales = np.array([_compute_median(column) for column in magnitudes.T])
    group_values = (magnitudes / objective_scales).mean(axis=1)
    group_values[group_values == 0] = 1

    is_retained = np.ones(len(milp.rows.bounds), bool)
    sparse_rows = slice(milp.dense_limit_count, milp.dense_limit_count + len(groups.is_implied))
    is_retained[sparse_rows] = ~groups.is_implied
    rows = milp.rows.select_rows(is_retained)
    squares = np.einsum("tvc,tvc->tv", terms.coefficients, terms.coefficients)
    cell_sizes = _compute_cell_sizes(terms, squares)
    term_sizes = np.zeros(objective_count + len(rows.bounds))
    term_sizes[terms.columns] = cell_sizes * terms.total_weights
    scales = _compute_row_scales(rows, group_values[column_groups], term_sizes[objective_count:])
    row_scales = np.append(np.full(objective_count, -1.0), scales)
    offsets, entries = transpose_rows(rows, column_count + 1)
    entry_rows = (entries[:, 0] + objective_count).astype(np.int32)
    variables = np.where(columns < milp.variable_count, columns, NO_VARIABLE)
    # The last row of a term's coefficients is 0, and index -1 selects it.
    term_options, term_indices = squares.T[variables].nonzero()
    term_counts = np.bincount(term_options, minlength=len(columns))
    relaxed = OptionModel(
        group_offsets,
        np.sqrt(group_values),
        variables,
        objectives,
        objective_scales,
        20 + 3 * np.diff(offsets)[columns] + term_counts * (100 + terms.constants.shape[1]),
        term_counts > 0,
        np.column_stack([offsets[columns], offsets[columns + 1]]),
        entry_rows,
        entries[:, 1] * row_scales[entry_rows],
        np.append(np.zeros(objective_count), (rows.bounds + _TOLERANCE) * scales),
        row_scales,
        problem.limits_end,
        np.zeros(len(columns) + 1, np.int64),
        np.empty((0, 2), np.int64),
        np.append(0, term_counts.cumsum()),
        term_indices.copy(),
        relaxed_terms,
        # At a penalty of 1, a typical change to a cell moves its weight by the mean weight.
        terms.total_weights / np.count_nonzero(terms.max_weights, axis=1).clip(1) / cell_sizes,
        2 * np.sqrt(squares).sum(axis=1) + np.abs(terms.constants).max(axis=1, initial=0),
    )
    row_indices = np.flatnonzero(np.append(np.ones(objective_count, bool), is_retained))
    integer = relaxed._replace(terms=terms)
    if not link_count:
        return OptionModels(integer, relaxed, row_indices)
    row_count = objective_count + int(is_retained[: sparse_rows.stop].sum())
    ends = option_indices[milp.link_ends]
    link_offsets, order = build_csr_index(ends.ravel(), len(columns))
    products = option_indices[milp.variable_count :].repeat(2)
    own_counts = np.append(0, (entry_rows < row_count).cumsum())[offsets]
    integer = integer._replace(
        group_offsets=group_offsets[: group_count + 1],
        option_work=relaxed.option_work + 3 * np.diff(link_offsets),
        is_nonlinear=relaxed.is_nonlinear | (np.diff(link_offsets) > 0),
        entry_ranges=offsets[columns, None] + np.outer(np.diff(own_counts)[columns], [0, 1]),
        bounds=relaxed.bounds[:row_count],
        link_offsets=link_offsets,
        links=np.column_stack([ends[:, ::-1].ravel(), products])[order],
    )
    return OptionModels(integer, relaxed, row_indices)


def _replace_quantiles(terms: Terms) -> tuple[Terms, Terms]:
    """Return `terms` with each quantile as its lower bound, 0, and as its upper bound, a tail."""
    is_convex = terms.total_weights >= 0
    if is_convex.all():
        return terms, terms
    divisors = np.where(is_convex, 1, -terms.total_weights)[:, None]
    return terms._replace(
        max_weights=terms.max_weights * is_convex[:, None],
        total_weights=terms.total_weights * is_convex,
    ), terms._replace(
        coefficients=terms.coefficients / divisors[:, None],
        constants=terms.constants / divisors,
        total_weights=np.abs(terms.total_weights),
    )


def _compute_median(magnitudes: np.ndarray) -> float:
    """Return the median of the non-zero `magnitudes`, or 1 if there is none."""
    return float(np.median(magnitudes[magnitudes > 0])) if magnitudes.any() else 1.0


def _compute_row_scales(
    rows: SparseRows, column_values: np.ndarray, term_sizes: np.ndarray
) -> np.ndarray:
    """Scale limits to a root mean square of 1, and rules by the mean value of their groups."""
    lengths = np.maximum(np.diff(rows.offsets), 1)
    mean_squares = rows.sum_by_row(np.square(rows.entries[:, 1], dtype=float)) / lengths
    is_rule = (mean_squares == 1) & (np.abs(rows.bounds) <= 1)
    mean_squares = np.where(mean_squares > 0, mean_squares, term_sizes**2)  # a term alone
    mean_values = rows.sum_by_row(column_values[rows.entries[:, 0]]) / lengths
    stiffnesses = np.where(is_rule, _RULE_STIFFNESS * mean_values, 1)
    return np.asarray(np.sqrt(stiffnesses / np.maximum(mean_squares, 1)))


def _compute_cell_sizes(terms: Terms, squares: np.ndarray) -> np.ndarray:
    """Return the typical change that one variable makes to a cell of each term."""
    counts = np.count_nonzero(squares, axis=1) * np.count_nonzero(terms.max_weights, axis=1)
    return np.asarray(np.sqrt(np.maximum(squares.sum(axis=1), 1) / np.maximum(counts, 1)))
