"""`moportfolio convert`."""

from pathlib import Path
from typing import Annotated

import typer

import moportfolio as mp
from moportfolio.cli.inputs import File, Force, Reader, with_input_options
lazy from moportfolio.cli.rendering.input_text import print_input
lazy from moportfolio.cli.rendering.terminal import Screen
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
)
lazy from moportfolio.portfolio.writers.output import INSTANCE_SUFFIXES


@with_input_options
def convert(
    read: Reader,
    file: File,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .json or .xlsx file to write.")],
    force: Force = False,
) -> None:
    """Save a spreadsheet, with its input options, as JSON, or JSON as a workbook."""

    validate_output_path(out, INSTANCE_SUFFIXES, inputs=[file])
    validate_overwrite(out, OutputKind.INSTANCE, force)
    instance = read(file)
    mp.write(instance, out, force=force)
    screen = Screen()
    print_input(instance, screen)
    screen.print_saved_path(out)
