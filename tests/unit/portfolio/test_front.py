"""The Python interface of a front, saved results, and what-if edits."""

import csv
import io
import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator
from matplotlib.figure import Figure

import moportfolio as mp
from moportfolio.portfolio.results.warm_start import encode_portfolios
from moportfolio.portfolio.schema.result import build_result_schema
from moportfolio.portfolio.writers.csv_output import write_front_csv
from tests.support.random_plans import generate_plan
from tests.unit.portfolio.test_plans import PLAN

RESULT_SCHEMA = json.loads(
    (files("moportfolio.portfolio.schema") / "result.schema.json").read_bytes()
)
DATA = {
    "budget": 5,
    "projects": [
        {"id": "<a>", "cost": 2, "profit": 10, "risk": 1},
        {"id": "b", "cost": 3, "profit": 5.5, "risk": 9},
        {"id": "c", "cost": 9, "profit": 50, "risk": 1},
    ],
}
# As version 0.1.0 wrote it.
RELEASED_RESULT = {
    "format": 1,
    "status": "complete",
    "gap": 0,
    "objectives": {"profit": "max", "risk": "min"},
    "portfolios": [
        {"projects": ["<a>", "b"], "totals": {"profit": 15.5, "risk": 10, "cost": 5}},
        {"projects": ["<a>"], "totals": {"profit": 10, "risk": 1, "cost": 2}},
        {"projects": [], "totals": {"profit": 0, "risk": 0, "cost": 0}},
    ],
    "stages": [{"name": "proof", "seconds": 0.002, "points": 3}],
    "settings": {"method": "exact", "time_limit": None},
    "version": "0.1.0",
}


@pytest.fixture(scope="module")
def front():
    return mp.solve(mp.Instance.from_dict(DATA))


def list_portfolios(front):
    return [{"projects": portfolio.projects, "totals": portfolio.totals} for portfolio in front]


def save_result(tmp_path, result):
    (tmp_path / "result.json").write_text(json.dumps(result))
    return tmp_path / "result.json"


def test_indexing_and_iteration(front):
    assert list_portfolios(front) == RELEASED_RESULT["portfolios"]
    assert [front[-1], front[0]] == front[::-2]
    assert repr(front[1]) == "<Portfolio 1: profit 10, risk 1, cost 2; <a>>"
    with pytest.raises(IndexError):
        front[3]


@pytest.mark.parametrize(
    ("keywords", "index"),
    [
        ({}, 1),
        ({"weights": {"profit": 1}}, 0),
        ({"weights": [1, 7]}, 2),
        ({"weights": [1, 0], "at_most": {"cost": 4.9}}, 1),
        ({"weights": [0, 1], "at_least": {"count": 2, "profit": 15.5}}, 0),
    ],
)
def test_select(front, keywords, index):
    assert front.select(**keywords) == front[index]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda front: front.totals("proft"), 'Did you mean "profit"'),
        (lambda front: front.totals("changes"), "needs a current plan"),
        (lambda front: front.select({"cost": 1}), 'unknown objective "cost"'),
        (lambda front: front.select([1]), "one weight for each"),
        (lambda front: front.select(at_most={"rsk": 1}), 'at_most: unknown column "rsk"'),
        (lambda front: front.select(at_least={"profit": 99}), "no portfolio is within"),
        (lambda front: front.instance.replace(include="B"), 'include: unknown id "B"'),
        (lambda front: front.instance.replace(objectives={"x": "max"}), 'unknown column "x"'),
        (lambda front: front.instance.replace(pin={"b": {"start": 1}}), "no start to choose"),
        (lambda front: front.instance.replace(bounds=[{"limit": 0, "value": 1}]), "no such bound"),
        (lambda front: front.instance.replace(remove_rules=[0]), "no rule with the index 0"),
    ],
)
def test_bad_arguments_raise_input_error(front, call, message):
    with pytest.raises(mp.InputError, match=message):
        call(front)


def test_plot_and_notebook_display(front):
    ax = front.plot(Figure().subplots())
    assert ax.collections[0].get_offsets().tolist() == [[15.5, 10], [10, 1], [0, 0]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("profit (max)", "risk (min)")
    assert "<td>15.5</td><td>10</td><td>5</td><td>&lt;a&gt;, b</td>" in front._repr_html_()


def test_replace_edits_copy(front):
    edited = front.instance.replace(include="b", exclude=["<a>"], budget=12)
    assert [portfolio.projects for portfolio in mp.solve(edited)] == [["b", "c"], ["b"]]
    assert front.instance.to_dict() == DATA


@pytest.mark.parametrize("value", [None, "ten", float("nan")])
def test_replace_validates_bound_that_instance_lacked(front, value):
    with pytest.raises(mp.InputError, match='"max_projects"'):
        front.instance.replace(bounds=[{"limit": "max_projects", "value": value}])


def test_pins_bounds_and_warm_start_encoding():
    instance = mp.Instance.from_dict(PLAN)
    pinned = instance.replace(pin={"main": {"option": "half"}})
    expected = {"design": {"start": 2027}, "main": {"option": "half", "start": 2028}}
    assert [portfolio.schedule for portfolio in mp.solve(pinned)] == [expected]
    assert pinned.rules[-1].label == 'the choice to include "main" as half'
    design, main = PLAN["projects"]
    halved = mp.Instance.from_dict(
        PLAN | {"projects": [design, main | {"options": main["options"][1:]}]}
    )
    encoded = encode_portfolios(mp.solve(instance), halved)
    assert list(map(halved.get_schedule, encoded)) == [expected, {}]
    cut = instance.replace(bounds=[instance.limits[2].get_address() | {"value": 100}])
    assert cut.to_dict()["limits"][0]["max"] == [150, 200, 100]
    assert mp.solve(cut)[0].schedule == expected


def test_csv_includes_schedules_and_distributions():
    data = generate_plan(1) | {"limits": [], "rules": [], "budget": 60, "current": {}}
    data["projects"][0] |= {"cost": {"scenarios": [1, 90]}, "options": [{"id": 'a;"b"'}]}
    front, stream = mp.solve(mp.Instance.from_dict(data)), io.StringIO()
    write_front_csv(front, stream)
    rows = list(csv.DictReader(io.StringIO(stream.getvalue())))
    assert [json.loads(row["schedule"]) for row in rows] == [
        portfolio.schedule for portfolio in front
    ]
    assert [float(row["cost p90"]) for row in rows] == [
        x.distribution["cost"]["p90"] for x in front
    ]


def test_shipped_result_schema_matches_model():
    assert build_result_schema() == RESULT_SCHEMA


@pytest.mark.parametrize("seed", range(400, 416))
def test_results_survive_round_trip(seed, tmp_path):
    instance = mp.Instance.from_dict(generate_plan(seed, scenarios=seed % 2 == 0))
    mp.write(mp.solve(instance), tmp_path / "first.json")
    text = (tmp_path / "first.json").read_text()
    Draft202012Validator(RESULT_SCHEMA).validate(json.loads(text))
    for index, argument in enumerate((None, instance)):
        mp.write(mp.read_result(tmp_path / "first.json", argument), tmp_path / f"{index}.json")
        assert json.loads((tmp_path / f"{index}.json").read_text()) == json.loads(text)


def test_read_result_opens_released_file(front, tmp_path):
    path = save_result(tmp_path, RELEASED_RESULT)
    # Nothing ties this file's proof to an instance that was not read from the file that it names.
    for instance, guarantee in (None, ("complete", 0)), (front.instance, ("partial", None)):
        loaded = mp.read_result(path, instance)
        assert (loaded.status, loaded.relative_gap) == guarantee
        assert list_portfolios(loaded) == RELEASED_RESULT["portfolios"]
        assert loaded.values.tolist() == front.values.tolist() and loaded.select().index == 1
    with pytest.raises(mp.InputError, match="Pass the instance too"):
        mp.solve(mp.read_result(path).instance)


def test_read_result_ignores_key_order(front, tmp_path):
    path = save_result(tmp_path, RELEASED_RESULT | {"objectives": {"risk": "min", "profit": "max"}})
    assert mp.read_result(path, front.instance).values.tolist() == front.values.tolist()


def replace_first_portfolio(**keys):
    first, *rest = RELEASED_RESULT["portfolios"]
    return RELEASED_RESULT | {"portfolios": [first | keys, *rest]}


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (DATA, "not a result"),
        (RELEASED_RESULT | {"format": 2}, "Upgrade"),
        (RELEASED_RESULT | {"status": "infeasible"}, "contradicts"),
        (RELEASED_RESULT | {"objectives": {"risk": "min"}}, "objectives are"),
        (RELEASED_RESULT | {"portfolios": RELEASED_RESULT["portfolios"] * 2}, "repeated"),
        (replace_first_portfolio(projects="b"), '"portfolios", item 1, "projects"'),
        (replace_first_portfolio(projects=["x"]), 'portfolio 1: the instance lacks "x"'),
        (replace_first_portfolio(projects=["c"]), "breaks the budget"),
        (replace_first_portfolio(totals={"profit": 16}), 'states 16 for "profit"'),
    ],
)
def test_read_result_verifies_against_instance(front, tmp_path, result, message):
    with pytest.raises(mp.InputError, match=f"result.json: .*{message}"):
        mp.read_result(save_result(tmp_path, result), front.instance)


def test_read_result_drops_proof_for_other_instance(front, tmp_path):
    mp.write(front, tmp_path / "result.json")
    loaded = mp.read_result(tmp_path / "result.json", front.instance.replace(budget=20))
    assert (loaded.status, loaded.relative_gap, len(loaded)) == ("partial", None, 3)
