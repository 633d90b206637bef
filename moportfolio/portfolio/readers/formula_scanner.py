"""A cursor over the text of a formula, which reads names that may contain operators."""

import re
from collections.abc import Sequence
from typing import NoReturn

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.names import find_column, match_columns

_OPERATORS = str.maketrans("−–×·÷", "--**/")
_QUOTED_NAME = re.compile(r'"((?:[^"]|"")+)"|\[([^\]]+)\]')
_NAME_END = re.compile(
    r"(?=[-+*/),]|$)|(?<=\S)(?=\s+(?:once|for e(?:ach|very)|in each|per|each|and year|where"
    r"|(?:weighted|divided) by|discounted)\b)",
    re.IGNORECASE,
)
_MAX_NAME_CANDIDATES = 12


class FormulaScanner:
    """`offset` is the index of the next character of `text`."""

    def __init__(self, text: str, location: str) -> None:
        self.text, self.location, self.offset = text.strip().removeprefix("="), location, 0
        self._operators = self.text.translate(_OPERATORS)

    def raise_error(self, error_message: str) -> NoReturn:
        remainder = self.text[self.offset :].strip()
        position = f" at {quote_text(remainder)}" if remainder else ""
        raise InputError(
            f"{self.location}: cannot read the formula {quote_text(self.text)}{position}: "
            f"{error_message}."
        )

    def peek_character(self) -> str:
        """Skip spaces, and return the next character, or "" at the end."""
        self.offset = len(self.text) - len(self.text[self.offset :].lstrip())
        return self._operators[self.offset : self.offset + 1]

    def accept_operator(self, operators: str) -> str:
        character = self.peek_character()
        if not character or character not in operators:
            return ""
        self.offset += 1
        return character

    def expect_operator(self, operator: str) -> None:
        if not self.accept_operator(operator):
            self.raise_error(f"expected {operator}")

    def accept_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.peek_character()
        if match := pattern.match(self._operators, self.offset):
            self.offset = match.end()
        return match

    def peek_argument(self) -> str:
        """Return the text up to the bracket that closes the current one, or up to the end."""
        self.peek_character()
        depth = 0
        for match in re.finditer(r'"[^"]*"|[()]', remainder := self.text[self.offset :]):
            depth += {"(": 1, ")": -1}.get(match[0], 0)
            if depth < 0:
                return remainder[: match.start()]
        return remainder

    def accept_name(self, names: Sequence[str]) -> str | None:
        """Consume a quoted name, or else the longest of `names`, if one comes next."""
        self.peek_character()
        if match := _QUOTED_NAME.match(self.text, self.offset):
            self.offset = match.end()
            return find_column(match[2] or match[1].replace('""', '"'), names, self.location)
        for end in reversed(self._list_name_ends()):
            name = self.text[self.offset : end].strip()
            if name and "*" not in name and len(matches := match_columns(name, names)) == 1:
                self.offset = end
                return matches[0]
        return None

    def expect_name(self, names: Sequence[str]) -> str:
        if (name := self.accept_name(names)) is not None:
            return name
        if not (typed := self.peek_name()):
            self.raise_error("expected a column or a number")
        return find_column(typed, names, self.location)

    def peek_name(self) -> str:
        """Return the text up to the next operator or keyword."""
        self.peek_character()
        return self.text[self.offset : self._list_name_ends()[0]].strip()

    def _list_name_ends(self) -> list[int]:
        matches = _NAME_END.finditer(self._operators, self.offset)
        return [
            match.start() for match, _ in zip(matches, range(_MAX_NAME_CANDIDATES), strict=False)
        ]
