"""Plans with many constraints: time to a proven front beside the baselines, and gaps by size."""

from collections.abc import Iterator, Sequence
from itertools import count

from moportfolio.baselines.portfolio.exact import VerifiedMilp
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.baselines.portfolio.nsga2 import GENERATIONS, run_nsga2
from moportfolio.benchmarks.harness.study import (
    Row,
    Settings,
    Study,
    compute_verified_gains,
    time_call,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison import (
    compare_with_baselines,
    measure_gap,
    summarize_group,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison_table import print_comparison
from moportfolio.benchmarks.studies.portfolio.evaluation.metrics import BestKnown
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.portfolio.model.constrained_generator import CONSTRAINED_FAMILIES
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front

# Beyond 40 projects with start years no method finishes, so those sizes are among GAP_CASES.
SIZES = dict.fromkeys(CONSTRAINED_FAMILIES, (25, 50, 100)) | {"start-years": (25, 30, 40)}
GAP_CASES = (  # family, project count, tolerance
    *(("start-years", size, 0) for size in (100, 300, 1000)),
    *((family, 100, 0.01) for family in CONSTRAINED_FAMILIES),
    *((family, 1000, 0.005) for family in CONSTRAINED_FAMILIES if family != "start-years"),
)
QUICK_SIZE = 8
QUICK_GAP_CASES = (("start-years", 12, 0.05),)
SEED_STRIDE = 10_000  # between cases, so that no two share their projects


def run_study(settings: Settings, sizes: Sequence[int] = ()) -> Iterator[Row]:
    """Yield a row for each instance, their summary, NSGA-II's rows and then the gaps.

    With `sizes`, every family is compared at those sizes and the gaps are omitted.
    """
    offsets = count(0, SEED_STRIDE)
    rows, nsga2_rows = [], []
    for family in CONSTRAINED_FAMILIES:
        family_sizes = sizes or ((QUICK_SIZE,) if settings.quick else SIZES[family])
        for size, offset in zip(family_sizes, offsets, strict=False):
            for instance in generate_feasible(family, size, settings.get_seeds(1), offset):
                row, front = compare_with_baselines(f"{family}-{size}", instance, settings)
                rows.append(row | {"projects": size, "name": instance.name})
                yield rows[-1]
        if settings.baseline_seconds:
            nsga2_rows.append(_compare_with_nsga2(rows[-1], front, settings))
    yield from summarize_group("all families", rows)
    yield from nsga2_rows
    if sizes:
        return
    for family, size, tolerance in QUICK_GAP_CASES if settings.quick else GAP_CASES:
        for instance in generate_feasible(family, size, settings.get_seeds(1), next(offsets)):
            yield {"name": instance.name} | measure_gap(instance, settings, tolerance)


def generate_feasible(family: str, size: int, seeds: list[int], offset: int) -> Iterator[Instance]:
    """Yield an instance for each seed plus `offset`, skipping those proven infeasible."""
    candidates = count(seeds[0] + offset)
    for _ in seeds:
        for seed in candidates:
            instance = generate(size, seed=seed, family=family)
            result = VerifiedMilp(instance, HighsSolver, DEFAULT_TIME_LIMIT).solve_subproblem(
                [0, 0], {}
            )
            if result.selection is not None or not result.is_proven:
                yield instance
                break


def _compare_with_nsga2(row: Row, front: Front, settings: Settings) -> Row:
    instance, generations = front.instance, 2 if settings.quick else GENERATIONS
    run_nsga2(instance, generations=1)  # loads pymoo's compiled parts
    seconds, evolution = time_call(
        lambda: run_nsga2(
            instance, settings.seed, generations=generations, time_limit=settings.baseline_seconds
        )
    )
    gains = evolution.front.gains
    best = BestKnown([compute_verified_gains(instance, front.selections), gains])
    return {
        "nsga2_on": row["instance"],
        "generations": len(evolution.trace),
        "seconds": seconds,
        "our_seconds": row["seconds"],
        "hypervolume_percent": 100 * best.compute_hypervolume_share(gains),
        "points_found_percent": 100 * best.compute_point_share(gains),
    }


STUDY = Study(run_study, print_table=print_comparison)
