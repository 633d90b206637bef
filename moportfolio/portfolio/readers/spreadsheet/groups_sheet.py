"""The groups sheet: a row for each ward, village or species, with its weights and targets."""

from collections.abc import Mapping, Sequence

from moportfolio.core.errors import InputError, format_quoted_list, normalize_text, quote_text
from moportfolio.formats.tabular.flags import is_blank
from moportfolio.formats.tabular.labels import is_aggregate_label
from moportfolio.formats.tabular.names import match_columns
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Number
from moportfolio.portfolio.readers.expressions import parse_profile
from moportfolio.portfolio.readers.spreadsheet.records import RecordSheet

OTHER_GROUPS = "(others)"


class GroupsSheet:
    """One column names the groups, and formulas name the others. `columns` are the projects'.

    An optional column "column" says which column of the projects holds each group.
    """

    def __init__(self, grid: Grid, columns: Sequence[str]) -> None:
        self._sheet = sheet = RecordSheet(grid, bool, '"group" and one for each weight or target')
        keywords = sheet.keywords
        self._column_index = keywords.index("column") if "column" in keywords else None
        headings = {x: i for i, x, _ in sheet.iterate_headings() if i != self._column_index}
        self._key_index = (
            keywords.index("group") if "group" in keywords else _find_key(sheet, headings, columns)
        )
        self.value_indices = {
            heading: index
            for heading, index in headings.items()
            if index != self._key_index and not sheet.is_remark(index)
        }
        self._unused_headings = dict.fromkeys(self.value_indices)

    def read_values(
        self, column: str, heading: str, groups: Sequence[str], notes: list[str]
    ) -> dict[str, Number | list[Number]]:
        """Return the value under `heading` for each of `groups`, the values of `column`."""
        self._unused_headings.pop(heading, None)
        index, title = self.value_indices[heading], self._sheet.title
        keys = {normalize_text(group) for group in (*groups, OTHER_GROUPS)}
        values, unknown = dict[str, Number | list[Number]](), []
        for record in self._sheet:
            owner, group = record.get_text(self._column_index), record.get_text(self._key_index)
            if is_blank(record.get_cell(index)) or (owner and not match_columns(owner, [column])):
                continue
            key = normalize_text(group or "")
            if key not in keys:
                unknown += [group] if group and not is_aggregate_label(group) else []
                continue
            amount = record.get_amount(index)
            with record.prefix_errors(index):
                if key in values:
                    raise InputError(f"{quote_text(group or '')} appears twice. Keep one.")
                values[key] = parse_profile(amount)
        found = {x: values.get(normalize_text(x), values.get(OTHER_GROUPS)) for x in groups}
        if missing := [group for group, value in found.items() if value is None]:
            raise InputError(
                f"{title} has no {quote_text(heading)} for {format_quoted_list(missing)}. Add a "
                "row "
                f"for each, or one row {quote_text(OTHER_GROUPS)}."
            )
        if unknown:
            notes.append(
                f"No project has {format_quoted_list(unknown)} in column {quote_text(column)}, so "
                f"their {quote_text(heading)} on {title} does not count."
            )
        return {group: value for group, value in found.items() if value is not None}

    def list_notes(self) -> list[str]:
        headings = format_quoted_list(self._unused_headings)
        return [f"No formula names {headings} of {self._sheet.title}."] if headings else []


def _find_key(sheet: RecordSheet, indices: Mapping[str, int], columns: Sequence[str]) -> int:
    """Return the first column, unless it holds numbers that no project column is named for."""
    first_heading, first_index = next(iter(indices.items()))
    text_indices = (
        index
        for index in indices.values()
        if not sheet.is_remark(index) and not any(read_cell(x.get_cell(index)) for x in sheet)
    )
    return first_index if match_columns(first_heading, columns) else next(text_indices, first_index)
