"""What-ifs in a browser, with the numbers on screen checked against enumeration."""

import json
import re

import openpyxl
import pytest

import moportfolio as mp
from tests.support.application import (
    DOCUMENT,
    MARKUP_NAME,
    PAUSE_MILLISECONDS,
    assert_solve_matches,
    click_slowly,
    compute_front,
    download_export,
    enter_text,
    find_trade_offs,
    force_project,
    open_application,
    open_screen,
    read_edits,
    save_what_if,
    type_text,
    upload_file,
    wait_for_solve,
    wait_until_idle,
)
from tests.support.browser import (
    launch_browser,
    open_page,
    parse_amount,
    read_project_ids,
    read_rows,
    read_totals,
    start_server,
    wait_for_element,
)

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


@pytest.fixture
def page(browser, url, input_path, data_directory):
    """A new tab on the input file, which no test may modify, without earlier what-ifs."""
    for pattern in ("draft.json", "what-if-*.json"):
        for path in data_directory.rglob(pattern):
            path.unlink()
    modification_time = input_path.stat().st_mtime_ns
    with open_application(browser, url) as opened:
        yield opened
    assert list(input_path.parent.iterdir()) == [input_path]
    assert input_path.stat().st_mtime_ns == modification_time
    assert input_path.read_text() == json.dumps(DOCUMENT)


def select_option_text(page, selector, text):
    label = page.locator(f"{selector} option", has_text=text).text_content()
    page.select_option(selector, label=label)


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
    wait_until_idle(page)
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

    enter_text(page, "#bound-0-1", 10)
    assert page.get_attribute("#status", "class") == "infeasible"
    assert (
        "2028"
        in page.locator("#obstacles li", has_text=re.compile("park", re.I)).first.inner_text()
    )
    page.get_by_label(re.compile("Apply: drop .*park", re.I)).click()
    assert_solve_matches(
        page, MULTI_YEAR_DOCUMENT, limits=[pinned["limits"][0] | {"max": [67.5, 10]}]
    )


def test_explanation_states_forcing_cost(page):
    page.press('#project-table [data-project="bridge"]', "Enter")
    wait_for_element(page, "#explanation h3")
    assert page.inner_text("#project-dialog").count("best portfolio") == 1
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
    find_trade_offs(page)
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
    wait_for_element(page, "#best-totals")
    assert_solve_matches(page, budget=70)
    # In the same task as the choice, so before the other what-if can have loaded.
    script = """select => {
        select.selectedIndex = [...select.options].findIndex(({text}) => text === "Bridge first");
        select.dispatchEvent(new Event("change"));
        return document.querySelector("#what-changed > :last-child").textContent;
    }"""
    assert page.eval_on_selector("#reference", script) == "Solving “Bridge first”…"
    page.locator("#trade-offs .legend").get_by_text("Bridge first").wait_for()
    best = fronts["Lean year"][-1][0]
    difference = best - fronts["Bridge first"][-1][0]
    assert page.text_content("#best-totals dd").startswith(f"{best} {int(difference):+} ")
    page.click("#undo")
    assert_solve_matches(page)
    force_project(page, "school", "exclude")

    with (
        start_server(data_directory, input_path, "--threads=1", "--time-limit=120") as new_url,
        open_application(browser, new_url) as new_page,
    ):
        assert_solve_matches(new_page, rules=[EXCLUDE_SCHOOL])
        new_page.locator("#saved").get_by_text("Bridge first").click()
        assert_solve_matches(new_page, rules=[INCLUDE_BRIDGE])
        new_page.click("#compare-all")
        new_page.locator("#what-if-table").get_by_text("Lean year").wait_for()
        rows = {name: cells for name, *cells in read_rows(new_page, "#what-if-table")}
        for name, front in fronts.items():
            status, point_count, benefit, _ = rows[name]
            assert (status, int(point_count)) == ("Proven", len(front))
            assert int(re.match(r"\d+", benefit)[0]) == front[-1][0]


def assert_reports_show_pick(page, browser, directory, workbook_heading, threshold_phrase):
    """Export both reports, and return the workbook."""
    totals, threshold = read_totals(page), page.input_value("#threshold-1")
    report_url = download_export(page, "report.html", directory).as_uri()
    with open_page(browser, report_url) as report:
        report.goto(report_url)
        wait_for_element(report, "body[data-ready]")
        assert read_totals(report) == totals
        assert report.input_value("#threshold-1") == threshold
    path = download_export(page, "report.xlsx", directory)
    workbook = openpyxl.load_workbook(path, read_only=True)
    texts = " ".join(str(row[0]) for row in workbook["Board"].values if row)
    assert re.search(workbook_heading, texts) and threshold_phrase in texts
    return workbook


def test_exports_include_what_if_and_better_plan(page, browser, tmp_path):
    current = {"bridge": {}, "park": {}}
    upload_file(page, "today.json", json.dumps(DOCUMENT | {"current": current}))
    find_trade_offs(page)
    force_project(page, "hall", "exclude")
    enter_text(page, "#threshold-1", 17)
    select_option_text(page, "#board-row", "Better")
    workbook = assert_reports_show_pick(page, browser, tmp_path, "The plan: Better", "at most 17")
    expected_front = compute_front(rules=[{"exclude": ["hall"]}])
    header, *rows = workbook["Portfolios"].values
    points = [(row[header.index("benefit")], -row[header.index("risk")]) for row in rows]
    assert sorted(points) == expected_front
    assert "forced out" in (tmp_path / "report.html").read_text()
    for name in ("instance.xlsx", "instance.json"):
        instance = mp.read(download_export(page, name, tmp_path))
        assert compute_front(instance.to_dict()) == expected_front


def test_exports_keep_pick_of_sampled_front(page, browser, tmp_path):
    # Each of the 16,384 subsets is a best trade-off.
    projects = [{"id": f"p{index}", "profit": 2**index, "risk": 2**index} for index in range(14)]
    upload_file(page, "sampled.json", json.dumps({"projects": projects}))
    find_trade_offs(page)
    enter_text(page, "#threshold-1", 3000)
    page.press("#front", "End")
    number = re.search(r"no\. [\d,]+", page.text_content("#selected-title"))[0]
    assert 2990 < read_totals(page)["risk"] <= 3000
    assert_reports_show_pick(page, browser, tmp_path, rf"The plan: . \({number}\)", "at most 3,000")
    path = download_export(page, "portfolios.csv", tmp_path)
    assert len(path.read_text().splitlines()) == 1 + 2**14


def test_yearly_bounds_take_numbers_typed_with_tab_and_pauses(page):
    page.click(".brand")
    page.click("#example-multi-year")
    wait_for_solve(page)
    page.focus("#bound-0-0")
    page.keyboard.press("ControlOrMeta+a")
    for text in ("500", "400", "410"):
        page.keyboard.type(text, delay=60)
        page.keyboard.press("Tab")
        page.wait_for_timeout(PAUSE_MILLISECONDS)
    wait_for_solve(page)
    assert [cells[1] for cells in read_rows(page, "#budget-0")][:3] == ["500", "400", "410"]


def test_click_after_typing_applies_both(page):
    page.fill("#force-search", "bridge")
    type_text(page, "#bound-0-0", 90)
    click_slowly(page, "#force-0-include")
    assert_solve_matches(page, budget=90, rules=[INCLUDE_BRIDGE])

    page.fill("#what-if-name", "Typed")
    type_text(page, "#new-limit", "jobs >= 5")
    click_slowly(page, "#save")
    wait_for_element(page, "#saved [aria-current]")
    assert read_edits(page)[-1] == "New limit: jobs >= 5"

    type_text(page, "#bound-0-0", 80)
    click_slowly(page, "#export")
    with page.expect_download() as download:
        page.click('[data-format="instance.json"]')
    assert json.loads(download.value.path().read_text())["budget"] == 80


def test_typed_numbers_step_and_shares_show_in_percent(page):
    for typed, expected in [("1 000", "990"), ("900,5", "890.5"), ("1.2k", "1,190")]:
        type_text(page, "#bound-0-0", typed)
        click_slowly(page, "#limit-0-down")
        wait_for_solve(page)
        assert page.input_value("#bound-0-0") == expected
    enter_text(page, "#bound-0-0", "12 apples")
    assert "is not a number" in page.text_content("#toast")
    assert page.input_value("#bound-0-0") == "1,190"

    enter_text(page, "#new-limit", "share of cost <= 50% where id=school")
    enter_text(page, "#bound-1-0", 30)
    assert page.input_value("#bound-1-0") == "30%"
    share = {"column": "cost", "measure": "share", "where": {"id": "school"}, "max": 0.3}
    assert_solve_matches(page, budget=1190, limits=[share])
    enter_text(page, "#threshold-0", "120M")
    assert page.input_value("#threshold-0") == "120,000,000"


def test_moved_limit_outlasts_removal_of_earlier_limit(page):
    enter_text(page, "#new-limit", "jobs >= 3")
    enter_text(page, "#new-limit", "jobs >= 5")
    enter_text(page, "#bound-2-0", 12)
    page.get_by_label("Take back: New limit: jobs >= 3").click()
    assert_solve_matches(page, limits=[{"column": "jobs", "min": 12}])


def test_compare_all_reports_unreadable_what_if_and_keeps_export(page, data_directory):
    force_project(page, "bridge", "include")
    save_what_if(page, "Bridge")
    (path,) = data_directory.rglob("what-if-*.json")
    entry = json.loads(path.read_text())
    for index, limit in enumerate(["gone <= 1", *(f"jobs <= {count}" for count in range(40))]):
        other = entry | {"name": limit, "what_if": entry["what_if"] | {"limits": [limit]}}
        path.with_name(f"what-if-{index}.json").write_text(json.dumps(other))
    page.reload()
    wait_for_solve(page)
    page.click("#compare-all")
    page.locator("#what-if-table tbody tr").nth(42).wait_for()
    rows = {name: cells for name, *cells in read_rows(page, "#what-if-table")}
    assert '"gone"' in rows["gone <= 1"][0] and rows["jobs <= 39"][0] == "Proven"
    page.keyboard.press("Escape")
    page.click("#export")
    with page.expect_download() as download:
        page.click('[data-format="report.html"]')
    assert "New bridge: forced in" in download.value.path().read_text()


def test_priority_list_and_group_totals_follow_what_if(page):
    projects = [
        project | {"ward": "ab"[index % 2]} for index, project in enumerate(DOCUMENT["projects"])
    ]
    upload_file(page, "wards.json", json.dumps(DOCUMENT | {"projects": projects}))
    find_trade_offs(page)
    force_project(page, "clinic", "exclude")
    page.select_option("#group-by", label="ward")
    wait_for_solve(page)
    page.press("#front", "Home")
    assert [cells[0] for cells in read_rows(page, "#board")][-2:] == ["a", "b"]
    page.select_option("#rank-by", label="Strictly by benefit")
    page.click("#rank")
    wait_for_element(page, "#priority-list [data-project]")
    assert read_project_ids(page, "#priority-list")[:3] == ["school", "clinic", "bridge"]
    assert [cells[-1] for cells in read_rows(page, "#priority-order")][:3] == ["yes", "no", "yes"]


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
    wait_for_element(page, "#what-changed")
    assert_solve_matches(page, rules=[INCLUDE_BRIDGE])
    other.locator("#saved").get_by_text("First tab").click()
    assert_solve_matches(other, rules=[INCLUDE_BRIDGE])


def test_markup_in_names_stays_text(page):
    force_project(page, "hall", "include")
    save_what_if(page, MARKUP_NAME)
    page.click("#force-results .link")
    wait_for_element(page, "#explanation h3")
    assert read_edits(page) == [f"{MARKUP_NAME}: forced in"]
    assert page.text_content("#project-dialog-title") == MARKUP_NAME
    assert MARKUP_NAME in page.text_content("#explanation h3")
    assert page.locator('img, b:text-is("Hall")').count() == 0


@pytest.mark.parametrize("kind", ["basic", "multi-year", "uncertain", "assets", "manufacturer"])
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
    for screen in ("results", "setup", "projects"):
        open_screen(page, screen)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert not re.search(r"--[a-z]", page.inner_text("body"))


def test_long_solve_shows_progress_and_keeps_result_on_stop(page, tmp_path):
    mp.write(mp.generate(300, seed=1, family="multi-year"), tmp_path / "large.json")
    upload_file(page, "large.json", (tmp_path / "large.json").read_text())
    page.click("#confirm-options")
    wait_for_element(page, "body[data-solve=running] #front")
    page.click("#stop")
    wait_for_solve(page)
    assert page.get_attribute("#status", "class") == "partial"
    assert page.is_visible("#search-longer") and page.locator("#front .points circle").count() > 0
