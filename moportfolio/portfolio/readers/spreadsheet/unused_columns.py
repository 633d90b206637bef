"""Asks about a column without a role whose heading or content could change the answer."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.roles import compute_share, create_role_question, sample_values
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.periods import Calendar, mentions_period
from moportfolio.portfolio.readers.spreadsheet.estimates import parse_range
from moportfolio.portfolio.readers.spreadsheet.roles import ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import (
    PERIOD_ROLES,
    find_time_unit,
    is_period_heading,
    parse_length,
)

_MIN_SHARE = 0.7  # of a column's cells that must fit a role
_MAX_SMALL_DURATION = 10  # periods
_MAX_OPTION_WORDS = 4
# Small whole numbers under these words rank or label a project.
_RATING_STEMS = (
    *("prio", "rank", "score", "rating", "risk", "ward", "district", "zone", "class", "categor"),
    *("level", "tier", "grade", "group", "type", "phase", "stage", "weight", "condition", "fit"),
    *("strateg", "urgen", "impact", "safety", "staff", "fte", "count", "region", "code", "id"),
)
_SCHEDULE_WORDS = {"start", "end", "finish", "begin", "from", "to", "until", "by", "due"}


class UnusedColumns:
    """The columns that have no role, and that no option, objective or limit names.

    Args:
        roles: The roles of the sheet's columns.
        cells: Each column's cells in the rows of projects.
        used_columns: The headings and year groups that are summed, filtered or grouped.
    """

    def __init__(
        self, roles: ColumnRoles, cells: Mapping[str, Sequence[Cell]], used_columns: Collection[str]
    ) -> None:
        self._roles, self._cells, self._used_columns = roles, cells, used_columns
        self._samples = {
            heading: values
            for heading in roles.list_unassigned()
            if heading not in used_columns and (values := sample_values(cells[heading]))
        }

    def reject_schedule_columns(self, calendar: Calendar) -> None:
        self._reject_unread_years(calendar)
        for heading, values in self._samples.items():
            self._reject_periods(heading, values, calendar)
            self._reject_lengths(heading, values, calendar)
        self._reject_alternatives()

    def reject_estimate_columns(self, uncertain_columns: Sequence[str]) -> None:
        has_probability = bool(self._roles.list_roles("probability"))
        for heading, values in self._samples.items():
            if compute_share(values, _is_range) >= _MIN_SHARE:
                roles = [f"{column} range" for column in uncertain_columns]
                raise create_role_question(heading, "holds ranges", roles)
            if not has_probability and _are_probabilities(heading, values):
                raise create_role_question(heading, "may be a chance of success", ["probability"])

    def _reject_unread_years(self, calendar: Calendar) -> None:
        """Amounts for a period in which the cost has no column may be that cost."""
        roles, cost_column = self._roles, self._roles.cost_column
        spans = roles.year_groups.get(cost_column, {}).values()
        missing = set(range(len(calendar))).difference(*spans)
        has_used_years = not roles.year_groups.keys().isdisjoint(self._used_columns)
        for heading, role in roles.list_roles("amount"):
            is_unused = role.column not in self._used_columns and role.column != cost_column
            is_part = any(role.column in parts.values() for parts in roles.estimate_parts.values())
            is_gap = role.indices.start in missing and (spans or not has_used_years)
            if is_unused and is_gap and not (role.is_declared or is_part):
                label = calendar.labels[role.indices.start]
                raise create_role_question(heading, "names a period", [f"{cost_column} {label}"])
        for heading, values in self._samples.items() if missing else ():
            split = calendar.split_heading(heading)
            is_gap = split is None or (spans and not missing.isdisjoint(split.indices))
            if (
                is_gap
                and mentions_period(heading)
                and compute_share(values, read_cell) >= _MIN_SHARE
            ):
                label = calendar.labels[min(missing)]
                raise create_role_question(heading, "names a period", [f"{cost_column} {label}"])

    def _reject_periods(self, heading: str, values: list[Cell], calendar: Calendar) -> None:
        roles, words = self._roles, set(split_heading(heading))
        has_starts = bool(roles.year_groups or roles.list_roles("start", "starts", "period"))
        if is_period_heading(heading) and roles.year_groups:
            return  # It repeats what the year columns say.
        spans = [calendar.find_indices(value) for value in values]
        is_inside = [bool(span) and span.stop > 0 and span.start < len(calendar) for span in spans]
        is_current = [bool(span) and span.stop > 0 for span in spans]
        # With labels such as 1 to 5, any small number is a period.
        is_evident = calendar.month_count and sum(is_current) >= _MIN_SHARE * len(values)
        is_named = is_period_heading(heading) or not words.isdisjoint(_SCHEDULE_WORDS)
        if any(is_inside) and (is_evident or is_named):
            candidates = [role for role in PERIOD_ROLES if not roles.get_heading(role)]
            candidates = candidates[has_starts and "start" in candidates :]
            raise create_role_question(
                heading, "may schedule the projects", candidates or ["start"]
            )

    def _reject_lengths(self, heading: str, values: list[Cell], calendar: Calendar) -> None:
        roles = self._roles
        has_durations = roles.year_groups or roles.list_roles("duration", "end", "period")
        candidates = ["duration"] * (not has_durations)
        candidates += ["lag"] * bool(roles.list_roles("after") and not roles.get_heading("lag"))
        lengths = list(filter(None, map(parse_length, values)))
        if not candidates or len(lengths) < _MIN_SHARE * len(values):
            return
        heading_unit, period_months = find_time_unit(heading), calendar.month_count or 12
        periods = [
            number * (unit or heading_unit or period_months) / period_months
            for number, unit in lengths
        ]
        is_small = min(periods) >= 0 and 0 < max(periods) <= max(len(calendar), _MAX_SMALL_DURATION)
        has_unit = heading_unit is not None or any(unit for _, unit in lengths)
        is_plain_count = (
            (roles.list_roles(*PERIOD_ROLES) or "lag" in candidates)
            and all(length.denominator == 1 for length in periods)
            and max(periods) <= len(calendar) + 2
            and (max(periods) > 1 or "lag" in candidates)
            and not any(word.startswith(_RATING_STEMS) for word in split_heading(heading))
        )
        if is_small and (has_unit or is_plain_count):
            raise create_role_question(heading, "may be a length of time", candidates)

    def _reject_alternatives(self) -> None:
        """Rows with one id that a short label tells apart may be that project's options."""
        roles = self._roles
        key_column = roles.get_key_column()
        if key_column is None or roles.list_roles("option", "period"):
            return
        keys = self._cells[key_column]
        counts = Counter(keys)
        is_repeated = [key is not None and counts[key] > 1 for key in keys]
        for heading, values in self._samples.items() if any(is_repeated) else ():
            rows = list(zip(keys, self._cells[heading], is_repeated, strict=True))
            pairs = [(key, cell) for key, cell, repeats in rows if repeats]
            is_distinct = len({pair for pair in pairs if pair[1] is not None}) == len(pairs)
            is_dedicated = all(cell is None for _, cell, repeats in rows if not repeats)
            is_label = all(
                not read_cell(value) and len(format_cell(value).split()) <= _MAX_OPTION_WORDS
                for value in values
            )
            is_part = split_heading(heading)[:1] in (["sub"], ["subproject"])
            if (
                is_distinct
                and is_label
                and not is_part
                and (is_dedicated or 4 * len(pairs) >= len(keys))
            ):
                evidence = f"tells apart the rows that share {quote_text(key_column)}"
                raise create_role_question(heading, evidence, ["option"])


def _is_range(cell: Cell) -> bool:
    try:
        return parse_range(cell, "") is not None
    except InputError:
        return False


def _are_probabilities(heading: str, values: list[Cell]) -> bool:
    numbers = [parsed.value for parsed in map(read_cell, values) if parsed]
    if len(numbers) < _MIN_SHARE * len(values):
        return False
    is_percent = "%" in heading or not {"percent", "pct"}.isdisjoint(split_heading(heading))
    is_in_range = 0 <= min(numbers) <= max(numbers) <= (100 if is_percent else 1)
    return is_in_range and not set(numbers) <= {0, 1}
