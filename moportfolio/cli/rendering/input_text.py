"""What was read, what was skipped, and the limits and rules that hold."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby, islice
from typing import Any

import numpy as np

from moportfolio.cli.rendering.terminal import Screen
from moportfolio.core.errors import quote_text
from moportfolio.core.text import format_amount, format_count, format_truncated_list
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.rows import format_row_ranges
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.schema.rule_kinds import RULE_DESCRIPTIONS
lazy from moportfolio.cli.rendering.model_text import (
    describe_columns,
    describe_funds,
    describe_metrics,
)
lazy from moportfolio.formats.tabular.table import Skipped
lazy from moportfolio.portfolio.model.instance import Instance, Limit, Rule
lazy from moportfolio.portfolio.readers.quantities import get_largest_quantity
lazy from moportfolio.portfolio.readers.repetition import list_repetition_notes
lazy from moportfolio.portfolio.schema.amounts import is_quantity
lazy from moportfolio.portfolio.writers.formula_text import format_formula, format_percentage

MAX_MEMBERS = 30
MAX_COLUMNS = 100
MAX_RANGES = 40
MAX_EXCERPTS = 2
MAX_LINES = 20  # of limits or rules; more are joined into one paragraph
MAX_RULES = 200
MAX_ROW_TERMS = 4  # of a sparse row that is written out
MAX_INCOMPLETE = 60

_LABEL_WIDTH = 9


def print_input(instance: Instance, screen: Screen) -> None:
    source = instance.source
    size = format_count(len(instance.ids), "variable" if instance.is_model else "project")
    if len(instance.project_link_ends):
        size += f", {format_count(len(instance.project_link_ends), 'link')}"
    screen.print_paragraph(f"{instance.name}: {size}" if instance.name else size, style="bold")
    if source.header_row is not None:
        sheet = f"sheet {quote_text(source.sheet)}" if source.sheet else None
        location = filter(None, [source.file, sheet, f"header in row {source.header_row}"])
        _print_lines("Read", [", ".join(location)], screen)
    _print_lines("Columns", _describe_roles(source.roles), screen)
    if source.unused_columns:
        headings = [quote_text(_collapse_spaces(name)) for name in source.unused_columns]
        _print_lines("Unused", [format_truncated_list(headings, MAX_COLUMNS)], screen)
    _print_lines("Periods", _describe_periods(instance), screen)
    document = dict(instance.document)
    _print_lines("Amounts", [] if instance.is_model else describe_columns(document), screen)
    _print_lines("Metrics", describe_metrics(document), screen)
    _print_lines("Sums", _describe_sums(instance), screen)
    _print_lines("Skipped", _describe_skipped(source.skipped), screen)
    if source.incomplete:
        names = format_truncated_list(
            list(map(quote_text, source.incomplete_names)), MAX_INCOMPLETE
        )
        _print_lines("Left out", [f"as incomplete: {names}"], screen)
    notes = list(source.notes)
    if source.header_row is None and not instance.is_model:  # A sheet's reader has asked.
        notes += list_repetition_notes(instance.projects, instance.objectives)
    _print_lines("Notes", notes, screen)
    _print_lines("Funds", describe_funds(document), screen)
    _print_lines("Limits", _describe_limits(instance), screen)
    rules = [_describe_rule(instance, rule) for rule in instance.rules[:MAX_RULES]]
    if len(instance.rules) > MAX_RULES:
        rules.append(f"and {len(instance.rules) - MAX_RULES:,} more, which `convert` writes out")
    _print_lines("Rules", rules, screen)


def print_skipped_count(instance: Instance, screen: Screen) -> None:
    if skipped := instance.source.skipped:
        screen.print_paragraph(
            f"Skipped {format_count(len(skipped), 'row')} of the file; solve lists them."
        )


def _print_lines(label: str, lines: Sequence[str], screen: Screen) -> None:
    for index, line in enumerate(lines if len(lines) <= MAX_LINES else ["; ".join(lines)]):
        screen.print_paragraph(line, ("" if index else label).ljust(_LABEL_WIDTH))


def _collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def _describe_roles(roles: dict[str, str]) -> list[str]:
    """A heading that is the name of its role stands alone."""
    texts = [
        role
        if normalize_keyword(heading) == normalize_keyword(role)
        else f"{quote_text(_collapse_spaces(heading))}: {role}"
        for heading, role in roles.items()
    ]
    return [format_truncated_list(texts, MAX_COLUMNS, "; ")] if texts else []


def _describe_periods(instance: Instance) -> list[str]:
    if not instance.periods:
        return []
    variables = instance.variables
    first, last = (
        function.reduceat(variables.start_indices, variables.offsets[:-1])
        for function in (np.minimum, np.maximum)
    )
    movable = format_count(int(np.count_nonzero(first < last)), "project")
    return [f"{instance.periods[0]} to {instance.periods[-1]}; {movable} can move"]


def _describe_sums(instance: Instance) -> list[str]:
    """Sum each project once, by its first option and start and its largest quantity."""
    if instance.is_model:
        return []
    indices, sums = _list_first_variables(instance), []
    for name, column in instance.columns.items():
        is_plain = column.is_linear and name not in instance.ratio_metrics
        if not is_plain or (name == "changes" and instance.current is not None):
            continue
        has_baseline = instance.has_baseline(name)
        amounts = [] if has_baseline else column.linear_coefficients[indices].tolist()
        total = column.to_decimal(sum(amounts, column.offset))
        total = total if column.divisor == 1 else Decimal(f"{total:.2f}")
        remark = " if nothing is done" if has_baseline else " on average" * column.is_uncertain
        sums.append(f"{_collapse_spaces(name)} {format_amount(total)}{remark}")
    has_options = any(isinstance(project.get("options"), list) for project in instance.projects)
    choices = ["first option"] * has_options + ["largest quantity"] * bool(
        instance.variables.quantities
    )
    remark = f" (with each {' and '.join(choices)})" if choices else ""
    return ["; ".join(sums) + remark] if sums else []


def _list_first_variables(instance: Instance) -> list[int]:
    variables = instance.variables
    indices: list[int] = variables.offsets[:-1].tolist()
    if not variables.quantities:
        return indices
    selected = []
    for project_index, index in enumerate(indices):
        choice, quantity = variables.get_choice(index), variables.get_row(index).get("quantity")
        if is_quantity(quantity):
            choice = choice._replace(quantity=get_largest_quantity(quantity))
        selected += variables.encode_choice(project_index, choice)
    return selected


def _describe_skipped(skipped: Sequence[Skipped]) -> list[str]:
    groups: dict[str, list[Skipped]] = {}
    for entry in skipped:
        groups.setdefault(entry.reason, []).append(entry)
    lines = []
    for reason, group in groups.items():
        ranges = format_truncated_list(format_row_ranges(sorted(e.row for e in group)), MAX_RANGES)
        line = f"{format_count(len(group), 'row')} ({reason}): {ranges}"
        if texts := [quote_text(_collapse_spaces(entry.text)) for entry in group if entry.text]:
            line += f": {', '.join(texts)}" if len(texts) <= MAX_EXCERPTS else f", first {texts[0]}"
        lines.append(line)
    return lines


def _describe_limits(instance: Instance) -> list[str]:
    limits = (limit for limit in instance.limits if not limit.is_funding)
    entries = groupby(limits, lambda limit: limit.location or id(limit))
    lines = [_describe_limit(instance, list(group)) for _, group in islice(entries, MAX_RULES)]
    if omitted_count := sum(1 for _ in entries):
        lines.append(f"and {omitted_count:,} more")
    return lines


def _describe_limit(instance: Instance, limits: list[Limit]) -> str:
    """Describe one entry of the document, given the limits that it expands to."""
    first = limits[0]
    by_period = {limit.period_index: limit for limit in limits}
    bounds = [
        f"{words} {text}"
        for words, side in (("at least", "min"), ("at most", "max"))
        if (text := _format_bounds(instance, limits, side))
    ]
    is_listed = first.location[:1] == ("limits",) and len(first.location) > 1
    entry = instance.document["limits"][first.location[1]] if is_listed else {}
    prefix = {"share": "share of ", "average": "average "}.get(first.measure, "")
    subject = entry.get("column") or first.column or "projects"
    if "coefficients" in entry:
        subject = _format_row(entry["coefficients"], "variable" if instance.is_model else "project")
    text = f"{prefix}{_collapse_spaces(subject)} {' and '.join(bounds)}"
    if entry.keys() & {"from_period", "to_period"}:
        start, end = instance.periods[0], instance.periods[-1]
        text += f" from {entry.get('from_period', start)} to {entry.get('to_period', end)}"
    if "confidence" in entry:
        text += f" with {format_percentage(entry['confidence'])} confidence"
        text += "" if first.confidence else ", which has NO EFFECT without estimates"
    if None not in by_period:
        text += ", with carry-over" if any(limit.is_cumulative for limit in limits) else ""
    text += "".join(f" for each {_collapse_spaces(column)}" for column in first.group)
    if where := {key: test for key, test in first.where.items() if key not in first.group}:
        tests = (f"{_collapse_spaces(key)} {_format_test(test)}" for key, test in where.items())
        text += f" where {' and '.join(tests)}"
        if not any(limit.compact_amounts.linear_coefficients.any() for limit in limits):
            text += ", to which NO PROJECT counts"
    return _append_label(text, first.entry_label or first.label, ("limit ", "max_projects"))


def _format_row(coefficients: dict[str, Any], noun: str) -> str:
    if not 0 < len(coefficients) <= MAX_ROW_TERMS:
        return f"a sum over {format_count(len(coefficients), noun)}"
    return format_formula({"sum": coefficients}, {}).replace('"', "")


def _format_bounds(instance: Instance, limits: list[Limit], side: Any) -> str:
    texts = {
        limit.period_index: f"{(100 * bound).normalize():f}%"
        if limit.measure == "share"
        else format_amount(bound)
        for limit in limits
        if (bound := limit.get_stated_bound(side)) is not None
    }
    if None in texts or not texts:
        return texts.get(None, "")
    if len(texts) == len(instance.periods) and len(set(texts.values())) == 1:
        return f"{texts[0]} in each period"
    return ", ".join(f"{text} in {instance.periods[index or 0]}" for index, text in texts.items())


def _format_test(test: Any) -> str:
    values = test["not"] if isinstance(test, dict) else test
    text = " or ".join(map(format_cell, values if isinstance(values, list) else [values]))
    return f"is not {text}" if isinstance(test, dict) else f"= {text}"


def _describe_rule(instance: Instance, rule: Rule) -> str:
    members = format_truncated_list([instance.ids[index] for index in rule.members], MAX_MEMBERS)
    subject = "" if rule.project is None else f"{instance.ids[rule.project]} "
    subject += "" if rule.option is None else f"({rule.option}) "
    text = f"{subject}{RULE_DESCRIPTIONS[rule.kind].phrase} {members or 'nothing'}"
    text += ", and goes ahead only on success" if rule.if_succeeds else ""
    text += f", with a lag of {rule.lag}" if rule.lag else ""
    must_label = f"{quote_text(members)} must be "  # from a column "must"; it repeats the rule
    return _append_label(text, rule.label, ("rule ", "--include ", "--exclude ", must_label))


def _append_label(text: str, label: str, default_prefixes: tuple[str, ...]) -> str:
    return text if label.startswith(default_prefixes) else f"{text} ({label})"
