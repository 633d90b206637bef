"""Applies a document's row edits to the content of its file, in memory."""

import dataclasses
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from moportfolio.core.errors import InputError, normalize_text
from moportfolio.formats.json_loading import load_json
from moportfolio.formats.tabular.numbers import parse_number
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Cell
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.schema.document import Document
from moportfolio.web.document import (
    InputKeywords,
    RowEdit,
    RowState,
    WorkspaceDocument,
    list_option_values,
)
from moportfolio.web.table import SourceTable
from moportfolio.web.table_loading import load_table

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,29})(\.[0-9]{1,30})?")
_STATES_BY_OPTION: dict[str, RowState] = {"keep_rows": "kept", "skip_rows": "skipped"}
ROW_OPTIONS = ("cell", *_STATES_BY_OPTION)


class EditedTable:
    """A table with the edits that still have a row. Added rows follow those of the file."""

    def __init__(self, table: SourceTable, edits: dict[str, RowEdit]) -> None:
        self.table = table
        self.edits: dict[int, RowEdit] = {}  # by row index
        self.added_keys = [key for key, edit in edits.items() if edit.state == "added"]
        self.unmatched: dict[str, RowEdit] = {}  # the edits whose row the file no longer has
        indices = {key: index for index, key in enumerate(self.added_keys, table.row_count)}
        for key, edit in edits.items():
            index = indices[key] if key in indices else table.find_row(key)
            if index is None:
                self.unmatched[key] = edit
                continue
            cells = {table.find_heading(name) or name: text for name, text in edit.cells.items()}
            self._merge_edit(index, edit.state, cells)

    @property
    def row_count(self) -> int:
        return self.table.row_count + len(self.added_keys)

    def _merge_edit(self, index: int, state: RowState | None, cells: dict[str, str]) -> None:
        earlier = self.edits.get(index, RowEdit())
        state = earlier.state if state is None or earlier.state == "added" else state
        self.edits[index] = RowEdit(state=state, cells=earlier.cells | cells)

    def absorb_row_options(self, options: InputKeywords) -> InputKeywords:
        """Convert the options that address rows by number to edits, and return the others."""
        keywords = {name: list_option_values(options, name) for name in ROW_OPTIONS}
        parsed, first = InputOptions.from_keywords(keywords), self.table.first_row_number
        remaining: dict[str, list[Any]] = {name: [] for name in ROW_OPTIONS}
        numbers = range(first, first + self.row_count)
        for name, state in _STATES_BY_OPTION.items():
            for number in sorted(parsed.parse_row_numbers(name)):
                if number in numbers:
                    self._merge_edit(number - first, state, {})
                else:  # a title above the header, or a fault that the reader reports
                    remaining[name].append(str(number))
        for typed, (number, name, text) in zip(
            parsed.cell, parsed.parse_cell_overrides(), strict=True
        ):
            if number in numbers and (heading := self.table.find_heading(name)):
                self._merge_edit(number - first, None, {heading: text})
            else:
                remaining["cell"].append(typed)
        merged = {**options, **remaining}
        return {name: value for name, value in merged.items() if value != []}

    def list_keyed_edits(self) -> dict[str, RowEdit]:
        """Return the edits under the table's own keys."""
        keys = [*self.table.keys, *self.added_keys] if self.edits else []
        return {keys[index]: edit for index, edit in self.edits.items()} | self.unmatched

    def get_column(self, heading: str) -> list[Any]:
        cells = [*self.table.columns[heading], *[None] * len(self.added_keys)]
        for index, edit in self.edits.items():
            if heading in edit.cells:
                cells[index] = self._parse_cell(heading, edit.cells[heading])
        return cells

    def get_texts(self, heading: str) -> list[str]:
        texts = self.table.texts[heading] + [""] * len(self.added_keys)
        for index, edit in self.edits.items():
            texts[index] = edit.cells.get(heading, texts[index])
        return texts

    def build_grids(self) -> list[Grid]:
        table, grid = self.table, self.table.grid
        assert grid is not None
        if not self.edits:
            return table.grids
        offset, width = table.first_row_number - 1, max(table.column_indices.values()) + 1
        rows = grid.rows[: offset + table.row_count] + [[] for _ in self.added_keys]
        for index, edit in self.edits.items():
            if cells := self._parse_cells(edit):
                row: list[Cell] = rows[offset + index]
                row = rows[offset + index] = row + [None] * (width - len(row))
                for heading, cell in cells.items():
                    row[table.column_indices[heading]] = cell
        edited = dataclasses.replace(grid, rows=rows)
        return [edited if other is grid else other for other in table.grids]

    def build_data(self) -> Document:
        assert self.table.data is not None
        projects: list[Document] = [*self.table.data["projects"], *({} for _ in self.added_keys)]
        for index, edit in self.edits.items():
            merged = projects[index] | self._parse_cells(edit)
            projects[index] = {name: cell for name, cell in merged.items() if cell is not None}
        return self.table.data | {"projects": list(filter(None, projects))}

    def extend_options(self, options: InputKeywords) -> InputKeywords:
        """Return `options` with those that keep, skip and remove rows, and that fix the ids."""
        table = self.table
        added: dict[str, list[str]] = {"keep_rows": [], "skip_rows": [], "where": [], "role": []}
        id_column = next(iter(table.key_headings), "")
        ids = table.texts[id_column] if id_column and self.edits else []
        id_counts = Counter(map(normalize_text, ids))
        for index, edit in self.edits.items():
            number, id_text = str(table.first_row_number + index), "".join(ids[index : index + 1])
            # A filter, unlike a skipped row, also takes the project out of rules and links.
            is_filterable = id_text and id_counts[normalize_text(id_text)] == 1
            if edit.state in ("removed", "skipped") and not table.grid:
                added["where"].append(f"id!={edit.cells.get('id', id_text)}")
            elif edit.state == "removed" and is_filterable:
                added["where"].append(f"{id_column}!={edit.cells.get(id_column, id_text)}")
            elif edit.state in ("removed", "skipped"):
                added["skip_rows"].append(number)
            elif table.grid and (edit.state == "kept" or (edit.state and any(edit.cells.values()))):
                added["keep_rows"].append(number)
        if any(edit.cells for edit in self.edits.values()):
            added["skip_rows"] += map(str, self._list_total_rows())
        changes_ids = any(id_column in edit.cells for edit in self.edits.values())
        if table.id_origin == "fallback" or (table.id_origin == "inferred" and changes_ids):
            added["role"].append(f"{id_column}=id")
        return options | {
            name: [*list_option_values(options, name), *values]
            for name, values in added.items()
            if values
        }

    def _list_total_rows(self) -> list[int]:
        """Return the skipped rows with amounts: an edit ends the sums that identify a total."""
        table, numbers = self.table, []
        for entry in table.skipped:
            index = entry.row - table.first_row_number
            if index >= 0 and self.edits.get(index, RowEdit()).state is None:
                amounts = (table.columns[name][index] for name in table.numeric_headings)
                numbers += [entry.row] * any(cell is not None for cell in amounts)
        return numbers

    def _parse_cells(self, edit: RowEdit) -> dict[str, Any]:
        return {
            heading: self._parse_cell(heading, text)
            for heading, text in edit.cells.items()
            if heading in self.table.columns
        }

    def _parse_cell(self, heading: str, text: str) -> Any:
        """Return the cell that the file would hold if `text` had been typed into it."""
        grid, text = self.table.grid, text.strip()
        is_numeric = heading in self.table.numeric_headings
        if not text or (grid and (grid.delimiter or not is_numeric)):
            return text or None
        if grid:
            match = _PLAIN_NUMBER.fullmatch(text)
            return text if match is None else Decimal(text) if match[1] else int(text)
        if heading not in ("id", "name"):
            with suppress(InputError):
                return load_json(text.encode(), None, exact=True)
        number = parse_number(text, ".") if is_numeric else None
        return text if number is None else number


def normalize_document(path: Path, document: WorkspaceDocument) -> WorkspaceDocument:
    """Return `document` with all row edits under the keys of the present file, if it is legible."""
    options = {name: value for name, value in document.options.items() if name not in ROW_OPTIONS}
    if not document.rows and options == document.options:
        return document
    try:
        table = load_table(path, document.replace_fields(options=options))
        edited = EditedTable(table, document.rows)
        options = edited.absorb_row_options(document.options)
    except InputError:  # reported by the preview
        return document
    return document.replace_fields(options=options, rows=edited.list_keyed_edits())
