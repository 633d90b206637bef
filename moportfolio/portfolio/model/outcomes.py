"""Sums of profiles over periods, as means and in each scenario, and tails of those outcomes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from moportfolio.portfolio.model.integers import (
    compute_gcd,
    compute_max_magnitude,
    divide_integers,
    multiply_integers,
    narrow_integers,
    widen_integers,
)
from moportfolio.portfolio.model.matching import Mask
from moportfolio.portfolio.model.profiles import Placement, Profiles
from moportfolio.portfolio.model.scenarios import Sample, ScenarioModel

_CACHED_CELL_COUNT = 2**16  # the temporary arrays of such a batch stay in the CPU cache


class Term(NamedTuple):
    """An amount t periods after the first counts `coefficient * discount_factor**t` times."""

    profiles: Profiles
    coefficient: Fraction
    discount_factor: Fraction
    mask: Mask | None = None

    def get_placement(self) -> Placement:
        """Return the placement of `profiles`, with a scale of 0 outside `mask`."""
        placement = self.profiles.placement
        if self.mask is None:
            return placement
        scales = 1 if placement.scales is None else placement.scales
        return placement._replace(scales=scales * self.mask.variables.astype(np.int64))

    def compute_max_scale(self) -> int:
        scales = self.profiles.placement.scales
        return 1 if scales is None else max(compute_max_magnitude(scales), 1)

    def compute_factors(self, window: range | None) -> tuple[np.ndarray, int]:
        """Return each period's factor, 0 outside `window`, as numerators and their denominator.

        The denominator includes that of the placement's scales.
        """
        placement = self.profiles.placement
        period_count = int(placement.start_indices.max()) + self.profiles.means.shape[1]
        factors, denominator = self.compute_period_factors(period_count, window)
        return factors, denominator * placement.scale_denominator

    def compute_period_factors(
        self, period_count: int, window: range | None
    ) -> tuple[np.ndarray, int]:
        """Like `compute_factors`, for the first `period_count` periods and without scales."""
        growth, decay = self.discount_factor.as_integer_ratio()
        numerators = [
            self.coefficient.numerator * growth**index * decay ** (period_count - 1 - index)
            if window is None or index in window
            else 0
            for index in range(period_count)
        ]
        denominator = self.coefficient.denominator * decay ** (period_count - 1)
        return narrow_integers(np.array(numerators, object)), denominator


def add_period_amounts(
    sums: np.ndarray,
    placement: Placement,
    factors: np.ndarray,
    get_amounts: Callable[[np.ndarray, int], np.ndarray],
    mask: np.ndarray | None = None,
) -> None:
    """Add each period's amount times its entry of `factors` to `sums` (variable_count, width).

    `get_amounts(row_indices, offset)` returns entry `offset` of these rows of the profiles.
    """
    is_counted, batch_size = factors != 0, max(1, _CACHED_CELL_COUNT // sums.shape[1])
    if (scales := placement.scales) is not None:
        mask = scales != 0 if mask is None else mask & (scales != 0)
        scales = scales.astype(sums.dtype)
    for offset in range(len(factors) - int(placement.start_indices.max())):
        period_indices = placement.start_indices + offset
        is_active = is_counted[period_indices]
        rows = np.flatnonzero(is_active if mask is None else is_active & mask)
        for first in range(0, len(rows), batch_size):
            batch = rows[first : first + batch_size]
            multipliers = factors[period_indices[batch], None]
            if scales is not None:
                multipliers = multipliers * scales[batch, None]
            sums[batch] += multipliers * get_amounts(placement.row_indices[batch], offset)


@dataclass(frozen=True, eq=False)
class UncertainSum:
    """The amount that each variable adds to a total in each scenario. Links are certain."""

    model: ScenarioModel
    terms: tuple[Term, ...]
    window: range | None  # the period indices that count; None for all
    multipliers: np.ndarray | None = None  # (variable_count,) a mask, or float weights

    @property
    def is_sampled(self) -> bool:
        """Whether the scenarios are drawn, rather than all listed."""
        return any(term.profiles.triangles is not None for term in self.terms)

    def get_weights(self, sample: Sample) -> np.ndarray:
        """Return integers in proportion to the probabilities of the scenarios."""
        if self.is_sampled:
            return np.ones(self.model.get_draw_count(sample), np.int64)
        return self.model.weights

    def compute_floats(self, sample: Sample) -> np.ndarray:
        """Return the outcomes (variable_count, scenario_count) in the user's units."""
        if not self.is_sampled:
            units, denominator = self.compute_units()
            is_large = units.dtype == object or denominator >= 2**63
            sums = ((units.astype(object) if is_large else units) / denominator).astype(float)
        else:
            model = self.model
            sums = np.zeros((len(model.variables), model.get_draw_count(sample)))
            for term in self.terms:
                factors, denominator = term.compute_factors(self.window)
                add_period_amounts(
                    sums,
                    term.get_placement(),
                    (factors.astype(object) / denominator).astype(float),
                    lambda rows, offset, profiles=term.profiles: model.draw_amounts(  # type: ignore[misc]
                        profiles, rows, offset, sample
                    ),
                    self._get_mask(),
                )
        if self.multipliers is not None and self.multipliers.dtype == float:
            sums *= self.multipliers[:, None]
        return sums

    def compute_units(self) -> tuple[np.ndarray, int]:
        """Return the exact outcomes of explicit scenarios, as numerators and their denominator."""
        variables = self.model.variables
        scaled_terms = []
        for term in self.terms:
            factors, denominator = term.compute_factors(self.window)
            profiles = term.profiles
            amounts = _ScenarioAmounts(profiles, len(self.model.weights))
            scaled_terms.append((term, amounts, factors, denominator * amounts.denominator))
        common = math.lcm(*(denominator for *_, denominator in scaled_terms))
        sums = np.zeros((len(variables), len(self.model.weights)), np.int64)
        max_sum = 0
        for term, amounts, factors, denominator in scaled_terms:
            factors = multiply_integers(factors, common // denominator)
            max_factor = compute_max_magnitude(factors) * term.compute_max_scale()
            max_sum += (
                max(amounts.max_magnitude, 1) * (max_factor * len(factors) or 1)
                + term.compute_max_scale()
            )
            if max_sum >= 2**62 or object in (factors.dtype, amounts.dtype):
                sums, factors = sums.astype(object), factors.astype(object)
            add_period_amounts(
                sums, term.get_placement(), factors, amounts.get_amounts, self._get_mask()
            )
        divisor = math.gcd(compute_gcd(sums), common)
        return narrow_integers(divide_integers(sums, divisor)), common // divisor

    def _get_mask(self) -> np.ndarray | None:
        return None if self.multipliers is None else self.multipliers != 0


class _ScenarioAmounts:
    """The certain and the per-scenario amounts of a column, over one denominator."""

    def __init__(self, profiles: Profiles, scenario_count: int) -> None:
        self.denominator = math.lcm(profiles.denominator, profiles.scenario_denominator)
        self._rows, self._scenario_count = profiles.scenario_rows, scenario_count
        self._certain = multiply_integers(profiles.means, self.denominator // profiles.denominator)
        self._uncertain = self._certain[:0]
        if profiles.scenario_units is not None:
            factor = self.denominator // profiles.scenario_denominator
            self._uncertain = multiply_integers(profiles.scenario_units, factor)
        self.dtype = np.result_type(self._certain, self._uncertain)
        self.max_magnitude = max(map(compute_max_magnitude, (self._certain, self._uncertain)))

    def get_amounts(self, row_indices: np.ndarray, offset: int) -> np.ndarray:
        amounts = self._certain[row_indices, offset, None]
        if self._rows is not None:
            amounts = amounts.astype(self.dtype).repeat(self._scenario_count, axis=1)
            rows = self._rows[row_indices]
            amounts[rows >= 0] = self._uncertain[rows[rows >= 0], offset]
        return amounts


@dataclass(frozen=True, eq=False)
class Tail:
    """The weighted sum of a portfolio's most extreme outcomes, up to a weight of `tail_weight`.

    With a `rank_weight` it is a quantile instead: the outcome at which the weights, counted from
    `side`, reach that sum. Its `tail_weight` is 1.
    """

    side: Literal["low", "high"]
    share: Fraction
    weights: np.ndarray  # int64 (scenario_count,)
    tail_weight: int  # share * weights.sum()
    uncertain_sum: UncertainSum
    exact_outcomes: np.ndarray | None  # of explicit scenarios
    exponent: int = 0  # draws are rounded to multiples of 10**exponent
    sign: int = 1
    rank_weight: int | None = None
    _drawn_outcomes: dict[int, np.ndarray] = field(default_factory=dict)

    def get_outcomes(self, seed: int) -> np.ndarray:
        """Return the integer outcomes (variable_count, scenario_count) for the solve's `seed`."""
        outcomes = self.exact_outcomes
        if outcomes is None and (outcomes := self._drawn_outcomes.get(seed)) is None:
            outcomes = round_to_units(
                self.uncertain_sum.compute_floats(Sample(seed)), self.exponent
            )
            self._drawn_outcomes.clear()
            self._drawn_outcomes[seed] = outcomes
        return outcomes if self.sign > 0 else -outcomes

    def negate_outcomes(self) -> Tail:
        """Return the opposite tail of the negated outcomes, whose total is the negative."""
        return replace(self, side="low" if self.side == "high" else "high", sign=-self.sign)


def round_to_units(values: np.ndarray, exponent: int) -> np.ndarray:
    """Round to multiples of `10**exponent`; return numerators over `10**max(-exponent, 0)`."""
    multiples = np.rint(values * 10.0**-exponent).astype(np.int64)
    factor = 10 ** max(exponent, 0)
    return widen_integers(multiples, factor) * factor
