"""The stopping rule that all stages share: a time limit, or cancellation."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from moportfolio.core.clock import CLOCK


class CancellationToken:
    """Ends a solve early, with the solutions found so far. Any thread may call `cancel`."""

    is_cancelled = False

    def cancel(self) -> None:
        """Request the stop."""
        self.is_cancelled = True


class Deadline:
    """Expires `seconds` from now by `clock`, or when `cancellation` is cancelled.

    Tests pass a counter as `clock`.
    """

    def __init__(
        self,
        seconds: float,
        clock: Callable[[], float] = CLOCK.read_seconds,
        cancellation: CancellationToken | None = None,
    ) -> None:
        self.clock = clock
        self.end = clock() + seconds
        self.cancellation = cancellation or CancellationToken()
        self.reserve = 0.0  # seconds kept back to verify and return the solutions
        self.estimate_reserve: Callable[[], float] = float  # the part that grows with the result
        self.signal = np.zeros(1, np.int64)  # the stop flag that running kernels poll

    @property
    def interrupted(self) -> bool:
        """Whether the token was cancelled, by its owner or by Ctrl-C."""
        return self.cancellation.is_cancelled

    def get_remaining_seconds(self) -> float:
        """Return the seconds left for work."""
        if self.signal[0] or self.cancellation.is_cancelled:
            return 0.0
        return max(0.0, self.end - self.reserve - self.estimate_reserve() - self.clock())

    def is_expired(self) -> bool:
        """Return whether to stop. Once true it stays true, and `signal` is set."""
        if self.get_remaining_seconds() > 0:
            return False
        self.signal[0] = 1
        return True

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        """Exclude a block, such as the import of a library, from the time limit."""
        start = self.clock()
        yield
        self.end += self.clock() - start

    @contextmanager
    def catch_interrupt(self) -> Iterator[None]:
        """Make the first Ctrl-C cancel the token. A second one raises KeyboardInterrupt."""
        if (
            threading.current_thread() is not threading.main_thread()
            or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            yield
            return

        def handle_interrupt(*_: object) -> None:
            self.cancellation.cancel()
            self.signal[0] = 1
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, handle_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def create_partial_deadline(deadline: Deadline, share: float) -> Deadline:
    """Return a deadline that expires after `share` of the remaining time, or with `deadline`."""
    partial = Deadline(
        deadline.get_remaining_seconds() * share, deadline.clock, deadline.cancellation
    )
    partial.clock = lambda: np.inf if deadline.signal[0] else deadline.clock()
    return partial
