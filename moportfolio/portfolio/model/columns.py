"""A column or metric as exact integer coefficients of the variables and links."""

import math
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from moportfolio.portfolio.model.integers import (
    MAX_INT64_MAGNITUDE,
    compute_gcd,
    count_decimals,
    divide_integers,
    multiply_integers,
    sum_magnitudes,
)
from moportfolio.portfolio.model.outcomes import Tail, UncertainSum

# A total that is no finite decimal is displayed with enough digits to identify a float.
_REPEATING_DECIMAL_CONTEXT = Context(prec=17)


@dataclass(frozen=True, eq=False)
class Column:
    """A portfolio's total is `(offset + own @ variables + joint @ links) / denominator`.

    Both arrays are int64 when no total can overflow, and hold Python integers otherwise.
    With a `tail`, its weighted sum replaces `linear @ variables`, and `linear` is near the means.
    """

    linear_coefficients: np.ndarray  # (variable_count,)
    quadratic_coefficients: (
        np.ndarray
    )  # for each row of `Instance.link_ends`; repeated links are added up
    decimals: int
    divisor: int = 1  # above 1 for discounted amounts, means and tails
    offset: int = 0
    uncertain_sum: UncertainSum | None = None  # the outcomes whose means are `linear`
    tail: Tail | None = None

    @classmethod
    def from_fraction(cls, linear: np.ndarray, quadratic: np.ndarray, denominator: int) -> Column:
        """Return the column with these numerators, in the fewest decimals that are exact."""
        if denominator > 1:
            common = math.gcd(compute_gcd(linear, quadratic), denominator)
            linear, quadratic = divide_integers(linear, common), divide_integers(quadratic, common)
            denominator //= common
        decimals = count_decimals(denominator)
        if decimals is None:
            return cls(*_select_dtype(linear, quadratic), 0, denominator)
        factor = 10**decimals // denominator
        return cls(
            *_select_dtype(multiply_integers(linear, factor), multiply_integers(quadratic, factor)),
            decimals,
        )

    @classmethod
    def from_tail(
        cls, tail: Tail, linear: np.ndarray, quadratic: np.ndarray, denominator: int
    ) -> Column:
        """Return the column of `tail`; the numerators are in the units of its outcomes."""
        linear, quadratic = (
            multiply_integers(array, tail.tail_weight) for array in (linear, quadratic)
        )
        divisor = denominator * tail.tail_weight
        return cls(*_select_dtype(linear, quadratic), 0, divisor, 0, tail.uncertain_sum, tail)

    @property
    def denominator(self) -> int:
        """The number of integer units in one of the user's units."""
        return int(10**self.decimals * self.divisor)

    @property
    def is_linear(self) -> bool:
        """Whether a total is a sum over variables and links, without a convex term."""
        return self.tail is None

    def list_variables(self, link_ends: np.ndarray, seed: int) -> np.ndarray:
        """Return the variables on which a total depends."""
        amounts = self.tail.get_outcomes(seed) if self.tail else self.linear_coefficients[:, None]
        is_used = (amounts != 0).any(axis=1)
        is_used[link_ends[self.quadratic_coefficients != 0]] = True
        return np.flatnonzero(is_used)

    def select_coefficients(
        self, variables: np.ndarray | slice, links: np.ndarray | slice
    ) -> Column:
        """Return the column with the coefficients at these positions only."""
        arrays = _select_dtype(
            self.linear_coefficients[variables], self.quadratic_coefficients[links]
        )
        return Column(*arrays, self.decimals, self.divisor, self.offset)

    @property
    def is_uncertain(self) -> bool:
        """Whether a total differs between scenarios."""
        return self.uncertain_sum is not None

    def to_decimal(self, units: int) -> Decimal:
        """Return a total in the user's units: exact, or to 17 digits if its decimals repeat."""
        if self.divisor == 1:
            return to_decimal(int(units), self.decimals)
        return convert_fraction(Fraction(int(units), self.denominator))

    def to_floats(self, units: np.ndarray) -> np.ndarray:
        """Return totals in the user's units, correctly rounded."""
        denominator = self.denominator
        return (units.astype(object) / denominator if denominator > 1 else units).astype(float)

    def apply_mask(self, mask: np.ndarray, link_ends: np.ndarray) -> Column:
        """Zero the variables outside `mask`, and links with an end outside it. Not for tails."""
        linear, quadratic = (
            self.linear_coefficients * mask,
            self.quadratic_coefficients * mask[link_ends].all(axis=1),
        )
        if linear.dtype == object:
            linear, quadratic = _select_dtype(linear, quadratic)
        uncertain_sum = self.uncertain_sum and replace(self.uncertain_sum, multipliers=mask)
        return replace(
            self,
            linear_coefficients=linear,
            quadratic_coefficients=quadratic,
            uncertain_sum=uncertain_sum,
        )

    def negate_totals(self) -> Column:
        """Return the column whose totals are the negatives of this one's."""
        tail = self.tail and self.tail.negate_outcomes()
        return Column(
            -self.linear_coefficients,
            -self.quadratic_coefficients,
            self.decimals,
            self.divisor,
            -self.offset,
            tail=tail,
        )


class Support(NamedTuple):
    """The variables and links that the coefficients of a *compact* column belong to."""

    variable_indices: np.ndarray
    link_indices: np.ndarray
    variable_count: int
    link_count: int

    @classmethod
    def from_counts(cls, variable_count: int, link_count: int) -> Self:
        return cls(np.arange(variable_count), np.arange(link_count), variable_count, link_count)

    def expand_array(self, coefficients: np.ndarray) -> np.ndarray:
        """Return compact coefficients, variables first, as those of all variables and links."""
        if len(coefficients) == (size := self.variable_count + self.link_count):
            return coefficients
        expanded = np.zeros(size, coefficients.dtype)
        expanded[np.append(self.variable_indices, self.variable_count + self.link_indices)] = (
            coefficients
        )
        return expanded

    def expand_column(self, column: Column) -> Column:
        compact = np.concatenate([column.linear_coefficients, column.quadratic_coefficients])
        linear, quadratic = np.split(self.expand_array(compact), [self.variable_count])
        return replace(column, linear_coefficients=linear, quadratic_coefficients=quadratic)


def combine_columns(terms: list[tuple[Fraction, Column]]) -> Column:
    """Return the sum of `coefficient * column` over `terms`, which have no tail."""
    factors = [coefficient / column.denominator for coefficient, column in terms]
    denominator = math.lcm(*(factor.denominator for factor in factors))
    linear, quadratic = (
        np.zeros(len(array), np.int64)
        for array in (terms[0][1].linear_coefficients, terms[0][1].quadratic_coefficients)
    )
    for factor, (_, column) in zip(factors, terms, strict=True):
        multiplier = int(factor * denominator)
        linear, quadratic = _select_dtype(
            linear + multiply_integers(column.linear_coefficients, multiplier),
            quadratic + multiply_integers(column.quadratic_coefficients, multiplier),
        )
    offset = sum(factor * column.offset for factor, (_, column) in zip(factors, terms, strict=True))
    if not offset:
        return Column.from_fraction(linear, quadratic, denominator)
    # As one more coefficient, the offset is reduced and scaled with the others.
    extended = np.append(linear.astype(object), int(offset * denominator))
    combined = Column.from_fraction(extended, quadratic, denominator)
    return replace(
        combined,
        linear_coefficients=combined.linear_coefficients[:-1],
        offset=int(combined.linear_coefficients[-1]),
    )


def to_decimal(units: int, decimals: int) -> Decimal:
    """Return `units * 10**-decimals` exactly, with no trailing zeros."""
    while decimals and units % 10 == 0:
        units //= 10
        decimals -= 1
    return Decimal(f"{units}e-{decimals}")


def convert_fraction(value: Fraction) -> Decimal:
    """Return `value` exactly, or to 17 significant digits if its decimals repeat."""
    decimals = count_decimals(value.denominator)
    if decimals is None:
        return _REPEATING_DECIMAL_CONTEXT.divide(value.numerator, value.denominator)
    return to_decimal(int(value * 10**decimals), decimals)


def _select_dtype(linear: np.ndarray, quadratic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dtype = (
        np.int64
        if sum_magnitudes(linear) + sum_magnitudes(quadratic) < MAX_INT64_MAGNITUDE
        else object
    )
    return linear.astype(dtype, copy=False), quadratic.astype(dtype, copy=False)
