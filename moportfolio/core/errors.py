"""The one error that bad input raises, and the wording its messages share."""

import difflib
import heapq
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

_MAX_QUOTE_LENGTH = 80
_MAX_COMPARED_COUNT = 500
_MAX_LISTED_COUNT = 12
_MAX_WORDED_RESOLUTIONS = 8
_OPTION_LABELS = {
    "maximize": "the objective",
    "minimize": "the objective",
    "cost": "the budget's column",
    "max-projects": "the number of projects",
    "metric": "the formula",
    "score": "the scores",
    "include": "forced in",
    "exclude": "forced out",
    "current": "today's plan",
    "periods": "the years",
    "uncertain": "the uncertain column",
    "id": "the column of ids",
    "where": "the row filter",
    "keep-rows": "the rows to keep",
    "skip-rows": "the rows to skip",
    "ignore": "the name to pass over",
    "decimal": "the decimal mark",
}
# Quoted text is the user's. A note may end with a clause on the option that overrides it.
_OPTION_MENTION = re.compile(
    r'"[^"\n]*"|(?P<clause>; --[a-z].*(?=\.$)|, (?:with|as in) --[a-z].*(?=\.$))'
    r"|(?<![\w-])--(?P<name>[a-z][a-z-]*)"
)


class Resolution(NamedTuple):
    """One remedy for an InputError. A page shows it as a control, and a terminal as an option."""

    label: str  # an imperative, such as "Skip row 7"
    # Keywords of `read`. A list extends the keyword's values; None asks the user for a value.
    options: Mapping[str, object]


class InputError(ValueError):
    """Bad input. The message names the location and the fix, and is safe to display.

    The message ends with `resolutions`, worded as command-line options.
    """

    def __init__(self, message: str = "", resolutions: Sequence[Resolution] = ()) -> None:
        self.resolutions = tuple(resolutions)
        self._advice = f" {_format_resolutions(resolutions)}" if resolutions else ""
        super().__init__(message + self._advice)

    @property
    def cause(self) -> str:
        """The message without the resolutions."""
        return str(self).removesuffix(self._advice)

    @property
    def description(self) -> str:
        """The message for a user who has no command line."""
        return reword_options(self.cause)


def _format_resolutions(resolutions: Sequence[Resolution]) -> str:
    def format_option(keyword: str, value: object) -> str:
        option = f"--{keyword.replace('_', '-')}"
        if value is None or value is True:
            return option
        texts = map(str, value if isinstance(value, list) else [value])
        return " ".join(
            f"{option} {text if re.fullmatch(r'[0-9][0-9,-]*|[a-z]+', text) else quote_text(text)}"
            for text in texts
        )

    if len(resolutions) > _MAX_WORDED_RESOLUTIONS:
        return f"Choose one with {format_option(next(iter(resolutions[0].options)), None)}."
    first, *others = (
        f"{escape_control_characters(label)} with "
        + " ".join(format_option(*item) for item in options.items())
        for label, options in resolutions
    )
    return ", or ".join([first, *(text[0].lower() + text[1:] for text in others)]) + "."


def reword_options(text: str) -> str:
    """Return a message, a note or a label with the names of settings in place of options."""

    def replace_mention(match: re.Match[str]) -> str:
        if name := match["name"]:
            return _OPTION_LABELS.get(name, f"the {name.replace('-', ' ')}")
        return "" if match["clause"] else match[0]

    return _OPTION_MENTION.sub(replace_mention, text)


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
