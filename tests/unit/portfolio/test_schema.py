"""The published JSON Schema agrees with the reader."""

import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

import moportfolio as mp
from moportfolio.cli.application import app
from moportfolio.data import EXAMPLE
from tests.support.random_plans import generate_plan

SCHEMA = json.loads((files("moportfolio.portfolio.schema") / "instance.schema.json").read_bytes())
VALIDATOR = Draft202012Validator(SCHEMA)
PROJECTS = [{"id": "a", "profit": 1.5, "risk": 2}, {"id": 7, "profit": 3, "risk": 4, "x": None}]


def test_shipped_schema_matches_model():
    Draft202012Validator.check_schema(SCHEMA)
    printed = json.loads(CliRunner().invoke(app, ["schema"]).stdout)
    assert printed == SCHEMA, (
        "Run: moportfolio schema > moportfolio/portfolio/schema/instance.schema.json"
    )


def test_good_instances_validate():
    loose = {"$schema": "a.json", "name": 2027, "objectives": {"risk": "Min"}, "projects": PROJECTS}
    for data in json.loads(EXAMPLE.read_bytes()), mp.generate(20, synergy=True).to_dict(), loose:
        mp.Instance.from_dict(data)
        VALIDATOR.validate(data)


def test_plans_and_uncertain_amounts_validate():
    uncertain = mp.generate(10, family="uncertain").to_dict()
    for data in uncertain, *(generate_plan(seed, tails=True) for seed in range(10)):
        mp.Instance.from_dict(data)
        VALIDATOR.validate(data)


@pytest.mark.parametrize(
    "fault",
    [
        {"budgt": 5},
        {"max_projects": "5"},
        {"format": 2},
        {"objectives": {}},
        {"objectives": {"profit": "most"}},
        {"projects": []},
        {"projects": [{"profit": 1, "risk": 1}]},
        {"projects": [{"id": "", "profit": 1, "risk": 1}]},
        {"links": [{"between": ["a"]}]},
        {"limits": [{"column": "risk"}]},
        {"limits": [{"max": 1, "colum": "risk"}]},
        {"periods": [1, 1]},
        {"metrics": {"m": {"sum": {"risk": 1}, "tail": {"side": "up", "share": 0.1}}}},
        {"projects": [{"id": "a", "profit": {"low": 1, "likely": 2}, "risk": 1}]},
        {"projects": [{"id": "a", "profit": 1, "risk": 1, "options": [{"risk": 2}]}]},
        {"limits": [{"max": 1, "where": {"id": {"is": "a"}}}]},
        {"correlations": [{"column": "risk", "coefficient": 2}]},
        {"current": {"a": {"begin": 1}}},
        {"rules": [{"include": ["a"], "lag": 1}]},
        {"rules": [{}]},
        {"rules": [{"include": "a"}]},
        {"rules": [{"include": ["a"], "nme": "x"}]},
        {"rules": [{"include": ["a"], "exclude": [7]}]},
        {"rules": [{"requires": ["a"]}]},
        {"rules": [{"project": 7, "exclude": ["a"]}]},
    ],
    ids=str,
)
def test_both_refuse_fault(fault):
    data = {"projects": PROJECTS} | fault
    assert not VALIDATOR.is_valid(data)
    with pytest.raises(mp.InputError):
        mp.Instance.from_dict(data)
