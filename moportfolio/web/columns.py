"""The names that the page offers for objectives, limits and formulas, as JSON."""

import re
from collections.abc import Mapping
from typing import Any

from moportfolio.formats.values import Sense
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.context import iterate_choices
from moportfolio.web.row_edits import EditedTable

MAX_CATEGORY_COUNT = 300
MAX_MODEL_ROW_COUNT = 200
_GROUPING_ROLES = (None, "data", "tags")
_NAMING_ROLES = ("id", "name", "option")
_UNFAVORABLE_NAME = re.compile(
    r"cost|risk|spend|debt|loss|emission|carbon|co2|delay|disrupt|price|opex|capex|^changes$", re.I
)
_MINIMIZED_KEYS = {"excess", "shortfall", "drawn_from"}


def describe_columns(edited: EditedTable, instance: Instance | None) -> dict[str, Any]:
    """Return what objectives, limits and formulas can name. `instance` is None if unreadable."""
    table, metrics = edited.table, instance.metrics if instance else {}
    is_model = bool(instance and instance.is_model)
    names = [*table.summable_columns, *metrics, *["count"] * (not is_model)]
    if table.periods or (instance and instance.current is not None):
        names.append("changes")
    senses = {name: _infer_sense(name, metrics) for name in names}
    uncertain = _list_uncertain_names(instance, metrics) if instance else []
    tails = {f"worst 10% of {name}": senses.get(name, "max") for name in uncertain}
    ratios = [name for name, metric in metrics.items() if "ratio" in metric]
    groups = _list_group_values(edited)
    return {
        "objectives": [entry for entry in (senses | tails).items() if entry[0] not in ratios],
        "amounts": list(senses),
        "summable": table.summable_columns,
        "uncertain": uncertain,
        "labels": [name for name in groups if name not in table.numeric_headings],
        "groups": list(groups),
        "categories": [
            (name, sorted(values))
            for name, values in groups.items()
            if 0 < len(values) <= MAX_CATEGORY_COUNT
        ],
        "model_rows": [limit.label for limit in instance.limits[:MAX_MODEL_ROW_COUNT]]
        if instance and is_model
        else [],
        "periods": table.periods,
        "funds": [fund.id for fund in instance.funds] if instance else [],
    }


def _list_group_values(edited: EditedTable) -> dict[str, set[str]]:
    """Return the values of each column that can group projects, the likeliest columns first."""
    table, ranked = edited.table, []
    skipped = {entry.row - table.first_row_number for entry in table.skipped}
    for heading in table.columns:
        role = "id" if heading in table.key_headings else table.roles.get(heading)
        is_numeric = heading in table.numeric_headings
        if role not in (*_GROUPING_ROLES, *_NAMING_ROLES):
            continue
        if is_numeric and not role and heading not in table.summable_columns:
            continue
        texts = edited.get_texts(heading)
        texts = [text for index, text in enumerate(texts) if text and index not in skipped]
        values = set(texts)
        has_repeats = len(values) < len(texts)
        if has_repeats or role or not is_numeric:
            ranked.append(((is_numeric, role in _NAMING_ROLES, not has_repeats), heading, values))
    ranked.sort(key=lambda entry: entry[0])
    return {heading: values for _, heading, values in ranked}


def _infer_sense(name: str, metrics: Mapping[str, Any]) -> Sense:
    """Return the direction that a metric allows, or else the one that the name suggests."""
    metric = metrics.get(name, {})
    if "tail" in metric:
        return "max" if metric["tail"]["side"] == "low" else "min"
    if metric.keys() & _MINIMIZED_KEYS or metric.get("aggregate") == "max":
        return "min"
    if "cap" in metric or metric.get("aggregate") == "min":
        return "max"
    if terms := [term for term, scale in metric.get("sum", {}).items() if scale > 0]:
        others = {key: value for key, value in metrics.items() if key != name}
        return "min" if all(_infer_sense(term, others) == "min" for term in terms) else "max"
    return "min" if _UNFAVORABLE_NAME.search(name) else "max"


def _list_uncertain_names(instance: Instance, metrics: Mapping[str, Any]) -> list[str]:
    columns = {
        name: None
        for choice in iterate_choices(list(instance.projects))
        for name, amount in choice.items()
        if isinstance(amount, dict) and amount.keys() & {"low", "probability", "scenarios"}
    }
    sums = [
        name
        for name, metric in metrics.items()
        if metric.keys() <= {"sum", "discount_rate"} and metric["sum"].keys() & columns.keys()
    ]
    return [*columns, *sums]
