"""Cover, cut and tour against enumeration."""

import itertools
import json
import math
import signal
import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from moportfolio import InputError, graphs
from moportfolio.core.deadline import Deadline
from moportfolio.graphs import Cities, Graph, solver, tasks
from moportfolio.graphs.generator import generate_edges
from moportfolio.graphs.graph import build_adjacency_matrix
from moportfolio.graphs.readers.dispatch import load_instance
from moportfolio.graphs.result import evaluate_cover, evaluate_cut, evaluate_tour
from moportfolio.graphs.search.reductions import Reduction

PROBLEMS = ["cover", "cut", "tour"]


def create_labels(node_count):
    return tuple(f"n{index}" for index in range(node_count))


def generate_instance(problem, node_count, seed):
    """With loops, repeats, isolated nodes, negative weights and cities that coincide."""
    rng = np.random.default_rng(seed)
    if problem == "tour":
        points = rng.integers(4 + node_count, size=(node_count, 2))
        points[-1] = points[0] if seed % 2 else points[-1]
        distances = cdist(points, points).round(seed % 3 * 4)
        return Cities(create_labels(node_count), distances.copy)
    edges = rng.integers(node_count, size=(node_count * (seed % 5), 2))
    return Graph(
        create_labels(node_count), edges, rng.integers(-3, 6, len(edges)) / (1 + 9 * (seed % 2))
    )


def compute_value(problem, instance, nodes):
    if problem == "tour":
        assert sorted(nodes) == list(range(len(instance.labels)))
        distances = instance.compute_distances()
        return sum(distances[nodes[index - 1], node] for index, node in enumerate(nodes))
    nodes, edges = set(nodes), instance.edges.tolist()
    if problem == "cover":
        return len(nodes) if all(a in nodes or b in nodes for a, b in edges) else math.inf
    weighted = zip(edges, instance.weights, strict=True)
    return sum(weight for (a, b), weight in weighted if (a in nodes) != (b in nodes))


def list_subsets(node_count):
    return [
        s for size in range(node_count + 1) for s in itertools.combinations(range(node_count), size)
    ]


def find_optimum(problem, instance):
    node_count = len(instance.labels)
    orders = ((0, *reduced) for reduced in itertools.permutations(range(1, node_count)))
    solutions = orders if problem == "tour" else list_subsets(node_count)
    return (max if problem == "cut" else min)(
        compute_value(problem, instance, nodes) for nodes in solutions
    )


def assert_valid(problem, instance, result):
    assert result.value == pytest.approx(compute_value(problem, instance, result.indices))
    assert result.nodes == tuple(instance.labels[index] for index in result.indices)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("seed", range(36))
def test_search_matches_enumeration(problem, seed):
    instance = generate_instance(problem, 1 + seed % (8 if problem == "tour" else 12), seed)
    result = graphs.solve(problem, instance, time_limit=math.inf, seed=seed)
    assert_valid(problem, instance, result)
    optimum = find_optimum(problem, instance)
    assert result.value == pytest.approx(optimum)
    agent_result = graphs.solve(problem, instance, "agent")
    assert_valid(problem, instance, agent_result)
    assert agent_result.status == "partial" or agent_result.value == pytest.approx(optimum)


@pytest.mark.parametrize("seed", range(20))
def test_reductions_keep_smallest_cover(seed):
    edges = generate_edges(12, np.random.default_rng(seed), 2.5 + seed % 4 / 2)
    graph = Graph(create_labels(12), edges, np.ones(len(edges)))
    reduction = Reduction(
        build_adjacency_matrix(12, edges, graph.weights), np.ones(12, bool), Deadline(math.inf)
    )
    node_count, edges = len(reduction.nodes), np.transpose(reduction.adjacency.nonzero())
    reduced = Graph(create_labels(node_count), edges, np.ones(len(edges)))
    best = min(list_subsets(node_count), key=lambda nodes: compute_value("cover", reduced, nodes))
    cover = reduction.expand_cover(np.isin(np.arange(node_count), best)).nonzero()[0]
    assert compute_value("cover", graph, cover) == find_optimum("cover", graph)


@pytest.mark.parametrize("seed", range(5))
def test_cover_leaves_out_largest_clique_of_complement(seed):
    graph = nx.gnp_random_graph(50, 0.25, seed)
    _, largest = nx.max_weight_clique(nx.complement(graph), None)
    assert graphs.solve("cover", graph).value == 50 - largest


def test_tour_of_grid_takes_only_unit_steps():
    points = np.random.default_rng(0).permutation(list(np.ndindex(10, 12)))
    assert graphs.solve("tour", points, time_limit=math.inf).value == 120


@pytest.mark.parametrize("problem", PROBLEMS)
def test_any_timeout_leaves_valid_solution(problem, monkeypatch):
    instance = generate_instance(problem, 40, 4)
    for ticks in [0.5, 2, 5, 9, 14, 30, 60, 130]:
        clock = itertools.count().__next__
        monkeypatch.setattr(solver, "Deadline", lambda seconds, c=clock: Deadline(seconds, c))
        result = graphs.solve(problem, instance, time_limit=ticks)
        assert_valid(problem, instance, result)
        first, last = result.stages[0].value, result.value
        assert last >= first if problem == "cut" else last <= first


@pytest.mark.parametrize("problem", PROBLEMS)
def test_ctrl_c_returns_solution(problem, monkeypatch):
    def interrupt_rollouts(*arguments, run_rollouts=solver.run_rollouts):
        signal.raise_signal(signal.SIGINT)
        return run_rollouts(*arguments)

    monkeypatch.setattr(solver, "run_rollouts", interrupt_rollouts)
    instance = generate_instance(problem, 40, 4)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = graphs.solve(problem, instance)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert result.interrupted
    assert_valid(problem, instance, result)


def test_integer_weights_sum_exactly():
    weights = np.array([1e15 - 1] * 11)
    result = graphs.solve("cut", Graph(create_labels(2), np.array([[0, 1]] * 11), weights))
    assert json.loads(json.dumps(result.to_dict()))["value"] == 11 * (10**15 - 1)


def test_verification_rejects_invalid_solutions():
    loop = Graph(create_labels(2), np.array([[0, 1], [1, 1]]), np.ones(2))
    with pytest.raises(RuntimeError, match="edge 1 is uncovered"):
        evaluate_cover(loop, np.array([0]))
    with pytest.raises(RuntimeError, match="node 0 occurs twice"):
        evaluate_cut(loop, np.array([0, 0]))
    with pytest.raises(RuntimeError, match="city 2 is missing"):
        evaluate_tour(3, np.ones_like, np.array([0, 1]))


@pytest.mark.parametrize(
    ("problem", "graph", "status", "value"),
    [
        ("cover", nx.balanced_tree(2, 4), "complete", 10),
        ("cover", nx.petersen_graph(), "partial", 6),
        ("cut", nx.cycle_graph(8), "complete", 8),
        ("cut", nx.cycle_graph(7), "partial", 6),
        ("tour", nx.cycle_graph(3), "complete", 3),
        ("tour", nx.petersen_graph(), "partial", 11),
    ],
)
def test_solve_reports_complete_only_with_proof(problem, graph, status, value):
    result = graphs.solve(problem, graph, time_limit=math.inf)
    assert (result.status, result.value) == (status, value)


def test_large_network_solves_without_distance_matrix():
    graph = nx.grid_2d_graph(60, 60)
    cities = load_instance(graph, "tour")
    graphs.solve("tour", cities, time_limit=0.01)  # loads the kernels
    tracemalloc.start()
    try:
        result = graphs.solve("tour", cities, time_limit=0.5)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * 3600**2
    points = np.array(list(graph))[list(result.indices)]
    assert result.value == abs(points - np.roll(points, 1, axis=0)).sum() < 2 * 3600


def test_interrupt_stops_shortest_path_matrix(monkeypatch):
    batches = []

    def interrupt_dijkstra(*arguments, dijkstra=tasks.csgraph.dijkstra, **options):
        batches.append(signal.raise_signal(signal.SIGINT))
        return dijkstra(*arguments, **options)

    monkeypatch.setattr(tasks.csgraph, "dijkstra", interrupt_dijkstra)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = graphs.solve("tour", nx.path_graph(2000), "agent", math.inf)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (len(batches), result.interrupted, result.value) == (1, True, 2 * 1999)


@pytest.mark.parametrize(
    "invalid", [{"problem": "clique"}, {"method": "exact"}, {"time_limit": 0}, {"seed": -1}]
)
def test_solve_rejects_invalid_options(invalid):
    with pytest.raises(InputError, match=str(*invalid.values())):
        graphs.solve(**{"problem": "cut", "source": nx.path_graph(3)} | invalid)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_solve_uses_given_policy_and_shipped_policy_beats_it(problem, tmp_path):
    pytest.importorskip("torch")
    from moportfolio.training.graphs import train_policy
    from moportfolio.training.run import Run

    path = tmp_path / "policy.safetensors"
    train_policy(Run(path, steps=100, device_name="cpu"), problem)
    instance = generate_instance(problem, 150, 4)
    untrained, shipped = (graphs.solve(problem, instance, "agent", policy=p) for p in (path, None))
    assert_valid(problem, instance, untrained)
    assert untrained.value < shipped.value if problem == "cut" else untrained.value > shipped.value
    with pytest.raises(InputError, match=f"this is a {problem} policy"):
        graphs.solve("cut" if problem == "tour" else "tour", nx.path_graph(3), policy=path)
