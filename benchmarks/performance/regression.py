"""Time this checkout beside another one, and check that their complete fronts are identical.

    python -m moportfolio.benchmarks.performance.regression CHECKOUT [DIRECTORY ...]

CHECKOUT has its own `.venv`. The instances are those of `bench latency` at 50 projects,
`bench speed` and `bench proof`, and every JSON file in each DIRECTORY.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import moportfolio as mp
from moportfolio.benchmarks.harness.study import FIRST_SEED, Row
from moportfolio.benchmarks.performance.checks import Check, print_checks
from moportfolio.benchmarks.studies.portfolio import timing_tables

MAX_SLOWDOWN = 1.1
MAX_ROUND_COUNT = 15
ROUND_SECONDS = 1.0  # no further round on a file starts after this long
LATENCY_INSTANCE_COUNT = 8


class Case(NamedTuple):
    label: str
    method: str
    files: list[Path]


def get_interpreter(checkout: Path) -> Path:
    return checkout.absolute() / ".venv" / "bin" / "python"


def list_generated_cases(directory: Path) -> Iterator[Case]:
    """Write the generated instances to `directory`, so that both checkouts read the same files."""

    def write_instance(name: str, instance: mp.Instance) -> Path:
        mp.write(instance, path := directory / f"{name}.json")
        return path

    seeds = range(FIRST_SEED, FIRST_SEED + LATENCY_INSTANCE_COUNT)
    for size, methods, case_seeds in (
        (50, ("exact", "search", "agent"), seeds),
        (200, ("search", "agent"), seeds[:2]),
        (1000, ("agent",), seeds[:2]),
    ):
        files = [
            write_instance(f"{size}-{seed}", mp.generate(size, seed=seed)) for seed in case_seeds
        ]
        yield from (Case(f"{size} projects, {method}", method, files) for method in methods)
    for case in timing_tables.PROOF_CASES:
        label = case.name
        yield Case(label, "exact", [write_instance(label, case.build_instance(FIRST_SEED))])


def compare_checkouts(other_interpreter: Path, cases: Sequence[Case]) -> Iterator[Check]:
    """Alternate between two warm processes, so that both meet the same load."""
    worker_file = Path(__file__).with_name("worker.py")
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(
                    [interpreter, "-I", worker_file],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for interpreter in (Path(sys.executable), other_interpreter)
        ]
        ratios = []
        for case in cases:
            rounds = [_run_rounds(workers, file, case.method) for file in case.files]
            seconds, other_seconds = (
                sum(median(pair[side]["seconds"] for pair in pairs) for pairs in rounds)
                for side in (0, 1)
            )
            ratios.append(seconds / other_seconds)
            times = f"{1000 * seconds:,.1f} ms / {1000 * other_seconds:,.1f} ms"
            yield Check(f"{case.label}, {times}", ratios[-1], "<=", MAX_SLOWDOWN)
            completed = [pairs[-1] for pairs in rounds if pairs[-1][1]["status"] == "complete"]
            if completed:
                difference_count = sum(
                    ours["status"] != "complete" or ours["front"] != theirs["front"]
                    for ours, theirs in completed
                )
                yield Check(f"{case.label}, different fronts", difference_count, "==", 0)
        yield Check("geometric mean of the time ratios", geometric_mean(ratios), "<=", MAX_SLOWDOWN)


def _run_rounds(workers: list[subprocess.Popen[str]], file: Path, method: str) -> list[list[Row]]:
    def request_solve(worker: subprocess.Popen[str]) -> Row:
        assert worker.stdin and worker.stdout
        print(
            json.dumps([str(file), {"method": method, "threads": 1}]), file=worker.stdin, flush=True
        )
        if not (reply := worker.stdout.readline()):
            raise RuntimeError(f"{worker.args!r} exited while solving {file}.")
        return dict(json.loads(reply))

    for worker in workers:
        request_solve(worker)  # loads or compiles the kernels that this instance needs
    rounds: list[list[Row]] = []
    elapsed = 0.0
    while len(rounds) < MAX_ROUND_COUNT and elapsed < ROUND_SECONDS:
        rounds.append(list(map(request_solve, workers)))
        elapsed += sum(reply["seconds"] for reply in rounds[-1])
    return rounds


def run_script() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    parser.add_argument("directories", type=Path, nargs="*")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        cases = list(list_generated_cases(Path(temporary)))
        for directory in arguments.directories:
            if not (files := sorted(directory.absolute().glob("*.json"))):
                parser.error(f"{directory} contains no JSON file.")
            cases += [Case(file.stem, "exact", [file]) for file in files]
        return print_checks(compare_checkouts(get_interpreter(arguments.checkout), cases))


if __name__ == "__main__":
    sys.exit(run_script())
