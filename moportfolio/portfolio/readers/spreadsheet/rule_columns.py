"""Rules typed beside the projects, in columns such as `requires` and `must`."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    normalize_text,
    quote_text,
)
from moportfolio.formats.ambiguity import AmbiguousInputError, CellLocation
from moportfolio.formats.tabular.flags import (
    is_blank,
    is_placeholder,
    normalize_keyword,
    parse_boolean,
)
from moportfolio.formats.tabular.names import list_columns
from moportfolio.formats.tabular.table import UNCALCULATED
from moportfolio.formats.values import Cell, describe_value, format_cell
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.selection import RECALCULATE_ADVICE
from moportfolio.portfolio.readers.spreadsheet.records import create_ignore_resolution
from moportfolio.portfolio.readers.spreadsheet.roles import RULE_ROLES, ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.rule_headings import (
    GATE_ROLE,
    GROUP_KINDS,
    RULE_HEADINGS,
    parse_must,
)
from moportfolio.portfolio.readers.spreadsheet.schedules import count_periods
from moportfolio.portfolio.schema.document import Document

_OPTION_KINDS = ("requires", "requires_any", "after", GATE_ROLE)  # may hold for one option


class RuleCell(NamedTuple):
    row_number: int
    project_id: str
    cell: Cell
    lag: Cell
    option: str | None = None  # None if the rule holds for the whole project


class RuleColumnReader:
    """Converts rule columns to rules in JSON form."""

    def __init__(self, context: ParseContext, roles: ColumnRoles) -> None:
        self.rules: list[Document] = []
        self.notes: list[str] = []
        self._rows, self._row_numbers = context.projects, context.row_numbers
        self._calendar, self._roles = context.calendar, roles
        self._references = ProjectReferenceResolver(context.projects, context.omitted_ids)

    def read_columns(self, kept_columns: Collection[str] = ()) -> None:
        """Read the rule columns, and remove all but `kept_columns` from the rows."""
        kinds = {heading: role.kind for heading, role in self._roles.list_roles(*RULE_ROLES)}
        lag_column = self._roles.get_heading("lag") or ""
        # A stored result's digest depends on this order, that of each column's first filled cell.
        # A gate may mark the rules of other columns, so it comes last.
        headings = [heading for heading in list_columns(self._rows) if heading in kinds]
        for heading in sorted(headings, key=lambda heading: kinds[heading] == GATE_ROLE):
            kind = kinds[heading]
            cells = self._collect_cells(heading, kind, lag_column if kind == "after" else "")
            if kind in GROUP_KINDS:
                self._read_groups(kind, heading, cells)
            elif kind == "must":
                self._read_must(heading, cells)
            elif kind == GATE_ROLE:
                self._read_gates(heading, cells)
            else:
                self.rules += self._read_lists(kind, heading, cells)
        for heading in {*kinds, lag_column} - set(kept_columns):
            for row in self._rows:
                row.pop(heading, None)

    def _collect_cells(self, heading: str, kind: str, lag_column: str) -> list[RuleCell]:
        """Return a cell for each project, or for each of its options if they differ."""
        option_column = self._roles.get_heading("option") or ""
        entries: dict[str, list[RuleCell]] = {}
        for row, number in zip(self._rows, self._row_numbers, strict=True):
            option = None if row.get(option_column) is None else format_cell(row[option_column])
            entry = RuleCell(number, row["id"], row.get(heading), row.get(lag_column), option)
            if entry.cell == UNCALCULATED:
                raise _create_error(heading, entry, f"found {UNCALCULATED}. {RECALCULATE_ADVICE}")
            entries.setdefault(row["id"], []).append(entry)
        cells: list[RuleCell] = []
        for first, *others in entries.values():
            filled = [entry for entry in others if entry.cell is not None]
            is_inherited = not filled and not is_placeholder(first.cell)
            if is_inherited and others and kind in _OPTION_KINDS:
                self.notes.append(
                    f"{quote_text(heading)} in row {first.row_number} holds for every option of "
                    f'{quote_text(first.project_id)}. Write "none" in the rows that are exempt.'
                )
            compared = others if kind in _OPTION_KINDS and filled else filled
            differing = [entry for entry in compared if _get_key(entry) != _get_key(first)]
            if differing and kind not in _OPTION_KINDS:
                raise _create_error(
                    heading,
                    differing[0],
                    f"row {first.row_number} has another value, but this rule holds for all "
                    "options of a project. Write it there, or make this option a project of its "
                    'own, and join the two under "at_most_one".',
                )
            selected = [first, *others] if differing else [first._replace(option=None)]
            cells += [entry for entry in selected if entry.cell is not None]
        return cells

    def _read_gates(self, heading: str, cells: list[RuleCell]) -> None:
        """A cell lists the projects that must succeed, or says yes of those that it requires."""
        for entry in cells:
            flag = None if self._references.has_project(entry.cell) else parse_boolean(entry.cell)
            if flag is False:
                continue
            rules = [
                rule
                for rule in self.rules
                if rule.get("project") == entry.project_id
                and entry.option in (None, rule.get("option"))
                and rule.keys() & {"requires", "after"}
            ]
            if flag is None:
                rules = self._read_lists(
                    "after" if self._calendar else "requires", heading, [entry]
                )
                self.rules += rules
            elif not rules:
                raise _create_error(heading, entry, "name the projects that must succeed.")
            for rule in rules:
                rule |= {"if_succeeds": True} if rule.keys() & {"requires", "after"} else {}

    def _read_lists(self, kind: str, heading: str, cells: list[RuleCell]) -> list[Document]:
        rules: list[Document] = []
        pairs: set[frozenset[str]] = set()
        for entry in cells:
            project_id = entry.project_id
            subject: Document = {"project": project_id}
            subject |= {} if entry.option is None else {"option": entry.option}
            try:
                members = dict.fromkeys(self._references.resolve_list(entry.cell))
                if kind == "excludes" and project_id in members:
                    raise InputError('a project cannot exclude itself. Write "out" under "must".')
                lag = None if is_blank(entry.lag) else self._parse_lag(entry.lag)
            except InputError as error:
                raise _create_error(heading, entry, str(error)) from None
            present = [other for other in members if other not in self._references.omitted_ids]
            absent = [other for other in members if other in self._references.omitted_ids]
            if kind == "excludes":
                for other in present:
                    if frozenset((project_id, other)) not in pairs:
                        pairs.add(frozenset((project_id, other)))
                        rules.append({"at_most_one": [project_id, other]})
            elif entry.option is not None and absent and (kind != "requires_any" or not present):
                rules.append(subject | {"requires_any": []})
            elif absent and (kind != "requires_any" or not present):
                reason = f"{quote_text(project_id)} requires a project that --where left out"
                rules.append({"name": reason, "exclude": [project_id]})
                self.notes.append(f"{reason}, so it cannot be chosen.")
            elif present:
                rules.append(subject | {kind: present} | ({"lag": lag} if lag else {}))
        return rules

    def _parse_lag(self, cell: Cell) -> int:
        role = self._roles.by_heading[self._roles.get_heading("lag") or ""]
        return math.ceil(count_periods(cell, role.unit_months, self._calendar))

    def _read_groups(self, kind: str, heading: str, cells: list[RuleCell]) -> None:
        groups: dict[str, tuple[str, list[str]]] = {}
        for entry in cells:
            # A comma may be part of a label, as in "Depot, north".
            labels = (
                [] if is_placeholder(entry.cell) else re.split(r"[;\r\n]", format_cell(entry.cell))
            )
            for label in filter(None, map(str.strip, labels)):
                key = normalize_text(label).rstrip(".")
                groups.setdefault(key, (label, []))[1].append(entry.project_id)
        singletons = [label for label, members in groups.values() if len(members) == 1]
        if singletons and kind == "at_most_one" and normalize_keyword(heading) not in RULE_HEADINGS:
            # "Mutually exclusive" holds either group labels or other projects.
            self.rules += self._read_lists("excludes", heading, cells)
            return
        for label, members in groups.values():
            self.rules.append({"name": f"the group {quote_text(label)}", kind: members})
        if singletons:
            self.notes.append(
                f"In column {quote_text(heading)}, no second project has the label "
                f"{format_quoted_list(singletons)}. Projects of one group need the same label."
            )

    def _read_must(self, heading: str, cells: list[RuleCell]) -> None:
        optional_count = 0
        for entry in cells:
            if kind := parse_must(entry.cell):
                name = (
                    f"{quote_text(entry.project_id)} must be {'in' if kind == 'include' else 'out'}"
                )
                self.rules.append({"name": name, kind: [entry.project_id]})
            elif (
                parse_boolean(entry.cell) is False
                or is_placeholder(entry.cell)
                or normalize_keyword(entry.cell) == "optional"
            ):
                optional_count += not is_blank(entry.cell)
            else:
                error_message = (
                    f'found {describe_value(entry.cell)}. Write "in" or "out", or clear the cell.'
                )
                raise _create_error(heading, entry, error_message)
        if optional_count:
            self.notes.append(
                f'In column {quote_text(heading)}, "no" leaves a project free to choose '
                f'({optional_count:,} in all); "out" would forbid it.'
            )


def _get_key(entry: RuleCell) -> str:
    return "" if is_placeholder(entry.cell) else normalize_keyword(entry.cell)


def _create_error(heading: str, entry: RuleCell, error_message: str) -> AmbiguousInputError:
    resolutions = []
    if normalize_keyword(heading) not in (*RULE_HEADINGS, "after"):
        resolutions.append(create_ignore_resolution(heading))
    return AmbiguousInputError(
        f"row {entry.row_number}, column {quote_text(heading)}: {error_message}",
        resolutions,
        [CellLocation(entry.row_number, heading, format_cell(entry.cell))],
    )
