"""Compiles every kernel that a solve can need, on all cores, by solving sample instances.

Each worker process solves all samples. It compiles the kernels that no other worker has locked, and
interprets the others, so the work divides itself and no signature is written down.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from moportfolio.core.cold_cache import ColdCacheHandler
from moportfolio.core.errors import InputError
from moportfolio.core.jit_cache import get_cache_directory
from moportfolio.core.kernels import Kernel
from moportfolio.core.workers import get_core_count
from moportfolio.portfolio.solver.warmup import (
    create_compilation_lock,
    get_marker_path,
    start_compiler,
)
lazy from moportfolio.portfolio.solver.samples import SAMPLE_RUNS

# A worker takes about 0.5 GB. With this many, the largest kernel decides the duration.
_MAX_WORKER_COUNT = 6
_WORKER_TIMEOUT_SECONDS, _INTERPRETER_TIMEOUT_SECONDS = 1800, 10
_NICENESS = 10
# Two processors may share a physical core. Even at a low priority, the compilers then halve the
# speed of the interpreted solve that started them, so a small one is left to finish first.
_BACKGROUND_DELAY_SECONDS = 5


def compile_all_kernels(is_blocking: bool = True) -> Path:
    """Fill the cache, after any other such compilation has ended, and return its directory."""
    directory = get_cache_directory()
    if directory is None:
        raise InputError("no cache directory is writable. Set NUMBA_CACHE_DIR to one that is.")
    worker_count = min(get_core_count(), _MAX_WORKER_COUNT)
    with create_compilation_lock(directory).acquire(blocking=is_blocking):
        if not _run_workers(directory, worker_count):
            # This process then meets the worker's error, if it recurs, and reports it.
            run_samples(0)
        get_marker_path(directory).touch()
    return directory


def run_samples(first_index: int) -> None:
    """Call every kernel. Workers differ in `first_index`, so that they seldom meet."""
    for offset in range(len(SAMPLE_RUNS)):
        SAMPLE_RUNS[(first_index + offset) % len(SAMPLE_RUNS)]()


def _run_workers(directory: Path, worker_count: int) -> bool:
    """Return whether all workers succeeded."""
    with ExitStack() as stack:
        workers: list[subprocess.Popen[bytes]] = []
        for index in range(worker_count):
            workers.append(stack.enter_context(start_compiler(directory, str(index))))
            stack.callback(workers[-1].kill)
        return not any(worker.wait(_WORKER_TIMEOUT_SECONDS) for worker in workers)


def _run_process(arguments: list[str]) -> None:
    """Run the worker whose index is given, or else the whole compilation at a low priority."""
    directory = get_cache_directory()
    if directory and arguments:
        Kernel.handle_cache_miss = ColdCacheHandler(
            directory, _INTERPRETER_TIMEOUT_SECONDS, prefers_compiling=True
        )
        run_samples(int(arguments[0]))
        return
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    time.sleep(_BACKGROUND_DELAY_SECONDS)
    with suppress(TimeoutError):  # Another process holds the lock.
        compile_all_kernels(is_blocking=False)


if __name__ == "__main__":
    _run_process(sys.argv[1:])
