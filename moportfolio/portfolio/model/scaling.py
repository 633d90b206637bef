"""Scales exact coefficients of any size into the range that kernels add without overflow."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.model.columns import Column
from moportfolio.portfolio.model.integers import compute_gcd

MAX_EXACT_SUM = 2**53  # every total is then exact as a float too
MAX_ROUNDED_SUM = 2**44  # once exactness is lost, leave more bits to the Lagrange multipliers
LIMB_BITS = 40


class ScaledCoefficients(NamedTuple):
    """Coefficients as multiples of `step`."""

    amounts: np.ndarray  # int64
    step: int  # in the column's units
    rounded: bool


def scale_coefficients(
    exact: np.ndarray, round_down: bool, size: int | None = None
) -> ScaledCoefficients:
    """Divide `exact` by its common factor, and round it only if it is still too large.

    `size` bounds the magnitude of any total, and is the sum of the magnitudes by default.
    """
    step = compute_gcd(exact) or 1
    size = int(np.abs(exact).sum()) if size is None else size
    if size // step < MAX_EXACT_SUM:
        return ScaledCoefficients(
            (exact // step if step > 1 else exact).astype(np.int64, copy=False), step, False
        )
    step = 10 ** len(str(size // MAX_ROUNDED_SUM))
    exact = exact if size < 2**62 else exact.astype(object)
    shifted = exact if round_down else exact + step // 2
    return ScaledCoefficients((shifted // step).astype(np.int64), step, True)


def concatenate_coefficients(column: Column) -> np.ndarray:
    """Return a column's variable coefficients followed by its link coefficients."""
    return np.concatenate([column.linear_coefficients, column.quadratic_coefficients])


def count_limbs(exact: np.ndarray) -> int:
    """Return the number of limbs that hold any total of the coefficients `exact`."""
    return int(np.abs(exact).sum()).bit_length() // LIMB_BITS + 1


def split_limbs(exact: np.ndarray, limb_count: int) -> list[np.ndarray]:
    """Split integers into int64 digits, lowest first; only the last carries the sign."""
    digits = []
    for _ in range(limb_count - 1):
        digits.append((exact & (2**LIMB_BITS - 1)).astype(np.int64))
        exact = exact >> LIMB_BITS
    return [*digits, exact.astype(np.int64)]
