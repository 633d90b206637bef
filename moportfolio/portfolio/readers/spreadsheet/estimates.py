"""Three-point estimates, success probabilities and risk groups in the columns of a sheet."""

import re
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

from moportfolio.core.errors import InputError, normalize_text, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.numbers import NumberFormat, parse_number, parse_typed_number
from moportfolio.formats.values import Cell, Number, describe_value, format_cell, is_number
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.spreadsheet.estimate_headings import (
    find_percentile,
    has_unordered_ends,
)
from moportfolio.portfolio.readers.spreadsheet.roles import ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.schedules import spread_amount
from moportfolio.portfolio.schema.document import Document

DEFAULT_CORRELATION = Decimal("0.5")
NUMERIC_PARTS = ("low", "likely", "high", "probability")

_AMOUNT = r"[^\s\d±/–—]{0,3} ?\d[\d.,']*(?: \d{3})* ?[€$£%]?"
_RANGE = re.compile(rf"({_AMOUNT}) ?(?:[-–—/]|\.\.|to) ?({_AMOUNT})(?: ?[-–—/] ?({_AMOUNT}))?")
_MARGIN = re.compile(rf"({_AMOUNT})? ?\(?(?:±|\+/?-) ?({_AMOUNT})\)?")


def parse_percentiles(cell: Cell) -> list[Number]:
    """Parse "10, 90" or "P10/P90"."""
    numbers = [Decimal(text) for text in re.findall(r"\d{1,3}(?:\.\d{1,9})?", format_cell(cell))]
    if len(numbers) != 2:
        raise InputError(
            f'cannot read the percentiles {quote_text(format_cell(cell))}. Write two, as "10; 90".'
        )
    return [int(number) if number == int(number) else number for number in numbers]


def parse_range(cell: Cell, decimal_mark: str, likely: Cell = None) -> list[Number] | None:
    """Parse "10-20", "10/15/30" or "15 ± 20%" into low, likely and high; None for other cells.

    Without a likely value in the cell, it is `likely`, or else the midpoint.
    """

    def parse_amount(text: str) -> Number:
        if (amount := parse_number(text.strip(), decimal_mark)) is None:
            raise InputError(f"cannot read the range {quote_text(format_cell(cell))}. Write 10-20.")
        return amount

    text = cell[:100] if isinstance(cell, str) and not re.match(r"\d{4}-\d\d-\d\d", cell) else ""
    center = likely if is_number(likely) else None
    if match := _MARGIN.fullmatch(text):
        center = parse_amount(match[1]) if match[1] else center or 0
        margin = Decimal(parse_amount(match[2]) * (center if "%" in match[2] else 1)).copy_abs()
        return [center - margin, center, center + margin]
    if (match := _RANGE.fullmatch(text)) is None:
        return None
    low, *middle, high = (parse_amount(part) for part in match.groups() if part)
    return [low, *(middle or [Decimal(low + high) / 2 if center is None else center]), high]


class EstimateLayout:
    """The columns that describe the distribution of another: "cost low" and "cost high"."""

    def __init__(self, roles: ColumnRoles, cells: Mapping[str, Sequence[Cell]]) -> None:
        self._cells = cells
        self.probability_column = roles.get_heading("probability")
        self.group_column = roles.get_heading("risk group")
        # Column to the heading of each part. "likely" stands in for a missing column.
        self.parts = {column: dict(parts) for column, parts in roles.estimate_parts.items()}

    def add_range_cells(self, column: str) -> None:
        """Give `column` estimates if some of its own cells are ranges."""
        texts = (cell for cell in self._cells.get(column, ()) if isinstance(cell, str))
        if any(_RANGE.fullmatch(text[:100]) or _MARGIN.fullmatch(text[:100]) for text in texts):
            self.parts.setdefault(column, {}).setdefault("range", column)

    def parse_cells(self, context: ParseContext, columns: Collection[str]) -> None:
        """Split the ranges of `columns` into parts, and read percentages as fractions."""
        for column in columns:
            headings = self.parts[column]
            for heading in filter(None, map(headings.get, ("low", "high"))):
                if "%" in heading and "%" not in column:
                    raise InputError(
                        f"column {quote_text(heading)} is in percent, and {quote_text(column)} is "
                        'not. Write amounts, or a range such as "±20%" under '
                        f"{quote_text(f'{column} range')}."
                    )
            if "range" in headings:
                self._split_ranges(context, column, headings)
        for heading in {self.parts[column].get("probability", "") for column in columns}:
            rows = [row for row in context.projects if is_number(row.get(heading))]
            is_percent = re.search(r"%|percent|pct", heading, re.IGNORECASE)
            if is_percent and any(row[heading] > 1 for row in rows):
                for row in rows:
                    row[heading] = Decimal(row[heading]) / 100

    def _split_ranges(self, context: ParseContext, column: str, headings: dict[str, str]) -> None:
        heading = headings["range"]
        low, high = (headings.setdefault(end, f"{column} {end}") for end in ("low", "high"))
        for row, number in zip(context.projects, context.row_numbers, strict=True):
            with prefix_error_location(f"row {number}, column {quote_text(heading)}"):
                cell, decimal_mark = row.get(heading), context.number_format.decimal_mark
                if points := parse_range(cell, decimal_mark, row.get(column)):
                    row[low], row[column], row[high] = points
                elif heading != column and not is_placeholder(cell):
                    raise InputError(f"{describe_value(cell)} is not a range. Write 10-20 or ±5.")

    def add_probability(self, column: str) -> None:
        """Apply the sheet's probability column to `column`, unless it has its own."""
        if self.probability_column is not None:
            self.parts.setdefault(column, {}).setdefault("probability", self.probability_column)

    def convert_row(
        self, row: Document, columns: Collection[str], percentiles: list[Number] | None
    ) -> None:
        """Replace each of `columns` by its distribution. The parts are numbers, lists or absent."""
        for column in columns:
            headings = self.parts.get(column, {})
            if "likely" in headings and headings["likely"] in row:
                row[column] = row[headings["likely"]]
            if not isinstance(row.get(column), dict):
                row[column] = self._build_estimate(row, column, headings, percentiles)
        for column in columns:
            for heading in self.parts.get(column, {}).values():
                if heading != column:
                    row.pop(heading, None)

    def _build_estimate(
        self, row: Document, column: str, headings: dict[str, str], percentiles: list[Number] | None
    ) -> object:
        likely = row[column]
        low, high, probability = (
            row.get(headings.get(part, "")) for part in ("low", "high", "probability")
        )
        if (low is None) != (high is None):
            absent = headings.get("low" if low is None else "high")
            raise InputError(
                f"{quote_text(column)} has only one end of its range. Fill in "
                f"{quote_text(absent) if absent else 'a column for the other'}, or clear both."
            )
        estimate: Document = {"likely": likely}
        if low is not None and high is not None:
            if has_unordered_ends(headings.values()):
                low, high = sorted((low, high), key=_compute_total)
            totals = [_compute_total(amount) for amount in (low, likely, high)]
            if totals != sorted(totals):
                raise InputError(
                    f"{quote_text(column)} needs low <= likely <= high, got "
                    f"{', '.join(map(format_cell, totals))}. Correct the estimates."
                )
            estimate = dict(zip(NUMERIC_PARTS, _align_profiles(low, likely, high), strict=False))
            ends = [find_percentile(headings[end]) for end in ("low", "high")]
            percentiles = percentiles if None in ends else list(filter(None, ends))
            if not is_placeholder(cell := row.get(headings.get("percentiles", ""))):
                percentiles = parse_percentiles(cell)
            estimate |= {"percentiles": percentiles} if percentiles else {}
        if probability is not None:
            if not 0 <= probability <= 1:
                raise InputError(
                    f"column {quote_text(headings['probability'])}: a probability lies between 0 "
                    f"and 1, got {format_cell(probability)}. Write 0.6 or 60%."
                )
            estimate |= {} if probability == 1 else {"probability": probability}
        return estimate if len(estimate) > 1 else likely

    def build_correlations(
        self, rows: Sequence[Document], columns: Collection[str], coefficient: Cell
    ) -> list[Document]:
        """Return a common factor for each risk group in each column that has ranges in it."""
        value = DEFAULT_CORRELATION
        if coefficient is not None:
            value = Decimal(parse_typed_number(coefficient, NumberFormat(".")).value)
        groups: dict[tuple[str, str], dict[Cell, None]] = {}  # each spelling of a label
        for row in rows:
            if not is_placeholder(label := row.get(self.group_column or "")):
                for column in columns:
                    if isinstance(row.get(column), dict) and "likely" in row[column]:
                        key = column, normalize_text(format_cell(label)).rstrip(".")
                        groups.setdefault(key, {})[label] = None
        return [
            {
                "column": column,
                "where": {self.group_column: [first, *others] if others else first},
                "coefficient": value,
            }
            for (column, _), (first, *others) in groups.items()
        ]


def _compute_total(amount: Number | list[Number]) -> Number:
    return sum(map(Decimal, amount if isinstance(amount, list) else [amount]), Decimal())


def _align_profiles(*amounts: Number | list[Number]) -> list[Number | list[Number]]:
    """Give low, likely and high one length. A total is spread in proportion to the likely years."""
    likely = amounts[1]
    weights = likely if isinstance(likely, list) and _compute_total(likely) else [1]
    profiles = [
        amount if isinstance(amount, list) else spread_amount(amount, weights) for amount in amounts
    ]
    length = max(map(len, profiles))
    return [
        profile + [0] * (length - len(profile)) if length > 1 else profile[0]
        for profile in profiles
    ]
