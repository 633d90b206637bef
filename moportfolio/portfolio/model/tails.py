"""The tail mean or a quantile of an uncertain column, as a column."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Literal

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.columns import Column
from moportfolio.portfolio.model.integers import multiply_integers, narrow_integers
from moportfolio.portfolio.model.outcomes import Tail, UncertainSum, round_to_units
from moportfolio.portfolio.model.scenarios import MAX_TOTAL_WEIGHT, Sample, simplify_fraction
from moportfolio.portfolio.schema.document import Document

_DRAW_DIGITS = 6  # significant digits kept of a draw of median size
_MAX_TAIL_MAGNITUDE = 2**50


def build_tail_column(mean: Column, entry: Document) -> Column:
    """Return the mean of the tail `entry` of the outcomes whose expected values are `mean`."""
    uncertain_sum, share = mean.uncertain_sum, simplify_fraction(Fraction(entry["share"]))
    if uncertain_sum is None or share == 1:
        return mean
    weights = uncertain_sum.get_weights(Sample(0))
    tail_weight, factor = (share * int(weights.sum())).as_integer_ratio()
    if factor * int(weights.sum()) > MAX_TOTAL_WEIGHT**2 or tail_weight > 100 * MAX_TOTAL_WEIGHT:
        raise InputError(
            f"the tail share {format_cell(entry['share'])} has too many digits. Round it."
        )
    tail = Tail(entry["side"], share, weights * factor, tail_weight, uncertain_sum, None)
    return _attach_outcomes(mean, tail)


def build_quantile_column(mean: Column, side: Literal["low", "high"], share: Fraction) -> Column:
    """Return the total that outcomes with a probability of at most `share` pass on `side`."""
    assert mean.uncertain_sum is not None
    weights = mean.uncertain_sum.get_weights(Sample(0))
    rank_weight = math.floor(share * int(weights.sum())) + 1
    tail = Tail(side, share, weights, 1, mean.uncertain_sum, None, rank_weight=rank_weight)
    return _attach_outcomes(mean, tail)


def convert_quantile_to_tail(column: Column) -> Column:
    """Return the tail mean that is the nearest convex bound on a quantile column."""
    assert column.tail is not None and column.tail.rank_weight is not None
    tail = replace(column.tail, tail_weight=max(column.tail.rank_weight - 1, 1), rank_weight=None)
    arrays = column.linear_coefficients, column.quadratic_coefficients
    return Column.from_tail(tail, *arrays, column.denominator, column.offset)


def _attach_outcomes(mean: Column, tail: Tail) -> Column:
    uncertain_sum, tail_weight = tail.uncertain_sum, tail.tail_weight
    certain = np.append(
        mean.quadratic_coefficients, narrow_integers(np.array([mean.offset], object))
    )
    outcomes, exponent = None, 0
    if uncertain_sum.is_sampled:
        exponent = _select_exponent(mean, uncertain_sum, tail_weight)
        denominator = 10 ** max(-exponent, 0)
        linear, quadratic = (
            round_to_units(mean.to_floats(x), exponent) for x in (mean.linear_coefficients, certain)
        )
    else:
        outcomes, outcome_denominator = uncertain_sum.compute_units()
        links = Column.from_fraction(mean.linear_coefficients[:0], certain, mean.denominator)
        denominator = math.lcm(outcome_denominator, links.denominator)
        outcomes = multiply_integers(outcomes, denominator // outcome_denominator)
        linear = narrow_integers(
            mean.linear_coefficients.astype(object) * denominator // mean.denominator
        )
        quadratic = multiply_integers(
            links.quadratic_coefficients, denominator // links.denominator
        )
    tail = replace(tail, exact_outcomes=outcomes, exponent=exponent)
    return Column.from_tail(tail, linear, quadratic[:-1], denominator, int(quadratic[-1]))


def _select_exponent(mean: Column, uncertain_sum: UncertainSum, tail_weight: int) -> int:
    """Return the power of ten to which draws are rounded. It does not depend on the seed."""
    variables = uncertain_sum.model.variables
    magnitudes, decimals = np.zeros(len(variables)), 0
    for term in uncertain_sum.terms:
        profiles = term.profiles
        amounts = np.abs(profiles.means.astype(object) / profiles.denominator).astype(float)
        if profiles.triangles is not None:
            amounts = np.abs(profiles.triangles).max(axis=2)
            # A certain amount, such as 1234567.89, keeps its cents.
            is_integer = (np.round(profiles.triangles[:, :, 1], k) for k in range(3))
            decimals = max(
                decimals, sum((x != profiles.triangles[:, :, 1]).any() for x in is_integer)
            )
        if profiles.scenario_rows is not None and profiles.scenario_units is not None:
            extremes = np.abs(profiles.scenario_units).max(axis=2).astype(float)
            amounts[profiles.scenario_rows >= 0] = extremes / profiles.scenario_denominator
        factors, denominator = term.compute_factors(uncertain_sum.window)
        max_factor = int(np.abs(factors).max()) / denominator
        placement = term.get_placement()
        scales = 1 if placement.scales is None else np.abs(placement.scales).astype(float)
        magnitudes += max_factor * scales * amounts.sum(axis=1)[placement.row_indices]
    total = magnitudes.sum() + np.abs(mean.to_floats(mean.quadratic_coefficients)).sum()
    total += abs(mean.offset / mean.denominator)
    if not magnitudes.any():
        magnitudes = np.array([total or 1.0])
    median_exponent = math.floor(math.log10(np.median(magnitudes[magnitudes > 0])))
    min_exponent = math.ceil(math.log10((total or 1.0) * tail_weight / _MAX_TAIL_MAGNITUDE))
    return max(min(median_exponent + 1 - _DRAW_DIGITS, -int(decimals)), min_exponent)
