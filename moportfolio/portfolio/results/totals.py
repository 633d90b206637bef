"""Exact totals of portfolios, from the instance's columns and with none of the solver's scaling."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np

from moportfolio.core.bitsets import find_next_difference, has_bit, toggle_bit
from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.model.columns import Support
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.model.integers import compute_max_magnitude, sum_magnitudes

_DIGIT_BITS = 38  # 2**24 variables and links then add up within int64
_COLUMN_BATCH_SIZE = 32
_MAX_BATCH_CELLS = 2**22


@compile_kernel
def _accumulate_totals(
    coefficients: np.ndarray,
    link_ends: np.ndarray,
    incidence_offsets: np.ndarray,
    incident_links: np.ndarray,
    selections: np.ndarray,
    bits: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill `totals` (row_count, column_count); each row starts from the one before.

    coefficients: (variable_count + link_count, column_count).
    incidence_offsets, incident_links: each variable's rows of `link_ends`, in CSR form.
    selections: (row_count, word_count) bitsets. bits: (word_count,) zeroed scratch.
    """
    variable_count, column_count = len(incidence_offsets) - 1, coefficients.shape[1]
    for row in range(len(selections)):
        for column in range(column_count):
            totals[row, column] = totals[row - 1, column] if row else 0
        variable = find_next_difference(bits, selections[row], 0)
        while variable >= 0:
            toggle_bit(bits, variable)
            sign = 1 if has_bit(bits, variable) else -1
            for column in range(column_count):
                totals[row, column] += sign * coefficients[variable, column]
            for entry in range(incidence_offsets[variable], incidence_offsets[variable + 1]):
                link = incident_links[entry]
                if has_bit(bits, link_ends[link, 0] + link_ends[link, 1] - variable):
                    for column in range(column_count):
                        totals[row, column] += sign * coefficients[variable_count + link, column]
            variable = find_next_difference(bits, selections[row], variable)


def sum_selected_rows(
    coefficients: np.ndarray, bits: np.ndarray, link_ends: np.ndarray | None = None
) -> np.ndarray:
    """Sum the rows of the integer matrix `coefficients` that each row of `bits` selects.

    Its last `len(link_ends)` rows belong to links. No int64 sum may overflow.
    """
    if coefficients.dtype == object:
        totals = np.zeros((len(bits), coefficients.shape[1]), object)
        signs, magnitudes = np.where(coefficients < 0, -1, 1), np.abs(coefficients)
        for shift in range(0, compute_max_magnitude(magnitudes).bit_length(), _DIGIT_BITS):
            digits = ((magnitudes >> shift) % 2**_DIGIT_BITS).astype(np.int64) * signs
            totals += sum_selected_rows(digits, bits, link_ends).astype(object) << shift
        return totals
    link_ends = np.empty((0, 2), np.int64) if link_ends is None else link_ends
    variable_count = len(coefficients) - len(link_ends)
    offsets, incident_links = np.zeros(variable_count + 1, np.int64), np.empty(0, np.int64)
    if np.count_nonzero(coefficients[variable_count:]):
        links = np.flatnonzero(coefficients[variable_count:].any(axis=1))
        ends = link_ends[links].ravel()
        np.bincount(ends, minlength=variable_count).cumsum(out=offsets[1:])
        incident_links = links[ends.argsort() // 2]
    totals = np.empty((len(bits), coefficients.shape[1]), np.int64)
    _accumulate_totals(
        np.ascontiguousarray(coefficients),
        link_ends,
        offsets,
        incident_links,
        np.ascontiguousarray(bits),
        np.zeros(bits.shape[1], np.int64),
        totals,
    )
    return totals


def sum_compact_column(
    column: Column, support: Support, link_ends: np.ndarray, bits: np.ndarray
) -> np.ndarray:
    """Return the total of a compact column for each row of `bits`."""

    def read_bits(variables: np.ndarray) -> np.ndarray:
        return np.asarray(bits[:, variables >> 6] >> (variables & 63) & 1)

    totals = read_bits(support.variable_indices) @ column.linear_coefficients
    products = read_bits(link_ends[support.link_indices]).prod(axis=2)
    return np.asarray(totals + products @ column.quadratic_coefficients + column.offset)


def compute_exact_totals(
    instance: Instance, columns: Iterable[Column], bits: np.ndarray
) -> list[np.ndarray]:
    """Return each column's total for each row of `bits`, in the column's integer units."""
    return list(iterate_exact_totals(instance, columns, bits))


def iterate_exact_totals(
    instance: Instance, columns: Iterable[Column], bits: np.ndarray
) -> Iterator[np.ndarray]:
    """Like `compute_exact_totals`, holding only a few columns' totals at a time."""
    for batch in batched(columns, _COLUMN_BATCH_SIZE, strict=False):
        totals: dict[Column, np.ndarray] = {}
        for is_large in (False, True):
            group = [
                sample
                for sample in dict.fromkeys(batch)
                if (sample.linear_coefficients.dtype == object) == is_large
            ]
            if group:
                arrays = [
                    np.concatenate(
                        [
                            member.linear_coefficients * 0
                            if member.tail
                            else member.linear_coefficients,
                            member.quadratic_coefficients,
                        ]
                    )
                    for member in group
                ]
                sums = sum_selected_rows(np.stack(arrays, axis=1), bits, instance.link_ends)
                totals |= zip(group, sums.T, strict=True)
        for column, total in totals.items():
            if column.tail:
                outcomes = column.tail.get_outcomes(instance.seed)
                sign = 1 if column.tail.side == "low" else -1
                weights, tail_weight = column.tail.weights, column.tail.tail_weight
                total = total + sign * sum_lowest_outcomes(
                    sign * outcomes, weights, tail_weight, bits
                )
            totals[column] = total + column.offset if column.offset else total
        yield from (totals[column] for column in batch)


def sum_lowest_outcomes(
    outcomes: np.ndarray, weights: np.ndarray, tail_weight: int, bits: np.ndarray
) -> np.ndarray:
    """Return, for each row of `bits`, the weighted sum of its lowest `tail_weight` of outcomes."""
    magnitude = sum_magnitudes(np.abs(outcomes).max(axis=1))
    outcomes = outcomes.astype(np.int64 if magnitude < 2**62 else object, copy=False)
    sums = np.zeros(len(bits), np.int64 if magnitude * tail_weight < 2**62 else object)
    is_uniform = (weights == weights[0]).all()
    batch_size = max(1, _MAX_BATCH_CELLS // len(weights))
    for first in range(0, len(bits), batch_size):
        totals = sum_selected_rows(outcomes, bits[first : first + batch_size])
        if is_uniform:
            totals, sorted_weights = np.sort(totals, axis=1), weights[None]
        else:
            order = totals.argsort(axis=1)
            totals, sorted_weights = np.take_along_axis(totals, order, axis=1), weights[order]
        remaining = tail_weight - (sorted_weights.cumsum(axis=1) - sorted_weights)
        tail_weights = np.clip(remaining, 0, sorted_weights)
        end = int(tail_weights.any(axis=0).nonzero()[0][-1]) + 1
        products = totals[:, :end].astype(sums.dtype) * tail_weights[:, :end]
        sums[first : first + batch_size] = products.sum(axis=1)
    return sums
