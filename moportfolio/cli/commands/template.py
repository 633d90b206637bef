"""`moportfolio template`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from moportfolio.cli.inputs import Force
from moportfolio.core.errors import escape_control_characters
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import validate_overwrite
lazy from moportfolio.portfolio.writers.template import write_template

DEFAULT_PATH = Path("template.xlsx")


def template(
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"The .xlsx file to write; by default, {DEFAULT_PATH}."),
    ] = None,
    kind: Annotated[
        Literal["basic", "multi-year", "uncertain", "funded", "assets"],
        typer.Option(
            help="A choice of projects, a five-year schedule, uncertain estimates, a plan paid "
            "from several funds, or roads with a condition target."
        ),
    ] = "basic",
    force: Force = False,
) -> None:
    """Write a filled-in workbook, to solve or to edit into your own."""

    path = out or DEFAULT_PATH
    validate_output_path(path, [".xlsx"])
    validate_overwrite(path, None, force)
    write_template(path, kind)
    typer.echo(
        f'Saved {escape_control_characters(str(path))}. Its sheet "help" says how to fill it in.'
    )
