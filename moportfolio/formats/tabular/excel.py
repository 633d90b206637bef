"""A workbook's sheets as grids.

calamine reads the values and merged ranges. openpyxl is about twenty times slower, and reads
formulas and number formats only for the sheets that need them.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from html import unescape
from typing import Any
from zipfile import is_zipfile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum
lazy import openpyxl

from moportfolio.core.errors import InputError, escape_control_characters, quote_text
from moportfolio.formats.tabular.numbers import find_format_unit
from moportfolio.formats.tabular.table import (
    UNCALCULATED,
    Grid,
    MergedRange,
    convert_cell,
    validate_cell_count,
)
from moportfolio.formats.tabular.workbook_archive import WorkbookArchive

CONVERTED_SHEET_NAMES = ["projects", "settings", "limits", "links", "rules"]
HEADER_COLOR = "E8EEF4"

# Libraries that write formulas without evaluating them set one of these, and store 0 or nothing.
_NOT_CALCULATED_FLAG = re.compile(rb'fullCalcOnLoad="(?:1|true)"|calcOnSave="(?:0|false)"')
_FORMULA_END = rb"(?:</f>|<f\b[^>]*/>)\s*"
_FORMULA_WITHOUT_VALUE = re.compile(_FORMULA_END + rb"</c>")
_FORMULA_WITH_PLACEHOLDER = re.compile(_FORMULA_END + rb"(?:<v>0?</v>|<v\s*/>|</c>)")
_HIDDEN_ROW = re.compile(rb'<row\b(?=[^>]* hidden="(?:1|true)")[^>]*? r="([0-9]{1,9})"')
_FORMAT_CODE = re.compile(r'formatCode="([^"]*)"')
_BUILT_IN_FORMATS = {
    "$": r'<xf [^>]*numFmtId="(?:[5-8]|42|44)"',
    "%": r'<xf [^>]*numFmtId="(?:9|10)"',
}


def read_workbook(content: bytes) -> list[Grid]:
    """Read every worksheet of an xlsx, xlsm or xls file."""
    with _translate_library_errors():
        archive = WorkbookArchive(content) if is_zipfile(io.BytesIO(content)) else None
        book = CalamineWorkbook.from_filelike(io.BytesIO(archive.content if archive else content))
        grids = [
            _read_sheet(book, sheet.name, sheet.visible != SheetVisibleEnum.Visible)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        ]
        return _add_metadata(grids, archive, _is_converted(book, archive)) if archive else grids


@contextmanager
def _translate_library_errors() -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # A damaged file raises many types from zip, XML and both readers.
        raise InputError(
            f"cannot open this as a workbook ({escape_control_characters(str(error))}). Save it "
            "again as .xlsx with no password, or, if it is text, end its name with .csv."
        ) from None


def _read_sheet(book: CalamineWorkbook, name: str, is_hidden: bool) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    last_row, last_column = sheet.end or (0, 0)
    validate_cell_count((last_row + 1) * (last_column + 1))
    try:
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except OverflowError:
        raise InputError(
            f"sheet {quote_text(name)}: a cell is too large for its time format, and shows as "
            "####. Format its column as numbers."
        ) from None
    rows = [
        [value.value if isinstance(value, CellError) else convert_cell(value) for value in row]
        for row in values
    ]
    merged_ranges = tuple(
        MergedRange(top, min(bottom, last_row), left)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()
        if top < min(bottom, last_row) and left <= last_column
    )
    validate_cell_count(sum(merged.last_row - merged.first_row for merged in merged_ranges))
    return Grid(name, rows, is_hidden=is_hidden, merged_ranges=merged_ranges)


def _is_converted(book: CalamineWorkbook, archive: WorkbookArchive) -> bool:
    """Test for the sheets and style of `convert`, in a file without author that was saved once."""
    properties = book.workbook_properties
    return (
        book.sheet_names[: len(CONVERTED_SHEET_NAMES)] == CONVERTED_SHEET_NAMES
        and HEADER_COLOR.encode() in archive.get_part("xl/styles.xml")
        and "help" not in book.sheet_names
        and not (properties.creator or properties.last_modified_by)
        and properties.created is not None
        and properties.created == properties.modified
    )


def _add_metadata(grids: list[Grid], archive: WorkbookArchive, is_converted: bool) -> list[Grid]:
    styles = archive.get_part("xl/styles.xml").decode(errors="replace")
    units = {find_format_unit(unescape(code)) for code in _FORMAT_CODE.findall(styles)} - {""}
    units |= {unit for unit, pattern in _BUILT_IN_FORMATS.items() if re.search(pattern, styles)}
    is_flagged = _NOT_CALCULATED_FLAG.search(archive.get_part("xl/workbook.xml"))
    placeholder = _FORMULA_WITH_PLACEHOLDER if is_flagged else _FORMULA_WITHOUT_VALUE
    parts, results = archive.map_sheet_parts(), []
    for grid in grids:
        xml = parts.get(grid.name, b"")
        if (b"</f>" in xml) and placeholder.search(xml):
            _mark_uncalculated(grid, archive.content)
        hidden_rows = _HIDDEN_ROW.findall(xml) if b' hidden="' in xml else ()
        results.append(
            replace(
                grid,
                hidden_rows=frozenset(int(number) - 1 for number in hidden_rows),
                is_converted=is_converted,
                format_units=frozenset(units),
                load_units=cache(partial(_read_units, archive.content, grid.name))
                if units
                else dict,
            )
        )
    return results


def _mark_uncalculated(grid: Grid, content: bytes) -> None:
    """Replace the empty or zero result of each formula by `UNCALCULATED`."""
    for row_index, column_index, cell in _iterate_cells(content, grid.name):
        if cell.data_type == "f":
            # calamine omits trailing cells that have no value.
            grid.rows.extend([] for _ in range(len(grid.rows), row_index + 1))
            row = grid.rows[row_index]
            row.extend([None] * (column_index + 1 - len(row)))
            if not row[column_index]:
                row[column_index] = UNCALCULATED


def _read_units(content: bytes, sheet_name: str | None) -> dict[tuple[int, int], str]:
    find_unit = cache(find_format_unit)
    with _translate_library_errors():
        return {
            (row_index, column_index): unit
            for row_index, column_index, cell in _iterate_cells(content, sheet_name)
            if cell.data_type != "s" and (unit := find_unit(cell.number_format or ""))
        }


def _iterate_cells(content: bytes, sheet_name: str | None) -> Iterator[tuple[int, int, Any]]:
    """Yield the row index, column index and openpyxl cell of each filled cell."""

    with warnings.catch_warnings(action="ignore"):  # about features that openpyxl cannot save
        sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet_name]
        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            for cell in row:
                if cell.value is not None:
                    yield cell.row - 1, cell.column - 1, cell
