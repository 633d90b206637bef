"""The two kinds of input: a graph for cover and cut, and cities for a tour."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.errors import InputError

MAX_NODES = 5_000_000
MAX_EDGES = 5_000_000
MAX_CITIES = 10_000  # their distance matrix takes 0.8 GB


@dataclass(frozen=True, eq=False)
class Graph:
    """Undirected edges, including the self-loops and parallel edges of the source."""

    labels: tuple[str, ...]
    edges: np.ndarray  # int64, (edge_count, 2): indices in `labels`
    weights: np.ndarray  # float64, (edge_count,)


@dataclass(frozen=True, eq=False)
class Cities:
    """`compute_distances()` returns a square, symmetric float matrix."""

    labels: tuple[str, ...]
    compute_distances: Callable[[], np.ndarray]
    points: np.ndarray | None = None  # (city_count, 2 or 3), if the source has coordinates
    network: csr_array | None = None  # the adjacency matrix, if distances are shortest paths


def build_adjacency_matrix(node_count: int, edges: np.ndarray, weights: np.ndarray) -> csr_array:
    """Return the symmetric adjacency matrix, in which parallel edges add up."""
    arcs = edges.T.ravel(), edges[:, ::-1].T.ravel()
    return csr_array((np.tile(weights, 2), arcs), (node_count, node_count))


def validate_size(size: int, noun: str, limit: int, location: str = "") -> None:
    if size > limit:
        raise InputError(f"{location}{size:,} {noun} exceed the limit of {limit:,}. Use fewer.")
