"""Unchecked pointers and vectors of `LANE_COUNT` floats, for use in kernels.

LLVM vectorises a loop of unknown length behind run-time checks that cost more than the 8 to 24
elements of a simplex column. Each function here compiles to a few instructions; its Python body
runs in the interpreter, where a pointer is a `memoryview`, and under NUMBA_DISABLE_JIT, where it is
an array view.
"""

# ruff: noqa: B905, B912  (The operands have equal lengths, and `strict` is slow.)

import math
import operator
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from moportfolio.core.array_views import flatten_view
from moportfolio.core.kernels import compile_inline

LANE_COUNT = 8
type Pointer = Any
type Vector = Any

_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_LLVM_WORDS = ir.VectorType(ir.IntType(64), LANE_COUNT)
_INDEX = ir.IntType(32)


class _Lanes(tuple[Any, ...]):
    """A vector outside compiled code. At this length, NumPy's overhead would dominate."""

    __slots__ = ()

    def __add__(self, other: Any) -> _Lanes:
        return _Lanes(map(operator.add, self, other))

    def __sub__(self, other: Any) -> _Lanes:
        return _Lanes(map(operator.sub, self, other))

    def __mul__(self, other: Any) -> _Lanes:
        return _Lanes(map(operator.mul, self, other))


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("float64x8")
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM_VECTOR)
)


def _lower_with[F: Callable[..., Any]](
    result_type: Any, emit: Callable[..., Any]
) -> Callable[[F], F]:
    """Compile calls to the decorated function by `emit(builder, *arguments)`.

    A `result_type` of None stands for a pointer to the elements of the first argument.
    """

    def register_lowering(function: F) -> F:
        def infer_type(first: Any, second: Any = None, third: Any = None) -> Any:
            return result_type or types.CPointer(first.dtype)

        def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, *others = arguments
            if isinstance(signature.args[0], types.Array):
                first = context.make_array(signature.args[0])(context, builder, first).data
            value = emit(builder, first, *others)
            return context.get_dummy_value() if result_type is types.none else value

        type_callable(function)(lambda context: infer_type)
        lower_builtin(function, types.VarArg(types.Any))(lower_call)
        vars(function)["emit"] = emit  # The cache key covers the attributes of a function.
        return function

    return register_lowering


@cache
def _get_struct(size: int, type_code: str = "d") -> struct.Struct:
    return struct.Struct(f"{size}{type_code}")


_FLOATS, _WORDS = _get_struct(LANE_COUNT), _get_struct(LANE_COUNT, "q")


def _emit_address(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), _LLVM_VECTOR.as_pointer())


def _emit_shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _emit_broadcast(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(_LLVM_VECTOR(None), value, _INDEX(0))
    return _emit_shuffle(builder, vector, [0] * LANE_COUNT)


def _emit_sum(builder: Any, vector: Any) -> Any:
    for half in (4, 2, 1):
        low, high = (list(range(first, first + half)) for first in (0, half))
        vector = builder.fadd(
            _emit_shuffle(builder, vector, low), _emit_shuffle(builder, vector, high)
        )
    return builder.extract_element(vector, _INDEX(0))


def _emit_any_greater(builder: Any, left: Any, right: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANE_COUNT))
    return cgutils.is_not_null(builder, mask)


@_lower_with(None, lambda builder, pointer, offset: builder.gep(pointer, [offset]))
def get_pointer(memory: Any, offset: int) -> Pointer:
    """Return a pointer to element `offset` of a pointer or a flattened C-contiguous array."""
    return (memory if type(memory) is memoryview else flatten_view(memory))[offset:]


@_lower_with(_VECTOR, lambda builder, *at: builder.load(_emit_address(builder, *at), align=8))
def load_vector(pointer: Pointer, offset: int) -> Vector:
    """Read the elements from `offset`."""
    view = pointer if type(pointer) is memoryview else memoryview(pointer)
    return _Lanes((_FLOATS if view.format == "d" else _WORDS).unpack_from(view, 8 * offset))


@_lower_with(
    types.none,
    lambda builder, pointer, offset, vector: builder.store(
        vector, _emit_address(builder, pointer, offset), align=8
    ),
)
def store_vector(pointer: Pointer, offset: int, vector: Vector) -> None:
    """Write the elements from `offset`."""
    _FLOATS.pack_into(pointer, 8 * offset, *vector)


@_lower_with(_VECTOR, _emit_broadcast)
def broadcast_value(value: float) -> Vector:
    """Return a vector with `value` in every lane."""
    return _Lanes((value,) * LANE_COUNT)


@_lower_with(types.float64, _emit_sum)
def sum_lanes(vector: Vector) -> float:
    """Return the sum of the lanes."""
    return sum(vector)


@_lower_with(_VECTOR, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def select_minimum(left: Vector, right: Vector) -> Vector:
    """Return the smaller value of each lane."""
    return _Lanes(map(min, right, left))  # In this order a NaN selects `right`, as when compiled.


@_lower_with(_VECTOR, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def select_maximum(left: Vector, right: Vector) -> Vector:
    """Return the larger value of each lane."""
    return _Lanes(map(max, right, left))


@_lower_with(types.boolean, _emit_any_greater)
def is_any_greater(left: Vector, right: Vector) -> bool:
    """Return whether `left` exceeds `right` in some lane."""
    return any(map(operator.gt, left, right))


@_lower_with(types.none, vars(store_vector)["emit"])
def store_words(pointer: Pointer, offset: int, words: Vector) -> None:
    """Like `store_vector`, for a vector that was loaded from int64."""
    _WORDS.pack_into(pointer, 8 * offset, *words)


def _emit_bitwise(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        words = (builder.bitcast(vector, _LLVM_WORDS) for vector in vectors)
        return builder.bitcast(getattr(builder, instruction)(*words), _LLVM_VECTOR)

    return emit


def _emit_any_bit(builder: Any, vector: Any) -> Any:
    is_set = builder.icmp_unsigned("!=", builder.bitcast(vector, _LLVM_WORDS), _LLVM_WORDS(None))
    return cgutils.is_not_null(builder, builder.bitcast(is_set, ir.IntType(LANE_COUNT)))


@_lower_with(_VECTOR, _emit_bitwise("and_"))
def intersect_words(left: Vector, right: Vector) -> Vector:
    """Return the bitwise AND of two vectors that were loaded from int64."""
    return _Lanes(map(operator.and_, left, right))


@_lower_with(_VECTOR, _emit_bitwise("or_"))
def unite_words(left: Vector, right: Vector) -> Vector:
    """Return their bitwise OR."""
    return _Lanes(map(operator.or_, left, right))


@_lower_with(types.boolean, _emit_any_bit)
def has_set_bits(words: Vector) -> bool:
    """Return whether a vector that was loaded from int64 is not all zeros."""
    return any(words)


def _register_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(
        lambda context: lambda left, right: _VECTOR if left == right == _VECTOR else None
    )
    lower_builtin(function, _VectorType, _VectorType)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(
            *arguments, flags=["contract"]
        )
    )


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")


def pad_to_lanes(count: int) -> int:
    """Round `count` up to whole vectors."""
    return -(-count // LANE_COUNT) * LANE_COUNT


def create_aligned(size: int) -> np.ndarray:
    """Allocate `size` floats that start at a cache line."""
    memory = np.empty(size + LANE_COUNT)
    return memory[-memory.ctypes.data // 8 % LANE_COUNT :][:size]


@compile_inline
def compute_dot(left: Pointer, right: Pointer, right_offset: int, size: int) -> float:
    """Return the dot product over `size` floats, a positive multiple of the lane count."""
    total, index = load_vector(left, 0) * load_vector(right, right_offset), LANE_COUNT
    while index < size:
        total = total + load_vector(left, index) * load_vector(right, right_offset + index)
        index += LANE_COUNT
    return sum_lanes(total)


@compile_inline
def add_multiple(
    target: Pointer, base: Pointer, factor: float, source: Pointer, source_offset: int, size: int
) -> None:
    """Set `target` to `base + factor * source[source_offset:]` over `size` floats."""
    factors, index = broadcast_value(factor), 0
    while True:
        product = factors * load_vector(source, source_offset + index)
        store_vector(target, index, load_vector(base, index) + product)
        index += LANE_COUNT
        if index >= size:
            break


@compile_inline
def copy_floats(target: Pointer, source: Pointer, size: int) -> None:
    """Copy whole vectors in ascending order, so `target` may overlap `source` from below."""
    index = 0
    while index < size:
        store_vector(target, index, load_vector(source, index))
        index += LANE_COUNT


@compile_inline
def scale_floats(target: Pointer, factor: float, source: Pointer, size: int) -> None:
    """Set `target` to `factor * source` over `size` floats."""
    factors, index = broadcast_value(factor), 0
    while index < size:
        store_vector(target, index, factors * load_vector(source, index))
        index += LANE_COUNT


def _compute_dot_at_once(left: Pointer, right: Pointer, right_offset: int, size: int) -> Any:
    unpack = _get_struct(size).unpack_from
    return math.sumprod(unpack(left), unpack(right, 8 * right_offset))


def _add_multiple_at_once(
    target: Pointer, base: Pointer, factor: float, source: Pointer, source_offset: int, size: int
) -> None:
    layout = _get_struct(size)
    pairs = zip(layout.unpack_from(base), layout.unpack_from(source, 8 * source_offset))
    layout.pack_into(target, 0, *[start + factor * step for start, step in pairs])


# Interpreted vector by vector, these two loops would be half of the simplex.
INTERPRETER_SHORTCUTS: dict[Callable[..., Any], Callable[..., Any]] = {
    compute_dot: _compute_dot_at_once,
    add_multiple: _add_multiple_at_once,
}
