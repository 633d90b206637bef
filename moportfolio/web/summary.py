"""What the setup screen shows of a readable input: its aim, limits, funds and formulas."""

from collections.abc import Iterator
from typing import Any

from moportfolio.core.text import format_count
from moportfolio.portfolio.model.funds import Fund
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.matching import format_where
from moportfolio.portfolio.readers.expressions import is_formula, split_tail
from moportfolio.portfolio.readers.funds import parse_fund
from moportfolio.portfolio.readers.metrics import parse_metric_option
from moportfolio.portfolio.readers.objectives import BUDGET_NAME
from moportfolio.portfolio.readers.repetition import find_repetitions
from moportfolio.portfolio.writers.formula_text import (
    describe_metric,
    format_percentage,
)
from moportfolio.report import text
from moportfolio.web.bounds import BoundSet
from moportfolio.web.controls import list_limit_groups
from moportfolio.web.document import InputKeywords, list_option_values
from moportfolio.web.reading import YEARLY_BUDGET_NAME, Input
from moportfolio.web.what_if import AppliedWhatIf

_OWN_CONTROL_KEYS = (BUDGET_NAME, YEARLY_BUDGET_NAME, "max_projects")


def describe_instance(source: Input, applied: AppliedWhatIf) -> dict[str, Any]:
    instance, bounds = applied.instance, BoundSet(applied.base)
    options = source.document.options
    stated = {bound.key: bound.format_value(bound.value) for bound in bounds}
    edit_keys = {
        (bound.key, bound.side): edit.limit
        for edit in source.document.bounds
        if (bound := bounds.find_bound(edit))
    }
    # Typed limits are the last entries, and are listed as text.
    typed = BoundSet(applied.base, len(list_option_values(options, "limit")))
    movable = [
        bound for bound in typed if not (bound.is_added or bound.key.startswith(_OWN_CONTROL_KEYS))
    ]
    typed_funds = {parse_fund(entry).id for entry in list_option_values(options, "fund")}
    return {
        "summary": _format_summary(instance),
        "formulas": list(_iterate_file_formulas(instance, options)),
        "funds": [
            {"id": fund.id, "name": fund.name, "terms": _format_fund_terms(fund)}
            for fund in instance.funds
            if fund.id not in typed_funds
        ],
        "repetitions": list(find_repetitions(instance.projects, instance.objectives).items()),
        "objectives": list(instance.objectives.items()),
        "budget": stated.get(BUDGET_NAME),
        "max_projects": stated.get("max_projects"),
        "limits": list_limit_groups(movable, edit_keys),
        "has_yearly_budget": any(bound.period and bound.side == "max" for bound in movable),
        "notes": [*instance.source.notes, *applied.warnings],
    }


def _format_summary(instance: Instance) -> str:
    counts = {
        "constraint" if instance.is_model else "limit": len(
            {limit.location for limit in instance.limits if not limit.is_funding}
        ),
        "fund": len(instance.funds),
        "rule": 0 if instance.is_model else len(instance.rules),
    }
    parts = [format_count(count, noun) for noun, count in counts.items() if count]
    return f"{text.format_aim(instance)} It has {text.join_words(parts) or 'no limit yet'}."


def _format_fund_terms(fund: Fund) -> str:
    terms = [
        "Unlimited." * (fund.available is None),
        f"Only for {format_where(fund.where)}." * bool(fund.where),
        f"Pays at most {format_percentage(fund.max_share)} of a project." * (fund.max_share < 1),
        "What is not drawn carries over." * fund.carry_over,
    ]
    return " ".join(filter(None, terms))


def _iterate_file_formulas(instance: Instance, options: InputKeywords) -> Iterator[str]:
    typed = {parse_metric_option(entry).name for entry in list_option_values(options, "metric")}
    for name, metric in instance.metrics.items():
        if not (name in typed or is_formula(name) or split_tail(name)):
            yield f"{name} = {describe_metric(metric)}"
