"""Runs kernels in parallel under a deadline."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Self

from moportfolio.core.deadline import Deadline

_POLL_SECONDS = 0.02
_MIN_PARALLEL_SECONDS = 2e-4


def get_core_count() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


class Workers:
    """A thread pool that starts only when jobs are long enough to outweigh its overhead."""

    def __init__(self, threads: int, deadline: Deadline) -> None:
        self.deadline = deadline
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads)

    def run_jobs[Job, Result](
        self,
        run_job: Callable[[Job], Result],
        jobs: Sequence[Job],
        seconds_per_job: float,
        on_result: Callable[[Job, Result], None] = lambda job, result: None,
    ) -> None:
        """Run the jobs that start before the deadline, and call `on_result` in the order of `jobs`.

        `seconds_per_job` is a rough estimate, which decides whether threads are used.
        """
        worker_count = min(self.threads, len(jobs))
        if seconds_per_job < (_POLL_SECONDS if worker_count <= 1 else _MIN_PARALLEL_SECONDS):
            for job in jobs:
                if not self.deadline.is_expired():
                    on_result(job, run_job(job))
            return
        queue, delivered_count = deque(enumerate(jobs)), 0
        results: dict[int, Result] = {}
        queue_lock, delivery_lock = threading.Lock(), threading.Lock()

        def deliver_results(blocking: bool) -> None:
            nonlocal delivered_count
            if delivery_lock.acquire(blocking):
                try:
                    while delivered_count in results:
                        on_result(jobs[delivered_count], results.pop(delivered_count))
                        delivered_count += 1
                finally:
                    delivery_lock.release()

        def run_worker() -> None:
            while not self.deadline.signal[0]:
                with queue_lock:
                    if not queue:
                        break
                    job_index, job = queue.popleft()
                results[job_index] = run_job(job)
                # Delivering here overlaps with the jobs of other workers, on no extra core.
                deliver_results(blocking=len(results) > 4 * worker_count)
            deliver_results(blocking=True)

        # The calling thread runs no long kernel, so that it can check the clock and Ctrl-C.
        futures = [self._pool.submit(run_worker) for _ in range(worker_count)]
        while wait(futures, _POLL_SECONDS).not_done:
            self.deadline.is_expired()
        for future in futures:
            future.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        if exception_type is not None:  # Only then can a kernel still be running.
            self.deadline.signal[0] = 1
        self._pool.shutdown(cancel_futures=True)
