"""Resolves the ids and names by which cells and options refer to projects."""

import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from functools import cached_property

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_suggestion,
    normalize_text,
    quote_text,
)
from moportfolio.formats.tabular.flags import is_blank, is_placeholder
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.schema.document import Document

_SEPARATOR = re.compile(r"([,;\r\n])")
_NUMERAL = re.compile(r"\d+(\.\d+)?", re.ASCII)
_MAX_TOKENS_PER_REFERENCE = 12  # for an id or name that contains separators


class ProjectReferenceResolver:
    """Looks up an instance's projects, and those that the options omitted from it."""

    def __init__(self, projects: Sequence[Document], omitted_ids: Collection[str] = ()) -> None:
        self._projects = projects
        present_ids = dict.fromkeys(format_cell(project["id"]) for project in projects)
        self.omitted_ids = set(omitted_ids).difference(present_ids)
        self._ids = present_ids | dict.fromkeys(omitted_ids)

    def has_project(self, cell: Cell) -> bool:
        return self._find_id(cell) is not None

    def resolve_id(self, cell: Cell) -> str:
        """Return the id of the one project that a cell denotes."""
        project_id = self._find_id(cell)
        if project_id is None:
            names = [
                format_cell(project["name"]) for project in self._projects if project.get("name")
            ]
            text = format_cell(cell).strip()
            advice = format_suggestion(text, self._ids) or format_suggestion(text, names)
            raise InputError(
                f"no project has the id or name {quote_text(text)}.{advice or ' Write its id.'}"
            )
        return project_id

    def resolve_list(self, cell: Cell) -> list[str]:
        """Return the ids in a list that commas, semicolons or line breaks separate."""
        if cell is None:
            return []
        if (project_id := self._find_id(cell)) is not None:
            return [project_id]
        if is_placeholder(cell):
            return []
        # Tokens have even indices, and separators odd ones.
        parts, project_ids, start = _SEPARATOR.split(format_cell(cell)), [], 0
        while start < len(parts):
            end = start + 1
            if parts[start].strip():
                ends = range(start + 3, min(len(parts), start + 2 * self._max_token_count) + 1, 2)
                matches = (stop for stop in ends[::-1] if self._find_id("".join(parts[start:stop])))
                end = next(matches, end)
                project_ids.append(self.resolve_id("".join(parts[start:end])))
            start = end + 1
        return project_ids

    def resolve_coefficients(self, text: str) -> dict[str, Number]:
        """Parse "dam: 2; park: -1" into the coefficients of the projects that are present."""
        coefficients: dict[str, Number] = {}
        for entry in filter(str.strip, re.split(r"[;\n]", text)):
            name, _, typed = entry.rpartition(":")
            if not name.strip() or (project_id := self.resolve_id(name)) in coefficients:
                raise InputError(
                    f"cannot read {quote_text(entry.strip())}. Name each project once, as in "
                    '"dam: 2; park: -1".'
                )
            if project_id not in self.omitted_ids:
                coefficients[project_id] = parse_typed_number(
                    typed.strip(), NumberFormat(".")
                ).value
        return coefficients

    def _find_id(self, cell: Cell) -> str | None:
        text = format_cell(cell)
        for spelling in (text, text.strip()):
            if spelling in self._ids:
                return spelling
        key = normalize_text(text)
        matches = self._ids_by_key.get(key) or self._ids_by_name.get(key)
        # A spreadsheet turns a typed 007 into the number 7, and 1.10 into 1.1.
        if not matches and _NUMERAL.fullmatch(key):
            matches = self._ids_by_number.get(Decimal(key))
        if matches and len(matches) > 1:
            raise InputError(
                f"{quote_text(text)} could be {format_quoted_list(matches)}. Write one of these "
                "ids."
            )
        return matches[0] if matches else None

    @cached_property
    def _ids_by_key(self) -> dict[object, list[str]]:
        return _group_ids((normalize_text(project_id), project_id) for project_id in self._ids)

    @cached_property
    def _ids_by_name(self) -> dict[object, list[str]]:
        return _group_ids(
            (normalize_text(format_cell(project["name"])), format_cell(project["id"]))
            for project in self._projects
            if not is_blank(project.get("name"))
        )

    @cached_property
    def _ids_by_number(self) -> dict[object, list[str]]:
        return _group_ids((Decimal(text), text) for text in self._ids if _NUMERAL.fullmatch(text))

    @cached_property
    def _max_token_count(self) -> int:
        texts = map(str, (*self._ids, *self._ids_by_name))
        separator_count = max((len(_SEPARATOR.findall(text)) for text in texts), default=0)
        return min(_MAX_TOKENS_PER_REFERENCE, separator_count + 1)


def _group_ids(pairs: Iterable[tuple[object, str]]) -> dict[object, list[str]]:
    groups: dict[object, list[str]] = {}
    for key, project_id in dict.fromkeys(pairs):
        groups.setdefault(key, []).append(project_id)
    return groups
