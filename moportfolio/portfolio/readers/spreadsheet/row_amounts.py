"""Converts the cells of each row into the amounts of the JSON format."""

from collections.abc import Collection, Sequence

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.flags import is_blank, is_placeholder
from moportfolio.formats.values import Cell, Number, format_cell, is_number
from moportfolio.portfolio.readers.amounts import MissingCells
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.objectives import ObjectiveResolver
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.spreadsheet.estimates import NUMERIC_PARTS, EstimateLayout
from moportfolio.portfolio.readers.spreadsheet.periods import (
    PeriodLayout,
    reject_unknown_schedule_columns,
)
from moportfolio.portfolio.readers.spreadsheet.projects import ProjectSheet
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.names import find_column, match_columns


def _is_empty_year(cell: Cell) -> bool:
    return is_blank(cell) or cell == "NULL"


class AmountLayout:
    """Which headings hold each summed column: itself, its years, and the parts of its estimate."""

    def __init__(
        self, sheet: ProjectSheet, periods: list[int | str], options: InputOptions
    ) -> None:
        self._sheet, self._options = sheet, options
        headings = [name for name in sheet.list_columns() if name not in sheet.rule_columns]
        self.periods = PeriodLayout(headings, periods, options.cost, options.ignore)
        self._has_periods, self._period_labels = bool(periods), periods
        period_headings = self.periods.map_headings()
        names = [name for name in sheet.list_columns() if name not in period_headings]
        self.columns = list(dict.fromkeys([*names, *self.periods.groups]))
        self.estimates = EstimateLayout(
            [name for name in self.columns if name not in options.ignore]
        )
        self.columns += [name for name in self.estimates.parts if name not in self.columns]
        self.uncertain_columns: list[str] = []
        self._required: list[str] = []  # columns that need an amount in every row
        self._optional: list[str] = []

    def select_columns(self, resolver: ObjectiveResolver, document: Document) -> None:
        """Choose the uncertain columns, and those whose cells are parsed as numbers."""
        if self._has_periods and not self._sheet.grid.is_converted:
            self._validate_schedule_columns(resolver)
        self._select_uncertain_columns(resolver, document)
        summed = resolver.list_summed_columns()
        self._required = list(dict.fromkeys([*summed, *self.uncertain_columns]))
        self._optional = [
            heading
            for column in self.uncertain_columns
            for part, heading in self.estimates.parts.get(column, {}).items()
            if part in NUMERIC_PARTS
        ]
        if self._has_periods:
            schedule = [self.periods.cost_column, self.periods.schedule_columns.get("duration")]
            self._optional += [name for name in schedule if name in self.columns and name]
        self._optional = [
            name for name in dict.fromkeys(self._optional) if name not in self._required
        ]
        for column in self._required:
            if not self._list_headings([column]) and column not in self.uncertain_columns:
                raise InputError(
                    f"{quote_text(column)} is given only as an estimate. Add --uncertain "
                    f"{quote_text(column)}."
                )

    def _validate_schedule_columns(self, resolver: ObjectiveResolver) -> None:
        options, schedule = self._options, self.periods.schedule_columns
        known = [*options.ignore, options.current, *resolver.list_summed_columns()]
        known += [limit.for_each for limit in resolver.limits]
        known += [each.column for limit in resolver.limits for each in limit.conditions]
        known += [*(each.column for each in options.parse_conditions()), *schedule.values()]
        cells = self._sheet.cells
        used = {column for name in filter(None, known) for column in match_columns(name, cells)}
        reject_unknown_schedule_columns(
            {
                name: cells[name]
                for name in cells
                if name not in used | self._sheet.rule_columns.keys()
            },
            self._period_labels,
            bool(self.periods.groups) or not schedule.keys().isdisjoint({"start", "starts"}),
        )

    def _select_uncertain_columns(self, resolver: ObjectiveResolver, document: Document) -> None:
        """A tail declares every estimate in use, unless the user names the uncertain columns."""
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
            for column, coefficient in resolver.expand_metric(name).items()
            if sign * coefficient > 0 and column != resolver.cost_column
        }
        candidates = declared or (resolver.list_summed_columns() if tails else [])
        for column in candidates:
            is_explicit = column in declared and column not in estimates.parts
            is_gain = column in gains or (is_explicit and column != resolver.cost_column)
            if is_gain and not self._sheet.grid.is_converted:
                estimates.add_probability(column)
        self.uncertain_columns = [
            name for name in dict.fromkeys(candidates) if name in estimates.parts
        ]
        for column in declared:
            if column not in estimates.parts:
                raise InputError(
                    f"--uncertain: {quote_text(column)} has no estimates. Add the columns "
                    f"{quote_text(column + ' low')} and {quote_text(column + ' high')}, or "
                    '"probability".'
                )

    def _list_headings(self, columns: Sequence[str]) -> list[str]:
        names = (
            name
            for column in columns
            for name in (column, *self.periods.groups.get(column, {}).values())
        )
        return [name for name in names if name in self._sheet.cells]

    def list_summed_headings(self) -> list[str]:
        likely = [self.estimates.parts[name].get("likely", name) for name in self.uncertain_columns]
        return self._list_headings(list(dict.fromkeys([*self._required, *likely])))

    def get_unit(self, column: str) -> str:
        return next(
            filter(None, map(self._sheet.numbers.get_unit, self._list_headings([column]))), ""
        )

    def parse_cells(self, context: ParseContext, scores: dict[str, dict[Cell, Number]]) -> None:
        """Put numbers into the rows. A cell without one keeps its text, unless it is a blank."""
        columns = list(dict.fromkeys([*self._required, *self._optional, *scores]))
        for column in columns:
            for heading in self._list_headings([column]):
                values: Sequence[Number | None]
                if heading in scores:
                    values = [scores[heading].get(row.get(heading)) for row in context.projects]
                else:
                    values, error = self._sheet.numbers.parse_numbers(heading)
                    if error:
                        errors = context.truncation_errors
                        errors[column] = errors.get(column, 0) + error
                allows_blank = column not in self._required or column in self.periods.groups
                # In a year, "n/a" may stand for an amount that is not known yet.
                is_absent = is_placeholder if heading == column else _is_empty_year
                for row, value in zip(context.projects, values, strict=True):
                    cell = row.get(heading)
                    if allows_blank and is_absent(cell) and heading not in scores:
                        # A dash is 0 in a year, but no bound in a range or a probability.
                        row.pop(heading, None)
                        if cell is not None and value is not None and heading != column:
                            row[heading] = value
                    elif value is not None:
                        row[heading] = value
                    elif cell is not None and column in self._required:
                        row[heading] = format_cell(cell)

    def find_missing_cells(self, rows: Sequence[Document]) -> MissingCells:
        missing: MissingCells = {}
        for column in [*self._required, *self._optional]:
            headings = self._list_headings([column])
            for heading in headings:
                missing[heading] = [
                    index
                    for index, row in enumerate(rows)
                    if heading in row
                    and not (is_number(row[heading]) or isinstance(row[heading], dict))
                ]
            # Blank years are 0, but a project needs its cost in some form.
            is_grouped = column in self.periods.groups and column != self.periods.cost_column
            if column in self._required and not is_grouped:
                likely = self.estimates.parts.get(column, {}).get("likely", column)
                sources = [column, *headings, *self._list_headings([likely])]
                absent = [index for index, row in enumerate(rows) if row.keys().isdisjoint(sources)]
                heading = (headings or [likely])[0]
                missing[heading] = sorted(missing.get(heading, []) + absent)
        return missing

    def convert_rows(
        self, context: ParseContext, current_column: str | None, percentiles: list[Number] | None
    ) -> None:
        """Replace year cells by lists, and the parts of each estimate by its distribution."""
        if not self._has_periods and not self.uncertain_columns:
            return
        columns = [*self._required, *self._optional]
        columns += self._list_unused_groups(context.projects, columns)
        for row, row_number in zip(context.projects, context.row_numbers, strict=True):
            try:
                if self._has_periods:
                    self._convert_periods(context, row, columns, current_column)
                self.estimates.convert_row(row, self.uncertain_columns, percentiles)
                for column in self.periods.groups.keys() & row.keys():
                    if isinstance(row[column], list) and len(row[column]) == 1:
                        row[column] = row[column][0]
            except InputError as error:
                separator = "," if str(error).startswith("column") else ":"
                raise InputError(f"row {row_number}{separator} {error}") from None

    def _convert_periods(
        self, context: ParseContext, row: Document, columns: list[str], current_column: str | None
    ) -> None:
        # A blank end of a range means no range, while other blank years mean 0.
        blank_parts = [
            column
            for column in self._optional
            if column in self.periods.groups
            and row.keys().isdisjoint(self._list_headings([column]))
        ]
        start_index = self.periods.convert_row(row, columns, current_column)
        for column in blank_parts:
            row.pop(column, None)
        option = row.get(self._sheet.option_column or "")
        context.typed_starts[row["id"], None if option is None else format_cell(option)] = (
            start_index
        )

    def _list_unused_groups(self, rows: Sequence[Document], used: Collection[str]) -> list[str]:
        """Return the other columns by year that are numeric and begin no earlier than the cost."""
        groups, used_headings = self.periods.groups, dict[str, int]()
        for column in groups.keys() & set(used):
            used_headings |= {heading: index for index, heading in groups[column].items()}

        def is_convertible(row: Document, group: dict[int, str]) -> bool:
            start = min((index for key, index in used_headings.items() if row.get(key)), default=0)
            cells = {index: row[heading] for index, heading in group.items() if heading in row}
            return all(
                is_number(cell) and (index >= start or not cell) for index, cell in cells.items()
            )

        return [
            column
            for column, group in groups.items()
            if column not in used
            and all(column not in row and is_convertible(row, group) for row in rows)
        ]
