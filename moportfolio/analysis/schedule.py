"""A portfolio over the periods: Gantt rows, and spend against each per-period budget."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.budgets import Budget, list_budgets
from moportfolio.analysis.portfolios import (
    compute_project_amounts,
    get_counted_noun,
    get_size,
    get_variable_indices,
)
from moportfolio.core.errors import InputError
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.results.verification import compute_exact_totals
from moportfolio.portfolio.schema.defaults import COUNT


class GanttRow(NamedTuple):
    """One selected project. Uncertain amounts are means."""

    project: str
    option: Any  # with any quantity; None for a project with neither
    start_index: int  # into `Schedule.periods`
    duration: int  # in periods; it may extend past the last
    amounts: tuple[Decimal, ...]  # of `Schedule.column`, in each period
    later: Decimal  # after the last period


class BudgetUse(NamedTuple):
    """Spend against one budget. Each tuple has an entry for each period."""

    name: str
    column: str
    spend: tuple[Decimal | None, ...]  # None where a filtered budget has no cap
    budget: tuple[Decimal | None, ...]  # the period's own; None where it has no cap
    carried_in: tuple[Decimal, ...] | None  # unspent in earlier periods; None without carry-over
    remaining: tuple[Decimal | None, ...]  # budget + carried_in - spend; negative if overspent
    later: Decimal | None  # spend after the last period; None for a filtered budget


class Schedule(NamedTuple):
    """One portfolio of a multi-year plan."""

    periods: tuple[Any, ...]
    column: str  # whose amounts the rows hold: the first with a per-period budget, else the cost
    rows: tuple[GanttRow, ...]  # by start, then in input order
    link_amounts: tuple[
        Decimal, ...
    ]  # what links and doing nothing add in each period, and then later
    totals: tuple[Decimal, ...]  # of the rows and links in each period, and then later
    budgets: tuple[BudgetUse, ...]


def build_schedule(instance: Instance, bits: np.ndarray) -> Schedule | None:
    """Return the schedule of one packed row of variables, or None if there are no periods."""
    if not instance.periods:
        return None
    budgets = list_period_budgets(instance)
    name = select_spend_column(instance, budgets)
    columns, variables = instance.get_period_columns(name), instance.variables
    selected = get_variable_indices(instance, bits)
    choices, schedule = selected[variables.is_choice[selected]], instance.get_schedule(bits)
    choices = choices[variables.start_indices[choices].argsort(kind="stable")]
    projects = variables.project_indices[choices]
    amounts = [
        map(column.to_decimal, compute_project_amounts(instance, column, bits[None])[projects])
        for column in columns
    ]
    rows = tuple(
        GanttRow(
            project := instance.ids[variables.project_indices[variable]],
            get_size(schedule[project]),
            start_index := int(variables.start_indices[variable]),
            int(variables.end_indices[variable]) - start_index,
            tuple(row_amounts),
            later,
        )
        for variable, *row_amounts, later in zip(choices.tolist(), *amounts, strict=True)
    )
    totals = _compute_totals(instance, columns, bits)
    link_amounts = (
        total - Fraction(sum(column.linear_coefficients[selected].tolist()), column.denominator)
        for total, column in zip(totals, columns, strict=True)
    )
    return Schedule(
        instance.periods,
        name,
        rows,
        tuple(map(convert_fraction, link_amounts)),
        tuple(map(convert_fraction, totals)),
        tuple(_compute_budget_use(instance, budget, bits) for budget in budgets),
    )


def list_period_budgets(instance: Instance) -> list[Budget]:
    """Return the per-period budgets. A cap on a tail has no spend, so it is not one."""
    return [
        budget
        for budget in list_budgets(instance, include_filtered=True)
        if budget.limits[0].period_index is not None and budget.limits[0].compact_amounts.is_linear
    ]


def select_spend_column(instance: Instance, budgets: list[Budget]) -> str:
    """Return the column that a schedule shows, given the per-period `budgets`."""
    names = ["cost"] * bool(instance.funds) + [budget.column for budget in budgets]
    with suppress(InputError):  # "cost" may be absent, or hold text if nothing sums it.
        instance.get_column("cost")
        names.append("cost")
    names += [budget.column for budget in list_budgets(instance)]
    names += [name for name in instance.columns if get_counted_noun(instance, name) is None]
    names = [name for name in names if instance.get_column(name).is_linear]
    return next((x for x in names if not instance.periods or instance.has_periods(x)), COUNT)


def _compute_totals(
    instance: Instance, columns: Sequence[Column], bits: np.ndarray
) -> list[Fraction]:
    totals = compute_exact_totals(instance, columns, bits[None].copy())
    return [
        Fraction(int(units[0]), column.denominator)
        for units, column in zip(totals, columns, strict=True)
    ]


def _compute_budget_use(instance: Instance, budget: Budget, bits: np.ndarray) -> BudgetUse:
    period_count, first = len(instance.periods), budget.limits[0]
    spend: list[Fraction | None] = [None] * (period_count + 1)
    if not first.where:
        spend[:] = _compute_totals(instance, instance.get_period_columns(budget.column), bits)
    caps: list[Decimal | None] = [None] * period_count
    remaining: list[Decimal | None] = [None] * period_count
    used_totals = _compute_totals(instance, [limit.amounts for limit in budget.limits], bits)
    carried_in, previous_total = [], Fraction(0)
    for limit, used in zip(budget.limits, used_totals, strict=True):
        index = limit.period_index or 0
        caps[index], spend[index] = limit.get_stated_bound("max"), used - previous_total
        remaining[index] = convert_fraction(Fraction(limit.max or 0) - used)
        if limit.is_cumulative:
            carried_in.append(convert_fraction(limit.earlier_max - previous_total))
            previous_total = used
    *period_spend, later = (
        None if amount is None else convert_fraction(amount) for amount in spend
    )
    return BudgetUse(
        budget.label,
        budget.column,
        tuple(period_spend),
        tuple(caps),
        tuple(carried_in) or None,
        tuple(remaining),
        later,
    )
