"""Headers, merged cells and units as planners lay them out."""

import io
import zipfile

import pytest

import moportfolio as mp
from tests.support.workbooks import build_workbook, get_column

OBJECTIVES = {"maximize": "benefit", "minimize": "risk"}
PLAN = [["Dam", 120, 30, 300, 4], ["Road", 200, 10, 410, 7], ["Park", 30, 5, 45, 1]]


def write_workbook(path, rows, merged_ranges=()):
    path.write_bytes(build_workbook(merged_ranges, Plan=rows))
    return path


@pytest.mark.parametrize(
    ("upper", "lower", "second"),
    [
        (["Project", "Cost", None, "Benefit", "Risk"], [None, 2027, 2028], "Cost 2028"),
        (["Project", "Cost", "Cost", "Benefit", "Risk"], [None, "capex", "opex"], "Cost opex"),
        ([None, "Cost", None, "Benefit"], ["Project", 2027, 2028, 2027, 2028], "Cost 2028"),
        ([None, "Money", None, "Scores"], ["Project", "Cost", "Opex", "Benefit", "Risk"], "Opex"),
        (["Project", "Cost", "Opex", "Benefit", "Risk"], [None, 2027, 2027, 2030, 2030], "Opex"),
        (["Capital plan"], ["Project", 2027, 2028, "Benefit", "Risk"], "2028"),
    ],
)
def test_read_joins_two_header_rows(tmp_path, upper, lower, second):
    instance = mp.read(write_workbook(tmp_path / "a.xlsx", [upper, lower, *PLAN]), maximize=second)
    assert list(instance.ids) == ["Dam", "Road", "Park"] and get_column(instance, second) == [
        30,
        10,
        5,
    ]


@pytest.mark.parametrize("groups", [("North", "South"), (2027, 2028)])
def test_read_fills_merged_label_down(tmp_path, groups):
    labels = ["Group", groups[0], None, groups[1]]
    rows = [["Project", "Cost", "Opex", "Benefit", "Risk"], *PLAN]
    rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
    path = write_workbook(tmp_path / "a.xlsx", rows, ["A2:A3"])
    assert list(mp.read(path, where=f"group={groups[0]}", id="project", **OBJECTIVES).ids) == [
        "Dam",
        "Road",
    ]


def test_read_does_not_repeat_merged_amount(tmp_path):
    rows = [["Project", "Benefit", "Risk"], ["Dam", 300, 4], ["Road", None, 7]]
    with pytest.raises(mp.InputError, match='row 3, column "Benefit": empty'):
        mp.read(write_workbook(tmp_path / "a.xlsx", rows, ["B2:B3"]), **OBJECTIVES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_excels_tab_separated_text(tmp_path, encoding):
    path = tmp_path / "a.txt"
    path.write_text("Project\tBenefit\tRisk\nDam\t300\t4\nRoad\t410\t7\n", encoding)
    assert get_column(mp.read(path, **OBJECTIVES), "Benefit") == [300, 410]


@pytest.mark.parametrize("heading", ["Cost (k€)", "Cost £'000", "Cost, $M", "Cost in thousands"])
def test_read_raises_for_currency_budget_on_scaled_column(tmp_path, heading):
    path = write_workbook(
        tmp_path / "a.xlsx", [["Project", heading, "Opex", "Benefit", "Risk"], *PLAN]
    )
    assert mp.read(path, budget="300", **OBJECTIVES).to_dict()["limits"][0]["max"] == 300
    with pytest.raises(mp.InputError, match="counts thousands or millions"):
        mp.read(path, budget="€300,000", **OBJECTIVES)


def test_read_rejects_workbook_with_huge_repeated_text(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", [["x" * 30_000] * 100] * 100)
    with pytest.raises(mp.InputError, match="256 MB of text"):
        mp.read(path)


def test_read_rejects_truncated_workbook(tmp_path):
    whole = write_workbook(tmp_path / "a.xlsx", PLAN).read_bytes()
    assert zipfile.is_zipfile(io.BytesIO(cut := whole[:100] + whole[130:]))
    (tmp_path / "a.xlsx").write_bytes(cut)
    with pytest.raises(mp.InputError, match="cannot open this as a workbook"):
        mp.read(tmp_path / "a.xlsx")


def test_outline_numbers_do_not_hide_group_sums(read_content):
    text = "WBS,name,cost,value\n1,Roads,300,120\n1.1,a,100,50\n1.2,b,200,70\n"
    text += "2,Parks,350,100\n2.1,c,300,90\n2.2,d,50,10\n"
    with pytest.raises(mp.InputError, match="--skip-rows 2,5"):
        read_content(text, maximize="value", budget=500)


@pytest.mark.parametrize(
    ("row", "options", "expected_count"),
    [
        ("Total cost,150,", {}, 3),
        ("All-weather pitch,70,100", {}, 4),
        ("Balance,20,", {"skip_incomplete": True}, 3),
    ],
)
def test_read_accepts_unambiguous_last_row(read_content, row, options, expected_count):
    text = f"name,cost,value\nPier,60,90\nPond,50,60\nPath,40,55\n{row}\n"
    assert len(read_content(text, maximize="value", budget=100, **options).ids) == expected_count
