"""Multi-year plans, solved and compared with brute force, and their input errors."""

import io
import json
from decimal import Decimal
from fractions import Fraction

import pytest

import moportfolio as mp
from moportfolio.portfolio.model import variable_reading, variables
from moportfolio.portfolio.results.verification import compute_limit_values
from moportfolio.portfolio.writers.json_output import write_front_json
from tests.support.plan_oracle import PlanOracle, decode_portfolio
from tests.support.random_plans import generate_plan
from tests.support.solver_modes import select_mode

PLAN = {
    "periods": [2027, 2028, 2029],
    "metrics": {"npv": {"sum": {"benefit": 1, "cost": -1}, "discount_rate": 0.05}},
    "objectives": {"npv": "max", "risk": "min"},
    "projects": [
        {
            "id": "design",
            "cost": 40,
            "benefit": 0,
            "risk": 1,
            "ward": "north",
            "starts": [2027, 2028],
        },
        {
            "id": "main",
            "risk": 4,
            "ward": "south",
            "starts": [2027, 2028],
            "options": [
                {"id": "full", "cost": [200, 300], "benefit": [0, 0, 400, 400]},
                {"id": "half", "cost": [100, 150], "benefit": [0, 0, 230, 230]},
            ],
        },
    ],
    "limits": [
        {
            "name": "funds",
            "column": "cost",
            "per_period": True,
            "max": [150, 200, 250],
            "carry_over": True,
        }
    ],
    "rules": [{"project": "main", "after": ["design"]}],
    "current": {"design": {"start": 2027}},
}


def assert_result_matches_brute_force(data):
    oracle, stream = PlanOracle(data), io.StringIO()
    write_front_json(mp.solve(mp.Instance.from_dict(data), time_limit=60, threads=1), stream, {})
    result = json.loads(stream.getvalue(), parse_float=Fraction)
    plans = [decode_portfolio(x["projects"], x.get("schedule", {})) for x in result["portfolios"]]
    assert all(map(oracle.is_feasible, plans))
    assert list(map(oracle.compute_gains, plans)) == oracle.compute_front()
    assert result["status"] == ("complete" if plans else "infeasible")
    for index, (name, sense) in enumerate(data["objectives"].items() if plans else ()):
        best = max(oracle.compute_gains(plan)[index] for plan in plans)
        assert 0 <= result["bounds"][name] * (1 if sense == "max" else -1) - best < 1e-6
    for plan, portfolio in zip(plans, result["portfolios"], strict=True):
        for name, stated in portfolio["totals"].items():
            expected = oracle.compute_total(plan, name)
            is_finite_decimal = (expected * 10**60).denominator == 1
            assert abs(stated - expected) <= (0 if is_finite_decimal else abs(expected) / 10**16)


@pytest.mark.parametrize("seed", range(200, 240))
def test_random_plans_match_brute_force(seed, monkeypatch):
    select_mode(monkeypatch, seed)
    assert_result_matches_brute_force(generate_plan(seed, scenarios=seed % 4 == 0))


@pytest.mark.parametrize("seed", range(260, 285))
def test_random_plans_with_tails_match_brute_force(seed, monkeypatch):
    select_mode(monkeypatch, seed)
    assert_result_matches_brute_force(generate_plan(seed, tails=True))


def test_schedule_period_columns_and_limit_values():
    instance = mp.Instance.from_dict(PLAN)
    front = mp.solve(instance)
    assert front[0].schedule == {
        "design": {"start": 2027},
        "main": {"option": "full", "start": 2028},
    }
    assert front.selections.tolist() == [[True, True], [False, False]]
    assert front.members(0).tolist() == [0, 1]
    assert front.totals("changes") == [1, 1]
    assert [values[0] for values in compute_limit_values(instance, front.bits)] == [40, 240, 540]
    assert [(x.label, x.max, x.get_stated_bound("max")) for x in instance.limits] == [
        ("funds in 2027", 150, 150),
        ("funds in 2028, with carry-over", 350, 200),
        ("funds in 2029, with carry-over", 600, 250),
    ]
    full_in_2028 = instance.variables.find_variable(1, variables.Choice("full", 2028))
    benefits = [
        column.linear_coefficients[full_in_2028]
        for column in instance.get_period_columns("benefit")
    ]
    assert benefits == [0, 0, 0, 800]
    assert mp.Instance.from_dict(instance.to_dict()).to_dict() == PLAN


def test_discounted_limit_holds_exactly_at_bound():
    # 1.035**30 paid in period 30 is worth exactly 1, in units of 207**-30.
    amounts = [Decimal(f"{1035**30}e-90"), Decimal(f"{1035**30 + 1}e-90")]
    projects = [
        {"id": x, "cost": [0] * 30 + [cost], "value": x + 1} for x, cost in enumerate(amounts)
    ]
    data = {
        "periods": [0],
        "metrics": {"present": {"sum": {"cost": 1}, "discount_rate": 0.035}},
        "objectives": {"value": "max"},
        "projects": projects,
        "limits": [{"column": "present", "max": 1}],
    }
    (portfolio,) = mp.solve(mp.Instance.from_dict(data))
    assert (portfolio.projects, portfolio.totals) == (["0"], {"value": 1, "present": 1})


def test_columns_named_like_new_keys_keep_their_meaning():
    row = {"id": "a", "changes": 7, "options": 3, "starts": "in May", "duration": "a while"}
    data = {"objectives": {"changes": "max", "options": "max"}, "projects": [row]}
    for extra in ({}, {"current": {}}):
        portfolio = mp.solve(mp.Instance.from_dict(data | extra))[0]
        assert (portfolio.totals, portfolio.schedule) == ({"changes": 7, "options": 3}, {})


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"where": {"kind": "roads"}}, [[1, 0, 0, 0, 0]]),
        ({"where": {"kind": {"not": "Zürich"}}}, [[1, 1, 1, 0, 1]]),
        ({"where": {"id": "A"}}, [[0, 1, 0, 0, 0]]),
        ({"for_each": "kind"}, [[int(i == j) for j in range(5)] for i in range(5)]),
    ],
)
def test_text_matches_exactly(limit, expected):
    kinds = {"a": "roads", "A": "Roads", "b": " roads\xa0", "c": "Zürich", "d": "ZÜRICH"}
    projects = [{"id": key, "kind": kind} for key, kind in kinds.items()]
    data = {"objectives": {"count": "max"}, "projects": projects, "limits": [limit | {"max": 1}]}
    assert [
        x.amounts.linear_coefficients.tolist() for x in mp.Instance.from_dict(data).limits
    ] == expected


def edit_design(**columns):
    return {"projects": [PLAN["projects"][0] | columns, PLAN["projects"][1]]}


def set_limit(**keys):
    return {"limits": [{"column": "cost", "max": 1} | keys]}


def set_metric(**keys):
    return {"metrics": {"npv": {"sum": {"benefit": 1}} | keys}}


NORTH = {"where": {"ward": "north"}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"periods": [2027, "2027"]}, 'period "2027" appears twice'),
        ({"periods": list(range(241))}, "Give 1 to 240"),
        (edit_design(starts=[2031]), r'\("design"\), column "starts": the start "2031" is outside'),
        (edit_design(starts=[]), "0 items"),
        (edit_design(cost=[1, None]), 'column "cost": item 2: expected a number'),
        (edit_design(duration="long"), 'column "duration": expected a number of periods'),
        (edit_design(options=[{"cost": 1}]), '"id" is missing'),
        (edit_design(options=[{"id": 1}, {"id": "1"}]), "appears twice"),
        (
            edit_design(options=[{"id": 1, "risk": "x"}]) | {"current": {}},
            'option 1, column "risk"',
        ),
        (edit_design(cost=-1) | set_limit(measure="share", **NORTH), '"design" has a negative'),
        (set_limit(per_period=True, max=[1, 2]), "2 entries for 3 periods"),
        (set_limit(max=[1, 2, 3]), 'Add "per_period"'),
        (set_limit(carry_over=True), '"carry_over" needs'),
        (set_limit(measure="share", max=30, **NORTH), "Write 30% as 0.3"),
        (set_limit(measure="average", per_period=True), 'Remove "per_period"'),
        (set_limit(measure="mean"), 'unknown value "mean"'),
        (set_limit(weight="risk"), '"weight" goes only with'),
        (set_limit(for_each="wards"), 'Did you mean "ward"'),
        (set_limit(for_each="cost"), "holds lists"),
        (set_limit(where={"ward": {"nt": "x"}}), 'Did you mean "not"'),
        (set_metric(sum={"benefits": 1}), '"npv", "sum": unknown column .*Did you mean "benefit"'),
        (set_metric(sum={"npv": 1}), "defined by itself"),
        (set_metric(discount_rate=5), "Write 5% as 0.05"),
        (set_metric(rate=0.05), 'unknown key "rate"'),
        (
            {"rules": [*PLAN["rules"], {"project": "design", "after": ["main"]}]},
            '"main" after "design"',
        ),
        ({"rules": [{"project": "main", "requires": ["design"], "lag": 1}]}, '"lag" goes only'),
        ({"rules": [{"project": "main", "after": ["design"], "lag": 0.5}]}, "whole number"),
        ({"current": {"desing": {}}}, 'Did you mean "design"'),
        ({"current": {"main": {"start": 2027}}}, '"option" is missing'),
        ({"current": {"design": {"start": 2000}}}, 'unknown start "2000"'),
        ({"current": ["design"]}, '"current": found a list'),
    ],
)
def test_errors_name_location_and_fix(changes, message):
    with pytest.raises(mp.InputError, match=message):
        mp.Instance.from_dict(PLAN | changes)


def test_list_without_periods_sums_and_discounts():
    metrics = {"npv": {"sum": {"cost": 1}, "discount_rate": 0.25}}
    projects = [{"id": "a", "cost": [4, 5]}, {"id": "b", "cost": 10}]
    data = {"metrics": metrics, "objectives": {"npv": "max"}, "projects": projects, "budget": 9}
    assert mp.solve(mp.Instance.from_dict(data))[0].totals == {"npv": 8, "cost": 9}


def test_instance_rejects_too_many_variables(monkeypatch):
    monkeypatch.setattr(variable_reading, "MAX_VARIABLE_COUNT", 5)
    with pytest.raises(mp.InputError, match="6 combinations"):
        mp.Instance.from_dict(PLAN)
