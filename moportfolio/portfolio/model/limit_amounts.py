"""The amounts that one entry of "limits" sums, for each of its groups and ranges of periods."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from moportfolio.core.errors import quote_text
from moportfolio.formats.values import Number
from moportfolio.portfolio.model.columns import Column, Support
from moportfolio.portfolio.model.integers import (
    MAX_INT64_MAGNITUDE,
    convert_to_units,
    multiply_arrays,
)
from moportfolio.portfolio.model.matching import Groups, Mask, Members
from moportfolio.portfolio.model.table import Table
from moportfolio.portfolio.model.tails import build_quantile_column
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error, locate_errors

_NO_LINKS = np.empty(0, np.int64)


def build_coefficient_amounts(
    table: Table, coefficients: dict[str, Number], location: Location
) -> tuple[Column, Support]:
    """Return a sparse row over the projects' quantities, in time linear in its entries."""
    variables, entries = table.variables, {}
    for project_id, coefficient in coefficients.items():
        project_index = table.get_project_index(project_id, (*location, "coefficients"))
        for index in variables.variables_by_project[project_index] if coefficient else ():
            entries[index] = coefficient
    indices = sorted(entries)
    values: list[Any] = [entries[index] for index in indices]
    support = Support(np.array(indices, np.int64), _NO_LINKS, len(variables), len(table.link_ends))
    if not variables.quantities and type(size := sum(map(abs, values))) is int:
        dtype = np.int64 if size < MAX_INT64_MAGNITUDE else object
        return Column(np.array(values, dtype), _NO_LINKS, 0), support
    units, denominator = convert_to_units(values)
    if variables.quantities:
        units = multiply_arrays(units, variables.quantities.units[support.variable_indices])
    denominator *= variables.quantity_denominator
    return Column.from_fraction(units, _NO_LINKS, denominator), support


class GroupAmounts:
    """`column` is the entry's whole column, and `groups` holds only what its `where` matches."""

    def __init__(
        self, table: Table, entry: Document, column: Column, groups: Groups, location: Location
    ) -> None:
        self._table, self._entry, self._column = table, entry, column
        self._groups, self._location, self._name = groups, location, entry.get("column")
        has_baseline = table.has_baseline(self._name)
        self._is_whole = len(groups.values) == 1 and (
            len(groups.variables.codes) == len(table.variables)
            and (len(groups.projects.codes) == len(table.project_indices) or not has_baseline)
        )
        self._can_be_compact = entry.get("measure", "total") == "total" and not (
            column.is_uncertain
            or has_baseline
            or not table.is_plain_sum(self._name)
            or (column.offset and not table.is_changes_column(self._name))
        )
        self._windows: dict[range | None, tuple[Column, Members, Members]] = {}

    def build_fields(self, code: int, window: range | None) -> dict[str, Any]:
        """Return the fields of `Limit` that hold the amounts of one group in `window`."""
        table = self._table
        if not self._can_be_compact or (self._is_whole and window is None):
            mask = None if self._is_whole else self._groups.build_mask(code, table.variables)
            amounts, denominator = self._build_amounts(window, mask)
            return {"compact_amounts": amounts, "denominator": denominator}
        if window not in self._windows:
            self._windows[window] = self._select_nonzeros(window)
        column, variables, links = self._windows[window]
        parts = variables.find_group(code), links.find_group(code)
        sizes = len(table.variables), len(table.link_ends)
        support = Support(variables.indices[parts[0]], links.indices[parts[1]], *sizes)
        return {"compact_amounts": column.select_coefficients(*parts), "support": support}

    def _select_nonzeros(self, window: range | None) -> tuple[Column, Members, Members]:
        """Return the nonzero amounts by group, and the variables and links that they belong to."""
        column = self._table.get_mean_column(self._name, window, is_cached=False)
        variables = self._groups.variables.select_entries(column.linear_coefficients != 0)
        if len(self._groups.values) == 1:
            variables = variables._replace(codes=np.broadcast_to(np.int64(0), len(variables.codes)))
        link_indices = np.flatnonzero(column.quadratic_coefficients)
        links = self._groups.list_links(self._table.link_ends[link_indices])
        links = links._replace(indices=link_indices[links.indices])
        return column.select_coefficients(variables.indices, links.indices), variables, links

    def _build_amounts(
        self, window: range | None, mask: Mask | None
    ) -> tuple[Column, Column | None]:
        """Return the numerator and the denominator of one expanded limit."""
        table, entry, name = self._table, self._entry, self._name
        measure = entry.get("measure", "total")
        if measure == "average":
            return self._build_average(mask)
        amounts = self._column
        if window is not None or mask is not None:
            with locate_errors(table.document, self._location):
                amounts = table.build_column(name, window, mask)
        if measure == "total":
            if "confidence" in entry and amounts.is_uncertain:
                table.count_tail_outcomes(amounts)
                share = 1 - Fraction(entry["confidence"])
                amounts = build_quantile_column(amounts, "high" if "max" in entry else "low", share)
            return amounts, None
        if measure == "ratio":
            name = entry["weight"]
        denominator = table.build_column(name, window, mask if measure == "ratio" else None)
        if not table.is_changes_column(name):  # Its offset keeps every total non-negative.
            chosen = (
                table.sums.build_chosen_column(name) if table.has_baseline(name) else denominator
            )
            self._validate_denominator(chosen, name)
        return amounts, denominator

    def _build_average(self, mask: Mask | None) -> tuple[Column, Column]:
        """An average is over the chosen projects, so links do not count."""
        table, weight_name = self._table, self._entry.get("weight")
        variables, uncertain_sum = table.variables, self._column.uncertain_sum
        values, weights = map(table.sums.build_chosen_column, (self._name, weight_name))
        own_values, own_weights = values.linear_coefficients, weights.linear_coefficients
        own_weights = own_weights * (True if mask is None else mask.variables)
        no_links = np.zeros(len(table.link_ends), np.int64)
        denominator = Column.from_fraction(own_weights, no_links, weights.denominator)
        self._validate_denominator(denominator, weight_name)
        factors = own_weights
        if variables.quantities and variables.has_increments:
            # An increment adds to the value or to the weight, and its choice has the other.
            adds_weight = ~variables.is_choice & (own_weights != 0)
            if (adds_weight & ((own_values != 0) | self._column.is_uncertain)).any():
                error_message = (
                    "the value and the weight of the average both vary over a long range of "
                    'quantities. List one of the two columns in "fixed_columns".'
                )
                raise create_input_error(table.document, self._location, error_message)
            parents = variables.quantities.parents
            own_values = np.where(adds_weight, own_values[parents], own_values)
            factors = np.where(adds_weight, own_weights, own_weights[parents])
        products = multiply_arrays(own_values, factors)
        numerator = Column.from_fraction(
            products, no_links, values.denominator * weights.denominator
        )
        if uncertain_sum:
            uncertain_sum = replace(uncertain_sum, multipliers=weights.to_floats(factors))
        return replace(numerator, uncertain_sum=uncertain_sum), denominator

    def _validate_denominator(self, column: Column, name: str | None) -> None:
        table, is_negative = self._table, column.linear_coefficients < 0
        negative = [
            *np.flatnonzero(is_negative)[:1],
            *table.link_ends[column.quadratic_coefficients < 0][:1, 0],
        ]
        if negative:
            project_id = quote_text(table.variables.get_row(negative[0])["id"])
            subject = project_id if is_negative.any() else f"a link of {project_id}"
            error_message = (
                f"the {self._entry['measure']} is divided by the total of "
                f"{quote_text(name or COUNT)}, and {subject} has a negative amount. "
                "Use a column without negative amounts."
            )
            raise create_input_error(table.document, self._location, error_message)
