"""Finds the projects in which portfolios with the totals of a complete front differ."""

from collections.abc import Callable
from functools import partial

import numpy as np

from moportfolio.analysis.queries import (
    build_count_limit,
    build_linear_column,
    build_objective_bounds,
    get_objective,
    run_query,
)
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.portfolio.exact.search_region import SearchRegion
from moportfolio.portfolio.exact.ties import find_tie_differences
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.results.front import Front, compute_ranks

_MAX_LOCAL_BOUND_COUNT = 20_000


def find_differences(front: Front, deadline: Deadline) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return `Core.tie_differences`, `Core.tie_variables`, and whether the former is complete."""
    is_identity, all_variables = front.instance.variables.is_identity, np.full_like(front.bits, -1)
    if not front.rounded.keys().isdisjoint(front.instance.objectives):
        differences, is_proven = _find_exact_differences(front, deadline)
        return differences, differences if is_proven and is_identity else all_variables, is_proven
    search_deadline = deadline if is_identity else create_partial_deadline(deadline, 0.5)
    varying, is_complete = find_tie_differences(front, search_deadline)
    differences, is_proven = varying, is_complete
    if not is_identity:
        differences, is_proven = _find_project_differences(front, varying, is_complete, deadline)
    return differences, varying if is_complete else all_variables, is_proven


def _find_project_differences(
    front: Front, varying: np.ndarray, is_complete: bool, deadline: Deadline
) -> tuple[np.ndarray, bool]:
    variables = front.instance.variables
    # A tie that deselects one variable of a project and selects another may only move or resize
    # it. Whether a third tie drops the project is then still open.
    varying = varying & pack_bits(variables.is_choice[None])
    deselected = variables.to_project_bits(varying & front.bits)
    selected = variables.to_project_bits(varying & ~front.bits)
    differences = (deselected & ~selected) | (selected & ~front.project_bits)
    if is_complete:
        undecided = deselected & selected
    else:
        differences &= ~front.project_bits
        undecided = ~differences
    for row in np.flatnonzero(undecided.any(axis=1)).tolist():
        if not _resolve_ties(front, row, undecided[row], differences[row], deadline):
            return differences, False
    return differences, True


def _resolve_ties(
    front: Front, row: int, undecided: np.ndarray, differences: np.ndarray, deadline: Deadline
) -> bool:
    """Add to `differences` each project of `undecided` in which a tie of `row` differs.

    Returns False if the deadline expired first.
    """
    instance, project_count = front.instance, len(front.instance.ids)
    bounds = build_objective_bounds(instance, front.gains[row])
    is_selected = unpack_bits(front.project_bits[row], project_count)
    while (is_open := unpack_bits(undecided & ~differences, project_count)).any():
        signs = np.where(is_selected, -1, 1) * is_open
        # The Hamming distance over the open projects, minus a constant.
        variables = instance.variables
        distance = build_linear_column(
            instance, signs[variables.project_indices] * variables.is_choice
        )
        must_differ = build_count_limit(distance, min_count=1 - int((is_selected & is_open).sum()))
        tie, is_proven = run_query(
            instance, Objective("", distance, "max"), [*bounds, must_differ], deadline
        )
        if tie is None:
            return is_proven
        tie_projects = instance.variables.to_project_bits(tie.bits[None].copy())[0]
        differences |= tie_projects ^ front.project_bits[row]
    return True


def _find_exact_differences(front: Front, deadline: Deadline) -> tuple[np.ndarray, bool]:
    """Like `_find_project_differences`, for a front that was proven in rounded steps.

    Rounding can hide both ties and points. Limits are tested exactly, so one query for each
    point and one for each local lower bound prove that it hid none.
    """
    instance, differences = front.instance, np.zeros(front.project_bits.shape, np.int64)
    rounded = [get_objective(instance, x) for x in instance.objectives if x in front.rounded]
    # A rounded convex term has no exact limit.
    if not all(objective.column.is_linear for objective in rounded):
        return differences, False
    undecided = np.full(differences.shape[1], -1)
    checks: list[Callable[[Deadline], bool]] = [
        partial(_resolve_ties, front, row, undecided, differences[row]) for row in range(len(front))
    ]
    checks += [
        partial(_is_bound_unreachable, front, rounded[0], bound)
        for bound in _list_local_bounds(front, deadline)
    ]
    # Each check gets a few times its even share, so that a slow proof times out early.
    is_proven = all(
        check(create_partial_deadline(deadline, min(1, 8 / (len(checks) - index))))
        for index, check in enumerate(checks)
    )
    return differences, is_proven


def _list_local_bounds(front: Front, deadline: Deadline) -> list[list[int | None]]:
    """Return least gains such that any missing point reaches one list; None is no bound."""
    ranks = compute_ranks(front.gains)
    region = SearchRegion(np.zeros((1, len(ranks)), np.int64), _MAX_LOCAL_BOUND_COUNT)
    region.split_bounds(np.ascontiguousarray(ranks.T), deadline)
    # Reaching rank r means exceeding the gain of rank r - 1.
    floors = [[None, *(int(gain) + 1 for gain in np.unique(column))] for column in front.gains.T]
    return [
        [floors[index][rank] for index, rank in enumerate(bound)]
        for bound in region.tree.lower_bounds[region.get_open_rows()].tolist()
    ]


def _is_bound_unreachable(
    front: Front, objective: Objective, bound: list[int | None], deadline: Deadline
) -> bool:
    limits = build_objective_bounds(front.instance, bound)
    found, is_proven = run_query(front.instance, objective, limits, deadline)
    return is_proven and found is None
