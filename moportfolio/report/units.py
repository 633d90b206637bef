"""The currency and scale of a column, as its heading or its cells state them."""

from functools import lru_cache
from typing import NamedTuple

from moportfolio.analysis.portfolios import get_column_label
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.spreadsheet.units import find_money_unit

_SCALE_SUFFIXES = {0: "", 3: "k", 6: "m", 9: "bn"}


class Unit(NamedTuple):
    """What surrounds the digits of an amount, as in "£20m"."""

    prefix: str = ""
    suffix: str = ""

    def format_number(self, number: str) -> str:
        """Return the formatted `number` with this unit; a sign stays in front."""
        digits = number.lstrip("+-")
        return f"{number.removesuffix(digits)}{self.prefix}{digits}{self.suffix}"


def get_unit(instance: Instance, name: str) -> Unit:
    """Return the unit of a column. A metric has that of the columns it adds or subtracts."""
    metric = instance.document.get("metrics", {}).get(name)
    if metric is None:
        currency = instance.source.units.get(name, "")
        return _parse_unit(name, "" if currency == "%" else currency)
    if "drawn_from" in metric:
        return get_unit(instance, "cost")
    terms = {} if metric.get("normalize") or metric.get("weights") else metric.get("sum", {})
    units = {get_unit(instance, x) for x, factor in terms.items() if abs(factor) == 1 and x != name}
    units.discard(Unit())
    return units.pop() if len(units) == 1 else Unit()


def format_heading(instance: Instance, name: str) -> str:
    """Return the column's label, followed by its unit unless the label states that."""
    unit, label = get_unit(instance, name), get_column_label(instance, name)
    return label if unit == _parse_unit(label, "") else f"{label} ({''.join(unit).strip()})"


def describe_column(instance: Instance, name: str) -> dict[str, str]:
    """Return the fields by which a page names a column and formats its amounts."""
    label = get_column_label(instance, name)
    return {"name": name, "label": label, **get_unit(instance, name)._asdict()}


@lru_cache(maxsize=1024)
def _parse_unit(heading: str, cell_currency: str) -> Unit:
    exponent, currency = find_money_unit([heading]) or (0, "")
    currency = currency or cell_currency
    return Unit(currency + " " * currency[-1:].isalpha(), _SCALE_SUFFIXES[exponent])
