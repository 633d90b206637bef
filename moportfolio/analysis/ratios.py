"""Ratios of two totals, such as benefit / cost, which are shown and never optimised."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.names import find_column, list_columns, match_columns
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.verification import compute_exact_totals


class Ratio(NamedTuple):
    """The total of the column `numerator` over that of `denominator`."""

    name: str
    numerator: str
    denominator: str

    def compute_values(self, instance: Instance, bits: np.ndarray) -> list[Decimal | None]:
        """Return the ratio of each packed row of `bits`; None where the denominator is 0."""
        top, bottom = map(instance.get_column, (self.numerator, self.denominator))
        totals = (units.tolist() for units in compute_exact_totals(instance, [top, bottom], bits))
        return [
            convert_fraction(Fraction(x * bottom.denominator, y * top.denominator)) if y else None
            for x, y in zip(*totals, strict=True)
        ]


def find_ratios(instance: Instance, texts: Iterable[str]) -> tuple[Ratio, ...]:
    """Return the instance's ratio metrics, and then one ratio for each text "COL / COL"."""
    metrics = instance.document.get("metrics", {})
    ratios = [Ratio(name, *operands) for name, operands in instance.ratio_metrics.items()]
    columns = list(dict.fromkeys([*list_columns(instance.projects), *metrics, *instance.columns]))
    for text in texts:
        # A column's own name may hold a slash.
        splits = [(text[:x], text[x + 1 :]) for x, character in enumerate(text) if character == "/"]
        if not splits:
            raise InputError(
                f'--ratio: {quote_text(text)} has no "/". Write it as "benefit / cost".'
            )
        splits.sort(key=lambda parts: not all(match_columns(x.strip(), columns) for x in parts))
        names = [find_column(part.strip(), columns, "--ratio") for part in splits[0]]
        with prefix_error_location("--ratio"):
            list(map(instance.get_column, names))
        ratios.append(Ratio(" / ".join(names), *names))
    return tuple(dict.fromkeys(ratios))
