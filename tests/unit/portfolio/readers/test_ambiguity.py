"""A file is read only as it proves; otherwise one error names the option that settles it."""

import csv
import io
import json
import random
import zipfile
from decimal import Decimal

import openpyxl
import pytest

import moportfolio as mp
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.names import match_columns
from moportfolio.portfolio.readers.preview import preview_file
from tests.support.workbooks import build_workbook, get_column

OBJECTIVES = {"maximize": "value", "minimize": "risk", "budget": 5000}
HEADER = "name,cost,value,risk\n"
ROWS = "Dam,120,45,4\nRoad,340,72,3\nPool,85,31,6\n"
NAMES = ("Dam", "Road", "Pool")


def find_best_total(instance):
    return mp.solve(instance, threads=1)[0].totals["value"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (ROWS + "Plan 2030,545,148,13\n", "5"),
        ("Whole town,545,148,13\n" + ROWS, "2"),
        ("West,460,117,7\nDam,120,45,4\nRoad,340,72,3\nEast,85,31,6\nPool,85,31,6\n", "2,5"),
        ("Dam,120,45,4\nRoad,340,72,3\nWest,460,117,3.5\nPool,85,31,6\n", "4"),
        (ROWS + "Funds available,500,0,0\n", "5"),
        (ROWS + "Resources,500,0,9\n", "5"),
        (ROWS + "Max,10,10,1\n", "5"),
        (ROWS + "Staff hours available,500,1,7\n", "5"),
        (ROWS + "\nPeak,340,72,6\n", "6"),
        (ROWS + "Plan,546,148,13\n", "5"),
        (ROWS + ",545,900,13\n", "5"),
        (ROWS + ",560,900,13\n", "5"),
        (ROWS + "Roads total,700,200,20\n", "5"),
    ],
)
def test_skip_rows_and_keep_rows_resolve_possible_total(read_content, text, rows):
    with pytest.raises(AmbiguousInputError, match=f"--skip-rows {rows}, or") as caught:
        read_content(HEADER + text, **OBJECTIVES)
    skip, keep = (resolution.options for resolution in caught.value.resolutions)
    assert read_content(HEADER + text, **OBJECTIVES, **skip).names == NAMES
    assert len(read_content(HEADER + text, **OBJECTIVES, **keep).ids) == len(text.split(",")) // 3


@pytest.mark.parametrize(
    "text",
    [
        ROWS + "Total,545,148,13\nMean,181.67,49.33,4.33\nMin,85,31,3\nStd dev,113,17,1.2\n",
        ROWS + "Median,120,45,4\n",
        ROWS + "Average per project,181.67,49.33,4.33\n",
        ROWS + "Grand total,1,1,1\n",
        ROWS + "All districts,545,148,13\n",
        "Dam,120,45,4\nRoad,340,72,3\nWest total,460,117,3.5\nPool,85,31,6\nEast total,85,31,6\n",
        "West total,460,117,7\n" + ROWS,
        "West\nDam,120,45,4\nRoad,340,72,3\nEast\nPool,85,31,6\n\nDraft\n",
    ],
)
def test_read_skips_rows_with_two_kinds_of_evidence(read_content, text):
    assert read_content(HEADER + text, **OBJECTIVES).names == NAMES


@pytest.mark.parametrize(
    "row",
    [
        "Wall,,545,900,2",
        "Wall,,545,50,5",
        "Wall,Total,545,900,13",
        "Total quality audit,,30,40,13",
        "All-weather pitch,Partial,30,40,2",
        "Wall,Total,900,200,20",
        "Budget software,Partial,30,40,2",
    ],
)
def test_read_keeps_project_resembling_total(read_content, row):
    lines = [line.replace(",", ",Partial,", 1) for line in ROWS.splitlines()]
    text = "\n".join(["name,scope,cost,value,risk", *lines, row, "Gate,Partial,9,9,9"])
    assert len(read_content(text, **OBJECTIVES).ids) == 5


def test_read_rarely_raises_for_ordinary_lists(read_content):
    rng, error_count = random.Random(0), 0
    for _ in range(100):
        rows = (
            f"{''.join(rng.choices('abcdefgh', k=8))},{10 * rng.randint(1, 50)},"
            f"{rng.randint(1, 100)},{rng.randint(1, 5)}\n"
            for _ in range(40)
        )
        try:
            assert len(read_content(HEADER + "".join(rows), **OBJECTIVES).ids) == 40
        except AmbiguousInputError:
            error_count += 1
    assert error_count <= 1


@pytest.mark.parametrize("header", ["id,cost,value,risk\n", HEADER])
def test_read_reports_name_without_amounts_as_incomplete(read_content, header):
    with pytest.raises(AmbiguousInputError, match='row 3, column "cost": empty') as caught:
        read_content(header + ROWS.replace("340,72,3", ",,"), **OBJECTIVES)
    cells = [f"{cell.row}:{cell.column}=7" for cell in caught.value.cells]
    instance = read_content(header + ROWS.replace("340,72,3", ",,"), **OBJECTIVES, cell=cells)
    assert get_column(instance, "cost") == [120, 7, 85]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip_rows": "9"}, "row 9 is not under the header"),
        ({"skip_rows": "3", "keep_rows": "2-3"}, "row 3 is in --keep-rows and --skip-rows"),
        ({"keep_rows": "first"}, "--keep-rows: cannot read"),
        ({"decimal": ";"}, "--decimal must be"),
        ({"ignore": "rsik"}, 'Did you mean "risk"'),
    ],
)
def test_read_rejects_invalid_options(read_content, options, message):
    with pytest.raises(mp.InputError, match=message):
        read_content(HEADER + ROWS, **OBJECTIVES, **options)


def test_read_includes_and_lists_hidden_rows(read_content):
    rows = [["id", "value"], *([f"p{number}", number] for number in range(5))]
    instance = read_content(build_workbook(hidden_rows=[3, 4], A=rows), "a.xlsx", maximize="value")
    assert len(instance.ids) == 5
    assert "Hidden rows, read as projects: 3-4;" in instance.source.notes[0]


@pytest.mark.parametrize(("cell", "other"), [("2.400", "1,2"), ("2,400", "3.1")])
def test_decimal_mark_ignores_unused_column(read_content, cell, other):
    text = f"id;cost;value;risk;lots\na;{cell};1;1;{other}\nb;75;2;2;4\n"
    with pytest.raises(AmbiguousInputError, match=r'row 2, column "cost".*--decimal') as caught:
        read_content(text, **OBJECTIVES)
    readings = (
        read_content(text, **OBJECTIVES, **resolution.options)
        for resolution in caught.value.resolutions
    )
    assert [instance.projects[0]["cost"] for instance in readings] == [Decimal("2.4"), 2400]


def test_typed_amount_follows_file_separator_or_raises(read_content):
    text = "id;cost;value\na;1.000.000;1\nb;2.500;2\n"
    assert read_content(text, maximize="value", budget="4.000").limits[0].max == 4000
    with pytest.raises(mp.InputError, match=r'--budget: "4.125" could be 4.125 or 4125'):
        read_content(text, maximize="value", budget="4.125")
    assert read_content(text, maximize="value", budget="4.125", decimal=",").limits[0].max == 4125


@pytest.mark.parametrize("cell", ["85²", "85⁷", "85①", "8½"])
def test_read_excludes_footnote_mark_from_number(read_content, cell):
    with pytest.raises(mp.InputError, match=f'row 4, column "cost": "{cell}"'):
        read_content(HEADER + ROWS.replace("85", cell), **OBJECTIVES)


def test_read_detects_unquoted_thousands_comma_under_text_column(read_content):
    text = "name,cost,value,risk,owner\nDam,12,45,4,Ann\nRoad,3,400,72,3\nPool,85,31,6,\n"
    with pytest.raises(mp.InputError, match='row 3: "3,400" may be one number'):
        read_content(text, **OBJECTIVES)


def test_currency_formats_must_agree_within_summed_column(read_content):
    euros, pounds = "#,##0\\ [$€-407]", '"£"#,##0'
    rows = [["id", "cost", "value"], ["a", (5, euros), (1, pounds)], ["b", (6, euros), (2, pounds)]]
    assert read_content(build_workbook(A=rows), "a.xlsx", maximize="value", budget=9).ids == (
        "a",
        "b",
    )
    with pytest.raises(mp.InputError, match='"\\$9" is in \\$, but "cost" is in €'):
        read_content(build_workbook(A=rows), "a.xlsx", maximize="value", budget="$9")
    rows[2][1] = (6, pounds)
    with pytest.raises(mp.InputError, match='row 3, column "cost": "6" is in £'):
        read_content(build_workbook(A=rows), "a.xlsx", maximize="value", budget=9)


@pytest.mark.parametrize(("total", "count"), [(200, 3), (100, 3), (500, 7), (1, 6)])
def test_equal_parts_of_total_meet_it_from_both_sides(read_content, total, count):
    rows = [["id", "cost", "value"], *([f"p{n}", total / count, 1] for n in range(count))]
    options = {"maximize": "value", "budget": total, "limit": f"cost>={total}"}
    assert find_best_total(read_content(build_workbook(A=rows), "a.xlsx", **options)) == count


@pytest.mark.parametrize("sheet", ["projects", "limits"])
def test_read_raises_for_uncalculated_formula(read_content, sheet):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    sheets = {
        "projects": [["id", "profit", "risk", "must"], ["a", 1, 1]],
        "limits": [["column", "min", "max"], ["risk", 0]],
    }
    sheets[sheet][1].append("=1+0")
    for name, rows in sheets.items():
        for row in rows:
            (book[name] if name in book else book.create_sheet(name)).append(row)
    book.save(stream)
    with pytest.raises(mp.InputError, match=f'sheet "{sheet}".*row 2.*never calculated'):
        read_content(stream.getvalue(), "a.xlsx")


def edit_workbook(content, old, new):
    source, stream = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    assert any(old in source.read(name) for name in source.namelist())
    with zipfile.ZipFile(stream, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return stream.getvalue()


def test_read_accepts_calculated_zero_and_invalid_dimension(read_content):
    content = build_workbook(A=[["id", "profit", "risk"], ["a", 4, "=B2-4"]])
    content = edit_workbook(content, b' fullCalcOnLoad="1"', b"")
    content = edit_workbook(content, b'ref="A1:C2"', b'ref="A0:C2"')
    assert get_column(read_content(content, "a.xlsx"), "risk") == [0]


@pytest.mark.parametrize(
    ("heading", "is_match"),
    [
        *((unit, True) for unit in ("Cost (k€)", "COST £'000", "cost_usd", "Cost in millions")),
        *((unit, True) for unit in ("Cost [1-5]", "Cost, $M", "Cost (EUR per year)", "cost %")),
        *((other, False) for other in ("Cost centre", "Cost (centre)", "Cost 2027", "Cost B")),
        *((other, False) for other in ("Cost saving (k€)", "Cost per unit", "Costume")),
    ],
)
def test_column_name_matches_only_with_unit_or_wildcard(heading, is_match):
    assert match_columns("cost", [heading, "value"]) == [heading] * is_match
    assert match_columns("cost*", [heading, "value"]) == [heading]


def test_heading_prefix_yields_only_suggestion(read_content):
    with pytest.raises(mp.InputError, match=r'Did you mean "risk cut"\?.*"risk\*"'):
        read_content(HEADER.replace("risk", "risk cut") + ROWS, **OBJECTIVES)


@pytest.mark.parametrize(
    ("heading", "cell", "rule"),
    [
        ("Mandatory?", "Y", {"include": ["b"]}),
        ("Compulsory (yes/no)", "yes", {"include": ["b"]}),
        ("Depends on", "a", {"project": "b", "requires": ["a"]}),
        ("Prerequisite IDs", "a", {"project": "b", "requires": ["a"]}),
        ("Predecessors", "a", {"project": "b", "requires": ["a"]}),
        ("Conflicts with", "a", {"at_most_one": ["b", "a"]}),
        ("Mutually exclusive", "a", {"at_most_one": ["b", "a"]}),
    ],
)
def test_rule_columns_under_other_headings(read_content, heading, cell, rule):
    text = f"id,profit,risk,{heading}\na,1,1,\nb,2,2,{cell}\n"
    (actual,) = read_content(text).to_dict()["rules"]
    assert {key: actual[key] for key in actual.keys() - {"name"}} == rule
    assert not read_content(text, ignore=heading).rules


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("Requries", "a"), ("Dependencies", "a permit"), ("Required by", "a"), ("Locked", "x")],
)
def test_ambiguous_rule_column_error_names_ignore_option(read_content, heading, cell):
    with pytest.raises(AmbiguousInputError, match=f'--ignore "{heading}"'):
        read_content(f"id,profit,risk,{heading}\na,1,1,\nb,2,2,{cell}\n")


AREAS = [
    ["id", "area", "cost", "value"],
    ["a", "Parks", 60, 5],
    ["b", "parks", 70, 8],
    ["c", "x", 150, 20],
]


def read_with_limits(read_content, rows, name="limits", **options):
    content = build_workbook(Plan=AREAS, **{name: [["column", "min", "max", "where area"], *rows]})
    return read_content(content, "a.xlsx", maximize="value", **options)


@pytest.mark.parametrize("name", ["limits", "Constraints", "LIMIT"])
def test_limit_applies_under_any_name_and_letter_case(read_content, name):
    assert (
        find_best_total(read_with_limits(read_content, [["cost", None, 100, "PARKS"]], name)) == 28
    )


def test_read_raises_for_limits_sheet_under_other_name(read_content):
    with pytest.raises(AmbiguousInputError, match='"Caps" has the headings of a limits sheet'):
        read_with_limits(read_content, [["cost", None, 100]], "Caps")
    assert not read_with_limits(read_content, [["cost", None, 100]], "Caps", ignore="caps").limits


@pytest.mark.parametrize("cell", ["40%", (0.4, "0%"), (0.4, "0.0 %")])
def test_limits_sheet_reads_percentage_as_budget_share(read_content, cell):
    rows = [["cost", cell, None, "parks"]]
    assert read_with_limits(read_content, rows, budget=200).limits[-1].min == 80
    with pytest.raises(mp.InputError, match='row 2, column "min": .* has no defined base'):
        read_with_limits(read_content, rows)


def test_percentage_limit_stays_literal_on_percentage_column(read_content):
    rows = [["id", "risk"], ["a", (0.1, "0%")], ["b", (0.4, "0%")]]
    for content, name in ((build_workbook(A=rows), "a.xlsx"), ("id,risk\na,10%\nb,40%\n", "a.csv")):
        instance = read_content(content, name, maximize="count", limit="risk<=45%")
        assert instance.limits[0].max == Decimal("0.45")


@pytest.mark.parametrize(("first", "second"), [((0.05, "0%"), 15), ((4, '"$"0'), "€5")])
def test_read_raises_for_inconsistent_number_format(read_content, first, second):
    content = build_workbook(A=[["id", "value"], ["a", first], ["b", second]])
    with pytest.raises(mp.InputError, match='row 3, column "value"'):
        read_content(content, "a.xlsx", maximize="value")


def test_read_treats_merged_number_as_label_unless_summed(read_content):
    rows = [["id", "phase", "value"], ["a", 2, 5], ["b", None, 7], ["c", 3, 1]]
    content = build_workbook(["B2:B3"], A=rows)
    assert get_column(read_content(content, "a.xlsx", maximize="value"), "phase") == [2, 2, 3]
    with pytest.raises(mp.InputError, match='row 3, column "phase": empty'):
        read_content(content, "a.xlsx", maximize="phase")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("name,Dam,Road\ncost,1,2\nvalue,3,4\nrisk,5,6\n", "a.csv", "transposed"),
        ("META\nkey;value\nbudget;9\nPROJECTS\nproject_id;cost\n1;2\n", "a.pb", "Pabulib"),
    ],
)
def test_read_names_unsupported_layout(read_content, text, name, message):
    with pytest.raises(mp.InputError, match=message):
        read_content(text, name, **OBJECTIVES)


@pytest.mark.parametrize("suffix", [".json", ".csv", ".xlsx", ".html"])
def test_read_names_saved_result(tmp_path, suffix):
    mp.write(mp.solve(mp.generate(6), threads=1), path := tmp_path / f"out{suffix}")
    with pytest.raises(mp.InputError, match="this is a saved result"):
        mp.read(path)


def test_reading_text_leaves_csv_module_unchanged(read_content):
    limit = csv.field_size_limit()
    with pytest.raises(mp.InputError, match="row 5: a cell has more than"):
        read_content(HEADER + ROWS + "x" * (limit + 1), **OBJECTIVES)
    assert csv.field_size_limit() == limit


def test_preview_works_without_objective(tmp_path):
    (path := tmp_path / "a.csv").write_text("Plan\nname,2027,2028\nDam,1,2\nRoad,3,4\nTotal,4,6\n")
    preview = preview_file(path)
    assert preview.rows == [(3, ["Dam", "1", "2"]), (4, ["Road", "3", "4"])]
    assert (preview.header_row, preview.numeric_columns) == (2, ["2027", "2028"])
    assert [(entry.row, entry.reason) for entry in preview.skipped] == [(5, "total row")]
    assert preview_file(path, **preview.suggested_options).numeric_columns == ["cost"]
    (path := tmp_path / "a.json").write_text(json.dumps({"projects": [{"id": "a", "x": 1}]}))
    assert preview_file(path)[:4] == (["id", "x"], ["x"], [(1, ["a", 1])], 1)
