"""What a file holds, before any objective or budget is chosen."""

from typing import Any, NamedTuple

from moportfolio.formats.content import FilePath, prefix_error_path, read_bytes
from moportfolio.formats.tabular.names import list_columns
from moportfolio.formats.tabular.table import Skipped
from moportfolio.formats.values import Cell, describe_value
from moportfolio.portfolio.readers.context import iterate_choices
from moportfolio.portfolio.readers.dispatch import load_content
from moportfolio.portfolio.readers.document_input import list_amount_columns
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.spreadsheet.workbook import WorkbookReader
from moportfolio.portfolio.schema.document import validate_document

MAX_PREVIEW_ROWS = 20


class Preview(NamedTuple):
    """The table of projects in a file. Rows that `read` would ask about count as projects."""

    columns: list[str]  # the headings
    numeric_columns: list[str]  # what can be summed; with periods, "cost" replaces its years
    rows: list[tuple[int, list[Cell]]]  # the first projects: row number, and a cell per column
    project_count: int
    sheet_names: tuple[str, ...] = ()
    sheet: str | None = None
    header_row: int | None = None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    roles: dict[str, str] | None = None  # by heading, as far as the file alone shows them
    suggested_options: dict[str, Any] | None = None  # see `WorkbookReader.suggest_options`


def preview_file(path: FilePath, **keywords: Any) -> Preview:
    """Read the table of projects at `path`. `keywords` are those of `read`."""
    options = InputOptions.from_keywords(keywords)
    with prefix_error_path(path):
        grids, data = load_content(path, read_bytes(path), options)
        if grids is None:
            return _preview_document(data)
        reader = WorkbookReader(grids, options)
        sheet = reader.sheet
        rows = sheet.classify_rows(summed_columns=[])
    indices = sorted([*rows.project_indices, *rows.ambiguous])
    return Preview(
        list(sheet.cells),
        reader.list_numeric_columns(),
        [
            (sheet.get_row_number(index), [cells[index] for cells in sheet.cells.values()])
            for index in indices[:MAX_PREVIEW_ROWS]
        ],
        len(indices),
        tuple(grid.name for grid in grids if grid.name is not None),
        sheet.grid.name,
        sheet.header_row,
        tuple(sorted(rows.skipped)),
        tuple(sheet.list_hidden_row_notes(indices)),
        reader.describe_columns()[0],
        reader.suggest_options(),
    )


def _preview_document(data: object) -> Preview:
    document = validate_document(data)
    projects = document["projects"]
    columns = list_columns(iterate_choices(projects))
    rows = [
        [describe_value(cell) if isinstance(cell, list | dict) else cell for cell in cells]
        for cells in (map(project.get, columns) for project in projects[:MAX_PREVIEW_ROWS])
    ]
    return Preview(columns, list_amount_columns(document), list(enumerate(rows, 1)), len(projects))
