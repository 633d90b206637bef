"""What a result promises, and the methods that produce one."""

from enum import StrEnum


class Status(StrEnum):
    """How much is known about an answer."""

    COMPLETE = "complete"
    APPROXIMATE = "approximate"
    PARTIAL = "partial"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"

    @classmethod
    def from_outcome(cls, proven: bool, found: bool) -> Status:
        """The status of a run that found an answer or none, with or without proof."""
        if proven:
            return cls.COMPLETE if found else cls.INFEASIBLE
        return cls.PARTIAL if found else cls.UNKNOWN

    @property
    def exit_code(self) -> int:
        """The command line's exit code for this status."""
        return {Status.INFEASIBLE: 3, Status.UNKNOWN: 4}.get(self, 0)


class Method(StrEnum):
    """The last stage that a solve runs."""

    AGENT = "agent"
    SEARCH = "search"
    EXACT = "exact"


DEFAULT_METHOD = Method.EXACT
