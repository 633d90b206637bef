"""Presolve: a smaller `Formulation` in canonical form, with the same feasible portfolios."""

from dataclasses import replace
from typing import NamedTuple, override

import numpy as np

from moportfolio.core.bitsets import count_words, find_next_difference, set_bit
from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.formulation.auxiliary import AuxiliaryVariables
from moportfolio.portfolio.formulation.builder import MAX_DENSE_LIMIT_COUNT, Formulation
from moportfolio.portfolio.formulation.logical_rows import extract_rule_rows, may_be_logical
from moportfolio.portfolio.formulation.presolve import group_variables
from moportfolio.portfolio.formulation.problem import Problem, get_sparse_rows, transpose_rows
from moportfolio.portfolio.formulation.row_reduction import find_dominated_rows, find_free_variables
from moportfolio.portfolio.formulation.sparse_rows import SparseRows, stack_rows

_MIN_RULE_ENTRY_COUNT = 2000  # below this, rules alone do not repay the presolve
_MIN_VARIABLE_COUNT = 60  # below this, nor do limits with general coefficients
_MAX_NEW_DENSE_CELL_COUNT = 2**18
_MIN_OVERLAP = 2.5  # long rule rows for each variable, from which they are faster as dense limits
_MIN_LONG_ROW_LENGTH = 12


class _Rows(NamedTuple):
    """Linear rows of any storage form."""

    rows: SparseRows
    origin_indices: np.ndarray  # into `Formulation.origins`
    is_rule: np.ndarray

    def select_rows(self, is_selected: np.ndarray) -> _Rows:
        rows = self.rows.select_rows(is_selected)
        return _Rows(rows, self.origin_indices[is_selected], self.is_rule[is_selected])


class ReducedVariables(AuxiliaryVariables):
    """Converts between portfolios and solutions, which lack the variables that presolve removed."""

    def __init__(self, original: AuxiliaryVariables, is_retained: np.ndarray) -> None:
        super().__init__(original.first_index)
        self._original, self._original_indices = original, np.flatnonzero(is_retained)
        self._reduced_indices = np.where(is_retained, is_retained.cumsum() - 1, -1)
        self.end_index = len(self._original_indices)
        self.first_index = int(is_retained[: original.first_index].sum())

    @override
    def extend_bits(self, bits: np.ndarray) -> np.ndarray:
        """A portfolio with a removed variable is infeasible, and loses that variable."""
        bits = self._original.extend_bits(bits)
        return _map_bits(bits, self._reduced_indices, len(self._original_indices))

    @override
    def truncate_bits(self, bits: np.ndarray) -> np.ndarray:
        bits = _map_bits(bits, self._original_indices, len(self._reduced_indices))
        return self._original.truncate_bits(bits)


def presolve_formulation(formulation: Formulation) -> Formulation:
    """Return the result of `reduce_formulation`, unless a quick test predicts no gain."""
    problem = formulation.problem
    limits = slice(problem.objective_count, problem.limits_end)
    magnitudes = np.abs(problem.coefficients[:, limits]).max(axis=0)
    has_many_rules = len(problem.sparse_entries) >= _MIN_RULE_ENTRY_COUNT
    has_sparse_limits = len(problem.sparse_bounds) > problem.rule_count
    is_tight = may_be_logical(problem.right_hand_sides[limits], magnitudes)
    is_small = len(problem.coefficients) < _MIN_VARIABLE_COUNT
    has_tight_limits = (is_tight & (magnitudes == 1) if is_small else is_tight).any()
    has_overlap = len(problem.sparse_entries) > _MIN_OVERLAP * len(problem.coefficients)
    is_worthwhile = has_sparse_limits or has_many_rules or has_overlap
    # One or two limits are solved fastest as they are.
    if is_worthwhile or (has_tight_limits and len(magnitudes) > 2):
        return reduce_formulation(formulation)
    return formulation


def reduce_formulation(formulation: Formulation) -> Formulation:
    """Remove the variables that are always 0 and the implied rows, and find rules among limits.

    An infeasible formulation may be returned as it is.
    """
    problem = formulation.problem
    variable_count = len(problem.coefficients)
    is_movable = _find_linear_limits(formulation)
    pool = _convert_limits_to_rules(_pool_rows(problem, is_movable))
    groups = group_variables(pool.rows, variable_count)
    # A term is never negative, so the linear part of its limit is a valid row too.
    is_relaxed = ~is_movable & (np.arange(len(is_movable)) >= problem.objective_count)
    is_relaxed[problem.limits_end :] = is_relaxed[problem.link_columns] = False
    rows = stack_rows([pool.rows, _list_dense_rows(problem, is_relaxed)])
    if not (outcome := find_free_variables(rows, groups)) or not outcome[0].any():
        return formulation
    is_free, can_bind = outcome[0], outcome[1][: len(pool.is_rule)]
    rows = _select_variables(pool.rows, is_free)
    # The rows that define the groups imply the others, so only trivial ones may go.
    is_needed = can_bind | (groups.is_implied & ((np.diff(rows.offsets) > 1) | (rows.bounds < 0)))
    pool = pool._replace(rows=rows).select_rows(is_needed)
    pool = pool.select_rows(
        ~find_dominated_rows(pool.rows, variable_count, groups.is_implied[is_needed])
    )
    return _assemble_formulation(formulation, pool, is_movable, is_free)


def _find_linear_limits(formulation: Formulation) -> np.ndarray:
    """Return which dense columns are limits without links, terms or limbs."""
    problem = formulation.problem
    is_linear = np.zeros(problem.coefficients.shape[1], bool)
    is_linear[problem.objective_count :] = problem.limits_end == len(is_linear)
    is_linear[problem.link_columns] = False
    is_linear[[term.column_index for term in formulation.convex_terms]] = False
    return is_linear


def _list_dense_rows(problem: Problem, is_selected: np.ndarray) -> SparseRows:
    table = problem.coefficients.T[is_selected]
    offsets = np.append(0, np.count_nonzero(table, axis=1).cumsum())
    entries = np.column_stack([table.nonzero()[1], table[table != 0]])
    return SparseRows(offsets, entries, problem.right_hand_sides[is_selected])


def _pool_rows(problem: Problem, is_movable: np.ndarray) -> _Rows:
    """Return the dense limits marked `is_movable`, and then the sparse rows."""
    dense_origins = np.flatnonzero(is_movable) - problem.objective_count
    sparse_indices = np.arange(len(problem.sparse_bounds))
    return _Rows(
        stack_rows([_list_dense_rows(problem, is_movable), get_sparse_rows(problem)]),
        np.append(dense_origins, problem.limits_end - problem.objective_count + sparse_indices),
        np.append(np.zeros(len(dense_origins), bool), sparse_indices < problem.rule_count),
    )


def _convert_limits_to_rules(pool: _Rows) -> _Rows:
    rows = pool.rows
    magnitudes = np.maximum.reduceat(np.append(np.abs(rows.entries[:, 1]), 0), rows.offsets)[:-1]
    candidates = np.flatnonzero(
        is_candidate := ~pool.is_rule & may_be_logical(rows.bounds, magnitudes)
    )
    rules, sources = extract_rule_rows(rows.select_rows(is_candidate))
    is_retained = np.ones(len(rows.bounds), bool)
    is_retained[candidates[sources]] = False
    retained = pool.select_rows(is_retained)
    return _Rows(
        stack_rows([retained.rows, rules]),
        np.append(retained.origin_indices, pool.origin_indices[candidates[sources]]),
        np.append(retained.is_rule, np.ones(len(sources), bool)),
    )


def _select_variables(rows: SparseRows, is_selected: np.ndarray) -> SparseRows:
    """Return `rows` over the selected variables, which are renumbered."""
    if is_selected.all():
        return rows
    is_retained = is_selected[rows.entries[:, 0]]
    entries = rows.entries.compress(is_retained, axis=0)
    entries[:, 0] = (is_selected.cumsum() - 1)[entries[:, 0]]
    return SparseRows(np.append(0, rows.sum_by_row(is_retained).cumsum()), entries, rows.bounds)


def _select_dense_rows(pool: _Rows, dense_limit_count: int, variable_count: int) -> np.ndarray:
    """Return which rows become dense columns. `dense_limit_count` is that before the presolve."""
    max_count = min(MAX_DENSE_LIMIT_COUNT, _MAX_NEW_DENSE_CELL_COUNT // variable_count)
    is_dense = ~pool.is_rule
    if is_dense.sum() > max_count:
        return np.asarray(is_dense & (pool.origin_indices < dense_limit_count))
    lengths = np.diff(pool.rows.offsets)
    is_long = pool.is_rule & (lengths >= _MIN_LONG_ROW_LENGTH)
    is_long &= pool.rows.has_only(1) | pool.rows.has_only(-1)
    if lengths[is_long].sum() > _MIN_OVERLAP * variable_count:
        is_long &= ~group_variables(pool.rows, variable_count).is_implied
        has_overlap = lengths[is_long].sum() > _MIN_OVERLAP * variable_count
        if has_overlap and (is_dense | is_long).sum() <= max_count:
            is_dense |= is_long
    return is_dense


def _assemble_formulation(
    formulation: Formulation, pool: _Rows, is_movable: np.ndarray, is_free: np.ndarray
) -> Formulation:
    """Replace the `is_movable` columns and the sparse rows by `pool`, over the free variables."""
    problem, variable_count = formulation.problem, int(is_free.sum())
    is_dense = _select_dense_rows(
        pool, problem.limits_end - problem.objective_count, variable_count
    )
    dense, rules, limits = map(
        pool.select_rows, (is_dense, ~is_dense & pool.is_rule, ~is_dense & ~pool.is_rule)
    )
    table = np.zeros((variable_count, len(dense.is_rule)), np.int64)
    table[dense.rows.entries[:, 0], dense.rows.list_entry_rows()] = dense.rows.entries[:, 1]
    # New columns follow the retained limits. With limbs, every old column is retained.
    columns, column_indices = np.flatnonzero(~is_movable), (~is_movable).cumsum() - 1
    end = problem.limits_end - int(is_movable.sum())

    def insert_columns(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([old[..., columns[:end]], new, old[..., columns[end:]]], axis=-1)

    rows = stack_rows([rules.rows, limits.rows])
    variable_offsets, entries_by_variable = transpose_rows(rows, variable_count)
    link_sources = np.arange(len(is_free)).repeat(np.diff(problem.link_offsets))
    is_link_free = is_free[link_sources] & is_free[problem.link_targets]
    link_counts = np.bincount(link_sources[is_link_free], minlength=len(is_free))[is_free]
    link_columns = column_indices[problem.link_columns]
    reduced = problem._replace(
        limits_end=end + table.shape[1],
        coefficients=np.ascontiguousarray(insert_columns(problem.coefficients[is_free], table)),
        right_hand_sides=insert_columns(problem.right_hand_sides, dense.rows.bounds),
        column_scales=insert_columns(
            problem.column_scales, np.maximum(np.abs(table).sum(axis=0), 1) / variable_count
        ),
        link_offsets=np.append(0, link_counts.cumsum()),
        link_targets=(is_free.cumsum() - 1)[problem.link_targets[is_link_free]],
        link_columns=link_columns + table.shape[1] * (link_columns >= end),
        link_coefficients=problem.link_coefficients[is_link_free],
        rule_count=len(rules.is_rule),
        sparse_offsets=rows.offsets,
        sparse_entries=rows.entries,
        sparse_bounds=rows.bounds,
        variable_offsets=variable_offsets,
        sparse_entries_by_variable=entries_by_variable,
    )
    terms = tuple(
        term._replace(
            column_index=int(column_indices[term.column_index]),
            coefficients=term.coefficients[is_free[: len(term.coefficients)]],
        )
        for term in formulation.convex_terms
    )
    origin_indices = np.concatenate(
        [columns[problem.objective_count : end] - problem.objective_count]
        + [block.origin_indices for block in (dense, rules, limits)]
    )
    auxiliary = formulation.auxiliary
    return replace(
        formulation,
        problem=reduced,
        convex_terms=terms,
        auxiliary=auxiliary if is_free.all() else ReducedVariables(auxiliary, is_free),
        origins=[formulation.origins[index] for index in origin_indices.tolist()],
    )


def _map_bits(bits: np.ndarray, target_indices: np.ndarray, target_count: int) -> np.ndarray:
    """Move each set bit to its entry of `target_indices`, or drop it where that is -1."""
    mapped = np.zeros((len(bits), count_words(target_count)), np.int64)
    zeros = np.zeros(bits.shape[1], np.int64)
    _scatter_bits(np.require(bits, requirements=["C", "W"]), zeros, target_indices, mapped)
    return mapped


@compile_kernel
def _scatter_bits(
    bits: np.ndarray, zeros: np.ndarray, target_indices: np.ndarray, mapped: np.ndarray
) -> None:
    for row in range(len(bits)):
        source = find_next_difference(bits[row], zeros, 0)
        while source >= 0:
            if target_indices[source] >= 0:
                set_bit(mapped[row], target_indices[source])
            source = find_next_difference(bits[row], zeros, source + 1)
