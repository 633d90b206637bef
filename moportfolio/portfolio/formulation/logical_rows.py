"""Rewrites the limits that are logic in disguise as rule rows with the same binary solutions."""

import numpy as np

from moportfolio.portfolio.formulation.sparse_rows import SparseRows, stack_rows

_INFINITY = 2**62


def extract_rule_rows(rows: SparseRows) -> tuple[SparseRows, np.ndarray]:
    """Return rule rows that replace some of `rows`, and the index of the row that each stems from.

    These are: at most one; at least one; any of several implies one; one implies any, or all, of
    several; and rows that already have coefficients of +1 and -1 and a bound of 0.
    """
    bounds, coefficients = rows.bounds, rows.entries[:, 1]
    positive_counts, positive_sums, min_positive = _summarize_rows(rows, coefficients)
    negative_counts, negative_sums, min_negative = _summarize_rows(rows, -coefficients)
    entry_rows = rows.list_entry_rows()
    has_oversized = rows.sum_by_row(coefficients > bounds[entry_rows]) > 0
    is_at_most_one = (negative_counts == 0) & (positive_counts > 1) & ~has_oversized
    is_at_most_one &= min_positive > bounds // 2
    is_at_least_one = (positive_counts == 0) & (negative_counts > 0) & (bounds < 0)
    is_at_least_one &= min_negative >= -bounds
    is_unit = (positive_sums == positive_counts) & (negative_sums == negative_counts)
    # No variable of positive coefficient fits alone, and all fit with all the others.
    is_implication = (bounds >= 0) & (positive_counts > 0) & (min_positive > bounds)
    excess = positive_sums - bounds
    is_implication &= (negative_counts > 0) & (negative_sums >= excess)
    implies_any = is_implication & (positive_counts == 1) & (min_negative >= excess)
    is_split = is_implication & ~implies_any
    is_split &= (negative_counts == 1) | (
        (positive_counts == 1) & (negative_sums - min_negative < excess)
    )
    is_whole = is_at_most_one | is_at_least_one | implies_any
    is_whole |= is_unit & (bounds == 0) & (positive_counts > 0) & ~is_split

    whole = rows.select_rows(is_whole)
    entries = np.column_stack([whole.entries[:, 0], np.sign(whole.entries[:, 1])])
    unit_bounds = (is_at_most_one.astype(np.int64) - is_at_least_one)[is_whole]
    # A split row pairs the only variable of one sign with each variable of the other.
    is_single = (coefficients < 0) == (negative_counts == 1)[entry_rows]
    singles = np.zeros(len(bounds), np.int64)
    singles[entry_rows[is_single]] = rows.entries[is_single, 0]
    paired = np.flatnonzero(is_split[entry_rows] & ~is_single)
    signs, indices = np.sign(coefficients[paired]), np.arange(len(paired))
    pairs = SparseRows.from_triplets(
        [(indices, rows.entries[paired, 0], signs), (indices, singles[entry_rows[paired]], -signs)],
        np.zeros_like(indices),
    )
    return (
        stack_rows([SparseRows(whole.offsets, entries, unit_bounds), pairs]),
        np.append(np.flatnonzero(is_whole), entry_rows[paired]),
    )


def may_be_logical(bounds: np.ndarray, max_magnitudes: np.ndarray) -> np.ndarray:
    """Return which rows one or two variables can fill, as they can any rule row."""
    return np.asarray(np.abs(bounds) // 2 < max_magnitudes)


def _summarize_rows(
    rows: SparseRows, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the count, the sum and the minimum of the positive `values` of each row."""
    is_positive = values > 0
    padded = np.append(np.where(is_positive, values, _INFINITY), _INFINITY)
    minima = np.minimum.reduceat(padded, rows.offsets)[:-1]
    return rows.sum_by_row(is_positive), rows.sum_by_row(values * is_positive), minima
