"""Finds the headings that give one column for one period, and the totals beside them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.names import ColumnIndex, match_columns, remove_unit
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.roles import (
    compute_share,
    create_data_resolution,
    create_role_question,
    sample_values,
)
from moportfolio.formats.values import Cell
from moportfolio.portfolio.readers.periods import (
    Calendar,
    Notation,
    PeriodHeading,
    parse_period,
    remove_status_words,
)

_COST_WORDS = (
    r"costs?|budget|spend|spending|expenditures?|capex|capital|outlay|investment|amount|request"
)
_COST_NAME = re.compile(rf"(?:(?:{_COST_WORDS}) ?){{1,2}}", re.IGNORECASE)
_TOTAL_HEADING = re.compile(
    r"(?:(?:grand|project|plan) )?(?:(?:\d\d?|five|ten)[ -]?(?:years?|yrs?) )?(?:(?P<before>.+) )?"
    r"(?:total|sum|all years)(?: project| plan)?(?: (?:\d\d?|five|ten)(?:[ -]?(?:years?|yrs?))?)?"
    r"(?: (?P<after>.+))?",
    re.IGNORECASE,
)
_HYPHENATED_YEARS = re.compile(r"\d\d ?[-–] ?(?:\d\d)?\d\d")


class YearColumns:
    """`by_heading` maps a heading to its column and period indices; a total has no indices.

    Args:
        cells: The cells under each heading of the sheet.
        calendar: The plan's periods.
        cost_name: The value of --cost. A heading that is only a period belongs to this column.
        is_mentioned: Whether an objective, a limit or a formula names a column.
    """

    def __init__(
        self,
        cells: Mapping[str, Sequence[Cell]],
        calendar: Calendar,
        cost_name: str | None,
        is_mentioned: Callable[[str], bool],
    ) -> None:
        self._cells, self._calendar, self._is_mentioned = cells, calendar, is_mentioned
        cost_name = cost_name or "cost"
        self.cost_column = (match_columns(cost_name, cells) or [cost_name])[0]
        self.by_heading: dict[str, tuple[str, range]] = {}
        self._columns = {normalize_text(cost_name): self.cost_column, "": self.cost_column}
        self._index = ColumnIndex([*cells, *{self.cost_column} - cells.keys()])

    def declare_heading(self, heading: str, name: str, indices: range) -> None:
        self.by_heading[heading] = self._resolve_column(name), indices

    def infer_headings(self, headings: Sequence[str]) -> None:
        if not self._calendar:
            return
        splits = self._split_headings(headings)
        groups: dict[str, dict[str, PeriodHeading]] = {}
        for heading, split in splits.items():
            groups.setdefault(self._resolve_column(split.column), {})[heading] = split
        self._merge_cost_groups(groups)
        for column, group in groups.items():
            # "Population 2020" beside a plan for 2027 is a fact, and no amount by period.
            if column == self.cost_column or any(map(self._is_in_plan, group.values())):
                self._add_group(column, group)
        self._infer_totals([heading for heading in headings if heading not in self.by_heading])

    def _split_headings(self, headings: Sequence[str]) -> dict[str, PeriodHeading]:
        def split_all(has_split_years: bool) -> dict[str, PeriodHeading]:
            pairs = (
                (name, self._calendar.split_heading(name, has_split_years)) for name in headings
            )
            return {heading: split for heading, split in pairs if split}

        # "2030-2031" is one split year among others like it, and two years beside "2029".
        splits = split_all(has_split_years=False)
        texts = [split.text for split in splits.values() if split.indices.start >= 0]
        is_hyphenated = [bool(_HYPHENATED_YEARS.search(text)) for text in texts]
        return split_all(has_split_years=True) if 2 * sum(is_hyphenated) > len(texts) else splits

    def _resolve_column(self, name: str) -> str:
        """Return the spelling of `name` that the sheet has, or that came first."""
        if (key := normalize_text(name)) not in self._columns:
            plain_name = name if self._is_mentioned(name) else remove_status_words(name)
            matches = self._index.match_name(name) or self._index.match_name(plain_name)
            if not matches:
                self._index.add_column(plain_name)
            self._columns[key] = (matches or [plain_name])[0]
        return self._columns[key]

    def _is_in_plan(self, split: PeriodHeading) -> bool:
        return not split.indices or (
            split.indices.stop > 0 and split.indices.start < len(self._calendar)
        )

    def _merge_cost_groups(self, groups: dict[str, dict[str, PeriodHeading]]) -> None:
        """Read "2027 Budget" or "Spend 2027" as the cost where nothing else gives that period."""
        names = [name for name in groups if name != self.cost_column]
        synonyms = [
            name for name in names if _COST_NAME.fullmatch(name) and name not in self._cells
        ]
        declared = [
            indices for name, indices in self.by_heading.values() if name == self.cost_column
        ]
        has_cost_years = bool(declared or self.cost_column in groups)
        for name in synonyms or filter(lambda name: self._sums_to_cost(groups[name]), names):
            others = [other for other in (self.cost_column, *synonyms) if other != name]
            taken = {split.indices for other in others for split in groups.get(other, {}).values()}
            is_disjoint = {*taken, *declared}.isdisjoint(x.indices for x in groups[name].values())
            if is_disjoint and (has_cost_years or not self._is_mentioned(name)):
                groups.setdefault(self.cost_column, {}).update(groups.pop(name))

    def _sums_to_cost(self, headings: Mapping[str, PeriodHeading]) -> bool:
        if self.cost_column not in self._cells or len(headings) < 2:
            return False
        rows = zip(*(self._cells[name] for name in (self.cost_column, *headings)), strict=True)
        amounts = [[x.value if (x := read_cell(cell)) else 0 for cell in row] for row in rows]
        is_equal = [math.isclose(total, sum(parts)) for total, *parts in amounts if total]
        return 2 * sum(is_equal) > len(is_equal)

    def _add_group(self, column: str, group: dict[str, PeriodHeading]) -> None:
        single = {split.indices.start for split in group.values() if len(split.indices) == 1}
        seen: dict[object, str] = {}
        for heading, (_, indices, text) in group.items():
            period = parse_period(text)
            if not indices or self._may_be_shifted(text, indices):
                evidence = f"does not say which of the periods, {self._calendar.format_range()}"
                roles = [f"{column} {label}" for label in self._calendar.labels[:2]]
                raise create_role_question(heading, f"{evidence}, it is", roles)
            if len(indices) > 1 and not single.isdisjoint(indices):
                continue  # a subtotal of other columns; `_infer_totals` may recognise it
            if len(indices) > 1 and self._is_in_plan(group[heading]):
                if len(group) == 1:
                    continue
                roles = [f"{column} {self._calendar.labels[max(indices.start, 0)]}"]
                raise create_role_question(heading, "spans several periods of the plan", roles)
            other = seen.setdefault(period[:2] if period else (text, indices), heading)
            if other != heading:
                raise InputError(
                    f"the columns {quote_text(other)} and {quote_text(heading)} both give "
                    f"{quote_text(column)} in {text}. Rename one.",
                    [create_data_resolution(heading)],
                )
            self.by_heading[heading] = column, indices
        self._drop_annual_subtotals(group)

    def _may_be_shifted(self, text: str, indices: range) -> bool:
        """Test for "2027/28" just before a plan for 2028, which may name years by their end."""
        period, first = parse_period(text), parse_period(self._calendar.labels[0])
        is_mixed = period and first and period.notation is Notation.SPLIT is not first.notation
        return bool(is_mixed) and indices == range(-1, 0)

    def _drop_annual_subtotals(self, group: dict[str, PeriodHeading]) -> None:
        """Count "2027" once beside "Q1 2027" to "Q4 2027", by leaving out the quarters."""
        periods = {heading: parse_period(split.text) for heading, split in group.items()}
        years = {p.first_month // 12 for p in periods.values() if p and p.month_count == 12}
        for heading, period in periods.items() if self._calendar.month_count == 12 else ():
            if period and period.month_count < 12 and period.first_month // 12 in years:
                self.by_heading.pop(heading, None)

    def _infer_totals(self, headings: Sequence[str]) -> None:
        columns = {heading: column for heading, (column, _) in self.by_heading.items()}
        order = list(self._cells)
        for heading in headings if columns else ():
            split = self._calendar.split_heading(heading)
            is_whole = split is None or len(split.indices) >= len(self._calendar)
            match = _TOTAL_HEADING.fullmatch(split.column if split else remove_unit(heading)[:200])
            is_numeric = compute_share(sample_values(self._cells[heading]), read_cell) > 0.5
            if not (match and is_whole and is_numeric) or heading in columns.values():
                continue
            name, index = match["before"] or match["after"], order.index(heading)
            if name is None:  # It totals the years on its left, or else those on its right.
                neighbours = order[max(index - 1, 0) : index + 2]
                column = next(filter(None, map(columns.get, neighbours)), self.cost_column)
            else:
                column = self._resolve_column(name)
                column = (
                    column
                    if column in columns.values() or not _COST_NAME.fullmatch(name)
                    else self.cost_column
                )
            # The total of a stated span need not cover the columns outside it.
            spans = [x for other, x in self.by_heading.values() if other == column and x]
            if spans and (split is None or all(x.start < split.indices.stop for x in spans)):
                self.by_heading[heading] = column, range(0)
