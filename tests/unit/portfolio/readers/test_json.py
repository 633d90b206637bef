from decimal import Decimal

import pytest

from moportfolio.core.errors import InputError
from moportfolio.formats import content, json_loading
from moportfolio.portfolio.model.loading import read

TEXT = """{
  "budget": 0.3,
  "projects": [
    {"id": "café", "cost": 0.1, "profit": 3e2, "risk": 5.551115123125783e-17},
    {"id": 7, "cost": 0.20, "profit": 1234567890123456789012345678901.25, "risk": 1}
  ]
}
"""


def get_error_message(tmp_path, content):
    path = tmp_path / "plan.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        read(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and message.isprintable()
    return message


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_exact_values_however_file_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "plan.json"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    instance = read(str(path))
    assert instance.ids == ("café", "7")
    assert instance.limits[0].max == Decimal("0.3")
    assert {
        name: (c.linear_coefficients.tolist(), c.decimals) for name, c in instance.columns.items()
    } == {
        "profit": ([30000, 123456789012345678901234567890125], 2),
        "risk": ([5551115123125783, 10**32], 32),
        "cost": ([1, 2], 1),
    }


@pytest.mark.parametrize(
    ("old", "new", "location", "fix"),
    [
        ("0.3,", "0.3", "line 3, column 3", "Expecting ','"),
        ("0.3,", "0.3, // euros", "line 2, column 18", "no comments"),
        ("0.3,", "1,000,", "line 2, column 15", "plain numbers"),
        ('"budget"', "“budget”", "line 2, column 3", "straight double quotes"),
        ('"budget":', '"budget"', "line 2, column 12", "Expecting ':'"),
        ('"risk": 1}', '"risk": 1,}', "line 5", "trailing comma"),
        ("]\n}", "]", "line 7", "Expecting ','"),
        ("]\n}", "]}}", "line 6", "Extra data"),
        ("café", "C:\\plans", "line 4", "escape"),
        ("café", "two\nlines", "line 4", "control character"),
        ("0.3,", '0.3, "budget": 1,', '"budget" appears twice', "Keep one"),
        ('"risk": 1', '"risk": 1, "risk": 1', 'project 2: the key "risk" appears', "Keep one"),
        ("0.1", "NaN", 'project 1 ("café"), column "cost"', "not a finite number"),
        ("0.3", "-Infinity", '"budget"', "not a finite number"),
        ("0.3", "1e999999999", '"budget"', "more than 100 digits"),
        ("0.3", "1e-999999999", '"budget"', "more than 100 digits"),
        ("0.3", "1e" + "9" * 30, '"budget"', "more than 100 digits"),
        pytest.param("0.3", "9" * 5000, '"budget"', "more than 100 digits", id="long"),
        ("café", "\\ud83d", "project 1", "lone surrogate"),
        ('"cost": 0.1', '"\\ud83d": 0.1', "project 1", "lone surrogate"),
    ],
)
def test_faults_name_location_and_fix(tmp_path, old, new, location, fix):
    message = get_error_message(tmp_path, TEXT.replace(old, new))
    assert location in message and fix in message


def test_files_that_hold_no_instance(tmp_path):
    assert "is empty" in get_error_message(tmp_path, " \n")
    assert "is a JSON object" in get_error_message(tmp_path, "id,cost\na,1\n")
    assert "line 4: this is not UTF-8" in get_error_message(tmp_path, TEXT.encode("cp1252"))
    assert "nested too deeply" in get_error_message(tmp_path, "[" * 200_000)


def test_paths_that_cannot_be_read(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="cannot read the file"):
            read(path)
    with pytest.raises(InputError, match="use Instance.from_dict"):
        read({"projects": []})


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_BYTES", "larger than"),
        ("MAX_VALUES", "more than 3 values"),
        ("MAX_CONTAINERS", "more than 3 lists and objects"),
        ("MAX_KEYS", "more than 3 keys"),
    ],
)
def test_size_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(content if limit == "MAX_BYTES" else json_loading, limit, 3)
    assert message in get_error_message(tmp_path, TEXT)


KNAPSACK = "2 2\n10\n6 5 1\n7 -2 9\n2\n5 1\n-2 9\n"


@pytest.mark.parametrize("name", ["small.in", "small.TXT"])
@pytest.mark.parametrize(
    "text",
    [
        KNAPSACK,
        KNAPSACK[: KNAPSACK.index("\n2\n")],
        "\ufeff" + KNAPSACK.replace("\n", " \r\n\r\n").replace(" ", "\t "),
        KNAPSACK.replace("\n", "\r"),
    ],
)
def test_mobkp_text_gives_instance_of_its_json(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read(tmp_path / name).to_dict() == {
        "name": "small",
        "objectives": {"v1": "max", "v2": "max"},
        "budget": 10,
        "projects": [
            {"id": "1", "cost": 6, "v1": 5, "v2": 1},
            {"id": "2", "cost": 7, "v1": -2, "v2": 9},
        ],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "line 1: the file ends before the number of projects"),
        (TEXT, "line 1: .* files with .json"),
        ("2 9\n", "line 1: .* 1 to 8 objectives, not 9"),
        ("999999999 2\n", "line 1: .* 100,000 projects"),
        ("2 2\n6 5 1\n", "line 2: expected the budget"),
        ("2 2\n10\n\n6 5,5 1\n", 'line 4: .* project 1 of 2 .* found "6 5,5 1"'),
        ("2 2\n10\n6 5 1\n", "line 4: the file ends before .* project 2 of 2"),
        ("1" + KNAPSACK[1:], "line 4: expected the number of points"),
        ("3" + KNAPSACK[1:], "line 5: .* project 3 of 3"),
        (KNAPSACK[:-5], "line 7: the file ends before point 2 of 2"),
        (KNAPSACK + "1 1\n", "line 8: the file goes on"),
        ("2 2\n" + "9" * 5000, "line 2: expected the budget"),
        pytest.param("\n" * 1_000_001, "the file has more than 1,000,000 lines", id="long"),
    ],
)
def test_mobkp_errors_name_line(tmp_path, text, expected):
    (tmp_path / "bad.in").write_bytes(text.encode())
    with pytest.raises(InputError, match=f"bad.in: {expected}"):
        read(tmp_path / "bad.in")
