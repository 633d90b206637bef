"""`moportfolio example`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from moportfolio.cli.inputs import Force
from moportfolio.core.errors import escape_control_characters
lazy from moportfolio.data import EXAMPLES
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
    write_output,
)


def example(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    kind: Annotated[
        Literal["portfolio", "roads", "stops", "deliveries", "graph", "cities"],
        typer.Argument(
            metavar="KIND",
            help="portfolio (.json) for solve; roads (.graphml), stops and deliveries (.csv) for "
            "route; graph and cities (.csv) for graph.",
        ),
    ] = "portfolio",
    force: Force = False,
) -> None:
    """Write a realistic input, to solve or to edit into your own."""

    source = EXAMPLES[kind]
    validate_output_path(out, [source.suffix], inputs=[source])
    validate_overwrite(out, OutputKind.EXAMPLE, force)
    with write_output(out, OutputKind.EXAMPLE) as temporary:
        temporary.write_bytes(source.read_bytes())
    typer.echo(f"Saved {escape_control_characters(str(out))}")
