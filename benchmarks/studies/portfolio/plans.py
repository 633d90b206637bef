"""Multi-year plans: gap and time by size, beside the same plan written with `at_most_one`."""

from collections.abc import Iterator

import moocore

from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison import (
    compare_with_baselines,
    time_solve,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison_table import print_comparison
from moportfolio.benchmarks.studies.portfolio.evaluation.timing import Case, measure_solve
from moportfolio.core.status import Status
from moportfolio.portfolio.model.generator import PLAN_FAMILIES, generate

PROOF_SIZE = 30
PROOF_INSTANCE_COUNT = 3
GAP_CASES = (  # project count, period count, tolerance
    (100, 5, 0),
    (500, 5, 0),
    (2000, 10, 0),
    (100, 5, 0.01),
    (500, 5, 0.01),
)
QUICK_SIZE = 15
QUICK_GAP_CASES = ((15, 6, 0.05),)


def run_study(settings: Settings) -> Iterator[Row]:
    """Yield the baselines on the expanded form, both forms' proofs, and then both forms' gaps."""
    size, form_rows = QUICK_SIZE if settings.quick else PROOF_SIZE, []
    for seed in settings.get_seeds(PROOF_INSTANCE_COUNT):
        native, expanded = (generate(size, seed=seed, family=family) for family in PLAN_FAMILIES)
        row, expanded_front = compare_with_baselines(str(expanded.name), expanded, settings)
        yield row | {"projects": size}
        seconds, front = time_solve(native, settings)
        difference = None
        if front.status == expanded_front.status == Status.COMPLETE:
            # The expanded form rounds each discounted amount to two decimals.
            pair = [front.values, expanded_front.values]
            difference = max(
                moocore.epsilon_additive(first, second, maximise=True)
                for first, second in (pair, pair[::-1])
            )
        form_rows.append(
            {
                "plan": native.name,
                "status": front.status.value,
                "points": len(front),
                "relative_gap": front.relative_gap,
                "seconds": seconds,
                "expanded_seconds": row["seconds"],
                "front_difference": difference,
            }
        )
    yield from form_rows

    for size, period_count, tolerance in QUICK_GAP_CASES if settings.quick else GAP_CASES:
        for seed in settings.get_seeds(1):
            native_row, expanded_row = (
                measure_solve(case.build_instance(seed), case, settings)
                for family in PLAN_FAMILIES
                for case in [Case(family, size, {"periods": period_count}, tolerance=tolerance)]
            )
            yield {
                "projects": size,
                "periods": period_count,
                "seed": seed,
                **native_row,
                "expanded_relative_gap": expanded_row["relative_gap"],
                "expanded_seconds": expanded_row["seconds"],
            }


STUDY = Study(run_study, print_table=print_comparison)
