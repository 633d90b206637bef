"""Today's plan: its feasibility, the portfolios that dominate it, and how to repair it."""

from typing import NamedTuple

import numpy as np

from moportfolio.analysis.budgets import list_budgets
from moportfolio.analysis.core import Core
from moportfolio.analysis.plan_input import Baseline
from moportfolio.analysis.portfolios import (
    Change,
    PortfolioRecord,
    compare_portfolios,
    describe_portfolio,
    get_value_objective,
)
from moportfolio.analysis.queries import (
    build_count_limit,
    build_objective_bounds,
    get_objective,
    run_query,
)
from moportfolio.analysis.ranking import is_plain_selection, take_in_order
from moportfolio.core.bitsets import count_set_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.status import Status
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.model.instance import Limit
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import (
    compute_exact_totals,
    find_violated_constraints,
)

MAX_RECOVERY_CHANGE_COUNT = 10  # beyond the fewest changes that restore feasibility


class PlanEvaluation(NamedTuple):
    """Any portfolio, evaluated against the limits, the rules and the front."""

    portfolio: PortfolioRecord
    broken: tuple[str, ...]  # labels of the violated limits and rules
    beaten_by: tuple[int, ...]  # rows of the front that dominate it


class Alternative(NamedTuple):
    """A feasible portfolio, as an edit of today's plan."""

    row: int | None  # the row of the front with the same objective totals, if there is one
    portfolio: PortfolioRecord
    change: Change
    proven: bool  # whether it is optimal for the question that it answers


class Ranking(NamedTuple):
    """The greedy portfolio: projects by decreasing `value` / `cost`, while they fit."""

    value: str
    cost: str
    standing: PlanEvaluation
    change: Change  # from today's plan


class CurrentPlan(NamedTuple):
    """Unless `proven`, other portfolios may dominate the plan too, or need fewer changes."""

    standing: PlanEvaluation
    fewest_changes: Alternative | None  # of all portfolios that dominate the plan
    ranking: Ranking | None
    proven: bool
    nearest_efficient: Alternative | None  # of the efficient portfolios that dominate the plan
    # For an infeasible plan: the most valuable portfolio within the fewest changes that restore
    # feasibility, then within each larger number of changes that gains value.
    recovery: tuple[Alternative, ...]


def evaluate_plan(front: Front, portfolio: PortfolioRecord) -> PlanEvaluation:
    """Find the constraints that `portfolio` violates and the rows of `front` that dominate it."""
    gains = portfolio.gains
    dominates = (front.gains >= gains).all(axis=1) & (front.gains > gains).any(axis=1)
    violated = tuple(find_violated_constraints(front.instance, portfolio.bits[None].copy()))
    return PlanEvaluation(portfolio, violated, tuple(np.flatnonzero(dominates).tolist()))


class PlanAnalyzer:
    """Solves for the alternatives to today's plan, minimising the number of changed projects."""

    def __init__(self, front: Front, baseline: Baseline) -> None:
        self._front, self._instance, self._plan = front, front.instance, baseline.portfolio
        self._changes = Objective("", baseline.changes, "min")
        self._value = get_objective(front.instance, get_value_objective(front.instance))
        evaluation = evaluate_plan(front, self._plan)
        self.evaluation = evaluation._replace(broken=(*baseline.violations, *evaluation.broken))

    def find_fewest_changes(self, deadline: Deadline) -> tuple[Alternative | None, bool]:
        """Return the dominating portfolio with the fewest changes, and whether that is proven."""
        front, instance, gains = self._front, self._instance, self._plan.gains
        rows = np.array(self.evaluation.beaten_by, int)
        best = None
        if len(rows):
            nearest_row = rows[self._count_changes(front.bits[rows]).argmin()]
            best = describe_portfolio(instance, front.bits[nearest_row])
        improvable = list(range(len(gains)))
        if front.status in (Status.COMPLETE, Status.INFEASIBLE) and not front.rounded:
            improvable = np.flatnonzero((front.gains[rows] > gains).any(axis=0)).tolist()
        # Dominance is a disjunction: one solve for each objective that improves strictly.
        is_proven = True
        for position, objective_index in enumerate(improvable):
            limits = build_objective_bounds(
                instance,
                [int(gain) + (index == objective_index) for index, gain in enumerate(gains)],
            )
            if best is not None:
                limits.append(self._limit_changes(self._count_portfolio_changes(best) - 1))
            query_deadline = create_partial_deadline(deadline, 1 / (len(improvable) - position + 1))
            result = run_query(instance, self._changes, limits, query_deadline, self._plan.bits)
            best, is_proven = result.portfolio or best, is_proven and result.is_proven
        if best is None:
            return None, is_proven
        # Of the portfolios with that many changes, show the most valuable.
        limits = build_objective_bounds(instance, gains)
        limits.append(self._limit_changes(self._count_portfolio_changes(best)))
        candidate = run_query(instance, self._value, limits, deadline, best.bits).portfolio
        if candidate and self._value.name in compare_portfolios(instance, best, candidate).gains:
            best = candidate
        return self._create_alternative(best, is_proven), is_proven

    def find_nearest_efficient(self, core: Core, deadline: Deadline) -> Alternative | None:
        """Return the efficient portfolio that dominates the plan with the fewest changes."""
        front, instance = self._front, self._instance
        rows = np.array(self.evaluation.beaten_by, int)
        if not len(rows):
            return None
        counts = self._count_changes(front.bits[rows])
        best = describe_portfolio(instance, front.bits[rows[counts.argmin()]])
        best_count, is_proven = int(counts.min()), core.proven
        # A portfolio that ties with one on the front may be nearer to the plan.
        plan_projects = instance.variables.to_project_bits(self._plan.bits[None].copy())
        differences = front.project_bits[rows] ^ plan_projects
        lower_bounds = count_set_bits(differences & ~core.tie_differences[rows])
        for index in lower_bounds.argsort(kind="stable"):
            if lower_bounds[index] >= best_count or not is_proven:
                break
            if (changes := self._changes.column).is_linear:
                reduction = core.compute_max_reduction(rows[index], changes.linear_coefficients)
                if counts[index] - reduction >= best_count:
                    continue
            limits = build_objective_bounds(instance, front.gains[rows[index]])
            limits.append(self._limit_changes(best_count - 1))
            tie, is_proven = run_query(
                instance, self._changes, limits, deadline, front.bits[rows[index]]
            )
            if tie:
                best, best_count = tie, self._count_portfolio_changes(tie)
        return self._create_alternative(best, is_proven)

    def find_recovery(self, deadline: Deadline) -> tuple[Alternative, ...]:
        """Return `CurrentPlan.recovery`. Past the deadline, the steps come from the front."""
        front, instance, value = self._front, self._instance, self._value
        if not self.evaluation.broken or not len(front):
            return ()
        front_counts = self._count_changes(front.bits)
        best = describe_portfolio(instance, front.bits[front_counts.argmin()])
        limits = [self._limit_changes(int(front_counts.min()) - 1)]
        repair, is_min_proven = run_query(
            instance, self._changes, limits, create_partial_deadline(deadline, 0.4), self._plan.bits
        )
        best = repair or best
        value_index = list(instance.objectives).index(value.name)
        front_values, min_count = front.gains[:, value_index], self._count_portfolio_changes(best)
        steps: list[Alternative] = []
        for count in range(min_count, min_count + MAX_RECOVERY_CHANGE_COUNT + 1):
            candidates, rows = [best], np.flatnonzero(front_counts <= count)
            if len(rows):
                row = rows[front_values[rows].argmax()]
                candidates.append(describe_portfolio(instance, front.bits[row]))
            start = max(candidates, key=lambda candidate: candidate.gains[value_index])
            query_deadline = create_partial_deadline(deadline, 0.3)
            found, is_proven = run_query(
                instance, value, [self._limit_changes(count)], query_deadline, start.bits
            )
            best = max(start, found or start, key=lambda candidate: candidate.gains[value_index])
            if not steps or best is not steps[-1].portfolio:
                # An unproven solve may have missed this portfolio at a lower count.
                used_count = self._count_portfolio_changes(best)
                steps = [step for step in steps if step.change.count_changes() < used_count]
                steps.append(self._create_alternative(best, is_proven and is_min_proven))
            elif not is_proven:
                is_min_proven = False  # A step may be missing, so later ones are not proven.
            if best.gains[value_index] >= front_values.max():
                break
        return tuple(steps)

    def compute_ranking(self) -> Ranking | None:
        """Return the greedy portfolio, or None where a project has no single value and cost."""
        instance, value = self._instance, self._value
        costs = (budget.column for budget in list_budgets(instance))
        cost = next((name for name in costs if name != value.name), None)
        if cost is None or value.sense != "max" or not is_plain_selection(instance):
            return None
        values, amounts = (
            instance.columns[name].linear_coefficients.astype(float) for name in (value.name, cost)
        )
        ratios = np.where(amounts > 0, values / np.where(amounts > 0, amounts, 1), np.inf)
        order = (-ratios).argsort(kind="stable")
        bits = take_in_order(instance, order[values[order] > 0], value.name)
        evaluation = evaluate_plan(self._front, describe_portfolio(instance, bits))
        change = compare_portfolios(instance, self._plan, evaluation.portfolio)
        return Ranking(value.name, cost, evaluation, change)

    def _count_changes(self, bits: np.ndarray) -> np.ndarray:
        return compute_exact_totals(self._instance, [self._changes.column], bits)[0]

    def _count_portfolio_changes(self, portfolio: PortfolioRecord) -> int:
        return int(self._count_changes(portfolio.bits[None].copy())[0])

    def _limit_changes(self, max_count: int) -> Limit:
        return build_count_limit(self._changes.column, max_count=max_count)

    def _create_alternative(self, portfolio: PortfolioRecord, is_proven: bool) -> Alternative:
        rows = np.flatnonzero((self._front.gains == portfolio.gains).all(axis=1))
        change = compare_portfolios(self._instance, self._plan, portfolio)
        return Alternative(int(rows[0]) if len(rows) else None, portfolio, change, is_proven)
