"""Worked examples and input errors of metrics with cells, ratios and confidence limits."""

import itertools
from decimal import Decimal

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.portfolio.formulation import expansion
from moportfolio.portfolio.formulation.builder import build_formulation

WARDS = [{"ward": "north", "v": 10}, {"ward": "north", "v": 9}, {"ward": "south", "v": 4}]
WORST_WARD = {"sum": {"v": 1}, "for_each": "ward", "aggregate": "min"}


def build_instance(rows, metric, objectives=None, metrics=None, **keys):
    """`metric` is named "m", and is maximised by default."""
    data = {
        "projects": [{"id": f"p{index}"} | row for index, row in enumerate(rows)],
        "metrics": {"m": metric} | (metrics or {}),
        "objectives": objectives or {"m": "max"},
    }
    return mp.Instance.from_dict(data | keys)


def solve(*arguments, **keys):
    return mp.solve(build_instance(*arguments, **keys), threads=1)


def test_once_counts_a_beneficiary_once():
    rows = [{"system": "a", "v": 100}, {"system": "a", "v": 100}, {"v": 60}]
    best = solve(rows, {"sum": {"v": 1}, "for_each": "system", "once": True}, max_projects=2)[0]
    assert best.totals["m"] == 160
    assert [(cell.group, cell.value) for cell in best.list_cells("m")] == [("a", 100), (None, 60)]


def test_coverage_merges_points_that_the_same_sites_serve(monkeypatch):
    monkeypatch.setattr(expansion, "MAX_DENSE_COVERAGE_CELLS", 0)
    rows = [{"serves": ["a", "b", "c"]}, {"serves": ["a", "b", "d"]}, {"serves": ["e"]}]
    metric = {"sum": {"count": 1}, "for_each": "serves", "cap": 1, "weights": {"a": 5, "e": 3}}
    front = solve(rows, metric, max_projects=2)
    assert front[0].totals["m"] == 10
    assert build_formulation(front.instance).auxiliary.end_index == len(rows) + 1


def test_minimum_over_groups_trades_total_against_fairness():
    front = solve(WARDS, WORST_WARD, {"v": "max", "m": "max"}, max_projects=2)
    assert front.values.tolist() == [[19, 0], [14, 4]]


def test_where_makes_one_group_an_objective():
    front = solve(
        WARDS,
        {"sum": {"v": 1}, "where": {"ward": "south"}},
        {"v": "max", "m": "max"},
        max_projects=2,
    )
    assert front.values.tolist() == [[19, 0], [14, 4]]


def test_shared_cost_is_paid_once():
    rows = [{"cost": 60, "digging": 40, "street": "high"}] * 3
    trench = {"sum": {"digging": 1}, "for_each": "street", "once": True}
    metrics = {"spend": {"sum": {"cost": 1, "m": 1}}}
    front = solve(rows, trench, {"count": "max", "spend": "min"}, metrics)
    assert front.values.tolist() == [[3, 220], [2, 160], [1, 100], [0, 0]]


def test_maximum_over_periods_levels_the_budget():
    rows = [{"cost": cost, "starts": [1, 2]} for cost in (50, 30, 25)]
    peak = {"sum": {"cost": 1}, "per_period": True, "aggregate": "max"}
    assert solve(rows, peak, {"m": "min"}, periods=[1, 2], limits=[{"min": 3}])[0].totals["m"] == 55


def test_excess_is_traded_against_value():
    rows = [{"npv": 5000, "staff": 38}, {"npv": 700, "staff": 10}, {"npv": 700, "staff": 11}]
    hiring = {"hiring": {"sum": {"staff": 1}, "per_period": True, "excess": 40}}
    best = solve(rows, {"sum": {"npv": 1, "hiring": -80}}, None, hiring, periods=[2027])[0]
    assert best.projects == ["p0", "p1"] and best.totals["m"] == 5060
    assert best.list_cells("hiring") == [(None, 2027, 48, 40, 8)]


def test_sum_adds_a_mean_and_a_tail():
    rows = [{"profit": {"scenarios": outcomes}} for outcomes in ([0, 30], [12, 14])]
    downside = {"downside": {"sum": {"profit": 1}, "tail": {"side": "low", "share": 0.5}}}
    best = solve(rows, {"sum": {"profit": 1, "downside": 1}}, None, downside, max_projects=1)[0]
    assert best.projects == ["p1"] and best.totals["m"] == 25


def test_normalize_turns_coefficients_into_weights():
    rows = [{"strategy": 5, "safety": 40}, {"strategy": 1, "safety": 100}]
    best = solve(rows, {"sum": {"strategy": 60, "safety": 40}, "normalize": True}, max_projects=1)[
        0
    ]
    assert best.projects == ["p0"] and best.totals["m"] == 76


def test_ratio_is_a_limit_and_is_reported():
    rows = [{"v": 30, "cost": 10}, {"v": 12, "cost": 10}, {"v": 11, "cost": 10}]
    front = solve(rows, {"ratio": ["v", "cost"]}, {"v": "max"}, limits=[{"column": "m", "min": 2}])
    assert front[0].ratios == {"m": Decimal("2.1")} and front.compute_ratios("v", "count") == [21]


@pytest.mark.parametrize("seed", range(3))
def test_confidence_limit_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    costs, values = rng.integers(5, 40, (11, 50)), rng.integers(1, 60, 11)
    rows = [{"cost": {"scenarios": x}, "v": y} for x, y in zip(costs, values, strict=True)]
    limits = [{"column": "cost", "max": 130, "confidence": 0.9}]
    front = solve(rows, {"sum": {"v": 1}}, limits=limits)
    selections = np.array(list(itertools.product([0, 1], repeat=len(rows))))
    is_feasible = (selections @ costs <= 130).sum(axis=1) >= 45
    assert front.status == "complete"
    assert front[0].totals["m"] == int((selections @ values)[is_feasible].max())
    conservative = mp.solve(front.instance.replace_confidence_limits(), threads=1)
    assert (conservative.selections @ costs <= 130).sum() >= 45


@pytest.mark.parametrize(
    ("metric", "sense", "message"),
    [
        (
            WORST_WARD,
            "min",
            '"m" is a minimum over cells, used in the wrong direction.*maximise it',
        ),
        ({"sum": {"v": 1}, "excess": 3}, "max", 'excess of a sum.*minimise it or give it a "max"'),
        (WORST_WARD | {"excess": 3}, "max", '"m" has no direction'),
        ({"sum": {"v": 1, "worst": -1}}, "max", 'within "m".*change the sign of "worst"'),
        ({"sum": {"worst": 1}, "cap": 3}, "max", '"worst" is not a plain sum'),
        ({"ratio": ["v", "count"]}, "max", 'is a ratio.*Make "v" and "count" two objectives'),
        (WORST_WARD | {"cap": {"north": 3}}, "max", '"cap" has no entry for "south"'),
        (WORST_WARD | {"weights": {"North": 3}}, "max", "differ only in letter case"),
        ({"sum": {"v": -1}, "once": True}, "max", "has a negative amount"),
        ({"sum": {"v": 1}, "per_period": True}, "max", '"per_period" needs "periods"'),
    ],
)
def test_from_dict_rejects_invalid_metrics(metric, sense, message):
    with pytest.raises(mp.InputError, match=message):
        build_instance(WARDS, metric, {"m": sense}, {"worst": WORST_WARD})
