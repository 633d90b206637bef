"""Reads what a heading says about a project's schedule from its words, and lengths of time."""

import re
from fractions import Fraction

from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.values import Cell

PERIOD_ROLES = ("start", "earliest start", "latest start", "starts", "end", "latest end")
LENGTH_ROLES = ("duration", "lag")

_MONTHS_PER_UNIT = {
    unit: months
    for units, months in {
        "y yr yrs year years jahr jahre an ans año años": Fraction(12),
        "q qtr qtrs quarter quarters": Fraction(3),
        "mo mos mth mths month months monat monate mois meses": Fraction(1),
        "w wk wks week weeks wochen": Fraction(12, 52),
        "d day days tage": Fraction(12, 365),
    }.items()
    for unit in units.split()
}
_FILLER_WORDS = {
    *("project", "planned", "plan", "expected", "estimated", "est", "proposed", "scheduled"),
    *("possible", "allowed", "date", "period", "periods", "fy", "fiscal", "financial", "in", "of"),
    *("the", "than", "to", "be", "can", "must", "may", "time", "number", "no", "total"),
    *_MONTHS_PER_UNIT,
}
# Matched against the other words, joined by spaces.
_START = r"(?:start|begin|beginning|starting|commence|commencement|kick ?off)"
_END = r"(?:end|ends|ending|finish|finished|completion|complete|completed)"
_EARLIEST, _LATEST = r"(?:earliest|min|minimum|not before|earlier)", r"(?:latest|max|maximum|later)"
_ROLE_PATTERNS = {
    "starts": r"starts",
    "start": _START,
    "earliest start": rf"earliest|not before|{_EARLIEST} {_START}|{_START} (?:{_EARLIEST}|from)",
    "latest start": rf"latest|{_LATEST} {_START}|{_START} (?:{_LATEST}|by|until|not after)",
    "end": _END,
    "latest end": rf"deadline|{_LATEST} {_END}|{_END} (?:{_LATEST}|by|deadline|not after)",
    "duration": r"(?:construction |build |delivery )?duration|dauer|laufzeit|durée",
    "lag": r"lag",
}
_LENGTH = re.compile(r"(.{0,30}?\d)\s*([^\W\d_]{1,10})\.?")


def infer_schedule_role(heading: str) -> str | None:
    """Return one of `PERIOD_ROLES` or `LENGTH_ROLES`, if the heading says that and nothing else."""
    words = split_heading(re.sub(r"[(\[].*", "", heading))
    stem = " ".join(word for word in words if word not in _FILLER_WORDS)
    role = next((role for role, form in _ROLE_PATTERNS.items() if re.fullmatch(form, stem)), None)
    if role in ("start", "end") and (remark := re.search(r"[(\[](\w+)[)\]]", heading)):
        return infer_schedule_role(f"{stem} {remark[1]}") or role  # "Start (earliest)"
    return role


def is_period_heading(heading: str) -> bool:
    """Test for a heading that only says "period", as "Fiscal year" does."""
    words = set(split_heading(heading)) - {"fiscal", "financial", "budget", "spend", "plan"}
    return len(words) == 1 and words <= {"year", "yr", "period", "fy", "quarter", "month", "jahr"}


def find_time_unit(heading: str) -> Fraction | None:
    """Return the months in the unit of time that a heading names."""
    words = (word for word in split_heading(heading) if len(word) > 1 or f"({word})" in heading)
    return next((_MONTHS_PER_UNIT[word] for word in words if word in _MONTHS_PER_UNIT), None)


def parse_length(cell: Cell) -> tuple[Fraction, Fraction | None] | None:
    """Parse "18 months" or 2 into its number, and the months in its unit if it has one."""
    match = _LENGTH.fullmatch(cell) if isinstance(cell, str) else None
    unit = _MONTHS_PER_UNIT.get(match[2].casefold()) if match else None
    parsed = read_cell(match[1] if match and unit else cell)
    if parsed is None or parsed.unit or parsed.ambiguous_mark:
        return None
    return Fraction(parsed.value), unit
