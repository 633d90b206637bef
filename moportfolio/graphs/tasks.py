"""Each problem's input, prepared for the agent and the search. A solution is an array of nodes.

The searches are imported on use, because numba and dwave-samplers are slow to import.
"""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any

import numpy as np
from scipy.sparse import csgraph, csr_array

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.graphs.agent.cover import CoverEnvironment
from moportfolio.graphs.agent.cut import CutEnvironment
from moportfolio.graphs.agent.environment import Environment
from moportfolio.graphs.agent.tour import TourEnvironment
from moportfolio.graphs.graph import Cities, Graph, build_adjacency_matrix
from moportfolio.graphs.result import evaluate_cover, evaluate_cut, evaluate_tour
lazy from moportfolio.graphs.search.cover import improve_cover
lazy from moportfolio.graphs.search.cut import improve_cut
lazy from moportfolio.tsp.distance_oracle import create_distance_oracle
lazy from moportfolio.tsp.lin_kernighan import run_lin_kernighan

_MAX_MATRIX_NODES = 3000  # above this, a search computes shortest paths on demand
_MAX_STALL_KICKS_PER_CITY = 150


class Task(ABC):
    size: int  # nodes, plus a term for edges: the work in one pass of one rollout
    sense = 1  # -1 for maximisation
    can_run_agent = True

    @abstractmethod
    def create_environment(self, rollout_count: int) -> Environment: ...

    def estimate_pass_seconds(self) -> float:
        """Estimate the agent's first pass, which cannot be interrupted."""
        return 5e-6 * self.size

    def extract_solution(self, environment: Environment, rollout: int) -> np.ndarray:
        return environment.extract_solution(rollout)

    @abstractmethod
    def complete_greedily(self, selected: np.ndarray | None) -> np.ndarray:
        """Return a solution quickly, from the mask of the agent's partial solution, if any."""

    @abstractmethod
    def load_search(self) -> None:
        """Import and compile what `improve_solution` needs."""

    @abstractmethod
    def improve_solution(self, nodes: np.ndarray, deadline: Deadline, seed: int) -> np.ndarray: ...

    @abstractmethod
    def evaluate_solution(self, nodes: np.ndarray) -> float:
        """Verify `nodes` against the input, and return their objective value."""

    @abstractmethod
    def is_optimal(self, nodes: np.ndarray) -> bool:
        """Return whether the solution `nodes` is proven optimal."""


class GraphTask(Task):
    def __init__(self, graph: Graph, edge_mask: np.ndarray, weights: np.ndarray) -> None:
        self.graph, node_count = graph, len(graph.labels)
        edges = graph.edges[edge_mask]
        self.adjacency = build_adjacency_matrix(node_count, edges, weights[edge_mask])
        self.adjacency.eliminate_zeros()
        self.size = node_count + self.adjacency.nnz // 50

    def _create_mask(self, nodes: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, minlength=len(self.graph.labels)) > 0


class CoverTask(GraphTask):
    """A node with a self-loop is in every cover, so its edges are removed."""

    def __init__(self, graph: Graph) -> None:
        self.graph, (tails, heads) = graph, graph.edges.T
        self.has_loop = self._create_mask(tails[tails == heads])
        super().__init__(graph, ~self.has_loop[graph.edges].any(axis=1), np.ones(len(tails)))
        self.adjacency.data[:] = 1
        self._lower_bound = int(self.adjacency.nnz > 0)  # on the nodes without a self-loop

    def create_environment(self, rollout_count: int) -> Environment:
        return CoverEnvironment(self.adjacency, rollout_count)

    def extract_solution(self, environment: Environment, rollout: int) -> np.ndarray:
        return np.flatnonzero(environment.selected[:, rollout] | self.has_loop)

    def complete_greedily(self, selected: np.ndarray | None) -> np.ndarray:
        cover = self.has_loop.copy() if selected is None else selected | self.has_loop
        degrees, (tails, heads) = self.adjacency @ ~cover, self.adjacency.nonzero()
        is_uncovered = (tails < heads) & ~cover[tails] & ~cover[heads]
        cover[np.where(degrees[tails] < degrees[heads], heads, tails)[is_uncovered]] = True
        return np.flatnonzero(cover)

    def load_search(self) -> None:
        import_module("moportfolio.graphs.search.cover").load_kernel()

    def improve_solution(self, nodes: np.ndarray, deadline: Deadline, seed: int) -> np.ndarray:

        cover = self._create_mask(nodes) & ~self.has_loop
        cover, self._lower_bound = improve_cover(self.adjacency, cover, deadline, seed)
        return np.flatnonzero(cover | self.has_loop)

    def evaluate_solution(self, nodes: np.ndarray) -> float:
        return evaluate_cover(self.graph, nodes)

    def is_optimal(self, nodes: np.ndarray) -> bool:
        return bool(len(nodes) <= self._lower_bound + self.has_loop.sum())


class CutTask(GraphTask):
    """No cut contains a self-loop, and parallel edges add up."""

    sense = -1

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, graph.edges[:, 0] != graph.edges[:, 1], graph.weights)

    def create_environment(self, rollout_count: int) -> Environment:
        return CutEnvironment(self.adjacency, rollout_count)

    def complete_greedily(self, selected: np.ndarray | None) -> np.ndarray:
        side = np.zeros(self.adjacency.shape[0], bool) if selected is None else selected.copy()
        rng = np.random.default_rng(0)
        for _ in range(4):
            # If all improving nodes flipped at once, neighbours would cancel each other's gains.
            spins = np.where(side, -1.0, 1.0)
            side ^= (self.adjacency @ spins * spins > 0) & (rng.random(len(side)) < 0.4)
        return np.flatnonzero(side)

    def load_search(self) -> None:
        import_module("moportfolio.graphs.search.cut")

    def improve_solution(self, nodes: np.ndarray, deadline: Deadline, seed: int) -> np.ndarray:

        return np.flatnonzero(improve_cut(self.adjacency, self._create_mask(nodes), deadline, seed))

    def evaluate_solution(self, nodes: np.ndarray) -> float:
        return evaluate_cut(self.graph, nodes)

    def is_optimal(self, nodes: np.ndarray) -> bool:
        """Return whether every positive edge is cut, and no negative one."""
        side, arcs = self._create_mask(nodes), self.adjacency.tocoo()
        return bool(((side[arcs.row] != side[arcs.col]) == (arcs.data > 0)).all())


class TourTask(Task):
    """`distances` is a matrix, or an oracle for a network that is too large for one."""

    def __init__(self, cities: Cities, deadline: Deadline, has_search: bool) -> None:
        self.size, self._network = len(cities.labels), cities.network
        matrix = None
        if cities.network is None:
            matrix = cities.compute_distances()
        elif not has_search or self.size <= _MAX_MATRIX_NODES:
            matrix = _compute_path_matrix(cities.network, create_partial_deadline(deadline, 0.5))
        self.can_run_agent = matrix is not None
        self.distances: Any = matrix
        if not self.can_run_agent:
            with deadline.pause_clock():
                self.distances = create_distance_oracle(cities.network)
                self._compute_legs(np.zeros(0))  # loads the kernel

    def _compute_legs(self, order: np.ndarray) -> np.ndarray:
        if self.can_run_agent:
            return np.asarray(self.distances[order, np.roll(order, 1)])
        return np.asarray(self.distances.compute_leg_lengths(order))

    def estimate_pass_seconds(self) -> float:
        return 1e-8 * self.size**2 if self.can_run_agent else 0

    def create_environment(self, rollout_count: int) -> Environment:
        return TourEnvironment(self.distances, rollout_count)

    def complete_greedily(self, selected: np.ndarray | None) -> np.ndarray:
        """Return the nearest-neighbour tour or, without a matrix, a spanning tree's preorder."""
        if self._network is not None and not self.can_run_agent:
            ranks = self._network.copy()  # scipy would drop the edges of weight 0 from the tree
            ranks.data[:] = ranks.data.argsort().argsort() + 1
            tree = csgraph.minimum_spanning_tree(ranks)
            return np.asarray(csgraph.depth_first_order(tree, 0, directed=False)[0], np.int64)
        order, penalties = [0], np.zeros(self.size)
        while len(order) < self.size:
            penalties[order[-1]] = np.inf
            order.append(int((self.distances[order[-1]] + penalties).argmin()))
        return np.array(order)

    def load_search(self) -> None:
        import_module("moportfolio.tsp.lin_kernighan").load_kernels(not self.can_run_agent)

    def improve_solution(self, nodes: np.ndarray, deadline: Deadline, seed: int) -> np.ndarray:

        max_stall_kicks = _MAX_STALL_KICKS_PER_CITY * self.size
        return run_lin_kernighan(self.distances, nodes, deadline, seed, max_stall_kicks)

    def evaluate_solution(self, nodes: np.ndarray) -> float:
        return evaluate_tour(self.size, self._compute_legs, nodes)

    def is_optimal(self, nodes: np.ndarray) -> bool:
        return self.size <= 3


def _compute_path_matrix(network: csr_array, deadline: Deadline) -> np.ndarray | None:
    """Return all shortest-path distances, or None as soon as they cannot meet `deadline`."""
    node_count, total_seconds = network.shape[0], deadline.get_remaining_seconds()
    matrix = np.empty((node_count, node_count))
    batch_size = 1 + 1_000_000 // (network.nnz + 10 * node_count)
    for start in range(0, node_count, batch_size):
        seconds = deadline.get_remaining_seconds()
        if start and (not seconds or seconds < total_seconds * (0.8 - start / node_count)):
            return None
        end = min(start + batch_size, node_count)
        matrix[start:end] = csgraph.dijkstra(network, indices=np.arange(start, end))
    return matrix
