"""The cells of a metric: sparse sums by group and period, with thresholds and weights."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from moportfolio.formats.values import Cell
from moportfolio.portfolio.model.integers import multiply_arrays
from moportfolio.portfolio.schema.document import THRESHOLD_KEYS, Document, ThresholdKey


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell i belongs to group `i // len(period_indices)` and period `i % len(period_indices)`.

    Its total is its constant plus its selected entries, or with `is_once` the largest of them.
    """

    groups: list[Cell]
    period_indices: list[int | None]
    offsets: np.ndarray  # CSR offsets; with `is_once`, entries are by decreasing amount
    items: np.ndarray  # a variable's index, or the variable count plus a link's index
    amounts: np.ndarray  # numerators over `amount_denominator`, like the next two
    constants: np.ndarray  # (cell_count,)
    thresholds: np.ndarray  # (cell_count,)
    amount_denominator: int
    weights: np.ndarray  # (cell_count,) numerators
    weight_denominator: int
    is_once: bool
    threshold_key: ThresholdKey | None
    aggregate: Literal["sum", "min", "max"]

    @property
    def denominator(self) -> int:
        """Of the values of the cells, and so of their aggregate."""
        return self.amount_denominator * self.weight_denominator

    @property
    def is_linear(self) -> bool:
        return not self.is_once and self.threshold_key is None and self.aggregate == "sum"

    def list_entry_cells(self) -> np.ndarray:
        """Return the cell index of each entry."""
        return np.arange(len(self.weights)).repeat(np.diff(self.offsets))

    def compute_values(
        self, totals: np.ndarray, cells: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Apply the thresholds and weights of `cells` along the last axis of `totals`."""
        thresholds = self.thresholds[cells]
        if self.threshold_key == "cap":
            totals = np.minimum(totals, thresholds)
        elif self.threshold_key is not None:
            sign = 1 if self.threshold_key == "excess" else -1
            totals = np.maximum(sign * (totals - thresholds), 0)
        return multiply_arrays(totals, self.weights[cells])


def get_threshold_key(entry: Document) -> ThresholdKey | None:
    return next((key for key in THRESHOLD_KEYS if key in entry), None)
