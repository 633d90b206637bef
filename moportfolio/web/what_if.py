"""A what-if: a set of edits to an input, as the page sends it and as it is saved.

Edits name projects by id, and limits and rules by label, so that they still mean the same after
the input is edited. An edit whose subject is gone is reported, and never applied to another.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.numbers import parse_number
from moportfolio.formats.values import Sense, format_cell
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.model.limits import SIDES, Side
from moportfolio.portfolio.results.diagnosis import Remedy
from moportfolio.report import text
from moportfolio.web.row_options import DIGEST_KEY

# Keywords of `read`. "objectives" is a list of pairs, since JavaScript reorders numeric keys.
type InputKeywords = dict[str, JsonValue]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ProjectEdit(_Record):
    id: str
    decision: Literal["include", "exclude"]
    start: str | None = None
    option: str | None = None


class BoundEdit(_Record):
    limit: str  # a key of `list_limits`
    side: Side
    value: str  # as typed


class WhatIf(_Record):
    options: InputKeywords = {}
    objectives: list[tuple[str, Sense]] | None = None
    limits: list[str] = []  # further limits, in the syntax of --limit
    bounds: list[BoundEdit] = []
    projects: list[ProjectEdit] = []
    removed_rules: list[str] = []  # keys of `list_rule_indices`

    def build_read_keywords(self) -> dict[str, Any]:
        """Return the keywords of `read`, with this what-if's objectives and further limits."""
        keywords: dict[str, Any] = dict(self.options)
        keywords.pop(DIGEST_KEY, None)
        if objectives := self.objectives or keywords.get("objectives"):
            try:
                keywords["objectives"] = dict(objectives)
            except TypeError, ValueError:
                raise InputError("objectives must be a list of [column, sense] pairs.") from None
        if self.limits:
            given = keywords.get("limit", [])
            keywords["limit"] = [*(given if isinstance(given, list) else [given]), *self.limits]
        return keywords

    def remove_entry(self, field: str, entry: object) -> Self:
        remaining = [other_entry for other_entry in getattr(self, field) if other_entry != entry]
        return self.model_copy(update={field: remaining})


class Edit(NamedTuple):
    """One edit in words, and the what-if without it."""

    text: str
    without: WhatIf


class AppliedWhatIf:
    """A what-if applied to `base`, the instance that its `build_read_keywords` give."""

    def __init__(self, base: Instance, what_if: WhatIf) -> None:
        self.base, self.what_if = base, what_if
        self.limits = list_limits(base)
        self.warnings: list[str] = []
        self._rule_indices = list_rule_indices(base)
        self._names = text.get_display_names(base)
        self._projects = [
            project
            for project in what_if.projects
            if self._check_known_key(project.id, self._names)
        ]
        self._bounds = [
            bound for bound in what_if.bounds if self._check_known_key(bound.limit, self.limits)
        ]
        self._removed = [
            key for key in what_if.removed_rules if self._check_known_key(key, self._rule_indices)
        ]
        self.edits = self._list_edits()
        self.instance = self._build_instance() if self.edits else base

    def apply_remedy(self, remedy: Remedy) -> WhatIf:
        """Return the what-if that also makes the changes of a remedy for `self.instance`."""
        what_if = self.what_if
        keys = {_get_bound_identity(limit): key for key, limit in self.limits.items()}
        for limit, side, value in remedy.bound_changes:
            key = keys[_get_bound_identity(limit)]
            others = [bound for bound in what_if.bounds if (bound.limit, bound.side) != (key, side)]
            edit = BoundEdit(limit=key, side=side, value=format_bound(limit, value))
            what_if = what_if.model_copy(update={"bounds": [*others, edit]})
        # `Instance.replace` keeps the remaining rules in order, and appends one for each project.
        kept_keys = [key for key in self._rule_indices if key not in self._removed]
        for rule in remedy.removed_rules:
            assert rule.index is not None
            if rule.index < len(kept_keys):
                removed = [*what_if.removed_rules, kept_keys[rule.index]]
                what_if = what_if.model_copy(update={"removed_rules": removed})
            else:
                project_id = self.base.ids[rule.members[0]]
                project = next(project for project in self._projects if project.id == project_id)
                what_if = what_if.remove_entry("projects", project)
        return what_if

    def _check_known_key(self, key: str, known: Mapping[str, object]) -> bool:
        if key not in known:
            self.warnings.append(
                f"{quote_text(key)} is not in the input now, so its change is left out."
            )
        return key in known

    def _build_instance(self) -> Instance:
        pins = {
            project.id: {"start": project.start, "option": project.option}
            for project in self._projects
            if project.decision == "include" and (project.start or project.option)
        }
        unpinned = [project for project in self._projects if project.id not in pins]
        instance = self.base.replace(
            include=[portfolio.id for portfolio in unpinned if portfolio.decision == "include"],
            exclude=[portfolio.id for portfolio in unpinned if portfolio.decision == "exclude"],
            pin=pins,
            bounds=[
                self.limits[bound.limit].get_address()
                | {"side": bound.side, "value": _parse_bound(bound, self.limits[bound.limit])}
                for bound in self._bounds
            ],
            remove_rules=[self._rule_indices[key] for key in self._removed],
        )
        # An exported report must say that it is not the input as it stands.
        notes = (*instance.source.notes, *(f"What-if: {edit.text}." for edit in self.edits))
        return dataclasses.replace(
            instance, source=dataclasses.replace(instance.source, notes=notes)
        )

    def _list_edits(self) -> list[Edit]:
        what_if, edits = self.what_if, []
        for project in self._projects:
            phrases = [
                "forced in" if project.decision == "include" else "forced out",
                project.option and f"as {project.option}",
                project.start and f"starting in {project.start}",
            ]
            description = f"{self._names[project.id]}: {', '.join(filter(None, phrases))}"
            edits.append(Edit(description, what_if.remove_entry("projects", project)))
        edits += self._iterate_bound_edits()
        edits += [
            Edit(f"New limit: {limit}", what_if.remove_entry("limits", limit))
            for limit in what_if.limits
        ]
        edits += [
            Edit(f"Without {key}", what_if.remove_entry("removed_rules", key))
            for key in self._removed
        ]
        if what_if.objectives:
            aims = [
                f"{'most' if sense == 'max' else 'least'} {name}"
                for name, sense in what_if.objectives
            ]
            description = f"Objectives: {', '.join(aims)}"
            edits.append(Edit(description, what_if.model_copy(update={"objectives": None})))
        return edits

    def _iterate_bound_edits(self) -> Iterator[Edit]:
        """Yield an edit for each bound, or one for a limit scaled equally in all periods."""
        what_if = self.what_if
        for location in dict.fromkeys(self.limits[bound.limit].location for bound in self._bounds):
            limits = {
                key: limit for key, limit in self.limits.items() if limit.location == location
            }
            bounds = [bound for bound in self._bounds if bound.limit in limits]
            if change := _compute_uniform_change(limits, bounds):
                name = text.capitalize_first(format_entry_name(limits[bounds[0].limit]))
                direction = "higher" if change > 0 else "lower"
                others = [bound for bound in what_if.bounds if bound not in bounds]
                yield Edit(
                    f"{name}: {abs(change):%} {direction} in every period",
                    what_if.model_copy(update={"bounds": others}),
                )
                continue
            for bound in bounds:
                limit, name = limits[bound.limit], text.capitalize_first(bound.limit)
                value = format_bound(limit, _parse_bound(bound, limit))
                original = format_bound(limit, limit.get_stated_bound(bound.side))
                yield Edit(
                    f"{name}: {SIDE_PHRASES[bound.side]} {value}, not {original}",
                    what_if.remove_entry("bounds", bound),
                )


SIDE_PHRASES = {"max": "at most", "min": "at least"}


def list_limits(instance: Instance) -> dict[str, Limit]:
    """Return one limit for each entry and period, by a unique label.

    The groups of a `for_each` entry share their bounds, so the first stands for all.
    """
    limits: dict[object, Limit] = {}
    for limit in instance.limits:
        limits.setdefault(_get_bound_identity(limit), limit)
    labels = (
        format_entry_name(limit)
        + (
            ""
            if limit.period_index is None
            else f" in {format_cell(instance.periods[limit.period_index])}"
        )
        for limit in limits.values()
    )
    return dict(zip(_number_duplicates(labels), limits.values(), strict=True))


def list_rule_indices(instance: Instance) -> dict[str, int]:
    """Return the index of each rule, by a unique label."""
    labels = _number_duplicates(rule.label for rule in instance.rules)
    return {label: index for index, label in enumerate(labels)}


def list_bounds(limit: Limit) -> list[tuple[Side, Decimal]]:
    """Return the sides that `limit` has, each with the bound that the input states."""
    bounds = ((side, limit.get_stated_bound(side)) for side in reversed(SIDES))
    return [(side, bound) for side, bound in bounds if bound is not None]


def format_entry_name(limit: Limit) -> str:
    name = text.format_limit_name(dataclasses.replace(limit, label=limit.entry_label))
    return name + "".join(f", for each {column}" for column in limit.group)


def format_bound(limit: Limit, value: Decimal | None) -> str:
    if value is None:
        return "none"
    return f"{value:%}" if limit.measure == "share" else f"{value:,f}"


def _parse_bound(edit: BoundEdit, limit: Limit) -> Decimal:
    """The page shows numbers with a decimal point, so a comma groups thousands."""
    number = parse_number(edit.value, ".")
    if number is None:
        raise InputError(
            f"{edit.limit}: {quote_text(edit.value)} is not a number. Type one such as 1,250.5."
        )
    if "%" in edit.value and limit.measure == "total":
        raise InputError(f"{edit.limit}: {quote_text(edit.value)} is a percentage. Type an amount.")
    return Decimal(number)


def _get_bound_identity(limit: Limit) -> object:
    return limit.location, limit.period_index, limit.is_cumulative


def _number_duplicates(labels: Iterable[str]) -> list[str]:
    counts, numbered = Counter[str](), []
    for label in labels:
        counts[label] += 1
        numbered.append(label if counts[label] == 1 else f"{label} ({counts[label]})")
    return numbered


def _compute_uniform_change(
    limits: Mapping[str, Limit], edits: Sequence[BoundEdit]
) -> Decimal | None:
    """Return the relative change in whole percent by which `edits` move every bound of `limits`.

    Returns None unless there is one, `limits` has several periods and all bounds are positive.
    """
    values = {(edit.limit, edit.side): _parse_bound(edit, limits[edit.limit]) for edit in edits}
    changes = {
        values.get((key, side), original) / original - 1 if original > 0 else None
        for key, limit in limits.items()
        for side, original in list_bounds(limit)
    }
    change = changes.pop()
    if changes or change is None or len(limits) < 2 or change != round(change, 2):
        return None
    return round(change, 2)
