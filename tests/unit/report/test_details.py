"""Analysis and reports with funds, cells, baselines, quantities and model files."""

from decimal import Decimal

import openpyxl
import pytest

import moportfolio as mp
from moportfolio.analysis.schedule import build_schedule
from moportfolio.analysis.sensitivity import compute_sensitivity
from moportfolio.report import details, text

FUNDED = {
    "objectives": {"benefit": "max"},
    "projects": [
        {"id": "bridge", "cost": 100, "benefit": 10, "area": "roads"},
        {"id": "park", "cost": 20, "benefit": 1, "area": "leisure"},
    ],
    "funds": [
        {"id": "grant", "available": 35, "where": {"area": "roads"}, "max_share": 0.5},
        {"id": "bond", "available": 90},
    ],
}


def solve_and_decide(document):
    return mp.decide(mp.solve(mp.Instance.from_dict(document), threads=1), time_limit=60)


def read_details(decision, directory):
    for suffix in ("html", "xlsx"):
        mp.write(decision, directory / f"report.{suffix}")
    sheet = openpyxl.load_workbook(directory / "report.xlsx")["Details A"]
    return {tuple(cell for cell in row if cell is not None) for row in sheet.values}


def test_reports_and_json_state_sources_and_uses(tmp_path):
    decision = solve_and_decide(FUNDED)
    rows = {("grant", 35, 0), ("bond", 85, 5), ("bridge", 35, 65, 100), ("park", 20, 20)}
    assert rows <= read_details(decision, tmp_path)
    funding = decision.to_dict()["shortlist"][0]["portfolio"]["funding"]
    assert funding["bridge"] == {"grant": 35, "bond": 65}


def test_sensitivity_and_rank_scale_funds():
    instance, factors = mp.Instance.from_dict(FUNDED), ["0.5", "0.8", "1"]
    runs = compute_sensitivity(instance, factors, threads=1).runs
    assert [run.best["benefit"] for run in runs] == [1, 10, 11]
    assert [level.total for level in mp.rank(instance, factors, threads=1).levels] == [0, 10, 11]


def test_reports_list_cells_and_baseline(tmp_path):
    document = {
        "periods": [2027, 2028],
        "objectives": {"poor": "min"},
        "metrics": {"hiring": {"sum": {"staff": 1}, "per_period": True, "excess": 4}},
        "limits": [{"column": "hiring", "max": 9}],
        "projects": [{"id": "road", "staff": 7, "poor": {"until_start": 5}, "starts": [2028]}],
    }
    rows = {("2028", 7, 4, 3), ("1 of 2 with an excess.",), ("2027", 5, 5), ("2028", 5, 0)}
    assert rows <= read_details(solve_and_decide(document), tmp_path)


@pytest.mark.parametrize("max_quantity", [40, 4000])
def test_analysis_counts_quantity_once_and_reports_resizing(max_quantity, tmp_path):
    quantity = max_quantity - 3
    document = {
        "periods": [2027],
        "objectives": {"value": "max"},
        "budget": 2 * quantity,
        "projects": [
            {"id": "lamps", "cost": 2, "value": 3, "quantity": {"max": max_quantity}},
            {"id": "sign", "cost": 2, "value": 1},
        ],
        "current": {"lamps": {"quantity": 7}},
    }
    decision = solve_and_decide(document)
    instance, portfolio = decision.front.instance, decision.shortlist[0].portfolio
    assert (portfolio.projects, decision.core.index.tolist()) == (("lamps",), [1, 0])
    assert decision.current.nearest_efficient.change.resized == (("lamps", 7, quantity),)
    (row,) = build_schedule(instance, portfolio.bits).rows
    assert (row.option, row.amounts) == (quantity, (2 * quantity,))
    assert mp.explain(instance, "sign", threads=1).forced_in.best_lost == {"value": Decimal(2)}
    assert details.list_details(instance, portfolio.bits) == []
    for suffix in ("html", "xlsx"):
        mp.write(decision, tmp_path / f"report.{suffix}")


def test_text_speaks_of_variables_for_model():
    instance = mp.Instance.from_matrices(
        [[2, 1]], [[1, 1]], upper=[4], max_values=3, ids=["x", "y"]
    )
    portfolio = mp.decide(mp.solve(instance, threads=1)).shortlist[0].portfolio
    assert text.format_aim(instance).startswith("Setting 2 variables")
    names = text.list_project_names(instance, portfolio.projects, portfolio.schedule)
    assert names == ["x = 3", "y = 1"]


def test_workbook_names_variables_and_omits_priority_list_for_model(tmp_path):
    instance = mp.Instance.from_matrices([[2, 1]], [[1, 1]], upper=[4], max_values=3)
    mp.write(mp.solve(instance, threads=1), tmp_path / "report.xlsx")
    names = set(openpyxl.load_workbook(tmp_path / "report.xlsx").sheetnames)
    assert {"Variables", "Solutions"} <= names and "Priority list" not in names


def test_schedule_shows_cost_that_funds_pay():
    document = FUNDED | {
        "periods": [2027],
        "limits": [{"column": "benefit", "per_period": True, "max": 20}],
    }
    front = mp.solve(mp.Instance.from_dict(document), threads=1)
    assert build_schedule(front.instance, front.bits[0]).totals[0] == 120
