"""What overriding the result costs: including, excluding or advancing one project."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.core import REQUIRED, RULED_OUT, Core
from moportfolio.analysis.portfolios import (
    Change,
    PortfolioRecord,
    compare_portfolios,
    describe_portfolio,
    get_value_objective,
    get_variable_indices,
)
from moportfolio.analysis.queries import build_count_limit, get_objective, run_query
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import find_violated_constraints

INITIAL_TIME_SHARE, MAX_TIME_SHARE = 0.05, 0.25  # of the remaining time, for one query


class ForcingAction(StrEnum):
    """How a project is forced."""

    INCLUDE = "include"
    EXCLUDE = "exclude"
    START = "start"


class ForcingCost(NamedTuple):
    """The best total of `objective` with one project forced, against the front's best."""

    action: ForcingAction
    start: Any  # the forced start period, for `ForcingAction.START`
    objective: str
    status: Status  # of the forced solve
    change: Change | None  # from the front's best portfolio for `objective`; None if none found
    blocked_by: tuple[str, ...]  # what that portfolio violates if nothing else changes


def get_best_portfolio(front: Front) -> PortfolioRecord:
    """Return the first portfolio of a non-empty front that is best for the value objective."""
    index = list(front.instance.objectives).index(get_value_objective(front.instance))
    return describe_portfolio(front.instance, front.bits[front.gains[:, index].argmax()])


def compute_forcing_costs(core: Core, deadline: Deadline) -> dict[str, tuple[ForcingCost, ...]]:
    """Return `Decision.forcing_costs`; projects that are out come first."""
    front, instance = core.front, core.front.instance
    if not len(front):
        return {}
    best = get_best_portfolio(front)
    queries = list(_list_queries(core, best))
    costs: dict[str, tuple[ForcingCost, ...]] = {}
    min_share = INITIAL_TIME_SHARE
    for position, (project, action, start) in enumerate(queries):
        if deadline.is_expired():
            break
        share = max(min_share, 1 / (len(queries) - position))
        cost = compute_forcing_cost(
            instance, best, project, action, start, create_partial_deadline(deadline, share)
        )
        if cost.status in (Status.PARTIAL, Status.UNKNOWN):
            # A few accurate answers are more useful than many loose bounds.
            min_share = min(MAX_TIME_SHARE, 1.5 * min_share)
        if cost.status != Status.UNKNOWN:
            costs[instance.ids[project]] = (*costs.get(instance.ids[project], ()), cost)
    return costs


def compute_forcing_cost(
    instance: Instance,
    best: PortfolioRecord,
    project: int,
    action: ForcingAction,
    start_index: int | None,
    deadline: Deadline,
) -> ForcingCost:
    """Optimise the value objective with the project at index `project` forced, near `best`."""
    variables = instance.variables
    is_own = variables.project_indices == project
    is_forced = is_own if start_index is None else is_own & (variables.start_indices == start_index)
    selection = unpack_bits(best.bits, instance.variable_count)
    edited = selection & ~is_own
    column = instance.build_indicator_column(is_forced)
    if action == ForcingAction.EXCLUDE:
        limit = build_count_limit(column, max_count=0)
    else:
        limit = build_count_limit(column, min_count=1)
        option = best.schedule.get(instance.ids[project], {}).get("option")
        candidates = np.flatnonzero(is_forced).tolist()
        edited[
            min(candidates, key=lambda variable: variables.get_choice(variable).option != option)
        ] = True
    edited_bits = pack_bits(edited[None])
    objective = get_objective(instance, get_value_objective(instance))
    result = run_query(instance, objective, [limit], deadline, edited_bits[0])
    return ForcingCost(
        action,
        None if start_index is None else instance.periods[start_index],
        objective.name,
        result.status,
        compare_portfolios(instance, best, result.portfolio) if result.portfolio else None,
        tuple(find_violated_constraints(instance, edited_bits)),
    )


def copy_project_choice(
    instance: Instance, bits: np.ndarray, source_bits: np.ndarray, project: int
) -> np.ndarray:
    """Return the packed row `bits` with the variables of `project` taken from `source_bits`."""
    mask = pack_bits((instance.variables.project_indices == project)[None])[0]
    return np.asarray((bits & ~mask) | (source_bits & mask))


def list_start_indices(instance: Instance, project: int) -> list[int]:
    """Return the indices of the periods in which the project at index `project` may start."""
    first, end = instance.variables.offsets[project : project + 2]
    return sorted(set(instance.variables.start_indices[first:end].tolist()))


def _list_queries(
    core: Core, best: PortfolioRecord
) -> Iterator[tuple[int, ForcingAction, int | None]]:
    """Yield (project index, action, start index), the most useful questions first."""
    instance, roles = core.front.instance, core.roles
    variables, selected = instance.variables, get_variable_indices(instance, best.bits)
    projects = variables.project_indices[selected].tolist()
    starts = dict(zip(projects, variables.start_indices[selected].tolist(), strict=True))
    order = core.index.argsort(kind="stable").tolist()
    for project in order:
        if project not in starts and roles[project] != RULED_OUT:
            yield project, ForcingAction.INCLUDE, None
    for project, start in starts.items() if instance.periods else ():
        if earlier := [
            start_index
            for start_index in list_start_indices(instance, project)
            if start_index < start
        ]:
            yield project, ForcingAction.START, earlier[-1]
    for project in reversed(order):
        if project in starts and roles[project] != REQUIRED:
            yield project, ForcingAction.EXCLUDE, None
