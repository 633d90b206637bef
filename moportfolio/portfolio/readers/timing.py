"""How the amounts of a column fall in time, in the words that planners type."""

import re
from typing import Any, NamedTuple

from moportfolio.core.errors import InputError, format_quoted_list, quote_text

MOVES = "moves with the project"

_YEARS = r"(?:years?|periods?)"
_EVERY_YEAR = r"(?:(?:every|each|per) (?:year|period)|yearly|annual(?:ly)?|recurring)"
_START, _END = r"(?:(?:its |the )?start|it starts)", r"(?:(?:its |the )?end|it ends|completion)"
# Each phrase has the JSON key that it gives, whether that waits for the project's end, and its
# other spellings.
_PHRASES = {
    MOVES: ("", False, r"moves(?: with(?: the)? project)?|once"),
    "every year from its start": ("recurring", False, rf"{_EVERY_YEAR}(?: from {_START})?"),
    "every year after it ends": ("recurring", True, rf"{_EVERY_YEAR} (?:after|from) {_END}"),
    "fixed years": ("recurring", False, rf"(?:fixed|calendar)(?: {_YEARS})?"),
    "fixed years after it ends": ("recurring", True, rf"fixed {_YEARS} after {_END}"),
    "until it starts": ("until_start", False, rf"until {_START}|do(?:ing)? nothing"),
    "until it ends": ("until_start", True, rf"until {_END}"),
    "by start year": ("by_start", False, r"by start(?: year| period)?"),
}
TIMING_PHRASES = tuple(_PHRASES)
_TIMING = re.compile(
    rf"(?P<phrase>.+?)(?:,? (?:plus|delayed(?: by)?) (?P<delay>\d{{1,3}}) {_YEARS})?"
    rf"(?:,? for (?:(?P<life>\d{{1,3}}) {_YEARS}|(?P<life_column>.+?)(?: {_YEARS})?))?",
    re.IGNORECASE,
)


class Timing(NamedTuple):
    phrase: str  # one of `TIMING_PHRASES`
    delay: int = 0  # in periods, beyond what the phrase says
    life: int | str | None = None  # a number of periods, or the column that holds it

    @property
    def key(self) -> str:
        """The key of the JSON format, or "" for an amount that moves with its project."""
        return _PHRASES[self.phrase][0]

    @property
    def needs_years(self) -> bool:
        return self.key == "by_start" or self.phrase.startswith("fixed")

    def build_amount(self, value: Any, duration: int, life: int | None) -> dict[str, Any]:
        """Return `value` as a calendar amount of a project that lasts `duration` periods."""
        delay = self.delay + duration * _PHRASES[self.phrase][1]
        return (
            {self.key: value}
            | ({"delay": delay} if delay else {})
            | ({} if life is None else {"life": life})
        )

    def format_text(self) -> str:
        delay = f", plus {self.delay} year{'s' * (self.delay != 1)}" if self.delay else ""
        life = "" if self.life is None else f", for {self.life} year{'s' * (self.life != 1)}"
        return f"{self.phrase}{delay}{life}"


def find_timing(text: str) -> Timing | None:
    """Parse text such as "every year after it ends, for 20 years", or return None."""
    match = _TIMING.fullmatch(" ".join(text[:200].split()))
    for phrase, (key, _, pattern) in _PHRASES.items() if match else ():
        if match and re.fullmatch(pattern, match["phrase"], re.IGNORECASE):
            life = int(match["life"]) if match["life"] else match["life_column"]
            is_valid = (life is None or key == "recurring") and (
                not match["delay"] or key in ("recurring", "until_start")
            )
            return Timing(phrase, int(match["delay"] or 0), life) if is_valid else None
    return None


def parse_timing(text: str) -> Timing:
    if (timing := find_timing(text)) is None:
        raise InputError(
            f"cannot read the timing {quote_text(text)}. Write one of "
            f'{format_quoted_list(TIMING_PHRASES)}, with "for 20 years" if it recurs that long.'
        )
    return timing


def describe_amount(amount: Any, duration: int) -> Timing | None:
    """Return the timing of a calendar amount, or None for any other."""
    keys = (
        amount.keys() & {"recurring", "until_start", "by_start"} if isinstance(amount, dict) else ()
    )
    for key in keys:
        delay = amount.get("delay", 0)
        is_after_end = delay == duration > 0
        is_fixed = key == "recurring" and isinstance(amount[key], list)
        phrase = next(
            phrase
            for phrase, (other_key, waits, _) in _PHRASES.items()
            if (other_key, waits, phrase.startswith("fixed")) == (key, is_after_end, is_fixed)
        )
        return Timing(phrase, 0 if is_after_end else delay, amount.get("life"))
    return None


def count_duration(choice: dict[str, Any], cost_column: str = "cost") -> int:
    """Return the periods from a project's start to its end."""
    duration, cost = choice.get("duration"), choice.get(cost_column)
    if isinstance(duration, int):
        return duration
    while isinstance(cost, dict):
        cost = cost["scenarios"][0] if "scenarios" in cost else cost.get("likely")
    return len(cost) if isinstance(cost, list) else 1
