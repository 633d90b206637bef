import json
from itertools import product

import numpy as np
import pytest

from moportfolio.baselines.portfolio import nsga2 as evolution
from moportfolio.benchmarks.studies.portfolio import topology
from moportfolio.benchmarks.studies.portfolio.evaluation import methods
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.portfolio.model.generator import generate
from tests.support.bench_command import read_csv, run_bench


@pytest.fixture
def small(monkeypatch):
    """A study of 15 projects, with a short NSGA-II."""
    real = evolution.run_nsga2
    monkeypatch.setattr(evolution, "run_nsga2", lambda one, seed=0, **_: real(one, seed, 20, 3))
    methods._load_baseline.cache_clear()
    yield ("--quick", "--jobs", "1", "--projects", "15")
    methods._load_baseline.cache_clear()


@pytest.mark.parametrize("method", methods.BASELINES)
def test_baselines_ignore_plain_edges_so_one_run_serves_every_topology(small, method):
    runs = [methods.run_method(method, generate(20, graph, seed=3)) for graph in ("ba", "er", "fc")]
    assert runs[0].gains.tolist() == runs[1].gains.tolist() == runs[2].gains.tolist()


def test_summary_averages_training_seeds_and_pairs_by_instance():
    def build_runs(*entries):
        rest = {"igd_plus": 0, "true_points": 0, "seconds": 1}
        keys = ("seed", "training_seed", "hypervolume", "front_proven")
        return [dict(zip(keys, entry, strict=True)) | rest for entry in entries]

    ours = build_runs(
        (1, 7, 0.2, True), (1, 42, 0.4, True), (2, 7, 0.6, False), (2, 42, 0.8, False)
    )
    row = topology.summarise_runs(ours, build_runs((2, None, 0.5, False), (3, None, 1, True)))
    assert (row["hypervolume"], row["ratio_to_nsga2"]) == pytest.approx((0.5, 1.4))
    assert row["hypervolume_sd_across_seeds"] == pytest.approx(np.std([0.4, 0.6], ddof=1))
    assert (row["instances"], row["reference"]) == (2, "best known")


def test_package_ships_three_published_policies():
    assert list(find_study_policies("published")) == [7, 42, 123]


def test_study_prints_and_saves_identical_rows(small, tmp_path):
    printed = run_bench(*small, "--topology", "FC, ba", "--json", "--out", str(tmp_path)).stdout
    rows = json.loads(printed)["rows"]
    assert [(row["topology"], row["synergy"], row["method"]) for row in rows] == list(
        product(("fc", "ba"), (False, True), topology.METHODS)
    )
    for row in rows:
        assert 0 <= row["hypervolume_low"] <= row["hypervolume"] <= row["hypervolume_high"] <= 1
        assert row["reference"] == "true front"
        if row["method"] == "exact":
            assert (row["hypervolume"], row["igd_plus"], row["true_points"]) == (1, 0, 1)
    assert json.loads((tmp_path / "topology.json").read_text())["rows"] == rows
    saved = read_csv(tmp_path / "topology.csv")
    assert [float(row["hypervolume"]) for row in saved] == [row["hypervolume"] for row in rows]
    assert len(read_csv(tmp_path / "topology-runs.csv")) == sum(len(row["runs"]) for row in rows)
    assert (tmp_path / "topology-headline.png").read_bytes().startswith(b"\x89PNG")
    plotted = topology.draw_figures(rows)["headline"].axes[0].lines[0].get_ydata()
    shares = [
        row["hypervolume"] for row in rows if (row["method"], row["synergy"]) == ("agent", False)
    ]
    assert plotted == pytest.approx([100 * np.mean(shares)])


def test_study_survives_failed_method_and_marks_unproven_front(small, monkeypatch):
    def run_method(method, *arguments):
        if method in ("exact", "nsga2"):
            raise RuntimeError("broken")
        return methods.run_method(method, *arguments)

    monkeypatch.setattr(topology, "run_method", run_method)
    result = run_bench(*small, "--topology", "er")
    assert result.exit_code == 5
    assert result.stdout.count("shares of the best known front") == 2
    assert result.stdout.count("agent + search") == 2
    assert "left out: 8" in result.stdout
