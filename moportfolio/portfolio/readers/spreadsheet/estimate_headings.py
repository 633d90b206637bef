"""Recognises the headings of low, likely and high estimates, and of probabilities."""

import re
from collections.abc import Collection, Sequence

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.names import ColumnIndex, remove_unit
from moportfolio.formats.tabular.roles import create_data_resolution

ESTIMATE_PARTS = ("low", "likely", "high", "range", "probability", "percentiles")

# Which of "best" and "worst" is the low end depends on the column, so their cells decide.
_UNORDERED_WORDS = re.compile(r"best|worst|optimistic|pessimistic|upside|downside", re.IGNORECASE)
_PART_PATTERNS = {
    "low": r"low|lo|lower|lowest|min|minimum|worst|pessimistic|downside|p0?5|p[12][05]",
    "likely": r"(?:most[ _])?likely|base|mid|central|mode|p50",
    "high": r"high|hi|upper|highest|max|maximum|best|optimistic|upside|p[789][05]",
    "range": r"range",
    "probability": r"probability",
    "percentiles": r"percentiles",
}
_PART = rf"({'|'.join(_PART_PATTERNS.values())})\.?(?:[ _-](?:case|bound|end|estimate|est\.?))?"
_PART_HEADING = re.compile(rf"(?:(.+?)[ _:,(-]+)??{_PART}\)?|{_PART}[ _:-]+(.+)", re.IGNORECASE)
_PROBABILITY_WORDS = {"probability", "prob", "chance", "likelihood", "odds", "p", "rate"}
_FILLER_WORDS = {"of", "technical", "overall", "estimated", "percent", "pct", "in"}


def is_probability_heading(heading: str) -> bool:
    """Test for "probability", "Success rate", "P(success)" and the like."""
    words = set(split_heading(heading)) - _FILLER_WORDS
    if "success" in words:
        return words - {"success"} <= _PROBABILITY_WORDS and (len(words) > 1 or "%" in heading)
    return words == {"probability"} or words == {"prob"}


def has_unordered_ends(headings: Collection[str]) -> bool:
    return any(map(_UNORDERED_WORDS.search, headings))


def find_percentile(heading: str) -> int | None:
    """Return 10 for "cost P10"."""
    match = re.search(r"(?<![^\W_])p(\d\d?)(?![^\W_])", heading, re.IGNORECASE)
    return int(match[1]) if match else None


def group_estimate_parts(
    candidates: Sequence[str], columns: Sequence[str], uncertain_names: Collection[str]
) -> dict[str, dict[str, str]]:
    """Return the heading of each part, for each column that has estimates.

    Args:
        candidates: The columns that may be parts.
        columns: The columns that they may describe. A part "likely" stands in for a missing one.
        uncertain_names: The values of --uncertain. A single one owns headings such as "Low".
    """
    parts: dict[str, dict[str, list[str]]] = {}
    default_name = next(iter(uncertain_names)) if len(uncertain_names) == 1 else ""
    index = ColumnIndex(columns)
    for heading in candidates:
        match = _PART_HEADING.fullmatch(remove_unit(heading)[:200])
        if match and (name := remove_unit(match[1] or match[4] or default_name)):
            word = match[2] or match[3]
            part = next(key for key, x in _PART_PATTERNS.items() if re.fullmatch(x, word, re.I))
            if not index.match_name(name):
                index.add_column(name)
            column = index.match_name(name)[0]
            if heading != column:
                parts.setdefault(column, {}).setdefault(part, []).append(heading)
    for column in parts.keys() & set(columns):
        # Beside "cost", only "cost likely" replaces it; "base cost" may be another amount.
        if not any("likely" in heading.lower() for heading in parts[column].get("likely", ())):
            parts[column].pop("likely", None)
    return {
        column: {part: _select_heading(column, part, found) for part, found in headings.items()}
        for column, headings in parts.items()
        if (column in columns or "likely" in headings)
        and headings.keys() - {"likely", "percentiles"}
    }


def _select_heading(column: str, part: str, headings: list[str]) -> str:
    exact = [name for name in headings if part in normalize_text(name)] or headings
    if len(exact) > 1:
        raise InputError(
            f"the columns {quote_text(exact[0])} and {quote_text(exact[1])} could each be "
            f"{quote_text(f'{column} {part}')}.",
            [create_data_resolution(heading) for heading in exact[1::-1]],
        )
    return exact[0]
