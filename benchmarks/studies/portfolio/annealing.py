"""The annealer's value after a number of sweeps, from the agent's output and from nothing."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.portfolio.agent import network
from moportfolio.portfolio.agent.construct import load_policy, select_long_horizon_policy
from moportfolio.portfolio.agent.design import BipartiteDesign
from moportfolio.portfolio.agent.graph import ProblemEncoder
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.reduction import presolve_formulation
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.search.annealing import compute_annealed_value

SWEEP_COUNTS = (50, 100, 200, 400, 800)
RUN_COUNT = 3


def run_study(settings: Settings, data: Path | None = None) -> Iterator[Row]:
    """Yield a row for each instance and sweep count. Only the first objective counts."""
    size = 60 if settings.quick else 1000
    instances = {
        f"schedule-{size}": generate(size, seed=settings.get_seeds(1)[0], family="schedule")
    }
    if data:
        instances = {file.stem: read(file) for file in sorted(data.glob("*.json"))}
    for name, instance in instances.items():
        formulation = presolve_formulation(build_formulation(instance))
        problem = formulation.problem
        weights = np.eye(problem.objective_count)[0]
        starts = {"cold": (None, None), "agent": _compute_agent_start(problem, weights)}
        for sweep_count in SWEEP_COUNTS[: 1 if settings.quick else None]:
            row: Row = {"instance": name, "sweeps": sweep_count}
            for label, start in starts.items():
                values, works = zip(
                    *(
                        compute_annealed_value(
                            problem, sweep_count, *start, weights, seed, formulation.terms
                        )
                        for seed in range(settings.seed, settings.seed + RUN_COUNT)
                    ),
                    strict=True,
                )
                value = formulation.to_user_units(np.full(len(weights), fmean(values)))[0]
                row[label] = float(value) if np.isfinite(value) else None
                row[f"{label}_work"] = fmean(works)
            yield row


def _compute_agent_start(problem: Problem, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's multipliers of the limits, with 0 for the rules, and its logits."""
    encoder, policy = ProblemEncoder(problem, use_lp=True), load_policy(None)
    if encoder.extra_step_count:
        policy = select_long_horizon_policy(policy)
    graph, scaled_weights = encoder.build_graph(weights[None])
    output = network.evaluate_network(
        policy.parameters, BipartiteDesign(), graph, network.NUMPY_BACKEND
    )
    multipliers = output.multipliers[0, :, 0] / scaled_weights[0, 0]
    dense = multipliers[: encoder.limit_count] / encoder.limit_units
    sparse = multipliers[len(multipliers) - len(encoder.row_units) :] / encoder.row_units
    logits = output.logits[0, :, 0].astype(float)
    return np.concatenate([dense, np.zeros(problem.rule_count), sparse]), logits


STUDY = Study(run_study, validate_policy=None)
