"""Selects the reader for a file, a networkx graph or an array of points."""

import csv
import io
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.content import FilePath, prefix_error_path, read_bytes
from moportfolio.formats.graph.dispatch import get_declared_encoding, parse_graph_document
from moportfolio.formats.graph.raw_graph import convert_networkx
from moportfolio.formats.tabular.dispatch import read_grids
from moportfolio.formats.tabular.table import WORKBOOK_SUFFIXES, count_filled
from moportfolio.formats.text import decode_text
from moportfolio.formats.values import format_cell
from moportfolio.graphs.graph import MAX_CITIES, MAX_EDGES, MAX_NODES, Cities, Graph, validate_size
from moportfolio.graphs.readers import conversion
from moportfolio.graphs.readers.counted_formats import read_dimacs, read_gset, read_metis
from moportfolio.graphs.readers.detection import detect_format
from moportfolio.graphs.readers.edge_lists import read_edge_list
from moportfolio.graphs.readers.matrices import read_matrix
from moportfolio.graphs.readers.node_count import validate_node_count
from moportfolio.graphs.readers.points import read_points
from moportfolio.graphs.readers.rows import ReadOptions, TextTable
from moportfolio.graphs.readers.tsplib import read_tsplib
from moportfolio.graphs.readers.weights import select_weight_name

MAX_BYTES = 128_000_000
MAX_DOCUMENT_CHARACTERS = 32_000_000  # GraphML and JSON take more memory for each character
MAX_LINE_CHARACTERS = 10_000_000
_READERS: dict[str, Callable[[TextTable], Graph | Cities]] = {
    "edges": read_edge_list,
    "matrix": read_matrix,
    "dimacs": read_dimacs,
    "metis": read_metis,
    "gset": read_gset,
    "tsplib": read_tsplib,
    "points": read_points,
}


def read(
    path: FilePath,
    problem: str,
    format: str | None = None,
    *,
    weight: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Graph | Cities:
    """Read the graph for a "cover" or a "cut", or the cities for a "tour".

    Args:
        path: The file.
        problem: "cover", "cut" or "tour".
        format: "edges", "matrix", "dimacs", "metis", "gset", "tsplib" or "points"; None detects.
        weight: The column or attribute with the edge weights, or "none" for weights of 1.
        decimal: The decimal mark, "." or ",", for a file that does not prove it.
        encoding: The text encoding; default: detected.
    """
    options = _create_options(problem, weight, decimal, format)
    with prefix_error_path(path):
        content = read_bytes(path, MAX_BYTES, "Use a smaller graph.")
        if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
            text = _convert_workbook(path, content)
            options = options._replace(decimal_mark=options.decimal_mark or ".")
        else:
            text, _ = decode_text(content, encoding or get_declared_encoding(content))
        del content
        if format is None and text.lstrip().startswith(("<", "{")):
            validate_size(len(text), "characters of GraphML or JSON", MAX_DOCUMENT_CHARACTERS)
            instance = conversion.convert_raw_graph(parse_graph_document(text), options)
            return _adapt_instance(instance, problem)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        line_count, suffix = text.count("\n") - text.endswith("\n"), Path(path).suffix.lower()
        validate_size(line_count, "lines", MAX_EDGES)
        if 2 * line_count > MAX_NODES and format in (None, "edges"):
            validate_node_count(text, suffix, options)
        lines = text.split("\n")[: line_count + 1]
        validate_size(max(map(len, lines)), "characters in one line", MAX_LINE_CHARACTERS)
        if not (table := TextTable(lines, options)).sample:
            raise InputError("the file has no data. Check that this is the right file.")
        format = format or detect_format(table, suffix)
        if format != "edges":
            select_weight_name({}, options)  # rejects a name
        instance = _READERS[format](table)
        if isinstance(instance, Graph) and not options.is_weighted:
            instance = replace(instance, weights=np.ones(len(instance.edges)))
        return _adapt_instance(instance, problem)


def _convert_workbook(path: FilePath, content: bytes) -> str:
    """Return the first visible sheet that has content as CSV, with one line for each row."""
    text = io.StringIO()
    grids = (grid for grid in read_grids(path, content=content) if not grid.is_hidden)
    rows = next((grid.rows for grid in grids if any(map(count_filled, grid.rows))), [])
    csv.writer(text).writerows(
        ["" if cell is None else " ".join(format_cell(cell).split()) for cell in row]
        for row in rows
    )
    return text.getvalue()


def load_instance(source: Any, problem: str, weight: str | None = None) -> Graph | Cities:
    """Like `read`, for any source that `solve` accepts."""
    if isinstance(source, str | os.PathLike):
        return read(source, problem, weight=weight)
    options = _create_options(problem, weight)
    if hasattr(source, "is_directed"):
        source = conversion.convert_raw_graph(convert_networkx(source), options)
    elif weight is not None:
        raise InputError("weight applies to a path or a networkx graph. Pass it to read instead.")
    elif not isinstance(source, Graph | Cities):
        source = conversion.convert_points(source)
    return _adapt_instance(source, problem)


def _create_options(
    problem: str, weight: str | None, decimal: str | None = None, format: str | None = None
) -> ReadOptions:
    for name, value, choices in (
        ("problem", problem or "", ("cover", "cut", "tour")),
        ("format", format, tuple(_READERS)),
        ("decimal", decimal, (".", ",")),
    ):
        if value is not None and value not in choices:
            listed = ", ".join(map(quote_text, choices))
            raise InputError(f"{name} must be one of {listed}, got {quote_text(str(value))}.")
    is_weighted = problem != "cover" and weight != "none"
    # Weights that are ignored need no decimal mark.
    decimal_mark = decimal or ("." if problem != "tour" and not is_weighted else "")
    weight = weight if is_weighted else None
    return ReadOptions(problem, is_weighted, weight, decimal_mark, format is not None)


def _adapt_instance(instance: Graph | Cities, problem: str) -> Graph | Cities:
    if not instance.labels:
        raise InputError("there are no nodes. Check that this is the right input.")
    if problem == "tour":
        validate_size(len(instance.labels), "cities", MAX_CITIES)
        if isinstance(instance, Graph):
            return conversion.convert_graph_to_cities(instance)
    elif isinstance(instance, Cities):
        raise InputError(f"these are cities, and {problem} needs edges. Give a graph, or use tour.")
    return instance
