"""Structure that the rule rows of a problem imply."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.implications import Implications
from moportfolio.portfolio.formulation.problem import Problem, get_sparse_rows, list_links
from moportfolio.portfolio.formulation.sparse_rows import SparseRows

_MIN_PROPAGATED_ENTRY_COUNT = 100  # with fewer, the exact stage is as quick


class ChoiceGroups(NamedTuple):
    """A partition of the variables into groups of which at most one variable is chosen."""

    group_indices: np.ndarray  # (variable_count,), numbered in order of first variable
    is_required: np.ndarray  # (group_count,) whether exactly one variable must be chosen
    is_implied: np.ndarray  # (rule_count,) whether the groups enforce the rule row


def detect_choice_groups(problem: Problem) -> ChoiceGroups:
    """Return the groups that the sparse rows of `problem` define."""
    return group_variables(get_sparse_rows(problem), len(problem.coefficients))


def group_variables(rows: SparseRows, variable_count: int) -> ChoiceGroups:
    """Select disjoint at-most-one rows, the longest first. Other variables are groups of one."""
    offsets, (variables, _), bounds = rows.offsets, rows.entries.T, rows.bounds
    lengths, rule_indices = np.diff(offsets), rows.list_entry_rows()
    is_at_most_one = rows.has_only(1) & (bounds == 1) & (lengths > 1)
    is_at_least_one = rows.has_only(-1) & (bounds == -1) & (lengths > 0)

    leaders = list(range(variable_count))
    grouped: set[int] = set()
    candidates = is_at_most_one.nonzero()[0]
    candidates = candidates[(-lengths[candidates]).argsort(kind="stable")]
    for start, end in zip(
        offsets[candidates].tolist(), offsets[candidates + 1].tolist(), strict=True
    ):
        members = variables[start:end].tolist()
        if grouped.isdisjoint(members):
            grouped.update(members)
            leader = min(members)
            for member in members:
                leaders[member] = leader
    _, group_indices, group_sizes = np.unique(leaders, return_inverse=True, return_counts=True)

    entry_groups = group_indices[variables]
    first_groups = np.append(entry_groups, 0)[offsets[:-1]]
    outsider_counts = np.bincount(
        rule_indices, entry_groups != first_groups[rule_indices], len(bounds)
    )
    is_covering = is_at_least_one & (outsider_counts == 0) & (lengths == group_sizes[first_groups])
    is_required = np.zeros(len(group_sizes), bool)
    is_required[first_groups[is_covering]] = True
    return ChoiceGroups(
        group_indices, is_required, is_covering | (is_at_most_one & (outsider_counts == 0))
    )


def find_choice_groups(problem: Problem) -> np.ndarray:
    """Return the choice group of each variable."""
    return detect_choice_groups(problem).group_indices


def create_singleton_groups(problem: Problem) -> ChoiceGroups:
    """Return the partition in which every variable is a group of its own."""
    count = len(problem.coefficients)
    return ChoiceGroups(
        np.arange(count), np.zeros(count, bool), np.zeros(len(problem.sparse_bounds), bool)
    )


def compute_group_bounds(problem: Problem) -> np.ndarray:
    """Return a bound on each objective: the best option of each group, and of each linked pair."""
    groups, objectives = detect_choice_groups(problem), slice(problem.objective_count)
    group_count = len(groups.is_required)
    best = np.where(groups.is_required, -(2**62), 0)[:, None].repeat(problem.objective_count, 1)
    np.maximum.at(best, groups.group_indices, problem.coefficients[:, objectives])
    link_ends, link_amounts = list_links(problem)
    pairs, pair_indices = np.unique(
        np.sort(groups.group_indices[link_ends]) @ [group_count, 1], return_inverse=True
    )
    best_links = np.zeros((len(pairs), problem.objective_count), np.int64)
    np.maximum.at(best_links, pair_indices, link_amounts[:, objectives])
    return np.asarray(best.sum(axis=0) + best_links.sum(axis=0))


def is_infeasible_by_propagation(problem: Problem) -> bool:
    """Return whether the variables that rules force contradict a rule or exceed a limit.

    This takes time linear in the rule entries, where a search would follow each chain many times.
    """
    if (
        len(problem.sparse_entries) < _MIN_PROPAGATED_ENTRY_COUNT
        or (problem.sparse_bounds >= 0).all()
    ):
        return False
    return Implications(problem).find_contradiction() is not None
