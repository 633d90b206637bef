"""Writes tables to worksheets, within Excel's limits and with text kept as text."""

import io
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import xlsxwriter

from moportfolio.core.errors import escape_control_characters
from moportfolio.report.bulk_rows import BulkRows, insert_bulk_rows
from moportfolio.report.tables import Cell, Table

MAX_ROW_COUNT = 1_048_576
MAX_COLUMN_COUNT = 16_384
MAX_CELL_LENGTH = 16_000  # Excel allows 32,767 UTF-16 units, and a character may take two
MAX_COLUMN_WIDTH = 60
WIDTH_SAMPLE_ROW_COUNT = 200
LINE_HEIGHT, MAX_ROW_HEIGHT = 15, 400  # in points
# Further rows of a table bypass XlsxWriter and take their column's format.
MAX_FORMATTED_ROW_COUNT = 1000
CHART_WIDTH, CHART_HEIGHT, CHART_ROW_COUNT = 860, 410, 22  # in pixels, and in rows
PRIMARY_COLOR, ACCENT_COLOR, LIGHT_COLOR = "#1F5FA8", "#C26A00", "#8FB1D6"
_HEADER_STYLE = {"bold": True, "font_color": "white", "bg_color": PRIMARY_COLOR, "text_wrap": True}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 16},
    "heading": {"bold": True, "font_size": 12, "font_color": PRIMARY_COLOR},
    "header": _HEADER_STYLE,
    "number header": _HEADER_STYLE | {"align": "right"},
    "total": {"bold": True, "top": 1},
    "bar": {"bg_color": "#D5E3F3"},
    "paragraph": {"text_wrap": True},
    "wrapped": {"text_wrap": True},
    "text": {},
}


class WorkbookWriter:
    """An in-memory XlsxWriter workbook with shared cell formats."""

    def __init__(self) -> None:
        self._stream = io.BytesIO()
        self.workbook: Any = xlsxwriter.Workbook(self._stream, {"in_memory": True})
        self._formats: dict[tuple[str, str], Any] = {}
        self._bulk_rows: list[BulkRows] = []

    def add_worksheet(self, name: str) -> Any:
        """Add a worksheet that prints in landscape, one page wide."""
        sheet = self.workbook.add_worksheet(name)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def create_chart(self, chart_type: str, subtype: str | None = None) -> Any:
        """Return a chart of the standard size, without a title or a legend."""
        options = {"type": chart_type} | ({"subtype": subtype} if subtype else {})
        chart = self.workbook.add_chart(options)
        chart.set_title({"none": True})
        chart.set_legend({"none": True})
        chart.set_size({"width": CHART_WIDTH, "height": CHART_HEIGHT})
        return chart

    def get_format(self, value: Cell, style: str = "text") -> Any:
        """Return the cell format of `style` with the number format that suits `value`."""
        if isinstance(value, float):
            pattern = "0.0%"
        elif isinstance(value, int | Decimal):
            decimals = -int(value.as_tuple().exponent) if isinstance(value, Decimal) else 0
            pattern = f"#,##0.{'0' * min(decimals, 30)}".rstrip(".")
        else:
            pattern = "General"
        if (style, pattern) not in self._formats:
            properties = {"valign": "top", "num_format": pattern, **_STYLES[style]}
            if pattern == "General" and style in ("text", "wrapped", "header"):
                properties["indent"] = 1  # Keeps text apart from a number on its left.
            self._formats[style, pattern] = self.workbook.add_format(properties)
        return self._formats[style, pattern]

    def write_cell(
        self, sheet: Any, row: int, column: int, value: Cell, style: str = "text"
    ) -> None:
        """Write `value`; a string is never taken for a formula, a link or markup."""
        if value is None:
            return
        cell_format = self.get_format(value, style)
        if not isinstance(value, str):
            sheet.write_number(row, column, float(value), cell_format)
            return
        text = value.encode(errors="backslashreplace").decode()
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the file as its own markup.
            sheet.write_rich_string(row, column, "<", "r", text[2:], cell_format)
        else:
            sheet.write_string(row, column, text, cell_format)

    def write_row(self, sheet: Any, row: int, cells: Sequence[Cell], style: str = "text") -> None:
        """Write `cells` from the first column on."""
        for column, value in enumerate(cells):
            self.write_cell(sheet, row, column, value, style)

    def write_table(self, sheet: Any, first_row: int, table: Table, style: str = "text") -> int:
        """Write a table that fits the sheet, and return the index of the row after it."""
        for column, heading in enumerate(table.header):
            heading_style = "number header" if table.is_numeric(column) else "header"
            self.write_cell(sheet, first_row, column, heading, heading_style)
        for row, cells in enumerate(table.rows, first_row + 1):
            self.write_row(sheet, row, cells, style)
        return first_row + 1 + len(table.rows)

    def add_table(self, name: str, table: Table, style: str = "text") -> int:
        """Write `table` to as many new worksheets as it needs; return the first one's row count."""
        parts = list(_split_table(table))
        for number, (header, rows) in enumerate(parts, 1):
            sheet = self.add_worksheet(name if number == 1 else f"{name} {number}")
            bulk_rows = rows[MAX_FORMATTED_ROW_COUNT:-1]
            for column, heading in enumerate(header):
                lengths = (len(str(row[column] or "")) for row in rows[:WIDTH_SAMPLE_ROW_COUNT])
                width = min(MAX_COLUMN_WIDTH, max(len(heading), 1.2 * max(lengths)) + 4)
                value = next((row[column] for row in bulk_rows if row[column] is not None), None)
                sheet.set_column(column, column, width, self.get_format(value, style))
            self.write_table(sheet, 0, Table(header, rows[:MAX_FORMATTED_ROW_COUNT]), style)
            if len(rows) > MAX_FORMATTED_ROW_COUNT:
                # Writing the last row sets the sheet's dimension and marks the insertion point.
                sheet.write_blank(len(rows), 0, None, self.get_format(None, style))
                self.write_row(sheet, len(rows), rows[-1], style)
                self._bulk_rows.append(
                    BulkRows(sheet.index, MAX_FORMATTED_ROW_COUNT + 1, bulk_rows)
                )
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(rows), len(header) - 1)
            sheet.repeat_rows(0)
        return len(parts[0].rows) if parts else 0

    def to_bytes(self) -> bytes:
        """Close the workbook and return the .xlsx file."""
        self.workbook.close()
        content = self._stream.getvalue()
        return insert_bulk_rows(content, self._bulk_rows) if self._bulk_rows else content


class SheetFlow:
    """Writes a sheet from the top down. Paragraphs span `column_count` columns."""

    def __init__(
        self, writer: WorkbookWriter, sheet: Any, column_count: int, line_length: int
    ) -> None:
        self.writer, self.sheet, self.row = writer, sheet, 0
        self._column_count, self._line_length = column_count, line_length

    def write_heading(self, heading: str, style: str = "heading") -> None:
        """Write `heading` after a blank row."""
        self.row += bool(self.row)
        self.writer.write_cell(self.sheet, self.row, 0, heading, style)
        self.row += 1

    def write_paragraphs(self, paragraphs: Iterable[str]) -> None:
        """Write each paragraph in a row of its own."""
        for paragraph in paragraphs:
            # Excel does not fit a row's height to merged cells.
            self.sheet.merge_range(self.row, 0, self.row, self._column_count - 1, "")
            line_count = len(paragraph) // self._line_length + 1
            self.sheet.set_row(self.row, min(MAX_ROW_HEIGHT, LINE_HEIGHT * line_count))
            self.writer.write_cell(self.sheet, self.row, 0, paragraph, "paragraph")
            self.row += 1

    def write_table(self, table: Table) -> None:
        """Write `table` after a blank row, unless it has no rows."""
        if table.rows:
            self.row = self.writer.write_table(self.sheet, self.row + 1, table)


def build_axis_options(title: str) -> dict[str, Any]:
    """Return XlsxWriter's options for a chart axis with gridlines."""
    return {
        # XlsxWriter takes a name that starts with "=" or holds "!A1" for a cell reference.
        "name": "\u200b" * title.startswith("=")
        + escape_control_characters(title).replace("!", "!\u200b"),
        "label_position": "low",
        "major_gridlines": {"visible": True, "line": {"color": "#E6EBF0"}},
    }


def _split_table(table: Table) -> Iterator[Table]:
    """Yield parts that fit a sheet. Each keeps the header and the first column."""
    rows = table.rows
    lengths = [len(cell) for row in rows for cell in row if type(cell) is str]
    if max(lengths, default=0) > MAX_CELL_LENGTH:
        rows = [line for row in rows for line in zip_longest(*map(_split_cell, row))]
    for first_row in range(0, len(rows), MAX_ROW_COUNT - 1):
        block = rows[first_row : first_row + MAX_ROW_COUNT - 1]
        if len(table.header) <= MAX_COLUMN_COUNT:
            yield Table(table.header, block)
            continue
        for first_column in range(1, len(table.header), MAX_COLUMN_COUNT - 1):
            columns = slice(first_column, first_column + MAX_COLUMN_COUNT - 1)
            header = [table.header[0], *table.header[columns]]
            yield Table(header, [[row[0], *row[columns]] for row in block])


def _split_cell(cell: Cell) -> Iterator[Cell]:
    """Yield `cell`, split at spaces where it is longer than `MAX_CELL_LENGTH`."""
    while isinstance(cell, str) and len(cell) > MAX_CELL_LENGTH:
        end = cell.rfind(" ", 0, MAX_CELL_LENGTH) + 1 or MAX_CELL_LENGTH
        yield cell[:end]
        cell = cell[end:]
    yield cell
