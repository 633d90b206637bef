"""Run studies, and record their rows with all that is needed to repeat them."""

import hashlib
import platform
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite.binding
from threadpoolctl import threadpool_limits

import moportfolio
from moportfolio import baselines, benchmarks
from moportfolio.benchmarks.harness.study import FIRST_SEED, WEIGHT_COUNT, Row, Settings
from moportfolio.core.workers import get_core_count

Record = dict[str, Any]
PACKAGES = ("moportfolio", "numpy", "scipy", "numba", "pymoo", "highspy", "moocore", "joblib")


@dataclass
class GridMetadata:
    """What the grids of a run add to its record."""

    resumed_jobs: int = 0  # taken from an interrupted run
    failed_jobs: list[Row] = field(default_factory=list)
    workers: list[Row] = field(default_factory=list)  # the hardware of a Dask cluster


_grid_metadata: ContextVar[GridMetadata] = ContextVar("grid_metadata")


def run_studies(
    studies: Mapping[str, Callable[[Settings], Iterable[Row]]], settings: Settings
) -> Record:
    conditions, metadata = describe_conditions(settings), GridMetadata()
    token = _grid_metadata.set(metadata)
    try:
        with threadpool_limits(1):
            rows = [
                {"study": name, **row} for name, study in studies.items() for row in study(settings)
            ]
    finally:
        _grid_metadata.reset(token)
    return {"format": 1, **conditions, **asdict(metadata), "rows": rows}


def get_grid_metadata() -> GridMetadata:
    """Return the metadata of the current run; outside a run, a discarded object."""
    return _grid_metadata.get(GridMetadata())


def describe_conditions(settings: Settings) -> Record:
    return {
        "settings": {
            "seed": settings.seed,
            "first_instance_seed": FIRST_SEED + settings.seed,
            "instances": settings.instances,
            "quick": settings.quick,
            "weights": WEIGHT_COUNT,
            "threads": 1,
            "jobs": settings.jobs,
            "scheduler": settings.scheduler,
            "baseline_seconds": settings.baseline_seconds,
            "policy": str(settings.policy or "shipped"),
            "policy_digest": compute_file_digest(settings.policy) if settings.policy else None,
        },
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in PACKAGES},
            "ortools": version("ortools") if find_spec("ortools") else None,
            "code_digest": compute_code_digest(),
        },
        "hardware": describe_hardware(),
    }


def describe_hardware() -> Row:
    return {
        "processor": llvmlite.binding.get_host_cpu_name(),
        "cores": get_core_count(),
        "system": f"{platform.system()} {platform.machine()}",
    }


@cache
def compute_code_digest() -> str:
    """Distinguishes installations whose source or shipped policies differ."""
    files = {
        file
        for package in (moportfolio, baselines, benchmarks)
        for pattern in ("*.py", "*.safetensors")
        for file in Path(package.__path__[0]).rglob(pattern)
    }
    return hashlib.sha256("".join(sorted(map(compute_file_digest, files))).encode()).hexdigest()[
        :16
    ]


def compute_file_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
