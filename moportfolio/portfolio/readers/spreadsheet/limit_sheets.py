"""The limits, budgets, metrics and correlations sheets, as typed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.flags import is_blank, normalize_keyword
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.readers.expressions import (
    LimitRequest,
    parse_conditions,
    parse_limit,
    parse_period_label,
    parse_tail,
)
from moportfolio.portfolio.readers.objectives import MetricRequest
from moportfolio.portfolio.readers.options import Condition
from moportfolio.portfolio.readers.planning import find_period_index
from moportfolio.portfolio.readers.spreadsheet.records import Record, RecordSheet
from moportfolio.portfolio.readers.spreadsheet.sheet_kinds import BOUND_HEADINGS
from moportfolio.portfolio.readers.spreadsheet.spans import is_year
from moportfolio.portfolio.schema.messages import format_unknown_name
from moportfolio.portfolio.schema.names import find_column, remove_unit

WHERE_PREFIX = "where "

_MEASURES = {"total": None, "sum": None, "share": "share", "average": "average", "mean": "average"}
_SHARED_HEADINGS = {
    "name": "name",
    "column": "column",
    "where": "where",
    "measure": "measure",
    "for each": "for_each",
    "carry over": "carry_over",
}
_LIMIT_HEADINGS = {
    **_SHARED_HEADINGS,
    **BOUND_HEADINGS,
    "weight": "weight",
    "per period": "per_period",
    "per year": "per_period",
    "limit": "limit",
}
_BUDGET_HEADINGS = _SHARED_HEADINGS | {"fund": "name", "budget": "name", "total": "total"}
_METRIC_HEADINGS = {heading: heading for heading in ("name", "formula", "discount rate", "tail")}


class CorrelationRequest(NamedTuple):
    column: str
    conditions: list[Condition]
    coefficient: Number
    location: str


def read_limits_sheet(grid: Grid, columns: list[str]) -> list[LimitRequest]:
    sheet = RecordSheet(
        grid, lambda words: bool(words & {*BOUND_HEADINGS, "limit"}), '"column", "min", "max"'
    )
    filters = _find_filter_columns(sheet, columns)
    indices, requests = sheet.map_headings(_LIMIT_HEADINGS, filters), []
    for record in sheet:
        request = _read_shared_cells(record, indices, filters)
        request.weight = record.get_text(indices.get("weight"))
        request.per_period = record.parse_flag(indices.get("per_period")) or request.carry_over
        for side in ("min", "max"):
            if not is_blank(record.get_cell(indices.get(side))):
                request.bounds[side] = record.get_amount(indices[side])
                request.bound_locations[side] = record.format_location(indices[side])
        if expression := record.get_text(indices.get("limit")):
            if request.bounds or request.column:
                raise InputError(
                    f'{record.format_location()}: fill in "limit", or "column" with "min" and '
                    '"max", but not both. A title goes under "name".'
                )
            typed = parse_limit(expression, record.format_location(indices["limit"]), columns)
            typed.conditions += request.conditions
            for key in ("name", "measure", "weight", "for_each", "per_period", "carry_over"):
                setattr(typed, key, getattr(typed, key) or getattr(request, key))
            request = typed
        elif not request.bounds:
            raise InputError(
                f'{record.format_location()}: there is no bound. Fill in "min" or "max".'
            )
        requests.append(request)
    return requests


def _open_budgets_sheet(grid: Grid) -> RecordSheet:
    keys = {"name", "column", "carryover", "fund", "budget"}

    def is_header(words: set[str]) -> bool:
        return bool(words & keys) or sum(map(is_year, words)) > 1

    return RecordSheet(grid, is_header, '"name", "column" and the years')


def _find_period_headings(sheet: RecordSheet) -> dict[int, str]:
    known = set(map(normalize_keyword, _BUDGET_HEADINGS))
    return {
        index: remove_unit(heading)
        for index, heading, _ in sheet.iterate_headings()
        if not (sheet.keywords[index] in known or sheet.keywords[index].startswith("where"))
        and not sheet.is_remark(index)
    }


def list_budget_periods(grid: Grid) -> list[int | str]:
    """Return the labels across the top of a budgets sheet."""
    headings = _find_period_headings(_open_budgets_sheet(grid)).values()
    return [parse_period_label(re.sub(r"(?i)^FY ?(?=\d{4}$)", "", text)) for text in headings]


def read_budgets_sheet(
    grid: Grid, columns: list[str], periods: list[int | str], cost_column: str
) -> list[LimitRequest]:
    sheet = _open_budgets_sheet(grid)
    filters, headings = _find_filter_columns(sheet, columns), _find_period_headings(sheet)
    year_indices: dict[int, int] = {}  # period index to column index
    for index, heading in headings.items():
        period_index = find_period_index(heading, periods)
        if period_index is None or year_indices.setdefault(period_index, index) != index:
            raise InputError(
                f"{sheet.format_location(sheet.header_row, index)}: {quote_text(heading)} is "
                f"repeated, or is not one of the periods, {periods[0]} to {periods[-1]}. Correct "
                "the heading or the periods."
            )
    indices, requests = sheet.map_headings(_BUDGET_HEADINGS, {*filters, *headings}), []
    for record in sheet:
        request = _read_shared_cells(record, indices, filters)
        if request.column is None and normalize_keyword(request.name) == "total":
            raise InputError(
                f"{record.format_location()}: this may be the sum of the rows above, or a budget "
                'for all projects. Delete the row, or fill in its "column".'
            )
        request.column, request.per_period = request.column or cost_column, True
        bounds: list[Cell] = []
        for period_index, label in enumerate(periods):
            if record.get_cell(year_indices.get(period_index)) is None:
                raise InputError(
                    f"{record.format_location()}: there is no budget for {label}. Write an amount, "
                    '0 for nothing, or "none" for no cap.'
                )
            bounds.append(record.get_amount(year_indices[period_index]))
        request.bounds["max"] = bounds
        requests.append(request)
    return requests


def read_metrics_sheet(grid: Grid) -> list[MetricRequest]:
    sheet = RecordSheet(grid, lambda words: "formula" in words, '"name" and "formula"')
    indices, requests = sheet.map_headings(_METRIC_HEADINGS), []
    for record in sheet:
        record.reject_unheaded_cells()
        name, formula = (record.get_text(indices.get(key)) for key in ("name", "formula"))
        if name is None or formula is None:
            raise InputError(f'{record.format_location()}: fill in both "name" and "formula".')
        rate_index, tail_index = indices.get("discount rate"), indices.get("tail")
        rate = record.get_amount(rate_index or 0) if record.get_text(rate_index) else None
        tail_text = record.get_text(tail_index)
        tail = parse_tail(tail_text, record.format_location(tail_index)) if tail_text else None
        requests.append(MetricRequest(name, formula, record.format_location(), rate, tail))
    return requests


def read_correlations_sheet(grid: Grid, columns: list[str]) -> list[CorrelationRequest]:
    sheet = RecordSheet(grid, lambda words: "coefficient" in words, '"column" and "coefficient"')
    filters = _find_filter_columns(sheet, columns)
    keys = {key: key for key in ("column", "where", "coefficient")}
    indices, requests = sheet.map_headings(keys, filters), []
    for record in sheet:
        cells = _read_shared_cells(record, indices, filters)
        column = find_column(cells.column or "", columns, cells.location)
        coefficient = record.parse_number(indices["coefficient"])
        requests.append(CorrelationRequest(column, cells.conditions, coefficient, cells.location))
    return requests


def _find_filter_columns(sheet: RecordSheet, columns: Sequence[str]) -> dict[int, str]:
    """Return the project column of each heading such as "where area"."""
    return {
        index: find_column(heading[len("where") :].removeprefix(" "), columns, location)
        for index, heading, location in sheet.iterate_headings()
        if sheet.keywords[index].startswith("where") and sheet.keywords[index] != "where"
    }


def _read_shared_cells(
    record: Record, indices: dict[str, int], filters: dict[int, str]
) -> LimitRequest:
    record.reject_unheaded_cells()
    request = LimitRequest(record.format_location(), is_table_row=True)
    request.name = record.get_name(indices.get("name")).get("name")
    request.column = record.get_text(indices.get("column"))
    request.bound_locations["column"] = record.format_location(indices.get("column"))
    request.for_each = record.get_text(indices.get("for_each"))
    request.carry_over = record.parse_flag(indices.get("carry_over"))
    if measure := record.get_text(indices.get("measure")):
        if normalize_keyword(measure) not in _MEASURES:
            problem = format_unknown_name("measure", measure, ("total", "share", "average"))
            raise InputError(f"{record.format_location(indices['measure'])}: {problem}")
        request.measure = _MEASURES[normalize_keyword(measure)]
    request.conditions = [
        Condition(column, True, record.get_cell(index))
        for index, column in filters.items()
        if record.get_cell(index) is not None
    ]
    if not is_blank(cell := record.get_cell(indices.get("where"))):
        location = record.format_location(indices["where"])
        request.conditions += parse_conditions(format_cell(cell), location)
    return request
