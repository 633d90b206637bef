"""Refuses an edge list with too many nodes, in a tenth of the time that reading it would take."""

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.graphs.graph import MAX_NODES, validate_size
from moportfolio.graphs.readers.detection import detect_format
from moportfolio.graphs.readers.edge_lists import find_edge_layout
from moportfolio.graphs.readers.rows import ReadOptions, TextTable

_BLOCK_SIZE = 2**18  # characters
_SPECIAL_CHARACTERS = '"#%/{};,'
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def validate_node_count(text: str, suffix: str, options: ReadOptions) -> None:
    """Raise InputError if `text` is an edge list whose labels have over `MAX_NODES` hashes.

    The count is a lower bound: it skips the first block, and any with quotes, comments or padding.
    """
    start = text.rfind("\n", 0, _BLOCK_SIZE) + 1
    try:
        table = TextTable(text[:start].split("\n"), options)
        if not table.sample or not (
            options.is_format_given or detect_format(table, suffix) == "edges"
        ):
            return
        _, source, target, _ = find_edge_layout(table)
    except InputError:  # The reader decides, from the whole file.
        return
    hashes, line_number = [np.empty(0, np.uint64)], len(table.lines) - 1
    width, next_check_count = len(table.sample[-1][1]), MAX_NODES
    while end := text.rfind("\n", start, start + _BLOCK_SIZE) + 1:
        block, start = text[start:end], end
        line_number += block.count("\n")
        hashes.append(_hash_columns(block, table.delimiter, width, [source, target]))
        if 2 * line_number > next_check_count * 1.02 or start > len(text) - _BLOCK_SIZE:
            values = np.sort(np.concatenate(hashes))
            count = int(np.count_nonzero(np.diff(values))) + bool(len(values))
            validate_size(count, "nodes", MAX_NODES, f"up to line {line_number}: ")
            # Each further label adds at most one node.
            next_check_count = 2 * line_number + max(MAX_NODES - count, MAX_NODES // 4)


def _hash_columns(block: str, delimiter: str | None, width: int, columns: list[int]) -> np.ndarray:
    """Hash the first and last eight bytes of each cell, if every line has `width` plain cells."""
    content = bytes(8) + block.encode(errors="replace") + bytes(8)
    codes = np.frombuffer(content, np.uint8)[8:-8]
    is_separator = codes <= ord(" ")
    ends = np.flatnonzero(is_separator | (codes == ord(delimiter)) if delimiter else is_separator)
    starts = np.concatenate([[0], ends[:-1] + 1])
    is_plain = (
        width > max(columns)
        and not any(mark in block for mark in _SPECIAL_CHARACTERS if mark != delimiter)
        and np.array_equal(ends[width - 1 :: width], np.flatnonzero(codes == ord("\n")))
        and (ends > starts).all()
        and not (delimiter and block.count(delimiter) != len(ends) // width * (width - 1))
    )
    if not is_plain:
        return np.empty(0, np.uint64)
    starts, ends = (array.reshape(-1, width)[:, columns].ravel() for array in (starts, ends))
    words = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    shifts = (8 * np.maximum(8 - (ends - starts), 0)).astype(np.uint64)
    return np.asarray((words[starts + 8] << shifts) * _HASH_MULTIPLIER + (words[ends] >> shifts))
