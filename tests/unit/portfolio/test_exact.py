"""The proof against brute force."""

import copy
import itertools
import random
import re
from decimal import Decimal
from fractions import Fraction

import moocore
import numpy as np
import pytest

import moportfolio as mp
from moportfolio.baselines.portfolio.exact import compute_epsilon_front
from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.heuristics import LocalSearchSchedule
from moportfolio.portfolio.exact.lagrangian.solver import LagrangianSolver
from moportfolio.portfolio.exact.parameters import DEFAULT_PARAMETERS
from moportfolio.portfolio.exact.search_region import SearchRegion
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.search.pareto import ParetoLocalSearch
from tests.support import brute_force
from tests.support.solver_modes import select_mode


def assert_conflict_is_minimal(data, conflict):
    named = [
        condition
        for condition in brute_force.list_conditions(data)
        if condition["name"] in conflict
    ]
    assert len(named) == len(conflict)
    assert not any(True for _ in brute_force.iterate_feasible_subsets(data, named))
    for rest in itertools.combinations(named, len(named) - 1):
        assert any(True for _ in brute_force.iterate_feasible_subsets(data, rest))


def list_minimum_relaxations(data, conflict):
    """For each limit of the conflict that can cure it alone, the new bound."""
    for limit in (limit for limit in data["limits"] if limit["name"] in conflict):
        for side, best in (("max", min), ("min", max)):
            if side in limit:
                lifted = {key: value for key, value in limit.items() if key != side}
                rest = [
                    lifted if condition is limit else condition
                    for condition in brute_force.list_conditions(data)
                ]
                totals = [
                    brute_force.compute_total(data, chosen, limit.get("column"), limit.get("where"))
                    for chosen in brute_force.iterate_feasible_subsets(data, rest)
                ]
                if totals:
                    yield limit["name"], best(totals)


@pytest.mark.parametrize("seed", range(60))
def test_exact_matches_enumeration(seed, monkeypatch):
    select_mode(monkeypatch, seed)
    data = brute_force.generate_instance(seed, fine=["cost"] if seed % 5 == 0 else [])
    instance, expected = mp.Instance.from_dict(data), brute_force.compute_true_front(data)
    front = mp.solve(instance, weights=1 + seed % 4, time_limit=60)
    assert brute_force.compute_verified_gains(data, front) == expected
    assert (front.status, front.gap) == (("complete", 0) if expected else ("infeasible", None))
    if not expected:
        assert_conflict_is_minimal(data, front.conflict)
        # Remedies that change rules or several limits are tested with the diagnosis.
        pattern = r"(?:raise|lower) (?:the m..imum of )?(limit \d) by [\d.]+, to ([-\d.]+)"
        stated = [
            match.groups() for remedy in front.remedies if (match := re.fullmatch(pattern, remedy))
        ]
        if seed % 5:
            assert [(a, Fraction(b)) for a, b in stated] == list(
                list_minimum_relaxations(data, front.conflict)
            )


@pytest.mark.parametrize("seed", range(20))
def test_rounded_front_matches_enumeration_within_step(seed, monkeypatch):
    select_mode(monkeypatch, seed)
    data = brute_force.generate_instance(seed, fine=["goal0"])
    front = mp.solve(mp.Instance.from_dict(data), time_limit=60)
    points = brute_force.compute_verified_gains(data, front)
    slack = Fraction(front.rounded.get("goal0", 0)) * (len(data["projects"]) + len(data["links"]))
    assert front.status in ("complete", "infeasible")
    for first, *rest in brute_force.compute_true_front(data):
        assert any(
            point[0] + slack >= first and all(a >= b for a, b in zip(point[1:], rest, strict=True))
            for point in points
        )


@pytest.mark.parametrize("synergy", [False, True])
def test_generated_front_matches_epsilon_constraint(synergy):
    instance = mp.generate(36, synergy=synergy, seed=11)
    reference = compute_epsilon_front(instance)
    assert reference.complete
    found = mp.solve(instance, time_limit=60).values * [1, -1]
    assert sorted(found.tolist()) == sorted(reference.gains.tolist())


def test_solve_returns_partial_at_archive_memory_limit(monkeypatch):
    monkeypatch.setattr("moportfolio.portfolio.pareto.archive.MAX_ARCHIVE_BYTES", 40_000)
    projects = [{"id": str(n), "profit": 2**n, "risk": 2**n} for n in range(14)]
    front = mp.solve(mp.Instance.from_dict({"projects": projects}))
    assert front.status == "partial"
    assert 0 < front.gap < 1


@pytest.mark.parametrize("objectives", [1, 2, 3, 4])
def test_local_bounds_cover_exactly_what_no_point_dominates(objectives):
    points = np.random.default_rng(objectives).integers(0, 5, (60, objectives))
    points = points[points.sum(axis=1) <= 2 * objectives]
    region = SearchRegion(np.zeros((1, objectives), np.int64), 10**6)
    for batch in np.array_split(points, 3):
        region.split_bounds(batch, Deadline(60))
    lower_bounds = region.tree.lower_bounds[region.get_open_rows()]
    for point in itertools.product(range(6), repeat=objectives):
        assert (lower_bounds <= point).all(axis=1).any() != (points >= point).all(axis=1).any()


@pytest.mark.parametrize("synergy", [False, True])
def test_ties_fall_same_way_for_any_thread_count(synergy):
    data = mp.generate(160, synergy=synergy, seed=2).to_dict()
    for project in data["projects"]:
        project |= {column: project[column] // 10 + 1 for column in ("cost", "profit", "risk")}
    instance = mp.Instance.from_dict(data | {"budget": 220})
    fronts = [mp.solve(instance, threads=threads, time_limit=120) for threads in (1, 2, 5)]
    assert {front.status for front in fronts} == {"complete"}
    assert all(np.array_equal(front.bits, fronts[0].bits) for front in fronts)


def test_solve_names_large_conflict_and_remedy():
    data = mp.generate(300, seed=1).to_dict()
    required_ids = [project["id"] for project in data["projects"][:5]]
    cost = sum(project["cost"] for project in data["projects"][:5])
    ids = [project["id"] for project in data["projects"]]
    data["rules"] = [{"at_most_one": pair} for pair in zip(ids[5::2], ids[6::2], strict=False)]
    data["rules"].insert(40, {"name": "mandate", "include": required_ids})
    front = mp.solve(mp.Instance.from_dict(copy.deepcopy(data) | {"budget": cost - Decimal("0.5")}))
    assert (front.status, front.conflict) == ("infeasible", ("the budget", "mandate"))
    assert front.remedies == (f"raise the budget by 0.5, to {cost}",)


@pytest.mark.parametrize(("costs", "profits"), [(10**9, 10**9), (10**13, 100), (100, 10**13)])
def test_large_amounts_leave_room_to_price_tight_budget(costs, profits):
    rng = random.Random(1)
    projects = [
        {
            "id": str(number),
            "cost": rng.randint(costs // 100, costs),
            "profit": rng.randint(1, profits),
            "score": rng.randint(1, 100),
        }
        for number in range(200)
    ]
    budget = sum(project["cost"] for project in projects) // 10
    data = {"projects": projects, "budget": budget, "objectives": {"profit": "max", "score": "max"}}
    assert mp.solve(mp.Instance.from_dict(data)).status == "complete"


def test_gap_filling_covers_nearly_proportional_projects():
    rng = np.random.default_rng(0)
    costs = rng.integers(100, 100_000, 450).tolist()
    projects = [
        {"id": str(index), "cost": cost, "profit": int(cost * rng.uniform(1.4, 1.6))}
        for index, cost in enumerate(costs)
    ]
    objectives = {"profit": "max", "cost": "min"}
    instance = mp.Instance.from_dict(
        {"projects": projects, "objectives": objectives, "budget": sum(costs) // 2}
    )
    formulation = build_formulation(instance)
    with Workers(1, Deadline(60)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        search = ParetoLocalSearch(formulation, archive, workers, 0)
        search.improve_starts(np.zeros_like(archive.store.bits[:2]), np.eye(2))
        context = ExactContext(formulation, archive, workers)
        schedule = LocalSearchSchedule(context, search, lambda: None)
        schedule.run_dichotomic_search(LagrangianSolver(context, DEFAULT_PARAMETERS))
    spent = context.get_known_points()[:, 1]
    assert np.abs(np.diff(spent)).max() < np.ptp(spent) / 10


@pytest.mark.parametrize("seed", range(20))
def test_many_equal_projects_match_enumeration_of_their_counts(seed):
    rng = np.random.default_rng(seed)
    kinds, copies = rng.integers(1, (6, 40)[seed % 2], (4, 3)), rng.integers(1, 14, 4)
    kind_of = rng.permutation(np.arange(4).repeat(copies))
    budget = int(copies @ kinds[:, 2] * rng.uniform(0.2, 0.9))
    projects = [
        dict(zip(("profit", "risk", "cost"), kinds[kind].tolist(), strict=True), id=str(index))
        for index, kind in enumerate(kind_of)
    ]
    front = mp.solve(mp.Instance.from_dict({"projects": projects, "budget": budget}))

    counts = np.indices(copies + 1).reshape(4, -1).T
    counts = counts[counts @ kinds[:, 2] <= budget]
    totals = counts @ kinds[:, :2]
    best = moocore.filter_dominated(totals, maximise=[True, False])
    assert front.status == "complete"
    assert sorted(front.values.tolist()) == sorted(best.tolist())
    tied = [counts[(totals == point).all(axis=1)] for point in best if point.any()]
    halves = sum(
        1 * (portfolio == copies).all(axis=0) + portfolio.any(axis=0) for portfolio in tied
    )
    core = mp.decide(front, time_limit=60).core
    assert core.proven
    assert np.allclose(core.index, (halves / (2 * len(tied)))[kind_of] if tied else 0)


def test_presolve_detects_unaffordable_prerequisites_of_included_project():
    projects = [{"id": str(index), "cost": 1, "profit": 1, "risk": 1} for index in range(2001)]
    rules = [{"project": str(index), "requires": [str(index + 1)]} for index in range(2000)]
    data = {"projects": projects, "rules": [*rules, {"include": ["0"]}], "budget": 2000}
    front = mp.solve(mp.Instance.from_dict(data), time_limit=60)
    assert (front.status, [stage.name for stage in front.stages]) == ("infeasible", ["proof"])
    assert "raise the budget by 1, to 2001" in front.remedies


def test_solve_meets_equality_with_huge_coefficients():
    rng = random.Random(0)
    costs = [rng.randrange(10**14, 10**15) for _ in range(14)]
    projects = [
        {"id": str(index), "cost": cost, "profit": 2**index} for index, cost in enumerate(costs)
    ]
    limits = [{"column": "cost", "min": sum(costs[::2]), "max": sum(costs[::2])}]
    instance = mp.Instance.from_dict(
        {"projects": projects, "limits": limits, "objectives": {"profit": "max"}}
    )
    assert mp.solve(instance, time_limit=60).values.tolist() == [
        [sum(2**index for index in range(0, 14, 2))]
    ]
