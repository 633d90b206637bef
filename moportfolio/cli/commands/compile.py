"""`moportfolio compile`."""

import time

import typer

from moportfolio.core.errors import escape_control_characters
lazy from moportfolio.portfolio.solver.precompilation import compile_all_kernels


def compile_solver() -> None:
    """Compile the solver for this machine now, so that no later solve is slowed by it."""

    typer.echo("Compiling the solver. From an empty cache, this takes a minute or two.", err=True)
    start_time = time.monotonic()
    directory = escape_control_characters(str(compile_all_kernels()))
    typer.echo(f"The solver is compiled, after {time.monotonic() - start_time:.0f} s: {directory}")
