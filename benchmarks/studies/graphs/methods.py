"""The methods of the graphs study, and its independent verification of their solutions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from moportfolio.baselines.graphs import heuristics, optima
from moportfolio.baselines.routing import run_christofides
from moportfolio.benchmarks.trained import POLICY_DIRECTORY
from moportfolio.core import extras
from moportfolio.core.deadline import Deadline
from moportfolio.graphs.graph import Cities, build_adjacency_matrix
from moportfolio.graphs.solver import construct_solution, create_task, load_policy, solve
lazy from moportfolio.baselines.graphs import pointer

GREEDY = {"cover": "max-degree greedy", "cut": "best-flip greedy", "tour": "farthest insertion"}
_POINTER_SAMPLE_COUNT = 8  # as many as the agent has rollouts
_MAX_CHRISTOFIDES_CITIES = 500  # its matching takes minutes at 1,000


@dataclass(frozen=True, eq=False)
class Case:
    problem: str
    source: Any  # a Graph, or Cities for a tour
    seed: int

    @property
    def node_count(self) -> int:
        return len(self.source.labels)

    def build_matrix(self) -> Any:
        """Return the distances of a tour, or else the adjacency matrix without self-loops."""
        if isinstance(self.source, Cities):
            return self.source.compute_distances()
        edges, weights = self.source.edges, self.source.weights
        is_proper = edges[:, 0] != edges[:, 1]
        return build_adjacency_matrix(self.node_count, edges[is_proper], weights[is_proper])

    def evaluate_solution(self, indices: np.ndarray) -> float:
        """Compute the value from the input in plain Python. An invalid solution stops the study."""
        selected = set(order := indices.tolist())
        if len(selected) < len(order) or not selected <= set(range(self.node_count)):
            raise RuntimeError("A solution has a repeated or unknown node.")
        if isinstance(self.source, Cities):
            if len(selected) < self.node_count:
                raise RuntimeError("A tour omits a city.")
            distances = self.build_matrix()
            return float(sum(distances[order[i - 1], city] for i, city in enumerate(order)))
        counts = [(u in selected) + (v in selected) for u, v in self.source.edges.tolist()]
        if self.problem == "cut":
            edges = zip(self.source.weights.tolist(), counts, strict=True)
            return float(sum(weight for weight, count in edges if count == 1))
        if 0 in counts:
            raise RuntimeError("A cover leaves an edge uncovered.")
        return float(len(selected))

    def solve_exactly(self, start: np.ndarray, seconds: float) -> optima.Reference:
        if self.problem == "tour":
            return optima.solve_shortest_tour(self.build_matrix(), start, seconds)
        count, edges = self.node_count, self.source.edges
        if self.problem == "cover":
            return optima.solve_minimum_cover(count, edges, start, seconds)
        return optima.solve_maximum_cut(count, edges, self.source.weights, start, seconds)


type Method = Callable[[Case], np.ndarray]
BASELINES: dict[str, dict[str, Method]] = {
    "cover": {
        "max-degree greedy": lambda case: heuristics.find_max_degree_cover(case.source.edges),
        "degree-sum greedy": lambda case: heuristics.find_degree_sum_cover(case.source.edges),
        "maximal matching": lambda case: heuristics.find_matching_cover(case.source.edges),
    },
    "cut": {
        "best-flip greedy": lambda case: heuristics.find_best_flip_cut(case.build_matrix()),
        "Goemans–Williamson": lambda c: heuristics.run_goemans_williamson(c.build_matrix(), c.seed),
    },
    "tour": {
        "farthest insertion": lambda c: heuristics.find_insertion_tour(c.build_matrix(), True),
        "nearest insertion": lambda c: heuristics.find_insertion_tour(c.build_matrix(), False),
        "2-opt": lambda case: heuristics.find_two_opt_tour(case.build_matrix()),
        "Christofides": lambda case: run_christofides(case.build_matrix(), closed=True),
    },
}


def get_methods(problem: str, node_count: int, search_seconds: float) -> dict[str, Method]:
    """Return every method that can run on `node_count` nodes."""
    methods: dict[str, Method] = {
        "search": partial(_run_solver, "search", search_seconds),
        "agent": partial(_run_solver, "agent", np.inf),
        "one rollout": _run_single_rollout,
        **BASELINES[problem],
    }
    if node_count > _MAX_CHRISTOFIDES_CITIES:
        methods.pop("Christofides", None)
    if not extras.describe_missing_module("torch"):
        methods["PN-AC"] = _run_pointer_network
    return methods


def _run_solver(method: str, seconds: float, case: Case) -> np.ndarray:
    return np.array(solve(case.problem, case.source, method, seconds, case.seed).indices)


def _run_single_rollout(case: Case) -> np.ndarray:
    task = create_task(case.problem, case.source, deadline := Deadline(np.inf))
    return construct_solution(task, load_policy(case.problem).parameters, deadline, True)[1]


@cache
def _load_pointer_network(problem: str) -> Any:

    return pointer.load_network(problem, POLICY_DIRECTORY / f"pointer-{problem}.safetensors")


def _run_pointer_network(case: Case) -> np.ndarray:

    instance = case.source.points if case.problem == "tour" else case.build_matrix().toarray()
    network = _load_pointer_network(case.problem)
    return pointer.decode_best(network, case.problem, instance, _POINTER_SAMPLE_COUNT, case.seed)
