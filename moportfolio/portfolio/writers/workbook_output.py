"""An instance as a workbook that reads back as the same instance."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from moportfolio.core.errors import InputError, escape_control_characters, quote_text
from moportfolio.formats.overwrite import OutputKind, write_output
from moportfolio.formats.tabular.excel import HEADER_COLOR
from moportfolio.formats.tabular.rows import AmbiguousRowsError
from moportfolio.formats.tabular.table import EXCEL_DIGITS
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.readers.preview import preview_file
from moportfolio.portfolio.writers.workbook_comparison import find_difference
from moportfolio.portfolio.writers.workbook_help import build_help_sheet
from moportfolio.portfolio.writers.workbook_layout import Rows, build_sheets

MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 8, 100


def write_instance_workbook(instance: Instance, path: Path, kind: OutputKind) -> None:
    """Save an instance, unless a workbook would change what it says."""
    with write_output(path, kind) as temporary:
        try:
            sheets = build_sheets(instance.to_dict())
            copy = _write_and_read(sheets | {"help": build_help_sheet(sheets)}, temporary)
            reason = find_difference(instance, copy)
        except InputError as error:
            reason = error.cause.removeprefix(f"{temporary}: ")
        if reason:
            raise InputError(
                f"{escape_control_characters(str(path))}: a workbook would not read back as this "
                f"instance ({reason.rstrip('.')}). Change that in the input, or keep it as JSON."
            )


def _write_and_read(sheets: dict[str, Rows], path: Path) -> Instance:
    """Read back what is written, declaring as projects the rows that the reader doubts."""
    declared: set[str] = set()
    while True:
        write_sheets(sheets, path)
        try:
            copy = read(path)
            if not copy.source.skipped:
                return copy
            ids = _list_ids(sheets, [entry.row for entry in copy.source.skipped])
        except InputError as error:
            # A skipped row may also fail the read later, as the unknown end of a link.
            ids = _list_ids(sheets, [entry.row for entry in preview_file(path).skipped])
            ids |= _list_ids(
                sheets, error.row_numbers if isinstance(error, AmbiguousRowsError) else []
            )
            if ids <= declared:
                raise
        if ids <= declared:
            return copy
        sheets["settings"] += [["project", project_id] for project_id in sorted(ids - declared)]
        declared |= ids


def _list_ids(sheets: dict[str, Rows], row_numbers: list[int]) -> set[str]:
    return {sheets["projects"][number - 1][0] for number in row_numbers}


def write_sheets(sheets: Mapping[str, Rows], path: Path) -> None:
    """Write rows under a bold header. Text is never taken for a formula or a number."""
    workbook = xlsxwriter.Workbook(path, {"in_memory": True})
    workbook.set_properties({"author": "moportfolio"})
    heading_style = workbook.add_format({"bold": True, "bottom": 1, "bg_color": f"#{HEADER_COLOR}"})
    for name, rows in sheets.items():
        sheet, widths = workbook.add_worksheet(name), dict[int, int]()
        sheet.freeze_panes(1, 0)
        for row_index, cells in enumerate(rows):
            for column_index, cell in enumerate(cells):
                if cell is None:
                    continue
                style = None if row_index else heading_style
                if _write_cell(sheet, row_index, column_index, cell, style):
                    raise InputError(
                        f"row {row_index + 1} of sheet {quote_text(name)} is too long for Excel"
                    )
                widths[column_index] = max(
                    widths.get(column_index, MIN_COLUMN_WIDTH), len(str(cell))
                )
        for column_index, width in widths.items():
            sheet.set_column(column_index, column_index, min(MAX_COLUMN_WIDTH, width + 2))
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_cell(sheet: Any, row_index: int, column_index: int, cell: Any, style: Any) -> int:
    """Write one cell, and return XlsxWriter's error code."""
    if isinstance(cell, bool):
        return int(sheet.write_boolean(row_index, column_index, cell))
    if not isinstance(cell, str):
        digits = f"{Decimal(str(cell)):f}"
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        if len(digits.replace(".", "").lstrip("-0")) <= EXCEL_DIGITS:
            return int(sheet.write_number(row_index, column_index, float(cell), style))
        cell = digits  # As a number, Excel would round it.
    if cell.startswith("<r>"):
        # XlsxWriter would pass this on as its own markup for rich text.
        return int(sheet.write_rich_string(row_index, column_index, "<", "r", cell[2:]))
    return int(sheet.write_string(row_index, column_index, cell, style))
