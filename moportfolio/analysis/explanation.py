"""Why a project is in or out, from one solve with it forced in and one with it forced out."""

from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.core import classify_index, find_forced_projects
from moportfolio.analysis.forcing import (
    ForcingAction,
    ForcingCost,
    compute_forcing_cost,
    copy_project_choice,
    get_best_portfolio,
    list_start_indices,
)
from moportfolio.analysis.portfolios import (
    Change,
    compare_portfolios,
    count_selections,
    describe_portfolio,
    find_nonempty_points,
    normalize_objectives,
    to_json_value,
)
from moportfolio.analysis.representatives import ShortlistEntry, shortlist
from moportfolio.core.deadline import CancellationToken, Deadline, create_partial_deadline
from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_suggestion,
    normalize_text,
    quote_text,
)
from moportfolio.core.options import DEFAULT_TIME_LIMIT, DEFAULT_WEIGHT_COUNT, SolveOptions
from moportfolio.core.status import Method, Status
from moportfolio.portfolio.agent.construct import PolicySource
from moportfolio.portfolio.model.instance import Instance, Rule, validate_instance
from moportfolio.portfolio.pareto.indicators import find_nondominated
from moportfolio.portfolio.results.diagnosis import Diagnosis
from moportfolio.portfolio.results.front import Front, compute_ranks
from moportfolio.portfolio.results.verification import find_violated_constraints
from moportfolio.portfolio.schema.rule_kinds import RuleKind
from moportfolio.portfolio.solver.pipeline import solve

MERGE_SECONDS_PER_TOTAL = 2e-6  # reserved for each objective total that the first solve returns
START_TIME_SHARE = 0.25  # of the time limit, for a project with several starts
MIN_SOLVE_SECONDS = 1e-3
_PROVEN_STATUSES = (Status.COMPLETE, Status.INFEASIBLE)


class Effect(NamedTuple):
    """What forcing does to one shortlisted portfolio that it rules out."""

    letter: str
    label: str
    change: Change  # to the nearest replacement
    blocked_by: tuple[str, ...]  # what only adding or dropping the project would violate


class Forced(NamedTuple):
    """The project forced in, or forced out."""

    status: Status
    conflict: tuple[str, ...]  # if infeasible: the limits and rules that forbid it
    remedies: tuple[str, ...]
    points_kept: int  # how many of the front's points stay attainable
    best_lost: dict[str, Decimal]  # how much worse the best total of each objective gets
    effects: tuple[Effect, ...]
    diagnosis: Diagnosis | None = None  # `conflict` and `remedies` as data; not in the JSON


class StartPeriod(NamedTuple):
    """One period in which the project may start."""

    start: Any
    portfolios: int  # how many portfolios of the front start it then
    cost: ForcingCost


class Explanation(NamedTuple):
    """Unless `proven`, the figures rest on the portfolios that were found in time."""

    project: str
    name: str
    status: Status  # of the front with nothing forced
    proven: bool
    core_index: float
    group: str  # "every", "some" or "none"
    points: int  # of the front, other than the empty portfolio's
    forced_in: Forced
    forced_out: Forced
    role: str  # `group`, or "required" or "ruled out" if the rules decide it
    starts: tuple[StartPeriod, ...]  # empty unless the project has several

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        document = {"format": 1, **to_json_value(self)}
        del document["forced_in"]["diagnosis"], document["forced_out"]["diagnosis"]
        return document


def explain(
    instance: Instance,
    project: str,
    weights: int = DEFAULT_WEIGHT_COUNT,
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    policy: PolicySource = None,
    *,
    tolerance: float = 0.0,
    front: Front | None = None,
    cancellation: CancellationToken | None = None,
) -> Explanation:
    """Explain why one project is in or out, and what forcing it costs.

    Args:
        instance: The problem.
        project: The project's id or name.
        weights: As for `solve`, like `seed`, `threads`, `policy`, `tolerance` and `cancellation`.
        time_limit: Seconds for all solves together.
        front: An earlier result for `instance`, from which the solves start.
    """
    validate_instance("explain", instance)
    SolveOptions(weights=weights, time_limit=time_limit, seed=seed, tolerance=tolerance)
    instance, cancellation = instance.resample(seed), cancellation or CancellationToken()
    index = find_project_index(instance, str(project))

    def solve_forced(kind: RuleKind, seconds: float) -> Front:
        rule = Rule(f"the choice to {kind} {quote_text(instance.ids[index])}", kind, (index,), None)
        result = solve(
            replace(instance, rules=(*instance.rules, rule)),
            weights,
            Method.EXACT,
            max(MIN_SOLVE_SECONDS, seconds),
            seed,
            threads,
            policy,
            tolerance=tolerance,
            warm_start=front,
            cancellation=cancellation,
        )
        return replace(result, instance=instance, diagnosis=_remove_rule(result.diagnosis, rule))

    start_indices = list_start_indices(instance, index) if instance.periods else []
    seconds = time_limit * (1 - START_TIME_SHARE if len(start_indices) > 1 else 1)
    included = solve_forced(RuleKind.INCLUDE, seconds / 2)
    # Stage times leave out compilation, which does not count towards the time limit.
    elapsed = min(seconds / 2, _sum_stage_seconds(included))
    elapsed += min(seconds / 4, MERGE_SECONDS_PER_TOTAL * included.gains.size)
    excluded = solve_forced(RuleKind.EXCLUDE, seconds - elapsed)
    deadline = Deadline(
        time_limit - elapsed - _sum_stage_seconds(excluded), cancellation=cancellation
    )

    merged, is_attained = _merge_fronts(included, excluded)
    is_nonempty, entries = find_nonempty_points(merged), shortlist(merged)
    with_project, without_project = is_attained[:, is_nonempty]
    point_count = int(is_nonempty.sum())
    core_index = float((with_project.sum() + (~without_project).sum()) / max(1, 2 * point_count))
    with deadline.catch_interrupt():
        starts = _explain_starts(merged, index, start_indices if len(included) else [], deadline)
    forced_in, forced_out = (
        _describe_forced(merged, side, mask, int(mask[is_nonempty].sum()), entries, index)
        for side, mask in zip((included, excluded), is_attained, strict=True)
    )
    return Explanation(
        instance.ids[index],
        instance.names[index],
        merged.status,
        {merged.status, *(start.cost.status for start in starts)}.issubset(_PROVEN_STATUSES),
        core_index,
        classify_index(core_index),
        point_count,
        forced_in,
        forced_out,
        find_forced_projects(instance).get(index, classify_index(core_index)),
        starts,
    )


def find_project_index(instance: Instance, project: str) -> int:
    """Return the index of the project with this id or name, in any letter case."""
    if project in instance.ids:
        return instance.ids.index(project)
    key = normalize_text(project)
    for labels in (instance.ids, instance.names):
        matches = [index for index, label in enumerate(labels) if normalize_text(label) == key]
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = format_quoted_list([instance.ids[index] for index in matches])
            raise InputError(f"{quote_text(project)} could be {ids}. Give one of these ids.")
    if project in instance.source.incomplete:
        raise InputError(f"{quote_text(project)} was left out as incomplete. Fill in its cells.")
    advice = format_suggestion(project, (*instance.ids, *instance.names))
    subject = "variable has the name" if instance.is_model else "project has the id or name"
    raise InputError(f"No {subject} {quote_text(project)}.{advice}")


def _sum_stage_seconds(front: Front) -> float:
    return sum(stage.seconds for stage in front.stages)


def _remove_rule(diagnosis: Diagnosis | None, rule: Rule) -> Diagnosis | None:
    """The forcing rule is the question, so it is neither an obstacle nor removable."""
    return diagnosis and diagnosis._replace(
        conflict=tuple(condition for condition in diagnosis.conflict if condition is not rule),
        remedies=tuple(remedy for remedy in diagnosis.remedies if rule not in remedy.removed_rules),
    )


def _merge_fronts(included: Front, excluded: Front) -> tuple[Front, np.ndarray]:
    """Return the front with nothing forced, and for each side a mask of the points it attains."""
    gains = np.concatenate([included.gains, excluded.gains])
    ranks = compute_ranks(gains)
    order = np.lexsort(-ranks[::-1])
    # Equal points, one from each side, are now adjacent and get the same id.
    is_new_point = np.diff(ranks[:, order], axis=1, prepend=-1).any(axis=0)
    point_ids = np.empty(len(gains), int)
    point_ids[order] = is_new_point.cumsum()
    rows = order[find_nondominated(gains[order])]
    unproven = {included.status, excluded.status}.difference(_PROVEN_STATUSES)
    status = Status.from_outcome(not unproven, len(rows) > 0)
    front = Front(
        included.instance,
        Status.APPROXIMATE if unproven == {Status.APPROXIMATE} else status,
        np.concatenate([included.bits, excluded.bits])[rows],
        {
            name: np.append(units, excluded.units[name])[rows]
            for name, units in included.units.items()
        },
    )
    sides = np.split(point_ids, [len(included)])
    return front, np.stack([np.isin(point_ids[rows], side) for side in sides])


def _describe_forced(
    front: Front,
    side: Front,
    is_attained: np.ndarray,
    attained_count: int,
    entries: tuple[ShortlistEntry, ...],
    project_index: int,
) -> Forced:
    instance, losses, effects = front.instance, {}, []
    if len(side):
        for index, name in enumerate(instance.objectives):
            loss = int(front.gains[:, index].max()) - int(side.gains[:, index].max())
            losses[name] = instance.columns[name].to_decimal(loss)
        for entry in (entry for entry in entries if not is_attained[entry.row]):
            row = _find_replacement(front.gains[entry.row], side)
            replacement = describe_portfolio(instance, side.bits[row])
            edited = copy_project_choice(
                instance, entry.portfolio.bits, replacement.bits, project_index
            )
            change = compare_portfolios(instance, entry.portfolio, replacement)
            violated = tuple(find_violated_constraints(instance, edited[None]))
            effects.append(Effect(entry.letter, entry.label, change, violated))
    return Forced(
        side.status,
        side.conflict,
        side.remedies,
        attained_count,
        losses,
        tuple(effects),
        side.diagnosis,
    )


def _find_replacement(point: np.ndarray, side: Front) -> int:
    """Return the row with the least Chebyshev shortfall from `point`, on normalised objectives."""
    normalized = normalize_objectives(np.concatenate([point[None], side.gains]))
    shortfalls = (normalized[0] - normalized[1:]).clip(min=0)
    return int((shortfalls.max(axis=1) + 1e-3 * shortfalls.sum(axis=1)).argmin())


def _explain_starts(
    front: Front, project_index: int, start_indices: list[int], deadline: Deadline
) -> tuple[StartPeriod, ...]:
    if len(start_indices) < 2:
        return ()
    instance, best, starts = front.instance, get_best_portfolio(front), []
    variables = instance.variables
    counts = count_selections(front.bits, instance.variable_count)
    counts[(variables.project_indices != project_index) | ~variables.is_choice] = 0
    for position, start_index in enumerate(start_indices):
        query_deadline = create_partial_deadline(deadline, 1 / (len(start_indices) - position))
        cost = compute_forcing_cost(
            instance, best, project_index, ForcingAction.START, start_index, query_deadline
        )
        count = int(counts[variables.start_indices == start_index].sum())
        starts.append(StartPeriod(instance.periods[start_index], count, cost))
    return tuple(starts)
