"""The result of a solve, and the verification that every solution passes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from moportfolio.core.stages import Stage
from moportfolio.core.status import Status
from moportfolio.graphs.graph import Graph


@dataclass(frozen=True)
class GraphResult:
    """`nodes` are the cover, one side of the cut, or the order of the tour."""

    problem: str
    status: Status  # COMPLETE if `value` is proven optimal, and otherwise PARTIAL
    nodes: tuple[str, ...]
    indices: tuple[int, ...]  # of `nodes` in the input
    value: float  # an int if it is a sum of integers
    stages: tuple[Stage, ...] = field(default=(), compare=False)
    interrupted: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        return {
            "format": 1,
            "problem": self.problem,
            "status": str(self.status),
            "value": self.value,
            "nodes": list(self.nodes),
            "stages": [stage._asdict() for stage in self.stages],
        }


def evaluate_cover(graph: Graph, indices: np.ndarray) -> float:
    is_covered = _create_mask(len(graph.labels), indices)[graph.edges].any(axis=1)
    if not is_covered.all():
        raise RuntimeError(f"Cover verification failed: edge {is_covered.argmin()} is uncovered.")
    return len(indices)


def evaluate_cut(graph: Graph, indices: np.ndarray) -> float:
    sides = _create_mask(len(graph.labels), indices)[graph.edges]
    return _sum_exactly(graph.weights[sides[:, 0] != sides[:, 1]])


def evaluate_tour(
    city_count: int, compute_legs: Callable[[np.ndarray], np.ndarray], indices: np.ndarray
) -> float:
    if not (is_visited := _create_mask(city_count, indices)).all():
        raise RuntimeError(f"Tour verification failed: city {is_visited.argmin()} is missing.")
    return _sum_exactly(compute_legs(indices))


def _create_mask(node_count: int, indices: np.ndarray) -> np.ndarray:
    counts = np.bincount(indices, minlength=node_count)
    if counts.max() > 1:
        raise RuntimeError(f"Verification failed: node {counts.argmax()} occurs twice.")
    return counts > 0


def _sum_exactly(terms: np.ndarray) -> float:
    is_integral = (terms == terms.round()).all()
    return sum(map(int, terms.tolist())) if is_integral else math.fsum(terms.tolist())
