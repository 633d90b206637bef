"""The bipartite policy: its graph, its decoder, and the quality of the shipped parameters."""

import itertools
from dataclasses import asdict

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.baselines.portfolio.exact import compute_weighted_optima
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.formats.policy_file import Policy, write_policy
from moportfolio.portfolio.agent import construct, network
from moportfolio.portfolio.agent.design import PRESETS
from moportfolio.portfolio.agent.evaluation import (
    compute_best_sums,
    compute_quality,
    compute_weighted_sums,
)
from moportfolio.portfolio.agent.graph import ProblemEncoder, merge_graphs
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.relaxation.root import solve_relaxations
from tests.support import brute_force
from tests.support.solver_modes import force_sparse_limits

WEIGHTS = generate_weight_vectors(5, 2)
SEEDS = range(2_000_000, 2_000_003)
DESIGN = PRESETS["default"]


def evaluate_policy(instance, policy=None):
    problem = build_problem(instance)
    batches = construct.construct_solutions(
        instance, problem, WEIGHTS, construct.load_policy(policy), Deadline(np.inf)
    )
    return compute_weighted_sums(problem, WEIGHTS, batches)


def compute_optima(instance):
    bits = pack_bits(compute_weighted_optima(instance, WEIGHTS).selections)
    return compute_best_sums(build_problem(instance), WEIGHTS, bits)


def build_graph(instance):
    return ProblemEncoder(build_problem(instance), True).build_graph(WEIGHTS)[0]


@pytest.mark.parametrize("seed", range(60))
def test_samples_have_exact_totals_and_feasibility_flags(seed):
    data = brute_force.generate_instance(seed, fine=("goal0", "cost") if seed % 4 == 0 else ())
    instance = mp.Instance.from_dict(data)
    problem = build_problem(instance)
    weights = generate_weight_vectors(3, problem.objective_count)
    policy, rng = construct.load_policy(None), np.random.default_rng(seed)
    (samples,) = construct.draw_samples(instance, problem, weights, policy, 4, rng)
    feasible_sets = [set(chosen) for chosen in brute_force.iterate_feasible_subsets(data)]
    for index in np.ndindex(3, 4):
        selection = unpack_bits(samples.bits[index], len(instance.ids))
        chosen = set(itertools.compress(instance.ids, selection))
        assert (samples.violations[index] == 0) == (chosen in feasible_sets)
        totals = problem.coefficients[selection].sum(axis=0)
        for variable in selection.nonzero()[0]:
            for link in range(*problem.link_offsets[variable : variable + 2]):
                if problem.link_targets[link] < variable and selection[problem.link_targets[link]]:
                    totals[problem.link_columns] += problem.link_coefficients[link]
        assert samples.totals[index].tolist() == totals.tolist()


def test_agent_finds_feasible_portfolio_for_nearly_all_feasible_instances():
    documents = [brute_force.generate_instance(seed) for seed in range(200)]
    feasible = [
        data for data in documents if any(True for _ in brute_force.iterate_feasible_subsets(data))
    ]
    found = [len(mp.solve(mp.Instance.from_dict(data), method="agent")) > 0 for data in feasible]
    assert np.mean(found) >= 0.97


@pytest.mark.parametrize(
    ("options", "max_gap"),
    [
        ({"projects": 50}, 0.001),
        ({"projects": 30, "synergy": True}, 0.005),
        ({"projects": 35, "family": "staff-limits"}, 0.005),
        ({"projects": 10, "family": "start-years"}, 0.02),
    ],
)
def test_shipped_policy_approaches_independent_milp_optimum(options, max_gap):
    instances = [mp.generate(seed=seed, **options) for seed in SEEDS]
    optima = list(map(compute_optima, instances))
    quality = compute_quality(list(map(evaluate_policy, instances)), optima)
    assert quality.feasible_share == 1
    assert quality.gap <= max_gap


def test_training_halves_distance_to_lp_bound_on_start_years():
    instances = [mp.generate(100, seed=seed, family="start-years") for seed in SEEDS]
    bounds = [solve_relaxations(build_problem(instance), WEIGHTS).bounds for instance in instances]
    untrained = Policy(network.create_parameters(DESIGN, 0), asdict(DESIGN))
    trained_gap, untrained_gap = (
        compute_quality([evaluate_policy(instance, policy) for instance in instances], bounds).gap
        for policy in (None, untrained)
    )
    assert trained_gap < min(0.01, untrained_gap / 2)


@pytest.mark.parametrize(
    "options",
    [{"family": "start-years", "floors": True, "prerequisites": True}, {"family": "multi-year"}],
)
def test_agent_satisfies_floors_shares_and_prerequisites(options):
    values = np.array([evaluate_policy(mp.generate(60, seed=seed, **options)) for seed in SEEDS])
    assert (values > 0).all()  # The empty portfolio meets every share, and has value 0.


def test_agent_selects_negative_prerequisite_for_dependent():
    amounts = {"base": (4, -5), "top": (4, 30), "a": (4, 10), "b": (4, 9)}
    data = {
        "objectives": {"profit": "max"},
        "budget": 8,
        "projects": [{"id": key, "cost": c, "profit": p} for key, (c, p) in amounts.items()],
        "rules": [{"project": "top", "requires": ["base"]}],
    }
    assert mp.solve(mp.Instance.from_dict(data), method="agent").values.tolist() == [[25]]


def generate_release_plan(seed, max_prerequisite_profit):
    """Return 40 features that each require 1 to 4 of 50 prerequisites, some of them in chains."""
    rng = np.random.default_rng(seed)
    prerequisites, features = (
        [f"e{index}" for index in range(50)],
        [f"f{index}" for index in range(40)],
    )
    costs, profits = (
        rng.integers(1, 11, 50).tolist(),
        rng.integers(max_prerequisite_profit + 1, size=50).tolist(),
    )
    projects = [
        {"id": key, "cost": c, "profit": p}
        for key, c, p in zip(prerequisites, costs, profits, strict=True)
    ]
    projects += [{"id": key, "cost": 0, "profit": int(rng.integers(10, 50))} for key in features]
    rules = [
        {
            "project": key,
            "requires": rng.choice(prerequisites, rng.integers(1, 5), replace=False).tolist(),
        }
        for key in features
    ]
    rules += [
        {"project": prerequisites[i], "requires": [prerequisites[rng.integers(i)]]}
        for i in range(1, 50, 3)
    ]
    objectives = {"profit": "max", "cost": "min"}
    return mp.Instance.from_dict(
        {"objectives": objectives, "budget": sum(costs) // 3, "projects": projects, "rules": rules}
    )


@pytest.mark.parametrize("max_prerequisite_profit", [0, 4])
def test_agent_charges_shared_prerequisites_to_dependents(max_prerequisite_profit):
    instances = [generate_release_plan(seed, max_prerequisite_profit) for seed in range(3)]
    quality = compute_quality(
        list(map(evaluate_policy, instances)), list(map(compute_optima, instances))
    )
    assert quality.feasible_share == 1
    assert quality.gap < 0.05


def test_units_do_not_change_rollouts():
    instance = mp.generate(40, synergy=True, seed=1)
    data = instance.to_dict()
    for row in data["projects"] + data["links"]:
        row["profit"] *= 1000
    scaled = construct.compute_rollouts(mp.Instance.from_dict(data), WEIGHTS)
    assert np.array_equal(construct.compute_rollouts(instance, WEIGHTS), scaled)


def test_graph_union_matches_outputs_of_parts():
    graphs = [
        build_graph(mp.generate(20, synergy=True)),
        build_graph(mp.generate(30, family="start-years", floors=True, prerequisites=True)),
        build_graph(mp.generate(25, family="regions")),
        build_graph(generate_release_plan(0, 4)),
    ]
    parameters = construct.load_policy(None).parameters
    union, *parts = (
        network.evaluate_network(parameters, DESIGN, graph, network.NUMPY_BACKEND)
        for graph in (merge_graphs(graphs), *graphs)
    )
    for merged, *separate in zip(union, *parts, strict=True):
        assert merged == pytest.approx(np.concatenate(separate, axis=1), abs=0.02)


@pytest.mark.parametrize(("preset", "is_changed"), [("default", True), ("no-convolution", False)])
def test_variables_interact_only_through_message_passing(preset, is_changed):
    graph = build_graph(mp.generate(20, synergy=True))
    values = graph.values.copy()
    values[:, 0] += 3
    parameters = construct.load_policy(None).parameters
    before, after = (
        network.evaluate_network(parameters, PRESETS[preset], variant, network.NUMPY_BACKEND).logits
        for variant in (graph, graph._replace(values=values))
    )
    assert (np.abs(before - after)[:, 1:].max() > 1e-3) == is_changed


def test_expired_deadline_stops_after_one_batch():
    instance = mp.generate(3000)
    problem, weights = build_problem(instance), generate_weight_vectors(21, 2)
    policy = construct.load_policy(None)
    (batch,) = construct.construct_solutions(instance, problem, weights, policy, Deadline(0))
    assert 0 < len(batch.bits) < 21
    assert batch.is_feasible.all()


def test_agent_uses_three_weight_vectors_for_huge_problem(monkeypatch):
    instance, weights = mp.generate(40, family="yearly-budgets"), generate_weight_vectors(21, 2)
    monkeypatch.setattr(construct, "_MAX_CELLS_FOR_ALL_WEIGHTS", 100)
    monkeypatch.setattr(construct, "_MAX_ENCODED_CELLS", 100)
    expected = construct.compute_rollouts(instance, weights[::10]).repeat([6, 9, 6], axis=0)
    assert not np.array_equal(expected[0], expected[-1])
    untied = np.arange(21) % 10 != 5
    assert np.array_equal(construct.compute_rollouts(instance, weights)[untied], expected[untied])


def test_quality_sums_shortfalls_before_dividing_and_skips_infeasible_solutions():
    quality = compute_quality([np.array([0, 0, 99, -np.inf])], [np.array([0, 1, 99, 50])])
    assert quality == pytest.approx((0.01, 0.75))


def test_weights_cover_corners():
    assert generate_weight_vectors(21, 2)[:, 0] == pytest.approx(np.arange(21) * 0.05)
    weights = generate_weight_vectors(21, 4)
    assert np.array_equal(weights[:4], np.eye(4))
    assert weights.sum(axis=1) == pytest.approx(1)
    assert min(np.abs(a - b).sum() for a, b in itertools.combinations(weights, 2)) > 0.3


@pytest.mark.parametrize("settings", [None, {"dual_steps": 10**9}, {"dual_steps": "5"}])
def test_load_policy_raises_input_error_for_corrupt_file(tmp_path, settings):
    path, policy = tmp_path / "policy", construct.load_policy(None)
    path.write_bytes(b"not a policy at all")
    if settings:
        write_policy(path, construct.KIND, policy._replace(settings=policy.settings | settings))
    with pytest.raises(mp.InputError, match="damaged"):
        construct.load_policy(path)


@pytest.mark.parametrize("seed", range(3))
def test_agent_decodes_sparse_limits_as_well_as_dense_ones(seed, monkeypatch):
    instance = mp.generate(80, family="schedule", seed=seed)
    dense = mp.solve(instance, method="agent").values[0, 0]
    force_sparse_limits(monkeypatch)
    assert mp.solve(instance, method="agent").values[0, 0] == pytest.approx(dense, rel=0.05)
