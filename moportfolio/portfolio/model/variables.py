"""The decision variables: a choice for each project, option, start and quantity segment."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_unknown_name,
    normalize_text,
)
from moportfolio.formats.values import Number, format_cell, is_number, validate_number
from moportfolio.portfolio.model.calendar import follows_calendar, list_dated_amounts
from moportfolio.portfolio.model.integers import convert_fraction
from moportfolio.portfolio.model.quantities import Quantities
from moportfolio.portfolio.schema.amounts import Label, is_quantity, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location

MAX_DURATION = 10**6
_MAX_BATCH_CELLS = 2**24


class Choice(NamedTuple):
    """How a project is carried out. A field is None where the instance has no such choice."""

    option: Label | None = None
    start: Label | None = None
    quantity: Number | None = None

    def to_dict(self) -> dict[str, Label]:
        """Return the entry of a `schedule`."""
        return {key: value for key, value in self._asdict().items() if value is not None}


class Alternative(NamedTuple):
    """A project merged with one of its options, or the project itself if it has none."""

    project_index: int
    option_index: int | None
    option: Label | None
    row: Document

    def get_location(self, column: str) -> Location:
        """Return the document path at which an error in `column` is reported."""
        option = () if self.option_index is None else ("options", self.option_index)
        return ("projects", self.project_index, *option, column)


@dataclass(frozen=True, eq=False)
class Variables:
    """A project's choices are adjacent and exclusive, ordered by option, start and quantity.

    The increments of long ranges of quantities follow the choices of all projects.
    """

    periods: tuple[Label, ...]
    alternatives: list[Alternative]
    alternative_indices: np.ndarray  # (variable_count,)
    project_indices: np.ndarray  # (variable_count,)
    start_indices: np.ndarray  # (variable_count,) indices into `periods`; 0 without periods
    offsets: np.ndarray  # (project_count + 1,) each project's first choice
    quantities: Quantities | None = None

    def __len__(self) -> int:
        return len(self.project_indices)

    @property
    def is_identity(self) -> bool:
        """Whether variable i is project i."""
        return len(self) == len(self.offsets) - 1

    @property
    def choice_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def has_increments(self) -> bool:
        return len(self) > self.choice_count

    @property
    def quantity_units(self) -> np.ndarray:
        """What each variable adds to its project's quantity, over `quantity_denominator`."""
        return self.quantities.units if self.quantities else np.ones(len(self), np.int64)

    @property
    def quantity_denominator(self) -> int:
        return self.quantities.denominator if self.quantities else 1

    @cached_property
    def is_choice(self) -> np.ndarray:
        """For each variable, whether it is not an increment."""
        return np.arange(len(self)) < self.choice_count

    @cached_property
    def has_choices(self) -> bool:
        """Whether any project has an option, a start or a quantity, and so a schedule."""
        return bool(self.periods or self.quantities) or any(
            alternative.option is not None for alternative in self.alternatives
        )

    @cached_property
    def end_indices(self) -> np.ndarray:
        """For each variable, the index of the period after its last."""
        durations = np.array(
            [_compute_duration(alternative.row) for alternative in self.alternatives]
        )[self.alternative_indices]
        ends = self.start_indices + durations
        for index in np.flatnonzero(durations < 0).tolist():
            start, cost = int(self.start_indices[index]), _get_likely_cost(self.get_row(index))
            ends[index] = len(list_dated_amounts(cost, start, len(self.periods) or 1)) or start + 1
        return np.asarray(ends)

    @cached_property
    def variables_by_project(self) -> list[list[int]]:
        """The indices of each project's choices and increments."""
        members: list[list[int]] = [[] for _ in self.offsets[1:]]
        for index, project_index in enumerate(self.project_indices.tolist()):
            members[project_index].append(index)
        return members

    def get_range(self, project_index: int) -> range:
        """Return the indices of a project's choices."""
        return range(self.offsets[project_index], self.offsets[project_index + 1])

    def get_increments(self, choice_index: int) -> range:
        """Return the indices of the increments that a choice admits, lowest digit first."""
        if self.quantities is None:
            return range(0)
        first = self.quantities.first_increments[choice_index]
        return range(first, first + self.quantities.digit_counts[choice_index])

    def get_row(self, variable_index: int) -> Document:
        """Return the columns of the variable's project, overridden by those of its option."""
        return self.alternatives[self.alternative_indices[variable_index]].row

    def get_choice(self, variable_index: int) -> Choice:
        """Return the variable's option and start, and the quantity that it adds."""
        alternative = self.alternatives[self.alternative_indices[variable_index]]
        start = self.periods[self.start_indices[variable_index]] if self.periods else None
        if self.quantities is None or not is_quantity(alternative.row.get("quantity")):
            return Choice(alternative.option, start)
        return Choice(alternative.option, start, self._sum_quantities([variable_index]))

    def decode_choices(self, indices: list[int]) -> dict[int, Choice]:
        """Return the choice of each project in the selected variables `indices`."""
        choices, selected, choice_count = {}, set(indices), self.choice_count
        for index in (index for index in indices if index < choice_count):
            choice = self.get_choice(index)
            if increments := selected.intersection(self.get_increments(index)):
                choice = choice._replace(quantity=self._sum_quantities([index, *increments]))
            choices[int(self.project_indices[index])] = choice
        return choices

    def encode_choice(self, project_index: int, choice: Choice) -> list[int]:
        """Return the variable of `choice` and then its increments; empty if it is not offered."""
        for index in self.get_range(project_index):
            first = self.get_choice(index)
            if first == choice:
                return [index]
            increments = self.get_increments(index)
            if increments and first[:2] == choice[:2] and first.quantity and choice.quantity:
                step = Fraction(self._sum_quantities([increments[0]]))
                steps = (Fraction(choice.quantity) - Fraction(first.quantity)) / step
                if steps.denominator == 1 and 0 <= steps < 2 ** len(increments):
                    return [index, *(x for k, x in enumerate(increments) if int(steps) >> k & 1)]
        return []

    def find_variable(self, project_index: int, choice: Choice) -> int | None:
        """Return the project's choice variable that covers `choice`, if it has one."""
        return next(iter(self.encode_choice(project_index, choice)), None)

    def match_choices(self, project_index: int, entry: Document) -> tuple[int, ...]:
        """Return the project's choices with the `option`, `start` and `quantity` in `entry`."""
        choices = {index: self.get_choice(index) for index in self.get_range(project_index)}
        for position, key in enumerate(Choice._fields):
            if (value := entry.get(key)) is None:
                continue
            offered = list(dict.fromkeys(choice[position] for choice in choices.values()))
            if key != "quantity":
                value = find_label(key, value, self.periods if key == "start" else offered)
            if value not in offered and key == "start":
                listed = ", ".join(format_cell(x) for x in self.periods if x in offered)
                raise InputError(
                    f"it may not start in {value}. Choose one of its starts: {listed}."
                )
            if value not in offered:
                raise InputError(f'{format_cell(value)} is not one of the steps of its "quantity".')
            choices = {index: x for index, x in choices.items() if x[position] == value}
        return tuple(choices)

    def parse_choice(self, project_index: int, entry: Document) -> Choice:
        """Return the choice in `entry`, which may omit an option, start or quantity that is unique.

        The start may be any period and the quantity any number, also ones that are not offered.
        """
        indices = self.get_range(project_index)
        choices = list(map(self.get_choice, indices))
        options = list(dict.fromkeys(choice.option for choice in choices))
        option = _resolve_label("option", entry.get("option"), options, options)
        choices = [choice for choice in choices if choice.option == option]
        starts = list(dict.fromkeys(choice.start for choice in choices))
        start = _resolve_label("start", entry.get("start"), self.periods, starts)
        quantity, default = entry.get("quantity"), choices[0].quantity
        if quantity is not None and (default is None or not quantity):
            raise InputError(
                "a quantity of 0 is out. Leave the project out."
                if default
                else 'there is no quantity to choose. Remove "quantity".'
            )
        if quantity is None and default is not None:
            if len(choices) > len(starts) or any(map(self.get_increments, indices)):
                raise InputError('"quantity" is missing, and the project has several. Give one.')
            quantity = default
        return Choice(option, start, None if quantity is None else validate_number(quantity))

    def _sum_quantities(self, indices: list[int]) -> Number:
        total = Fraction(sum(self.quantity_units[indices].tolist()), self.quantity_denominator)
        return total.numerator if total.denominator == 1 else convert_fraction(total)

    def to_project_bits(self, bits: np.ndarray) -> np.ndarray:
        """Convert bitsets of variables, along the last axis, to bitsets of projects."""
        if self.is_identity:
            return bits
        rows = np.ascontiguousarray(bits).reshape(-1, bits.shape[-1]).view(np.uint8)
        project_count = len(self.offsets) - 1
        packed = np.zeros((len(rows), (project_count + 63) // 64), np.int64)
        batch_size = max(1, _MAX_BATCH_CELLS // len(self))
        for first in range(0, len(rows), batch_size):
            batch = slice(first, first + batch_size)
            selected = np.unpackbits(
                rows[batch], axis=1, count=self.choice_count, bitorder="little"
            )
            projects = np.bitwise_or.reduceat(selected, self.offsets[:-1], axis=1)
            octets = np.packbits(projects, axis=1, bitorder="little")
            packed.view(np.uint8)[batch, : octets.shape[1]] = octets
        return packed.reshape(*bits.shape[:-1], packed.shape[1])


def find_label(noun: str, value: Any, labels: Any) -> Label:
    """Return the one of `labels` that equals `value`, or else is spelt like it."""
    texts = {format_cell(label): label for label in labels if label is not None}
    matches = [label for label in texts.values() if label == value] or [
        label
        for text, label in texts.items()
        if normalize_text(text) == normalize_text(format_cell(value))
    ]
    if len(matches) == 1:
        return matches[0]
    if not texts:
        raise InputError(f'there is no {noun} to choose. Remove "{noun}".')
    raise InputError(format_unknown_name(noun, format_cell(value), texts))


def _resolve_label(noun: str, value: Any, labels: Any, defaults: list[Any]) -> Label | None:
    if value is not None:
        return find_label(noun, value, labels)
    if len(defaults) > 1:
        listed = format_quoted_list(list(map(format_cell, defaults)))
        raise InputError(f'"{noun}" is missing, and the project has several. Give one of {listed}.')
    return defaults[0]


def _compute_duration(row: Document) -> int:
    """Return -1 where the cost follows the calendar, so that the duration depends on the start.

    Rules validate `duration` where it affects feasibility; elsewhere it may be any text.
    """
    duration = row.get("duration")
    if is_number(duration) and 0 <= duration <= MAX_DURATION:
        return math.ceil(duration)
    cost = _get_likely_cost(row)
    return -1 if follows_calendar(cost) else len(to_list(cost))


def _get_likely_cost(row: Document) -> Any:
    cost = row.get("cost")
    if isinstance(cost, dict):
        return cost["scenarios"][0] if "scenarios" in cost else cost.get("likely", cost)
    return cost
