"""Tour search, distance oracle and branch-and-cut against reference implementations."""

import math
from itertools import permutations

import highspy
import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from moportfolio.core.deadline import Deadline
from moportfolio.graphs.graph import build_adjacency_matrix
from moportfolio.tsp.branch_and_cut import BranchAndCut
from moportfolio.tsp.distance_oracle import create_distance_oracle
from moportfolio.tsp.lin_kernighan import run_lin_kernighan
from moportfolio.tsp.search import compute_tour_length, improve_tour

KINDS = ["symmetric", "open", "asymmetric", "sparse"]


def generate_distances(kind, city_count, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((city_count, 2))
    distances = cdist(points, points)
    if kind == "open":
        distances[:, 0] = 0
    elif kind != "symmetric":
        distances *= 1 + rng.random(distances.shape)
    if kind == "sparse":  # the identity stays a finite tour
        distances[np.tril(rng.random(distances.shape) < 0.5, -1)] = np.inf
        distances[-1, 0] = 1
    return distances


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("city_count", range(1, 9))
def test_search_and_proof_match_enumeration(kind, city_count):
    distances, identity = generate_distances(kind, city_count, city_count), np.arange(city_count)
    orders = np.array([(0, *rest) for rest in permutations(range(1, city_count))])
    expected = distances[orders, np.roll(orders, -1, axis=1)].sum(axis=1).min()
    order = improve_tour(distances, identity, Deadline(math.inf))
    assert order[0] == 0 and sorted(order) == list(identity)
    assert compute_tour_length(distances, order) == pytest.approx(expected)
    assert BranchAndCut(distances, identity).compute_lower_bound(
        Deadline(math.inf)
    ) == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_search_reaches_proven_optimum(kind):
    distances = generate_distances(kind, 45, 0)
    searched, proof = BranchAndCut(distances, np.arange(45)), BranchAndCut(distances, np.arange(45))
    searched.run_local_search(Deadline(math.inf))
    optimum = proof.compute_lower_bound(Deadline(math.inf))
    assert compute_tour_length(distances, searched.order) == pytest.approx(optimum)


def test_proof_survives_highs_run_with_other_thread_count():
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 2)
    highs.addVariable(0, 1)
    try:
        assert highs.run() == highspy.HighsStatus.kOk
        proof = BranchAndCut(distances := generate_distances("asymmetric", 20, 0), np.arange(20))
        bound = proof.compute_lower_bound(Deadline(60))
    finally:
        highspy.Highs.resetGlobalScheduler(True)
    assert bound == pytest.approx(compute_tour_length(distances, proof.order))


@pytest.mark.parametrize("seed", range(6))
def test_oracle_gives_shortest_paths_and_optimal_tour(seed):
    rng, graph = np.random.default_rng(seed), nx.barabasi_albert_graph(30, 1 + seed % 3, seed)
    weights = rng.integers(0, 9, len(graph.edges)) / (1 + 2 * (seed % 2))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    distances = np.zeros((30, 30))
    for source, lengths in nx.all_pairs_dijkstra_path_length(graph):
        distances[source, list(lengths)] = list(lengths.values())
    oracle = create_distance_oracle(build_adjacency_matrix(30, np.array(graph.edges), weights))
    tour = run_lin_kernighan(oracle, np.arange(30), Deadline(math.inf), 0, 1000)
    optimum = BranchAndCut(distances, tour).compute_lower_bound(Deadline(math.inf))
    assert compute_tour_length(distances, tour) == pytest.approx(optimum)
    for _ in range(20):  # the search has left lower bounds in the cache
        order = rng.permutation(30)
        expected = distances[order, np.roll(order, 1)]
        assert oracle.compute_leg_lengths(order) == pytest.approx(expected)
