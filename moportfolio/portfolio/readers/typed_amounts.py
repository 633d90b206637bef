"""Amounts that are typed as a budget, a bound or a fund, in the unit of the column they cap."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import is_blank
from moportfolio.formats.tabular.numbers import (
    CURRENCY_PATTERN,
    ParsedCell,
    parse_typed_number,
    read_cell,
)
from moportfolio.formats.tabular.table import TruncatedDecimal
from moportfolio.formats.values import Cell, Number, format_cell, is_number, validate_number
from moportfolio.portfolio.readers.context import ParseContext, iterate_choices
from moportfolio.portfolio.readers.options import Amount
from moportfolio.portfolio.readers.spreadsheet.units import MoneyUnit

NO_BOUND = "none"  # in a list of bounds by period

_SUFFIX_EXPONENTS = {
    **dict.fromkeys(("k", "thousand"), 3),
    **dict.fromkeys(("m", "mm", "mn", "mio", "million"), 6),
    **dict.fromkeys(("b", "bn", "billion"), 9),
}
_ABBREVIATED_AMOUNT = re.compile(
    rf"(.*\d) ?(?i:({'|'.join(_SUFFIX_EXPONENTS)})\.?) ?({CURRENCY_PATTERN})?"
)
_SCALED_HEADING = re.compile(
    r"\b[km] ?(?:[$€£]|eur\b|usd\b|gbp\b)|[$€£] ?(?:[km]|mn|bn|['’]?000s?)\b|thousand|million",
    re.IGNORECASE,
)
_DISTINCT_CURRENCIES = {"$", "€", "£", "¥"}
# An abbreviated amount above this multiple of its column's sum suggests an unstated unit.
_MAX_AMOUNT_RATIO = 3


class AmountParser:
    """`list_columns` returns the columns that a column or metric sums."""

    def __init__(
        self, context: ParseContext, list_columns: Callable[[str], Collection[str]]
    ) -> None:
        self.context, self._list_columns = context, list_columns

    def parse_option(self, typed: Amount, option: str, column: str | None = None) -> Number:
        with prefix_error_location(option):
            if not isinstance(typed, str):
                return validate_number(typed)
            if "%" in typed:
                raise InputError(f'give an amount. For a share, add the limit "COL<={typed}".')
            return self.parse_number(typed.strip(), column, checks_scale=True).value

    def parse_number(self, cell: Cell, column: str | None, checks_scale: bool) -> ParsedCell:
        """With `checks_scale`, refuse a plain currency amount for a column in thousands."""
        number, exponent = (cell, 0) if column is None else _split_suffix(cell)
        parsed = parse_typed_number(number, self.context.number_format)
        if column is None:
            return parsed
        typed, column_unit = quote_text(format_cell(cell)), self.context.get_unit(column)
        if exponent:
            column_unit = column_unit or self._get_money_unit(column, typed).currency
            parsed = parsed._replace(value=self._convert_unit(parsed, exponent, column, typed))
        elif checks_scale and parsed.unit not in ("", "%") and _SCALED_HEADING.search(column):
            raise InputError(
                f"{typed} has a currency sign, but {quote_text(column)} counts thousands or "
                "millions. Give a plain number in the column's unit."
            )
        if len({parsed.unit, column_unit} & _DISTINCT_CURRENCIES) == 2:
            raise InputError(
                f"{typed} is in {parsed.unit}, but {quote_text(column)} is in {column_unit}. Give "
                "a number in the column's currency."
            )
        return parsed

    def _get_money_unit(self, name: str, typed: str) -> MoneyUnit:
        units = [
            self.context.get_money_unit(column) or MoneyUnit(0, "")
            for column in self._list_columns(name)
        ]
        if len({unit.exponent for unit in units}) > 1:
            raise InputError(
                f"{typed} has no single reading, since {quote_text(name)} sums columns of several "
                "units. Write it as a plain number."
            )
        return max(units, default=MoneyUnit(0, ""))

    def _convert_unit(self, parsed: ParsedCell, exponent: int, column: str, typed: str) -> Number:
        """Return `parsed` times 10**`exponent`, in the unit of `column`."""
        unit = self._get_money_unit(column, typed)
        value = Decimal(f"{Decimal(parsed.value).scaleb(exponent - unit.exponent):f}")
        if unit == MoneyUnit(6, "") and exponent != 6:
            raise InputError(
                f"{typed} has no single reading, since {quote_text(column)} may count millions or "
                "metres. Give a plain number in the column's unit."
            )
        total = sum(
            _sum_magnitudes(choice.get(name, 1))
            for choice in iterate_choices(self.context.projects)
            for name in self._list_columns(column)
        )
        if not unit.exponent and abs(value) > _MAX_AMOUNT_RATIO * total:
            raise InputError(
                f"{typed} is {value:,f}, but all amounts of {quote_text(column)} sum to only "
                f"{Decimal(total):,f}, so they may be in thousands or millions. Give a plain "
                "number in the column's unit."
            )
        return int(value) if value == int(value) else value


def _split_suffix(cell: Cell) -> tuple[Cell, int]:
    """Split "$1.5M" into "$1.5" and 6. Any other cell has the exponent 0."""
    match = _ABBREVIATED_AMOUNT.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if match is None or read_cell(number := match[1] + (match[3] or "")) is None:
        return cell, 0
    return number, _SUFFIX_EXPONENTS[match[2].lower()]


def is_abbreviated_amount(cell: Cell) -> bool:
    return _split_suffix(cell)[1] > 0


def _sum_magnitudes(amount: object) -> Number:
    """Return the size of an amount over its periods; for an uncertain one, of its largest case."""
    if isinstance(amount, dict):
        return max(map(_sum_magnitudes, amount.get("scenarios") or amount.values()))
    if isinstance(amount, list):
        return sum(map(_sum_magnitudes, amount))
    return max(amount, -amount) if is_number(amount) else 0


def round_up_bound(value: Number) -> Number:
    """Return an upper bound that includes what a spreadsheet's quotient lost to truncation."""
    return value + value.get_error_bound() if isinstance(value, TruncatedDecimal) else value


def split_bounds(cell: Cell, period_count: int) -> list[Cell]:
    """Split "150/200/250". A comma without a space may also separate thousands."""
    if not isinstance(cell, str):
        return [cell]
    parts = [part.strip() for part in re.split(r"[;/]|, ", cell.strip("[]")) if not is_blank(part)]
    pieces = parts[0].split(",") if len(parts) == 1 else []
    if len(pieces) > 1 and read_cell(_split_suffix(parts[0])[0]) is None:
        return list(pieces)
    if len(pieces) == period_count > 1 and not any(piece.startswith("0") for piece in pieces):
        raise InputError(
            f"{quote_text(cell)} could be one number or one for each period. Write "
            f"{quote_text(''.join(pieces))} or {quote_text('/'.join(pieces))}."
        )
    return list(parts) or [cell]
