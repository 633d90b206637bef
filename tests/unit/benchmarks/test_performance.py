"""The developer scripts: their checks can fail, and they compare like with like."""

import sys

import moportfolio as mp
from moportfolio.benchmarks.performance import regression
from moportfolio.benchmarks.performance.checks import Check, print_checks


def test_print_checks_returns_1_for_failed_or_unmeasured_check(capsys):
    assert print_checks([Check("a", 0.5, "<=", 1), Check("b", 2, ">=", 2)]) == 0
    assert print_checks([Check("c", None, "<=", 1), Check("d", 0.5, "<=", 1)]) == 1
    assert capsys.readouterr().out.splitlines()[2] == "FAIL  c: None (<= 1)"


def test_regression_detects_different_complete_front(tmp_path):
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
