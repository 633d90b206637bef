"""Explicit scenarios against brute force, and sampled estimates against closed forms."""

import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import moportfolio as mp
from moportfolio.portfolio.model.variables import Choice
from moportfolio.portfolio.results.distributions import (
    compute_distributions,
    compute_downside_contributions,
    simulate_outcomes,
)
from moportfolio.portfolio.results.verification import compute_exact_totals
from tests.support.plan_oracle import PlanOracle, filter_nondominated
from tests.support.random_plans import generate_plan

ESTIMATE = {"low": 8, "likely": 10, "high": 20}
TRIANGLE = stats.triang(c=2 / 12, loc=8, scale=12)
HIGH_TAIL = {"sum": {"cost": 1}, "tail": {"side": "high", "share": 0.1}}


def build_instance(*costs, **keys):
    projects = [{"id": f"p{index}", "cost": cost} for index, cost in enumerate(costs)]
    data = {"objectives": {"cost": "min"}, "metrics": {"worst": HIGH_TAIL}, "projects": projects}
    return mp.Instance.from_dict(data | keys)


def simulate_each_project(instance, name="cost"):
    return simulate_outcomes(instance, name, (1 << np.arange(len(instance.ids)))[:, None])[0]


@pytest.mark.parametrize("seed", range(300, 320))
def test_distributions_of_explicit_scenarios_match_brute_force(seed):
    data = generate_plan(seed, scenarios=True, tails=seed % 2 == 0, project_count=3) | {
        "budget": 20
    }
    oracle, instance = PlanOracle(data), mp.Instance.from_dict(data)
    plans = list(oracle.iterate_plans())[::3]
    bits = np.array([instance.encode_plan({k: Choice(*x) for k, x in p.items()}) for p in plans])
    statistics, probabilities = compute_distributions(instance, bits)
    for row, plan in enumerate(plans):
        for name, stated in statistics.items():
            pairs = list(
                zip(oracle.compute_outcomes(plan, name), oracle.probabilities, strict=True)
            )
            assert stated["mean"][row] == pytest.approx(sum(x * p for x, p in pairs))
            for percent in (10, 50, 90):
                reaching = (
                    x for x, _ in pairs if sum(p for y, p in pairs if y <= x) * 100 >= percent
                )
                assert stated[f"p{percent}"][row] == pytest.approx(min(reaching))
        costs = oracle.compute_outcomes(plan, "cost")
        expected = sum(p for cost, p in zip(costs, oracle.probabilities, strict=True) if cost > 20)
        if instance.columns["cost"].is_uncertain:
            assert probabilities["the budget"][row] == pytest.approx(expected)


def test_violations_of_yearly_share_and_average_limits():
    projects = [
        {"id": "a", "size": 3, "cost": {"scenarios": [[1, 1], [3, 1], [1, 3], [2, 2]]}},
        {"id": "b", "size": 1, "cost": {"scenarios": [2, 0, 0, 0]}},
    ]
    limits = [
        {"name": "yearly", "column": "cost", "per_period": True, "max": 2},
        {"name": "share", "column": "cost", "measure": "share", "min": 0.6, "where": {"id": "a"}},
        {"name": "average", "column": "cost", "measure": "average", "weight": "size", "max": 2},
    ]
    instance = build_instance(projects=projects, limits=limits, periods=[1, 2])
    probabilities = compute_distributions(instance, np.array([[0b11]])).violation_probabilities
    assert {label: array[0] for label, array in probabilities.items()} == {
        "yearly in 1": 0.5,
        "yearly in 2": 0.25,
        "yearly": 0.75,
        "share": 0.25,
        "average": 0.75,
    }


def test_triangular_distribution_matches_closed_forms():
    instance, bits = build_instance(ESTIMATE, budget=15), np.array([[1]])
    cost, worst = instance.get_column("cost"), instance.get_column("worst")
    assert Fraction(int(cost.linear_coefficients[0]), cost.denominator) == Fraction(38, 3)
    statistics, probabilities = compute_distributions(instance, bits)
    expected = [TRIANGLE.mean(), *TRIANGLE.ppf([0.1, 0.5, 0.9])]
    assert [array[0] for array in statistics["cost"].values()] == pytest.approx(expected, abs=0.005)
    assert probabilities["the budget"][0] == pytest.approx(TRIANGLE.sf(15), abs=0.001)
    (total,) = compute_exact_totals(instance, [worst], bits)
    expected_tail = TRIANGLE.expect(lb=TRIANGLE.ppf(0.9), conditional=True)
    assert worst.to_floats(total)[0] == pytest.approx(expected_tail, abs=0.01)


@pytest.mark.parametrize("percentiles", [[10, 90], [5, 80], [0, 100]])
def test_low_and_high_can_be_percentiles(percentiles):
    (draws,) = simulate_each_project(build_instance(ESTIMATE | {"percentiles": percentiles}))
    assert np.percentile(draws, percentiles) == pytest.approx([8, 20], abs=0.12)


def test_project_amounts_share_success_draw():
    amounts = {"cost": {"likely": 5, "probability": 0.6}, "gain": ESTIMATE | {"probability": 0.6}}
    instance = build_instance(projects=[{"id": "a"} | amounts, {"id": "b"} | amounts])
    costs, gains = (simulate_each_project(instance, name) for name in amounts)
    assert ((costs > 0) == (gains > 0)).all()
    assert (costs > 0).mean(axis=1) == pytest.approx(0.6, abs=0.001)
    assert gains.mean(axis=1) == pytest.approx(0.6 * TRIANGLE.mean(), rel=0.01)
    assert abs(np.corrcoef(costs)[0, 1]) < 0.04


@pytest.mark.parametrize("coefficient", [0.3, 0.8, 1])
def test_common_factor_matches_gaussian_copula_rank_correlation(coefficient):
    entry = {"column": "cost", "where": {"id": ["p0", "p1"]}, "coefficient": coefficient}
    draws = simulate_each_project(build_instance(*[ESTIMATE] * 3, correlations=[entry]))
    expected = 6 / math.pi * math.asin(coefficient / 2)
    assert stats.spearmanr(draws.T).statistic[0] == pytest.approx([1, expected, 0], abs=0.03)
    assert draws.mean(axis=1) == pytest.approx(TRIANGLE.mean(), abs=0.002)


def test_common_factor_correlates_success():
    amount = {"likely": 1, "probability": 0.5}
    instance = build_instance(amount, amount, correlations=[{"column": "cost", "coefficient": 0.5}])
    both = simulate_each_project(instance).prod(axis=0).mean()
    assert both == pytest.approx(1 / 4 + math.asin(0.5) / (2 * math.pi), abs=0.01)


def test_estimates_combine_with_scenarios_periods_and_discounting():
    projects = [
        {"id": "a", "starts": [2], "cost": {"low": [0, 2], "likely": [1, 2], "high": [2, 2]}},
        {"id": "b", "cost": {"scenarios": [0, 10]}},
    ]
    metrics = {"present": {"sum": {"cost": 1}, "discount_rate": 1}}
    keys = {"periods": [1, 2], "scenario_probabilities": [0.75, 0.25], "metrics": metrics}
    first, second = simulate_each_project(build_instance(projects=projects, **keys), "present")
    assert [first.min(), first.mean(), first.max()] == pytest.approx([0.5, 1, 1.5], abs=0.02)
    assert (set(second), second.mean()) == ({0, 10}, pytest.approx(2.5, abs=0.002))


def test_seed_determines_draws_and_fresh_draws_differ():
    def get_draws(seed):
        instance = build_instance(ESTIMATE, objectives={"worst": "min"}, sample_count=10_000)
        instance = instance.resample(seed)
        tail = instance.columns["worst"].tail
        return tail.get_outcomes(instance.seed)[0], simulate_each_project(instance)[0]

    drawn, fresh = get_draws(3)
    assert (drawn == get_draws(3)[0]).all() and (fresh == get_draws(3)[1]).all()
    assert abs(np.corrcoef([drawn, fresh, get_draws(4)[0]])[0, 1:]).max() < 0.04


def test_sampled_front_matches_its_draws_and_records_seed(tmp_path):
    costs = [{"low": 10 - index, "likely": 10, "high": 11 + 3 * index} for index in range(7)]
    instance = build_instance(*costs, objectives={"cost": "max", "worst": "min"}, sample_count=50)
    front = mp.solve(instance, seed=5)
    draws = instance.columns["worst"].tail.get_outcomes(5)
    points = []
    for flags in itertools.product([0, 1], repeat=len(costs)):
        mean = Fraction(sum(sum(x.values()) for x in itertools.compress(costs, flags)), 3)
        points.append((mean, -int(np.sort(flags @ draws)[-5:].sum())))
    denominator = instance.columns["cost"].denominator
    stated = [(Fraction(mean, denominator), worst) for mean, worst in front.gains.tolist()]
    assert (front.status, stated) == ("complete", filter_nondominated(points))
    mp.write(front, tmp_path / "front.json")
    sampling = json.loads((tmp_path / "front.json").read_text())["sampling"]
    assert (sampling["seed"], sampling["sample_count"]) == (5, 50)
    loaded = mp.read_result(tmp_path / "front.json", instance)
    assert (loaded.status, loaded[0].distribution) == ("complete", front[0].distribution)


def test_downside_contributions_add_up_to_distance_from_mean():
    scenarios = [[0, 0, 0, 8], [2, 2, 2, 0], [5, 5, 5, 5]]
    instance = build_instance(*({"scenarios": scenario} for scenario in scenarios))
    (contributions,) = compute_downside_contributions(instance, "worst", np.array([[0b111]]))
    assert list(contributions.items()) == [("p0", 6), ("p2", 0), ("p1", -1.5)]


def test_rounded_thirds_count_as_thirds():
    instance = build_instance({"scenarios": [0, 0, 3]}, scenario_probabilities=[1 / 3] * 3)
    assert (
        instance.columns["cost"].linear_coefficients.tolist(),
        instance.columns["cost"].denominator,
    ) == ([1], 1)


PAIR = {"scenarios": [1, 2]}
CORRELATION = {"column": "cost", "coefficient": 0.6}


@pytest.mark.parametrize(
    ("costs", "keys", "message"),
    [
        ([ESTIMATE | {"low": 30}], {}, r'\("p0"\), column "cost": expected low <= likely <= high'),
        ([{"low": 1, "high": 2}], {}, 'needs "likely"'),
        ([ESTIMATE | {"probability": 60}], {}, "from 0 to 1"),
        ([ESTIMATE | {"percentiles": [90, 10]}], {}, r"such as \[10, 90\]"),
        ([ESTIMATE | {"hihg": 2}], {}, 'Did you mean "high"'),
        ([PAIR, {"scenarios": [1]}], {}, 'has 1 scenarios, and that of "p0" has 2'),
        ([PAIR], {"scenario_probabilities": [0.5, 0.4]}, "the sum is 0.9"),
        ([PAIR], {"scenario_probabilities": [1]}, "1 entries for 2 scenarios"),
        ([ESTIMATE], {"correlations": [CORRELATION | {"coefficient": -0.9}]}, "impossible"),
        ([ESTIMATE], {"correlations": [CORRELATION] * 2}, "correlation 2: .*add up to 1.2"),
        ([ESTIMATE], {"correlations": [CORRELATION | {"column": "cst"}]}, 'Did you mean "cost"'),
        ([PAIR], {"objectives": {"worst": "max"}}, "wrong direction"),
        ([PAIR], {"limits": [{"column": "worst", "min": 1}]}, "limit 1: .*wrong direction"),
        ([PAIR], {"limits": [{"column": "worst", "max": 1, "measure": "average"}]}, "no average"),
        ([ESTIMATE], {"sample_count": 0}, "Give 1 to 100,000"),
        ([ESTIMATE] * 201, {"sample_count": 100_000}, "at most 20,000,000"),
    ],
)
def test_errors_name_location_and_fix(costs, keys, message):
    with pytest.raises(mp.InputError, match=message):
        build_instance(*costs, **keys)


def test_what_if_reuses_draws_only_for_same_seed_and_amounts():
    instance = mp.generate(8, family="uncertain", seed=3)
    document = instance.replace(exclude=instance.ids[0]).to_dict()
    for seed in (1, 2, 1):
        assert mp.solve(instance, seed=seed)[0].distribution
        shared = mp.solve(instance.replace(exclude=instance.ids[0]), seed=seed)
        rebuilt = mp.solve(mp.Instance.from_dict(document), seed=seed)
        assert [project.distribution for project in shared] == [
            portfolio.distribution for portfolio in rebuilt
        ]
