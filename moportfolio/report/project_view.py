"""The part of a page's view that describes the projects and their variables."""

from typing import Any

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.portfolios import list_project_columns
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import board, project_tables, project_text, tables, text
from moportfolio.report.series import encode_series
from moportfolio.report.units import describe_column, get_unit

MAX_AMOUNT_COUNT = 1_000_000  # over all variables and columns
MAX_TEXT_LENGTH, MAX_CHARACTER_COUNT = 300, 3_000_000  # of one cell, and of all text columns
MAX_GROUP_COUNT = 80


def build_project_view(decision: Decision) -> dict[str, Any]:
    """Return the projects' names, amounts, text columns and roles."""
    instance, core = decision.front.instance, decision.core
    view = {
        "ids": instance.ids,
        "names": list(text.get_display_names(instance).values()),
        "columns": [
            {
                **describe_column(instance, name),
                "texts": [get_unit(instance, name).format_number(f"{x:,}") for x in cells]
                if any(get_unit(instance, name))
                else list(map(tables.format_cell, cells)),
            }
            for name, cells in project_tables.list_project_amounts(decision)
        ],
        "text_columns": list_text_columns(instance),
    }
    if not decision.shortlist:
        return view
    return view | {
        "core_index": core.index.tolist(),
        "roles": core.roles,
        "role_sentences": {
            role: project_text.format_role(decision, role) for role in set(core.roles)
        },
    }


def build_amount_views(instance: Instance) -> list[dict[str, Any]]:
    """Return each variable's amounts: of the spend column, and then of the other sums in use."""
    columns = dict([board.get_spend_column(instance)]) | list_project_columns(instance)
    max_count = max(1, MAX_AMOUNT_COUNT // instance.variable_count)
    return [
        describe_column(instance, name) | encode_series(column.linear_coefficients, column)
        for name, column in list(columns.items())[:max_count]
    ]


def list_text_columns(instance: Instance) -> list[dict[str, Any]]:
    """Return each column of text or tags as its distinct `labels`, and each project's code."""
    columns, character_count = list[dict[str, Any]](), 0
    for name in dict.fromkeys(key for project in instance.projects for key in project):
        cells = [_join_tags(project.get(name) or "") for project in instance.projects]
        if name in ("id", "name", "starts") or not all(isinstance(cell, str) for cell in cells):
            continue
        labels: dict[str, int] = {}
        codes = [labels.setdefault(x.strip()[:MAX_TEXT_LENGTH], len(labels)) for x in cells]
        size = sum(map(len, labels)) + 2 * len(codes)
        if any(labels) and character_count + size <= MAX_CHARACTER_COUNT:
            character_count += size
            is_grouping = 1 < len(labels) <= min(MAX_GROUP_COUNT, len(cells) // 2)
            # A column whose largest group is small splits the projects most evenly.
            largest_group_size = int(np.bincount(codes).max()) if is_grouping else None
            columns.append(
                {
                    "name": name,
                    "labels": list(labels),
                    "codes": codes,
                    "largest_group_size": largest_group_size,
                }
            )
    return columns


def _join_tags(cell: Any) -> Any:
    is_tags = isinstance(cell, list) and all(isinstance(tag, str) for tag in cell)
    return ", ".join(cell) if is_tags else cell
