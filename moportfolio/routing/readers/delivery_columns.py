"""Reads the demand, time window and service columns of a stops file."""

import difflib
import re
from collections.abc import Callable, Sequence
from typing import Any

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.numbers import find_decimal_mark
from moportfolio.formats.values import Cell
from moportfolio.routing.readers.cells import (
    SECONDS_PER_UNIT,
    Time,
    parse_amount,
    parse_clock_time,
    parse_duration,
    parse_time,
    split_unit,
)
from moportfolio.routing.readers.stops_header import Row, Table

# Any heading with one of these words has that role; the first role that matches is taken.
_ROLE_WORDS = {
    "earliest": {"earliest"},
    "latest": {"latest", "deadline"},
    "demand": {"demand", "demands"},
}
# Whole headings, without units and the words of `_FILLER_WORDS`.
_ROLE_HEADINGS = {
    "earliest": {"twstart", "twearly", "windowstart", "windowfrom", "windowopen", "notbefore"},
    "latest": {"twend", "twlate", "windowend", "windowto", "windowclose", "notafter"},
    "window": {"window", "windows", "tw", "timewindow"},
}
# Headings with other meanings too. They have the role only if a cell fits it.
_GENERIC_HEADINGS = {
    "earliest": {"from", "start", "open", "opens", "opening", "after", "ready", "early"},
    "latest": {"to", "end", "close", "closes", "closing", "before", "until", "by", "due", "late"},
    "window": {"slot", "timeslot", "opening"},
    "demand": {"load", "quantity", "qty", "weight", "volume", "parcels", "packages", "pallets"}
    | {"boxes", "crates", "cartons"},
    "service": {"service", "duration", "serviceduration", "stopduration", "dwell", "unloading"},
}
_FILLER_WORDS = {
    "time",
    "times",
    "date",
    "deliver",
    "delivery",
    "arrive",
    "arrival",
    "in",
    "of",
    "hh",
    "mm",
    "kg",
    "t",
    "lb",
    "l",
}
# A column of times with such a word in its heading only records something.
_RECORD_STEMS = ("note", "comment", "remark", "creat", "order", "updat", "timestamp", "last")
_EMPTY_CELLS = {"-", "–", "—", "n/a", "na", "none", "any", "anytime", "any time"}
_RANGE_SEPARATOR = re.compile(r"\s*[-–—]\s*|\s+to\s+", re.IGNORECASE)


def find_delivery_columns(table: Table) -> dict[str, int]:
    """Return the column index of each role: demand, earliest, latest, window and service."""
    specific: dict[str, list[int]] = {}
    generic: dict[str, list[int]] = {}
    unknown_times: list[str] = []
    for column, heading in enumerate(table.header):
        cells = [cell for row in table.rows if (cell := _get_value(row, column)) is not None]
        if column in table.layout.columns or not cells:
            continue
        words = split_heading(re.sub(r"[(\[].*", "", heading[:100]))
        stem = "".join(w for w in words if w not in _FILLER_WORDS and w not in SECONDS_PER_UNIT)
        roles = [role for role, known in _ROLE_WORDS.items() if known.intersection(words)]
        roles += [role for role, known in _ROLE_HEADINGS.items() if stem in known]
        if roles:
            role = "window" if roles[:2] == ["earliest", "latest"] else roles[0]
            specific.setdefault(role, []).append(column)
            continue
        for role, known in _GENERIC_HEADINGS.items():
            if stem in known and any(_fits_role(cell, role, words) for cell in cells):
                # "service" is the documented heading, so it takes precedence over its synonyms.
                (specific if stem == role else generic).setdefault(role, []).append(column)
                break
        else:
            _reject_misspelt_heading(heading, words, cells)
            if not any(w.startswith(_RECORD_STEMS) for w in words) and all(map(_is_time, cells)):
                unknown_times.append(heading)
    columns = generic | specific
    if unknown_times and not ("window" in columns or {"earliest", "latest"} <= columns.keys()):
        raise InputError(
            f"the column {quote_text(unknown_times[0])} holds times, which may bound the service. "
            'Head it "earliest", "latest", "window" or "service", or "note" if it is none of them.'
        )
    if "window" in columns and (bounds := columns.keys() & {"earliest", "latest"}):
        columns["window"] += columns[min(bounds)]
    for role, indices in columns.items():
        if len(indices) > 1:
            listed = " and ".join(quote_text(table.header[index]) for index in indices)
            raise InputError(
                f"the columns {listed} could each be the {role}, and a stop has one. "
                f'Head one "{role}", and rename or remove the rest.'
            )
    return {role: column for role, (column,) in columns.items()}


def read_delivery_fields(table: Table, columns: dict[str, int]) -> list[dict[str, Any]]:
    """Return, for each row, the fields of `Stop` that `columns` provide."""
    fields: list[dict[str, Any]] = [{} for _ in table.rows]
    numeric_columns = (*columns.values(), *table.layout.columns * (table.layout.kind != "node"))
    decimal_mark = find_decimal_mark(
        split_unit(row.get_cell(column))[0] for row in table.rows for column in numeric_columns
    )
    demand_units: set[str] = set()
    times: list[Time] = []

    def parse_demand(cell: Cell, _: int) -> dict[str, Any]:
        number, unit = split_unit(cell)
        demand = parse_amount(number if unit and str(number)[0].isdigit() else cell, decimal_mark)
        demand_units.update([unit.removesuffix("s")] if unit else [])
        if len(demand_units) > 1:
            raise InputError(f"{quote_text(str(cell))} has another unit than the cells above it.")
        return {"demand": demand}

    def parse_bound(cell: Cell, unit_seconds: int) -> float:
        time = parse_time(cell, decimal_mark, unit_seconds)
        if time.is_clock or time.value:
            first = times[0] if times else time
            if first.is_clock != time.is_clock:
                raise InputError(
                    f"{quote_text(str(cell))} mixes clock times and numbers in the time windows. "
                    "Write them all one way, such as 08:30."
                )
            if time.date and not first.date:
                times.insert(0, time)
            elif time.date not in ("", first.date):
                raise InputError(
                    f"{quote_text(str(cell))} has another date than the cells above it. Plan one "
                    "day at a time, and write 01:30 on the next day as 25:30."
                )
            times.append(time)
        return time.value

    def parse_window(cell: Cell, unit_seconds: int) -> dict[str, Any]:
        parts = _RANGE_SEPARATOR.split(str(cell)[:200])
        if len(parts) != 2:
            raise InputError(f"{quote_text(str(cell))} is not a range such as 08:00-12:00.")
        bounds = zip(("earliest", "latest"), parts, strict=True)
        return {role: parse_bound(part, unit_seconds) for role, part in bounds if part}

    parsers: dict[str, Callable[[Cell, int], dict[str, Any]]] = {
        "demand": parse_demand,
        "earliest": lambda cell, unit_seconds: {"earliest": parse_bound(cell, unit_seconds)},
        "latest": lambda cell, unit_seconds: {"latest": parse_bound(cell, unit_seconds)},
        "window": parse_window,
        "service": lambda cell, seconds: {"service": parse_duration(cell, decimal_mark, seconds)},
    }
    for role, column in columns.items():
        heading = table.header[column]
        units = [SECONDS_PER_UNIT[w] for w in split_heading(heading) if w in SECONDS_PER_UNIT]
        for row, row_fields in zip(table.rows, fields, strict=True):
            if (cell := _get_value(row, column)) is not None:
                with prefix_error_location(f"row {row.number}, column {quote_text(heading)}"):
                    row_fields |= parsers[role](cell, units[0] if units else 1)
    for row, row_fields in zip(table.rows, fields, strict=True):
        row_fields["has_clock_times"] = bool(times and times[0].is_clock)
        if row_fields.get("earliest", 0) > row_fields.get("latest", float("inf")):
            raise InputError(
                f"row {row.number}: the time window ends before it starts. Correct it; write "
                "1 pm as 13:00, and 01:30 on the next day as 25:30."
            )
    return fields


def _get_value(row: Row, column: int) -> Cell:
    cell = row.get_cell(column)
    return None if isinstance(cell, str) and cell.casefold() in _EMPTY_CELLS else cell


def _is_time(cell: Cell) -> bool:
    return parse_clock_time(cell) is not None or _fits_role(cell, "window", [])


def _fits_role(cell: Cell, role: str, words: list[str]) -> bool:
    if role == "window":
        parts = _RANGE_SEPARATOR.split(str(cell)[:200])
        return len(parts) == 2 and parse_clock_time(parts[1]) is not None
    if role in ("earliest", "latest") and parse_clock_time(cell):
        return True
    # Solomon's instances head their numeric windows "ready time" and "due date".
    is_numeric_role = role in ("demand", "service") or not {"time", "ready", "due"}.isdisjoint(
        words
    )
    return is_numeric_role and bool(re.fullmatch(r"[\d.,:' ]{1,30}", str(split_unit(cell)[0])))


def _reject_misspelt_heading(heading: str, words: list[str], cells: Sequence[Cell]) -> None:
    """Raise InputError for a column of numbers or times that would otherwise be ignored."""
    if not words or not any(str(cell)[0].isdigit() for cell in cells):
        return
    documented = ("demand", "earliest", "latest", "service", "window")
    matches = difflib.get_close_matches(words[0], documented, n=1, cutoff=0.8)
    if matches and (words[0] not in documented or words[0] == "window"):
        raise InputError(
            f"the column {quote_text(heading)} is not recognised. Head it "
            '"demand", "earliest", "latest" or "service", or give it an unrelated name.'
        )
