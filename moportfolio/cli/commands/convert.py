"""`moportfolio convert`."""

from pathlib import Path
from typing import Annotated

import typer

import moportfolio as mp
from moportfolio.cli.inputs import File, Force, Reader, with_input_options


@with_input_options
def convert(
    read: Reader,
    file: File,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .json or .xlsx file to write.")],
    force: Force = False,
) -> None:
    """Save a spreadsheet, with its input options, as JSON, or JSON as a workbook."""
    from moportfolio.cli.rendering.input_text import print_input
    from moportfolio.cli.rendering.terminal import Screen
    from moportfolio.formats.atomic import validate_output_path
    from moportfolio.formats.overwrite import INSTANCE, validate_overwrite
    from moportfolio.portfolio.writers.output import INSTANCE_SUFFIXES

    validate_output_path(out, INSTANCE_SUFFIXES, inputs=[file])
    validate_overwrite(out, INSTANCE, force)
    instance = read(file)
    mp.write(instance, out, force=force)
    screen = Screen()
    print_input(instance, screen)
    screen.print_saved_path(out)
