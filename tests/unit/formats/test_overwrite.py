"""A command replaces only an earlier output of the same kind, unless forced."""

import json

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
def test_a_users_file_is_replaced_only_with_force(run_cli, tmp_path, command):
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
def test_a_command_can_be_repeated(run_cli, command):
    run_cli("template", "--out", "in.xlsx")
    assert [run_cli(*command.split()).code for _ in range(2)] == [0, 0]


def test_a_converted_workbook_is_the_users_once_it_is_saved(tmp_path):
    mp.write(instance := mp.generate(5), path := tmp_path / "plan.xlsx")
    openpyxl.load_workbook(path).save(path)
    with pytest.raises(mp.InputError, match="--force"):
        mp.write(instance, path)
