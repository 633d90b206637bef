"""The table of projects in a file, with a key for each row that outlasts changes to the file."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from moportfolio.core.errors import InputError, normalize_text
from moportfolio.formats.content import read_bytes
from moportfolio.formats.tabular.names import list_columns, remove_unit
from moportfolio.formats.tabular.table import Grid, Skipped
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.dispatch import load_content
from moportfolio.portfolio.readers.document_input import list_amount_columns
from moportfolio.portfolio.readers.model_input import is_model_file, read_model
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import parse_periods
from moportfolio.portfolio.readers.spreadsheet.ids import infer_id_column
from moportfolio.portfolio.readers.spreadsheet.sheet_set import SheetSet
from moportfolio.portfolio.readers.spreadsheet.workbook import WorkbookReader
from moportfolio.portfolio.schema.document import Document, validate_document
from moportfolio.web.document import InputKeywords

MAX_CACHED_TABLE_COUNT = 4
# The options that locate the table. Faults in the others must not hide it.
_LOCATING_OPTIONS = ("sheet", "encoding", "ignore")
_MIN_DISTINCT_ID_SHARE = 0.5


class FileVersion(NamedTuple):
    """A cache key that changes with the content of `path`."""

    path: Path
    signature: tuple[int, ...]


def get_file_version(path: Path) -> FileVersion:
    with suppress(OSError):  # reported when the file is read
        status = path.stat()
        return FileVersion(path, (status.st_mtime_ns, status.st_size, status.st_ino))
    return FileVersion(path, ())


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
        labels = [name for name in self.columns if name not in self.numeric_headings]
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


def parse_options(keywords: InputKeywords) -> InputOptions:
    try:
        objectives = dict(keywords.get("objectives") or ())  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise InputError("objectives must be a list of [column, sense] pairs.") from None
    return InputOptions.from_keywords({**keywords, "objectives": objectives or None})


def load_table(path: Path, options: InputKeywords) -> SourceTable:
    """Return the table of `path` under `options`, or under as many of them as can be applied."""
    version = get_file_version(path)
    locating = {name: options[name] for name in _LOCATING_OPTIONS if name in options}
    with suppress(InputError):
        return _load_version(version, json.dumps(options, sort_keys=True))
    return _load_version(version, json.dumps(locating, sort_keys=True))


@lru_cache(MAX_CACHED_TABLE_COUNT)
def _load_version(version: FileVersion, keywords: str) -> SourceTable:
    options = parse_options(json.loads(keywords))
    content_options = InputOptions(sheet=options.sheet, encoding=options.encoding)
    if is_model_file(version.path):  # Its objectives may name rows, which then become columns.
        objectives = options.list_objectives()
        content_options = replace(
            content_options,
            maximize=[name for name, sense in objectives if sense == "max"],
            minimize=[name for name, sense in objectives if sense == "min"],
        )
    digest, grids, data, notes = _load_content(version, content_options)
    if grids is not None:
        return _create_sheet_table(digest, grids, options)
    document = validate_document(data)
    projects, periods = document["projects"], document.get("periods", ())
    if isinstance(options.periods, str):
        periods = parse_periods(options.periods, "periods")
    columns = {name: [project.get(name) for project in projects] for name in list_columns(projects)}
    amounts = list_amount_columns(document)
    numeric = [name for name in amounts if name in columns]
    labels = list(map(format_cell, periods))
    return SourceTable(digest, {**columns}, numeric, amounts, ["id"], labels, document, notes)


@lru_cache(MAX_CACHED_TABLE_COUNT)
def _load_content(
    version: FileVersion, options: InputOptions
) -> tuple[str, list[Grid] | None, object, tuple[str, ...]]:
    content = read_bytes(version.path)
    digest = hashlib.sha256(content).hexdigest()
    if is_model_file(version.path):
        data, source = read_model(version.path, content, options)
        return digest, None, data, source.notes
    return digest, *load_content(version.path, content, options), ()


def _create_sheet_table(digest: str, grids: list[Grid], options: InputOptions) -> SourceTable:
    reader = WorkbookReader(grids, options)
    sheet = reader.sheet
    rows = sheet.classify_rows(summed_columns=[])
    id_column, id_origin = sheet.id_column, "declared"
    if id_column is None and rows.project_indices:
        candidates = {
            name: [cells[index] for index in rows.project_indices]
            for name, cells in sheet.cells.items()
            if name not in sheet.rule_columns
        }
        numeric = {name: candidates.pop(name) for name in sheet.numeric_columns}
        id_column, id_origin = infer_id_column(candidates, numeric), "inferred"
        if id_column is None:
            id_column, id_origin = _find_most_distinct_column(candidates), "fallback"
    headings = (id_column, sheet.option_column, sheet.roles.get_heading("period"))
    return SourceTable(
        digest,
        {**sheet.cells},
        sheet.numeric_columns,
        reader.list_numeric_columns(),
        list(filter(None, headings)),
        list(map(format_cell, SheetSet(grids, options).calendar.labels)),
        grids=grids,
        grid=sheet.grid,
        column_indices=sheet.column_indices,
        first_row_number=sheet.get_row_number(0),
        skipped=rows.skipped,
        roles=reader.describe_columns()[0],
        suggestions=reader.suggest_options(),
        id_origin=id_origin if id_column else "declared",
    )


def _find_most_distinct_column(columns: Mapping[str, Sequence[Any]]) -> str | None:
    """Ids by position would move to other projects when a row is inserted or removed."""
    shares = {name: len({*cells} - {None}) / len(cells) for name, cells in columns.items()}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] >= _MIN_DISTINCT_ID_SHARE else None
