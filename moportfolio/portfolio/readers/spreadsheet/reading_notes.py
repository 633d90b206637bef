"""What the summary says about parts of a workbook that have no effect as it is read."""

from collections.abc import Sequence
from typing import Any

from moportfolio.core.errors import format_quoted_list, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.values import Cell
from moportfolio.portfolio.readers.periods import suggest_periods
from moportfolio.portfolio.readers.spreadsheet.project_options import has_alternatives
from moportfolio.portfolio.readers.spreadsheet.projects import ProjectSheet
from moportfolio.portfolio.readers.spreadsheet.row_amounts import AmountLayout
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import (
    infer_schedule_role,
    is_period_heading,
)
from moportfolio.portfolio.readers.spreadsheet.sheet_set import SheetSet


def suggest_options(sheets: SheetSet, sheet: ProjectSheet, amounts: AmountLayout) -> dict[str, Any]:
    """Return the options that would put the year and estimate columns to use."""
    suggestions: dict[str, Any] = {}
    cells, key_column = sheet.cells, sheet.roles.get_key_column()
    if not sheets.calendar:
        lists: list[Sequence[Cell]] = [list(cells)]
        lists += [
            list(dict.fromkeys(cells[heading]))
            for heading in filter(is_period_heading, cells)
            if key_column and has_alternatives(cells[key_column], cells[heading])
        ]
        if periods := next(filter(None, map(suggest_periods, lists)), None):
            suggestions["periods"] = periods
    declared = amounts.uncertain_columns
    if unused := [column for column in amounts.estimates.parts if column not in declared]:
        suggestions["uncertain"] = [*declared, *unused]
    return suggestions


def list_reading_notes(sheets: SheetSet, sheet: ProjectSheet, amounts: AmountLayout) -> list[str]:
    notes, suggestions = [], suggest_options(sheets, sheet, amounts)
    estimates = amounts.estimates
    if sheet.grid.encoding == "Windows-1252" and sheets.options.encoding is None:
        notes.append("The text was read as Windows-1252; --encoding names another.")
    if sheets.unread:
        names = ", ".join(quote_text(grid.name or "") for grid in sheets.unread)
        notes.append(f"Sheets not read: {names}.")
    if amounts.timed.has_dropped_years:
        notes.append("Amounts that are fixed to years outside the periods do not count.")
    bounds = [
        heading
        for heading in sheet.roles.list_unassigned()
        if normalize_keyword(heading) == "after"
        or infer_schedule_role(heading) in ("earliest start", "latest start")
    ]
    if "periods" in suggestions:
        notes.append(
            f"The years are read as plain data; --periods {suggestions['periods']} plans across "
            "them."
        )
    elif bounds and not sheets.calendar:
        notes.append(
            f"{format_quoted_list(bounds)} has no effect without periods; --periods FIRST-LAST "
            "plans across years."
        )
    if "uncertain" in suggestions:
        arguments = " ".join(f"--uncertain {quote_text(name)}" for name in suggestions["uncertain"])
        notes.append(f"Some low and high estimates are not used; {arguments} uses them.")
    used = (estimates.parts[name].get("probability") for name in amounts.uncertain_columns)
    if estimates.probability_column not in (None, *used):
        notes.append(
            f"Column {quote_text(estimates.probability_column or '')} is not used as a chance of "
            "success; --uncertain COL applies it to a maximised column."
        )
    return notes
