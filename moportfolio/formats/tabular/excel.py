"""A workbook's sheets as grids. calamine reads the values and merged ranges."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from zipfile import is_zipfile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from moportfolio.core.errors import InputError, escape_control_characters, quote_text
from moportfolio.formats.tabular.table import (
    UNCALCULATED,
    Grid,
    MergedRange,
    convert_cell,
    count_filled,
    validate_cell_count,
)
from moportfolio.formats.tabular.workbook_archive import SheetDetails, WorkbookArchive

CONVERTED_SHEET_NAMES = ["projects", "settings", "limits", "links", "rules"]
HEADER_COLOR = "E8EEF4"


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
        if archive is None:
            return grids
        is_converted = _is_converted(book, archive)
        return [_add_details(grid, archive, is_converted) for grid in grids]


@contextmanager
def _translate_library_errors() -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # A damaged file raises many types from zip, XML and calamine.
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
    """Test for a workbook of version 0.2's `convert`, which did not store how to read it.

    It has that command's sheets and style, no author, and has been saved only once.
    """
    properties = book.workbook_properties
    return (
        book.sheet_names[: len(CONVERTED_SHEET_NAMES)] == CONVERTED_SHEET_NAMES
        and HEADER_COLOR.encode() in archive.get_part("xl/styles.xml")
        and "help" not in book.sheet_names
        and not (properties.creator or properties.last_modified_by)
        and properties.created is not None
        and properties.created == properties.modified
    )


def _add_details(grid: Grid, archive: WorkbookArchive, is_converted: bool) -> Grid:
    @cache
    def load_details() -> SheetDetails:
        with _translate_library_errors():
            return archive.read_details(grid.name)

    units = frozenset(style.unit for style in archive.styles.values()) - {""}
    grid = replace(grid, is_converted=is_converted, format_units=units)
    if units:
        grid = replace(grid, load_units=lambda: load_details().units)
    if not archive.may_affect_values(grid.name):
        return grid
    details = load_details()
    for row_index, column_index in details.uncalculated_cells:
        # calamine omits trailing cells that have no value.
        grid.rows.extend([] for _ in range(len(grid.rows), row_index + 1))
        row = grid.rows[row_index]
        row.extend([None] * (column_index + 1 - len(row)))
        row[column_index] = UNCALCULATED
    struck_cells = frozenset(
        (row_index, column_index)
        for row_index, column_index in details.struck_cells
        if row_index < len(grid.rows) and count_filled(grid.rows[row_index][column_index:][:1])
    )
    return replace(grid, hidden_rows=frozenset(details.hidden_rows), struck_cells=struck_cells)
