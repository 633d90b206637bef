"""Sparse integer rows `coefficients @ x <= bound`, and the McCormick rows of products."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class SparseRows(NamedTuple):
    """Rows in CSR form. No coefficient is 0, and a variable occurs at most once in a row."""

    offsets: np.ndarray  # (row_count + 1,)
    entries: np.ndarray  # int64 (entry_count, 2): variable index, coefficient
    bounds: np.ndarray  # int64 (row_count,)

    @classmethod
    def from_triplets(cls, triplets: Sequence[tuple[Any, Any, Any]], bounds: np.ndarray) -> Self:
        """Build rows from (row indices, variable indices, coefficients), which are broadcast."""
        arrays = zip(*(np.broadcast_arrays(*triplet) for triplet in triplets), strict=True)
        rows, variables, coefficients = map(np.concatenate, arrays)
        offsets, order = build_csr_index(rows, len(bounds))
        return cls(offsets, np.column_stack([variables, coefficients])[order], bounds)

    @classmethod
    def from_row(cls, variables: np.ndarray, coefficients: np.ndarray, bound: int) -> Self:
        entries = np.column_stack([variables, coefficients])[coefficients != 0]
        return cls(np.array([0, len(entries)]), entries, np.array([bound], np.int64))

    def list_entry_rows(self) -> np.ndarray:
        """Return the row index of each entry."""
        return np.arange(len(self.bounds)).repeat(np.diff(self.offsets))

    def sum_by_row(self, values: np.ndarray) -> np.ndarray:
        """Return the sum in each row of `values`, which has one for each entry."""
        sums = np.add.reduceat(np.append(values, 0), self.offsets[:-1]) if len(self.bounds) else 0
        return np.where(np.diff(self.offsets) > 0, sums, 0)

    def compute_scales(self) -> np.ndarray:
        """Return each row's mean absolute coefficient, or 1 if it is empty."""
        magnitudes = self.sum_by_row(np.abs(self.entries[:, 1]))
        return np.asarray(np.maximum(magnitudes, 1) / np.maximum(np.diff(self.offsets), 1))

    def has_only(self, coefficient: int) -> np.ndarray:
        """Return whether each row has no other coefficient."""
        return np.asarray(self.sum_by_row(self.entries[:, 1] != coefficient) == 0)

    def select_rows(self, is_selected: np.ndarray) -> SparseRows:
        if is_selected.all():
            return self
        lengths = np.diff(self.offsets)
        offsets = np.append(0, lengths[is_selected].cumsum())
        return SparseRows(
            offsets, self.entries[is_selected.repeat(lengths)], self.bounds[is_selected]
        )


NO_ROWS = SparseRows(np.zeros(1, np.int64), np.empty((0, 2), np.int64), np.empty(0, np.int64))


def stack_rows(blocks: Sequence[SparseRows]) -> SparseRows:
    blocks = [block for block in blocks if len(block.bounds)]
    if len(blocks) <= 1:
        return blocks[0] if blocks else NO_ROWS
    offsets, entries, bounds = zip(*blocks, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, offsets)])
    return SparseRows(lengths.cumsum(), np.concatenate(entries), np.concatenate(bounds))


def build_csr_index(keys: np.ndarray, group_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return CSR offsets, and the permutation that sorts `keys`."""
    # NumPy sorts 16-bit keys by radix, in linear time.
    order = (keys.astype(np.uint16) if group_count < 2**16 else keys).argsort(kind="stable")
    return np.append(0, np.bincount(keys, minlength=group_count).cumsum()), order


def build_product_rows(
    products: np.ndarray,
    link_ends: np.ndarray,
    group_indices: np.ndarray,
    needs_upper_bound: np.ndarray,
    needs_lower_bound: np.ndarray,
) -> SparseRows:
    """Return the McCormick rows that tie each variable in `products` to its row of `link_ends`.

    At most one variable of a choice group is chosen, so the products of one variable with one
    group share a row, which is tighter than a row for each.

    Args:
        products: (link_count,) variable indices.
        link_ends: (link_count, 2) variable indices.
        group_indices: The choice group of each variable that may be a link's end.
        needs_upper_bound: For each link, whether some row or objective gains by its product.
        needs_lower_bound: Whether some row or objective loses by it.
    """
    ends, count = link_ends[needs_upper_bound], len(group_indices)
    keys, rows = np.unique(
        (ends * count + group_indices[ends[:, ::-1]]).ravel(), return_inverse=True
    )
    upper = [
        (rows, products[needs_upper_bound].repeat(2), 1),
        (np.arange(len(keys)), keys // count, -1),
    ]
    indices = np.arange(np.count_nonzero(needs_lower_bound))
    lower = [
        (indices, products[needs_lower_bound], -1),
        (indices.repeat(2), link_ends[needs_lower_bound].ravel(), 1),
    ]
    return stack_rows(
        [
            SparseRows.from_triplets(upper, np.zeros_like(keys)),
            SparseRows.from_triplets(lower, np.ones_like(indices)),
        ]
    )
