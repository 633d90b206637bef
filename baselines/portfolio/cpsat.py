"""OR-Tools CP-SAT as a solver of the linear model: one worker, no optimality gap."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from ortools.sat.python import cp_model

from moportfolio.baselines.portfolio.linear import Constraint, LinearModel, MilpResult
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError

# CP-SAT works in 64-bit integers, but compares its objective and bound as floats.
MAX_EXACT_SUM = 2**53


class CpSatSolver:
    def __init__(self, model: LinearModel) -> None:
        if model.continuous_bounds:
            raise UnsupportedInstanceError("it has no continuous variables, which tails need.")
        if model.compute_max_abs_sum() > MAX_EXACT_SUM:
            raise UnsupportedInstanceError("the amounts are too large for it.")
        self._model = model
        self._base = cp_model.CpModel()
        self._variables = [self._base.new_bool_var("") for _ in range(model.binary_count)]
        self._add_constraints(self._base, model.constraints)

        self._solver = cp_model.CpSolver()
        parameters = self._solver.parameters
        parameters.num_workers = 1
        parameters.absolute_gap_limit = 0
        # Otherwise Ctrl-C would end one MILP and the run would go on.
        parameters.catch_sigint_signal = False
        if model.binary_count > model.project_count:
            # A single worker leaves the link inequalities out of its relaxation by default.
            parameters.linearization_level = 2

    def solve_weighted_sum(
        self, weights: Sequence[float], constraints: Sequence[Constraint], time_limit: float
    ) -> MilpResult:
        costs: dict[int, float] = defaultdict(int)
        for weight, terms in zip(weights, self._model.objectives, strict=True):
            for variable, coefficient in terms.items():
                costs[variable] += weight * coefficient
        milp = self._base.clone()
        milp.maximize(self._build_expression(costs))
        self._add_constraints(milp, constraints)
        self._solver.parameters.max_time_in_seconds = time_limit
        status = self._solver.solve(milp)
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(f"CP-SAT rejected the model: {milp.validate()}")

        selection = None
        if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            variables = self._variables[: self._model.project_count]
            selection = np.array([self._solver.boolean_value(project) for project in variables])
        return MilpResult(selection, status in (cp_model.OPTIMAL, cp_model.INFEASIBLE))

    def _add_constraints(self, milp: cp_model.CpModel, constraints: Sequence[Constraint]) -> None:
        for terms, upper_bound in constraints:
            milp.add(self._build_expression(terms) <= upper_bound)

    def _build_expression(self, terms: Mapping[int, float]) -> cp_model.LinearExpr:
        variables = [self._variables[variable] for variable in terms]
        return cp_model.LinearExpr.weighted_sum(variables, list(terms.values()))
