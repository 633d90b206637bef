"""The clock of time limits and stage timings, which stops while a kernel is not yet compiled."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class SolverClock:
    """Pauses may nest, and may overlap between threads."""

    def __init__(self) -> None:
        self._depth, self._lock = 0, threading.Lock()
        self._state: tuple[float, float | None] = 0.0, None  # seconds paused, reading if paused

    def read_seconds(self) -> float:
        """Return the seconds since an arbitrary start, without pauses."""
        paused_seconds, reading = self._state
        return time.perf_counter() - paused_seconds if reading is None else reading

    def begin_pause(self) -> None:
        """Stop the clock."""
        with self._lock:
            self._depth += 1
            self._state = 0.0, self.read_seconds()

    def end_pause(self) -> None:
        """Undo one `begin_pause`."""
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._state = time.perf_counter() - self.read_seconds(), None

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Stop the clock for a block."""
        self.begin_pause()
        try:
            yield
        finally:
            self.end_pause()


CLOCK = SolverClock()
