"""The `graph` command."""

import csv
import json

import pytest

from moportfolio.data import EXAMPLE

CITIES, NETWORK = EXAMPLE.with_name("cities.csv"), EXAMPLE.with_name("network.csv")


def test_graph_saves_result_and_trace(run_cli, tmp_path):
    (tmp_path / "star.csv").write_text("=$\\hub$,a\n=$\\hub$,b\n=$\\hub$,c\n")
    outputs = ["--out", "a.json", "--trace", "t.csv", "--trace", "t.svg", "--trace", "t.json"]
    for _ in range(2):  # the second run replaces the outputs of the first
        process = run_cli("graph", "cover", "star.csv", "--method", "agent", "--json", *outputs)
        result = json.loads(process.out)
        assert (result["status"], result["nodes"], result["value"]) == ("complete", ["=$\\hub$"], 1)
    assert (tmp_path / "a.json").read_text() == process.out
    assert json.loads((tmp_path / "t.json").read_text())["greedy"][0]["node"] == "=$\\hub$"
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert [row["policy_node"] for row in rows] == ["'=$\\hub$"]
    assert "policy 1, greedy 1" in (tmp_path / "t.svg").read_text()
    process = run_cli("graph", "cover", "star.csv", "--trace", "star.csv", "--force")
    assert (process.code, "input file" in process.err) == (2, True)
    assert run_cli("graph", "cover", "star.csv", "--out", "t.json").code == 2


@pytest.mark.parametrize(("option", "name"), [("--out", "mine.json"), ("--trace", "mine.csv")])
def test_graph_overwrites_user_file_only_with_force(run_cli, tmp_path, option, name):
    (path := tmp_path / name).write_text("mine")
    arguments = ["graph", "cut", NETWORK, "--method", "agent", option, name]
    assert ("--force" in run_cli(*arguments).err, path.read_text()) == (True, "mine")
    assert (run_cli(*arguments, "--force").code, "value" in path.read_text("utf-8")) == (0, True)


def test_reader_options_reach_reader(run_cli, tmp_path):
    (tmp_path / "a.csv").write_bytes("from;to;км;мин\nа;б;1.200;5\nа;в;950;6\n".encode("cp1251"))
    options = ["--encoding", "cp1251", "--weight", "км", "--decimal", ",", "--json"]
    assert json.loads(run_cli("graph", "cut", "a.csv", *options).out)["value"] == 2150


def test_graph_summarizes_examples(run_cli):
    assert "through 40 nodes" in run_cli("graph", "tour", CITIES, "--method", "agent").out
    assert "40 nodes and 76 edges" in run_cli("graph", "cut", NETWORK, "--method", "agent").out


def test_graph_accepts_policy_only_for_matching_problem(run_cli):
    pytest.importorskip("torch")
    process = run_cli("train", "cut", "--out", "p.safetensors", "--steps", 200, "--device", "cpu")
    assert (process.code, "loss" in process.err) == (0, True)
    options = [NETWORK, "--method", "agent", "--policy", "p.safetensors"]
    assert [run_cli("graph", problem, *options).code for problem in ("cut", "cover")] == [0, 2]
