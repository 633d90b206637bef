"""Inserts the rows of long tables into a finished workbook as SpreadsheetML.

XlsxWriter takes several microseconds for each cell, which for 100,000 projects is longer than
many solves. Formatting a column at a time is about ten times faster.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from moportfolio.report.tables import Cell

BATCH_ROW_COUNT = 10_000
_COLUMN_ELEMENT = re.compile(r'<col min="(\d+)" max="(\d+)"[^>]*? style="(\d+)"')
# XML's markup and forbidden characters, and text that Excel would decode as an escape.
_SPECIAL_TEXT = re.compile(
    r"[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)"
)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class BulkRows(NamedTuple):
    """Consecutive rows that are missing from a worksheet, whose next row is present."""

    sheet_index: int
    first_row_index: int
    rows: Sequence[Sequence[Cell]]


def insert_bulk_rows(content: bytes, insertions: Sequence[BulkRows]) -> bytes:
    """Return the .xlsx file `content` with `insertions`; each cell takes its column's format."""
    by_path = {
        f"xl/worksheets/sheet{insertion.sheet_index + 1}.xml": insertion for insertion in insertions
    }
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for path in source.namelist():
            with target.open(path, "w") as member:
                if path in by_path:
                    pieces = _generate_sheet_xml(source.read(path).decode(), by_path[path])
                    member.writelines(piece.encode() for piece in pieces)
                else:
                    member.write(source.read(path))
    return stream.getvalue()


def _generate_sheet_xml(xml: str, insertion: BulkRows) -> Iterator[str]:
    _, first_row_index, rows = insertion
    styles = {
        column - 1: style
        for first, last, style in _COLUMN_ELEMENT.findall(xml)
        for column in range(int(first), int(last) + 1)
    }
    offset = xml.index(f'<row r="{first_row_index + len(rows) + 1}"')
    yield xml[:offset]
    for start in range(0, len(rows), BATCH_ROW_COUNT):
        batch = rows[start : start + BATCH_ROW_COUNT]
        columns = [
            _format_cells(cells, styles.get(column, "0"))
            for column, cells in enumerate(zip(*batch, strict=True))
        ]
        first_number = first_row_index + start + 1
        opening_tags = [f'<row r="{first_number + index}">' for index in range(len(batch))]
        yield "</row>".join(map("".join, zip(opening_tags, *columns, strict=True))) + "</row>"
    yield xml[offset:]


def _format_cells(cells: Sequence[Cell], style: str) -> Iterator[str]:
    """Return the `<c>` elements of one column.

    They omit the optional cell reference, so that equal values share one element.
    """
    values = set(cells)
    strings = [value for value in values if type(value) is str]
    escaped: Iterable[str] = strings
    if _SPECIAL_TEXT.search(" ".join(strings)):
        escaped = (_SPECIAL_TEXT.sub(_escape_character, text) for text in strings)
    elements: dict[Cell, str] = {
        text: f'<c s="{style}" t="inlineStr"><is><t xml:space="preserve">{content}</t></is></c>'
        for text, content in zip(strings, escaped, strict=True)
    }
    for number in values.difference(strings):
        elements[number] = "<c/>" if number is None else f'<c s="{style}"><v>{number!s}</v></c>'
    return map(elements.__getitem__, cells)


def _escape_character(match: re.Match[str]) -> str:
    return _ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_"
