"""An instance as a pymoo problem."""

from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from scipy.sparse import csr_array

from moportfolio.core.bitsets import pack_bits
from moportfolio.portfolio.formulation.rule_rows import build_rule_rows
from moportfolio.portfolio.model.instance import Instance, validate_instance
from moportfolio.portfolio.model.limits import SIDES
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.portfolio.writers.variable_names import describe_variables


class PymooProblem(Problem):
    """Any instance for pymoo's algorithms: binary variables, all objectives minimised.

    `F` holds the objectives in the user's units, with maximised ones negated. `G` holds each
    side of each limit, as its excess in the user's units, and then the rows of the rules. A
    portfolio is feasible exactly if no entry of `G` is above 0.

    Attributes:
        instance: The argument.
        variables: For each variable, its project's `id`, any `option` and `start`, and any
            `quantity` that it adds.
    """

    def __init__(self, instance: Instance) -> None:
        validate_instance("PymooProblem", instance)
        self.instance = instance
        self.variables = describe_variables(instance)
        self._limit_rows = [
            limit.build_row(side)
            for limit in instance.limits
            for side in SIDES
            if limit.get_bound(side) is not None
        ]
        rules, _ = build_rule_rows(instance.variables, instance.rules)
        shape = len(rules.bounds), instance.variable_count
        self._rule_matrix = csr_array(
            (rules.entries[:, 1], rules.entries[:, 0], rules.offsets), shape
        )
        self._rule_bounds = rules.bounds
        super().__init__(
            n_var=instance.variable_count,
            n_obj=len(instance.objectives),
            n_ieq_constr=len(self._limit_rows) + len(rules.bounds),
            xl=0,
            xu=1,
            vtype=bool,
        )

    def decode_solution(self, x: np.ndarray) -> dict[str, dict[str, Any]]:
        """Return the ids that one feasible row of `X` chooses, each with its choice."""
        plan = self.instance.decode_plan(pack_bits(np.asarray(x)[None] > 0.5)[0])
        return {project_id: choice.to_dict() for project_id, choice in plan.items()}

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        instance, selections = self.instance, np.asarray(x) > 0.5
        bits = pack_bits(selections)
        columns = [instance.columns[name] for name in instance.objectives]
        signs = [-1 if sense == "max" else 1 for sense in instance.objectives.values()]
        totals = compute_exact_totals(instance, columns, bits)
        out["F"] = np.column_stack(
            [
                sign * column.to_floats(total)
                for sign, column, total in zip(signs, columns, totals, strict=True)
            ]
        )
        totals = compute_exact_totals(instance, [row for row, _ in self._limit_rows], bits)
        # Subtracting in integers keeps the sign exact.
        excesses = [
            row.to_floats(total.astype(object) - bound)
            for (row, bound), total in zip(self._limit_rows, totals, strict=True)
        ]
        rule_excesses = (self._rule_matrix @ selections.T.astype(np.int64)).T - self._rule_bounds
        if self.n_ieq_constr:
            out["G"] = np.column_stack([*excesses, rule_excesses]).astype(float)
