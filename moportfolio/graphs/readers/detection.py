"""Determines a text file's format from its suffix and content, or reports the ambiguity."""

import re
from contextlib import suppress
from itertools import islice

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.graphs.graph import MAX_CITIES
from moportfolio.graphs.readers.counted_formats import read_metis
from moportfolio.graphs.readers.edge_lists import find_edge_header
from moportfolio.graphs.readers.matrices import find_matrix_labels
from moportfolio.graphs.readers.points import find_coordinate_columns
from moportfolio.graphs.readers.rows import TextTable, is_consecutive, is_integer, is_number

_SUFFIXES = {".graph": "metis", ".metis": "metis", ".mc": "gset", ".gset": "gset", ".mtx": "gset"}
_SUFFIXES |= {".edges": "edges", ".edgelist": "edges", ".xy": "points"}
_TSPLIB = re.compile(r"\s*(DIMENSION\s*:|EDGE_WEIGHT_TYPE|NODE_COORD_SECTION)", re.IGNORECASE)
_DIMACS_HEADER = re.compile(r"\s*p\s+[a-z]{2,}\s+\S+\s+\S+\s*$", re.IGNORECASE)
_DIMACS_LINE = re.compile(r"c\s|e(\s+\d+){2}")


def detect_format(table: TextTable, suffix: str) -> str:
    texts = [table.lines[line_number - 1] for line_number, _ in table.sample]
    first_text = next((text for text in table.lines if text.strip()[:1] not in "cC#%"), "")
    if any(map(_TSPLIB.match, table.lines[: table.sample[-1][0]])):
        return "tsplib"
    if _DIMACS_HEADER.match(first_text) or (texts[2:] and all(map(_DIMACS_LINE.match, texts))):
        return "dimacs"
    if table.lines[0].startswith("%%MatrixMarket"):
        return "gset"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    is_tour, rows = table.options.problem == "tour", [cells for _, cells in table.sample]
    if find_matrix_labels(table.sample):
        return "matrix"
    if find_edge_header(table):
        return "edges"
    if is_tour and any(
        find_coordinate_columns(row) for row in rows if not any(map(is_number, row))
    ):
        return "points"
    width = max(map(len, rows))
    if is_tour and width == 2 and all(len(row) == 2 for row in rows[1:]):
        return "points" if all(is_number(row[-1]) for row in rows[1:] or rows) else "edges"
    if counted_format := _detect_counted_format(table, rows):
        return counted_format
    if width > 3 and (rows[0][0] or width > 4):
        return "matrix"
    _reject_small_matrix(table, rows, width)
    return "points" if is_tour and _is_point_list(table, rows[0]) else "edges"


def _detect_counted_format(table: TextTable, rows: list[list[str]]) -> str | None:
    """Return the format if the first line holds the counts of nodes and edges."""
    first, widths = rows[0], [len(row) for row in rows[1:]]
    is_gset = len(first) == 2 and is_integer(first[0]) and 0 < len(widths) <= widths.count(3) + 1
    has_flags = not "".join(first[2:3]).strip("01")
    if not (2 <= len(first) <= 4 and all(map(is_integer, first)) and has_flags):
        return "gset" if is_gset and 3 in widths else None
    node_count, edge_count = map(int, first[:2])
    with suppress(InputError):
        read_metis(table)
        return "metis"
    if is_gset and 3 in widths:
        return "gset"
    if 2 * widths.count(len(first)) <= len(widths) > 0 and not table.delimiter:
        return "metis"
    if edge_count > node_count * (node_count - 1) // 2:
        return None
    row_count = invalid_count = 0
    for _, cells in islice(table, 1, None):
        row_count += 1
        invalid_count += not all(is_integer(cell) and int(cell) <= node_count for cell in cells[:2])
        if invalid_count > 1:
            return None
    # Among enough rows, a matching count is no coincidence, and one invalid node is a typing error.
    if len(first) == 2 and row_count == edge_count >= (6 if invalid_count else node_count):
        return "gset"
    if invalid_count or table.delimiter or edge_count < min(row_count, node_count + 1):
        return None
    raise InputError(
        f"line {table.sample[0][0]} may be an edge, or declare {node_count:,} nodes and "
        f"{edge_count:,} edges; {row_count:,} lines follow. Check that the file is complete, and "
        "give --format edges, gset or metis."
    )


def _reject_small_matrix(table: TextTable, rows: list[list[str]], width: int) -> None:
    """A matrix of two or three nodes has the shape of a list."""
    square = [row + [""] * (width - len(row)) for row in rows[-width:]]
    if width > 1 and len(rows) in (width, 4 if width == 3 else 0):
        grid = np.array(square, object)
        is_numeric = all(is_number(cell) or cell in ("", "-") for cell in grid.flat)
        is_diagonal_zero = not "".join(grid.diagonal()).strip("0.,-")
        if is_numeric and (is_diagonal_zero or (grid == grid.T).all()):
            raise InputError(
                f"line {table.sample[0][0]}: the rows may be a matrix or a list. "
                "Give --format matrix, edges or points."
            )


def _is_point_list(table: TextTable, first: list[str]) -> bool:
    """Three cells are a name with x and y, or x, y and z, or an edge with its weight."""
    has_header = len(first) == 1 or not any(map(is_number, first))
    rows = [cells for _, cells in islice(table, has_header, MAX_CITIES + 2) if len(cells) == 3]
    names, seconds = [row[0] for row in rows], [row[1] for row in rows]
    if 2 * sum(map(is_number, seconds)) <= len(rows):
        return False
    if not all(map(is_integer, names + seconds)):
        return True
    if len(set(names)) < len(names):
        return False
    # With more nodes than edges + 1, the rows would not be a connected graph.
    if is_consecutive(names) and len({*names, *seconds}) > len(rows) + 1:
        return True
    raise InputError(
        f"line {table.sample[0][0]}: the rows may be cities or weighted edges. Add a header, such "
        'as "id x y" or "from to weight", or give --format points or --format edges.'
    )
