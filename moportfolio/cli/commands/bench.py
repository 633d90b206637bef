"""`moportfolio bench`: run studies, print their rows and save them."""

import json
import math
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

from moportfolio.benchmarks.studies.registry import STUDIES, SUITE, load_study
from moportfolio.core.errors import (
    InputError,
    escape_control_characters,
    format_suggestion,
    quote_text,
)
lazy from moportfolio.benchmarks.harness import output, record, table
lazy from moportfolio.benchmarks.harness.study import Settings, Study
lazy from moportfolio.portfolio.model.generator import TOPOLOGIES
lazy from moportfolio.portfolio.solver.warmup import wait_for_compilation

JOB_FAILED = 5
_OPTION_FLAGS = {"topologies": "--topology", "sizes": "--projects", "data": "--data"}

StudyName = StrEnum("StudyName", list(STUDIES))  # type: ignore[misc]


def bench(
    study: Annotated[
        StudyName | None,
        typer.Argument(
            metavar="[STUDY]",
            help=" ".join(f"{name}: {summary}." for name, (_, summary) in STUDIES.items()),
            show_default=False,
        ),
    ] = None,
    topology: Annotated[
        str | None,
        typer.Option(metavar="ba,er,fc", help="The graphs of the topology study; by default all."),
    ] = None,
    projects: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N",
            min=10,
            max=10_000,
            help="A number of projects, in place of the study's sizes; repeatable.",
        ),
    ] = None,
    suite: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Run each X.json, X.mop, X.mps, X.lp or mobkp X.in here, checking it against any "
            "X.front.csv.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="The instances of the neural or large study, the .graphml and .vrp files of "
            "routing, or the directories cover, maxcut and tsplib of the graphs study.",
        ),
    ] = None,
    baseline_seconds: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            help="Time for each epsilon-constraint baseline on each instance; a longer run is "
            "estimated. 0 leaves them out.",
        ),
    ] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save tidy CSV, the JSON record and figures here."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Few, small instances, only to see that it runs.")
    ] = False,
    seed: Annotated[
        int, typer.Option(min=0, max=10**9, help="Shifts the seeds of instances and methods.")
    ] = 0,
    instances: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Instances for each row.")
    ] = None,
    policy: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A policy from `moportfolio train`."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Local processes: by default, and at most, one a core."
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the jobs on this Dask cluster, which you trust."),
    ] = None,
) -> None:
    """Measure moportfolio beside other methods. A study takes minutes."""
    if not 0 <= baseline_seconds < math.inf:
        raise InputError(
            f"--baseline-seconds must be a number of seconds, 0 or more, not {baseline_seconds}."
        )
    if jobs and scheduler is not None:
        raise InputError("--jobs counts local processes, and --scheduler uses none. Give only one.")

    given = {
        "topologies": None if topology is None else _parse_topologies(topology),
        "sizes": sorted(set(projects)) if projects else None,
        "data": data,
    }
    options: dict[str, object] = {key: value for key, value in given.items() if value is not None}
    options_by_study: dict[str, dict[str, object]] = {}
    if study or options or not suite:
        options_by_study[str(study or "topology")] = options
    if suite:
        options_by_study[SUITE] = {"data": suite}
    studies = {name: load_study(name) for name in options_by_study}
    settings = Settings(seed, quick, instances, policy, baseline_seconds, jobs, scheduler)
    for name, other_study in studies.items():
        _validate_options(name, other_study, options_by_study[name], settings)
        if out:
            output.prepare_directory(out, name)

    runners = {
        name: partial(study.run, **options_by_study[name]) for name, study in studies.items()
    }
    wait_for_compilation()
    result = record.run_studies(runners, settings)
    try:
        if as_json:
            print(json.dumps(result, indent=2))
        else:
            table.print_record(result, studies, Console(highlight=False))
    finally:
        # Minutes of results are saved even if the reader of standard output has gone.
        if out:
            for name, other_study in studies.items():
                rows = [row for row in result["rows"] if row["study"] == name]
                figures = (
                    other_study.draw_figures(rows) if other_study.draw_figures and rows else {}
                )
                output.write_results(out, name, result | {"rows": rows}, figures)
            typer.echo(f"Saved in {escape_control_characters(str(out))}", err=True)
    if result["failed_jobs"]:
        raise typer.Exit(JOB_FAILED)


def _validate_options(
    name: str, study: Study, options: dict[str, object], settings: Settings
) -> None:
    accepted = study.get_options()
    for key, flag in _OPTION_FLAGS.items():
        if key in options and key not in accepted:
            raise InputError(f"{flag} does not apply to the {name} study. Omit it.")
        if key not in options and accepted.get(key):
            raise InputError(f"The {name} study requires {flag}. See bench --help.")
    if settings.scheduler is not None and not study.is_distributed:
        raise InputError(f"The {name} study runs on this machine. Drop --scheduler.")
    if settings.policy:
        if study.validate_policy is None:
            raise InputError(f"The {name} study measures the shipped policies. Drop --policy.")
        study.validate_policy(settings.policy)


def _parse_topologies(text: str) -> list[str]:

    names = list(dict.fromkeys(text.casefold().replace(",", " ").split()))
    for name in names or [text]:
        if name not in TOPOLOGIES:
            raise InputError(
                f"--topology: expected some of {','.join(TOPOLOGIES)}, found {quote_text(name)}."
                f"{format_suggestion(name, TOPOLOGIES)}"
            )
    return names
