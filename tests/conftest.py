"""Fixtures shared by all tests."""

import os
import sys
from types import SimpleNamespace

import pytest

from moportfolio.cli import main

# With an empty cache, tests compile the kernels that they call, and start no other process for it.
os.environ["MOPORTFOLIO_BACKGROUND_COMPILE"] = "0"
# Each test worker has one core. The threads of torch and BLAS would spin while they wait for more.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Return a function that runs a command in this process, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["moportfolio", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit_info.value.code, out=out, err=err)

    return run_command


@pytest.fixture(autouse=True, scope="session")
def isolate_state_directory(tmp_path_factory):
    """Keep the record of written outputs out of the developer's own state directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
