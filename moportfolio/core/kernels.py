"""Decorators that compile functions with numba."""

import logging
from collections.abc import Callable
from typing import Any, ClassVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.types import unliteral
from numba.extending import typeof_impl

from moportfolio.core.clock import CLOCK
from moportfolio.core.jit_cache import KernelCache, get_cache_directory

type CacheMissHandler = Callable[[Kernel, tuple[Any, ...], dict[str, Any]], Any]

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


class Kernel:
    """A dispatcher whose calls go to `handle_cache_miss`, if set, while it has no machine code."""

    handle_cache_miss: ClassVar[CacheMissHandler | None] = None

    def __init__(self, dispatcher: Any, cache: KernelCache) -> None:
        self.dispatcher, self.cache = dispatcher, cache

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if (handler := Kernel.handle_cache_miss) and not self.is_compiled():
            return handler(self, arguments, keywords)
        return self.dispatcher(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dispatcher, name)

    def is_compiled(self) -> bool:
        """Return whether this process or the disk cache has machine code."""
        return bool(self.dispatcher.signatures) or not self.cache.is_empty()


# Lets one kernel call another.
typeof_impl.register(Kernel)(lambda kernel, context: typeof_impl(kernel.dispatcher, context))


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher: Any = _create_dispatcher(function, nogil=True)
    if dispatcher is function:  # Compiled code wraps integers and divides by zero in silence.
        return cast(F, np.errstate(all="ignore")(function))
    if not (directory := get_cache_directory()):
        return cast(F, dispatcher)
    dispatcher._cache = cache = KernelCache(dispatcher, directory)
    return cast(F, Kernel(dispatcher, cache))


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
        if not (self.has_logged or Kernel.handle_cache_miss):  # A handler logs its own.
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
