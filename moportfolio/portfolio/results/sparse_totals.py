"""Exact totals of sparse rows, such as cells and demands, for many portfolios."""

import numpy as np

from moportfolio.core.bitsets import has_bit
from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.integers import split_digits, widen_integers

_MAX_BATCH_CELLS = 2**22


@compile_kernel
def _sum_entries(
    offsets: np.ndarray,
    ends: np.ndarray,
    amounts: np.ndarray,
    stops_at_first: bool,
    bits: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill `totals` (len(bits), row_count). An entry counts if both of its `ends` are selected."""
    for index in range(len(bits)):
        selection = bits[index]
        for row in range(len(offsets) - 1):
            total = 0
            for entry in range(offsets[row], offsets[row + 1]):
                is_selected = has_bit(selection, ends[entry, 0]) & has_bit(
                    selection, ends[entry, 1]
                )
                total += amounts[entry] * is_selected
                if stops_at_first and is_selected:
                    break
            totals[index, row] = total


def sum_sparse_rows(
    offsets: np.ndarray,
    ends: np.ndarray,
    amounts: np.ndarray,
    bits: np.ndarray,
    stops_at_first: bool = False,
) -> np.ndarray:
    """Return (len(bits), row_count) totals. No sum of int64 `amounts` in a row may overflow.

    Args:
        offsets: CSR offsets of the rows.
        ends: (entry_count, 2): a link's variables, or one variable twice.
        amounts: (entry_count,) integers.
        bits: The portfolios.
        stops_at_first: Whether only the first selected entry of each row counts.
    """
    totals = np.zeros((len(bits), len(offsets) - 1), amounts.dtype)
    if amounts.dtype == object:
        for shift, digits in split_digits(amounts):
            part = sum_sparse_rows(offsets, ends, digits, bits, stops_at_first)
            totals += part.astype(object) << shift
    else:
        _sum_entries(offsets, ends, amounts, stops_at_first, np.ascontiguousarray(bits), totals)
    return totals


def compute_cell_totals(
    cells: Cells, variable_count: int, link_ends: np.ndarray, bits: np.ndarray
) -> np.ndarray:
    """Return (len(bits), cell_count): each cell's total, before its threshold and weight."""
    ends, is_link = np.column_stack([cells.items, cells.items]), cells.items >= variable_count
    ends[is_link] = link_ends[cells.items[is_link] - variable_count]
    totals = sum_sparse_rows(cells.offsets, ends, cells.amounts, bits, cells.is_once)
    return widen_integers(totals + cells.constants, 2)


def aggregate_cells(
    cells: Cells, variable_count: int, link_ends: np.ndarray, bits: np.ndarray
) -> np.ndarray:
    """Return the sum, minimum or maximum of the cells' values for each row of `bits`."""
    reduce = {"sum": np.add, "min": np.minimum, "max": np.maximum}[cells.aggregate].reduce
    batch_size, results = _MAX_BATCH_CELLS // (len(cells.weights) + 1), [np.empty(0, np.int64)]
    for first in range(0, len(bits), batch_size):
        batch = bits[first : first + batch_size]
        values = cells.compute_values(compute_cell_totals(cells, variable_count, link_ends, batch))
        results.append(reduce(widen_integers(values, values.shape[1]), axis=1))
    return np.concatenate(results)
