"""The time that the search stage needs to come within 1%, from the agent and from LP rounding."""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from moportfolio.benchmarks.harness.study import WEIGHT_COUNT, Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio.evaluation.lp_rounding import round_relaxations
from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.agent.construct import (
    Rollouts,
    archive_feasible,
    choose_sample_count,
    construct_solutions,
    load_policy,
)
from moportfolio.portfolio.agent.evaluation import compute_best_sums, compute_quality
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lp.large_neighbourhood import run_until_stalled
from moportfolio.portfolio.formulation.builder import Formulation, build_formulation
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.search.pareto import ParetoLocalSearch
from moportfolio.portfolio.solver.pipeline import solve

CASES = ((30, 1.0, 3), (100, 1.0, 3), (300, 2.0, 2))  # project count, time limit, instance count
QUICK_CASES = ((10, 0.05, 1),)
MAX_GAP = 0.01
type Start = Callable[[], Iterable[Rollouts]]
type Trace = list[tuple[float, np.ndarray]]  # seconds, and the best sum for each weight vector


def trace_search(formulation: Formulation, start: Start, time_limit: float, seed: int) -> Trace:
    """Record the archive after the start and after each wave. The clock stops meanwhile."""
    problem = formulation.problem
    trace: Trace = []
    origin = time.perf_counter()
    deadline = Deadline(time_limit, lambda: time.perf_counter() - origin)
    archive, weights = Archive(problem, deadline), generate_weight_vectors(WEIGHT_COUNT, 2)

    def record_archive() -> None:
        nonlocal origin
        now = deadline.clock()
        points = archive.store.points[archive.get_live_slots()] / problem.column_scales[:2]
        trace.append((now, (points @ weights.T).max(axis=0, initial=-np.inf)))
        origin += deadline.clock() - now

    solutions = archive_feasible(archive, problem, start())
    record_archive()
    with Workers(1, deadline) as workers:
        search = ParetoLocalSearch(formulation, archive, workers, seed)
        search.improve_starts(solutions, weights)
        record_archive()
        run_until_stalled(ExactContext(formulation, archive, workers), search, seed, record_archive)
    record_archive()
    return trace


def compare_starts(instance: Instance, time_limit: float, settings: Settings) -> Row:
    """Return each start's first and last gap, and its time to MAX_GAP, which may be None."""
    policy, formulation = load_policy(settings.policy), build_formulation(instance)
    problem, weights = formulation.problem, generate_weight_vectors(WEIGHT_COUNT, 2)
    starts: dict[str, Start] = {
        "agent": lambda: construct_solutions(instance, problem, weights, policy, Deadline(np.inf)),
        "lp_rounding": lambda: [round_relaxations(problem, weights, choose_sample_count(problem))],
    }
    front = solve(instance, time_limit=2 * time_limit, threads=1)
    for start in starts.values():
        trace_search(formulation, start, 0.01, 0)  # loads the kernels
    traces = {
        name: trace_search(formulation, start, time_limit, settings.seed)
        for name, start in starts.items()
    }
    final_sums = [trace[-1][1] for trace in traces.values()]
    best = np.max([compute_best_sums(problem, weights, front.bits), *final_sums], axis=0)
    row: Row = {"front_proven": front.status == "complete", "limit_seconds": time_limit}
    for name, trace in traces.items():
        gaps = [(seconds, compute_quality([sums], [best]).gap) for seconds, sums in trace]
        row[f"{name}_seconds"] = next((seconds for seconds, gap in gaps if gap <= MAX_GAP), None)
        row[f"{name}_first_gap_percent"] = 100 * gaps[0][1]
        row[f"{name}_last_gap_percent"] = 100 * gaps[-1][1]
    return row


def run_study(settings: Settings) -> Iterator[Row]:
    """Yield a row for each instance with start years."""
    for project_count, time_limit, count in QUICK_CASES if settings.quick else CASES:
        for seed in settings.get_seeds(count):
            instance = generate(project_count, seed=seed, family="start-years")
            row = compare_starts(instance, time_limit, settings)
            yield {"projects": project_count, "seed": seed} | row


STUDY = Study(run_study)
