"""What a study registers with the harness, and the helpers that studies share."""

import inspect
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
lazy from matplotlib.figure import Figure

from moportfolio.baselines.portfolio.scoring import Scorer
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
lazy from moportfolio.portfolio.agent.construct import load_policy

Row = dict[str, Any]

# Training and tuning use generator seeds below this one.
FIRST_SEED = 1_000_000
WEIGHT_COUNT = 21


@dataclass(frozen=True)
class Settings:
    """The options that apply to every study."""

    seed: int = 0
    quick: bool = False  # small sizes, which only show that a study runs
    instances: int | None = None  # for each row; by default the study chooses
    policy: Path | None = None
    baseline_seconds: float = 10  # for each epsilon-constraint baseline on each instance
    jobs: int | None = None  # local processes of a grid; by default one for each core
    scheduler: str | None = None  # the address of a Dask cluster, in place of local processes

    def get_seeds(self, default_count: int) -> list[int]:
        """The generator seeds of one row's instances."""
        count = self.instances or (1 if self.quick else default_count)
        return [FIRST_SEED + self.seed + index for index in range(count)]


def validate_portfolio_policy(path: Path) -> None:

    load_policy(path)


@dataclass(frozen=True)
class Study:
    """The registration of a study: its module exposes one as `STUDY`.

    Attributes:
        run: Called as `run(settings, **options)`; yields JSON rows. Its further parameters declare
            the study's options (`topologies`, `sizes`, `data`); one without a default is required.
        print_table: Prints the rows. By default, a generic table.
        draw_figures: Maps the rows to figures by name, for `--out`.
        validate_policy: Raises InputError for an unusable `--policy`; None refuses the option.
        is_distributed: Whether `run` uses `run_grid`, and so accepts `--scheduler`.
    """

    run: Callable[..., Iterable[Row]]
    print_table: Callable[[list[Row], Console], None] | None = None
    draw_figures: Callable[[list[Row]], dict[str, Figure]] | None = None
    validate_policy: Callable[[Path], object] | None = validate_portfolio_policy
    is_distributed: bool = False

    def get_options(self) -> dict[str, bool]:
        """Map the name of each option to whether it is required."""
        _, *parameters = inspect.signature(self.run).parameters.values()
        return {parameter.name: parameter.default is parameter.empty for parameter in parameters}


def generate_instances(
    project_count: int, topology: str, synergy: bool, seeds: list[int]
) -> list[Instance]:
    return [
        generate(project_count, topology=topology, synergy=synergy, seed=seed) for seed in seeds
    ]


def time_call[Result](call: Callable[..., Result], *arguments: Any) -> tuple[float, Result]:
    """Return the wall time of `call(*arguments)` in seconds, and its result."""
    start_time = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start_time, result


def compute_verified_gains(instance: Instance, selections: np.ndarray) -> np.ndarray:
    """Recompute the objective values of `selections`; raise RuntimeError if one is infeasible."""
    gains = Scorer(instance).filter_feasible(selections).gains
    if len(gains) < len(selections):
        raise RuntimeError(f"{instance!r}: a method returned an infeasible portfolio.")
    return gains.astype(float)


def is_nested(value: object) -> bool:
    """Whether a row's value is itself rows, such as the single runs behind a mean."""
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
