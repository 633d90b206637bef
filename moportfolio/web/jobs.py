"""Runs work in a thread and streams its events. A newer job cancels an older one of its channel."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

from moportfolio.core.deadline import CancellationToken
from moportfolio.core.errors import InputError

type Emit = Callable[[dict[str, Any]], bool]  # returns whether the job is its channel's latest
type Work = Callable[[CancellationToken, Emit], None]


class _Job(NamedTuple):
    sequence: int
    cancellation: CancellationToken


class JobRunner:
    """Tracks the running job of each channel. Call its methods from the event loop only."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}

    def cancel_job(self, channel: str) -> None:
        """Stop the channel's job, which still emits what it has found."""
        if job := self._jobs.get(channel):
            job.cancellation.cancel()

    async def stream_events(self, channel: str, sequence: int, work: Work) -> AsyncIterator[str]:
        """Yield each event of `work` as a line of JSON. A disconnect cancels the work.

        `sequence` orders a channel's requests, which can arrive out of order.
        """
        if channel in self._jobs and self._jobs[channel].sequence > sequence:
            return
        self.cancel_job(channel)
        job = self._jobs[channel] = _Job(sequence, CancellationToken())
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()

        def put_line(line: str | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(lines.put_nowait, line)

        def emit_event(event: dict[str, Any]) -> bool:
            put_line(json.dumps(event, separators=(",", ":"), allow_nan=False) + "\n")
            return self._jobs.get(channel) is job

        def run_work() -> None:
            try:
                work(job.cancellation, emit_event)
            except InputError as error:
                emit_event({"type": "error", "message": error.description})
            except Exception as error:
                logging.getLogger("moportfolio").exception("The job failed.")
                emit_event({"type": "error", "message": f"Internal error: {error!r}"})
            finally:
                put_line(None)

        # A daemon thread lets Ctrl-C end the process during a compilation.
        threading.Thread(target=run_work, daemon=True).start()
        try:
            while (line := await lines.get()) is not None:
                yield line
        finally:
            job.cancellation.cancel()
            if self._jobs.get(channel) is job:
                del self._jobs[channel]
