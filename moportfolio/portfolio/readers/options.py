"""The input options: objectives, limits, and how to read the projects."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any, NamedTuple, Self

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.formats.values import Cell, Sense, describe_value, is_integer, validate_sense

Amount = str | int | float | Decimal
Texts = str | Sequence[str]
RowNumbers = str | int | Sequence[str | int]

MAX_ROW_NUMBER = 1_048_576

_REPEATABLE_OPTIONS = (
    *("maximize", "minimize", "limit", "metric", "score", "where", "include", "exclude"),
    *("uncertain", "keep_rows", "skip_rows", "ignore", "cell", "role"),
    *("fund", "timing", "escalation", "tags", "fixed"),
)
_TEXT_OPTIONS = (
    "cost",
    "id",
    "sheet",
    "encoding",
    "current",
    "decimal",
    "option_column",
    "outflows",
    "partial",
)
_DECIMAL_MARKS = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
_RATING = re.compile(r"\s*([^=]+?)\s*=\s*([^=,;]+(?:,\d+(?=\s*(?:[,;]|$)))?)\s*(?:[,;]|$)")
_ROW_RANGE = re.compile(r"([0-9]{1,7})(?:-([0-9]{1,7}))?")
_CELL_OVERRIDE = re.compile(r"\s*([0-9]{1,7})\s*:(.+)=([^=]*)", re.DOTALL)


class Condition(NamedTuple):
    """A test of one column, as typed."""

    column: str
    is_equal: bool
    value: Cell


class CellOverride(NamedTuple):
    row_number: int
    column: str
    text: str


@dataclass(frozen=True)
class InputOptions:
    """The keywords of `read` and `Instance.from_frame`, as docs/command-line.md lists them."""

    maximize: Texts = ()
    minimize: Texts = ()
    objectives: Mapping[str, str] | None = None
    budget: Amount | None = None
    cost: str | None = None
    max_projects: Amount | None = None
    limit: Texts = ()
    metric: Texts = ()
    score: Texts = ()
    include: Texts = ()
    exclude: Texts = ()
    current: str | None = None
    option_column: str | None = None
    periods: str | Sequence[str | int] | None = None
    slip: int | None = None
    uncertain: Texts = ()
    id: str | None = None
    where: Texts = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    keep_rows: RowNumbers = ()
    skip_rows: RowNumbers = ()
    ignore: Texts = ()
    role: Texts = ()
    outflows: str | None = None
    cell: Texts = ()
    skip_incomplete: bool = False
    fund: Texts = ()
    partial: str | None = None
    fixed: Texts = ()
    timing: Texts = ()
    escalation: Texts = ()
    tags: Texts = ()

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        for keyword in keywords:
            if keyword not in names:
                raise InputError(format_unknown_name("option", keyword, names))
        return cls(**keywords)

    def __post_init__(self) -> None:
        def set_field(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        for name in _REPEATABLE_OPTIONS:
            value = getattr(self, name)
            is_collection = isinstance(value, list | tuple | range | set)
            items = () if value is None else value if is_collection else (value,)
            set_field(name, tuple(_validate_text(name, item) for item in items))
        for name in _TEXT_OPTIONS:
            if getattr(self, name) is not None:
                set_field(name, _validate_text(name, getattr(self, name)))
        if isinstance(self.periods, list | tuple | range):
            set_field("periods", ",".join(_validate_text("periods", item) for item in self.periods))
        elif self.periods is not None:
            set_field("periods", _validate_text("periods", self.periods))
        if self.decimal is not None:
            if self.decimal.lower() not in _DECIMAL_MARKS:
                raise InputError(f'--decimal must be "." or ",", got {quote_text(self.decimal)}.')
            set_field("decimal", _DECIMAL_MARKS[self.decimal.lower()])
        if self.outflows not in (None, "negative", "positive"):
            raise InputError(
                f'--outflows must be "negative" or "positive", got {describe_value(self.outflows)}.'
            )
        if self.slip is not None and not (is_integer(self.slip) and self.slip >= 0):
            raise InputError(
                f"--slip must be a whole number of at least 0, got {describe_value(self.slip)}."
            )
        if not isinstance(self.objectives, Mapping | None):
            raise InputError('objectives: expected a dict such as {"profit": "max"}.')

    def list_objectives(self) -> list[tuple[str, Sense]]:
        """Return the objectives in order, with their columns as typed."""
        objectives = [
            (_validate_text("objectives", column), validate_sense(sense))
            for column, sense in (self.objectives or {}).items()
        ]
        objectives += [(column, "max") for column in self.maximize]
        objectives += [(column, "min") for column in self.minimize]
        return objectives

    def parse_conditions(self) -> list[Condition]:
        return list(map(_parse_condition, self.where))

    def parse_scores(self) -> list[tuple[str, dict[str, str]]]:
        """Return each scored column, with the number that was typed for each rating."""
        return list(map(_parse_ratings, self.score))

    def parse_row_numbers(self, name: str) -> set[int]:
        """Return the numbers in `keep_rows` or `skip_rows`, which are typed as "5,7-9"."""
        numbers: set[int] = set()
        for text in getattr(self, name):
            for part in re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", text).strip(",; ")):
                match = _ROW_RANGE.fullmatch(part)
                first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
                if not 1 <= first <= last <= MAX_ROW_NUMBER:
                    raise InputError(
                        f"--{name.replace('_', '-')}: cannot read {quote_text(text)}. Write row "
                        "numbers as a spreadsheet shows them, such as 5,7-9."
                    )
                numbers.update(range(first, last + 1))
        return numbers

    def parse_cell_overrides(self) -> list[CellOverride]:
        overrides = []
        for text in self.cell:
            if not (match := _CELL_OVERRIDE.fullmatch(text)):
                raise InputError(
                    f'--cell: cannot read {quote_text(text)}. Write "ROW:COL=VALUE", such as '
                    '"5:cost=1200".'
                )
            overrides.append(CellOverride(int(match[1]), match[2].strip(), match[3].strip()))
        return overrides

    def format_arguments(self) -> tuple[str, ...]:
        """Return the options as they would be typed on a command line."""
        pairs = [(f"{sense}imize", column) for column, sense in self.list_objectives()]
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name not in ("maximize", "minimize", "objectives", "skip_incomplete"):
                items = value if isinstance(value, tuple) else () if value is None else (value,)
                pairs += [(field.name.replace("_", "-"), str(item)) for item in items]
        arguments = [f"--{name} {shlex.quote(text)}" for name, text in pairs]
        return (*arguments, "--skip-incomplete") if self.skip_incomplete else tuple(arguments)


def _validate_text(option: str, value: object) -> str:
    # A year is a common name for a column or a sheet.
    if isinstance(value, str) or is_integer(value):
        return str(value)
    raise InputError(f"{option}: expected text, found {describe_value(value)}.")


def _parse_condition(text: str) -> Condition:
    column, operator, value = text.partition("=")
    if not operator or not column.removesuffix("!").strip() or column.endswith(("<", ">")):
        raise InputError(
            f'--where: cannot read {quote_text(text)}. Write "COL=VALUE" or "COL!=VALUE".'
        )
    value = value.removeprefix("=").strip()
    return Condition(column.removesuffix("!").strip(), not column.endswith("!"), value)


def _parse_ratings(text: str) -> tuple[str, dict[str, str]]:
    column = text.partition("=")[0].rpartition(":")[0]
    ratings = text[len(column) + 1 :]
    if not column.strip() or not ratings or _RATING.sub("", ratings).strip():
        raise InputError(
            f'--score: cannot read {quote_text(text)}. Write "COL:Red=5,Amber=3,Green=1".'
        )
    return column.strip(), dict(_RATING.findall(ratings))
