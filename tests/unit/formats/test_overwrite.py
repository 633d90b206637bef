"""A command replaces only an earlier output of the same kind, unless forced."""

import json
import re
import zipfile

import openpyxl
import pytest

import moportfolio as mp


@pytest.mark.parametrize(
    "command",
    [
        "solve plan.json --out plan.xlsx",
        "convert plan.json --out plan.xlsx",
        "generate --out plan.xlsx",
        "template --out plan.xlsx",
        "generate --out plan.json",
        "example --out plan.json",
        "solve plan.xlsx --out plan.json",
        "solve plan.xlsx --out own.csv",
        "solve plan.xlsx --out own.html",
        "convert plan.xlsx --out own.json",
        "generate --out own.json",
        "convert plan.xlsx --out example.json",
    ],
)
def test_commands_overwrite_user_file_only_with_force(run_cli, tmp_path, command):
    for setup in ("template --out plan.xlsx", "convert plan.xlsx --out plan.json"):
        assert run_cli(*setup.split()).code == 0
    run_cli("example", "--out", "example.json")
    (tmp_path / "own.csv").write_text("portfolio,cost,projects\r\nroads,4,3\r\n", newline="")
    (tmp_path / "own.html").write_text("<!doctype html><p>moportfolio results")
    (tmp_path / "own.json").write_text(json.dumps({"projects": [{"id": "a"}]}, indent=2))
    content = (target := tmp_path / command.split()[-1]).read_bytes()
    result = run_cli(*command.split())
    assert (result.code, target.read_bytes()) == (2, content)
    assert "--force" in result.err
    inode = target.stat().st_ino
    assert run_cli(*command.split(), "--force").code == 0
    assert target.stat().st_ino != inode  # A template is replaced by an identical one.


@pytest.mark.parametrize(
    "command",
    [
        "solve in.xlsx --out a.json --out a.csv --out a.xlsx --out a.html",
        "convert in.xlsx --out a.json",
        "convert in.xlsx --out a.xlsx",
        "generate --out a.json",
        "generate --family multi-year --out a.xlsx",
        "example --out a.json",
    ],
)
def test_commands_overwrite_their_unchanged_output(run_cli, command):
    run_cli("template", "--out", "in.xlsx")
    assert [run_cli(*command.split()).code for _ in range(2)] == [0, 0]


def test_convert_protects_resaved_workbook(tmp_path):
    mp.write(instance := mp.generate(5), path := tmp_path / "plan.xlsx")
    openpyxl.load_workbook(path).save(path)
    with pytest.raises(mp.InputError, match="--force"):
        mp.write(instance, path)


def add_sheet(path):
    workbook = openpyxl.load_workbook(path)
    workbook.create_sheet("mine")["A1"] = "a remark"
    workbook.save(path)


def change_last_digit(path):
    path.write_bytes(re.sub(rb"(?s)\d(\D*)\Z", rb"77\1", path.read_bytes()))


@pytest.mark.parametrize(
    ("command", "edit_file"),
    [
        ("solve in.xlsx --out a.xlsx", add_sheet),
        ("solve in.xlsx --out a.csv", change_last_digit),
        ("solve in.xlsx --out a.html", change_last_digit),
        ("convert in.xlsx --out a.json", change_last_digit),
        ("export in.xlsx --objective-weights benefit=1 --out a.lp", change_last_digit),
    ],
)
def test_commands_protect_edited_output(run_cli, tmp_path, command, edit_file):
    run_cli("template", "--out", "in.xlsx")
    assert run_cli(*command.split()).code == 0
    edit_file(path := tmp_path / command.split()[-1])
    content = path.read_bytes()
    assert (run_cli(*command.split()).code, path.read_bytes()) == (2, content)


def test_outputs_omit_text_of_rows_that_were_left_out(run_cli, tmp_path):
    (tmp_path / "in.csv").write_text(
        "id,status,cost,profit,risk,requires\na,open,1,2,3,\nb,open,2,3,1,Merger\n"
        "Merger,secret,3,4,5,\n\nNote: layoffs follow\n"
    )
    outputs = [tmp_path / f"out{suffix}" for suffix in (".json", ".html", ".xlsx", ".csv")]
    arguments = [text for path in outputs for text in ("--out", path)]
    assert run_cli("solve", "in.csv", "--where", "status=open", *arguments).code == 0
    with zipfile.ZipFile(outputs.pop(2)) as archive:
        contents = [*map(archive.read, archive.namelist()), *(x.read_bytes() for x in outputs)]
    assert not re.search(rb"Merger|secret|layoffs", b"".join(contents))
    assert json.loads(outputs[0].read_text())["source"]["skipped"][0] == {
        "row": 4,
        "reason": "left out by --where",
    }
