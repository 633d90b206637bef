"""Totals for every portfolio of a page, as text, since JavaScript's numbers would round."""

from typing import Any

import numpy as np

from moportfolio.portfolio.model.instance import Column, Instance, Limit
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.report import text

SHARE_DECIMALS = 1  # of a percentage
AVERAGE_DECIMALS = 2


def encode_series(units: np.ndarray, column: Column) -> dict[str, Any]:
    """Return totals in the `decimals` that reports show for `column`."""
    decimals = text.get_display_decimals(column)
    if column.denominator == 10**decimals:
        return {"decimals": decimals, "units": " ".join(map(str, units.tolist()))}
    return _encode_quotients(units, column.denominator, decimals)


def encode_floats(values: np.ndarray, decimals: int) -> dict[str, Any]:
    """Return `values`, rounded to `decimals`."""
    units = (int(f"{value:.{decimals}f}".replace(".", "")) for value in values.tolist())
    return {"decimals": decimals, "units": " ".join(map(str, units))}


def encode_limit_series(instance: Instance, limit: Limit, bits: np.ndarray) -> dict[str, Any]:
    """Return the limit's total, share in percent, or average for each row of `bits`."""
    columns = [limit.amounts] if limit.denominator is None else [limit.amounts, limit.denominator]
    totals = compute_exact_totals(instance, columns, bits)
    if limit.denominator is None:
        return encode_series(totals[0], limit.amounts)
    numerators = totals[0].astype(object) * limit.denominator.denominator
    denominators = np.maximum(totals[1].astype(object), 1) * limit.compact_amounts.denominator
    if limit.measure == "share":
        return _encode_quotients(100 * numerators, denominators, SHARE_DECIMALS) | {"suffix": "%"}
    return _encode_quotients(numerators, denominators, AVERAGE_DECIMALS)


def _encode_quotients(
    numerators: np.ndarray, denominators: np.ndarray | int, decimals: int
) -> dict[str, Any]:
    units = (2 * 10**decimals * numerators.astype(object) + denominators) // (2 * denominators)
    return {"decimals": decimals, "units": " ".join(map(str, units.tolist()))}
