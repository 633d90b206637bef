"""The shortlist leaves out poor trades, and shows a stable schedule for each entry."""

import random

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.analysis import shortlist
from moportfolio.portfolio.writers.template import write_template
from tests.support.plan_oracle import PlanOracle, decode_portfolio


def list_poor_trades(front, entries):
    """Return the entries for which another plan gains 10% of a range and loses at most 1%."""
    gains = front.gains[front.bits.any(axis=1)].astype(float)
    ranges = np.maximum(np.ptp(gains, axis=0), 0.01 * np.abs(gains).max(axis=0)).clip(min=1)
    return [
        entry.letter
        for entry in entries
        for difference in (gains - front.gains[entry.row].astype(float)) / ranges
        if difference.min() >= -0.01 and difference.max() >= 0.1
    ]


@pytest.mark.parametrize("kind", ["basic", "multi-year", "uncertain"])
def test_template_shortlist_has_no_poor_trade_or_idle_budget(kind, tmp_path):
    write_template(tmp_path / "plan.xlsx", kind)
    front = mp.solve(mp.read(tmp_path / "plan.xlsx"), threads=1, time_limit=100)
    entries = shortlist(front)
    assert len(entries) >= 3 and list_poor_trades(front, entries) == []
    assert min(entry.budget_share.share for entry in entries) >= 0.5


@pytest.mark.parametrize("seed", range(12))
def test_shortlist_omits_poor_trades_and_labels_only_true_extremes(seed):
    generator, names = random.Random(seed), ["a", "b", "c"][: 2 + seed % 2]
    projects = [
        {"id": str(index)} | {name: round(10 ** generator.uniform(0, 3)) for name in names}
        for index in range(9)
    ]
    objectives = dict(zip(names, ["max", "min", "max"], strict=False))
    front = mp.solve(mp.Instance.from_dict({"projects": projects, "objectives": objectives}))
    entries = shortlist(front)
    assert entries and list_poor_trades(front, entries) == []
    for entry in entries:
        is_most = entry.portfolio.totals["a"] == max(front.totals("a"))
        assert ("most a" in entry.label.split(" and ")) == is_most


def test_shortlist_keeps_cheap_plans_when_cost_is_objective():
    projects = [{"id": str(index), "value": 10 + index, "cost": 10} for index in range(8)]
    document = {"projects": projects, "objectives": {"value": "max", "cost": "min"}, "budget": 80}
    entry = shortlist(mp.solve(mp.Instance.from_dict(document)))[-1]
    assert (entry.label, entry.portfolio.totals["cost"]) == ("least cost", 10)


@pytest.mark.parametrize("seed", range(8))
def test_decide_shows_nearest_or_earliest_of_tied_schedules(seed):
    generator, periods = random.Random(seed), [1, 2, 3]
    projects = [
        {"id": key, "starts": periods}
        | {column: generator.randint(1, 9) for column in ("cost", "profit", "risk")}
        for key in "abcd"
    ]
    document = {
        "periods": periods,
        "objectives": {"profit": "max", "risk": "min"},
        "projects": projects,
        "limits": [{"column": "cost", "per_period": True, "max": 11}],
    }
    if seed % 2:
        document["current"] = {key: {"start": generator.choice(periods)} for key in "abc"}
    oracle, front = PlanOracle(document), mp.solve(mp.Instance.from_dict(document), threads=1)

    def compute_penalty(plan):
        changes = oracle.compute_total(plan, "changes") if seed % 2 else 0
        return changes, sum(start - 1 for _, start in plan.values())

    decision = mp.decide(front, time_limit=100)
    plans = list(filter(oracle.is_feasible, oracle.iterate_plans()))
    for entry in decision.shortlist:
        shown = decode_portfolio(entry.portfolio.projects, entry.portfolio.schedule)
        ties = [x for x in plans if oracle.compute_gains(x) == oracle.compute_gains(shown)]
        assert compute_penalty(shown) == min(map(compute_penalty, ties))
        assert decision.front[entry.row].schedule == entry.portfolio.schedule
    assert decision.front.values.tolist() == front.values.tolist()
