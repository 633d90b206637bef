"""Finds an objective whose values belong to groups of projects, so that a sum counts them twice."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from moportfolio.core.errors import quote_text
from moportfolio.core.text import format_count
from moportfolio.formats.values import is_number
from moportfolio.portfolio.schema.document import Document

_MAX_SAMPLED_PROJECTS = 5_000
_MIN_CONSTANT_SHARE = 0.8  # of the groups with several projects
_MIN_DISTINCT_SHARE = 0.7  # of the groups' values
_MIN_AMOUNT = 20  # of the median value; smaller numbers are ratings, which coincide by chance
# These describe a project, even where all projects of an applicant have the same.
_PROJECT_MEASURE = re.compile(r"cost|score|point|rank|prio|rating|risk|request|amount|budget", re.I)
_IDENTIFIER = re.compile(r"id\b|code|number|\bn[or]\b|#|ward|zone|district|system", re.I)


def list_repetition_notes(projects: Sequence[Document], objectives: Mapping[str, Any]) -> list[str]:
    """Ask, for each objective that repeats within some column's groups, if it counts once."""
    projects, notes = projects[:_MAX_SAMPLED_PROJECTS], []
    for objective in objectives:
        rows = [row for row in projects if is_number(row.get(objective)) and row[objective] > 0]
        values = sorted(row[objective] for row in rows)
        if len(set(values)) == len(values) or _PROJECT_MEASURE.search(objective):
            continue
        if values[len(values) // 2] < _MIN_AMOUNT:
            continue
        columns = dict.fromkeys(key for row in rows for key in row if key not in ("id", objective))
        repeats = {column: _count_repeats(rows, objective, column) for column in columns}
        column = max(repeats, key=repeats.__getitem__, default="")
        if repeats.get(column):
            formula = f"{_quote_name(objective)} once for each {_quote_name(column)}"
            notes.append(
                f"Projects with the same {quote_text(column)} have the same "
                f"{quote_text(objective)}, "
                f"so its sum has {format_count(repeats[column], 'repeat')}. Should it count once? "
                f"Then write the objective as: {formula}"
            )
    return notes


def _count_repeats(rows: Sequence[Document], objective: str, column: str) -> int:
    """Count the rows that repeat their group's value; 0 unless the groups explain the values."""
    groups: dict[object, list[object]] = {}
    for row in rows:
        cell = row.get(column)
        if isinstance(cell, str) or (is_number(cell) and _IDENTIFIER.search(column)):
            groups.setdefault(cell, []).append(row[objective])
    shared = [values for values in groups.values() if len(values) > 1]
    constant = [values for values in shared if len(set(values)) == 1]
    repeat_count = sum(len(values) - 1 for values in constant)
    distinct_count = len({values[0] for values in groups.values()})
    is_explained = (
        len(constant) >= _MIN_CONSTANT_SHARE * len(shared)
        and distinct_count >= _MIN_DISTINCT_SHARE * len(groups)
        # A few classes that each fix a value are a rating scale, and no beneficiaries.
        and len(groups) ** 2 >= len(rows)
        and 2 * repeat_count >= len(rows) - len({row[objective] for row in rows})
    )
    return repeat_count if is_explained else 0


def _quote_name(name: str) -> str:
    return name if re.fullmatch(r"[\w ]+", name) else quote_text(name)
