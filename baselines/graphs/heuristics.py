"""Classical heuristics for cover, cut and tour.

A cover takes rows of edges, and a cut a symmetric adjacency matrix with an empty diagonal.
Both return nodes. A tour takes symmetric distances and returns an order.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from moportfolio.baselines.routing import construct_nearest_neighbour_order

HYPERPLANE_COUNT = 256
_GAIN_TOLERANCE = (
    1e-12  # as a share of the largest weight; below it, rounding could make moves cycle
)


def find_matching_cover(edges: np.ndarray) -> np.ndarray:
    """Both endpoints of a maximal matching: at most twice the optimum."""
    cover: set[int] = set()
    for edge in edges.tolist():
        if cover.isdisjoint(edge):
            cover.update(edge)
    return np.array(sorted(cover), np.int64)


def find_degree_sum_cover(edges: np.ndarray) -> np.ndarray:
    """The same, taking next the edge whose endpoints have the most uncovered edges."""
    cover: set[int] = set()
    while len(edges):
        tail, head = edges[np.bincount(edges.ravel())[edges].sum(axis=1).argmax()].tolist()
        cover.update((tail, head))
        edges = edges[((edges != tail) & (edges != head)).all(axis=1)]
    return np.array(sorted(cover), np.int64)


def find_max_degree_cover(edges: np.ndarray) -> np.ndarray:
    """Takes next the node with the most uncovered edges."""
    degree = np.bincount(edges.ravel())
    neighbours = np.split(edges[:, ::-1].ravel()[edges.ravel().argsort()], degree.cumsum())
    cover = []
    while degree.max(initial=0) > 0:
        cover.append(node := degree.argmax())
        np.subtract.at(degree, neighbours[node], 1)
        degree[node] = 0
    return np.array(cover, np.int64)


def find_best_flip_cut(adjacency: csr_array) -> np.ndarray:
    """From all nodes on one side, moves the node that gains most, either way, until none gains."""
    side, field = np.ones(adjacency.shape[0]), adjacency.sum(axis=1).astype(float)
    tolerance = _GAIN_TOLERANCE * np.abs(adjacency.data).max(initial=0)
    while (gains := side * field).max() > tolerance:
        node = gains.argmax()
        row = slice(*adjacency.indptr[node : node + 2])
        side[node] *= -1
        field[adjacency.indices[row]] += 2 * side[node] * adjacency.data[row]
    return np.flatnonzero(side < 0)


def solve_cut_relaxation(adjacency: csr_array, rng: np.random.Generator) -> np.ndarray:
    """The semidefinite relaxation's unit vectors, at a rank that holds an optimum."""
    node_count = adjacency.shape[0]

    def compute_energy(flat: np.ndarray) -> tuple[float, np.ndarray]:
        lengths = np.linalg.norm(rows := flat.reshape(node_count, -1), axis=1, keepdims=True)
        vectors = rows / lengths
        field = adjacency @ vectors
        projection = (field * vectors).sum(axis=1, keepdims=True)
        return projection.sum() / 2, ((field - projection * vectors) / lengths).ravel()

    start = rng.normal(size=node_count * (int((2 * node_count) ** 0.5) + 1))
    solved = minimize(compute_energy, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    rows = solved.x.reshape(node_count, -1)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def run_goemans_williamson(adjacency: csr_array, seed: int) -> np.ndarray:
    """The best of random hyperplanes through the relaxation's vectors."""
    vectors = solve_cut_relaxation(adjacency, rng := np.random.default_rng(seed))
    sides = np.sign(vectors @ rng.normal(size=(vectors.shape[1], HYPERPLANE_COUNT)))
    return np.flatnonzero(sides[:, (sides * (adjacency @ sides)).sum(axis=0).argmin()] > 0)


def find_insertion_tour(distances: np.ndarray, is_farthest: bool) -> np.ndarray:
    """Inserts the city nearest to the tour, or farthest from it, at its cheapest position."""
    first = int(distances.max(axis=1).argmax()) if is_farthest else 0
    order, gaps = np.array([first]), distances[first].copy()
    for _ in range(len(distances) - 1):
        scores = -gaps if is_farthest else gaps.copy()
        scores[order] = np.inf
        city, successors = scores.argmin(), np.roll(order, -1)
        detours = (
            distances[city, order] + distances[city, successors] - distances[order, successors]
        )
        order = np.insert(order, detours.argmin() + 1, city)
        gaps = np.minimum(gaps, distances[city])
    return order


def find_two_opt_tour(distances: np.ndarray) -> np.ndarray:
    """From the nearest-neighbour tour, reverses segments until no reversal shortens it."""
    tour = np.append(construct_nearest_neighbour_order(distances, closed=True), 0)
    tolerance, is_improved = _GAIN_TOLERANCE * distances.max(), True
    while is_improved:
        is_improved = False
        for index in range(len(distances) - 2):
            tail, head = tour[index : index + 2]
            tails, heads = tour[index + 2 : -1], tour[index + 3 :]
            gains = distances[tail, head] + distances[tails, heads]
            gains -= distances[tail, tails] + distances[head, heads]
            if gains.max() > tolerance:
                segment = slice(index + 1, index + 3 + gains.argmax())
                tour[segment], is_improved = tour[segment][::-1], True
    return tour[:-1]
