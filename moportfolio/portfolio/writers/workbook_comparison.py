"""Finds what a workbook has changed in an instance that was written to it."""

from collections import Counter
from typing import Any

from moportfolio.core.errors import quote_text
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.digest import compute_column_digest
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.readers.context import iterate_choices, list_options
from moportfolio.portfolio.readers.metrics import is_selected
from moportfolio.portfolio.readers.planning import count_spend_periods
from moportfolio.portfolio.schema.amounts import ESTIMATE_KEYS, to_list
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import THRESHOLD_KEYS, Document
from moportfolio.portfolio.writers.formula_text import format_value

_DEFAULTS: tuple[tuple[str, object], ...] = (
    ("probability", 1),
    ("delay", 0),
    ("fixed_columns", []),
)


def _sort_starts(instance: Instance) -> Instance:
    """Return the instance with its starts in order and the default seed, as a workbook has."""
    if not instance.periods and not instance.is_sampled:
        return instance
    document = instance.to_dict()
    for project in document["projects"]:
        for entry in (project, *list_options(project)):
            if instance.periods and "starts" in entry:
                entry["starts"] = sorted(entry["starts"], key=instance.periods.index)
    return Instance.from_dict(document)


def find_difference(before: Instance, after: Instance) -> str | None:
    """Describe the first way in which the two are not the same problem."""
    for old_id, new_id in zip(before.ids, (*after.ids, None), strict=False):
        if old_id != new_id:
            return f"the project {quote_text(old_id)} would be skipped or get another id"
    old_parts, new_parts = _extract_parts(_sort_starts(before)), _extract_parts(after)
    changed = (part for part in old_parts if old_parts[part] != new_parts[part])
    return next((f"its {part} would change" for part in changed), None)


def _extract_parts(instance: Instance) -> dict[str, object]:
    def freeze_column(column: Column | None) -> object:
        if column and column.parts:  # A tail alone follows from the estimates, compared below.
            return compute_column_digest(column, instance.seed)
        return column and (
            *column.linear_coefficients.tolist(),
            *column.quadratic_coefficients.tolist(),
            column.denominator,
            column.offset,
        )

    def format_choice(choice: tuple[object, ...]) -> list[str]:
        return list(map(str, choice))  # A sheet does not tell the label 2 from "2".

    document, variables = instance.to_dict(), instance.variables
    return {
        "objectives": list(instance.objectives.items()),
        "periods": list(map(str, instance.periods)),
        "options or starts": [
            format_choice(variables.get_choice(index)) for index in range(len(variables))
        ],
        # Without periods, `after` depends only on whether a duration is 0.
        "durations": variables.end_indices.clip(0, None if instance.periods else 1).tolist(),
        "links": instance.link_ends.tolist(),
        "amounts": {
            name: freeze_column(column)
            for name, column in instance.columns.items()
            if name != COUNT or COUNT in instance.projects[0]
        },
        "estimates": [
            {
                key: _normalize_amount(value)
                for key, value in choice.items()
                if isinstance(value, dict)
            }
            for choice in iterate_choices(document["projects"])
        ],
        "metrics": {
            name: _normalize_entry(_remove_absent_groups(metric, document["projects"]))
            for name, metric in document.get("metrics", {}).items()
        },
        "funds": list(map(_normalize_entry, document.get("funds", ()))),
        "escalation": document.get("escalation", {}),
        "confidence levels": Counter(x.get("confidence") for x in document.get("limits", ())),
        "scenarios": [document.get(key) for key in ("scenario_probabilities", "sample_count")],
        "correlations": [
            (correlation["column"], correlation["coefficient"])
            for correlation in document.get("correlations", ())
        ],
        "limits": Counter(
            (limit.min, limit.max, freeze_column(limit.amounts), freeze_column(limit.denominator))
            for limit in instance.limits
        ),
        "rules": [(rule.kind, rule.members, rule.project, rule.lag) for rule in instance.rules],
        "pinned choices": [rule.choice_indices for rule in instance.rules],
        "rules on options or success": [
            (format_cell(rule.get("option", "")), rule.get("if_succeeds", False))
            for rule in document.get("rules", ())
        ],
        "current plan": {
            key: format_choice(choice) for key, choice in (instance.current or {}).items()
        },
    }


def _remove_absent_groups(metric: Document, projects: list[Document]) -> Document:
    """Return `metric` without the weights and thresholds of groups that have no cell."""
    groups = {
        format_value(group)
        for choice in iterate_choices(projects)
        if metric.get("for_each") and is_selected(choice, metric.get("where") or {})
        for group in to_list(choice.get(metric["for_each"]))
    }
    return metric | {
        key: {group: value for group, value in metric[key].items() if group in groups}
        for key in ("weights", *THRESHOLD_KEYS)
        if isinstance(metric.get(key), dict)
    }


def _normalize_entry(entry: Document) -> Document:
    """Return a metric or fund without its defaults, and with its conditions as sets of text."""
    normalized = dict(entry)
    normalized["weights"] = {key: x for key, x in entry.get("weights", {}).items() if x != 1}
    normalized["carry_over"] = entry.get("carry_over") and isinstance(entry.get("available"), list)
    normalized["where"] = {
        column: (isinstance(test, dict), set(map(format_value, to_list(values))))
        for column, test in (entry.get("where") or {}).items()
        for values in [test["not"] if isinstance(test, dict) else test]
    }
    is_one_cell = not (entry.get("for_each") or entry.get("per_period"))
    if is_one_cell or entry.get("aggregate") == "sum":
        normalized.pop("aggregate", None)
    return {key: x for key, x in normalized.items() if not (x is None or x is False or x == {})}


def _normalize_amount(amount: Any) -> Any:
    """Remove what does not change an amount: trailing zeros, and defaults."""
    if not isinstance(amount, dict):
        profile = to_list(amount)
        return profile[: count_spend_periods(profile)]
    normalized = {key: value for key, value in amount.items() if (key, value) not in _DEFAULTS}
    for key in normalized.keys() & set(ESTIMATE_KEYS):
        normalized[key] = _normalize_amount(amount[key])
    for key in normalized.keys() & {"scenarios", "by_start"}:
        normalized[key] = list(map(_normalize_amount, amount[key]))
    return normalized
