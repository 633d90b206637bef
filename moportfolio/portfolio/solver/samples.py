"""Small runs that together call every kernel that a solve can need. A test checks that they do."""

import math
from collections.abc import Callable
from functools import partial
from itertools import count

from moportfolio.core.deadline import Deadline
from moportfolio.core.options import SolveOptions
from moportfolio.core.workers import Workers
from moportfolio.portfolio.agent.construct import load_policy
from moportfolio.portfolio.exact.candidates import get_archived_portfolios
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.reduction import reduce_formulation
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.solver.annealing_rounds import AnnealingRounds
from moportfolio.portfolio.solver.pipeline import run_stages
from moportfolio.portfolio.solver.starts import archive_fallback_plans


def _solve_generated(
    family: str, project_count: int, max_clock_readings: float = math.inf
) -> Front:
    """Solve under a deadline that counts readings, so that every machine calls the same kernels."""
    deadline = Deadline(max_clock_readings, count().__next__)
    instance = generate(project_count, family=family, seed=0)
    return run_stages(instance, SolveOptions(weights=3), load_policy(None), deadline)


def _anneal_presolved() -> None:
    """A solve presolves and anneals only instances that are too large for a sample."""
    formulation = reduce_formulation(build_formulation(generate(12, family="schedule", seed=0)))
    with Workers(1, Deadline(math.inf)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        archive_fallback_plans(formulation, archive)
        AnnealingRounds(ExactContext(formulation, archive, workers), 0).run_round()
    get_archived_portfolios(formulation, archive)


# The first runs have the kernels that are needed most and take longest to compile.
SAMPLE_RUNS: tuple[Callable[[], object], ...] = (
    partial(_solve_generated, "published", 12),
    partial(_solve_generated, "scenarios", 6),
    partial(_solve_generated, "published", 12, 0),  # Only a solve that times out measures its gap.
    _anneal_presolved,
    lambda: _solve_generated("funds", 8)[0].funding,
    partial(_solve_generated, "facility-location", 4),
)
