"""Finds a minimal set of conflicting limits and rules, and the least changes that resolve it."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from moportfolio.core.deadline import create_partial_deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.optimum import find_optimum
from moportfolio.portfolio.exact.propagation import PropagatedProblem
from moportfolio.portfolio.exact.stated_bounds import (
    Bound,
    Relaxation,
    compute_step,
    describe_funds,
    get_sign,
    list_bounds,
    list_fund_changes,
    move_bound,
)
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.model.instance import Instance, Limit, Rule
from moportfolio.portfolio.results.diagnosis import BoundChange, Diagnosis, FundChange, Remedy
from moportfolio.portfolio.results.verification import compute_limit_fractions

# Narrowing a conflict of n conditions takes up to n**2 work, so its total is limited to
# _BASE_WORK + _WORK_PER_CONDITION * n conditions over all feasibility tests.
_BASE_WORK = 20_000
_WORK_PER_CONDITION = 6
_MAX_PROPAGATION_COUNT = 8
_MAX_RULE_REMEDY_COUNT = 10
# Shares of the remaining time, so that one hard solve leaves time for the others.
_CONFLICT_TIME_SHARE = 0.4
_SINGLE_REMEDY_TIME_SHARE = 0.6
_SOLVE_TIME_SHARE = 0.25


def diagnose_infeasibility(instance: Instance, workers: Workers) -> Diagnosis:
    """Return the conflict and the remedies of an instance that is proven infeasible."""
    analysis = _ConflictAnalysis(instance, workers)
    analysis.begin_phase(_CONFLICT_TIME_SHARE)
    conflict = analysis.find_conflict()
    analysis.begin_phase(_SINGLE_REMEDY_TIME_SHARE)
    bounds, uniform_bounds = list_bounds(instance)
    in_conflict = {condition for condition in conflict if isinstance(condition, Limit)}
    uniform_remedies, remedies = (
        [
            remedy
            for bound in candidates
            if not in_conflict.isdisjoint(bound.limits)
            and (remedy := analysis.minimize_relaxation([bound], instance.rules))
        ]
        for candidates in (uniform_bounds, bounds)
    )
    conflict = analysis.label_funds(conflict)
    # A pin is the planner's own choice, so dropping it is offered beside any move of a limit.
    rules = [
        condition
        for condition in conflict
        if isinstance(condition, Rule)
        and condition.index is not None
        and (not remedies or condition.choice_indices is not None)
    ]
    remedies += [
        Remedy(removed_rules=(rule,))
        for rule in rules[:_MAX_RULE_REMEDY_COUNT]
        if analysis.is_feasible({}, [other for other in instance.rules if other is not rule])
    ]
    if not any(remedy.bound_changes or remedy.fund_changes for remedy in remedies):
        analysis.begin_phase(1)
        combined = analysis.find_combined_remedy(bounds) if in_conflict or not remedies else None
        if combined and combined not in remedies:
            remedies.insert(0, combined)
    return Diagnosis(tuple(conflict), (*remedies, *uniform_remedies), analysis.is_complete)


class _ConflictAnalysis:
    """Solves variants of one instance. `is_complete` turns false once an answer is not proven."""

    def __init__(self, instance: Instance, workers: Workers) -> None:
        self._instance, self._workers = instance, workers
        constant = instance.build_indicator_column(np.zeros(instance.variable_count, bool))
        self._no_objective = Objective("", constant, "max")
        self._deadline = workers.deadline
        self._best_solution = np.empty(0, np.int64)  # of the last call of `_minimize_distance`
        self.is_complete = True

    def begin_phase(self, time_share: float) -> None:
        """Limit the solves that follow to `time_share` of the remaining time."""
        self._deadline = create_partial_deadline(self._workers.deadline, time_share)

    def find_conflict(self) -> list[Limit | Rule]:
        """Run a deletion filter on blocks that halve in size, down to single conditions."""
        conditions, necessary = self._narrow_by_propagation()
        fixed = [condition for condition in conditions if condition in necessary]
        candidates = [condition for condition in conditions if condition not in necessary]
        remaining = {*fixed, *self._filter_candidates(candidates, fixed)}
        return [condition for condition in conditions if condition in remaining]

    def label_funds(self, conflict: list[Limit | Rule]) -> list[Limit | Rule]:
        """Name, in the funds' label, what lacks money when the rest of `conflict` holds."""
        funding = next((x for x in conflict if isinstance(x, Limit) and x.is_funding), None)
        if funding is None:
            return conflict
        others = [condition for condition in conflict if condition is not funding]
        solution, _ = self._solve_subset(others, Objective("", funding.amounts, "min"))
        labelled = (
            funding if solution is None else describe_funds(self._instance, funding, solution[0])
        )
        return [labelled if condition is funding else condition for condition in conflict]

    def _narrow_by_propagation(self) -> tuple[list[Limit | Rule], set[Limit | Rule]]:
        """Return conflicting conditions, and those of them that are proven necessary."""

        def propagate_conditions(conditions: list[Limit | Rule]) -> PropagatedProblem:
            return PropagatedProblem(self._instance, conditions, self._no_objective)

        conditions: list[Limit | Rule] = [*self._instance.limits, *self._instance.rules]
        necessary: set[Limit | Rule] = set()
        conflict = propagate_conditions(conditions).conflict
        for _ in range(_MAX_PROPAGATION_COUNT):
            if conflict is None:
                break
            conditions = conflict
            if self._deadline.is_expired():
                break
            necessary |= propagate_conditions(conditions).find_necessary_conditions()
            candidate = next(
                (condition for condition in conditions if condition not in necessary), None
            )
            if candidate is None:
                break
            conflict = propagate_conditions([x for x in conditions if x is not candidate]).conflict
        return conditions, necessary

    def _filter_candidates(
        self, candidates: list[Limit | Rule], fixed: list[Limit | Rule]
    ) -> list[Limit | Rule]:
        """Return a minimal subset of `candidates` that is infeasible together with `fixed`."""
        work = _BASE_WORK + _WORK_PER_CONDITION * len(candidates)
        block_size = len(candidates) * (2 if fixed else 1)
        while block_size > 1:
            block_size, start = (block_size + 1) // 2, 0
            while start < len(candidates):
                rest = candidates[:start] + candidates[start + block_size :]
                work -= len(fixed) + len(rest)
                if work < 0 or self._deadline.is_expired():
                    self.is_complete = False
                    return candidates
                solution, is_proven = self._solve_subset(fixed + rest, self._no_objective)
                if is_proven and solution is None:
                    candidates = rest
                else:
                    start += block_size
        return candidates

    def is_feasible(self, relaxation: Relaxation, rules: Sequence[Rule]) -> bool:
        """Return whether a solution was found under `rules` and the relaxed limits."""
        return (
            self._solve_subset(self._list_conditions(relaxation, rules), self._no_objective)[0]
            is not None
        )

    def find_combined_remedy(self, bounds: list[Bound]) -> Remedy | None:
        """Keep a maximal feasible set of rules and then of bounds, and change the others."""
        rules: list[Rule] = []
        relaxation: Relaxation = dict.fromkeys(bounds)
        removed_rules, moved_bounds = [], []
        # A rule that the document does not hold cannot be removed, so it is added first.
        ordered_rules = sorted(self._instance.rules, key=lambda rule: rule.index is not None)
        pending: list[Sequence[Rule | Bound]] = [bounds, ordered_rules]
        while pending and not self._deadline.is_expired():
            block = pending.pop()
            restored = {member for member in block if isinstance(member, Bound)}
            tighter: Relaxation = {bound: None for bound in relaxation if bound not in restored}
            more_rules = rules + [member for member in block if isinstance(member, Rule)]
            if not block or self.is_feasible(tighter, more_rules):
                relaxation, rules = tighter, more_rules
            elif len(block) > 1:
                pending += [block[len(block) // 2 :], block[: len(block) // 2]]
            elif isinstance(block[0], Rule):
                removed_rules.append(block[0])
            else:
                moved_bounds.append(block[0])
        remedy = None if pending else self.minimize_relaxation(moved_bounds, rules)
        if remedy is None:
            self.is_complete = False
            return None
        return remedy._replace(removed_rules=tuple(removed_rules))

    def minimize_relaxation(self, bounds: list[Bound], rules: Sequence[Rule]) -> Remedy | None:
        """Move each of `bounds` in turn as little as possible; None if they cannot suffice."""
        relaxation: Relaxation = dict.fromkeys(bounds)
        changes: list[BoundChange] = []
        fund_changes: list[FundChange] | None = []
        # The funds come last, so that their raises suit the final solution.
        for bound in sorted(bounds, key=lambda bound: bound.limits[0].is_funding):
            distance = relaxation[bound] = self._minimize_distance(bound, relaxation, rules)
            if distance is None:
                return None
            if distance and bound.limits[0].is_funding:
                fund_changes = list_fund_changes(self._instance, self._best_solution)
            elif distance:
                changes += bound.list_changes(distance)
        if fund_changes is None:
            return None
        is_uniform = any(bound.is_uniform for bound in bounds) and bool(changes)
        return Remedy(tuple(changes), (), tuple(fund_changes), is_uniform)

    def _minimize_distance(
        self, bound: Bound, relaxation: Relaxation, rules: Sequence[Rule]
    ) -> Fraction | None:
        """Alternate between testing whether the best distance is optimal, and bisection."""
        side, step = bound.side, compute_step(bound)
        stated = get_sign(side) * Fraction(bound.stating[0].get_stated_bound(side) or 0)
        unmoved = self._relax_limits(relaxation | {bound: Fraction(0)})
        limits = [unmoved[x] for x in bound.limits if unmoved[x].get_bound(side) is not None]
        # The signed bound is `step * level`. Level `low` is infeasible and `high` feasible.
        low, high = math.floor(stated / step) - 1, None
        trial: int | None = None
        is_bisecting, target = True, limits[0]
        while high is None or high - low > 1:
            distance = None if trial is None else max(trial * step - stated, Fraction(0))
            conditions = self._list_conditions(relaxation | {bound: distance}, rules)
            objective = Objective("", target.build_row(side)[0], "min")
            solution, is_proven = self._solve_subset(conditions, objective)
            if solution is not None:
                excess, target = self._find_largest_excess(bound, limits, solution)
                self._best_solution = solution[0]
                if excess <= 0:
                    return Fraction(0)
                high = math.ceil((stated + excess) / step)
                target = move_bound(target, side, high * step - stated)
            elif trial is not None:
                low = trial
            if high is None:
                return None
            if not is_proven or (len(limits) == 1 and target.denominator is None):
                break
            is_bisecting = not is_bisecting
            trial = (low + high) // 2 if is_bisecting else high - 1
        return high * step - stated

    def _find_largest_excess(
        self, stated: Bound, limits: list[Limit], solution: np.ndarray
    ) -> tuple[Fraction, Limit]:
        """Return the largest distance by which `stated` must move for `solution`, and its limit."""
        side = stated.side
        values = compute_limit_fractions(self._instance, tuple(limits), solution)
        bounds = [Fraction(limit.get_bound(side) or 0) for limit in limits]
        excesses = [
            Fraction(0)
            if value is None
            else get_sign(side) * (value - bound) / stated.get_factor(limit)
            for (value,), bound, limit in zip(values, bounds, limits, strict=True)
        ]
        return max(excesses), limits[excesses.index(max(excesses))]

    def _list_conditions(self, relaxation: Relaxation, rules: Sequence[Rule]) -> list[Limit | Rule]:
        return [*self._relax_limits(relaxation).values(), *rules]

    def _relax_limits(self, relaxation: Relaxation) -> dict[Limit, Limit]:
        """Map each limit of the instance to its relaxed form."""
        limits = {limit: limit for limit in self._instance.limits}
        for bound, distance in relaxation.items():
            for limit in bound.limits:
                limits[limit] = move_bound(
                    limits[limit], bound.side, distance and distance * bound.get_factor(limit)
                )
        return limits

    def _solve_subset(
        self, conditions: Sequence[Limit | Rule], objective: Objective
    ) -> tuple[np.ndarray | None, bool]:
        """Return the best solution found, as one row, and whether the answer is proven."""
        solutions, is_proven = np.empty(0), False
        if not self._deadline.is_expired():
            propagated = PropagatedProblem(self._instance, conditions, objective)
            if propagated.conflict is not None:
                return None, True
            if (forced := propagated.find_forced_optimum()) is not None:
                return forced, True
            deadline = create_partial_deadline(self._deadline, _SOLVE_TIME_SHARE)
            with Workers(self._workers.threads, deadline) as workers:
                solutions, is_proven = find_optimum(self._instance, conditions, objective, workers)
        self.is_complete &= is_proven
        return (solutions[:1] if len(solutions) else None), is_proven
