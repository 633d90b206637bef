"""Puts typed formulas into a document as metrics, and completes them once the projects are read."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.readers.conditions import ConditionResolver
from moportfolio.portfolio.readers.context import SET_PERIODS, ParseContext, iterate_choices
from moportfolio.portfolio.readers.expressions import Tail, parse_profile, parse_rate
from moportfolio.portfolio.readers.formulas import (
    GroupValues,
    Vocabulary,
    convert_fraction,
    extend_metric,
    list_operands,
    parse_formula,
)
from moportfolio.portfolio.readers.options import Condition
from moportfolio.portfolio.readers.spreadsheet.groups_sheet import GroupsSheet
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.document import Document

_WEIGHT_DIGITS = 8  # of 1 / x; more would make totals too long for exact 64-bit sums


class MetricRequest(NamedTuple):
    name: str
    formula: str
    location: str
    discount_rate: Cell = None
    tail: Tail | None = None
    conditions: Sequence[Condition] = ()


def parse_metric_option(text: str) -> MetricRequest:
    name, _, formula = text.partition("=")
    if not name.strip() or not formula.strip():
        raise InputError(
            f'--metric: cannot read {quote_text(text)}. Write "NAME=FORMULA", as in '
            '"npv = benefit - cost discounted at 5%".'
        )
    return MetricRequest(name.strip(), formula, "--metric")


class MetricSet:
    """The metrics of a document. `cost_column` is what funds pay."""

    def __init__(
        self, context: ParseContext, cost_column: str | None, group_sheets: Sequence[GroupsSheet]
    ) -> None:
        self._context, self._cost_column, self._group_sheets = context, cost_column, group_sheets
        self._requests: dict[str, MetricRequest] = {}  # of the metrics that are not yet complete
        self.part_names: set[str] = set()  # of the metrics that are called by their formula

    @property
    def by_name(self) -> dict[str, Document]:
        return self._context.document.get("metrics") or {}

    def add_metric(self, request: MetricRequest, vocabulary: Vocabulary) -> None:
        metric, parts = parse_formula(request.formula, vocabulary, request.location)
        with prefix_error_location(request.location):
            rate = request.discount_rate
            keys = {
                "discount_rate": None if rate is None else parse_rate(rate, "discount rate"),
                "tail": request.tail and request.tail._asdict(),
                "where": list(request.conditions) or None,
            }
            metric = extend_metric(metric, {k: x for k, x in keys.items() if x is not None})
        parts = {name: part for name, part in parts.items() if name not in self.by_name}
        self.part_names |= parts.keys()
        for name, entry in (*parts.items(), (request.name, metric)):
            self._context.document.setdefault("metrics", {})[name] = entry
            self._requests[name] = request

    def direct_tails(self, name: str, sense: str) -> None:
        """Give each undirected tail in `name` its side: low if it is maximised, else high."""
        pending, seen = [(name, sense == "max")], {name}
        for operand, is_maximized in pending:
            metric = self.by_name.get(operand, {})
            if "tail" in metric and metric["tail"]["side"] is None:
                metric["tail"]["side"] = "low" if is_maximized else "high"
            for other, coefficient in metric.get("sum", {}).items():
                pending += [(other, is_maximized == (coefficient > 0))] * (other not in seen)
                seen.add(other)

    def expand_metric(self, name: str) -> dict[str, Number]:
        """Return each column behind a name, with a coefficient whose sign gives its effect."""
        terms: dict[str, Number] = {name: 1}
        # A cycle is reported when the instance is built.
        for _ in range(len(self.by_name)):
            if not terms.keys() & self.by_name.keys():
                break
            expanded: dict[str, Number] = {}
            for term, scale in terms.items():
                for column, value in self._get_terms(term).items():
                    expanded[column] = expanded.get(column, 0) + scale * value
            terms = expanded
        return terms

    def _get_terms(self, name: str) -> dict[str, Number]:
        if (metric := self.by_name.get(name)) is None:
            return {name: 1}
        if "drawn_from" in metric:
            return {self._cost_column or "cost": 1}
        terms = metric.get("sum") or dict(zip(list_operands(metric), (1, -1), strict=False))
        return {key: -value if "shortfall" in metric else value for key, value in terms.items()}

    def list_groupings(self) -> list[str]:
        """Return the `for_each` columns of the typed metrics."""
        return [x for name in self._requests if (x := self.by_name[name].get("for_each"))]

    def list_selecting_names(self) -> list[str]:
        """Return the columns, as typed, by which the metrics filter, group or weight projects."""
        names = self.list_groupings()
        for metric in map(self.by_name.__getitem__, self._requests):
            names += [condition.column for condition in metric.get("where", ())]
            names += [value.column for value in metric.values() if isinstance(value, GroupValues)]
        return names

    def complete_metrics(self, conditions: ConditionResolver) -> None:
        """Replace typed conditions and `GroupValues` by the values that the projects have."""
        for name, request in self._requests.items():
            metric, location = self.by_name[name], request.location
            if metric.get("per_period") and not self._context.periods:
                raise InputError(f'{location}: "per year" needs periods.', [SET_PERIODS])
            if "where" in metric:
                is_table_row = bool(request.conditions)
                metric["where"] = conditions.resolve_conditions(
                    metric["where"], location, is_table_row
                )
            for key, value in metric.items():
                if isinstance(value, GroupValues):
                    with prefix_error_location(location):
                        metric[key] = self._read_group_values(metric, value)
        self._requests.clear()

    def _read_group_values(self, metric: Document, source: GroupValues) -> Document:
        column, heading = metric.get("for_each"), source.column
        if column is None:
            raise InputError(
                f'{quote_text(heading)} gives a number for each group. Add "for each COLUMN".'
            )
        cells: dict[str, set[Cell]] = {}  # what the projects of each group have under `heading`
        for choice in iterate_choices(self._context.projects):
            if is_selected(choice, metric.get("where", {})):
                for group in to_list(choice.get(column)):
                    cell = choice.get(heading)
                    is_given = not (isinstance(cell, list | dict) or is_placeholder(cell))
                    if group is not None:
                        cells.setdefault(format_cell(group), set()).update([cell] * is_given)
        if sheet := next((x for x in self._group_sheets if heading in x.value_indices), None):
            values = sheet.read_values(column, heading, list(cells), self._context.notes)
        else:
            values = {
                group: _select_group_value(group, source, found) for group, found in cells.items()
            }
        if source.is_largest and (count := _count_ungrouped(self._context.projects, column)):
            self._context.notes.append(
                f"Projects without a value in {quote_text(column)} ({count:,}) are in no group, "
                f"so their {quote_text(heading)} does not count."
            )
        if not source.is_inverse:
            return dict(values)
        if invalid := [key for key, x in values.items() if isinstance(x, list) or x <= 0]:
            raise InputError(
                f"{quote_text(heading)} must be one number above 0 to divide by it, but is not for "
                f"{format_quoted_list(invalid)}. Correct it."
            )
        return {
            group: convert_fraction(1 / Fraction(to_list(value)[0]), _WEIGHT_DIGITS)
            for group, value in values.items()
        }


def is_selected(choice: Document, where: Document) -> bool:
    """Test a project or option against a resolved `where`."""
    for column, test in where.items():
        values = to_list(test["not"] if isinstance(test, dict) else test)
        if any(tag in values for tag in to_list(choice.get(column))) == isinstance(test, dict):
            return False
    return True


def _count_ungrouped(projects: list[Document], column: str) -> int:
    return len({choice["id"] for choice in iterate_choices(projects) if choice.get(column) is None})


def _select_group_value(group: str, source: GroupValues, cells: set[Cell]) -> Number | list[Number]:
    heading = source.column
    if not cells or (len(cells) > 1 and not source.is_largest):
        advice = f", or write {quote_text(f'largest {heading}')}" if cells else ""
        raise InputError(
            f"the projects of {quote_text(group)} have {len(cells)} values under "
            f'{quote_text(heading)}. Give the group one, there or on a sheet "groups"{advice}.'
        )
    with prefix_error_location(f"column {quote_text(heading)}"):
        return max(map(parse_profile, cells), key=to_list)
