"""The core index of a front whose objectives are compared in rounded steps."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import product

import pytest

import moportfolio as mp
from moportfolio.analysis.core import core_index

DISCOUNT_RATE = "0.037519"


def solve_discounted_plan(seed):
    """Small integer benefits give exact ties, whose rounded totals need not tie."""
    generator = random.Random(seed)
    projects = [
        {"id": f"p{index}", "cost": generator.randint(1, 3), "risk": size, "starts": [0, 1]}
        | {"benefit": [size + (index == seed % 5), 0, 0, size]}
        for index, size in enumerate(generator.choices([1, 2, 3], k=5))
    ]
    data = {
        "periods": [0, 1],
        "metrics": {"npv": {"sum": {"benefit": 1}, "discount_rate": float(DISCOUNT_RATE)}},
        "objectives": {"npv": "max", "risk": "min"},
        "limits": [{"column": "cost", "per_period": True, "max": 4}],
        "projects": projects,
    }
    front = mp.solve(mp.Instance.from_dict(data), time_limit=60)
    assert front.status == "complete" and "npv" in front.rounded
    return projects, front


def enumerate_core_index(projects):
    selections_by_point = {}
    for starts in product([None, 0, 1], repeat=len(projects)):
        plan = [(x, start) for x, start in zip(projects, starts, strict=True) if start is not None]
        if all(sum(x["cost"] for x, start in plan if start == year) <= 4 for year in (0, 1)):
            npv = sum(
                amount / (1 + Fraction(DISCOUNT_RATE)) ** period
                for x, start in plan
                for period, amount in enumerate(x["benefit"], start)
            )
            point = npv, -sum(x["risk"] for x, _ in plan)
            selections_by_point.setdefault(point, []).append([t is not None for t in starts])
    rows = [
        [(all(column) + any(column)) / 2 for column in zip(*selections, strict=True)]
        for point, selections in selections_by_point.items()
        if point[0]
        and not any(
            x != point and x[0] >= point[0] and x[1] >= point[1] for x in selections_by_point
        )
    ]
    return [sum(column) / len(rows) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("seed", range(10))
def test_core_index_matches_brute_force_on_rounded_front(seed):
    projects, front = solve_discounted_plan(seed)
    core = core_index(front, time_limit=120)
    assert core.proven
    assert core.index.tolist() == pytest.approx(enumerate_core_index(projects))


@pytest.mark.parametrize("missing_row", [0, 2, -1])
def test_core_index_reports_unproven_for_rounded_front_with_missing_point(missing_row):
    _, front = solve_discounted_plan(0)
    rows = list(range(len(front)))
    del rows[missing_row]
    units = {name: totals[rows] for name, totals in front.units.items()}
    assert not core_index(replace(front, bits=front.bits[rows], units=units), 120).proven
