"""The primitives of `simd.py` on the views of `array_views.py`."""

# ruff: noqa: B912  (All vectors have `LANE_COUNT` elements, and `strict` is slow.)

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from moportfolio.core import simd
from moportfolio.core.array_views import flatten_view
from moportfolio.core.simd import LANE_COUNT, Pointer

_pack_vector = struct.Struct(f"{LANE_COUNT}d").pack_into


class _Vector(tuple[float, ...]):
    __slots__ = ()

    def __add__(self, other: Any) -> _Vector:
        return _Vector(map(operator.add, self, other))

    def __sub__(self, other: Any) -> _Vector:
        return _Vector(map(operator.sub, self, other))

    def __mul__(self, other: Any) -> _Vector:
        return _Vector(map(operator.mul, self, other))


def _read_floats(pointer: Pointer, offset: int, size: int) -> Pointer:
    floats = flatten_view(pointer)[offset : offset + size]
    if len(floats) != size:
        raise IndexError(f"offset {offset} and size {size} are out of bounds.")
    return floats


def _compute_dot(left: Pointer, right: Pointer, right_offset: int, size: int) -> Any:
    return math.sumprod(_read_floats(left, 0, size), _read_floats(right, right_offset, size))


def _add_multiple(
    target: Pointer, base: Pointer, factor: float, source: Pointer, source_offset: int, size: int
) -> None:
    product = np.multiply(_read_floats(source, source_offset, size), factor)
    target[:size] = product + _read_floats(base, 0, size)


def _copy_floats(target: Pointer, source: Pointer, size: int) -> None:
    size = simd.pad_to_lanes(size)
    target[:size] = _read_floats(source, 0, size)


def _scale_floats(target: Pointer, factor: float, source: Pointer, size: int) -> None:
    target[:size] = np.multiply(_read_floats(source, 0, size), factor)


REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    simd.get_pointer: lambda memory, offset: flatten_view(memory)[offset:],
    simd.load_vector: lambda pointer, offset: _Vector(_read_floats(pointer, offset, LANE_COUNT)),
    simd.store_vector: lambda pointer, offset, vector: _pack_vector(pointer, 8 * offset, *vector),
    simd.broadcast_value: lambda value: _Vector((value,) * LANE_COUNT),
    simd.sum_lanes: sum,
    # With the operands in this order, a NaN selects `right`, as in compiled code.
    simd.select_minimum: lambda left, right: _Vector(map(min, right, left)),
    simd.select_maximum: lambda left, right: _Vector(map(max, right, left)),
    simd.is_any_greater: lambda left, right: any(map(operator.gt, left, right)),
    simd.compute_dot: _compute_dot,
    simd.add_multiple: _add_multiple,
    simd.copy_floats: _copy_floats,
    simd.scale_floats: _scale_floats,
}
