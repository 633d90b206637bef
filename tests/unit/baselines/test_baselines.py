import itertools
import random
from decimal import Decimal

import numpy as np
import pytest

from moportfolio.baselines.portfolio.exact import compute_epsilon_front, compute_weighted_optima
from moportfolio.baselines.portfolio.greedy import run_greedy
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.baselines.portfolio.linear import MilpResult, build_linear_model
from moportfolio.baselines.portfolio.nsga2 import repair_selections, run_nsga2
from moportfolio.baselines.portfolio.scoring import Scorer
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.indicators import compute_hypervolume, compute_reference_point
from tests.support.plan_oracle import PlanOracle, decode_portfolio

IDS = list("abcdefgh")
SUBSETS = np.array(list(itertools.product([False, True], repeat=len(IDS))))
WEIGHTS = np.array([[1, 0], [0.7, 0.3], [0.4, 0.6], [0, 1]])
PROFIT_ONLY = WEIGHTS[:1]


def make_random_document(seed):
    rng = random.Random(seed)
    draw_integer = rng.randint
    rules = [{kind: rng.sample(IDS, 1)} for kind in ("include", "exclude")]
    rules += [{kind: rng.sample(IDS, 3)} for kind in ("at_most_one", "exactly_one", "all_or_none")]
    for kind in ("requires", "requires_any"):
        project, *others = rng.sample(IDS, 3)
        rules.append({"project": project, kind: others})
    limits = [{"column": "cost", "min": 6.5}, {"min": 1, "max": 2, "where": {"side": "north"}}]
    linked = ["profit", "risk", "cost"] if seed % 2 else ["profit"]
    return {
        "budget": draw_integer(10, 30) + 0.5,
        "max_projects": draw_integer(3, 6),
        "projects": [
            {"id": name, "cost": draw_integer(-(seed % 3), 9), "profit": draw_integer(-5, 30)}
            | {"risk": draw_integer(-2, 9), "side": ("north", "south")[index % 2]}
            for index, name in enumerate(IDS)
        ],
        "links": [
            {"between": rng.sample(IDS, 2), rng.choice(linked): draw_integer(-6, 9)}
            for _ in range(18)
        ],
        "limits": rng.sample(limits, draw_integer(0, 2)),
        "rules": rng.sample(rules, draw_integer(0, 3)),
    }


def compute_total(data, chosen, column, side=None):
    rows = [p for p in data["projects"] if p["id"] in chosen and side in (None, p["side"])]
    ids = {row["id"] for row in rows}
    links = [link for link in data["links"] if ids.issuperset(link["between"])]
    return sum(row.get(column, 0) for row in rows + links) if column else len(rows)


def satisfies_rule(rule, chosen):
    kind = next(key for key in rule if key != "project")
    count, size = len(chosen.intersection(rule[kind])), len(rule[kind])
    absent = rule.get("project") not in chosen
    return {
        "include": count == size,
        "exclude": count == 0,
        "requires": absent or count == size,
        "requires_any": absent or count > 0,
        "at_most_one": count <= 1,
        "exactly_one": count == 1,
        "all_or_none": count in (0, size),
    }[kind]


def enumerate_feasible(data):
    """Reference implementation: selection -> (profit, -risk), from the JSON form."""
    limits = [{"column": "cost", "max": data["budget"]}, {"max": data["max_projects"]}]
    portfolios = {}
    for subset in SUBSETS:
        chosen = set(itertools.compress(IDS, subset))
        if all(satisfies_rule(rule, chosen) for rule in data["rules"]) and all(
            limit.get("min", -np.inf)
            <= compute_total(data, chosen, limit.get("column"), limit.get("where", {}).get("side"))
            <= limit.get("max", np.inf)
            for limit in limits + data["limits"]
        ):
            portfolios[tuple(subset)] = (
                compute_total(data, chosen, "profit"),
                -compute_total(data, chosen, "risk"),
            )
    return portfolios


def filter_nondominated(feasible):
    points = set(feasible.values())
    return sorted(
        p for p in points if not any(q != p and min(np.subtract(q, p)) >= 0 for q in points)
    )


def as_dict(portfolios):
    return dict(zip(map(tuple, portfolios.selections), map(tuple, portfolios.gains), strict=True))


def build_instance(rows, **rest):
    keys = ("id", "cost", "profit", "risk")
    projects = [dict(zip(keys, row, strict=True)) for row in rows]
    return Instance.from_dict({"projects": projects, **rest})


@pytest.fixture(params=range(30))
def case(request):
    data = make_random_document(request.param)
    return data, Instance.from_dict(data), enumerate_feasible(data)


def test_scorer_agrees_on_every_subset(case):
    _, instance, feasible = case
    assert as_dict(Scorer(instance).filter_feasible(SUBSETS)) == feasible


@pytest.fixture(params=["highs", "cpsat"])
def solver(request):
    if request.param == "highs":
        return HighsSolver
    pytest.importorskip("ortools", reason='CP-SAT comes with the "peers" extra')
    from moportfolio.baselines.portfolio.cpsat import CpSatSolver

    return CpSatSolver


def test_epsilon_constraint_finds_true_front(case, solver):
    _, instance, feasible = case
    portfolios = compute_epsilon_front(instance, solver=solver)
    assert portfolios.complete
    assert sorted(map(tuple, portfolios.gains)) == filter_nondominated(feasible)
    assert as_dict(portfolios).items() <= feasible.items()


def test_sweep_finds_each_optimum(case, solver):
    data, instance, feasible = case
    means = [np.mean([abs(p[column]) for p in data["projects"]]) for column in ("profit", "risk")]
    scaled_weights = WEIGHTS / means if feasible else np.empty((0, 2))
    optima = [
        max(np.dot(vector, gains) for gains in feasible.values()) for vector in scaled_weights
    ]
    portfolios = compute_weighted_optima(instance, WEIGHTS, solver=solver)
    assert portfolios.complete
    assert (portfolios.gains * scaled_weights).sum(axis=1) == pytest.approx(optima)


def test_heuristics_return_only_feasible_portfolios(case):
    _, instance, feasible = case
    assert as_dict(run_greedy(instance, WEIGHTS)).items() <= feasible.items()
    nsga2_front = run_nsga2(instance, population=20, generations=3).front
    assert as_dict(nsga2_front).items() <= feasible.items()
    assert bool(len(nsga2_front.gains)) == bool(feasible)


def test_repair_fixes_most_portfolios_and_leaves_feasible_ones_alone(case):
    _, instance, feasible = case
    repaired = repair_selections(Scorer(instance), SUBSETS, np.random.default_rng(0))
    assert all(
        (a == b).all() for a, b in zip(SUBSETS, repaired, strict=True) if tuple(a) in feasible
    )
    assert not feasible or np.mean([tuple(row) in feasible for row in repaired]) > 0.5


@pytest.mark.parametrize("size", [10**9, 10**20])
def test_baselines_reject_one_cent_excess_and_claim_no_proof_for_huge_amounts(size):
    rows = [("a", Decimal(size) / 2, 5, 0), ("b", Decimal(size) / 2 + Decimal("0.01"), 4, 0)]
    instance = build_instance(rows, budget=size)
    exact = compute_epsilon_front(instance)
    assert not exact.complete
    for portfolios in (
        exact,
        run_greedy(instance, PROFIT_ONLY),
        run_nsga2(instance, 0, 4, 3).front,
    ):
        assert portfolios.selections.tolist() == [[True, False]]


def test_baseline_cuts_off_infeasible_solver_answer():
    class InexactSolver(HighsSolver):
        def solve_weighted_sum(self, weights, constraints, time_limit):
            if constraints:
                return super().solve_weighted_sum(weights, constraints, time_limit)
            return MilpResult(np.array([True, True]), is_proven=True)

    instance = build_instance([("a", 2, 5, 1), ("b", 2, 4, 1)], budget=3)
    assert compute_weighted_optima(instance, PROFIT_ONLY, solver=InexactSolver).gains.tolist() == [
        [5, -1]
    ]


def test_baseline_reports_incomplete_on_timeout(solver):
    instance = generate(20)
    assert not compute_epsilon_front(instance, 0, solver).complete
    assert not compute_weighted_optima(instance, WEIGHTS, 0, solver).complete
    milp = solver(build_linear_model(Scorer(generate(50, synergy=True))))
    assert not milp.solve_weighted_sum([1, 1], [], time_limit=0).is_proven


@pytest.mark.parametrize("objectives", [1, 3, 4, 5])
@pytest.mark.parametrize("seed", range(6))
def test_box_splitting_finds_true_front(solver, objectives, seed):
    data, rng = make_random_document(seed), random.Random(seed)
    extra = [f"extra{draw_integer}" for draw_integer in range(objectives - 2)]
    # Small amounts tie often, and large ones leave the ties for the final filter.
    unit = 10**5 if seed % 2 else 1
    for project in data["projects"]:
        project.update({column: unit * rng.randint(-1, 3) for column in extra})
    senses = {"profit": "max", "risk": "min"} | dict.fromkeys(extra, "max")
    data["objectives"] = dict(list(senses.items())[:objectives])
    feasible = {}
    for subset, gains in enumerate_feasible(data).items():
        chosen = set(itertools.compress(IDS, subset))
        feasible[subset] = (*gains, *(compute_total(data, chosen, c) for c in extra))[:objectives]

    portfolios = compute_epsilon_front(Instance.from_dict(data), solver=solver)
    assert portfolios.complete
    assert sorted(map(tuple, portfolios.gains)) == filter_nondominated(feasible)
    assert as_dict(portfolios).items() <= feasible.items()


BIG_AND_SMALL = [("a", 10, 10, 0), ("b", 5, 7, 0), ("c", 5, 6, 0), ("d", 1, -1, 0)]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ({"budget": 10}, "bc"),  # gain per cost wins
        ({"budget": 10, "max_projects": 1}, "a"),  # plain gain wins
        ({"max_projects": 2, "links": [{"between": ["a", "d"], "profit": 9}]}, "ad"),
        ({"max_projects": 2, "rules": [{"project": "a", "requires": ["d"]}]}, "ad"),
        ({"budget": 10, "rules": [{"include": ["d"]}]}, "bd"),
    ],
)
def test_greedy_on_worked_examples(rest, expected):
    portfolios = run_greedy(build_instance(BIG_AND_SMALL, **rest), PROFIT_ONLY)
    assert "".join(itertools.compress("abcd", portfolios.selections[0])) == expected


def test_nsga2_nears_true_front_and_repeats_from_its_seed():
    instance = generate(25, synergy=True, seed=3)
    true_front = compute_epsilon_front(instance).gains
    reference = compute_reference_point(true_front)
    run = run_nsga2(instance, seed=1, population=40, generations=40)
    volumes = [compute_hypervolume(snapshot.gains, reference) for snapshot in run.trace]
    assert len(volumes) == 40
    assert volumes == sorted(volumes)
    assert volumes[0] < 0.97 * compute_hypervolume(true_front, reference) < volumes[-1]
    repeated = run_nsga2(instance, seed=1, population=40, generations=40)
    assert as_dict(repeated.front) == as_dict(run.front)


@pytest.mark.parametrize("seed", range(8))
def test_shares_averages_metrics_and_changes_match_oracle(seed, solver):
    data = make_random_document(2 * seed)
    data |= {
        "metrics": {"net": {"sum": {"profit": 1, "risk": -0.25}}},
        "objectives": {"net": "max", "changes": "min"},
        "current": {"a": {}, "d": {}},
        "limits": [
            {"measure": "share", "for_each": "side", "min": 0.3},
            {"measure": "average", "column": "risk", "max": 4.5},
            {"column": "changes", "max": 5},
            {"max": data.pop("max_projects")},
        ],
    }
    oracle = PlanOracle(data)
    front = compute_epsilon_front(Instance.from_dict(data), solver=solver)
    plans = [decode_portfolio(list(itertools.compress(IDS, row)), {}) for row in front.selections]
    assert front.complete and all(map(oracle.is_feasible, plans))
    assert sorted(map(oracle.compute_gains, plans)) == sorted(oracle.compute_front())
