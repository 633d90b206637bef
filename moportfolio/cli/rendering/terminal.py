"""The terminal, on which users' text shows as typed."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text
lazy from rich import box
lazy from rich.table import Table as RichTable

from moportfolio.core.errors import escape_control_characters
lazy from moportfolio.report.tables import Cell, Table

COLUMN_GAP = 3


class Screen(Console):
    """A console without markup, so that a project called "[red]" or ":fire:" stays text."""

    def __init__(self) -> None:
        super().__init__(markup=False, emoji=False, highlight=False)

    def print_paragraph(
        self, text: str, prefix: str = "", style: str = "", prefix_style: str = ""
    ) -> None:
        """Print a wrapped paragraph, with a hanging indent of the length of `prefix`."""
        width = max(1, self.width - len(prefix))
        for line in Text(escape_control_characters(text), style).wrap(self, width):
            line.rstrip()
            self.print(Text.assemble((prefix, prefix_style), line), soft_wrap=True)
            prefix = " " * len(prefix)

    def print_item(self, text: str) -> None:
        """Print one item of a list."""
        self.print_paragraph(text, "  - ")

    def print_saved_path(self, path: Path) -> None:
        """Confirm that `path` was written."""
        self.print(f"Saved {escape_control_characters(str(path))}", soft_wrap=True)

    def print_table(self, table: Table) -> None:
        """Print `table`, in several blocks if its columns do not fit; no number is broken."""
        cells = [list(map(_format_cell, row)) for row in (table.header, *table.rows)]
        is_numeric = list(map(table.is_numeric, range(len(table.header))))
        columns = list(zip(*cells, strict=True))
        widths = [
            _compute_min_width(column, numeric, self.width // 4)
            for column, numeric in zip(columns, is_numeric, strict=True)
        ]
        for number, block in enumerate(_split_columns(widths, self.width)):
            output = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            spare_width = self.width + COLUMN_GAP - sum(widths[x] + COLUMN_GAP for x in block)
            block_widths = {}
            # Text gets the spare width first, and then the headings of numbers.
            for index in sorted(block, key=is_numeric.__getitem__):
                missing_width = max(map(cell_len, columns[index])) - widths[index]
                extra_width = max(0, min(spare_width, missing_width))
                block_widths[index] = widths[index] + extra_width
                spare_width -= extra_width
            for index in block:
                output.add_column(
                    cells[0][index],
                    justify="right" if is_numeric[index] else "left",
                    overflow="fold",
                    width=block_widths[index],
                )
            for row in cells[1:]:
                output.add_row(*(row[index] for index in block))
            if number:
                self.print()
            self.print(output)


def _format_cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.0%}"
    if isinstance(cell, int | Decimal):
        return f"{Decimal(cell):,f}"
    return escape_control_characters(cell or "")


def _compute_min_width(column: Sequence[str], is_numeric: bool, max_text_width: int) -> int:
    """`column` starts with its heading. Headings and text wrap, but numbers do not."""
    heading, *cells = column
    cell_width = max(map(cell_len, cells), default=0)
    word_width = min(max_text_width, max(map(cell_len, heading.split()), default=0))
    return max(word_width, cell_width if is_numeric else min(max_text_width, cell_width))


def _split_columns(widths: Sequence[int], max_width: int) -> list[list[int]]:
    """Group column indices into blocks that fit `max_width`; each starts with column 0."""
    blocks = [[0]]
    for index in range(1, len(widths)):
        width = sum(widths[member] + COLUMN_GAP for member in blocks[-1]) + widths[index]
        if width > max_width and len(blocks[-1]) > 1:
            blocks.append([0])
        blocks[-1].append(index)
    return blocks
