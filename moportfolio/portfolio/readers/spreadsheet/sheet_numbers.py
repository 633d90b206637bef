"""The numbers in the sheet of projects: their decimal mark, values and units."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal

import numpy as np

from moportfolio.core.errors import quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError, CellLocation
from moportfolio.formats.tabular.numbers import (
    NumberFormat,
    ParsedCell,
    ParsedColumn,
    parse_column,
    read_cell,
)
from moportfolio.formats.tabular.table import (
    Grid,
    TruncatedDecimal,
)
from moportfolio.formats.values import Cell, Number, format_cell

_ZERO_PADDED_CODE = re.compile(r"0[0-9]+")


class SheetNumbers:
    """Parses each numeric column once.

    Args:
        grid: The sheet.
        header_row: The number of its header row.
        indices: The index of each column by its name.
        cells: The cells under the header, by column name.
        numeric_columns: The columns in which most cells are numbers.
    """

    def __init__(
        self,
        grid: Grid,
        header_row: int,
        indices: dict[str, int],
        cells: dict[str, list[Cell]],
        numeric_columns: list[str],
    ) -> None:
        self._grid, self._header_row, self._indices, self._cells = grid, header_row, indices, cells
        self._parsed = {name: list(map(read_cell, cells[name])) for name in numeric_columns}
        self.number_format = NumberFormat()
        self.selected_indices: list[int] = []  # the rows that are projects, and that --where keeps

    def clear_cell(self, name: str, index: int) -> None:
        if name in self._parsed:
            self._parsed[name][index] = None

    def set_number_format(self, summed_columns: Collection[str], decimal: str | None) -> None:
        """`decimal` is the value of --decimal."""
        declared = NumberFormat(decimal, is_declared=True) if decimal else None
        self.number_format = declared or self._infer_number_format(summed_columns)

    def _infer_number_format(self, summed_columns: Collection[str]) -> NumberFormat:
        """Use the summed columns, and elsewhere only amounts: "1,2" may be a list of phases."""
        marks = {
            parsed.decimal_mark
            for name, parsed_cells in self._parsed.items()
            for parsed in parsed_cells
            if parsed and parsed.decimal_mark
            if name in summed_columns or parsed.unit or parsed.is_grouped
        }
        if not marks and self._grid.delimiter == ",":
            return NumberFormat(".")
        return NumberFormat(marks.pop() if len(marks) == 1 else "")

    def build_matrix(self) -> np.ndarray:
        """Return floats of shape (row_count, numeric column count), with NaN for no number."""
        amounts = np.full((max(map(len, self._cells.values())), len(self._parsed)), np.nan)
        for position, name in enumerate(self._parsed):
            values = parse_column(self._cells[name], self.number_format, self._parsed[name]).values
            # An ambiguous number is rejected later, unless its row is skipped.
            amounts[:, position] = [
                np.nan if parsed is None else float(parsed.value if value is None else value)
                for value, parsed in zip(values, self._parsed[name], strict=True)
            ]
        return amounts.clip(-1e150, 1e150)  # so that sums stay finite

    def convert_column(self, name: str, indices: list[int], keeps_text: bool) -> list[Cell]:
        """Return the projects' cells as numbers where possible, unless they are codes like 007."""
        cells = [self._cells[name][index] for index in indices]
        if name not in self._parsed or keeps_text:
            return cells
        if any(isinstance(cell, str) and _ZERO_PADDED_CODE.fullmatch(cell) for cell in cells):
            return cells
        parsed_cells = [self._parsed[name][index] for index in indices]
        values = parse_column(cells, self.number_format, parsed_cells).values
        return [cell if value is None else value for cell, value in zip(cells, values, strict=True)]

    def parse_numbers(self, name: str) -> tuple[list[Number | None], Decimal]:
        """Return a column's number in each selected row, and a bound on its truncation error."""
        column = self._parse_selected_cells(name)
        for error in column.errors.values():
            locations = [
                CellLocation(
                    self._header_row + 1 + index, name, format_cell(self._cells[name][index])
                )
                for index in map(self.selected_indices.__getitem__, column.errors)
            ]
            other_count = len(locations) - 1
            raise AmbiguousInputError(
                f"row {locations[0].row}, column "
                f"{quote_text(name)}: {error.cause}"
                + (f" The column has {other_count:,} more like it." if other_count else ""),
                error.resolutions,
                locations,
            )
        values, error_bound = column.values, Decimal()
        for position, value in enumerate(values):
            if isinstance(value, TruncatedDecimal):
                values[position] = Decimal(value)
                error_bound += value.get_error_bound()
        return values, error_bound

    def _parse_selected_cells(self, name: str) -> ParsedColumn:
        all_parsed = self._parsed.get(name) or list(map(read_cell, self._cells[name]))
        parsed_cells: list[ParsedCell | None] = [all_parsed[i] for i in self.selected_indices]
        if self._may_mix_units(parsed_cells):
            for position, unit in enumerate(self._list_format_units(name)):
                if (parsed := parsed_cells[position]) and unit:
                    parsed_cells[position] = parsed._replace(unit=parsed.unit or unit)
        number_format = self.number_format
        if not number_format.is_declared:
            # The rows that are not selected also show how the column writes its decimals.
            marks = {parsed.decimal_mark for parsed in all_parsed if parsed} - {""}
            number_format = NumberFormat(marks.pop()) if len(marks) == 1 else number_format
        cells = [self._cells[name][index] for index in self.selected_indices]
        return parse_column(cells, number_format, parsed_cells)

    def _may_mix_units(self, parsed_cells: list[ParsedCell | None]) -> bool:
        """Test whether number formats could conflict, before the slow step of loading them."""
        formats, numbers = self._grid.format_units, list(filter(None, parsed_cells))
        if not formats:
            return False
        if len((formats | {parsed.unit for parsed in numbers}) - {"", "%"}) > 1:
            return True
        sizes = {not -1 <= parsed.value <= 1 for parsed in numbers if parsed.value}
        return "%" in formats and len(sizes) > 1 and any(0 < number.value < 1 for number in numbers)

    def _list_format_units(self, name: str) -> list[str]:
        units, column_index = self._grid.load_units(), self._indices[name]
        return [units.get((self._header_row + i, column_index), "") for i in self.selected_indices]

    def get_unit(self, name: str) -> str:
        """Return "%" or the currency that a column's cells show, or ""."""
        if name not in self._cells:
            return ""
        if unit := self._parse_selected_cells(name).unit:
            return unit
        units = Counter(filter(None, self._list_format_units(name)))
        return max(units, key=units.__getitem__, default="")
