"""Random road networks."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

EXPONENT_RANGE = (1.4, 1.7)


class RandomRoads(NamedTuple):
    """Node 0 is the start."""

    points: np.ndarray  # (node_count, 2), in the unit square
    lengths: np.ndarray  # (node_count, node_count), zero where there is no arc


def generate_sparse_roads(
    node_count: int, rng: np.random.Generator, exponent: float | None = None
) -> RandomRoads:
    """The published graphs: connected, with ⌊N^k / 2⌋ + 1 two-way edges between random points."""
    edge_count = int(node_count ** (exponent or rng.uniform(*EXPONENT_RANGE)) / 2) + 1
    points, adjacency = rng.random((node_count, 2)), np.zeros((node_count, node_count), bool)
    # A random tree comes first, so that the graph is connected.
    order, child_ranks = rng.permutation(node_count), np.arange(1, node_count)
    adjacency[order[child_ranks], order[rng.integers(child_ranks)]] = True
    unused_pairs = rng.permutation(np.argwhere(np.triu(~(adjacency | adjacency.T), 1)))
    adjacency[tuple(unused_pairs[: max(0, edge_count - node_count + 1)].T)] = True
    return RandomRoads(points, cdist(points, points) * (adjacency | adjacency.T))


def generate_town_roads(side: int, rng: np.random.Generator) -> RandomRoads:
    """An uneven grid with one-way streets and closed ones. It need not be strongly connected."""
    cells = np.indices((side, side)).reshape(2, -1).T
    points = (cells + rng.random(cells.shape) * 0.8) / side
    streets = np.triu(cdist(cells, cells, "cityblock") == 1)
    streets &= rng.random(streets.shape) > rng.uniform(0, 0.3)
    one_way = rng.random(streets.shape) < rng.uniform(0, 0.6)
    forward = rng.random(streets.shape) < 0.5
    adjacency = (streets & (~one_way | forward)) | (streets & ~(one_way & forward)).T
    return RandomRoads(points, cdist(points, points) * adjacency)
