"""The runner of the timing studies. A study is a table of cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from moportfolio.baselines.portfolio.exact import VerifiedMilp
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.benchmarks.harness.command import MOPORTFOLIO_COMMAND, measure_command
from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison import (
    compare_with_baselines,
    get_best_total,
    summarize_group,
    time_solve,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison_table import print_comparison
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.core.status import Status
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.writers.output import write_instance

QUICK_TIME_LIMIT = 1
_QUICK_OPTIONS = {"scenarios": 20, "demand_points": 100}


@dataclass(frozen=True)
class Case:
    """Generated instances, and what to measure on them."""

    family: str
    size: int
    options: Mapping[str, Any] = field(default_factory=dict)  # further arguments of `generate`
    label: str = ""  # by default the family and its options
    edit: Callable[[Document], None] | None = None
    instance_count: int = 1
    seed_offset: int = 0
    skips_infeasible: bool = False
    groups: Sequence[str] = ()  # the summaries in which its speed-up counts
    tolerance: float = 0
    time_limit: float = DEFAULT_TIME_LIMIT
    measures_threads: bool = False
    measures_memory: bool = False
    compute_greedy_total: Callable[[Document], float] | None = None

    @property
    def name(self) -> str:
        options = "".join(f" {key[0]}={value}" for key, value in self.options.items())
        return f"{self.label}-{self.size}" if self.label else f"{self.family}-{self.size}{options}"

    def shrink(self, size: int) -> Case:
        options = {key: _QUICK_OPTIONS.get(key, value) for key, value in self.options.items()}
        return replace(self, size=size, options=options, time_limit=QUICK_TIME_LIMIT)

    def build_instance(self, seed: int) -> Instance:
        instance = generate(self.size, seed=seed, family=self.family, **self.options)
        if self.edit is None:
            return instance
        self.edit(document := instance.to_dict())
        return Instance.from_dict(document)

    def iterate_instances(self, settings: Settings) -> Iterator[Instance]:
        seeds = settings.get_seeds(self.instance_count)
        instances: Iterator[Instance] = map(self.build_instance, count(seeds[0] + self.seed_offset))
        if self.skips_infeasible:
            instances = filter(_may_be_feasible, instances)
        return islice(instances, len(seeds))


@dataclass(frozen=True)
class Table:
    """The cases that are compared with epsilon-constraint, and those that are only solved."""

    compared: Sequence[Case] = ()
    solved: Sequence[Case] = ()

    def shrink(self, size: int) -> Table:
        """Return the first case of each family and label at `size`, for --quick."""

        def shrink_cases(cases: Sequence[Case]) -> list[Case]:
            first: dict[tuple[str, str], Case] = {}
            for case in cases:
                first.setdefault((case.family, case.label), case)
            return [case.shrink(size) for case in first.values()]

        return Table(shrink_cases(self.compared), shrink_cases(self.solved))


type FrontHook = Callable[[Case, Row, Front], Iterable[Row]]


def run_table(table: Table, settings: Settings, hook: FrontHook | None = None) -> Iterator[Row]:
    """Yield the comparisons, their summaries, the rows of `hook`, and then the solved cases.

    `hook` is given the last instance's row and front of each compared case.
    """
    groups: dict[str, list[Row]] = defaultdict(list)
    hook_rows: list[Row] = []
    for case in table.compared:
        for instance in case.iterate_instances(settings):
            row, front = compare_with_baselines(
                case.name, instance, settings, None, case.time_limit
            )
            row |= {"size": case.size, "name": instance.name}
            for group in case.groups:
                groups[group].append(row)
            yield row
        hook_rows += hook(case, row, front) if hook else ()
    for name, rows in groups.items():
        yield from summarize_group(name, rows)
    yield from hook_rows
    for case in table.solved:
        for instance in case.iterate_instances(settings):
            yield {"case": case.name, "name": instance.name} | measure_solve(
                instance, case, settings
            )


def create_study(table: Table, quick_size: int) -> Study:
    def run_study(settings: Settings) -> Iterator[Row]:
        return run_table(table.shrink(quick_size) if settings.quick else table, settings)

    return Study(run_study, print_table=print_comparison)


def measure_solve(instance: Instance, case: Case, settings: Settings) -> Row:
    """Return the time and the proven `relative_gap` of a solve, and what else `case` asks for."""
    seconds, front = time_solve(instance, settings, case.time_limit, tolerance=case.tolerance)
    row: Row = {
        "tolerance": case.tolerance,
        "status": front.status.value,
        "points": len(front),
        "best": get_best_total(front),
        "relative_gap": front.relative_gap,
        "seconds": seconds,
    }
    if case.compute_greedy_total:
        row["greedy"] = case.compute_greedy_total(instance.to_dict())
    if case.measures_threads:
        parallel_seconds, parallel = time_solve(
            instance, settings, case.time_limit, 2, case.tolerance
        )
        is_comparable = front.status == parallel.status == Status.COMPLETE
        row["two_thread_seconds"] = parallel_seconds
        row["two_thread_gap"] = parallel.relative_gap
        row["two_thread_speedup"] = seconds / parallel_seconds if is_comparable else None
    if case.measures_memory and not settings.quick:
        row["peak_megabytes"] = _measure_peak_memory(instance, case, settings)
    return row


def _measure_peak_memory(instance: Instance, case: Case, settings: Settings) -> float:
    """Return the peak of a whole `solve` command, in a process of its own."""
    options = [f"--time-limit={case.time_limit}", f"--seed={settings.seed}", "--threads=1"]
    options += [f"--policy={settings.policy}"] if settings.policy else []
    with TemporaryDirectory() as directory:
        write_instance(instance, path := Path(directory, "instance.json"))
        return measure_command(*MOPORTFOLIO_COMMAND, "solve", path, *options).megabytes


def _may_be_feasible(instance: Instance) -> bool:
    milp = VerifiedMilp(instance, HighsSolver, DEFAULT_TIME_LIMIT)
    result = milp.solve_subproblem([0] * len(instance.objectives), {})
    return result.selection is not None or not result.is_proven
