"""Resolves the names in objectives, metrics, the budget and limits against the columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from moportfolio.core.errors import (
    InputError,
    Resolution,
    format_quoted_list,
    normalize_text,
    quote_text,
)
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.names import find_column, match_columns
from moportfolio.formats.values import Sense
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.expressions import (
    LimitRequest,
    is_formula,
    parse_limit,
    parse_tail,
    split_tail,
)
from moportfolio.portfolio.readers.formulas import Vocabulary
from moportfolio.portfolio.readers.funds import FundRequest, merge_fund_requests
from moportfolio.portfolio.readers.metrics import MetricRequest, MetricSet, parse_metric_option
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import suggest_periods
from moportfolio.portfolio.readers.spreadsheet.groups_sheet import GroupsSheet
from moportfolio.portfolio.schema.defaults import COUNT, DEFAULT_OBJECTIVES
from moportfolio.portfolio.schema.document import Document

BUDGET_NAME = "the budget"
CHANGES = "changes"
MAX_LISTED_COLUMNS = 60

_COST_SYNONYMS = ("cost", "spend", "spending", "thebudget", "budget")


class ObjectiveRequest(NamedTuple):
    column: str  # as typed
    sense: Sense
    location: str


@dataclass
class Requests:
    """What a workbook's sheets ask for, as typed. The input options replace or extend it."""

    objectives: list[ObjectiveRequest] = field(default_factory=list)
    metrics: list[MetricRequest] = field(default_factory=list)
    limits: list[LimitRequest] = field(default_factory=list)
    funds: list[FundRequest] = field(default_factory=list)
    group_sheets: list[GroupsSheet] = field(default_factory=list)


def is_budget_limit(limit: Document) -> bool:
    """Test for the named limit that holds a budget on another column than "cost"."""
    return limit.keys() == {"name", "column", "max"} and limit["name"] == BUDGET_NAME


class ObjectiveResolver:
    """Puts objectives and metrics into a document, and finds the columns that must be numbers.

    Args:
        context: Its `columns` are the names that may be used.
        options: The input options.
        requests: The entries of a workbook's sheets.
        list_numeric_columns: Returns the columns that messages offer.
        period_columns: Each heading of one period, with its column and period index.
    """

    def __init__(
        self,
        context: ParseContext,
        options: InputOptions,
        requests: Requests,
        list_numeric_columns: Callable[[], Sequence[str]],
        period_columns: Mapping[str, tuple[str, int]] | None = None,
    ) -> None:
        self._context, self._document, self._options = context, context.document, options
        self._list_numeric_columns = list_numeric_columns
        self._period_columns = period_columns or {}
        self.funds = merge_fund_requests(requests.funds, options.fund)
        self.cost_column = self._resolve_cost_column(requests)
        self.metrics = MetricSet(context, self.cost_column, requests.group_sheets)
        self._group_columns = [name for x in requests.group_sheets for name in x.value_indices]
        metric_requests = [*requests.metrics, *map(parse_metric_option, options.metric)]
        self._declared_names = [request.name for request in metric_requests]
        for metric in metric_requests:
            self._add_metric(metric)
        self._set_objectives(requests)
        typed_limits = (parse_limit(text, "--limit", self.list_names()) for text in options.limit)
        self.limits = [*requests.limits, *typed_limits]
        for limit in self.limits:
            self._resolve_limit(limit)
        for name in reversed(self._metrics):
            self.metrics.direct_tails(name, "max")

    @property
    def _metrics(self) -> dict[str, Document]:
        return self.metrics.by_name

    @property
    def _is_cost_bounded(self) -> bool:
        document = self._document
        return bool({"budget", "funds"} & document.keys() or self.funds) or (
            self._options.budget is not None
        )

    def list_names(self) -> list[str]:
        """Return every name that can be summed."""
        columns = self._context.columns
        return [*columns, *self._metrics, *({COUNT: 0, CHANGES: 0}.keys() - set(columns))]

    def list_used_names(self) -> list[str]:
        """Return the columns and metrics that objectives and limits name directly."""
        document = self._document
        names = list(document.get("objectives", DEFAULT_OBJECTIVES))
        for limit in [*map(vars, self.limits), *document.get("limits", ())]:
            names += [limit.get("column"), limit.get("weight"), limit.get("base_column")]
        if self._is_cost_bounded:
            names.append(self.cost_column)
        return [name for name in dict.fromkeys(names) if name is not None]

    def list_summed_columns(self, names: Iterable[str] | None = None) -> list[str]:
        """Return the columns behind `names`; by default, all that need a number in each project."""
        names = [*self.list_used_names(), *self._metrics] if names is None else names
        columns = (column for name in names for column in self.metrics.expand_metric(name))
        return [column for column in dict.fromkeys(columns) if column in self._context.columns]

    def list_selecting_names(self) -> list[str]:
        """Return the columns, as typed, by which limits, funds and metrics filter or group."""
        requests = [*self.limits, *(fund.amounts for fund in self.funds)]
        names = [condition.column for request in requests for condition in request.conditions]
        names += filter(None, (limit.for_each for limit in self.limits))
        return names + self.metrics.list_selecting_names()

    def _resolve_name(self, name: str, sense: str | None, location: str) -> str:
        """Resolve a column, a metric, "count", "changes", a tail of one of these, or a formula."""
        columns = self._context.columns
        if name not in columns and name in (COUNT, CHANGES):
            # A user's column wins, unless the sheet was written with both names.
            matches = [column for column in columns if normalize_text(column) == name]
            return matches[0] if len(matches) == 1 else name
        if not match_columns(name, self.list_names()):
            name = self._add_formula(name, location)
        names = columns if match_columns(name, columns) and "*" not in name else self.list_names()
        name = name if name in self._metrics else find_column(name, names, location)
        if name == "id":
            raise InputError(f'{location}: "id" holds the ids, which are text. Sum another column.')
        if sense:
            self.metrics.direct_tails(name, sense)
        return name

    def _add_formula(self, text: str, location: str) -> str:
        """Add a metric that is called by its formula, and return its name; or else `text`."""
        name, parts = " ".join(text.split()), split_tail(text)
        if parts and (match_columns(parts[1], self.list_names()) or not is_formula(parts[1])):
            tail = parse_tail(parts[0], location)
            column = self._resolve_name(parts[1], None, location)
            name = f"{parts[0].lower()} of {column}"
            if name not in self._metrics:
                formula = '"{}"'.format(column.replace('"', '""'))
                self._add_metric(MetricRequest(name, formula, location, tail=tail))
            return name
        try:
            self._add_metric(MetricRequest(name, text, location))
        except InputError:
            if is_formula(text):
                raise
            return text  # more likely a misspelt column
        self.metrics.part_names.add(name)
        return name

    def _add_metric(self, request: MetricRequest) -> None:
        names = self.list_names()
        if request.name in names and request.name not in self.metrics.part_names:
            raise InputError(
                f"{request.location}: {quote_text(request.name)} is already a column or a metric. "
                "Give the metric another name."
            )
        excluded = {request.name, *self.metrics.part_names}
        fund_ids = [fund["id"] for fund in self._document.get("funds", ())]
        vocabulary = Vocabulary(
            [
                name
                for name in dict.fromkeys([*names, *self._declared_names])
                if name not in excluded
            ],
            list(dict.fromkeys([*fund_ids, *(fund.id for fund in self.funds)])),
            self._group_columns,
            self.cost_column,
        )
        self.metrics.add_metric(request, vocabulary)

    def _set_objectives(self, requests: Requests) -> None:
        typed = [
            ObjectiveRequest(column, sense, f"--{sense}imize")
            for column, sense in self._options.list_objectives()
        ]
        objectives: dict[str, Sense] = {}
        for name, sense, location in typed or requests.objectives:
            column = self._resolve_name(name, sense, location)
            if column in objectives:
                raise InputError(
                    f"{location}: {quote_text(column)} is an objective twice. Name it once."
                )
            if ratio := self._metrics.get(column, {}).get("ratio"):
                numerator, denominator = map(quote_text, ratio)
                raise InputError(
                    f"{location}: {quote_text(column)} is a ratio, whose best value is that of one "
                    f"project alone, however little it achieves. Make {numerator} and "
                    f"{denominator} two objectives, or bound the ratio with a limit such as "
                    f"{quote_text(f'{column} >= 1.5')}."
                )
            objectives[column] = sense
        if objectives:
            self._document["objectives"] = objectives
        elif "objectives" not in self._document and DEFAULT_OBJECTIVES.keys() - self.list_names():
            raise InputError(
                'there are no objectives, and no columns "profit" and "risk" to use by default. '
                + self._format_numeric_columns(),
                [
                    Resolution("Name a column to maximise", {"maximize": None}),
                    Resolution("Name one to minimise", {"minimize": None}),
                ],
            )

    def _resolve_cost_column(self, requests: Requests) -> str | None:
        """Return the column that the budget sums, or None if there is none and none is needed."""
        document, columns = self._document, self._context.columns
        if self._options.cost is not None:
            return find_column(self._options.cost, columns, "--cost")
        if "budget" not in document:
            for limit in filter(is_budget_limit, document.get("limits", ())):
                return str(limit["column"])
            for request in requests.limits:
                if request.name == BUDGET_NAME and request.column and not request.conditions:
                    return find_column(request.column, columns, request.location)
        matches = match_columns("cost", columns) or match_columns("costs", columns)
        if not self._is_cost_bounded:
            return matches[0] if len(matches) == 1 else None
        if len(matches) != 1:
            numeric_columns = self._list_numeric_columns()[:MAX_LISTED_COLUMNS]
            resolutions = [Resolution(f"Sum {name}", {"cost": name}) for name in numeric_columns]
            if not self._context.periods and (periods := suggest_periods(columns)):
                resolutions.insert(0, Resolution("Plan across the years", {"periods": periods}))
            subject = "the funds pay" if self.funds else "the budget sums"
            raise AmbiguousInputError(
                f"name the column that {subject}. {self._format_numeric_columns()}",
                resolutions or [Resolution("Name it", {"cost": None})],
            )
        if normalize_text(matches[0]) != "cost":
            self._context.notes.append(
                f"The budget sums the column {quote_text(matches[0])}; --cost names another."
            )
        return matches[0]

    def _resolve_limit(self, limit: LimitRequest) -> None:
        name, names = limit.column, self.list_names()
        if name is not None and not match_columns(name, names):
            period_headings = match_columns(name, self._period_columns)
            if len(period_headings) == 1:
                name, limit.period_index = self._period_columns[period_headings[0]]
            elif normalize_text(name) in _COST_SYNONYMS and self.cost_column:
                name = self.cost_column
            elif normalize_text(name) in ("project", "projects"):
                name = COUNT
        elif name is not None and normalize_text(name) == "cost" and self._options.cost:
            name = name if "cost" in map(normalize_text, names) else self.cost_column
        if name is not None:
            sense = "max" if "min" in limit.bounds else "min"
            location = limit.bound_locations.get("column", limit.location)
            limit.column = self._resolve_name(name, sense, location)
        if limit.base_column is not None:
            limit.base_column = self._resolve_name(limit.base_column, None, limit.location)
        if limit.weight is not None:
            limit.weight = self._resolve_name(limit.weight, None, limit.location)
        if limit.for_each is not None:
            limit.for_each = find_column(limit.for_each, self._context.columns, limit.location)

    def _format_numeric_columns(self) -> str:
        if columns := self._list_numeric_columns()[:MAX_LISTED_COLUMNS]:
            return f"The columns with numbers are {', '.join(map(quote_text, columns))}."
        return (
            f"No column has numbers; the columns are {format_quoted_list(self._context.columns)}."
        )
