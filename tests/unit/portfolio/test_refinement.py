"""A front proven in rounded steps is completed in exact arithmetic."""

import random
from decimal import Decimal

import pytest

import moportfolio as mp
from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.refinement import find_hidden_solutions
from moportfolio.portfolio.formulation.builder import build_formulation
from tests.support.plan_oracle import PlanOracle, filter_nondominated


@pytest.mark.parametrize("seed", range(12))
def test_refinement_finds_differences_below_rounding_step(seed):
    generator = random.Random(seed)

    def generate_amount():
        return Decimal(f"{generator.randint(1, 3) * 10**22 + generator.randint(0, 9)}e-22")

    objectives = dict([("npv", "max"), ("b", "min"), ("c", "max")][: 1 + seed % 3])
    data = {
        "periods": [1, 2],
        "metrics": {"npv": {"sum": {"a": 1}, "discount_rate": 0.07}},
        "objectives": objectives,
        "limits": [{"max": 3}],
        "projects": [
            {"id": f"p{index}", "a": [1, generate_amount()], "b": generate_amount(), "c": index % 2}
            for index in range(7)
        ],
    }
    instance, oracle = mp.Instance.from_dict(data), PlanOracle(data)
    formulation, front = build_formulation(instance), mp.solve(instance, threads=1)
    assert "npv" in formulation.rounded
    with Workers(1, Deadline(600)) as workers:
        bits = find_hidden_solutions(formulation, front.bits[:1], workers)
    points = (oracle.compute_gains(instance.decode_plan(row)) for row in bits)
    assert filter_nondominated(points) == oracle.compute_front()
