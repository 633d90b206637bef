"""Years, options, links, scenarios, tails and three objectives together, under a tolerance."""

from functools import cache
from itertools import count

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.portfolio.model.digest import compute_model_digest
from moportfolio.portfolio.writers.model_export import write_model
from tests.support.plan_oracle import PlanOracle, decode_portfolio
from tests.support.random_plans import generate_plan
from tests.unit.portfolio.test_model_export import compute_optimum, create_weights, solve_milp_file

SEEDS = range(12)
TOLERANCE = 0.15


@cache
def generate_combined_plan(seed):
    """Return the next feasible plan that has every feature; odd seeds add a tail objective."""
    for attempt in count(10_000 * seed):
        data = generate_plan(attempt, scenarios=True, tails=seed % 2 == 1)
        has_options = any("options" in project for project in data["projects"])
        if data.get("periods") and has_options and data["links"] and len(data["objectives"]) == 3:
            oracle = PlanOracle(data)
            feasible = list(filter(oracle.is_feasible, oracle.iterate_plans()))
            if len(feasible) > 10:
                return data, oracle, feasible


def assert_gap_holds(front, oracle, plans):
    returned = [decode_portfolio(portfolio.projects, portfolio.schedule) for portfolio in front]
    assert all(plan in plans for plan in returned)
    points, candidates = (
        np.array([oracle.compute_gains(plan) for plan in plan_list], float)
        for plan_list in (returned, plans)
    )
    scales = np.abs(points).max(axis=0)
    differences = (candidates[:, None] - points) / np.where(scales > 0, scales, 1)
    assert differences.max(axis=2).min(axis=1).max() <= front.relative_gap + 1e-9
    assert front.relative_gap <= TOLERANCE


@pytest.mark.parametrize("seed", SEEDS)
def test_solve_and_explain_meet_tolerance(seed):
    data, oracle, feasible = generate_combined_plan(seed)
    instance = mp.Instance.from_dict(data)
    assert_gap_holds(mp.solve(instance, tolerance=TOLERANCE), oracle, feasible)

    project = instance.ids[seed % 4]
    explanation = mp.explain(instance, project, tolerance=TOLERANCE)
    for forced, is_included in ((explanation.forced_in, True), (explanation.forced_out, False)):
        plans = [plan for plan in feasible if (project in plan) == is_included]
        assert (forced.status == "infeasible") == (not plans)
        if plans:
            edited = instance.replace(**{"include" if is_included else "exclude": project})
            assert_gap_holds(mp.solve(edited, tolerance=TOLERANCE), oracle, plans)
            rebuilt = mp.Instance.from_dict(edited.to_dict())
            assert compute_model_digest(edited) == compute_model_digest(rebuilt)


@pytest.mark.parametrize("seed", SEEDS)
def test_export_matches_oracle_or_raises(seed, tmp_path):
    data, oracle, _ = generate_combined_plan(seed)
    instance, weights = mp.Instance.from_dict(data), create_weights(data)
    for name in ("model.lp", "model.mps"):
        write_model(instance, tmp_path / name, weights)
        optimum, _ = solve_milp_file(tmp_path / name)
        assert optimum == pytest.approx(float(compute_optimum(oracle, weights)), abs=1e-5)
    if seed % 2:
        with pytest.raises(mp.InputError, match="is a tail metric"):
            write_model(instance, tmp_path / "model.bqm.json", weights)


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_outputs_write_and_result_round_trips(seed, tmp_path):
    instance = mp.Instance.from_dict(generate_combined_plan(seed)[0])
    decision = mp.decide(mp.solve(instance, tolerance=TOLERANCE))
    for suffix in ("json", "csv", "xlsx", "html"):
        mp.write(decision, tmp_path / f"result.{suffix}")
    loaded = mp.read_result(tmp_path / "result.json", instance)
    assert (loaded.status, loaded.relative_gap) == (
        decision.front.status,
        decision.front.relative_gap,
    )
    assert [portfolio.schedule for portfolio in loaded] == [
        portfolio.schedule for portfolio in decision.front
    ]
