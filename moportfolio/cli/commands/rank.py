"""`moportfolio rank`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import moportfolio as mp
from moportfolio.cli import solving
from moportfolio.cli.inputs import File, Force, Reader, with_input_options
from moportfolio.core.errors import InputError
from moportfolio.core.options import DEFAULT_TIME_LIMIT
lazy from moportfolio.api import RESULT_SUFFIXES
lazy from moportfolio.cli.rendering.priority_text import print_priority_list
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import OutputKind, validate_overwrite
lazy from moportfolio.portfolio.model.instance import Instance
lazy from moportfolio.portfolio.writers.json_output import build_provenance, write_json
lazy from moportfolio.report import REPORT_SUFFIXES


@with_input_options
def run_rank(
    read: Reader,
    file: File,
    factors: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="The budget levels; by default, 0.6,0.8,1,1.2."),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column whose caps change; by default, the budget's."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Fund by decreasing COL, passing over what does not fit."),
    ] = None,
    time_limit: solving.TimeLimit = DEFAULT_TIME_LIMIT,
    tolerance: solving.Tolerance = "0",
    seed: solving.Seed = 0,
    threads: solving.Threads = None,
    as_json: solving.AsJson = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Save the list as .csv or .json, or in a report as .html or .xlsx; repeatable.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """List the projects in the order of funding, with a funding line for each budget level.

    Exits with 0 if any level has a portfolio, and otherwise like solve.
    """
    targets, max_gap = out or [], solving.parse_tolerance(tolerance)
    for target in targets:
        validate_output_path(target, RESULT_SUFFIXES, inputs=[file])
        validate_overwrite(target, OutputKind.PORTFOLIO_RESULT, force)
    instance = _read_instance(read, file, by)
    ranking = mp.rank(
        instance, factors, column, by, time_limit, tolerance=max_gap, seed=seed, threads=threads
    )
    reports = [target for target in targets if target.suffix.lower() in REPORT_SUFFIXES]
    if reports:
        front = mp.solve(
            instance, time_limit=time_limit, seed=seed, threads=threads, tolerance=max_gap
        )
        decision = replace(mp.decide(front), priority_list=ranking)
    for target in targets:
        mp.write(decision if target in reports else ranking, target, force=force)
    if as_json:
        write_json(ranking.to_dict() | build_provenance(instance), sys.stdout)
    else:
        print_priority_list(ranking, targets)
    solving.exit_with_status(ranking.status)


def _read_instance(read: Reader, file: Path, score: str | None) -> Instance:
    """A list with a score needs no objective: where it has none, the score is the value."""
    try:
        return read(file)
    except InputError:
        if score is None or "objectives" in read.keywords:
            raise
    return read(file, objectives={score: "max"})
