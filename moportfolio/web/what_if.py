"""Applies a what-if to an input.

Edits name projects by id, and limits and rules by label, so that they still mean the same after
the input is edited. An edit whose subject is gone is reported, and never applied to another.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.numbers import parse_number
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.diagnosis import Remedy
from moportfolio.report import text
from moportfolio.web.bounds import SIDE_PHRASES, Bound, BoundSet, create_keys
from moportfolio.web.document import BoundEdit, ProjectEdit, WhatIf
from moportfolio.web.reading import Input


class Edit(NamedTuple):
    """One edit in words, and the what-if without it."""

    text: str
    without: WhatIf


class _MovedBound(NamedTuple):
    bound: Bound
    value: Decimal
    edit: BoundEdit


class AppliedWhatIf:
    """A what-if on `base`, the instance that is read with its objectives and further limits."""

    def __init__(self, source: Input, what_if: WhatIf) -> None:
        self.base, self.what_if = source.read_instance(what_if), what_if
        self.warnings: list[str] = []
        self.bounds = BoundSet(self.base, len(what_if.limits))
        self._setup_moves = self._resolve_bounds(source.document.bounds)
        for move in self._setup_moves:
            self.bounds.set_value(move.bound, move.value)
        self.moves = self._resolve_bounds(what_if.bounds)
        keys = create_keys(rule.label for rule in self.base.rules)
        self._rule_indices = {key: index for index, key in enumerate(keys)}
        self._names = text.get_display_names(self.base)
        self._projects = [
            project
            for project in what_if.projects
            if self._check_known(project.id, project.id in self._names)
        ]
        self._removed = [
            key
            for key in what_if.removed_rules
            if self._check_known(key, key in self._rule_indices)
        ]
        self.edits = self._list_edits()

    @cached_property
    def instance(self) -> Instance:
        if not (self._projects or self._setup_moves or self.moves or self._removed):
            instance = self.base
        else:
            pins = {
                project.id: pin
                for project in self._projects
                if project.decision == "include" and (pin := _build_pin(project))
            }
            unpinned = [project for project in self._projects if project.id not in pins]
            instance = self.base.replace(
                include=[project.id for project in unpinned if project.decision == "include"],
                exclude=[project.id for project in unpinned if project.decision == "exclude"],
                pin=pins,
                bounds=[
                    bound.build_edit(value) for bound, value, _ in (*self._setup_moves, *self.moves)
                ],
                remove_rules=[self._rule_indices[key] for key in self._removed],
            )
        # An exported report must say that it is not the input as it stands.
        notes = [f"Set up: {_format_move(move)}." for move in self._setup_moves]
        notes += [f"What-if: {edit.text}." for edit in self.edits]
        source = dataclasses.replace(instance.source, notes=(*instance.source.notes, *notes))
        return dataclasses.replace(instance, source=source) if notes else instance

    def apply_remedy(self, remedy: Remedy) -> WhatIf | None:
        """Return the what-if with a remedy for `self.instance`, or None if it cannot hold it."""
        what_if = self.what_if
        for change in remedy.to_edits()["bounds"]:
            side, value = change.pop("side", "max"), change.pop("value")
            if (bound := self.bounds.find_by_address(change, side)) is None:
                return None
            others = [edit for edit in what_if.bounds if self.bounds.find_bound(edit) != bound]
            edit = BoundEdit(limit=bound.key, side=side, value=bound.format_value(value))
            what_if = what_if.replace_fields(bounds=[*others, edit])
        # `Instance.replace` keeps the remaining rules in order, and appends one for each project.
        kept_keys = [key for key in self._rule_indices if key not in self._removed]
        for rule in remedy.removed_rules:
            assert rule.index is not None
            if rule.index < len(kept_keys):
                removed = [*what_if.removed_rules, kept_keys[rule.index]]
                what_if = what_if.replace_fields(removed_rules=removed)
            else:
                project_id = self.base.ids[rule.members[0]]
                project = next(project for project in self._projects if project.id == project_id)
                what_if = what_if.remove_entry("projects", project)
        return what_if

    def _resolve_bounds(self, edits: Sequence[BoundEdit]) -> list[_MovedBound]:
        pairs = ((self.bounds.find_bound(edit), edit) for edit in edits)
        return [
            _MovedBound(bound, bound.parse_value(edit.value), edit)
            for bound, edit in pairs
            if self._check_known(edit.limit, bound is not None) and bound
        ]

    def _check_known(self, key: str, is_known: bool) -> bool:
        if not is_known:
            self.warnings.append(
                f"{quote_text(key)} is not in the input now, so its change is left out."
            )
        return is_known

    def _list_edits(self) -> list[Edit]:
        what_if, edits = self.what_if, []
        for project in self._projects:
            phrases = [
                "forced in" if project.decision == "include" else "forced out",
                project.option and f"as {project.option}",
                project.start and f"starting in {project.start}",
                project.quantity and f"at {project.quantity}",
            ]
            description = f"{self._names[project.id]}: {', '.join(filter(None, phrases))}"
            edits.append(Edit(description, what_if.remove_entry("projects", project)))
        edits += self._iterate_bound_edits()
        added_entries = dict.fromkeys(bound.entry for bound in self.bounds if bound.is_added)
        for limit, entry in zip(what_if.limits, added_entries, strict=False):
            moves = [move for move in self.moves if move.bound.entry == entry]
            without = self._remove_moves(moves).remove_entry("limits", limit)
            edits.append(Edit(f"New limit: {limit}", without))
        for key in self._removed:
            label = text.format_constraint_label(self.base.rules[self._rule_indices[key]].label)
            edits.append(Edit(f"Without {label}", what_if.remove_entry("removed_rules", key)))
        if what_if.objectives:
            aims = [
                f"{'most' if sense == 'max' else 'least'} {name}"
                for name, sense in what_if.objectives
            ]
            description = f"Objectives: {', '.join(aims)}"
            edits.append(Edit(description, what_if.replace_fields(objectives=None)))
        return edits

    def _remove_moves(self, moves: Sequence[_MovedBound]) -> WhatIf:
        removed = [move.edit for move in moves]
        others = [edit for edit in self.what_if.bounds if edit not in removed]
        return self.what_if.replace_fields(bounds=others)

    def _iterate_bound_edits(self) -> Iterator[Edit]:
        """Yield an edit for each bound, or one for a limit scaled equally in all periods."""
        for entry in dict.fromkeys(move.bound.entry for move in self.moves):
            moves = [move for move in self.moves if move.bound.entry == entry]
            is_complete = len(moves) == sum(bound.entry == entry for bound in self.bounds)
            if is_complete and (change := _compute_uniform_change(moves)):
                name = text.capitalize_first(moves[0].bound.entry_name)
                direction = "higher" if change > 0 else "lower"
                description = f"{name}: {abs(change):%} {direction} in every period"
                yield Edit(description, self._remove_moves(moves))
            else:
                for move in moves:
                    description = text.capitalize_first(_format_move(move))
                    yield Edit(description, self._remove_moves([move]))


def _build_pin(project: ProjectEdit) -> dict[str, object]:
    quantity = parse_number(project.quantity or "", ".")
    if project.quantity and not quantity:
        raise InputError(
            f"the quantity must be a number other than 0, got {quote_text(project.quantity)}. "
            "For 0, force it out."
        )
    pin = {"start": project.start, "option": project.option, "quantity": quantity}
    return {key: value for key, value in pin.items() if value}


def _format_move(move: _MovedBound) -> str:
    bound = move.bound
    value, original = map(bound.format_value, (move.value, bound.value))
    return f"{bound.name}: {SIDE_PHRASES[bound.side]} {value}, not {original}"


def _compute_uniform_change(moves: Sequence[_MovedBound]) -> Decimal | None:
    """Return the relative change, in whole percent, that `moves` share across several periods."""
    changes = {value / bound.value - 1 if bound.value > 0 else None for bound, value, _ in moves}
    change, period_count = changes.pop(), len({move.bound.period for move in moves})
    if changes or change is None or period_count < 2 or change != round(change, 2):
        return None
    return round(change, 2)
