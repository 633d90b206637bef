"""A solve with an empty kernel cache, and the compilation that fills it. No process is started."""

import importlib
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

import moportfolio as mp
from moportfolio.core.clock import CLOCK
from moportfolio.core.cold_cache import ColdCacheHandler
from moportfolio.core.interpreter import Interpreter
from moportfolio.core.kernels import Kernel
from moportfolio.portfolio.solver import precompilation, warmup


@pytest.fixture
def cold_cache(monkeypatch, tmp_path):
    """Make every kernel count as missing until `is_filled` is set; record what then happens."""
    state = SimpleNamespace(is_filled=False, process_count=0, interpreted_names=[])
    run_kernel = Interpreter.run_kernel

    def start_compiler(*_, **__):
        state.process_count += 1
        return SimpleNamespace(wait=int)

    def record_interpretation(self, kernel, *arguments):
        result = run_kernel(self, kernel, *arguments)
        state.interpreted_names.append(kernel.__name__)
        return result

    monkeypatch.delenv(warmup.BACKGROUND_VARIABLE)
    monkeypatch.setattr(warmup, "get_cache_directory", lambda: tmp_path)
    monkeypatch.setattr(warmup, "start_compiler", start_compiler)
    monkeypatch.setattr(Interpreter, "run_kernel", record_interpretation)
    monkeypatch.setattr(Kernel, "is_compiled", lambda self: state.is_filled)
    monkeypatch.setattr(Kernel, "handle_cache_miss", None)
    monkeypatch.setattr("moportfolio.portfolio.solver.pipeline._warmed_methods", set())
    return state


def solve_toy():
    front = mp.solve(warmup.create_toy_instance(), weights=3)
    assert (front.status, front.values.tolist()) == ("complete", [[20, 2], [16, 1], [0, 0]])


def test_first_solve_interprets_until_cache_is_filled(cold_cache, caplog):
    solve_toy()
    solve_toy()
    assert "add_points" in cold_cache.interpreted_names
    assert (cold_cache.process_count, caplog.text.count("in the background")) == (1, 1)
    cold_cache.is_filled, cold_cache.interpreted_names = True, []
    solve_toy()
    assert cold_cache.interpreted_names == []


def test_first_solve_starts_no_second_compilation(cold_cache, tmp_path):
    with warmup.create_compilation_lock(tmp_path):
        solve_toy()
    assert cold_cache.interpreted_names
    assert cold_cache.process_count == 0


def test_first_solve_uses_compiled_kernels_after_timeout(cold_cache, monkeypatch):
    monkeypatch.setattr(warmup, "INTERPRETER_TIMEOUT_SECONDS", 0)
    solve_toy()
    assert cold_cache.interpreted_names == []


@pytest.mark.parametrize("is_disabled", [False, True])
def test_solve_skips_cold_start_if_compiled_or_disabled(
    is_disabled, cold_cache, monkeypatch, tmp_path
):
    if is_disabled:
        monkeypatch.setenv(warmup.BACKGROUND_VARIABLE, "0")
    else:
        warmup.get_marker_path(tmp_path).touch()
    solve_toy()
    assert (cold_cache.process_count, cold_cache.interpreted_names) == (0, [])


def measure_clock_advance(*_):
    start = CLOCK.read_seconds()
    time.sleep(0.001)
    return CLOCK.read_seconds() - start


def test_worker_interprets_only_locked_kernel_with_clock_stopped(tmp_path):
    handler = ColdCacheHandler(tmp_path, 1, prefers_compiling=True)
    handler.interpreter.run_kernel = measure_clock_advance
    kernel = Kernel(measure_clock_advance, SimpleNamespace(key="key"))
    assert handler(kernel, (), {}) > 0
    with FileLock(tmp_path / "key.lock"):
        assert handler(kernel, (), {}) == 0


def list_solver_kernels():
    """Only a policy file of the GCN design needs the kernels of `gcn`, and they compile quickly."""
    root = Path(mp.__file__).parent
    for path in (root / "portfolio").rglob("*.py"):
        if "compile_kernel" in path.read_text() and "gcn" not in path.parts:
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            values = vars(importlib.import_module(name)).values()
            yield from (value for value in values if isinstance(value, Kernel))


def test_samples_call_every_solver_kernel(monkeypatch):
    """On failure, add a run to `SAMPLE_RUNS` that reaches the kernel."""
    called, call_kernel = set(), Kernel.__call__

    def record_call(kernel, *arguments, **keywords):
        called.add(kernel)
        return call_kernel(kernel, *arguments, **keywords)

    monkeypatch.setattr(Kernel, "__call__", record_call)
    precompilation.run_samples(0)
    assert len(called) > 10
    assert [kernel.__name__ for kernel in set(list_solver_kernels()) - called] == []


def test_compile_command_runs_one_worker_for_each_core(run_cli, monkeypatch, tmp_path):
    worker_indices = []

    class Worker(SimpleNamespace):
        wait = __exit__ = kill = staticmethod(lambda *_: 0)

        def __enter__(self):
            return self

    def start_compiler(_, index):
        worker_indices.append(index)
        return Worker()

    monkeypatch.setattr(precompilation, "get_cache_directory", lambda: tmp_path)
    monkeypatch.setattr(precompilation, "get_core_count", lambda: 3)
    monkeypatch.setattr(precompilation, "start_compiler", start_compiler)
    assert run_cli("compile").code == 0
    assert worker_indices == ["0", "1", "2"]
    assert warmup.get_marker_path(tmp_path).exists()
