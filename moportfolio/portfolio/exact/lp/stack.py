"""A suspended depth-first search: its open nodes, copied out of a thread's arena."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    DEPTH,
    ENTRY_COUNT,
    PARENT_DISTANCE,
    Arena,
)


class NodeStack(NamedTuple):
    """Nodes in ascending order of depth."""

    floats: np.ndarray
    top_offset: int
    open_share: float  # of the whole tree, if every branch halves it


def save_stack(arena: Arena, top_offset: int) -> NodeStack:
    """Copy the nodes up to the one at `top_offset`."""
    header, width = arena.integers[top_offset:], arena.width
    size = (
        arena.entries_offset + header[ENTRY_COUNT] * (width + COLUMN) + header[BASIC_COUNT] * width
    )
    return _create_stack(arena.floats[: top_offset + size].copy(), top_offset)


def split_stack(stack: NodeStack) -> list[NodeStack]:
    """Separate the bottom node, which has the largest subtree, from two or more."""
    offset = _list_offsets(stack.floats, stack.top_offset)[-2]
    upper = stack.floats[offset:].copy()
    upper.view(np.int64)[PARENT_DISTANCE] = 1
    return [
        _create_stack(stack.floats[:offset].copy(), 0),
        _create_stack(upper, stack.top_offset - offset),
    ]


def _list_offsets(floats: np.ndarray, top_offset: int) -> list[int]:
    integers, offsets = floats.view(np.int64), [top_offset]
    while offsets[-1] > 0:
        offsets.append(offsets[-1] - integers.item(offsets[-1] + PARENT_DISTANCE))
    return offsets


def _create_stack(floats: np.ndarray, top_offset: int) -> NodeStack:
    depths = floats.view(np.int64)[np.array(_list_offsets(floats, top_offset)) + DEPTH]
    return NodeStack(floats, top_offset, float((0.5**depths).sum()))
