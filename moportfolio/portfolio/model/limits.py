"""Limits: bounds on a total, a share or an average, expanded by group and period."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import accumulate, takewhile
from typing import Any, Literal

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.model.columns import Column, Support, combine_columns, convert_fraction
from moportfolio.portfolio.model.limit_amounts import GroupAmounts, build_coefficient_amounts
from moportfolio.portfolio.model.matching import format_where
from moportfolio.portfolio.model.table import Table
from moportfolio.portfolio.model.variables import find_label
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error, locate_errors

# Coefficients over all limits. Those of a certain total count only where they are not 0.
MAX_LIMIT_AMOUNTS = 50_000_000
MAX_EXPANDED_LIMIT_COUNT = 200_000
FUNDS_LOCATION = ("funds",)
_RANGE_KEYS = ("from_period", "to_period")

Side = Literal["min", "max"]
SIDES: tuple[Side, Side] = ("max", "min")


@dataclass(frozen=True, eq=False)
class Limit:
    """`min * d <= total of amounts <= max * d`, where d is the total of `denominator`, or 1."""

    label: str
    column: str | None
    min: Decimal | None
    max: Decimal | None
    where: dict[str, Any]  # includes `group`
    compact_amounts: Column  # `amounts`, over `support` if there is one
    denominator: Column | None = None
    measure: Literal["total", "share", "average", "ratio"] = "total"
    location: Location = ()  # of its entry in the document
    entry_label: str = ""  # shared by the limits that one entry expands to
    bound_label: str = ""  # shared by those with one stated bound: all groups of a period
    group: dict[str, Cell] = field(default_factory=dict)  # the `for_each` column and its value
    period_index: int | None = None
    is_cumulative: bool = False  # `amounts` and `max` cover every period up to `period_index`
    earlier_max: Fraction = Fraction(0)  # the part of a cumulative `max` from earlier periods
    support: Support | None = None
    confidence: Decimal | None = None  # `amounts` is then the quantile that must meet the bound

    @property
    def is_funding(self) -> bool:
        """Whether this is the limit of 0 on the cost that the instance's funds cannot pay."""
        return self.location == FUNDS_LOCATION

    @property
    def amounts(self) -> Column:
        """Zero outside `where` and the limit's periods; ones when the limit counts."""
        return (
            self.support.expand_column(self.compact_amounts)
            if self.support
            else self.compact_amounts
        )

    def get_bound(self, side: Side) -> Decimal | None:
        """Return `min` or `max`."""
        return self.max if side == "max" else self.min

    def get_stated_bound(self, side: Side) -> Decimal | None:
        """Return the bound as the document states it: with carry-over, this period's own."""
        bound = self.get_bound(side)
        if bound is None or not self.is_cumulative:
            return bound
        return convert_fraction(Fraction(bound) - self.earlier_max)

    def get_address(self) -> dict[str, Any]:
        """Return the `limit` and `period` that identify this limit in `Instance.replace`."""
        return {"limit": self.location[-1], "period": self.period_index}

    def build_row(self, side: Side) -> tuple[Column, int]:
        """Return one side as a column without offset and the maximum of its integer total."""
        row, bound = self.build_compact_row(side)
        return self.support.expand_column(row) if self.support else row, bound

    def build_compact_row(self, side: Side) -> tuple[Column, int]:
        """Like `build_row`, over `support` if there is one."""
        stated = self.get_bound(side)
        assert stated is not None
        (numerator, denominator), row = stated.as_integer_ratio(), self.compact_amounts
        if self.denominator is not None:
            terms = [(Fraction(1), row), (-Fraction(stated), self.denominator)]
            numerator, row = 0, combine_columns(terms)
        if side == "min":
            numerator, row = -numerator, row.negate_totals()
        right_hand_side = numerator * row.denominator // denominator - row.offset
        return replace(row, offset=0) if row.offset else row, right_hand_side


def read_limits(table: Table) -> tuple[Limit, ...]:
    """Return the budget, the size cap, the expansion of each of "limits", and the funds."""
    document = table.document
    limits = []
    advice = 'The budget sums "cost"; to cap another column, use "limits".'
    for key, label, name in (("budget", "the budget", "cost"), ("max_projects",) * 2 + (None,)):
        if key in document:
            column = table.get_column(name, (key,), advice)
            table.validate_direction(name, "max", (key,))
            bound = Decimal(document[key])
            limits.append(
                Limit(label, name, None, bound, {}, column, location=(key,), entry_label=label)
            )
    amount_count, shorthand_count = 0, len(limits)
    for index, entry in enumerate(document.get("limits", ())):
        for limit in _expand_limit(table, entry, index):
            limits.append(limit)
            amount_count += _count_amounts(limit)
            _validate_size(len(limits) - shorthand_count, amount_count)
    if table.funds:
        sizes, label = (len(table.variables), len(table.link_ends)), "the funds"
        unfunded = Column.from_part(table.fund_network, *sizes)
        fields: dict[str, Any] = {"location": FUNDS_LOCATION, "entry_label": label}
        limits.append(Limit(label, "cost", None, Decimal(0), {}, unfunded, **fields))
    return tuple(limits)


def _count_amounts(limit: Limit) -> int:
    amounts = limit.compact_amounts
    return len(amounts.linear_coefficients) + len(amounts.quadratic_coefficients)


def _validate_size(limit_count: int, amount_count: int) -> None:
    if limit_count > MAX_EXPANDED_LIMIT_COUNT or amount_count > MAX_LIMIT_AMOUNTS:
        raise InputError(
            f"counting each period and group, there are more than "
            f"{MAX_EXPANDED_LIMIT_COUNT:,} limits, or they hold more than "
            f"{MAX_LIMIT_AMOUNTS:,} amounts. Use fewer limits, periods or starts."
        )


def _expand_limit(table: Table, entry: Document, index: int) -> Iterator[Limit]:
    location = ("limits", index)
    name, where = entry.get("column"), dict(entry.get("where") or {})
    if error_message := _find_period_problem(table, entry) or _find_measure_problem(table, entry):
        raise create_input_error(table.document, location, error_message)
    label = entry.get("name") or f"limit {index + 1} ({_format_formula(entry)})"
    if "coefficients" in entry:
        column, support = build_coefficient_amounts(table, entry["coefficients"], location)
        low, high = (Decimal(entry[side]) if side in entry else None for side in ("min", "max"))
        yield Limit(
            label, None, low, high, where, column, None, "total", location, label, label,
            support=support,
        )  # fmt: skip
        return
    if name in table.metrics and (ratio := table.metrics[name].entry.get("ratio")):
        name, entry = ratio[0], entry | {"column": ratio[0], "weight": ratio[1], "measure": "ratio"}
    column = table.get_column(name, location)
    if entry.get("weight") is not None:
        table.get_column(entry["weight"], (*location, "weight"))
    for side in SIDES:
        if side in entry:
            table.validate_direction(name, side, location)
    measure = entry.get("measure", "total")
    template = Limit(label, name, None, None, where, column, None, measure, location, label, label)
    if "confidence" in entry and column.is_uncertain:
        template = replace(template, confidence=Decimal(entry["confidence"]))
    mask = table.matcher.build_mask(where, (*location, "where")) if where else None
    key = entry.get("for_each")
    groups = table.matcher.list_groups(key, (*location, "for_each")).apply_mask(mask)
    amounts = GroupAmounts(table, entry, column, groups, location)
    if key is None:
        yield from _expand_periods(table, entry, template, partial(amounts.build_fields, 0))
        return
    codes = np.unique(groups.variables.codes).tolist()
    for code in codes:
        group = {key: groups.values[code]}
        group_label = f"{label} for {format_where(group)}"
        grouped = replace(template, label=group_label, where=where | group, group=group)
        limits = _expand_periods(table, entry, grouped, partial(amounts.build_fields, code))
        for count, limit in enumerate(limits, 1):
            # Every group has as many limits, and those without a support are equally long.
            amount_count = 0 if limit.support else _count_amounts(limit)
            _validate_size(count * len(codes), count * len(codes) * amount_count)
            yield limit


def _read_window(table: Table, entry: Document, location: Location) -> range | None:
    """Return the indices from `from_period` to `to_period`; None if neither is given."""
    periods = table.variables.periods
    if entry.keys().isdisjoint(_RANGE_KEYS):
        return None
    with locate_errors(table.document, location):
        first, last = (
            periods.index(find_label("period", entry.get(key, default), periods))
            for key, default in zip(_RANGE_KEYS, (periods[0], periods[-1]), strict=True)
        )
        if first > last:
            raise InputError('"from_period" is after "to_period". Swap them.')
    return range(first, last + 1)


def _expand_periods(
    table: Table,
    entry: Document,
    template: Limit,
    build_amounts: Callable[[range | None], dict[str, Any]],
) -> Iterator[Limit]:
    def create_limit(window: range | None, low: Any, high: Any, **fields: Any) -> Limit:
        low, high = (None if bound is None else Decimal(bound) for bound in (low, high))
        return replace(template, min=low, max=high, **build_amounts(window), **fields)

    if not entry.get("per_period"):
        yield create_limit(
            _read_window(table, entry, template.location), entry.get("min"), entry.get("max")
        )
        return
    periods = table.variables.periods
    maxima: list[Any]
    maxima, minima = (
        bound if isinstance(bound := entry.get(side), list) else [bound] * len(periods)
        for side in SIDES
    )
    is_cumulative = entry.get("carry_over", False)
    # An unlimited period carries an unlimited amount into every later one.
    finite_maxima = takewhile(lambda bound: bound is not None, maxima if is_cumulative else ())
    totals = list(accumulate(map(Fraction, finite_maxima), initial=Fraction(0)))
    for index, (period, low, high) in enumerate(zip(periods, minima, maxima, strict=True)):
        suffix = f" in {format_cell(period)}"
        label = template.label + suffix
        fields: dict[str, Any] = {
            "period_index": index,
            "bound_label": template.entry_label + suffix,
        }
        if index + 1 < len(totals):
            yield create_limit(
                range(index + 1),
                None,
                convert_fraction(totals[index + 1]),
                label=f"{label}, with carry-over" if index or low is not None else label,
                is_cumulative=True,
                earlier_max=totals[index],
                **fields,
            )
        high = None if is_cumulative else high
        if low is not None or high is not None:
            yield create_limit(range(index, index + 1), low, high, label=label, **fields)


def _find_period_problem(table: Table, entry: Document) -> str | None:
    period_count, is_per_period = len(table.variables.periods), entry.get("per_period")
    if "min" not in entry and "max" not in entry:
        return 'there is no bound. Add "min", "max" or both.'
    if is_per_period and not period_count:
        return '"per_period" needs "periods". Add them, such as "periods": [2027, 2028].'
    if not entry.keys().isdisjoint(_RANGE_KEYS):
        if not period_count:
            return '"from_period" and "to_period" need "periods". Add them, such as [2027, 2028].'
        if is_per_period or entry.get("measure") == "average":
            return (
                '"from_period" and "to_period" give one sum over a range. Remove them; to leave '
                'out a period of a "per_period" limit, write null in its list.'
            )
    for side in SIDES:
        if isinstance(bound := entry.get(side), list):
            if not is_per_period:
                return f'"{side}" is a list. Add "per_period": true, or give one number.'
            if len(bound) != period_count:
                return (
                    f'"{side}" has {len(bound)} entries for {period_count} periods. '
                    "Give one for each period, or one number for all."
                )
    if entry.get("carry_over") and not (is_per_period and "max" in entry):
        return '"carry_over" needs "per_period": true and a "max". Add them.'
    return None


def _find_measure_problem(table: Table, entry: Document) -> str | None:
    measure, name, weight = entry.get("measure", "total"), entry.get("column"), entry.get("weight")
    if "coefficients" in entry:
        other = next((key for key in entry if key not in ("coefficients", "name", *SIDES)), None)
        return other and f'"coefficients" is a whole row, so it takes no "{other}". Remove one.'
    if "confidence" in entry:
        if measure != "total" or not table.is_plain_sum(name):
            return '"confidence" is for the total of a column, or of a metric that sums columns.'
        if not entry["confidence"]:
            return 'a "confidence" of 0 bounds nothing. Write 90% as 0.9.'
        if "min" in entry and "max" in entry:
            return 'with "confidence", give either "min" or "max". Write a limit for each.'
    if weight is not None and measure != "average":
        return '"weight" goes only with "measure": "average". Add that, or remove "weight".'
    if measure == "total":
        return None
    if table.get_tail(name) or table.get_tail(weight):
        return f"a tail has no {measure}. Use a column, or a metric without a tail."
    if not (table.is_plain_sum(name) and table.is_plain_sum(weight)):
        return f"only a plain sum has a {measure}. Use a column, or a metric that sums columns."
    if measure == "average":
        if table.is_changes_column(name) or table.is_changes_column(weight):
            return (
                '"changes" is counted over the whole plan, so a project has no amount of it to '
                'average or to weight by. Bound its total, as in {"column": "changes", "max": 5}.'
            )
        if entry.get("per_period"):
            return 'an average is over projects, not periods. Remove "per_period".'
        return None if name is not None else 'an average needs a "column". Add it.'
    if table.is_changes_column(name):
        return None  # A group can have more changes than the whole plan.
    for bound in (*to_list(entry.get("min")), *to_list(entry.get("max"))):
        if bound is not None and not 0 <= bound <= 1:
            return f"a share is from 0 to 1, found {format_cell(bound)}. Write 30% as 0.3."
    return None


def _format_formula(entry: Document) -> str:
    formula = "row" if "coefficients" in entry else entry.get("column") or COUNT
    if (measure := entry.get("measure", "total")) != "total":
        formula = f"share of {formula}" if measure == "share" else f"average {formula}"
    if entry.get("weight"):
        formula += f" weighted by {entry['weight']}"
    low, high = entry.get("min"), entry.get("max")
    if isinstance(low, list) or isinstance(high, list):
        formula += " per period"
    elif low is not None and high is not None:
        formula = f"{format_cell(low)} <= {formula} <= {format_cell(high)}"
    else:
        formula += f" <= {format_cell(high)}" if low is None else f" >= {format_cell(low)}"
    for key in _RANGE_KEYS:
        formula += f" {key.split('_')[0]} {format_cell(entry[key])}" if key in entry else ""
    if "confidence" in entry:
        formula += f" with {convert_fraction(100 * Fraction(entry['confidence'])):f}% confidence"
    return f"{formula} where {format_where(entry['where'])}" if entry.get("where") else formula
