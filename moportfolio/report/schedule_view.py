"""The part of a page's view from which the Gantt chart and the spend charts are drawn."""

from typing import Any

import numpy as np

from moportfolio.analysis.budgets import Budget
from moportfolio.analysis.schedule import list_period_budgets, select_spend_column
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.report.labels import format_constraint_label
from moportfolio.report.schedule_tables import get_budget_decimals
from moportfolio.report.series import encode_series
from moportfolio.report.units import get_unit


def build_variable_view(instance: Instance) -> dict[str, Any] | None:
    """Return each variable's project, option and start, or None if variables are projects."""
    variables = instance.variables
    if not variables.has_choices:
        return None
    options = [
        None if alternative.option is None else format_cell(alternative.option)
        for alternative in variables.alternatives
    ]
    return {
        "projects": variables.project_indices.tolist(),
        "options": [options[index] for index in variables.alternative_indices],
        "quantities": variables.quantities
        and [float(variables.get_choice(x).quantity or 0) for x in range(len(variables))],
        "offsets": variables.offsets.tolist(),
        "starts": variables.start_indices.tolist(),
    }


def build_schedule_view(instance: Instance, bits: np.ndarray) -> dict[str, Any] | None:
    """Return each variable's spend from its start, and each budget's use by each row of `bits`."""
    if not instance.periods:
        return None
    budgets = list_period_budgets(instance)
    name = select_spend_column(instance, budgets)
    amounts = np.column_stack(
        [
            column.to_floats(column.linear_coefficients)
            for column in instance.get_period_columns(name)
        ]
    )
    starts = instance.variables.start_indices
    spend_ends = ((amounts != 0) * np.arange(1, amounts.shape[1] + 1)).max(axis=1)
    # The starts of one project mostly share a profile, which is then stored once.
    profiles: dict[tuple[float, ...], int] = {}
    profile_indices = [
        profiles.setdefault(tuple(row[start:end]), len(profiles))
        for row, start, end in zip(amounts.round(6).tolist(), starts, spend_ends, strict=True)
    ]
    ends = np.maximum.reduce([instance.variables.end_indices, spend_ends, starts + 1])
    return {
        "column": name,
        "profiles": list(profiles),
        "profile_indices": profile_indices,
        "ends": ends.tolist(),
        "budgets": [_build_budget_view(instance, budget, bits) for budget in budgets],
    }


def _build_budget_view(instance: Instance, budget: Budget, bits: np.ndarray) -> dict[str, Any]:
    """`spend` has a series for each period, and one more if there is spend after the last."""
    period_count, first = len(instance.periods), budget.limits[0]
    caps: list[float | None] = [None] * period_count
    for limit in budget.limits:
        caps[limit.period_index or 0] = float(limit.get_stated_bound("max") or 0)
    if first.where:
        columns = {limit.period_index: limit.amounts for limit in budget.limits}
    else:
        columns = dict(enumerate(instance.get_period_columns(budget.column)))
    totals = dict(zip(columns, compute_exact_totals(instance, columns.values(), bits), strict=True))
    has_later_spend = period_count in totals and totals[period_count].any()
    bounds = [limit.get_stated_bound("max") for limit in budget.limits]
    return {
        "name": format_constraint_label(budget.label),
        **get_unit(instance, budget.column)._asdict(),
        "caps": caps,
        "decimals": get_budget_decimals(instance, budget.column, bounds),
        "has_carry_over": first.is_cumulative,
        "is_spend_cumulative": first.is_cumulative and bool(first.where),
        "spend": [
            encode_series(totals[index], columns[index]) if index in totals else None
            for index in range(period_count + has_later_spend)
        ],
    }
