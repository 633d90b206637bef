"""Tail metrics (CVaR) over explicit scenarios, as the MILP of Rockafellar and Uryasev.

Everything is read from the JSON form of the instance, so no arithmetic is shared with the solver.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from moportfolio.baselines.portfolio.linear import (
    Constraint,
    LinearModel,
    Terms,
    build_lower_bound,
    build_terms,
)
from moportfolio.baselines.portfolio.scoring import Portfolios, UnsupportedInstanceError
from moportfolio.portfolio.schema.document import Document


class _TailSum(NamedTuple):
    """The weighted sum of a portfolio's lowest outcomes, up to a total weight of `tail_weight`."""

    outcomes: np.ndarray  # int64, (project_count, scenario_count)
    weights: np.ndarray  # int64, (scenario_count,)
    tail_weight: int  # weights.sum() for a mean
    scale: int  # the sum divided by this is the metric in the user's units

    def compute_values(self, selections: np.ndarray) -> np.ndarray:
        totals = selections.astype(np.int64) @ self.outcomes
        order = totals.argsort(axis=1)
        cumulative = np.minimum(self.weights[order].cumsum(axis=1), self.tail_weight)
        weights = np.diff(cumulative, axis=1, prepend=0)
        return np.asarray((np.take_along_axis(totals, order, axis=1) * weights).sum(axis=1))


class TailScorer:
    """Exact means and tails of many portfolios at once, negated where lower is better."""

    def __init__(self, document: Document) -> None:
        for key in ("periods", "links", "rules", "current"):
            if document.get(key):
                raise UnsupportedInstanceError(f'it does not support "{key}" with tail metrics.')
        self._document = document
        self._objectives = [
            _read_tail_sum(document, name, 1 if sense == "max" else -1)
            for name, sense in document.get("objectives", {"profit": "max", "risk": "min"}).items()
        ]
        limits = [
            {"column": column, "max": document[key]}
            for key, column in (("budget", "cost"), ("max_projects", None))
            if key in document
        ]
        self._limits: list[tuple[_TailSum, int]] = []  # each with its lower bound
        for limit in limits + document.get("limits", []):
            if keys := limit.keys() - {"name", "column", "min", "max"}:
                raise UnsupportedInstanceError(f'it does not support "{min(keys)}" with tails.')
            for side, sign in (("min", 1), ("max", -1)):
                if side in limit:
                    total = _read_tail_sum(document, limit.get("column"), sign)
                    bound = math.ceil(sign * _parse_fraction(limit[side]) * total.scale)
                    self._limits.append((total, bound))

    def filter_feasible(
        self, selections: np.ndarray | list[np.ndarray], complete: bool = False
    ) -> Portfolios:
        """Return the selections that satisfy every limit, in order."""
        selections = np.array(selections, dtype=bool).reshape(-1, len(self._document["projects"]))
        for total, lower_bound in self._limits:
            selections = selections[total.compute_values(selections) >= lower_bound]
        gains = np.column_stack([total.compute_values(selections) for total in self._objectives])
        return Portfolios(selections, gains, complete)

    def build_model(self) -> LinearModel:
        """Write each tail as max `W t - sum(w[s] u[s])` subject to `u[s] >= t - outcome[s]`."""
        project_count = len(self._document["projects"])
        constraints: list[Constraint] = []
        bounds: list[tuple[float, float]] = []

        def linearize_sum(total: _TailSum) -> Terms:
            if total.tail_weight == total.weights.sum():
                return build_terms(total.outcomes @ total.weights)
            threshold = project_count + len(bounds)
            bounds.extend([(-math.inf, math.inf), *[(0, math.inf)] * len(total.weights)])
            constraints.extend(
                Constraint(build_terms(-outcomes) | {threshold: 1, shortfall: -1}, 0)
                for shortfall, outcomes in enumerate(total.outcomes.T, threshold + 1)
            )
            shortfalls = dict(enumerate((-total.weights).tolist(), threshold + 1))
            return {threshold: total.tail_weight} | shortfalls

        objectives = list(map(linearize_sum, self._objectives))
        for total, lower_bound in self._limits:
            constraints.append(build_lower_bound(linearize_sum(total), lower_bound))
        ranges = [
            (
                int(np.minimum(total.outcomes, 0).sum(axis=0).min()) * total.tail_weight,
                int(np.maximum(total.outcomes, 0).sum(axis=0).max()) * total.tail_weight,
            )
            for total in self._objectives
        ]
        return LinearModel(project_count, project_count, objectives, ranges, constraints, bounds)


def _parse_fraction(number: object) -> Fraction:
    return Fraction(str(number))  # A float stands for the decimal that it prints as.


def _read_outcomes(project: Document, column: str | None) -> np.ndarray:
    """Return the amount in each scenario, or one entry if it is certain."""
    amount: Any = 1 if column is None else project.get(column, 1 if column == "count" else None)
    amounts = amount.get("scenarios", [None]) if isinstance(amount, dict) else [amount]
    if "options" in project or any(
        amount is None or isinstance(amount, list) for amount in amounts
    ):
        raise UnsupportedInstanceError(
            f'it needs a number or explicit scenarios, without options, in the column "{column}".'
        )
    return np.array(
        [amount if type(amount) is int else _parse_fraction(amount) for amount in amounts], "O"
    )


def _read_tail_sum(document: Document, name: str | None, sign: int) -> _TailSum:
    """Return the column or metric `name`, multiplied by `sign`, in integers. None counts."""
    metrics = document.get("metrics", {})
    metric = metrics.get(name, {"sum": {name: 1}})
    if name in metrics and metric["sum"].keys() & metrics.keys():
        raise UnsupportedInstanceError(f'it does not support the nested metric "{name}".')
    factors = {column: sign * _parse_fraction(value) for column, value in metric["sum"].items()}
    unit = math.lcm(*(factor.denominator for factor in factors.values()))
    rows = [
        sum(int(unit * factor) * _read_outcomes(project, key) for key, factor in factors.items())
        for project in document["projects"]
    ]
    outcomes = np.array(np.broadcast_arrays(*rows))
    denominator = math.lcm(*{value.denominator for value in outcomes.flat})
    outcomes = outcomes * denominator

    scenario_count = outcomes.shape[1]
    probabilities = [Fraction(1, scenario_count)] * scenario_count
    if scenario_count > 1 and "scenario_probabilities" in document:
        probabilities = list(map(_parse_fraction, document["scenario_probabilities"]))
    if sum(probabilities) != 1:
        raise UnsupportedInstanceError("it needs probabilities that sum to exactly 1.")
    share = _parse_fraction(metric.get("tail", {"share": 1})["share"])
    total_weight = math.lcm(
        share.denominator, *(probability.denominator for probability in probabilities)
    )
    if abs(outcomes).sum(axis=0).max() * total_weight >= 2**53:
        raise UnsupportedInstanceError(f'the amounts of "{name}" are too large for it.')
    weights = np.array([int(probability * total_weight) for probability in probabilities])
    tail_weight = int(share * total_weight)
    return _TailSum(
        outcomes.astype(np.int64), weights, tail_weight, unit * denominator * tail_weight
    )
