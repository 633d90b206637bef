"""Exact evaluation of portfolios for the baselines: objectives to maximise, and `<=` rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.limits import SIDES
from moportfolio.portfolio.model.rules import Rule
from moportfolio.portfolio.pareto.indicators import find_nondominated


class UnsupportedInstanceError(ValueError):
    """A baseline cannot represent this instance."""


@dataclass(frozen=True)
class Portfolios:
    """Feasible portfolios that a baseline found."""

    selections: np.ndarray  # bool, (portfolio_count, project_count)
    gains: np.ndarray  # (portfolio_count, objective_count): integer objective values, maximised
    complete: bool = False  # proven to be all that the method was asked for

    def filter_nondominated(self) -> Portfolios:
        indices = find_nondominated(self.gains)
        return Portfolios(self.selections[indices], self.gains[indices], self.complete)


class Scorer:
    """Exact totals of many portfolios at once.

    The first columns are the objectives, negated where they are minimised. Each further column
    is one side of a limit or rule, and must not exceed its entry in `upper_bounds`. An objective
    omits its constant term.
    """

    def __init__(self, instance: Instance) -> None:
        if not is_plain(instance):
            raise UnsupportedInstanceError(
                "it does not support start periods, options, quantities, funds, cells or tails."
            )
        self.project_count = len(instance.ids)
        self.objective_count = len(instance.objectives)
        columns = [
            instance.columns[name] if sense == "max" else instance.columns[name].negate_totals()
            for name, sense in instance.objectives.items()
        ]
        upper_bounds = []
        self.budget_indices: list[int] = []  # the columns that cap an amount, such as cost
        for limit, side in product(instance.limits, SIDES):
            if limit.get_bound(side) is not None:
                if side == "max" and limit.column is not None:
                    self.budget_indices.append(len(columns))
                column, upper_bound = limit.build_row(side)
                columns.append(column)
                upper_bounds.append(upper_bound)

        coefficients = [column.linear_coefficients for column in columns]
        for rule in instance.rules:
            for positive, negative, upper_bound in _list_inequalities(rule):
                row = np.zeros(self.project_count, dtype=np.int64)
                row[list(positive)] += 1
                row[list(negative)] -= 1
                coefficients.append(row)
                upper_bounds.append(upper_bound)

        # Floats multiply fastest, and are exact on integers of up to 53 bits.
        max_total = max(
            int(abs(column.linear_coefficients).sum() + abs(column.quadratic_coefficients).sum())
            for column in columns
        )
        max_total = max(max_total, self.project_count) + 1
        dtype = np.float64 if max_total < 2**52 else object
        self.coefficients = np.column_stack(coefficients).astype(dtype)
        self.upper_bounds = np.array(
            [min(max(bound, -max_total), max_total) for bound in upper_bounds], dtype=dtype
        )

        is_nonzero = np.any([column.quadratic_coefficients != 0 for column in columns], axis=0)
        self.link_ends = instance.link_ends[is_nonzero]
        self.link_coefficients = {
            index: column.quadratic_coefficients[is_nonzero].astype(dtype)
            for index, column in enumerate(columns)
            if column.quadratic_coefficients.any()
        }

    def compute_totals(self, selections: np.ndarray) -> np.ndarray:
        """Return (portfolio_count, column_count)."""
        totals: np.ndarray = selections @ self.coefficients
        is_linked = selections[:, self.link_ends[:, 0]] & selections[:, self.link_ends[:, 1]]
        for column_index, amounts in self.link_coefficients.items():
            totals[:, column_index] += is_linked @ amounts
        return totals

    def compute_violations(self, totals: np.ndarray) -> np.ndarray:
        """Return the excess over each upper bound: all zero for a feasible portfolio."""
        return np.asarray(np.maximum(totals[..., self.objective_count :] - self.upper_bounds, 0))

    def compute_marginals(self, selections: np.ndarray, column_index: int) -> np.ndarray:
        """Return each project's contribution to a column, given the other selected projects."""
        marginals = np.tile(self.coefficients[:, column_index], (len(selections), 1))
        if (amounts := self.link_coefficients.get(column_index)) is not None:
            for sources, targets in (self.link_ends.T, self.link_ends.T[::-1]):
                row_indices, link_indices = np.nonzero(selections[:, targets])
                np.add.at(marginals, (row_indices, sources[link_indices]), amounts[link_indices])
        return marginals

    def normalize_weights(self, weights: np.ndarray) -> np.ndarray:
        """Divide each objective's weight by its mean absolute coefficient."""
        means = abs(self.coefficients[:, : self.objective_count]).astype(float).mean(axis=0)
        return np.asarray(weights / np.where(means > 0, means, 1))

    def filter_feasible(
        self, selections: np.ndarray | list[np.ndarray], complete: bool = False
    ) -> Portfolios:
        """Return the selections that satisfy every limit and rule, in order."""
        selections = np.array(selections, dtype=bool).reshape(-1, self.project_count)
        totals = self.compute_totals(selections)
        is_feasible = (self.compute_violations(totals) == 0).all(axis=1)
        return Portfolios(
            selections[is_feasible], totals[is_feasible, : self.objective_count], complete
        )


def is_plain(instance: Instance) -> bool:
    """Return whether each project is one binary variable, and each total a sum with links."""
    columns = [instance.columns[name] for name in instance.objectives]
    columns += [limit.amounts for limit in instance.limits]
    has_quantities = any(isinstance(project.get("quantity"), dict) for project in instance.projects)
    return (
        instance.variables.is_identity
        and not has_quantities
        and all(column.is_linear for column in columns)
    )


def list_implications(rule: Rule) -> list[tuple[int, int]]:
    """Return the pairs (a, b) for which `rule` says that selecting a implies selecting b."""
    if rule.kind == "requires" and rule.project is not None:
        return [(rule.project, member) for member in rule.members]
    if rule.kind == "all_or_none":
        pairs = [(member, rule.members[0]) for member in rule.members[1:]]
        return pairs + [(first, member) for member, first in pairs]
    return []


def _list_inequalities(rule: Rule) -> Iterator[tuple[tuple[int, ...], tuple[int, ...], int]]:
    """Yield (positive, negative, bound) for `sum(x[positive]) - sum(x[negative]) <= bound`."""
    match rule.kind:
        case "requires" | "all_or_none":
            yield from (((first,), (second,), 0) for first, second in list_implications(rule))
        case "requires_any" if rule.project is not None:
            yield (rule.project,), rule.members, 0
        case "include":
            yield (), rule.members, -len(rule.members)
        case "exclude":
            yield rule.members, (), 0
        case "at_most_one":
            yield rule.members, (), 1
        case "exactly_one":
            yield rule.members, (), 1
            yield (), rule.members, -1
        case _:
            raise UnsupportedInstanceError(f'it does not support the rule "{rule.kind}".')
