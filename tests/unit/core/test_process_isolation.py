"""The compile cache, and what a solve may not change in the caller's process."""

import os
import subprocess
import sys
import time

import highspy
import numba
import pytest
from numba.core import event

import moportfolio as mp
from moportfolio.core import jit_cache
from moportfolio.core.clock import CLOCK
from moportfolio.core.highs_options import run_highs, set_highs_options
from moportfolio.core.jit_cache import compute_cache_key
from moportfolio.portfolio.formulation import problem, state
from moportfolio.portfolio.search.neighbourhood import run_hill_climbing


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(problem, "LIMB_BITS", 41), (state, "flip_variable", state.load_solution)],
)
def test_cache_key_changes_with_constant_or_callee(module, name, value, monkeypatch):
    key = compute_cache_key(run_hill_climbing)
    with monkeypatch.context() as patch:
        patch.setattr(module, name, value)
        assert compute_cache_key(run_hill_climbing) != key
    assert compute_cache_key(run_hill_climbing) == key


def test_caller_compiles_function_without_module():
    mp.solve(mp.generate(8, seed=0))
    namespace = {}
    exec("def double_value(x): return 2 * x", namespace)
    assert numba.njit(namespace["double_value"])(4) == 8


def test_highs_runs_before_and_after_one_with_another_thread_count():
    def create_model(threads):
        highs = highspy.Highs()
        set_highs_options(highs, output_flag=False, threads=threads)
        highs.addCol(-1.0, 0.0, 3.0, 0, [], [])
        return highs

    for _ in range(2):
        own, callers = create_model(1), create_model(3)
        run_highs(own)
        assert callers.run() == highspy.HighsStatus.kOk
        assert own.getInfo().objective_function_value == -3
    highspy.Highs.resetGlobalScheduler(True)


def test_solve_returns_same_fronts_without_jit():
    script = (
        "import moportfolio as mp\n"
        "for count, family in (8, 'yearly-budgets'), (12, 'start-years'):\n"
        "    front = mp.solve(mp.generate(count, family=family, seed=1), time_limit=600)\n"
        "    print(front.status, front.values.tolist())"
    )
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | variables, text=True
        )
        for variables in ({"NUMBA_DISABLE_JIT": "1"}, {})
    ]
    assert outputs[0] == outputs[1]
    assert outputs[0].count("complete") == 2


def test_kernel_with_cached_callee_loads_from_cache(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "from moportfolio.core.kernels import compile_kernel\n"
        "@compile_kernel\n"
        "def compute_square(x): return x * x\n"
        "@compile_kernel\n"
        "def sum_squares(x, y): return compute_square(x) + compute_square(y)\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    for expression, expected in (
        ("compute_square(3)", "9"),
        ("compute_square(3) + sum_squares(1, 2)", "14"),
        ("sum_squares(3, 4), len(compute_square.signatures)", "25 0"),
    ):
        command = [sys.executable, "-c", f"from kernels import *; print({expression})"]
        assert subprocess.check_output(command, env=environment, text=True).strip() == expected


def test_clock_runs_while_caller_compiles_own_function():
    readings = []

    class ClockReader(event.Listener):
        def on_start(self, _):
            readings.append(CLOCK.read_seconds())
            time.sleep(0.001)
            readings.append(CLOCK.read_seconds())

        def on_end(self, _):
            pass

    with event.install_listener("numba:compile", ClockReader()):
        assert numba.njit(lambda x: x + 1)(1) == 2
    assert readings[0] < readings[1]


def test_cache_is_empty_for_another_platform(monkeypatch, tmp_path):
    dispatcher = run_hill_climbing.dispatcher
    (tmp_path / f"kernel-{compute_cache_key(dispatcher)}-layout.py315.1.nbc").touch()
    assert not jit_cache.KernelCache(dispatcher, tmp_path).is_empty()
    monkeypatch.setattr(jit_cache, "describe_platform", jit_cache.describe_platform.__wrapped__)
    monkeypatch.setattr(numba, "__version__", "0.0")
    assert jit_cache.KernelCache(dispatcher, tmp_path).is_empty()
