"""Whether a row with amounts is a project, an aggregate of other rows, or ambiguous.

A row is skipped only if two kinds of evidence agree: its label, its empty cells or arithmetic.
With one kind alone it is ambiguous, and the user decides.
"""

from collections.abc import Sequence
from enum import Enum
from functools import cached_property

import numpy as np

from moportfolio.formats.tabular.labels import (
    TotalLabel,
    find_total_labels,
    is_limit_label,
    is_statistic_label,
    starts_with_statistic,
)
from moportfolio.formats.tabular.sums import (
    ROUNDING_TOLERANCE,
    Comparison,
    RunningStatistics,
    SumMatch,
    find_following_sums,
)
from moportfolio.formats.values import Cell

_STRONG_LABELS = (TotalLabel.QUALIFIED, TotalLabel.WORD_ONLY)
_STATISTIC_TESTS = (is_statistic_label, starts_with_statistic)
_MAX_STATISTIC_DISTANCE = 8  # rows below a total


class RowKind(Enum):
    """The values of the ambiguous kinds complete "row 7 may be a project, but ..."."""

    PROJECT = "project"
    TOTAL = "total row"
    STATISTIC = "statistic of other rows"
    POSSIBLE_TOTAL = "it looks like a total of other rows"
    POSSIBLE_STATISTIC = "it looks like a statistic of other rows"
    POSSIBLE_DELETION = "it is struck through"
    POSSIBLE_LIMIT = "it looks like a budget or a balance"

    @property
    def is_ambiguous(self) -> bool:
        return self.name.startswith("POSSIBLE")


class TotalDetector:
    """Classifies the rows of a sheet from top to bottom.

    Args:
        rows: The cells under the header, padded to one width.
        amounts: Float array (row_count, numeric column count); NaN where there is no number.
        text_indices: The columns that are not numeric.
        usual_indices: The text columns that most projects fill.
        label_indices: The columns that identify a row: the id, and the name or the first text.
        id_index: The column of ids, if the sheet or the user names one.
    """

    def __init__(
        self,
        rows: Sequence[list[Cell]],
        amounts: np.ndarray,
        text_indices: Sequence[int],
        usual_indices: Sequence[int],
        label_indices: Sequence[int],
        id_index: int | None,
    ) -> None:
        self._rows, self._amounts, self._id_index = rows, amounts, id_index
        self._usual_indices, self._label_indices = usual_indices, label_indices
        self._text_indices = text_indices
        self._labels = [find_total_labels(row, label_indices) for row in rows]
        self.project_indices: list[int] = []
        self._block = self._section = self._all = self._start_statistics()
        self._last_total_index: int | None = None

    def _start_statistics(self) -> RunningStatistics:
        return RunningStatistics(self._amounts, self.project_indices)

    @property
    def untotalled_count(self) -> int:
        """The number of projects since the last total."""
        return self._section.row_count

    def end_block(self, index: int, is_total: bool) -> None:
        self._block = self._start_statistics()
        if is_total:
            self._section, self._last_total_index = self._block, index

    def classify_row(self, index: int) -> RowKind:
        row, labels = self._rows[index], self._labels[index]
        usual_count = sum(row[column] is not None for column in self._usual_indices)
        if usual_count <= 1 or self.lacks_description(index):
            names = [row[column] for column in self._text_indices if row[column] is not None]
            if any(map(is_limit_label, names[:2])):
                return RowKind.POSSIBLE_LIMIT
            if kind := self._classify_statistic(index, names[:2]):
                return kind
        if labels:
            return self._classify_labelled(index, usual_count)
        if usual_count or not self._usual_indices:
            return RowKind.POSSIBLE_TOTAL if self._is_rough_final_sum(index) else RowKind.PROJECT
        comparison = self._compare_row(index, min_row_count=2)
        if 2 * comparison.equal_count > comparison.amount_count and not comparison.outside_count:
            return RowKind.TOTAL
        is_ambiguous = comparison.is_plausible_sum or comparison.is_largest
        return RowKind.POSSIBLE_TOTAL if is_ambiguous else RowKind.PROJECT

    def _is_rough_final_sum(self, index: int) -> bool:
        """Test for a last row that is near the sums of all projects, as a rounded total is."""
        if index + 1 < len(self._rows) or self._all.row_count < 3:
            return False
        comparison = self._all.compare_row(self._amounts[index])
        is_exact = comparison.equal_count == comparison.amount_count > 0
        is_near = comparison.near_count == comparison.amount_count > 1 and comparison.is_largest
        return is_near and (is_exact or self._all.row_count > 3 or comparison.equal_count > 1)

    def lacks_description(self, index: int) -> bool:
        """Test whether a row lacks its id, or at least two cells and half of those of a project."""
        row = self._rows[index]
        if self._id_index is not None and row[self._id_index] is None:
            return True
        missing_count = sum(row[column] is None for column in self._usual_indices)
        return missing_count >= max(2, len(self._usual_indices) / 2)

    def _classify_statistic(self, index: int, names: list[Cell]) -> RowKind | None:
        has_label, has_prefix = (any(map(test, names)) for test in _STATISTIC_TESTS)
        is_last = index >= len(self._rows) - _MAX_STATISTIC_DISTANCE
        is_detached = is_last and not self._block.row_count and not self._labels[index]
        # Comparing takes time in proportion to the block, so it is done only where one ends.
        if not (
            has_label or is_detached or (has_prefix and (is_last or self._is_block_end(index)))
        ):
            return None
        runs = [self._block, self._all] if is_last else [self._block]
        is_match = any(run.is_statistic(self._amounts[index]) for run in runs)
        last_total = self._last_total_index
        is_below_total = last_total is not None and index - last_total <= _MAX_STATISTIC_DISTANCE
        if (has_prefix and is_match) or (
            has_label and is_below_total and not self.untotalled_count
        ):
            return RowKind.STATISTIC
        return RowKind.POSSIBLE_STATISTIC if has_label or is_match else None

    def _classify_labelled(self, index: int, usual_count: int) -> RowKind:
        row, labels = self._rows[index], self._labels[index]
        is_sparse = self.lacks_description(index)
        # A label in a comment or a category says little about a row that has its own name.
        has_name = any(row[column] is not None for column in self._label_indices)
        row_labels = [
            label
            for column, label in labels.items()
            if column in self._label_indices or is_sparse or not has_name
        ]
        if any(self._is_marker(column, row[column]) for column in labels):
            return RowKind.TOTAL
        if not row_labels:
            is_ambiguous = TotalLabel.QUALIFIED in labels.values()
            comparison = self._compare_row(index, min_row_count=2)
            if TotalLabel.WORD_ONLY in labels.values():
                is_ambiguous |= comparison.is_sum and not comparison.outside_count
            return RowKind.POSSIBLE_TOTAL if is_ambiguous else RowKind.PROJECT
        label = min(row_labels, key=lambda item: item.value)
        if label is TotalLabel.QUALIFIED or (label is TotalLabel.WORD_ONLY and is_sparse):
            return RowKind.TOTAL
        is_mention = label is TotalLabel.MENTION
        comparison = self._compare_row(index, min_row_count=2 if is_mention else 1)
        is_exact = comparison.equal_count == comparison.amount_count > 0
        if is_mention and not is_sparse:
            if is_exact and (comparison.amount_count > 1 or np.isnan(self._amounts[index]).any()):
                return RowKind.TOTAL
            is_ambiguous = is_exact or self._repeats_previous_row(index)
            if usual_count <= 1:  # only its amounts distinguish it from a total
                is_ambiguous |= comparison.is_sum and not comparison.outside_count
                is_ambiguous |= comparison.near_count == comparison.amount_count > 0
                is_ambiguous |= comparison.is_largest and self._is_block_end(index)
            return RowKind.POSSIBLE_TOTAL if is_ambiguous else RowKind.PROJECT
        is_described = usual_count > 1 and not is_sparse
        is_contradicted = comparison.outside_count > 0 and (is_described or is_mention)
        if (comparison.is_sum and not is_contradicted) or index in self._following_sums:
            return RowKind.TOTAL
        is_large = comparison.larger_count > 0 or not self._block.row_count
        if label is TotalLabel.WORD_ONLY and usual_count <= 1 and is_large:
            return RowKind.TOTAL
        if is_sparse and comparison.is_plausible_sum and not is_contradicted:
            return RowKind.TOTAL
        is_ambiguous = comparison.is_plausible_sum or comparison.is_largest
        if (is_described or is_mention) and not is_ambiguous:
            return RowKind.PROJECT
        return RowKind.POSSIBLE_TOTAL

    def _compare_row(self, index: int, min_row_count: int) -> Comparison:
        """Compare a row with its block, its section and all projects, and return the best fit."""
        amounts = self._amounts[index]
        comparisons = [
            run.compare_row(amounts)
            for run in dict.fromkeys((self._block, self._section, self._all))
            if run.row_count >= min_row_count
        ]
        default = Comparison(int(np.count_nonzero(np.nan_to_num(amounts))), 0, 0, 0, 0)
        return max(comparisons, key=lambda item: item[1:3], default=default)

    def _repeats_previous_row(self, index: int) -> bool:
        comparison = self._block.compare_row(self._amounts[index])
        return self._block.row_count == 1 and comparison.equal_count == comparison.amount_count > 1

    def _is_block_end(self, index: int) -> bool:
        return bool(np.isnan(self._amounts[index + 1 : index + 2]).all())

    @cached_property
    def _following_sums(self) -> dict[int, SumMatch]:
        matches = find_following_sums(self._amounts, ROUNDING_TOLERANCE)
        return {index: match for index, match in matches.items() if self._labels[index]}

    def _is_marker(self, column: int, cell: Cell) -> bool:
        return (column, cell) in self._marker_values

    @cached_property
    def _marker_values(self) -> set[tuple[int, Cell]]:
        """Find the category values, such as "PROJECT TOTAL", that mark a class of total rows.

        Most rows of the class, and at least three, must have other evidence: they sum the rows
        below them, or their own label also names a total.
        """
        evidence: dict[tuple[int, Cell], list[bool]] = {}
        for index, labels in enumerate(self._labels):
            for column, label in labels.items():
                if label in _STRONG_LABELS and column not in self._label_indices:
                    is_total = len(labels) > 1 or index in self._following_sums
                    evidence.setdefault((column, self._rows[index][column]), []).append(is_total)
        return {key for key, flags in evidence.items() if sum(flags) >= max(3, 0.8 * len(flags))}
