"""Compiles the exact stage, which is half of the first run's compilation, on a second core."""

import logging
import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from moportfolio.core.deadline import Deadline
from moportfolio.core.kernels import is_missing_from_cache
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lagrangian.branching import run_branch_and_bound
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.archive import Archive


def create_toy_instance() -> Instance:
    """Return an instance whose solve calls every kernel that a small problem needs."""
    projects = [{"id": str(size), "cost": size, "profit": size**2, "risk": 1} for size in (2, 3, 4)]
    return Instance.from_dict({"budget": 6, "projects": projects})


def needs_compilation() -> bool:
    """Return whether the exact stage has yet to be compiled into the disk cache."""
    return is_missing_from_cache(run_branch_and_bound)


@contextmanager
def compile_in_background(threads: int) -> Iterator[None]:
    """Numba compiles on one thread, so a process fills the cache. A failure costs only time."""
    # In a frozen application, `sys.executable` is that application and not Python.
    if threads < 2 or hasattr(sys, "frozen"):
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        yield
        output, _ = process.communicate()
    if process.returncode:
        logging.getLogger("moportfolio").info("Background compilation failed: %s", output)


def _solve_toy_exactly() -> None:
    formulation = build_formulation(create_toy_instance())
    with Workers(1, Deadline(math.inf)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        ExactSolver(ExactContext(formulation, archive, workers), None).close_region()


if __name__ == "__main__":
    _solve_toy_exactly()
