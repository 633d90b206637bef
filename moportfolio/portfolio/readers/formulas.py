"""Parses a metric's formula into coefficients. Nothing is evaluated as code."""

import re
from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction
from typing import NoReturn

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.names import find_column, match_columns
from moportfolio.formats.values import MAX_DIGITS, Number
from moportfolio.portfolio.readers.expressions import validate_length

MAX_NESTING_DEPTH = 20
COEFFICIENT_DIGITS = 12  # of a quotient that is not a finite decimal

_OPERATORS = str.maketrans("−–×·÷", "--**/")
_NUMBER = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})\s*(%?)\s*(?=[-+*/)]|$)")
_QUOTED_NAME = re.compile(r'"((?:[^"]|"")+)"|\[([^\]]+)\]')
_NAME_END = re.compile(r"(?=[-+*/)]|$)")
_MAX_NAME_CANDIDATES = 8

LinearForm = dict[str | None, Fraction]  # column to coefficient; None is the constant term


def parse_formula(text: str, columns: Sequence[str], location: str) -> dict[str, Number]:
    """Return the coefficient of each column in a formula such as "benefit - 1.2 * cost".

    Args:
        text: A linear expression of numbers, column names, + - * / and parentheses. A name may
            be written in double quotes or square brackets.
        columns: The names that the formula may use.
        location: Where the formula was typed, for errors.
    """
    validate_length(text, location)
    parser = _FormulaParser(text, columns, location)
    form = parser.parse_sum(depth=0)
    if parser.peek_character():
        parser.raise_error("expected + or -")
    if form.pop(None, 0) or not form:
        parser.raise_error("every term needs a column; use count for an amount for each project")
    return {name: _convert_fraction(value) for name, value in form.items() if name is not None}


def _convert_fraction(value: Fraction) -> Number:
    if value.denominator == 1:
        return value.numerator
    is_finite = 10**MAX_DIGITS % value.denominator == 0
    context = Context(prec=3 * MAX_DIGITS if is_finite else COEFFICIENT_DIGITS)
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


class _FormulaParser:
    """A recursive-descent parser."""

    def __init__(self, text: str, columns: Sequence[str], location: str) -> None:
        self._text = text.strip().removeprefix("=")
        self._operators = self._text.translate(_OPERATORS)
        self._columns, self._location, self._offset = columns, location, 0

    def raise_error(self, error_message: str) -> NoReturn:
        remainder = self._text[self._offset :].strip()
        position = f" at {quote_text(remainder)}" if remainder else ""
        raise InputError(
            f"{self._location}: cannot read the formula {quote_text(self._text)}{position}: "
            f'{error_message}. Write a sum such as "benefit - 1.2 * cost".'
        )

    def peek_character(self) -> str:
        self._offset = len(self._text) - len(self._text[self._offset :].lstrip())
        return self._operators[self._offset : self._offset + 1]

    def _accept_operator(self, operators: str) -> str:
        character = self.peek_character()
        if not character or character not in operators:
            return ""
        self._offset += 1
        return character

    def parse_sum(self, depth: int) -> LinearForm:
        form = self._parse_product(depth)
        while operator := self._accept_operator("+-"):
            for name, value in self._parse_product(depth).items():
                form[name] = form.get(name, Fraction()) + (value if operator == "+" else -value)
        return form

    def _parse_product(self, depth: int) -> LinearForm:
        form = self._parse_factor(depth)
        while operator := self._accept_operator("*/"):
            factor = self._parse_factor(depth)
            if operator == "*" and form.keys() == {None}:
                form, factor = factor, form
            if factor.keys() != {None}:
                self.raise_error("a column can only be multiplied or divided by a number")
            if operator == "/" and not factor[None]:
                self.raise_error("it divides by 0")
            scale = factor[None] if operator == "*" else 1 / factor[None]
            form = {name: value * scale for name, value in form.items()}
        return form

    def _parse_factor(self, depth: int) -> LinearForm:
        if depth > MAX_NESTING_DEPTH:
            self.raise_error(f"it is nested more than {MAX_NESTING_DEPTH} levels deep")
        if sign := self._accept_operator("+-"):
            form = self._parse_factor(depth + 1)
            return {name: value if sign == "+" else -value for name, value in form.items()}
        if self._accept_operator("("):
            form = self.parse_sum(depth + 1)
            if not self._accept_operator(")"):
                self.raise_error("expected )")
            return form
        if match := _QUOTED_NAME.match(self._text, self._offset):
            self._offset = match.end()
            name = match[2] or match[1].replace('""', '"')
            return {find_column(name, self._columns, self._location): Fraction(1)}
        if match := _NUMBER.match(self._operators, self._offset):
            self._offset = match.end()
            return {None: Fraction(match[1]) / (100 if match[2] else 1)}
        return {self._parse_name(): Fraction(1)}

    def _parse_name(self) -> str:
        """Consume the longest column name, which may itself contain operators."""
        start = self._offset
        ends = [match.start() for match in _NAME_END.finditer(self._operators, start)]
        if ends[0] == start:
            self.raise_error("expected a column or a number")
        for end in reversed(ends[1:_MAX_NAME_CANDIDATES]):
            name = self._text[start:end].strip()
            if "*" not in name and len(matches := match_columns(name, self._columns)) == 1:
                self._offset = end
                return matches[0]
        self._offset = ends[0]
        return find_column(self._text[start : ends[0]].strip(), self._columns, self._location)
