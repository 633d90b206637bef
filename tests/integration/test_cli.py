"""The command line, as a user or a script meets it."""

import io
import json
import os
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.cli.rendering import progress
from moportfolio.cli.rendering.summary import print_summary
from moportfolio.core.status import Status
from moportfolio.core.text import format_percentage_bound
from moportfolio.portfolio.writers.json_output import write_front_json

SMALL = {
    "budget": 250,
    "max_projects": 2,
    "projects": [
        {"id": "crm", "name": "New CRM", "cost": 120, "profit": 300, "risk": 40},
        {"id": "erp", "cost": 200, "profit": 410, "risk": 75},
        {"id": "sso", "cost": 30.5, "profit": 45, "risk": 5},
    ],
    "links": [{"between": ["crm", "sso"], "profit": 25}],
}
SMALL_FRONT = [(455, 80), (410, 75), (370, 45), (300, 40), (45, 5), (0, 0)]


@pytest.fixture(autouse=True)
def write_small_plan(tmp_path):
    write_plan(tmp_path, SMALL)


def write_plan(directory, data):
    (directory / "plan.json").write_text(json.dumps(data))
    return str(directory / "plan.json")


def run_python(*arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        text=True,
        check=False,
    )


def list_imported_modules(*arguments):
    process = run_python("-X", "importtime", "-m", "moportfolio", *arguments)
    assert process.returncode == 0
    return {line.split("|")[-1].strip().split(".")[0] for line in process.stderr.splitlines()}


def collapse_spaces(text):
    return " ".join(text.split())


def test_solve_json_fills_stdout_and_matches_file(run_cli, tmp_path):
    process = run_cli("solve", "plan.json", "--json", "--out", "front.json", "--out", "front.csv")
    portfolios = json.loads(process.out)["portfolios"]
    assert process.code == 0
    assert [(p["totals"]["profit"], p["totals"]["risk"]) for p in portfolios] == SMALL_FRONT
    assert portfolios[0] == {
        "projects": ["erp", "sso"],
        "totals": {"profit": 455, "risk": 80, "cost": 230.5},
    }
    assert (tmp_path / "front.json").read_text() == process.out
    assert len((tmp_path / "front.csv").read_text("utf-8").splitlines()) == 1 + len(SMALL_FRONT)


def test_summary_shows_both_ends_with_names_and_stages(run_cli):
    text = collapse_spaces(run_cli("solve", "plan.json").out)
    for part in ["6 portfolios", "profit 455", "A most profit: erp, sso", "New CRM", "agent"]:
        assert part in text


@pytest.mark.parametrize("objectives", [1, 2, 3, 8])
def test_summary_fits_two_screens(run_cli, tmp_path, objectives):
    columns = [f"goal{k}" for k in range(objectives)]
    projects = [
        {"id": f"p{n}", **{c: 1 + (n + 3) * (k + 5) ** 2 % 23 for k, c in enumerate(columns)}}
        for n in range(9)
    ]
    senses = {column: "min" if k % 2 else "max" for k, column in enumerate(columns)}
    write_plan(tmp_path, {"objectives": senses, "projects": projects})
    lines = run_cli("solve", "plan.json").out.splitlines()

    assert len(lines) <= 80
    assert max(map(len, lines)) <= 80
    assert sum("is better" in line for line in lines) == (objectives if objectives > 1 else 0)
    best = sum(project["goal0"] for project in projects)
    assert any(line.split()[:2] == ["goal0", str(best)] for line in lines)


def test_summary_does_not_wrap_long_totals(run_cli, tmp_path):
    projects = [{"id": str(n), "profit": 10**13 + n, "risk": 10**13} for n in range(6)]
    write_plan(tmp_path, {"projects": projects})
    assert "profit 60,000,000,000,015 " in collapse_spaces(run_cli("solve", "plan.json").out)


def test_summary_escapes_user_text(run_cli, tmp_path):
    name = "[/b] :fire: \x1b[2J\u202e"
    project = {"id": "a", "name": name, name: 1, "risk": 1}
    objectives = {name: "max", "risk": "min"}
    write_plan(tmp_path, {"name": name, "objectives": objectives, "projects": [project]})
    out = run_cli("solve", "plan.json").out
    assert collapse_spaces(out).count(r"[/b] :fire: \x1b[2J\u202e") == 7

    write_plan(tmp_path, SMALL | {"rules": [{"include": [name]}]})
    err = run_cli("solve", "plan.json").err
    assert "[/b] :fire:" in err
    assert not set(out + err) & {"\x1b", "\u202e"}


def test_summary_survives_ascii_terminal(tmp_path):
    projects = [{"id": "東京 café", "profit": 2, "risk": 1}, {"id": "b", "profit": 1, "risk": 3}]
    plan = write_plan(tmp_path, {"projects": projects})
    process = run_python("-m", "moportfolio", "solve", plan, PYTHONIOENCODING="ascii")
    assert process.returncode == 0
    assert "?? caf?" in process.stdout
    assert "+-----" in process.stdout


@pytest.mark.parametrize(
    ("outcome", "phrases", "keys"),
    [
        ({"status": Status.COMPLETE, "gap": 0}, ["complete:", "with proof"], {"gap": 0}),
        (
            {"relative_gap": 0.01231, "interrupted": True},
            ["more than 1.24%", "stopped early"],
            {"relative_gap": 0.01231, "interrupted": True},
        ),
        ({"status": Status.INFEASIBLE}, ["infeasible:", "no portfolio meets"], {"gap": None}),
        (
            {"status": Status.UNKNOWN, "rounded": {"risk": Decimal("0.001")}},
            ["unknown:", "time limit", "steps of 0.001"],
            {"rounded": {"risk": 0.001}},
        ),
    ],
)
def test_solve_reports_status_in_summary_and_json(capsys, outcome, phrases, keys):
    instance = mp.Instance.from_dict(SMALL)
    units = dict.fromkeys(instance.columns, np.zeros(0, np.int64))
    empty = mp.Front(instance, Status.PARTIAL, np.zeros((0, 1), np.int64), units)
    front = replace(empty, **outcome)
    print_summary(replace(mp.decide(empty), front=front))
    text = collapse_spaces(capsys.readouterr().out)
    assert [phrase for phrase in phrases if phrase not in text] == []

    write_front_json(front, sys.stdout, {})
    actual = json.loads(capsys.readouterr().out)
    expected = keys | {"format": 1, "status": front.status, "portfolios": []}
    assert {key: actual[key] for key in expected} == expected


def test_summary_shows_tiny_gap_as_nonzero():
    assert format_percentage_bound(1e-9) == "0.01%"


def test_solve_proves_front_by_default(run_cli):
    result = json.loads(run_cli("solve", "plan.json", "--json").out)
    assert (result["status"], result["gap"]) == ("complete", 0)
    assert [stage["name"] for stage in result["stages"]] == ["agent", "search", "proof"]
    assert "complete: 6 portfolios, with proof" in run_cli("solve", "plan.json").out


def test_infeasible_exits_with_3_and_names_conflict_and_its_remedy(run_cli, tmp_path):
    rules = [{"exclude": ["sso"]}, {"name": "board decision", "include": ["crm", "erp"]}]
    write_plan(tmp_path, SMALL | {"rules": rules})
    process = run_cli("solve", "plan.json", "--json")
    result = json.loads(process.out)
    assert (process.code, result["status"], result["portfolios"]) == (3, "infeasible", [])
    assert result["conflict"] == ["the budget", "board decision"]
    assert result["remedies"] == ["raise the budget by 70, to 320"]
    process = run_cli("solve", "plan.json")
    assert process.code == 3
    assert "- the budget - board decision What would help: - raise the budget" in collapse_spaces(
        process.out
    )


def test_solve_returns_partial_with_gap_on_timeout(run_cli, tmp_path):
    write_plan(tmp_path, mp.generate(2000, synergy=True).to_dict())
    process = run_cli("solve", "plan.json", "--time-limit", "0.05", "--out", "front.json")
    result = json.loads((tmp_path / "front.json").read_text())
    assert (process.code, result["status"]) == (0, "partial")
    assert 0 < result["gap"] <= 1
    assert list(result["reference"]) == ["profit", "risk"]
    gap_text = format_percentage_bound(result["relative_gap"])
    assert f"more than {gap_text}" in collapse_spaces(process.out)


def test_solve_reads_mobkp_file(run_cli, tmp_path):
    (tmp_path / "small.in").write_text("3 2\n10\n6 5 1\n7 2 9\n4 1 1\n")
    portfolios = json.loads(run_cli("solve", "small.in", "--json").out)["portfolios"]
    assert [portfolio["projects"] for portfolio in portfolios] == [["1", "3"], ["2"]]


def test_finding_nothing_exits_with_4(run_cli, tmp_path):
    write_plan(tmp_path, SMALL | {"rules": [{"include": ["crm", "erp"]}]})
    process = run_cli("solve", "plan.json", "--json", "--method", "search", "--time-limit", "0.2")
    result = json.loads(process.out)
    assert (process.code, result["status"], result["portfolios"]) == (4, "unknown", [])


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("solve absent.json --json", "absent.json"),
        ("solve plan.json --weights 0", "weights"),
        ("solve plan.json --time-limit -1", "time"),
        ("solve plan.json --policy absent.safetensors", "absent.safetensors"),
        ("generate --projects -1 --out new.json", "projects"),
        ("generate --out new.csv", ".json"),
        ("example --out absent/new.json", "absent"),
        ("train --out absent/policy.safetensors", "absent"),
    ],
)
def test_cli_prints_one_error_for_bad_input(run_cli, command, named):
    process = run_cli(*command.split())
    assert (process.code, process.out, len(process.err.splitlines())) == (2, "", 1)
    assert named in process.err


@pytest.mark.parametrize("target", ["plan.json", "./plan.json", "absent/front.csv", "front.txt"])
def test_solve_validates_outputs_before_solving(run_cli, monkeypatch, tmp_path, target):
    monkeypatch.setattr(mp, "solve", lambda *_, **__: pytest.fail("solve was called"))
    assert run_cli("solve", "plan.json", "--out", "good.csv", "--out", target).code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]
    assert json.loads((tmp_path / "plan.json").read_text()) == SMALL


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_solve_writes_files_silently_on_broken_pipe(run_cli, tmp_path, options):
    run_cli("solve", "plan.json")  # Any compiling, and its notice, happen here.
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        arguments = ["solve", "plan.json", "--out", "front.json", *options]
        process = run_python("-m", "moportfolio", *arguments, stdout=pipe)
    assert (process.returncode, process.stderr) == (1, "")
    assert len(json.loads((tmp_path / "front.json").read_text())["portfolios"]) == len(SMALL_FRONT)


def test_help_imports_no_heavy_library():
    modules = list_imported_modules("--help")
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "pydantic"}


def test_solve_imports_only_what_it_needs(tmp_path):
    modules = list_imported_modules("solve", write_plan(tmp_path, SMALL))
    assert "numba" in modules
    assert not modules & {"torch", "pandas", "networkx", "pymoo", "matplotlib"}


def test_progress_draws_only_on_terminal_and_erases_itself(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(sys, "stderr", screen)
    with progress.open_progress_line() as show:
        assert show is None

    monkeypatch.setattr(screen, "isatty", lambda: True)
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.open_progress_line() as show:
        show(SimpleNamespace(stage="search", points=1234, relative_gap=None))
    assert "1,234 portfolios found. Search" in screen.getvalue()
    assert screen.getvalue().endswith("\x1b[2K")


def test_generate_saves_seeded_instance(run_cli):
    options = ["--projects", "20", "--topology", "er", "--synergy", "--seed", "4"]
    assert run_cli("generate", *options, "--out", "new.json").code == 0
    assert mp.read("new.json").to_dict() == mp.generate(20, "er", True, 4).to_dict()


def test_example_solutions_satisfy_rules(run_cli):
    assert run_cli("example", "--out", "new.json").code == 0
    portfolios = json.loads(run_cli("solve", "new.json", "--json").out)["portfolios"]
    assert len(portfolios) > 20
    assert all("dust" in p["projects"] and p["totals"]["cost"] <= 4000 for p in portfolios)


def test_train_names_missing_extra(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    process = run_cli("train", "--out", "policy.safetensors")
    assert process.code == 2
    assert 'pip install ".[train]"' in process.err


def test_train_passes_its_options_and_logs_progress(run_cli, monkeypatch):
    calls = []

    def record_training(job, preset, instances, initial_policy):
        calls.append((job.out.name, job.steps, job.seed, job.resume, job.device_name, preset))
        job.progress(SimpleNamespace(steps=7, total_steps=7, seconds=2.0, score=0.5, entropy=1.0))

    monkeypatch.setattr("moportfolio.training.portfolio.train_policy", record_training)
    options = ["--steps", "7", "--seed", "3", "--resume", "--device", "cpu"]
    process = run_cli("train", "portfolio", "--out", "p.safetensors", *options)
    assert (process.code, calls) == (0, [("p.safetensors", 7, 3, True, "cpu", "default")])
    assert "7 of 7 steps" in process.err


def test_public_names_import():
    assert all(getattr(mp, name) for name in mp.__all__)
    assert not hasattr(mp, "slove")


def test_summary_states_plan_limits_as_typed(run_cli):
    run_cli("template", "--kind", "multi-year", "--out", "plan.xlsx")
    text = collapse_spaces(run_cli("convert", "plan.xlsx", "--out", "copy.json").out)
    for part in [
        "2027 to 2031; 12 projects can move",
        "risk 31; cost 2,710 (with each first option)",
        "550 in 2027, 450 in 2028, 450 in 2029, 450 in 2030, 300 in 2031, with carry-over",
        "share of cost at least 30% where ward = east or south",
        "cost at most 900 for each ward",
        "mains after design",
    ]:
        assert part in text
