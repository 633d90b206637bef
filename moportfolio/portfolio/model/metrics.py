"""Metrics: named sums of columns, and of tails, cells and draws on funds."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.formats.values import Number, format_cell
from moportfolio.portfolio.model.cells import get_threshold_key
from moportfolio.portfolio.schema.document import THRESHOLD_KEYS, Document
from moportfolio.portfolio.schema.messages import create_input_error

MAX_METRIC_DEPTH = 20
_MAX_RATE_DENOMINATOR = 10**20
_CELL_KEYS = ("for_each", "per_period", "once")

type Filters = tuple[str, ...]  # the names of the metrics whose `where` applies


class Metric(NamedTuple):
    """A metric with the metrics that it names substituted."""

    entry: Document
    coefficients: dict[tuple[str, Fraction, Filters], Fraction]  # by column and discount factor
    operands: dict[tuple[str, Filters], Fraction]  # the metrics in it that are no plain sums

    @property
    def tail(self) -> Document | None:
        return self.entry.get("tail")

    @property
    def has_cells(self) -> bool:
        return has_cells(self.entry)

    @property
    def is_plain(self) -> bool:
        """Whether it is a sum of columns."""
        return not (self.operands or _is_operand(self.entry))


class Curvature(NamedTuple):
    """Why a metric has a direction. A convex one may be minimised or given a `max`."""

    is_convex: bool
    name: str  # of the metric that causes it
    cause: str  # completes "NAME is"


def has_cells(entry: Document) -> bool:
    return any(map(entry.get, _CELL_KEYS)) or get_threshold_key(entry) is not None


def read_metrics(
    document: Document, list_columns: Callable[[], list[str]], get_scale: Callable[[str], Fraction]
) -> dict[str, Metric]:
    """Validate the document's metrics.

    Args:
        document: The validated document.
        list_columns: Returns the names of the columns that a metric may sum.
        get_scale: Returns a column's largest absolute amount, for `normalize`.
    """
    entries = document.get("metrics", {})
    columns = dict.fromkeys(list_columns()) if entries else {}
    metrics: dict[str, Metric] = {}

    def resolve_operand(operand: str, path: tuple[str, ...], key: str) -> Metric:
        if operand in columns:
            return Metric({}, {(operand, Fraction(1), ()): Fraction(1)}, {})
        if operand not in entries:
            error_message = format_unknown_name("column", operand, [*columns, *entries])
            raise create_input_error(document, ("metrics", path[-1], key), error_message)
        inner = resolve_metric(operand, path)
        if operand_error := _find_operand_problem(entries[path[-1]], operand, inner):
            raise create_input_error(document, ("metrics", path[-1], key), operand_error)
        return Metric({}, {}, {(operand, ()): Fraction(1)}) if _is_operand(inner.entry) else inner

    def resolve_metric(name: str, path: tuple[str, ...]) -> Metric:
        if name in metrics:
            return metrics[name]
        entry, location = entries[name], ("metrics", name)
        if error_message := (
            _find_kind_problem(document, entry)
            or _find_sum_problem(entry, name, path)
            or _find_cell_problem(document, entry)
        ):
            raise create_input_error(document, location, error_message)
        for operand in entry.get("ratio", ()):
            resolve_operand(operand, (*path, name), "ratio")
        factor = 1 / (1 + Fraction(entry.get("discount_rate", 0)))
        metric, own_filter = Metric(entry, {}, {}), (name,) * bool(entry.get("where"))
        for operand, stated in entry.get("sum", {}).items():
            inner, coefficient = resolve_operand(operand, (*path, name), "sum"), Fraction(stated)
            if entry.get("normalize"):
                coefficient /= get_scale(operand) or 1
            for (column, inner_factor, filters), value in inner.coefficients.items():
                key = (column, factor * inner_factor, filters + own_filter)
                metric.coefficients[key] = metric.coefficients.get(key, 0) + coefficient * value
            for (other, filters), value in inner.operands.items():
                pair = (other, filters + own_filter)
                metric.operands[pair] = metric.operands.get(pair, 0) + coefficient * value
        if len(metric.coefficients) + len(metric.operands) > MAX_METRIC_DEPTH * len(columns):
            error_message = "its metrics combine too many discount rates. Sum columns directly."
            raise create_input_error(document, location, error_message)
        metrics[name] = metric
        return metric

    return {name: resolve_metric(name, ()) for name in entries}


def list_curvatures(metrics: dict[str, Metric], name: str | None) -> list[Curvature]:
    """Return each reason why the column or metric `name` has a direction."""
    if name not in metrics:
        return []
    entry, causes = metrics[name].entry, []
    if "drawn_from" in entry:
        causes.append((True, "the least that must be drawn"))
    if tail := entry.get("tail"):
        causes.append((tail["side"] == "high", f"a {tail['side']} tail"))
    if (key := get_threshold_key(entry)) and not entry.get("once"):
        causes.append((key != "cap", "a capped sum" if key == "cap" else f"the {key} of a sum"))
    if (aggregate := entry.get("aggregate", "sum")) != "sum" and has_cells(entry):
        causes.append((aggregate == "max", f"a {aggregate}imum over cells"))
    return [Curvature(is_convex, name, cause) for is_convex, cause in causes] + [
        curvature._replace(is_convex=curvature.is_convex == (coefficient > 0))
        for (operand, _), coefficient in metrics[name].operands.items()
        for curvature in list_curvatures(metrics, operand)
        if coefficient
    ]


def validate_direction(metrics: dict[str, Metric], name: str | None, side: str) -> None:
    """Raise InputError unless `name` may have a bound on `side`; "max" stands for minimising."""
    curvatures = list_curvatures(metrics, name)
    wrong = next((x for x in curvatures if x.is_convex != (side == "max")), None)
    if name is None or wrong is None:
        return
    use = 'minimise it or give it a "max"' if side == "min" else 'maximise it or give it a "min"'
    subject = f"{quote_text(wrong.name)} is {wrong.cause}"
    if other := next((x for x in curvatures if x.is_convex != wrong.is_convex), None):
        raise InputError(
            f"{quote_text(name)} has no direction: {subject}, and {quote_text(other.name)} is "
            f"{other.cause}, and these pull opposite ways. Subtract what is better when low (a "
            "high tail, an excess, a shortfall, a maximum) from what is better when high (a low "
            "tail, a cap, a minimum), or use them as separate objectives."
        )
    if wrong.name != name:
        raise InputError(
            f"{subject}, used in the wrong direction within {quote_text(name)}, which would "
            f"reward it for being bad: {use}, or change the sign of {quote_text(wrong.name)}."
        )
    if metrics[name].tail:
        raise InputError(f'{subject}, used in the wrong direction: {use}, or change its "side".')
    raise InputError(
        f"{subject}, used in the wrong direction, which would reward an uneven plan, and no proof "
        f"covers that: {use}. To bound each cell from the other side, limit the column itself, "
        'as in "cost <= 100 for each ward" or "cost >= 10 per year" (in JSON, with "for_each" or '
        '"per_period").'
    )


def find_rate_problem(key: str, rate: Number) -> str | None:
    """Return the error message for a discount or escalation rate, if it is invalid."""
    if not -1 < rate <= 1:
        return f"{key} must be above -1 and at most 1, found {format_cell(rate)}. Write 5% as 0.05."
    if Fraction(rate).denominator > _MAX_RATE_DENOMINATOR:
        return f"{key} has more than 20 decimal places. Round it."
    return None


def _is_operand(entry: Document) -> bool:
    return has_cells(entry) or not entry.keys().isdisjoint(("tail", "drawn_from", "ratio"))


def _find_operand_problem(entry: Document, operand: str, inner: Metric) -> str | None:
    if "ratio" in inner.entry:
        return f"{quote_text(operand)} is a ratio, which cannot be summed. Sum its columns."
    if entry.get("normalize"):
        return (
            f'"normalize" scales columns, and {quote_text(operand)} is a metric. Sum its columns, '
            "or divide its coefficient by a typical value yourself."
        )
    if not inner.is_plain and (_is_operand(entry) or entry.get("discount_rate")):
        return (
            f"{quote_text(operand)} is not a plain sum, so a metric that names it cannot have "
            "cells, a tail, a ratio or a discount rate of its own. Sum columns."
        )
    return None


def _find_kind_problem(document: Document, entry: Document) -> str | None:
    kind = next((key for key in ("drawn_from", "ratio", "sum") if key in entry), None)
    if kind is None:
        return '"sum" is missing. Write an object such as {"sum": {"benefit": 1, "cost": -1}}.'
    if kind != "sum" and len(entry) > 1:
        return f'"{kind}" takes no other key. Remove the others.'
    if kind == "ratio" and len(entry["ratio"]) != 2:
        return '"ratio" needs two columns, such as ["benefit", "cost"].'
    fund_ids = [fund["id"] for fund in document.get("funds", ())]
    if kind == "drawn_from" and entry[kind] not in fund_ids:
        if not fund_ids:
            return (
                '"drawn_from" needs "funds". Add them, such as [{"id": "bond", "available": 85}].'
            )
        return format_unknown_name("fund", entry[kind], fund_ids)
    return None


def _find_sum_problem(entry: Document, name: str, path: tuple[str, ...]) -> str | None:
    if name in path:
        cycle = " -> ".join(map(quote_text, (*path[path.index(name) :], name)))
        return f"the metric is defined by itself ({cycle}). Sum columns instead."
    if len(path) > MAX_METRIC_DEPTH:
        return f"metrics are nested more than {MAX_METRIC_DEPTH} deep. Sum columns instead."
    if entry.get("sum") == {}:
        return '"sum" is empty. Write it as {"benefit": 1, "cost": -1}.'
    if "tail" in entry and entry["tail"]["share"] == 0:
        return 'the "share" of the tail is 0. Write the worst 10% as 0.1.'
    return find_rate_problem('"discount_rate"', entry.get("discount_rate", 0))


def _find_cell_problem(document: Document, entry: Document) -> str | None:
    period_count, key = len(document.get("periods", ())), get_threshold_key(entry)
    if "tail" in entry and has_cells(entry):
        return 'cells count uncertain amounts as their means, so they have no "tail". Remove it.'
    if len(entry.keys() & THRESHOLD_KEYS) > 1:
        return 'give only one of "cap", "excess" and "shortfall". Write a metric for each.'
    if entry.get("per_period") and not period_count:
        return '"per_period" needs "periods". Add them, such as "periods": [2027, 2028].'
    if entry.get("aggregate", "sum") != "sum" and not any(map(entry.get, _CELL_KEYS[:2])):
        return '"aggregate" is over cells. Add "for_each" or "per_period": true.'
    for other in ("weights", key):
        if isinstance(entry.get(other or ""), dict) and not entry.get("for_each"):
            return f'"{other}" is by group, which needs "for_each". Add it.'
    has_direction = (key and not entry.get("once")) or entry.get("aggregate", "sum") != "sum"
    if has_direction and min(entry.get("weights", {}).values(), default=0) < 0:
        return 'a negative one of "weights" would reverse the direction. Give 0 or more.'
    stated = entry.get(key or "")
    for threshold in stated.values() if isinstance(stated, dict) else [stated]:
        if isinstance(threshold, list) and not entry.get("per_period"):
            return f'"{key}" is a list. Add "per_period": true, or give one number.'
        if isinstance(threshold, list) and len(threshold) != period_count:
            return (
                f'"{key}" has {len(threshold)} entries for {period_count} periods. '
                "Give one for each period, or one number for all."
            )
    return None
