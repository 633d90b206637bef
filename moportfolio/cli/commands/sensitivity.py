"""`moportfolio sensitivity`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.bar import Bar
lazy from rich.table import Column, Table

from moportfolio.cli import solving
from moportfolio.cli.inputs import File, Force, Reader, with_input_options
from moportfolio.core.options import DEFAULT_TIME_LIMIT
lazy from moportfolio.analysis.sensitivity import Sensitivity, compute_sensitivity
lazy from moportfolio.cli.rendering.terminal import Screen
lazy from moportfolio.core.errors import escape_control_characters
lazy from moportfolio.core.text import format_percentage_bound
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import (
    FIGURE_SUFFIXES,
    OutputKind,
    validate_overwrite,
    write_output,
)
lazy from moportfolio.portfolio.writers.json_output import build_provenance, write_json
lazy from moportfolio.report.text import format_total

BAR_WIDTH = 20


@with_input_options
def run_sensitivity(
    read: Reader,
    file: File,
    factors: Annotated[
        str, typer.Option(metavar="LIST", help="What to multiply the caps by, comma-separated.")
    ] = "0.8,0.9,1,1.1,1.2",
    column: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column whose caps change; by default, the budget's."),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="The limit for each factor.")
    ] = DEFAULT_TIME_LIMIT,
    tolerance: solving.Tolerance = "0",
    seed: solving.Seed = 0,
    threads: solving.Threads = None,
    as_json: solving.AsJson = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a plot as .png or .svg.")
    ] = None,
    force: Force = False,
) -> None:
    """Show what a smaller or larger budget would achieve.

    Exits with 0 if any factor has a portfolio, and otherwise like solve.
    """

    if out is not None:
        validate_output_path(out, FIGURE_SUFFIXES, inputs=[file])
        validate_overwrite(out, OutputKind.FIGURE, force)
    sensitivity = compute_sensitivity(
        read(file),
        factors.strip(", ").split(","),
        column,
        time_limit=time_limit,
        tolerance=solving.parse_tolerance(tolerance),
        seed=seed,
        threads=threads,
    )
    if out is not None:
        with write_output(out, OutputKind.FIGURE) as temporary:
            sensitivity.draw_figure().savefig(temporary, dpi=150)
    if as_json:
        write_json(sensitivity.to_dict() | build_provenance(sensitivity.instance), sys.stdout)
    else:
        _print_runs(sensitivity, out)
    solving.exit_with_status(sensitivity.status)


def _print_runs(sensitivity: Sensitivity, saved_path: Path | None) -> None:

    objectives = sensitivity.instance.objectives
    headings = [
        escape_control_characters(f"{'most' if sense == 'max' else 'least'} {name}")
        for name, sense in objectives.items()
    ]
    columns = [Column(heading, justify="right", overflow="fold") for heading in headings]
    table = Table(Column("caps", justify="right"), "status", *columns, "", box=None, pad_edge=False)
    bests = [list(run.best.values()) for run in sensitivity.runs]
    largest = max((abs(best[0]) for best in bests if best), default=0)
    for run, best in zip(sensitivity.runs, bests, strict=True):
        gap = run.front.relative_gap
        status = run.front.status + (f", within {format_percentage_bound(gap)}" if gap else "")
        bars = [Bar(float(largest or 1), 0, float(abs(best[0])), width=BAR_WIDTH)] if best else []
        totals = [format_total(sensitivity.instance, *entry) for entry in run.best.items()]
        table.add_row(f"{run.factor:%}", status, *totals, *bars)
    screen = Screen()
    screen.print_paragraph(
        f"The best total of each objective, with every cap on {sensitivity.column} scaled:"
    )
    screen.print(table)
    if saved_path is not None:
        screen.print_saved_path(saved_path)
