"""OR-Tools CP-SAT as a solver of the linear model: one worker, no optimality gap."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ortools.sat.python import cp_model

from moportfolio.baselines.portfolio.linear import Constraint, LinearModel, MilpResult
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError

# CP-SAT works in 64-bit integers, but compares its objective and bound as floats.
MAX_EXACT_SUM = 2**53


class CpSatSolver:
    def __init__(self, model: LinearModel) -> None:
        if model.compute_max_abs_sum() > MAX_EXACT_SUM:
            raise UnsupportedInstanceError("the amounts are too large for it.")
        self._model = model
        self._base = cp_model.CpModel()
        self._variables = [self._base.new_int_var(*bounds, "") for bounds in model.bounds]
        self._add_constraints(self._base, model.constraints)

        self._solver = cp_model.CpSolver()
        parameters = self._solver.parameters
        parameters.num_workers = 1
        parameters.absolute_gap_limit = 0
        # Otherwise Ctrl-C would end one MILP and the run would go on.
        parameters.catch_sigint_signal = False
        if len(model.bounds) > model.decision_count or any(map(_is_clause, model.constraints)):
            # By default, one worker leaves clauses, such as a link's rows, out of its relaxation.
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
            selection = self._model.convert_solution(list(self._solver.response_proto.solution))
        return MilpResult(selection, status in (cp_model.OPTIMAL, cp_model.INFEASIBLE))

    def _add_constraints(self, milp: cp_model.CpModel, constraints: Sequence[Constraint]) -> None:
        for terms, upper_bound in constraints:
            milp.add(self._build_expression(terms) <= upper_bound)

    def _build_expression(self, terms: Mapping[int, float]) -> cp_model.LinearExpr:
        variables = [self._variables[variable] for variable in terms]
        return cp_model.LinearExpr.weighted_sum(variables, list(terms.values()))


def _is_clause(constraint: Constraint) -> bool:
    """Return whether `constraint` forbids exactly one assignment of several binary variables."""
    values = list(constraint.terms.values())
    has_unit_coefficients = len(values) > 1 and set(values) <= {-1, 1}
    return has_unit_coefficients and constraint.upper_bound == values.count(1) - 1
