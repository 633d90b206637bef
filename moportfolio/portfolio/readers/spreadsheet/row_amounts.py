"""Converts the cells of each row into the amounts of the JSON format."""

from collections.abc import Collection, Sequence

from moportfolio.core.errors import InputError, Resolution, quote_text
from moportfolio.formats.tabular.flags import is_blank, is_placeholder
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.values import Cell, Number, format_cell, is_number
from moportfolio.portfolio.readers.amounts import MissingCells
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.expressions import parse_profile
from moportfolio.portfolio.readers.objectives import ObjectiveResolver
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.estimates import NUMERIC_PARTS, EstimateLayout
from moportfolio.portfolio.readers.spreadsheet.project_options import copy_to_blank_options
from moportfolio.portfolio.readers.spreadsheet.projects import ProjectSheet
from moportfolio.portfolio.readers.spreadsheet.schedules import PeriodAmounts, ScheduleReader
from moportfolio.portfolio.readers.spreadsheet.timed_columns import TimedColumns
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.document import Document


def _is_empty_year(cell: Cell) -> bool:
    return is_blank(cell) or cell == "NULL"


class AmountLayout:
    """Which headings hold each summed column: itself, its years, and the parts of its estimate."""

    def __init__(self, sheet: ProjectSheet, calendar: Calendar, options: InputOptions) -> None:
        self._sheet, self._calendar, self._options = sheet, calendar, options
        self._roles, self._groups = sheet.roles, sheet.roles.year_groups
        self.estimates = EstimateLayout(sheet.roles, sheet.cells)
        # Each heading of one period, with its column and period index.
        self.period_headings = {
            heading: (role.column, role.indices.start)
            for heading, role in sheet.roles.list_roles("amount")
        }
        names = [name for name in sheet.list_columns() if name not in self.period_headings]
        self.columns = list(dict.fromkeys([*names, *self._groups, *self.estimates.parts]))
        self.timed = TimedColumns(sheet.roles, calendar, self.columns, options.timing)
        self.uncertain_columns: list[str] = []
        self._required: list[str] = []  # columns that need an amount in every row
        self._optional: list[str] = []

    @property
    def parsed_columns(self) -> list[str]:
        return [*self._required, *self._optional]

    def select_columns(
        self, resolver: ObjectiveResolver, document: Document, has_gates: bool
    ) -> None:
        """Choose the uncertain columns, and those whose cells are parsed as numbers."""
        self._select_uncertain_columns(resolver, document, has_gates)
        summed = resolver.list_summed_columns()
        self._required = list(dict.fromkeys([*summed, *self.uncertain_columns]))
        optional = [
            heading
            for column in self.uncertain_columns
            for part, heading in self.estimates.parts.get(column, {}).items()
            if part in NUMERIC_PARTS
        ]
        if self._calendar and self._roles.cost_column in self.columns:
            optional.append(self._roles.cost_column)
        optional += self.timed.by_column
        self._optional = [name for name in dict.fromkeys(optional) if name not in self._required]
        for column in self._required:
            if not self.list_headings([column]) and column not in self.uncertain_columns:
                raise InputError(
                    f"{quote_text(column)} is given only as an estimate.",
                    [Resolution("Use its estimates", {"uncertain": [column]})],
                )

    def _select_uncertain_columns(
        self, resolver: ObjectiveResolver, document: Document, has_gates: bool
    ) -> None:
        """Unless the user names them, a tail, confidence or stage gate uses every estimate."""
        metrics, estimates = document.get("metrics", {}), self.estimates
        tails = [name for name, metric in metrics.items() if "tail" in metric]
        declared = [
            find_column(name, self.columns, "--uncertain") for name in self._options.uncertain
        ]
        # Failure removes what a project yields, and not what it costs.
        signs = {
            name: 1 if sense == "max" else -1
            for name, sense in document.get("objectives", {}).items()
        }
        signs |= {name: 1 if metrics[name]["tail"]["side"] == "low" else -1 for name in tails}
        gains = {
            column
            for name, sign in (signs or {"profit": 1}).items()
            for column, coefficient in resolver.metrics.expand_metric(name).items()
            if sign * coefficient > 0 and column != resolver.cost_column
        }
        has_confidence = any(limit.confidence is not None for limit in resolver.limits)
        is_uncertain = tails or has_confidence or has_gates
        candidates = declared or (resolver.list_summed_columns() if is_uncertain else [])
        for column in candidates:
            estimates.add_range_cells(column)
            is_explicit = column in declared and column not in estimates.parts
            if column in gains or (is_explicit and column != resolver.cost_column):
                estimates.add_probability(column)
        self.uncertain_columns = [
            name for name in dict.fromkeys(candidates) if name in estimates.parts
        ]
        for column in declared:
            if column not in estimates.parts:
                raise InputError(
                    f"--uncertain: {quote_text(column)} has no estimates. Add the columns "
                    f"{quote_text(column + ' low')} and {quote_text(column + ' high')}, or "
                    '"probability".',
                    [Resolution("Name such columns", {"role": None})],
                )

    def list_headings(self, columns: Sequence[str]) -> list[str]:
        names = (name for column in columns for name in (column, *self._groups.get(column, ())))
        return [name for name in names if name in self._sheet.cells]

    def list_summed_headings(self) -> list[str]:
        likely = [self.estimates.parts[name].get("likely", name) for name in self.uncertain_columns]
        return self.list_headings(list(dict.fromkeys([*self._required, *likely])))

    def get_unit(self, column: str) -> str:
        units = map(self._sheet.numbers.get_unit, self.list_headings([column]))
        return next(filter(None, units), "")

    def parse_cells(self, context: ParseContext, scores: dict[str, dict[Cell, Number]]) -> None:
        """Put numbers into the rows. A cell without one keeps its text, unless it is a blank."""
        is_long = self._roles.get_heading("period") is not None
        for column in dict.fromkeys([*self.parsed_columns, *scores]):
            for heading in self.list_headings([column]):
                values: Sequence[Number | None]
                if heading in scores:
                    values = [scores[heading].get(row.get(heading)) for row in context.projects]
                else:
                    values, error = self._sheet.numbers.parse_numbers(heading)
                    if error:
                        errors = context.truncation_errors
                        errors[column] = errors.get(column, 0) + error
                allows_blank = column not in self._required or column in self._groups
                # In a year, "n/a" may stand for an amount that is not known yet.
                is_absent = is_placeholder if heading == column and not is_long else _is_empty_year
                for row, value in zip(context.projects, values, strict=True):
                    cell = row.get(heading)
                    if allows_blank and is_absent(cell) and heading not in scores:
                        # A dash is 0 in a year, but no bound in a range or a probability.
                        row.pop(heading, None)
                        if cell is not None and value is not None and heading != column:
                            row[heading] = value
                    elif value is not None:
                        row[heading] = value
                    elif column in self.timed.by_column and ";" in format_cell(cell or ""):
                        # Under "by start year", a cell may list the amounts from that start on.
                        row[heading] = PeriodAmounts(enumerate(to_list(parse_profile(cell))))
                    elif cell is not None and column in self._required:
                        row[heading] = format_cell(cell)
        for heading, role in self._roles.list_roles("total"):
            if role.column in self.parsed_columns:
                self._use_totals(context, heading, role.column)
        self.estimates.parse_cells(context, self.uncertain_columns)
        if self._sheet.option_column:
            for column in self.timed.list_baseline_columns():
                copy_to_blank_options(context.projects, self.list_headings([column]))

    def _use_totals(self, context: ParseContext, heading: str, column: str) -> None:
        """A row whose years are all blank has its total as its amount."""
        headings = self.list_headings([column])
        rows = [
            row
            for row in context.projects
            if is_number(row.get(heading)) and all(row.get(key, 0) == 0 for key in headings)
        ]
        for row in rows:
            row[column] = row[heading]
        if count := sum(row[heading] != 0 for row in rows):
            context.notes.append(
                f"Projects with no years, but a total in {quote_text(heading)} ({count:,}), have "
                "it in the year in which they start."
            )

    def find_missing_cells(self, rows: Sequence[Document]) -> MissingCells:
        missing: MissingCells = {}
        for column in self.parsed_columns:
            headings = self.list_headings([column])
            for heading in headings:
                missing[heading] = [
                    index
                    for index, row in enumerate(rows)
                    if heading in row
                    and not (is_number(row[heading]) or isinstance(row[heading], dict))
                ]
            # Blank years are 0, but a project needs its cost in some form.
            is_grouped = column in self._groups and column != self._roles.cost_column
            if column in self._required and not is_grouped:
                likely = self.estimates.parts.get(column, {}).get("likely", column)
                sources = [column, *headings, *self.list_headings([likely])]
                absent = [index for index, row in enumerate(rows) if row.keys().isdisjoint(sources)]
                heading = (headings or [likely])[0]
                missing[heading] = sorted(missing.get(heading, []) + absent)
        return missing

    def convert_rows(
        self, context: ParseContext, current_column: str | None, percentiles: list[Number] | None
    ) -> None:
        """Replace year cells by lists, and the parts of each estimate by its distribution."""
        if not (self._calendar or self.uncertain_columns or self.timed.by_column):
            return
        columns, schedules = self.parsed_columns, ScheduleReader(self._roles, self._calendar)
        columns += self._list_unused_groups(context.projects, columns)
        for row, row_number in zip(context.projects, context.row_numbers, strict=True):
            try:
                timings = self.timed.read_timings(row)
                timed_amounts = self._pop_timed_amounts(row, timings, schedules)
                moving = [column for column in columns if column not in timed_amounts]
                if self._calendar:
                    self._convert_periods(context, schedules, row, moving, current_column)
                row |= {key: value for key, value in timed_amounts.items() if value is not None}
                self.estimates.convert_row(row, self.uncertain_columns, percentiles)
                for column in moving:
                    if isinstance(row.get(column), list) and len(row[column]) == 1:
                        row[column] = row[column][0]
                self.timed.wrap_amounts(row, timings)
            except InputError as error:
                separator = "," if str(error).startswith("column") else ":"
                raise InputError(
                    f"row {row_number}{separator} {error.cause}", error.resolutions
                ) from None

    def _pop_timed_amounts(
        self, row: Document, columns: Collection[str], schedules: ScheduleReader
    ) -> Document:
        """Remove and return the amounts of `columns`, and of the ends of their estimates."""
        amounts = {}
        for column in columns:
            parts = self.estimates.parts[column] if column in self.uncertain_columns else {}
            names = [parts[part] for part in ("low", "likely", "high") if part in parts]
            for name in dict.fromkeys([column, *names]):
                amounts[name] = self.timed.pop_amounts(row, name, schedules)
            if amounts[column] is None and column in self._groups:
                amounts[column] = 0
        return amounts

    def _convert_periods(
        self,
        context: ParseContext,
        schedules: ScheduleReader,
        row: Document,
        columns: list[str],
        current_column: str | None,
    ) -> None:
        # A blank end of a range means no range, while other blank years mean 0.
        blank_parts = [
            column
            for column in self._optional
            if column in columns
            and column in self._groups
            and row.keys().isdisjoint(self.list_headings([column]))
        ]
        start_index, has_latest_start = schedules.convert_row(row, columns, current_column)
        for column in blank_parts:
            row.pop(column, None)
        option = row.get(self._sheet.option_column or "")
        key = row["id"], None if option is None else format_cell(option)
        context.typed_starts[key] = start_index
        if has_latest_start:
            context.capped_choices.add(key)

    def _list_unused_groups(self, rows: Sequence[Document], used: Collection[str]) -> list[str]:
        """Return the other columns by year that are numeric and begin no earlier than the cost."""
        used_headings = {
            heading: index
            for heading, (name, index) in self.period_headings.items()
            if name in used and name not in self.timed.by_column
        }

        def is_convertible(row: Document, group: dict[str, range]) -> bool:
            start = min((index for key, index in used_headings.items() if row.get(key)), default=0)
            cells = ((row[key], indices.start) for key, indices in group.items() if key in row)
            return all(is_number(cell) and (index >= start or not cell) for cell, index in cells)

        return [
            column
            for column, group in self._groups.items()
            if column not in used
            and all(column not in row and is_convertible(row, group) for row in rows)
        ]
