"""Spreadsheets as people save them, and the input options on every format."""

import csv
import datetime
import hashlib
import io
import json
import random
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import moportfolio as mp
from moportfolio.formats.tabular.numbers import parse_column, read_cell
from moportfolio.formats.text import decode_text
from moportfolio.portfolio.writers.output import write_instance
from tests.support.workbooks import build_workbook, get_column

HEADER = "id,name,cost,profit,risk\n"
BODY = "crm,New CRM,120,300,40\nerp,New ERP,200,410,75\nsso,Single sign-on,30.5,45,5\n"
CLEAN = [
    {"id": "crm", "name": "New CRM", "cost": 120, "profit": 300, "risk": 40},
    {"id": "erp", "name": "New ERP", "cost": 200, "profit": 410, "risk": 75},
    {"id": "sso", "name": "Single sign-on", "cost": 30.5, "profit": 45, "risk": 5},
]


def build_rows(projects=CLEAN):
    return [list(projects[0]), *(list(project.values()) for project in projects)]


def map_skipped_rows(instance):
    return {skipped_row.row: skipped_row.reason for skipped_row in instance.source.skipped}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$1,200.50", "1200.5"),
        ("1.200,50\xa0€", "1200.5"),
        ("1\u202f200,5", "1200.5"),
        ("CHF 1'200.50", "1200.5"),
        ("₹12,34,567", "1234567"),
        ("1.234.567", "1234567"),
        ("(40)", "-40"),
        ("($1,200.00)", "-1200"),
        ("$ (40)", "-40"),
        ("-£3", "-3"),
        ("−3", "-3"),
        ("3-", "-3"),
        ("12.5%", "0.125"),
        ("(2,5 %)", "-0.025"),
        ("$  -", "0"),
        ("–", "0"),
        ("120,- €", "120"),
        ("1.5E+06", "1500000"),
        ("0,125", "0.125"),
        (".5", "0.5"),
    ],
)
def test_numbers_as_people_write_them(text, value):
    assert parse_column([text]).values == [Decimal(value)]


@pytest.mark.parametrize(
    "text",
    ["TBD", "#DIV/0!", "12k", "$1.5m", "10-20", "09.08.2016", "1,2,3", "$68,807,81 5", "$", "10²"]
    + ["1$2", "NaN", "inf", "--5", "1/2", "<5", True, None],
)
def test_parse_number_rejects_non_numbers(text):
    assert read_cell(text) is None


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "2.5"], ["1234", "2.5"]),
        (["1,234", "2,5"], ["1.234", "2.5"]),
        (["1.234", "1.000.000"], ["1234", "1000000"]),
        (["1.200", "950"], [None, "950"]),
        (["1.200 €", "950"], ["1200", "950"]),
        (["1.234", "2.345"], [None, None]),
        (["1,23", "1,234.50"], [None, "1234.5"]),
        (["$5", "€6"], ["5", None]),
        (["5%", "15"], ["0.05", None]),
    ],
)
def test_column_resolves_decimal_mark_or_raises(cells, values):
    numbers = parse_column(cells)
    assert numbers.values == [value and Decimal(value) for value in values]
    assert list(numbers.errors) == [index for index, value in enumerate(values) if value is None]


def test_ambiguous_number_error_gives_both_readings(read_content):
    with pytest.raises(mp.InputError, match=r'plan.csv: row 2, column "profit": .* 1.234 or 1234'):
        read_content("id;profit;risk\na;1.234;1\nb;2.345;2\n")


@pytest.mark.parametrize(
    "content",
    [
        HEADER + BODY,
        (HEADER + BODY).replace("\n", "\r\n").encode("utf-8-sig"),
        (HEADER + BODY).replace(",", "\t").encode("utf-16"),
        (HEADER + BODY).replace(",", ";").replace(".", ","),
        "sep=|\n" + (HEADER + BODY).replace(",", "|"),
        HEADER.upper().replace(",", " , ") + BODY,
        "Profit and risk, 2027\nBudget,250\n\n" + HEADER + "\n" + BODY + ",,,,\n",
        HEADER + "Software\n" + BODY.replace("sso,", HEADER + "sso,") + "Source: finance\n",
        HEADER + ",,k$,k$,-\n" + BODY,
        HEADER + BODY + "Total,,350.5,755,120\n",
        HEADER + BODY + ",Grand total,999,,\n",
        HEADER + BODY + ",,350.5,755,120\n,,350.5,755,120\n",
        HEADER + BODY + ",All regions,350.5,755,120\nAverage,,116.8,251.7,40\n",
        HEADER + BODY.replace("sso,", ",Software total,320,710,115\nsso,"),
        (HEADER + BODY.replace(",120", ",£120.00")).encode("cp1252"),
    ],
)
def test_ordinary_variants_give_clean_instance(read_content, content):
    assert read_content(content, budget=250).to_dict() == {"projects": CLEAN, "budget": 250}


@pytest.mark.parametrize("seed", range(20))
def test_read_accounts_for_all_rows_of_messy_sheet(read_content, seed):
    rng, is_german = random.Random(seed), seed % 2
    rows, expected_costs = [["Capital plan"], [], ["Ref", "Title", "Cost\n(k)", "Benefit"]], {}

    def format_money(cents):
        text = f"{Decimal(cents).scaleb(-2):,}"
        return text.translate(str.maketrans(",.", ".,")) + " €" if is_german else f"${text}"

    for section in range(rng.randint(1, 4)):
        rows.append([f"Section {section}"])
        amounts = [(rng.randint(1, 10**8), rng.randint(1, 99)) for _ in range(rng.randint(2, 6))]
        for cents, benefit in amounts:
            title = rng.choice(["Depot", "Total station upgrade", "Bridge, north"])
            expected_costs[f"P{len(expected_costs)}"] = Decimal(cents).scaleb(-2)
            rows.append([f"P{len(expected_costs) - 1}", title, format_money(cents), benefit])
        cents, benefit = map(sum, zip(*amounts, strict=True))
        rows += [[]] * rng.randint(0, 1)
        rows.append(["", rng.choice(["", "Subtotal", "North total"]), format_money(cents), benefit])
    stream = io.StringIO()
    csv.writer(stream, delimiter=";" if is_german else ",").writerows(rows)
    instance = read_content(stream.getvalue(), maximize="BENEFIT", minimize="cost")
    assert dict(zip(instance.ids, get_column(instance, "Cost (k)"), strict=True)) == expected_costs
    assert instance.source.header_row == 3
    assert len(instance.ids) + len(instance.source.skipped) == len(rows) - 3


@pytest.mark.parametrize(
    "row", ["ts,Total station upgrade,350.5,20,3", "Total,Fuel contract,10,20,3"]
)
def test_read_keeps_project_named_like_total(read_content, row):
    instance = read_content(HEADER + BODY + row)
    assert len(instance.ids) == 4


def test_read_lists_all_missing_numbers_or_skips_on_request(read_content):
    text = HEADER + BODY + "a,A,TBD,1,1\nb,B,1,,#REF!\nc,C,,,\n"
    with pytest.raises(mp.InputError) as caught:
        read_content(text, budget=9)
    for part in ('row 5, column "cost": "TBD"', 'row 6, row 7, column "profit": empty', "#REF!"):
        assert part in str(caught.value)
    assert "--skip-incomplete" in str(caught.value)
    assert read_content(text, budget=9, skip_incomplete=True).source.incomplete == ("a", "b", "c")
    assert read_content(text, skip_incomplete=True).ids == ("crm", "erp", "sso", "a")


def test_ids(read_content):
    text = "id,profit,risk\n007,1,9\n7,5,2\nA,9,4\nA,2,8\n,1,1\n"
    assert read_content(text).ids == ("007", "7", "A (1)", "A (2)", "project 5")
    assert map_skipped_rows(read_content(text, id="ID")) == {6: "no id"}
    assert read_content("Project,profit,risk\nDepot,1,2\nBridge,3,4\n").ids == ("Depot", "Bridge")
    assert read_content("profit,risk\n1,2\n3,4\n").ids == ("1", "2")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "nothing in it"),
        (HEADER, {}, "no projects"),
        pytest.param(HEADER + BODY * 33_334, {}, "more than 100,000 rows", id="long"),
        ("id,value,price\na,1,2\n", {}, '"value", "price".* --maximize'),
        (HEADER + "a,A,1,200,3,4\n" + BODY, {}, "row 2: there are 6 cells under 5"),
        (HEADER + BODY + 'a,"A,1,2,3\nb,B,1,2,3\n', {}, "row 5: a double quote"),
        ("id,x,x\na,1,2\n", {"maximize": "x"}, r'"x \(column B\)", "x \(column C\)"'),
        (HEADER + BODY, {"maximise": "profit"}, 'Did you mean "maximize"'),
        (HEADER + BODY, {"maximize": "proft"}, 'Did you mean "profit"'),
        (HEADER + BODY, {"maximize": "risk", "minimize": "RISK"}, "twice"),
        (HEADER + BODY, {"budget": "12x"}, '--budget: "12x" is not a number'),
        (HEADER + BODY, {"limit": "cost<5"}, "COL<=N"),
        (HEADER + BODY, {"where": "id=crn"}, 'Did you mean "crm"'),
        (HEADER + BODY, {"score": "name"}, "--score: cannot read"),
        (HEADER + BODY, {"encoding": "klingon"}, "--encoding"),
        (HEADER + BODY, {"sheet": "one"}, "only a workbook"),
        (HEADER + BODY, {"name": "plan.xlsx"}, "cannot open this as a workbook"),
    ],
)
def test_bad_input_gets_its_cause(read_content, text, options, message):
    with pytest.raises(mp.InputError, match=message):
        read_content(text, **options)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "json", "frame"])
def test_options_mean_same_on_every_format(read_content, kind):
    projects = [
        {"id": "a", "Country": "North", "Total price": 1000, "Rating": "Red", "Year": 2026},
        {"id": "b", "Country": "north", "Total price": 3000, "Rating": "green", "Year": 2027},
        {"id": "c", "Country": "South", "Total price": 500, "Rating": "Red", "Year": 2028},
        {"id": "d", "Country": "South", "Total price": 700, "Rating": "?", "Year": 2026},
    ]
    options = {
        "objectives": {"count": "max", "rat*": "min"},
        "budget": "3,500",
        "cost": "totalPRICE",
        "max_projects": 2,
        "limit": ["cost>=80%", "count<=1 where country=NORTH", "rating<=50%"],
        "score": "Rating:Red=5,Green=1.5",
        "where": "year!=2028",
        "skip_incomplete": True,
    }
    frame = pd.DataFrame(projects)
    if kind == "frame":
        instance = mp.Instance.from_frame(frame, **options)
    else:
        files = {
            "csv": frame.to_csv(index=False),
            "xlsx": build_workbook(Plan=build_rows(projects)),
            "json": json.dumps({"projects": projects}),
        }
        instance = read_content(files[kind], f"plan.{kind}", **options)
    assert instance.objectives == {"count": "max", "Rating": "min"}
    assert (instance.ids, instance.source.incomplete) == (("a", "b"), ("d",))
    assert {
        (limit.column, limit.min, limit.max, *limit.amounts.linear_coefficients)
        for limit in instance.limits
    } == {
        ("Total price", None, 3500, 1000, 3000),
        (None, None, 2, 1, 1),
        ("Total price", 2800, None, 1000, 3000),
        (None, None, 1, 1, 1),
        ("Rating", None, Decimal("3.25"), 50, 15),
    }


def test_read_adjusts_rules_and_links_to_skipped_projects(read_content):
    document = {
        "projects": CLEAN,
        "budget": 10,
        "links": [{"between": ["crm", "sso"], "profit": 25}],
        "rules": [{"project": "crm", "requires": ["sso"]}, {"exactly_one": ["erp", "sso"]}],
    }
    result = read_content(json.dumps(document), "plan.json", where="id!=sso", budget=300, id="name")
    result = result.to_dict()
    assert (result["budget"], result["links"]) == (300, [])
    assert result["rules"][0]["exclude"] == ["New CRM"]
    assert result["rules"][1] == {"exactly_one": ["New ERP"]}
    document["rules"] = [{"include": ["sso"]}]
    with pytest.raises(mp.InputError, match='includes "sso"'):
        read_content(json.dumps(document), "plan.json", where="id!=sso")


def test_workbook_cells_and_source(read_content):
    rows = [["id", "profit", "risk", "start"], ["007", 0.1 + 0.2, "$-", datetime.date(2027, 1, 5)]]
    content = build_workbook(Cover=[["Our plan"]], Plan=[[], *rows, [7, 2, 1]])
    instance = read_content(content, "plan.xlsx")
    assert instance.projects == (
        {"id": "007", "profit": Decimal("0.3"), "risk": 0, "start": "2027-01-05"},
        {"id": "7", "profit": 2, "risk": 1},
    )
    source = instance.source
    assert (source.file, source.sheet, source.header_row) == ("plan.xlsx", "Plan", 2)
    assert source.sha256 == hashlib.sha256(content).hexdigest()


def test_read_raises_for_two_matching_sheets(read_content):
    content = build_workbook(Old=build_rows(), New=build_rows()[:2])
    with pytest.raises(mp.InputError, match='"Old", "New". Read Old with --sheet'):
        read_content(content, "plan.xlsx")
    assert read_content(content, "plan.xlsx", sheet="new").ids == ("crm",)


def test_read_never_treats_errors_or_uncalculated_formulas_as_zero(read_content):
    rows = [*build_rows(), ["a", "A", 1, "=C2*2", 1]]
    with pytest.raises(
        mp.InputError, match='sheet "Plan"(.|\n)*row 5, column "profit": "a formula'
    ):
        read_content(build_workbook(Plan=rows), "plan.xlsx")
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [*rows, ["b", "B", 1, 1, "#DIV/0!"]]:
        book.active.append(row)
    book.save(stream)
    with pytest.raises(mp.InputError, match='never calculated"\n  row 6, column "risk": "#DIV/0!"'):
        read_content(stream.getvalue(), "plan.xlsx")


def test_read_rejects_huge_workbook_before_loading(read_content):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(mp.InputError, match="more than 5,000,000 cells"):
        read_content(stream.getvalue(), "plan.xlsx")
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(130_000_000))
    with pytest.raises(mp.InputError, match="unpacks to more than"):
        read_content(stream.getvalue(), "plan.xlsx")


def test_converted_workbook_keeps_project_named_total(tmp_path):
    projects = [*CLEAN, {"id": "Total", "cost": 900, "profit": 900, "risk": 90, "ward": "007"}]
    write_instance(mp.Instance.from_dict({"projects": projects}), tmp_path / "plan.xlsx")
    assert mp.read(tmp_path / "plan.xlsx").to_dict()["projects"] == projects


def test_small_numbers_that_add_up_by_chance_stay_projects():
    rng = np.random.default_rng(0)
    for _ in range(100):
        frame = pd.DataFrame(rng.integers(-2, 4, (12, 2)), columns=["profit", "risk"])
        frame.insert(0, "id", [f"p{number}" for number in range(12)])
        assert len(mp.Instance.from_frame(frame).ids) == 12


def test_frames():
    frame = pd.DataFrame(
        {"profit": np.array([0.1, 2, 3], np.float32), "risk": pd.array([1, 2, None], "Int64")},
        index=["a", "b", "c"],
    )
    instance = mp.Instance.from_frame(frame, skip_incomplete=True)
    assert (instance.ids, get_column(instance, "profit")) == (("a", "b"), [Decimal("0.1"), 2])
    assert instance.source.incomplete == ("c",)


def test_json_needs_no_spreadsheet_library(tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps({"projects": CLEAN}))
    script = (
        "import sys, moportfolio; moportfolio.read('plan.json', budget=5);"
        "print({'pandas', 'python_calamine', 'charset_normalizer'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("text", ["id,cost\nÄÖ,£3\n", "a,b\n–1.2,–3.4\n", "id,x\n€€€,—\n"])
def test_short_files_keep_their_letters(text, encoding):
    assert decode_text(text.encode(encoding), None)[0] == text


def test_read_skips_column_number_row(tmp_path):
    path = tmp_path / "form.csv"
    path.write_text("no,name,profit,risk\n1,2,3,4\n1,Dam,50,5\n2,Pool,20,9\n3,Park,11,1\n")
    assert mp.read(path).names == ("Dam", "Pool", "Park")
    path.write_text("id,cost,profit,risk\n1,2,3,4\n2,7,50,5\n3,9,20,9\n")
    assert len(mp.read(path).ids) == 3
