"""Rules: which projects must, may or may not be chosen together, and in which order."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from moportfolio.core.errors import InputError, format_quoted_list, quote_text
from moportfolio.core.text import format_truncated_list
from moportfolio.formats.values import describe_value, format_cell, is_number
from moportfolio.portfolio.model.table import Table
from moportfolio.portfolio.model.variables import MAX_DURATION
from moportfolio.portfolio.schema.amounts import Label
from moportfolio.portfolio.schema.document import RULE_KINDS, Document
from moportfolio.portfolio.schema.messages import create_input_error, locate_errors
from moportfolio.portfolio.schema.rule_kinds import RULE_DESCRIPTIONS, RuleKind

_MAX_LISTED_CYCLE_LENGTH = 20


@dataclass(frozen=True)
class Rule:
    """A rule over project indices; `project` is the one that depends on the members."""

    label: str
    kind: RuleKind
    members: tuple[int, ...]  # distinct
    project: int | None
    lag: int = 0  # for `after`: the periods between a member's end and the project's start
    index: int | None = None  # in the document's "rules"
    option: Label | None = None  # the one of `project` to which the rule applies
    if_succeeds: bool = False
    # The only variables that count for `project`, or for the member of an `include` with a choice.
    choice_indices: tuple[int, ...] | None = None


def read_rules(table: Table) -> tuple[Rule, ...]:
    """Return the document's rules, in order."""
    entries = table.document.get("rules", ())
    rules = tuple(_read_rule(table, entry, index) for index, entry in enumerate(entries))
    if precedence_rules := [rule for rule in rules if rule.kind == RuleKind.AFTER]:
        _validate_durations(table, precedence_rules)
        _validate_acyclic(table, precedence_rules)
    return rules


def _read_rule(table: Table, entry: Document, index: int) -> Rule:
    location = ("rules", index)
    keys = [key for key in entry if key in RULE_KINDS]
    if error_message := _find_rule_problem(table, entry, keys):
        raise create_input_error(table.document, location, error_message)
    kind, lag = RuleKind(keys[0]), entry.get("lag", 0)
    ids = dict.fromkeys(entry[kind])
    members = tuple(table.get_project_index(member, (*location, kind)) for member in ids)
    text = f"{RULE_DESCRIPTIONS[kind].phrase} {format_quoted_list(ids) or 'nothing'}"
    project, option, choice_indices = None, entry.get("option"), None
    if "project" in entry:
        project = table.get_project_index(entry["project"], (*location, "project"))
        subject = quote_text(entry["project"]) + ("" if option is None else f" as {option}")
        text = f"{subject} {text}{f', lag {lag}' if lag else ''}"
    if choice := entry.get("choice", option is not None and {"option": option}):
        with locate_errors(table.document, location):
            owner = members[0] if project is None else project
            choice_indices = table.variables.match_choices(owner, choice)
    for key, value in entry.get("choice", {}).items():
        text += f", {key} {format_cell(value)}"
    label = entry.get("name") or f"rule {index + 1} ({text})"
    is_gate = entry.get("if_succeeds", False)
    return Rule(label, kind, members, project, lag, index, option, is_gate, choice_indices)


def _find_rule_problem(table: Table, entry: Document, keys: list[str]) -> str | None:
    if not keys:
        return f"the rule says nothing. Add one of {format_quoted_list(RULE_KINDS)}."
    if len(keys) > 1:
        return f"found {format_quoted_list(keys)} in one rule. Write a separate rule for each."
    kind = RuleKind(keys[0])
    if RULE_DESCRIPTIONS[kind].has_project and "project" not in entry:
        return '"project" is missing. Add it, with the id of the project that needs the others.'
    if not RULE_DESCRIPTIONS[kind].has_project and "project" in entry:
        return (
            f'"project" goes only with "requires", "requires_any" or "after", not with "{kind}". '
            'Remove it; to keep two projects apart, use "at_most_one".'
        )
    if "option" in entry and "project" not in entry:
        return '"option" goes only with "project", whose option it names. Remove it.'
    if "choice" in entry and (kind != RuleKind.INCLUDE or len(entry[kind]) != 1):
        return '"choice" goes only with an "include" of one project. Write a rule for each.'
    if entry.get("if_succeeds") and kind not in (RuleKind.REQUIRES, RuleKind.AFTER):
        return '"if_succeeds" goes only with "requires" or "after". Remove it.'
    if kind != RuleKind.AFTER:
        return '"lag" goes only with "after". Remove it.' if "lag" in entry else None
    if not table.variables.periods:
        return '"after" needs "periods". Add them, or use "requires" for a plain prerequisite.'
    if abs(entry.get("lag", 0)) > MAX_DURATION:
        return f'"lag" is more than {MAX_DURATION:,} periods. Correct it.'
    return None


def _validate_durations(table: Table, rules: list[Rule]) -> None:
    predecessors = {member for rule in rules for member in rule.members}
    for alternative in table.variables.alternatives:
        duration = alternative.row.get("duration")
        if duration is None or alternative.project_index not in predecessors:
            continue
        if not (is_number(duration) and 0 <= duration <= MAX_DURATION):
            error_message = (
                f"expected a number of periods from 0 to {MAX_DURATION:,}, found "
                f'{describe_value(duration)}. Correct it, since an "after" rule depends on it.'
            )
            raise create_input_error(
                table.document, alternative.get_location("duration"), error_message
            )


def _validate_acyclic(table: Table, rules: list[Rule]) -> None:
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for rule in rules:
        assert rule.project is not None
        sorter.add(rule.project, *rule.members)
    try:
        sorter.prepare()
    except CycleError as error:
        projects = table.document["projects"]
        ids = [quote_text(projects[index]["id"]) for index in reversed(error.args[1])]
        cycle = format_truncated_list(ids, _MAX_LISTED_CYCLE_LENGTH, " after ")
        raise InputError(
            f'the "after" rules form a cycle: {cycle}. Remove one of these rules.'
        ) from None
