"""Converts the columns whose amounts follow the calendar, and not their project."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.roles import ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import find_time_unit
from moportfolio.portfolio.readers.spreadsheet.schedules import (
    PeriodAmounts,
    ScheduleReader,
    count_periods,
)
from moportfolio.portfolio.readers.timing import MOVES, Timing, count_duration, parse_timing
from moportfolio.portfolio.schema.document import Document


class TimedColumns:
    """The timing of each column, from --timing and from columns such as "upkeep timing".

    Args:
        roles: The roles of the sheet's columns.
        calendar: The plan's periods.
        columns: The names that can be summed.
        texts: The values of --timing.
    """

    def __init__(
        self, roles: ColumnRoles, calendar: Calendar, columns: Sequence[str], texts: Sequence[str]
    ) -> None:
        self._roles, self._calendar = roles, calendar
        self._row_headings = {role.column: heading for heading, role in roles.list_roles("timing")}
        self.by_column = dict.fromkeys(self._row_headings, Timing(MOVES))
        self.has_dropped_years = False
        year_columns = {heading: role.column for heading, role in roles.list_roles("amount")}
        for text in texts:
            name, _, phrase = text.rpartition("=")
            heading = find_column(name.strip() or text, [*columns, *year_columns], "--timing")
            with prefix_error_location(f"the timing of {quote_text(heading)}"):
                timing = parse_timing(phrase)
            if isinstance(timing.life, str):
                timing = timing._replace(
                    life=find_column(timing.life.strip('"'), columns, "--timing")
                )
            self.by_column[year_columns.get(heading, heading)] = timing

    def list_life_columns(self) -> list[str]:
        return [x.life for x in self.by_column.values() if isinstance(x.life, str)]

    def list_baseline_columns(self) -> list[str]:
        """Return the columns that hold the cost of doing nothing in every row."""
        return [column for column, x in self.by_column.items() if x.key == "until_start"]

    def read_timings(self, row: Document) -> dict[str, Timing]:
        """Return the timing of each column that follows the calendar in `row`."""
        timings = dict(self.by_column)
        for column, heading in self._row_headings.items():
            if not is_placeholder(cell := row.pop(heading, None)):
                with prefix_error_location(f"column {quote_text(heading)}"):
                    timings[column] = parse_timing(format_cell(cell))
        return {column: timing for column, timing in timings.items() if timing.key}

    def pop_amounts(self, row: Document, column: str, schedules: ScheduleReader) -> Any:
        """Remove a column's cells from `row`, and return its number or its list by period."""
        amounts, value = schedules.pop_amounts(row, column), row.pop(column, None)
        if not amounts or isinstance(value, dict):
            return value
        indices = range(len(self._calendar))
        self.has_dropped_years |= any(amounts[index] for index in amounts if index not in indices)
        entries = [amounts.get(index, 0) for index in indices]
        return [list(x.values()) if isinstance(x, PeriodAmounts) else x for x in entries]

    def wrap_amounts(self, row: Document, timings: Mapping[str, Timing]) -> None:
        """Replace numbers and lists by calendar amounts, also inside estimates and scenarios."""
        is_cost_timed = self._roles.cost_column in timings
        duration = count_duration(row, "" if is_cost_timed else self._roles.cost_column)
        for column, timing in timings.items():
            life = self._read_life(row, timing)
            for container, key in _iterate_points(row, column):
                if isinstance(container[key], list) or not timing.needs_years:
                    container[key] = timing.build_amount(container[key], duration, life)
                elif container[key]:
                    label = self._calendar.labels[0] if self._calendar else 2027
                    raise InputError(
                        f"column {quote_text(column)} falls in {quote_text(timing.phrase)}, but "
                        "has "
                        "one number. Give it a column for each year, as "
                        f"{quote_text(f'{column} {label}')}."
                    )

    def _read_life(self, row: Document, timing: Timing) -> int | None:
        if not isinstance(timing.life, str):
            return timing.life
        if is_placeholder(cell := row.get(timing.life)):
            return None
        with prefix_error_location(f"column {quote_text(timing.life)}"):
            return math.ceil(count_periods(cell, find_time_unit(timing.life), self._calendar))


def _iterate_points(row: Document, column: str) -> Iterator[tuple[Any, Any]]:
    """Yield the container and key of each number or list in a row's amount."""
    value = row.get(column)
    if not isinstance(value, dict):
        yield from [(row, column)] * (value is not None)
    elif "scenarios" in value:
        row[column] = value = {"scenarios": list(value["scenarios"])}  # Options may share them.
        yield from ((value["scenarios"], index) for index in range(len(value["scenarios"])))
    else:
        yield from ((value, key) for key in ("low", "likely", "high") if key in value)
