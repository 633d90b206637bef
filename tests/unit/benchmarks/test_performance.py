"""The developer scripts: their checks can fail, and they compare like with like."""

import argparse
import sys
from pathlib import Path

import pytest

import moportfolio as mp
from moportfolio.benchmarks.harness.command import Usage
from moportfolio.benchmarks.performance import regression, targets, thresholds
from moportfolio.benchmarks.performance.checks import Check, print_checks


def test_a_failed_or_unmeasured_check_sets_the_exit_code(capsys):
    assert print_checks([Check("a", 0.5, "<=", 1), Check("b", 2, ">=", 2)]) == 0
    assert print_checks([Check("c", None, "<=", 1), Check("d", 0.5, "<=", 1)]) == 1
    assert capsys.readouterr().out.splitlines()[2] == "FAIL  c: None (<= 1)"


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {"study": "constrained", "group": "all families", "instances": 15, "compared": 14}
            | {"geometric_mean": 151, "minimum": 29},
            [False, True, False],
        ),
        (
            {"study": "uncertainty", "instance": "x", "status": "complete", "seconds": 3.1}
            | {"matches_reference": None, "baselines": {"HiGHS": {"same_optima": False}}},
            [True, False, False],
        ),
        (
            {
                "study": "plans",
                "projects": 500,
                "tolerance": 0,
                "relative_gap": 0.015,
                "seconds": 10,
            },
            [False, True],
        ),
    ],
)
def test_thresholds_of_study_rows(row, expected):
    assert [check.is_passed() for check in thresholds.check_row(row)] == expected


def test_first_solve_starts_from_an_empty_cache_on_each_side(monkeypatch, tmp_path):
    caches = []

    def measure_command(*arguments, environment=None):
        if "solve" in arguments:
            caches.append(Path(environment["NUMBA_CACHE_DIR"]))
        return Usage(21 if arguments[0] == sys.executable else 20, 100, "")

    monkeypatch.setattr(targets, "measure_command", measure_command)
    (check,) = targets.check_first_solve(argparse.Namespace(checkout=tmp_path), tmp_path)
    assert (check.value, check.threshold, check.is_passed()) == (21, 20, False)
    assert len(set(caches)) == 2 and not any(cache.exists() for cache in caches)


def test_regression_detects_a_different_complete_front(tmp_path):
    files = [tmp_path / f"{seed}.json" for seed in range(2)]
    for seed, file in enumerate(files):
        mp.write(mp.generate(10, seed=seed), file)
    # This "checkout" solves the first file whichever is requested.
    other = tmp_path / "python"
    other.write_text(f'#!/bin/sh\nsed -u "s/1.json/0.json/" | "{sys.executable}" "$@"\n')
    other.chmod(0o700)
    cases = [regression.Case(file.stem, "exact", [file]) for file in files]
    checks = regression.compare_checkouts(other, cases)
    assert [check.value for check in checks if "fronts" in check.label] == [0, 1]
