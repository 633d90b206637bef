"""The one parser for periods, in headings, cells, ranges and options."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.names import is_unit, remove_unit
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.expressions import validate_length

MAX_PERIOD_RANGE = 1_000
MAX_LATER_PERIODS = 200  # columns past the last period

type Label = int | str

_MAX_TEXT_LENGTH = 200
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_FULL_YEAR = r"(?:19|20|21)\d\d"
_FISCAL = r"(?:[sf]?fye?|(?:fiscal|financial)(?: year)?)"
_YEAR = (
    rf"(?:(?:{_FISCAL}|cy)[ _-]?['’]?(?:{_FULL_YEAR}|\d\d)|(?:(?:year|yr) ?)?{_FULL_YEAR})"
    rf"(?: ?/ ?(?:{_FULL_YEAR}|\d\d))?"
)
_SHORT_YEAR = rf"(?:{_YEAR}|['’]?\d\d)"
_PART = r"(?:q[1-4]|[1-4]q|h[12])"
_PERIOD = (
    rf"{_FULL_YEAR}[-/.]\d\d?[-/.]\d\d?(?:[ t]\d\d:\d\d(?::\d\d)?)?"
    rf"|\d\d?[-/.]\d\d?[-/.](?:{_FULL_YEAR}|\d\d)"
    rf"|(?:\d\d?[ -])?{_MONTH}[ -]?(?:\d\d?, ?)?{_SHORT_YEAR}"
    rf"|{_PART}[ _/-]?{_SHORT_YEAR}|{_YEAR}[ _/-]?{_PART}|\d\d?[/.]{_FULL_YEAR}|{_YEAR}"
)
_RANGE_SEPARATOR = r" ?(?:-|–|—|\.\.|to|through|:) ?"
_SPAN = re.compile(
    rf"(?<![\d.,])(?:(?P<before>before|pre|prior to|up to|until)[ -]?|(?P<after>after|beyond|post)"
    rf"[ -]?)?(?<![^\W\d_](?=[^\W\d_]))(?P<first>{_PERIOD})"
    rf"(?:{_RANGE_SEPARATOR}(?P<last>{_PERIOD}|\d\d))?(?![\d]|[.,]\d)"
    r"(?P<onwards> ?\+|\s(?:onwards?|(?:and|or|&) (?:later|beyond|after)))?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"[*†‡§¹²³⁰⁴-⁹]+|\s?[(\[](?:note )?(?:\d|[a-gi-jln-su-z])[)\]]$", re.I)
_LABEL_RANGE = re.compile(rf"(\D*)(\d{{1,6}}){_RANGE_SEPARATOR}(?:\1)?(\d{{1,6}})", re.IGNORECASE)
_ORDINAL_PREFIX = r"(?:(?:fy|year|yr|y|period) ?)?"
_ORDINAL_HEADING = re.compile(r"(?:^|[\W_])(?:(?:year|yr|y|period) ?\d\d?|q[1-4])\b", re.IGNORECASE)
_ADJACENT_YEARS = re.compile(
    r"(?:(?P<later>future|later|subsequent|out|remaining|following)|prior|previous|past|earlier)"
    r"[ -]?(?:years?|yrs?|spend)\b|(?P<thereafter>thereafter|beyond)",
    re.IGNORECASE,
)
# These say how certain an amount is, and not what it measures.
_STATUS_WORD = re.compile(
    r"\b(?:est|estimated?|forecast|fcst|projected|projection|plan|planned|proposed|provisional"
    r"|actuals?|approved|adopted|revised|draft|indicative|requested|[aefp]|in|for)\b\.?",
    re.IGNORECASE,
)


class Notation(Enum):
    PLAIN = auto()  # 2027, Q1 2027
    FISCAL = auto()  # FY27, which some name by its first year and others by its last
    SPLIT = auto()  # 2027/28
    DATE = auto()


class Period(NamedTuple):
    first_month: int  # counted from the year 0; a split year counts as its first year
    month_count: int  # 12 for a date that may be day-month or month-day
    notation: Notation


class PeriodHeading(NamedTuple):
    column: str  # the rest of the heading, or ""
    indices: range  # empty if the plan's labels leave the period ambiguous
    text: str  # the period as typed


@lru_cache(maxsize=4096)
def _parse_period(text: str) -> Period | None:
    """Parse text that matches `_PERIOD`."""
    text = re.sub(r"[ t]\d\d:.*", "", text.casefold())
    part = re.search(r"(?<!\d{4})([1-4])q|([qh])([1-4])", text)
    month = next((index for index, name in enumerate(_MONTHS) if name in text), None)
    digits = re.findall(r"\d+", text.replace(part[0], " ") if part else text)
    numbers = list(map(int, digits))
    if month is not None:
        return Period(12 * _expand_year(numbers[-1]) + month, 1, Notation.DATE)
    if len(numbers) == 3 or (len(numbers) == 2 and len(digits[0]) < len(digits[1]) == 4):
        year, *others = numbers if len(digits[0]) == 4 else numbers[::-1]
        months = {x for x in (others[:1] if len(digits[0]) == 4 else others) if 1 <= x <= 12}
        if len(months) != 1:
            return Period(12 * _expand_year(year), 12, Notation.DATE) if months else None
        return Period(12 * _expand_year(year) + months.pop() - 1, 1, Notation.DATE)
    year = _expand_year(numbers[0])
    notation = Notation.FISCAL if re.search(_FISCAL, text) else Notation.PLAIN
    if len(numbers) == 2:
        if (numbers[1] - year) % 100 != 1:
            is_month = 1 <= numbers[1] <= 12
            return Period(12 * year + numbers[1] - 1, 1, Notation.DATE) if is_month else None
        notation = Notation.SPLIT
    month_count = 12 if part is None else 6 if part[2] == "h" else 3
    offset = int(part[1] or part[3]) - 1 if part else 0
    return Period(12 * year + offset * month_count, month_count, notation)


def _expand_year(number: int) -> int:
    return number if number > 99 else number + (2000 if number < 80 else 1900)


def _clean_text(cell: Cell) -> str:
    text = " ".join(format_cell(cell)[:_MAX_TEXT_LENGTH].split())
    text = _FOOTNOTE.sub("", text).removesuffix(".0").strip()
    # Two digits are a year only in a pair such as 27/28.
    is_pair = re.fullmatch(r"(\d\d)/(\d\d)", text) and int(text[3:]) - int(text[:2]) == 1
    return f"20{text}" if is_pair else text


def _parse_span(match: re.Match[str], is_split_plan: bool) -> tuple[Period, Period] | None:
    """Return the first and last period of a match of `_SPAN`, in ascending order."""
    first = last = _parse_period(match["first"])
    if first and (last_text := match["last"]):
        is_short = len(last_text) == 2
        joined = _parse_period(f"{match['first']}/{last_text}") if last_text.isdigit() else None
        # 2027-03 is a month, and 2027-28 is one split year or two years.
        if joined and (is_split_plan if joined.notation is Notation.SPLIT else is_short):
            return joined, joined
        last = _parse_period(f"FY{last_text}" if is_short else last_text)
        last = last and last._replace(notation=first.notation)
    return (
        (min(first, last, key=_get_month), max(last, first, key=_get_month))
        if first and last
        else None
    )


def _get_month(period: Period) -> int:
    return period.first_month


def parse_period(cell: Cell) -> Period | None:
    """Parse a cell that names one period or a date, with any remark such as "(est.)"."""
    match = _match_cell(cell)
    span = match and _parse_span(match, is_split_plan=True)
    return span[0] if span and span[0] == span[1] else None


def _match_cell(cell: Cell) -> re.Match[str] | None:
    match = _SPAN.match(text := _clean_text(cell))
    is_plain = match and not (match["before"] or match["after"])
    return match if match and is_plain and not _clean_name(text[match.end() :]) else None


def _clean_name(text: str) -> str:
    """Return what a heading says beside its period, without a status word or a unit."""
    name = " ".join(re.sub(r"\(\s*\)", " ", text).split()).strip(" _:,-–")
    name = name[1:-1] if re.fullmatch(r"\([^()]*\)", name) else name
    remainder = _STATUS_WORD.sub("", name)
    return "" if is_unit(name) or not re.search(r"[^\W_]", remainder) else name


def remove_status_words(name: str) -> str:
    """Return "cost" for "Estimated cost" or "cost (forecast)"."""
    return " ".join(re.sub(r"\(\s*\)", "", _STATUS_WORD.sub("", name)).split()) or name


def mentions_period(heading: str) -> bool:
    """Test for a heading such as "Spend 2027" or "Year 1", whatever the plan's periods."""
    text = remove_unit(_clean_text(heading))
    return bool(_SPAN.search(text) or _ORDINAL_HEADING.search(text))


def find_period(heading: Cell) -> tuple[str, Period] | None:
    """Return the one period in a heading such as "FY27 budget", as typed and as parsed."""
    match = _SPAN.search(remove_unit(_clean_text(heading)))
    return (match[0], period) if match and (period := parse_period(match[0])) else None


def suggest_periods(texts: Sequence[Cell]) -> str | None:
    """Return the value for --periods if `texts` give one column for several periods."""
    groups: dict[str, dict[Period, str]] = {}
    for heading in texts:
        if found := find_period(heading):
            text, period = found
            name = _clean_name(remove_unit(_clean_text(heading)).replace(text, " "))
            label = text if period.notation is Notation.SPLIT else period.first_month // 12
            groups.setdefault(normalize_text(name), {})[period] = str(label)
    group = groups.get("") or groups.get("cost") or max(groups.values(), key=len, default={})
    labels = list(dict.fromkeys(group[period] for period in sorted(group, key=_get_month)))
    if len(labels) < 2:
        return None
    return f"{labels[0]}-{labels[-1]}" if all(map(str.isdigit, labels)) else ",".join(labels)


def parse_periods(text: str, location: str) -> list[Label]:
    """Parse "2027-2031", "2027/28-2029/30", "Q1-Q4" or a list of labels, into ascending order."""
    validate_length(text, location)
    labels = [label.strip() for label in re.split(r"[,;\n]", text) if label.strip()]
    if len(labels) == 1:
        labels = _expand_range(labels[0])
    if not labels or len(set(map(normalize_text, labels))) < len(labels):
        raise InputError(
            f"{location}: cannot read {quote_text(text)}. Write a range such as 2027-2031, or "
            "distinct labels in order, separated by commas."
        )
    months = [period.first_month for period in map(parse_period, labels) if period]
    if len(set(months)) == len(labels):
        labels = [label for _, label in sorted(zip(months, labels, strict=True))]
    return [int(label) if re.fullmatch(r"0|[1-9][0-9]{0,8}", label) else label for label in labels]


def _expand_range(text: str) -> list[str]:
    """Return the labels from one end of a range to the other, or `text` if it is no range."""
    if match := _LABEL_RANGE.fullmatch(text):
        first, last = int(match[2]), int(match[3])
        if len(match[2]) == 4 and len(match[3]) == 2:
            last += first // 100 * 100
        elif first > last:
            first, last = last, first
        is_valid = 0 <= last - first < MAX_PERIOD_RANGE
        return [f"{match[1]}{number}" for number in range(first, last + 1)] if is_valid else []
    joined = re.sub(rf"({_FULL_YEAR})-(\d\d)\b(?!-\d\d\b)", r"\1/\2", text)
    match = _SPAN.fullmatch(joined)
    if not (match and match["last"] and (span := _parse_span(match, is_split_plan=False))):
        return [text]
    (first_month, month_count, notation), last_period = span
    months = range(first_month, last_period.first_month + 1, month_count)
    if last_period.month_count != month_count or len(months) > MAX_PERIOD_RANGE:
        return []
    return [_format_period(Period(month, month_count, notation)) for month in months]


def _format_period(period: Period) -> str:
    year, month = divmod(period.first_month, 12)
    label = f"{year}/{(year + 1) % 100:02}" if period.notation is Notation.SPLIT else str(year)
    part = month // period.month_count + 1
    prefix = {12: "", 6: f"H{part} ", 3: f"Q{part} ", 1: f"{_MONTHS[month].title()} "}
    return prefix[period.month_count] + label


class Calendar:
    """Maps periods as typed to indices into a plan's `labels`. Indices may lie outside them."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self.labels = list(labels)
        periods = list(filter(None, map(parse_period, labels)))
        is_uniform = len({period.month_count for period in periods}) == 1
        self._periods = periods if is_uniform and len(periods) == len(labels) else []
        self.month_count = periods[0].month_count if self._periods else None  # of one period
        self.is_consecutive = all(
            later.first_month - earlier.first_month == self.month_count
            for earlier, later in pairwise(self._periods)
        )
        self._is_split = any(period.notation is Notation.SPLIT for period in self._periods)

    def __len__(self) -> int:
        return len(self.labels)

    def format_range(self) -> str:
        return f"{self.labels[0]} to {self.labels[-1]}"

    @cached_property
    def extended_labels(self) -> list[str]:
        """The labels, followed by those of the columns past the last period."""
        last, offsets = self.labels[-1], range(1, MAX_LATER_PERIODS + 1)
        if isinstance(last, int) and self.labels == list(range(last + 1 - len(self), last + 1)):
            return [*map(str, self.labels), *(str(last + offset) for offset in offsets)]
        return [*map(str, self.labels), *(f"{last}+{offset}" for offset in offsets)]

    @cached_property
    def _indices_by_label(self) -> dict[str, int]:
        labels = self.extended_labels if self.labels else []
        return {normalize_text(label): index for index, label in reversed(list(enumerate(labels)))}

    @cached_property
    def _label_pattern(self) -> re.Pattern[str]:
        labels = "|".join(map(re.escape, sorted(self.extended_labels, key=len, reverse=True)))
        label = rf"{_ORDINAL_PREFIX}({labels})"
        return re.compile(
            rf"{label}|(.*?[^\W\d_]\)?|.+?(?= ))[ _:(-]*{label}\)?|{label}[ _:-]+(.+)", re.I
        )

    def find_index(self, cell: Cell) -> int | None:
        """Return the index of the one period that contains what a cell names."""
        indices = self.find_indices(cell, is_split_plan=True)
        return indices[0] if len(indices) == 1 else None

    def find_plan_index(self, cell: Cell) -> int | None:
        """Like `find_index`, but None outside the plan."""
        index = self.find_index(cell)
        return index if index is not None and 0 <= index < len(self) else None

    def find_indices(self, cell: Cell, is_split_plan: bool = False) -> range:
        """Return the periods of a cell such as "FY27" or "2027-2029"; empty if there are none."""
        key = normalize_text(format_cell(cell)[:_MAX_TEXT_LENGTH])
        for spelling in (key, re.sub(rf"^{_ORDINAL_PREFIX}|\.0$", "", key)):
            if (index := self._indices_by_label.get(spelling)) is not None:
                return range(index, index + 1)
        if self._periods:
            match = _match_cell(cell)
            return self._locate_span(match, is_split_plan) if match else range(0)
        ends = re.split(_RANGE_SEPARATOR, key)
        indices = [self._indices_by_label[end] for end in ends if end in self._indices_by_label]
        return range(min(indices), max(indices) + 1) if len(indices) == len(ends) == 2 else range(0)

    def match_label(self, heading: str) -> PeriodHeading | None:
        """Split a heading that spells one of `extended_labels`, as "staff 2027" does."""
        match = self._label_pattern.fullmatch(remove_unit(" ".join(heading.split()))[:200])
        if match is None:
            return None
        label = match[1] or match[3] or match[4]
        index = self._indices_by_label.get(normalize_text(label), 0)
        return PeriodHeading((match[2] or match[5] or "").strip(), range(index, index + 1), label)

    def split_heading(self, heading: str, has_split_years: bool = False) -> PeriodHeading | None:
        """Split a heading into its column and periods. `has_split_years` decides "2027-28"."""
        text = remove_unit(_clean_text(heading))
        exact = self.match_label(text)
        match = _SPAN.search(text) if self._periods else None
        if exact and not (match and len(match[0]) > len(exact.text)):
            return exact._replace(column=_clean_name(exact.column))
        if match:
            indices = self._locate_span(match, has_split_years)
        elif match := _ADJACENT_YEARS.search(text):
            index = len(self) if match["later"] or match["thereafter"] else -1
            indices = range(index, index + 1)
        if match is None or indices.stop > len(self) + MAX_LATER_PERIODS:
            return None
        name = _clean_name(f"{text[: match.start()]} {text[match.end() :]}")
        return PeriodHeading(name, indices, match[0])

    def _locate_span(self, match: re.Match[str], is_split_plan: bool) -> range:
        span = _parse_span(match, is_split_plan or self._is_split)
        if not (
            span
            and (first := self._locate_period(span[0]))
            and (last := self._locate_period(span[1]))
        ):
            return range(0)
        if match["before"]:
            stop = last.stop if match["before"].lower() in ("up to", "until") else first.start
            return range(-1, max(stop, 0))
        if match["after"] or match["onwards"]:
            start = last.stop if match["after"] else first.start
            return range(start, max(start, len(self)) + 1)
        return range(first.start, last.stop)

    def _locate_period(self, period: Period) -> range:
        """Return the plan's periods that overlap `period`; empty if its notation is ambiguous."""
        first_month, month_count, notation = period
        origin, step, plan_notation = self._periods[0]
        if {notation, plan_notation} == {Notation.FISCAL, Notation.SPLIT}:
            return range(0)
        if notation is Notation.DATE and month_count > 1 and (step < 12 or self._is_split):
            return range(0)
        if notation is Notation.DATE and self._is_split:
            # Split years begin between April and October.
            if 3 <= first_month % 12 < 9 or step < 12:
                return range(0)
            first_month -= 3
        if not self.is_consecutive:
            months = [plan_period.first_month for plan_period in self._periods]
            start = first_month - first_month % step
            index = months.index(start) if start in months else -1
            return range(index, index + 1) if index >= 0 or start < origin else range(0)
        last_month = first_month + month_count - 1
        return range((first_month - origin) // step, (last_month - origin) // step + 1)
