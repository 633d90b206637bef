"""The labels of limits and rules in words: "the cap of 70,000 on cost"."""

import re
from collections.abc import Mapping
from decimal import Decimal

from moportfolio.portfolio.schema.defaults import COUNT

_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_UNNAMED = re.compile(r"(limit|rule) \d+ \((.*?)\)((?: for | in |, with ).*|)", re.DOTALL)
_RANGE = re.compile(rf"({_NUMBER}) <= (.+) <= ({_NUMBER})(.*)", re.DOTALL)
_BOUND = re.compile(rf"(.+?) ([<>])= ({_NUMBER})(.*)", re.DOTALL)
_MUST = re.compile(r'".*" must be (?:in|out)', re.DOTALL)
_QUOTED_ID = re.compile(r'"([^"]*)"')


def format_constraint_label(label: str, names: Mapping[str, str] | None = None) -> str:
    """Return a generated `label` as a noun phrase; a user's own name stays as it is.

    `names` maps project ids to the names that replace them.
    """
    if label == "max_projects":
        return "the cap on the number of projects"
    if label.startswith(("--include ", "--exclude ")):
        return f"the choice to {label[2:]}"
    unnamed = _UNNAMED.fullmatch(label)
    if unnamed and unnamed[1] == "limit":
        return _format_limit(unnamed[2], unnamed[3])
    if not (unnamed or _MUST.fullmatch(label)):
        return label
    rule = unnamed[2] if unnamed else label
    is_verb = rule.startswith(("include", "exclude"))
    opening = "that" if rule.startswith('"') else "to" if is_verb else "to choose"
    rule = rule.replace('" after "', '" starts after "')
    if names is not None:
        rule = _QUOTED_ID.sub(lambda match: names.get(match[1], match[0]), rule)
    return f"the rule {opening} {rule}"


def _format_limit(formula: str, scope: str) -> str:
    """`scope` names the group and the period of an expanded limit."""
    if match := _RANGE.fullmatch(formula):
        low, subject, high, rest = match.groups()
        opening = (
            f"the range of {_format_bound(low, subject)} to {_format_bound(high, subject)} for"
        )
    elif match := _BOUND.fullmatch(formula):
        subject, comparison, bound, rest = match.groups()
        template = "the cap of {} on" if comparison == "<" else "the minimum of {} for"
        opening = template.format(_format_bound(bound, subject))
    else:
        subject, separator, rest = formula.partition(" per period")
        opening, rest = "the limit on", rest if " in " in scope else separator + rest
    subject = {COUNT: "the number of projects", f"share of {COUNT}": "share of projects"}.get(
        subject, subject
    )
    article = "the " if subject.startswith(("share of ", "average ")) else ""
    rest = rest.replace(" != ", " is not ").replace(" = ", " is ")
    return f"{opening} {article}{subject}{rest}{scope.replace(' = ', ' ')}"


def _format_bound(number: str, subject: str) -> str:
    if subject.startswith("share of "):
        return format_percentage(Decimal(number))
    return f"{Decimal(number):,f}"


def format_percentage(share: Decimal) -> str:
    """Return an exact share as a percentage, with no trailing zeros."""
    return f"{(100 * share).normalize():f}%"
