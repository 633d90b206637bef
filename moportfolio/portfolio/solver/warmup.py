"""The first run: kernels are interpreted while detached processes compile them."""

import hashlib
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

lazy from filelock import FileLock

from moportfolio.core.jit_cache import describe_platform, get_cache_directory
from moportfolio.core.kernels import Kernel
from moportfolio.core.version import __version__
from moportfolio.portfolio.model.instance import Instance
lazy from moportfolio.core.cold_cache import ColdCacheHandler

BACKGROUND_VARIABLE = "MOPORTFOLIO_BACKGROUND_COMPILE"
# For each solve. Interpreting is some hundred times slower, so a longer solve awaits the compiler.
INTERPRETER_TIMEOUT_SECONDS = 20.0


def create_toy_instance() -> Instance:
    """Return an instance whose solve calls every kernel that a small problem needs."""
    projects = [{"id": str(size), "cost": size, "profit": size**2, "risk": 1} for size in (2, 3, 4)]
    return Instance.from_dict({"budget": 6, "projects": projects})


def get_marker_path(directory: Path) -> Path:
    """Return the file that records that this version was compiled in full for this platform."""
    platform_digest = hashlib.sha256(describe_platform().encode()).hexdigest()[:12]
    return directory / f"compiled-{__version__}-{platform_digest}"


def create_compilation_lock(directory: Path) -> FileLock:
    """Return the lock that is held while all kernels are compiled."""
    return FileLock(f"{get_marker_path(directory)}.lock")


def prepare_cold_start() -> bool:
    """Let missing kernels be interpreted, and return True, unless the cache has been filled.

    Afterwards, a kernel that is missing, as after an edit, is compiled when it is called.
    """
    directory = get_cache_directory()
    # In a frozen application, `sys.executable` is that application and not Python.
    is_disabled = hasattr(sys, "frozen") or os.environ.get(BACKGROUND_VARIABLE) == "0"
    if directory is None or is_disabled or get_marker_path(directory).exists():
        Kernel.handle_cache_miss = None
        return False
    if isinstance(handler := Kernel.handle_cache_miss, ColdCacheHandler):
        handler.interpreter.remaining_seconds = INTERPRETER_TIMEOUT_SECONDS
    else:
        Kernel.handle_cache_miss = ColdCacheHandler(
            directory,
            INTERPRETER_TIMEOUT_SECONDS,
            on_first_miss=lambda: _start_background_compilation(directory),
        )
    return True


def wait_for_compilation() -> None:
    """Return once no background compilation takes processor time from a benchmark."""
    if directory := get_cache_directory():
        with create_compilation_lock(directory):
            pass


def start_compiler(
    directory: Path, *arguments: str, is_detached: bool = False
) -> subprocess.Popen[bytes]:
    """Start `precompilation` as a process that holds none of this one's streams."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.precompilation", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=directory,
        env=os.environ | {"NUMBA_CACHE_DIR": str(directory.parent.absolute())},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
        | getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        start_new_session=is_detached,
    )


def _start_background_compilation(directory: Path) -> None:
    logger = logging.getLogger("moportfolio")
    logger.warning(
        "Compiling the solver in the background, once; this takes a minute or two. "
        "Until then it runs slowly, and a large problem waits."
    )
    try:
        create_compilation_lock(directory).acquire(blocking=False).lock.release()
        process = start_compiler(directory, is_detached=True)
    except OSError as error:  # Includes filelock's Timeout: another run has started it.
        logger.info("No background compilation was started: %s", error)
    else:
        threading.Thread(target=process.wait, daemon=True).start()  # Reaps the process.
