"""Small runs that together call every kernel that a solve can need. A test checks that they do."""

import math
from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.options import SolveOptions
from moportfolio.portfolio.agent.construct import load_policy
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.search.greedy import GreedyBuilder
from moportfolio.portfolio.solver.pipeline import run_stages


def _solve_generated(family: str, project_count: int, max_clock_readings: float = math.inf) -> None:
    """Solve under a deadline that counts readings, so that every machine calls the same kernels."""
    deadline = Deadline(max_clock_readings, count().__next__)
    instance = generate(project_count, family=family, seed=0)
    run_stages(instance, SolveOptions(weights=3), load_policy(None), deadline)


def _start_greedy_builder() -> None:
    problem = build_problem(generate(8, seed=0))
    GreedyBuilder(problem, np.ones(problem.objective_count))


# The first runs have the largest kernels.
SAMPLE_RUNS: tuple[Callable[[], None], ...] = (
    partial(_solve_generated, "published", 12),
    partial(_solve_generated, "scenarios", 6),
    partial(_solve_generated, "start-years", 8),
    partial(_solve_generated, "published", 12, 0),  # Only a solve that times out measures its gap.
    _start_greedy_builder,
)
