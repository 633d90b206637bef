"""Finds an objective whose values belong to groups of projects, so that a sum counts them twice."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from moportfolio.core.errors import quote_text
from moportfolio.formats.values import is_number
from moportfolio.portfolio.schema.document import Document

_MAX_SAMPLED_PROJECTS = 5_000
_MIN_REPEATED_SHARE = 0.6  # of the rows that follow another of their group
_MIN_EXPLAINED_SHARE = 0.5  # of all repeated values, which must fall within a group
_MIN_AMOUNT = 20  # of the median value; smaller numbers are ratings, which coincide by chance
# These describe a project, even where all projects of an applicant have the same.
_PROJECT_MEASURE = re.compile(
    r"cost|score|point|rank|prio|rat(?:e|ing)|risk|request|amount|budget"
    r"|median|average|\bmhi|\byr",
    re.I,
)
_IDENTIFIER = re.compile(r"id\b|code|number|\bn[or]\b|#|ward|zone|district|system", re.I)


def find_repetitions(projects: Sequence[Document], objectives: Mapping[str, Any]) -> dict[str, str]:
    """Map each objective that repeats within the groups of some column to that column."""
    repetitions = {}
    for objective in objectives:
        rows = _select_rows(projects, objective)
        values = sorted(row[objective] for row in rows)
        if len(set(values)) == len(values) or _PROJECT_MEASURE.search(objective):
            continue
        if values[len(values) // 2] < _MIN_AMOUNT:
            continue
        columns = dict.fromkeys(key for row in rows for key in row if key not in ("id", objective))
        fits = {column: _measure_fit(rows, objective, column) for column in columns}
        column = max(fits, key=fits.__getitem__, default="")
        if fits.get(column):
            repetitions[objective] = column
    return repetitions


def format_once_formula(objective: str, column: str) -> str:
    return f"{_quote_name(objective)} once for each {_quote_name(column)}"


def list_repetition_notes(projects: Sequence[Document], objectives: Mapping[str, Any]) -> list[str]:
    """Ask, for each of `find_repetitions`, if the objective counts once."""
    notes = []
    for objective, column in find_repetitions(projects, objectives).items():
        formula, rows = format_once_formula(objective, column), _select_rows(projects, objective)
        notes.append(
            f"{quote_text(objective)} repeats among projects with the same {quote_text(column)}"
            f", and its sum counts every repeat. Should it count once? Then write: {formula}"
        )
        pairs = {(row[column], row[objective]) for row in rows if _is_label(row, column)}
        if len(pairs) > len({cell for cell, _ in pairs}):
            notes.append(
                "Its values differ within some groups, where that counts the largest of a chosen "
                f"project. If any project serves its whole group, write: largest {formula}"
            )
    return notes


def _select_rows(projects: Sequence[Document], objective: str) -> list[Document]:
    sample = projects[:_MAX_SAMPLED_PROJECTS]
    return [row for row in sample if is_number(row.get(objective)) and row[objective] > 0]


def _is_label(row: Document, column: str) -> bool:
    cell = row.get(column)
    return isinstance(cell, str) or (is_number(cell) and bool(_IDENTIFIER.search(column)))


def _measure_fit(rows: Sequence[Document], objective: str, column: str) -> float:
    """Return how well the groups of `column` explain the repeated values, from 0 to 1."""
    pairs = [(row[column], row[objective]) for row in rows if _is_label(row, column)]
    group_count, repeat_count = len({cell for cell, _ in pairs}), len(pairs) - len(set(pairs))
    # A few classes that each fix a value are a rating scale, and no beneficiaries.
    if not repeat_count or group_count**2 < len(rows):
        return 0
    repeated_share = repeat_count / (len(pairs) - group_count)
    explained_share = repeat_count / (len(rows) - len({row[objective] for row in rows}))
    is_explained = repeated_share >= _MIN_REPEATED_SHARE and explained_share >= _MIN_EXPLAINED_SHARE
    return repeated_share * explained_share if is_explained else 0


def _quote_name(name: str) -> str:
    return name if re.fullmatch(r"[\w ]+", name) else quote_text(name)
