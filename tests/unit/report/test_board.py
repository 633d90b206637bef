"""The board's page in the workbook, totals by group, ratios, units and labels in words."""

from decimal import Decimal

import openpyxl
import pytest

import moportfolio as mp
from moportfolio.report import project_text, text
from moportfolio.report.labels import format_constraint_label

COST = "cost (£m)"
PROJECTS = [
    {"id": "dam", "ward": "north", COST: 50, "value": 90, "risk": 2},
    {"id": "park", "ward": "south", COST: 30, "value": 40, "risk": 3},
    {"id": "pool", "ward": "south", COST: 20, "value": 15, "risk": 9},
    {"id": "tram", COST: 70, "value": 10, "risk": 9},
]


@pytest.fixture(scope="module")
def decision():
    document = {
        "projects": PROJECTS,
        "objectives": {"value": "max", "risk": "min"},
        "limits": [{"column": COST, "max": 100}],
    }
    front = mp.solve(mp.Instance.from_dict(document), threads=1)
    return mp.decide(front, ["dam", "tram"], 60, group_by="ward", ratios="value / cost")


def read_board(decision, path):
    mp.write(decision, path / "report.xlsx")
    sheet = openpyxl.load_workbook(path / "report.xlsx").worksheets[0]
    return [tuple(cell for cell in row if cell is not None) for row in sheet.values]


def test_first_sheet_states_plan_spend_groups_and_proof(decision, tmp_path):
    assert set(read_board(decision, tmp_path)) >= {
        ("The plan: B (no. 2). Best compromise",),
        ("Against A (most value), it has 9 less risk, for 15 less value.",),
        ("Total", "This plan", "Today (does not fit)", "Change"),
        ("value", 130, 100, 30),
        (f"value / {COST}", 1.625, 0.833, 0.792),
        (f"The cap of 100 on {COST}", 80, 100, 20),
        ("south", 1, 40, 3, 30),
        ("(blank)", 0, 0, 0, 0),
        ("park: new", 30),
        ("tram: dropped", 70),
    }


def test_choose_puts_any_portfolio_and_thresholds_first(decision, tmp_path):
    rows = read_board(decision.choose(4, {"risk": 1.0}), tmp_path)
    assert {("The plan: D (no. 4). Your choice",), ("It was picked with risk at most 1.",)} <= {
        *rows
    }
    rows = read_board(decision.choose("today"), tmp_path)
    assert (f"It does not fit, as it breaks: the cap of 100 on {COST}.",) in rows
    with pytest.raises(mp.InputError, match="no portfolio 5. Give a number from 1 to 4"):
        decision.choose(5)


def test_json_has_recommendation_groups_and_ratios(decision):
    result = decision.to_dict()
    assert result["recommended"] == "B"
    assert result["groups"]["ward"]["A"]["south"] == {
        "projects": 2,
        "value": 55,
        "risk": 12,
        COST: 50,
    }
    assert result["shortlist"][0]["portfolio"]["ratios"] == {f"value / {COST}": Decimal("1.45")}


def test_amount_carries_unit_of_heading(decision):
    assert text.format_total(decision.front.instance, COST, Decimal(-1200)) == "-£1,200m"


def test_excluded_project_has_reason_without_solve(decision, monkeypatch):
    monkeypatch.setattr("moportfolio.analysis.decision.compute_forcing_costs", lambda *_: {})
    assert project_text.format_forcing_costs(decision.choose(1))["tram"].startswith(
        f"Adding it to the portfolio with the most value would break: the cap of 100 on {COST}. "
        "For its cost, it gives 10% as much value"
    )


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("limit 1 (cost <= 70000)", "the cap of 70,000 on cost"),
        ("limit 2 (jobs >= 1 where a != x)", "the minimum of 1 for jobs where a is not x"),
        ("limit 3 (0.1 <= share of cost <= 0.25)", "the range of 10% to 25% for the share of cost"),
        ("limit 4 (cost per period) for ward = x in 2027", "the limit on cost for ward x in 2027"),
        ('rule 1 ("a" requires "b")', 'the rule that Dam requires "b"'),
        ("--include a", "the choice to include a"),
        ("my own name (1 <= 2)", "my own name (1 <= 2)"),
    ],
)  # fmt: skip
def test_generated_label_reads_as_words(label, expected):
    assert format_constraint_label(label, {"a": "Dam"}) == expected


def test_long_heading_loses_remarks_and_keeps_unit():
    name = "Whole Life Costs (£m) (including Non-Government Costs)"
    document = {"projects": [{"id": "a", name: 1}], "objectives": {name: "min"}}
    assert text.format_totals(mp.Instance.from_dict(document), {name: 2}) == "Whole Life Costs £2m"
