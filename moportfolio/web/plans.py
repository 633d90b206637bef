"""Adopted plans: a portfolio's choices by id, and their totals under the present input."""

from typing import Any

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import text
from moportfolio.web.document import AdoptedPlan, WhatIf
from moportfolio.web.reading import Input, fit_plan
from moportfolio.web.what_if import AppliedWhatIf
lazy from moportfolio.portfolio.results.totals import compute_exact_totals
lazy from moportfolio.portfolio.results.verification import find_violated_conditions


def parse_selection(instance: Instance, hexadecimal: str) -> np.ndarray:
    """Return the bitset of variables that the page sends for a portfolio."""
    content = bytes.fromhex(hexadecimal)
    if (
        len(content) != (instance.variable_count + 63) // 64 * 8
        or int.from_bytes(content, "little") >> instance.variable_count
    ):
        raise InputError("The portfolio belongs to another version of the input. Reload the page.")
    return np.frombuffer(content, np.int64).copy()


def list_choices(instance: Instance, bits: np.ndarray) -> dict[str, dict[str, str]]:
    return {
        project_id: {key: format_cell(value) for key, value in choice.to_dict().items()}
        for project_id, choice in instance.decode_plan(bits).items()
    }


def compare_plans(source: Input) -> dict[str, Any]:
    """Return the totals of each adopted plan with today's amounts, and the projects' names."""
    instance = AppliedWhatIf(source, WhatIf()).instance
    data = dict(instance.document)
    columns = [name for name in instance.columns if name != "changes"]
    return {
        "columns": columns,
        "names": list(text.get_display_names(instance).items()),
        "plans": [_evaluate_plan(instance, data, columns, plan) for plan in source.document.plans],
    }


def _evaluate_plan(
    instance: Instance, data: dict[str, Any], columns: list[str], plan: AdoptedPlan
) -> dict[str, Any]:
    choices = fit_plan(plan, data)
    try:
        bits = instance.encode_plan(choices)[np.newaxis]
    except InputError as error:
        return {"totals": [""] * len(columns), "fit": error.description}
    totals = compute_exact_totals(instance, [instance.columns[name] for name in columns], bits)
    violated = [condition.label for condition in find_violated_conditions(instance, bits)]
    fit = f"Breaks {text.format_constraint_labels(violated, instance)}" if violated else "Fits"
    if missing_count := len(plan.choices) - len(choices):
        fit += f", without {missing_count:,} of its choices that the input no longer has"
    return {
        "totals": [
            text.format_total(instance, name, instance.columns[name].to_decimal(int(units[0])))
            for name, units in zip(columns, totals, strict=True)
        ],
        "fit": fit,
    }
