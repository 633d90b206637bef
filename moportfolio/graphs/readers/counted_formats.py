"""The formats that declare their node and edge counts: DIMACS, Gset and METIS."""

from array import array
from collections.abc import Iterable
from itertools import islice

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.graphs.graph import MAX_EDGES, MAX_NODES, Graph, validate_size
from moportfolio.graphs.readers.rows import (
    COMMENT_PREFIXES,
    Row,
    TextTable,
    create_numeric_labels,
    is_integer,
    parse_count,
    parse_numbers,
)


def read_gset(table: TextTable) -> Graph:
    """Matrix Market differs only in giving the node count twice."""
    rows = iter(table)
    line_number, cells = next(rows)
    is_matrix_market = len(cells) == 3 and cells[0] == cells[1]
    return _read_edges(table, (line_number, cells[is_matrix_market:]), rows)


def read_dimacs(table: TextTable) -> Graph:
    rows = (
        (line_number, cells)
        for line_number, text in enumerate(table.lines, 1)
        if (cells := text.lower().split())
        and not cells[0].startswith(("c", "n", *COMMENT_PREFIXES))
    )
    line_number, cells = next(rows, (1, [""]))
    if cells[0] != "p" or len(cells) != 4:
        raise InputError(f'line {line_number}: expected "p edge NODES EDGES". Put it first.')
    edge_rows = ((number, row[row[0] in ("e", "a") :]) for number, row in rows)
    return _read_edges(table, (line_number, cells[2:]), edge_rows)


def _parse_counts(line_number: int, cells: list[str], max_width: int = 2) -> tuple[int, int]:
    if not 2 <= len(cells) <= max_width:
        raise InputError(f'line {line_number}: expected the counts. Write "NODES EDGES" first.')
    node_count = parse_count(cells[0], line_number, "nodes", MAX_NODES)
    return node_count, parse_count(cells[1], line_number, "edges", MAX_EDGES)


def _read_edges(table: TextTable, header: Row, rows: Iterable[Row]) -> Graph:
    node_count, edge_count = _parse_counts(*header)
    endpoints, line_numbers, weight_cells, width = array("q"), array("q"), [], 0
    for line_number, cells in rows:
        width = width or min(max(len(cells), 2), 3)
        if len(cells) != width:
            expected = "two nodes and a weight" if width == 3 else "two nodes"
            raise InputError(f"line {line_number}: expected {expected}. Correct the line.")
        endpoints.append(_parse_node(cells[0], line_number, 0, node_count))
        endpoints.append(_parse_node(cells[1], line_number, 0, node_count))
        weight_cells += cells[2:]
        line_numbers.append(line_number)
    if len(line_numbers) != edge_count:
        raise _create_count_error(header[0], edge_count, len(line_numbers))
    edges = np.array(endpoints, np.int64).reshape(-1, 2)
    first_node = int(edges.all())
    if not first_node and edges.max() == node_count:
        _parse_node("0", line_numbers[edges.argmin() // 2], 1, node_count)
    weights = parse_numbers(weight_cells, line_numbers, table.options.decimal_mark)
    labels = create_numeric_labels(node_count, first_node)
    return Graph(labels, edges - first_node, weights if weight_cells else np.ones(edge_count))


def _parse_node(cell: str, line_number: int, first_node: int, node_count: int) -> int:
    if is_integer(cell) and first_node <= (node := int(cell)) <= node_count:
        return node
    raise InputError(
        f"line {line_number}: {quote_text(cell)} is not a node from 1 to {node_count}. "
        "Correct it, or the counts."
    )


def _create_count_error(line_number: int, expected: int, actual: int) -> InputError:
    return InputError(
        f"line {line_number} declares {expected:,} edges, but there are {actual:,}. "
        "Check that the file is complete, or correct the count."
    )


def read_metis(table: TextTable) -> Graph:
    numbered_lines = enumerate(map(str.lstrip, table.lines), 1)
    rows = (
        (i, text.split()) for i, text in numbered_lines if not text.startswith(COMMENT_PREFIXES)
    )
    header_line, cells = next((row for row in rows if row[1]), (1, []))
    node_count, edge_count = _parse_counts(header_line, cells, max_width=4)
    flags = "".join(cells[2:3]).zfill(3)
    if len(flags) > 3 or flags.strip("01"):
        raise InputError(
            f"line {header_line}: {quote_text(flags)} is not a METIS format. Write 0, 1, 10 or 11."
        )
    has_sizes, has_node_weights, has_weights = map(int, flags)
    weight_count = parse_count(cells[3], header_line, "node weights", 1000) if cells[3:] else 1
    first_column, stride = has_sizes + has_node_weights * max(weight_count, 1), 1 + has_weights
    heads, degrees, line_numbers, weight_cells = array("q"), array("q"), array("q"), []
    for line_number, cells in islice(rows, node_count):
        del cells[:first_column]
        if len(cells) % stride:
            raise InputError(f"line {line_number}: the last neighbour has no weight. Add it.")
        degrees.append(len(cells) // stride)
        validate_size((len(heads) + degrees[-1]) // 2, "edges", MAX_EDGES)
        heads.extend(_parse_node(cell, line_number, 1, node_count) for cell in cells[::stride])
        weight_cells += cells[1::2] if has_weights else []
        line_numbers.extend([line_number] * degrees[-1])
    if extra_line := next((line_number for line_number, cells in rows if cells), None):
        raise InputError(
            f"line {extra_line}: all {node_count:,} nodes have their line, counting empty lines. "
            "Remove the extra lines, or correct the count."
        )
    # Editors drop the empty lines of isolated last nodes, so only missing edges prove truncation.
    if len(degrees) < node_count and len(heads) < 2 * edge_count:
        raise InputError(
            f"line {header_line} declares {node_count:,} nodes, but only {len(degrees):,} lines "
            "follow. Check that the file is complete."
        )
    arcs = np.column_stack([np.arange(len(degrees)).repeat(degrees), np.array(heads) - 1])
    weights = parse_numbers(weight_cells, line_numbers) if has_weights else np.ones(len(arcs))
    keys = arcs.min(axis=1) * MAX_NODES + arcs.max(axis=1) + 1j * weights
    _, first_arcs, groups = np.unique(keys, return_index=True, return_inverse=True)
    if len(unmatched := first_arcs[np.bincount(groups, np.sign(arcs @ [-1, 1])) != 0]):
        tail, head = arcs[unmatched.min()] + 1
        raise InputError(
            f"line {line_numbers[unmatched.min()]}: node {tail} lists {head}, which has no "
            "matching entry. List each edge at both endpoints, with the same weight."
        )
    is_forward = arcs[:, 0] <= arcs[:, 1]
    if edge_count not in (is_forward.sum(), len(arcs) / 2):
        raise _create_count_error(header_line, edge_count, int(is_forward.sum()))
    return Graph(create_numeric_labels(node_count), arcs[is_forward], weights[is_forward])
