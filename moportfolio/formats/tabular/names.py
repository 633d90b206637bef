"""Resolves a typed column name."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_suggestion,
    normalize_text,
    quote_text,
)
from moportfolio.formats.tabular.numbers import CURRENCY_PATTERN

_MAX_SUFFIX_LENGTH = 40
_CURRENCY = re.compile(CURRENCY_PATTERN.replace(r"\b", "") + "|%", re.IGNORECASE)
_UNIT_WORD = re.compile(
    r"k|mm?|mn|mio|bn?|tsd|t|0{3,6}s?|(?:thousand|million|billion|dollar|euro|pound)s?|percent|pct"
    r"|h|hrs?|(?:hour|day|week|month|year|point|pt|tonne|ton|unit|fte|mile)s?|kg|km|[kmg]wh?|m[23]"
    r"|lakhs?|crores?|ha|t?co2e?|yr|a|pa|person|man|score|in|per|currency"
)
_SCORE_RANGE = re.compile(r"\b[01] ?(?:-|–|to) ?(?:[3-9]|10|100)\b")
_CONNECTIVES = {"in", "per", "a", "b", "t", "h", "year", "month", "week", "day", "person", "unit"}


def list_columns(projects: Iterable[Iterable[str]]) -> list[str]:
    """Return every column that any project has, in order."""
    return list(dict.fromkeys(key for project in projects for key in project))


def is_unit(suffix: str) -> bool:
    """Test whether the end of a heading only states a unit, as "(k€)" or "in thousands" does."""
    if len(suffix) > _MAX_SUFFIX_LENGTH:
        return False
    remainder, symbol_count = _CURRENCY.subn(" ", _SCORE_RANGE.sub("%", suffix))
    words = [normalize_text(word) for word in re.findall(r"[^\W_]+", remainder)]
    # "Cost B" and "Start year" name other things, while "Cost (t)" has a unit.
    is_marked = symbol_count or re.search(r"[(\[]", suffix) or not _CONNECTIVES.issuperset(words)
    return bool(is_marked and (words or symbol_count) and all(map(_UNIT_WORD.fullmatch, words)))


@lru_cache(maxsize=8192)
def remove_unit(heading: str) -> str:
    """Return a heading without its unit or currency suffix."""
    for boundary in re.finditer(r"(?<=[^\W_]|\))(?=[\W_])", heading):
        if is_unit(heading[boundary.start() :]):
            return heading[: boundary.start()]
    return heading


def match_columns(name: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that `name` may denote.

    The first of these that matches applies: the exact name; any case and spacing; `*` as a
    wildcard; the name followed by a unit.
    """
    columns, key = list(columns), normalize_text(name)
    if name in columns:
        return [name]
    keys = dict(zip(columns, map(normalize_text, columns), strict=True))
    if matches := [column for column in keys if keys[column] == key]:
        return matches
    if "*" in key:
        pattern = re.sub(r"[\[?]", r"[\g<0>]", key)
        return [column for column in keys if fnmatchcase(keys[column], pattern)]
    candidates = (column for column in keys if key and keys[column].startswith(key))
    return [column for column in candidates if normalize_text(remove_unit(column)) == key]


class ColumnIndex:
    """`match_columns` for many lookups, in time independent of the number of columns."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._columns_by_key: dict[str, list[str]] = {}
        for column in columns:
            self.add_column(column)

    def add_column(self, column: str) -> None:
        for key in {normalize_text(column), normalize_text(remove_unit(column))}:
            self._columns_by_key.setdefault(key, []).append(column)

    def match_name(self, name: str) -> list[str]:
        """`*` is no wildcard here."""
        return match_columns(name, self._columns_by_key.get(normalize_text(name), ()))


def find_column(name: str, columns: Iterable[str], option: str) -> str:
    """Return the one column that `name` denotes. `option` is the location for an error."""
    columns = list(columns)
    matches = match_columns(name, columns)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{option}: {quote_text(name)} could be {format_quoted_list(matches)}. Name one in "
            "full."
        )
    if name.strip() and (longer := match_columns(f"{name}*", columns)):
        advice = f" Did you mean {format_quoted_list(longer)}? Name it in full"
        advice += f", or write {quote_text(name + '*')}." if len(longer) == 1 else "."
    else:
        advice = format_suggestion(name, columns)
    advice = advice or f" The columns are {format_quoted_list(columns)}."
    raise InputError(f"{option}: there is no column {quote_text(name)}.{advice}")
