"""Amounts that follow the calendar, resolved to a list by period of the plan for one start."""

from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.formats.values import Number, is_number
from moportfolio.portfolio.schema.amounts import (
    CALENDAR_KEYS,
    ESTIMATE_KEYS,
    to_list,
    validate_estimate_order,
)


def has_baseline(value: object) -> bool:
    """Return whether `value` is an `until_start` amount, which counts if the project is out."""
    return isinstance(value, dict) and "until_start" in value


def follows_calendar(value: object) -> bool:
    """Return whether `value`, or an outcome of it, depends on the start by more than a shift."""
    if not isinstance(value, dict):
        return False
    outcomes = value.get("scenarios") or value.values()
    return not value.keys().isdisjoint(CALENDAR_KEYS) or dict in map(type, outcomes)


def resolve_amount(value: Any, start_index: int, period_count: int) -> Any:
    """Return `value` with each of its outcomes as a list from the first period of the plan."""

    def resolve_outcome(outcome: Any) -> list[Number]:
        return list_dated_amounts(outcome, start_index, period_count) or [0]

    if not isinstance(value, dict) or not value.keys().isdisjoint(CALENDAR_KEYS):
        is_amount = isinstance(value, dict) or is_number(next(iter(to_list(value)), None))
        return resolve_outcome(value) if is_amount else value
    if "scenarios" in value:
        return {"scenarios": list(map(resolve_outcome, value["scenarios"]))}
    points = [resolve_outcome(value.get(key, value["likely"])) for key in ESTIMATE_KEYS]
    length = max(map(len, points))
    points = [point + [0] * (length - len(point)) for point in points]
    validate_estimate_order([*points])
    return value | dict(zip(ESTIMATE_KEYS, points, strict=True))


def list_dated_amounts(value: Any, start_index: int, period_count: int) -> list[Number]:
    """Return a certain amount from the first period to its last; empty if it has no period."""
    if not isinstance(value, dict):
        return [0] * start_index + to_list(value)
    (kind,) = value.keys() & CALENDAR_KEYS
    amounts, first = value[kind], start_index + value.get("delay", 0)
    if isinstance(amounts, list) and len(amounts) != period_count:
        raise InputError(
            f'"{kind}" has {len(amounts)} entries for {period_count} periods. '
            'Give one for each of "periods".'
        )
    if kind == "by_start":
        return [0] * start_index + to_list(amounts[start_index])
    if kind == "until_start":
        return (amounts if isinstance(amounts, list) else [amounts] * period_count)[:first]
    end = first + value["life"] if "life" in value else period_count
    counted: list[Number] = (
        amounts[first:end] if isinstance(amounts, list) else [amounts] * (end - first)
    )
    return [*[0] * first, *counted] if counted else []
