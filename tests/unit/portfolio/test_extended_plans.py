"""Random plans that mix funds, calendars, quantities, cells and confidence with the older keys."""

from fractions import Fraction

import pytest

import moportfolio as mp
from moportfolio.portfolio.exact import candidates, fund_separation
from moportfolio.portfolio.formulation import expansion, fund_cuts
from moportfolio.portfolio.model import quantities
from moportfolio.portfolio.results.verification import find_violated_constraints
from tests.support.plan_oracle import PlanOracle, decode_portfolio, wrap_in_list
from tests.support.random_extensions import generate_extended_plan, list_small_seeds
from tests.support.solver_modes import select_mode


def assert_funding_is_valid(oracle, plan, funding):
    period_count = len(oracle.periods)
    for row, choice in oracle.build_selection(plan):
        paid = sum(sum(map(Fraction, wrap_in_list(x))) for x in funding.get(row["id"], {}).values())
        last = period_count - 1 if "periods" in oracle.data else 10**6
        cost = oracle.compute_mean([(row, choice)], {"sum": {"cost": 1}}, 0, last)
        assert paid == pytest.approx(cost, abs=1e-12)
    for index, fund in enumerate(funds := oracle.data["funds"]):
        drawn = sum(
            sum(map(Fraction, wrap_in_list(payments.get(later["id"], 0))))
            for payments in funding.values()
            for later in funds[index:]
        )
        least = oracle.evaluate_metric(
            oracle.build_selection(plan), {"drawn_from": fund["id"]}, 0, 0
        )
        assert drawn == pytest.approx(least, abs=1e-12)


@pytest.mark.parametrize("seed", list_small_seeds(60))
def test_solve_matches_brute_force_on_extended_plans(seed, monkeypatch):
    select_mode(monkeypatch, seed)
    data = generate_extended_plan(seed)
    if seed % 2 and "once" not in str(data) and "weight'" not in str(data):
        monkeypatch.setattr(quantities, "MAX_LISTED_STEP_COUNT", 0)
    if seed % 4 > 1:
        monkeypatch.setattr(fund_cuts, "MAX_ENUMERATED_CUT_COUNT", 0)
        monkeypatch.setattr(expansion, "MAX_DENSE_COVERAGE_CELLS", 0)
    oracle, instance = PlanOracle(data), mp.Instance.from_dict(data)
    front = mp.solve(instance, time_limit=60, threads=1, weights=3)
    plans = [decode_portfolio(portfolio.projects, portfolio.schedule) for portfolio in front]
    assert all(map(oracle.is_feasible, plans))
    assert list(map(oracle.compute_gains, plans)) == oracle.compute_front()
    assert front.status == ("complete" if plans else "infeasible")
    for plan, portfolio in zip(plans[:2], front, strict=False):
        for name, total in portfolio.totals.items():
            assert Fraction(total) == pytest.approx(oracle.compute_total(plan, name), rel=1e-15)
        if "funds" in data:
            assert_funding_is_valid(oracle, plan, portfolio.funding)
    for remedy in front.diagnosis.remedies[-1:] if front.diagnosis else ():
        assert len(mp.solve(instance.replace(**remedy.to_edits()), threads=1, weights=3))


@pytest.mark.parametrize("family", ["funds", "borrowing"])
def test_repair_keeps_portfolios_feasible_and_the_gap_true(family, monkeypatch):
    instance = mp.generate(16, family=family, seed=2)
    exact = mp.solve(instance, time_limit=60, threads=1)
    monkeypatch.setattr(candidates, "_REPAIR_TIME_SHARE", 1)
    monkeypatch.setattr(fund_separation, "_MAX_ROUND_COUNT", 0)
    front = mp.solve(instance, time_limit=60, threads=1)
    assert (exact.status, front.status) == ("complete", "partial")
    assert not find_violated_constraints(instance, front.bits)
    distances = (exact.gains[:, None] - front.gains) / abs(front.gains).max(axis=0)
    assert distances.max(axis=2).min(axis=1).max() <= front.relative_gap


@pytest.mark.parametrize("key", ["column", "weight"])
def test_from_dict_refuses_average_of_changes(key):
    limit = {"measure": "average", "column": "risk", "max": 1} | {key: "changes"}
    data = {"projects": [{"id": "a", "profit": 1, "risk": 1}], "current": {}, "limits": [limit]}
    with pytest.raises(mp.InputError, match="counted over the whole plan"):
        mp.Instance.from_dict(data)


def test_convert_keeps_front_of_extended_plans_or_refuses(tmp_path):
    converted_count = 0
    for seed in list_small_seeds(24, max_plan_count=60):
        data, path = generate_extended_plan(seed), tmp_path / f"{seed}.xlsx"
        try:
            mp.write(mp.Instance.from_dict(data), path)
        except mp.InputError as error:
            assert "would not read back" in str(error)
            continue
        copy = mp.read(path).to_dict()
        assert PlanOracle(copy).compute_front() == PlanOracle(data).compute_front(), seed
        converted_count += 1
    assert converted_count >= 18


PERIODS = list(range(240))
GATES = [{"project": x + 1, "requires": [x], "if_succeeds": True} for x in range(101)]
SHARES = [{"column": "risk", "measure": "share", "max": 0.5, "for_each": "id"}]


@pytest.mark.parametrize(
    ("count", "columns", "keys", "pattern"),
    [
        (2_100, {"starts": PERIODS}, {}, "504,000 combinations"),
        (9_000, {"quantity": {"max": 10**18}}, {}, "531,000 combinations"),
        (530, {"starts": PERIODS, "risk": {"recurring": 1}}, {}, "30,000,000 amounts"),
        (900, {}, {"limits": [{"max": 1, "for_each": "id", "per_period": True}]}, "200,000 limits"),
        (7_100, {}, {"limits": SHARES}, "50,000,000 amounts"),
        (102, {"probability": 0.9}, {"rules": GATES}, "more than 100 projects"),
    ],
)
def test_from_dict_refuses_oversized_expansion(count, columns, keys, pattern):
    projects = [{"id": index, "profit": 1, "risk": 1} | columns for index in range(count)]
    with pytest.raises(mp.InputError, match=pattern):
        mp.Instance.from_dict({"periods": PERIODS, "projects": projects} | keys)
