"""The outcome distributions of portfolios, on draws that the solve has not seen."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.errors import InputError, quote_text
from moportfolio.portfolio.model.instance import Column, Instance, Limit
from moportfolio.portfolio.model.scenarios import Sample
from moportfolio.portfolio.results.totals import compute_exact_totals, sum_selected_rows

PERCENTILES = {"p10": 10, "p50": 50, "p90": 90}
DEFAULT_DOWNSIDE_SHARE = 0.1
_MAX_BATCH_CELLS = 2**21
_RELATIVE_TOLERANCE = 1e-13  # an outcome that equals a bound does not violate it


class Distributions(NamedTuple):
    """Float arrays with one entry for each portfolio."""

    statistics: dict[str, dict[str, np.ndarray]]  # by column, then by "mean", "p10", "p50", "p90"
    violation_probabilities: dict[str, np.ndarray]  # by limit label


def list_uncertain_columns(instance: Instance) -> list[str]:
    """Return the objectives and limited columns whose totals differ between scenarios."""
    return [name for name, column in instance.columns.items() if column.is_uncertain]


def compute_distributions(instance: Instance, bits: np.ndarray) -> Distributions:
    """Return the statistics and violation probabilities of each row of `bits`."""
    statistics = {}
    # A column and its tails have the same outcomes.
    summaries: dict[_Simulation, np.ndarray] = {}
    for name in list_uncertain_columns(instance) if len(bits) else ():
        if (simulation := _get_simulation(instance, name)) not in summaries:
            batches = map(simulation.summarize_totals, simulation.iterate_totals(instance, bits))
            summaries[simulation] = np.hstack(list(batches))
        statistics[name] = dict(zip(("mean", *PERCENTILES), summaries[simulation], strict=True))
    probabilities = {}
    uncertain_limits = [
        limit for limit in instance.limits if limit.compact_amounts.is_uncertain and len(bits)
    ]
    for _, entry in groupby(uncertain_limits, lambda limit: limit.location or limit):
        limits, any_violation = list(entry), None
        for limit in limits:
            numerator = _get_cache(instance, limit.amounts).get(get_outcome_key(limit.amounts))
            numerator = numerator or _Simulation(instance, limit.amounts)
            violations, weights = (
                _find_violations(instance, limit, numerator, bits),
                numerator.weights,
            )
            probabilities[limit.label] = _compute_probabilities(violations, weights)
            any_violation = violations if any_violation is None else any_violation | violations
        if any_violation is not None and limits[0].entry_label not in ("", limits[0].label):
            probabilities[limits[0].entry_label] = _compute_probabilities(any_violation, weights)
    return Distributions(statistics, probabilities)


def simulate_outcomes(
    instance: Instance, name: str, bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the totals (len(bits), draw_count) of column `name`, and each draw's probability.

    For a tail metric these are the totals of the sum that the tail is taken of.
    """
    simulation = _get_simulation(instance, name)
    empty = np.empty((0, len(simulation.weights)))
    totals = np.vstack([empty, *simulation.iterate_totals(instance, np.atleast_2d(bits))])
    return totals, simulation.weights / simulation.weights.sum()


def compute_downside_contributions(
    instance: Instance, name: str, bits: np.ndarray
) -> list[dict[str, float]]:
    """Split the distance from each row's mean to its adverse tail among its projects.

    The tail is that of the metric `name`. For another column it is the lowest 10% if the column is
    maximised or has only minima, else the highest 10%. Each result is id to amount, largest first.
    """
    simulation = _get_simulation(instance, name)
    tail = instance.get_column(name).tail
    if tail:
        is_low, share = tail.side == "low", float(tail.share)
    else:
        has_max = any(x.column == name and x.max is not None for x in instance.limits)
        is_low = instance.objectives.get(name, "min" if has_max else "max") == "max"
        share = DEFAULT_DOWNSIDE_SHARE
    probabilities, contributions = simulation.weights / simulation.weights.sum(), []
    for row in bits:
        selected = np.flatnonzero(unpack_bits(row, instance.variable_count))
        gains = simulation.units[selected] * (simulation.step if is_low else -simulation.step)
        order = gains.sum(axis=0).argsort(kind="stable")
        earlier = probabilities[order].cumsum() - probabilities[order]
        tail_probabilities = np.clip(share - earlier, 0, probabilities[order]) / share
        shortfalls = gains @ probabilities - gains[:, order] @ tail_probabilities
        shortfalls[(gains == gains[:, :1]).all(axis=1)] = 0
        projects, owners = np.unique(
            instance.variables.project_indices[selected], return_inverse=True
        )
        shortfalls = np.bincount(owners, shortfalls)
        ranking = np.argsort(-shortfalls, kind="stable")
        contributions.append({instance.ids[projects[i]]: float(shortfalls[i]) for i in ranking})
    return contributions


class _Simulation:
    """A column's fresh outcomes in fixed point, which the integer summation kernel accepts."""

    def __init__(self, instance: Instance, column: Column) -> None:
        assert column.uncertain_sum is not None
        sample = Sample(instance.seed, is_fresh=True)
        outcomes = column.uncertain_sum.compute_floats(sample)
        self.weights = column.uncertain_sum.get_weights(sample)
        self.step = 2.0 ** (int(np.frexp(np.abs(outcomes).max(axis=1).sum())[1]) - 61)
        self.units = np.rint(outcomes / self.step).astype(np.int64)
        certain = column.linear_coefficients * 0, column.quadratic_coefficients
        self._links = Column(*certain, column.decimals, column.divisor, column.offset)

    def iterate_totals(self, instance: Instance, bits: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the float totals (row_count, draw_count) of consecutive rows of `bits`."""
        batch_size = max(1, _MAX_BATCH_CELLS // len(self.weights))
        for first in range(0, len(bits), batch_size):
            batch = bits[first : first + batch_size]
            totals = sum_selected_rows(self.units, batch) * self.step
            if self._links.quadratic_coefficients.any() or self._links.offset:
                totals += _compute_float_totals(instance, self._links, batch)
            yield totals

    def summarize_totals(self, totals: np.ndarray) -> np.ndarray:
        """Return (4, row_count): the mean, then the least outcome that reaches each percentile."""
        weights, percentiles = self.weights, list(PERCENTILES.values())
        if (weights == weights[0]).all():
            ordered, cumulative = np.sort(totals, axis=1), weights.cumsum()[None]
        else:
            order = totals.argsort(axis=1)
            ordered, cumulative = np.take_along_axis(totals, order, 1), weights[order].cumsum(1)
        ranks = [
            (100 * cumulative < percentile * weights.sum()).sum(axis=1)
            for percentile in percentiles
        ]
        rows = np.arange(len(totals))
        return np.stack([totals @ weights / weights.sum(), *(ordered[rows, x] for x in ranks)])


def get_outcome_key(column: Column) -> object:
    """Return a key that is equal for columns with the same outcomes."""
    source = column.uncertain_sum
    return (source.terms, source.window) if source and source.multipliers is None else column


def _get_cache(instance: Instance, column: Column) -> dict[object, _Simulation]:
    """A front, its shortlist, its risk profiles and its what-ifs all read the same draws."""
    assert column.uncertain_sum is not None
    return column.uncertain_sum.model.get_simulation_cache(instance.seed)


def _get_simulation(instance: Instance, name: str) -> _Simulation:
    column = instance.get_mean_column(name)
    if not column.is_uncertain:
        raise InputError(f"{quote_text(name)} has no scenarios or estimates, so no distribution.")
    simulations = _get_cache(instance, column)
    if (key := get_outcome_key(column)) not in simulations:
        simulations[key] = _Simulation(instance, column)
    return simulations[key]


def _compute_float_totals(instance: Instance, column: Column, bits: np.ndarray) -> np.ndarray:
    return column.to_floats(compute_exact_totals(instance, [column], bits)[0])[:, None]


def _find_violations(
    instance: Instance, limit: Limit, numerator: _Simulation, bits: np.ndarray
) -> np.ndarray:
    """Return packed flags (len(bits), draw_count / 8): whether a draw violates `limit`."""
    denominator = limit.denominator
    divisors: Iterator[np.ndarray] | None = None
    fixed_divisors = np.ones((len(bits), 1))
    if denominator is not None and denominator.is_uncertain:
        divisors = _Simulation(instance, denominator).iterate_totals(instance, bits)
    elif denominator is not None:
        fixed_divisors = _compute_float_totals(instance, denominator, bits)
    batches, first = [], 0
    for totals in numerator.iterate_totals(instance, bits):
        divisor = next(divisors) if divisors else fixed_divisors[first : first + len(totals)]
        is_violated = np.zeros(totals.shape, bool)
        for sign, bound in ((1, limit.max), (-1, limit.min)):
            if bound is not None:
                threshold = float(bound) * divisor
                tolerance = _RELATIVE_TOLERANCE * np.abs(threshold) + 2**10 * numerator.step
                is_violated |= sign * (totals - threshold) > tolerance
        batches.append(np.packbits(is_violated, axis=1))
        first += len(totals)
    return np.vstack(batches)


def _compute_probabilities(violations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if (weights == weights[0]).all():
        return np.asarray(np.bitwise_count(violations).sum(axis=1) / len(weights))
    sums = [np.unpackbits(row, count=len(weights)) @ weights for row in violations]
    return np.asarray(np.array(sums) / weights.sum())
