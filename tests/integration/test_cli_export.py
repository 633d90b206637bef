"""The `sensitivity` and `export` commands."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

import moportfolio as mp
from moportfolio.analysis.sensitivity import compute_sensitivity
from tests.support.plan_oracle import PlanOracle

AMOUNTS = [(30, 4, [20, 10]), (25, 1, [15]), (50, 9, [30, 30]), (12, 2, [8, 3]), (40, 5, [35])]


def create_plan(factor=1):
    projects = [
        {"id": f"p{index}", "profit": profit, "risk": risk, "cost": cost, "starts": [2027, 2028]}
        for index, (profit, risk, cost) in enumerate(AMOUNTS)
    ]
    caps = [int(40 * factor), int(60 * factor)]
    return {
        "periods": [2027, 2028],
        "objectives": {"profit": "max", "risk": "min"},
        "projects": projects,
        "budget": int(120 * factor),
        "limits": [
            {"column": "cost", "per_period": True, "max": caps, "carry_over": True},
            {"column": "cost", "min": 15},
            {"column": "risk", "max": 18},
        ],
    }


@pytest.fixture
def run_on_plan(run_cli):
    Path("plan.json").write_text(json.dumps(create_plan()))
    return lambda command, *options: run_cli(command, "plan.json", *options)


def test_sensitivity_scales_every_cap_on_column(run_on_plan):
    result = run_on_plan("sensitivity", "--factors", "1.5, 0.1,50%,1", "--json")
    runs = json.loads(result.out, parse_float=Fraction)["runs"]
    assert result.code == 0
    assert [run["factor"] for run in runs] == [1.5, Fraction(1, 10), 0.5, 1]
    assert [run["status"] for run in runs] == ["complete", "infeasible", "complete", "complete"]
    for run in runs:
        front = PlanOracle(create_plan(run["factor"])).compute_front()
        best = [max(gains) for gains in zip(*front, strict=True)]
        assert run["best"] == ({"profit": best[0], "risk": -best[1]} if best else {})


def test_sensitivity_prints_and_plots_best_totals(run_on_plan):
    sensitivity = compute_sensitivity(mp.Instance.from_dict(create_plan()), [0.1, 0.5, 1])
    best_axes, front_axes = sensitivity.draw_figure().axes
    runs = sensitivity.runs[1:]
    expected = [[float(run.factor), float(run.best["profit"])] for run in runs]
    assert best_axes.collections[0].get_offsets().tolist() == expected
    for points, run in zip(front_axes.collections, runs, strict=True):
        assert points.get_offsets().tolist() == run.front.values[:, ::-1].tolist()
    result = run_on_plan("sensitivity", "--factors", "0.1,0.5,1", "--out", "plot.png")
    words = " ".join(result.out.split())
    assert f"10% infeasible 50% complete {runs[0].best['profit']} " in words
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sensitivity", "--factors", "1,x"], '"x" is not a number'),
        (["sensitivity", "--factors", "nan"], '"nan" is not a number'),
        (["sensitivity", "--factors=-1"], '"-1" is not a number from 0'),
        (["sensitivity", "--column", "profit"], 'one of "cost", "risk"'),
        (["export", "--out", "m.lp"], '--objective-weights, as in "profit=1,risk=1"'),
        (["export", "--out", "m.txt"], ".lp, .mps, .mop or .bqm.json"),
        (["export", "--out", "m.lp", "--objective-weights", "cost=1"], "The objectives are"),
        (["export", "--out", "m.lp", "--objective-weights", "risk=-1"], "must be 0 or more"),
        (["export", "--out", "m.lp", "--objective-weights", "risk=0"], "above 0"),
        (["export", "--out", "m.lp", "--objective-weights", "profit=0,5,risk=1"], "cannot read"),
    ],
)
def test_bad_options_get_one_message_and_no_file(run_on_plan, arguments, message):
    result = run_on_plan(*arguments)
    assert result.code == 2 and message in result.err
    assert [path.name for path in Path().iterdir()] == ["plan.json"]


@pytest.mark.parametrize("name", ["model.lp", "model.mps", "model.bqm.json"])
def test_export_replaces_only_earlier_export(run_on_plan, name):
    arguments = ["export", "--out", name, "--objective-weights", "profit=1, risk=0.5"]
    assert [run_on_plan(*arguments).code for _ in range(2)] == [0, 0]
    Path(name).write_text("a model of my own")
    assert "--force" in run_on_plan(*arguments).err
    assert Path(name).read_text() == "a model of my own"


def test_qubo_export_rejects_tail(run_cli):
    data = {
        "projects": [{"id": "a", "gain": {"scenarios": [1, 5]}}],
        "metrics": {"worst": {"sum": {"gain": 1}, "tail": {"side": "low", "share": 0.5}}},
        "objectives": {"worst": "max"},
    }
    Path("risky.json").write_text(json.dumps(data))
    result = run_cli("export", "risky.json", "--out", "model.bqm.json")
    assert result.code == 2 and '"worst" is a tail metric' in result.err


def test_sensitivity_rounds_discounted_total(run_cli):
    metrics = {"npv": {"sum": {"profit": 1}, "discount_rate": 0.07}}
    plan = create_plan() | {"metrics": metrics, "objectives": {"npv": "max"}}
    Path("plan.json").write_text(json.dumps(plan))
    ((best,),) = PlanOracle(plan).compute_front()
    assert best.denominator > 100
    output = run_cli("sensitivity", "plan.json", "--factors", "1").out
    assert f" {round(float(best), 2)} " in output


def test_export_weights_objective_whose_name_has_an_equals_sign(run_cli, tmp_path):
    (tmp_path / "plan.csv").write_text("id,ward,value\na,north,3\nb,south,4\n")
    name = "value where ward = south"
    options = ["--maximize", name, "--objective-weights", f"{name}=2", "--out", "m.lp"]
    assert run_cli("export", "plan.csv", *options).code == 0
    assert "obj: +0 a +8 b" in (tmp_path / "m.lp").read_text()
