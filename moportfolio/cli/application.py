"""The Typer application. Commands import their libraries when they run, so help is instant."""

import io
import os
import sys
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer

from moportfolio.cli.commands.bench import bench
from moportfolio.cli.commands.compile import compile_solver
from moportfolio.cli.commands.convert import convert
from moportfolio.cli.commands.example import example
from moportfolio.cli.commands.explain import explain
from moportfolio.cli.commands.export import export_model
from moportfolio.cli.commands.generate import generate
from moportfolio.cli.commands.graph import solve_graph
from moportfolio.cli.commands.rank import run_rank
from moportfolio.cli.commands.route import route
from moportfolio.cli.commands.schema import schema
from moportfolio.cli.commands.sensitivity import run_sensitivity
from moportfolio.cli.commands.serve import serve_application
from moportfolio.cli.commands.solve import solve
from moportfolio.cli.commands.template import template
from moportfolio.cli.commands.train import train
from moportfolio.cli.inputs import InputCommand
from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.core.version import __version__
lazy from moportfolio.portfolio.solver.warmup import prepare_cold_start

BAD_INPUT_EXIT_CODE = 2


class _SolvingCommand(InputCommand):
    """With an empty cache, a kernel that runs before the solve is interpreted too."""

    def invoke(self, ctx: Any) -> Any:
        prepare_cold_start()
        return super().invoke(ctx)


app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=_SolvingCommand)(solve)
app.command(cls=_SolvingCommand)(explain)
app.command("rank", cls=_SolvingCommand)(run_rank)
app.command("serve", cls=InputCommand)(serve_application)
app.command("sensitivity", cls=_SolvingCommand)(run_sensitivity)
app.command("export", cls=InputCommand)(export_model)
app.command(cls=InputCommand)(convert)
app.command()(template)
app.command()(example)
app.command()(generate)
app.command()(schema)
app.command()(route)
app.command("graph")(solve_graph)
app.command("compile")(compile_solver)
app.command()(train)
app.command()(bench)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"moportfolio {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find every best trade-off among candidate projects."""


def run_application() -> None:
    """Run a command, turning bad input into one message and exit code 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A project's name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    # Python gives None for a stream that was closed before the start.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    try:
        # Without the flag, Windows would expand "$" and wildcards in column names and limits.
        app(prog_name="moportfolio", windows_expand_args=False)
    except InputError as error:
        _exit_with_error(str(error))
    except MemoryError:
        _exit_with_error(
            "there is not enough memory. Close other programs, or use a smaller input."
        )
    except OSError as error:
        location = "cannot write the output" if error.filename is None else error.filename
        _exit_with_error(f"{location}: {error.strerror or error}.")


def _exit_with_error(message: str) -> NoReturn:
    with suppress(OSError):
        print(
            "Error:",
            "\n".join(map(escape_control_characters, message.split("\n"))),
            file=sys.stderr,
        )
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # The flush at exit would fail again, with a warning and another exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(BAD_INPUT_EXIT_CODE)
