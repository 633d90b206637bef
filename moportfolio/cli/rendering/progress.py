"""A line on standard error that follows a long solve and is erased when it ends."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

lazy from moportfolio.portfolio.results.front import Progress
lazy from moportfolio.report.text import format_progress

# Most solves end sooner, and the line would only flicker.
INITIAL_DELAY_SECONDS = 0.5
REDRAW_SECONDS = 0.1


@contextmanager
def open_progress_line() -> Iterator[Callable[[Progress], None] | None]:
    """Yield the callback for `solve`, or None when standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return

    live = Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    )
    # Timed from the first report, which leaves out any compiling.
    start_time: float | None = None
    next_draw_seconds = INITIAL_DELAY_SECONDS

    def draw_progress(progress: Progress) -> None:
        nonlocal start_time, next_draw_seconds
        start_time = start_time or time.monotonic()
        elapsed = time.monotonic() - start_time
        if elapsed < next_draw_seconds:
            return
        next_draw_seconds = elapsed + REDRAW_SECONDS
        live.start()
        stage = f"{progress.stage.capitalize()}, {elapsed:.0f} s"
        line = f"{format_progress(progress)} {stage}. Ctrl-C stops and keeps them."
        live.update(Text(line, style="dim"), refresh=True)

    try:
        yield draw_progress
    finally:
        live.stop()
