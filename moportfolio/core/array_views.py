"""The arrays of interpreted kernels: views whose elements are Python numbers.

A vector is a `memoryview`, and a higher dimension is a sequence of views. Python computes with
its own numbers several times faster than with NumPy's, and they have no narrow width to overflow.
"""

from collections.abc import Iterator
from dataclasses import make_dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

_MAX_EAGER_ROW_COUNT = 256


class _Rows:
    """The view of an array with several dimensions."""

    array: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @cached_property
    def flat(self) -> memoryview:
        return self.array.reshape(-1, copy=False).data

    def __buffer__(self, flags: int) -> memoryview:
        return self.flat[:]


class _EagerRows(_Rows, tuple[Any, ...]):
    """Inherits the fast indexing of a tuple."""


class _LazyRows(_Rows, dict[int, Any]):
    """Creates only the rows that are read, since most of a workspace is not."""

    def __missing__(self, index: int) -> Any:
        return self.setdefault(index, create_view(self.array[index]))

    def __setitem__(self, index: int, value: Any) -> None:
        store_value(self, index, value)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


class _Record:
    __slots__: tuple[str, ...] = ()

    def __getitem__(self, index: int) -> Any:
        return getattr(self, self.__slots__[index])


@cache
def get_record_type(named_tuple: Any) -> type:
    """Return a class with the fields of `named_tuple` as slots, which are faster to read."""
    options = {"bases": (_Record,), "slots": True, "eq": False, "repr": False}
    return make_dataclass(named_tuple.__name__, named_tuple._fields, **options)  # type: ignore[arg-type]


def create_view(value: Any) -> Any:
    """Convert an argument or constant of a kernel. Views share the memory of their arrays."""
    if type(value) is tuple:
        return tuple(map(create_view, value))
    if hasattr(value, "_fields"):
        named_tuple: Any = type(value)
        return get_record_type(named_tuple)(*map(create_view, value))
    if not isinstance(value, np.ndarray | np.generic):
        return value
    # Random generators need uint64 to wrap, as NumPy's scalars do. A memoryview has no records.
    if value.dtype == np.uint64 or value.dtype.names:
        return value
    if isinstance(value, np.generic):
        return value.item()
    if value.ndim <= 1:
        return value.data
    is_eager = len(value) <= _MAX_EAGER_ROW_COUNT
    rows = _EagerRows(map(create_view, value)) if is_eager else _LazyRows()
    rows.array = value
    return rows


def get_array(value: Any) -> Any:
    """Return the array of a view, and any other value as it is."""
    if isinstance(value, memoryview):
        return np.asarray(value)
    return value.array if isinstance(value, _Rows) else value


def flatten_view(view: Any) -> Any:
    """Return the elements of a C-contiguous array, or of a view with rows, as one vector."""
    return view.flat if isinstance(view, _Rows) else view.reshape(-1)


def select_slice(view: Any, index: Any) -> Any:
    """Return `view[index]`, for an index that contains a slice."""
    if type(view) is memoryview:
        return view[index]
    return create_view(get_array(view)[index])


def wrap_integer(value: int) -> int:
    """Return `value` as an int64 would hold it."""
    return (value + 2**63) % 2**64 - 2**63


def store_value(view: Any, index: Any, value: Any) -> None:
    """Assign what a view refuses: broadcast it, truncate a float and wrap an integer."""
    if type(value) is int:
        value = wrap_integer(value)
        if type(index) is int and getattr(view, "format", "") in ("l", "q") and view.itemsize == 8:
            view[index] = value
            return
    array = get_array(view)
    array[index] = np.asarray(get_array(value)).astype(array.dtype)
