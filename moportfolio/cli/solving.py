"""What the commands that solve share: their options and the exit."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from moportfolio.core.errors import InputError, quote_text
from moportfolio.core.status import Method, Status

Weights = Annotated[
    int, typer.Option(metavar="N", help="Weight vectors that the agent builds a portfolio for.")
]
LastStage = Annotated[
    Method,
    typer.Option(help="agent: the policy alone. search: adds local search. exact: adds the proof."),
]
TimeLimit = Annotated[
    float, typer.Option(metavar="SECONDS", help="Return what has been found by then.")
]
Tolerance = Annotated[
    str,
    typer.Option(
        metavar="GAP", help="Stop once no plan can be better by more than this: 1% or 0.01."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Seed of the random choices.")]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="Most threads to use; by default, every core.")
]
Policy = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A policy made by `moportfolio train`.")
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the whole result as JSON, and nothing else.")
]


def parse_tolerance(text: str) -> float:
    """Convert "1%", "0,5 %" or "0.01" to a fraction."""
    number = text.strip().removesuffix("%")
    try:
        return float(number.replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        raise InputError(
            f"--tolerance: {quote_text(text)} is not a number. Write it as 1% or 0.01."
        ) from None


def exit_with_status(status: Status) -> NoReturn:
    # Typer ends quietly on a closed pipe here; the flush at exit would print a complaint.
    sys.stdout.flush()
    raise typer.Exit(status.exit_code)
