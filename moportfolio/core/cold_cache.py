"""Runs kernels that are not yet in the disk cache, while several processes fill that cache.

A process compiles a kernel only under that kernel's file lock, so none is compiled twice. The
solver's clock is stopped meanwhile, so a time limit buys the same work as with a warm cache.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from moportfolio.core.clock import CLOCK
from moportfolio.core.interpreter import InterpretationError, Interpreter
from moportfolio.core.kernels import Kernel


class ColdCacheHandler:
    """A `Kernel.handle_cache_miss` that interprets a kernel, or else compiles or awaits it.

    Args:
        directory: The cache directory, for the locks.
        seconds: The timeout of all interpreted calls together.
        prefers_compiling: Interpret only those kernels that another process is compiling.
        on_first_miss: Called once.
    """

    def __init__(
        self,
        directory: Path,
        seconds: float,
        prefers_compiling: bool = False,
        on_first_miss: Callable[[], None] | None = None,
    ) -> None:
        self.interpreter = Interpreter(seconds)
        self._directory, self._prefers_compiling = directory, prefers_compiling
        self._on_first_miss = on_first_miss
        self._interpreter_lock = threading.Lock()

    def __call__(self, kernel: Kernel, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        with ExitStack() as stack:
            with CLOCK.pause():
                if not (self._prefers_compiling and self._lock_kernel(kernel, stack, False)):
                    try:
                        return self._interpret_kernel(kernel, arguments, keywords)
                    except InterpretationError as error:
                        logging.getLogger("moportfolio").info("Waiting for the compiler: %s", error)
                    self._lock_kernel(kernel, stack, True)
            return kernel.dispatcher(*arguments, **keywords)

    def _interpret_kernel(
        self, kernel: Kernel, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        with self._interpreter_lock:
            if callback := self._on_first_miss:
                self._on_first_miss = None
                callback()
            return self.interpreter.run_kernel(kernel, arguments, keywords)

    def _lock_kernel(self, kernel: Kernel, stack: ExitStack, is_blocking: bool) -> bool:
        """Hold the kernel's lock until `stack` closes, and return whether it was acquired."""
        # Includes filelock's Timeout. Where locking fails, only time is lost.
        with suppress(OSError):
            lock = FileLock(self._directory / f"{kernel.cache.key}.lock")
            stack.enter_context(lock.acquire(blocking=is_blocking))
            return True
        return False
