"""The clock of time limits and stage timings, which stands still while a kernel compiles."""

import time


class SolverClock:
    """Numba compiles under one global lock, so at most one thread pauses the clock at a time."""

    def __init__(self) -> None:
        self._depth = 0
        self._state: tuple[float, float | None] = 0.0, None  # seconds paused, reading if paused

    def read_seconds(self) -> float:
        """Return the seconds since an arbitrary start, without pauses."""
        paused_seconds, reading = self._state
        return time.perf_counter() - paused_seconds if reading is None else reading

    def begin_pause(self) -> None:
        """Stop the clock; calls may nest."""
        self._depth += 1
        self._state = 0.0, self.read_seconds()

    def end_pause(self) -> None:
        """Undo one `begin_pause`."""
        self._depth -= 1
        if self._depth == 0:
            self._state = time.perf_counter() - self.read_seconds(), None


CLOCK = SolverClock()
