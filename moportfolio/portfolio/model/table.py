"""A document's projects, links and metrics, from which columns are built on demand."""

import copy
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.formats.values import Number, describe_non_number, is_number
from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.integers import (
    compute_max_magnitude,
    convert_to_units,
    widen_integers,
)
from moportfolio.portfolio.model.matching import Matcher
from moportfolio.portfolio.model.metrics import Metric, build_tail_column, read_metrics
from moportfolio.portfolio.model.outcomes import Term, UncertainSum, add_period_amounts
from moportfolio.portfolio.model.profiles import Profiles, read_profiles
from moportfolio.portfolio.model.scenarios import MAX_OUTCOME_CELLS, Sample, ScenarioModel
from moportfolio.portfolio.model.variables import Choice, read_variables
from moportfolio.portfolio.schema.defaults import CHANGES, COUNT
from moportfolio.portfolio.schema.document import Document, validate_document
from moportfolio.portfolio.schema.messages import Location, create_input_error

MAX_VARIABLE_LINK_COUNT = 2_000_000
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
        self._link_amounts: dict[str, list[tuple[int, Number]]] = {}
        self.project_link_ends = self._read_links()
        self.link_ends, self._project_link_indices = self._expand_links()
        self.metrics = read_metrics(document, self._list_summable_columns)
        self.current = self._read_current()
        for index, entry in enumerate(document.get("correlations", ())):
            if not self.has_column(entry["column"]):
                error_message = format_unknown_name("column", entry["column"], self._keys)
                raise create_input_error(document, ("correlations", index), error_message)
        self._profiles: dict[str | None, Profiles] = {}
        self._means: dict[tuple[str | None, range | None], Column] = {}
        self._columns: dict[str | None, Column] = {}
        self._tail_cell_count = 0

    def replace_document(self, document: Document) -> Table:
        """Validate an edited copy of the document, and return its table.

        Unless the edits reach the projects or their amounts, columns and draws are shared.
        """
        edits = {key: x for key, x in document.items() if x is not self.document.get(key, ...)}
        if not edits.keys() <= _CONSTRAINT_KEYS or not self.document.keys() <= document.keys():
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
        self, name: str | None, window: range | None = None, mask: np.ndarray | None = None
    ) -> Column:
        """Return a known column or metric over the periods `window` and the variables `mask`."""
        column = self.get_mean_column(name, window)
        if mask is not None:
            column = column.apply_mask(mask, self.link_ends)
        if (tail := self.get_tail(name)) and column.uncertain_sum:
            weights = column.uncertain_sum.get_weights(Sample(0))
            self._tail_cell_count += len(self.variables) * len(weights)
            if self._tail_cell_count > MAX_TAIL_CELLS:
                raise InputError(
                    f"the tails in use have more than {MAX_TAIL_CELLS:,} outcomes in all. "
                    "Use fewer scenarios, or fewer limits on tails."
                )
            return build_tail_column(column, tail)
        return column

    def get_mean_column(
        self, name: str | None, window: range | None = None, is_cached: bool = True
    ) -> Column:
        """Return the expected amounts of a known column or metric, ignoring its tail."""
        if self.current is not None and self.is_changes_column(name):
            return self.build_changes_column(self.current)  # The same in every window.
        if (name, window) not in self._means:
            metric = self.metrics.get(name or "") if name is not None else None
            coefficients = (metric or Metric({(name or "", Fraction(1)): Fraction(1)})).coefficients
            terms = tuple(
                Term(self._get_profiles(None if name is None else column), coefficient, factor)
                for (column, factor), coefficient in coefficients.items()
            )
            columns = [(Fraction(1), self._sum_term(term, window)) for term in terms]
            mean = columns[0][1] if len(columns) == 1 else combine_columns(columns)
            if any(term.profiles.is_uncertain for term in terms):
                mean = replace(mean, uncertain_sum=UncertainSum(self.scenarios, terms, window))
                self._validate_outcome_count(name, mean)
            if not is_cached:
                return mean
            self._means[name, window] = mean
        return self._means[name, window]

    def build_changes_column(self, plan: dict[str, Choice]) -> Column:
        """Return the number of projects added, dropped, moved or resized against `plan`."""
        coefficients = np.ones(len(self.variables), np.int64)
        for project_id, choice in plan.items():
            project_index = self.project_indices[project_id]
            for index in self.variables.get_range(project_index):
                coefficients[index] = -1 if self.variables.get_choice(index) == choice else 0
        return Column(coefficients, np.zeros(len(self.link_ends), np.int64), 0, offset=len(plan))

    @cached_property
    def _keys(self) -> dict[str, None]:
        rows = (alternative.row for alternative in self.variables.alternatives)
        return dict.fromkeys(chain.from_iterable(rows))

    def _list_summable_columns(self) -> list[str]:
        reserved = ("id", "name", "starts") if self.variables.periods else ("id", "name")
        return [key for key in self._keys | {COUNT: None} if key not in reserved]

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
            try:
                plan[project_id] = self.variables.parse_choice(project_index, entry)
            except InputError as error:
                location = ("current", project_id)
                raise create_input_error(self.document, location, str(error)) from None
        return plan

    def _read_links(self) -> np.ndarray:
        """Return the distinct linked pairs, lower index first, and record their amounts."""
        pair_indices: dict[tuple[int, int], int] = {}
        for index, link in enumerate(self.document.get("links", ())):
            pair = self._read_link_ends(link["between"], ("links", index))
            pair_index = pair_indices.setdefault(pair, len(pair_indices))
            for key, amount in link.items():
                if key == "between" or (key == "name" and not is_number(amount)):
                    continue
                if key not in self._link_amounts:
                    if key != "name" and (key == "id" or not self.has_column(key)):
                        known = [*self._list_summable_columns(), "name"]
                        error_message = format_unknown_name(
                            "column", key, [k for k in known if k != key]
                        )
                        raise create_input_error(self.document, ("links", index), error_message)
                    self._link_amounts[key] = []
                if not is_number(amount):
                    error_message = describe_non_number(amount)
                    raise create_input_error(self.document, ("links", index, key), error_message)
                self._link_amounts[key].append((pair_index, amount))
        ends = np.fromiter(chain.from_iterable(pair_indices), np.int64, 2 * len(pair_indices))
        return ends.reshape(-1, 2)

    def _read_link_ends(self, ids: list[str], location: Location) -> tuple[int, int]:
        if len(ids) != 2:
            error_message = (
                f'"between" needs two ids and has {len(ids)}. Write one link for each pair.'
            )
            raise create_input_error(self.document, location, error_message)
        first = self.get_project_index(ids[0], location)
        second = self.get_project_index(ids[1], location)
        if first == second:
            error_message = (
                "a project cannot be linked to itself. "
                "Name two different projects, or add the amount to the project's own."
            )
            raise create_input_error(self.document, location, error_message)
        return (first, second) if first < second else (second, first)

    def _expand_links(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every pair of variables of linked projects, and each pair's project link."""
        ends, offsets = self.project_link_ends, self.variables.offsets
        if self.variables.is_identity:
            return ends, np.arange(len(ends))
        sizes = np.diff(offsets)[ends]
        pair_counts = sizes.prod(axis=1)
        if pair_counts.sum() > MAX_VARIABLE_LINK_COUNT:
            raise InputError(
                f"the links join {pair_counts.sum():,} pairs of options and starts, and an "
                f"instance has at most {MAX_VARIABLE_LINK_COUNT:,}. Use fewer links or starts."
            )
        link_indices = np.arange(len(ends)).repeat(pair_counts)
        ranks = np.arange(len(link_indices)) - (pair_counts.cumsum() - pair_counts)[link_indices]
        within_projects = np.stack(np.divmod(ranks, sizes[link_indices, 1]), axis=1)
        return offsets[ends[link_indices]] + within_projects, link_indices

    def _get_profiles(self, name: str | None) -> Profiles:
        if name not in self._profiles:
            alternatives = self.variables.alternatives
            if name is not None and self.has_column(name):
                profiles = read_profiles(self.document, alternatives, name, self.scenarios.weights)
            else:
                profiles = Profiles("id", np.ones((len(alternatives), 1), np.int64), 1)
            self._profiles[name] = profiles
        return self._profiles[name]

    def _sum_term(self, term: Term, window: range | None) -> Column:
        variables, profiles = self.variables, term.profiles
        factors, denominator = term.compute_factors(variables, window)
        max_factor_sum = max(compute_max_magnitude(factors), 1) * len(factors)
        means = widen_integers(profiles.means, max_factor_sum)
        sums = np.zeros((len(variables), 1), means.dtype)
        add_period_amounts(sums, variables, factors, lambda rows, offset: means[rows, offset, None])
        no_links = np.zeros(len(self.link_ends), np.int64)
        column = Column.from_fraction(sums[:, 0], no_links, denominator * profiles.denominator)
        if profiles.name not in self._link_amounts:
            return column
        pair_indices, amounts = zip(*self._link_amounts[profiles.name], strict=True)
        units, link_denominator = convert_to_units(amounts)
        units = widen_integers(units, max_factor_sum * len(units))
        pair_sums = np.zeros(len(self.project_link_ends), units.dtype)
        np.add.at(pair_sums, list(pair_indices), units)
        later_starts = variables.start_indices[self.link_ends].max(axis=1)
        quadratic = pair_sums[self._project_link_indices] * factors[later_starts]
        no_variables = np.zeros(len(variables), np.int64)
        links = Column.from_fraction(no_variables, quadratic, denominator * link_denominator)
        return combine_columns([(Fraction(1), column), (Fraction(1), links)])

    def _validate_outcome_count(self, name: str | None, column: Column) -> None:
        assert column.uncertain_sum is not None
        scenario_count = len(column.uncertain_sum.get_weights(Sample(0)))
        if len(self.variables) * scenario_count > MAX_OUTCOME_CELLS:
            raise InputError(
                f"{quote_text(name or '')} has {scenario_count:,} scenarios for "
                f"{len(self.variables):,} projects (counting each option and start), and their "
                f"product may be at most {MAX_OUTCOME_CELLS:,}. Use at most "
                f'{MAX_OUTCOME_CELLS // len(self.variables):,} scenarios, or that "sample_count".'
            )
