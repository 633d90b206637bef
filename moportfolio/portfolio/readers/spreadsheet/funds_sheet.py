"""The funds sheet: a row for each fund, with what it holds in all or in each period."""

import math
from collections.abc import Callable

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.labels import is_aggregate_label
from moportfolio.formats.tabular.names import remove_unit
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.sums import ROUNDING_TOLERANCE
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Cell
from moportfolio.portfolio.readers.funds import UNLIMITED, FundRequest
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.budgets_sheet import ColumnScale, PeriodSheet
from moportfolio.portfolio.readers.spreadsheet.limit_sheets import (
    find_filter_columns,
    read_shared_cells,
)
from moportfolio.portfolio.readers.spreadsheet.records import Record

_HEADINGS = {
    "id": "id",
    **dict.fromkeys(("name", "fund", "source"), "name"),
    **dict.fromkeys(("available", "amount", "total"), "available"),
    **dict.fromkeys(("where", "eligible", "eligibility"), "where"),
    **dict.fromkeys(("max share", "maximum share", "share"), "max_share"),
    "carry over": "carry_over",
}


class FundsSheet(PeriodSheet):
    def __init__(self, grid: Grid) -> None:
        # A heading may state a unit, as "Available (£k)" does.
        keys = {normalize_keyword(heading): key for heading, key in _HEADINGS.items()}
        texts = (cell for row in grid.rows[:10] for cell in row if isinstance(cell, str))
        self._headings = _HEADINGS | {
            text: key for text in texts if (key := keys.get(normalize_keyword(remove_unit(text))))
        }
        super().__init__(grid, self._headings)

    def read_funds(
        self,
        columns: list[str],
        calendar: Calendar,
        cost_column: str,
        get_scale: Callable[[str], ColumnScale],
        notes: list[str],
    ) -> list[FundRequest]:
        sheet, funds = self._sheet, []
        indices_by_period = self._map_periods(calendar) if self._period_headings else {}
        missing = [x for i, x in enumerate(calendar.labels) if i not in indices_by_period]
        if indices_by_period and missing:
            raise InputError(f"{sheet.title}: there is no column for {missing[0]}. Add it.")
        year_indices = [index for _, index in sorted(indices_by_period.items())]
        filters = find_filter_columns(sheet, columns)
        indices = sheet.map_headings(
            self._headings, {*filters, *year_indices, *self._total_indices}
        )
        for record in sheet:
            request = read_shared_cells(record, indices, filters)
            fund_id = record.get_text(indices.get("id")) or request.name
            if fund_id is None:
                raise InputError(f'{record.format_location()}: the fund has no "name". Write one.')
            if "id" not in indices and is_aggregate_label(fund_id):
                notes.append(f"{record.format_location()} is a total, and was skipped.")
                continue
            request.column = cost_column
            request.per_period = any(record.get_cell(index) is not None for index in year_indices)
            amount_indices = year_indices if request.per_period else [indices.get("available", -1)]
            amounts = _read_amounts(record, amount_indices, fund_id)
            for index in [indices.get("available"), *self._total_indices] * request.per_period:
                _validate_total(record, index, amounts)
            amounts = self._convert_units(
                record, request, amount_indices, amounts, get_scale, notes
            )
            request.bounds["max"] = amounts if request.per_period else amounts[0]
            has_share = record.get_text(indices.get("max_share")) is not None
            share = _read_share(record, indices["max_share"]) if has_share else None
            name = None if request.name == fund_id else request.name
            funds.append(FundRequest(fund_id, request, share, name))
        return funds


def _read_amounts(record: Record, indices: list[int], fund_id: str) -> list[Cell]:
    """A blank year holds nothing, but a fund needs some amount."""
    amounts = [None if index < 0 else record.get_amount(index) for index in indices]
    if amounts.count(None) == len(amounts):
        raise InputError(
            f"{record.format_location()}: {quote_text(fund_id)} has no amount. Fill in "
            f'"available" or its years, with {quote_text(UNLIMITED)} for no cap.'
        )
    return [0 if amount is None else amount for amount in amounts]


def _validate_total(record: Record, index: int | None, amounts: list[Cell]) -> None:
    """Beside years, an amount for the whole plan must be their sum, since it caps nothing."""
    if index is None or record.get_text(index) is None:
        return
    total, *parts = (
        float(parsed.resolve_value(".")) if (parsed := read_cell(cell)) else math.inf
        for cell in (record.get_cell(index), *amounts)
    )
    if not math.isclose(total, sum(parts), rel_tol=ROUNDING_TOLERANCE):
        raise InputError(
            f"{record.format_location(index)}: {record.get_text(index)} is not the sum of the "
            "fund's years. A fund has either an amount for each year or one for the whole plan; "
            "clear the other."
        )


def _read_share(record: Record, index: int) -> Cell:
    """Under a heading with %, the number 50 is 50%."""
    cell = record.get_amount(index)
    is_percent = "%" in str(record.sheet.get_heading(index)) and "%" not in str(cell)
    return f"{cell}%" if is_percent and record.parse_number(index) > 1 else cell
