"""A portfolio problem in the user's terms, validated and exact."""

import dataclasses
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from moportfolio.core.errors import (
    InputError,
    format_unknown_name,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.values import Sense, describe_value
from moportfolio.portfolio.model import edits
from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.columns import Column
from moportfolio.portfolio.model.funds import Fund, FundNetwork
from moportfolio.portfolio.model.limits import Limit, read_limits
from moportfolio.portfolio.model.rules import Rule, read_rules
from moportfolio.portfolio.model.scenarios import Sample
from moportfolio.portfolio.model.table import Table
from moportfolio.portfolio.model.tails import convert_quantile_to_tail
from moportfolio.portfolio.model.variable_reading import validate_start_count
from moportfolio.portfolio.model.variables import Choice, Variables
from moportfolio.portfolio.schema.amounts import MAX_PERIOD_COUNT, Label
from moportfolio.portfolio.schema.defaults import DEFAULT_OBJECTIVES, get_display_name
from moportfolio.portfolio.schema.document import validate_document
from moportfolio.portfolio.schema.source import Source
lazy from moportfolio.formats.tabular.table import read_frame
lazy from moportfolio.portfolio.readers.matrices import build_matrix_document
lazy from moportfolio.portfolio.readers.options import InputOptions
lazy from moportfolio.portfolio.readers.spreadsheet.workbook import read_sheets

__all__ = ["Column", "Instance", "Limit", "Rule"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """Candidate projects with their objectives, links, limits and rules. Build with `from_dict`."""

    name: str | None
    ids: tuple[str, ...]
    names: tuple[str, ...]  # for display: a project's name, else its id
    projects: tuple[dict[str, Any], ...]  # as given, numbers as int or Decimal
    objectives: dict[str, Sense]
    limits: tuple[Limit, ...]  # the budget and max_projects come first, and any funds last
    rules: tuple[Rule, ...]
    variables: Variables
    link_ends: np.ndarray  # int64 (link_count, 2): distinct pairs of variables
    project_link_ends: np.ndarray  # the same links as pairs of projects, plain edges included
    columns: dict[str, Column]  # the objectives in order, then what else the limits sum
    current: dict[str, Choice] | None  # today's plan, by project id
    _table: Table
    source: Source = Source()
    seed: int = 0  # of the scenarios drawn from the estimates
    is_edited: bool = False  # by `replace`, so that it differs from its `source`
    is_placeholder: bool = False  # has only the ids and choices of a saved result, and no amounts

    @classmethod
    def from_dict(cls, data: object) -> Instance:
        """Validate and copy `data`, in the JSON format. InputError locates any fault."""
        validate_start_count(data)
        return cls._from_table(Table(validate_document(data)))

    @classmethod
    def _from_table(cls, table: Table) -> Instance:
        projects = table.document["projects"]
        objectives = _read_objectives(table)
        limits = read_limits(table)
        names = [*objectives, *(limit.column for limit in limits if limit.column is not None)]
        return cls(
            name=table.document.get("name"),
            ids=tuple(table.project_indices),
            names=tuple(map(get_display_name, projects)),
            projects=tuple(projects),
            objectives=objectives,
            limits=limits,
            rules=read_rules(table),
            variables=table.variables,
            link_ends=table.link_ends,
            project_link_ends=table.project_link_ends,
            columns={name: table.get_column(name, ()) for name in names},
            current=table.current,
            _table=table,
        )

    @classmethod
    def from_frame(cls, frame: Any, **options: Any) -> Instance:
        """Read the pandas `frame` as `read` does a sheet, with the same `options`.

        Messages count rows as a spreadsheet would: the column names are row 1.
        """

        return cls.from_source(
            *read_sheets([read_frame(frame)], InputOptions.from_keywords(options))
        )

    @classmethod
    def from_matrices(
        cls,
        objectives: Any,
        matrix: Any,
        lower: Any = None,
        upper: Any = None,
        senses: Any = "max",
        max_values: Any = 1,
        ids: Any = None,
        *,
        min_values: Any = 0,
    ) -> Instance:
        """Return the linear model `lower <= matrix @ x <= upper` in bounded integers x.

        Args:
            objectives: k x n coefficients.
            matrix: m x n coefficients, dense or SciPy sparse.
            lower: The rows' lower bounds; None for none.
            upper: The rows' upper bounds; None for none.
            senses: "max" or "min", for all objectives or for each.
            max_values: The largest value, for all variables or for each.
            ids: The variables' names.
            min_values: The smallest value, for all variables or for each.
        """
        arguments = objectives, matrix, lower, upper, senses, max_values, ids, min_values
        return cls.from_dict(build_matrix_document(*arguments))

    @classmethod
    def from_source(cls, data: object, source: Source) -> Instance:
        """Like `from_dict`, for the document `data` and the `source` that a reader returns."""
        return dataclasses.replace(cls.from_dict(data), source=source)

    def to_dict(self) -> dict[str, Any]:
        """Return a copy in the JSON format, from which `from_dict` builds the same instance.

        A decimal comes as the float that prints as it, and stays a Decimal when there is none.
        """
        validate_has_amounts("to_dict", self)
        return {key: _export_value(value) for key, value in self._table.document.items()}

    def replace(
        self,
        *,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        budget: Any = None,
        objectives: Mapping[str, str] | None = None,
        pin: Mapping[str, Mapping[str, Any]] | None = None,
        bounds: Iterable[Mapping[str, Any]] = (),
        remove_rules: Iterable[int] = (),
        current: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> Instance:
        """Return an edited copy.

        Args:
            include: Ids of projects that every portfolio must have.
            exclude: Ids of projects that no portfolio may have.
            budget: The new "budget", or the new `max` of the limit that is named so.
            objectives: The new objectives, as column to "max" or "min".
            pin: Id to the `option`, `start` or `quantity` with which the project must be chosen.
            bounds: Limits to move. Each has a `limit` (an index into the document's "limits",
                "budget" or "max_projects"), a `value`, a `side` ("max" by default) and, to move
                one period of a per-period limit, the index of that `period`. With a `fund` id in
                place of `limit`, it moves what that fund has available.
            remove_rules: Indices into the document's "rules".
            current: The new current plan, as in the document.
        """
        validate_has_amounts("replace", self)
        table, document = self._table, dict(self._table.document)
        replaced = {"objectives": objectives, "current": current}
        document |= {key: value for key, value in replaced.items() if value is not None}
        if budget is not None:
            edits.set_budget(document, budget)
        for edit in bounds:
            edits.set_limit_bound(document, edit)
        edits.remove_document_rules(document, remove_rules)
        for kind, ids in (("include", include), ("exclude", exclude)):
            edits.add_selection_rules(document, kind, edits.parse_project_ids(table, kind, ids))
        if pin is not None:
            if not isinstance(pin, Mapping):
                raise InputError(f"pin maps ids to an option or start, got {describe_value(pin)}.")
            edits.pin_projects(document, table, pin)
        edited = self._from_table(table.replace_document(document))
        return dataclasses.replace(edited, source=self.source, seed=self.seed, is_edited=True)

    def replace_confidence_limits(self) -> Instance | None:
        """Return a copy with the tail limit that implies each `confidence` limit, if it has any."""
        if not any(limit.confidence for limit in self.limits):
            return None
        limits = tuple(
            dataclasses.replace(
                limit, compact_amounts=convert_quantile_to_tail(limit.amounts), confidence=None
            )
            if limit.confidence
            else limit
            for limit in self.limits
        )
        return dataclasses.replace(self, limits=limits)

    def resample(self, seed: int) -> Instance:
        """Return the instance whose estimates are sampled from `seed`."""
        is_unchanged = seed == self.seed or not self.is_sampled
        return self if is_unchanged else dataclasses.replace(self, seed=int(seed))

    @property
    def variable_count(self) -> int:
        """The number of binary variables: choices, and increments of quantities."""
        return len(self.variables)

    @property
    def periods(self) -> tuple[Label, ...]:
        """The period labels, in order; empty without periods."""
        return self.variables.periods

    @property
    def is_sampled(self) -> bool:
        """Whether a column in use has estimates, from which scenarios are drawn."""
        return any(column.is_sampled for column in self.columns.values())

    @property
    def document(self) -> Mapping[str, Any]:
        """The validated document, which is shared and must not be changed."""
        return self._table.document

    @property
    def metrics(self) -> Mapping[str, Any]:
        """The "metrics" of `document`."""
        return self._table.document.get("metrics", {})

    @property
    def is_model(self) -> bool:
        """Whether it is a linear model in variables, rather than a list of projects."""
        return self._table.document.get("kind") == "model"

    @property
    def funds(self) -> tuple[Fund, ...]:
        return self._table.funds

    @property
    def fund_network(self) -> FundNetwork:
        """The flow network of `funds`, which must not be empty."""
        return self._table.fund_network

    @property
    def cell_metrics(self) -> tuple[str, ...]:
        """The metrics with cells that the objectives and limits use, also within a sum."""
        metrics = self._table.metrics
        used = [name for name in self.columns if name in metrics]
        used += [operand for name in used for operand, _ in metrics[name].operands]
        return tuple(name for name in dict.fromkeys(used) if metrics[name].has_cells)

    @property
    def ratio_metrics(self) -> dict[str, list[str]]:
        """The numerator and the denominator of each metric that is a ratio."""
        metrics = self._table.metrics.items()
        return {name: metric.entry["ratio"] for name, metric in metrics if "ratio" in metric.entry}

    @property
    def scenario_count(self) -> int:
        """The number of scenarios that a solve uses; 1 without uncertain columns."""
        scenarios = self._table.scenarios
        return scenarios.get_draw_count(Sample(0)) if self.is_sampled else len(scenarios.weights)

    def get_column(self, name: str) -> Column:
        """Return the column or metric `name`, in use or not; raise InputError if there is none."""
        if not isinstance(name, str):
            raise InputError(f"a column is named by text, got {describe_value(name)}.")
        return self.columns.get(name) or self._table.get_column(name, ())

    def get_mean_column(self, name: str) -> Column:
        """Like `get_column`, but for a tail metric return the mean of its sum."""
        column = self.get_column(name)
        return self._table.get_mean_column(name) if column.tail else column

    def get_cells(self, name: str) -> Cells:
        """Return the cells of the metric `name`; raise InputError if it has none."""
        names = [key for key, metric in self._table.metrics.items() if metric.has_cells]
        if name not in names:
            raise InputError(format_unknown_name("metric with cells", str(name), names))
        return self._table.get_cells(name)

    def has_baseline(self, name: str) -> bool:
        """Return whether `name` has `until_start` amounts, which count for projects left out."""
        self.get_column(name)
        return self._table.has_baseline(name)

    def has_periods(self, name: str) -> bool:
        """Return whether `get_period_columns` accepts the column or metric `name`."""
        return self._table.has_periods(name)

    def get_period_columns(self, name: str) -> tuple[Column, ...]:
        """Return the expected amounts of `name` in each period, and then after the last."""
        self.get_column(name)
        if not self.has_periods(name):
            raise InputError(f"{quote_text(name)} has no amounts by period.")
        count = len(self.periods)
        windows = [range(index, index + 1) for index in range(count)]
        windows.append(range(count, 3 * MAX_PERIOD_COUNT))
        return tuple(self._table.get_mean_column(name, window) for window in windows)

    def build_changes_column(self, bits: np.ndarray | None = None) -> Column:
        """Return the count of changes against the portfolio `bits`, or else against `current`."""
        plan = self.current if bits is None else self.decode_plan(bits)
        if plan is None:
            raise InputError('"changes" needs a current plan. Give it in "current".')
        return self._table.build_changes_column(plan)

    def build_indicator_column(self, mask: np.ndarray) -> Column:
        """Return the column that counts the selected choices among the booleans `mask`."""
        return Column(
            (mask & self.variables.is_choice).astype(np.int64),
            np.zeros(len(self.link_ends), np.int64),
            0,
        )

    def decode_plan(self, bits: np.ndarray) -> dict[str, Choice]:
        """Return the choice of each project in one bitset of variables, in input order."""
        octets = np.ascontiguousarray(bits).view(np.uint8)
        indices = np.flatnonzero(np.unpackbits(octets, bitorder="little"))
        choices = self.variables.decode_choices(indices.tolist())
        return {self.ids[index]: choice for index, choice in choices.items()}

    def get_schedule(self, bits: np.ndarray) -> dict[str, dict[str, Label]]:
        """Return the `option`, `start` and `quantity` of each project in `bits` that has any."""
        plan = self.decode_plan(bits) if self.variables.has_choices else {}
        return {key: choice.to_dict() for key, choice in plan.items() if choice != Choice()}

    def encode_plan(self, plan: Mapping[str, Mapping[str, Any] | Choice]) -> np.ndarray:
        """Return the bitset of `plan`, which maps each chosen id to its choice."""
        selected = np.zeros((self.variable_count + 63) // 64 * 64, bool)
        for project_id, entry in plan.items():
            project_index = self._table.get_project_index(project_id, ())
            with prefix_error_location(f"project {quote_text(project_id)}"):
                keys = entry.to_dict() if isinstance(entry, Choice) else dict(entry)
                choice = self.variables.parse_choice(project_index, keys)
                if not (indices := self.variables.encode_choice(project_index, choice)):
                    starts = self.variables.get_range(project_index)
                    if any(self.variables.get_choice(index)[:2] == choice[:2] for index in starts):
                        raise InputError(f'{choice.quantity} is not a step of its "quantity".')
                    raise InputError(f'{choice.start} is not one of its "starts".')
            selected[indices] = True
        return np.packbits(selected, bitorder="little").view(np.int64)

    def __repr__(self) -> str:
        periods = f"periods={len(self.periods)}, " if self.periods else ""
        return (
            f"Instance(name={self.name!r}, projects={len(self.ids)}, {periods}"
            f"objectives={self.objectives}, links={len(self.project_link_ends)}, "
            f"limits={len(self.limits)}, rules={len(self.rules)})"
        )


def validate_instance(function: str, instance: object) -> None:
    """Raise InputError unless the argument `instance` of `function` is a usable Instance."""
    if not isinstance(instance, Instance):
        raise InputError(f"{function} takes an Instance. Make one with read or Instance.from_dict.")
    validate_has_amounts(function, instance)


def validate_has_amounts(function: str, instance: Instance) -> None:
    """Raise InputError if `function` was given a result that was read without its instance."""
    if instance.is_placeholder:
        raise InputError(
            f"{function} needs the projects' amounts, which a saved result does not hold. "
            "Pass the instance too: read_result(path, instance)."
        )


def _read_objectives(table: Table) -> dict[str, Sense]:
    objectives: dict[str, Sense] = dict(table.document.get("objectives", DEFAULT_OBJECTIVES))
    location, advice = ("objectives",) * ("objectives" in table.document), ""
    if not location:
        advice = (
            'Without "objectives", the aim is most "profit" and least "risk"; add it to choose.'
        )
    for name, sense in objectives.items():
        table.get_column(name, location, advice)
        table.validate_direction(name, "min" if sense == "max" else "max", location)
    return objectives


def _export_value(value: object) -> object:
    if isinstance(value, dict):
        return {key: _export_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_export_value(item) for item in value]
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return value
