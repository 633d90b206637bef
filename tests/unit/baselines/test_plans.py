"""The textbook MILP of plans, on both solvers, against enumeration."""

import pytest

import moportfolio as mp
from moportfolio.baselines.portfolio.cpsat import CpSatSolver
from moportfolio.baselines.portfolio.exact import build_baseline_model, compute_epsilon_front
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.baselines.portfolio.plans import PlanModel
from tests.support.plan_oracle import PlanOracle, decode_portfolio
from tests.support.random_plans import generate_plan

SIZES = {
    **dict.fromkeys(("funds", "borrowing", "coverage", "fairness", "overspend", "shared-costs"), 7),
    **dict.fromkeys(("quantities", "partial-funding", "general-integer"), 3),
    "assignment": 3,
}


def validate_front(data, solver):
    instance, oracle = mp.Instance.from_dict(data), PlanOracle(data)
    model, _ = build_baseline_model(instance)
    assert isinstance(model, PlanModel)
    gains = []
    for decisions in compute_epsilon_front(instance, solver=solver).selections:
        schedule = {
            key: {"option": option, "start": start}
            | ({"quantity": int(value) * choice.step} if "quantity" in choice.columns else {})
            for ((key, option, start), choice), value in zip(
                model.choices_by_key.items(), decisions, strict=True
            )
            if value
        }
        assert (model.encode_plan(schedule, schedule) == decisions).all()
        plan = decode_portfolio(list(schedule), schedule)
        assert oracle.is_feasible(plan)
        gains.append(oracle.compute_gains(plan))
    assert sorted(gains) == sorted(oracle.compute_front())


@pytest.mark.parametrize("solver", [HighsSolver, CpSatSolver])
@pytest.mark.parametrize("family", SIZES)
def test_family_front_matches_enumeration(family, solver):
    validate_front(mp.generate(SIZES[family], family=family, seed=1).to_dict(), solver)


@pytest.mark.parametrize("seed", range(16))
def test_random_plan_front_matches_enumeration(seed):
    data = generate_plan(seed, tails=seed % 2 == 1, project_count=3) | {"kind": "model"}
    data = {key: value for key, value in data.items() if key not in ("links", "current")}
    data["objectives"].pop("changes", None)
    data["limits"] = [
        limit
        for limit in data["limits"]
        if limit.get("measure") != "average" and limit.get("column") != "changes"
    ]
    validate_front(data, HighsSolver)
