"""The optional libraries, and how to say that one is missing."""

import logging
from importlib.util import find_spec

from moportfolio.core.errors import InputError

EXTRAS = {
    "torch": "train",
    "torch_geometric": "train",
    "ortools": "peers",
    "distributed": "dask",
    "playwright": "browser",
}


def describe_missing_module(module: str) -> str | None:
    """None if the module is installed, and otherwise the end of a sentence on how to get it."""
    if find_spec(module) is not None:
        return None
    extra = EXTRAS[module]
    return (
        f'needs {module}, which comes with the "{extra}" extra. '
        f'In the project\'s directory, run: pip install ".[{extra}]"'
    )


def require_module(module: str, job: str) -> None:
    """Refuse a job that cannot be done without the module."""
    if reason := describe_missing_module(module):
        raise InputError(f"{job} {reason}")


def warn_if_missing(module: str, part: str) -> None:
    """Say that a part of the job is left out for want of the module."""
    if reason := describe_missing_module(module):
        logging.getLogger("moportfolio").warning("%s is left out: it %s", part, reason)
