"""What the page needs to offer the edits of a what-if, as JSON."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from moportfolio.formats.values import Sense, format_cell
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.context import iterate_choices
from moportfolio.report import text
from moportfolio.web.bounds import SIDE_PHRASES, Bound
from moportfolio.web.reading import Input
from moportfolio.web.table import SourceTable
from moportfolio.web.what_if import AppliedWhatIf

MAX_LIMIT_GROUP_COUNT = 200
MAX_CATEGORY_COUNT = 300
_UNFAVORABLE_NAME = re.compile(
    r"cost|risk|spend|debt|loss|emission|carbon|co2|delay|disrupt|price|opex|capex|^changes$", re.I
)
_MINIMIZED_KEYS = {"excess", "shortfall", "drawn_from"}


def build_controls(source: Input, applied: AppliedWhatIf) -> dict[str, Any]:
    base, original = applied.base, source.read_instance()
    moved = {(move.bound.key, move.bound.side): move.edit.limit for move in applied.moves}
    return {
        "projects": {"ids": base.ids, "names": list(text.get_display_names(base).values())},
        "input_digest": base.source.sha256,
        "choices": _list_choices(base),
        "limits": list_limit_groups(applied.bounds, moved),
        "objectives": list(original.objectives.items()),
        "columns": describe_columns(source.load_table().table, base),
        "edits": [
            {"text": edit.text, "without": edit.without.model_dump()} for edit in applied.edits
        ],
        "warnings": applied.warnings,
    }


def list_limit_groups(bounds: Iterable[Bound], edit_keys: dict[Any, str]) -> list[dict[str, Any]]:
    """Group `bounds` by entry. `edit_keys` has the key under which a moved bound is stored."""
    groups = [list(group) for _, group in groupby(bounds, lambda bound: bound.entry)]
    omitted = [group for group in groups[MAX_LIMIT_GROUP_COUNT:] if not group[0].is_added]
    return [
        {
            "name": group[0].entry_name,
            "key": group[0].key,
            "bounds": [
                {
                    "limit": edit_keys.get((bound.key, bound.side), bound.key),
                    "side": bound.side,
                    "caption": ", ".join(filter(None, [bound.period, SIDE_PHRASES[bound.side]])),
                    "original": bound.format_value(bound.value),
                    "is_integer": bound.is_integer,
                }
                for bound in group
            ],
        }
        for group in groups[:MAX_LIMIT_GROUP_COUNT] + groups[MAX_LIMIT_GROUP_COUNT + len(omitted) :]
    ]


def _list_choices(instance: Instance) -> list[dict[str, Any]]:
    """Return the options and starts of each project that has more than one variable."""
    variables, periods, entries = instance.variables, list(map(format_cell, instance.periods)), []
    alternatives, starts = variables.alternative_indices.tolist(), variables.start_indices.tolist()
    for index, project_id in enumerate(() if variables.is_identity else instance.ids):
        if len(indices := variables.get_range(index)) > 1:
            own = slice(indices.start, indices.stop)
            options = dict.fromkeys(
                variables.alternatives[other].option for other in alternatives[own]
            )
            entries.append(
                {
                    "id": project_id,
                    "options": [format_cell(label) for label in options if label is not None],
                    "starts": [periods[start] for start in sorted({*starts[own]}) if periods],
                }
            )
    return entries


def describe_columns(table: SourceTable, instance: Instance | None) -> dict[str, Any]:
    """Return what objectives, limits and formulas can name. `instance` is None if unreadable."""
    metrics = instance.metrics if instance else {}
    names = [*table.summable_columns, *metrics, "count"]
    if table.periods or (instance and instance.current is not None):
        names.append("changes")
    senses = {name: _infer_sense(name, metrics) for name in names}
    uncertain = _list_uncertain_names(instance, metrics) if instance else []
    tails = {f"worst 10% of {name}": senses.get(name, "max") for name in uncertain}
    ratios = [name for name, metric in metrics.items() if "ratio" in metric]
    categories = {
        heading: sorted(values)
        for heading, texts in table.texts.items()
        if len(values := {*texts} - {""}) <= MAX_CATEGORY_COUNT
        and heading not in table.numeric_headings
    }
    return {
        "objectives": [entry for entry in (senses | tails).items() if entry[0] not in ratios],
        "amounts": list(senses),
        "summable": table.summable_columns,
        "uncertain": uncertain,
        "labels": [name for name in table.columns if name not in table.numeric_headings],
        "categories": list(categories.items()),
        "periods": table.periods,
        "funds": [fund.id for fund in instance.funds] if instance else [],
    }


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
