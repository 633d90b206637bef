"""Three-point estimates, success probabilities and risk groups in the columns of a sheet."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.flags import is_placeholder, normalize_keyword
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.readers.spreadsheet.periods import spread_amount
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.names import match_columns, remove_unit

DEFAULT_CORRELATION = Decimal("0.5")
NUMERIC_PARTS = ("low", "likely", "high", "probability")

_PART = r"low|likely|most likely|high|probability|percentiles"
_PART_HEADING = re.compile(rf"(.+?)[ _:,(-]+({_PART})\)?|({_PART})[ _:-]+(.+)", re.IGNORECASE)
_PROBABILITY_HEADINGS = ("probability", "probabilityofsuccess", "successprobability")


def parse_percentiles(cell: Cell) -> list[Number]:
    """Parse "10, 90" or "P10/P90"."""
    numbers = [Decimal(text) for text in re.findall(r"\d{1,3}(?:\.\d{1,9})?", format_cell(cell))]
    if len(numbers) != 2:
        raise InputError(
            f'cannot read the percentiles {quote_text(format_cell(cell))}. Write two, as "10; 90".'
        )
    return [int(number) if number == int(number) else number for number in numbers]


class EstimateLayout:
    """The columns that describe the distribution of another: "cost low" and "cost high"."""

    def __init__(self, columns: Sequence[str]) -> None:
        keys = {normalize_keyword(remove_unit(column)): column for column in columns}
        self.probability_column = next(
            (keys[key] for key in _PROBABILITY_HEADINGS if key in keys), None
        )
        self.group_column = keys.get("riskgroup")
        parts: dict[str, dict[str, str]] = {}
        for heading in columns:
            match = _PART_HEADING.fullmatch(remove_unit(heading)[:200])
            if match and heading != self.probability_column:
                name = remove_unit(match[1] or match[4])
                column = (match_columns(name, [*columns, *parts]) or [name])[0]
                parts.setdefault(column, {})[(match[2] or match[3]).lower().split()[-1]] = heading
        # Column to the heading of each part. "likely" stands in for a missing column.
        self.parts = {
            column: headings
            for column, headings in parts.items()
            if (column in columns or "likely" in headings)
            and headings.keys() & {"low", "high", "probability"}
        }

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
            totals = [_compute_total(amount) for amount in (low, likely, high)]
            if totals != sorted(totals):
                raise InputError(
                    f"{quote_text(column)} needs low <= likely <= high, got "
                    f"{', '.join(map(format_cell, totals))}. Correct the estimates."
                )
            estimate = dict(zip(NUMERIC_PARTS, _align_profiles(low, likely, high), strict=False))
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
                        key = column, normalize_text(format_cell(label))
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
        each if isinstance(each, list) else spread_amount(each, weights) for each in amounts
    ]
    length = max(map(len, profiles))
    return [each + [0] * (length - len(each)) if length > 1 else each[0] for each in profiles]
