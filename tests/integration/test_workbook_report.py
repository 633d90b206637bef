"""The .xlsx report, read back with another library."""

import json
import random
import re
from dataclasses import replace
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

import moportfolio as mp
from moportfolio.core.status import Status
from moportfolio.formats.tabular.table import Skipped
from moportfolio.portfolio.schema.source import Source
from moportfolio.report import listing, sheets, workbook, write_report

SPECIAL_NAMES = ["=1+1", "</script>", "<b>a</b>", " b ", "<r>&</r>", "_x0041_ &amp;", "c\x07\nd"]
VALUE = "<i>value</i>!A1"
TODAY = ["p1", "p2", "p3"]


def generate_projects(count=14):
    generator = random.Random(1)
    return [
        {
            "id": f"p{index}" if index else 'a, "b"',
            "name": SPECIAL_NAMES[index] if index < len(SPECIAL_NAMES) else f"Project {index}",
            "area": "xy"[index % 2],
            VALUE: Decimal(generator.randint(1000, 9000)) / 100,
            **{column: generator.randint(5, 40) for column in ("cost", "risk")},
        }
        for index in range(count)
    ]


def solve_example(**overrides):
    data = {
        "projects": generate_projects(),
        "objectives": {VALUE: "max", "risk": "min"},
        "budget": 150,
        "limits": [{"name": "=cap", "column": "cost", "max": 90, "where": {"area": "x"}}],
        "links": [{"between": ["p1", "p2"], "cost": -1}],
        "rules": [{"project": "p4", "requires": ["p5"]}],
    }
    source = Source("plan.xlsx", "ab" * 32, skipped=(Skipped(17, "total row", "=SUM(A1)"),))
    return mp.solve(replace(mp.Instance.from_dict(data | overrides), source=source), threads=1)


@pytest.fixture(scope="module")
def decision():
    return mp.decide(solve_example(), TODAY, time_limit=60)


@pytest.fixture
def load_report(tmp_path):
    def write_and_load(result, **options):
        write_report(result, tmp_path / "report.xlsx")
        return openpyxl.load_workbook(tmp_path / "report.xlsx", **options)

    return write_and_load


def read_records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_summary(book):
    return " ".join(str(cell) for row in book["Summary"].values for cell in row if cell)


def parse_ids(text):
    items = re.findall(r'"(?:\\.|[^"])*"|[^, ]+', text or "")
    return {json.loads(item) if item[0] == '"' else item for item in items}


def list_members(front):
    return [set(portfolio.projects) for portfolio in front]


def test_workbook_holds_numbers_text_and_chart(decision, load_report):
    book, front = load_report(decision), decision.front
    rows = read_records(book["Portfolios"])
    assert [[row[VALUE], row["risk"]] for row in rows] == front.values.tolist()
    assert [parse_ids(row["Project ids"]) for row in rows] == list_members(front)
    index = {row["Id"]: row["Core index"] for row in read_records(book["Projects"])}
    assert index == pytest.approx(dict(zip(front.instance.ids, decision.core.index, strict=True)))
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert dict(book["Record"].values)["SHA-256 of the input"] == "ab" * 32
    all_points, first_entry, *_ = book["Summary"]._charts[0].series
    assert all_points.yVal.numRef.f == f"Portfolios!$C$2:$C${len(front) + 1}"
    assert book["Summary"][first_entry.xVal.numRef.f.split("!")[1]].value == front.values[0, 1]


def test_bulk_rows_equal_rows_that_xlsxwriter_writes(decision, load_report, monkeypatch):
    def read_cells():
        book = load_report(decision)
        cells = [cell for name in ("Portfolios", "Projects") for row in book[name] for cell in row]
        return [
            (cell.coordinate, cell.number_format, cell.data_type, cell.value)
            if cell.data_type == "n"
            else (cell.coordinate, cell.data_type, unescape(cell.value).replace("A ", "_x0041_ "))
            for cell in cells
            if cell.value is not None
        ]

    expected = read_cells()
    monkeypatch.setattr(sheets, "MAX_FORMATTED_ROW_COUNT", 0)
    monkeypatch.setattr("moportfolio.report.bulk_rows.BATCH_ROW_COUNT", 4)
    assert read_cells() == expected


@pytest.mark.parametrize(
    "cap", [("MAX_PORTFOLIO_COUNT", 6), ("MAX_TOTAL_COUNT", 18), ("MAX_CHARACTER_COUNT", 250), None]
)
def test_differences_and_samples_keep_every_membership(decision, load_report, monkeypatch, cap):
    if cap:
        monkeypatch.setattr(listing, *cap)
    monkeypatch.setattr(listing, "MAX_LISTED_CHARACTERS", 0)
    book, front = load_report(decision), decision.front
    rows = {row["No."]: row for row in read_records(book["Portfolios"])}
    assert (len(rows) < len(front)) == bool(cap)
    assert (f"holds {len(rows)} of the {len(front)} " in read_summary(book)) == bool(cap)
    assert all(rows[entry.row + 1]["Shortlist"] == entry.letter for entry in decision.shortlist)
    for number, row in rows.items():
        base = row["Has the projects of no."]
        base_ids = parse_ids(rows[base]["Plus these ids"]) if base else set()
        ids = (base_ids | parse_ids(row["Plus these ids"])) - parse_ids(row["Less these ids"])
        assert ids == set(front[number - 1].projects)
        assert row["risk"] == front.totals("risk")[number - 1]


def test_workbook_states_omitted_links(load_report, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_LINK_COUNT", 2)
    links = [{"between": ["p1", f"p{index}"], "cost": -index} for index in (2, 3, 4)]
    book = load_report(solve_example(links=links))
    assert list(book["Links"].values)[1:] == [("p1", "p2", -2), ("p1", "p3", -3)]
    assert "first 2 of the input's 3 links" in read_summary(book)


def test_workbook_names_cap_of_infeasible_result(load_report):
    marked = [project | {"now": "x"} for project in generate_projects()]
    front = solve_example(projects=marked, max_projects=1, rules=[{"include": ["p1", "p2"]}])
    book = load_report(mp.decide(front, "now"))
    assert dict(book["Record"].values)["Column of today's plan"] == "now"
    assert "raise the cap on the number of projects by 1" in read_summary(book)
    assert "max_projects" not in read_summary(book)


def test_workbook_leads_with_relative_gap_if_partial(decision, load_report):
    partial = replace(decision.front, status=Status.PARTIAL, relative_gap=0.012301)
    summary = read_summary(load_report(partial))
    assert "Status: partial No plan is more than 1.24% better than one of these" in summary
    assert "not proven" in summary


def test_tables_continue_past_excels_limits(decision, load_report, monkeypatch):
    for name, limit in [("MAX_ROW_COUNT", 9), ("MAX_COLUMN_COUNT", 5), ("MAX_CELL_LENGTH", 12)]:
        monkeypatch.setattr(sheets, name, limit)
    book, texts = load_report(decision), []
    for sheet in (book[name] for name in book.sheetnames if name.startswith("Portfolios")):
        assert sheet.max_row <= 9 and sheet.max_column <= 5
        for row in read_records(sheet):
            if "Project ids" in row:
                assert len(row["Project ids"] or "") <= 12
                texts += [""] * bool(row["No."])
                texts[-1] += row["Project ids"] or ""
    assert list(map(parse_ids, texts)) == list_members(decision.front)


def test_schedule_sheet_has_consistent_sums_and_chart(load_report):
    data = {
        "periods": [2027, 2028],
        "objectives": {"value": "max"},
        "projects": [
            {"id": "design", "value": 1, "cost": 40},
            {"id": "main", "value": 9, "cost": [150, 70], "starts": [2027, 2028]},
        ],
        "links": [{"between": ["design", "main"], "cost": -5}],
        "limits": [
            {"name": "fund", "column": "cost", "per_period": True, "max": 100, "carry_over": True}
        ],
    }
    front = mp.solve(mp.Instance.from_dict(data))
    book = load_report(front, data_only=True)
    assert [
        [cell for cell in row if cell is not None and cell != ""]
        for row in book["Schedule A"].values
    ] == [
        ["Id", "Project", "Option", "Start", "Duration", "2027", "2028", "Later", "Total"],
        ["design", "design", "2027", 1, 40, 40],
        ["main", "main", "2028", 2, 150, 70, 220],
        ["Links between projects", -5, -5],
        ["Total", "cost", 40, 145, 70, 255],
        [],
        ["fund", "2027", "2028", "Later"],
        ["Budget", 100, 100],
        ["Carried in", 0, 60],
        ["Available", 100, 160],
        ["Spend", 40, 145, 70],
        ["Remaining", 60, 15],
    ]
    assert (book["Schedule A"]["G3"].value, book["Schedule A"]["G12"].value) == (150, 15)
    assert load_report(front)["Schedule A"]["G5"].value == "=SUM(G2:G4)"
    spend, gantt = book["Timeline A"]._charts
    assert spend.series[0].val.numRef.f == "'Schedule A'!$F$11:$H$11"
    bars = [[point.v for point in series.val.numRef.numCache.pt] for series in gantt.series]
    assert [list(map(float, bar)) for bar in bars] == [[2027, 2028], [1, 2]]


def test_outcomes_sheet_has_percentiles_probabilities_and_contributors(load_report):
    costs = {"safe": [50] * 4, "risky": [10, 20, 30, 140]}
    projects = [{"id": k, "value": 5, "cost": {"scenarios": v}} for k, v in costs.items()]
    data = {"objectives": {"value": "max"}, "budget": 100, "projects": projects}
    sheet = load_report(mp.solve(mp.Instance.from_dict(data)))["Outcomes"]
    rows = [tuple(cell for cell in row if cell is not None) for row in sheet.values]
    assert {("A", "cost", 100, 60, 70, 190), ("the budget", 0.25), ("risky", 90)} <= set(rows)
    shares = sheet._charts[0].series[0].val.numRef.numCache.pt
    assert sorted(float(point.v) for point in shares)[-5:] == [0, 0.25, 0.25, 0.25, 0.25]


def test_write_rejects_unknown_suffix(decision, tmp_path):
    with pytest.raises(mp.InputError, match=r"\.html or \.xlsx"):
        write_report(decision, tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())
