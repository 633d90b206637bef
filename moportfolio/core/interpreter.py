"""Runs a kernel as Python, from its one source, in a process that also runs compiled kernels.

Integers are exact, and wrap when they are stored. Where Python has no equivalent of the compiled
behaviour, as for an index out of bounds, it raises. The call is then undone, so that the compiled
kernel can repeat it.
"""

import builtins
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from moportfolio.core.array_views import create_view, get_record_type, wrap_integer
from moportfolio.core.simd import INTERPRETER_SHORTCUTS
from moportfolio.core.translation import HELPERS, translate_function

_MAX_SNAPSHOT_BYTES = 2**26


class InterpretationError(Exception):
    """The call did not finish, and its arguments hold their initial values."""


class Interpreter:
    """Interprets kernels on one thread at a time, until `remaining_seconds` are used up."""

    def __init__(self, seconds: float) -> None:
        self.remaining_seconds = seconds
        self._builtins = vars(builtins).copy()
        self._functions: dict[FunctionType, FunctionType] = {}
        self._last_views: dict[int, tuple[Any, Any]] = {}  # by id: the argument and its view

    def run_kernel(self, kernel: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Return what the compiled `kernel` would, or raise `InterpretationError`."""
        arrays = list(list_writable_arrays((*arguments, *keywords.values())))
        byte_count = sum(array.nbytes for array in arrays)
        if self.remaining_seconds <= 0 or byte_count > _MAX_SNAPSHOT_BYTES:
            raise InterpretationError(f"{kernel.__name__} would take too long to interpret.")
        snapshots = [array.copy() for array in arrays]
        try:
            with self._enforce_timeout(), np.errstate(all="ignore"):
                result = self._build_function(kernel.py_func)(
                    *self._create_views(arguments),
                    **{name: create_view(value) for name, value in keywords.items()},
                )
            return create_view(result)  # Compiled kernels return Python numbers.
        except Exception as error:
            for array, snapshot in zip(arrays, snapshots, strict=True):
                np.copyto(array, snapshot)
            raise InterpretationError(f"{kernel.__name__} raised {error!r}.") from error

    @contextmanager
    def _enforce_timeout(self) -> Iterator[None]:
        """Make `range`, which every long computation calls, raise. Polling would cost 15%."""
        self._builtins["range"], start_time = range, time.perf_counter()
        timer = threading.Timer(
            self.remaining_seconds, self._builtins.update, kwargs={"range": _raise_timeout}
        )
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self.remaining_seconds -= time.perf_counter() - start_time

    def _create_views(self, arguments: tuple[Any, ...]) -> list[Any]:
        """Most arguments are the same objects as in the last call, and keep their views."""
        previous = self._last_views
        self._last_views = {
            id(value): previous.get(id(value)) or (value, create_view(value)) for value in arguments
        }
        return [self._last_views[id(value)][1] for value in arguments]

    def _build_function(self, function: FunctionType) -> FunctionType:
        """Return the translation of `function`, whose globals name those of its callees."""
        if function not in self._functions:
            namespace = HELPERS | {"__builtins__": self._builtins}
            self._resolve_names(function.__globals__, _list_names(function.__code__), namespace)
            self._functions[function] = FunctionType(
                translate_function(function), namespace, argdefs=function.__defaults__
            )
        return self._functions[function]

    def _resolve_names(
        self, source: dict[str, Any], names: set[str], namespace: dict[str, Any]
    ) -> None:
        """Put the interpreted counterpart of each of `names` in `source` into `namespace`."""
        for name in names & source.keys():
            value = source[name]
            if isinstance(value, ModuleType):
                namespace[name] = SimpleNamespace()
                self._resolve_names(vars(value), names - {name}, vars(namespace[name]))
            elif callable(value) and value in INTERPRETER_SHORTCUTS:
                namespace[name] = INTERPRETER_SHORTCUTS[value]
            elif hasattr(value, "py_func"):
                namespace[name] = partial(self._call_first_time, value.py_func, name, namespace)
            else:
                namespace[name] = _convert_constant(value)

    def _call_first_time(
        self,
        function: FunctionType,
        name: str,
        namespace: dict[str, Any],
        /,
        *arguments: Any,
        **keywords: Any,
    ) -> Any:
        """Translate a callee only when it is called, since many never are."""
        namespace[name] = self._build_function(function)
        return namespace[name](*arguments, **keywords)


def list_writable_arrays(values: tuple[Any, ...]) -> Iterator[np.ndarray]:
    """Yield the arrays among a kernel's arguments that it could change."""
    for value in values:
        if isinstance(value, tuple):
            yield from list_writable_arrays(value)
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            yield value


def _raise_timeout(*_: int) -> None:
    raise TimeoutError


def _list_names(code: CodeType) -> set[str]:
    nested = (_list_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*nested)


def _convert_constant(value: Any) -> Any:
    """Casts wrap to 64 bits, as compiled ones do. NumPy raises for a narrower overflow."""
    if value is np.uint64:
        return _cast_to_unsigned
    if value is np.int64:
        return lambda number: wrap_integer(int(number))
    if isinstance(value, type) and issubclass(value, np.number):
        return lambda number: value(number).item()  # type: ignore[abstract]
    if isinstance(value, type) and issubclass(value, tuple):
        return get_record_type(value)
    return create_view(value)


@lru_cache(maxsize=4096)  # Most operands are small indices.
def _cast_to_unsigned(number: Any) -> np.uint64:
    return np.uint64(int(number) % 2**64)
