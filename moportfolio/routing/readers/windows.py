"""Reads the time windows of a stops file, whose cells only together show what they mean."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.values import Cell
from moportfolio.routing.formatting import SECONDS_PER_DAY, SECONDS_PER_HOUR
from moportfolio.routing.readers.cells import Time, parse_clock_time, parse_time

MAX_DAY_COUNT = 7

_RANGE_SEPARATOR = re.compile(r"\s*[-–—]\s*|\s+(?:to|until|and|bis)\s+", re.IGNORECASE)
_OPEN_RANGE = re.compile(r"(?:(?P<earliest>after|from|ab|>=?)|before|by|until|bis|<=?) ?(.+)", re.I)
_DOTTED_CLOCK = re.compile(r"(?:[01]?\d|2[0-4])[.,][0-5]\d")
_HALF_DAY = re.compile(r"\s*([ap])\.?\s?m\.?$", re.IGNORECASE)
_BARE_CLOCK = re.compile(r"\d\d?(?:[:.][0-5]\d)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
# A window that opens this late and closes this early in the day runs past midnight.
_EVENING, _MORNING = 17 * SECONDS_PER_HOUR, 8 * SECONDS_PER_HOUR


class Bound(NamedTuple):
    """One end of a window, as typed."""

    row_index: int
    side: str  # "earliest" or "latest"
    cell: Cell
    unit_seconds: int  # of a plain number
    location: str


def split_window(cell: Cell) -> dict[str, str] | None:
    """Split "8-12", "1-3pm" or "before 10:00" into its sides. None if the cell is no range."""
    text = " ".join(str(cell)[:200].split()).removeprefix("between ")
    for separator in _RANGE_SEPARATOR.finditer(text):
        first, last = text[: separator.start()].removeprefix("from "), text[separator.end() :]
        if (first or last) and all(_is_bound(part) for part in (first, last) if part):
            first, last = _share_half_day(first, last)
            return {side: part for side, part in (("earliest", first), ("latest", last)) if part}
    if (match := _OPEN_RANGE.fullmatch(text)) and _is_bound(match[2]):
        return {"earliest" if match["earliest"] else "latest": match[2]}
    return None


def is_clock_like(cell: Cell) -> bool:
    """Test for a clock time or a range of them, also as 13.00."""
    parts = (split_window(cell) or {"": str(cell)}).values()
    return any(parse_clock_time(part) or _DOTTED_CLOCK.fullmatch(part) for part in parts)


def _is_bound(text: str) -> bool:
    return bool(parse_clock_time(text) or _DATE.fullmatch(text) or re.fullmatch(r"\d[\d.,]*", text))


def _share_half_day(first: str, last: str) -> tuple[str, str]:
    """In "1-3pm" and "11-1pm", one "am" or "pm" decides both ends."""
    ends = [first, last]
    for index in (0, 1):
        known, is_bare = parse_clock_time(ends[1 - index]), _BARE_CLOCK.fullmatch(ends[index])
        if not (known and is_bare):
            continue
        has_half = _HALF_DAY.search(ends[1 - index])
        texts = [f"{ends[index]} {half}" for half in ("am", "pm")] if has_half else []
        times = [(time.value, text) for text in texts if (time := parse_clock_time(text))]
        # The nearest reading on the right side of the other end, going round the clock.
        distances = [((x - known.value) * (2 * index - 1) % SECONDS_PER_DAY, t) for x, t in times]
        ends[index] = min(distances)[1] if distances else _complete_clock(ends[index])
    return ends[0], ends[1]


def _complete_clock(text: str) -> str:
    return text.replace(".", ":").replace(",", ":") if len(text) > 2 else f"{text}:00"


def read_windows(
    bounds: Sequence[Bound], decimal_mark: str, row_numbers: Sequence[int]
) -> list[dict[str, float | bool]]:
    """Return each row's `earliest`, `latest`, `has_clock_times` and `has_date`."""
    texts = [str(bound.cell) for bound in bounds if not parse_clock_time(bound.cell)]
    # 13.00 is a clock time if every number in the windows can be one.
    is_dotted = all(_DOTTED_CLOCK.fullmatch(text) for text in texts if not _DATE.fullmatch(text))
    times = []
    for bound in bounds:
        with prefix_error_location(bound.location):
            text = str(bound.cell)
            if _DATE.fullmatch(text):
                times.append(Time(0, True, text))
            elif is_dotted and bound.unit_seconds != 60 and _DOTTED_CLOCK.fullmatch(text):
                times.append(parse_time(_complete_clock(text)))
            else:
                times.append(parse_time(bound.cell, decimal_mark, bound.unit_seconds))
    has_clock_times = any(time.is_clock for time in times)
    days = _number_days({time.date for time in times} - {""})
    has_several_days = len(set(days.values())) > 1
    windows: list[dict[str, float | bool]] = [{} for _ in row_numbers]
    row_dates: dict[int, str] = {}
    for bound, time in sorted(zip(bounds, times, strict=True), key=lambda pair: pair[0].side):
        date = row_dates[bound.row_index] = time.date or row_dates.get(bound.row_index, "")
        if (has_clock_times and time.value and not time.is_clock) or (
            has_several_days and not date
        ):
            kind, example = (
                ("times with and without a date", "2027-02-24 08:30")
                if time.is_clock
                else ("clock times and numbers", "08:30")
            )
            raise InputError(
                f"{bound.location}: {quote_text(str(bound.cell))} mixes {kind} in the time "
                f"windows. Write them all one way, such as {example}."
            )
        window, value = windows[bound.row_index], time.value + SECONDS_PER_DAY * days.get(date, 0)
        earliest = window.get("earliest")
        if bound.side == "latest" and _DATE.fullmatch(str(bound.cell)):
            # A workbook shows midnight as the bare date; otherwise the whole day is meant.
            is_midnight = earliest is not None and earliest % SECONDS_PER_DAY and earliest < value
            value += 0 if is_midnight else SECONDS_PER_DAY
        elif earliest is not None and value < earliest:
            is_night = earliest % SECONDS_PER_DAY >= _EVENING and time.value <= _MORNING
            if not (has_clock_times and is_night and not time.date):
                raise InputError(
                    f"row {row_numbers[bound.row_index]}: the time window ends before it starts. "
                    "Correct it; write 1 pm as 13:00, and 01:30 on the next day as 25:30."
                )
            value += SECONDS_PER_DAY
        window |= {bound.side: value, "has_date": bool(date)}
    return [window | {"has_clock_times": has_clock_times} for window in windows]


def _number_days(dates: set[str]) -> dict[str, int]:
    """Return each date's distance from the first, in the order of day and month that is closest."""
    readings = []
    for order in ((0, 1, 2), (1, 0, 2)):
        with suppress(ValueError):
            ordinals = {date: _parse_date(date, order).toordinal() for date in dates}
            first = min(ordinals.values(), default=0)
            readings.append({date: ordinal - first for date, ordinal in ordinals.items()})
    days = min(readings, key=lambda reading: sum(reading.values()), default=None)
    if days is None or max(days.values(), default=0) >= MAX_DAY_COUNT:
        raise InputError(
            f"the time windows have the dates {min(dates)} and {max(dates)}. Give valid dates "
            f"within {MAX_DAY_COUNT} days, and plan other days separately."
        )
    return days


def _parse_date(text: str, order: tuple[int, int, int]) -> datetime.date:
    """`order` has the positions of day, month and year in a date that ends with its year."""
    parts = list(map(int, re.findall(r"\d+", text)))
    day, month, year = parts[::-1] if parts[0] > 31 else (parts[index] for index in order)
    return datetime.date(year if year > 99 else 2000 + year, month, day)
