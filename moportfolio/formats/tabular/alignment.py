"""Detects rows of a text file whose cells an unquoted delimiter has shifted."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import pairwise

from moportfolio.core.errors import InputError, Resolution, quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.flags import is_placeholder, normalize_keyword
from moportfolio.formats.tabular.headings import REMARK_HEADINGS
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.table import Grid, count_filled
from moportfolio.formats.values import Cell

_LEADING_GROUP = re.compile(r"\D{0,4}[1-9]\d{0,2}")
_TRAILING_GROUP = re.compile(r"\d{3}(?:\.\d+)?\D{0,4}")


def validate_alignment(
    grid: Grid,
    header: Sequence[Cell],
    row_numbers: Sequence[int],
    exempt_indices: Collection[int],
    keep_rows: Collection[int],
) -> None:
    """Raise InputError for a row with more cells than headings, or a number split at its comma.

    `exempt_indices` are the columns that may mix numbers and text, such as ids and rules.
    """
    if grid.delimiter is None:
        return
    rows, width = {number: grid.rows[number - 1] for number in row_numbers}, len(header)
    min_width = min(map(len, rows.values()), default=0)
    for number, row in rows.items():
        if count_filled(row[width:]) or (len(row) > min_width >= width and _find_split(row)):
            raise InputError(
                f"row {number}: there are {len(row)} cells under {width} headings. Put double "
                f"quotes around any cell with {quote_text(grid.delimiter)} in it, or add the "
                "missing heading."
            )
    if grid.delimiter == ",":
        _validate_last_columns(rows, header, exempt_indices, keep_rows)


def _validate_last_columns(
    rows: dict[int, list[Cell]],
    header: Sequence[Cell],
    exempt_indices: Collection[int],
    keep_rows: Collection[int],
) -> None:
    """A shifted row fits the header if its last cell was empty, and has a number under text."""

    @cache
    def find_split_end(number: int) -> int:
        """Return the length of the row's shortest prefix with a split number, or else more."""
        row = rows[number]
        ends = (end for end in range(2, len(row) + 1) if _find_split(row[end - 2 : end]))
        return next(ends, len(header) + 1)

    for index in range(3, len(header)):
        cells = {
            number: row[index]
            for number, row in rows.items()
            if index < len(row) and not is_placeholder(row[index]) and row[index] != "TBD"
        }
        shifted = []
        for number, cell in cells.items() if index not in exempt_indices else ():
            if read_cell(cell):
                if not (find_split_end(number) <= index and read_cell(rows[number][index - 1])):
                    break
                shifted.append(number)
        else:
            is_text = (
                len(cells) > len(shifted) or normalize_keyword(header[index]) in REMARK_HEADINGS
            )
            is_ragged = sum(len(row) > index for row in rows.values()) == len(shifted) < len(rows)
            for number in shifted if is_text or is_ragged else ():
                if number not in keep_rows:
                    raise AmbiguousInputError(
                        f"row {number}: {quote_text(_find_split(rows[number]))} may be one number, "
                        "whose comma moves the rest of the row into the wrong columns. Put double "
                        "quotes around it if so.",
                        [Resolution("Read it as two numbers", {"keep_rows": [str(number)]})],
                    )


def _find_split(row: Sequence[Cell]) -> str:
    """Return two adjacent cells that may be the parts of a number such as 1,200, or ""."""
    for left, right in pairwise(map(str, row)):
        if _TRAILING_GROUP.fullmatch(right) and _LEADING_GROUP.fullmatch(left) and read_cell(left):
            return f"{left},{right}"
    return ""
