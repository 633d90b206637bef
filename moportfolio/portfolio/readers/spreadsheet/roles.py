"""Gives every column of the project sheet one role, or none."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from moportfolio.core.errors import InputError, Resolution, normalize_text, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.names import find_column, match_columns
from moportfolio.formats.tabular.roles import (
    DATA_ROLE,
    compute_share,
    parse_declared_roles,
    sample_values,
)
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.context import SET_PERIODS
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.columns_sheet import FIXED_ROLE
from moportfolio.portfolio.readers.spreadsheet.estimate_headings import (
    ESTIMATE_PARTS,
    group_estimate_parts,
    is_probability_heading,
)
from moportfolio.portfolio.readers.spreadsheet.ids import find_name_column, infer_title_column
from moportfolio.portfolio.readers.spreadsheet.project_options import (
    has_alternatives,
    is_option_heading,
)
from moportfolio.portfolio.readers.spreadsheet.quantity_columns import (
    QUANTITY_ROLES,
    RANGE_ROLES,
    infer_quantity_roles,
)
from moportfolio.portfolio.readers.spreadsheet.rule_headings import (
    GATE_ROLE,
    RULE_HEADINGS,
    infer_rule_kind,
)
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import (
    LENGTH_ROLES,
    PERIOD_ROLES,
    find_time_unit,
    infer_schedule_role,
    is_period_heading,
)
from moportfolio.portfolio.readers.spreadsheet.year_headings import YearColumns
from moportfolio.portfolio.readers.tags import TAGS_ROLE
from moportfolio.portfolio.readers.timing import TIMING_PHRASES, find_timing

RULE_ROLES = (*RULE_HEADINGS.values(), "after", GATE_ROLE)
# How a column of a sheet with a row for each project and period is summed.
REPETITION_ROLES = ("per period", "per project")
_PLAN_ROLES = (*PERIOD_ROLES, *LENGTH_ROLES, *REPETITION_ROLES, "after", "period")
_UNIQUE_ROLES = (
    *("id", "name", "option", "today", "period", "probability", "risk group"),
    *PERIOD_ROLES,
    *LENGTH_ROLES,
    *QUANTITY_ROLES,
)
_KEYWORDS = {
    normalize_keyword(role): role for role in (DATA_ROLE, *_UNIQUE_ROLES, *RULE_ROLES, *_PLAN_ROLES)
}
ROLE_KEYWORDS = (*_KEYWORDS.values(), TAGS_ROLE, FIXED_ROLE, *TIMING_PHRASES)
_IGNORED = "ignored"
_CONVERTED_PART = re.compile(r".+ (?:low|high|probability|percentiles)")
_CONVERTED_HEADINGS = ("id", "option", "start", "starts", "earliest start", "latest start")


class Role(NamedTuple):
    kind: str  # a keyword, one of `ESTIMATE_PARTS`, "amount" or "total"
    column: str = ""  # the summed column of an estimate's part, an amount or a total
    indices: range = range(0)  # the periods of an amount
    unit_months: Fraction | None = None  # of a duration or lag
    is_declared: bool = False


class ColumnRoles:
    """The role of each heading: the declared one, or else what the heading and its cells show.

    Args:
        cells: The cells under each heading.
        options: The input options, merged with the workbook's settings.
        calendar: The plan's periods; empty if there are none.
        is_mentioned: Whether an objective, a limit or a formula names a column.
    """

    def __init__(
        self,
        cells: Mapping[str, Sequence[Cell]],
        options: InputOptions,
        calendar: Calendar,
        is_mentioned: Callable[[str], bool],
    ) -> None:
        self._cells, self._calendar, self._is_mentioned = cells, calendar, is_mentioned
        self.by_heading: dict[str, Role] = {}
        self._headings: dict[str, str] = {}  # by unique role
        self._assign_declared_roles(options)
        self._infer_keyword_roles()
        years = YearColumns(cells, calendar, options.cost, is_mentioned)
        for heading, role in self.by_heading.items():
            if role.kind in ("amount", "total"):
                years.declare_heading(heading, role.column, role.indices)
        years.infer_headings(self.list_unassigned())
        for heading, (column, indices) in years.by_heading.items():
            role = Role("amount" if indices else "total", column, indices)
            self.by_heading[heading] = role._replace(is_declared=heading in self.by_heading)
        self.cost_column = years.cost_column
        self.year_groups: dict[str, dict[str, range]] = {}  # column to the periods of each heading
        for heading, role in self.list_roles("amount"):
            self.year_groups.setdefault(role.column, {})[heading] = role.indices
        self._infer_timing_roles()
        self._infer_row_roles()
        self.estimate_parts = self._infer_estimate_parts(options.uncertain)

    def get_heading(self, kind: str) -> str | None:
        """Return the column with a role that only one may have."""
        return self._headings.get(kind)

    def list_roles(self, *kinds: str) -> list[tuple[str, Role]]:
        roles = ((heading, self.by_heading.get(heading)) for heading in self._cells)
        return [(heading, role) for heading, role in roles if role and role.kind in kinds]

    def list_unassigned(self) -> list[str]:
        return [heading for heading in self._cells if heading not in self.by_heading]

    def get_key_column(self) -> str | None:
        """Return the column by which rows of one project are recognised."""
        return self.get_heading("id") or self.get_heading("name")

    def assign_role(self, heading: str, role: Role) -> None:
        if role.kind in _UNIQUE_ROLES:
            other = self._headings.setdefault(role.kind, heading)
            if other != heading:
                if self.by_heading[other].is_declared and not role.is_declared:
                    return
                raise InputError(
                    f"the columns {quote_text(other)} and {quote_text(heading)} could each be the "
                    f"{role.kind}.",
                    [
                        Resolution(f"Choose {name}", {"role": [f"{name}={role.kind}"]})
                        for name in (other, heading)
                    ],
                )
        self.by_heading[heading] = role

    def describe_role(self, heading: str) -> str | None:
        """Return a column's role as --role takes it, or None for plain data."""
        role = self.by_heading.get(heading)
        if role is None or role.kind in (DATA_ROLE, _IGNORED):
            return None
        if role.kind != "amount":
            return f"{role.column} {role.kind}".lstrip()
        labels, indices = self._calendar.extended_labels, role.indices
        if indices.start < 0:
            return f"{role.column} before {labels[0]}"
        if indices.start >= len(self._calendar):
            return f"{role.column} after {self._calendar.labels[-1]}"
        last = f"-{labels[indices[-1]]}" if len(indices) > 1 else ""
        return f"{role.column} {labels[indices.start]}{last}"

    def _assign_declared_roles(self, options: InputOptions) -> None:
        roles = {
            heading: Role(_IGNORED)
            for name in options.ignore
            for heading in match_columns(name, self._cells)
        }
        for heading, text in parse_declared_roles(options.role, self._cells).items():
            roles[heading] = self._parse_role(heading, text)
        for kind, option, name in (
            ("id", "--id", options.id),
            ("option", "--option-column", options.option_column),
        ):
            if name is not None:
                roles[find_column(name, self._cells, option)] = Role(kind)
        for heading, role in roles.items():
            self.assign_role(heading, role._replace(is_declared=True))

    def _parse_role(self, heading: str, text: str) -> Role:
        kind = _KEYWORDS.get(normalize_keyword(text)) or infer_schedule_role(text)
        name, _, part = text.rpartition(" ")
        if kind in _PLAN_ROLES and not self._calendar:
            raise InputError(f"--role: {quote_text(text)} needs periods.", [SET_PERIODS])
        if kind:
            return Role(kind, unit_months=find_time_unit(text) or find_time_unit(heading))
        if name and part.lower() in (*ESTIMATE_PARTS, "total", "timing"):
            return Role(part.lower(), (match_columns(name, self._cells) or [name])[0])
        split = self._calendar.split_heading(text) if self._calendar else None
        if split and split.indices:
            return Role("amount", split.column, split.indices)
        raise InputError(
            f"--role: {quote_text(text)} is not a role. Write one of "
            f'{", ".join(ROLE_KEYWORDS)}; or a column with "low", "high", "total" or one of '
            'the periods, as in "cost 2028".'
        )

    def _infer_keyword_roles(self) -> None:
        headings, is_plan = self.list_unassigned(), bool(self._calendar)
        ids = [heading for heading in headings if normalize_text(heading) == "id"]
        for heading in ["id"] if "id" in ids else ids[:1]:
            self.assign_role(heading, Role("id"))
        if name_column := find_name_column(self.list_unassigned()) or infer_title_column(
            self.list_unassigned()
        ):
            self.assign_role(name_column, Role("name"))
        has_range = bool(self.list_roles(*RANGE_ROLES))
        for heading, role in infer_quantity_roles(self.list_unassigned(), has_range).items():
            if not self._is_mentioned(heading):
                self.assign_role(heading, Role(role))
        for heading in self.list_unassigned():
            key, kind = normalize_keyword(heading), None
            # A column that is summed or filtered keeps only the role that it names exactly.
            is_exact = key in _KEYWORDS or not self._is_mentioned(heading)
            if is_plan and is_exact:
                kind = "today" if key == "today" else infer_schedule_role(heading)
                if key == "notafter" and any(map(_is_not_before, headings)):
                    kind = "latest start"
            if key == "riskgroup":
                kind = "risk group"
            elif is_exact and is_probability_heading(heading):
                kind = "probability"
            if kind := kind or infer_rule_kind(heading, self._cells, is_plan, is_exact):
                self.assign_role(heading, Role(kind, unit_months=find_time_unit(heading)))
        lag_column = self.get_heading("lag") or ""
        if lag_column in headings and not self.list_roles("after"):
            del self.by_heading[lag_column], self._headings["lag"]

    def _infer_timing_roles(self) -> None:
        """Find the columns such as "upkeep timing", which give a timing for each row."""
        for heading in self.list_unassigned():
            name, _, last_word = heading.rpartition(" ")
            if last_word.lower() == "timing" and (
                matches := match_columns(name, [*self._cells, *self.year_groups])
            ):
                values = sample_values(self._cells[heading])
                if any(find_timing(format_cell(value)) for value in values):
                    self.assign_role(heading, Role("timing", matches[0]))

    def _infer_row_roles(self) -> None:
        """Find the columns that tell apart the rows of one project: its options or its periods."""
        key_column = self.get_key_column()
        if key_column is None:
            for kind in ("option", "period"):
                if self.get_heading(kind):
                    raise InputError(
                        f"the role {quote_text(kind)} needs a column of project ids.",
                        [Resolution("Name it", {"id": None})],
                    )
            return
        keys = self._cells[key_column]
        for heading in self.list_unassigned():
            if is_option_heading(heading):
                is_default = self._calendar and normalize_keyword(heading) == "option"
                if is_default or has_alternatives(keys, self._cells[heading]):
                    self.assign_role(heading, Role("option"))
            elif self._calendar and not self.year_groups and is_period_heading(heading):
                cells = self._cells[heading]
                is_periodic = compute_share(sample_values(cells), self._calendar.find_indices) > 0.5
                if (
                    is_periodic
                    and has_alternatives(keys, cells)
                    and not self._is_mentioned(heading)
                ):
                    self.assign_role(heading, Role("period"))

    def _infer_estimate_parts(self, uncertain_names: Collection[str]) -> dict[str, dict[str, str]]:
        """Return, for each column with estimates, the column that holds each part."""
        plain = [heading for heading, _ in self.list_roles(DATA_ROLE, _IGNORED, *REPETITION_ROLES)]
        candidates = list(dict.fromkeys([*self.list_unassigned(), *self.year_groups]))
        parts = group_estimate_parts(candidates, [*candidates, *plain], uncertain_names)
        for heading, role in self.list_roles(*ESTIMATE_PARTS):
            if role.column:
                parts.setdefault(role.column, {})[role.kind] = heading
        for column, headings in parts.items():
            for part, heading in headings.items():
                if heading in self._cells:
                    self.by_heading.setdefault(heading, Role(part, column))
        return parts


def _is_not_before(heading: str) -> bool:
    return normalize_keyword(heading) == "notbefore"


def list_converted_roles(headings: Collection[str], calendar: Calendar) -> list[str]:
    """Return the values of --role that a workbook of version 0.2's `convert` leaves unsaid."""
    structural = {*_CONVERTED_HEADINGS, "duration"} if calendar else {"id"}
    return [
        f"{heading}={heading if heading in structural else DATA_ROLE}"
        for heading in headings
        if heading not in ("name", "option")
        and not (_CONVERTED_PART.fullmatch(heading) or (calendar and calendar.match_label(heading)))
    ]
