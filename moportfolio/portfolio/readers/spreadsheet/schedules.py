"""Converts a row's years, starts and duration into its amounts by period and its allowed starts."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import NamedTuple

from moportfolio.core.errors import InputError, Resolution, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.roles import create_data_resolution
from moportfolio.formats.tabular.sums import ROUNDING_TOLERANCE
from moportfolio.formats.values import MAX_DIGITS, Cell, Number, format_cell, is_number
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.roles import ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import parse_length
from moportfolio.portfolio.schema.document import Document

MAX_DURATION = 1_000
SPREAD_DECIMALS = 3  # beyond those of the amount that is spread


class PeriodAmounts(dict[int, Number]):
    """One project's amounts in a column, by period index. Earlier periods have negative ones."""


class TypedSchedule(NamedTuple):
    start_index: int
    has_latest_start: bool  # typed, so that --slip may not extend it


def spread_amount(total: Number, weights: Sequence[Number | Fraction]) -> list[Number]:
    """Divide `total` in proportion to `weights`, into decimals that sum to it exactly."""
    decimals = max(0, -int(Decimal(total).as_tuple().exponent)) + SPREAD_DECIMALS
    scale = Fraction(total) * 10**decimals / sum(map(Fraction, weights))
    bounds = [round(scale * weight) for weight in accumulate(map(Fraction, weights), initial=0)]
    with localcontext(prec=4 * MAX_DIGITS):
        parts = [
            Decimal(end - start).scaleb(-decimals).normalize() for start, end in pairwise(bounds)
        ]
    return [int(part) if part == int(part) else part for part in parts]


def count_periods(cell: Cell, unit_months: Fraction | None, calendar: Calendar) -> Fraction:
    """Convert a duration or lag to periods. The cell's own unit overrides `unit_months`."""
    text = quote_text(format_cell(cell))
    if (length := parse_length(cell)) is None:
        raise InputError(f'{text} is not a length of time. Write one such as 2 or "18 months".')
    count, unit_months = length[0], length[1] or unit_months
    if unit_months is None and count.denominator > 1:
        raise InputError(f'{text} is not a whole number of periods. Add a unit, as in "1.5 years".')
    if unit_months is not None and calendar.month_count is None and unit_months != 12:
        raise InputError(f"the length of a period is unknown, so write {text} in periods.")
    count *= 1 if unit_months is None else unit_months / (calendar.month_count or 12)
    if abs(count) > MAX_DURATION:
        raise InputError(f"{text} is more than {MAX_DURATION:,} periods. Correct it.")
    return count


class ScheduleReader:
    """Reads the columns by period, and those with the roles of starts, ends and durations."""

    def __init__(self, roles: ColumnRoles, calendar: Calendar) -> None:
        self._roles, self._calendar, self._cost_column = roles, calendar, roles.cost_column
        self._totals = roles.list_roles("total")

    def convert_row(
        self, row: Document, columns: Sequence[str], current_column: str | None
    ) -> TypedSchedule:
        """Replace a row's cells by period with lists and `starts`.

        The cells of `columns` have been parsed: they are numbers, `PeriodAmounts`, or absent.
        """
        pairs = ((column, self.pop_amounts(row, column)) for column in columns)
        profiles = {column: amounts for column, amounts in pairs if amounts is not None}
        nonzero = [
            index for cells in profiles.values() for index in cells if cells[index] and index >= 0
        ]
        start = self._pop_index(row, "start", is_earlier_allowed=bool(nonzero))
        if nonzero and start is not None and start > min(nonzero):
            raise self._create_error(
                "start",
                f"the project starts in {self._calendar.labels[start]}, but has amounts before "
                "that. Move them, or clear the cell.",
            )
        start = min(nonzero, default=None) if start is None else start
        start, duration = self._pop_duration(row, start, has_years=bool(nonzero))
        if start is None and (cell := row.get(current_column or "")) is not None:
            start = self._calendar.find_plan_index(cell)
        length = math.ceil(duration or max(nonzero, default=start or 0) + 1 - (start or 0))
        starts, has_latest_start = self._pop_starts(row, start, length)
        start = starts[0] if start is None else start
        if starts != [0]:
            row["starts"] = [self._calendar.labels[index] for index in starts]
        for column, amounts in profiles.items():
            self._store_profile(row, column, amounts, start)
        if duration is not None:
            row["duration"] = math.ceil(duration)
        cost = row.get(self._cost_column)
        if duration and duration > 1 and not any(profiles.get(self._cost_column, {}).values()):
            weights = [min(duration - offset, Fraction(1)) for offset in range(length)]
            if is_number(cost):
                row[self._cost_column] = spread_amount(cost, weights)
        elif self._cost_column != "cost" and isinstance(cost, list):
            row.setdefault("duration", len(cost))  # `after` otherwise looks for "cost"
        return TypedSchedule(start, has_latest_start)

    def pop_amounts(self, row: Document, column: str) -> PeriodAmounts | None:
        if isinstance(row.get(column), PeriodAmounts):
            return PeriodAmounts(row.pop(column))
        if column not in self._roles.year_groups:
            return None
        amounts = PeriodAmounts()
        for heading, indices in self._roles.year_groups[column].items():
            if (amount := row.pop(heading, None)) is not None:
                parts = spread_amount(amount, [1] * len(indices)) if indices[1:] else [amount]
                for index, part in zip(indices, parts, strict=True):
                    amounts[index] = amounts[index] + part if index in amounts else part
        return amounts

    def _store_profile(
        self, row: Document, column: str, amounts: PeriodAmounts, start: int
    ) -> None:
        if not any(amounts.values()) or isinstance(row.get(column), dict):
            row.setdefault(column, 0)
            return
        end = max(index + 1 for index, amount in amounts.items() if amount)
        profile = [amounts.get(index, 0) for index in range(start, end)]
        totals = [heading for heading, role in self._totals if role.column == column]
        for heading in (column, *totals):
            # A total may leave out what was spent before the first period.
            sums = sum(amounts.values()), sum(profile)
            total = row.get(heading)
            if is_number(total) and not any(_is_rounded_sum(total, x, amounts) for x in sums):
                raise InputError(
                    f"column {quote_text(heading)} has {format_cell(total)}, but its years sum to "
                    f"{format_cell(sums[0])}. Correct one, or clear the total.",
                    [create_data_resolution(heading)] * (heading != column),
                )
        row[column] = profile or 0

    def _pop_duration(
        self, row: Document, start: int | None, has_years: bool
    ) -> tuple[int | None, Fraction | None]:
        """Return the start and the duration, either of which the row's end may supply."""
        heading, duration = self._roles.get_heading("duration") or "", None
        if not is_placeholder(cell := row.pop(heading, None)):
            with prefix_error_location(f"column {quote_text(heading)}"):
                unit_months = self._roles.by_heading[heading].unit_months
                if (duration := count_periods(cell, unit_months, self._calendar)) < 0:
                    raise InputError(f"a duration is at least 0, got {format_cell(cell)}.")
        end = self._pop_index(row, "end", is_later_allowed=True, is_earlier_allowed=has_years)
        if end is None:
            return start, duration
        if start is None and duration is not None:
            start = end + 1 - max(math.ceil(duration), 1)
        if start is None or not 0 <= start <= end:
            raise self._create_error(
                "end",
                "the project has no start in the periods before its end. Write its start or "
                'duration, or give the column the role "latest end".',
            )
        # Two dates a year apart touch two years.
        if duration is not None and not 0 <= end + 1 - start - math.ceil(duration) <= 1:
            raise self._create_error(
                "end",
                f"from its start to its end the project lasts {end + 1 - start} periods, but its "
                f"duration is {math.ceil(duration)}. Correct one.",
            )
        return start, Fraction(end + 1 - start) if duration is None else duration

    def _pop_starts(
        self, row: Document, typed_start: int | None, length: int
    ) -> tuple[list[int], bool]:
        """Return the allowed starts, and whether the last of them was typed."""
        labels, last_index = self._calendar.labels, len(self._calendar) - 1
        earliest, latest = (
            self._pop_index(row, f"{side} start") for side in ("earliest", "latest")
        )
        if (deadline := self._pop_index(row, "latest end", is_later_allowed=True)) is not None:
            if deadline + 1 < length:
                raise self._create_error("latest end", "the project cannot end by then. Move it.")
            latest = min(deadline + 1 - length, last_index if latest is None else latest)
        if not is_placeholder(cell := row.pop(self._roles.get_heading("starts") or "", None)):
            parts = filter(str.strip, re.split(r"[,;\n]| or ", format_cell(cell)))
            if indices := {index for part in parts for index in self._find_indices(part, "starts")}:
                return sorted(indices), True
        has_latest_start = latest is not None
        # A blank bound keeps the project from moving in that direction.
        if earliest is None:
            earliest = min(typed_start or 0, len(labels) if latest is None else latest)
        if latest is None:
            latest = max(typed_start or 0, earliest)
        if max(latest, typed_start or 0) > last_index:
            raise InputError(
                f"its first amount comes after the last period, {labels[-1]}.",
                [
                    Resolution("Extend the periods", {"periods": None}),
                    Resolution("Leave the row out", {"skip_rows": None}),
                ],
            )
        if earliest > latest:
            raise InputError(
                f"the earliest start, {labels[earliest]}, is after the latest, {labels[latest]}. "
                "Swap them."
            )
        return list(range(earliest, latest + 1)), has_latest_start

    def _pop_index(
        self,
        row: Document,
        kind: str,
        is_earlier_allowed: bool = False,
        is_later_allowed: bool = False,
    ) -> int | None:
        """Return the period in a row's cell; None if it is blank, or earlier and allowed to be."""
        cell = row.pop(self._roles.get_heading(kind) or "", None)
        if is_placeholder(cell):
            return None
        index = self._calendar.find_index(cell)
        if index is not None and index < 0 and is_earlier_allowed:
            return None
        if index is not None and 0 <= index < (
            MAX_DURATION if is_later_allowed else len(self._calendar)
        ):
            return index
        raise self._create_outside_error(cell, kind)

    def _find_indices(self, cell: Cell, kind: str) -> range:
        indices = self._calendar.find_indices(cell)
        if not indices or indices.start < 0 or indices.start >= len(self._calendar):
            raise self._create_outside_error(cell, kind)
        return range(indices.start, min(indices.stop, len(self._calendar)))

    def _create_outside_error(self, cell: Cell, kind: str) -> InputError:
        relation = "not one of" if self._calendar.find_index(cell) is None else "outside"
        return self._create_error(
            kind,
            f"{quote_text(format_cell(cell).strip())} is {relation} the periods, "
            f"{self._calendar.format_range()}. Write one of them, or extend the periods.",
        )

    def _create_error(self, kind: str, error_message: str) -> InputError:
        heading = self._roles.get_heading(kind) or kind
        return InputError(f"column {quote_text(heading)}: {error_message}")


def _is_rounded_sum(total: Number, expected: Number, amounts: PeriodAmounts) -> bool:
    """Allow for a total of unrounded figures: each decimal may be off by half its last digit."""
    exponents = [
        int(x.as_tuple().exponent) for x in (total, *amounts.values()) if isinstance(x, Decimal)
    ]
    margin = sum(10.0**exponent / 2 for exponent in exponents if exponent < 0)
    return math.isclose(total, expected, rel_tol=ROUNDING_TOLERANCE, abs_tol=margin)
