"""Merges the rows of a sheet that has one for each project and period."""

from collections.abc import Collection, Sequence

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.roles import create_role_question
from moportfolio.formats.values import format_cell, is_number
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.periods import MAX_LATER_PERIODS, Calendar
from moportfolio.portfolio.readers.spreadsheet.roles import REPETITION_ROLES, ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.schedules import PeriodAmounts
from moportfolio.portfolio.schema.document import Document

type _ProjectRows = dict[int, tuple[int, Document]]  # period index to row number and cells


def merge_period_rows(
    context: ParseContext,
    roles: ColumnRoles,
    calendar: Calendar,
    amount_columns: Sequence[str],
    used_columns: Collection[str],
) -> None:
    """Replace the rows in `context` by one for each project or option.

    `amount_columns` become `PeriodAmounts`. The rows must agree in the other `used_columns`.
    """
    groups = _group_rows(context, roles, calendar)
    yearly = [column for column in amount_columns if _is_per_period(column, groups, roles)]
    context.document["projects"], context.row_numbers = [], []
    for rows in groups:
        merged: Document = {column: PeriodAmounts() for column in yearly}
        first_number = reported_number = min(number for number, _ in rows.values())
        for index, (number, row) in rows.items():
            for column, cell in row.items():
                if column not in yearly:
                    if merged.setdefault(column, cell) != cell and column in used_columns:
                        raise InputError(
                            f"row {number}, column {quote_text(column)}: the project has another "
                            f"value from row {first_number} on. Write it once, or the same in each."
                        )
                elif not is_number(cell):  # It is reported as a missing number.
                    merged[column], reported_number = cell, number
                elif isinstance(merged[column], PeriodAmounts):
                    merged[column][index] = cell
        context.projects.append({key: value for key, value in merged.items() if value != {}})
        context.row_numbers.append(reported_number)


def _group_rows(
    context: ParseContext, roles: ColumnRoles, calendar: Calendar
) -> list[_ProjectRows]:
    heading, option_column = roles.get_heading("period") or "", roles.get_heading("option") or ""
    groups: dict[tuple[str, object], _ProjectRows] = {}
    for number, row in zip(context.row_numbers, context.projects, strict=True):
        cell = row.pop(heading, None)
        index = None if is_placeholder(cell) else calendar.find_index(cell)
        if index is None or index >= len(calendar) + MAX_LATER_PERIODS:
            raise InputError(
                f"row {number}, column {quote_text(heading)}: "
                f"{quote_text(format_cell(cell or ''))} is not one of the periods, "
                f"{calendar.format_range()}. Write the period of the row's amounts."
            )
        rows = groups.setdefault((row["id"], row.get(option_column)), {})
        if rows.setdefault(index, (number, row))[0] != number:
            raise InputError(
                f"rows {rows[index][0]} and {number} both give {quote_text(row['id'])} in "
                f'{format_cell(cell)}. Add them up, or give each its own id or "option".'
            )
    return list(groups.values())


def _is_per_period(column: str, groups: list[_ProjectRows], roles: ColumnRoles) -> bool:
    """An amount that every row of each project repeats may be the project's total."""
    if (role := roles.by_heading.get(column)) and role.kind in (*REPETITION_ROLES, "probability"):
        return role.kind == "per period"
    values = [[row.get(column) for _, row in rows.values()] for rows in groups if len(rows) > 1]
    is_repeated = all(len(set(cells)) == 1 for cells in values) and any(x[0] for x in values)
    if is_repeated and column != roles.cost_column:
        evidence = "is the same in every row of a project"
        raise create_role_question(column, evidence, REPETITION_ROLES)
    return True
