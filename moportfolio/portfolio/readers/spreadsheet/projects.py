"""The sheet of projects: its columns, its rows, and the numbers in them."""

from collections.abc import Iterable, Sequence
from itertools import compress

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.core.text import format_truncated_list
from moportfolio.formats.tabular.alignment import validate_alignment
from moportfolio.formats.tabular.header import (
    find_header,
    name_columns,
    validate_column_count,
    validate_orientation,
)
from moportfolio.formats.tabular.names import find_column, match_columns
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.rows import (
    AmbiguousRowsError,
    RowClassification,
    RowClassifier,
    RowLayout,
    format_excerpt,
    format_row_ranges,
)
from moportfolio.formats.tabular.spans import fill_merged_cells, join_header_rows
from moportfolio.formats.tabular.table import Skipped, count_filled, validate_cell_count
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.selection import FILTERED, filter_projects
from moportfolio.portfolio.readers.spreadsheet.ids import (
    append_subproject_names,
    create_distinct_ids,
    infer_id_column,
    infer_label_column,
)
from moportfolio.portfolio.readers.spreadsheet.project_options import (
    fill_ids,
    inherit_project_values,
)
from moportfolio.portfolio.readers.spreadsheet.roles import RULE_ROLES, ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.sheet_numbers import SheetNumbers
from moportfolio.portfolio.readers.spreadsheet.sheet_set import SheetSet
from moportfolio.portfolio.schema.defaults import DEFAULT_OBJECTIVES
from moportfolio.portfolio.schema.document import Document

MAX_ROWS = 100_000
MAX_LISTED_RANGES = 40

_SAMPLE_CELLS = 300


class ProjectSheet:
    """A grid with one project, or one option of a project, in each row.

    In a workbook with the layout of `convert`, text stays text. In a file with nothing but
    projects and no objectives, "PROFIT (k€)" is renamed to "profit", and so on.
    """

    def __init__(self, sheets: SheetSet) -> None:
        grid, options, expected_names = sheets.project_grid, sheets.options, sheets.expected_names
        is_literal = grid.name == "projects" and bool(sheets.get_grids("settings"))
        self.grid, self._options, self._is_literal = grid, options, is_literal
        self._kept_ids = sheets.settings.project_ids
        if not grid.is_converted:
            validate_orientation(grid, expected_names)
        header_index = 0 if grid.is_converted else find_header(grid, expected_names)
        validate_column_count(max(map(count_filled, grid.rows[header_index : header_index + 2])))
        self._header = grid.rows[0]
        if not grid.is_converted:
            self._header, header_index = join_header_rows(grid, header_index)
        self.header_row = header_index + 1
        rows = self._get_body_rows()
        self.column_indices = name_columns(self._header, rows, is_literal)
        if sheets.has_only_projects and not options.list_objectives():
            self.column_indices = _apply_default_names(self.column_indices)
        width = max(self.column_indices.values()) + 1
        validate_cell_count(width * len(rows))
        self._rows = [row[:width] + [None] * (width - len(row)) for row in rows]
        self._merged_copies = fill_merged_cells(grid, self._rows, self.header_row)
        self._apply_overrides()
        self.cells = {
            name: [row[index] for row in self._rows] for name, index in self.column_indices.items()
        }
        self.roles = roles = ColumnRoles(self.cells, options, sheets.calendar, sheets.is_mentioned)
        self.option_column, self._period_column = map(roles.get_heading, ("option", "period"))
        has_shared_ids = self.option_column or self._period_column
        self._id_column = roles.get_key_column() if has_shared_ids else roles.get_heading("id")
        self.rule_columns = [heading for heading, _ in roles.list_roles(*RULE_ROLES, "lag")]
        self.tag_columns = [find_column(name, self.cells, "--tags") for name in options.tags]
        self.numeric_columns = [
            name for name in self.cells if name not in self.tag_columns and self._is_numeric(name)
        ]
        texts = set(roles.list_unassigned()) - {*self.numeric_columns, *self.tag_columns}
        has_names = is_literal or roles.get_heading("name") or "name" in self.cells
        # It has no role, so that it does not affect the ids or which rows are projects.
        self.label_column = (
            None if has_names else infer_label_column([x for x in self.cells if x in texts])
        )
        self.numbers = SheetNumbers(
            grid, self.header_row, self.column_indices, self.cells, self.numeric_columns
        )
        self._project_indices: list[int] = []
        self.id_column = self._id_column  # or the one that `read_projects` infers

    def get_row_number(self, index: int) -> int:
        return self.header_row + 1 + index

    def list_columns(self) -> list[str]:
        """Return the keys that the projects will have."""
        return list(self._rename_columns({name: [] for name in self.cells}, [], self._id_column))

    def _get_body_rows(self) -> list[list[Cell]]:
        rows = self.grid.rows[self.header_row :]
        while rows and not count_filled(rows[-1]):
            rows.pop()
        if not rows:
            raise InputError(
                f"row {self.header_row} is the last, so there are no projects. Write a header "
                "row, then one project to a row."
            )
        if len(rows) > MAX_ROWS:
            raise InputError(f"there are more than {MAX_ROWS:,} rows. Use fewer projects.")
        return rows

    def _apply_overrides(self) -> None:
        for row_number, name, text in self._options.parse_cell_overrides():
            self._validate_row_number(row_number, "--cell")
            column_index = self.column_indices[find_column(name, self.column_indices, "--cell")]
            self._rows[row_number - self.get_row_number(0)][column_index] = text or None

    def _validate_row_number(self, row_number: int, option: str) -> None:
        first, last = self.get_row_number(0), self.get_row_number(len(self._rows) - 1)
        if not first <= row_number <= last:
            raise InputError(
                f"{option}: row {row_number} is not under the header. The rows are {first} to "
                f"{last}."
            )

    def _is_numeric(self, name: str) -> bool:
        if name in (self._id_column, self.option_column, self._period_column, *self.rule_columns):
            return False
        cells = [cell for cell in self.cells[name] if cell is not None]
        sample = cells[:: len(cells) // _SAMPLE_CELLS + 1]
        return 2 * sum(read_cell(cell) is not None for cell in sample) >= max(len(sample), 1)

    def classify_rows(self, summed_columns: Sequence[str]) -> RowClassification:
        """Find the rows that are projects. `summed_columns` are headings that need numbers."""
        for name in summed_columns:
            # An amount that rows share is not that of each, so it is reported as missing.
            for index in self._merged_copies.get(self.column_indices[name], ()):
                self._rows[index][self.column_indices[name]] = self.cells[name][index] = None
                self.numbers.clear_cell(name, index)
        self.numbers.set_number_format(summed_columns, self._options.decimal)
        if self.grid.is_converted and not self._options.skip_rows:
            return RowClassification(list(range(len(self._rows))))
        keep_rows, skip_rows = map(self._options.parse_row_numbers, ("keep_rows", "skip_rows"))
        skip_rows -= set(range(self.header_row))  # titles
        for index, cell in enumerate(self.cells.get("id", ()) if self._kept_ids else ()):
            if format_cell(cell) in self._kept_ids:
                keep_rows |= {self.get_row_number(index)} - skip_rows
        for option, numbers in (("--keep-rows", keep_rows), ("--skip-rows", skip_rows)):
            for number in (min(numbers), max(numbers)) if numbers else ():
                self._validate_row_number(number, option)
        if common := keep_rows & skip_rows:
            raise InputError(
                f"row {min(common)} is in --keep-rows and --skip-rows. Keep it in one."
            )
        numeric = self.numeric_columns
        width, name_column = len(self._rows[0]), self.roles.get_heading("name") or ""
        used = {self._id_column, name_column, *summed_columns}
        used_indices = {index for name, index in self.column_indices.items() if name in used} | {0}
        layout = RowLayout(
            header=self._header[:width] + [None] * (width - len(self._header)),
            first_row_number=self.get_row_number(0),
            amounts=self.numbers.build_matrix(),
            numeric_indices=[self.column_indices[name] for name in numeric],
            summed_indices=[
                self.column_indices[name]
                for name in [name for name in summed_columns if name in numeric] or numeric
            ],
            id_index=self.column_indices.get(self._id_column or ""),
            name_index=None if name_column in numeric else self.column_indices.get(name_column),
            option_index=self.column_indices.get(self.option_column or ""),
            requires_id=self._options.id is not None
            and not (self.option_column or self._period_column),
            struck_rows={
                row + 1 for row, column in self.grid.struck_cells if column in used_indices
            },
            keep_rows=keep_rows,
            skip_rows=skip_rows,
            skips_incomplete=self._options.skip_incomplete and bool(summed_columns),
        )
        return RowClassifier(self._rows, layout).classify_rows()

    def list_hidden_row_notes(self, indices: Iterable[int]) -> list[str]:
        numbers = map(self.get_row_number, indices)
        ranges = format_row_ranges(
            [number for number in numbers if number - 1 in self.grid.hidden_rows]
        )
        if not ranges:
            return []
        return [
            f"Hidden rows, read as projects: {format_truncated_list(ranges, MAX_LISTED_RANGES)}; "
            "--skip-rows leaves them out."
        ]

    def read_projects(self, context: ParseContext, summed_columns: Sequence[str]) -> None:
        """Put one record for each selected row into `context`. Summed cells are parsed later."""
        rows = self.classify_rows(summed_columns)
        context.number_format, indices = self.numbers.number_format, rows.project_indices
        exempt_columns = [
            self._id_column,
            self._options.current,
            *self.rule_columns,
            *self.tag_columns,
            *summed_columns,
        ]
        validate_alignment(
            self.grid,
            self._header,
            list(map(self.get_row_number, indices)),
            {index for name, index in self.column_indices.items() if name in exempt_columns},
            self._options.parse_row_numbers("keep_rows"),
        )
        if rows.ambiguous:
            raise AmbiguousRowsError(rows.ambiguous, self._rows, self.get_row_number(0))
        if not indices:
            raise InputError(
                f"no row under the header in row {self.header_row} is a project. "
                "Write one project to a row, with its amounts."
            )
        self._project_indices = indices
        columns = {
            name: self.numbers.convert_column(name, indices, self._is_literal)
            for name in self.cells
        }
        mask = [True] * len(indices)
        if conditions := self._options.parse_conditions():
            scope = ParseContext(
                {},
                list(columns),
                number_format=self.numbers.number_format,
                notes=context.notes,
                literal_columns=context.literal_columns,
            )
            records = _build_records(columns)
            if self.option_column or self._period_column:
                records = inherit_project_values(records, self._list_shared_ids())
            mask = filter_projects(conditions, records, scope)
        selected_indices = self.numbers.selected_indices = list(compress(indices, mask))
        ids, id_column = self._create_ids(context, mask)
        self.id_column = id_column
        columns = {name: list(compress(cells, mask)) for name, cells in columns.items()}
        context.document["projects"] = _build_records(self._rename_columns(columns, ids, id_column))
        context.row_numbers = list(map(self.get_row_number, selected_indices))
        context.notes += self.list_hidden_row_notes(selected_indices)
        context.skipped += rows.skipped + [
            Skipped(self.get_row_number(index), FILTERED, format_excerpt(self._rows[index]))
            for index, is_selected in zip(indices, mask, strict=True)
            if not is_selected
        ]

    def select_project_cells(self) -> dict[str, list[Cell]]:
        """Return each column's cells in the rows that `read_projects` has selected."""
        indices = self.numbers.selected_indices
        return {name: [cells[index] for index in indices] for name, cells in self.cells.items()}

    def _list_shared_ids(self) -> list[str]:
        id_cells, qualifiers = (
            [self.cells[name or ""][index] for index in self._project_indices]
            for name in (self._id_column, self._period_column or self.option_column)
        )
        return fill_ids(id_cells, qualifiers, list(map(self.get_row_number, self._project_indices)))

    def _create_ids(self, context: ParseContext, mask: list[bool]) -> tuple[list[str], str | None]:
        """Return the ids of the selected rows and their column, and record the omitted ids."""
        column = self._id_column
        if column is None:
            candidates = {
                name: [cells[index] for index in self._project_indices]
                for name, cells in self.cells.items()
                if name not in self.rule_columns
            }
            numeric = {name: candidates.pop(name) for name in self.numeric_columns}
            column = infer_id_column(candidates, numeric)
            context.notes.append(
                "No column tells the projects apart, so they are numbered; --id names one."
                if column is None
                else f"The ids are from column {quote_text(column)}; --id names another."
            )
        cells: list[Cell] = list(range(1, len(mask) + 1))
        if column is not None:
            cells = [self.cells[column][index] for index in self._project_indices]
        if not (self.option_column or self._period_column):
            ids = create_distinct_ids(list(compress(cells, mask)), context.notes, column or "")
        else:
            cells = list(self._list_shared_ids())
            ids = list(map(str, compress(cells, mask)))
        if not all(mask):
            pairs = zip(cells, mask, strict=True)
            context.partly_omitted_ids |= {format_cell(x) for x, is_kept in pairs if not is_kept}
            context.omitted_ids |= {format_cell(cell) for cell in cells if cell is not None} - set(
                ids
            )
        return ids, column

    def _rename_columns(
        self, columns: dict[str, list[Cell]], ids: list[str], id_column: str | None
    ) -> dict[str, list[Cell]]:
        """Put "id" and "name" first, and keep the columns that they come from."""
        result: dict[str, list[Cell]] = {"id": list(ids)}
        name_column = self.roles.get_heading("name")
        if name_column and self._is_literal and not self.roles.by_heading[name_column].is_declared:
            name_column = None
        if name_column is not None and (name_column != id_column or name_column == "name"):
            result["name"] = columns[name_column]
            if self._options.periods is not None:
                result["name"] = append_subproject_names(result["name"], columns)
        if self.label_column not in (None, id_column):
            result["name"] = columns[self.label_column or ""]
        for name, cells in columns.items():
            if normalize_text(name) == "id" and name == id_column:
                continue
            if name == "id" or (name == "name" != name_column and "name" in result):
                result[f"{name} (original)"] = cells
            elif name != name_column or normalize_text(name) != "name" or "name" not in result:
                result[name] = cells
        return result


def _build_records(columns: dict[str, list[Cell]]) -> list[Document]:
    return [
        {name: cell for name, cell in zip(columns, row, strict=True) if cell is not None}
        for row in zip(*columns.values(), strict=True)
    ]


def _apply_default_names(indices: dict[str, int]) -> dict[str, int]:
    for default in (*DEFAULT_OBJECTIVES, "cost"):
        if len(matches := match_columns(default, indices)) == 1:
            indices = {default if name in matches else name: i for name, i in indices.items()}
    return indices
