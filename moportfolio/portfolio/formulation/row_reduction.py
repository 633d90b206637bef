"""Finds the variables that no feasible solution sets, and the rows that other rows imply."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_kernel
from moportfolio.portfolio.formulation.presolve import ChoiceGroups
from moportfolio.portfolio.formulation.sparse_rows import SparseRows

_MAX_PASS_COUNT = 64
_LOWEST, _HIGHEST, _ENTRY_COUNT, _IS_VISITED = range(4)


class _Domains(NamedTuple):
    group_indices: np.ndarray  # (variable_count,)
    is_required: np.ndarray  # (group_count,)
    is_free: np.ndarray  # (variable_count,) False once a variable is known to be 0
    free_counts: np.ndarray  # (group_count,)
    extremes: np.ndarray  # (group_count, 4) the range of each group in the current row
    visited_groups: np.ndarray  # (group_count,) the groups of the current row


def find_free_variables(
    rows: SparseRows, groups: ChoiceGroups
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return which variables may be 1, and which rows a choice from each group can violate.

    Returns None if a row cannot be satisfied.
    """
    group_count = len(groups.is_required)
    domains = _Domains(
        groups.group_indices,
        groups.is_required,
        np.ones(len(groups.group_indices), bool),
        np.bincount(groups.group_indices, minlength=group_count),
        np.zeros((group_count, 4), np.int64),
        np.empty(group_count, np.int64),
    )
    can_bind = np.ones(len(rows.bounds), bool)
    return (domains.is_free, can_bind) if _propagate_rows(rows, domains, can_bind) else None


@compile_callee
def _compute_activity_range(rows: SparseRows, row: int, domains: _Domains) -> tuple[int, int]:
    """Return the lowest and highest activity of `row`, and store those of each of its groups."""
    extremes, visited_count = domains.extremes, 0
    for entry in range(rows.offsets[row], rows.offsets[row + 1]):
        variable, coefficient = rows.entries[entry, 0], rows.entries[entry, 1]
        if domains.is_free[variable]:
            group = domains.group_indices[variable]
            if not extremes[group, _IS_VISITED]:
                extremes[group, _LOWEST] = extremes[group, _HIGHEST] = coefficient
                extremes[group, _ENTRY_COUNT], extremes[group, _IS_VISITED] = 0, 1
                domains.visited_groups[visited_count] = group
                visited_count += 1
            extremes[group, _LOWEST] = min(extremes[group, _LOWEST], coefficient)
            extremes[group, _HIGHEST] = max(extremes[group, _HIGHEST], coefficient)
            extremes[group, _ENTRY_COUNT] += 1
    lowest = highest = 0
    for index in range(visited_count):
        group = domains.visited_groups[index]
        extremes[group, _IS_VISITED] = 0
        is_covered = extremes[group, _ENTRY_COUNT] == domains.free_counts[group]
        if not (domains.is_required[group] and is_covered):
            extremes[group, _LOWEST] = min(extremes[group, _LOWEST], 0)
            extremes[group, _HIGHEST] = max(extremes[group, _HIGHEST], 0)
        lowest += extremes[group, _LOWEST]
        highest += extremes[group, _HIGHEST]
    return lowest, highest


@compile_kernel
def _propagate_rows(rows: SparseRows, domains: _Domains, can_bind: np.ndarray) -> bool:
    row_count = len(rows.bounds)
    spare_entry_count = 4 * len(rows.entries) + 10**7
    for pass_index in range(_MAX_PASS_COUNT):
        is_changed = False
        for position in range(row_count):
            # A chain of rules is listed in one direction or the other.
            row = row_count - 1 - position if pass_index & 1 else position
            if not can_bind[row]:
                continue
            lowest, highest = _compute_activity_range(rows, row, domains)
            slack, can_bind[row] = rows.bounds[row] - lowest, highest > rows.bounds[row]
            if slack < 0:
                return False
            for entry in range(rows.offsets[row], rows.offsets[row + 1]):
                variable = rows.entries[entry, 0]
                group = domains.group_indices[variable]
                increase = rows.entries[entry, 1] - domains.extremes[group, _LOWEST]
                if domains.is_free[variable] and increase > slack:
                    domains.is_free[variable], is_changed = False, True
                    domains.free_counts[group] -= 1
            spare_entry_count -= rows.offsets[row + 1] - rows.offsets[row]
        if not is_changed or spare_entry_count < 0:
            break
    return True


def find_dominated_rows(rows: SparseRows, variable_count: int, is_fixed: np.ndarray) -> np.ndarray:
    """Return the rows that a retained row implies, other than those marked `is_fixed`.

    A row is compared with its neighbours in the given order, and in the order of the bounds. That
    finds duplicates, and the cumulative rows of periods that add no budget.
    """
    is_dominated, scratch = np.zeros(len(rows.bounds), bool), np.zeros(variable_count, np.int64)
    sums, index_sums = rows.sum_by_row(rows.entries[:, 1]), rows.sum_by_row(rows.entries[:, 0])
    for order in np.arange(len(sums)), np.lexsort((index_sums, sums, rows.bounds)):
        _mark_dominated_rows(rows, order, is_fixed, scratch, is_dominated)
    return is_dominated


@compile_callee
def _is_row_implied(rows: SparseRows, row: int, other: int, differences: np.ndarray) -> bool:
    """Whether `row` has no larger coefficient than `other`, and no smaller bound."""
    if rows.bounds[row] < rows.bounds[other]:
        return False
    for entry in range(rows.offsets[other], rows.offsets[other + 1]):
        differences[rows.entries[entry, 0]] = rows.entries[entry, 1]
    is_implied = True
    for entry in range(rows.offsets[row], rows.offsets[row + 1]):
        is_implied &= differences[rows.entries[entry, 0]] >= rows.entries[entry, 1]
        differences[rows.entries[entry, 0]] = 0
    for entry in range(rows.offsets[other], rows.offsets[other + 1]):
        is_implied &= differences[rows.entries[entry, 0]] >= 0
        differences[rows.entries[entry, 0]] = 0
    return is_implied


@compile_kernel
def _mark_dominated_rows(
    rows: SparseRows,
    order: np.ndarray,
    is_fixed: np.ndarray,
    differences: np.ndarray,
    is_dominated: np.ndarray,
) -> None:
    previous = -1
    for row in order:
        if is_dominated[row]:
            continue
        if previous >= 0:
            if not is_fixed[row] and _is_row_implied(rows, row, previous, differences):
                is_dominated[row] = True
                continue
            if not is_fixed[previous]:
                is_dominated[previous] = _is_row_implied(rows, previous, row, differences)
        previous = row
