"""The rows under the header of a small sheet, with each cell's location for messages."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import NamedTuple

from moportfolio.core.errors import (
    InputError,
    Resolution,
    format_unknown_name,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.tabular.flags import is_blank, normalize_keyword, parse_boolean
from moportfolio.formats.tabular.headings import REMARK_HEADINGS
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number, read_cell
from moportfolio.formats.tabular.table import UNCALCULATED, Grid, count_filled
from moportfolio.formats.values import Cell, Number, describe_value, format_cell, is_number
from moportfolio.portfolio.readers.selection import RECALCULATE_ADVICE


def create_ignore_resolution(name: str) -> Resolution:
    return Resolution(f"Pass over {name}", {"ignore": [name]})


class RecordSheet:
    """A sheet of entries.

    Args:
        grid: The sheet.
        is_header: Given the keywords of a row, whether it is the header.
        expected_headings: Text for the message when no row is.
        first_keywords: A row that starts with one of these needs no header above it.
    """

    def __init__(
        self,
        grid: Grid,
        is_header: Callable[[set[str]], bool],
        expected_headings: str,
        first_keywords: Collection[str] = (),
    ) -> None:
        self.grid = grid
        self.title = f"sheet {quote_text(grid.name or '')}"
        self._rows = [(number, row) for number, row in enumerate(grid.rows, 1) if count_filled(row)]
        self.header: list[Cell] = []
        self._corner: list[Cell] = []
        self.header_row = self.first_index = 0
        for position, (number, row) in enumerate(self._rows):
            keywords = list(map(normalize_keyword, row))
            self.first_index = next(index for index, cell in enumerate(row) if cell is not None)
            if keywords[self.first_index] in first_keywords:
                # Above it, a row of two cells is more likely a misspelling than a title.
                above = [row for row in self._rows[:position] if count_filled(row[1]) > 1]
                self._rows = above + self._rows[position:]
                break
            # A title such as "Max" or "Rule" is alone in its row.
            is_title = count_filled(row) == 1 and not {"between", "limit"} & set(keywords)
            if is_header(set(keywords)) and not is_title:
                self.header, self.header_row = list(row), number
                self._rows = self._rows[position + 1 :]
                break
        else:
            if self._rows:
                raise InputError(
                    f"{self.title}: found no header row. It needs the headings "
                    f"{expected_headings}, as in the templates. If the sheet is about something "
                    "else, rename it.",
                    [create_ignore_resolution(grid.name or "")],
                )
        self.keywords = list(map(normalize_keyword, self.header))

    def __iter__(self) -> Iterator[Record]:
        for number, row in self._rows:
            record = Record(self, number, row)
            for index, cell in enumerate(row):
                if cell == UNCALCULATED and not self.is_remark(index):
                    raise InputError(
                        f"{record.format_location(index)}: found {UNCALCULATED}. "
                        f"{RECALCULATE_ADVICE}"
                    )
                if (number - 1, index) in self.grid.struck_cells and not self.is_remark(index):
                    raise InputError(
                        f"{record.format_location(index)}: the cell is struck through, so it may "
                        "no longer apply. Delete it, or remove the line through it."
                    )
            yield record

    def list_titles(self) -> list[Cell]:
        """Return the cells above the header, and the typed heading of the first column."""
        return [
            cell for row in self.grid.rows[: self.header_row - 1] for cell in row
        ] + self._corner

    def rename_heading(self, index: int, heading: str) -> None:
        self._corner = [self.get_heading(index)]
        self.header[index] = self.keywords[index] = heading

    def get_heading(self, index: int) -> Cell:
        return self.header[index] if index < len(self.header) else None

    def iterate_headings(self) -> Iterator[tuple[int, str, str]]:
        """Yield each heading's column index, text and location."""
        for index, cell in enumerate(self.header):
            if cell is not None:
                yield index, format_cell(cell), self.format_location(self.header_row, index)

    def is_remark(self, index: int) -> bool:
        return normalize_keyword(self.get_heading(index)) in REMARK_HEADINGS

    def map_headings(
        self, keys: Mapping[str, str], other_indices: Collection[int] = ()
    ) -> dict[str, int]:
        """Return the column index of each key. An unknown heading would void what is under it.

        `keys` maps each accepted heading to its key.
        """
        normalized = {normalize_keyword(heading): key for heading, key in keys.items()}
        indices: dict[str, int] = {}
        for index, heading, location in self.iterate_headings():
            if index in other_indices or self.is_remark(index):
                continue
            if self.keywords[index] not in normalized:
                raise InputError(f"{location}: {format_unknown_name('heading', heading, keys)}")
            if indices.setdefault(normalized[self.keywords[index]], index) != index:
                raise InputError(f"{location}: the heading appears twice. Keep one.")
        return indices

    def format_location(self, row_number: int, index: int | None) -> str:
        if index is None:
            return f"{self.title}, row {row_number}"
        heading = self.get_heading(index)
        column = index + 1 if heading is None else quote_text(format_cell(heading))
        return f"{self.title}, row {row_number}, column {column}"


class Record(NamedTuple):
    """One row that is not empty. A column index of None stands for an absent column."""

    sheet: RecordSheet
    row_number: int
    cells: list[Cell]

    def get_cell(self, index: int | None) -> Cell:
        return self.cells[index] if index is not None and index < len(self.cells) else None

    def get_first_index(self) -> int:
        return next(index for index, cell in enumerate(self.cells) if cell is not None)

    def get_text(self, index: int | None) -> str | None:
        cell = self.get_cell(index)
        return None if is_blank(cell) else format_cell(cell)

    def get_name(self, index: int | None) -> dict[str, str]:
        """Return the start of an entry: its name, if it has one."""
        return {} if self.get_cell(index) is None else {"name": format_cell(self.get_cell(index))}

    def format_location(self, index: int | None = None) -> str:
        return self.sheet.format_location(self.row_number, index)

    def prefix_errors(self, index: int | None = None) -> AbstractContextManager[None]:
        return prefix_error_location(self.format_location(index))

    def list_unheaded_indices(self) -> list[int]:
        filled = (index for index, cell in enumerate(self.cells) if cell is not None)
        return [index for index in filled if self.sheet.get_heading(index) is None]

    def reject_unheaded_cells(self, used_indices: Collection[int] = ()) -> None:
        for index in self.list_unheaded_indices():
            if index not in used_indices and not is_blank(self.cells[index]):
                raise InputError(
                    f"{self.format_location(index)}: the column has no heading, so this cell would "
                    'be ignored. Move it, or head the column, with "notes" if it is only a remark.'
                )

    def get_amount(self, index: int) -> Cell:
        """Return a cell for `parse_typed_number`. A number formatted as 30% becomes that text."""
        cell = self.get_cell(index)
        if (parsed := read_cell(cell)) and parsed.ambiguous_mark == "." and parsed.unit != "%":
            raise InputError(
                f"{self.format_location(index)}: the point in the text "
                f"{quote_text(format_cell(cell))} could mark decimals or thousands. Type it as a "
                "number, not as text."
            )
        if (
            is_number(cell)
            and self.sheet.grid.load_units().get((self.row_number - 1, index)) == "%"
        ):
            return f"{Decimal(str(cell)).scaleb(2):f}%"
        return cell

    def parse_number(self, index: int) -> Number:
        cell = self.get_cell(index)
        amount = cell if is_number(cell) else self.get_amount(index)
        with self.prefix_errors(index):
            return parse_typed_number(amount, NumberFormat(".")).value

    def parse_flag(self, index: int | None) -> bool:
        cell = self.get_cell(index)
        if (flag := False if is_blank(cell) else parse_boolean(cell)) is None:
            raise InputError(
                f"{self.format_location(index)}: found {describe_value(cell)}. Write yes or no."
            )
        return flag
