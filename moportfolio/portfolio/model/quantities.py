"""A range of quantities as aligned segments, whose binary digits are increment variables.

A *choice* variable selects a segment of 2**k steps and stands for its first quantity. Increment j
adds 2**j steps, and needs a choice with k > j. So each quantity has exactly one encoding, rows of
+1 and -1 describe their convex hull, and a range of n steps takes O(log n) variables.
"""

from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from moportfolio.formats.values import Number
from moportfolio.portfolio.schema.document import Document

# Short ranges get a choice for each step, which the solvers handle best.
MAX_LISTED_STEP_COUNT = 101
MAX_LINKED_STEP_COUNT = 16  # a link joins every pair of choices
MAX_LISTED_VARIABLE_COUNT, MIN_LISTED_STEP_COUNT = 20_000, 4


class QuantityRange(NamedTuple):
    """The quantities `minimum + index * step` for indices below `step_count`, other than 0."""

    minimum: Fraction
    step: Fraction
    step_count: int

    @classmethod
    def from_entry(cls, entry: Document) -> Self:
        step = Fraction(entry.get("step", 1))
        minimum = Fraction(entry.get("min", step))
        return cls(minimum, step, (Fraction(entry["max"]) - minimum) // step + 1)

    def list_segments(
        self, max_listed_count: int, isolated: Iterable[Number]
    ) -> list[tuple[Fraction, int]]:
        """Return each segment's first quantity and digit count; `isolated` ones have their own."""
        boundaries = {0, self.step_count}
        for value in (0, *isolated):
            index = (Fraction(value) - self.minimum) / self.step
            if index.denominator == 1 and 0 <= index < self.step_count:
                boundaries |= {int(index), int(index) + 1}
        segments = []
        for first, end in pairwise(sorted(boundaries)):
            while first < end:
                is_listed = self.step_count <= max_listed_count
                digit_count = 0 if is_listed else (end - first).bit_length() - 1
                if quantity := self.minimum + first * self.step:
                    segments.append((quantity, digit_count))
                first += 2**digit_count
        return segments


class Quantities(NamedTuple):
    """The quantity that each variable adds; it is 1 for a project without a range."""

    units: np.ndarray  # (variable_count,) numerators
    denominator: int
    digit_counts: np.ndarray  # (choice_count,) the increments that each choice admits
    first_increments: np.ndarray  # (choice_count,) the variable index of digit 0
    parents: np.ndarray  # (variable_count,) a choice that admits the increment; else itself


def split_ranges(
    document: Document,
    ranges: dict[int, QuantityRange],
    ids: dict[int, str],
    start_counts: list[int],
) -> dict[int, list[tuple[Fraction, int]]]:
    """Return the segments of `ranges`. Every argument but `document` is by alternative index."""
    listed_count = sum(
        start_counts[index] * entry.step_count
        for index, entry in ranges.items()
        if entry.step_count <= MAX_LISTED_STEP_COUNT
    )
    fits = listed_count <= MAX_LISTED_VARIABLE_COUNT
    max_count = MAX_LISTED_STEP_COUNT if fits else MIN_LISTED_STEP_COUNT
    linked_ids = {end for link in document.get("links", ()) for end in link["between"]}
    # A count of changes and a rule's "choice" are linear only in a quantity with its own segment.
    named = [*document.get("current", {}).items()] + [
        (member, rule["choice"])
        for rule in document.get("rules", ())
        if "choice" in rule
        for member in rule.get("include", ())
    ]
    isolated: dict[str, list[Number]] = {}
    for project_id, choice in named:
        isolated.setdefault(project_id, []).append(choice.get("quantity") or 0)
    return {
        index: entry.list_segments(
            min(max_count, MAX_LINKED_STEP_COUNT) if ids[index] in linked_ids else max_count,
            isolated.get(ids[index], ()),
        )
        for index, entry in ranges.items()
    }
