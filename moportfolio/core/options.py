"""The validated options of one solve."""

from dataclasses import dataclass
from numbers import Real

from moportfolio.core.errors import InputError
from moportfolio.core.stages import validate_integer_range, validate_options
from moportfolio.core.status import DEFAULT_METHOD

DEFAULT_TIME_LIMIT = 10
DEFAULT_WEIGHT_COUNT = 21
MAX_WEIGHT_COUNT = 10_000
MAX_THREAD_COUNT = 1024


@dataclass(frozen=True)
class SolveOptions:
    """The fields are the parameters of `moportfolio.solve` with the same names."""

    method: str = DEFAULT_METHOD
    weights: int = DEFAULT_WEIGHT_COUNT
    time_limit: float = DEFAULT_TIME_LIMIT
    seed: int = 0
    threads: int = 1
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        validate_options(self.method, self.time_limit, self.seed)
        validate_integer_range("weights", self.weights, 1, MAX_WEIGHT_COUNT)
        validate_integer_range("threads", self.threads, 1, MAX_THREAD_COUNT)
        if not isinstance(self.tolerance, Real) or not 0 <= self.tolerance < 1:
            raise InputError(
                f"tolerance must be at least 0 and below 1, got {self.tolerance}. "
                "Write one percent as 0.01, or as 1% on the command line."
            )
