"""A table of cells, and amounts as cells."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.portfolio.model.instance import Column
from moportfolio.report import text

type Cell = str | int | Decimal | float | None  # a float is a share, shown as a percentage


class Table(NamedTuple):
    """A header and rows of equal length."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column_index: int) -> bool:
        """Return whether the column's first non-empty cell is a number."""
        cells = (row[column_index] for row in self.rows if row[column_index] is not None)
        return not isinstance(next(cells, ""), str)

    def transpose_cells(self) -> Table:
        """Return the table whose header is this one's first column."""
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table(list(map(str, header)), rows)


def encode_table(
    table: Table, format_share: Callable[[float], str] = text.format_share
) -> dict[str, Any]:
    """Return `table` for a page: with every cell as text, and without its empty columns."""
    indices = [
        index
        for index in range(len(table.header))
        if any(row[index] is not None for row in table.rows)
    ]
    return {
        "header": [table.header[index] for index in indices],
        "numeric": list(map(table.is_numeric, indices)),
        "rows": [
            [format_cell(row[index], format_share) for index in indices] for row in table.rows
        ],
    }


def format_cell(cell: Cell, format_share: Callable[[float], str] = text.format_share) -> str:
    """Return `cell` as text."""
    match cell:
        case float():
            return format_share(cell)
        case int():
            return f"{cell:,}"
        case Decimal():
            return f"{cell:,f}"
    return cell or ""


def convert_units(units: np.ndarray, column: Column) -> Sequence[Decimal | int]:
    """Return integer totals of `column` in the user's units, all with equally many decimals."""
    if column.denominator == 1:
        return list(units.tolist())
    decimals = text.get_display_decimals(column)
    if column.denominator == 10**decimals:
        return [Decimal(f"{unit_count}e-{decimals}") for unit_count in units.tolist()]
    return [text.round_amount(value, decimals) for value in column.to_floats(units).tolist()]


def round_cell(amount: Decimal | float | None, column: Column) -> Decimal | None:
    """Return an amount of `column` with its display decimals."""
    return None if amount is None else text.round_amount(amount, text.get_display_decimals(column))
