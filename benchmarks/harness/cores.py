"""Locks that keep timed jobs apart, among all of a user's processes on one machine."""

import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from moportfolio.core.errors import InputError
from moportfolio.core.workers import get_core_count

_POLL_SECONDS = 0.02
# Threads of one process would wait for each other's Python code, whatever cores they had.
_PROCESS_LOCK = threading.Lock()


def get_state_directory() -> Path:
    """Return the directory of the locks and of the checkpoints of unfinished grids."""
    directory = platformdirs.user_cache_path("moportfolio") / "bench"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{directory}: cannot create the directory ({error.strerror}). "
            "Set XDG_CACHE_HOME to a writable directory."
        ) from error
    return directory


@contextmanager
def acquire_cpu_core() -> Iterator[None]:
    """Wait for a core that no other job holds, and run on it alone, on one thread."""
    can_pin = hasattr(os, "sched_setaffinity")
    cores = sorted(os.sched_getaffinity(0)) if can_pin else list(range(get_core_count()))
    with _PROCESS_LOCK, _acquire_free_core(cores) as core, threadpool_limits(1):
        if can_pin:
            os.sched_setaffinity(0, {core})
        try:
            yield
        finally:
            if can_pin:
                os.sched_setaffinity(0, cores)


def get_compile_lock() -> FileLock:
    """Held around a first solve, so that one worker compiles and the others find its cache."""
    return _get_lock("compile")


@contextmanager
def _acquire_free_core(cores: list[int]) -> Iterator[int]:
    for core in cycle(cores):
        try:
            lock = _get_lock(f"core-{core}").acquire(blocking=False)
        except Timeout:
            if core == cores[-1]:
                time.sleep(_POLL_SECONDS)
        else:
            with lock:
                yield core
            return


def _get_lock(name: str) -> FileLock:
    # The machines of a cluster may share one home directory.
    return FileLock(get_state_directory() / f"{platform.node()}-{name}.lock")
