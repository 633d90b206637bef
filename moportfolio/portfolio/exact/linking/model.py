"""A decomposed problem as the kernels see it: linking variables, patterns and arcs.

A *pattern* is one combination of a component's options. A *literal*, `2 * index + value`, is a
value of a linking variable. An *arc* pairs a pattern with a literal, such that the pattern is
feasible only if the literal of one of its arcs is true.
"""

import itertools
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.exact.linking.detection import NO_VARIABLE, Decomposition
from moportfolio.portfolio.formulation.milp import build_milp
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.sparse_rows import SparseRows, build_csr_index

FREE = 2  # the value of a linking variable that a node does not fix


class LinkingModel(NamedTuple):
    """Index `linking_count` is a variable that is always 0, for the patterns that need no other."""

    linking_variables: np.ndarray  # (linking_count,) indices in the problem
    linking_points: np.ndarray  # (linking_count, objective_count)
    rows: SparseRows  # every row, with only its linking entries, by linking index
    row_components: np.ndarray  # (row_count,); `component_count` for a master row
    master_rows: np.ndarray  # the rows of linking variables alone
    master_scales: np.ndarray  # float, the inverse mean coefficient of each master row
    pattern_offsets: np.ndarray  # (component_count + 1,)
    pattern_points: np.ndarray  # (pattern_count, objective_count)
    pattern_variables: np.ndarray  # (pattern_count, width), padded with NO_VARIABLE
    activity_offsets: np.ndarray  # (pattern_count + 1,)
    activities: np.ndarray  # (row index, what the pattern adds to the row)
    arc_offsets: np.ndarray  # (component_count + 1,)


class Arcs(NamedTuple):
    """The arcs, in the order of their patterns."""

    components: np.ndarray
    patterns: np.ndarray
    literals: np.ndarray


def build_linking_model(
    problem: Problem, decomposition: Decomposition
) -> tuple[LinkingModel, Arcs]:
    """List the patterns of every component, and derive their arcs from the rows."""
    linking_variables, components = decomposition
    patterns = [list(itertools.product(*component)) for component in components]
    pattern_counts = list(map(len, patterns))
    pattern_components = np.arange(len(patterns)).repeat(pattern_counts)
    columns = itertools.zip_longest(*itertools.chain(*patterns), fillvalue=NO_VARIABLE)
    pattern_variables = np.array(list(columns)).T.copy()
    # NO_VARIABLE indexes the padding.
    points = np.pad(problem.coefficients[:, : problem.objective_count], [(0, 1), (0, 0)])

    all_rows, linking_indices = build_milp(problem).rows, np.full(len(points), -1)
    linking_indices[linking_variables] = np.arange(len(linking_variables))
    entry_indices = linking_indices[all_rows.entries[:, 0]]
    triplet = all_rows.list_entry_rows(), entry_indices, all_rows.entries[:, 1]
    row_indices, indices, coefficients = (array[entry_indices >= 0] for array in triplet)
    rows = SparseRows.from_triplets([(row_indices, indices, coefficients)], all_rows.bounds)

    activity_patterns, activities = _compute_activities(all_rows, pattern_variables, len(points))
    row_components = np.full(len(rows.bounds), len(patterns))
    row_components[activities[:, 0]] = pattern_components[activity_patterns]
    master_rows = np.flatnonzero(row_components == len(patterns))
    arc_patterns, literals = _list_arcs(
        rows, row_components, pattern_components, activity_patterns, activities
    )
    arc_components = pattern_components[arc_patterns]
    model = LinkingModel(
        linking_variables,
        points[linking_variables],
        rows,
        row_components,
        master_rows,
        1 / rows.compute_scales()[master_rows],
        np.append(0, np.cumsum(pattern_counts)),
        points[pattern_variables].sum(axis=1),
        pattern_variables,
        activity_patterns.searchsorted(np.arange(len(pattern_variables) + 1)),
        activities,
        arc_components.searchsorted(np.arange(len(patterns) + 1)),
    )
    literals[literals < 0] = 2 * len(linking_variables)
    return model, Arcs(arc_components, arc_patterns, literals)


def _expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(start, start + length)`."""
    shifts = starts + lengths - lengths.cumsum()
    return np.asarray(np.arange(lengths.sum()) + shifts.repeat(lengths))


def _compute_activities(
    rows: SparseRows, pattern_variables: np.ndarray, variable_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return ascending patterns, and (row index, activity) for each row with their variables."""
    offsets, order = build_csr_index(rows.entries[:, 0], variable_count)
    patterns, positions = (pattern_variables != NO_VARIABLE).nonzero()
    variables, row_count = pattern_variables[patterns, positions], len(rows.bounds) + 1
    lengths = np.diff(offsets)[variables]
    entries = order[_expand_ranges(offsets[variables], lengths)]
    keys = patterns.repeat(lengths) * row_count + rows.list_entry_rows()[entries]
    keys, key_indices = np.unique(keys, return_inverse=True)
    amounts = np.zeros(len(keys), np.int64)
    np.add.at(amounts, key_indices, rows.entries[entries, 1])
    return keys // row_count, np.column_stack([keys % row_count, amounts])


def _list_arcs(
    rows: SparseRows,
    row_components: np.ndarray,
    pattern_components: np.ndarray,
    activity_patterns: np.ndarray,
    activities: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pattern and the literal of each arc; -1 if the pattern needs no literal.

    If a pattern violates a row whenever each linking variable in it takes its worse value, it
    needs the better value of one. The shortest such row gives its arcs.
    """
    (activity_rows, amounts), coefficients = activities.T, rows.entries[:, 1]
    pattern_count, lengths = len(pattern_components), np.diff(rows.offsets)
    max_slacks = rows.bounds - rows.sum_by_row(np.minimum(coefficients, 0))
    min_slacks = rows.bounds - rows.sum_by_row(np.maximum(coefficients, 0))
    # A pattern that violates a row under any linking values has no arc.
    slacks = max_slacks[activity_rows]
    changes = (amounts > slacks).astype(np.int64) - (slacks < 0)
    violation_counts = np.bincount(row_components, max_slacks < 0, pattern_components[-1] + 1)
    violation_counts = violation_counts[pattern_components]
    is_feasible = violation_counts + np.bincount(activity_patterns, changes, pattern_count) == 0

    candidates = np.flatnonzero(amounts > min_slacks[activity_rows])
    candidates = candidates[lengths[activity_rows[candidates]].argsort(kind="stable")]
    patterns, first_indices = np.unique(activity_patterns[candidates], return_index=True)
    clause_rows = activity_rows[candidates[first_indices]]
    starts, arc_counts = np.full(pattern_count, len(coefficients)), np.ones(pattern_count, np.int64)
    starts[patterns], arc_counts[patterns] = rows.offsets[clause_rows], lengths[clause_rows]
    arc_counts *= is_feasible
    literals = np.append(2 * rows.entries[:, 0] + (coefficients < 0), -1)
    return np.arange(pattern_count).repeat(arc_counts), literals[_expand_ranges(starts, arc_counts)]
