"""The cells of a metric in one portfolio, in the user's units."""

from decimal import Decimal
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from moportfolio.formats.values import Cell
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.sparse_totals import compute_cell_totals
from moportfolio.portfolio.schema.amounts import Label


class CellValue(NamedTuple):
    """`group`, `period` and `threshold` are None where the metric has none."""

    group: Cell  # with `once`, also None for a project without a group
    period: Label | None
    total: Decimal  # before the threshold and the weight
    threshold: Decimal | None
    value: Decimal  # what the metric aggregates


def list_cells(instance: Instance, name: str, bits: np.ndarray) -> list[CellValue]:
    """Return the cells of the metric `name` for the one bitset `bits`, by group and period."""
    cells = instance.get_cells(name)
    (totals,) = compute_cell_totals(cells, instance.variable_count, instance.link_ends, bits[None])

    def convert_amounts(units: np.ndarray, denominator: int) -> list[Decimal]:
        amounts = {x: convert_fraction(Fraction(x, denominator)) for x in set(units.tolist())}
        return [amounts[x] for x in units.tolist()]

    periods = [None if index is None else instance.periods[index] for index in cells.period_indices]
    return [
        CellValue(*key, total, threshold if cells.threshold_key else None, value)
        for key, total, threshold, value in zip(
            product(cells.groups, periods),
            convert_amounts(totals, cells.amount_denominator),
            convert_amounts(cells.thresholds, cells.amount_denominator),
            convert_amounts(cells.compute_values(totals), cells.denominator),
            strict=True,
        )
    ]
