"""Parses the coordinates, times and demands in the cells of a stops file."""

import re
from decimal import Decimal
from typing import NamedTuple

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.raw_graph import MAX_MAGNITUDE
from moportfolio.formats.tabular.numbers import parse_number
from moportfolio.formats.values import Cell, Number, is_number
from moportfolio.routing.formatting import SECONDS_PER_DAY

_MAX_CHARACTERS = 60
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_DEGREES = re.compile(
    r"([NSEW]?)\s*([-−]?[\d.,]+)\s*[°º]?\s*(?:([\d.,]+)\s*['′’]\s*)?"
    r"(?:([\d.,]+)\s*(?:[\"″”]|'')\s*)?([NSEW]?)"
)
_CLOCK = re.compile(
    r"(?:(?P<date>\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4})[ t,]+|(?P<days>\d{1,3}) days?, )?"
    r"(?P<hours>\d\d?)(?:(?P<separator>[:h.])(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?|(?P<suffix>h|uhr|hrs))?",
    re.ASCII,
)
_NUMBER_WITH_UNIT = re.compile(r"(.{0,40}\d)\s?(?![eE]\d)([^\W\d_]{1,20}[23]?)\.?")
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}


class Time(NamedTuple):
    value: float  # seconds after midnight if `is_clock`, else in the unit of travel_time
    is_clock: bool
    date: str = ""


def parse_coordinate(text: str) -> float | None:
    """Parse a number, or degrees as on a map: 73.99° W or 48°08'14"N. None for other text."""
    if len(text) > _MAX_CHARACTERS or not re.search(r"\d", text):
        return None
    text = text.translate(_FULL_WIDTH_TO_ASCII)
    match = _DEGREES.fullmatch(text.upper())
    prefix, *parts, suffix = match.groups("") if match else ("", text, "")
    if not re.fullmatch(r"[-−+\d.,eE ']+", parts[0]):
        return None
    values = []
    for part in parts:
        # A single separator marks decimals, as in 48,137.
        number = parse_number(part or "0", "," if "," in part and "." not in part else ".")
        if number is None or abs(float(number)) > MAX_MAGNITUDE:
            return None
        values.append(float(number))
    magnitude = sum(abs(value) / 60**index for index, value in enumerate(values))
    is_negative = values[0] < 0 or parts[0][0] in "-−" or prefix + suffix in ("S", "W")
    return -magnitude if is_negative else magnitude


def split_coordinate_pair(text: str) -> list[str]:
    """Split "48.1, 11.5" or "48,1; 11,5" in two. The second part is empty if that fails."""
    pair = text[: 4 * _MAX_CHARACTERS].strip("()[] ")
    splits = (re.split(separator, pair) for separator in (r"\s*;\s*", r"\s*,\s*", r",?\s+"))
    return next((parts for parts in splits if len(parts) == 2), [pair, ""])


def parse_amount(cell: Cell, decimal_mark: str = "") -> Number:
    """Parse a number from 0 to `MAX_MAGNITUDE`."""
    number = None if "%" in str(cell) else parse_number(cell, decimal_mark)
    if number is None or not 0 <= number <= MAX_MAGNITUDE:
        raise InputError(f"{quote_text(str(cell))} is not a number from 0 to 1e15.")
    return number


def split_unit(cell: Cell) -> tuple[Cell, str]:
    """Split "12 kg" into its number and its lower-case unit, which is "" if there is none."""
    match = _NUMBER_WITH_UNIT.fullmatch(cell) if isinstance(cell, str) else None
    return (match[1], match[2].lower()) if match else (cell, "")


def parse_clock_time(cell: Cell) -> Time | None:
    """Parse 08:30, 8:30:15, 8h30, 8.30 pm or 9am, with or without a date. None for other cells."""
    if not isinstance(cell, str) or len(cell) > _MAX_CHARACTERS:
        return None
    match = _CLOCK.fullmatch(" ".join(cell.lower().split()).removeprefix("'"))
    if match is None or not (match["separator"] in (":", "h") or match["half"] or match["suffix"]):
        return None
    hours = int(match["hours"])
    if match["half"]:
        if not 1 <= hours <= 12:
            return None
        hours = hours % 12 + 12 * (match["half"] == "p")
    seconds = 3600 * hours + 60 * int(match["minutes"] or 0) + float(match["seconds"] or 0)
    return Time(seconds + SECONDS_PER_DAY * int(match["days"] or 0), True, match["date"] or "")


def parse_time(cell: Cell, decimal_mark: str = "", unit_seconds: int = 1) -> Time:
    """Parse a clock time, or a number in units of `unit_seconds`."""
    if time := parse_clock_time(cell):
        return time
    if not is_number(cell) and parse_number(cell, decimal_mark) is None:
        raise InputError(f"{quote_text(str(cell))} is not a time. Write one such as 08:30.")
    return Time(float(parse_amount(cell, decimal_mark) * unit_seconds), False)


def parse_duration(cell: Cell, decimal_mark: str = "", unit_seconds: int = 1) -> float:
    """Parse "5 min", 0:05 (hours and minutes), or a number in units of `unit_seconds`."""
    number, unit = split_unit(cell)
    if unit in SECONDS_PER_UNIT and ":" not in str(number):
        return float(Decimal(parse_amount(number, decimal_mark)) * SECONDS_PER_UNIT[unit])
    if (time := parse_clock_time(cell)) and not time.date and "m" not in unit:
        return time.value
    if unit or parse_number(cell, decimal_mark) is None:
        raise InputError(f'{quote_text(str(cell))} is not a duration. Write one such as "5 min".')
    return float(parse_amount(cell, decimal_mark) * unit_seconds)
