"""report.html in a browser, with the numbers on screen checked against enumeration."""

import csv
import random
import re
import subprocess
from dataclasses import replace
from decimal import Decimal
from xml.etree import ElementTree

import pytest

import moportfolio as mp
from moportfolio.core.status import Status
from moportfolio.formats.tabular.table import Skipped
from moportfolio.portfolio.schema.source import Source
from moportfolio.report import page as report_page
from tests.support.browser import (
    launch_browser,
    open_page,
    parse_amount,
    read_front,
    read_project_ids,
    read_rows,
    read_totals,
)
from tests.support.plan_oracle import PlanOracle

MARKUP_NAMES = ["=1+1", "</script>", "<b>bold</b>", "<img src=x onerror=alert(1)>", "{{7*7}} &amp;"]
VALUE = "<i>value</i>!A1"
TODAY = ["p1", "p2", "p3"]
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 800}
YEARS = list(range(2027, 2037))


def create_document(**changes):
    generator = random.Random(1)
    projects = [
        {
            "id": f"p{index}",
            "name": MARKUP_NAMES[index] if index < len(MARKUP_NAMES) else f"Project {index % 8}",
            "area": "xy"[index % 2],
            VALUE: Decimal(generator.randint(1000, 9000)) / 100,
            **{column: generator.randint(5, 40) for column in ("cost", "risk", "jobs")},
        }
        for index in range(10)
    ]
    projects[8]["name"] = projects[9]["name"] = "Road works"
    return {
        "name": "</title><b>Plan</b>",
        "projects": projects,
        "objectives": {VALUE: "max", "risk": "min"},
        "budget": 150,
        "limits": [{"name": "=cap", "column": "cost", "max": 70, "where": {"area": "x"}}],
        "links": [{"between": ["p1", "p2"], "cost": -1}],
        "rules": [{"project": "p4", "requires": ["p5"]}],
    } | changes


def solve_document(document, **options):
    source = Source("plan.xlsx", "ab" * 32, skipped=(Skipped(17, "total row", "=SUM(A1)"),))
    instance = replace(mp.Instance.from_dict(document), source=source)
    return mp.solve(instance, **{"threads": 1, "time_limit": 120} | options)


def create_plan(ids):
    return dict.fromkeys(ids, (None, None))


@pytest.fixture(scope="module")
def decision():
    return mp.decide(solve_document(create_document()), TODAY, time_limit=60)


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as launched:
        yield launched


@pytest.fixture(scope="module")
def shared_page(browser, tmp_path_factory):
    """One tab for all tests, since starting a renderer takes longer than most of them."""
    with open_page(browser, tmp_path_factory.getbasetemp().as_uri()) as page:
        yield page


@pytest.fixture
def open_report(shared_page, tmp_path, monkeypatch):
    # A test that reads forcing costs or a priority list sets its own time limit for them.
    for name in ("MIN_FORCING_SECONDS", "MAX_FORCING_SECONDS", "MIN_LIST_SECONDS"):
        monkeypatch.setattr(f"moportfolio.analysis.decision.{name}", 0.02)
    shared_page.set_viewport_size(DESKTOP)
    shared_page.emulate_media(color_scheme="light")

    def show_result(result):
        mp.write(result, path := tmp_path / "report.html")
        shared_page.goto(path.as_uri())
        shared_page.wait_for_selector("body[data-ready]")
        return shared_page

    return show_result


def enter_text(page, selector, text):
    page.fill(selector, str(text))
    page.press(selector, "Enter")


def assert_row_selected(page, front, row):
    assert re.search(rf"no\. {row + 1}\b", page.text_content("#selected-title"))
    assert read_project_ids(page, "#selected-projects") == list(front[row].projects)
    assert read_totals(page) == front[row].totals


def test_keyboard_navigation_reaches_whole_front(open_report, decision):
    oracle, shown = PlanOracle(create_document()), read_front(open_report(decision))
    points = [(totals[VALUE], -totals["risk"]) for totals, _ in shown]
    assert sorted(points) == sorted(oracle.compute_front())
    for point, (_, ids) in zip(points, shown, strict=True):
        assert oracle.is_feasible(create_plan(ids))
        assert oracle.compute_gains(create_plan(ids)) == point


def test_point_click_selects_compares_and_persists_on_reload(open_report, decision):
    page, front = open_report(decision), decision.front
    row = next(row for row in range(len(front)) if all(row != e.row for e in decision.shortlist))
    page.locator("#front").scroll_into_view_if_needed()
    box = page.locator(f'#front .points [data-row="{row}"]').bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert f"{VALUE}: {front.totals(VALUE)[row]:.2f}" in page.text_content("#tooltip")
    page.mouse.down()
    page.mouse.up()
    assert_row_selected(page, front, row)
    chosen = [front.instance.projects[index] for index in front.members(row)]
    area_cost = sum(project["cost"] for project in chosen if project["area"] == "x")
    assert page.locator("#selected-limits li").nth(1).text_content() == f"=cap{area_cost} of 70"

    page.click("#keep")
    page.press("#card-A", "Enter")
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert_row_selected(page, front, 0)
    before, after = set(front[row].projects), set(front[0].projects)
    assert set(read_project_ids(page, "#comparison-added")) == after - before
    assert set(read_project_ids(page, "#comparison-dropped")) == before - after
    value, risk = (cells[3] for cells in read_rows(page, "#comparison-totals")[:2])
    assert parse_amount(value) == front.totals(VALUE)[0] - front.totals(VALUE)[row]
    assert "better" in value and "worse" in risk


def test_card_click_scrolls_to_projects_and_changes(open_report, decision):
    page, entry = open_report(decision), decision.shortlist[1]
    page.locator(".card").nth(1).click()
    assert_row_selected(page, decision.front, entry.row)
    assert tuple(read_project_ids(page, "#comparison-dropped")) == entry.change.dropped
    for selector in ("#selected-projects", "#comparison-dropped"):
        assert 0 < page.locator(selector).bounding_box()["y"] < page.viewport_size["height"] - 50


def test_thresholds_filter_and_choice_downloads(open_report, decision):
    page, front = open_report(decision), decision.front
    threshold = front.totals(VALUE)[1]
    enter_text(page, "#threshold-0", threshold)
    assert page.text_content("#match-count").startswith(f"2 of {len(front)} ")
    assert_row_selected(page, front, 1)
    with page.expect_download() as download:
        page.click("#download-portfolio")
    _, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row[0] for row in rows] == list(front[1].projects)
    assert not any(name.startswith("=") for _, name, *_ in rows)
    assert sum(Decimal(row[3]) for row in rows) == front.totals(VALUE)[1]


def test_users_text_stays_text_and_equal_names_differ(open_report, decision):
    page = open_report(decision)
    assert page.title() == page.text_content("h1") == "</title><b>Plan</b>"
    assert page.text_content("#front .y-title") == f"{VALUE} (more is better)"
    names = page.locator("#project-table [data-project]").all_text_contents()
    assert {*MARKUP_NAMES, "Road works (p8)", "Road works (p9)"} <= set(names)
    assert page.locator("main img, main i:not(.legend i)").count() == 0
    assert f"beaten by {len(decision.current.standing.beaten_by)} " in page.inner_text("#today")
    assert read_rows(page, "#skipped") == [["17", "total row"]]
    assert "SUM(A1)" not in page.content()
    record = dict(read_rows(page, "#record"))
    assert (record["Status"], record["SHA-256 of the input"]) == ("complete", "ab" * 32)
    assert not re.search("knee|hypervolume", page.inner_text("main"))
    page.fill("#project-search", "WORKS road")
    assert sorted(read_project_ids(page, "#project-table")) == ["p8", "p9"]


def test_project_dialog_shows_exclusion_reason_and_forcing_cost(open_report, monkeypatch):
    monkeypatch.setattr("moportfolio.analysis.decision.MIN_FORCING_SECONDS", 60)
    rules = [{"include": ["p0"]}, {"exclude": ["p1"]}]
    document = create_document(objectives={VALUE: "max"}, budget=90, rules=rules)
    front, oracle = solve_document(document), PlanOracle(document)
    page = open_report(mp.decide(front, time_limit=60))
    roles = dict(
        zip(
            read_project_ids(page, "#project-table"),
            page.locator("td.core").all_text_contents(),
            strict=True,
        )
    )
    assert (roles["p0"], roles["p1"]) == ("required", "ruled out")
    project = next(key for key, role in roles.items() if role == "0%")
    plans = [
        plan for plan in oracle.iterate_plans() if project in plan and oracle.is_feasible(plan)
    ]
    loss = (
        front.totals(VALUE)[0] - Decimal(int(100 * max(map(oracle.compute_gains, plans))[0])) / 100
    )
    page.press(f'#project-table [data-project="{project}"]', "Enter")
    assert f"Including it gives {loss.normalize():f} less {VALUE}" in page.text_content(
        "#project-reason"
    )
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="detached")


def test_three_objectives_can_be_put_on_either_axis(open_report):
    front = solve_document(create_document(objectives={VALUE: "max", "risk": "min", "jobs": "max"}))
    page = open_report(front)
    page.select_option("#axis-0", label="jobs")
    positions = page.eval_on_selector_all(
        "#front .points circle", "all => all.map(c => +c.getAttribute('cx'))"
    )
    jobs = front.totals("jobs")
    assert sorted(range(len(front)), key=positions.__getitem__) == sorted(
        range(len(front)), key=jobs.__getitem__
    )
    assert page.locator("#parallel .axis-title").all_text_contents() == [VALUE, "risk", "jobs"]


def test_single_objective_page_shows_all_digits(open_report):
    amounts = [Decimal("123456789012345678.91"), Decimal("-0.07")]
    document = {
        "projects": [{"id": str(index), "value": amount} for index, amount in enumerate(amounts)],
        "objectives": {"value": "max"},
        "rules": [{"include": ["1"]}],
    }
    page = open_report(solve_document(document))
    assert read_totals(page) == {"value": sum(amounts)}
    assert page.locator("#comparison, #front").count() == 0


def test_results_without_proof_or_portfolios_say_so(open_report, decision):
    infeasible = solve_document(
        create_document(budget=1, rules=[{"name": "<b>law", "include": ["p1"]}])
    )
    unknown = replace(infeasible, status=Status.UNKNOWN, diagnosis=None)
    partial = replace(decision.front, status=Status.PARTIAL, relative_gap=0.012301)
    for front, phrases in [
        (infeasible, ["No portfolio meets", "<b>law", "Raise the budget"]),
        (unknown, ["no proof that there is none"]),
        (partial, ["No plan is more than 1.24% better", "not proven"]),
    ]:
        shown = open_report(mp.decide(front, TODAY)).inner_text("main")
        assert [phrase for phrase in phrases if phrase not in shown] == []
        assert "with proof" not in shown


def test_portfolio_number_field_selects_or_shows_error(open_report, decision, monkeypatch):
    monkeypatch.setattr(report_page, "MAX_ROW_COUNT", 3)
    page, front = open_report(decision), decision.front
    assert f"of the {len(front)} portfolios" in page.inner_text("#trade-offs")
    outcomes = []
    for number in (*range(1, len(front) + 1), 999):
        title = page.text_content("#selected-title")
        enter_text(page, "#number", number)
        outcomes.append(message := page.text_content("#number-message"))
        if message:
            assert f"no. {number}." in message and page.text_content("#selected-title") == title
        else:
            assert_row_selected(page, front, number - 1)
    assert len(decision.shortlist) <= outcomes.count("") < len(front)
    assert f"from 1 to {len(front)}" in outcomes[-1]


def test_chart_zooms_dense_front_and_clips_distant_plan(open_report):
    projects = [{"id": f"p{index}", "profit": 2**index, "risk": 2**index} for index in range(11)]
    projects += [{"id": f"x{index}", "profit": -1000, "risk": 1000} for index in range(120)]
    front = solve_document({"projects": projects})
    page = open_report(mp.decide(front, [project["id"] for project in projects], time_limit=0.2))
    points = page.locator("#front .points circle")
    assert points.count() < len(front) == 2**11
    assert "Today (off the chart)" in page.text_content("#front")
    page.locator("#front").scroll_into_view_if_needed()
    chart, cloud = (
        page.locator(selector).bounding_box() for selector in ("#front", "#front .points")
    )
    assert cloud["width"] > 0.7 * chart["width"]
    x, y = cloud["x"] + cloud["width"] / 2, cloud["y"] + cloud["height"] / 2
    page.mouse.move(x - 30, y - 30)
    page.mouse.down()
    page.mouse.move(x + 30, y + 30)
    page.mouse.up()
    rows = points.evaluate_all("all => all.map(point => +point.dataset.row)")
    assert 50 < len(rows) < 500 and rows == list(range(rows[0], rows[-1] + 1))
    page.click("#zoom-out")
    assert points.count() > 500
    # The browser's own search reaches the last row of the project table.
    assert page.evaluate(
        "getSelection().collapse(document.getElementById('projects')), find('x119')"
    )


def create_ten_year_plan():
    generator = random.Random(3)
    projects = [
        {
            "id": f"p{index}",
            "name": f"Renewal of the pumping station in district {index}",
            "benefit": generator.randint(10, 99) * 1000,
            "risk": generator.randint(1, 9),
            "cost": [generator.randint(1_000_000, 9_000_000) for _ in range(4)],
            "starts": YEARS[2 * index : 2 * index + 2],
        }
        for index in range(5)
    ]
    return {
        "periods": YEARS,
        "objectives": {"benefit": "max", "risk": "min"},
        "projects": projects,
        "limits": [
            {
                "name": "capital",
                "column": "cost",
                "per_period": True,
                "max": 9_000_000,
                "carry_over": True,
            }
        ],
    }


def test_schedule_shows_yearly_spend_and_carry_over(open_report):
    document = create_ten_year_plan()
    decision, oracle = mp.decide(solve_document(document), time_limit=60), PlanOracle(document)
    page, front = open_report(decision), decision.front
    page.click("#card-A")
    plan = {key: (None, entry["start"]) for key, entry in front[0].schedule.items()}
    expected, carried = [], 0
    for index in range(len(YEARS)):
        spend = oracle.compute_total(plan, "cost", index, index)
        expected.append([9_000_000, carried, spend, carried := carried + 9_000_000 - spend])
    rows = read_rows(page, "#budget-0")
    assert [list(map(parse_amount, cells[1:])) for cells in rows[:10]] == expected
    assert rows[10][0] == "Later" and parse_amount(rows[10][3]) == oracle.compute_total(
        plan, "cost", 10
    )
    for project in document["projects"]:
        row = page.locator(f'.gantt-row:has([data-project="{project["id"]}"])')
        if project["id"] in plan:
            assert (
                row.locator(".bar").first.get_attribute("title")
                == f"{plan[project['id']][1]}: {project['cost'][0]:,}"
            )
        else:
            assert row.count() == 0


def test_print_renders_ten_year_plan_completely(open_report, tmp_path):
    document = create_ten_year_plan()
    for year in YEARS:
        for index, project in enumerate(document["projects"]):
            project[f"grant {year}"] = 100_000_000 + 1000 * year + index
        document["limits"].append({"column": f"grant {year}", "max": 900_000_000})
    decision = mp.decide(solve_document(document))
    page = open_report(decision)
    limit_cells = {cell for row in read_rows(page, "#limits") for cell in row[1:] if cell}
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    subprocess.run(["pdftotext", "-bbox", "report.pdf", "words.html"], cwd=tmp_path, check=True)
    words = ElementTree.parse(tmp_path / "words.html").findall(".//{*}word")
    texts = [word.text for word in words]
    grants = {f"{project[f'grant {year}']:,}" for project in document["projects"] for year in YEARS}
    assert grants | limit_cells | set(map(str, YEARS)) <= set(texts)
    marks = [entry.letter for entry in decision.shortlist]
    assert f"cost {' '.join(marks)}" in " ".join(texts) or f"risk {' '.join(marks)}" in " ".join(
        texts
    )
    assert max(float(word.get("xMax")) for word in words) < 595 - 35
    heights = [float(word.get("yMax")) - float(word.get("yMin")) for word in words]
    assert min(heights) >= 7


def test_outcomes_and_overruns_match_scenarios(open_report):
    costs = {"a": [10, 10, 10, 50], "b": [20, 20, 30, 30], "c": [5, 5, 5, 5]}
    document = {
        "projects": [
            {"id": key, "value": 9, "cost": {"scenarios": cost}} for key, cost in costs.items()
        ],
        "objectives": {"value": "max"},
        "budget": 50,
    }
    page = open_report(solve_document(document))
    (row,) = read_rows(page, "#outcomes-0")
    assert list(map(parse_amount, row[1:])) == [50, 35, 35, 85]
    assert read_rows(page, "#overruns") == [["the budget", "25%"]]
    assert read_project_ids(page, ".contributors") == ["a", "b"]
    assert page.locator("#distribution-0 rect").count() > 1


@pytest.mark.parametrize("create", [create_document, create_ten_year_plan])
def test_page_fits_phone_viewport(open_report, create):
    page = open_report(solve_document(create()))
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.querySelector('#front svg').viewBox.baseVal.width < 390")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    box = page.locator("#project-table th").last.bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]


def test_theme_follows_system_and_toggle(open_report, decision):
    page = open_report(decision)

    def is_dark():
        color = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", color))) < 60

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.press("#theme", "Enter")
    assert not is_dark()


def test_page_shows_tables_without_javascript(browser, decision, tmp_path):
    mp.write(decision, path := tmp_path / "report.html")
    with open_page(browser, path.as_uri(), java_script_enabled=False) as page:
        page.goto(path.as_uri())
        shown = page.locator("main").inner_text()
    assert all(name in shown for name in MARKUP_NAMES)
    assert f"{decision.shortlist[0].portfolio.totals[VALUE]:,}" in shown
