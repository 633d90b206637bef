"""`moportfolio solve`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import moportfolio as mp
from moportfolio.cli import solving
from moportfolio.cli.inputs import File, Force, Reader, with_input_options
from moportfolio.core.errors import prefix_error_location
from moportfolio.core.options import DEFAULT_TIME_LIMIT, DEFAULT_WEIGHT_COUNT
from moportfolio.core.status import DEFAULT_METHOD
lazy from moportfolio.analysis.groups import find_grouping
lazy from moportfolio.analysis.plan_input import read_baseline
lazy from moportfolio.analysis.ratios import find_ratios
lazy from moportfolio.api import RESULT_SUFFIXES
lazy from moportfolio.cli.rendering.progress import open_progress_line
lazy from moportfolio.cli.rendering.summary import print_summary
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
)
lazy from moportfolio.portfolio.results.front import Front
lazy from moportfolio.portfolio.writers.json_output import write_front_json

# The shares of the time limit that the analysis of the front gets.
MIN_ANALYSIS_SHARE, MIN_PLAN_ANALYSIS_SHARE, MAX_ANALYSIS_SHARE = 0.02, 0.08, 0.2


@with_input_options
def solve(
    read: Reader,
    file: File,
    current: Annotated[
        str | None,
        typer.Option(metavar="COL", help="A column that marks today's plan, to compare it."),
    ] = None,
    group_by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Total each featured portfolio by COL; repeatable."),
    ] = None,
    ratio: Annotated[
        list[str] | None,
        typer.Option(metavar="COL/COL", help="Show this ratio for each portfolio; repeatable."),
    ] = None,
    portfolio: Annotated[
        str | None,
        typer.Option(
            metavar="WHICH",
            help="The letter or number that reports put first; by default, the best compromise.",
        ),
    ] = None,
    weights: solving.Weights = DEFAULT_WEIGHT_COUNT,
    method: solving.LastStage = DEFAULT_METHOD,
    time_limit: solving.TimeLimit = DEFAULT_TIME_LIMIT,
    tolerance: solving.Tolerance = "0",
    seed: solving.Seed = 0,
    threads: solving.Threads = None,
    policy: solving.Policy = None,
    as_json: solving.AsJson = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Save a report as .html or .xlsx, or the front as .json or .csv; repeatable.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Find the portfolios that no other beats, with proof that none is missing.

    Exits with 0 (complete, approximate or partial), 2 (bad input), 3 (infeasible) or 4 (unknown).
    """

    targets, max_gap = out or [], solving.parse_tolerance(tolerance)
    for target in targets:
        validate_output_path(target, RESULT_SUFFIXES, inputs=[file, policy] if policy else [file])
        validate_overwrite(target, OutputKind.PORTFOLIO_RESULT, force)
    instance = read(file)
    # The reader has already resolved the column if the instance holds today's plan.
    plan_column = current if instance.current is None else None
    has_plan = read_baseline(instance, plan_column) is not None  # Fails before the solve starts.
    groupings = tuple(find_grouping(instance, name) for name in dict.fromkeys(group_by or ()))
    ratios = find_ratios(instance, ratio or ())
    with open_progress_line() as progress:
        front = mp.solve(
            instance,
            weights=weights,
            method=method,
            time_limit=time_limit,
            seed=seed,
            threads=threads,
            policy=policy,
            progress=progress,
            tolerance=max_gap,
        )
    decision = mp.decide(front, plan_column, _compute_analysis_seconds(front, time_limit, has_plan))
    decision = replace(decision, current_column=current, groupings=groupings, ratios=ratios)
    if portfolio is not None and decision.shortlist:
        with prefix_error_location("--portfolio"):
            decision = decision.choose(portfolio)
    # Files come first, so that a closed pipe cannot lose them.
    for target in targets:
        mp.write(decision, target, force=force)
    if as_json:
        write_front_json(decision.front, sys.stdout, decision.to_dict())
    else:
        print_summary(decision, targets)
    solving.exit_with_status(front.status)


def _compute_analysis_seconds(front: Front, time_limit: float, has_plan: bool) -> float:
    """Return what is left of `time_limit`, within the shares; today's plan needs solves too."""
    if front.interrupted:
        return MIN_ANALYSIS_SHARE * min(time_limit, DEFAULT_TIME_LIMIT)
    remaining = time_limit - sum(stage.seconds for stage in front.stages)
    min_share = MIN_PLAN_ANALYSIS_SHARE if has_plan else MIN_ANALYSIS_SHARE
    return max(min_share * time_limit, min(MAX_ANALYSIS_SHARE * time_limit, remaining))
