"""The results of an unfinished grid, cached on disk until the grid ends."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from joblib import Memory

from moportfolio.benchmarks.harness.cores import get_state_directory
from moportfolio.benchmarks.harness.record import compute_file_digest, describe_conditions
from moportfolio.benchmarks.harness.study import Row, Settings


class Checkpoint:
    """Job results by index, in a directory keyed by everything that they depend on."""

    def __init__(self, work: Callable[[Row], Row], jobs: Sequence[Row], settings: Settings) -> None:
        # A job may name a policy or an instance by its absolute path, whose content can change.
        texts = {value for job in jobs for value in job.values() if isinstance(value, str)}
        files = [file for file in map(Path, sorted(texts)) if file.is_absolute() and file.is_file()]
        key = [
            f"{work.__module__}.{work.__qualname__}",
            list(jobs),
            list(map(compute_file_digest, files)),
            describe_conditions(settings),
        ]
        digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
        self._directory = get_state_directory() / digest
        self._cache = Memory(self._directory, verbose=0).cache(_return_result, ignore=["result"])
        self.results: dict[int, Row] = {
            index: result
            for index in range(len(jobs))
            if self._cache.check_call_in_cache(index) and (result := self._cache(index)) is not None
        }

    def add_result(self, index: int, result: Row) -> None:
        self.results[index] = result
        self._cache.call(index, result)

    def delete_files(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


def _return_result(index: int, result: Row | None = None) -> Row | None:
    """Cached by `index` in the scheduling process, since Dask workers may share no disk with it."""
    return result
