"""A workspace's document in a browser: setup, edits, a newer file and adopted plans."""

import json
import re
from decimal import Decimal

import openpyxl
import pytest

import moportfolio as mp
from tests.support.application import (
    COLUMNS,
    DOCUMENT,
    PAUSE_MILLISECONDS,
    ROWS,
    assert_solve_matches,
    choose_file,
    click_slowly,
    compute_front,
    download_export,
    enter_text,
    fill_builder,
    find_trade_offs,
    force_project,
    format_csv,
    get_cell,
    open_application,
    open_screen,
    read_edits,
    save_what_if,
    select_label,
    type_cells,
    type_text,
    upload_file,
    wait_for_solve,
    wait_until_idle,
)
from tests.support.browser import (
    launch_browser,
    read_project_ids,
    read_rows,
    read_totals,
    start_server,
    wait_for_element,
)

_PASTE = """(input, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    input.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as launched:
        yield launched


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("data"), "--threads=1", "--time-limit=120") as url:
        yield url


@pytest.fixture(scope="module")
def shared_page(browser, url):
    with open_application(browser, url) as opened:
        yield opened


@pytest.fixture
def page(shared_page):
    """The start screen. Each test uploads a file of its own, so they can share a tab."""
    shared_page.evaluate("location.hash = 'start'")
    wait_for_element(shared_page, "body[data-screen=start] #drop-zone")
    return shared_page


def set_up_town(page, name, rows=ROWS):
    upload_file(page, name, format_csv(rows))
    for column in ("benefit", "risk"):
        select_label(page, "#add-objective", column)
    type_text(page, "#option-budget", 100)


def build_projects(rows):
    return [dict(zip(COLUMNS, row, strict=True)) for row in rows]


def read_column(page, index):
    return page.eval_on_selector_all(f'[data-column="{index}"]', "cells => cells.map(x => x.value)")


def test_table_edits_adds_removes_and_pastes(page, tmp_path):
    set_up_town(page, "edited.csv", [*ROWS, ("", "", 160, 185, 27, 24)])
    open_screen(page, "projects")
    type_text(page, get_cell("cost", 2), 20)
    page.keyboard.press("Enter")
    page.wait_for_timeout(PAUSE_MILLISECONDS)
    type_cells(page, 40, 50)
    click_slowly(page, '[aria-label="Use row 4"]')
    click_slowly(page, "#add-row")
    type_cells(page, "pool", "Pool", 15, 22, 1, 2)
    page.eval_on_selector(get_cell("id", 2), _PASTE, "id\trisk\r\nclinic\t3\r\nhall\t8\r\n")
    wait_until_idle(page)
    assert read_edits(page, "#row-edits") == [
        "bridge, cost: 60 → 20",
        "school, cost: 35 → 40",
        "school, benefit: 52 → 50",
        "park: removed",
        "pool: added",
        "clinic, risk: 7 → 3",
        "hall, risk: 4 → 8",
    ]
    assert page.text_content("#row-counts") == "7 rows: 5 used, 2 left out."
    page.get_by_label("Take back: hall, risk: 4 → 8").click()
    page.click("#undo")
    page.click("#redo")
    page.reload()

    page.click("#sort-2")
    page.fill("#grid-search", "OOL")
    wait_until_idle(page)
    assert read_column(page, 0) == ["pool", "school"]
    find_trade_offs(page)
    projects = build_projects(
        [
            ("bridge", "New bridge", 20, 41, 9, 4),
            ("school", "School", 40, 50, 5, 9),
            ROWS[3],
            ("clinic", "Clinic", 28, 44, 3, 3),
            ("pool", "Pool", 15, 22, 1, 2),
        ]
    )
    assert_solve_matches(page, projects=projects)
    path = download_export(page, "instance.xlsx", tmp_path)
    assert mp.read(path).to_dict()["projects"] == projects
    assert "help" in openpyxl.load_workbook(path).sheetnames


def test_table_draws_only_rows_in_view(page):
    upload_file(
        page, "long.csv", format_csv((f"p{i}", "P", i % 9 + 1, 3, 1, 1) for i in range(2000))
    )
    open_screen(page, "projects")
    page.eval_on_selector("#grid", "grid => grid.scrollTo(0, grid.scrollHeight)")
    assert page.input_value(get_cell("id", 2001)) == "p1999"
    assert len(read_column(page, 0)) < 50


def test_newer_file_keeps_setup_edits_and_what_ifs(page):
    set_up_town(page, "versions.csv")
    open_screen(page, "projects")
    type_text(page, get_cell("benefit", 4), 25)
    find_trade_offs(page)
    force_project(page, "bridge", "include")
    save_what_if(page, "Bridge")
    open_screen(page, "setup")
    type_text(page, "#option-budget", 120)
    find_trade_offs(page)

    rows = [("pool", "Pool", 15, 22, 1, 2), ("bridge", "New bridge", 70, 41, 9, 4), *ROWS[1:4]]
    page.click(".brand")
    choose_file(page, "#file", "versions (2).csv", format_csv(rows))
    page.click("#replace-earlier")
    wait_for_solve(page)
    changes = page.locator("#file-changes li").all_text_contents()
    assert changes == ["bridge, cost: 60 → 70", "Removed: clinic", "Added: pool"]
    rows[3] = ("park", "Park", 12, 25, 2, 1)
    page.click("#reset")
    page.locator("#saved").get_by_text("Bridge").click()
    rules = [{"include": ["bridge"]}]
    assert_solve_matches(page, projects=build_projects(rows), budget=120, rules=rules)
    page.click("#compare-all")
    page.locator("#what-if-table").get_by_text("Bridge").wait_for()
    best = compute_front(projects=build_projects(rows), budget=120)[-1][0]
    assert read_rows(page, "#what-if-table")[0][3] == str(best)
    page.keyboard.press("Escape")
    page.click("#dismiss-changes")
    page.click(".brand")
    page.locator("#recent").wait_for()
    assert page.locator("#recent a", has_text="versions").all_text_contents() == [
        "versions (2).csv"
    ]


def test_setup_shows_roles_and_resolves_ambiguous_cells(page):
    lines = ["id;label;cost;benefit;risk", "dam;Dam;1,234;45;4", "road;Road;340;tbc;3"]
    lines += ["pool;Pool;85;n/a;6", "zoo;Zoo;10;tbc;1", "Total;;;;"]
    upload_file(page, "projects.csv", "\n".join(lines))
    assert read_rows(page, "#preview-skipped")[0][0] == "6"
    assert [cells[2] for cells in read_rows(page, "#column-roles")][-1] == "14"
    select_label(page, "#role-1", "Name")
    for column in ("benefit", "risk"):
        select_label(page, "#add-objective", column)
    assert not re.search(r"--[a-z]", page.inner_text("body"))
    page.focus("#cell-3-benefit")
    type_cells(page, 72)
    page.wait_for_timeout(PAUSE_MILLISECONDS)
    page.keyboard.type("31", delay=60)
    click_slowly(page, "#remedies .resolution")
    enter_text(page, "#option-budget", 1400)
    page.get_by_role("button", name="Read it as 1234").click()
    wait_until_idle(page)
    assert page.text_content("#row-counts") == "5 rows: 3 used, 2 left out."
    find_trade_offs(page)
    rows = [
        ("dam", "Dam", 1234, 45, 4, 0),
        ("road", "Road", 340, 72, 3, 0),
        ("pool", "Pool", 85, 31, 6, 0),
    ]
    assert_solve_matches(page, projects=build_projects(rows), budget=1400)
    assert page.text_content('#project-table [data-project="dam"]') == "Dam"


def test_setup_reads_duplicate_ids_as_options(page):
    upload_file(page, "options.csv", "id,option,cost,benefit\na,full,9,7\na,half,4,5\nb,full,5,3")
    select_label(page, "#add-objective", "benefit")
    open_screen(page, "projects")
    type_text(page, get_cell("benefit", 3), 8)
    find_trade_offs(page)
    assert read_totals(page)["benefit"] == 8 + 3


def test_setup_controls_years_slip_formula_and_limit(page):
    lines = ["id,ward,2027,2028,All Years,benefit", "a,north,40,0,40,70"]
    lines += ["b,north,NULL,NULL,30,50", "c,south,0,20,20,45"]
    upload_file(page, "years.csv", "\n".join(lines))
    page.click(".suggestion")
    type_text(page, "#year-0", 45)
    page.keyboard.press("Tab")
    page.wait_for_timeout(PAUSE_MILLISECONDS)
    page.keyboard.type("50", delay=60)
    enter_text(page, "#option-slip", 1)
    page.click("#add-metric")
    page.fill("#field-name", "net")
    page.select_option("#term-column-0", label="benefit")
    page.click("#add-term")
    page.select_option("#term-column-1", label="cost")
    type_text(page, "#term-weight-1", -1)
    click_slowly(page, "#confirm-builder")
    for name in ("net", "changes"):
        select_label(page, "#add-objective", name)
    fill_builder(
        page, "#add-limit", operator="At least", amount=1, whereColumn="ward", whereValue="south"
    )
    find_trade_offs(page)
    document = {
        "periods": [2027, 2028],
        "projects": [
            {"id": "a", "cost": 40, "benefit": 70, "starts": [2027, 2028]},
            {"id": "b", "cost": 30, "benefit": 50, "starts": [2027, 2028]},
            {"id": "c", "cost": 20, "benefit": 45, "starts": [2028]},
        ],
        "metrics": {"net": {"sum": {"benefit": 1, "cost": -1}}},
        "objectives": {"net": "max", "changes": "min"},
        "limits": [{"column": "cost", "per_period": True, "max": [45, 50]}],
        "rules": [{"include": ["c"]}],
        "current": {"a": {"start": 2027}, "b": {"start": 2027}, "c": {"start": 2028}},
    }
    assert_solve_matches(page, document)


def test_setup_controls_funds_and_grouped_formula(page):
    rows = [("bridge", "roads", 100, 10), ("park", "leisure", 20, 1), ("pool", "leisure", 500, 2)]
    upload_file(page, "funds.csv", format_csv(rows, ("id", "area", "cost", "benefit")))
    select_label(page, "#add-objective", "benefit")
    fill_builder(
        page, "#add-fund", name="grant", amount=35, whereColumn="area", whereValue="roads", share=50
    )
    fill_builder(page, "#add-fund", name="bond", amount=85)
    fill_builder(page, "#add-metric", name="debt", kind="The amount drawn from a fund")
    fill_builder(
        page,
        "#add-metric",
        name="fair",
        kind="The lowest group or year",
        column="benefit",
        cells="area",
    )
    for name in ("debt", "fair"):
        select_label(page, "#add-objective", name)
    find_trade_offs(page)
    page.press("#front", "End")
    assert read_totals(page).items() >= {"benefit": 11, "debt": 85, "fair": 1}.items()
    enter_text(page, '[aria-label*="bond"][inputmode]', 70)
    wait_for_solve(page)
    page.press("#front", "End")
    assert read_totals(page).items() >= {"benefit": 10, "debt": 65}.items()


def test_setup_offers_tail_of_uncertain_column(page):
    columns = ("id", "cost", "profit low", "profit", "profit high")
    upload_file(page, "risky.csv", format_csv([("a", 5, 0, 10, 20), ("b", 5, 7, 8, 9)], columns))
    select_label(page, "#add-objective", "profit")
    page.check("#option-uncertain")
    enter_text(page, "#option-budget", 5)
    select_label(page, "#add-objective", "worst 10% of profit")
    find_trade_offs(page)
    for key, expected_id in (("Home", "a"), ("End", "b")):
        page.press("#front", key)
        assert read_project_ids(page, "#selected-projects") == [expected_id]


def adopt_portfolio(page, key, name):
    page.press("#front", key)
    ids = read_project_ids(page, "#selected-projects")
    click_slowly(page, "#adopt")
    page.fill("#plan-date", "2027-03-01")
    type_text(page, "#plan-name", name)
    click_slowly(page, "#confirm-adoption")
    wait_for_solve(page)
    return ids


def test_changes_count_from_adopted_plan_and_earlier_plans_compare(page):
    set_up_town(page, "adopted.csv")
    find_trade_offs(page)
    adopt_portfolio(page, "Home", "Nothing")
    ids = adopt_portfolio(page, "End", "Spring")
    enter_text(page, "#bound-0-0", 70)
    select_label(page, "#add-objective", "changes")
    objectives = DOCUMENT["objectives"] | {"changes": "min"}
    assert_solve_matches(page, budget=70, objectives=objectives, current={id_: {} for id_ in ids})

    page.click("#compare-plans")
    wait_for_element(page, "#plan-table")
    benefit = sum(row[3] for row in ROWS if row[0] in ids)
    assert [cells[1:5] for cells in read_rows(page, "#plan-table")] == [
        ["2027-03-01", "Fits", "0", "0"],
        ["2027-03-01", "Fits", str(len(ids)), str(benefit)],
    ]
    assert read_project_ids(page, "#plans-added") == ids


def test_unfinished_setup_survives_back_reload_and_new_tab(page, url):
    upload_file(page, "unfinished.csv", format_csv(ROWS))
    enter_text(page, "#option-budget", 77)
    open_screen(page, "projects")
    page.go_back()
    assert page.input_value("#option-budget") == "77"
    page.reload()
    assert page.input_value("#option-budget") == "77"
    other = page.context.new_page()
    other.goto(url)
    other.get_by_role("link", name="unfinished.csv").click()
    enter_text(other, "#option-max_projects", 2)
    select_label(page, "#add-objective", "benefit")
    assert [page.input_value(f"#option-{x}") for x in ("budget", "max_projects")] == ["77", "2"]
    other.close()


def test_start_screen_downloads_template_and_names_pdf(page, tmp_path):
    with page.expect_download() as download:
        page.click("#template-multi-year")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert len(mp.read(tmp_path / "multi-year-template.xlsx").periods) == 5
    upload_file(page, "plan.pdf", "%PDF-1.7\n")
    assert "PDF" in page.text_content("#outcome-message").removeprefix("plan.pdf")
    choose_file(page, "#replace-file", "plan.json", json.dumps(DOCUMENT))
    wait_for_element(page, "#setup-columns, #front")
    open_screen(page, "results")
    assert_solve_matches(page)


def test_model_file_speaks_of_variables_and_pins_value(page):
    lines = ["Maximize", "gain: 3 x + 2 y", "Subject To", "size: 2 x + y <= 6", "Bounds", "y <= 4"]
    upload_file(page, "model.lp", "\n".join([*lines, "General", "x y", "End"]))
    assert "2 variables" in page.text_content("#outcome-message")
    assert "project" not in page.inner_text("#screen").lower()
    find_trade_offs(page)
    assert read_totals(page)["gain"] == 3 * 1 + 2 * 4
    page.click('#board [data-project="y"]')
    type_text(page, "#pin-quantity", 2)
    click_slowly(page, "#dialog-include")
    wait_for_solve(page)
    assert read_totals(page)["gain"] == 3 * 2 + 2 * 2


def test_added_columns_make_stage_gate(page):
    upload_file(page, "gates.csv", "id,cost,profit\ntrial,10,0\nplant,100,300")
    fill_builder(page, "#add-metric", name="net")
    enter_text(page, "#metric-0", "net = profit - cost")
    select_label(page, "#add-objective", "net")
    open_screen(page, "projects")
    fill_builder(page, "#add-column", kind="Chance of success")
    type_cells(page, "30%")
    fill_builder(page, "#add-column", kind="A stage gate")
    page.keyboard.press("ArrowDown")
    type_cells(page, "trial")
    find_trade_offs(page)
    assert read_totals(page)["net"] == pytest.approx(0.3 * (300 - 100) - 10)
    open_screen(page, "projects")
    page.get_by_label("Take back: Column if succeeds: added").click()
    wait_until_idle(page)
    assert read_edits(page, "#row-edits") == [
        "Column probability: added",
        "trial, probability: empty → 30%",
    ]


def test_setup_controls_partial_funding_and_ratio_limit(page):
    upload_file(page, "awards.csv", "id,cost,value\na,60,90\nb,60,72")
    select_label(page, "#add-objective", "value")
    enter_text(page, "#option-budget", 100)
    type_text(page, "#option-partial", 50)
    find_trade_offs(page)
    assert read_totals(page)["value"] == Decimal("137.52")
    ratio = {"measure": "The ratio", "column": "value", "other": "cost"}
    fill_builder(page, "#add-limit", **ratio, operator="At least", amount=1.45)
    assert read_totals(page)["value"] == 90


def test_setup_controls_recurring_amount_and_limit_on_some_years(page):
    lines = ["id,cost,upkeep,value,start", "gym,5,30,8,2027", "pool,5,30,9,2028"]
    upload_file(page, "upkeep.csv", "\n".join(lines))
    enter_text(page, "#option-periods", "2027-2029")
    select_label(page, "#add-objective", "value")
    page.click("#timings summary")
    page.get_by_label("upkeep falls").select_option(label="every year from its start")
    fill_builder(page, "#add-limit", column="upkeep", amount=40, first="2029", isYearly=True)
    find_trade_offs(page)
    assert read_totals(page)["value"] == 9
    open_screen(page, "setup")
    page.click("#timings summary")
    page.get_by_label("for this many years").fill("2")
    find_trade_offs(page)
    assert read_totals(page)["value"] == 8 + 9


def test_setup_offers_to_count_repeated_objective_once(page):
    rows = [(f"p{i}", f"town {i // 2}", 1, 100 + 7 * (i // 2)) for i in range(8)]
    upload_file(page, "towns.csv", format_csv(rows, ("id", "town", "cost", "people")))
    select_label(page, "#add-objective", "people")
    enter_text(page, "#option-budget", 2)
    page.get_by_role("button", name="Count people once for each town").click()
    find_trade_offs(page)
    assert read_totals(page)["people reached"] == 121 + 114
