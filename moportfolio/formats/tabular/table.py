"""The grid of plain cells that CSV files, workbooks and data frames are read into."""

import datetime
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from moportfolio.core.errors import InputError
from moportfolio.formats.content import SIZE_ADVICE
from moportfolio.formats.values import Cell, is_integer

TEXT_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
MAX_CELLS = 5_000_000
EXCEL_DIGITS = 15
UNCALCULATED = "a formula never calculated"  # the text that replaces such a cell

# A float that rounds to this few digits is a short decimal plus binary rounding error.
_MAX_SHORT_DECIMAL_DIGITS = 13
_ROUND_NEAREST = Context(prec=EXCEL_DIGITS)
_ROUND_DOWN = Context(prec=EXCEL_DIGITS, rounding=ROUND_FLOOR)


type CellPosition = tuple[int, int]  # row index, column index


class TruncatedDecimal(Decimal):
    """A float without a short decimal form, such as 200/3, rounded down to `EXCEL_DIGITS`."""

    def get_error_bound(self) -> Decimal:
        """Return a bound on the true value minus this one."""
        return Decimal(1).scaleb(self.adjusted() - EXCEL_DIGITS + 1)


class Skipped(NamedTuple):
    """A row that is not a project."""

    row: int  # as a spreadsheet counts them; in JSON, the project's number
    reason: str  # a few words, the same for all rows of a kind, such as "total row"
    text: str = ""  # its first cells, for the terminal and the setup screen; never saved


class MergedRange(NamedTuple):
    """The rows that one cell spans, as inclusive indices."""

    first_row: int
    last_row: int
    column: int


@dataclass(frozen=True)
class Grid:
    """One sheet. A row's index + 1 is its number in a spreadsheet; rows may differ in length.

    Text is stripped, an empty cell is None, and dates and Excel errors are text.
    """

    name: str | None
    rows: list[list[Cell]]
    delimiter: str | None = None  # of a text file
    encoding: str | None = None  # of a text file
    is_hidden: bool = False
    hidden_rows: frozenset[int] = frozenset()  # row indices
    merged_ranges: tuple[MergedRange, ...] = ()
    struck_cells: frozenset[CellPosition] = frozenset()  # filled cells in a struck-through font
    is_converted: bool = False  # see `excel._is_converted`
    format_units: frozenset[str] = frozenset()  # "%" and currencies in the workbook's formats
    # (row index, column index) to "%" or the currency in the cell's number format. The first
    # call parses the sheet again, which is slow.
    load_units: Callable[[], Mapping[CellPosition, str]] = dict


def read_frame(frame: Any) -> Grid:
    """Read a pandas frame, with its column names as row 1. A named or text index is a column."""

    if not isinstance(frame, pd.DataFrame):
        raise InputError("from_frame takes a pandas DataFrame. For a file, use read.")
    validate_cell_count(frame.size)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for column_index, name in enumerate(frame.columns):
        column = frame.iloc[:, column_index]
        # Through NumPy, so that a float32 keeps the digits that it prints with.
        values = column.to_numpy() if column.dtype.kind == "f" else column.tolist()
        pairs = zip(values, column.isna().tolist(), strict=True)
        cells = (None if is_missing else convert_cell(value) for value, is_missing in pairs)
        heading = " ".join(map(str, name)) if isinstance(name, tuple) else name
        columns.append([convert_cell(heading), *cells])
    return Grid(None, list(map(list, zip(*columns, strict=True))))


def convert_cell(value: object) -> Cell:
    """Convert a value from calamine or pandas to a cell."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float | np.floating):
        return _convert_float(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if is_integer(value):
        return int(value)
    if value is None or (isinstance(value, Decimal) and value.is_finite()):
        return value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def _convert_float(value: float | np.floating) -> Cell:
    if not math.isfinite(value):
        return str(value)
    if value == int(value) and abs(int(value)) <= 2**53:
        return int(value)
    shortest = Decimal(str(value))
    rounded = _ROUND_NEAREST.normalize(shortest)
    if rounded == shortest or len(rounded.as_tuple().digits) <= _MAX_SHORT_DECIMAL_DIGITS:
        return int(rounded) if rounded == int(rounded) else rounded
    # Rounding to nearest would make three costs of 200/3 exceed a budget of 200.
    return TruncatedDecimal(_ROUND_DOWN.plus(shortest))


def validate_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(f"there are more than {MAX_CELLS:,} cells. {SIZE_ADVICE}")


def count_filled(row: Sequence[Cell]) -> int:
    return len(row) - row.count(None)


def format_column_letters(column_index: int) -> str:
    """Return a spreadsheet's name for a column: A, B, ..., AA."""
    quotient, remainder = divmod(column_index, 26)
    return (format_column_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)
