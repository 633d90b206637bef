from itertools import product

import numpy as np
import pytest

from moportfolio.baselines.portfolio.random_sampling import sample_random_front
from moportfolio.benchmarks.harness import output
from moportfolio.benchmarks.harness.statistics import compute_interval, compute_paired_p_value
from moportfolio.benchmarks.studies.portfolio.evaluation import methods
from moportfolio.benchmarks.studies.portfolio.evaluation.metrics import BestKnown
from moportfolio.core.errors import InputError
from moportfolio.portfolio.model.generator import generate
from tests.support.bench_command import read_csv, run_bench


def test_indicators_of_worked_example():
    best = BestKnown([[[10, 0], [1, 1]], [], [[0, 10], [5, 5]]])
    # The reference point is (-1, -1), and the three slabs are 11 x 1, 6 x 5 and 1 x 5.
    assert best.compute_hypervolume_share([[5, 5]]) == pytest.approx(36 / 46)
    assert best.compute_igd_plus([[5, 5]]) == pytest.approx((0.5 + 0 + 0.5) / 3)
    assert best.compute_point_share([[5, 5], [5, 5], [1, 1]]) == pytest.approx(1 / 3)


def test_interval_approximates_normal_interval_and_needs_two_values():
    values = np.random.default_rng(1).normal(size=200)
    half_width = 1.96 * values.std() / np.sqrt(200)
    assert compute_interval(values) == pytest.approx(
        (values.mean() - half_width, values.mean() + half_width), abs=0.01
    )
    assert (compute_interval([1, 1, 1]), compute_interval([3])) == ((1, 1), (None, None))


def test_paired_test_matches_every_flip_of_signs():
    differences = np.array([1, -2, 3, 4, 5, -6, 7, 8])
    sums = np.array(list(product((-1, 1), repeat=8))) @ abs(differences)
    base = np.arange(8) * 100
    assert compute_paired_p_value(base + differences, base) == np.mean(
        abs(sums) >= differences.sum()
    )
    assert compute_paired_p_value([0.1 + 0.2] * 9, [0.3] * 9) == 1


def test_random_portfolios_find_whole_front_of_tiny_instance():
    instance = generate(10, synergy=True, seed=2)
    expected = methods.run_method("exact", instance).gains
    assert sorted(sample_random_front(instance).gains.tolist()) == sorted(expected.tolist())


def test_output_replaces_only_its_own_files(tmp_path):
    output.write_results(tmp_path, "one", {"rows": [{"name": "=1+1", "runs": [{"size": -2}]}]}, {})
    assert read_csv(tmp_path / "one-runs.csv") == [{"name": "'=1+1", "size": "-2"}]
    (tmp_path / "notes.csv").write_text("mine")
    output.write_results(tmp_path, "one", {"rows": [{"name": "second"}]}, {})
    assert sorted(file.name for file in tmp_path.iterdir()) == ["notes.csv", "one.csv", "one.json"]
    for study, name in (("one", "one.csv"), ("two", "two.json"), ("six", "six-plot.png")):
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match=name):
            output.write_results(tmp_path, study, {"rows": [{"name": "third"}]}, {})
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--topology", "ba,err"], 'Did you mean "er"'),
        (["--topology", ""], "expected some of ba,er,fc"),
        (["speed", "--topology", "ba"], "does not apply to the speed study"),
        (["neural"], "requires --data"),
        (["--jobs", "2", "--scheduler", "unused"], "only one"),
        (["speed", "--scheduler", "unused"], "Drop --scheduler"),
        (["--out", __file__], "cannot create the directory"),
        (["--policy", __file__], "damaged"),
    ],
)
def test_bench_rejects_bad_options_before_running(arguments, message, monkeypatch):
    monkeypatch.setattr(
        "moportfolio.benchmarks.harness.record.run_studies", lambda *_: pytest.fail("ran")
    )
    with pytest.raises(InputError, match=message):
        run_bench(*arguments)
