"""Walks against Held-Karp on Floyd-Warshall distances."""

import itertools
import math
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from moportfolio.core.deadline import Deadline
from moportfolio.core.errors import InputError
from moportfolio.routing import Roads, route
from moportfolio.routing.generator import generate_sparse_roads
from moportfolio.routing.paths import ShortestPaths
from moportfolio.routing.walk import build_verified_walk
from moportfolio.tsp.branch_and_cut import BranchAndCut
from moportfolio.tsp.search import compute_tour_length


def solve_held_karp(distances, stops, closed):
    start, *rest = stops
    best = {(frozenset(), start): 0.0}
    for _ in rest:
        extended = {}
        for (visited, last), length in best.items():
            for stop in set(rest) - visited:
                key = visited | {stop}, stop
                extended[key] = min(extended.get(key, math.inf), length + distances[last][stop])
        best = extended
    return min(n + (distances[last][start] if closed else 0) for (_, last), n in best.items())


def generate_case(seed):
    """Has parallel arcs and loops; half have zero lengths and ties."""
    rng = np.random.default_rng(seed)
    graph = nx.MultiDiGraph() if seed % 3 else nx.MultiGraph()
    nodes = int(rng.integers(2, 14))
    nx.add_path(graph, range(nodes), length=3)
    for tail, head in rng.integers(nodes, size=(rng.integers(3 * nodes), 2)).tolist():
        length = int(rng.integers(4)) if seed % 4 < 2 else rng.random() * 5
        graph.add_edge(tail, head, length=length)
    stops = rng.permutation(nodes)[: rng.integers(1, 11) + 3 * (seed % 5 > 0)][:10].tolist()
    return graph, stops, bool(rng.integers(2))


@pytest.mark.parametrize("seed", range(60))
def test_walks_match_solve_held_karp(seed):
    graph, stops, closed = generate_case(seed)
    shortest = solve_held_karp(nx.floyd_warshall(graph, "length"), stops, closed)
    for method, limit in (("exact", 60), ("search", 60), ("agent", 60), ("exact", 1e-9)):
        walk = route(graph, stops[0], stops * 2, closed, method, limit)
        if shortest == math.inf:
            assert walk.status == "infeasible" and not walk.walk
            assert any(f'"{stop}"' in walk.conflict for stop in stops[1:])
            continue
        nodes = list(map(int, walk.walk))
        assert nx.path_weight(graph, nodes, "length") == pytest.approx(walk.length)
        assert list(map(int, walk.stops)) == [n for n in dict.fromkeys(nodes) if n in stops]
        assert len(walk.stops) == len(stops) and nodes[0] == stops[0]
        assert nodes[-1] == stops[0] if closed else nodes.count(nodes[-1]) == 1
        assert (walk.bound or 0) - 1e-9 <= shortest <= walk.length + 1e-9
        if (method, limit) == ("exact", 60):
            assert (walk.status, walk.length) == ("complete", pytest.approx(shortest))


@pytest.mark.parametrize("seed", range(24))
def test_proof_alone_reaches_optimum_with_valid_bounds(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((3, 2)).repeat(3, axis=0) + rng.random((9, 2)) / 3
    distances = np.abs(points[:, None] - points).sum(axis=2)
    noise = rng.random((9, 9))
    distances += noise if seed % 3 == 0 else noise + noise.T
    if seed % 2:
        distances[:, 0] = 0
    shortest = solve_held_karp(distances, range(9), True)
    for ticks in (3, 8, 15, 30, 10**6):
        proof = BranchAndCut(distances, np.arange(9))
        bound = proof.compute_lower_bound(Deadline(ticks, itertools.count().__next__))
        assert bound <= shortest + 1e-9 and sorted(proof.order) == list(range(9))
    assert bound == pytest.approx(shortest) == compute_tour_length(distances, proof.order)


@pytest.mark.parametrize("seed", range(6))
def test_search_comes_close_to_proven_optimum(seed):
    roads = Roads.from_random(generate_sparse_roads(30, np.random.default_rng(seed)))
    exact, search = (route(roads, 0, None, seed % 2, method, 60) for method in ("exact", "search"))
    assert exact.to_dict()["status"] == "complete" and exact.gap == 0
    assert exact.length - 1e-9 <= search.length <= exact.length * 1.01


@pytest.mark.parametrize("seed", range(20))
def test_walks_to_end_node_match_brute_force(seed):
    graph, (start, *stops), _ = generate_case(seed)
    stops, end = stops[: seed % 6], seed % len(graph)
    distances = nx.floyd_warshall(graph, "length")
    shortest = min(
        sum(distances[tail][head] for tail, head in itertools.pairwise([start, *order, end]))
        for order in itertools.permutations(stops)
    )
    walk = route(graph, start, stops, time_limit=60, end=end)
    if shortest == math.inf:
        assert walk.status == "infeasible"
    else:
        assert (walk.status, walk.length, walk.walk[-1]) == (
            "complete",
            pytest.approx(shortest),
            str(end),
        )


@pytest.mark.parametrize("exponent", [0, 1, 12])
def test_shortest_paths_match_scipy_over_any_range_of_lengths(exponent):
    rng, node_count = np.random.default_rng(exponent), 1500
    tails, heads = rng.integers(node_count, size=(2, 4 * node_count))
    lengths = 10 ** (exponent * rng.random(len(tails))) * (rng.random(len(tails)) > 0.1)
    roads = Roads(tuple(map(str, range(node_count))), tails, heads, lengths)
    terminals = rng.integers(node_count, size=20)
    paths = ShortestPaths(roads, terminals, None)
    matrix = paths.compute_matrices(Deadline(math.inf), threads=2).lengths
    assert np.allclose(
        matrix, dijkstra(roads.build_graph(), indices=terminals)[:, terminals], rtol=1e-12
    )
    for origin, destination in np.argwhere(np.isfinite(matrix))[::10]:
        (arcs,) = paths.trace_legs([origin, destination], matrix)
        assert lengths[arcs].sum() == pytest.approx(matrix[origin, destination])


def create_fork():
    return Roads.from_networkx(
        nx.DiGraph([("depot", end, {"length": 1}) for end in ("east", "west")])
    )


def test_conflicts_name_stops():
    assert all(end in route(create_fork(), "depot").conflict for end in ('"east"', '"west"'))
    assert 'to the stop "west"' in route(create_fork(), "east", ["west"]).conflict
    assert 'from the stop "east"' in route(create_fork(), "depot", ["east"], closed=True).conflict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stops": ["eats"]}, 'Did you mean "east"'),
        ({"stops": "east"}, "must be a list"),
        ({"method": "best"}, "unknown"),
        ({"time_limit": math.nan}, "time limit"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        route(create_fork(), "depot", **options)


def test_too_many_stops():
    graph = nx.Graph()
    nx.add_path(graph, range(5_001), length=1)
    with pytest.raises(InputError, match="5,001 stops"):
        route(graph, 0)


@pytest.mark.parametrize(
    ("stops", "closed", "arcs"),
    [([0, 1, 2], False, [0, 1]), ([0, 2], False, [0]), ([0], True, [0])],
)
def test_verification_rejects_jumps_skips_and_open_walks(stops, closed, arcs):
    with pytest.raises(RuntimeError):
        build_verified_walk(create_fork(), np.array(stops), 0 if closed else None, np.array(arcs))


def test_solving_imports_no_heavy_library():
    code = (
        "import sys, moportfolio.routing.solver;"
        "assert not {'pyvrp', 'torch', 'networkx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_trained_policies(tmp_path):
    pytest.importorskip("torch_geometric")
    from moportfolio.training.routing import train_policy
    from moportfolio.training.run import Run

    for preset in ("default", "published-10"):
        train_policy(Run(tmp_path / preset, steps=64, device_name="cpu"), preset)
    roads = Roads.from_random(generate_sparse_roads(12, np.random.default_rng(0)))
    assert len(route(roads, 0, method="agent", policy=tmp_path / "default").stops) == 12
    with pytest.raises(InputError, match="not a routing policy"):
        route(roads, 0, policy=tmp_path / "published-10")
