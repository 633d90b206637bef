"""The linear part of each column and metric: its terms, its expected amounts and its cells."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.gates import read_gates
from moportfolio.portfolio.model.grouping import (
    build_cells,
    select_cell_groups,
)
from moportfolio.portfolio.model.links import Links
from moportfolio.portfolio.model.matching import Mask, Matcher, intersect_masks
from moportfolio.portfolio.model.metrics import (
    Filters,
    Metric,
)
from moportfolio.portfolio.model.outcomes import Term, UncertainSum
from moportfolio.portfolio.model.profiles import Profiles, build_count_profiles, read_profiles
from moportfolio.portfolio.model.scenarios import MAX_OUTCOME_CELLS, Sample, ScenarioModel
from moportfolio.portfolio.model.sums import add_baseline, list_baseline_terms, sum_terms
from moportfolio.portfolio.schema.document import THRESHOLD_KEYS, Document
from moportfolio.portfolio.schema.messages import locate_errors


class MetricSums:
    """Reads each project column once. The owner sets `metrics`, which need `compute_scale`."""

    def __init__(
        self,
        document: Document,
        matcher: Matcher,
        scenarios: ScenarioModel,
        links: Links,
        has_column: Callable[[str], bool],
    ) -> None:
        self._document, self._variables, self._matcher = document, scenarios.variables, matcher
        self._scenarios, self._links, self._has_column = scenarios, links, has_column
        self._gates = read_gates(document, self._variables, scenarios.list_correlated_successes())
        self._profiles: dict[str | None, Profiles] = {}
        self.metrics: dict[str, Metric] = {}

    def compute_scale(self, name: str) -> Fraction:
        profiles = self._get_profiles(name)
        totals = profiles.means.astype(object).sum(axis=1)
        return Fraction(np.abs(totals).max(), profiles.denominator)

    def apply_filters(self, filters: Filters, mask: Mask | None) -> Mask | None:
        for name in filters:
            where = self.metrics[name].entry["where"]
            mask = intersect_masks(
                mask, self._matcher.build_mask(where, ("metrics", name, "where"))
            )
        return mask

    def list_terms(self, name: str | None, mask: Mask | None) -> list[Term]:
        """Return the terms of a column, or of the columns that a metric sums."""
        if name is None:
            return [Term(self._get_profiles(None), Fraction(1), Fraction(1), mask)]
        metric = self.metrics.get(name) or Metric({}, {(name, Fraction(1), ()): Fraction(1)}, {})
        rates = self._document.get("escalation", {})
        return [
            Term(
                self._get_profiles(column),
                coefficient,
                factor * (1 + Fraction(rates.get(column, 0))),
                self.apply_filters(filters, mask),
            )
            for (column, factor, filters), coefficient in metric.coefficients.items()
        ]

    def build_mean_column(
        self, name: str | None, window: range | None, mask: Mask | None
    ) -> Column:
        terms, constants = self.list_terms(name, mask), self._document.get("constants", {})
        mean = sum_terms(terms, window, self._variables, self._links)
        if constant := sum(
            term.coefficient * Fraction(constants.get(term.profiles.name, 0))
            for term in terms
            if window is None and term.mask is None
        ):
            zeros = sum_terms([], None, self._variables, self._links)
            mean = combine_columns([(Fraction(1), mean), (constant, replace(zeros, offset=1))])
        if baseline_terms := list_baseline_terms(terms, self._variables):
            baseline = sum_terms(baseline_terms, window, self._variables, self._links)
            mean = add_baseline(mean, baseline, self._variables)
            terms += [term._replace(coefficient=-term.coefficient) for term in baseline_terms]
        if any(term.profiles.is_uncertain for term in terms):
            mean = replace(mean, uncertain_sum=UncertainSum(self._scenarios, tuple(terms), window))
            self._validate_outcome_count(name, mean)
        return mean

    def build_chosen_column(self, name: str | None) -> Column:
        """Return a plain sum's expected amounts of the chosen projects alone."""
        return sum_terms(self.list_terms(name, None), None, self._variables, self._links)

    def build_cells(self, name: str, window: range | None, mask: Mask | None) -> Cells:
        entry, location, variables = self.metrics[name].entry, ("metrics", name), self._variables
        own_mask = self._matcher.build_mask(entry.get("where"), (*location, "where"))
        groups = self._matcher.list_groups(entry.get("for_each"), (*location, "for_each"))
        groups = select_cell_groups(groups, entry, variables, own_mask.variables)
        for key in (
            key for key in ("weights", *THRESHOLD_KEYS) if isinstance(entry.get(key), dict)
        ):
            self._matcher.validate_group_names(entry["for_each"], entry[key], (*location, key))
        windows: dict[int | None, range | None] = {None: None}
        if entry.get("per_period"):
            indices = range(len(variables.periods))
            windows = {x: range(x, x + 1) for x in indices if window is None or x in window}
        terms = self.list_terms(name, mask)
        baseline_terms = list_baseline_terms(terms, variables)
        sums = {
            index: (
                sum_terms(terms, periods, variables, self._links),
                sum_terms(baseline_terms, periods, variables, self._links)
                if baseline_terms
                else None,
            )
            for index, periods in windows.items()
        }
        with locate_errors(self._document, location):
            return build_cells(entry, groups, sums, variables, self._links.ends)

    def _get_profiles(self, name: str | None) -> Profiles:
        if name not in self._profiles:
            self._profiles[name] = (
                read_profiles(
                    self._document, self._variables, name, self._scenarios.weights, self._gates
                )
                if name is not None and self._has_column(name)
                else build_count_profiles(self._variables)
            )
        return self._profiles[name]

    def _validate_outcome_count(self, name: str | None, column: Column) -> None:
        assert column.uncertain_sum is not None
        scenario_count = len(column.uncertain_sum.get_weights(Sample(0)))
        if len(self._variables) * scenario_count > MAX_OUTCOME_CELLS:
            raise InputError(
                f"{quote_text(name or '')} has {scenario_count:,} scenarios for "
                f"{len(self._variables):,} projects (counting each option and start), and their "
                f"product may be at most {MAX_OUTCOME_CELLS:,}. Use at most "
                f'{MAX_OUTCOME_CELLS // len(self._variables):,} scenarios, or that "sample_count".'
            )
