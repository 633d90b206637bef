"""The kinds of rule, and the one table that describes them."""

from enum import StrEnum
from typing import NamedTuple


class RuleKind(StrEnum):
    """A rule's key in a document. Code that branches on it ends in `assert_never`."""

    INCLUDE = "include"
    EXCLUDE = "exclude"
    REQUIRES = "requires"
    REQUIRES_ANY = "requires_any"
    AT_MOST_ONE = "at_most_one"
    EXACTLY_ONE = "exactly_one"
    ALL_OR_NONE = "all_or_none"
    AFTER = "after"


class RuleDescription(NamedTuple):
    """How a kind of rule is displayed."""

    phrase: str  # precedes the member ids in a label
    meaning: str  # heads the members in a table; `{}` is the name of the rule's `project`
    has_project: bool = False


RULE_DESCRIPTIONS = {
    RuleKind.INCLUDE: RuleDescription("include", "Always in"),
    RuleKind.EXCLUDE: RuleDescription("exclude", "Never in"),
    RuleKind.REQUIRES: RuleDescription("requires", "{} needs all of these", True),
    RuleKind.REQUIRES_ANY: RuleDescription(
        "requires any of", "{} needs at least one of these", True
    ),
    RuleKind.AT_MOST_ONE: RuleDescription("at most one of", "At most one of these"),
    RuleKind.EXACTLY_ONE: RuleDescription("exactly one of", "Exactly one of these"),
    RuleKind.ALL_OR_NONE: RuleDescription("all or none of", "All of these or none"),
    RuleKind.AFTER: RuleDescription("after", "{} starts after all of these have ended", True),
}
