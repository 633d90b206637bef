"""Auxiliary variables that equal the OR of a cell's first entries, for `once` and for coverage."""

import numpy as np

from moportfolio.portfolio.formulation.auxiliary import AuxiliaryVariables
from moportfolio.portfolio.formulation.sparse_rows import SparseRows

_MAX_BATCH_CELLS = 2**22


def add_disjunctions(
    auxiliary: AuxiliaryVariables,
    project_indices: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (range index, variable) pairs whose variables sum to the OR of each range of `items`.

    Ranges with the same start are consecutive and by increasing end, and each builds on the one
    before it. Equal ranges share a variable. The choices of one project are exclusive, so their
    sum needs none.
    """
    variables, projects, first = items.tolist(), project_indices.tolist(), auxiliary.end_index
    nodes: dict[tuple[int, ...], int] = {}  # by its inputs
    range_indices: list[int] = []
    summands: list[int] = []
    defining_ranges = []
    inputs: tuple[int, ...] = ()
    previous_start, previous_end = -1, 0
    for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        if start != previous_start:
            inputs, previous_end = (), start
        inputs = tuple(sorted((*inputs, *variables[previous_end:end])))
        if inputs[-1] >= first or projects[inputs[0]] != projects[inputs[-1]]:
            if inputs not in nodes:
                nodes[inputs] = first + len(nodes)
                defining_ranges.append((start, end))
            inputs = (nodes[inputs],)
        range_indices += [index] * len(inputs)
        summands += inputs
        previous_start, previous_end = start, end
    if nodes:
        ranges = np.array(defining_ranges).T
        auxiliary.add_variables(
            len(nodes),
            lambda selections: _evaluate_ranges(selections, items, *ranges),
            lambda indices: _build_rows(indices, list(nodes), project_indices),
        )
    return np.array(range_indices, np.int64), np.array(summands, np.int64)


def _evaluate_ranges(
    selections: np.ndarray, items: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    values = np.empty((len(selections), len(starts)), bool)
    batch_size = max(1, _MAX_BATCH_CELLS // len(items))
    for first in range(0, len(selections), batch_size):
        selected = selections[first : first + batch_size, items]
        counts = selected.cumsum(axis=1, dtype=np.int32)
        values[first : first + batch_size] = (
            counts[:, ends - 1] > counts[:, starts] - selected[:, starts]
        )
    return values


def _build_rows(
    indices: np.ndarray, nodes: list[tuple[int, ...]], project_indices: np.ndarray
) -> SparseRows:
    """A variable is at most the sum of its inputs, and at least that of each project's."""
    inputs = np.array([index for node in nodes for index in node])
    owners, count = np.arange(len(nodes)).repeat(list(map(len, nodes))), len(nodes)
    groups = np.append(project_indices, -1)[np.minimum(inputs, len(project_indices))]
    is_first = np.append(True, (np.diff(owners) != 0) | (np.diff(groups) != 0))
    rows = count + is_first.cumsum() - 1
    triplets = [
        (np.arange(count), indices, 1),
        (owners, inputs, -1),
        (rows, inputs, 1),
        (rows[is_first], indices[owners[is_first]], -1),
    ]
    return SparseRows.from_triplets(triplets, np.zeros(rows[-1] + 1, np.int64))
