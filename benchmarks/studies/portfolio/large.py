"""Large and sparse plans: generated ones, and public ones beside their published figures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio import suite
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison import (
    get_best_total,
    time_solve,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison_table import print_comparison
from moportfolio.benchmarks.studies.portfolio.evaluation.reference import read_published_figures
from moportfolio.benchmarks.studies.portfolio.evaluation.timing import Case, Table, run_table
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.schema.document import Document

QUICK_SIZE = 6
PASS_TIME_LIMITS = (1, 2, 3, 5, 10)


def _compute_greedy_benefit(document: Document) -> float:
    """Fund a "yearly-tails" plan by benefit per high cost, each at the first start that fits."""
    periods = document["periods"]
    remaining, total = np.full(len(periods), document["limits"][0]["max"]), 0
    for project in sorted(
        document["projects"], key=lambda entry: -entry["benefit"] / sum(entry["cost"]["high"])
    ):
        costs = project["cost"]["high"]
        for start in map(periods.index, project["starts"]):
            if ((window := remaining[start : start + len(costs)]) >= costs).all():
                window -= costs
                total += project["benefit"]
                break
    return total


def _remove_risk(document: Document) -> None:
    del document["objectives"]["risk"]


TABLE = Table(
    [Case("facility-location", 30)],
    [
        Case("schedule", 1000, measures_threads=True),
        Case("schedule", 2000, measures_memory=True),
        Case("schedule", 5000, time_limit=30, measures_memory=True),
        Case(
            "yearly-tails",
            100,
            label="yearly-tails, benefit only",
            edit=_remove_risk,
            compute_greedy_total=_compute_greedy_benefit,
        ),
        Case("yearly-tails", 500, compute_greedy_total=_compute_greedy_benefit),
        Case("wards", 2000, measures_memory=True),
        Case("published", 1000, measures_threads=True),
        Case("yearly-budgets", 150, measures_threads=True),
        Case("start-years", 40, measures_threads=True),
    ],
)


def run_study(settings: Settings, data: Path | None = None) -> Iterator[Row]:
    """Yield the generated cases or, with `data`, the instances in that directory instead."""
    if data is None:
        yield from run_table(TABLE.shrink(QUICK_SIZE) if settings.quick else TABLE, settings)
        return
    files = suite.list_instance_files(data)
    published = {file: read_published_figures(file) for file in files}
    rows = list(suite.run_study(settings, data))
    yield from rows
    for file, row in zip(files, rows, strict=False):
        if (figures := published[file]) and "error" not in row:
            best, seconds = figures
            yield {
                "published_on": row["instance"],
                "best": row["best"],
                "published_best": best,
                "seconds_to_reach": _measure_time_to_reach(file, best, settings),
                "published_seconds": seconds,
            }


def _measure_time_to_reach(file: Path, target: float, settings: Settings) -> float | None:
    """Return the time of the first of PASS_TIME_LIMITS whose first objective reaches `target`."""
    instance = read(file)
    sign = 1 if next(iter(instance.objectives.values())) == "max" else -1
    for time_limit in PASS_TIME_LIMITS:
        seconds, front = time_solve(instance, settings, time_limit)
        if (best := get_best_total(front)) is not None and sign * best >= sign * target:
            return seconds
    return None


STUDY = Study(run_study, print_table=print_comparison)
