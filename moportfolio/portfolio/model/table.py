"""A document's projects, links and metrics, from which columns are built on demand."""

import copy
from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.funds import FundNetwork, build_fund_network, read_funds
from moportfolio.portfolio.model.grouping import (
    convert_cells_to_column,
)
from moportfolio.portfolio.model.links import Links
from moportfolio.portfolio.model.matching import Mask, Matcher
from moportfolio.portfolio.model.metric_sums import MetricSums
from moportfolio.portfolio.model.metrics import (
    find_rate_problem,
    read_metrics,
    validate_direction,
)
from moportfolio.portfolio.model.scenarios import MAX_OUTCOME_CELLS, Sample, ScenarioModel
from moportfolio.portfolio.model.tails import build_tail_column
from moportfolio.portfolio.model.variable_reading import read_variables
from moportfolio.portfolio.model.variables import Choice
from moportfolio.portfolio.schema.amounts import is_quantity
from moportfolio.portfolio.schema.defaults import CHANGES, COUNT
from moportfolio.portfolio.schema.document import Document, validate_document
from moportfolio.portfolio.schema.messages import Location, create_input_error, locate_errors

MAX_TAIL_CELLS = 3 * MAX_OUTCOME_CELLS  # over all tails in use
_CONSTRAINT_KEYS = {"objectives", "budget", "max_projects", "limits", "rules"}


class Table:
    """Validates what a document's ids and column names refer to, and builds its columns."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.project_indices = self._index_projects()
        self.variables = read_variables(document)
        self.matcher = Matcher(document, self.variables)
        self.scenarios = ScenarioModel(document, self.variables, self.matcher)
        links = Links(document, self.variables, self.get_project_index, self._list_link_keys)
        self.project_link_ends, self.link_ends = links.project_ends, links.ends
        self.sums = MetricSums(document, self.matcher, self.scenarios, links, self.has_column)
        self._validate_column_names()
        self.funds = read_funds(document)
        self.metrics = self.sums.metrics = read_metrics(
            document, self._list_summable_columns, self.sums.compute_scale
        )
        self.current = self._read_current()
        self._means: dict[tuple[str | None, range | None], Column] = {}
        self._columns: dict[str | None, Column] = {}
        self._cells: dict[str, Cells] = {}
        self._tail_cell_count = 0

    def replace_document(self, document: Document) -> Table:
        """Validate an edited copy of the document, and return its table.

        Unless the edits reach the projects or their amounts, columns and draws are shared.
        """
        edits = {key: x for key, x in document.items() if x is not self.document.get(key, ...)}
        # Stage gates change amounts, and a rule's choice may split a range of quantities.
        rules = (*edits["rules"], *self.document.get("rules", ())) if "rules" in edits else ()
        keys = ("if_succeeds", "choice")[: 1 + self.variables.has_increments]
        if (
            not edits.keys() <= _CONSTRAINT_KEYS
            or not self.document.keys() <= document.keys()
            or any(key in rule for rule in rules for key in keys)
        ):
            return Table(validate_document(document))
        validated = validate_document(edits | {"projects": document["projects"][:1]})
        table = copy.copy(self)
        table.document = document | {key: validated[key] for key in edits}
        table.matcher, table._tail_cell_count = Matcher(table.document, self.variables), 0
        table._means, table._columns = dict(self._means), dict(self._columns)
        return table

    def has_column(self, name: str) -> bool:
        """Return whether any project or option has the column."""
        return name in self.variables.alternatives[0].row or name in self._keys

    def is_changes_column(self, name: str | None) -> bool:
        """Return whether `name` is the built-in count of changes against `current`."""
        is_own = name in self.metrics or self.has_column(CHANGES) if name == CHANGES else True
        return not is_own and self.current is not None

    def get_project_index(self, project_id: str, location: Location) -> int:
        """Return the index of the project that the document names at `location`."""
        if project_id not in self.project_indices:
            error_message = format_unknown_name("id", project_id, self.project_indices)
            raise create_input_error(self.document, location, error_message)
        return self.project_indices[project_id]

    def get_tail(self, name: str | None) -> Document | None:
        """Return the `tail` entry of a metric, or None for any other name."""
        return self.metrics[name].tail if name in self.metrics else None

    def is_plain_sum(self, name: str | None) -> bool:
        """Return whether `name` is a column, or a metric that only sums columns."""
        return name not in self.metrics or self.metrics[name].is_plain

    def has_baseline(self, name: str | None) -> bool:
        """Return whether a known column or metric counts amounts of projects that are out."""
        if self.is_changes_column(name):
            return False
        operands = self.metrics[name].operands if name in self.metrics else ()
        has_own = any(term.profiles.baseline for term in self.sums.list_terms(name, None))
        return has_own or any(self.has_baseline(operand) for operand, _ in operands)

    def has_periods(self, name: str) -> bool:
        """Return whether the total of a column or metric is the sum of its periods."""
        metric = self.metrics.get(name)
        if metric is None or metric.is_plain or metric.tail:
            return not self.is_changes_column(name)
        if metric.operands:
            return all(self.has_periods(x) and not self.get_tail(x) for x, _ in metric.operands)
        entry = metric.entry
        return bool(entry.get("per_period")) and entry.get("aggregate", "sum") == "sum"

    def validate_direction(self, name: str | None, side: str, location: Location) -> None:
        """Raise InputError unless `name` may be bounded on `side`."""
        with locate_errors(self.document, location):
            validate_direction(self.metrics, name, side)

    def get_column(self, name: str | None, location: Location, advice: str = "") -> Column:
        """Return the column or metric `name`; None counts projects.

        If there is none, the error is reported at `location` and ends with `advice`.
        """
        if name not in self._columns:
            is_built_in = name == COUNT or self.is_changes_column(name)
            if name is None or is_built_in or name in self.metrics or self.has_column(name):
                self._columns[name] = self.build_column(name)
            else:
                known = [*self._list_summable_columns(), *self.metrics]
                error_message = format_unknown_name("column", name, known)
                if name == CHANGES:
                    error_message = (
                        f'the column "{CHANGES}" needs a current plan. Give it in "current".'
                    )
                raise create_input_error(
                    self.document, location, f"{error_message} {advice}".rstrip()
                )
        return self._columns[name]

    def build_column(
        self, name: str | None, window: range | None = None, mask: Mask | None = None
    ) -> Column:
        """Return a known column or metric over the periods `window` and what `mask` matches."""
        metric = self.metrics.get(name) if name is not None else None
        if name is not None and metric and not (metric.is_plain or metric.tail):
            return self._build_nonlinear_column(name, window, mask)
        column = self.get_mean_column(name, window)
        if mask is not None and (
            self.has_baseline(name) or (column.offset and not self.is_changes_column(name))
        ):
            column = self.sums.build_mean_column(name, window, mask)
        elif mask is not None:
            column = column.apply_mask(mask.variables, self.link_ends)
        if metric and metric.tail and column.uncertain_sum:
            self.count_tail_outcomes(column)
            return build_tail_column(column, metric.tail)
        return column

    def count_tail_outcomes(self, column: Column) -> None:
        """Raise InputError once the tails in use, with one of `column`, are too large."""
        assert column.uncertain_sum is not None
        weights = column.uncertain_sum.get_weights(Sample(0))
        self._tail_cell_count += len(self.variables) * len(weights)
        if self._tail_cell_count > MAX_TAIL_CELLS:
            raise InputError(
                f"the tails in use have more than {MAX_TAIL_CELLS:,} outcomes in all. "
                "Use fewer scenarios, or fewer limits on tails."
            )

    def get_mean_column(
        self, name: str | None, window: range | None = None, is_cached: bool = True
    ) -> Column:
        """Return the expected amounts of a known column or metric, ignoring its tail."""
        if self.current is not None and self.is_changes_column(name):
            return self.build_changes_column(self.current)  # The same in every window.
        if not (self.is_plain_sum(name) or self.get_tail(name)):
            return self.build_column(name, window)
        if (name, window) not in self._means:
            mean = self.sums.build_mean_column(name, window, None)
            if not is_cached:
                return mean
            self._means[name, window] = mean
        return self._means[name, window]

    def get_cells(self, name: str) -> Cells:
        """Return the cells of a metric that has them."""
        if name not in self._cells:
            self._cells[name] = self.sums.build_cells(name, None, None)
        return self._cells[name]

    @cached_property
    def fund_network(self) -> FundNetwork:
        """The network of all `funds`, of which there must be one."""
        cost = self.get_column("cost", ("funds",), 'Funds pay the column "cost".')
        if not self.is_plain_sum("cost") or self.has_baseline("cost") or cost.offset:
            error_message = (
                'funds pay the own costs of chosen projects. Remove "until_start" from "cost".'
            )
            raise create_input_error(self.document, ("funds",), error_message)
        if cost.quadratic_coefficients.any():
            error_message = (
                'a link changes "cost", and it is not defined which fund gains or pays that. '
                "Put the link's amount into another column."
            )
            raise create_input_error(self.document, ("funds",), error_message)
        windows = [range(index, index + 1) for index in range(len(self.variables.periods))]
        columns = [self.get_mean_column("cost", window) for window in windows] or [cost]
        costs = [(column.linear_coefficients, column.denominator) for column in columns]
        return build_fund_network(self.document, self.funds, self.variables, self.matcher, costs)

    def build_changes_column(self, plan: dict[str, Choice]) -> Column:
        """Return the number of projects added, dropped, moved or resized against `plan`.

        For a plan other than `current`, a change within a segment of quantities is not counted.
        """
        coefficients = self.variables.is_choice.astype(np.int64)
        for project_id, choice in plan.items():
            project_index = self.project_indices[project_id]
            coefficients[self.variables.get_range(project_index)] = 0
            if (index := self.variables.find_variable(project_index, choice)) is not None:
                coefficients[index] = -1
        return Column(coefficients, np.zeros(len(self.link_ends), np.int64), 0, offset=len(plan))

    @cached_property
    def _keys(self) -> dict[str, None]:
        rows = (alternative.row for alternative in self.variables.alternatives)
        return dict.fromkeys(chain.from_iterable(rows))

    def _list_summable_columns(self) -> list[str]:
        reserved = ("id", "name", "starts") if self.variables.periods else ("id", "name")
        return [key for key in self._keys | {COUNT: None} if key not in reserved]

    def _list_link_keys(self) -> list[str]:
        return [key for key in self._keys if key not in ("id", "name")]

    def _validate_column_names(self) -> None:
        document = self.document
        named: list[tuple[str, Location]] = [
            (entry["column"], ("correlations", index))
            for index, entry in enumerate(document.get("correlations", ()))
        ]
        named += [(x, (key,)) for key in ("escalation", "constants") for x in document.get(key, ())]
        for alternative in self.variables.alternatives if self.variables.quantities else ():
            if is_quantity(quantity := alternative.row.get("quantity")):
                names = (name for name in quantity.get("fixed_columns", ()) if name != COUNT)
                named += [(name, alternative.get_location("quantity")) for name in names]
        for name, location in named:
            if not self.has_column(name):
                error_message = format_unknown_name("column", name, self._keys)
                raise create_input_error(document, location, error_message)
        for name, rate in document.get("escalation", {}).items():
            if problem := find_rate_problem("the rate", rate):
                raise create_input_error(document, ("escalation", name), problem)

    def _index_projects(self) -> dict[str, int]:
        indices: dict[str, int] = {}
        for index, project in enumerate(self.document["projects"]):
            first_index = indices.setdefault(project["id"], index)
            if first_index != index:
                error_message = (
                    f"project {first_index + 1} has the same id. Give each project its own."
                )
                raise create_input_error(self.document, ("projects", index), error_message)
        return indices

    def _read_current(self) -> dict[str, Choice] | None:
        if "current" not in self.document:
            return None
        plan = {}
        for project_id, entry in self.document["current"].items():
            project_index = self.get_project_index(project_id, ("current",))
            with locate_errors(self.document, ("current", project_id)):
                plan[project_id] = self.variables.parse_choice(project_index, entry)
        return plan

    def _build_nonlinear_column(self, name: str, window: range | None, mask: Mask | None) -> Column:
        metric, sizes = self.metrics[name], (len(self.variables), len(self.link_ends))
        if "ratio" in metric.entry:
            numerator, denominator = map(quote_text, metric.entry["ratio"])
            raise InputError(
                f"{quote_text(name)} is a ratio, which has no total: the best ratio is that of one "
                f"project alone. Make {numerator} and {denominator} two objectives, whose front "
                "holds the best ratio at each size, or give the ratio a limit."
            )
        if metric.operands:
            terms = [
                (
                    coefficient,
                    self.build_column(operand, window, self.sums.apply_filters(filters, mask)),
                )
                for (operand, filters), coefficient in metric.operands.items()
            ]
            return combine_columns(
                [(Fraction(1), self.sums.build_mean_column(name, window, mask)), *terms]
            )
        if window is not None and not metric.entry.get("per_period"):
            raise InputError(
                f"{quote_text(name)} is a total for the whole plan, without amounts by period. "
                'Limit it over the whole plan, or give it cells with "per_period": true.'
            )
        if metric.has_cells:
            is_whole = window is None and mask is None
            cells = self.get_cells(name) if is_whole else self.sums.build_cells(name, window, mask)
            return convert_cells_to_column(cells, *sizes)
        if mask is not None:
            raise InputError(
                f'{quote_text(name)} is drawn for all projects together. Remove "where" and '
                '"for_each", or restrict the fund with its own "where".'
            )
        fund_count = [fund.id for fund in self.funds].index(metric.entry["drawn_from"])
        return Column.from_part(self.fund_network.select_first_funds(fund_count), *sizes)
