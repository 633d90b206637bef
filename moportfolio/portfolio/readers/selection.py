"""Which projects the options keep, and what remains of links and rules without the others."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_unknown_name,
    normalize_text,
    quote_text,
)
from moportfolio.formats.tabular.flags import parse_boolean
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number, read_cell
from moportfolio.formats.tabular.table import UNCALCULATED
from moportfolio.formats.values import Cell, format_cell, is_number
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.options import Condition
from moportfolio.portfolio.readers.tags import TAG_SEPARATOR
from moportfolio.portfolio.schema.amounts import is_tag_list
from moportfolio.portfolio.schema.document import RULE_KINDS, Document

FILTERED = "left out by --where"
RECALCULATE_ADVICE = "Open the workbook in a spreadsheet program, recalculate it and save it."


def _normalize_value(cell: Cell) -> str:
    return "" if cell is None else normalize_text(format_cell(cell)).rstrip(".")


def _list_values(value: Any) -> list[Cell]:
    """Return what a condition can match: a cell, or each of a list of tags."""
    if isinstance(value, list | dict):
        return list(value) if is_tag_list(value) else []
    return [value]


class ColumnValues:
    """The distinct values of one column, to match typed text against."""

    def __init__(self, rows: Iterable[Document], column: str, number_format: NumberFormat) -> None:
        self.values = dict.fromkeys(cell for row in rows for cell in _list_values(row.get(column)))
        self._column, self._number_format = column, number_format
        if UNCALCULATED in self.values:
            raise InputError(
                f"column {quote_text(column)} has {UNCALCULATED}. {RECALCULATE_ADVICE}"
            )

    @cached_property
    def _values_by_key(self) -> dict[tuple[str, object], list[Cell]]:
        groups: dict[tuple[str, object], list[Cell]] = {}
        for value in self.values:
            if isinstance(value, bool) or is_number(value):
                key: tuple[str, object] = ("flag" if isinstance(value, bool) else "number", value)
            else:
                key = ("text", _normalize_value(value))
            groups.setdefault(key, []).append(value)
        return groups

    @cached_property
    def _has_numbers(self) -> bool:
        return any(map(is_number, self.values))

    def find_matches(self, typed: Cell) -> list[Cell]:
        """Return the values that equal `typed` in any case, spacing and number format."""
        text = _normalize_value(typed)
        keys: list[tuple[str, object]] = [("text", text), ("flag", parse_boolean(text))]
        if self._has_numbers and text.strip("-–") and read_cell(typed):
            keys.append(("number", parse_typed_number(typed, self._number_format).value))
        return [value for key in keys for value in self._values_by_key.get(key, ())]

    @cached_property
    def _lists_by_tag(self) -> dict[str, list[Cell]]:
        groups: dict[str, list[Cell]] = {}
        for value in self.values if self._column not in ("id", "name") else ():
            if isinstance(value, str) and len(tags := TAG_SEPARATOR.split(value)) > 1:
                for key in dict.fromkeys(filter(None, map(_normalize_value, tags))):
                    groups.setdefault(key, []).append(value)
        return groups

    def find_lists(self, typed: Cell) -> list[Cell]:
        """Return the values such as "sport, education" that list `typed` among others."""
        return self._lists_by_tag.get(_normalize_value(typed), [])

    def format_unknown_value(self, typed: Cell) -> str:
        texts = [format_cell(value) for value in self.values if value is not None]
        problem = format_unknown_name("value", format_cell(typed), texts)
        return f"column {quote_text(self._column)}: {problem}"


def filter_projects(
    conditions: Sequence[Condition], projects: Sequence[Document], context: ParseContext
) -> list[bool]:
    """Test each project against `--where`. Several values for one column are alternatives."""
    allowed: dict[str, set[Cell]] = {}
    excluded: dict[str, set[Cell]] = {}
    for name, is_equal, typed in conditions:
        column = find_column(name, context.columns, "--where")
        values = ColumnValues(projects, column, context.number_format)
        matches = values.find_matches(typed)
        matches += [] if column in context.literal_columns else values.find_lists(typed)
        if not matches and is_equal:
            raise InputError(f"--where, {values.format_unknown_value(typed)}")
        if not matches:
            context.notes.append(
                f"No project has {quote_text(format_cell(typed))} in column {quote_text(column)} "
                "to leave out."
            )
        (allowed if is_equal else excluded).setdefault(column, set()).update(matches)

    def has_value(project: Document, column: str, values: set[Cell]) -> bool:
        return not values.isdisjoint(_list_values(project.get(column)))

    mask = [
        all(has_value(project, *pair) for pair in allowed.items())
        and not any(has_value(project, *pair) for pair in excluded.items())
        for project in projects
    ]
    if not any(mask):
        raise InputError("--where: no project meets every condition. Loosen or remove one.")
    return mask


def remove_project_references(context: ParseContext) -> None:
    """Rewrite the links, rules and current plan without the omitted projects."""
    document, omitted_ids = context.document, context.omitted_ids
    if not omitted_ids:
        return
    if "links" in document:
        links = document["links"]
        document["links"] = [link for link in links if omitted_ids.isdisjoint(link["between"])]
    for limit in document.get("limits", ()):
        for project_id in omitted_ids & limit.get("coefficients", {}).keys():
            del limit["coefficients"][project_id]
    if "rules" in document:
        rules = (_rewrite_rule(rule, context) for rule in document["rules"])
        document["rules"] = [rule for rule in rules if rule is not None]
    for project_id in omitted_ids & document.get("current", {}).keys():
        del document["current"][project_id]


def _rewrite_rule(rule: Document, context: ParseContext) -> Document | None:
    omitted_ids = context.omitted_ids
    if rule.get("project") in omitted_ids:
        return None
    rule = dict(rule)
    for kind in [kind for kind in RULE_KINDS if kind in rule]:
        absent = [member for member in rule[kind] if member in omitted_ids]
        rule[kind] = [member for member in rule[kind] if member not in omitted_ids]
        if absent and kind == "include":
            raise InputError(
                f"a rule includes {format_quoted_list(absent)}, which the options leave out. "
                "Keep the project, or remove it from the rule."
            )
        needs_all = kind in ("requires", "after") and "project" in rule
        if absent and needs_all and "option" in rule:
            return {"project": rule["project"], "option": rule["option"], "requires_any": []}
        if absent and (needs_all or kind == "all_or_none"):
            excluded = [rule["project"]] if needs_all else rule[kind]
            if not excluded:
                return None
            # The reason reaches reports, which must not name the rows that --where leaves out.
            is_named = set(absent) <= set(context.incomplete_ids)
            names = format_quoted_list(absent) if is_named else "a project"
            reason = f"{format_quoted_list(excluded)} cannot be chosen without {names}"
            context.notes.append(f"{reason}, which was left out.")
            return {"name": reason, "exclude": excluded}
    return rule
