"""The total of a column or metric as an expression, in its textbook linearisation."""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any

from moportfolio.baselines.portfolio.algebra import (
    CONSTANT,
    Expression,
    ModelBuilder,
    Rational,
    combine_expressions,
    scale_expression,
    subtract_expressions,
    sum_expressions,
)
from moportfolio.baselines.portfolio.choices import (
    Choice,
    filter_choices,
    group_choices,
    is_given,
    parse_rational,
    reject_keys,
)
from moportfolio.baselines.portfolio.funding import FundingNetwork
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError
from moportfolio.portfolio.schema.document import Document

_CELL_KEYS = {"for_each", "per_period", "once", "cap", "excess", "shortfall"}


class TotalBuilder:
    def __init__(self, builder: ModelBuilder, document: Document, choices: list[Choice]) -> None:
        self._builder, self._metrics = builder, document.get("metrics", {})
        self._choice_count = len(choices)
        self._period_count = len(document.get("periods") or [None])
        scenario_counts = {
            column: len(value["scenarios"])
            for choice in choices
            for column, value in choice.columns.items()
            if isinstance(value, dict) and "scenarios" in value
        }
        self._uncertain_columns = scenario_counts.keys()
        count = max(scenario_counts.values(), default=1)
        stated = document.get("scenario_probabilities", [Fraction(1, count)] * count)
        self._probabilities = list(map(parse_rational, stated))
        if sum(self._probabilities) != 1:
            raise UnsupportedInstanceError("it needs probabilities that sum to exactly 1.")
        self._fund_ids = [fund["id"] for fund in document.get("funds", ())]
        if self._fund_ids:
            self._network = FundingNetwork(
                builder, document["funds"], choices, self._period_count, self._build_cost
            )

    def build_total(
        self, name: str, choices: list[Choice], periods: range | None, sign: int
    ) -> Expression:
        """Return the total over `choices`. `sign` is 1 if more of it is better, else -1."""
        metric = self._metrics.get(name, {"sum": {name: 1}})
        reject_keys(metric, "normalize", "ratio")
        has_cells = any(is_given(metric, key) for key in _CELL_KEYS)
        if (has_cells or "drawn_from" in metric) and len(choices) < self._choice_count:
            raise UnsupportedInstanceError(f'it cannot total "{name}" over some of the projects.')
        if "drawn_from" in metric:
            return self._network.add_drawn_amount(self._fund_ids.index(metric["drawn_from"]))
        choices = filter_choices(choices, metric.get("where"))
        nested = {key: value for key, value in metric["sum"].items() if key in self._metrics}
        if nested:
            reject_keys(metric, "discount_rate", "tail", *_CELL_KEYS)
        if has_cells:
            return self._build_cells(metric, choices, periods, sign)
        columns = {key: value for key, value in metric["sum"].items() if key not in nested}
        parts = [self._build_sum(metric | {"sum": columns}, choices, periods)]
        for key, factor in nested.items():
            total = self.build_total(key, choices, periods, sign if factor > 0 else -sign)
            parts.append(scale_expression(parse_rational(factor), total))
        return sum_expressions(parts)

    def _build_cost(self, choices: list[Choice], period: int) -> Expression:
        return self._build_sum({"sum": {"cost": 1}}, choices, range(period, period + 1))

    def _build_sum(
        self, metric: Document, choices: list[Choice], periods: range | None
    ) -> Expression:
        """Return the mean or the tail of a sum of columns."""
        if not metric["sum"].keys() & self._uncertain_columns:
            return _build_outcome(metric, choices, periods, 0)
        probabilities = self._probabilities
        outcomes = [
            _build_outcome(metric, choices, periods, index) for index in range(len(probabilities))
        ]
        if "tail" not in metric:
            return combine_expressions(zip(probabilities, outcomes, strict=True))
        sign, share = 1 if metric["tail"]["side"] == "high" else -1, metric["tail"]["share"]
        outcomes = [scale_expression(sign, outcome) for outcome in outcomes]
        tail = self._builder.add_high_tail(outcomes, probabilities, parse_rational(share))
        return scale_expression(sign, tail)

    def _build_cells(
        self, metric: Document, choices: list[Choice], periods: range | None, sign: int
    ) -> Expression:
        key, is_once = metric.get("for_each"), metric.get("once")
        by_group = group_choices(choices, key) if key else {None: choices}
        ungrouped = group_choices(by_group.pop(None, []), "id") if key else {}
        groups = [*by_group.items(), *((None, group) for group in ungrouped.values() if is_once)]
        windows = [periods]
        if metric.get("per_period"):
            windows = [range(index, index + 1) for index in periods or range(self._period_count)]
        elif periods is not None:
            raise UnsupportedInstanceError("it cannot split a metric with cells into periods.")
        cells = []
        for group, members in groups:
            for window in windows:
                if is_once:
                    totals = [self._build_sum(metric, [choice], window) for choice in members]
                    cell = self._build_largest_amount(totals, members, sign)
                else:
                    cell = self._build_sum(metric, members, window)
                cell = self._apply_threshold(metric, cell, str(group), window)
                weight = metric.get("weights", {}).get(str(group), 1)
                cells.append(scale_expression(parse_rational(weight), cell))
        aggregators = {"min": self._builder.add_minimum, "max": self._builder.add_maximum}
        return aggregators.get(metric.get("aggregate", "sum"), sum_expressions)(cells)

    def _apply_threshold(
        self, metric: Document, cell: Expression, group: str, window: range | None
    ) -> Expression:
        for key in metric.keys() & {"cap", "excess", "shortfall"}:
            value: Any = metric[key][group] if isinstance(metric[key], dict) else metric[key]
            value = value[window.start] if window and isinstance(value, list) else value
            threshold = {CONSTANT: parse_rational(value)}
            if key == "cap":
                return self._builder.add_minimum([cell, threshold])
            first, second = (cell, threshold) if key == "excess" else (threshold, cell)
            return self._builder.add_maximum([subtract_expressions(first, second), {}])
        return cell

    def _build_largest_amount(
        self, totals: list[Expression], choices: list[Choice], sign: int
    ) -> Expression:
        """Return the maximum of `totals`, as a sum of a covering variable for each level."""
        if sign < 0:
            return self._builder.add_maximum(totals)
        if any(isinstance(choice.columns.get("quantity"), dict) for choice in choices):
            raise UnsupportedInstanceError('it cannot maximise "once" with quantities.')
        amounts = sum_expressions(totals)
        levels = sorted({0, *amounts.values()})
        covers: list[Expression] = [
            {index: 1 for index, amount in amounts.items() if amount >= level}
            for level in levels[1:]
        ]
        return combine_expressions(
            (upper - lower, self._builder.add_minimum([cover, {CONSTANT: 1}]))
            for (lower, upper), cover in zip(pairwise(levels), covers, strict=True)
        )


def _build_outcome(
    metric: Document, choices: list[Choice], periods: range | None, scenario_index: int
) -> Expression:
    rate = parse_rational(metric.get("discount_rate", 0))
    outcome: Expression = defaultdict(int)
    for column, typed_factor in metric["sum"].items():
        factor = parse_rational(typed_factor)
        for choice in choices:
            amounts, start = choice.list_amounts(column, scenario_index), choice.start_index
            if periods is not None:
                amounts = amounts[max(periods.start - start, 0) : max(periods.stop - start, 0)]
                start = max(start, periods.start)
            if not any(amounts):
                continue
            total = _compute_present_value(tuple(amounts), rate) * _compute_discount(rate, start)
            for index, multiplier in choice.get_multiplier(column).items():
                outcome[index] += factor * total * multiplier
    return dict(outcome)


@lru_cache(maxsize=1024)  # The starts of a project follow one another.
def _compute_present_value(amounts: tuple[Any, ...], rate: Rational) -> Rational:
    return sum(
        parse_rational(amount) * _compute_discount(rate, age) for age, amount in enumerate(amounts)
    )


@lru_cache(maxsize=1024)
def _compute_discount(rate: Rational, period_index: int) -> Rational:
    return Fraction(1 + rate) ** -period_index if rate else 1
