"""What a newer version of a file changed, as sentences."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.formats.tabular.table import format_column_letters
from moportfolio.web.document import RowEdit
from moportfolio.web.reading import Input
from moportfolio.web.row_edits import EditedTable
from moportfolio.web.table import SourceTable, format_text
from moportfolio.web.table_loading import load_table

MAX_LISTED_CHANGE_COUNT = 500


def list_file_changes(source: Input, previous_path: Path) -> dict[str, Any] | None:
    """Return the first `changes` since `previous_path` and their `count`, or None if equal."""
    try:
        edited = source.load_table()
        previous = load_table(previous_path, source.document)
    except InputError:  # The setup screen reports an illegible file.
        return None
    if previous.digest == edited.table.digest:
        return None
    changes = _iterate_changes(previous, edited)
    listed = list(islice(changes, MAX_LISTED_CHANGE_COUNT))
    return {"changes": listed, "count": len(listed) + sum(1 for _ in changes)}


def _iterate_changes(previous: SourceTable, edited: EditedTable) -> Iterator[str]:
    table = edited.table
    yield from (f"New column: {name}" for name in table.columns if name not in previous.columns)
    yield from (f"Column removed: {name}" for name in previous.columns if name not in table.columns)
    headings, matched = [name for name in table.columns if name in previous.columns], set()
    for previous_index, key in enumerate(previous.keys):
        label = _format_row_label(previous, previous_index)
        if (index := table.find_row(key)) is None:
            yield from [f"Removed: {label}"] * bool(label)
            continue
        matched.add(index)
        for name in headings:
            before, after = previous.texts[name][previous_index], table.texts[name][index]
            if before != after:
                typed = edited.edits.get(index, RowEdit()).cells.get(name, after)
                override = (
                    "" if typed == after else f" (your edit, {typed or 'empty'}, still holds)"
                )
                yield f"{label}, {name}: {before or 'empty'} → {after or 'empty'}{override}"
    for index in range(table.row_count):
        if index not in matched and (label := _format_row_label(table, index)):
            yield f"Added: {label}"
    before_by_key, after_by_key = map(_list_other_content, (previous, table))
    for location in before_by_key | after_by_key:
        before, after = before_by_key.get(location, ""), after_by_key.get(location, "")
        if before != after:
            is_short = len(before) + len(after) < 200
            change = f"{before or 'empty'} → {after or 'empty'}" if is_short else "changed"
            yield f"{location}: {change}"


def _format_row_label(table: SourceTable, index: int) -> str:
    cells = (table.texts[name][index] for name in table.key_headings)
    others = (texts[index] for texts in table.texts.values())
    return ", ".join(filter(None, cells)) or next(filter(None, others), "")


def _list_other_content(table: SourceTable) -> dict[str, str]:
    """Return the text of all that is not in the table of projects, by its location."""
    if table.data:
        return {key: format_text(value) for key, value in table.data.items() if key != "projects"}
    return {
        f"Sheet {grid.name}, cell {format_column_letters(index)}{number}": format_text(cell)
        for grid in table.grids
        if grid is not table.grid
        for number, row in enumerate(grid.rows, 1)
        for index, cell in enumerate(row)
    }
