"""Keeps BLAS on one thread while the policy runs."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

lazy from threadpoolctl import ThreadpoolController

_MIN_THREADED_ROW_COUNT = 1100  # BLAS starts threads from about this size, to no gain


@cache
def _get_controller() -> Any:

    return ThreadpoolController()


def limit_blas_threads(row_count: float) -> AbstractContextManager[Any]:
    """Return a context in which products with `row_count` rows use one thread."""
    if row_count < _MIN_THREADED_ROW_COUNT:
        return nullcontext()
    limit: AbstractContextManager[Any] = _get_controller().limit(limits=1)
    return limit
