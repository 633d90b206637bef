"""What-if edits of a document. Each replaces the parts that it changes and mutates no other."""

from collections.abc import Iterable, Mapping
from typing import Any

from moportfolio.core.errors import (
    InputError,
    format_unknown_name,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.values import describe_value, format_cell, is_integer, validate_project_id
from moportfolio.portfolio.model.table import Table
from moportfolio.portfolio.model.variables import Choice
from moportfolio.portfolio.schema.amounts import validate_label
from moportfolio.portfolio.schema.document import Document

_SHORTHAND_LIMITS = ("budget", "max_projects")
_BUDGET_NAMES = ("budget", "the budget")


def parse_project_ids(table: Table, parameter: str, ids: Any) -> list[str]:
    """Return one id or several as a list; `parameter` is named in any error."""
    with prefix_error_location(parameter):
        is_single = isinstance(ids, str) or not isinstance(ids, Iterable)
        project_ids = list(dict.fromkeys(map(validate_project_id, [ids] if is_single else ids)))
        for project_id in project_ids:
            table.get_project_index(project_id, ())
    return project_ids


def add_selection_rules(document: Document, kind: str, project_ids: list[str]) -> None:
    """Append an "include" or "exclude" rule for each id, so that conflicts name each alone."""
    rules = [
        {"name": f"the choice to {kind} {quote_text(id_)}", kind: [id_]} for id_ in project_ids
    ]
    if rules:
        document["rules"] = [*document.get("rules", ()), *rules]


def remove_document_rules(document: Document, indices: Iterable[int]) -> None:
    """Remove rules by their index in "rules"."""
    rules, removed = document.get("rules", []), set(indices)
    if unknown := removed.difference(range(len(rules))):
        raise InputError(
            f"remove_rules: there is no rule with the index {unknown.pop()!r}; "
            f"the instance has {len(rules):,} rules, counted from 0."
        )
    if removed:
        document["rules"] = [rule for index, rule in enumerate(rules) if index not in removed]


def pin_projects(document: Document, table: Table, pins: Mapping[Any, Any]) -> None:
    """Append a rule for each project, that includes it with the choice given."""
    for key, entry in pins.items():
        (project_id,) = parse_project_ids(table, "pin", [key])
        with prefix_error_location(f"pin, {quote_text(project_id)}"):
            if not isinstance(entry, Mapping) or not entry.keys() <= set(Choice._fields):
                raise InputError(
                    f'found {describe_value(entry)}. Give an "option", a "start" or a "quantity": '
                    '{"start": 2028}.'
                )
            choice = {key: validate_label(x) for key, x in entry.items() if x is not None}
            # A quantity may lie within a segment, which the edited table splits.
            labels = choice | {"quantity": None}
            table.variables.match_choices(table.project_indices[project_id], labels)
        name = (
            f"the choice to {'start' if 'start' in choice else 'include'} {quote_text(project_id)}"
        )
        for field, word in (("start", "in"), ("option", "as"), ("quantity", "with quantity")):
            name += f" {word} {format_cell(choice[field])}" if field in choice else ""
        rule = {"name": name, "include": [project_id], "choice": choice}
        document["rules"] = [*document.get("rules", ()), rule]


def set_fund_amount(document: Document, edit: Mapping[str, Any]) -> None:
    """Set `available` of the `fund` that `edit` names, or its entry `period`, to its `value`."""
    funds = document["funds"] = list(document.get("funds", ()))
    ids, period_index = [fund["id"] for fund in funds], edit.get("period")
    if not {"fund", "value"} <= edit.keys() <= {"fund", "value", "period"}:
        raise InputError('bounds: an entry with "fund" needs "value", and may have "period".')
    if edit["fund"] not in ids:
        raise InputError(f"bounds: {format_unknown_name('fund', str(edit['fund']), ids)}")
    index, value = ids.index(edit["fund"]), edit["value"]
    if period_index is not None:
        stated = funds[index].get("available")
        amounts = list(stated) if isinstance(stated, list) else []
        if not is_integer(period_index) or not 0 <= period_index < len(amounts):
            raise InputError(
                f"bounds: the fund {quote_text(edit['fund'])} has {len(amounts)} periods, and none "
                f"with the index {period_index!r}."
            )
        amounts[period_index], value = value, amounts
    funds[index] = funds[index] | {"available": value}


def set_budget(document: Document, value: Any) -> None:
    """Set "budget" or, without that key, the `max` of the overall limit named "the budget".

    A sheet whose cost column has another name states its budget as such a limit.
    """
    indices = [
        index
        for index, entry in enumerate(document.get("limits", ()))
        if str(entry.get("name")).casefold() in _BUDGET_NAMES
        and "max" in entry
        and not any(map(entry.get, ("where", "for_each", "per_period", "from_period", "to_period")))
        and entry.get("measure", "total") == "total"
    ]
    address = indices[0] if len(indices) == 1 and "budget" not in document else "budget"
    set_limit_bound(document, {"limit": address, "value": value})


def set_limit_bound(document: Document, edit: Mapping[str, Any]) -> None:
    """Set the bound that `edit` names by `limit`, `side` and `period` to its `value`."""
    if isinstance(edit, Mapping) and "fund" in edit:
        set_fund_amount(document, edit)
        return
    known = ("limit", "side", "value", "period")
    if not isinstance(edit, Mapping) or not {"limit", "value"} <= edit.keys() <= set(known):
        raise InputError(
            'bounds: each entry needs "limit" and "value", and may have "side" and "period", '
            'as in {"limit": 0, "side": "max", "period": 1, "value": 250}.'
        )
    address, side, period_index = edit["limit"], edit.get("side", "max"), edit.get("period")
    if side not in ("min", "max"):
        raise InputError(f"bounds: {format_unknown_name('side', str(side), ('min', 'max'))}")
    if address in _SHORTHAND_LIMITS and side == "max" and period_index is None:
        document[address] = edit["value"]
        return
    limits = document["limits"] = list(document.get("limits", ()))
    if not is_integer(address) or not 0 <= address < len(limits):
        raise InputError(
            f'bounds: the limit {address!r} has no such bound. Give an index into "limits", '
            f'below {len(limits)}, or the "max" of "budget" or "max_projects".'
        )
    entry, value = limits[address], edit["value"]
    if period_index is not None:
        period_count = len(document["periods"]) if entry.get("per_period") else 0
        if not is_integer(period_index) or not 0 <= period_index < period_count:
            raise InputError(
                f"bounds: limit {address} has {period_count} periods, and none with the index "
                f"{period_index!r}."
            )
        bound = entry.get(side)
        values = list(bound) if isinstance(bound, list) else [bound] * period_count
        values[period_index], value = value, values
    limits[address] = entry | {side: value}
