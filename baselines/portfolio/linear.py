"""An instance as a mixed-integer linear programme with integer coefficients, for any solver."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from moportfolio.baselines.portfolio.scoring import Scorer

Terms = dict[int, int]  # variable index -> coefficient


class Constraint(NamedTuple):
    """sum(terms) <= upper_bound."""

    terms: Terms
    upper_bound: int


@dataclass(frozen=True)
class LinearModel:
    """Bounded variables, of which the first `decision_count` determine a portfolio.

    A variable outside `integer_indices` may be continuous, but is an integer in some optimum.
    """

    decision_count: int
    bounds: list[tuple[int, int]]
    integer_indices: Sequence[int]
    objectives: list[Terms]  # maximised
    objective_ranges: list[tuple[int, int]]  # bounds on each objective's value
    constraints: list[Constraint]

    @property
    def has_binary_decisions(self) -> bool:
        return set(self.bounds[: self.decision_count]) == {(0, 1)}

    def convert_solution(self, values: Sequence[float]) -> np.ndarray:
        """Return the decisions among a solver's `values`, as booleans if all are binary."""
        decisions = np.rint(values[: self.decision_count])
        return decisions.astype(bool if self.has_binary_decisions else np.int64)

    def compute_max_abs_sum(self) -> int:
        """Return the largest sum of absolute coefficients in an objective or a constraint."""
        rows = [*self.objectives, *(constraint.terms for constraint in self.constraints)]
        return max(map(compute_abs_sum, rows))


class MilpResult(NamedTuple):
    selection: np.ndarray | None
    is_proven: bool  # optimal or, with no selection, infeasible


class Solver(Protocol):
    def solve_weighted_sum(
        self, weights: Sequence[float], constraints: Sequence[Constraint], time_limit: float
    ) -> MilpResult:
        """Maximise the weighted sum of the objectives. `constraints` apply to this call only."""


def build_linear_model(scorer: Scorer) -> LinearModel:
    """Linearise each link with a variable for "both ends are selected"."""
    rows = [
        build_terms([*coefficients, *scorer.link_coefficients.get(index, ())])
        for index, coefficients in enumerate(scorer.coefficients.T)
    ]
    objectives = rows[: scorer.objective_count]
    bounds = map(int, scorer.upper_bounds)
    limits = list(map(Constraint, rows[scorer.objective_count :], bounds, strict=True))
    ranges = [
        (sum(min(value, 0) for value in values), sum(max(value, 0) for value in values))
        for values in map(dict.values, objectives)
    ]
    variable_count = scorer.project_count + len(scorer.link_ends)
    return LinearModel(
        scorer.project_count,
        [(0, 1)] * variable_count,
        range(variable_count),
        objectives,
        ranges,
        [*limits, *_build_link_constraints(scorer), *_build_neighbourhood_cuts(scorer, limits)],
    )


def build_terms(coefficients: Iterable[float]) -> Terms:
    return {index: int(value) for index, value in enumerate(coefficients) if value}


def compute_abs_sum(terms: Terms) -> int:
    return sum(map(abs, terms.values()))


def build_lower_bound(terms: Terms, lower_bound: int) -> Constraint:
    """Return the constraint sum(terms) >= lower_bound."""
    return Constraint({index: -value for index, value in terms.items()}, -lower_bound)


def build_no_good_cut(selection: np.ndarray) -> Constraint:
    """Return the constraint that excludes `selection` and no other portfolio."""
    return Constraint(build_terms(np.where(selection, 1, -1)), int(selection.sum()) - 1)


def _build_link_constraints(scorer: Scorer) -> Iterator[Constraint]:
    """Yield the McCormick inequalities, omitting those that no optimum can violate."""
    for link_index, (first, second) in enumerate(scorer.link_ends.tolist()):
        variable = scorer.project_count + link_index
        benefits = [
            amounts[link_index] * (1 if column_index < scorer.objective_count else -1)
            for column_index, amounts in scorer.link_coefficients.items()
        ]
        if max(benefits) > 0:
            yield Constraint({variable: 1, first: -1}, 0)
            yield Constraint({variable: 1, second: -1}, 0)
        if min(benefits) < 0:
            yield Constraint({first: 1, second: 1, variable: -1}, 1)


def _build_neighbourhood_cuts(scorer: Scorer, limits: list[Constraint]) -> Iterator[Constraint]:
    """Yield the products of each knapsack constraint with each project's variable.

    These valid inequalities say that a selected project's selected neighbours fit in the residual
    capacity. Without them the relaxation of a dense graph is too weak to solve.
    """
    neighbours: dict[int, dict[int, int]] = {}
    for variable, (first, second) in enumerate(scorer.link_ends.tolist(), scorer.project_count):
        neighbours.setdefault(first, {})[second] = variable
        neighbours.setdefault(second, {})[first] = variable
    for column_index, (usage, capacity) in enumerate(limits, scorer.objective_count):
        if column_index in scorer.link_coefficients or min(usage.values(), default=-1) < 0:
            continue
        for project, links in sorted(neighbours.items()):
            terms = {variable: usage[other] for other, variable in links.items() if other in usage}
            residual = capacity - usage.get(project, 0)
            if sum(terms.values()) > residual > 0:
                yield Constraint({**terms, project: -residual}, 0)
