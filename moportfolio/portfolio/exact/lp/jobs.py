"""Groups local bounds into jobs, each of which one search tree covers."""

from dataclasses import dataclass, field

import numpy as np

from moportfolio.portfolio.exact.lp.stack import NodeStack
from moportfolio.portfolio.pareto.archive import create_low_discrepancy_permutation


@dataclass(eq=False)
class Job:
    """Neighbouring local bounds, and the open nodes of their search tree."""

    root_index: int = -1  # chosen when the job starts
    stacks: list[NodeStack] = field(default_factory=list)
    is_abandoned: bool = False

    @property
    def open_share(self) -> float:
        """The estimated part of the tree that is yet to be searched."""
        if self.root_index < 0 or self.is_abandoned:
            return 1.0
        return sum(stack.open_share for stack in self.stacks)


def cluster_bounds(lower_bounds: np.ndarray, is_selected: np.ndarray, max_size: int) -> np.ndarray:
    """Return a cluster for each selected row, numbered so that consecutive ones lie far apart.

    Two objectives give runs of adjacent bounds; more give median splits on each in turn.
    """
    points, objective_count = lower_bounds[is_selected], lower_bounds.shape[1]
    if objective_count <= 2:
        ranks = lower_bounds[:, 0].argsort().argsort()[is_selected]
        clusters = np.unique(ranks // max_size, return_inverse=True)[1]
    else:
        clusters, level = np.zeros(len(points), np.int64), 0
        while len(points) > max_size << level:
            order = np.lexsort((points[:, level % objective_count], clusters))
            level += 1
            clusters[order] = (np.arange(len(points)) << level) // len(points)
    return create_low_discrepancy_permutation(int(clusters.max()) + 1)[clusters]


def partition_by_root(root_gaps: np.ndarray, max_ratio: float) -> list[tuple[int, np.ndarray]]:
    """Split bounds until each part has a root that suits it; return (root index, bound indices).

    `root_gaps` is (bound_count, root_count). A root suits a part if it leaves a gap of at most
    `max_ratio` times the largest that the bounds have under their own best roots.
    """
    own_roots, own_gaps = root_gaps.argmin(axis=1), root_gaps.min(axis=1)
    parts, pending = [], [np.arange(len(root_gaps))]
    while pending:
        indices = pending.pop()
        gaps = root_gaps[indices].max(axis=0)
        root_index = int(gaps.argmin())
        if gaps[root_index] > max_ratio * max(own_gaps[indices].max(), 0):
            anchor = own_roots[indices[root_gaps[indices, root_index].argmax()]]
            order = indices[root_gaps[indices, anchor].argsort(kind="stable")]
            order = order[(own_roots[order] != anchor).argsort(kind="stable")]
            middle = max(len(order) // 2, 1)
            pending += [order[:middle], order[middle:]]
        else:
            parts.append((root_index, indices))
    return parts
