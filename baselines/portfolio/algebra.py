"""Builds a `LinearModel` from exact affine expressions, and evaluates its solutions exactly.

Decision variables come first. Each auxiliary variable has a definition: the value that is best for
the given decisions, and always an integer. A solver may treat it as continuous.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

import numpy as np

from moportfolio.baselines.portfolio.linear import Constraint, LinearModel, Terms
from moportfolio.baselines.portfolio.scoring import Portfolios

Rational = int | Fraction
Expression = dict[int, Rational]  # variable index, or CONSTANT, -> coefficient
Definition = Callable[[list[int]], Rational]

CONSTANT = -1  # the last entry of a list of values is 1


def combine_expressions(weighted: Iterable[tuple[Rational, Expression]]) -> Expression:
    total: Expression = defaultdict(int)
    for factor, expression in weighted:
        for index, coefficient in expression.items():
            total[index] += factor * coefficient
    return {index: coefficient for index, coefficient in total.items() if coefficient}


def sum_expressions(expressions: Iterable[Expression]) -> Expression:
    return combine_expressions((1, expression) for expression in expressions)


def subtract_expressions(first: Expression, second: Expression) -> Expression:
    return combine_expressions([(1, first), (-1, second)])


def scale_expression(factor: Rational, expression: Expression) -> Expression:
    return combine_expressions([(factor, expression)])


def evaluate_expression(expression: Expression | Terms, values: list[int]) -> Rational:
    return sum(coefficient * values[index] for index, coefficient in expression.items())


def compute_denominator(expressions: Iterable[Expression]) -> int:
    return math.lcm(*{value.denominator for terms in expressions for value in terms.values()})


def scale_to_integers(expression: Expression, denominator: int) -> Terms:
    return {index: int(value * denominator) for index, value in expression.items()}


class ModelBuilder:
    def __init__(self) -> None:
        self._bounds: list[tuple[int, int]] = []
        self._integer_indices: list[int] = []
        self._definitions: dict[int, Definition] = {}
        self._decision_count = 0
        self._objectives: list[Terms] = []
        self._constraints: list[Constraint] = []
        self._defining_rows: list[Constraint] = []

    def add_decision(self, lower: int, upper: int) -> int:
        """Add an integer variable, before any auxiliary one, and return its index."""
        self._decision_count += 1
        return self.add_auxiliary(lower, upper, is_integer=True)

    def add_auxiliary(
        self, lower: int, upper: int, definition: Definition | None = None, is_integer: bool = False
    ) -> int:
        """A variable without a `definition` may appear only in defining rows."""
        index = len(self._bounds)
        self._bounds.append((lower, upper))
        if definition:
            self._definitions[index] = definition
        if is_integer:
            self._integer_indices.append(index)
        return index

    def add_constraint(self, smaller: Expression, larger: Expression) -> None:
        """Require `smaller <= larger`."""
        self._constraints += self._build_rows(smaller, larger)

    def add_defining_row(self, smaller: Expression, larger: Expression) -> None:
        """Add `smaller <= larger`, which the definitions imply and so is not verified."""
        self._defining_rows += self._build_rows(smaller, larger)

    def add_objective(self, expression: Expression) -> None:
        """Maximise `expression`, scaled to coprime integers and without its constant."""
        self._objectives.append(_convert_to_row(expression).terms)

    def add_maximum(self, arguments: Sequence[Expression]) -> Expression:
        """Return an expression that is at least each of `arguments`, and equals their maximum."""
        denominator = compute_denominator(arguments)
        scaled = [scale_to_integers(argument, denominator) for argument in arguments]
        lower, upper = map(max, zip(*map(self.compute_range, scaled), strict=True))
        index = self.add_auxiliary(
            lower, upper, lambda values: max(evaluate_expression(terms, values) for terms in scaled)
        )
        maximum: Expression = {index: Fraction(1, denominator) if denominator > 1 else 1}
        for argument in arguments:
            self.add_defining_row(argument, maximum)
        return maximum

    def add_minimum(self, arguments: Sequence[Expression]) -> Expression:
        negated = [scale_expression(-1, argument) for argument in arguments]
        return scale_expression(-1, self.add_maximum(negated))

    def add_high_tail(
        self, outcomes: Sequence[Expression], probabilities: Sequence[Rational], share: Rational
    ) -> Expression:
        """Return the mean of the highest `share` of `outcomes`, in Rockafellar-Uryasev form."""
        denominator = compute_denominator(outcomes)
        scaled = [scale_to_integers(outcome, denominator) for outcome in outcomes]

        def compute_quantile(values: list[int]) -> Rational:
            totals = [evaluate_expression(terms, values) for terms in scaled]
            remaining = share
            for total, probability in sorted(zip(totals, probabilities, strict=True), reverse=True):
                if (remaining := remaining - probability) <= 0:
                    return total
            return min(totals)

        lowers, uppers = zip(*map(self.compute_range, scaled), strict=True)
        index = self.add_auxiliary(min(lowers), max(uppers), compute_quantile)
        threshold: Expression = {index: Fraction(1, denominator)}
        excesses = [
            self.add_maximum([subtract_expressions(outcome, threshold), {}]) for outcome in outcomes
        ]
        weights = [Fraction(probability) / share for probability in probabilities]
        return combine_expressions([(1, threshold), *zip(weights, excesses, strict=True)])

    def compute_range(self, terms: Terms) -> tuple[int, int]:
        lower = upper = 0
        for index, coefficient in terms.items():
            low, high = (1, 1) if index == CONSTANT else self._bounds[index]
            lower += coefficient * (low if coefficient > 0 else high)
            upper += coefficient * (high if coefficient > 0 else low)
        return lower, upper

    def build_model(self) -> LinearModel:
        return LinearModel(
            self._decision_count,
            self._bounds,
            self._integer_indices,
            self._objectives,
            list(map(self.compute_range, self._objectives)),
            self._constraints + self._defining_rows,
        )

    def filter_feasible(
        self, selections: np.ndarray | list[np.ndarray], complete: bool = False
    ) -> Portfolios:
        """Return the vectors of decisions that satisfy every constraint, in order."""
        feasible, gains = [], []
        for selection in selections:
            values = [*map(int, selection), *[1] * (len(self._bounds) + 1 - len(selection))]
            for index, definition in self._definitions.items():
                values[index] = int(definition(values))
            if all(
                evaluate_expression(terms, values) <= bound for terms, bound in self._constraints
            ):
                feasible.append(selection)
                gains.append([evaluate_expression(terms, values) for terms in self._objectives])
        array = np.array(gains, object).reshape(-1, len(self._objectives))
        return Portfolios(
            np.array(feasible, np.int64).reshape(-1, self._decision_count),
            array.astype(np.int64) if abs(array).max(initial=0) < 2**53 else array,
            complete,
        )

    def _build_rows(self, smaller: Expression, larger: Expression) -> list[Constraint]:
        """Return the row, unless the bounds of the variables imply it."""
        row = _convert_to_row(subtract_expressions(smaller, larger))
        return [row] if self.compute_range(row.terms)[1] > row.upper_bound else []


def _convert_to_row(expression: Expression) -> Constraint:
    """Return `expression <= 0` with coprime integer coefficients."""
    linear = {index: value for index, value in expression.items() if index != CONSTANT}
    denominator = compute_denominator([linear])
    terms = scale_to_integers(linear, denominator)
    divisor = math.gcd(*terms.values()) or 1
    return Constraint(
        {index: value // divisor for index, value in terms.items()},
        -expression.get(CONSTANT, 0) * denominator // divisor,
    )
