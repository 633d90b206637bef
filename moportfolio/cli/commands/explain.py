"""`moportfolio explain`."""

import sys
from typing import Annotated

import typer

import moportfolio as mp
from moportfolio.cli import solving
from moportfolio.cli.inputs import File, Reader, with_input_options
from moportfolio.core.options import DEFAULT_TIME_LIMIT, DEFAULT_WEIGHT_COUNT
lazy from moportfolio.cli.rendering.explanation_text import print_explanation
lazy from moportfolio.portfolio.writers.json_output import build_provenance, write_json


@with_input_options
def explain(
    read: Reader,
    file: File,
    project: Annotated[str, typer.Argument(metavar="PROJECT", help="Its id, or its name.")],
    weights: solving.Weights = DEFAULT_WEIGHT_COUNT,
    time_limit: solving.TimeLimit = DEFAULT_TIME_LIMIT,
    tolerance: solving.Tolerance = "0",
    seed: solving.Seed = 0,
    threads: solving.Threads = None,
    policy: solving.Policy = None,
    as_json: solving.AsJson = False,
) -> None:
    """Say why a project is in or out, and what forcing it in, out or to another start would cost.

    Exits like solve.
    """

    max_gap, instance = solving.parse_tolerance(tolerance), read(file)
    explanation = mp.explain(
        instance, project, weights, time_limit, seed, threads, policy, tolerance=max_gap
    )
    if as_json:
        write_json(explanation.to_dict() | build_provenance(instance), sys.stdout)
    else:
        print_explanation(instance, explanation)
    solving.exit_with_status(explanation.status)
