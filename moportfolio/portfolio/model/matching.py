"""Evaluates `where` and `for_each` on exact values. Readers resolve typed spellings."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import format_unknown_name, normalize_text, quote_text
from moportfolio.formats.values import Cell, describe_value, format_cell
from moportfolio.portfolio.model.integers import expand_ranges
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.amounts import is_tag_list, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error


@dataclass(frozen=True, eq=False)
class Mask:
    """What a `where` matches. A project that is out is matched without its options."""

    variables: np.ndarray  # bool (variable_count,)
    projects: np.ndarray  # bool (project_count,)


def intersect_masks(first: Mask | None, second: Mask | None) -> Mask | None:
    """Return what both match. None matches everything."""
    if first is None or second is None:
        return first or second
    return Mask(first.variables & second.variables, first.projects & second.projects)


class Members(NamedTuple):
    """Pairs of a group's code and a member's index, sorted by code."""

    codes: np.ndarray
    indices: np.ndarray

    def select_entries(self, is_member: np.ndarray) -> Members:
        """Return the pairs whose index is true in `is_member`."""
        is_kept = is_member[self.indices]
        return Members(self.codes[is_kept], self.indices[is_kept])

    def find_group(self, code: int) -> slice:
        return slice(*self.codes.searchsorted([code, code + 1]))


class Groups(NamedTuple):
    """The groups of a `for_each`. With tags, a member is in several."""

    values: list[Cell]  # by code
    variables: Members
    projects: Members

    def apply_mask(self, mask: Mask | None) -> Groups:
        if mask is None:
            return self
        variables = self.variables.select_entries(mask.variables)
        return Groups(self.values, variables, self.projects.select_entries(mask.projects))

    def build_mask(self, code: int, variables: Variables) -> Mask:
        mask = Mask(np.zeros(len(variables), bool), np.zeros(len(variables.offsets) - 1, bool))
        mask.variables[self.variables.indices[self.variables.find_group(code)]] = True
        mask.projects[self.projects.indices[self.projects.find_group(code)]] = True
        return mask

    def list_links(self, link_ends: np.ndarray) -> Members:
        """Return the links of which both ends are in a group."""
        if not len(link_ends):
            return Members(link_ends[:, 0], link_ends[:, 0])
        (codes, indices), count = self.variables, len(self.values)
        keys = np.sort(indices * count + codes)
        starts, ends = keys.searchsorted([link_ends[:, 0] * count, (link_ends[:, 0] + 1) * count])
        links = np.arange(len(link_ends)).repeat(ends - starts)
        codes = keys[expand_ranges(starts, ends - starts)] % count
        is_shared = np.isin(link_ends[links, 1] * count + codes, keys)
        return sort_members(codes[is_shared], links[is_shared])


def sort_members(codes: np.ndarray, indices: np.ndarray) -> Members:
    order = codes.argsort(kind="stable")
    return Members(codes[order], indices[order])


class _ColumnGroups:
    """The distinct values and tags of one column's `cells`, numbered in order of appearance."""

    def __init__(self, cells: list[Any]) -> None:
        tags, self.counts = cells, np.ones(len(cells), np.int64)
        if list in set(map(type, cells)):
            tags = [tag for cell in cells for tag in to_list(cell)]
            self.counts = np.array([len(to_list(cell)) for cell in cells])
        self.values: list[Cell] = list(dict.fromkeys(tags))
        self.codes_by_value = {value: code for code, value in enumerate(self.values)}
        self.codes = np.array([self.codes_by_value[tag] for tag in tags], np.int64)
        self.cell_indices = np.arange(len(cells)).repeat(self.counts)
        self._values_by_spelling: dict[object, list[Cell]] = {}

    def list_members(self, cell_indices: np.ndarray) -> Members:
        """Return the groups of the members whose cells are `cell_indices`."""
        counts = self.counts[cell_indices]
        entries = expand_ranges((self.counts.cumsum() - self.counts)[cell_indices], counts)
        return sort_members(self.codes[entries], np.arange(len(counts)).repeat(counts))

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
        self._rows = [alternative.row for alternative in variables.alternatives]
        self._alternative_count, projects = len(self._rows), document["projects"]
        self._project_rows = np.arange(len(projects))
        if any(alternative.option is not None for alternative in variables.alternatives):
            self._project_rows += len(self._rows)
            self._rows += projects

    def build_mask(self, where: Document | None, location: Location) -> Mask:
        """Return what meets every condition of `where`."""
        mask = np.ones(len(self._rows), bool)
        for key, condition in (where or {}).items():
            groups = self._get_groups(key, location)
            is_negated = isinstance(condition, dict)
            is_listed = np.zeros(len(groups.values), bool)
            for value in to_list(condition["not"] if is_negated else condition):
                if (code := groups.codes_by_value.get(value)) is None:
                    self._reject_similar_value(groups, value, (*location, key))
                else:
                    is_listed[code] = True
            has_match = np.zeros(len(mask), bool)
            has_match[groups.cell_indices[is_listed[groups.codes]]] = True
            mask &= has_match != is_negated
        return Mask(mask[self._variables.alternative_indices], mask[self._project_rows])

    def list_groups(self, key: str | None, location: Location) -> Groups:
        """Return the groups of column `key`; without a key, one group of everything."""
        rows = (self._variables.alternative_indices, self._project_rows)
        if key is None:
            return Groups([None], *(Members(np.zeros_like(x), np.arange(len(x))) for x in rows))
        groups = self._get_groups(key, location)
        return Groups(groups.values, *map(groups.list_members, rows))

    def validate_group_names(self, key: str, names: Iterable[str], location: Location) -> None:
        """Raise InputError if one of `names` misspells a value of column `key`."""
        groups = self._get_groups(key, location)
        spellings = set(map(format_cell, groups.values))
        for name in (name for name in names if name not in spellings):
            self._reject_similar_value(groups, name, location)

    def _get_groups(self, key: str, location: Location) -> _ColumnGroups:
        if key not in self._groups:
            rows = self._rows[: self._alternative_count]
            if not any(key in row for row in rows):
                keys = dict.fromkeys(other for row in rows for other in row)
                error_message = format_unknown_name("column", key, keys)
                raise create_input_error(self._document, location, error_message)
            cells = [row.get(key) for row in self._rows]
            is_amount = [isinstance(x, list | dict) and not is_tag_list(x) for x in cells]
            if any(is_amount[: len(rows)]):
                error_message = (
                    f"the column {quote_text(key)} holds lists or uncertain amounts, which cannot "
                    "be matched. Use a column of single values."
                )
                raise create_input_error(self._document, location, error_message)
            cells = [[] if flag else cell for cell, flag in zip(cells, is_amount, strict=True)]
            self._groups[key] = _ColumnGroups(cells)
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
