"""A column or metric as exact integer coefficients of the variables and links."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.funds import FundNetwork
from moportfolio.portfolio.model.integers import (
    MAX_INT64_MAGNITUDE,
    compute_gcd,
    convert_fraction,
    count_decimals,
    divide_integers,
    multiply_integers,
    narrow_integers,
    sum_magnitudes,
    to_decimal,
)
from moportfolio.portfolio.model.outcomes import Tail, UncertainSum

__all__ = ["convert_fraction", "to_decimal"]


# A total that is not a sum over variables. That of a `FundNetwork` is the unfunded cost.
type Part = Cells | FundNetwork | Tail


@dataclass(frozen=True, eq=False)
class Column:
    """A portfolio's total is `(offset + linear @ variables + quadratic @ links) / denominator`.

    Both arrays are int64 when no total can overflow, and hold Python integers otherwise.
    With a `tail`, its weighted sum replaces `linear @ variables`, and `linear` is near the means.
    Each of `parts` adds its own integer total, times its multiplier, to the numerator.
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
    parts: tuple[tuple[int, Part], ...] = ()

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
        cls, tail: Tail, linear: np.ndarray, quadratic: np.ndarray, denominator: int, offset: int
    ) -> Column:
        """Return the column of `tail`; the numerators are in the units of its outcomes."""
        weight = tail.tail_weight
        arrays = _select_dtype(*(multiply_integers(x, weight) for x in (linear, quadratic)))
        return cls(*arrays, 0, denominator * weight, offset * weight, tail.uncertain_sum, tail)

    @classmethod
    def from_part(cls, part: Cells | FundNetwork, variable_count: int, link_count: int) -> Column:
        zeros = np.zeros(variable_count, np.int64), np.zeros(link_count, np.int64)
        unscaled = cls(*zeros, 0, part.denominator, parts=((1, part),))
        return combine_columns([(Fraction(1), unscaled)])

    @property
    def denominator(self) -> int:
        """The number of integer units in one of the user's units."""
        return int(10**self.decimals * self.divisor)

    @property
    def is_linear(self) -> bool:
        """Whether a total is a sum over variables and links, without a convex term."""
        return self.tail is None and not self.parts

    @property
    def is_sampled(self) -> bool:
        """Whether a total, or its distribution, depends on drawn scenarios."""
        tails = (part for _, part in self.parts if isinstance(part, Tail))
        sums = (self.uncertain_sum, *(tail.uncertain_sum for tail in tails))
        return any(total is not None and total.is_sampled for total in sums)

    def convert_tail_to_part(self) -> Column:
        """Return the column with the same totals and no `tail`."""
        if self.tail is None:
            return self
        zeros = np.zeros_like(self.linear_coefficients)
        return replace(self, linear_coefficients=zeros, tail=None, parts=((1, self.tail),))

    def list_variables(self, link_ends: np.ndarray, seed: int) -> np.ndarray:
        """Return the variables on which a total may depend."""
        column = self.convert_tail_to_part()
        is_used = column.linear_coefficients != 0
        is_used[link_ends[self.quadratic_coefficients != 0]] = True
        for _, part in column.parts:
            is_used |= part.get_outcomes(seed).any(axis=1) if isinstance(part, Tail) else True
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
            parts=tuple((-multiplier, part) for multiplier, part in self.parts),
        )


class Support(NamedTuple):
    """The variables and links that the coefficients of a *compact* column belong to.

    Both arrays of indices are ascending.
    """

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
    """Return the sum of `coefficient * column` over `terms`. Tails become `parts`."""
    terms = [(coefficient, column.convert_tail_to_part()) for coefficient, column in terms]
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
    parts = [
        (int(factor * denominator) * multiplier, part)
        for factor, (_, column) in zip(factors, terms, strict=True)
        for multiplier, part in column.parts
        if factor
    ]
    if not (offset or parts):
        return Column.from_fraction(linear, quadratic, denominator)
    # As further coefficients, the offset and the multipliers are reduced and scaled with the rest.
    scalars = np.array(
        [int(offset * denominator), *(multiplier for multiplier, _ in parts)], object
    )
    extended = np.append(linear, narrow_integers(scalars))
    combined = Column.from_fraction(extended, quadratic, denominator)
    new_offset, *multipliers = combined.linear_coefficients[len(linear) :].tolist()
    return replace(
        combined,
        linear_coefficients=combined.linear_coefficients[: len(linear)],
        offset=new_offset,
        parts=tuple(zip(multipliers, (part for _, part in parts), strict=True)),
    )


def _select_dtype(linear: np.ndarray, quadratic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dtype = (
        np.int64
        if sum_magnitudes(linear) + sum_magnitudes(quadratic) < MAX_INT64_MAGNITUDE
        else object
    )
    return linear.astype(dtype, copy=False), quadratic.astype(dtype, copy=False)
