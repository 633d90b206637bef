"""Limits: bounds on a total, a share or an average, expanded by group and period."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import accumulate, takewhile
from typing import Any, Literal

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.model.columns import Column, Support, combine_columns, convert_fraction
from moportfolio.portfolio.model.integers import compute_max_magnitude, widen_integers
from moportfolio.portfolio.model.matching import format_where
from moportfolio.portfolio.model.table import Table
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error

# Coefficients over all limits. Those of a certain total count only where they are not 0.
MAX_LIMIT_AMOUNTS = 50_000_000
MAX_EXPANDED_LIMIT_COUNT = 200_000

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
    measure: Literal["total", "share", "average"] = "total"
    location: Location = ()  # of its entry in the document
    entry_label: str = ""  # shared by the limits that one entry expands to
    bound_label: str = ""  # shared by those with one stated bound: all groups of a period
    group: dict[str, Cell] = field(default_factory=dict)  # the `for_each` column and its value
    period_index: int | None = None
    is_cumulative: bool = False  # `amounts` and `max` cover every period up to `period_index`
    earlier_max: Fraction = Fraction(0)  # the part of a cumulative `max` from earlier periods
    support: Support | None = None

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
    """Return the budget, the size cap, and then the expansion of each entry of "limits"."""
    document = table.document
    limits = []
    advice = 'The budget sums "cost"; to cap another column, use "limits".'
    for key, label, name in (("budget", "the budget", "cost"), ("max_projects",) * 2 + (None,)):
        if key in document:
            column = table.get_column(name, (key,), advice)
            validate_tail_direction(table, name, "max", (key,))
            bound = Decimal(document[key])
            limits.append(
                Limit(label, name, None, bound, {}, column, location=(key,), entry_label=label)
            )
    amount_count, max_count = 0, len(limits) + MAX_EXPANDED_LIMIT_COUNT
    for index, entry in enumerate(document.get("limits", ())):
        for limit in _expand_limit(table, entry, index):
            limits.append(limit)
            amounts = limit.compact_amounts
            amount_count += len(amounts.linear_coefficients) + len(amounts.quadratic_coefficients)
            if len(limits) > max_count or amount_count > MAX_LIMIT_AMOUNTS:
                raise InputError(
                    f"counting each period and group, there are more than "
                    f"{MAX_EXPANDED_LIMIT_COUNT:,} limits, or they hold more than "
                    f"{MAX_LIMIT_AMOUNTS:,} amounts. Use fewer limits, periods or starts."
                )
    return tuple(limits)


def validate_tail_direction(table: Table, name: str | None, side: Side, location: Location) -> None:
    """Raise InputError if bounding `name` on `side` would reward a wider spread of outcomes."""
    tail = table.get_tail(name)
    if tail and (tail["side"] == "high") != (side == "max"):
        use = (
            'minimise it or give it a "max"' if side == "min" else 'maximise it or give it a "min"'
        )
        error_message = (
            f"{quote_text(name or '')} is a {tail['side']} tail, used in the wrong direction: "
            f'{use}, or change its "side".'
        )
        raise create_input_error(table.document, location, error_message)


def _expand_limit(table: Table, entry: Document, index: int) -> Iterator[Limit]:
    location = ("limits", index)
    name, where = entry.get("column"), dict(entry.get("where") or {})
    if error_message := _find_period_problem(table, entry) or _find_measure_problem(table, entry):
        raise create_input_error(table.document, location, error_message)
    column = table.get_column(name, location)
    if entry.get("weight") is not None:
        table.get_column(entry["weight"], (*location, "weight"))
    for side in SIDES:
        if side in entry:
            validate_tail_direction(table, name, side, location)
    label = entry.get("name") or f"limit {index + 1} ({_format_formula(entry)})"
    measure = entry.get("measure", "total")
    template = Limit(label, name, None, None, where, column, None, measure, location, label, label)
    mask = table.matcher.build_mask(where, (*location, "where")) if where else None
    values: list[Cell] = [None]
    codes = np.zeros(len(table.variables), np.int64)
    if (key := entry.get("for_each")) is not None:
        values, codes = table.matcher.get_group_codes(key, (*location, "for_each"))
    groups = _GroupAmounts(
        table, entry, template, codes if mask is None else np.where(mask, codes, -1)
    )
    if key is None:
        yield from _expand_periods(table, entry, template, partial(groups.build_fields, 0))
        return
    for code in np.unique(codes if mask is None else codes[mask]).tolist():
        group = {key: values[code]}
        group_label = f"{label} for {format_where(group)}"
        grouped = replace(template, label=group_label, where=where | group, group=group)
        yield from _expand_periods(table, entry, grouped, partial(groups.build_fields, code))


class _GroupAmounts:
    """The amounts of one entry by group and period. `codes` has each variable's group, or -1."""

    def __init__(self, table: Table, entry: Document, template: Limit, codes: np.ndarray) -> None:
        self._table, self._entry, self._template, self._codes = table, entry, template, codes
        self._is_whole = not codes.any()
        ends = codes[table.link_ends]
        self._link_codes = np.where(ends[:, 0] == ends[:, 1], ends[:, 0], -1)
        self._windows: dict[range | None, tuple[Column, Support, np.ndarray, np.ndarray]] = {}

    def build_fields(self, code: int, window: range | None) -> dict[str, Any]:
        """Return the fields of `Limit` that hold the amounts of one group in `window`."""
        template = self._template
        if (
            template.measure != "total"
            or template.compact_amounts.is_uncertain
            or (self._is_whole and window is None)
        ):
            mask = None if self._is_whole else self._codes == code
            amounts, denominator = _build_amounts(self._table, self._entry, template, window, mask)
            return {"compact_amounts": amounts, "denominator": denominator}
        if window not in self._windows:
            self._windows[window] = self._sort_window(window)
        column, support, *sorted_codes = self._windows[window]
        variables, links = (slice(*codes.searchsorted([code, code + 1])) for codes in sorted_codes)
        support = support._replace(
            variable_indices=support.variable_indices[variables],
            link_indices=support.link_indices[links],
        )
        return {"compact_amounts": column.select_coefficients(variables, links), "support": support}

    def _sort_window(self, window: range | None) -> tuple[Column, Support, np.ndarray, np.ndarray]:
        """Return the nonzero amounts by group, and the groups of their variables and links."""
        column = self._table.get_mean_column(self._template.column, window, is_cached=False)

        def sort_nonzeros(
            coefficients: np.ndarray, codes: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            indices = np.flatnonzero((coefficients != 0) & (codes >= 0))
            if not codes.max(initial=0):
                return indices, np.broadcast_to(np.int64(0), len(indices))
            indices = indices[codes[indices].argsort(kind="stable")]
            return indices, codes[indices]

        variables, variable_codes = sort_nonzeros(column.linear_coefficients, self._codes)
        links, link_codes = sort_nonzeros(column.quadratic_coefficients, self._link_codes)
        support = Support(variables, links, len(self._codes), len(self._link_codes))
        return column.select_coefficients(variables, links), support, variable_codes, link_codes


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
        yield create_limit(None, entry.get("min"), entry.get("max"))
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


def _build_amounts(
    table: Table, entry: Document, template: Limit, window: range | None, mask: np.ndarray | None
) -> tuple[Column, Column | None]:
    """Return the numerator and the denominator of one expanded limit."""
    name = template.column
    if template.measure == "total":
        is_whole = window is None and mask is None
        return template.amounts if is_whole else table.build_column(name, window, mask), None
    if template.measure == "share":
        denominator = table.get_mean_column(name, window)
        if not table.is_changes_column(name):  # Its offset keeps every total non-negative.
            _validate_denominator(table, denominator, name, template)
        return table.build_column(name, window, mask), denominator
    # An average is over projects, so links do not count.
    values, weights = template.amounts, table.build_column(entry.get("weight"))
    # The total of a project alone includes the column's offset.
    own_values = values.linear_coefficients + values.offset
    own_weights = (weights.linear_coefficients + weights.offset) * (True if mask is None else mask)
    no_links = np.zeros(len(table.link_ends), np.int64)
    denominator = Column.from_fraction(own_weights, no_links, weights.denominator)
    _validate_denominator(table, denominator, entry.get("weight"), template)
    products = widen_integers(own_values, compute_max_magnitude(own_weights)) * own_weights
    numerator = Column.from_fraction(products, no_links, values.denominator * weights.denominator)
    if values.uncertain_sum:
        uncertain_sum = replace(values.uncertain_sum, multipliers=weights.to_floats(own_weights))
        numerator = replace(numerator, uncertain_sum=uncertain_sum)
    return numerator, denominator


def _validate_denominator(table: Table, column: Column, name: str | None, limit: Limit) -> None:
    negative = [
        *np.flatnonzero(column.linear_coefficients < 0)[:1],
        *table.link_ends[column.quadratic_coefficients < 0][:1, 0],
    ]
    if negative:
        project_id = quote_text(table.variables.get_row(negative[0])["id"])
        subject = (
            project_id if (column.linear_coefficients < 0).any() else (f"a link of {project_id}")
        )
        error_message = (
            f"the {limit.measure} is divided by the total of {quote_text(name or COUNT)}, and "
            f"{subject} has a negative amount. Use a column without negative amounts."
        )
        raise create_input_error(table.document, limit.location, error_message)


def _find_period_problem(table: Table, entry: Document) -> str | None:
    period_count, is_per_period = len(table.variables.periods), entry.get("per_period")
    if "min" not in entry and "max" not in entry:
        return 'there is no bound. Add "min", "max" or both.'
    if is_per_period and not period_count:
        return '"per_period" needs "periods". Add them, such as "periods": [2027, 2028].'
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
    if weight is not None and measure != "average":
        return '"weight" goes only with "measure": "average". Add that, or remove "weight".'
    if measure == "total":
        return None
    if table.get_tail(name) or table.get_tail(weight):
        return f"a tail has no {measure}. Use a column, or a metric without a tail."
    if measure == "average":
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
    formula = entry.get("column") or COUNT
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
    return f"{formula} where {format_where(entry['where'])}" if entry.get("where") else formula
