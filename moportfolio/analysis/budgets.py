"""The limits that act as budgets, and how much of them a portfolio uses."""

from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from moportfolio.analysis.portfolios import get_counted_noun
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.results.verification import compute_exact_totals
from moportfolio.portfolio.schema.amounts import to_list


class Budget(NamedTuple):
    """A cap on a column's total: one limit, or one for each period that has a cap."""

    column: str
    limits: tuple[Limit, ...]

    @property
    def label(self) -> str:
        """The label of the limits, without the period."""
        first = self.limits[0]
        group = ", ".join(f"{key} = {value}" for key, value in first.group.items())
        return f"{first.entry_label} for {group}" if group else first.entry_label or first.label


class BudgetShare(NamedTuple):
    """The fraction of a budget that a portfolio uses, over all periods."""

    budget: str
    share: float


def list_budgets(instance: Instance, *, include_filtered: bool = False) -> list[Budget]:
    """Return the caps on totals other than counts, those on "cost" first.

    Caps with a `where` are left out unless `include_filtered`.
    """
    groups = defaultdict[tuple[object, ...], list[Limit]](list)
    for limit in instance.limits:
        if (
            limit.max is not None
            and limit.measure == "total"
            and not limit.is_funding
            and limit.column is not None
            and get_counted_noun(instance, limit.column) is None
            and (include_filtered or not limit.where)
        ):
            groups[limit.location, *limit.group.values()].append(limit)
    budgets = [Budget(str(limits[0].column), tuple(limits)) for limits in groups.values()]
    return sorted(budgets, key=lambda budget: not is_cost_column(budget.column))


def compute_budget_shares(instance: Instance, bits: np.ndarray) -> list[BudgetShare | None]:
    """Return, for each packed row, its largest share of a budget; of a cost, if one is capped."""
    budgets, shares = compute_share_matrix(instance, bits)
    return [
        BudgetShare(budgets[row.argmax()].label, float(row.max())) if budgets else None
        for row in shares.T
    ]


def compute_share_matrix(instance: Instance, bits: np.ndarray) -> tuple[list[Budget], np.ndarray]:
    """Return the main budgets, and the share of each that each packed row of `bits` uses."""
    candidates, budgets, shares = list_budgets(instance), [], []
    supplies = [amount for fund in instance.funds for amount in to_list(fund.available)]
    if supplies and None not in supplies:
        supply, cost = Decimal(sum(supplies)), instance.get_mean_column("cost")
        candidates.append(Budget("cost", (Limit("the funds", "cost", None, supply, {}, cost),)))
    for budget in [x for x in candidates if is_cost_column(x.column)] or candidates:
        limits = budget.limits[-1:] if budget.limits[-1].is_cumulative else budget.limits
        if (cap := float(sum(limit.max or 0 for limit in limits))) > 0:
            columns = [limit.amounts for limit in limits]
            totals = zip(columns, compute_exact_totals(instance, columns, bits), strict=True)
            shares.append(np.sum([column.to_floats(units) for column, units in totals], 0) / cap)
            budgets.append(budget)
    return budgets, np.array(shares).reshape(len(budgets), len(bits))


def is_cost_column(column: str) -> bool:
    """Return whether the name `column` says that it is a cost."""
    return "cost" in column.casefold()
