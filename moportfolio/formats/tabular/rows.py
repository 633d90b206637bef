"""Separates the projects under a header from empty rows, titles, notes and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from statistics import median_low
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, Resolution, normalize_text, quote_text
from moportfolio.core.text import format_truncated_list
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.labels import TotalLabel, find_total_labels
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.spans import is_year
from moportfolio.formats.tabular.sums import find_unlabelled_sums, remove_row_counters
from moportfolio.formats.tabular.table import Skipped, count_filled
from moportfolio.formats.tabular.totals import RowKind, TotalDetector
from moportfolio.formats.values import Cell, format_cell

MAX_EXCERPT_LENGTH = 80
MAX_LISTED_ROWS = 10
NOTE = "title or note"

_MAX_ID_WORDS = 3
_SAMPLE_ROWS = 1_000


class RowLayout(NamedTuple):
    """What the columns are known to hold."""

    header: list[Cell]
    first_row_number: int
    amounts: np.ndarray  # float, (row_count, len(numeric_indices)); NaN for no number
    numeric_indices: list[int]
    summed_indices: list[int]  # the numeric columns that objectives and limits use
    id_index: int | None
    name_index: int | None
    option_index: int | None
    requires_id: bool
    struck_rows: set[int]  # row numbers
    keep_rows: set[int]
    skip_rows: set[int]
    skips_incomplete: bool


@dataclass
class RowClassification:
    project_indices: list[int] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    ambiguous: dict[int, RowKind] = field(default_factory=dict)  # by row index


def format_excerpt(row: Sequence[Cell]) -> str:
    """Return a row's first cells, which identify it to a reader."""
    cells = [" ".join(format_cell(cell).split()) for cell in row if cell is not None][:3]
    return ", ".join(cells)[:MAX_EXCERPT_LENGTH]


def format_row_ranges(numbers: Sequence[int]) -> list[str]:
    """Format ascending row numbers as ["2", "5-7"]."""
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


class AmbiguousRowsError(AmbiguousInputError):
    """Rows that may be projects or not. `ambiguous` has the doubt about each row index."""

    def __init__(
        self, ambiguous: dict[int, RowKind], rows: Sequence[list[Cell]], first_row_number: int
    ) -> None:
        self.row_numbers = numbers = [first_row_number + index for index in sorted(ambiguous)]
        descriptions = [
            f"row {first_row_number + index} ({quote_text(format_excerpt(rows[index]))}) may be a "
            f"project, but {ambiguous[index].value}"
            for index in sorted(ambiguous)
        ]
        ranges = ",".join(format_row_ranges(numbers))
        noun = "row" if len(numbers) == 1 else "rows"
        super().__init__(
            f"{format_truncated_list(descriptions, MAX_LISTED_ROWS, '; ')}.",
            [
                Resolution(f"Skip {noun} {ranges}", {"skip_rows": [ranges]}),
                Resolution(f"Keep {noun} {ranges}", {"keep_rows": [ranges]}),
            ],
        )

    def __reduce__(self) -> tuple[type[InputError], tuple[object, ...]]:
        return InputError, self.args  # for worker processes; `args` do not fit `__init__`


class RowClassifier:
    """Accounts for every row under a header. `rows` are padded to one width."""

    def __init__(self, rows: list[list[Cell]], layout: RowLayout) -> None:
        self._rows, self._layout = rows, layout
        positions = [layout.numeric_indices.index(index) for index in layout.summed_indices]
        self._summed = layout.amounts[:, positions]
        self._has_number = (~np.isnan(self._summed)).any(axis=1).tolist()
        self._has_amount = np.nan_to_num(self._summed).any(axis=1).tolist()
        numbered = np.flatnonzero(self._has_number).tolist()
        self._last_numbered_index = numbered[-1] if numbered else -1
        step = len(numbered) // _SAMPLE_ROWS + 1
        self._sample = [rows[index] for index in numbered[::step]] or rows[:_SAMPLE_ROWS]
        self._typical_width = median_low(map(count_filled, self._sample))
        self._text_indices = [
            index for index in range(len(layout.header)) if index not in layout.numeric_indices
        ]
        # The columns that describe a project; a total leaves them empty.
        self._usual_indices = [
            index
            for index in self._text_indices
            if sum(row[index] is not None for row in self._sample) >= 0.6 * len(self._sample)
        ]
        label_indices = [
            index for index in (layout.id_index, layout.name_index) if index is not None
        ]
        if layout.name_index is None:
            label_indices += self._usual_indices[:1]
        self._label_indices = list(dict.fromkeys(label_indices))
        self._heading_keys = list(map(_normalize_cell, layout.header))
        self._evidence = remove_row_counters(layout.amounts)
        if layout.numeric_indices[:1] == [0] and 0 not in layout.summed_indices:
            self._evidence[:, 0] = np.nan  # a rank or an outline number, such as 1.2
        self._totals = TotalDetector(
            rows,
            self._evidence,
            self._text_indices,
            self._usual_indices,
            self._label_indices,
            layout.id_index,
        )

    def classify_rows(self) -> RowClassification:
        layout, totals = self._layout, self._totals
        result, boundaries = RowClassification(), set[int]()
        for index, row in enumerate(self._rows):
            outcome = self._classify_row(index)
            is_kept = layout.first_row_number + index in layout.keep_rows
            lacks_id = layout.requires_id and self._get_id(row) is None and not is_kept
            if lacks_id and isinstance(outcome, RowKind) and outcome is not RowKind.TOTAL:
                outcome = "no id"
            if (
                outcome is RowKind.POSSIBLE_TOTAL
                and self._is_known_project(index)
                and not find_total_labels(row)
            ):
                outcome = RowKind.PROJECT
            is_struck = layout.first_row_number + index in layout.struck_rows and not is_kept
            if outcome is RowKind.PROJECT and is_struck:
                outcome = RowKind.POSSIBLE_DELETION
            if outcome is RowKind.PROJECT:
                totals.project_indices.append(index)
                continue
            if isinstance(outcome, RowKind) and outcome.is_ambiguous:
                result.ambiguous[index] = outcome
            else:
                self._skip_row(
                    result, index, outcome if isinstance(outcome, str) else outcome.value
                )
            boundaries.add(len(totals.project_indices))
            totals.end_block(index, outcome in (RowKind.TOTAL, RowKind.POSSIBLE_TOTAL))
        indices = totals.project_indices
        ambiguous_rows = {
            indices[position]: RowKind.POSSIBLE_TOTAL
            for position in find_unlabelled_sums(self._evidence[indices], boundaries)
        }
        if self._is_capacity_row(indices):
            ambiguous_rows[indices[-1]] = RowKind.POSSIBLE_LIMIT
        for index in indices:
            if index not in ambiguous_rows or self._is_known_project(index):
                result.project_indices.append(index)
            elif (
                totals.lacks_description(index) and ambiguous_rows[index] is RowKind.POSSIBLE_TOTAL
            ):
                self._skip_row(result, index, RowKind.TOTAL.value)
            else:
                result.ambiguous[index] = ambiguous_rows[index]
        for index in list(result.ambiguous) if layout.skips_incomplete else ():
            if np.isnan(self._summed[index]).any():  # it is left out on either reading
                del result.ambiguous[index]
                self._skip_row(result, index, "lacks a number, and may not be a project")
        return result

    def _skip_row(self, result: RowClassification, index: int, reason: str) -> None:
        row_number = self._layout.first_row_number + index
        result.skipped.append(Skipped(row_number, reason, format_excerpt(self._rows[index])))

    def _classify_row(self, index: int) -> RowKind | str:
        """Return the kind of a row, or the reason for skipping it."""
        row, layout = self._rows[index], self._layout
        if not count_filled(row):
            return "empty row"
        if layout.first_row_number + index in layout.skip_rows:
            return "left out by --skip-rows"
        if layout.first_row_number + index in layout.keep_rows:
            return RowKind.PROJECT
        if self._repeats_header(row):
            return "repeated header"
        if (
            index == 0
            and self._is_unlabelled(row)
            and sum(map(is_year, row)) == count_filled(row) > 1
        ):
            return NOTE
        if index == 0 and self._is_column_numbering(row):
            return "column numbers"
        if layout.option_index is not None and row[layout.option_index] is not None:
            return RowKind.PROJECT
        # A row of units, such as "$" and "-", has no label and no amount but the dash.
        if self._has_amount[index] or (self._has_number[index] and not self._is_unlabelled(row)):
            return self._totals.classify_row(index)
        if not self._is_note(index):
            return RowKind.PROJECT
        has_sums = self._is_unlabelled(row) and any(map(read_cell, row))
        is_total = has_sums and self._totals.untotalled_count > 1
        return RowKind.TOTAL if is_total or find_total_labels(row) else NOTE

    def _get_id(self, row: list[Cell]) -> Cell:
        return None if self._layout.id_index is None else row[self._layout.id_index]

    def _is_unlabelled(self, row: list[Cell]) -> bool:
        return bool(self._usual_indices) and all(row[i] is None for i in self._usual_indices)

    def _is_known_project(self, index: int) -> bool:
        """Test for --keep-rows, an option, or a numbered id of the list's series, as in "P17"."""
        row, layout = self._rows[index], self._layout
        if layout.first_row_number + index in layout.keep_rows:
            return True
        if layout.option_index is not None and row[layout.option_index] is not None:
            return True
        if not self._label_indices:
            return False
        # Outline numbers such as 1 and 1.2 have different patterns.
        column = self._label_indices[0]
        return (
            "#" in (pattern := _get_series_pattern(row[column])) and pattern == self._series_pattern
        )

    @cached_property
    def _series_pattern(self) -> str | None:
        """The pattern that nearly all ids have, if there is one."""
        patterns = Counter(_get_series_pattern(row[self._label_indices[0]]) for row in self._sample)
        ((pattern, count),) = patterns.most_common(1)
        return pattern if 2 * count > len(self._sample) else None

    def _is_capacity_row(self, indices: list[int]) -> bool:
        """Test for a last row that is 0 where no project is, and exceeds all in other columns."""
        if len(indices) < 3:
            return False
        last, others = np.nan_to_num(self._summed[indices[-1]]), self._summed[indices[:-1]]
        is_zero, is_largest = (last == 0) & (others != 0).all(axis=0), (last > others).all(axis=0)
        return bool(is_zero.any() and is_largest.sum() > 1 and (is_zero | is_largest).all())

    def _is_column_numbering(self, row: list[Cell]) -> bool:
        """Official forms have 1, 2, 3 under the header, also where projects have text."""
        numbers = [format_cell(cell).strip("().") for cell in row if cell is not None]
        is_sequence = numbers == [str(index + 1) for index in range(len(row))]
        return is_sequence and len(row) > 2 and any(index > 0 for index in self._usual_indices)

    def _repeats_header(self, row: list[Cell]) -> bool:
        keys = self._heading_keys
        if any(_normalize_cell(row[i]) != keys[i] for i in self._layout.summed_indices[:1]):
            return False
        pairs = zip(row, keys, strict=True)
        equal_count = sum(bool(key) and _normalize_cell(cell) == key for cell, key in pairs)
        return equal_count > 1 and 2 * equal_count > count_filled(row)

    def _is_note(self, index: int) -> bool:
        """For a row without amounts. In doubt it is a project, whose gaps are then reported."""
        row, layout = self._rows[index], self._layout
        row_id, filled_count = self._get_id(row), count_filled(row)
        if self._typical_width == 1 and self._last_numbered_index < 0:
            return False
        labels = find_total_labels(row).values()
        if TotalLabel.WORD_ONLY in labels or TotalLabel.QUALIFIED in labels:
            return True
        if filled_count == 1:
            return self._is_title(index)
        if self._is_unlabelled(row):
            return True
        if any(row[column] is not None for column in layout.summed_indices):
            return False
        if index > self._last_numbered_index >= 0 and not self._totals.untotalled_count:
            return 2 * filled_count < self._typical_width or row_id is None  # a legend
        has_numbers = any(row[column] is not None for column in layout.numeric_indices)
        return row_id is None and 3 * filled_count <= self._typical_width and not has_numbers

    def _is_title(self, index: int) -> bool:
        """Tell a title from a project of which only the id, or the only name, is filled in."""
        if not self._label_indices:
            return True
        cell = self._rows[index][self._label_indices[0]]
        if cell is None or format_cell(cell).endswith(":") or ": " in format_cell(cell):
            return True
        if self._layout.id_index is not None:
            is_code = re.fullmatch(r"\S*\d\S*", format_cell(cell))
            if is_code or len(self._usual_indices) > 1:
                return not is_code and _get_text_style(cell) not in self._label_styles
        elif len(self._usual_indices) > 1:
            return True
        is_detached = index > self._last_numbered_index and not self._has_number[index - 1]
        if self._layout.id_index is not None:
            return is_detached or len(format_cell(cell).split()) > _MAX_ID_WORDS
        if _get_text_style(cell) not in self._label_styles:
            return True
        return is_detached or self._has_section_titles

    @cached_property
    def _label_styles(self) -> set[tuple[bool, ...]]:
        return {_get_text_style(row[self._label_indices[0]]) for row in self._sample}

    @cached_property
    def _has_section_titles(self) -> bool:
        """Test for a single cell that opens a block: it is the first row, or follows a gap."""
        return any(
            count_filled(row) == 1 and (index == 0 or not count_filled(self._rows[index - 1]))
            for index, row in enumerate(self._rows[: self._last_numbered_index])
        )


def _normalize_cell(cell: Cell) -> str:
    return "" if cell is None else normalize_text(format_cell(cell))


def _get_series_pattern(cell: Cell) -> str:
    return re.sub(r"\d+", "#", _normalize_cell(cell).replace("#", ""))


def _get_text_style(cell: Cell) -> tuple[bool, ...]:
    text = "" if cell is None else format_cell(cell)
    return len(text.split()) > 1, len(text.split()) > 6, text[:1].isupper(), text[:1].isdigit()
