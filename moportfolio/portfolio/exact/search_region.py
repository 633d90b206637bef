"""The search region: every unknown point is at or above one of the open local lower bounds.

The bounds are those of Klamroth, Lacour and Vanderpooten (2015). A split bound stays as the parent
of its copies, so the bounds that a point reaches are found by a tree traversal.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.kernels import compile_inline, compile_kernel
from moportfolio.portfolio.pareto.archive import Archive, create_low_discrepancy_permutation

# Columns of `BoundTree.fields`. NEXT is where a traversal continues after the subtree.
# A copy inherits every column from SCALARIZATION on.
CHILD, NEXT, SCALARIZATION, SHIFT, PROOF_JOB, GAP_JOB = range(6)
OPEN, CLOSED = -1, 0  # in the CHILD column; a positive value is the first child
NO_POINT = NO_JOB = -1
_POINT_BATCH_SIZE = 1024


class BoundTree(NamedTuple):
    """Each array has one row for each local bound."""

    lower_bounds: np.ndarray  # (rows, objective_count) the totals that reach the bound
    defining_points: np.ndarray  # (rows, objective_count) the point that set each component
    fields: np.ndarray  # (rows, 6)
    reached_rows: np.ndarray  # scratch


class SearchRegion:
    """The local bounds, split as points arrive, up to `max_row_count` rows in all.

    A region that starts with several bounds has no spare rows, and is never split.
    """

    def __init__(self, initial_bounds: np.ndarray, max_row_count: int) -> None:
        count, objective_count = initial_bounds.shape
        tree = self.tree = _create_tree(max(count, min(max_row_count, 4096)), objective_count)
        tree.lower_bounds[:count], tree.defining_points[:count] = initial_bounds, NO_POINT
        tree.fields[:count] = OPEN, 0, 0, 0, NO_JOB, NO_JOB
        self.points = np.empty((0, objective_count), np.int64)
        # For a bound c with SHIFT h: each feasible point >= c + h is at most h above a known one.
        self.shifts: list[np.ndarray | None] = [None]
        self.insertion_count = 0  # of the archive, at the last split
        # Unsplit bounds cover more than they need to, which is sound.
        self._is_full = max_row_count <= count
        self._row_count, self._max_row_count = count, max_row_count

    def get_open_rows(self) -> np.ndarray:
        """Return the rows of the open bounds."""
        return (self.tree.fields[: self._row_count, CHILD] == OPEN).nonzero()[0]

    def close_rows(self, rows: np.ndarray) -> None:
        """Record that no unknown point reaches these bounds."""
        self.tree.fields[rows, CHILD] = CLOSED

    def add_archive_points(self, archive: Archive, deadline: Deadline) -> None:
        """Split by the points that the archive has gained since the last call."""
        if archive.insertion_count > self.insertion_count:
            self.split_bounds(archive.get_points_since(self.insertion_count), deadline)
            self.insertion_count = archive.insertion_count

    def split_bounds(self, points: np.ndarray, deadline: Deadline) -> None:
        """Replace each bound that one of `points` reaches by copies that exceed the point."""
        if self._is_full or not len(points):
            return
        next_index = len(self.points)
        points = points[create_low_discrepancy_permutation(len(points))]
        self.points = np.concatenate([self.points, points])
        while True:
            batch = self.points[: next_index + _POINT_BATCH_SIZE]
            next_index, self._row_count = _split_tree(self.tree, self._row_count, batch, next_index)
            if next_index == len(self.points) or deadline.is_expired():
                return
            if next_index == len(batch):
                continue
            if len(self.tree.fields) >= self._max_row_count:
                self._is_full = True
                return
            capacity = min(4 * len(self.tree.fields), self._max_row_count)
            larger = _create_tree(capacity, points.shape[1])
            for old, new in zip(self.tree, larger, strict=True):
                new[: self._row_count] = old[: self._row_count]
            self.tree = larger


def _create_tree(row_count: int, objective_count: int) -> BoundTree:
    return BoundTree(
        np.empty((row_count, objective_count), np.int64),
        np.empty((row_count, objective_count), np.int32),
        np.empty((row_count, GAP_JOB + 1), np.int32),
        np.empty(row_count, np.int32),
    )


@compile_inline
def _is_copy_needed(tree: BoundTree, points: np.ndarray, row: int, index: int, raised: int) -> bool:
    """A copy raised past one of its other defining points lies within another bound's region."""
    for objective in range(points.shape[1]):
        other = tree.defining_points[row, objective]
        if objective != raised and other >= 0 and points[other, raised] < points[index, raised]:
            return False
    return True


@compile_kernel
def _split_tree(
    tree: BoundTree, row_count: int, points: np.ndarray, first_index: int
) -> tuple[int, int]:
    """Return the index of the first point for which rows ran out, and the new row count."""
    objective_count, fields = points.shape[1], tree.fields
    for index in range(first_index, len(points)):
        row = reached_count = 0
        while True:
            is_reached = fields[row, CHILD] != CLOSED
            for objective in range(objective_count):
                is_reached &= points[index, objective] >= tree.lower_bounds[row, objective]
            if is_reached and fields[row, CHILD] == OPEN:
                tree.reached_rows[reached_count] = row
                reached_count += 1
                is_reached = False
            row = fields[row, CHILD if is_reached else NEXT]
            if row == 0:
                break
        if row_count + reached_count * objective_count > len(fields):
            return index, row_count
        for parent in tree.reached_rows[:reached_count]:
            first_child = row_count
            for raised in range(objective_count):
                if _is_copy_needed(tree, points, parent, index, raised):
                    for axis in range(objective_count):
                        tree.lower_bounds[row_count, axis] = tree.lower_bounds[parent, axis]
                        tree.defining_points[row_count, axis] = tree.defining_points[parent, axis]
                    tree.lower_bounds[row_count, raised] = points[index, raised] + 1
                    tree.defining_points[row_count, raised] = index
                    fields[row_count, CHILD], fields[row_count, NEXT] = OPEN, row_count + 1
                    for field in range(SCALARIZATION, GAP_JOB + 1):
                        fields[row_count, field] = fields[parent, field]
                    row_count += 1
            if row_count > first_child:
                fields[row_count - 1, NEXT] = fields[parent, NEXT]
            fields[parent, CHILD] = first_child if row_count > first_child else CLOSED
    return len(points), row_count
