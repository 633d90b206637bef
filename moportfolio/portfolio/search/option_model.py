"""A `Problem` by columns, with its variables as the options of groups that each choose one."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.convex_terms import Terms
from moportfolio.portfolio.formulation.milp import Milp, build_milp
from moportfolio.portfolio.formulation.presolve import ChoiceGroups, detect_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, transpose_rows
from moportfolio.portfolio.formulation.sparse_rows import SparseRows, build_csr_index, stack_rows
from moportfolio.portfolio.search.disjunction_detection import Disjunctions, find_disjunctions

NO_VARIABLE = -1
_RULE_STIFFNESS = 30  # a rule is violated by a whole unit or not at all, so its penalty is higher
_DISJUNCTION_STIFFNESS = 80  # in the disjunction's own value, which bounds its rows' multipliers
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
    is_nonlinear: np.ndarray  # (option_count,) whether it has links, disjunctions or terms
    entry_ranges: np.ndarray  # (option_count, 2) start and end
    entry_rows: np.ndarray  # int32
    entry_coefficients: np.ndarray
    bounds: np.ndarray  # (row_count,), scaled; 0 for the objectives
    row_scales: np.ndarray  # (row_count,) the factors; -1 for the objectives
    limits_end: int  # the row after the last dense limit
    link_offsets: np.ndarray  # (option_count + 1,)
    links: np.ndarray  # (link_end_count, 2): the other end's option, and the product's option
    disjunction_offsets: np.ndarray  # (option_count + 1,)
    disjunctions: np.ndarray  # the options of the disjunctions of which an option is an input
    term_offsets: np.ndarray  # (option_count + 1,)
    term_indices: np.ndarray  # the terms in whose cells an option has a coefficient
    term_vectors: np.ndarray  # for each of those, the row of `cell_vectors` with the coefficients
    cell_vectors: np.ndarray  # float32 (vector_count, cell_count), all distinct
    exact_vector_offsets: np.ndarray  # (vector_count,) into the flattened `terms.coefficients`
    terms: Terms
    term_stiffnesses: np.ndarray  # (term_count,) the penalty of a term's cells, for a penalty of 1
    max_cell_sizes: np.ndarray  # (term_count,) bounds the magnitude of a cell


class OptionModels(NamedTuple):
    """Two views of one problem, which differ only with links, disjunctions or quantiles."""

    integer: OptionModel  # computes each link's product and each disjunction from its inputs
    relaxed: OptionModel  # has a last group for each of those, and last rows that define it
    row_indices: np.ndarray  # each row's index among the dense columns and the sparse rows


def build_option_models(problem: Problem, terms: Terms) -> OptionModels:
    """Build the models. Rounded limits appear in their relaxed form."""
    milp, groups = build_milp(problem), detect_choice_groups(problem)
    relaxed_terms, terms = _replace_quantiles(terms)
    squares = np.einsum("tvc,tvc->tv", terms.coefficients, terms.coefficients)
    is_linear = (np.diff(problem.link_offsets) == 0) & ~squares[:, :-1].any(axis=0)
    disjunctions = find_disjunctions(problem, groups.group_indices, is_linear)
    objective_count, column_count = milp.objectives.shape
    column_groups, group_offsets, columns, free_group_count = _list_options(
        milp, groups, disjunctions
    )
    option_indices = columns.argsort(kind="stable")[:column_count]
    objectives = np.vstack([milp.objectives.T, np.zeros(objective_count)])[columns]
    inputs, owners = option_indices[disjunctions.pairs].T
    variables = np.where(columns < milp.variable_count, columns, NO_VARIABLE)
    # The last row of a term's coefficients is 0, and index -1 selects it.
    option_squares, cell_counts = squares[:, variables], np.count_nonzero(terms.max_weights, axis=1)
    magnitudes = np.abs(objectives)
    for term in np.flatnonzero(terms.columns < objective_count):
        sizes = terms.total_weights[term] * np.sqrt(option_squares[term] / cell_counts[term])
        column = magnitudes[:, terms.columns[term]]
        np.maximum(column, sizes, out=column)
    np.add.at(magnitudes, inputs, magnitudes[owners] / np.bincount(owners)[owners, None])
    magnitudes = np.maximum.reduceat(magnitudes, group_offsets[:-1])
    is_typical = np.bincount(column_groups[disjunctions.pairs[:, 1]], None, len(magnitudes)) == 0
    objective_scales = np.array([_compute_median(column) for column in magnitudes[is_typical].T])
    group_values = (magnitudes / objective_scales).mean(axis=1)

    rows, row_indices, row_owners, own_row_count = _select_rows(milp, groups, disjunctions)
    cell_sizes = _compute_cell_sizes(terms, squares)
    term_sizes = np.zeros(objective_count + len(rows.bounds))
    term_sizes[terms.columns] = cell_sizes * terms.total_weights
    group_values[group_values == 0] = 1
    scales = _compute_row_scales(
        rows, row_owners, group_values[column_groups], term_sizes[objective_count:]
    )
    row_scales = np.append(np.full(objective_count, -1.0), scales)
    offsets, entries = transpose_rows(rows, column_count + 1)
    entry_rows = (entries[:, 0] + objective_count).astype(np.int32)
    term_options, term_indices = option_squares.T.nonzero()
    term_counts = np.bincount(term_options, minlength=len(columns))
    term_work = term_counts * (60 + terms.constants.shape[1] // 3)
    # At a penalty of 1, a typical change to a cell moves its weight by the mean weight. A tail
    # averages many cells, whose weights converge only under a higher penalty.
    stiffnesses = terms.total_weights / cell_counts.clip(1) / cell_sizes
    tail_cell_counts = (terms.total_weights / terms.max_weights.max(axis=1, initial=1)).clip(1)
    no_offsets = np.zeros(len(columns) + 1, np.int64)
    relaxed = OptionModel(
        group_offsets,
        np.sqrt(group_values),
        variables,
        objectives,
        objective_scales,
        20 + 3 * np.diff(offsets)[columns] + term_work,
        term_counts > 0,
        np.column_stack([offsets[columns], offsets[columns + 1]]),
        entry_rows,
        entries[:, 1] * row_scales[entry_rows],
        np.append(np.zeros(objective_count), (rows.bounds + _TOLERANCE) * scales),
        row_scales,
        problem.limits_end,
        no_offsets,
        np.empty((0, 2), np.int64),
        no_offsets,
        np.empty(0, np.int64),
        np.append(0, term_counts.cumsum()),
        term_indices.copy(),
        *_find_distinct_vectors(terms, term_indices, variables[term_options]),
        relaxed_terms,
        stiffnesses * tail_cell_counts,
        2 * np.sqrt(squares).sum(axis=1) + np.abs(terms.constants).max(axis=1, initial=0),
    )
    row_indices = np.append(np.arange(objective_count), objective_count + row_indices)
    integer = relaxed._replace(terms=terms, term_stiffnesses=stiffnesses * tail_cell_counts**0.5)
    if free_group_count == len(group_values):
        return OptionModels(integer, relaxed, row_indices)
    row_count, ends = objective_count + own_row_count, option_indices[milp.link_ends]
    link_offsets, link_order = build_csr_index(ends.ravel(), len(columns))
    disjunction_offsets, disjunction_order = build_csr_index(inputs, len(columns))
    dependent_counts = np.diff(link_offsets + disjunction_offsets)
    products = option_indices[milp.variable_count :].repeat(2)
    own_counts = np.diff(np.append(0, (entry_rows < row_count).cumsum())[offsets])[columns]
    integer = integer._replace(
        group_offsets=group_offsets[: free_group_count + 1],
        option_work=20 + 3 * (own_counts + 2 * dependent_counts) + term_work,
        is_nonlinear=relaxed.is_nonlinear | (dependent_counts > 0),
        entry_ranges=offsets[columns, None] + np.outer(own_counts, [0, 1]),
        bounds=relaxed.bounds[:row_count],
        link_offsets=link_offsets,
        links=np.column_stack([ends[:, ::-1].ravel(), products])[link_order],
        disjunction_offsets=disjunction_offsets,
        disjunctions=owners[disjunction_order],
    )
    return OptionModels(integer, relaxed, row_indices)


def _list_options(
    milp: Milp, groups: ChoiceGroups, disjunctions: Disjunctions
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return each column's group, the groups' offsets, each option's column, and a group count.

    The groups from that count on are disjunctions and products. The column after the last stands
    for an option that chooses nothing.
    """
    link_count, column_count = len(milp.link_ends), milp.objectives.shape[1]
    is_required = np.append(groups.is_required, np.zeros(link_count, bool))
    is_dependent = np.arange(len(is_required)) >= len(groups.is_required)
    column_groups = np.append(groups.group_indices, np.flatnonzero(is_dependent))
    is_dependent[column_groups[disjunctions.pairs[:, 1]]] = True
    ranks = is_dependent.argsort(kind="stable").argsort()
    optional_groups, column_groups = ranks[~is_required], ranks[column_groups]
    offsets, order = build_csr_index(np.append(optional_groups, column_groups), len(ranks))
    columns = np.append(np.full(len(optional_groups), column_count), np.arange(column_count))
    return column_groups, offsets, columns[order], int((~is_dependent).sum())


def _select_rows(
    milp: Milp, groups: ChoiceGroups, disjunctions: Disjunctions
) -> tuple[SparseRows, np.ndarray, np.ndarray, int]:
    """Return the needed rows, their indices, their disjunctions (or -1), and a row count.

    The rows from that count on define disjunctions and products.
    """
    sparse = slice(milp.dense_limit_count, milp.dense_limit_count + len(groups.is_implied))
    is_needed, owners = np.ones(len(milp.rows.bounds), bool), np.full(len(milp.rows.bounds), -1)
    is_needed[sparse] = ~(groups.is_implied | disjunctions.is_redundant)
    owners[sparse] = disjunctions.row_owners
    is_defining = (owners >= 0) | (np.arange(len(owners)) >= sparse.stop)
    masks = is_needed & ~is_defining, is_needed & is_defining
    indices = np.concatenate([np.flatnonzero(mask) for mask in masks])
    rows = stack_rows([milp.rows.select_rows(mask) for mask in masks])
    return rows, indices, owners[indices], int(masks[0].sum())


def _find_distinct_vectors(
    terms: Terms, term_indices: np.ndarray, variables: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `OptionModel`'s three vector arrays, for these pairs of a term and a variable.

    The starts of a project repeat its draws in each period, so the distinct ones fit a CPU cache.
    """
    term_count, row_count, cell_count = terms.coefficients.shape
    vectors = terms.coefficients.reshape(term_count * row_count, cell_count)
    first_rows: dict[bytes, int] = {}
    rows = [
        first_rows.setdefault(vectors[row].tobytes(), row)
        for row in (term_indices * row_count + variables).tolist()
    ]
    distinct_rows, indices = np.unique(np.array(rows, np.int64), return_inverse=True)
    return indices, vectors[distinct_rows].astype(np.float32), distinct_rows * cell_count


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
    rows: SparseRows, row_owners: np.ndarray, column_values: np.ndarray, term_sizes: np.ndarray
) -> np.ndarray:
    """Scale limits to a root mean square of 1, and rules by the mean value of their groups."""
    lengths = np.maximum(np.diff(rows.offsets), 1)
    mean_squares = rows.sum_by_row(np.square(rows.entries[:, 1], dtype=float)) / lengths
    is_rule = (mean_squares == 1) & (np.abs(rows.bounds) <= 1)
    mean_squares = np.where(mean_squares > 0, mean_squares, term_sizes**2)  # a term alone
    mean_values = rows.sum_by_row(column_values[rows.entries[:, 0]]) / lengths
    stiffnesses = np.where(is_rule, _RULE_STIFFNESS * mean_values, 1)
    stiffnesses[row_owners >= 0] = (
        _DISJUNCTION_STIFFNESS * column_values[row_owners[row_owners >= 0]]
    )
    return np.asarray(np.sqrt(stiffnesses / np.maximum(mean_squares, 1)))


def _compute_cell_sizes(terms: Terms, squares: np.ndarray) -> np.ndarray:
    """Return the typical change that one variable makes to a cell of each term."""
    counts = np.count_nonzero(squares, axis=1) * np.count_nonzero(terms.max_weights, axis=1)
    return np.asarray(np.sqrt(np.maximum(squares.sum(axis=1), 1) / np.maximum(counts, 1)))
