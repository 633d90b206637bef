"""The tables that have a row for each project."""

from collections.abc import Sequence

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.portfolios import (
    PortfolioRecord,
    compute_project_amounts,
    list_project_columns,
)
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import project_text, text
from moportfolio.report.highlights import list_featured
from moportfolio.report.tables import Cell, Table, convert_units


def build_project_table(decision: Decision) -> Table:
    """Return a row for each project, in the order of `get_project_order`."""
    instance, core = decision.front.instance, decision.core
    columns: list[tuple[str, Sequence[Cell]]] = [("Id", instance.ids)]
    if instance.names != instance.ids:
        columns.append((text.get_item_noun(instance).title(), instance.names))
    if decision.shortlist:
        columns += [("Core index", core.index.tolist()), ("In", core.roles)]
        if instance.periods:
            starts = [
                project_text.format_starts(decision, project_id) or None
                for project_id in instance.ids
            ]
            columns.append(("Starts", starts))
    columns += list_project_amounts(decision)
    columns += [(x.mark, _list_marks(instance, x.portfolio)) for x in list_featured(decision)]
    header, cells = zip(*columns, strict=True)
    rows = list(zip(*cells, strict=True))
    return Table(header, [rows[index] for index in get_project_order(decision)])


def list_project_amounts(decision: Decision) -> list[tuple[str, Sequence[Cell]]]:
    """Return each sum in use, with each project's amount in the first portfolio that has it."""
    instance, bits = decision.front.instance, np.array([x.bits for x in list_featured(decision)])
    return [
        (name, convert_units(compute_project_amounts(instance, column, bits), column))
        for name, column in list_project_columns(instance).items()
    ]


def build_forcing_table(decision: Decision) -> Table:
    """Return what overriding each project costs, as far as the time budget reached."""
    instance, costs = decision.front.instance, project_text.format_forcing_costs(decision)
    rows = [
        [project, name, role, costs[project]]
        for project, name, role in zip(
            instance.ids, instance.names, decision.core.roles, strict=True
        )
        if project in costs
    ]
    return Table(
        ["Id", text.adapt_terms(instance, "Project"), "In", "If you decide otherwise"], rows
    )


def get_project_order(decision: Decision) -> list[int]:
    """Return the project indices by decreasing core index."""
    return list((-decision.core.index).argsort(kind="stable").tolist())


def _list_marks(instance: Instance, portfolio: PortfolioRecord) -> list[Cell]:
    """Return for each project its option and start, a tick if it has neither, or None if out."""
    marks = dict.fromkeys(portfolio.projects, "✓")
    for project, choice in portfolio.schedule.items():
        marks[project] = text.format_choice(instance, choice)
    return list(map(marks.get, instance.ids))
