"""The decision variables: one for each project, option and start period."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_unknown_name,
    normalize_text,
    quote_text,
)
from moportfolio.formats.values import format_cell, is_number
from moportfolio.portfolio.schema.amounts import Label, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error

MAX_VARIABLE_COUNT = 500_000
MAX_DURATION = 10**6
_MAX_BATCH_CELLS = 2**24


class Choice(NamedTuple):
    """How a project is carried out. A field is None where the instance has no such choice."""

    option: Label | None = None
    start: Label | None = None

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
    """A project's variables are adjacent, ordered by option and then by start."""

    periods: tuple[Label, ...]
    alternatives: list[Alternative]
    alternative_indices: np.ndarray  # (variable_count,)
    project_indices: np.ndarray  # (variable_count,)
    start_indices: np.ndarray  # (variable_count,) indices into `periods`; 0 without periods
    offsets: np.ndarray  # (project_count + 1,) each project's first variable

    def __len__(self) -> int:
        return len(self.project_indices)

    @property
    def is_identity(self) -> bool:
        """Whether variable i is project i."""
        return len(self) == len(self.offsets) - 1

    @cached_property
    def has_choices(self) -> bool:
        """Whether any project has an option or a start, so that portfolios have a schedule."""
        return bool(self.periods) or any(
            alternative.option is not None for alternative in self.alternatives
        )

    @cached_property
    def end_indices(self) -> np.ndarray:
        """For each variable, the index of the period after its last."""
        durations = np.array(
            [_compute_duration(alternative.row) for alternative in self.alternatives]
        )
        return np.asarray(self.start_indices + durations[self.alternative_indices])

    def get_range(self, project_index: int) -> range:
        """Return the indices of a project's variables."""
        return range(self.offsets[project_index], self.offsets[project_index + 1])

    def get_row(self, variable_index: int) -> Document:
        """Return the columns of the variable's project, overridden by those of its option."""
        return self.alternatives[self.alternative_indices[variable_index]].row

    def get_choice(self, variable_index: int) -> Choice:
        """Return the variable's option and start."""
        option = self.alternatives[self.alternative_indices[variable_index]].option
        start = self.periods[self.start_indices[variable_index]] if self.periods else None
        return Choice(option, start)

    def find_variable(self, project_index: int, choice: Choice) -> int | None:
        """Return the project's variable with this option and start, if it has one."""
        indices = self.get_range(project_index)
        return next((index for index in indices if self.get_choice(index) == choice), None)

    def parse_choice(self, project_index: int, entry: Document) -> Choice:
        """Return the choice in `entry`, which may omit an option or start that is unique.

        The start may be any period, also one that the project's `starts` do not list.
        """
        choices = [self.get_choice(index) for index in self.get_range(project_index)]
        options = list(dict.fromkeys(choice.option for choice in choices))
        option = _resolve_label("option", entry.get("option"), options, options)
        starts = [choice.start for choice in choices if choice.option == option]
        return Choice(option, _resolve_label("start", entry.get("start"), self.periods, starts))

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
            selected = np.unpackbits(rows[batch], axis=1, count=len(self), bitorder="little")
            projects = np.bitwise_or.reduceat(selected, self.offsets[:-1], axis=1)
            octets = np.packbits(projects, axis=1, bitorder="little")
            packed.view(np.uint8)[batch, : octets.shape[1]] = octets
        return packed.reshape(*bits.shape[:-1], packed.shape[1])


def read_variables(document: Document) -> Variables:
    """Expand the projects of a validated document."""
    periods, projects = tuple(document.get("periods", ())), document["projects"]
    alternatives = []
    for index, project in enumerate(projects):
        if isinstance(options := project.get("options"), list):
            shared = {key: value for key, value in project.items() if key != "options"}
            alternatives += [
                Alternative(index, number, option["id"], shared | option | {"id": project["id"]})
                for number, option in enumerate(options)
            ]
        else:
            alternatives.append(Alternative(index, None, None, project))
    if periods:
        period_indices = {label: index for index, label in enumerate(periods)}
        starts = [
            _read_starts(document, alternative, period_indices) for alternative in alternatives
        ]
    else:
        starts = [[0]] * len(alternatives)
    start_counts = list(map(len, starts))
    if sum(start_counts) > MAX_VARIABLE_COUNT:
        raise InputError(
            f"the projects have {sum(start_counts):,} combinations of option and start, and an "
            f"instance has at most {MAX_VARIABLE_COUNT:,}. Allow fewer starts or options."
        )
    alternative_indices = np.arange(len(alternatives)).repeat(start_counts)
    project_indices = np.array([alternative.project_index for alternative in alternatives])[
        alternative_indices
    ]
    return Variables(
        periods,
        alternatives,
        alternative_indices,
        project_indices,
        np.array([index for indices in starts for index in indices]),
        project_indices.searchsorted(np.arange(len(projects) + 1)),
    )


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


def _read_starts(
    document: Document, alternative: Alternative, period_indices: dict[Label, int]
) -> list[int]:
    starts = alternative.row.get("starts")
    if starts is None:
        return [0]
    indices = set()
    for start in to_list(starts):
        if start not in period_indices or isinstance(start, bool):
            try:
                start = find_label("period", start, period_indices)
            except InputError:
                periods = format_quoted_list(list(map(format_cell, period_indices)))
                error_message = (
                    f"the start {quote_text(format_cell(start))} is outside the periods "
                    f'({periods}). Correct it, or add it to "periods".'
                )
                location = alternative.get_location("starts")
                raise create_input_error(document, location, error_message) from None
        indices.add(period_indices[start])
    return sorted(indices)


def _compute_duration(row: Document) -> int:
    """Rules validate `duration` where it affects feasibility; elsewhere it may be any text."""
    duration = row.get("duration")
    if is_number(duration) and 0 <= duration <= MAX_DURATION:
        return math.ceil(duration)
    cost = row.get("cost")
    if isinstance(cost, dict):
        cost = cost["scenarios"][0] if "scenarios" in cost else cost["likely"]
    return len(to_list(cost))
