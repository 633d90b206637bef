"""`moportfolio serve`."""

from pathlib import Path
from typing import Annotated

import typer

from moportfolio.cli import solving
from moportfolio.cli.inputs import Reader, with_input_options
from moportfolio.core.errors import InputError
from moportfolio.core.options import DEFAULT_TIME_LIMIT, SolveOptions
lazy from moportfolio.web.server import run_server


@with_input_options
def serve_application(
    read: Reader,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="The projects. Without one, choose on the page."),
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 takes a free one.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address to open.")
    ] = False,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="The limit for each what-if.")
    ] = DEFAULT_TIME_LIMIT,
    seed: solving.Seed = 0,
    threads: solving.Threads = None,
) -> None:
    """Open the web application: set up, edit and adopt a plan in a browser on this computer."""
    SolveOptions(time_limit=time_limit, seed=seed, threads=1 if threads is None else threads)
    input_options = dict(read.keywords)
    if file is None and input_options:
        raise InputError("input options need a FILE. Give one, or choose them on the page.")
    if "objectives" in input_options:
        input_options["objectives"] = list(input_options["objectives"].items())
    solve_options = {"time_limit": time_limit, "seed": seed, "threads": threads}
    run_server(file, input_options, port, not no_browser, solve_options)
