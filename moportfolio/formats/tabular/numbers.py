"""Exact numbers from cells as people write them: $1,200.50, 1.200,50 €, (40), 12% or a dash."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from moportfolio.core.errors import InputError, Resolution, quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.values import MAX_DIGITS, Cell, Number, format_cell, is_number

CURRENCY_PATTERN = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[£¥€¢₠-⃀]|zł|Kč|\b(?:kr|Rs)\b\.?"
    r"|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
)
_CURRENCY = re.compile(CURRENCY_PATTERN)
_CURRENCY_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}
_ASCII_PUNCTUATION = str.maketrans("−–—‒‐’", "-----'")
_PLAIN = re.compile(r"-?(?:[0-9]+|(?:0|[0-9]{4,})\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))")
_SIGNED = re.compile(r"\(\s*(.+?)\s*\)(%?)|-\s*(.+)|(.+?)\s*-|\+?\s*(.+)")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
# Indian grouping has groups of two, as in 12,34,567.
_DIGITS = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[., '])(?:[0-9]{3}(?P=group))*[0-9]{3}"
    r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
    r"(?:(?P<mark>[.,])(?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]{1,2})?"
)
_OTHER_MARK = {".": ",", ",": "."}
_ZERO_DASHES = ("-", "--")


class ParsedCell(NamedTuple):
    """The number in one cell, without the context of its column."""

    value: Number  # if `ambiguous_mark` is set, with that as the decimal mark
    decimal_mark: str = ""  # the decimal mark that the cell proves
    ambiguous_mark: str = ""  # the separator in 1,234 or 1.234
    is_grouped: bool = False  # whether a point or a comma separates thousands
    unit: str = ""  # a currency or %

    def resolve_value(self, decimal_mark: str) -> Number:
        if self.ambiguous_mark in ("", decimal_mark):
            return self.value
        value = self.value * 1000
        return int(value) if value == int(value) else value


class NumberFormat(NamedTuple):
    """What is known about a file's decimal mark."""

    decimal_mark: str = ""
    is_declared: bool = False  # by --decimal, which overrides the cells


class ParsedColumn(NamedTuple):
    values: list[Number | None]  # None for a cell that is not a number, or is in `errors`
    errors: dict[int, InputError]  # by index, for cells that are ambiguous or inconsistent
    unit: str = ""  # the currency or % of the cells that have one


def parse_column(
    cells: Sequence[Cell],
    number_format: NumberFormat | None = None,
    parsed_cells: Sequence[ParsedCell | None] | None = None,
) -> ParsedColumn:
    """Parse a column, whose own cells decide whether 1,234 is 1234 or 1.234.

    Args:
        cells: The column.
        number_format: The file's decimal mark, used if no cell proves one.
        parsed_cells: The results of `read_cell` on `cells`, if they are available.
    """
    parsed_cells = list(map(read_cell, cells)) if parsed_cells is None else parsed_cells
    values = [None if parsed is None else parsed.value for parsed in parsed_cells]
    styles = {parsed[1:] for parsed in parsed_cells if parsed}
    if styles <= {("", "", False, ""), (".", "", False, "")}:
        return ParsedColumn(values, {})
    numbers = [parsed for parsed in parsed_cells if parsed]
    decimal_mark = _choose_decimal_mark(numbers, number_format or NumberFormat())
    group_marks = {_OTHER_MARK[parsed.decimal_mark] for parsed in numbers if parsed.is_grouped}
    currency = next((parsed.unit for parsed in numbers if parsed.unit not in ("", "%")), "")
    has_percentages = any(parsed.unit == "%" for parsed in numbers)
    errors: dict[int, InputError] = {}
    for index, parsed in enumerate(parsed_cells):
        if parsed is None:
            continue
        value, cause = parsed.resolve_value(decimal_mark), None
        if parsed.ambiguous_mark and not decimal_mark:
            errors[index] = create_separator_error(cells[index], parsed)
        elif parsed.decimal_mark in group_marks and not parsed.is_grouped:
            cause = (
                f'has "{parsed.decimal_mark}" before decimals, and other cells between thousands. '
                "Write them all one way"
            )
        elif parsed.unit not in ("", "%", currency):
            cause = f"is in {parsed.unit}, and other cells in {currency}. Use one currency"
        elif has_percentages and parsed.unit != "%" and not -1 <= value <= 1:
            cause = "has no % sign, and other cells have. Write them all one way"
        if cause:
            errors[index] = InputError(f"{quote_text(format_cell(cells[index]))} {cause}.")
        values[index] = None if index in errors else value
    return ParsedColumn(values, errors, "%" if has_percentages else currency)


def _choose_decimal_mark(numbers: list[ParsedCell], number_format: NumberFormat) -> str:
    """Return the decimal mark for a column's ambiguous cells, or "" if it is unknown."""
    file_mark = number_format.decimal_mark
    if number_format.is_declared:
        return file_mark
    if proven_marks := {parsed.decimal_mark for parsed in numbers} - {""}:
        return proven_marks.pop() if len(proven_marks) == 1 else ""
    ambiguous = [parsed for parsed in numbers if parsed.ambiguous_mark]
    separators = {parsed.ambiguous_mark for parsed in ambiguous}
    if len(separators) != 1:
        return file_mark
    (separator,) = separators
    if all(parsed.unit == "%" for parsed in ambiguous):
        return separator
    # Currency amounts have two decimals at most, except $1.234 or £1.234 in millions.
    is_currency = any(
        parsed.unit and separator + parsed.unit not in (".$", ".£") for parsed in ambiguous
    )
    if file_mark != separator:
        return file_mark or (_OTHER_MARK[separator] if is_currency else "")
    # Decimals are padded in all cells or in none, so 1.200 beside 950 contradicts `file_mark`.
    is_padded = any(parsed.value * 1000 % 10 == 0 for parsed in ambiguous)
    has_integers = any(parsed.value and not parsed.ambiguous_mark for parsed in numbers)
    return "" if is_currency or (is_padded and has_integers) else file_mark


def create_separator_error(cell: Cell, parsed: ParsedCell) -> AmbiguousInputError:
    """Return the error for a cell such as 1,234 when the decimal mark is unknown."""
    values = {mark: format_cell(parsed.resolve_value(mark)) for mark in ".,"}
    separator, other = parsed.ambiguous_mark, _OTHER_MARK[parsed.ambiguous_mark]
    return AmbiguousInputError(
        f"{quote_text(format_cell(cell))} could be {values[separator]} or {values[other]}.",
        [
            Resolution(f"Read it as {values[mark]}", {"decimal": mark})
            for mark in (separator, other)
        ],
    )


def parse_number(cell: Cell, decimal_mark: str = "") -> Number | None:
    """Return the exact number in one cell, or None if it has none.

    `decimal_mark` is "." or "," if the file proves it. Without it, 1,234 and 1.234 raise
    InputError, since they have two readings.
    """
    parsed = read_cell(cell)
    if parsed and parsed.ambiguous_mark and not decimal_mark:
        raise InputError(
            f"{quote_text(format_cell(cell))} could be {format_cell(parsed.value)} or "
            f"{format_cell(parsed.resolve_value(''))}. Remove the thousands separator, or add a "
            "fourth decimal."
        )
    return None if parsed is None else parsed.resolve_value(decimal_mark)


def parse_typed_number(cell: Cell, number_format: NumberFormat) -> ParsedCell:
    """Parse a number typed in an option or a setting, and resolve its separator.

    The point is the decimal mark, unless the file or the number itself suggests otherwise.
    """
    parsed = read_cell(cell)
    if parsed is None:
        fix = "Write it in full, such as 12000."
        raise InputError(f"{quote_text(format_cell(cell))} is not a number. {fix}")
    decimal_mark = number_format.decimal_mark
    if parsed.ambiguous_mark and parsed.unit != "%" and not number_format.is_declared:
        is_padded = parsed.ambiguous_mark == "." and parsed.value * 1000 % 10 == 0
        if is_padded and decimal_mark == ",":  # 3.000 beside cells such as 1.200,50
            return ParsedCell(parsed.resolve_value(","), unit=parsed.unit)
        if decimal_mark == "," or (is_padded and not decimal_mark):
            raise create_separator_error(cell, parsed)
    decimal_mark = parsed.ambiguous_mark if parsed.unit == "%" else decimal_mark or "."
    return ParsedCell(parsed.resolve_value(decimal_mark), unit=parsed.unit)


def find_decimal_mark(cells: Iterable[Cell]) -> str:
    """Return the decimal mark that `cells` prove, or "" if they prove none or both."""
    marks = {parsed.decimal_mark for parsed in map(read_cell, cells) if parsed} - {""}
    return marks.pop() if len(marks) == 1 else ""


def find_format_unit(format_code: str) -> str:
    """Return "%" or the currency that an Excel number format shows, or ""."""
    # In [$€-407] the first $ is syntax. _x is padding of the width of x, and *x is fill.
    visible = re.sub(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].", r"\1", format_code)
    if "%" in re.sub(r'"[^"]*"|\\.', "", visible):
        return "%"
    return normalize_currency(visible.replace("\\", ""))


def normalize_currency(text: str) -> str:
    """Return the currency in `text`, with one spelling for "USD" and "$", or ""."""
    currency = _CURRENCY.search(unicodedata.normalize("NFKC", text))
    return _CURRENCY_SYMBOLS.get(currency[0], currency[0]) if currency else ""


def read_cell(cell: Cell) -> ParsedCell | None:
    """Parse one cell without context. Return None if it is not a number."""
    if isinstance(cell, str):
        return _parse_text(cell) if len(cell) <= MAX_DIGITS else None
    return ParsedCell(cell) if is_number(cell) else None


@lru_cache(maxsize=4096)  # Sheets repeat a few texts, such as "$0.00", very often.
def _parse_text(cell: str) -> ParsedCell | None:
    if _PLAIN.fullmatch(cell):
        return ParsedCell(Decimal(cell), ".") if "." in cell else ParsedCell(int(cell))
    if cell in _ZERO_DASHES:
        return ParsedCell(0)
    # NFKC would turn a footnote mark such as ¹ or ① into a digit.
    has_mark = not cell.isascii() and any(char.isnumeric() != char.isdecimal() for char in cell)
    if has_mark or cell[:4].isalpha():
        return None
    text = unicodedata.normalize("NFKC", cell).translate(_ASCII_PUNCTUATION)
    text, unit = text.strip().removeprefix("'"), ""
    if currency := _CURRENCY.search(text):
        before, after = text[: currency.start()], text[currency.end() :]
        if before.strip("(+- ") and after.strip(")- "):
            return None
        text, unit = (before + after).strip(), _CURRENCY_SYMBOLS.get(currency[0], currency[0])
    if text in _ZERO_DASHES:
        return ParsedCell(0)
    signed = _SIGNED.fullmatch(re.sub(r"(?<=\d)[.,]--?$", "", text))
    if signed is None:
        return None
    digits = "".join(filter(None, signed.groups()))
    if digits.endswith("%") and not unit:
        digits, unit = digits[:-1].rstrip(), "%"
    return _parse_digits(digits, "" if signed[5] else "-", unit)


def _parse_digits(digits: str, sign: str, unit: str) -> ParsedCell | None:
    parts = _DIGITS.fullmatch(digits)
    if parts is None or not (parts["whole"] or parts["fraction"]):
        return None
    group_mark = next((char for char in ".," if char in parts["whole"]), "")
    if group_mark and group_mark == parts["mark"]:
        return None
    whole = re.sub(r"\D", "", parts["whole"])
    fraction = f".{parts['fraction']}" if parts["fraction"] else ""
    exponent = int((parts["exponent"] or "e0")[1:]) - (2 if unit == "%" else 0)
    exact = Decimal(f"{sign}{whole}{fraction}e{exponent}")
    value = int(exact) if exponent >= len(fraction[1:]) else exact
    if _AMBIGUOUS.fullmatch(digits):
        return ParsedCell(value, ambiguous_mark=parts["mark"], unit=unit)
    decimal_mark = _OTHER_MARK[group_mark] if group_mark else parts["mark"] if fraction else ""
    return ParsedCell(value, decimal_mark, is_grouped=bool(group_mark), unit=unit)
