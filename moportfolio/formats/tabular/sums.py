"""Arithmetic evidence that a row aggregates other rows.

Amounts are float arrays of shape (row_count, column_count), with NaN where a cell has no number.
"""

import math
from typing import NamedTuple

import numpy as np

EXACT_TOLERANCE = 1e-9
ROUNDING_TOLERANCE = 0.002  # totals of rounded figures
OUTDATED_TOLERANCE = 0.1  # typed totals that were not updated with their rows
MIN_MATCHING_DIGITS = 3  # fewer digits often match by chance

_MAX_ANCHOR_COLUMNS = 3


class Comparison(NamedTuple):
    """How many of a row's nonzero amounts stand in each relation to the rows above it."""

    amount_count: int
    equal_count: int  # equal to the sum
    near_count: int  # equal or near to the sum
    outside_count: int  # not near the sum, and outside the range that an average can have
    larger_count: int  # larger than each of the rows

    @property
    def is_sum(self) -> bool:
        """Most amounts are the sums, or some are and the others can be averages."""
        is_partial = self.equal_count > 0 and not self.outside_count
        return 2 * self.equal_count > self.amount_count or (
            is_partial and 2 * self.equal_count == self.amount_count
        )

    @property
    def is_plausible_sum(self) -> bool:
        return 2 * self.near_count > self.amount_count or (
            self.near_count > 0 and not self.outside_count
        )

    @property
    def is_largest(self) -> bool:
        return self.larger_count == self.amount_count > 0


class RunningStatistics:
    """The sum, minimum and maximum of a growing list of rows, updated on demand."""

    def __init__(self, amounts: np.ndarray, project_indices: list[int]) -> None:
        self._amounts, self._project_indices = amounts, project_indices
        self._start = self._end = len(project_indices)
        self._sums = np.zeros(amounts.shape[1])
        self._minimums = self._maximums = np.full(amounts.shape[1], np.nan)

    @property
    def row_count(self) -> int:
        return len(self._project_indices) - self._start

    def compare_row(self, amounts: np.ndarray) -> Comparison:
        if pending := self._project_indices[self._end :]:
            rows, self._end = self._amounts[pending], len(self._project_indices)
            self._sums = self._sums + np.nansum(rows, axis=0)
            self._minimums = np.fmin(self._minimums, np.fmin.reduce(rows))
            self._maximums = np.fmax(self._maximums, np.fmax.reduce(rows))
        is_used = np.nan_to_num(amounts) != 0
        error = np.abs(amounts - self._sums) / np.where(is_used, np.abs(amounts), 1)
        is_near = error <= OUTDATED_TOLERANCE
        is_inside = (amounts >= self._minimums) & (amounts <= self._maximums)
        masks = (
            is_used,
            error <= ROUNDING_TOLERANCE,
            is_near,
            ~(is_near | is_inside),
            amounts > self._maximums,
        )
        return Comparison(*(int(np.count_nonzero(mask & is_used)) for mask in masks))

    def is_statistic(self, amounts: np.ndarray) -> bool:
        """Test whether a row is the mean, median, minimum or maximum in every column."""
        rows, is_used = self._amounts[self._project_indices[self._start :]], ~np.isnan(amounts)
        if len(rows) < 2 or np.isnan(rows[:, is_used]).all(axis=0).any():
            return False
        return any(
            np.allclose(function(rows[:, is_used], axis=0), amounts[is_used], 0.005, 0.051)
            for function in (np.nanmean, np.nanmedian, np.nanmin, np.nanmax)
        )


class SumMatch(NamedTuple):
    """A row whose amounts are the sums of the rows up to `end_index`, exclusive."""

    end_index: int
    matching_digits: int  # evidence: the significant digits of the distinct equal amounts
    distinct_count: int  # of equal amounts


def remove_row_counters(amounts: np.ndarray) -> np.ndarray:
    """Blank the columns that only number the rows, which total rows continue."""
    is_counter = (np.diff(amounts, axis=0) == 1).sum(axis=0) >= max(3, 0.9 * (len(amounts) - 1))
    return np.where(is_counter & ~is_counter.all(), np.nan, amounts)


def find_following_sums(amounts: np.ndarray, tolerance: float) -> dict[int, SumMatch]:
    """Find the rows that equal the sum of the rows directly after them in most columns.

    Prefix sums and a binary search on a few anchor columns keep this O(n log n).
    """
    values, row_count = np.nan_to_num(amounts), len(amounts)
    prefix_sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    margins = tolerance * np.abs(values) + 1e-15 * np.abs(values).sum(axis=0)
    is_used, starts = values != 0, np.arange(1, row_count + 1)
    used_counts = is_used.sum(axis=1)
    matches: dict[int, SumMatch] = {}
    for anchor in np.argsort(-is_used.sum(axis=0), kind="stable")[:_MAX_ANCHOR_COLUMNS]:
        order = np.argsort(prefix_sums[:, anchor], kind="stable")
        targets = prefix_sums[1:, anchor] + values[:, anchor] - margins[:, anchor]
        ends = order[np.searchsorted(prefix_sums[order, anchor], targets).clip(max=row_count)]
        sums, member_counts = prefix_sums[ends] - prefix_sums[1:], ends - starts
        is_equal = is_used & (np.abs(sums - values) <= margins)
        means = sums / np.maximum(member_counts, 1)[:, None]
        is_mean = is_used & ~is_equal & (np.abs(means - values) < 0.051) & (values % 1 != 0)
        equal_counts, mean_counts = is_equal.sum(axis=1), is_mean.sum(axis=1)
        is_match = (equal_counts + mean_counts == used_counts) | (
            (equal_counts >= 2) & (2 * equal_counts >= used_counts)
        )
        for index in np.flatnonzero(is_match & (equal_counts > 0) & (member_counts > 0)).tolist():
            distinct = set(values[index, is_equal[index]].tolist())
            other_count = used_counts[index] - equal_counts[index] - mean_counts[index]
            digits = sum(map(_count_digits, distinct)) + 2 * mean_counts[index] - other_count
            match = SumMatch(int(ends[index]), int(digits), len(distinct))
            matches[index] = max(
                match, matches.get(index, match), key=lambda candidate: candidate[1:]
            )
    return matches


def _count_digits(value: float) -> int:
    """Count the digits that could have differed. Trailing zeros count as one."""
    digits = f"{abs(value):.10g}".partition("e")[0].replace(".", "").lstrip("0")
    return min(len(digits), len(digits.rstrip("0")) + 1)


def _is_aggregate(row: np.ndarray, members: np.ndarray) -> bool:
    """Reject a repeated row, and one whose other amounts can be neither sums nor averages."""
    row, members = np.nan_to_num(row), np.nan_to_num(members)
    is_sum = (row != 0) & np.isclose(row, members.sum(axis=0), rtol=ROUNDING_TOLERANCE)
    is_inside = (row >= members.min(axis=0)) & (row <= members.max(axis=0))
    is_consistent = is_sum.sum() > 2 or (is_sum | is_inside | (row == 0)).all()
    return bool(is_consistent and members.any(axis=1).sum() > 1)


def find_unlabelled_sums(amounts: np.ndarray, boundaries: set[int]) -> list[int]:
    """Return the rows that equal the sum of the rows above or below them beyond chance.

    `boundaries` are the indices at which a block of rows starts. A sum that starts elsewhere
    could have started at any row, so it needs more matching digits.
    """
    row_count, indices = len(amounts), set()
    digits_anywhere = MIN_MATCHING_DIGITS + math.ceil(math.log10(max(row_count, 2)))
    for is_reversed in (False, True):
        oriented = amounts[::-1] if is_reversed else amounts
        edges = {row_count - index if is_reversed else index for index in boundaries}
        edges |= {0, row_count}
        # A total's block starts at an edge; in reversed order that is where its match ends.
        matches = sorted(
            find_following_sums(oriented, EXACT_TOLERANCE).items(), reverse=is_reversed
        )
        chained: set[int] = set()
        for index, (end_index, digits, distinct_count) in matches:
            members = oriented[index + 1 : end_index]
            near_edge, far_edge = (end_index, index) if is_reversed else (index, end_index)
            is_anchored = near_edge in edges or near_edge in chained
            if len(members) < 2:
                is_sum = near_edge in chained
            elif distinct_count < 2:
                is_sum = is_anchored and far_edge in edges and digits >= MIN_MATCHING_DIGITS
            else:
                is_sum = digits >= (MIN_MATCHING_DIGITS if is_anchored else digits_anywhere)
            if is_sum and (len(members) < 2 or _is_aggregate(oriented[index], members)):
                indices.add(row_count - 1 - index if is_reversed else index)
                chained.add(far_edge)
    return sorted(indices)
