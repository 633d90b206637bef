"""The summary's lines on funds, metrics, timing, quantities and tags."""

from collections import Counter
from decimal import Decimal

from moportfolio.core.text import format_amount, format_count
from moportfolio.portfolio.model.matching import format_where
from moportfolio.portfolio.readers.context import iterate_choices
from moportfolio.portfolio.readers.timing import count_duration, describe_amount
from moportfolio.portfolio.schema.amounts import is_quantity, is_tag_list, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.writers.formula_text import (
    describe_metric,
    format_percentage,
)


def describe_funds(document: Document) -> list[str]:
    lines = []
    for fund in document.get("funds", ()):
        available = fund.get("available")
        amounts = to_list(available)
        texts = ["unlimited" if x is None else format_amount(Decimal(x)) for x in amounts]
        text = f"{fund.get('name') or fund['id']}: {' / '.join(texts)}"
        text += " by period" if isinstance(available, list) else ""
        text += ", with carry-over" if fund.get("carry_over") else ""
        if fund.get("max_share", 1) != 1:
            text += f", at most {format_percentage(fund['max_share'])} of a project"
        lines.append(text + _format_scope(fund))
    return lines


def describe_metrics(document: Document) -> list[str]:
    lines = []
    for name, metric in document.get("metrics", {}).items():
        text = describe_metric(metric)
        is_name = text.replace(" ", "") == name.replace(" ", "")
        lines.append(text if is_name else f"{name} = {text}")
    return lines


def describe_columns(document: Document) -> list[str]:
    """Describe the columns that follow the calendar, escalate or hold tags, and the quantities."""
    timings: dict[str, Counter[str]] = {}
    tags: dict[str, set[str]] = {}
    scalable_ids = set()
    for choice in iterate_choices(document["projects"]):
        for column, value in choice.items():
            if column == "quantity" and is_quantity(value):
                scalable_ids.add(choice["id"])
            elif isinstance(value, dict):
                point = (
                    value["scenarios"][0] if "scenarios" in value else value.get("likely", value)
                )
                if timing := describe_amount(point, count_duration(choice)):
                    timings.setdefault(column, Counter())[timing.format_text()] += 1
            elif column not in ("starts", "options") and is_tag_list(value):
                tags.setdefault(column, set()).update(value)
    lines = [
        f"{column}: {counts.most_common(1)[0][0]}"
        + (f", or {format_count(len(counts) - 1, 'other timing')}" if len(counts) > 1 else "")
        for column, counts in timings.items()
    ]
    rates = document.get("escalation", {})
    lines += [
        f"{column} escalates by {format_percentage(x)} a period" for column, x in rates.items()
    ]
    lines += [f"{column} lists {format_count(len(x), 'tag')}" for column, x in tags.items()]
    if scalable_ids:
        lines.append(f"{format_count(len(scalable_ids), 'project')} with a choice of quantity")
    if count := sum("within" in link for link in document.get("links", ())):
        lines.append(f"{format_count(count, 'link')} only between close starts")
    return lines


def _format_scope(entry: Document) -> str:
    return f", where {format_where(entry['where'])}" if entry.get("where") else ""
