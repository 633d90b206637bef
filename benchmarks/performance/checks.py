"""Compare measurements with thresholds."""

import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple

_RELATIONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}


class Check(NamedTuple):
    """The requirement `value relation threshold`. A value of None was not measured, and fails."""

    label: str
    value: float | str | None
    relation: Literal["<=", ">=", "=="]
    threshold: float | str

    def is_passed(self) -> bool:
        return self.value is not None and _RELATIONS[self.relation](self.value, self.threshold)


def print_checks(checks: Iterable[Check]) -> int:
    """Print each check as it arrives, and return the exit code: 1 if any failed."""
    exit_code = 0
    for check in checks:
        value = f"{check.value:.4g}" if isinstance(check.value, float) else check.value
        result = "pass" if check.is_passed() else "FAIL"
        print(f"{result}  {check.label}: {value} ({check.relation} {check.threshold})", flush=True)
        exit_code |= not check.is_passed()
    return exit_code
