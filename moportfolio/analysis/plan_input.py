"""Reads today's plan from a column, from ids or from the instance."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.portfolios import PortfolioRecord, describe_portfolio
from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_suggestion,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.tabular.flags import is_blank, parse_boolean
from moportfolio.formats.tabular.names import find_column, list_columns
from moportfolio.formats.values import describe_value
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.model.variables import Choice

type PlanSource = str | Iterable[str] | Mapping[str, Mapping[str, Any]]


class Baseline(NamedTuple):
    """Today's plan, from which changes are counted."""

    portfolio: PortfolioRecord
    changes: Column
    violations: tuple[str, ...]  # choices that the plan has and the instance no longer allows


def read_baseline(instance: Instance, source: PlanSource | None) -> Baseline | None:
    """Return the plan that `source` describes, or else the instance's own, if there is one."""
    plan = instance.current if source is None else _read_plan(instance, source)
    if plan is None:
        return None
    allowed, violations = dict(plan), []
    if instance.variables.has_choices:
        for index, project in enumerate(instance.ids):
            if project in plan:
                allowed[project] = nearest = _find_nearest_choice(instance, index, plan[project])
                if nearest != plan[project]:
                    key = "start" if nearest.start != plan[project].start else "quantity"
                    violations.append(
                        f"the allowed {'starts' if key == 'start' else 'quantities'} of "
                        f"{instance.names[index]} (planned for {getattr(plan[project], key)}; "
                        f"its totals assume {getattr(nearest, key)})"
                    )
    bits = instance.encode_plan(allowed)
    portfolio = describe_portfolio(instance, bits)
    if not violations:
        return Baseline(portfolio, instance.build_changes_column(bits), ())
    # A project whose start is no longer allowed changes in every portfolio.
    kept = {project: choice for project, choice in plan.items() if allowed[project] == choice}
    changes = instance.build_changes_column(instance.encode_plan(kept))
    is_kept = [project in kept or project not in plan for project in instance.ids]
    coefficients = (
        changes.linear_coefficients * np.array(is_kept)[instance.variables.project_indices]
    )
    schedule = {project: plan[project].to_dict() for project in portfolio.projects}
    return Baseline(
        replace(portfolio, schedule=schedule),
        replace(changes, linear_coefficients=coefficients, offset=len(plan)),
        tuple(violations),
    )


def _read_plan(instance: Instance, source: PlanSource) -> dict[str, Choice]:
    if isinstance(source, str):
        source = _read_plan_column(instance, source)
    entries = source if isinstance(source, Mapping) else {project: {} for project in source}
    indices = {project: index for index, project in enumerate(instance.ids)}
    plan, stored_plan = {}, instance.current or {}
    for project, entry in entries.items():
        if project not in indices:
            advice = format_suggestion(str(project), instance.ids)
            raise InputError(f"current: no project has the id {quote_text(str(project))}.{advice}")
        if not instance.variables.has_choices:
            plan[project] = Choice()
        elif not entry and project in stored_plan:
            plan[project] = stored_plan[project]
        else:
            with prefix_error_location(f"current: project {quote_text(project)}"):
                plan[project] = instance.variables.parse_choice(indices[project], dict(entry))
    return plan


def _read_plan_column(instance: Instance, name: str) -> dict[str, dict[str, Any]]:
    """A cell is yes or no, or in a multi-year plan the period in which the project starts."""
    column = find_column(name, list_columns(instance.projects), "--current")
    plan: dict[str, dict[str, Any]] = {}
    invalid_cells = {}
    for project, row in zip(instance.ids, instance.projects, strict=True):
        cell = row.get(column)
        is_selected = False if is_blank(cell) else parse_boolean(cell)
        if cell in instance.periods and not isinstance(cell, bool):
            plan[project] = {"start": cell}
        elif is_selected is None:
            invalid_cells[project] = cell
        elif is_selected:
            plan[project] = {}
    if invalid_cells:
        raise InputError(
            f"--current: column {quote_text(column)} is neither yes nor no for "
            f"{format_quoted_list(list(invalid_cells))}; the first has "
            f"{describe_value(next(iter(invalid_cells.values())))}. Mark today's projects with "
            "yes, x or 1, and the others with no, 0 or nothing."
        )
    return plan


def _find_nearest_choice(instance: Instance, project_index: int, choice: Choice) -> Choice:
    """Return the project's choice with the same option, and the nearest start and quantity."""
    variables, periods = instance.variables, instance.periods
    if variables.find_variable(project_index, choice) is not None:
        return choice
    offered = map(variables.get_choice, variables.get_range(project_index))
    nearest = min(
        (other for other in offered if other.option == choice.option),
        key=lambda other: (
            abs(periods.index(other.start) - periods.index(choice.start)) if periods else 0,
            abs((other.quantity or 0) - (choice.quantity or 0)),
        ),
    )
    moved = nearest._replace(quantity=choice.quantity)
    return nearest if variables.find_variable(project_index, moved) is None else moved
