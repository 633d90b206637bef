"""The unit of money that a heading or title states, such as "£k" or "USD millions"."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from moportfolio.formats.tabular.numbers import CURRENCY_PATTERN, normalize_currency
from moportfolio.formats.values import Cell

_CURRENCY = CURRENCY_PATTERN.replace(r"\b", "")
_SCALES = {
    exponent: re.compile(
        rf"\b(?:{words})s?\b|(?:{_CURRENCY}) ?['’]?(?:{symbols})\b|\b(?:{symbols}) ?(?:{_CURRENCY})"
        rf"|[(\[]['’]?(?:{symbols})[)\]]",
        re.IGNORECASE,
    )
    for exponent, words, symbols in (
        (9, "billion", "bn?"),
        (6, "million|mio", "mm?|mn|000,?000s?"),
        (3, "thousand|tsd", "k|000s?"),
    )
}


class MoneyUnit(NamedTuple):
    exponent: int  # 3 for thousands
    currency: str  # "" if none is stated


def find_money_unit(texts: Iterable[Cell]) -> MoneyUnit | None:
    """Return the unit in the first of `texts` that states one, as "2027 (£k)" does."""
    for text in (cell[:200] for cell in texts if isinstance(cell, str)):
        exponent = next((key for key, pattern in _SCALES.items() if pattern.search(text)), 0)
        if (currency := normalize_currency(text)) or exponent:
            return MoneyUnit(exponent, currency)
    return None
