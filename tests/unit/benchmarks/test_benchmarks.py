import dataclasses
import io
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rich.console import Console

from moportfolio.baselines.portfolio.exact import (
    build_baseline_model,
    compute_epsilon_front,
)
from moportfolio.baselines.portfolio.highs import HighsSolver
from moportfolio.benchmarks.harness import study, table
from moportfolio.benchmarks.harness.command import measure_command
from moportfolio.benchmarks.studies.portfolio import large, latency, speed, timing_tables
from moportfolio.benchmarks.studies.portfolio.evaluation import comparison, epsilon, timing
from moportfolio.core.errors import InputError
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from tests.support.bench_command import run_bench

TWO_PROJECTS = {
    "budget": 3,
    "projects": [
        {"id": "a", "cost": 2, "profit": 30, "risk": 1},
        {"id": "b", "cost": 2, "profit": 10, "risk": 3},
    ],
}


def test_study_raises_on_infeasible_portfolio():
    with pytest.raises(RuntimeError, match="infeasible portfolio"):
        study.compute_verified_gains(Instance.from_dict(TWO_PROJECTS), np.ones((1, 2), dtype=bool))


def test_time_to_target_returns_wall_time():
    def run_search(time_limit):
        return speed.Runs(time_limit + 7, [np.array([[time_limit, 1]])])

    origin = np.zeros(2)
    seconds = speed.find_time_to_target(run_search, speed.Runs(1, [np.array([[0.1, 1]])]), origin)
    assert 7.1 <= seconds < 7 + 0.1 * speed.TIME_LIMIT_GROWTH
    assert (
        speed.find_time_to_target(run_search, speed.Runs(1, [np.array([[2, 1]])]), origin) is None
    )


def test_peak_memory_covers_only_child_command():
    fill = "import os; b'x' * int(os.environ['SIZE'])"
    small, big = (
        measure_command(sys.executable, "-c", fill, environment={"SIZE": size})
        for size in ("1", "50000000")
    )
    assert big.megabytes - small.megabytes == pytest.approx(50, abs=8)


def test_measure_command_raises_on_failure():
    with pytest.raises(RuntimeError, match="broken"):
        measure_command(sys.executable, "-c", "raise SystemExit('broken')")


def test_table_shows_every_value_as_plain_text():
    rows = [
        {
            "study": "one",
            "name": "[bold]x",
            "seeds": [5, 6, 7],
            "speed_up": 1234.5,
            "proven": False,
        },
        {"study": "one", "other": 0.123456, "missing": None},
    ]
    record = {"rows": rows, "settings": {"seed": 3}, "versions": {}, "hardware": {"cores": 2}}
    output = io.StringIO()
    table.print_record(record, {"one": study.Study(list)}, Console(file=output))
    words = " ".join(output.getvalue().split())
    for text in (
        "[bold]x",
        "5 to 7",
        "speed up 1,234",
        "proven no",
        "0.12346",
        "missing -",
        "cores 2",
    ):
        assert text in words


@pytest.mark.parametrize("measures", [3, 30])
def test_table_keeps_numbers_unwrapped_at_100_columns(measures):
    rows = [
        {"study": "one", **{f"measure_{key}": 100_000 * key + row for key in range(1, measures)}}
        for row in range(40)
    ]
    output = io.StringIO()
    record = {"rows": rows, "settings": {}, "versions": {}, "hardware": {}}
    table.print_record(record, {"one": study.Study(list)}, Console(file=output, width=100))
    assert {str(value) for row in rows for value in row.values()} <= set(output.getvalue().split())


def test_quick_speed_study():
    rows = json.loads(run_bench("speed", "--quick", "--json").stdout)["rows"]
    alone, searched, _, _ = rows
    assert 0 < alone["hypervolume_percent"] <= searched["hypervolume_percent"] <= 100 + 1e-9
    assert searched["speedup"] == pytest.approx(searched["nsga2_seconds"] / searched["seconds"])


def test_bench_exits_with_2_for_unknown_study():
    assert run_bench("sped").exit_code == 2


@pytest.mark.parametrize("third_objective", [{}, {"cost": "max"}])
def test_listed_subproblems_match_baseline_run(third_objective):
    objectives = {"profit": "max", "risk": "min"} | third_objective
    instance = Instance.from_dict(generate(15, seed=1).to_dict() | {"objectives": objectives})
    solved = []

    class RecordingSolver(HighsSolver):
        def solve_weighted_sum(self, weights, constraints, time_limit):
            solved.append([-constraint.upper_bound for constraint in constraints])
            return super().solve_weighted_sum(weights, constraints, time_limit)

    gains = compute_epsilon_front(instance, solver=RecordingSolver).gains
    _, model = build_baseline_model(instance)
    _, subproblems, is_complete = epsilon.list_subproblems(model, gains, 60)
    assert is_complete
    assert [list(subproblem.lower_bounds.values()) for subproblem in subproblems] == solved
    assert len(subproblems) == len(gains) + 1 or third_objective
    assert epsilon.list_subproblems(model, gains, 0)[1:] == ([], False)


def test_sample_order_spreads_any_prefix():
    order = list(epsilon.generate_sample_indices(160))
    assert sorted(order) == list(range(5, 160, 10))
    assert sorted(index // 40 for index in order[:4]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("time_limit", "is_complete", "basis", "call_count"),
    [
        (1000, True, "measured", None),
        (9, True, "estimated", 5),
        (9, False, "at least", 5),
        (0.75, True, "at least", 2),
    ],
)
def test_baseline_runs_fully_only_if_estimate_fits(
    monkeypatch, time_limit, is_complete, basis, call_count
):
    instance = generate(25, seed=1)
    gains = compute_epsilon_front(instance).gains
    schedule = epsilon.list_subproblems(build_baseline_model(instance)[1], gains, 60)
    durations = []

    class OneSecondSolver(HighsSolver):
        def solve_weighted_sum(self, weights, constraints, time_limit):
            durations.append(min(1, time_limit))
            result = super().solve_weighted_sum(weights, constraints, 60)
            return result._replace(is_proven=time_limit >= 1)

    for module in ("baselines.portfolio.exact", "benchmarks.harness.study"):
        clock = SimpleNamespace(perf_counter=lambda: sum(durations))
        monkeypatch.setattr(f"moportfolio.{module}.time", clock)
    schedule = schedule._replace(is_complete=is_complete)
    row = epsilon.time_baseline(instance, OneSecondSolver, schedule, time_limit)
    assert row["basis"] == basis
    assert row["seconds"] == (len(gains) + 1) * min(1, time_limit / 3)
    assert len(durations) == (call_count or epsilon.SAMPLE_COUNT + len(schedule.subproblems))
    if basis == "estimated":
        assert row["same_optima"]
        incomplete = epsilon.list_subproblems(build_baseline_model(instance)[1], gains - [1, 0], 60)
        row = epsilon.time_baseline(instance, OneSecondSolver, incomplete, time_limit)
        assert row["same_optima"] is False


def test_groups_give_geometric_mean_and_count_what_was_not_proven():
    rows = [
        {"objectives": 2, "projects": projects, "speedup": speedup, "speedup_basis": basis}
        for projects, speedup, basis in [
            (50, 100, "measured"),
            (100, 900, "estimated"),
            (150, 1, "measured"),
            (200, 5000, "measured"),
            (900, None, None),
        ]
    ]
    small, big = comparison.summarize_size_groups(rows)
    assert small["geometric_mean"] == pytest.approx(300)
    assert (small["minimum"], small["speedup_basis"]) == (100, "estimated")
    assert (big["instances"], big["compared"]) == (2, 1)


@pytest.fixture
def suite_directory(tmp_path):
    for name in ("right", "wrong", "unchecked", "unreadable"):
        (tmp_path / f"{name}.json").write_text(json.dumps(TWO_PROJECTS))
    (tmp_path / "right.front.csv").write_text(
        "\ufeffrisk, profit\r\n0,0\r\n\r\n1,30.0\r\n", "utf-8"
    )
    (tmp_path / "wrong.front.csv").write_text("profit,risk\n30,1\n")
    (tmp_path / "unreadable.front.csv").write_text("profit,risk\n30,nan\n")
    (tmp_path / "broken.json").write_text("{")
    (tmp_path / "listed.in").write_text("2 3\n3\n2 5 1 1\n2 1 5 1\n2\n5 1 1\n1 5 1\n")
    (tmp_path / "LICENSE.txt").write_text("Not an instance.")
    return str(tmp_path)


def test_suite_checks_references_and_survives_bad_files(suite_directory):
    rows = json.loads(run_bench("--suite", suite_directory, "--json").stdout)["rows"]
    rows = {row["instance"]: row for row in rows if "instance" in row}
    assert "broken.json: line 1" in rows.pop("broken")["error"]
    assert 'unreadable.front.csv: line 2: "nan"' in rows.pop("unreadable")["error"]
    matches = {name: row["matches_reference"] for name, row in rows.items()}
    assert matches == {"listed": True, "right": True, "unchecked": None, "wrong": False}
    for row in rows.values():
        ran = [baseline for baseline in row["baselines"].values() if "skipped" not in baseline]
        assert (row["status"], row["points"]) == ("complete", 2)
        assert all(baseline["same_front"] for baseline in ran)
        assert row["speedup"] == min(baseline["seconds"] for baseline in ran) / row["seconds"]


def test_suite_table_prints_one_line_per_row_and_reason_for_missing_cpsat(
    suite_directory, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("moportfolio.core.extras.find_spec", lambda name: None)
    Path(suite_directory, "[bold]" + "long name " * 9 + ".json").write_text(
        json.dumps(TWO_PROJECTS)
    )
    text = run_bench("--suite", suite_directory).stdout
    lines = [line.split() for line in text.splitlines()]
    assert lines[3][0] == "[bold]long" and "complete" in lines[3]
    assert lines[4] == ["broken", "error"]
    assert lines[9][:4] == ["wrong", "complete", "2", "NO"]
    assert text.count("CP-SAT skipped: it needs ortools") == 1


def test_zero_baseline_seconds_skips_baselines(suite_directory, monkeypatch):
    monkeypatch.setattr(comparison, "time_baselines", lambda *_: pytest.fail("ran a baseline"))
    text = run_bench("--suite", suite_directory, "--baseline-seconds", "0").stdout
    assert "complete" in text and "speed-up" not in text


def test_bench_rejects_empty_suite_and_negative_budget(tmp_path):
    with pytest.raises(InputError, match=r"found no \.json or \.in .* file"):
        run_bench("--suite", str(tmp_path))
    with pytest.raises(InputError, match="--baseline-seconds"):
        run_bench("proof", "--baseline-seconds", "-1")


def test_correlated_case_applies_markup_and_cap():
    data = timing_tables.PROOF_CASES[-1].build_instance(seed=1).to_dict()
    assert {project["profit"] - project["cost"] for project in data["projects"]} == {30}
    assert (len(data["projects"]), data["max_projects"]) == (100, 50)


def test_quick_proof_study():
    *compared, _ = json.loads(run_bench("proof", "--quick", "--json").stdout)["rows"]
    assert [row["status"] for row in compared] == ["complete"] * 5
    assert all(row["baselines"]["HiGHS"]["same_front"] for row in compared)


def test_latency_counts_instances_equally():
    def build_result(method, times, stopped=False):
        return {"projects": 50, "method": method, "times": times, "stopped": stopped}

    quick = [build_result("exact", [1, 1, 1, 1, 2])] * 8
    exact, baseline = latency.summarize_results(
        [*quick, build_result("exact", [10], stopped=True), build_result("nsga2", [30])]
    )
    assert (exact["seconds"], exact["seconds_p95"], exact["at_time_limit"]) == (1, 10, 1)
    assert (exact["speedup_over_nsga2"], baseline["seconds_p95"]) == (30, None)


def test_latency_runs_each_method_and_nsga2_only_where_asked(monkeypatch):
    monkeypatch.setattr(latency, "QUICK_SIZES", [latency.Size(15, 1, 0)])
    rows = list(latency.run_study(study.Settings(quick=True, jobs=1)))
    assert [row["method"] for row in rows] == ["agent", "search", "exact", "published"]
    assert {row["speedup_over_nsga2"] for row in rows} == {None}
    line = latency.draw_figures(rows)["seconds"].axes[0].lines[0]
    assert line.get_xydata().tolist() == [[15, rows[0]["seconds"]]]


def test_quick_constrained_study():
    rows = json.loads(run_bench("constrained", "--quick", "--json").stdout)["rows"]
    compared = [row for row in rows if "baselines" in row]
    assert len(compared) == 5
    for row in compared:
        assert row["status"] == "complete" and row["baselines"]["HiGHS"]["same_front"]
    (group,) = (row for row in rows if "group" in row)
    assert group["minimum"] == min(row["speedup"] for row in compared)
    assert all(0 <= row["hypervolume_percent"] <= 100 for row in rows if "nsga2_on" in row)
    assert rows[-1]["relative_gap"] <= rows[-1]["tolerance"]


def test_quick_plans_study():
    output = run_bench("plans", "--quick", "--json", "--baseline-seconds", "0").stdout
    expanded, forms, gaps = json.loads(output)["rows"]
    assert forms["points"] == expanded["points"] > 1
    assert forms["front_difference"] <= 0.005 * expanded["projects"]
    assert max(gaps["relative_gap"], gaps["expanded_relative_gap"]) <= gaps["tolerance"]


def test_quick_uncertainty_study():
    compared, _, gaps = json.loads(run_bench("uncertainty", "--quick", "--json").stdout)["rows"]
    assert compared["baselines"]["HiGHS"]["same_front"] and compared["points"] > 1
    assert (gaps["status"], gaps["relative_gap"]) == ("complete", 0)


@pytest.mark.parametrize(("name", "family_count"), [("money", 4), ("metrics", 4), ("models", 6)])
def test_quick_table_study_agrees_with_baselines(name, family_count):
    rows = json.loads(run_bench(name, "--quick", "--json").stdout)["rows"]
    compared = [row for row in rows if "baselines" in row]
    assert len(compared) == family_count
    for row in compared:
        assert row["status"] == "complete" and row["baselines"]["HiGHS"]["same_front"]
    (group,) = (row for row in rows if row.get("group") == "all families")
    assert group["minimum"] == min(row["speedup"] for row in compared)


def test_large_study_reads_model_file_and_published_figures(tmp_path):
    model = "Maximize\n value: 2 x + 3 y\nSubject To\n x + y <= 4\nGeneral\n x y\nEnd\n"
    (tmp_path / "small.lp").write_text(model)
    (tmp_path / "small.published.csv").write_text("best,seconds\n11,320\n")
    output = run_bench("large", "--data", str(tmp_path), "--json").stdout
    compared, published = json.loads(output)["rows"]
    assert compared["baselines"]["HiGHS"]["same_front"]
    assert (published["best"], published["published_best"]) == (12, 11)
    assert published["seconds_to_reach"] is not None


def test_measure_solve_adds_greedy_total_and_second_thread():
    case = dataclasses.replace(large.TABLE.solved[3], size=3, measures_threads=True)
    row = timing.measure_solve(case.build_instance(1), case, study.Settings())
    assert 0 < row["greedy"] <= row["best"]
    assert row["two_thread_speedup"] == row["seconds"] / row["two_thread_seconds"]


def test_quick_annealing_study():
    (row,) = json.loads(run_bench("annealing", "--quick", "--json").stdout)["rows"]
    assert row["agent"] == pytest.approx(row["cold"], rel=0.2)
