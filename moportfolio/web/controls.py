"""What the page needs to offer the edits of a what-if, as JSON."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.schema.amounts import is_quantity
from moportfolio.report import text
from moportfolio.web.bounds import SIDE_PHRASES, Bound
from moportfolio.web.columns import describe_columns
from moportfolio.web.reading import Input
from moportfolio.web.what_if import AppliedWhatIf

MAX_LIMIT_GROUP_COUNT = 200


def build_controls(source: Input, applied: AppliedWhatIf) -> dict[str, Any]:
    base, original = applied.base, source.read_instance()
    moved = {(move.bound.key, move.bound.side): move.edit.limit for move in applied.moves}
    return {
        "projects": {"ids": base.ids, "names": list(text.get_display_names(base).values())},
        "input_digest": base.source.sha256,
        "choices": _list_choices(base),
        "limits": list_limit_groups(applied.bounds, moved),
        "objectives": list(original.objectives.items()),
        "columns": describe_columns(source.load_table(), base),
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
            "fund": group[0].address.get("fund"),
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
    """Return what can be pinned for each project that has more than one variable."""
    variables, periods, entries = instance.variables, list(map(format_cell, instance.periods)), []
    alternatives, starts = variables.alternative_indices.tolist(), variables.start_indices.tolist()
    for index, project_id in enumerate(() if variables.is_identity else instance.ids):
        if len(indices := variables.get_range(index)) > 1 or variables.has_increments:
            own = slice(indices.start, indices.stop)
            options = dict.fromkeys(
                variables.alternatives[other].option for other in alternatives[own]
            )
            entries.append(
                {
                    "id": project_id,
                    "options": [format_cell(label) for label in options if label is not None],
                    "starts": [periods[start] for start in sorted({*starts[own]}) if periods],
                    "has_quantity": any(
                        is_quantity(variables.alternatives[other].row.get("quantity"))
                        for other in {*alternatives[own]}
                    ),
                }
            )
    return entries
