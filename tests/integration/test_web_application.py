"""`moportfolio serve` in a browser, with the numbers on screen checked against enumeration."""

import json
import re
from contextlib import contextmanager

import openpyxl
import pytest

import moportfolio as mp
from tests.support.browser import (
    launch_browser,
    open_page,
    parse_amount,
    read_front,
    read_project_ids,
    read_rows,
    read_totals,
    start_server,
)
from tests.support.plan_oracle import PlanOracle

MARKUP_NAME = "<img src=x onerror=alert(1)></script><b>Hall</b>"
COLUMNS = ("id", "name", "cost", "benefit", "risk", "jobs")
ROWS = [
    ("bridge", "New bridge", 60, 41, 9, 4),
    ("school", "School", 35, 52, 5, 9),
    ("park", "Park", 12, 18, 2, 1),
    ("hall", MARKUP_NAME, 25, 30, 4, 7),
    ("clinic", "Clinic", 28, 44, 7, 3),
]
DOCUMENT = {
    "name": "Town plan",
    "projects": [dict(zip(COLUMNS, row, strict=True)) for row in ROWS],
    "objectives": {"benefit": "max", "risk": "min"},
    "budget": 100,
}
MULTI_YEAR_DOCUMENT = {
    "periods": [2027, 2028],
    "projects": [project | {"starts": [2027, 2028]} for project in DOCUMENT["projects"][:4]],
    "objectives": DOCUMENT["objectives"],
    "limits": [{"name": "capital", "column": "cost", "per_period": True, "max": [75, 40]}],
}
INCLUDE_BRIDGE, EXCLUDE_SCHOOL = {"include": ["bridge"]}, {"exclude": ["school"]}


@pytest.fixture(scope="module")
def input_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "plan.json"
    path.write_text(json.dumps(DOCUMENT))
    return path


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as launched:
        yield launched


@pytest.fixture(scope="module")
def url(data_directory, input_path):
    with start_server(data_directory, input_path, "--threads=1", "--time-limit=120") as address:
        yield address


@contextmanager
def open_application(browser, url):
    with open_page(browser, url.partition("?")[0]) as page:
        page.goto(url)
        wait_for_solve(page)
        yield page


@pytest.fixture
def page(browser, url, input_path):
    """A new tab on the input file, which no test may modify."""
    modification_time = input_path.stat().st_mtime_ns
    with open_application(browser, url) as opened:
        yield opened
    assert list(input_path.parent.iterdir()) == [input_path]
    assert input_path.stat().st_mtime_ns == modification_time
    assert input_path.read_text() == json.dumps(DOCUMENT)


def wait_for_solve(page):
    page.wait_for_selector("body[data-screen=session][data-solve=idle]")
    assert page.text_content("#error") == ""


def wait_for_preview(page):
    page.wait_for_selector(".setup-form[aria-busy=false]")


def enter_text(page, selector, text):
    page.fill(selector, str(text))
    page.press(selector, "Enter")


def force_project(page, project_id, decision):
    page.fill("#force-search", project_id)
    page.click(f"#force-0-{decision}")
    wait_for_solve(page)


def save_what_if(page, name):
    enter_text(page, "#what-if-name", name)
    page.locator("#saved").get_by_text(name, exact=True).wait_for()


def upload_file(page, name, text):
    page.click(".brand")
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": text.encode()})
    wait_for_preview(page)


def read_edits(page):
    return page.locator("#edits .item-name").all_text_contents()


def compute_front(document=DOCUMENT, **changes):
    return sorted(PlanOracle(document | changes).compute_front())


def assert_front_matches(page, document=DOCUMENT, **changes):
    """Assert that the page shows the proven front of `document` with `changes` applied."""
    oracle, points = PlanOracle(document | changes), []
    assert page.get_attribute("#status", "class") == "complete"
    for totals, ids in read_front(page):
        senses = oracle.data["objectives"].items()
        points.append(tuple(totals[name] * (1 if sense == "max" else -1) for name, sense in senses))
        if "periods" not in document:
            plan = dict.fromkeys(ids, (None, None))
            assert oracle.is_feasible(plan) and oracle.compute_gains(plan) == points[-1]
    assert sorted(points) == sorted(oracle.compute_front())


def assert_solve_matches(page, document=DOCUMENT, **changes):
    wait_for_solve(page)
    assert_front_matches(page, document, **changes)


def test_forced_projects_change_front_and_can_be_undone(page):
    assert_solve_matches(page)
    force_project(page, "bridge", "include")
    assert_solve_matches(page, rules=[INCLUDE_BRIDGE])
    best, original_best = compute_front(rules=[INCLUDE_BRIDGE])[-1][0], compute_front()[-1][0]
    assert page.text_content("#best-totals dd") == f"{best} {best - original_best} (worse)"
    assert "bridge" in read_project_ids(page, "#what-if-added")

    page.focus("#force-search")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("school")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert_solve_matches(page, rules=[INCLUDE_BRIDGE, EXCLUDE_SCHOOL])
    assert read_edits(page) == ["New bridge: forced in", "School: forced out"]

    page.keyboard.press("Control+z")
    assert_solve_matches(page, rules=[INCLUDE_BRIDGE])
    page.click("#redo")
    wait_for_solve(page)
    page.click("#edits .remove")
    assert_solve_matches(page, rules=[EXCLUDE_SCHOOL])


def test_limits_move_and_rejected_limit_can_be_corrected(page):
    page.click("#limit-0-down")
    assert_solve_matches(page, budget=90)
    enter_text(page, "#bound-0-0", "72.5")
    assert_solve_matches(page, budget=72.5)
    assert read_edits(page) == ["The budget: at most 72.5, not 100"]

    enter_text(page, "#new-limit", "jbos >= 10")
    assert "jbos" in page.text_content("#toast")
    wait_for_solve(page)
    assert page.input_value("#new-limit") == "jbos >= 10"
    enter_text(page, "#new-limit", "jobs >= 10")
    assert_solve_matches(page, budget=72.5, limits=[{"column": "jobs", "min": 10}])
    assert page.input_value("#new-limit") == "" and page.locator("#toast").count() == 0


def test_sidebar_adds_removes_and_reverses_objectives(page):
    page.select_option("#add-objective", label="jobs")
    assert_solve_matches(page, objectives={"benefit": "max", "risk": "min", "jobs": "max"})
    page.get_by_label("Remove the objective risk").click()
    wait_for_solve(page)
    page.press("#objective-1-min", "Space")
    assert_solve_matches(page, objectives={"benefit": "max", "jobs": "min"})


def test_sidebar_pins_start_and_scales_yearly_budgets(page):
    upload_file(page, "years.json", json.dumps(MULTI_YEAR_DOCUMENT))
    page.click("#confirm-options")
    assert_solve_matches(page, MULTI_YEAR_DOCUMENT)
    page.click('#project-table [data-project="park"]')
    page.select_option("#pin-start", label="2028")
    page.click("#dialog-include")
    projects = [
        project | {"starts": [2028]} if project["id"] == "park" else project
        for project in MULTI_YEAR_DOCUMENT["projects"]
    ]
    pinned = MULTI_YEAR_DOCUMENT | {"projects": projects, "rules": [{"include": ["park"]}]}
    assert_solve_matches(page, pinned)
    assert page.text_content('#selected-projects [data-project="park"] + small') == "2028"

    page.click("#limit-0-down")
    assert_solve_matches(page, pinned, limits=[pinned["limits"][0] | {"max": [67.5, 36]}])
    assert read_edits(page) == [
        "Park: forced in, starting in 2028",
        "Capital: 10% lower in every period",
    ]
    assert [cells[1] for cells in read_rows(page, "#budget-0")] == ["67.5", "36.0"]


def test_explanation_states_forcing_cost(page):
    page.press('#project-table [data-project="bridge"]', "Enter")
    page.wait_for_selector("#explanation h3")
    text = page.inner_text("#explanation")
    front, forced_front = compute_front(), compute_front(rules=[INCLUDE_BRIDGE])
    assert "New bridge (bridge) is in no best portfolio." in text
    nonempty_points = set(front) - {(0, 0)}
    kept_count = len(nonempty_points & set(forced_front))
    assert f"within reach: {kept_count} of {len(nonempty_points)}." in text
    assert int(re.search(r"falls by (\d+)", text)[1]) == front[-1][0] - forced_front[-1][0]
    page.keyboard.press("Escape")
    page.wait_for_selector("#project-dialog", state="detached")


def test_remedy_moves_limit_of_infeasible_what_if(page):
    force_project(page, "bridge", "include")
    enter_text(page, "#bound-0-0", 50)
    wait_for_solve(page)
    assert compute_front(budget=50, rules=[INCLUDE_BRIDGE]) == []
    assert page.get_attribute("#status", "class") == "infeasible"
    conflict = page.text_content("#obstacles ul")
    assert "the budget" in conflict and "bridge" in conflict

    page.get_by_label("Apply: raise the budget by 10, to 60").click()
    assert_solve_matches(page, budget=60, rules=[INCLUDE_BRIDGE])


def test_remedy_drops_rule_or_forced_choice(page):
    rule = {"name": "one site", "at_most_one": ["bridge", "school"]}
    upload_file(page, "rules.json", json.dumps(DOCUMENT | {"rules": [rule]}))
    page.click("#confirm-options")
    wait_for_solve(page)
    force_project(page, "bridge", "include")
    force_project(page, "school", "include")
    page.get_by_label("Apply: drop the rule (one site)").press("Enter")
    assert_solve_matches(page, rules=[{"include": ["bridge", "school"]}])
    page.click("#undo")
    wait_for_solve(page)
    page.get_by_label(re.compile("Apply: drop the choice .*school")).click()
    assert_solve_matches(page, rules=[rule, INCLUDE_BRIDGE])


def test_what_ifs_compare_and_persist_across_reload_and_restart(
    page, browser, data_directory, input_path
):
    force_project(page, "bridge", "include")
    save_what_if(page, "Bridge first")
    page.click("#reset")
    wait_for_solve(page)
    enter_text(page, "#bound-0-0", 70)
    wait_for_solve(page)
    save_what_if(page, "Lean year")
    fronts = {
        "The original": compute_front(),
        "Bridge first": compute_front(rules=[INCLUDE_BRIDGE]),
        "Lean year": compute_front(budget=70),
    }

    page.reload()
    page.wait_for_selector("#what-changed")
    assert_solve_matches(page, budget=70)
    page.select_option("#reference", label="Bridge first")
    page.locator("#trade-offs .legend").get_by_text("Bridge first").wait_for()
    best = fronts["Lean year"][-1][0]
    difference = best - fronts["Bridge first"][-1][0]
    assert page.text_content("#best-totals dd").startswith(f"{best} {int(difference):+} ")
    page.click("#undo")
    assert_solve_matches(page)

    with (
        start_server(data_directory, input_path, "--threads=1", "--time-limit=120") as new_url,
        open_application(browser, new_url) as new_page,
    ):
        new_page.locator("#saved").get_by_text("Bridge first").click()
        assert_solve_matches(new_page, rules=[INCLUDE_BRIDGE])
        new_page.click("#compare-all")
        new_page.locator("#what-if-table").get_by_text("Lean year").wait_for()
        rows = {name: cells for name, *cells in read_rows(new_page, "#what-if-table")}
        for name, front in fronts.items():
            status, point_count, benefit, _ = rows[name]
            assert (status, int(point_count)) == ("Proven", len(front))
            assert int(re.match(r"\d+", benefit)[0]) == front[-1][0]


def test_exports_include_what_if(page, browser, tmp_path):
    force_project(page, "bridge", "include")
    page.click("#card-B")
    selected_totals, expected_front = read_totals(page), compute_front(rules=[INCLUDE_BRIDGE])
    for name in ("report.html", "report.xlsx", "instance.xlsx", "instance.json"):
        page.click("#export")
        with page.expect_download() as download:
            page.click(f'[data-format="{name}"]')
        assert download.value.suggested_filename.endswith(f"-{name}")
        download.value.save_as(tmp_path / name)

    for name in ("instance.xlsx", "instance.json"):
        assert compute_front(mp.read(tmp_path / name).to_dict()) == expected_front
    header, *rows = openpyxl.load_workbook(tmp_path / "report.xlsx")["Portfolios"].values
    points = [(row[header.index("benefit")], -row[header.index("risk")]) for row in rows]
    assert sorted(points) == expected_front
    report_url = (tmp_path / "report.html").as_uri()
    with open_page(browser, report_url) as report:
        report.goto(report_url)
        report.wait_for_selector("body[data-ready]")
        assert read_totals(report) == selected_totals
        assert "What-if: New bridge: forced in." in report.text_content("#record")
        assert_front_matches(report, rules=[INCLUDE_BRIDGE])


def test_setup_resolves_ambiguous_cells(page):
    lines = ["id;cost;benefit;risk", "dam;1,234;45;4", "road;340;tbc;3", "pool;85;31;6"]
    upload_file(page, "projects.csv", "\n".join([*lines, "Total;;;"]))
    assert [cells[1] for cells in read_rows(page, "#preview-rows tbody")] == ["dam", "road", "pool"]
    assert read_rows(page, "#preview-rows thead")[0][:2] == ["Role", "id"]
    assert read_rows(page, "#preview-skipped")[0][0] == "5"
    for column in ("benefit", "risk"):
        page.select_option("#add-objective", label=column)
        wait_for_preview(page)
    page.click("#objective-1-min")
    wait_for_preview(page)
    assert page.text_content("#cell-editor label") == "Row 3, benefit"
    enter_text(page, "#cell-0", 72)
    wait_for_preview(page)
    enter_text(page, "#option-budget", 1400)
    wait_for_preview(page)
    assert page.locator("#confirm-options").count() == 0
    page.get_by_role("button", name="It is 1234").click()
    page.click("#confirm-options")
    rows = [("dam", 1234, 45, 4), ("road", 340, 72, 3), ("pool", 85, 31, 6)]
    projects = [dict(zip(lines[0].split(";"), row, strict=True)) for row in rows]
    assert_solve_matches(page, projects=projects, budget=1400)


def test_setup_offers_duplicate_ids_as_options(page):
    upload_file(page, "options.csv", "id,option,cost,benefit\na,full,9,7\na,half,4,5\nb,full,5,3")
    page.select_option("#add-objective", label="benefit")
    wait_for_preview(page)
    assert read_rows(page, "#preview-rows thead")[0][2] == "option"
    page.click("#confirm-options")
    wait_for_solve(page)
    assert read_totals(page)["benefit"] == 7 + 3


def test_tabs_keep_separate_what_ifs(page, url):
    other = page.context.new_page()
    other.goto(url)
    wait_for_solve(other)
    force_project(page, "bridge", "include")
    force_project(other, "school", "exclude")
    save_what_if(page, "First tab")
    enter_text(other, "#what-if-name", "First tab")
    assert "exists" in other.text_content("#toast")
    save_what_if(other, "Second tab")
    assert_solve_matches(other, rules=[EXCLUDE_SCHOOL])
    page.reload()
    page.wait_for_selector("#what-changed")
    assert_solve_matches(page, rules=[INCLUDE_BRIDGE])
    other.locator("#saved").get_by_text("First tab").click()
    assert_solve_matches(other, rules=[INCLUDE_BRIDGE])


def test_markup_in_names_stays_text(page):
    force_project(page, "hall", "include")
    save_what_if(page, MARKUP_NAME)
    page.click("#force-results .link")
    page.wait_for_selector("#explanation h3")
    assert read_edits(page) == [f"{MARKUP_NAME}: forced in"]
    assert page.text_content("#project-dialog-title") == MARKUP_NAME
    assert MARKUP_NAME in page.text_content("#explanation h3")
    assert page.locator('img, b:text-is("Hall")').count() == 0


@pytest.mark.parametrize("kind", ["basic", "multi-year", "uncertain", "manufacturer"])
def test_examples_open_and_fit_phone_viewport(page, kind):
    page.set_viewport_size({"width": 390, "height": 800})
    page.click(".brand")
    page.click(f"#example-{kind}")
    wait_for_solve(page)
    page.click("#toggle-sidebar")
    page.click("#limit-0-up")
    wait_for_solve(page)
    assert page.get_attribute("#status", "class") == "complete"
    assert parse_amount(page.text_content("#best-totals b")) > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_long_solve_shows_progress_and_keeps_result_on_stop(page, tmp_path):
    mp.write(mp.generate(300, seed=1, family="multi-year"), tmp_path / "large.json")
    upload_file(page, "large.json", (tmp_path / "large.json").read_text())
    page.click("#confirm-options")
    page.wait_for_selector("body[data-solve=running] #front")
    page.click("#stop")
    wait_for_solve(page)
    assert page.get_attribute("#status", "class") == "partial"
    assert page.is_visible("#search-longer") and page.locator("#front .points circle").count() > 0
