"""The bounds of an instance that a page can move, under keys that outlast other edits."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.numbers import parse_number
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.model.limits import SIDES, Side
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.report import text
from moportfolio.web.document import BoundEdit

SIDE_PHRASES = {"max": "at most", "min": "at least"}
_ENTRY_NUMBER = re.compile(r"^(?:limit|rule) [0-9]+ (?=\()")
_FUND_NOUN = re.compile(r"\b(?:fund|grant|bond|loan|reserve)s?$", re.I)
_STATED_BOUND = re.compile(r"-?[0-9.]+ (?=<=)|(?<=[<>]=) -?[0-9.]+")


class Bound(NamedTuple):
    """One side of one limit in one period. The groups of a `for_each` entry share it."""

    key: str
    side: Side
    entry_name: str
    period: str | None
    value: Decimal
    address: dict[str, Any]  # as `Instance.replace` takes it
    is_share: bool = False
    is_integer: bool = False
    is_added: bool = False  # by a what-if

    @property
    def name(self) -> str:
        return self.entry_name if self.period is None else f"{self.entry_name} in {self.period}"

    @property
    def entry(self) -> object:
        """Equal for the bounds of one entry of the document."""
        return self.address.get("limit"), self.address.get("fund")

    def build_edit(self, value: Decimal) -> dict[str, Any]:
        """Return the entry of `bounds` in `Instance.replace` that sets this bound."""
        side = {} if "fund" in self.address else {"side": self.side}
        return self.address | side | {"value": value}

    def format_value(self, value: Decimal) -> str:
        return f"{value:%}" if self.is_share else f"{value:,f}"

    def parse_value(self, typed: str) -> Decimal:
        number = parse_number(typed, ".")
        if number is None:
            raise InputError(
                f"{self.name}: {quote_text(typed)} is not a number. Type one such as 1,250.5."
            )
        if "%" in typed and not self.is_share:
            raise InputError(f"{self.name}: {quote_text(typed)} is a percentage. Type an amount.")
        return Decimal(number)


class BoundSet:
    """The bounds of `instance`, whose last `added_count` limit entries come from a what-if."""

    def __init__(self, instance: Instance, added_count: int = 0) -> None:
        self._bounds = {
            (bound.key, bound.side): bound
            for bound in (*_iterate_fund_bounds(instance), *_iterate_bounds(instance, added_count))
        }

    def __iter__(self) -> Iterator[Bound]:
        return iter(self._bounds.values())

    def find_bound(self, edit: BoundEdit) -> Bound | None:
        """An unnamed limit's key holds its bound, which a newer file may have changed."""
        if bound := self._bounds.get((edit.limit, edit.side)):
            return bound
        pattern = _STATED_BOUND.sub("", edit.limit), edit.side, False
        matches = [
            bound
            for bound in self
            if (_STATED_BOUND.sub("", bound.key), bound.side, bound.is_added) == pattern
        ]
        return matches[0] if len(matches) == 1 else None

    def find_by_address(self, address: dict[str, Any], side: Side) -> Bound | None:
        return next(
            (bound for bound in self if (bound.address, bound.side) == (address, side)), None
        )

    def set_value(self, bound: Bound, value: Decimal) -> None:
        self._bounds[bound.key, bound.side] = bound._replace(value=value)


def create_keys(labels: Iterable[str]) -> list[str]:
    """Return distinct keys without the entry numbers, which change when an entry is removed."""
    counts, keys = Counter[str](), []
    for label in map(remove_entry_number, labels):
        counts[label] += 1
        keys.append(label if counts[label] == 1 else f"{label} ({counts[label]})")
    return keys


def remove_entry_number(label: str) -> str:
    return _ENTRY_NUMBER.sub("", label)


def _format_fund_name(name: str) -> str:
    if name.lower().startswith("the "):
        return name
    return f"the {name}" if _FUND_NOUN.search(name) else f"the fund {name}"


def _iterate_fund_bounds(instance: Instance) -> Iterator[Bound]:
    for fund in instance.funds:
        is_yearly = isinstance(fund.available, list)
        name = _format_fund_name(fund.name)
        for index, amount in enumerate(to_list(fund.available)):
            period = format_cell(instance.periods[index]) if is_yearly else None
            key = f"fund {fund.id}" + (f" in {period}" if is_yearly else "")
            address = {"fund": fund.id, "period": index if is_yearly else None}
            if amount is not None:
                yield Bound(key, "max", name, period, Decimal(amount), address)


def _iterate_bounds(instance: Instance, added_count: int) -> Iterator[Bound]:
    distinct: dict[object, Limit] = {}
    for limit in instance.limits:
        if not limit.is_funding:
            distinct.setdefault((limit.location, limit.period_index, limit.is_cumulative), limit)
    limits = list(distinct.values())
    locations = list(dict.fromkeys(limit.location for limit in limits))
    added_locations = locations[len(locations) - added_count :]
    periods = [
        None if limit.period_index is None else format_cell(instance.periods[limit.period_index])
        for limit in limits
    ]
    groups = ["".join(f", for each {column}" for column in limit.group) for limit in limits]
    keys = create_keys(
        limit.entry_label + group + ("" if period is None else f" in {period}")
        for limit, group, period in zip(limits, groups, periods, strict=True)
    )
    for limit, key, group, period in zip(limits, keys, groups, periods, strict=True):
        entry = dataclasses.replace(limit, label=limit.entry_label)
        for side in reversed(SIDES):
            if (value := limit.get_stated_bound(side)) is not None:
                yield Bound(
                    key,
                    side,
                    text.format_limit_name(entry) + group,
                    period,
                    value,
                    limit.get_address(),
                    is_share=limit.measure == "share",
                    is_integer=limit.column in (None, "changes") and limit.measure == "total",
                    is_added=limit.location in added_locations,
                )
