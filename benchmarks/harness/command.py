"""The wall time and peak memory of a subprocess."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

MOPORTFOLIO_COMMAND = (sys.executable, "-m", "moportfolio")


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str  # standard output


def measure_command(*arguments: object, environment: dict[str, str] | None = None) -> Usage:
    """Run a command with `environment` added to this process's; raise RuntimeError if it fails."""
    process = subprocess.run(
        [sys.executable, "-I", str(Path(__file__).with_name("meter.py")), *map(str, arguments)],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode:
        raise RuntimeError(f"The measured command failed:\n{process.stderr}")
    output, _, usage = process.stdout.rstrip().rpartition("\n")
    seconds, byte_count = map(float, usage.split())
    return Usage(seconds, byte_count / 1e6, output)
