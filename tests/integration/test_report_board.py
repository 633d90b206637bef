"""The board's page, priorities, search, focus and print of report.html, in a browser."""

import subprocess
from dataclasses import replace

import pytest

import moportfolio as mp
from moportfolio.portfolio.writers.template import write_template
from tests.integration import test_report
from tests.integration.test_report import PHONE, VALUE, create_document, enter_text, solve_document
from tests.support.browser import parse_amount, read_project_ids, read_rows

browser, shared_page = test_report.browser, test_report.shared_page
open_report = test_report.open_report


@pytest.fixture(scope="module")
def decision():
    front = solve_document(create_document())
    decision = mp.decide(front, front.instance.ids, time_limit=60, group_by="area")
    return replace(decision, priority_list=mp.rank(front.instance, [0.6, 1], time_limit=60))


def print_pages(page, directory):
    page.pdf(path=directory / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", "report.pdf", "-"]
    output = subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True)
    return output.stdout.split("\f")


def get_selected_row(page):
    return int(page.input_value("#number")) - 1


def test_board_page_opens_on_compromise_and_prints_first(open_report, decision, tmp_path):
    page, portfolio = open_report(decision), decision.recommended.portfolio
    assert set(read_project_ids(page, "#board-in")) == set(portfolio.projects)
    projects = [x for x in decision.front.instance.projects if x["id"] in portfolio.projects]
    risks = {cells[0]: parse_amount(cells[3]) for cells in read_rows(page, "#groups-0")}
    assert risks == {area: sum(x["risk"] for x in projects if x["area"] == area) for area in "xy"}
    assert "Today: does not fit" in page.text_content("#front .infeasible")
    page.fill("#project-search", "road")
    first, *others = print_pages(page, tmp_path)
    assert "best compromise" in first and "Approved by" in first and "Shortlist" not in first
    assert "Filtered to 2 of 10 projects" in "".join(others)
    assert "Funding line at 100% of the budget" in "".join(others)


def test_slider_picks_weighted_optimum_and_ranges_agree(open_report, decision):
    page, front = open_report(decision), decision.front
    rows = [front.select([percent + 1e-7, 100 - percent + 1e-7]) for percent in range(101)]
    for percent in (15, 55, 90):
        page.fill("#weight-0", str(percent))
        assert get_selected_row(page) == rows[percent].index
    ids = read_project_ids(page, "#weight-ranges")
    assert ids
    for project, (*_, shown) in zip(ids, read_rows(page, "#weight-ranges"), strict=True):
        spans = [list(map(int, x.rstrip("%").split(" to "))) for x in shown.split(", ")]
        percents = [percent for span in spans for percent in range(span[0], span[-1] + 1)]
        assert percents == [x for x in range(101) if project in rows[x].projects]


def test_questions_lead_to_near_best_plan_for_hidden_weights(open_report):
    front = solve_document(create_document(objectives={VALUE: "max", "risk": "min", "jobs": "max"}))
    gains = (front.gains - front.gains.min(axis=0)) / (front.gains.max(0) - front.gains.min(0))
    scores, page = gains @ [0.15, 0.6, 0.25], open_report(front)
    page.click("#answer-0")
    while page.locator("#answer-1").count():
        rows = [int(page.get_attribute(f"#answer-{index}", "data-row")) for index in (0, 1)]
        page.click(f"#answer-{scores[rows].argmax()}")
    assert scores[get_selected_row(page)] > scores.max() - 0.01


def test_project_table_searches_any_text_sorts_and_shows_pick(open_report, decision):
    page, front = open_report(decision), decision.front
    page.press("nav >> text=Projects", "Enter")
    assert page.evaluate("document.activeElement.id") == "projects-heading"
    page.click("#project-table th >> text=risk")
    risks = {project["id"]: project["risk"] for project in front.instance.projects}
    shown = [risks[project] for project in read_project_ids(page, "#project-table")]
    assert shown == sorted(shown, reverse=True)
    row = min(set(range(len(front))) - {entry.row for entry in decision.shortlist})
    enter_text(page, "#number", row + 1)
    marks = [cells[-1] for cells in read_rows(page, "#project-table")]
    ids = read_project_ids(page, "#project-table")
    assert {x for x, mark in zip(ids, marks, strict=True) if mark} == set(front[row].projects)
    page.fill("#project-search", "y")
    assert sorted(read_project_ids(page, "#project-table")) == ["p1", "p3", "p5", "p7", "p9"]


def test_any_point_shows_chance_and_distribution_and_obeys_threshold(open_report, tmp_path):
    write_template(tmp_path / "plan.xlsx", "uncertain")
    decision = mp.decide(mp.solve(mp.read(tmp_path / "plan.xlsx"), threads=1, time_limit=100))
    page, front = open_report(decision), decision.front
    chances = 100 * front.distributions.violation_probabilities["the budget"]
    row = min(set(range(len(front))) - {entry.row for entry in decision.shortlist})
    enter_text(page, "#number", row + 1)
    shown = page.locator("#selected-chances dd").first.text_content()
    assert float(shown.rstrip("%")) == pytest.approx(chances[row], abs=0.1)
    mark, mean, *_ = read_rows(page, "#outcomes-0")[-1]
    assert (mark, mean) == (f"No. {row + 1}", page.text_content("#selected-totals dd"))
    enter_text(page, "#threshold-2", "10%")
    assert page.text_content("#match-count").startswith(f"{(chances <= 10).sum()} of ")


def test_gantt_stays_legible_in_print_under_focus_and_on_phone(open_report, tmp_path):
    projects = [{"id": f"work {x}", "v": 1, "cost": [70, 30], "starts": [2030]} for x in range(70)]
    document = {"periods": test_report.YEARS, "objectives": {"v": "max"}, "projects": projects}
    page = open_report(solve_document(document))
    texts = [" ".join(text.split()) for text in print_pages(page, tmp_path)]
    gantt_pages = [text for text in texts if " 70 30 " in text]
    assert len(gantt_pages) > 1 and all("2027 2028 2029" in text for text in gantt_pages)
    for container, header in (("#project-table", "th"), ("#gantt", ".gantt-header")):
        page.locator(f"{container} [data-project]").nth(49).focus()
        for _ in range(30):
            page.keyboard.press("Shift+Tab")
        header_box = page.locator(f"{container} {header}").first.bounding_box()
        focused_top = page.evaluate("document.activeElement.getBoundingClientRect().top")
        assert 0 < header_box["y"] + header_box["height"] <= focused_top
    page.set_viewport_size(PHONE)
    assert page.locator("#gantt .bar span").first.is_visible()
    assert page.locator("#schedule .toolbar .note").bounding_box()["width"] > 250


def test_fragment_updates_stay_under_safari_limit_and_end_on_selection(open_report, decision):
    page = open_report(decision)
    call_count = page.evaluate("""() => {
      let count = 0;
      const replaceState = history.replaceState.bind(history);
      history.replaceState = (...values) => (count++, replaceState(...values));
      const chart = document.getElementById("front");
      for (let index = 0; index < 120; index++) {
        chart.dispatchEvent(new KeyboardEvent("keydown", { key: index % 2 ? "Home" : "End" }));
      }
      return count;
    }""")
    assert 0 < call_count < 100
    page.press("#front", "ArrowRight")
    page.wait_for_url(f"**#portfolio={get_selected_row(page) + 1}")
