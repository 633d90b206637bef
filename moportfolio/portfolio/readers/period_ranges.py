"""Restricts a limit to a typed range of periods."""

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.context import SET_PERIODS
from moportfolio.portfolio.readers.expressions import LimitRequest
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.schema.document import Document


def restrict_periods(limit: Document, request: LimitRequest, calendar: Calendar) -> Document:
    """Return `limit` over the request's range: one sum, or a bound in each of its periods."""
    if (request.from_period, request.to_period, request.period_count) == (None, None, None):
        return limit
    if not calendar:
        raise InputError("a range of years needs periods.", [SET_PERIODS])
    first = 0 if request.from_period is None else _locate_cell(request.from_period, calendar)[0]
    last = len(calendar) - 1 if request.period_count is None else request.period_count - 1
    last = last if request.to_period is None else _locate_cell(request.to_period, calendar)[-1]
    if not first <= last < len(calendar):
        raise InputError(
            f"the range is empty, or exceeds the periods, {calendar.format_range()}. Correct it."
        )
    if not limit.get("per_period"):
        return limit | {"from_period": calendar.labels[first], "to_period": calendar.labels[last]}
    if request.carry_over and first:
        raise InputError(
            "a limit that carries over begins with the first period. Remove its start."
        )
    for side in limit.keys() & {"min", "max"}:
        bounds = limit[side] if isinstance(limit[side], list) else [limit[side]] * len(calendar)
        limit[side] = [bound if first <= i <= last else None for i, bound in enumerate(bounds)]
    return limit


def _locate_cell(cell: Cell, calendar: Calendar) -> range:
    indices = calendar.find_indices(cell)
    if not indices or indices.start < 0 or indices.stop > len(calendar):
        raise InputError(
            f"{quote_text(format_cell(cell))} is not within the periods, "
            f"{calendar.format_range()}. Write one of them."
        )
    return indices
