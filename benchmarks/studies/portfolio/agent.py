"""The agent's gap to the optimum of each weighted sum, beside LP rounding and its own ablations."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from scipy.stats import t as student_t

from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.study import WEIGHT_COUNT, Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio.evaluation.lp_rounding import round_relaxations
from moportfolio.benchmarks.studies.portfolio.evaluation.methods import warm_up_solver
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.core.deadline import Deadline
from moportfolio.core.status import Status
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent.construct import (
    choose_sample_count,
    construct_solutions,
    load_policy,
)
from moportfolio.portfolio.agent.design import BipartiteDesign
from moportfolio.portfolio.agent.evaluation import (
    compute_best_sums,
    compute_quality,
    compute_weighted_sums,
)
from moportfolio.portfolio.agent.network import create_parameters
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.relaxation.root import solve_relaxations
from moportfolio.portfolio.solver.pipeline import solve


class Case(NamedTuple):
    options: dict[str, Any]  # of `generate`
    instance_count: int


def _create_case(family: str, project_count: int, instance_count: int, **flags: bool) -> Case:
    return Case({"family": family, "projects": project_count, **flags}, instance_count)


CASES = {
    "yearly budgets, 100": _create_case("yearly-budgets", 100, 5),
    "regions, 100": _create_case("regions", 100, 5),
    "staff limits, 100": _create_case("staff-limits", 100, 5),
    "start years, 30": _create_case("start-years", 30, 5),
    "start years, 100": _create_case("start-years", 100, 5),
    "floors and prerequisites, 100": _create_case(
        "start-years", 100, 5, floors=True, prerequisites=True
    ),
    "multi-year plans, 100": _create_case("multi-year", 100, 5),
    "yearly budgets, 1,000": _create_case("yearly-budgets", 1000, 2),
    "start years, 500": _create_case("start-years", 500, 2),
    "start years, 1,000": _create_case("start-years", 1000, 2),
    "published, 50": _create_case("published", 50, 10),
    "published, 200": _create_case("published", 200, 5),
    "synergies, 50": _create_case("published", 50, 20, synergy=True),
    "synergies, 200": _create_case("published", 200, 5, synergy=True),
}
QUICK_CASES = {
    "start years, 6": _create_case("start-years", 6, 1),
    "synergies, 15": _create_case("published", 15, 1, synergy=True),
}
ABLATION_PRESETS = ("default", "no-convolution", "no-lp")
REFERENCE_TIME_LIMIT = 2.0


def run_study(settings: Settings) -> Iterator[Row]:
    """Yield a row for each case and method."""
    jobs = [
        {
            "case": name,
            "options": case.options | {"seed": seed},
            "policy": settings.policy and str(settings.policy.absolute()),
        }
        for name, case in (QUICK_CASES if settings.quick else CASES).items()
        for seed in settings.get_seeds(case.instance_count)
    ]
    results, failures = run_grid(measure_instance, jobs, settings)
    for _, group in groupby(results, itemgetter("case")):
        yield from summarise_case(list(group))
    yield from failures


def measure_instance(job: Row) -> Row:
    """Return each method's gap and feasible share, for each of its training seeds."""
    warm_up_solver()
    instance = generate(**job["options"])
    problem = build_problem(instance)
    weights, sample_count = generate_weight_vectors(WEIGHT_COUNT, 2), choose_sample_count(problem)

    def evaluate_policy(policy: Policy, count: int = sample_count) -> np.ndarray:
        batches = construct_solutions(instance, problem, weights, policy, Deadline(np.inf), count)
        return compute_weighted_sums(problem, weights, batches)

    def evaluate_rounding(count: int) -> np.ndarray:
        return compute_weighted_sums(problem, weights, [round_relaxations(problem, weights, count)])

    policy, design = load_policy(job["policy"]), BipartiteDesign()
    values = {
        "agent": [evaluate_policy(policy)],
        "agent, one sample": [evaluate_policy(policy, 1)],
        "LP rounding": [evaluate_rounding(sample_count)],
        "LP rounding, one sample": [evaluate_rounding(1)],
        "untrained": [evaluate_policy(Policy(create_parameters(design, 0), asdict(design)))],
    }
    for preset in (*ABLATION_PRESETS, "look-ahead"):
        if paths := find_study_policies(preset).values():
            values[preset] = [evaluate_policy(load_policy(path)) for path in paths]
    front = solve(instance, time_limit=REFERENCE_TIME_LIMIT, threads=1)
    if front.interrupted:
        raise KeyboardInterrupt
    best = np.vstack([compute_best_sums(problem, weights, front.bits), *values.values()]).max(
        axis=0
    )
    is_proven = front.status in (Status.COMPLETE, Status.INFEASIBLE)
    bounds = best if is_proven else solve_relaxations(problem, weights).bounds
    return {
        "sample_count": sample_count,
        "is_infeasible": front.status == Status.INFEASIBLE,
        "is_proven": is_proven,
        "reference_gap": _to_json(compute_quality([best], [bounds]).gap),
        "qualities": {
            method: [list(map(_to_json, compute_quality([run], [best]))) for run in runs]
            for method, runs in values.items()
        },
    }


def _to_json(share: float) -> float | None:
    return None if np.isnan(share) else 100 * share


def summarise_case(results: list[Row]) -> Iterator[Row]:
    """Average over the feasible instances. Intervals are Student's, over training seeds."""
    results = [result for result in results if not result["is_infeasible"]]
    for method in results[0]["qualities"] if results else ():
        # (instances, training seeds); an instance without a feasible solution has no gap.
        gaps, shares = np.array([result["qualities"][method] for result in results], float).T
        seed_gaps = np.ma.masked_invalid(gaps).mean(axis=1).compressed()
        half_width = None
        if len(seed_gaps) > 1:
            standard_error = seed_gaps.std(ddof=1) / len(seed_gaps) ** 0.5
            half_width = float(student_t.ppf(0.975, len(seed_gaps) - 1) * standard_error)
        yield {
            "case": results[0]["case"],
            "method": method,
            "gap_percent": fmean(seed_gaps) if len(seed_gaps) else None,
            "gap_half_width": half_width,
            "feasible_percent": float(shares.mean()),
            "training_seed_count": len(gaps),
            "instances": len(results),
            "sample_count": results[0]["sample_count"],
            "optima_proven": all(result["is_proven"] for result in results),
            "reference_gap_percent": fmean(result["reference_gap"] or 0 for result in results),
        }


def print_table(rows: list[Row], console: Console) -> None:
    """Print one line for each case and one column for each method."""
    rows = [row for row in rows if "error" not in row]
    table = Table("case", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for heading in (*dict.fromkeys(row["method"] for row in rows), "best known to LP bound"):
        table.add_column(heading, justify="right", overflow="fold")
    for case, group in groupby(rows, itemgetter("case")):
        members = list(group)
        reference_gap = f"{members[0]['reference_gap_percent']:.2f}"
        is_proven = members[0]["optima_proven"]
        table.add_row(case, *map(_format_gap, members), "proven" if is_proven else reference_gap)
    console.print(table)
    console.print(
        "Mean gap to the best known weighted sum, in percent. In parentheses: the feasible share "
        "of weight vectors. ±: 95% interval over training seeds."
    )


def _format_gap(row: Row) -> str:
    text = "-" if row["gap_percent"] is None else f"{row['gap_percent']:.2f}"
    if row["gap_half_width"] is not None:
        text += f" ±{row['gap_half_width']:.2f}"
    return text + (f" ({row['feasible_percent']:.0f}%)" if row["feasible_percent"] < 100 else "")


STUDY = Study(run_study, print_table, is_distributed=True)
