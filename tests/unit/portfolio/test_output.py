"""JSON and CSV files, read back by the standard library and compared with the input's own sums."""

import csv
import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import pack_bits
from moportfolio.portfolio.writers import selection_text
from moportfolio.portfolio.writers.json_output import format_plain_number

SPECIAL_CHARACTER_IDS = [
    "007",
    "7",
    "a,b",
    'say "hi"',
    "x;=1+1",
    "=cmd()",
    "two\nlines",
    "é東京",
    "back\\",
]


def build_document(gain="profit", loss="risk"):
    projects = [
        {"id": name, gain: Decimal("123456789012345.01") + n, loss: Decimal(n + 1) / 10**7}
        for n, name in enumerate(SPECIAL_CHARACTER_IDS)
    ]
    return {"objectives": {gain: "max", loss: "min"}, "projects": projects}


def solve_document(data):
    return mp.solve(mp.Instance.from_dict(data))


def sum_column(data, ids, column):
    return sum(Fraction(p[column]) for p in data["projects"] if p["id"] in ids)


def read_csv_rows(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize(
    ("number", "text"),
    [
        ("1E+3", "1000"),
        ("1E-9", "0.000000001"),
        ("230.50", "230.5"),
        ("100.00", "100"),
        ("0.00", "0"),
        ("-0.30", "-0.3"),
        ("1234567890123456789012345678901234.5", "1234567890123456789012345678901234.5"),
    ],
)
def test_output_prints_plain_numbers_with_all_digits(number, text):
    assert format_plain_number(Decimal(number)) == text


def test_json_has_exact_totals_and_every_id(tmp_path):
    data = build_document()
    front = solve_document(data)
    mp.write(front, tmp_path / "front.json")
    result = json.loads((tmp_path / "front.json").read_text(), parse_float=Fraction)

    assert (result["format"], result["status"]) == (1, front.status)
    assert result["objectives"] == data["objectives"]
    assert result["stages"][-1]["points"] == len(result["portfolios"]) == len(front)
    assert result["portfolios"][0]["projects"] == SPECIAL_CHARACTER_IDS
    for portfolio in result["portfolios"]:
        assert portfolio["totals"] == {
            column: sum_column(data, portfolio["projects"], column) for column in ("profit", "risk")
        }


def test_csv_has_exact_totals_and_every_id(tmp_path):
    data = build_document()
    front = solve_document(data)
    mp.write(front, tmp_path / "front.CSV")
    header, *rows = read_csv_rows(tmp_path / "front.CSV")

    assert header == ["portfolio", "profit", "risk", "projects"]
    assert [int(row[0]) for row in rows] == list(range(1, len(front) + 1))
    assert json.loads(rows[0][-1]) == SPECIAL_CHARACTER_IDS
    for _, profit, risk, ids in rows:
        assert Fraction(profit) == sum_column(data, json.loads(ids), "profit")
        assert Fraction(risk) == sum_column(data, json.loads(ids), "risk")


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("column", ["=1+1", "+a", "-a", "@a"])
def test_csv_escapes_formulas(tmp_path, column, delimiter):
    mp.write(solve_document(build_document(gain=column)), tmp_path / "front.csv")
    cells = [cell for row in read_csv_rows(tmp_path / "front.csv", delimiter) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert read_csv_rows(tmp_path / "front.csv")[0][1] == f"'{column}"


def test_csv_headings_stay_distinct(tmp_path):
    mp.write(solve_document(build_document("projects", "portfolio")), tmp_path / "front.csv")
    header = read_csv_rows(tmp_path / "front.csv")[0]
    assert header == ["portfolio_", "projects", "portfolio", "projects_"]


def test_saved_instance_preserves_digits(tmp_path):
    data = build_document()
    mp.write(mp.Instance.from_dict(data), tmp_path / "instance.json")
    saved = json.loads((tmp_path / "instance.json").read_text(), parse_float=Decimal)
    assert saved["projects"] == data["projects"]


def test_write_creates_nothing_for_unknown_suffix(tmp_path):
    with pytest.raises(mp.InputError, match=r"front\.txt.*\.json or \.csv"):
        mp.write(solve_document(build_document()), tmp_path / "front.txt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("project_count", [1, 8, 65, 200])
def test_selection_texts_match_plain_join(project_count, monkeypatch):
    monkeypatch.setattr(selection_text, "MAX_BATCH_BYTES", 100)
    ids = [f"é{index}" for index in range(project_count)]
    chosen = np.random.default_rng(0).random((50, project_count)) < np.linspace(0, 1, 50)[:, None]
    expected = [
        ", ".join(ids[index] for index in range(project_count) if row[index]) for row in chosen
    ]
    assert list(selection_text.iterate_selection_texts(pack_bits(chosen), ids, ", ")) == expected
