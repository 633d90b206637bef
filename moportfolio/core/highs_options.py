"""Checked calls to HiGHS, which reports errors only through return values."""

from concurrent.futures import ThreadPoolExecutor

import highspy


def set_highs_options(highs: highspy.Highs, **options: object) -> None:
    """Set options, and raise RuntimeError if HiGHS rejects one."""
    for name, value in options.items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise RuntimeError(f"HiGHS rejects the option {name} = {value}.")


def try_highs(highs: highspy.Highs) -> bool:
    """Solve the loaded model, and return False if HiGHS reports an error."""
    # A thread keeps the `threads` value of its first run and fails on any other. A new thread
    # isolates this run from the caller's own use of HiGHS, earlier or later.
    with ThreadPoolExecutor(1) as executor:
        return bool(executor.submit(highs.run).result() != highspy.HighsStatus.kError)


def run_highs(highs: highspy.Highs) -> None:
    """Solve the loaded model, and raise RuntimeError if HiGHS reports an error."""
    if not try_highs(highs):
        status = highs.modelStatusToString(highs.getModelStatus())
        raise RuntimeError(f"HiGHS failed with the model status {status}.")
