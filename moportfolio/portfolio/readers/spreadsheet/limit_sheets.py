"""The limits, metrics and correlations sheets, as typed."""

from collections.abc import Sequence
from typing import NamedTuple

from moportfolio.core.errors import InputError, format_unknown_name
from moportfolio.formats.tabular.flags import is_blank, normalize_keyword
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Number, format_cell
from moportfolio.portfolio.readers.expressions import (
    LimitRequest,
    parse_conditions,
    parse_limit,
    parse_tail,
)
from moportfolio.portfolio.readers.metrics import MetricRequest
from moportfolio.portfolio.readers.options import Condition
from moportfolio.portfolio.readers.spreadsheet.records import Record, RecordSheet
from moportfolio.portfolio.readers.spreadsheet.sheet_kinds import BOUND_HEADINGS

WHERE_PREFIX = "where "

_MEASURES = {"total": None, "sum": None, "share": "share", "average": "average", "mean": "average"}
SHARED_HEADINGS = {
    "name": "name",
    "column": "column",
    "where": "where",
    "measure": "measure",
    "for each": "for_each",
    "carry over": "carry_over",
}
_LIMIT_HEADINGS = {
    **SHARED_HEADINGS,
    **BOUND_HEADINGS,
    "weight": "weight",
    "per period": "per_period",
    "per year": "per_period",
    "limit": "limit",
    **dict.fromkeys(("from", "from period", "from year"), "from_period"),
    **dict.fromkeys(("to", "to period", "to year"), "to_period"),
    "confidence": "confidence",
    "coefficients": "coefficients",
}
_MERGED_KEYS = (
    *("name", "measure", "weight", "for_each", "per_period", "carry_over"),
    *("from_period", "to_period", "confidence"),
)
_METRIC_HEADINGS = {
    heading: heading for heading in ("name", "formula", "discount rate", "tail", "where")
}


class CorrelationRequest(NamedTuple):
    column: str
    conditions: list[Condition]
    coefficient: Number
    location: str


def read_limits_sheet(grid: Grid, columns: list[str]) -> list[LimitRequest]:
    sheet = RecordSheet(
        grid, lambda words: bool(words & {*BOUND_HEADINGS, "limit"}), '"column", "min", "max"'
    )
    filters = find_filter_columns(sheet, columns)
    indices, requests = sheet.map_headings(_LIMIT_HEADINGS, filters), []
    for record in sheet:
        request = read_shared_cells(record, indices, filters)
        request.weight = record.get_text(indices.get("weight"))
        request.per_period = record.parse_flag(indices.get("per_period")) or request.carry_over
        request.coefficients = record.get_text(indices.get("coefficients"))
        for key in ("from_period", "to_period", "confidence"):
            if record.get_text(indices.get(key)):
                setattr(request, key, record.get_amount(indices[key]))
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
            for key in _MERGED_KEYS:
                setattr(typed, key, getattr(typed, key) or getattr(request, key))
            request = typed
        elif not request.bounds:
            raise InputError(
                f'{record.format_location()}: there is no bound. Fill in "min" or "max".'
            )
        requests.append(request)
    return requests


def read_metrics_sheet(grid: Grid, columns: list[str]) -> list[MetricRequest]:
    sheet = RecordSheet(grid, lambda words: "formula" in words, '"name" and "formula"')
    filters = find_filter_columns(sheet, columns)
    indices, requests = sheet.map_headings(_METRIC_HEADINGS, filters), []
    for record in sheet:
        conditions = read_shared_cells(record, indices, filters).conditions
        name, formula = (record.get_text(indices.get(key)) for key in ("name", "formula"))
        if name is None or formula is None:
            raise InputError(f'{record.format_location()}: fill in both "name" and "formula".')
        rate_index, tail_index = indices.get("discount rate"), indices.get("tail")
        rate = record.get_amount(rate_index or 0) if record.get_text(rate_index) else None
        tail_text = record.get_text(tail_index)
        tail = parse_tail(tail_text, record.format_location(tail_index)) if tail_text else None
        requests.append(
            MetricRequest(name, formula, record.format_location(), rate, tail, conditions)
        )
    return requests


def read_correlations_sheet(grid: Grid, columns: list[str]) -> list[CorrelationRequest]:
    sheet = RecordSheet(grid, lambda words: "coefficient" in words, '"column" and "coefficient"')
    filters = find_filter_columns(sheet, columns)
    keys = {key: key for key in ("column", "where", "coefficient")}
    indices, requests = sheet.map_headings(keys, filters), []
    for record in sheet:
        cells = read_shared_cells(record, indices, filters)
        column = find_column(cells.column or "", columns, cells.location)
        coefficient = record.parse_number(indices["coefficient"])
        requests.append(CorrelationRequest(column, cells.conditions, coefficient, cells.location))
    return requests


def find_filter_columns(sheet: RecordSheet, columns: Sequence[str]) -> dict[int, str]:
    """Return the project column of each heading such as "where area"."""
    return {
        index: find_column(heading[len("where") :].removeprefix(" "), columns, location)
        for index, heading, location in sheet.iterate_headings()
        if sheet.keywords[index].startswith("where") and sheet.keywords[index] != "where"
    }


def read_shared_cells(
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
