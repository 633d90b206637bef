"""What every solver does around its stages: checks the options, and times each stage."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import NamedTuple

from moportfolio.core.clock import CLOCK
from moportfolio.core.errors import InputError
from moportfolio.core.status import Method


def validate_options(
    method: str, time_limit: float, seed: int, methods: Sequence[Method] = tuple(Method)
) -> None:
    if method not in methods:
        raise InputError(f'The method "{method}" is unknown. Use one of: {", ".join(methods)}.')
    if not isinstance(time_limit, Real) or not time_limit > 0:
        raise InputError(f"The time limit must be a number of seconds above 0, not {time_limit}.")
    validate_integer_range("seed", seed, 0, 2**63)


def validate_integer_range(name: str, value: object, minimum: int, maximum: int) -> None:
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(
            f"{name} must be a whole number from {minimum} to {maximum:,}, not {value}."
        )


class Stage(NamedTuple):
    """How long a stage took, and the objective value after it."""

    name: str
    seconds: float
    value: float | None


class Stopwatch:
    def __init__(self) -> None:
        self._last = CLOCK.read_seconds()

    def measure_lap(self) -> float:
        """Seconds since the last lap, or the start."""
        before, self._last = self._last, CLOCK.read_seconds()
        return self._last - before
