"""The entry point of the command line."""

import atexit
import gc
import os
import sys

lazy from moportfolio.cli.application import run_application

INTERRUPTED_EXIT_CODE = 130


def main() -> None:
    """Run the command in `sys.argv`."""
    sys.unraisablehook = _exit_on_interrupt
    # Imports make many long-lived objects. Scanning them for cycles, as they load and again at
    # exit, would take a quarter of a small solve's whole time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # The lazy import resolves inside the handler, so Ctrl-C during start-up prints no traceback.
    try:
        run_application()
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED_EXIT_CODE) from None


def _exit_on_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Exit on a KeyboardInterrupt in a callback of importlib or LLVM, which Python discards."""
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(INTERRUPTED_EXIT_CODE)
    sys.__unraisablehook__(unraisable)
