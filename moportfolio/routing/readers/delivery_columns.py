"""Finds and reads the load, time window and service columns of a stops file."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.numbers import find_decimal_mark, read_cell
from moportfolio.formats.tabular.roles import compute_share, create_role_question
from moportfolio.formats.values import Cell
from moportfolio.routing.readers.cells import (
    SECONDS_PER_UNIT,
    parse_amount,
    parse_duration,
    split_unit,
)
from moportfolio.routing.readers.stops_header import Row, Table
from moportfolio.routing.readers.windows import Bound, is_clock_like, read_windows, split_window

DELIVERY_ROLES = ("demand", "pickup", "earliest", "latest", "window", "service")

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
_LOAD_WORDS = {"load", "quantity", "qty", "weight", "volume", "parcels", "packages", "pallets"}
_LOAD_WORDS |= {"boxes", "crates", "cartons"}
_LOAD_UNITS = {
    "kg",
    "kgs",
    "t",
    "lb",
    "lbs",
    "l",
    "tonnes",
    "tons",
    "litres",
    "liters",
    "m3",
    "pcs",
}
_PICKUP_STEM = re.compile(r"pickups?|collect(?:ions?)?|returns?|backhaul")
# Headings with other meanings too. They have the role only if a cell fits it.
_GENERIC_HEADINGS = {
    "earliest": {"from", "start", "open", "opens", "opening", "after", "ready", "early"},
    "latest": {"to", "end", "close", "closes", "closing", "before", "until", "by", "due", "late"},
    "window": {"slot", "timeslot", "opening"},
    "demand": _LOAD_WORDS,
    "service": {"service", "duration", "serviceduration", "stopduration", "dwell", "unloading"},
}
_FILLER_WORDS = {
    *("time", "times", "date", "deliver", "delivery", "arrive", "arrival", "in", "of", "hh", "mm"),
    *_LOAD_UNITS,
    *SECONDS_PER_UNIT,
}
# A column with such a word in its heading only records something.
_RECORD_STEMS = ("note", "comment", "remark", "creat", "order", "updat", "timestamp", "last")
_EMPTY_CELL = re.compile(
    r"[-–—]|n/?a|none|any|any ?time(?: today)?|all day|flexible", re.IGNORECASE
)
_MAX_BARE_MINUTES = 120  # Larger numbers beside clock times are seconds.


def find_delivery_columns(table: Table) -> dict[str, int]:
    """Return the column index of each of `DELIVERY_ROLES` that the table has."""
    unknown: dict[str, list[Cell]] = {}
    # By rank: generic headings, specific ones, and declared roles.
    candidates: list[dict[str, list[int]]] = [{}, {}, {}]
    for column, heading in enumerate(table.header):
        cells: list[Cell] = [x for row in table.rows if (x := _get_value(row, column)) is not None]
        if heading in table.declared_roles:
            role = table.declared_roles[heading].split()[0].lower()
            rank = 2
        elif column in (*table.layout.columns, table.layout.name_column) or not cells:
            continue
        else:
            role, rank = _infer_role(heading, cells)
        if role in DELIVERY_ROLES:
            candidates[rank].setdefault(role, []).append(column)
        elif not role and not any(
            word.startswith(_RECORD_STEMS) for word in split_heading(heading)
        ):
            unknown[heading] = cells
    columns = candidates[0] | candidates[1] | candidates[2]
    for heading, cells in unknown.items():
        _reject_unknown_column(heading, cells, columns)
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


def _infer_role(heading: str, cells: Sequence[Cell]) -> tuple[str, int]:
    """Return the role or "", and 1 if the heading is specific to it or else 0."""
    words = split_heading(re.sub(r"[(\[].*", "", heading[:100]))
    stem = "".join(word for word in words if word not in _FILLER_WORDS)
    load_stem = "".join(
        word for word in words if word not in {*_LOAD_WORDS, *_LOAD_UNITS, "demand"}
    )
    if _PICKUP_STEM.fullmatch(load_stem) and compute_share(cells, _is_amount) > 0.5:
        return "pickup", 1
    roles = [role for role, known in _ROLE_WORDS.items() if known.intersection(words)]
    roles += [role for role, known in _ROLE_HEADINGS.items() if stem in known]
    if roles:
        return "window" if roles[:2] == ["earliest", "latest"] else roles[0], 1
    for role, known in _GENERIC_HEADINGS.items():
        if stem in known and any(_fits_role(cell, role, words) for cell in cells):
            # "service" is the documented heading, so it takes precedence over its synonyms.
            return role, int(stem == role)
    _reject_misspelt_heading(heading, words, cells)
    return "", 0


def _reject_unknown_column(heading: str, cells: list[Cell], columns: Mapping[str, object]) -> None:
    """Ask about clock times, minutes or loads that no other column accounts for."""
    words = set(split_heading(heading))
    units = words | {split_unit(cell)[1] for cell in cells if _is_amount(cell)}
    is_numeric = compute_share(cells, _is_amount) > 0.5
    has_window = "window" in columns or {"earliest", "latest"} <= columns.keys()
    is_timed = not words.isdisjoint(
        {"time", "hours", "hour", "slot", "from", "to", "open", "close"}
    )

    def is_time(cell: Cell) -> bool:
        # 12.50 may be a price, and 3-5 a house number, unless the heading says otherwise.
        if is_timed or re.search(r"[:a-z]|\d\.\d\d ?[-–]", str(cell), re.IGNORECASE):
            return is_clock_like(cell) or (is_timed and split_window(cell) is not None)
        return False

    if not has_window and compute_share(cells, is_time) >= 0.5:
        roles = ["window", "earliest", "latest", "service"]
        raise create_role_question(heading, "holds times, which may bound the service", roles)
    if (
        is_numeric
        and "service" not in columns
        and any(SECONDS_PER_UNIT.get(x) == 60 for x in units - {"m"})
    ):
        raise create_role_question(heading, "holds minutes", ["service (min)"])
    if is_numeric and "demand" not in columns and not units.isdisjoint(_LOAD_WORDS | _LOAD_UNITS):
        raise create_role_question(heading, "may hold loads", ["demand", "pickup"])


def read_delivery_fields(table: Table, columns: dict[str, int]) -> list[dict[str, Any]]:
    """Return, for each row, the fields of `Stop` that `columns` provide."""
    fields: list[dict[str, Any]] = [{} for _ in table.rows]
    numeric_columns = (*columns.values(), *table.layout.columns * (table.layout.kind != "node"))
    decimal_mark = find_decimal_mark(
        split_unit(row.get_cell(column))[0] for row in table.rows for column in numeric_columns
    )
    load_units: set[str] = set()
    bounds: list[Bound] = []
    for role, column in columns.items():
        heading = table.header[column]
        unit_seconds = _find_unit_seconds(table, column) or 1
        for index, row in enumerate(table.rows):
            if (cell := _get_value(row, column)) is None:
                continue
            location = f"row {row.number}, column {quote_text(heading)}"
            with prefix_error_location(location):
                if role == "service":
                    fields[index][role] = parse_duration(cell, decimal_mark, unit_seconds)
                elif role in ("demand", "pickup"):
                    fields[index][role] = _parse_load(cell, decimal_mark, load_units)
                elif sides := split_window(cell) if role == "window" else {role: cell}:
                    bounds += [
                        Bound(index, *side, unit_seconds, location) for side in sides.items()
                    ]
                else:
                    raise InputError(f"{quote_text(str(cell))} is not a range such as 08:00-12:00.")
    windows = read_windows(bounds, decimal_mark, [row.number for row in table.rows])
    if windows[0]["has_clock_times"]:
        _reject_bare_service_times(table, columns)
    return [row_fields | window for row_fields, window in zip(fields, windows, strict=True)]


def _reject_bare_service_times(table: Table, columns: Mapping[str, int]) -> None:
    """Beside clock times, a small number without a unit may be minutes or seconds."""
    if (column := columns.get("service")) is None or _find_unit_seconds(table, column):
        return
    numbers = [parsed.value for row in table.rows if (parsed := read_cell(_get_value(row, column)))]
    if 0 < max(numbers, default=0) <= _MAX_BARE_MINUTES:
        roles = ["service (min)", "service (s)"]
        raise create_role_question(table.header[column], "has no unit", roles)


def _find_unit_seconds(table: Table, column: int) -> int | None:
    heading = table.header[column]
    words = split_heading(table.declared_roles.get(heading, "")) + split_heading(heading)
    return next((SECONDS_PER_UNIT[word] for word in words if word in SECONDS_PER_UNIT), None)


def _parse_load(cell: Cell, decimal_mark: str, seen_units: set[str]) -> object:
    number, unit = split_unit(cell)
    load = parse_amount(number if unit and str(number)[0].isdigit() else cell, decimal_mark)
    seen_units.update([unit.removesuffix("s")] if unit else [])
    if len(seen_units) > 1:
        raise InputError(f"{quote_text(str(cell))} has another unit than the cells above it.")
    return load


def _get_value(row: Row, column: int) -> Cell:
    cell = row.get_cell(column)
    return None if isinstance(cell, str) and _EMPTY_CELL.fullmatch(cell) else cell


def _is_amount(cell: Cell) -> bool:
    return read_cell(split_unit(cell)[0]) is not None


def _fits_role(cell: Cell, role: str, words: list[str]) -> bool:
    if role == "window":
        return split_window(cell) is not None
    # Solomon's instances head their numeric windows "ready time" and "due date".
    is_numeric_role = role in ("demand", "service") or not {"time", "ready", "due"}.isdisjoint(
        words
    )
    if role in ("earliest", "latest") and (
        is_clock_like(cell) or re.fullmatch(r"[01]?\d|2[0-4]", str(cell))
    ):
        return True
    return is_numeric_role and bool(re.fullmatch(r"[\d.,:' ]{1,30}", str(split_unit(cell)[0])))


def _reject_misspelt_heading(heading: str, words: list[str], cells: Sequence[Cell]) -> None:
    """Raise InputError for a column of numbers or times that would otherwise be ignored."""
    if not words or not any(str(cell)[0].isdigit() for cell in cells):
        return
    matches = difflib.get_close_matches(words[0], DELIVERY_ROLES, n=1, cutoff=0.8)
    if matches and (words[0] not in DELIVERY_ROLES or words[0] == "window"):
        raise create_role_question(heading, "is not recognised", matches)
