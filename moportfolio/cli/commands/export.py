"""`moportfolio export`."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from moportfolio.cli import solving
from moportfolio.cli.inputs import File, Force, Reader, with_input_options
from moportfolio.core.errors import InputError, escape_control_characters, quote_text
lazy from moportfolio.portfolio.writers.model_export import validate_model_path, write_model

# A column's name may contain commas and "=", so an entry ends at the number after an "=".
_WEIGHT_ENTRY = re.compile(
    r"([^=].*?)=\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(?:,|$)"
)


@with_input_options
def export_model(
    read: Reader,
    file: File,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The model to write: .lp, .mps, .mop or .bqm.json.")
    ],
    objective_weights: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help='As in "profit=1,risk=2". Needed with more than one objective, except for .mop.',
        ),
    ] = None,
    seed: solving.Seed = 0,
    force: Force = False,
) -> None:
    """Write the model for a MILP solver, a multi-objective solver or an Ising machine."""

    validate_model_path(out, force, inputs=[file])
    weights = None if objective_weights is None else _parse_weights(objective_weights)
    write_model(read(file).resample(seed), out, weights, force)
    typer.echo(f"Saved {escape_control_characters(str(out))}")


def _parse_weights(typed: str) -> dict[str, Decimal]:
    weights, position = {}, 0
    while position < len(typed):
        match = _WEIGHT_ENTRY.match(typed, position)
        # "a=0,5,b=1" has a decimal comma, and must not give a weight of 0.
        if match is None or re.match(r"\d+,", match[1]):
            raise InputError(
                f"--objective-weights: cannot read {quote_text(typed)}. "
                'Write it as "profit=1,risk=0.5".'
            )
        name, position = match[1].strip(), match.end()
        if name in weights:
            raise InputError(f"--objective-weights: {quote_text(name)} has two weights. Keep one.")
        weights[name] = Decimal(match[2])
    return weights
