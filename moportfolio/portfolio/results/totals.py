"""Exact totals of portfolios, from the instance's columns and with none of the solver's scaling."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np

from moportfolio.core.bitsets import find_next_difference, has_bit, toggle_bit
from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.columns import Part, Support
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.model.integers import narrow_integers, split_digits, sum_magnitudes
from moportfolio.portfolio.model.outcomes import Tail
lazy from moportfolio.portfolio.results.flows import compute_unfunded_costs
lazy from moportfolio.portfolio.results.sparse_totals import aggregate_cells, sum_sparse_rows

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
        for shift, digits in split_digits(coefficients):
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


def iterate_compact_totals(
    rows: Iterable[tuple[Column, Support]], link_ends: np.ndarray, bits: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the total of each compact column for each row of `bits`."""
    for batch in batched(rows, _MAX_BATCH_CELLS // (len(bits) + 1) + 1, strict=False):
        items: list[np.ndarray] = []
        amounts: list[np.ndarray] = []
        lengths = [0]
        for column, (variables, links, *_) in batch:
            items += (variables, ~links) if len(links) else (variables,)
            amounts += (column.linear_coefficients, column.quadratic_coefficients)
            lengths.append(len(variables) + len(links))
        ends = np.concatenate(items)[:, None].repeat(2, axis=1)
        ends[ends[:, 0] < 0] = link_ends[~ends[ends[:, 0] < 0, 0]]
        totals = sum_sparse_rows(np.cumsum(lengths), ends, np.concatenate(amounts), bits)
        for (column, _), total in zip(batch, totals.T, strict=True):
            yield total + column.offset if column.offset else total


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
            if parts := column.convert_tail_to_part().parts:
                total = total.astype(object) + column.offset
                for multiplier, part in parts:
                    total += multiplier * _compute_part_totals(instance, part, bits).astype(object)
                totals[column] = narrow_integers(total)
                continue
            totals[column] = total + column.offset if column.offset else total
        yield from (totals[column] for column in batch)


def _compute_part_totals(instance: Instance, part: Part, bits: np.ndarray) -> np.ndarray:
    if isinstance(part, Cells):
        return aggregate_cells(part, instance.variable_count, instance.link_ends, bits)
    if not isinstance(part, Tail):
        return compute_unfunded_costs(part, bits)
    sign = 1 if part.side == "low" else -1
    outcomes = sign * part.get_outcomes(instance.seed)
    weight = part.rank_weight or part.tail_weight
    sums = sum_lowest_outcomes(outcomes, part.weights, weight, bits)
    if weight > part.tail_weight:  # A quantile is what its last unit of weight adds.
        sums = sums - sum_lowest_outcomes(outcomes, part.weights, weight - 1, bits)
    return sign * sums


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
