"""Exact references: the optimum of each weighted sum, and the whole front by epsilon-constraint."""

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from moportfolio.baselines.portfolio.boxes import Boxes, LowerBounds
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.baselines.portfolio.linear import (
    LinearModel,
    MilpResult,
    Solver,
    build_linear_model,
    build_lower_bound,
    build_no_good_cut,
)
from moportfolio.baselines.portfolio.plans import PlanModel
from moportfolio.baselines.portfolio.scoring import Portfolios, Scorer, is_plain
from moportfolio.portfolio.model.instance import Instance

SolverFactory = Callable[[LinearModel], Solver]

# The largest coefficient for which the other objectives can still break ties within one MILP.
MAX_LEXICOGRAPHIC_COEFFICIENT = 10**7


def compute_weighted_optima(
    instance: Instance,
    weights: np.ndarray,
    time_limit: float = math.inf,
    solver: SolverFactory = HighsSolver,
) -> Portfolios:
    """Return the best portfolio for each weight vector, in order; `complete` if all are proven.

    `time_limit` is for all of them. A weight vector without a solution has no portfolio.
    """
    scorer, milp = Scorer(instance), VerifiedMilp(instance, solver, time_limit)
    results = []
    for index, vector in enumerate(scorer.normalize_weights(weights)):
        # A hard weight vector may take several shares of the time, but leaves some for the rest.
        time_share = 3 / (len(weights) - index + 2)
        # The solver's tolerances are absolute, so the largest weight is scaled to one.
        results.append(milp.solve_subproblem(list(vector / vector.max()), {}, time_share))
    selections = [result.selection for result in results if result.selection is not None]
    return scorer.filter_feasible(selections, all(result.is_proven for result in results))


def compute_epsilon_front(
    instance: Instance, time_limit: float = math.inf, solver: SolverFactory = HighsSolver
) -> Portfolios:
    """Return the front, splitting boxes beyond two objectives; `complete` if it is proven."""
    milp = VerifiedMilp(instance, solver, time_limit)
    boxes = Boxes(milp.model)
    selections: list[np.ndarray] = []
    is_proven = True
    while boxes and milp.get_remaining_seconds() > 0:
        lower_bounds = boxes.select_largest()
        result = milp.solve_subproblem(milp.lexicographic_weights, lower_bounds)
        is_proven &= result.is_proven
        point = None
        if result.selection is not None:
            selections.append(result.selection)
            point = milp.scorer.filter_feasible([result.selection]).gains[0]
        boxes.record_optimum(lower_bounds, point)
    return milp.scorer.filter_feasible(selections, is_proven and not boxes).filter_nondominated()


@lru_cache(maxsize=1)  # so that no baseline's time includes building the model in Python
def build_baseline_model(instance: Instance) -> tuple[Scorer | PlanModel, LinearModel]:
    """Return an exact evaluator and the MILP; raise UnsupportedInstanceError if there is none."""
    if not is_plain(instance) or instance.is_model:
        plan = PlanModel(instance.to_dict())
        return plan, plan.model
    scorer = Scorer(instance)
    return scorer, build_linear_model(scorer)


class VerifiedMilp:
    """A solver under one deadline, whose solutions are verified in exact arithmetic."""

    def __init__(self, instance: Instance, solver: SolverFactory, time_limit: float) -> None:
        self.set_time_limit(time_limit)
        self.scorer, self.model = build_baseline_model(instance)
        self._solver = solver(self.model)

        # One unit of the first objective outweighs the ranges of the others. Where that takes too
        # large a coefficient, each tie costs a MILP and the final filter removes it.
        ranges = [upper - lower for lower, upper in self.model.objective_ranges[1:]]
        factor = sum(ranges) + 1
        largest = factor * max(map(abs, self.model.objectives[0].values()), default=1)
        first, other = (factor, 1) if largest <= MAX_LEXICOGRAPHIC_COEFFICIENT else (1, 0)
        self.lexicographic_weights = [first, *[other] * len(ranges)]

    def set_time_limit(self, seconds: float) -> None:
        self._deadline = time.perf_counter() + seconds

    def get_remaining_seconds(self) -> float:
        return self._deadline - time.perf_counter()

    def solve_subproblem(
        self, weights: Sequence[float], lower_bounds: LowerBounds, time_share: float = 1
    ) -> MilpResult:
        """Maximise a weighted sum above `lower_bounds`, within a share of the remaining time."""
        constraints = [
            build_lower_bound(self.model.objectives[index], bound)
            for index, bound in lower_bounds.items()
        ]
        while (seconds := self.get_remaining_seconds()) > 0:
            result = self._solver.solve_weighted_sum(weights, constraints, seconds * time_share)
            if result.selection is None:
                return result
            gains = self.scorer.filter_feasible([result.selection]).gains
            if len(gains) and all(gains[0, index] >= low for index, low in lower_bounds.items()):
                return result
            # The solution was feasible only within the solver's tolerance.
            if not self.model.has_binary_decisions:
                break
            constraints.append(build_no_good_cut(result.selection))
        return MilpResult(None, is_proven=False)
