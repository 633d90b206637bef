"""The budgets sheet: a row for each yearly budget, and a column for each period."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise, zip_longest
from typing import NamedTuple

from moportfolio.core.errors import InputError, Resolution, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.labels import TotalLabel, find_total_labels
from moportfolio.formats.tabular.names import remove_unit
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.sums import ROUNDING_TOLERANCE
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.expressions import LimitRequest
from moportfolio.portfolio.readers.periods import Calendar, Notation, find_period, parse_period
from moportfolio.portfolio.readers.spreadsheet.limit_sheets import (
    SHARED_HEADINGS,
    find_filter_columns,
    read_shared_cells,
)
from moportfolio.portfolio.readers.spreadsheet.records import Record, RecordSheet
from moportfolio.portfolio.readers.spreadsheet.units import MoneyUnit, find_money_unit
from moportfolio.portfolio.readers.typed_amounts import NO_BOUND

_HEADINGS = SHARED_HEADINGS | {"fund": "name", "budget": "name"}
_MIN_UNIT_RATIO = 100  # between budgets and amounts, from which their units are in doubt


class ColumnScale(NamedTuple):
    """What the project sheet shows of a column's unit."""

    unit: MoneyUnit | None
    largest_amount: float


class PeriodSheet:
    """Named rows with an amount for each period. Periods down the first column are transposed.

    `headings` maps each heading that is no period to its key.
    """

    def __init__(self, grid: Grid, headings: Mapping[str, str]) -> None:
        name_keywords = {word for word, key in headings.items() if key in ("name", "id")}

        def is_header(words: set[str]) -> bool:
            is_named = not words.isdisjoint({*name_keywords, "column", "carryover", "available"})
            return is_named or _count_periods(list(words)) > 1

        grid = _transpose_grid(grid) or grid
        self._sheet = sheet = RecordSheet(grid, is_header, '"name", "column" and the years')
        self._is_converted = grid.is_converted
        known = set(map(normalize_keyword, headings))

        def is_known(index: int) -> bool:
            key = normalize_keyword(sheet.get_heading(index))
            return key in known or key.startswith("where") or sheet.is_remark(index)

        # A column of text before the periods names the rows, whatever its heading.
        first_index = min((record.get_first_index() for record in sheet), default=0)
        is_text = all(_is_text(record.get_cell(first_index)) for record in sheet)
        is_named = not name_keywords.isdisjoint(sheet.keywords)
        if is_text and not (
            is_named or is_known(first_index) or find_period(sheet.get_heading(first_index))
        ):
            sheet.rename_heading(first_index, "name")
        self._total_indices = [
            index
            for index, heading, _ in sheet.iterate_headings()
            if find_total_labels([heading], [0]) and not is_known(index)
        ]
        self._period_headings = {
            index: heading
            for index, heading, _ in sheet.iterate_headings()
            if not is_known(index) and index not in self._total_indices
        }

    def list_periods(self) -> list[str]:
        """Return the labels across the top, which must leave no year out."""
        labels = [_get_label(heading) for heading in self._period_headings.values()]
        years = sorted(int(label) for label in labels if label.isdigit() and parse_period(label))
        steps = {later - earlier for earlier, later in pairwise(years)}
        if (
            len(years) == len(labels)
            and max(steps, default=1) > 1
            and (len(steps) > 1 or 2 in steps)
        ):
            missing = next(year for year in range(years[0], years[-1]) if year not in years)
            raise InputError(
                f"{self._sheet.title}: there is no column for {missing}. Add it, with 0 for "
                'nothing or "none" for no cap.',
                [Resolution("List the periods", {"periods": None})],
            )
        return labels

    def _map_periods(self, calendar: Calendar) -> dict[int, int]:
        """Return the column index of each period index."""
        indices: dict[int, int] = {}
        for index, heading in self._period_headings.items():
            split = calendar.split_heading(heading, has_split_years=True)
            period_index = split.indices[0] if split and len(split.indices) == 1 else -1
            if (
                not 0 <= period_index < len(calendar)
                or indices.setdefault(period_index, index) != index
            ):
                raise InputError(
                    f"{self._sheet.format_location(self._sheet.header_row, index)}: "
                    f"{quote_text(heading)} is repeated, or is not one of the periods, "
                    f"{calendar.format_range()}. Correct the heading or the periods."
                )
        return indices

    def _convert_units(
        self,
        record: Record,
        request: LimitRequest,
        column_indices: list[int],
        bounds: list[Cell],
        get_scale: Callable[[str], ColumnScale],
        notes: list[str],
    ) -> list[Cell]:
        """Return `bounds` in the unit of the column that they cap."""
        column, converted = request.column or "", []
        target, largest_amount = get_scale(column)
        titles = [self._sheet.grid.name, *self._sheet.list_titles()]
        for index, bound in zip(column_indices, bounds, strict=True):
            unit = find_money_unit([self._sheet.get_heading(index), request.name, *titles])
            parsed = read_cell(bound)
            if parsed is None or parsed.unit == "%" or not (unit or target) or self._is_converted:
                converted.append(bound)
                continue
            amount, location = record.parse_number(index), record.format_location(index)
            if unit and target and len({unit.currency, target.currency} - {""}) > 1:
                raise InputError(
                    f"{location}: the budget is in {unit.currency}, but {quote_text(column)} is "
                    f"in {target.currency}. Use one currency."
                )
            exponent = unit.exponent - target.exponent if unit and target else 0
            is_scaled = (unit or target or MoneyUnit(0, "")).exponent > 0
            ratio = float(amount) / largest_amount if amount and largest_amount else 1
            if (
                not (unit and target)
                and is_scaled
                and abs(math.log(abs(ratio), _MIN_UNIT_RATIO)) > 1
            ):
                raise InputError(
                    f"{location}: {format_cell(amount)} seems to have another unit than "
                    f"{quote_text(column)}. State the unit in the headings of both sheets, as in "
                    '"2027 (£k)".'
                )
            note = f"The budgets were converted to the unit of {quote_text(column)}."
            notes += [note] if exponent and note not in notes else []
            converted.append(
                Decimal(f"{Decimal(amount).scaleb(exponent):f}") if exponent else bound
            )
        return converted


class BudgetsSheet(PeriodSheet):
    def __init__(self, grid: Grid) -> None:
        super().__init__(grid, _HEADINGS)

    def read_budgets(
        self,
        columns: list[str],
        calendar: Calendar,
        cost_column: str,
        get_scale: Callable[[str], ColumnScale],
        notes: list[str],
    ) -> list[LimitRequest]:
        sheet, indices_by_period = self._sheet, self._map_periods(calendar)
        filters, requests = find_filter_columns(sheet, columns), []
        indices = sheet.map_headings(
            _HEADINGS, {*filters, *self._period_headings, *self._total_indices}
        )
        for record in sheet:
            request = read_shared_cells(record, indices, filters)
            request.column, request.per_period = request.column or cost_column, True
            bounds: list[Cell] = []
            for period_index, label in enumerate(calendar.labels):
                if record.get_cell(indices_by_period.get(period_index)) is None:
                    raise InputError(
                        f"{record.format_location()}: there is no budget for {label}. Write an "
                        'amount, 0 for nothing, or "none" for no cap.'
                    )
                bounds.append(record.get_amount(indices_by_period[period_index]))
            if request.measure is None:
                column_indices = [indices_by_period[index] for index in range(len(calendar))]
                bounds = self._convert_units(
                    record, request, column_indices, bounds, get_scale, notes
                )
            request.bounds["max"] = bounds
            requests.append(request)
        return requests if self._is_converted else _merge_sources(requests, notes)


def _is_text(cell: Cell) -> bool:
    return read_cell(cell) is None and cell != NO_BOUND


def _count_periods(cells: Sequence[Cell]) -> int:
    return sum(find_period(cell) is not None for cell in cells)


def _get_label(heading: str) -> str:
    """Return "2027" for "FY27 budget" or a date in 2027, and other labels as they are typed."""
    if (found := find_period(heading)) is None:
        return remove_unit(heading)
    text, (first_month, month_count, notation) = found
    is_year = month_count == 12 or (
        notation is Notation.DATE and text[-2:] == "01" and len(text) == 10
    )
    return str(first_month // 12) if is_year and notation is not Notation.SPLIT else text


def _transpose_grid(grid: Grid) -> Grid | None:
    """Return the sheet from its header on with rows for columns, if its periods run downwards."""
    rows = [row for row in grid.rows if len(row) - row.count(None) > 1]
    labels = [next(cell for cell in row if cell is not None) for row in rows]
    if len(rows) < 3 or _count_periods(rows[0]) or _count_periods(labels) < max(2, len(rows) - 2):
        return None
    titles = [row for row in grid.rows[: grid.rows.index(rows[0])] if any(row)]
    return replace(grid, rows=[*titles, *map(list, zip_longest(*rows))], load_units=dict)


def _merge_sources(requests: list[LimitRequest], notes: list[str]) -> list[LimitRequest]:
    """Rows that cap the same projects are sources of one budget, which their total row gives."""
    groups: dict[tuple[object, ...], list[LimitRequest]] = {}
    for request in requests:
        key = (normalize_keyword(request.column), request.measure, request.for_each)
        groups.setdefault((*key, *request.conditions), []).append(request)
    sources: list[LimitRequest] = []
    for group in groups.values():
        totals = [request for request in group if _is_total(request)]
        others = [request for request in group if not _is_total(request)]
        if len(totals) == 1 and len(others) > 1 and _is_sum(totals[0], others):
            sources += others
            notes.append(
                f"The budget {quote_text(totals[0].name or '')} is the sum of "
                f"{len(others)} other rows, which are its sources and no caps of their own."
            )
        elif len({request.carry_over for request in group}) < len(group):
            raise InputError(
                f"{group[1].location}: an earlier row caps the same projects. If the rows are "
                'sources of one budget, add a row "Total" with their sums; otherwise keep one, '
                'or say under "where" which projects each is for.'
            )
    return [request for request in requests if not any(request is source for source in sources)]


def _is_total(request: LimitRequest) -> bool:
    labels = find_total_labels([request.name]).values()
    return bool(labels) and (
        TotalLabel.MENTION not in labels or normalize_keyword(request.name).startswith("total")
    )


def _is_sum(total: LimitRequest, parts: list[LimitRequest]) -> bool:
    def list_amounts(request: LimitRequest) -> list[float]:
        bounds = request.bounds["max"]
        cells = map(read_cell, bounds if isinstance(bounds, list) else [bounds])
        return [float(cell.resolve_value(".")) if cell else math.inf for cell in cells]

    return all(
        math.isclose(expected, sum(amounts), rel_tol=ROUNDING_TOLERANCE)
        for expected, *amounts in zip(*map(list_amounts, (total, *parts)), strict=True)
    )
