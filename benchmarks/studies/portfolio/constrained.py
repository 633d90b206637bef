"""Plans with many constraints: time to a proven front beside the baselines, and gaps by size."""

from collections.abc import Iterator, Sequence
from itertools import count

from moportfolio.baselines.portfolio.nsga2 import GENERATIONS, run_nsga2
from moportfolio.benchmarks.harness.study import (
    Row,
    Settings,
    Study,
    compute_verified_gains,
    time_call,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison_table import print_comparison
from moportfolio.benchmarks.studies.portfolio.evaluation.metrics import BestKnown
from moportfolio.benchmarks.studies.portfolio.evaluation.timing import Case, Table, run_table
from moportfolio.portfolio.model.constrained_generator import CONSTRAINED_FAMILIES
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
    """With `sizes`, every family is compared at those sizes and the gaps are omitted."""
    offsets = count(0, SEED_STRIDE)

    def create_case(family: str, size: int, tolerance: float = 0) -> Case:
        return Case(
            family,
            size,
            seed_offset=next(offsets),
            skips_infeasible=True,
            groups=["all families"],
            tolerance=tolerance,
        )

    def get_sizes(family: str) -> Sequence[int]:
        return sizes or ((QUICK_SIZE,) if settings.quick else SIZES[family])

    def compare_largest(case: Case, row: Row, front: Front) -> Iterator[Row]:
        if settings.baseline_seconds and case.size == get_sizes(case.family)[-1]:
            yield _compare_with_nsga2(row, front, settings)

    gap_cases = () if sizes else QUICK_GAP_CASES if settings.quick else GAP_CASES
    table = Table(
        [create_case(family, size) for family in SIZES for size in get_sizes(family)],
        [create_case(*case) for case in gap_cases],
    )
    return run_table(table, settings, compare_largest)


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
