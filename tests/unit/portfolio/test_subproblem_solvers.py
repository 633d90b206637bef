"""Each subproblem solver, forced through many small rounds, against brute force."""

import itertools
from dataclasses import replace

import moocore
import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.core.options import SolveOptions
from moportfolio.core.workers import Workers
from moportfolio.portfolio.agent.construct import load_policy
from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.candidates import compute_points
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.gap_filling import GapFiller
from moportfolio.portfolio.exact.lagrangian.solver import LagrangianSolver
from moportfolio.portfolio.exact.linking.detection import find_decomposition
from moportfolio.portfolio.exact.parameters import ExactParameters, SolverKind
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.exact.sparse_lp import SparseLp
from moportfolio.portfolio.exact.ties import find_tie_differences
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.pareto import thinning
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.search.pareto import ParetoLocalSearch
from moportfolio.portfolio.solver.pipeline import run_stages
from tests.support import brute_force
from tests.support.dense_enumeration import enumerate_feasible, enumerate_front, generate_knapsack
from tests.support.random_plans import generate_plan
from tests.support.solver_modes import disable_heuristics, force_sparse_limits

TIMEOUT = 60
STARVED = ExactParameters(
    first_step_limit=40,
    first_steps_per_entry=2,
    max_coupling_entry_count=0,
    steps_per_dual_entry=20,
    min_round_work=1,
    min_job_work=300,
    min_filling_work=1,
    lp_start_work=100,
    late_start_work=100,
    uses_neighbourhood_search=False,
)
FORCED = {kind.name: replace(STARVED, solver_kinds=frozenset([kind])) for kind in SolverKind}
FORCED["LINKING"] = replace(
    FORCED["LINKING"], min_sparse_row_count=0, max_linking_share=1, first_sum_count=4
)
FORCED["ALL"] = replace(STARVED, uses_neighbourhood_search=True)


def prove_without_heuristics(instance, parameters):
    """Return the selections that the exact stage finds from an empty archive."""
    formulation = build_formulation(instance)
    with Workers(1, Deadline(TIMEOUT)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        context = ExactContext(formulation, archive, workers)
        assert ExactSolver(context, None, parameters=parameters).close_region()
    return unpack_bits(archive.store.bits[archive.get_live_slots()], len(instance.ids))


def compute_true_relative_gap(points, true_points):
    scales = np.abs(points).max(axis=0)
    differences = (np.array(true_points)[:, None] - points) / np.where(scales > 0, scales, 1)
    return differences.max(axis=2).min(axis=1).max()


def assert_guarantees_hold(front, true_points):
    if front.status in ("complete", "infeasible"):
        assert sorted(front.values.tolist()) == true_points
    elif front.status != "unknown":
        assert compute_true_relative_gap(front.values, true_points) <= front.relative_gap < np.inf
        reference = np.array(list(front.reference.values()))
        found, whole = (
            moocore.hypervolume(np.array(points, float), reference, maximise=True)
            for points in (front.values, true_points)
        )
        assert 1 - found / whole - 1e-7 <= front.gap <= 1
    if len(front):
        assert (np.max(true_points, axis=0) <= list(front.bounds.values())).all()


@pytest.mark.parametrize("solver", ["LAGRANGIAN", "LP"])
@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_solver_matches_enumeration_on_every_feature(solver, first_seed, monkeypatch):
    if first_seed % 60:
        force_sparse_limits(monkeypatch)
    for seed in range(first_seed, first_seed + 30):
        data = brute_force.generate_instance(seed, fine=["cost"] if seed % 5 == 0 else [])
        instance = mp.Instance.from_dict(data)
        selections = prove_without_heuristics(instance, FORCED[solver])
        found = [
            brute_force.compute_gains(data, set(itertools.compress(instance.ids, x)))
            for x in selections
        ]
        assert sorted(found, reverse=True) == brute_force.compute_true_front(data), seed


@pytest.mark.parametrize(
    ("solver", "seed"),
    [
        *itertools.product(["LAGRANGIAN", "LP"], range(40)),
        *itertools.product(["ALL"], range(12)),
        *itertools.product(["TAILS"], range(20)),
    ],
)
def test_solver_matches_enumeration_on_harder_instances(solver, seed, monkeypatch):
    if seed % 3 == 1:
        force_sparse_limits(monkeypatch)
    data = generate_knapsack(seed, 15, has_tails=solver == "TAILS")
    instance = mp.Instance.from_dict(data)
    selections = prove_without_heuristics(instance, FORCED.get(solver, FORCED["LP"]))
    feasible, points = enumerate_feasible(data)
    lookup = dict(zip(map(bytes, feasible.astype(bool)), points.tolist(), strict=True))
    assert sorted(lookup[bytes(row)] for row in selections) == enumerate_front(data)


def generate_decomposable(seed):
    """Return 15 projects without links: a knapsack, or four sites that the others depend on."""
    data, rng = generate_knapsack(seed, 15) | {"links": []}, np.random.default_rng(seed)
    for project, signs in zip(data["projects"], rng.choice([-1, 1, 1], (15, 3)), strict=True):
        project |= {
            name: project[name] * int(sign) for name, sign in zip("abc", signs, strict=True)
        }
    if seed % 4:
        ids = [project["id"] for project in data["projects"]]
        sites, kind = ids[:4], ["exactly_one", "at_most_one"][seed % 2]
        data["rules"] = [{kind: ids[first : first + 3]} for first in (4, 7, 10)]
        data["rules"] += [{"project": id_, "requires": [str(rng.integers(4))]} for id_ in ids[4:14]]
        data["rules"].append({"at_most_one": [sites[0], ids[14]]})
        for project in data["projects"][4 + seed % 3 :]:
            project["cost"] = 0
        costs = [project["cost"] for project in data["projects"]]
        data["limits"] = [{"column": "cost", "min": min(costs[:4]), "max": sum(costs) * 3 // 4}]
    return data


@pytest.mark.parametrize("first_seed", range(0, 60, 20))
def test_linking_solver_matches_enumeration(first_seed, monkeypatch):
    if first_seed == 20:
        force_sparse_limits(monkeypatch)
    for seed in range(first_seed, first_seed + 20):
        data = generate_decomposable(seed)
        parameters = replace(FORCED["LINKING"], max_pattern_count=[1, 4, 64][seed % 3])
        selections = prove_without_heuristics(mp.Instance.from_dict(data), parameters)
        feasible, points = enumerate_feasible(data)
        lookup = dict(zip(map(bytes, feasible.astype(bool)), points.tolist(), strict=True))
        assert sorted(lookup[bytes(row)] for row in selections) == enumerate_front(data), seed


@pytest.mark.parametrize("seed", range(1, 5))
def test_linking_solver_keeps_guarantees_at_any_deadline(seed, monkeypatch):
    disable_heuristics(monkeypatch)
    assert_guarantees_hold_at_any_deadline(generate_decomposable(seed), FORCED["LINKING"])


def test_find_decomposition_selects_facilities():
    projects = [{"id": f"site {site}", "cost": 50} for site in range(5)]
    rules = []
    for customer in range(12):
        ids = [f"{customer} at {site}" for site in range(5)]
        projects += [{"id": id_, "cost": 1} for id_ in ids]
        rules += [{"project": id_, "requires": [f"site {site}"]} for site, id_ in enumerate(ids)]
        rules.append({"exactly_one": ids})
    data = {"projects": projects, "rules": rules, "objectives": {"cost": "min"}}
    decomposition = find_decomposition(build_formulation(mp.Instance.from_dict(data)))
    assert decomposition.linking_variables.tolist() == [0, 1, 2, 3, 4]
    assert len(decomposition.components) == 12
    assert not find_decomposition(build_formulation(mp.Instance.from_dict(data | {"budget": 99})))


@pytest.mark.parametrize("solver", ["LAGRANGIAN", "LP", "TAILS"])
@pytest.mark.parametrize("seed", range(100, 108))
def test_status_and_gap_hold_at_any_deadline(solver, seed):
    data = generate_knapsack(seed, 13, has_tails=solver == "TAILS")
    assert_guarantees_hold_at_any_deadline(data, FORCED.get(solver, FORCED["LP"]))


def assert_guarantees_hold_at_any_deadline(data, parameters):
    instance, true_points = mp.Instance.from_dict(data), enumerate_front(data)
    options = SolveOptions(weights=1)
    for tick_count in (int(2 * 1.4**step) + step for step in range(60)):
        deadline = Deadline(tick_count, clock=itertools.count().__next__)
        front = run_stages(instance, options, load_policy(None), deadline, parameters=parameters)
        assert_guarantees_hold(front, true_points)
        if front.status in ("complete", "infeasible"):
            return
    pytest.fail("The proof never finished.")


@pytest.mark.parametrize("solver", ["LAGRANGIAN", "LP", "ALL", "TAILS"])
@pytest.mark.parametrize("seed", range(200, 208))
def test_relative_gap_holds_within_tolerance(solver, seed):
    data = generate_knapsack(seed, 14, has_tails=solver == "TAILS")
    instance, true_points = mp.Instance.from_dict(data), enumerate_front(data)
    for tolerance in (0.02, 0.1, 0.3):
        options, parameters = (
            SolveOptions(weights=1, tolerance=tolerance),
            FORCED.get(solver, FORCED["LP"]),
        )
        front = run_stages(
            instance, options, load_policy(None), Deadline(TIMEOUT), parameters=parameters
        )
        assert_guarantees_hold(front, true_points)
        assert (
            front.status in ("complete", "approximate")
            if true_points
            else front.status == "infeasible"
        )
        assert (front.relative_gap or 0) <= tolerance


@pytest.mark.parametrize("solver", ["LAGRANGIAN", "LP"])
@pytest.mark.parametrize("seed", range(300, 315))
def test_ties_match_enumeration(solver, seed):
    data = generate_knapsack(seed, 13)
    front = mp.solve(mp.Instance.from_dict(data), time_limit=60)
    selections, points = enumerate_feasible(data)
    if len(front):
        masks, is_proven = find_tie_differences(front, Deadline(TIMEOUT), FORCED[solver])
        ties = [selections[(points == point).all(axis=1)] for point in front.values]
        assert is_proven
        assert unpack_bits(masks, 13).tolist() == [
            (np.ptp(tie, axis=0) > 0).tolist() for tie in ties
        ]


@pytest.mark.parametrize("family", ["start-years", "regions", "funding-levels"])
def test_complete_front_ignores_thread_count(family):
    data = mp.generate(22 if family == "start-years" else 60, family=family, seed=3).to_dict()
    for project in data["projects"]:  # Coarse scores make ties.
        project |= {column: project[column] // 20 + 1 for column in data["objectives"]}
    instance = mp.Instance.from_dict(data)
    fronts = [mp.solve(instance, threads=threads, time_limit=120) for threads in (1, 2, 5)]
    assert {front.status for front in fronts} == {"complete"}
    assert all(np.array_equal(front.bits, fronts[0].bits) for front in fronts)


def test_gap_stays_tight_when_not_every_row_meets_every_half_space(monkeypatch):
    formulation = build_formulation(mp.generate(300, family="start-years", seed=1))
    with Workers(1, Deadline(TIMEOUT)) as workers:
        context = ExactContext(formulation, Archive(formulation.problem, workers.deadline), workers)
        ExactSolver(context, None, tolerance=0.01).close_region()
    rows = context.update_region()
    exhaustive = context.compute_relative_gaps(rows)
    half_evaluation_count = context.get_half_spaces().weights.size * (len(rows) // 2)
    monkeypatch.setattr(gap, "_MAX_EVALUATION_COUNT", half_evaluation_count)
    sampled = context.compute_relative_gaps(rows)
    assert (sampled >= exhaustive).all()
    assert sampled.max() == exhaustive.max()


@pytest.mark.parametrize("seed", range(3))
def test_shared_costs_tighten_first_lagrangian_bounds(seed):
    document = mp.generate(60, seed=seed).to_dict()
    ids = [project["id"] for project in document["projects"]]
    document["links"] = [{"between": ids[index : index + 2], "cost": -1} for index in (0, 5, 9)]
    document.pop("max_projects", None)
    instance = mp.Instance.from_dict(document)
    formulation = build_formulation(instance)
    with Workers(1, Deadline(TIMEOUT)) as workers:
        context = ExactContext(formulation, Archive(formulation.problem, workers.deadline), workers)
        LagrangianSolver(context, STARVED)
        bounds = gap.compute_axis_bounds(context.get_half_spaces())
    best_profit = float(max(mp.solve(instance).totals("profit")))
    assert best_profit <= formulation.to_user_units(bounds[None])[0, 0] <= 1.03 * best_profit


def generate_uniform_instance(project_count, objective_count, seed):
    rng = np.random.default_rng(seed)
    names = [f"value {index}" for index in range(objective_count)]
    amounts = rng.integers(1, 300, (project_count, objective_count + 1)).tolist()
    projects = [
        {"id": str(index), **dict(zip(["cost", *names], row, strict=True))}
        for index, row in enumerate(amounts)
    ]
    objectives = dict(zip(names, ["min", "max", "max"], strict=False))
    return mp.Instance.from_dict(
        {"projects": projects, "objectives": objectives, "budget": 60 * project_count}
    )


@pytest.mark.parametrize("objective_count", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_thinned_front_keeps_extremes_and_valid_gaps(objective_count, seed, monkeypatch, tmp_path):
    instance = generate_uniform_instance(30, objective_count, seed)
    monkeypatch.setattr(thinning, "MAX_SELECTED_COUNT", 200)
    complete = mp.solve(instance)
    assert (complete.status, complete.omitted_count) == ("complete", 0)
    monkeypatch.setattr(ExactSolver, "close_region", close_region_without_proof)
    front = run_stages(instance, SolveOptions(), load_policy(None), Deadline(TIMEOUT))

    assert (
        front.status == "partial"
        and 60 < sum(len(portfolio.projects) for portfolio in front) <= 200
    )
    assert len(front) + front.omitted_count == len(complete)
    assert front.reference == complete.reference
    signs = np.array([-1, 1, 1])[:objective_count]
    true_gap = compute_true_relative_gap(front.values * signs, complete.values * signs)
    assert 0 < true_gap <= front.relative_gap <= 4 * true_gap
    reference = list(front.reference.values())
    kept, whole = (
        moocore.hypervolume(result.values, ref=reference, maximise=signs > 0)
        for result in (front, complete)
    )
    assert front.gap == pytest.approx(1 - kept / whole)
    mp.write(front, tmp_path / "front.json")
    assert mp.read_result(tmp_path / "front.json").omitted_count == front.omitted_count

    options = SolveOptions(tolerance=true_gap / 2)
    front = run_stages(instance, options, load_policy(None), Deadline(TIMEOUT))
    assert front.status == "approximate" and front.omitted_count == 0


@pytest.mark.parametrize("seed", range(3))
def test_gap_filling_covers_front_of_three_objectives(seed):
    instance = generate_uniform_instance(40, 3, seed)
    formulation = build_formulation(instance)
    with Workers(1, Deadline(TIMEOUT)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        context = ExactContext(formulation, archive, workers)
        search = ParetoLocalSearch(formulation, archive, workers, 0)
        search.run_hill_climbing(np.zeros((1, 1), np.int64), np.array([[1.0, 0.001, 0.001]]))
        true_points = mp.solve(instance).gains
        assert compute_true_relative_gap(context.get_known_points(), true_points) > 0.5
        GapFiller(context, search, 0, STARVED).fill_gaps(50_000_000)
    true_gap = compute_true_relative_gap(context.get_known_points(), true_points)
    assert true_gap <= context.compute_relative_gaps(context.update_region()).max() < 0.1


@pytest.mark.parametrize("first_seed", range(0, 60, 20))
def test_sparse_lp_bounds_all_plans_even_on_timeout(first_seed):
    slacks = []
    for seed in range(first_seed, first_seed + 20):
        formulation = build_formulation(instance := mp.Instance.from_dict(generate_plan(seed)))
        if formulation.convex_terms or not len(front := mp.solve(instance)):
            continue
        points = compute_points(formulation, front.bits)
        lp = SparseLp(formulation.problem, Deadline(TIMEOUT))
        for max_work, point in zip((0, np.inf, np.inf), points[[0, 0, -1]], strict=True):
            if multipliers := lp.solve_above(point, max_work):
                best = (points @ multipliers.weights).max()
                slacks.append(lp.compute_bound(multipliers) - best)
    assert len(slacks) > 10 and 0 <= min(slacks) < 1e-6


def test_synergies_between_projects_with_start_years_leave_small_gap():
    instance = mp.generate(150, family="start-years", synergy=True, seed=4)
    formulation = build_formulation(instance)
    front = mp.solve(instance, method="agent")
    with Workers(1, Deadline(TIMEOUT)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        context = ExactContext(formulation, archive, workers)
        search = ParetoLocalSearch(formulation, archive, workers, 0)
        search.run_hill_climbing(front.bits, np.ones((len(front), 2)))
        GapFiller(context, search, 0, STARVED).fill_gaps(50_000_000)
    assert 0 < context.compute_relative_gaps(context.update_region()).max() < 0.05


def close_region_without_proof(solver, close_region=ExactSolver.close_region):
    close_region(solver)
    return False
