"""The one error that bad input raises, and the wording its messages share."""

import difflib
import heapq
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice

_MAX_QUOTE_LENGTH = 80
_MAX_COMPARED_COUNT = 500
_MAX_LISTED_COUNT = 12


class InputError(ValueError):
    """Bad input. The message names the location and the fix, and is safe to display."""


@contextmanager
def prefix_error_location(location: str) -> Iterator[None]:
    """Put `location` in front of the message of any InputError."""
    try:
        yield
    except InputError as error:
        error.args = (f"{location}: {error}",)
        raise


def escape_control_characters(text: str) -> str:
    """Spell out control characters, so that a user's text cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quote_text(text: str) -> str:
    """A user's text as messages show it: in quotes, printable, and cut when long."""
    ending = "..." if len(text) > _MAX_QUOTE_LENGTH else ""
    return f'"{escape_control_characters(text[:_MAX_QUOTE_LENGTH])}{ending}"'


@lru_cache(maxsize=8192)  # Every lookup of a name normalises all headings again.
def normalize_text(text: str) -> str:
    """The text without its case, spacing and choice of accent encoding, to spot near misses."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def find_closest_match(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` most resembles, if any is close."""
    target = normalize_text(word[:_MAX_QUOTE_LENGTH])
    spellings: dict[str, str] = {}
    for candidate in known:
        spellings.setdefault(normalize_text(candidate[:_MAX_QUOTE_LENGTH]), candidate)
    if target in spellings:
        return spellings[target]
    # difflib needs seconds for 100,000 ids, so it sees only those with the most letters in common.
    letters = set(target)
    shortlist = heapq.nsmallest(
        _MAX_COMPARED_COUNT, spellings, key=lambda other: len(letters.symmetric_difference(other))
    )
    close = difflib.get_close_matches(target, shortlist, n=1)
    return spellings[close[0]] if close else None


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, ' Did you mean "x"?', or '' when nothing is close."""
    match = find_closest_match(word, known)
    return "" if match is None else f" Did you mean {quote_text(match)}?"


def format_unknown_name(noun: str, name: str, known: Collection[str]) -> str:
    """Say that `name` is unknown, with the closest of `known` or else a list of them."""
    hint = format_suggestion(name, known) or f" Use one of {format_quoted_list(known)}."
    return f"unknown {noun} {quote_text(name)}.{hint}"


def format_quoted_list(words: Collection[str]) -> str:
    """Return the first of `words` in quotes, and the number of the others."""
    listed = ", ".join(map(quote_text, islice(words, _MAX_LISTED_COUNT)))
    omitted_count = len(words) - _MAX_LISTED_COUNT
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed
