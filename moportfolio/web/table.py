"""The table of projects in a file, with a key for each row that outlasts changes to the file."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from moportfolio.core.errors import normalize_text
from moportfolio.formats.tabular.names import remove_unit
from moportfolio.formats.tabular.table import Grid, Skipped
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.schema.document import Document


@dataclass(frozen=True, eq=False)
class SourceTable:
    """Every row under the header, as the file has it. A JSON file has a row for each project."""

    digest: str
    columns: dict[str, Sequence[Any]]  # the cells under each heading
    numeric_headings: list[str]
    summable_columns: list[str]  # with periods, "cost" replaces its years
    key_headings: list[str]  # the id, and the option or period that tells its rows apart
    periods: list[str]
    data: Document | None = None  # of a file that is no spreadsheet
    notes: tuple[str, ...] = ()  # on how `data` was read
    grids: list[Grid] = field(default_factory=list)
    grid: Grid | None = None  # the one of `grids` with the projects
    column_indices: dict[str, int] = field(default_factory=dict)
    first_row_number: int = 1
    added_headings: Sequence[str] = ()  # by the document; their cells here are empty
    skipped: Sequence[Skipped] = ()
    roles: dict[str, str] = field(default_factory=dict)
    suggestions: dict[str, Any] = field(default_factory=dict)
    id_origin: str = "declared"  # or "inferred" by the reader, or "fallback" where it finds none

    @property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values())))

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        return {name: list(map(format_text, cells)) for name, cells in self.columns.items()}

    @cached_property
    def keys(self) -> list[str]:
        """For each row, JSON with its identifying cells, and its rank among rows that share them.

        The cells are those of `key_headings` or, if these are blank or repeat, all text cells.
        """
        unstable = {*self.numeric_headings, *self.added_headings}
        labels = [name for name in self.columns if name not in unstable]
        rank_counts, keys = Counter[tuple[str, ...]](), []
        for index in range(self.row_count):
            for headings in (self.key_headings, [*dict.fromkeys([*self.key_headings, *labels])]):
                cells = {name: self.texts[name][index] for name in headings}
                match_count = len(self._find_matches(cells))
                if match_count == 1 and any(cells.values()):
                    break
            keys.append(json.dumps([cells, rank_counts[*cells.values(),], match_count]))
            rank_counts[*cells.values(),] += 1
        return keys

    def find_row(self, key: str) -> int | None:
        """Return the index of the row with `key`, which may come from another table's `keys`."""
        with suppress(ValueError, TypeError, AttributeError, KeyError, IndexError):
            cells, rank, match_count = json.loads(key)
            matches = self._find_matches(cells)
            return int(matches[rank]) if len(matches) == match_count else None
        return None

    def find_heading(self, name: str) -> str | None:
        """Return the heading `name`, or the only one that differs from it in case or unit."""
        if name in self.columns:
            return name
        matches = [other for other in self.columns if _fold_heading(other) == _fold_heading(name)]
        return matches[0] if len(matches) == 1 else None

    def _find_matches(self, cells: Mapping[str, str]) -> list[int]:
        headings = tuple(cells)
        if headings not in self._row_indices:
            columns = [self.texts[self.find_heading(name) or name] for name in headings]
            indices = defaultdict(list)
            for index in range(self.row_count):
                indices[tuple(column[index] for column in columns)].append(index)
            self._row_indices[headings] = indices
        return self._row_indices[headings].get(tuple(cells.values()), [])

    @cached_property
    def _row_indices(self) -> dict[tuple[str, ...], dict[tuple[str, ...], list[int]]]:
        return {}


def format_text(cell: Any) -> str:
    """Return a cell as the page shows and edits it. A list or an object is written as JSON."""
    if isinstance(cell, list):
        return f"[{', '.join(map(_format_nested, cell))}]"
    if isinstance(cell, dict):
        pairs = (f"{_format_nested(key)}: {_format_nested(item)}" for key, item in cell.items())
        return f"{{{', '.join(pairs)}}}"
    return "" if cell is None else format_cell(cell)


def _format_nested(value: Any) -> str:
    is_literal = value is None or isinstance(value, str)
    return json.dumps(value, ensure_ascii=False) if is_literal else format_text(value)


def _fold_heading(heading: str) -> str:
    return normalize_text(remove_unit(heading))
