"""Run a study's jobs through joblib, on local processes or a Dask cluster, and resume them.

    def measure_job(job: Row) -> Row: ...      # a top-level function; both rows are plain JSON
    done, failed = run_grid(measure_job, jobs, settings)

Each row of `done` is a job merged with its result, in the jobs' order. Each of `failed` is a job
with an "error", which the run's record lists too. A job has a core to itself and one thread.
Jobs that call the solver other than by `methods.run_method` start with `methods.warm_up()`.
"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import NamedTuple

from joblib import Parallel, cpu_count, delayed, parallel_config
lazy from distributed import Client, KilledWorker

from moportfolio.benchmarks.harness.checkpoints import Checkpoint
from moportfolio.benchmarks.harness.cores import acquire_cpu_core
from moportfolio.benchmarks.harness.record import (
    compute_code_digest,
    describe_hardware,
    get_grid_metadata,
)
from moportfolio.benchmarks.harness.study import Row, Settings
from moportfolio.core import extras
from moportfolio.core.errors import InputError, quote_text

CONNECT_TIMEOUT_SECONDS = 10
Work = Callable[[Row], Row]


class GridResult(NamedTuple):
    done: list[Row]
    failed: list[Row]


class _Backend(NamedTuple):
    worker_count: int
    crash_error: type[Exception]  # raised when a job kills its worker


def run_grid(work: Work, jobs: Sequence[Row], settings: Settings) -> GridResult:
    """Run the jobs that an interrupted run of the same grid has not already done."""
    logger = logging.getLogger("moportfolio")
    with _open_backend(settings) as backend:
        checkpoint = Checkpoint(work, jobs, settings)
        if checkpoint.results:
            get_grid_metadata().resumed_jobs += len(checkpoint.results)
            logger.warning(
                "Resuming an interrupted run: %d of %d jobs are done.",
                len(checkpoint.results),
                len(jobs),
            )
        errors: dict[int, str] = {}

        def list_pending() -> list[int]:
            return sorted(set(range(len(jobs))) - checkpoint.results.keys() - errors.keys())

        def run_jobs(indices: list[int]) -> bool:
            """Return False if a worker process died."""
            calls = (delayed(_run_job)(work, index, jobs[index]) for index in indices)
            parallel = Parallel(backend.worker_count, return_as="generator_unordered", batch_size=1)
            try:
                for index, result, error in parallel(calls):
                    if error is None:
                        checkpoint.add_result(index, json.loads(result))
                    else:
                        errors[index] = error
            except backend.crash_error:
                return False
            return True

        # A crash does not say which job caused it, so the first unfinished one is tried alone.
        while (pending := list_pending()) and not run_jobs(pending):
            if not run_jobs(oldest := list_pending()[:1]):
                errors[oldest[0]] = "The worker's process died."
    checkpoint.delete_files()

    failed = [jobs[index] | {"error": error} for index, error in sorted(errors.items())]
    get_grid_metadata().failed_jobs += failed
    for job in failed:
        logger.warning("A job failed: %s", json.dumps(job))
    done = [jobs[index] | result for index, result in sorted(checkpoint.results.items())]
    return GridResult(done, failed)


def _run_job(work: Work, index: int, job: Row) -> tuple[int, str, str | None]:
    """The job's index, and its result as JSON or else an error."""
    try:
        with acquire_cpu_core():
            return index, json.dumps(work(job), allow_nan=False), None
    except Exception as error:
        return index, "", f"{type(error).__name__}: {error}"


@contextmanager
def _open_backend(settings: Settings) -> Iterator[_Backend]:
    if settings.scheduler is None:
        with parallel_config("loky", inner_max_num_threads=1):
            yield _Backend(min(settings.jobs or cpu_count(), cpu_count()), BrokenExecutor)
        return

    extras.require_module("distributed", "--scheduler")

    try:
        client = Client(settings.scheduler, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {quote_text(settings.scheduler)}: cannot reach a Dask scheduler "
            f"({error}). "
            "Give the address of a running one, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"--scheduler {quote_text(settings.scheduler)}: the cluster has no workers. "
                "Start some with `dask worker ADDRESS`."
            ) from error
        if set(client.run(compute_code_digest).values()) != {compute_code_digest()}:
            raise InputError(
                f"--scheduler {quote_text(settings.scheduler)}: a worker has another version of "
                "moportfolio. Install this one on every worker, and restart them."
            )
        get_grid_metadata().workers = list(client.run(describe_hardware).values())
        with parallel_config("dask", client=client):
            yield _Backend(-1, KilledWorker)
