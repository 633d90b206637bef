"""The Rockafellar-Uryasev baseline against enumeration in rational arithmetic."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

from moportfolio.baselines.portfolio.exact import compute_epsilon_front
from moportfolio.baselines.portfolio.greedy import run_greedy
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError
from moportfolio.benchmarks.studies.portfolio.evaluation.epsilon import time_baselines
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.solver.pipeline import solve

PROJECT_COUNT = 7
PROBABILITIES = [0.1, 0.25, 0.05, 0.4, 0.2]


def make_document(seed):
    rng = random.Random(seed)

    def draw_scenarios(low, high):
        return {"scenarios": [rng.randint(low, high) / 2 for _ in PROBABILITIES]}

    profit = {"revenue": 1, "cost": -0.5}
    return {
        "projects": [
            {"id": index, "revenue": draw_scenarios(-20, 50), "cost": draw_scenarios(1, 20)}
            | {"staff": rng.randint(1, 5)}
            for index in range(PROJECT_COUNT)
        ],
        "metrics": {
            "profit": {"sum": profit},
            "downside": {"sum": profit, "tail": {"side": "low", "share": 0.3}},
            "overrun": {"sum": {"cost": 1}, "tail": {"side": "high", "share": 0.15}},
        },
        "objectives": rng.choice(
            [
                {"profit": "max", "downside": "max"},
                {"overrun": "min", "profit": "max"},
                {"downside": "max", "overrun": "min", "staff": "min"},
            ]
        ),
        "limits": [{"column": "overrun", "max": 30.25}, {"column": "staff", "min": 3}],
        "max_projects": 5,
    } | ({"scenario_probabilities": PROBABILITIES} if seed % 2 else {})


def compute_metric(document, selection, name):
    metric = document["metrics"].get(name, {"sum": {name: 1}})
    outcomes = []
    for index, probability in enumerate(document.get("scenario_probabilities", [0.2] * 5)):
        total = sum(
            Fraction(factor) * Fraction(amount["scenarios"][index] if key != "staff" else amount)
            for project in itertools.compress(document["projects"], selection)
            for key, factor in metric["sum"].items()
            for amount in [project[key]]
        )
        outcomes += [total] * round(20 * probability)  # 20 equally likely outcomes
    tail = metric.get("tail", {"side": "low", "share": 1})
    kept = sorted(outcomes, reverse=tail["side"] == "high")[: round(20 * tail["share"])]
    return Fraction(sum(kept), len(kept))


@pytest.mark.parametrize("seed", range(10))
def test_epsilon_constraint_finds_true_front(seed):
    document = make_document(seed)
    points = {
        selection: tuple(
            compute_metric(document, selection, name) * (1 if sense == "max" else -1)
            for name, sense in document["objectives"].items()
        )
        for selection in itertools.product([False, True], repeat=PROJECT_COUNT)
        if sum(selection) <= 5
        and compute_metric(document, selection, "overrun") <= 30.25
        and compute_metric(document, selection, "staff") >= 3
    }
    expected = {
        point
        for point in points.values()
        if not any(
            other != point and min(np.subtract(other, point)) >= 0 for other in points.values()
        )
    }
    front = compute_epsilon_front(Instance.from_dict(document))
    assert front.complete
    assert sorted(points[tuple(selection)] for selection in front.selections) == sorted(expected)


@pytest.mark.parametrize(
    ("family", "reason"), [("multi-year", '"links"'), ("uncertain", "explicit scenarios")]
)
def test_baseline_skips_unsupported_instance_with_reason(family, reason):
    instance = generate(5, family=family, synergy=family == "multi-year")
    rows = time_baselines(solve(instance, method="agent"), 1)
    assert [reason in row["skipped"] for row in rows.values()] == [True, True]


def test_heuristics_refuse_tails():
    with pytest.raises(UnsupportedInstanceError, match="tail"):
        run_greedy(generate(5, family="scenarios", scenarios=10), np.eye(2))
