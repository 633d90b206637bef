"""Constraints typed under other names take effect or cause a question."""

import openpyxl
import pytest

import moportfolio as mp

OPTIONS = {"maximize": "benefit", "budget": 100}
# Without rules, Alpha and Gamma are best, at 145.
PROJECTS = [("Alpha", 60, 90), ("Beta", 50, 60), ("Gamma", 40, 55), ("Delta", 30, 21)]
ALTERNATIVES = "id,option,cost,benefit\nmain,full,60,90\nmain,half,30,50\n"


def format_projects(heading, cells):
    rows = [("Project ID", "Name", "Cost", "Benefit", heading)]
    rows += [(index + 1, *PROJECTS[index], cell) for index, cell in enumerate(cells.split(","))]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def compute_best_benefit(instance):
    return max(*mp.solve(instance)[0].totals.values(), 0)


@pytest.fixture
def read_with_sheet(tmp_path):
    def write_and_read(name, rows, **options):
        workbook = openpyxl.Workbook()
        for row in [("id", "cost", "benefit"), *PROJECTS]:
            workbook.active.append(row)
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        workbook.save(tmp_path / "plan.xlsx")
        return mp.read(tmp_path / "plan.xlsx", **options)

    return write_and_read


@pytest.mark.parametrize("heading", ["Mandatory Y/N", "Mandatory flag"])
def test_read_detects_must_column_with_flag_suffix(read_content, heading):
    instance = read_content(format_projects(heading, "N,N,N,Y"), **OPTIONS)
    assert compute_best_benefit(instance) == 111


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Must be funded", "N,N,N,Y"),
        ("Always include", ",,,yes"),
        ("Excluded", "yes,no,no,no"),
        ("Needs", "2,,,"),
        ("Required project", "Beta,,,"),
        ("Relies on", "2,,,"),
        ("Clashes with", "Gamma,,,"),
        ("Choose one", "site,,site,"),
    ],
)
def test_read_raises_for_possible_rule_column(read_content, heading, cells):
    text = format_projects(heading, cells)
    with pytest.raises(mp.InputError, match=f'"{heading}" may hold rules'):
        read_content(text, **OPTIONS)
    assert not read_content(text, **OPTIONS, ignore=heading).rules


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("Staff needed", "2,1,,3"), ("Permit required", "Y,N,N,Y"), ("Relies on", "grant,,,")],
)
def test_read_treats_descriptive_column_as_data(read_content, heading, cells):
    assert not read_content(format_projects(heading, cells), **OPTIONS).rules


@pytest.mark.parametrize("heading", ["Depends on", "Prerequisite(s)"])
def test_read_takes_rules_from_pairs_sheet(read_with_sheet, heading):
    rows = [("Project", heading, "Notes"), ("Alpha", "Beta", "shared site")]
    assert compute_best_benefit(read_with_sheet("Dependencies", rows, **OPTIONS)) == 115


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("Budget limits", [("Area", "Max cost"), ("roads", 70)]),
        ("Sheet2", [("Resource", "Limit"), ("cost", 90)]),
        ("Sheet2", [("Project", "Depends on"), ("Alpha", "Beta")]),
    ],
)
def test_read_raises_for_possible_constraint_sheet(read_with_sheet, name, rows):
    with pytest.raises(mp.InputError, match=f'--ignore "{name}"'):
        read_with_sheet(name, rows, **OPTIONS)
    assert len(read_with_sheet(name, rows, **OPTIONS, ignore=name).limits) == 1


def test_read_raises_for_budget_outside_table(read_content, read_with_sheet):
    with pytest.raises(mp.InputError, match=r'"Inputs", row 1 .* looks like a budget'):
        read_with_sheet("Inputs", [("Budget", 100)], maximize="benefit")
    text = "Budget,100\n\n" + format_projects("Notes", ",,,")
    with pytest.raises(mp.InputError, match="--skip-rows 1"):
        read_content(text, maximize="benefit")
    assert not read_content(text, maximize="benefit", skip_rows=1).limits
    assert read_content(text, **OPTIONS).limits[0].max == 100


def test_read_rejects_mixed_currency_column(read_content):
    with pytest.raises(mp.InputError, match='row 4, column "Currency": the cost is in JPY'):
        read_content(format_projects("Currency", "USD,$,JPY,usd"), **OPTIONS)
    assert len(read_content(format_projects("Currency", "USD,$,,usd"), **OPTIONS).ids) == 4


def test_read_treats_option_rows_as_alternatives_without_periods(read_content, tmp_path):
    assert compute_best_benefit(read_content(ALTERNATIVES, **OPTIONS)) == 90
    assert compute_best_benefit(read_content(ALTERNATIVES, **OPTIONS, role="option=data")) == 140
    mp.write(read_content(ALTERNATIVES, **OPTIONS, option_column="option"), tmp_path / "plan.xlsx")
    assert compute_best_benefit(mp.read(tmp_path / "plan.xlsx")) == 90


def test_typed_changes_limit_covers_whole_plan(read_content):
    text = format_projects("today", "x,,,")
    with pytest.raises(mp.InputError, match="whole plan"):
        read_content(text, **OPTIONS, current="today", limit="changes<=1 where name=Beta")


def test_read_raises_for_unknown_start_column(read_content):
    options = {"maximize": "benefit", "periods": "2027-2028", "limit": "cost<=90 per year"}
    cells = "2027,2028,2028,2027"
    with pytest.raises(mp.InputError, match='"Year" may schedule the projects'):
        read_content(format_projects("Year", cells), **options)
    assert compute_best_benefit(read_content(format_projects("Start", cells), **options)) == 226
    instance = read_content(format_projects("Year", cells), **options, ignore="Year", slip=0)
    assert compute_best_benefit(instance) == 115


def test_read_applies_yearly_budget_sheet_or_raises(read_with_sheet):
    rows = [("Fund", 2027, 2028), ("Capital", 100, 0)]
    with pytest.raises(mp.InputError, match='"Budget" looks like yearly budgets'):
        read_with_sheet("Budget", rows, maximize="benefit")
    instance = read_with_sheet("Budget", rows, maximize="benefit", periods="2027-2028")
    assert compute_best_benefit(instance) == 145


@pytest.mark.parametrize(
    "limit",
    ["at least 60% of spend in equity areas", "share of cost>=60% where equity='Yes'"],
)
def test_share_limit_accepts_flag_column(read_content, limit):
    text = format_projects("Equity", "yes,no,Yes,no")
    assert compute_best_benefit(read_content(text, maximize="benefit", limit=limit)) == 205
