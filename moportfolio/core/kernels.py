"""Decorators that compile functions with numba."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.types import unliteral

from moportfolio.core.clock import CLOCK
from moportfolio.core.jit_cache import KernelCache, get_cache_directory

# Kernels allocate nothing, so they need no reference counts, which would dominate short calls.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _create_dispatcher[F: Callable[..., Any]](function: F, **options: bool) -> F:
    dispatcher: Any = numba.njit(**options, **_OPTIONS)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set.
        return function
    # Numba would compile the function again for each constant that a kernel calls it with.
    get_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, named: get_template(
        tuple(map(unliteral, args)), named
    )
    return cast(F, dispatcher)


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher: Any = _create_dispatcher(function, nogil=True)
    if dispatcher is function:  # Compiled code wraps integers and divides by zero in silence.
        return cast(F, np.errstate(all="ignore")(function))
    if directory := get_cache_directory():
        dispatcher._cache = KernelCache(dispatcher, directory)
    return cast(F, dispatcher)


def is_missing_from_cache(function: Callable[..., Any]) -> bool:
    """Return whether the kernel can be cached on disk and has not been."""
    kernel_cache = getattr(function, "_cache", None)
    return isinstance(kernel_cache, KernelCache) and kernel_cache.is_empty()


def compile_callee[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call."""
    return _create_dispatcher(function, no_cpython_wrapper=True)


def compile_inline[F: Callable[..., Any]](function: F) -> F:
    """Like `compile_callee`, for a function whose body costs less than passing its arguments."""
    return _create_dispatcher(function, no_cpython_wrapper=True, forceinline=True)


def compile_fastmath[F: Callable[..., Any]](function: F) -> F:
    """Like `compile_callee`, with floating-point sums reordered. Only heuristics may use it."""
    return _create_dispatcher(function, no_cpython_wrapper=True, fastmath=True)


class _CompilationListener(event.Listener):
    """Pauses the clock while a kernel compiles, and logs one warning for the first."""

    has_logged = False

    def on_start(self, event: Any) -> None:
        if not _is_own_compilation(event):
            return
        CLOCK.begin_pause()
        if not self.has_logged:
            self.has_logged = True
            logging.getLogger("moportfolio").warning(
                "Compiling the solver for this machine. This takes up to a minute, %s",
                "once."
                if get_cache_directory()
                else "each run: set NUMBA_CACHE_DIR to a writable directory.",
            )

    def on_end(self, event: Any) -> None:
        if _is_own_compilation(event):
            CLOCK.end_pause()


def _is_own_compilation(event: Any) -> bool:
    """The host program may compile its own functions meanwhile, which delay no solve."""
    return str(event.data["dispatcher"].__module__).startswith("moportfolio.")


event.register("numba:compile", _CompilationListener())
