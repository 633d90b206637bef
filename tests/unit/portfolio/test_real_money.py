"""Worked examples and input errors of funds, calendar amounts, quantities and finer rules."""

from decimal import Decimal

import pytest

import moportfolio as mp
from moportfolio.portfolio.results import loading
from moportfolio.portfolio.results.funding import compute_funding

YEARS = [2027, 2028]
FUNDED = {
    "projects": [
        {"id": "bridge", "cost": 100, "value": 10, "area": "roads"},
        {"id": "park", "cost": 20, "value": 1, "area": "leisure"},
    ],
    "funds": [
        {"id": "grant", "available": 35, "where": {"area": "roads"}, "max_share": 0.5},
        {"id": "bond", "available": 85},
    ],
}
GATED = {
    "projects": [
        {"id": "trial", "cost": 10, "profit": {"likely": 0, "probability": 0.3}},
        {"id": "phase 2", "cost": 100, "profit": 300},
    ],
    "metrics": {"value": {"sum": {"profit": 1, "cost": -1}}},
    "rules": [{"project": "phase 2", "requires": ["trial"], "if_succeeds": True}],
}
BULK = {
    "objectives": {"value": "max", "cost": "min"},
    "projects": [
        {"id": "meters", "cost": 3, "value": 5, "quantity": {"min": 100, "max": 9000}},
        {"id": "depot", "cost": 1000, "value": 1800},
    ],
    "limits": [{"column": "cost", "min": 19_990, "max": 20_000}],
}


def build_instance(data, **keys):
    return mp.Instance.from_dict({"objectives": {"value": "max"}} | data | keys)


def solve(data, **keys):
    return mp.solve(build_instance(data, **keys), threads=1)


def list_projects(*rows, **shared):
    return [{"id": f"p{index}"} | shared | row for index, row in enumerate(rows)]


def test_funds_split_the_payment():
    front = solve(FUNDED, metrics={"debt": {"drawn_from": "bond"}})
    assert front[0].totals["value"] == 11 and front.totals("debt") == [85]
    assert front[0].funding == {"bridge": {"grant": 35, "bond": 65}, "park": {"bond": 20}}
    assert compute_funding(front.instance, front.bits[0]).remaining == {"grant": [0], "bond": [0]}


def test_drawn_from_trades_borrowing_against_value():
    objectives = {"value": "max", "debt": "min"}
    front = solve(FUNDED, metrics={"debt": {"drawn_from": "bond"}}, objectives=objectives)
    assert front.values.tolist() == [[11, 85], [10, 65], [1, 20], [0, 0]]


def test_conflict_names_the_fund_and_its_dependent_projects():
    funds = [
        {"id": "grant", "available": 500, "where": {"area": "roads"}},
        {"id": "bond", "available": 15},
    ]
    front = solve(FUNDED, funds=funds, rules=[{"name": "all", "include": ["bridge", "park"]}])
    assert front.conflict == ('the fund "bond", on which "park" must draw', "all")
    assert front.remedies == ('raise the fund "bond" by 5, to 20',)


@pytest.mark.parametrize("carry_over", [False, True])
def test_remedies_raise_every_period_by_the_same_amount(carry_over):
    limit = {
        "name": "cap",
        "column": "cost",
        "per_period": True,
        "max": 10,
        "carry_over": carry_over,
    }
    projects = list_projects({"cost": [12, 18], "value": 1})
    front = solve(
        {"periods": YEARS, "projects": projects}, limits=[limit], rules=[{"include": ["p0"]}]
    )
    distance = 5 if carry_over else 8
    assert front.remedies[-1] == f"raise cap in every period by {distance}, to {10 + distance}"


def test_recurring_amounts_count_in_every_later_period():
    projects = list_projects(
        {"starts": [2027]}, {"starts": [2028]}, value=1, upkeep={"recurring": 30}
    )
    limits = [{"column": "upkeep", "per_period": True, "max": 40}]
    assert len(solve({"periods": YEARS, "projects": projects}, limits=limits)[0].projects) == 1


def test_deferral_loses_amounts_fixed_to_the_calendar():
    projects = list_projects({"value": {"recurring": [90, 90]}, "starts": [2028]})
    assert solve({"periods": YEARS, "projects": projects})[0].totals["value"] == 90


def test_until_start_counts_projects_that_are_out():
    rows = {"poor": {"until_start": [5, 8]}, "cost": 3}, {"poor": {"until_start": 4}, "cost": 1}
    data = {"periods": YEARS, "projects": list_projects(*rows, starts=YEARS)}
    limits = [{"column": "poor", "per_period": True, "max": [9, 4]}]
    front = solve(data, limits=limits, objectives={"cost": "min", "poor": "max"})
    assert front[0].schedule == {"p0": {"start": 2028}} and front[0].totals["poor"] == 13
    assert [column.offset for column in front.instance.get_period_columns("poor")] == [9, 12, 0]


def test_escalation_compounds_from_the_first_period():
    data = {"periods": YEARS, "projects": list_projects({"value": [100, 100], "starts": [2028]})}
    assert solve(data, escalation={"value": 0.04})[0].totals["value"] == Decimal("212.16")


def test_partial_funding_fills_the_budget():
    quantity = {"min": 0.5, "max": 1, "step": 0.01}
    projects = list_projects({"value": 90}, {"value": 72}, cost=60, quantity=quantity)
    best = solve({"projects": projects}, budget=100)[0]
    assert best.totals["value"] == Decimal("137.52")
    assert best.schedule == {"p0": {"quantity": 1}, "p1": {"quantity": Decimal("0.66")}}


def test_long_range_takes_few_variables_and_keeps_each_quantity():
    front = solve(BULK)
    assert front.instance.variable_count < 25
    quantities = [portfolio.schedule["meters"]["quantity"] for portfolio in front]
    assert quantities == [6333, 6332, 6331, 6330]
    pinned = front.instance.replace(pin={"meters": {"quantity": 6665}})
    assert mp.solve(pinned, threads=1, warm_start=front).values.tolist() == [[33_325, 19_995]]


def test_negative_quantities_and_constants_form_an_integer_model():
    rows = [{"id": key, "value": value} for key, value in (("x", -2), ("y", 1))]
    projects = [row | {"quantity": {"min": -500, "max": 700}} for row in rows]
    limits = [{"coefficients": {"x": -1, "y": 3}, "max": 200}]
    best = solve({"projects": projects, "limits": limits, "constants": {"value": 0.5}})[0]
    assert best.schedule == {"x": {"quantity": -500}, "y": {"quantity": -100}}
    assert best.totals["value"] == Decimal("900.5")


@pytest.mark.parametrize("min_streamed_bytes", [0, 2**30])
@pytest.mark.parametrize("has_instance", [False, True])
def test_read_result_restores_quantities(tmp_path, monkeypatch, has_instance, min_streamed_bytes):
    monkeypatch.setattr(loading, "MIN_STREAMED_BYTES", min_streamed_bytes)
    if not min_streamed_bytes:
        monkeypatch.setattr(loading, "MAX_RESULT_VALUES", 1)
    mp.write(front := solve(BULK), tmp_path / "front.json")
    loaded = mp.read_result(tmp_path / "front.json", front.instance if has_instance else None)
    assert [(x.projects, x.schedule) for x in loaded] == [(x.projects, x.schedule) for x in front]
    assert loaded.status == "complete"


@pytest.mark.parametrize(("start", "expected"), [(2027, 12), (2031, 2)])
def test_link_counts_only_within_its_distance(start, expected):
    data = {
        "periods": list(range(2027, 2032)),
        "projects": list_projects({}, {"starts": [start]}, value=1),
    }
    links = [{"between": ["p0", "p1"], "value": 10, "within": 1}]
    assert solve(data, links=links)[0].totals["value"] == expected


def test_rule_applies_to_one_option():
    options = [{"id": "small", "cost": 50, "value": 5}, {"id": "large", "cost": 90, "value": 9}]
    projects = [{"id": "plant", "options": options}, {"id": "substation", "cost": 80, "value": 0}]
    rules = [{"project": "plant", "option": "large", "requires": ["substation"]}]
    best = solve({"projects": projects, "rules": rules}, budget=100)[0]
    assert best.schedule == {"plant": {"option": "small"}}


def test_stage_gate_spends_only_after_success():
    best = solve(GATED)[0]
    assert best.totals["value"] == 50
    assert best.distribution["value"] == pytest.approx(
        {"mean": 50, "p10": -10, "p50": -10, "p90": 190}
    )


def test_stage_gates_multiply_along_a_chain():
    projects = [
        GATED["projects"][0],
        {"id": "phase 2", "cost": 100, "profit": {"likely": 0, "probability": 0.5}},
    ]
    projects.append({"id": "launch", "cost": 200, "profit": 1000})
    rules = [{"project": "launch", "requires": ["phase 2"], "if_succeeds": True}, *GATED["rules"]]
    best = solve(GATED, projects=projects, rules=rules)[0]
    assert best.totals["value"] == -10 - 30 + 120
    assert best.distribution["value"]["mean"] == pytest.approx(80, abs=8)


def test_where_matches_any_tag():
    projects = list_projects({"theme": ["sport", "education"]}, {"theme": "sport"}, value=1, cost=6)
    limits = [{"column": "cost", "max": 10, "where": {"theme": "sport"}}]
    assert solve({"projects": projects, "limits": limits})[0].totals["value"] == 1


def test_limit_sums_a_range_of_periods():
    data = {"periods": [*YEARS, 2029], "projects": list_projects({}, {}, value=1, cost=[4, 4, 50])}
    assert (
        solve(data, limits=[{"column": "cost", "max": 15, "to_period": 2028}])[0].totals["value"]
        == 1
    )


def replace_park(**keys):
    return {"projects": [FUNDED["projects"][0], FUNDED["projects"][1] | keys]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"funds": [{"id": "f", "where": {"area": "rail"}}]},
            r'fund 1 \("f"\): no project may use',
        ),
        ({"funds": FUNDED["funds"][:1]}, r'project 2 \("park"\): no fund may pay'),
        ({"funds": [{"id": "f", "available": [1]}], "periods": YEARS}, "1 entries for 2 periods"),
        ({"links": [{"between": ["bridge", "park"], "cost": -5}]}, 'a link changes "cost"'),
        ({"escalation": {"cost": 4}}, "Write 5% as 0.05"),
        (replace_park(cost=-1), "funds cannot pay a negative cost"),
        (replace_park(quantity={"max": 5, "step": 0}), '"step" must be above 0, found 0'),
        (replace_park(quantity={"max": 5, "fixed_columns": ["cots"]}), '"cost"'),
        (replace_park(value={"recurring": [1, 2]}), 'column "value": "recurring" has 2 entries'),
        (
            {"rules": [{"project": "park", "requires": ["bridge"], "if_succeeds": True}]},
            "no probab",
        ),
        ({"limits": [{"coefficients": {"prak": 1}, "max": 1}]}, '"park"'),
    ],
)
def test_from_dict_rejects_invalid_entries(keys, message):
    with pytest.raises(mp.InputError, match=message):
        build_instance(FUNDED, **keys)
