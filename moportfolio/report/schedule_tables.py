"""A multi-year portfolio as tables: projects by period, and spend against budgets."""

from collections.abc import Iterable
from decimal import Decimal

from moportfolio.analysis.schedule import BudgetUse, Schedule
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import text
from moportfolio.report.labels import format_constraint_label
from moportfolio.report.tables import Cell, Table

DESCRIPTION_HEADER = ("Id", "Project", "Option", "Start", "Duration")
_MAX_BUDGET_DECIMALS = 2


def build_schedule_table(instance: Instance, schedule: Schedule) -> Table:
    """Return a row for each project, then one for links if they have amounts. Zero is empty."""
    decimals = text.get_display_decimals(instance.get_column(schedule.column))

    def convert_amounts(*amounts: Decimal) -> list[Cell]:
        cells: list[Cell] = [
            text.round_amount(amount, decimals) if amount else None for amount in amounts
        ]
        return [*cells, text.round_amount(sum(amounts), decimals)]

    names = dict(zip(instance.ids, instance.names, strict=True))
    rows: list[list[Cell]] = [
        [
            row.project,
            names[row.project],
            None if row.option is None else str(row.option),
            str(schedule.periods[row.start_index]),
            row.duration,
            *convert_amounts(*row.amounts, row.later),
        ]
        for row in schedule.rows
    ]
    if any(schedule.link_amounts):
        has_baseline = instance.has_baseline(schedule.column)
        label = "Doing nothing, and links" if has_baseline else "Links between projects"
        rows.append([None, label, None, None, None, *convert_amounts(*schedule.link_amounts)])
    return Table([*DESCRIPTION_HEADER, *map(str, schedule.periods), "Later", "Total"], rows)


def build_budget_table(instance: Instance, schedule: Schedule, budget: BudgetUse) -> Table:
    """Return the rows Budget, Spend and Remaining; with carry-over, Carried in and Available."""
    decimals = get_budget_decimals(instance, budget.column, budget.budget)
    carry_overs = zip(budget.budget, budget.carried_in or (), strict=False)
    available = [(budget_amount or 0) + carried_in for budget_amount, carried_in in carry_overs]
    series: dict[str, tuple[Decimal | None, ...] | None] = {
        "Budget": (*budget.budget, None),
        "Carried in": (*budget.carried_in, None) if budget.carried_in else None,
        "Available": (*available, None) if available else None,
        "Spend": (*budget.spend, budget.later),
        "Remaining": (*budget.remaining, None),
    }
    rows: list[list[Cell]] = [
        [
            label,
            *(
                None if amount is None else text.round_amount(amount, decimals)
                for amount in amounts
            ),
        ]
        for label, amounts in series.items()
        if amounts
    ]
    return Table([format_constraint_label(budget.name), *map(str, schedule.periods), "Later"], rows)


def get_budget_decimals(instance: Instance, column: str, bounds: Iterable[Decimal | None]) -> int:
    """Return the decimals to show. A bound such as 412.5 can have more than `column`'s amounts."""
    exponents = (int(bound.normalize().as_tuple().exponent) for bound in bounds if bound)
    bound_decimals = min(-min(exponents, default=0), _MAX_BUDGET_DECIMALS)
    return max(text.get_display_decimals(instance.get_column(column)), bound_decimals)
