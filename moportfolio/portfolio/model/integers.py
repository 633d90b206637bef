"""Exact integer arrays: int64 where no overflow is possible, and Python integers otherwise."""

import math
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

MAX_INT64_MAGNITUDE = 2**62
_DIGIT_BITS = 37  # 2**25 digits then add up within int64
_GCD_SAMPLE_LENGTH, _GCD_PREFIX_LENGTH = 16, 256
# A total that is no finite decimal is displayed with enough digits to identify a float.
_REPEATING_DECIMAL_CONTEXT = Context(prec=17)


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


def to_decimal(units: int, decimals: int) -> Decimal:
    """Return `units * 10**-decimals` exactly, with no trailing zeros."""
    while decimals and units % 10 == 0:
        units //= 10
        decimals -= 1
    return Decimal(f"{units}e-{decimals}")


def convert_fraction(value: Fraction) -> Decimal:
    """Return `value` exactly, or to 17 significant digits if its decimals repeat."""
    decimals = count_decimals(value.denominator)
    if decimals is None:
        return _REPEATING_DECIMAL_CONTEXT.divide(value.numerator, value.denominator)
    return to_decimal(int(value * 10**decimals), decimals)


def multiply_arrays(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the elementwise product. The sum of two results cannot overflow."""
    return np.asarray(widen_integers(first, compute_max_magnitude(second)) * second)


def split_digits(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (shift, int64 digits), so that `array` is the sum of `digits << shift`."""
    signs, magnitudes = np.where(array < 0, -1, 1), np.abs(array)
    for shift in range(0, compute_max_magnitude(magnitudes).bit_length(), _DIGIT_BITS):
        yield shift, ((magnitudes >> shift) % 2**_DIGIT_BITS).astype(np.int64) * signs


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the concatenation of `arange(start, start + count)` over both arrays."""
    return np.asarray(np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts))
