"""From a spreadsheet to a decision on the command line."""

import csv
import hashlib
import json
import re
import zipfile

import pytest

import moportfolio as mp

PLAN = """\
Capital plan

ID,Name,Cost,Value,Risk,Today,Requires
crm,New CRM,120,300,40,,sso
erp,[bold]ERP,200,310,75,yes,
sso,=1+1,30,45,5,,
web,</script>,TBD,90,9,,
big,Moon base,900,999,1,,
,Total,1250,1744,130,,
"""
OPTIONS = ["--maximize", "value", "--minimize", "risk", "--budget", "210", "--skip-incomplete"]


def collapse_spaces(text):
    return " ".join(text.split())


@pytest.fixture(autouse=True)
def write_inputs(tmp_path):
    projects = [{"id": "crm", "profit": 3, "risk": 1}]
    (tmp_path / "plan.json").write_text(json.dumps({"projects": projects}))
    (tmp_path / "plan.csv").write_bytes(PLAN.encode())


def test_summary_accounts_for_all_rows_and_rules(run_cli):
    text = collapse_spaces(run_cli("solve", "plan.csv", *OPTIONS, "--current", "today").out)
    parts = [
        "4 projects Read plan.csv, header in row 3",
        "Value 1,654; Risk 121; Cost 1,250",
        'as incomplete: "</script> (web)"',
        "crm requires sso",
        "A most Value: New CRM, =1+1.",
        "Against A: 40 less Risk, for 300 less Value. It drops New CRM.",
        "in every 1 project: =1+1",
        "in none 2 projects: [bold]ERP, Moon base",
        "meets every limit and rule, but is beaten by 1 portfolio",
        "beat it: 3 changes, giving 35 more Value and 30 less Risk",
    ]
    assert [part for part in parts if part not in text] == []
    assert "): 7" in text and "): 9" in text


def test_solve_lists_missing_numbers_by_line(run_cli):
    result = run_cli("solve", "plan.csv", *OPTIONS[:-1])
    assert result.code == 2
    assert '  row 7, column "Cost": "TBD"' in result.err.splitlines()


def test_json_carries_source_settings_and_decision(run_cli):
    arguments = ["--current", "today", "--seed", "3", "--json"]
    result = json.loads(run_cli("solve", "plan.csv", *OPTIONS, *arguments).out)
    source = result["source"]
    assert source["sha256"] == hashlib.sha256(PLAN.encode()).hexdigest()
    assert {7, 9} <= {skipped_row["row"] for skipped_row in source["skipped"]}
    assert (source["incomplete"], source["options"][-1]) == (["web"], "--skip-incomplete")
    assert (result["settings"]["seed"], result["version"]) == (3, mp.__version__)
    assert result["core_index"] == {"crm": 0.5, "erp": 0, "sso": 1, "big": 0}
    shortlisted = [entry["portfolio"]["projects"] for entry in result["shortlist"]]
    assert shortlisted == [["crm", "sso"], ["sso"]]
    assert result["current"]["fewest_changes"]["change"]["dropped"] == ["erp"]


def test_solve_preserves_objective_order(run_cli):
    typed = ["--minimize", "risk", "--maximize=value", "--minimize", "count"]
    result = json.loads(run_cli("solve", *typed, "plan.csv", "--json").out)
    assert list(result["objectives"].items()) == [
        ("Risk", "min"),
        ("Value", "max"),
        ("count", "min"),
    ]


def test_explain_names_cost_displaced_and_block(run_cli):
    text = collapse_spaces(run_cli("explain", "plan.csv", "[bold]erp", *OPTIONS).out)
    assert "[bold]ERP (erp) is in no best portfolio." in text
    assert "the most Value falls by 35" in text
    assert "That plan also drops New CRM, =1+1. Just adding it would break: the budget" in text
    assert "Proven:" in text
    text = collapse_spaces(run_cli("explain", "plan.csv", "big", *OPTIONS).out)
    assert "Impossible. It is blocked by: the budget" in text
    assert "by 690, to 900" in text
    result = json.loads(run_cli("explain", "plan.csv", "New CRM", *OPTIONS, "--json").out)
    assert (result["project"], result["core_index"], result["proven"]) == ("crm", 0.5, True)


def test_convert_keeps_options_both_ways(run_cli):
    assert run_cli("convert", "plan.csv", *OPTIONS, "--out", "a.json").code == 0
    assert run_cli("convert", "a.json", "--out", "b.xlsx").code == 0
    direct = json.loads(run_cli("solve", "plan.csv", *OPTIONS, "--json").out)["portfolios"]
    for name in ("a.json", "b.xlsx"):
        assert json.loads(run_cli("solve", name, "--json").out)["portfolios"] == direct
    assert mp.read("b.xlsx").names[1:3] == ("[bold]ERP", "=1+1")


def test_template_solves_to_all_formats_without_being_overwritten(run_cli, tmp_path):
    assert run_cli("template").code == 0
    before = (tmp_path / "template.xlsx").read_bytes()
    outs = [f"--out=result.{suffix}" for suffix in ("json", "csv", "xlsx", "html")]
    result = run_cli("solve", "template.xlsx", "--current", "today", *outs)
    assert result.code == 0
    for part in ["cycle requires street, lights", "at most one of patch, bridge", "4 links"]:
        assert part in collapse_spaces(result.out)
    portfolios = json.loads((tmp_path / "result.json").read_text())["portfolios"]
    assert len(portfolios) > 20
    assert all("dam" in p["projects"] and p["totals"]["cost 2027"] <= 900 for p in portfolios)
    with open("result.csv", encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == len(portfolios)
    assert "Dam safety works" in (tmp_path / "result.html").read_text("utf-8")
    assert zipfile.is_zipfile("result.xlsx")

    assert run_cli("template").code == 2
    assert run_cli("solve", "template.xlsx", "--out", "template.xlsx").code == 2
    with pytest.raises(mp.InputError, match="input file"):
        mp.write(mp.solve(mp.read("template.xlsx")), "template.xlsx")
    assert (tmp_path / "template.xlsx").read_bytes() == before


def test_fewest_changes_may_stop_below_front(run_cli):
    run_cli("template")
    result = json.loads(run_cli("solve", "template.xlsx", "--current", "today", "--json").out)
    fewest, nearest = (result["current"][key] for key in ("fewest_changes", "nearest_efficient"))
    assert [len(e["change"]["added"] + e["change"]["dropped"]) for e in (fewest, nearest)] == [2, 4]
    assert (fewest["row"], fewest["change"]["losses"], fewest["proven"]) == (None, [], True)


def test_report_overwrites_user_workbook_only_with_force(run_cli, tmp_path):
    run_cli("template", "--out", "own.xlsx")
    content = (tmp_path / "own.xlsx").read_bytes()
    result = run_cli("solve", "plan.json", "--out", "own.xlsx")
    assert (result.code, "--force" in result.err) == (2, True)
    assert (tmp_path / "own.xlsx").read_bytes() == content
    assert run_cli("solve", "plan.json", "--out", "own.xlsx", "--force").code == 0
    assert run_cli("solve", "plan.json", "--out", "own.xlsx").code == 0


def test_budget_cut_reports_fewest_changes_and_recovery_steps(run_cli, tmp_path):
    rows = [("dam", 60, 100), ("road", 40, 50), ("park", 30, 30)]
    data = {
        "periods": [2027, 2028],
        "objectives": {"value": "max"},
        "projects": [
            {"id": key, "cost": cost, "value": value, "starts": [2027, 2028]}
            for key, cost, value in rows
        ],
        "limits": [{"name": "capital", "column": "cost", "per_period": True, "max": [90, 40]}],
        "current": {"dam": {"start": 2027}, "road": {"start": 2027}},
    }
    (tmp_path / "cut.json").write_text(json.dumps(data))
    text = collapse_spaces(run_cli("solve", "cut.json").out)
    assert "does not fit, as it breaks: capital in 2027." in text
    assert "make it fit: 1 change, giving the same totals. It moves road from 2027 to 2028." in text
    assert "2 180 30 30 Adds park (2027); moves road from 2027 to 2028" in text
    assert "dam (starts 2027)" in text
    text = collapse_spaces(run_cli("explain", "cut.json", "road").out)
    assert "2027: in none. Starting it in 2027 gives 100 less value" in text
    assert "2028: in 1 best portfolio." in text


def test_uncertain_budget_reports_overspend_probability_and_valid_remedy(run_cli, tmp_path):
    costs = {"safe": [50] * 4, "risky": [10, 20, 30, 140]}
    data = {
        "objectives": {"value": "max"},
        "budget": 100,
        "projects": [{"id": k, "value": 5, "cost": {"scenarios": v}} for k, v in costs.items()],
    }
    (tmp_path / "risk.json").write_text(json.dumps(data))
    text = collapse_spaces(run_cli("solve", "risk.json").out)
    assert "cost (mean) 100 P10 60 P50 70 P90 190" in text.replace(".00", "")
    assert "The budget holds only on average. The chance of breaking it: A 25%." in text
    (limit,) = re.findall(r'add --limit "(.*?)"', text)
    result = json.loads(run_cli("solve", "risk.json", "--limit", limit, "--json").out)
    assert [portfolio["projects"] for portfolio in result["portfolios"]] == [["safe"]]


def test_summary_leads_with_gap_under_tolerance(run_cli):
    run_cli("generate", "--family", "start-years", "--projects", "60", "--out", "large.json")
    result = run_cli("solve", "large.json", "--tolerance", "10%", "--time-limit", "60")
    (gap,) = re.findall(r"approximate: no plan is more than (\S+)% better", result.out)
    assert (result.code, float(gap) <= 10) == (0, True)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("solve plan.json --current tody", "tody"),
        ("solve plan.json --maximize risk --minimize risk", "twice"),
        ("solve plan.json --tolerance few", "--tolerance"),
        ("explain plan.json crn", '"crm"'),
        ("convert plan.json --out plan.json", "input file"),
        ("convert plan.json --out plan.html", ".xlsx"),
        ("template --out new.csv", ".xlsx"),
    ],
)
def test_solve_rejects_bad_input_before_solving(run_cli, monkeypatch, command, named):
    monkeypatch.setattr(mp, "solve", lambda *_, **__: pytest.fail("solved in vain"))
    result = run_cli(*command.split())
    assert (result.code, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert named in result.err
