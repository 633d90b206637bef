"""Full disks, signals, closed streams, threads and a corrupt compile cache."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import moportfolio as mp
from moportfolio import graphs, routing
from moportfolio.data import EXAMPLE

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full and rlimits")
TOWN, NETWORK = EXAMPLE.with_name("town.graphml"), EXAMPLE.with_name("network.csv")


def run_process(*arguments, preamble="", **streams):
    program = f"{preamble}\nfrom moportfolio.cli import main\nmain()"
    command = [sys.executable, "-B", "-c", program, *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **streams)


@pytest.fixture
def instance(tmp_path):
    mp.write(mp.generate(20, seed=1), path := tmp_path / "instance.json")
    return path


@posix_only
@pytest.mark.parametrize("suffix", [".json", ".xlsx", ".html"])
def test_write_preserves_old_output_on_full_disk(instance, suffix):
    (out := instance.with_name("out" + suffix)).write_text("earlier")
    cap = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    result = run_process("solve", instance, "--out", out, "--force", preamble=cap)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert f"{out}: cannot write the file" in result.stderr
    assert out.read_text() == "earlier" and set(out.parent.iterdir()) == {instance, out}


@posix_only
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_write_preserves_old_output_on_signal(tmp_path, name, code):
    (out := tmp_path / "out.json").write_text("earlier")
    patch = (
        "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"os.fsync = lambda _: signal.raise_signal({getattr(signal, name):d})"
    )
    result = run_process("generate", "--out", out, "--force", preamble=patch)
    assert (result.returncode, result.stderr, out.read_text()) == (code, "", "earlier")


@posix_only
def test_cli_prints_one_error_for_full_stdout(instance):
    out = instance.with_name("out.json")
    with open("/dev/full", "w") as full:
        result = run_process("solve", instance, "--json", "--out", out, stdout=full)
    assert result.stderr == "Error: cannot write the output: No space left on device.\n"
    assert result.returncode == 2 and json.loads(out.read_text())["status"] == "complete"


@posix_only
def test_closed_streams_do_not_stop_solve(instance):
    out = instance.with_name("out.json")
    result = run_process("solve", instance, "--out", out, preexec_fn=lambda: os.closerange(1, 3))
    assert result.returncode == 0 and json.loads(out.read_text())["status"] == "complete"


def test_threads_get_answers_that_one_caller_gets():
    instances = [mp.generate(40, synergy=True, seed=seed) for seed in range(2)]
    jobs = [
        *(
            lambda instance=instance: mp.solve(instance).values.tolist()
            for instance in instances * 2
        ),
        *[lambda: routing.route(TOWN, "depot", ["A2", "A3", "A4"]).length] * 2,
        *[lambda: graphs.solve("cover", NETWORK, "agent").nodes] * 2,
    ]
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(lambda job: job(), jobs))
    assert together == [job() for job in jobs]


@posix_only
def test_cli_exits_on_interrupt_in_c_callback(tmp_path):
    patch = (
        "import ctypes, os\n"
        "def interrupt(_): raise KeyboardInterrupt\n"
        "os.fsync = ctypes.CFUNCTYPE(None, ctypes.c_int)(interrupt)"
    )
    result = run_process("example", "--out", tmp_path / "out.json", preamble=patch)
    assert (result.returncode, result.stderr) == (130, "")


def test_kernel_cache_replaces_corrupt_files(tmp_path):
    script = (
        "import numpy as np, moportfolio as mp\n"
        "from moportfolio.portfolio.results.verification import verify_solutions\n"
        "plan = mp.Instance.from_dict({'projects': [{'id': 'a', 'profit': 7, 'risk': 1}]})\n"
        "print(verify_solutions(plan, np.ones((1, 1), np.int64))['profit'])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for damaged, compiles in ((None, True), ("*.nbi", True), ("*.nbc", True), (None, False)):
        for file in tmp_path.rglob(damaged) if damaged else ():
            file.write_bytes(file.read_bytes()[:40])
        process = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True
        )
        assert (process.stdout.strip(), b"Compiling" in process.stderr) == (b"[7]", compiles)
