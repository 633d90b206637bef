"""Lists of edges between labelled nodes, with or without a header."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, compress, count, islice, takewhile

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.raw_graph import is_oneway_name
from moportfolio.formats.tabular.header import select_header
from moportfolio.formats.tabular.headings import find_heading, normalize_heading
from moportfolio.graphs.graph import MAX_NODES, Graph, validate_size
from moportfolio.graphs.readers.rows import (
    TextTable,
    is_consecutive,
    is_number,
    reject_oneway_edges,
)
from moportfolio.graphs.readers.weights import ID_HEADINGS, WEIGHT_HEADINGS, select_weight_name

_SOURCES = "source from src node1 nodea vertex1 city1 id1 fromnodeid fromnode origin start tail u"
_TARGETS = "target to dst node2 nodeb vertex2 city2 id2 tonodeid tonode destination end head v"
_BLOCK_LINE_COUNT = 4096
_HEADER_ADVICE = 'Head the columns of the two nodes "source" and "target".'


def find_edge_header(table: TextTable) -> tuple[int, int, int] | None:
    """Return the index of a header that names both endpoints, and their column indices."""
    rows = [cells for _, cells in table.sample]

    def list_layouts(index: int, cells: list[str]) -> Iterator[tuple[tuple[()], tuple[int, int]]]:
        source, target = find_heading(cells, _SOURCES), find_heading(cells, _TARGETS)
        if source is not None and target is not None and not any(map(is_number, cells)):
            # "u v" may also be one edge among others.
            labels = {label for row in rows[:index] + rows[index + 1 :] for label in row[:2]}
            are_letters = all(len(label) == 1 and label.isalpha() for label in labels)
            if labels.isdisjoint(filter(None, cells)) and not (are_letters and cells == ["u", "v"]):
                yield (), (source, target)

    top_rows = takewhile(lambda cells: len(cells) < 2 or not is_number(cells[-1]), rows)
    header = select_header(top_rows, list_layouts, lambda *_: True)
    return header and (header[0], *header[1])


def read_edge_list(table: TextTable) -> Graph:
    start, source, target, weight = find_edge_layout(table)
    min_width = max(source, target, weight or 0) + 1
    max_width = max(min_width, len(table.sample[start - 1][1]) if start else 0)
    node_indices: dict[str, int] = defaultdict(count().__next__)
    endpoints, line_numbers, weight_cells = array("q"), array("q"), []
    first_line = table.sample[start - 1][0] + 1 if start else table.sample[0][0]
    all_lines = range(first_line, len(table.lines) + 1)
    for offset in range(0, len(all_lines), _BLOCK_LINE_COUNT):
        block, width = all_lines[offset : offset + _BLOCK_LINE_COUNT], max_width
        if (cells := table.split_plain_lines(block, width)) is not None:
            line_numbers.extend(block)
        else:
            rows = list(table.iterate_rows(block))
            for line_number, row in rows:
                if not (min_width <= len(row) <= max_width and row[source] and row[target]):
                    raise _create_row_error(table, line_number, weight is not None)
                line_numbers.append(line_number)
            cells, width = [cell for _, row in rows for cell in row[:min_width]], min_width
        pairs = zip(cells[source::width], cells[target::width], strict=True)
        endpoints.extend(map(node_indices.__getitem__, chain.from_iterable(pairs)))
        weight_cells += [] if weight is None else cells[weight::width]
        validate_size(len(node_indices), "nodes", MAX_NODES, f"up to line {block[-1]}: ")
    edges = np.array(endpoints, np.int64).reshape(-1, 2)
    labels, edges = _merge_equivalent_labels(node_indices, edges, line_numbers)
    weights = table.parse_cells(weight_cells, line_numbers) if weight_cells else None
    return Graph(labels, edges, np.ones(len(edges)) if weights is None else weights)


def _merge_equivalent_labels(
    node_indices: dict[str, int], edges: np.ndarray, line_numbers: Sequence[int]
) -> tuple[tuple[str, ...], np.ndarray]:
    """A label with decomposed accents is the composed one. "2.0" may or may not be "2"."""
    labels, targets = tuple(node_indices), np.arange(len(node_indices))
    for index, label in enumerate(labels):
        if not label.isascii():
            targets[index] = node_indices.get(unicodedata.normalize("NFC", label), index)
        elif label.endswith(".0") and label[0].isdecimal() and label[:-2] in node_indices:
            raise InputError(
                f"line {line_numbers[(edges == index).argmax() // 2]}: {quote_text(label)} and "
                f"{quote_text(label[:-2])} look like one node. Write it one way."
            )
    is_kept = targets == np.arange(len(labels))
    return tuple(compress(labels, is_kept.tolist())), (is_kept.cumsum() - 1)[targets][edges]


def _create_row_error(table: TextTable, line_number: int, has_weight: bool) -> InputError:
    text = table.lines[line_number - 1]
    has_open_quote = text.count('"') % 2
    fix = "Close the quote on its line" if has_open_quote else "Give every edge the same columns"
    return InputError(
        f"line {line_number}: expected two nodes{' and a weight' * has_weight}, but found "
        f"{quote_text(text)}. {fix}."
    )


def find_edge_layout(table: TextTable) -> tuple[int, int, int, int | None]:
    """Return the index of the first edge's row, and the columns of its nodes and its weight."""
    named_header = find_edge_header(table)
    index, source, target = named_header or (0, 0, 1)
    line_number, header = table.sample[index]
    if not named_header and not _has_unnamed_header(table):
        select_weight_name({}, table.options)  # rejects a name
        return 0, 0, 1, 2 if len(header) > 2 else None
    body = [cells for _, cells in islice(table, index + 1, 1000)]
    columns = [[cells[i] for cells in body if i < len(cells)] for i in range(len(header))]
    for column, heading in enumerate(header):
        if is_oneway_name(heading):
            reject_oneway_edges(
                (cells[column] for _, cells in table if column < len(cells)), table.options
            )
    if not named_header:
        headings = list(map(normalize_heading, header))
        if len(header) > 2 and not header[0]:  # the index of a data frame
            source, target = 1, 2
        if headings[source] in WEIGHT_HEADINGS or headings[target] in WEIGHT_HEADINGS:
            raise InputError(f"line {line_number}: a node's column holds weights. {_HEADER_ADVICE}")
        may_be_shifted = len(header) > 2 and headings[2] not in WEIGHT_HEADINGS and not source
        if may_be_shifted and (headings[0] in ID_HEADINGS or is_consecutive(columns[0])):
            raise InputError(
                f"line {line_number}: {quote_text(header[0])} may hold nodes or row numbers. "
                + _HEADER_ADVICE
            )
        if len(header) == target + 2 and table.options.weight is None:
            return 1, source, target, target + 1
    others = [i for i in range(len(header)) if i not in (source, target)]
    name = select_weight_name({header[i]: columns[i] for i in others}, table.options)
    return index + 1, source, target, None if name is None else header.index(name)


def _has_unnamed_header(table: TextTable) -> bool:
    """Return whether the first row is a header with unknown names, such as "person,friend"."""
    line_number, first = table.sample[0]
    if len(table.sample) < 2 or len(first) < 2 or any(map(is_number, first)):
        return False
    if len(first) > 2 or all(is_number(cell) for _, row in table.sample[1:] for cell in row[:2]):
        return True
    if any(len(cell) < 2 or not cell[0].isalpha() for cell in first):
        return False
    styles: set[tuple[bool, bool]] = set()
    for _, cells in islice(table, 1, None):
        if first[0] in cells or first[1] in cells:
            return False
        styles.update(map(_get_label_style, cells))
    if styles.isdisjoint(map(_get_label_style, first)):
        return True
    if table.options.is_format_given:
        return False
    raise InputError(
        f"line {line_number}: {quote_text(first[0])} and {quote_text(first[1])} occur nowhere "
        f"else, so they may be headings or an edge. {_HEADER_ADVICE} For an edge, give "
        "--format edges."
    )


def _get_label_style(label: str) -> tuple[bool, bool]:
    return label[:1].islower(), any(map(str.isdigit, label))
