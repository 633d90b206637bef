"""The input options, which every command that reads projects shares."""

import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import moportfolio as mp
from moportfolio.core.errors import InputError, quote_text
lazy from moportfolio.portfolio.model.instance import Instance

_SENSES = {"maximize": "max", "minimize": "min"}

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="The projects as xlsx, CSV, TSV, JSON or mobkp text, or a .mop, .mps or .lp model.",
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace an existing file, whatever it holds.")
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A text file's encoding, such as cp1250; default: detected."),
]
Reader = functools.partial["Instance"]


_PROBLEM, _PLANNING, _READING = "Objectives and limits", "Years and uncertainty", "Reading the file"


def _create_option(value_type: Any, metavar: str, panel: str, description: str) -> Any:
    option = typer.Option(metavar=metavar, help=description, rich_help_panel=panel)
    return Annotated[value_type | None, option]


_OPTIONS = {
    name: _create_option(*arguments)
    for name, arguments in {
        "maximize": (
            list[str],
            "COL",
            _PROBLEM,
            'A column, a metric, count, "worst 10% of COL" or a formula; repeatable.',
        ),
        "minimize": (list[str], "COL", _PROBLEM, "Likewise, or changes; repeatable."),
        "budget": (
            str,
            "N",
            _PROBLEM,
            "The most that the chosen projects may cost, as 5000 or 2.5M.",
        ),
        "cost": (str, "COL", _PROBLEM, "The column that the budget sums; by default, cost."),
        "max_projects": (int, "N", _PROBLEM, "The most projects to choose."),
        "limit": (
            list[str],
            "LIMIT",
            _PROBLEM,
            '"COL<=N", "COL>=N where COL=VALUE", "average COL<=N", "share of COL>=30% '
            'where COL=VALUE", "COL<=N per year", "COL<=N for each COL", '
            '"COL<=N from 2027 to 2029", "COL<=N with 90% confidence" or "COL / COL>=N"; '
            "repeatable.",
        ),
        "metric": (
            list[str],
            "FORMULA",
            _PROBLEM,
            'As in "npv = benefit - cost discounted at 5%", "reach = people once for each town", '
            '"floor = min(benefit for each ward)", "hires = excess(staff per year, 40)", '
            '"debt = drawn from bond" or "bcr = benefit / cost"; repeatable.',
        ),
        "fund": (
            list[str],
            "FUND",
            _PROBLEM,
            'As in "grant: 35, max share 50%, where area=roads" or "tax: 40/45/50 with '
            'carry-over", in the order drawn; repeatable.',
        ),
        "partial": (str, "SHARE", _PROBLEM, 'Fund in part from this share: "50% in steps of 5%".'),
        "fixed": (
            list[str],
            "COL",
            _PROBLEM,
            "A column that does not scale with a project's quantity; repeatable.",
        ),
        "score": (
            list[str],
            "SCORES",
            _PROBLEM,
            'Numbers for ratings: "COL:Red=5,Amber=3,Green=1"; repeatable.',
        ),
        "include": (list[str], "ID", _PROBLEM, "A project that must be chosen; repeatable."),
        "exclude": (list[str], "ID", _PROBLEM, "A project that must not be chosen; repeatable."),
        "current": (str, "COL", _PROBLEM, "The column that marks today's plan, for changes."),
        "option_column": (
            str,
            "COL",
            _PROBLEM,
            "Make rows with one id alternatives, named in COL.",
        ),
        "periods": (str, "YEARS", _PLANNING, "Plan across these years, as in 2027-2031."),
        "slip": (int, "N", _PLANNING, "Let every project start up to N periods later."),
        "timing": (
            list[str],
            "TIMING",
            _PLANNING,
            'As in "upkeep=every year after it ends" or "loss=until it starts"; repeatable.',
        ),
        "escalation": (list[str], "RATE", _PLANNING, 'A yearly rise, as "cost=4%"; repeatable.'),
        "uncertain": (
            list[str],
            "COL",
            _PLANNING,
            'Use the columns "COL low" and "COL high"; repeatable.',
        ),
        "id": (str, "COL", _READING, "The column of ids. Rows without one are skipped and listed."),
        "where": (
            list[str],
            "TEST",
            _READING,
            'Keep rows with "COL=VALUE" or "COL!=VALUE"; repeatable.',
        ),
        "sheet": (str, "NAME", _READING, "The workbook's sheet of projects."),
        "encoding": (
            str,
            "NAME",
            _READING,
            "A text file's encoding, such as cp1250; default: detected.",
        ),
        "decimal": (
            str,
            "MARK",
            _READING,
            'The decimal mark, "." or ",", if the file leaves it open.',
        ),
        "keep_rows": (list[str], "ROWS", _READING, "Rows that are projects, as in 5,7-9."),
        "skip_rows": (list[str], "ROWS", _READING, "Rows that are not projects."),
        "ignore": (
            list[str],
            "NAME",
            _READING,
            "A column or sheet that holds no rules; repeatable.",
        ),
        "role": (
            list[str],
            "ROLE",
            _READING,
            'What a column is, as in "Length=duration" or "Notes=data"; repeatable.',
        ),
        "tags": (list[str], "COL", _READING, "A column whose cells list categories; repeatable."),
        "outflows": (str, "SIGN", _READING, "How spending is typed: negative or positive."),
        "cell": (list[str], "CELL", _READING, 'Replace a cell, as in "5:cost=1200"; repeatable.'),
    }.items()
} | {
    "skip_incomplete": Annotated[
        bool | None,
        typer.Option(
            "--skip-incomplete",
            help="Leave out, and name, projects that lack a needed number.",
            rich_help_panel=_READING,
        ),
    ],
}


class InputCommand(TyperCommand):
    """Records the order of --maximize and --minimize, which their two lists lose."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Only the parser reports the order of repeated options. Its class is private to Typer.
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[__name__] = [option.name for option in parameters if option.name in _SENSES]
        return super().parse_args(ctx, args)


def with_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the input options in place of its parameter `read`, which applies them.

    `read.keywords` are the options given. A command that declares one itself also receives it.
    """
    command_parameters = inspect.signature(command).parameters

    @functools.wraps(command)
    def run_command(context: typer.Context, **arguments: Any) -> None:
        options = {
            name: arguments[name] if name in command_parameters else arguments.pop(name)
            for name in _OPTIONS
        }
        columns = {name: iter(options.pop(name) or ()) for name in _SENSES}
        options["objectives"] = _order_objectives(context.meta[__name__], columns)
        keywords = {name: value for name, value in options.items() if value is not None}
        command(read=functools.partial(_read_instance, **keywords), **arguments)

    create_parameter = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    parameters = [
        create_parameter("context", annotation=typer.Context),
        *(
            command_parameters[name].replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name in command_parameters
            if name != "read"
        ),
        *(
            create_parameter(name, annotation=option, default=None)
            for name, option in _OPTIONS.items()
            if name not in command_parameters
        ),
    ]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _read_instance(path: Path, **keywords: Any) -> Instance:
    # Looking up `mp.read` imports NumPy, which a command may want to delay.
    return mp.read(path, **keywords)


def _order_objectives(order: list[str], columns: dict[str, Iterator[str]]) -> dict[str, str] | None:
    objectives: dict[str, str] = {}
    for option in order:
        column = next(columns[option])
        if column in objectives:
            raise InputError(f"--{option}: {quote_text(column)} is an objective twice. Keep one.")
        objectives[column] = _SENSES[option]
    return objectives or None
