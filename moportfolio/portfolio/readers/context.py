"""The state of one read: the document so far, and the origin of each project."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from moportfolio.core.errors import Resolution
from moportfolio.formats.tabular.numbers import NumberFormat
from moportfolio.formats.tabular.table import Skipped
from moportfolio.formats.values import Number
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.units import MoneyUnit, find_money_unit
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.source import Source

SET_PERIODS = Resolution("Set the years", {"periods": None})


@dataclass
class ParseContext:
    """A document under construction, with what the summary reports about its file."""

    document: Document
    columns: list[str]
    row_numbers: list[int] = field(default_factory=list)  # of each project
    row_noun: str = "row"  # what `row_numbers` count: "row" or "project"
    number_format: NumberFormat = field(default_factory=NumberFormat)
    get_unit: Callable[[str], str] = lambda column: ""  # "%" or the currency of a column's cells
    get_money_unit: Callable[[str], MoneyUnit | None] = lambda column: find_money_unit([column])
    units: dict[str, str] = field(default_factory=dict)  # `get_unit` of the summed columns
    truncation_errors: dict[str, Decimal] = field(default_factory=dict)  # bound for each column
    # (id, option id or None) to the period index at which a sheet's typed amounts start
    typed_starts: dict[tuple[str, str | None], int] = field(default_factory=dict)
    capped_choices: set[tuple[str, str | None]] = field(default_factory=set)  # by a latest start
    current_quantities: dict[tuple[str, str | None], Number] = field(default_factory=dict)
    literal_columns: Collection[str] = ()  # whose cells are never lists of tags
    omitted_ids: set[str] = field(default_factory=set)
    partly_omitted_ids: set[str] = field(default_factory=set)  # with a row that is left out
    incomplete_ids: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def projects(self) -> list[Document]:
        return self.document["projects"]

    @property
    def periods(self) -> list[int | str]:
        return self.document.get("periods") or []

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar(self.periods)

    def build_source(self, options: InputOptions, source: Source) -> Source:
        return replace(
            source,
            options=options.format_arguments(),
            notes=tuple(self.notes),
            units=self.units,
            skipped=tuple(sorted(self.skipped)),
            incomplete=tuple(self.incomplete_ids),
        )


def list_options(project: Document) -> list[Document]:
    """Return a project's options. A plain column named "options" holds none."""
    options = project.get("options")
    return options if isinstance(options, list) else []


def merge_options(project: Document) -> list[Document]:
    """Return the project merged with each of its options, or else the project alone."""
    merged = [project | option | {"id": project["id"]} for option in list_options(project)]
    return merged or [project]


def iterate_choices(projects: list[Document]) -> Iterator[Document]:
    for project in projects:
        yield from merge_options(project)
