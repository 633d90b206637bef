"""Finds the sheet and the row that name the columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

from moportfolio.core.errors import (
    InputError,
    Resolution,
    format_quoted_list,
    format_unknown_name,
    normalize_text,
    quote_text,
)
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.spans import is_year
from moportfolio.formats.tabular.table import Grid, count_filled, format_column_letters
from moportfolio.formats.values import Cell, format_cell

MAX_COLUMNS = 2_000
MAX_SEARCHED_ROWS = 100


def find_named_sheet(grids: Sequence[Grid], name: str) -> Grid:
    if grids and grids[0].name is None:
        raise InputError("--sheet: only a workbook has sheets. Leave the option out.")
    matches = [grid for grid in grids if normalize_text(grid.name or "") == normalize_text(name)]
    if not matches:
        names = [grid.name or "" for grid in grids]
        raise InputError(f"--sheet: {format_unknown_name('sheet', name, names)}")
    return next((grid for grid in matches if grid.name == name), matches[0])


def choose_project_sheet(grids: Sequence[Grid], expected_names: Collection[str]) -> Grid:
    """Return the sheet "projects", else the only visible one with most of `expected_names`."""
    candidates = [grid for grid in grids if not grid.is_hidden] or list(grids)
    named = [grid for grid in candidates if normalize_text(grid.name or "") == "projects"]
    candidates = named or candidates
    if len(candidates) > 1:
        headers = (grid.rows[find_header(grid, expected_names)] for grid in candidates)
        scores = [_count_matches(header, expected_names) for header in headers]
        candidates = [
            grid for grid, score in zip(candidates, scores, strict=True) if score == max(scores)
        ]
    if len(candidates) > 1:
        names = [grid.name or "" for grid in candidates]
        raise AmbiguousInputError(
            f"the projects could be on the sheets {format_quoted_list(names)}.",
            [Resolution(f"Read {name}", {"sheet": name}) for name in names],
        )
    return candidates[0]


def select_header[Row, Layout](
    rows: Iterable[Row],
    list_layouts: Callable[[int, Row], Iterable[tuple[tuple[int, ...], Layout]]],
    is_record: Callable[[Row, Layout], bool],
) -> tuple[int, Layout] | None:
    """Return the index and the layout of the best header above the first record, if any.

    Args:
        rows: The non-empty rows. A title among them may look like a header.
        list_layouts: Yields each way to read the row at an index as the header, after its rank.
            The lowest rank wins, and then the earliest row.
        is_record: Tests whether a row holds data under the best layout so far.
    """
    best: tuple[tuple[int, ...], int, Layout] | None = None
    for index, row in enumerate(islice(rows, MAX_SEARCHED_ROWS)):
        if best and is_record(row, best[2]):
            break
        for rank, layout in list_layouts(index, row):
            if not best or rank < best[0]:
                best = rank, index, layout
    return best and best[1:]


def find_header(grid: Grid, expected_names: Collection[str]) -> int:
    """Return the index of the row above the amounts with most expected names, then most cells."""
    filled_rows = (index for index, row in enumerate(grid.rows) if count_filled(row))
    indices = list(islice(filled_rows, MAX_SEARCHED_ROWS))
    rows = [
        list(islice((cell for cell in grid.rows[index] if cell is not None), MAX_COLUMNS + 1))
        for index in indices
    ]
    typical_width = sorted(map(len, rows))[len(rows) * 3 // 4]

    def has_amounts(cells: Sequence[Cell]) -> bool:
        return any(read_cell(cell) and not is_year(cell) for cell in cells)  # years are headings

    def list_layouts(
        _: int, cells: Sequence[Cell]
    ) -> Iterator[tuple[tuple[int, ...], tuple[int, int]]]:
        match_count, is_numeric = _count_matches(cells, expected_names), has_amounts(cells)
        if 2 * len(cells) > typical_width and (match_count or not is_numeric):
            yield (-match_count, is_numeric, -len(cells)), (match_count, len(cells))

    def is_record(cells: Sequence[Cell], layout: tuple[int, int]) -> bool:
        match_count, width = layout
        return (
            match_count > 0
            and width >= typical_width
            and 2 * len(cells) > typical_width
            and has_amounts(cells)
            and _count_matches(cells, expected_names) <= match_count
        )

    header = select_header(rows, list_layouts, is_record)
    return indices[header[0] if header else 0]


def validate_orientation(grid: Grid, expected_names: Collection[str]) -> None:
    """Reject a sheet whose column names run down its first column."""
    rows = [row for row in grid.rows[:MAX_SEARCHED_ROWS] if count_filled(row) > 1]
    labels = [next(cell for cell in row if cell is not None) for row in rows]
    names = {normalize_text(name): name for name in expected_names if name != "id"}
    matches = [name for name in names.values() if _count_matches(labels, [name])]
    # In a header, a name stands beside other headings; here, only beside numbers.
    header_rows = (row for row in rows if _count_matches(row, names))
    is_transposed = all(
        _count_matches(row, names) == 1
        and all(map(read_cell, [cell for cell in row if cell is not None][1:]))
        for row in header_rows
    )
    if matches and is_transposed:
        raise InputError(
            f"the sheet is transposed: {format_quoted_list(matches)} run down its first column, "
            "with one project in each column. Put one project in each row, with Paste Special > "
            "Transpose."
        )


def name_columns(
    header: Sequence[Cell], rows: Sequence[list[Cell]], keeps_spacing: bool
) -> dict[str, int]:
    """Return each column's index by its name. A blank or repeated heading gets its letter."""
    used_indices = {index for row in rows for index, cell in enumerate(row) if cell is not None}
    headings = {index: format_cell(cell) for index, cell in enumerate(header) if cell is not None}
    validate_column_count(len(used_indices | headings.keys()))
    if not keeps_spacing:
        headings = {index: " ".join(heading.split()) for index, heading in headings.items()}
    counts, columns = Counter(headings.values()), {}
    for index in sorted(used_indices | headings.keys()):
        name = headings.get(index, "")
        if counts[name] != 1:
            name = f"{name} (column {format_column_letters(index)})".lstrip()
        if name in columns:
            raise InputError(f"two columns are called {quote_text(name)}. Rename one.")
        columns[name] = index
    return columns


def validate_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(f"there are more than {MAX_COLUMNS:,} columns. Remove unused ones.")


def _count_matches(row: Sequence[Cell], names: Collection[str]) -> int:
    cells = [normalize_text(format_cell(cell)[:200]) for cell in row if cell is not None]
    prefixes = {normalize_text(name).partition("*")[0] for name in names} - {""}
    return sum(any(cell.startswith(prefix) for cell in cells) for prefix in prefixes)
