"""What the setup screen and the table of projects show of an input, as JSON."""

import hashlib
import re
from contextlib import suppress
from decimal import Decimal, localcontext
from typing import Any

from moportfolio.core.errors import InputError, reword_options
from moportfolio.formats.tabular.numbers import NumberFormat, find_decimal_mark, parse_column
from moportfolio.formats.values import MAX_DIGITS
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.spreadsheet.roles import ROLE_KEYWORDS
from moportfolio.portfolio.readers.timing import TIMING_PHRASES
from moportfolio.web.columns import describe_columns
from moportfolio.web.document import WhatIf
from moportfolio.web.reading import Input
from moportfolio.web.row_edits import EditedTable
from moportfolio.web.summary import describe_instance
from moportfolio.web.table import SourceTable
from moportfolio.web.table_loading import parse_options
from moportfolio.web.what_if import AppliedWhatIf

MAX_EDITABLE_CELL_COUNT = 20
_PERIOD_ROLE = re.compile(r"(earliest |latest )?(starts?|end)|today")


def describe_error(error: InputError) -> dict[str, Any]:
    """Return an error in the page's words, with its remedies as data."""
    return {
        "message": error.description,
        "resolutions": error.resolutions,
        "cells": getattr(error, "cells", ())[:MAX_EDITABLE_CELL_COUNT],
    }


def build_table_view(table: SourceTable) -> dict[str, Any]:
    """Return the cells of the file. The page lays the document's edits over them."""
    return {
        "version": _compute_table_version(table),
        "headings": list(table.columns),
        "numeric_headings": table.numeric_headings,
        "key_headings": table.key_headings,
        "added_headings": table.added_headings,
        "first_row_number": table.first_row_number,
        "keys": table.keys,
        "rows": list(zip(*table.texts.values(), strict=True)),
    }


def _compute_table_version(table: SourceTable) -> str:
    parts = table.digest, table.grid and table.grid.name, table.grid and table.grid.encoding
    layout = [*table.columns], table.numeric_headings, table.key_headings, table.first_row_number
    return hashlib.sha256(ascii((parts, layout)).encode()).hexdigest()


def build_preview(source: Input) -> dict[str, Any]:
    """Return the columns as read, with the instance's `summary` or the `error` that prevents it."""
    view: dict[str, Any] = {
        key: [] for key in ("notes", "limits", "formulas", "funds", "repetitions")
    }
    edited = instance = None
    try:
        edited = source.load_table()
        applied = AppliedWhatIf(source, WhatIf())
        instance = applied.instance
        view |= describe_instance(source, applied)
    except InputError as error:
        view["error"] = describe_error(error)
    if edited is None:
        return view
    table, skipped = edited.table, _list_skipped_rows(edited, instance)
    roles = dict.fromkeys(table.key_headings[:1], "id") | table.roles
    roles |= instance.source.roles if instance else {}
    sums = _compute_sums(source, edited, skipped)
    return view | {
        "table_version": _compute_table_version(table),
        "sheets": [grid.name for grid in table.grids if grid.name is not None],
        "sheet": table.grid and table.grid.name,
        "role_keywords": list(ROLE_KEYWORDS) if table.grid else None,
        "timings": TIMING_PHRASES,
        "roles": [
            {
                "heading": heading,
                "role": roles.get(heading),
                "sum": None
                if _PERIOD_ROLE.fullmatch(roles.get(heading, ""))
                else sums.get(heading),
                "example": _find_example(table, heading, skipped),
            }
            for heading in table.columns
        ],
        "columns": describe_columns(edited, instance or _read_without_objectives(source)),
        "suggestions": table.suggestions,
        "row_count": edited.row_count,
        "skipped": list(skipped.items()),
    }


def _read_without_objectives(source: Input) -> Instance | None:
    """Formulas and funds are offered before any objective is chosen."""
    with suppress(InputError):
        return source.read_instance(WhatIf(objectives=[("count", "max")]))
    return None


def _find_example(table: SourceTable, heading: str, skipped: dict[int, str]) -> str:
    texts = enumerate(table.texts[heading])
    return next((cell for index, cell in texts if cell and index not in skipped), "")


def _list_skipped_rows(edited: EditedTable, instance: Instance | None) -> dict[int, str]:
    """Return the reason by row index. Every count of rows on the page comes from this mapping."""
    table, reasons = edited.table, {}
    file_reasons = {entry.row: reword_options(entry.reason) for entry in table.skipped}
    for entry in instance.source.skipped if instance else table.skipped:
        if 0 <= (index := entry.row - table.first_row_number) < edited.row_count:
            reasons[index] = file_reasons.get(entry.row, entry.reason)
    for index, edit in edited.edits.items():
        if edit.state in ("removed", "skipped"):
            reasons[index] = f"{edit.state} here"
        elif edit.state == "added" and not any(edit.cells.values()):
            reasons[index] = "empty"
        elif edit.state == "kept" and instance is None:
            reasons.pop(index, None)
    return dict(sorted(reasons.items()))


def _compute_sums(source: Input, edited: EditedTable, skipped: dict[int, str]) -> dict[str, str]:
    """Return the sum of each numeric column over the rows that are projects."""
    try:
        mark = parse_options({"decimal": source.document.options.get("decimal")}).decimal
    except InputError:  # reported with the instance
        mark = None
    table, sums = edited.table, {}
    amounts = (cell for name in table.numeric_headings for cell in table.columns[name])
    number_format = NumberFormat(mark or find_decimal_mark(amounts), is_declared=bool(mark))
    for heading in table.numeric_headings:
        cells = [
            item
            for index, cell in enumerate(edited.get_column(heading))
            if index not in skipped
            for item in (cell if isinstance(cell, list) else [cell])
        ]
        if any(isinstance(cell, list | dict) for cell in cells):
            continue
        column = parse_column(cells, number_format)
        if not column.errors:
            with localcontext(prec=4 * MAX_DIGITS):
                total = round(Decimal(sum(filter(None, column.values))), 6).normalize()
            sums[heading] = f"{total:,f}"
    return sums
