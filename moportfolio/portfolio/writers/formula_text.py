"""A metric of the JSON format as the formula that a planner would type."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.matching import format_where
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.document import THRESHOLD_KEYS, Document

_PLAIN_NAME = re.compile(r"(?!\d)\w+")


def format_value(value: Any) -> str:
    return format_cell(Decimal(str(value)) if isinstance(value, float) else value)


def format_percentage(fraction: float | Decimal) -> str:
    return f"{Decimal(str(fraction)).scaleb(2):f}%"


def has_inline_discount(metric: Document) -> bool:
    """Test whether the rate belongs inside the formula, because other steps follow it."""
    return not metric.keys().isdisjoint((*THRESHOLD_KEYS, "weights", "aggregate"))


def format_formula(
    metric: Document, group_columns: Mapping[str, str], quotes_all: bool = False
) -> str:
    """Return the formula without `where`, the tail and an outer discount rate.

    Args:
        metric: The metric.
        group_columns: For each key with a value by group, the name of the column that holds it.
        quotes_all: Whether to put plain names in quotes too.
    """

    def format_name(name: str) -> str:
        is_plain = _PLAIN_NAME.fullmatch(name) and not quotes_all and name not in ("year", "period")
        return name if is_plain else '"{}"'.format(name.replace('"', '""'))

    if "drawn_from" in metric:
        return f"drawn from {format_name(metric['drawn_from'])}"
    if "ratio" in metric:
        return " / ".join(map(format_name, metric["ratio"]))
    text = ""
    for column, coefficient in metric["sum"].items():
        factor = "" if abs(coefficient) == 1 else f"{format_value(coefficient).lstrip('-')} * "
        text += f" {'-' if coefficient < 0 else '+'} {factor}{format_name(column)}"
    text = text.removeprefix(" +").strip()
    if metric.get("normalize"):
        text = f"normalized({text})"
    if metric.get("once"):
        is_factor = metric.get("normalize") or list(metric["sum"].values()) == [1]
        text = f"{text} once" if is_factor else f"({text}) once"
    text += f" for each {format_name(metric['for_each'])}" if metric.get("for_each") else ""
    text += " per year" if metric.get("per_period") else ""
    if "discount_rate" in metric and has_inline_discount(metric):
        text += f" discounted at {format_percentage(metric['discount_rate'])}"
    for key in metric.keys() & set(THRESHOLD_KEYS):
        threshold = (
            "; ".join(map(format_value, to_list(metric[key]))) if key not in group_columns else ""
        )
        text = f"{key}({text}, {threshold or format_name(group_columns[key])})"
    if "weights" in metric:
        text += f" weighted by {format_name(group_columns['weights'])}"
    if not (metric.get("for_each") or metric.get("per_period")):
        return text
    aggregate = metric.get("aggregate", "sum")
    is_implied = metric.get("once") or metric.keys() & {*THRESHOLD_KEYS, "weights"}
    return text if aggregate == "sum" and is_implied else f"{aggregate}({text})"


def describe_metric(metric: Document) -> str:
    """Return the whole metric for display, with its discount rate, tail and conditions."""
    keys = (key for key in ("weights", *THRESHOLD_KEYS) if isinstance(metric.get(key), dict))
    nouns = {key: f"each group's {'weight' if key == 'weights' else 'threshold'}" for key in keys}
    text = format_formula(metric, nouns)
    if "discount_rate" in metric and not has_inline_discount(metric):
        text += f" discounted at {format_percentage(metric['discount_rate'])}"
    if tail := metric.get("tail"):
        text = f"the mean of the {tail['side']}est {format_percentage(tail['share'])} of {text}"
    scope = f", where {format_where(metric['where'])}" if metric.get("where") else ""
    return text.replace('"', "") + scope
