"""`moportfolio graph`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from moportfolio.cli import inputs, solving
from moportfolio.core.errors import InputError
from moportfolio.core.options import DEFAULT_TIME_LIMIT
lazy from moportfolio import graphs
lazy from moportfolio.cli.rendering.terminal import Screen
lazy from moportfolio.core.status import Status
lazy from moportfolio.core.text import format_count, format_duration, format_truncated_list
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
    write_output,
)
lazy from moportfolio.graphs import Cities, Graph, GraphResult
lazy from moportfolio.graphs.tracing.trace import SUFFIXES as TRACE_SUFFIXES

_MAX_LISTED_NODES = 30
_FORMAT_HELP = "edges, matrix, dimacs, metis, gset, tsplib or points; default: detected."
_WEIGHT_HELP = "The column or attribute with the edge weights, or none for weights of 1."
_DECIMAL_HELP = 'The decimal mark, "." or ",", where the file does not prove it.'
_TRACE_HELP = "Save the policy's and greedy's steps as .json, .csv, .png or .svg; repeatable."


def solve_graph(
    problem: Annotated[
        Literal["cover", "cut", "tour"],
        typer.Argument(metavar="PROBLEM", help="cover, cut or tour."),
    ],
    file: Annotated[Path, typer.Argument(help="The graph, or the cities of a tour.")],
    method: Annotated[
        Literal["agent", "search"],
        typer.Option(help="agent: the policy alone. search: adds local search."),
    ] = "search",
    time_limit: solving.TimeLimit = DEFAULT_TIME_LIMIT,
    seed: solving.Seed = 0,
    policy: solving.Policy = None,
    file_format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help=_FORMAT_HELP)
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="NAME", help=_WEIGHT_HELP)] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help=_DECIMAL_HELP)] = None,
    encoding: inputs.Encoding = None,
    as_json: solving.AsJson = False,
    out: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Save the result as .json.")
    ] = None,
    trace: Annotated[list[Path] | None, typer.Option(metavar="FILE", help=_TRACE_HELP)] = None,
    force: inputs.Force = False,
) -> None:
    """Find a small vertex cover, a large cut or a short tour."""

    result_paths, trace_paths = out or [], trace or []
    if not set(map(Path.resolve, result_paths)).isdisjoint(map(Path.resolve, trace_paths)):
        raise InputError("--out and --trace name the same file. Give each its own.")
    for kind, suffixes, paths in (
        (OutputKind.GRAPH_RESULT, (".json",), result_paths),
        (OutputKind.GRAPH_TRACE, TRACE_SUFFIXES, trace_paths),
    ):
        for path in paths:
            validate_output_path(path, suffixes, [file, *filter(None, [policy])])
            validate_overwrite(path, kind, force)
    instance = graphs.read(
        file, problem, file_format, weight=weight, decimal=decimal, encoding=encoding
    )
    # The trace runs first, so that its size limit cannot discard a result.
    steps = graphs.trace(problem, instance, policy) if trace_paths else None
    result = graphs.solve(problem, instance, method, time_limit, seed, policy)
    text = json.dumps(result.to_dict(), indent=2)
    # Files are written first, so that a closed pipe cannot lose them.
    for path in result_paths:
        with write_output(path, OutputKind.GRAPH_RESULT) as temporary:
            temporary.write_text(text + "\n")
    if steps:
        for path in trace_paths:
            steps.write(path, force=force)
    if as_json:
        print(text)
    else:
        _print_result(result, instance, [*result_paths, *trace_paths])
    sys.stdout.flush()


def _print_result(result: GraphResult, instance: Graph | Cities, saved_paths: list[Path]) -> None:

    size = format_count(len(instance.labels), "node")
    if isinstance(instance, Graph):
        size += f" and {format_count(len(instance.edges), 'edge')}"
    template, label = {
        "cover": ("A cover of size {} in a graph of {}: {}.", "Cover  "),
        "cut": ("A cut of weight {} in a graph of {}: {}.", "Side   "),
        "tour": ("A tour of length {} through {}: {}.", "Order  "),
    }[result.problem]
    status = "proven optimal" if result.status is Status.COMPLETE else "the best found"
    screen = Screen()
    screen.print_paragraph(template.format(f"{result.value:,.15g}", size, status), style="bold")
    screen.print_paragraph(
        format_truncated_list(result.nodes, _MAX_LISTED_NODES) or "(no nodes)", label
    )
    stages = [f"{s.name} {s.value:,.10g} in {format_duration(s.seconds)}" for s in result.stages]
    screen.print_paragraph("; ".join(stages), "Stages ")
    if len(result.nodes) > _MAX_LISTED_NODES:
        screen.print_paragraph("--json prints every node.")
    for path in saved_paths:
        screen.print_saved_path(path)
