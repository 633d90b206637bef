"""Loads the table of projects from a file, once for each version of the file and its options."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from moportfolio.core.errors import InputError
from moportfolio.formats.content import read_bytes
from moportfolio.formats.tabular.names import list_columns
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.dispatch import load_content
from moportfolio.portfolio.readers.document_input import list_amount_columns
from moportfolio.portfolio.readers.model_input import is_model_file, read_model
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import parse_periods
from moportfolio.portfolio.readers.spreadsheet.ids import infer_id_column
from moportfolio.portfolio.readers.spreadsheet.sheet_set import SheetSet
from moportfolio.portfolio.readers.spreadsheet.workbook import WorkbookReader
from moportfolio.portfolio.schema.document import validate_document
from moportfolio.web.document import AddedColumn, InputKeywords, WorkspaceDocument
from moportfolio.web.table import SourceTable

MAX_CACHED_TABLE_COUNT = 6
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


def parse_options(keywords: InputKeywords) -> InputOptions:
    try:
        objectives = dict(keywords.get("objectives") or ())  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise InputError("objectives must be a list of [column, sense] pairs.") from None
    return InputOptions.from_keywords({**keywords, "objectives": objectives or None})


def load_table(path: Path, document: WorkspaceDocument) -> SourceTable:
    """Return the table of `path` under as many of the document's options as can be applied."""
    version, options, added = get_file_version(path), document.options, (*document.added_columns,)
    with suppress(InputError):
        return _load_version(version, json.dumps(options, sort_keys=True), added)
    return _load_version(version, _format_locating_options(options), added)


def _format_locating_options(options: InputKeywords) -> str:
    return json.dumps({name: options[name] for name in _LOCATING_OPTIONS if name in options})


@lru_cache(MAX_CACHED_TABLE_COUNT)
def _load_version(
    version: FileVersion, keywords: str, added: tuple[AddedColumn, ...]
) -> SourceTable:
    if added:
        return _add_columns(version, json.loads(keywords), added)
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


def _add_columns(
    version: FileVersion, options: InputKeywords, added: Sequence[AddedColumn]
) -> SourceTable:
    """The reader must see the new headings, since they give roles and options may name them."""
    table = _load_version(version, _format_locating_options(options), ())
    added = [column for column in added if table.find_heading(column.heading) is None]
    headings = [column.heading for column in added]
    if grid := table.grid:
        rows, index = list(grid.rows), table.first_row_number - 2
        padding = [None] * (max(map(len, rows)) - len(rows[index]))
        rows[index] = [*rows[index], *padding, *headings]
        grids = [replace(grid, rows=rows) if other is grid else other for other in table.grids]
        table = _create_sheet_table(table.digest, grids, parse_options(options))
    else:
        table = _load_version(version, json.dumps(options, sort_keys=True), ())
        table = replace(
            table, columns=table.columns | dict.fromkeys(headings, [None] * table.row_count)
        )
    numeric = [column.heading for column in added if column.is_numeric]
    summable = [heading for heading in numeric if heading not in table.roles]
    return replace(
        table,
        added_headings=headings,
        numeric_headings=[name for name in table.numeric_headings if name not in headings]
        + numeric,
        summable_columns=[name for name in table.summable_columns if name not in headings]
        + summable,
    )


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
