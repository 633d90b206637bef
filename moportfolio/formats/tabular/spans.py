"""Cells that stand for several: a heading over its subheadings, and a cell merged down rows."""

from collections import Counter
from itertools import zip_longest

from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Cell, format_cell

_SAMPLE_ROWS = 20

HeadingPair = tuple[Cell, Cell]  # a column's upper and lower heading


def is_year(cell: Cell) -> bool:
    parsed = read_cell(cell)
    return parsed is not None and 1900 <= parsed.value < 2200


def join_header_rows(grid: Grid, header_index: int) -> tuple[list[Cell], int]:
    """Return the headings and the index of their last row. "Cost" over 2027 gives "Cost 2027"."""
    pairs, joined = _pair_rows(grid, header_index + 1)
    # Unlike a project, a row of subheadings has nothing under the first heading.
    if joined and next(lower for upper, lower in pairs if upper is not None) is None:
        header = [joined.get(index) or upper or lower for index, (upper, lower) in enumerate(pairs)]
        return header, header_index + 1
    pairs, joined = _pair_rows(grid, header_index)
    # Subheadings that identify their columns by themselves stay as they are.
    counts = Counter(lower for _, lower in pairs)
    has_gaps = any(upper is not None and lower is None for upper, lower in pairs)
    joined = {
        index: name
        for index, name in joined.items()
        if counts[pairs[index][1]] > 1 or (has_gaps and is_year(pairs[index][1]))
    }
    if not joined:
        return grid.rows[header_index], header_index
    header = [joined.get(index) or lower or upper for index, (upper, lower) in enumerate(pairs)]
    return header, header_index


def _pair_rows(grid: Grid, lower_index: int) -> tuple[list[HeadingPair], dict[int, str]]:
    """Pair a row with the one above, and name the numeric columns that share an upper heading."""
    if not 0 < lower_index < len(grid.rows):
        return [], {}
    pairs: list[HeadingPair] = list(zip_longest(grid.rows[lower_index - 1], grid.rows[lower_index]))
    if any(read_cell(lower) and not is_year(lower) for _, lower in pairs):
        return [], {}
    body = grid.rows[lower_index + 1 : lower_index + 1 + _SAMPLE_ROWS]
    joined: dict[int, str] = {}
    start = None
    for index, (upper, lower) in enumerate(pairs):
        # A year may have no amounts in the first rows, or in any.
        is_numeric = is_year(lower) or any(
            read_cell(row[index]) for row in body if index < len(row)
        )
        if lower is None or not is_numeric:
            start = None
        elif start is not None and upper in (None, pairs[start][0]) and lower != pairs[start][1]:
            for member in (start, index):
                joined[member] = f"{format_cell(pairs[start][0])} {format_cell(pairs[member][1])}"
        else:
            start = None if upper is None else index
    return pairs, joined


def fill_merged_cells(grid: Grid, rows: list[list[Cell]], offset: int) -> dict[int, list[int]]:
    """Copy each merged cell to those of its rows that have a number.

    `rows[0]` is `grid.rows[offset]`. Returns the row indices filled in each column index.
    """
    filled: dict[int, list[int]] = {}
    has_number: dict[int, bool] = {}
    for first, last, column in grid.merged_ranges:
        if first < offset or column >= len(rows[0]):
            continue
        for index in range(first + 1 - offset, min(last + 1 - offset, len(rows))):
            if index not in has_number:
                has_number[index] = any(map(read_cell, rows[index]))
            if has_number[index] and rows[index][column] is None:
                rows[index][column] = rows[first - offset][column]
                filled.setdefault(column, []).append(index)
    return filled
