"""Exact integer arrays: int64 where no overflow is possible, and Python integers otherwise."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

MAX_INT64_MAGNITUDE = 2**62
_GCD_SAMPLE_LENGTH, _GCD_PREFIX_LENGTH = 16, 256


def compute_max_magnitude(array: np.ndarray) -> int:
    """Return the largest absolute value in `array`, or 0 if it is empty."""
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def widen_integers(array: np.ndarray, factor: int) -> np.ndarray:
    """Return `array` in a dtype that holds its values multiplied by up to `factor`."""
    if array.dtype == object or max(compute_max_magnitude(array), 1) * factor < MAX_INT64_MAGNITUDE:
        return array
    return array.astype(object)


def multiply_integers(array: np.ndarray, factor: int) -> np.ndarray:
    """Return `array * factor`. The sum of two results cannot overflow."""
    return array if factor == 1 else widen_integers(array, abs(factor)) * factor


def divide_integers(array: np.ndarray, divisor: int) -> np.ndarray:
    """Return `array // divisor` for a `divisor` of any size."""
    return (array if divisor < MAX_INT64_MAGNITUDE else array.astype(object)) // divisor


def narrow_integers(array: np.ndarray) -> np.ndarray:
    """Return `array` as int64 if its values fit."""
    if array.dtype == object and compute_max_magnitude(array) < MAX_INT64_MAGNITUDE:
        return array.astype(np.int64)
    return array


def sum_magnitudes(array: np.ndarray) -> int:
    """Return the exact sum of the absolute values in `array`."""
    return int(np.abs(widen_integers(array, array.size)).sum())


def compute_gcd(*arrays: np.ndarray) -> int:
    """Return the greatest common divisor of all values, or 0 if all are 0."""
    # The first few values are usually coprime, which settles it.
    common = math.gcd(*arrays[0].flat[:_GCD_SAMPLE_LENGTH].tolist())
    if common == 1:
        return 1
    for array in arrays:
        values = array[array != 0]
        for part in (values[:_GCD_PREFIX_LENGTH], values[_GCD_PREFIX_LENGTH:]):
            if len(part) and common != 1:
                common = math.gcd(common, int(np.gcd.reduce(part)))
    return common


def convert_to_units(numbers: Sequence[int | Decimal | Fraction]) -> tuple[np.ndarray, int]:
    """Return the numerators of `numbers` over their least common denominator, and that."""
    if set(map(type, numbers)) == {int}:
        return narrow_integers(np.array(numbers, object)), 1
    # Integer ratios, since Decimal arithmetic rounds to 28 digits.
    ratios = [number.as_integer_ratio() for number in numbers]
    common = math.lcm(*{denominator for _, denominator in ratios})
    units = [numerator * (common // denominator) for numerator, denominator in ratios]
    return narrow_integers(np.array(units, object)), common


def count_decimals(denominator: int) -> int | None:
    """Return the least k for which `denominator` divides 10**k, or None if there is none."""
    if pow(10, denominator.bit_length(), denominator):
        return None
    return next(k for k in range(denominator.bit_length()) if 10**k % denominator == 0)
