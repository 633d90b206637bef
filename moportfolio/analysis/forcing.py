"""What overriding the result costs: including, excluding or advancing one project."""

from collections.abc import Iterator, Sequence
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
from moportfolio.analysis.queries import (
    QueryResult,
    build_count_limit,
    build_linear_column,
    get_objective,
    run_query,
)
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import find_violated_constraints

INITIAL_TIME_SHARE, MAX_TIME_SHARE = 0.05, 0.25  # of the remaining time, for one query
# Up to this many questions are asked as one disjunction, whose optimum answers several at once.
MAX_JOINT_QUESTION_COUNT = 48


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


class _Question(NamedTuple):
    project: int
    action: ForcingAction
    start_index: int | None = None

    def build_mask(self, instance: Instance) -> np.ndarray:
        """Return the variables of which one has to be selected or, to exclude, none."""
        variables = instance.variables
        mask = (variables.project_indices == self.project) & variables.is_choice
        if self.start_index is not None:
            mask &= variables.start_indices == self.start_index
        return np.asarray(mask)

    def is_met(self, instance: Instance, portfolio: PortfolioRecord) -> bool:
        is_selected = self.build_mask(instance)[get_variable_indices(instance, portfolio.bits)]
        return bool(is_selected.any()) != (self.action == ForcingAction.EXCLUDE)


def get_best_portfolio(front: Front) -> PortfolioRecord:
    """Return the first portfolio of a non-empty front that is best for the value objective."""
    index = list(front.instance.objectives).index(get_value_objective(front.instance))
    return describe_portfolio(front.instance, front.bits[front.gains[:, index].argmax()])


def compute_forcing_costs(
    core: Core, deadline: Deadline, min_seconds: float
) -> dict[str, tuple[ForcingCost, ...]]:
    """Return `Decision.forcing_costs`; projects that are out come first.

    With many questions, it continues past `min_seconds` only at a rate that answers half in time.
    """
    front, instance = core.front, core.front.instance
    if not len(front):
        return {}
    best = get_best_portfolio(front)
    questions = list(_list_questions(core, best))
    batch_size = len(questions) if len(questions) <= MAX_JOINT_QUESTION_COUNT else 1
    answers: dict[_Question, ForcingCost] = {}
    pending, min_share = questions[::-1], INITIAL_TIME_SHARE
    total_seconds = deadline.get_remaining_seconds()
    while pending and not deadline.is_expired():
        elapsed = total_seconds - deadline.get_remaining_seconds()
        is_slow = 2 * len(answers) / len(questions) < elapsed / total_seconds
        if is_slow and elapsed > min_seconds and len(questions) > MAX_JOINT_QUESTION_COUNT:
            break
        batch = pending[-batch_size:]
        share = max(min_share, 1 / len(pending) if batch_size == 1 else 0.5)
        result = _solve_disjunction(instance, best, batch, create_partial_deadline(deadline, share))
        if not result.is_proven:
            # A few accurate answers are more useful than many loose bounds.
            min_share, batch_size = min(MAX_TIME_SHARE, 1.5 * min_share), 1
        del pending[-len(batch) :]
        for question in batch:
            found = result.portfolio
            if question.is_met(instance, found) if found else result.is_proven:
                answers[question] = _describe_cost(instance, best, question, result)
            elif len(batch) > 1:
                pending.append(question)
    costs: dict[str, tuple[ForcingCost, ...]] = {}
    for question in filter(answers.__contains__, questions):
        project = instance.ids[question.project]
        costs[project] = (*costs.get(project, ()), answers[question])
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
    question = _Question(project, action, start_index)
    result = _solve_disjunction(instance, best, [question], deadline)
    return _describe_cost(instance, best, question, result)


def _solve_disjunction(
    instance: Instance, best: PortfolioRecord, questions: Sequence[_Question], deadline: Deadline
) -> QueryResult:
    """Optimise value subject to at least one of `questions`; it is optimal for each it meets."""
    coefficients, min_count = np.zeros(instance.variable_count, np.int64), 1
    for question in questions:
        is_exclusion = question.action == ForcingAction.EXCLUDE
        coefficients[question.build_mask(instance)] += -1 if is_exclusion else 1
        min_count -= is_exclusion
    limit = build_count_limit(build_linear_column(instance, coefficients), min_count=min_count)
    objective = get_objective(instance, get_value_objective(instance))
    start = _apply_question(instance, best, questions[0])
    return run_query(instance, objective, [limit], deadline, start[0])


def _apply_question(instance: Instance, best: PortfolioRecord, question: _Question) -> np.ndarray:
    """Return `best` as one packed row, with only the forced project changed."""
    variables, selection = instance.variables, unpack_bits(best.bits, instance.variable_count)
    edited = selection & (variables.project_indices != question.project)
    if question.action != ForcingAction.EXCLUDE:
        option = best.schedule.get(instance.ids[question.project], {}).get("option")
        candidates = np.flatnonzero(question.build_mask(instance)).tolist()
        edited[min(candidates, key=lambda x: variables.get_choice(x).option != option)] = True
    return pack_bits(edited[None])


def _describe_cost(
    instance: Instance, best: PortfolioRecord, question: _Question, result: QueryResult
) -> ForcingCost:
    return ForcingCost(
        question.action,
        None if question.start_index is None else instance.periods[question.start_index],
        get_value_objective(instance),
        result.status,
        compare_portfolios(instance, best, result.portfolio) if result.portfolio else None,
        tuple(find_violated_constraints(instance, _apply_question(instance, best, question))),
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


def _list_questions(core: Core, best: PortfolioRecord) -> Iterator[_Question]:
    """Yield the most useful questions first."""
    instance, roles = core.front.instance, core.roles
    variables, selected = instance.variables, get_variable_indices(instance, best.bits)
    projects = variables.project_indices[selected].tolist()
    starts = dict(zip(projects, variables.start_indices[selected].tolist(), strict=True))
    order = core.index.argsort(kind="stable").tolist()
    for project in order:
        if project not in starts and roles[project] != RULED_OUT:
            yield _Question(project, ForcingAction.INCLUDE)
    for project, start in starts.items() if instance.periods else ():
        if earlier := [
            start_index
            for start_index in list_start_indices(instance, project)
            if start_index < start
        ]:
            yield _Question(project, ForcingAction.START, earlier[-1])
    for project in reversed(order):
        if project in starts and roles[project] != REQUIRED:
            yield _Question(project, ForcingAction.EXCLUDE)
