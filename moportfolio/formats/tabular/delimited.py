"""Delimited text (CSV, TSV) as a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from moportfolio.core.errors import InputError
from moportfolio.formats.tabular.table import Grid, validate_cell_count
from moportfolio.formats.text import decode_text, validate_line_count
from moportfolio.formats.values import Cell

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 100_000
_SENTINEL = "end"


def detect_delimiter(text: str) -> str | None:
    """Return the delimiter that gives most rows the same width, or None if none splits a row.

    It honours Excel's `sep=;` line. csv.Sniffer is not used, because title rows mislead it.
    """
    if declaration := re.match(r'"?sep=([^"\r\n])"?[\r\n]', text, re.IGNORECASE):
        return declaration[1]

    def score_delimiter(delimiter: str) -> tuple[int, bool, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            rows = islice(_split_rows(text[:_SAMPLE_CHARACTERS], delimiter), _SAMPLE_ROWS)
            widths.update(len(row) for row in rows if len(row) > 1)
        mode = max(widths, key=lambda width: (widths[width], width), default=0)
        # Rows may be shorter than the header. Commas also occur in amounts, so they lose a tie.
        row_count = sum(count for width, count in widths.items() if 2 * width > mode)
        return row_count, delimiter in "\t;", mode

    (row_count, _, _), delimiter = max(
        ((score_delimiter(delimiter), delimiter) for delimiter in _DELIMITERS),
        key=lambda pair: pair[0],
    )
    return delimiter if row_count else None


def read_delimited(content: bytes, encoding: str | None = None) -> Grid:
    text, encoding = decode_text(content, encoding)
    validate_line_count(text)
    delimiter = detect_delimiter(text) or "\t"
    validate_cell_count(text.count(delimiter))
    rows: list[list[Cell]] = []
    try:
        for row in _split_rows(f"{text}\n{_SENTINEL}", delimiter):
            rows.append([cell.strip() or None for cell in row])
    except csv.Error:
        raise InputError(
            f"row {len(rows) + 1}: a cell has more than {csv.field_size_limit():,} characters, or "
            "a double quote opens a cell and nothing closes it. Shorten it, or close the quote."
        ) from None
    # An unclosed quote makes the sentinel line part of a cell.
    if rows.pop() != [_SENTINEL]:
        raise InputError(
            f"row {len(rows) + 1}: a double quote opens a cell and nothing closes it. "
            "Close or remove it."
        )
    return Grid(None, rows, delimiter, encoding)


def _split_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
