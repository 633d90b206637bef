"""Adjacency and distance matrices, with or without labels."""

from itertools import islice

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.labels import is_aggregate_label
from moportfolio.graphs.graph import Graph
from moportfolio.graphs.readers.rows import Row, TextTable, create_numeric_labels, is_number

MAX_MATRIX_NODES = 3000
_LIST_ADVICE = 'For a list, head the columns "source" and "target", or "x" and "y".'
_NO_EDGE = ("", "-", "–", "inf", "∞", "x", "X")


def find_matrix_labels(rows: list[Row]) -> list[str] | None:
    """Return the labels if the first row and the first column list the same ones."""
    header, *body = (cells for _, cells in rows)
    if len(body) < 2 or max(map(len, body)) < 3:
        return None
    has_corner = not is_number(header[0]) and header[0] != body[0][0]
    is_short = len(header) < len(body[0]) and (len(header) > 3 or not is_number(header[0]))
    labels = header[has_corner:]
    is_match = labels[: len(body)] == [cells[0] for cells in body]
    return labels if is_match and (has_corner or is_short) else None


def read_matrix(table: TextTable) -> Graph:
    """An empty cell takes the value of its mirror image; if that is empty too, there is no edge."""
    rows: list[Row] = []
    for line_number, cells in islice(table, MAX_MATRIX_NODES + 2):
        if max(len(cells), len(rows) + 1) > MAX_MATRIX_NODES + 1:
            raise InputError(
                f"line {line_number}: the matrix exceeds the limit of {MAX_MATRIX_NODES:,} nodes. "
                "List its edges instead."
            )
        rows.append((line_number, cells))
    if len(rows) > 1 and rows[0][1] == [str(len(rows) - 1)]:  # a count of nodes
        del rows[0]
    labels, width = find_matrix_labels(rows), max(len(cells) for _, cells in rows)
    if labels:
        rows = [(line_number, cells[1:]) for line_number, cells in rows[1:]]
    elif len(rows) == width + 1:
        labels = rows.pop(0)[1]
    elif len(rows) == width - 1:
        labels = [cells.pop(0) for _, cells in rows]
    node_count = len(labels) if labels else width
    if labels and is_aggregate_label(labels[-1]) and rows[-1][1][-1:] != ["0"]:
        raise InputError(
            f"line {rows[-1][0]}: {quote_text(labels[-1])} may be a node or an aggregate of other "
            "rows. Remove its row and column, or rename the node."
        )
    has_text = rows[0][1] and rows[0][1][0][:1].isalpha() and rows[0][1][0] not in _NO_EDGE
    if has_text or len(rows) != node_count or any(len(cells) > node_count for _, cells in rows):
        raise InputError(
            f"line {rows[0][0]}: rows of {width:,} cells are not a square matrix of numbers "
            f"with the same labels across and down. {_LIST_ADVICE}"
        )
    if labels and len(set(labels) - {""}) < node_count:
        raise InputError("a label of the matrix is empty or repeated. Give each node its own.")
    grid = np.array([cells + [""] * (node_count - len(cells)) for _, cells in rows], object)
    is_given, matrix = ~np.isin(grid, _NO_EDGE), np.full(grid.shape, np.nan)
    line_numbers = np.array([line_number for line_number, _ in rows])
    cell_lines = line_numbers.repeat(is_given.sum(axis=1))
    matrix[is_given] = table.parse_cells(grid[is_given].tolist(), cell_lines.tolist())
    matrix = np.where(grid == "", matrix.T, matrix)
    is_different = (matrix != matrix.T) & ~(np.isnan(matrix) & np.isnan(matrix.T))
    for row, column in np.argwhere(is_different)[:1]:
        raise InputError(
            f"line {line_numbers[row]}: entry {column + 1}, {quote_text(grid[row, column])}, "
            f"differs from entry {row + 1} of line {line_numbers[column]}. Give a symmetric "
            f"matrix. {_LIST_ADVICE}"
        )
    if table.options.problem == "tour":
        for row, column in np.argwhere(np.triu(matrix == 0, 1))[:1]:
            raise InputError(
                f"line {line_numbers[row]}: the 0 in entry {column + 1} may be a distance or a "
                "missing edge. Leave a missing edge empty, and list a location only once."
            )
    edges = np.argwhere(np.triu(np.nan_to_num(matrix)))
    return Graph(tuple(labels or create_numeric_labels(node_count)), edges, matrix[*edges.T])
