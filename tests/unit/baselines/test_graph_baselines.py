"""The graph baselines and references against brute force, and the study that compares them."""

import json
from functools import partial
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from moportfolio.baselines.graphs import heuristics, optima
from moportfolio.benchmarks.harness.study import Settings
from moportfolio.benchmarks.studies.graphs import study
from moportfolio.benchmarks.studies.graphs.methods import BASELINES, Case, get_methods
from moportfolio.core.errors import InputError
from moportfolio.graphs.generator import generate_edges
from moportfolio.graphs.graph import Cities, Graph

NODE_COUNT = 11
SUBSETS = np.array(list(product([False, True], repeat=NODE_COUNT)))
LABELS = tuple(map(str, range(NODE_COUNT)))


def generate_small_case(problem, seed, min_weight=0):
    rng = np.random.default_rng(seed)
    if problem == "tour":
        points = rng.integers(9, size=(8, 2))
        return Case(problem, Cities(LABELS[:8], lambda: cdist(points, points), points), seed)
    edges = generate_edges(NODE_COUNT, rng, mean_degree=rng.uniform(1, 8))
    return Case(problem, Graph(LABELS, edges, rng.uniform(min_weight, 1, len(edges))), seed)


def find_optimum(case):
    if case.problem == "tour":
        orders = np.array([(0, *rest) for rest in permutations(range(1, case.node_count))])
        return case.build_matrix()[orders, np.roll(orders, 1, axis=1)].sum(axis=1).min()
    endpoint_counts = SUBSETS[:, case.source.edges].sum(axis=2)
    if case.problem == "cover":
        return SUBSETS[endpoint_counts.all(axis=1)].sum(axis=1).min()
    return ((endpoint_counts == 1) @ case.source.weights).max()


@pytest.mark.parametrize("problem", BASELINES)
@pytest.mark.parametrize("seed", range(12))
def test_reference_solutions_match_optimum(problem, seed):
    case = generate_small_case(problem, seed, min_weight=-(seed % 2))
    nodes, is_proven = case.solve_exactly(np.arange(case.node_count)[::-1], 60)
    assert is_proven
    assert case.evaluate_solution(nodes) == pytest.approx(find_optimum(case))


@pytest.mark.parametrize("family", ["cover", "cut", "uniform tour"])
def test_reference_returns_valid_unproven_solution_on_timeout(family):
    case = study.generate_case(family, 200, 200, 0)
    nodes, is_proven = case.solve_exactly(np.arange(200), 0)
    assert not is_proven
    assert case.evaluate_solution(nodes) >= 0


def test_max_cut_reference_omits_edge_of_odd_cycle():
    ring = np.array([(node, (node + 1) % 5) for node in range(5)])
    ((edges, signs),) = optima._separate_odd_cycles(5, ring, np.ones(5))
    assert (edges.tolist(), signs.tolist()) == ([0, 1, 2, 3, 4], [1] * 5)
    assert not optima._separate_odd_cycles(5, ring, np.array([1.0, 1, 1, 1, 0]))


@pytest.mark.parametrize(
    ("problem", "name", "guarantee"),
    [
        ("cover", "maximal matching", 2),
        ("cover", "degree-sum greedy", 2),
        ("cover", "max-degree greedy", sum(1 / degree for degree in range(1, NODE_COUNT))),
        ("cut", "best-flip greedy", 2),
        ("cut", "Goemans–Williamson", 1 / 0.878),
        ("tour", "nearest insertion", 2),
        ("tour", "farthest insertion", 4),  # ⌈log₂ n⌉ + 1
        ("tour", "2-opt", 2),  # √(n / 2)
        ("tour", "Christofides", 1.5),
    ],
)
def test_heuristics_keep_their_guarantees(problem, name, guarantee):
    for seed in range(15):
        case = generate_small_case(problem, seed)
        value = case.evaluate_solution(BASELINES[problem][name](case))
        assert study.compute_ratio(problem, value, find_optimum(case), is_proven=True) <= guarantee


def test_greedy_covers_follow_remaining_degrees():
    edges = np.array([(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (1, 5), (5, 6), (5, 7), (7, 8)])
    assert heuristics.find_max_degree_cover(edges).tolist() == [0, 5, 1, 7]
    assert heuristics.find_degree_sum_cover(edges[::-1]).tolist() == [0, 1, 5, 7]


def test_insertion_matches_reference_implementation():
    distances = study.generate_case("uniform tour", 25, 25, 0).build_matrix()
    for select_city in (min, max):
        found = heuristics.find_insertion_tour(distances, select_city is max)
        tour = [found[0]]
        while left := set(range(25)) - set(tour):
            city = select_city(left, key=lambda city: distances[city, tour].min())
            tours = [tour[:index] + [city] + tour[index:] for index in range(len(tour))]
            tour = min(tours, key=lambda order: distances[order, np.roll(order, 1)].sum())
        lengths = [distances[order, np.roll(order, 1)].sum() for order in (found, tour)]
        assert lengths[0] == pytest.approx(lengths[1])


def test_local_searches_end_at_local_optima():
    case = study.generate_case("cut", 40, 40, 0)
    value = case.evaluate_solution(side := heuristics.find_best_flip_cut(case.build_matrix()))
    assert all(case.evaluate_solution(np.setxor1d(side, [node])) <= value for node in range(40))
    case = study.generate_case("uniform tour", 30, 30, 0)
    value = case.evaluate_solution(order := heuristics.find_two_opt_tour(case.build_matrix()))
    for one, other in combinations(range(31), 2):
        reversed_order = np.concatenate([order[:one], order[one:other][::-1], order[other:]])
        assert case.evaluate_solution(reversed_order) >= value - 1e-9


def test_relaxation_reaches_optimum():
    """Its dual certificate is positive semidefinite only index the optimum."""
    adjacency = study.generate_case("cut", 60, 60, 0).build_matrix()
    vectors = heuristics.solve_cut_relaxation(adjacency, np.random.default_rng(0))
    duals = (vectors * (adjacency @ vectors)).sum(axis=1)
    assert np.linalg.eigvalsh(adjacency.toarray() - np.diag(duals)).min() > -0.01


@pytest.mark.parametrize("family", ["cover", "cut", "uniform tour"])
def test_shipped_pointer_network_beats_untrained_network(family, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from moportfolio.baselines import pointer_training
    from moportfolio.baselines.graphs import pointer

    problem = study.FAMILIES[family]
    small_batch = partial(pointer_training.Settings, instances=1, samples=2)
    monkeypatch.setattr(pointer_training, "Settings", small_batch)
    pointer_training.train(problem, file := tmp_path / "new.safetensors", steps=1)
    untrained, values = pointer.load_network(problem, file), []
    for seed in range(6):
        case = study.generate_case(family, 60, 60, seed)
        instance = case.source.points if problem == "tour" else case.build_matrix().toarray()
        new = pointer.decode_best(untrained, problem, instance, 8, seed)
        shipped = get_methods(problem, 60, 1)["PN-AC"](case)
        values.append([case.evaluate_solution(new), case.evaluate_solution(shipped)])
    assert study.compute_ratio(problem, *np.mean(values, axis=0), is_proven=False) > 1.01


@pytest.mark.parametrize(
    ("problem", "nodes"), [("cover", [0]), ("cut", [1, 1]), ("cut", [-1]), ("tour", [0, 1, 2])]
)
def test_study_raises_on_invalid_solution(problem, nodes):
    with pytest.raises(RuntimeError):
        generate_small_case(problem, 0).evaluate_solution(np.array(nodes))


def test_study_allows_beating_only_unproven_reference():
    assert study.compute_ratio("cut", 10, 8, is_proven=False) == 0.8
    with pytest.raises(RuntimeError):
        study.compute_ratio("cut", 10, 8, is_proven=True)


def test_study_names_invalid_data_directory(tmp_path):
    with pytest.raises(InputError, match="maxcut/"):
        next(study.run_study(Settings(quick=True), tmp_path))
    (tmp_path / "cover").mkdir()
    (tmp_path / "cover/best.csv").write_text("file,value\nring.mis,3\n")
    with pytest.raises(InputError, match="best.csv.*proven"):
        next(study.run_study(Settings(quick=True), tmp_path))


def test_quick_graph_study(run_cli, tmp_path):
    (tmp_path / "cover").mkdir()
    (tmp_path / "cover/path.mis").write_text("p edge 3 2\ne 1 2\ne 2 3\n")
    (tmp_path / "cover/best.csv").write_text("file,value,proven\npath.mis,2,no\n")
    options = ["--quick", "--json", f"--data={tmp_path}", f"--out={tmp_path / 'out'}"]
    rows = json.loads(run_cli("bench", "graphs", *options).out)["rows"]
    ratios = {row["method"]: row["mean_ratio"] for row in rows if row.get("graphs") == "cover"}
    assert 1 <= ratios["search"] < ratios["maximal matching"]
    assert [(row["reference"], row["search"]) for row in rows if "file" in row] == [
        ("best known", 0.5)
    ]
    assert (tmp_path / "out/graphs-sizes.png").is_file()
    lines = study.draw_figures(rows)["sizes"].axes[0].lines
    plotted = {line.get_label(): 1 + line.get_ydata()[0] / 100 for line in lines}
    assert plotted == pytest.approx(ratios)
