"""Evaluates `where` and `for_each` on exact values. Readers resolve typed spellings."""

from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from moportfolio.core.errors import format_unknown_name, normalize_text, quote_text
from moportfolio.formats.values import Cell, describe_value, format_cell
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error


class _ColumnGroups:
    """The distinct values of one column, numbered in order of appearance."""

    def __init__(self, cells: list[Cell], alternative_indices: np.ndarray) -> None:
        self.values = list(dict.fromkeys(cells))
        self.codes_by_value = {value: code for code, value in enumerate(self.values)}
        self.codes = np.array([self.codes_by_value[cell] for cell in cells])[alternative_indices]
        self._values_by_spelling: dict[object, list[Cell]] = {}

    def find_similar_values(self, value: Cell) -> list[Cell]:
        """Return the values that differ from `value` at most in case, spaces and quotes."""
        if not self._values_by_spelling:
            for other in self.values:
                self._values_by_spelling.setdefault(_normalize_spelling(other), []).append(other)
        return self._values_by_spelling.get(_normalize_spelling(value), [])


class Matcher:
    """Finds the variables that satisfy a condition, reading each column once."""

    def __init__(self, document: Document, variables: Variables) -> None:
        self._document, self._variables = document, variables
        self._groups: dict[str, _ColumnGroups] = {}

    def build_mask(self, where: Document, location: Location) -> np.ndarray:
        """Return a boolean for each variable: whether it meets every condition of `where`."""
        mask = np.ones(len(self._variables), bool)
        for key, condition in where.items():
            groups = self._get_groups(key, location)
            is_negated = isinstance(condition, dict)
            is_listed = np.zeros(len(groups.values), bool)
            for value in to_list(condition["not"] if is_negated else condition):
                if (code := groups.codes_by_value.get(value)) is None:
                    self._reject_similar_value(groups, value, (*location, key))
                else:
                    is_listed[code] = True
            mask &= is_listed[groups.codes] != is_negated
        return mask

    def get_group_codes(self, key: str, location: Location) -> tuple[list[Cell], np.ndarray]:
        """Return the values of column `key`, and for each variable the index of its own."""
        groups = self._get_groups(key, location)
        return groups.values, groups.codes

    def _get_groups(self, key: str, location: Location) -> _ColumnGroups:
        if key not in self._groups:
            rows = [alternative.row for alternative in self._variables.alternatives]
            if not any(key in row for row in rows):
                keys = dict.fromkeys(other for row in rows for other in row)
                error_message = format_unknown_name("column", key, keys)
                raise create_input_error(self._document, location, error_message)
            cells = [row.get(key) for row in rows]
            if any(isinstance(cell, list | dict) for cell in cells):
                error_message = (
                    f"the column {quote_text(key)} holds lists or uncertain amounts, which cannot "
                    "be matched. Use a column of single values."
                )
                raise create_input_error(self._document, location, error_message)
            self._groups[key] = _ColumnGroups(cells, self._variables.alternative_indices)
        return self._groups[key]

    def _reject_similar_value(self, groups: _ColumnGroups, value: Cell, location: Location) -> None:
        """An empty group is valid, but "2024" for 2024 would silently void the limit."""
        for other in groups.find_similar_values(value):
            if not (isinstance(value, str) and isinstance(other, str)):
                cause = "quotes count"
            elif normalize_text(value) == normalize_text(other):
                cause = "they differ only in letter case, spacing or character forms"
            else:
                continue  # "007" and "7" are different texts
            error_message = (
                f"no project has {describe_value(value)}, but some have {describe_value(other)}, "
                f"and {cause}. Write both the same way."
            )
            raise create_input_error(self._document, location, error_message)


def format_where(where: Document) -> str:
    """Return conditions as text, such as "ward = north or south and type != road"."""
    return " and ".join(_format_condition(key, condition) for key, condition in where.items())


def _format_condition(key: str, condition: Any) -> str:
    is_negated = isinstance(condition, dict)
    values = map(format_cell, to_list(condition["not"] if is_negated else condition))
    return f"{key} {'!=' if is_negated else '='} {' or '.join(values) or 'nothing'}"


def _normalize_spelling(value: Cell) -> object:
    spelling = normalize_text(format_cell(value))
    try:
        number = Decimal(spelling)
    except InvalidOperation:
        return spelling
    return number if number.is_finite() else spelling
