"""What the page needs to offer the edits of a what-if, as JSON."""

from itertools import groupby
from typing import Any

from moportfolio.formats.values import format_cell, is_number
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import text
from moportfolio.web.what_if import (
    SIDE_PHRASES,
    AppliedWhatIf,
    format_bound,
    format_entry_name,
    list_bounds,
)

_SCHEDULE_KEYS = {"id", "starts", "options", "duration"}


def build_controls(applied: AppliedWhatIf, original: Instance) -> dict[str, Any]:
    """Describe the controls of `applied`. `original` is the input without any edit."""
    base = applied.base
    return {
        "projects": {"ids": base.ids, "names": list(text.get_display_names(base).values())},
        "input_digest": base.source.sha256,
        "choices": _list_choices(base),
        "limits": _list_limit_groups(applied),
        "objectives": list(original.objectives.items()),
        "columns": _list_objective_columns(base),
        "edits": [
            {"text": edit.text, "without": edit.without.model_dump()} for edit in applied.edits
        ],
        "warnings": applied.warnings,
    }


def _list_limit_groups(applied: AppliedWhatIf) -> list[dict[str, Any]]:
    periods, groups = applied.base.periods, []
    for _, entries in groupby(applied.limits.items(), lambda entry: entry[1].location):
        bounds = []
        for key, limit in entries:
            period = "" if limit.period_index is None else f"{periods[limit.period_index]}, "
            bounds += [
                {
                    "limit": key,
                    "side": side,
                    "caption": period + SIDE_PHRASES[side],
                    "original": format_bound(limit, bound),
                    "is_integer": limit.column in (None, "changes") and limit.measure == "total",
                }
                for side, bound in list_bounds(limit)
            ]
        groups.append({"name": format_entry_name(limit), "bounds": bounds})
    return groups


def _list_choices(instance: Instance) -> list[dict[str, Any]]:
    """Return the options and starts of each project that has more than one variable."""
    variables, entries = instance.variables, []
    for index, project_id in enumerate(() if variables.is_identity else instance.ids):
        if len(indices := variables.get_range(index)) > 1:
            options, starts = (
                [format_cell(label) for label in dict.fromkeys(labels) if label is not None]
                for labels in zip(*map(variables.get_choice, indices), strict=True)
            )
            entries.append({"id": project_id, "options": options, "starts": starts})
    return entries


def _list_objective_columns(instance: Instance) -> list[str]:
    """Return the names that can be summed: columns in use, metrics and columns with a number."""
    numeric = (
        name
        for alternative in instance.variables.alternatives
        for name, value in alternative.row.items()
        if name not in _SCHEDULE_KEYS and (is_number(value) or isinstance(value, list | dict))
    )
    built_in = ["count"] if instance.current is None else ["count", "changes"]
    return list(
        dict.fromkeys(
            [*instance.columns, *instance.to_dict().get("metrics", ()), *numeric, *built_in]
        )
    )
