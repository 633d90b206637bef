"""`moportfolio generate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import moportfolio as mp
from moportfolio.cli.inputs import Force
from moportfolio.core.errors import escape_control_characters
from moportfolio.core.text import format_count
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
)
lazy from moportfolio.portfolio.writers.output import INSTANCE_SUFFIXES, write_instance


def generate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .json or .xlsx file to write.")],
    projects: Annotated[
        int, typer.Option(metavar="N", help="How many projects, or an integer program's size.")
    ] = 50,
    family: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="published, yearly-budgets, start-years, funding-levels, regions, staff-limits, "
            "multi-year, multi-year-expanded, uncertain, scenarios, schedule, wards, yearly-tails, "
            "funds, borrowing, quantities, partial-funding, coverage, fairness, overspend, "
            "shared-costs; or an integer program: assignment, set-covering, set-partitioning, "
            "facility-location, generalised-assignment or general-integer.",
        ),
    ] = "published",
    topology: Annotated[
        Literal["ba", "er", "fc"],
        typer.Option(help="The links: Barabasi-Albert, Erdos-Renyi or fully connected."),
    ] = "ba",
    synergy: Annotated[
        bool, typer.Option("--synergy", help="Give each link a profit or a loss.")
    ] = False,
    floors: Annotated[
        bool, typer.Option("--floors", help="Add a minimum spend for each of four categories.")
    ] = False,
    prerequisites: Annotated[
        bool, typer.Option("--prerequisites", help="Make a tenth of the projects require another.")
    ] = False,
    periods: Annotated[
        int | None, typer.Option(metavar="N", help="Years of a plan. Default 5 in most families.")
    ] = None,
    scenarios: Annotated[
        int | None,
        typer.Option(metavar="N", help="Scenarios of an uncertain family. Default 1000."),
    ] = None,
    objectives: Annotated[
        int | None, typer.Option(metavar="N", help="Objectives of an integer program. Default 2.")
    ] = None,
    demand_points: Annotated[
        int | None,
        typer.Option(metavar="N", help="Demand points of coverage. Default 10 for each project."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the random choices.")] = 0,
    force: Force = False,
) -> None:
    """Write a random instance."""

    validate_output_path(out, INSTANCE_SUFFIXES)
    validate_overwrite(out, OutputKind.GENERATED_INSTANCE, force)
    instance = mp.generate(
        projects,
        topology,
        synergy,
        seed,
        family=family,
        floors=floors,
        prerequisites=prerequisites,
        periods=periods,
        scenarios=scenarios,
        objectives=objectives,
        demand_points=demand_points,
    )
    write_instance(instance, out, OutputKind.GENERATED_INSTANCE)
    size = (
        f"{format_count(len(instance.ids), 'project')}, "
        f"{format_count(len(instance.link_ends), 'link')}"
    )
    typer.echo(f"Saved {escape_control_characters(str(out))}: {size}")
