"""Single-objective solves of an instance under extra constraints."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Context, Decimal
from typing import NamedTuple

import numpy as np

from moportfolio.analysis.portfolios import PortfolioRecord, describe_portfolio
from moportfolio.core.deadline import Deadline
from moportfolio.core.status import Status
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.optimum import find_optimum
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.model.instance import Column, Instance, Limit, Rule


class QueryResult(NamedTuple):
    """The best portfolio found, and whether it is proven optimal or, if None, not to exist."""

    portfolio: PortfolioRecord | None
    is_proven: bool

    @property
    def status(self) -> Status:
        """The outcome as the status of a solve."""
        return Status.from_outcome(self.is_proven, self.portfolio is not None)


def run_query(
    instance: Instance,
    objective: Objective,
    extra_constraints: Sequence[Limit | Rule],
    deadline: Deadline,
    initial_bits: np.ndarray | None = None,
) -> QueryResult:
    """Optimise `objective` under the instance's limits and rules and `extra_constraints`.

    The search starts from the packed row `initial_bits`, which need not be feasible.
    """
    if deadline.is_expired():
        return QueryResult(None, False)
    constraints = [*instance.limits, *instance.rules, *extra_constraints]
    with Workers(1, deadline) as workers:
        rows, is_proven = find_optimum(instance, constraints, objective, workers, initial_bits)
    return QueryResult(describe_portfolio(instance, rows[0]) if len(rows) else None, is_proven)


def get_objective(instance: Instance, name: str) -> Objective:
    """Return one of the instance's own objectives."""
    return Objective(name, instance.columns[name], instance.objectives[name])


def build_objective_bounds(
    instance: Instance, gains: Sequence[int | None] | np.ndarray
) -> list[Limit]:
    """Return limits that keep each objective at least as good as its entry of `gains`, if any."""
    limits = []
    for (name, sense), gain in zip(instance.objectives.items(), gains, strict=True):
        if gain is None:
            continue
        column = instance.columns[name]
        # A discounted total need not be a finite decimal. Totals are whole units, so a bound
        # that is about half a unit looser admits exactly the same portfolios.
        doubled_gain = 2 * int(gain) - 1
        context = Context(prec=doubled_gain.bit_length() + 4)
        bound = context.divide(doubled_gain, 2 * column.denominator)
        lower, upper = (bound, None) if sense == "max" else (None, bound.copy_negate())
        limits.append(Limit(name, name, lower, upper, {}, column))
    return limits


def build_count_limit(
    column: Column, min_count: int | None = None, max_count: int | None = None
) -> Limit:
    """Return a limit on the total of an integer `column`."""
    lower, upper = (None if bound is None else Decimal(bound) for bound in (min_count, max_count))
    return Limit("", None, lower, upper, {}, column)


def build_fixing_limits(instance: Instance, is_in: np.ndarray, is_out: np.ndarray) -> list[Limit]:
    """Return limits that select the variables of the mask `is_in`, and none of `is_out`."""
    return [
        build_count_limit(build_linear_column(instance, mask.astype(np.int64)), *bounds)
        for mask, bounds in ((is_in, (int(is_in.sum()), None)), (is_out, (None, 0)))
        if mask.any()
    ]


def build_linear_column(instance: Instance, coefficients: np.ndarray) -> Column:
    """Return the column with the small integer `coefficients`, one for each variable."""
    return replace(
        instance.build_indicator_column(coefficients != 0), linear_coefficients=coefficients
    )
