"""Verifies portfolios against the instance alone, sharing no arithmetic with the solver."""

import math
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import chain, compress, islice
from operator import not_

import numpy as np

from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Column, Instance, Limit, Rule
from moportfolio.portfolio.model.integers import multiply_integers
from moportfolio.portfolio.results.rule_checks import find_violated_rules
from moportfolio.portfolio.results.totals import (
    compute_exact_totals,
    iterate_compact_totals,
    iterate_exact_totals,
)

__all__ = ["compute_exact_totals"]

_MIN_SPARSE_CELL_COUNT = 2**18  # limits x variables; below, the dense kernel is as quick
_MAX_SPARSE_DENSITY = 1 / 16


def verify_solutions(instance: Instance, bits: np.ndarray) -> dict[str, np.ndarray]:
    """Return the totals of `instance.columns`; raise if a row of `bits` is infeasible."""
    totals = _iterate_totals(instance, instance.columns.values(), instance.limits, bits)
    named_totals = dict(zip(instance.columns, totals, strict=False))
    for condition in _find_violated_limits(instance.limits, totals) + find_violated_rules(
        instance, bits
    ):
        raise RuntimeError(f"Verification failed: a portfolio breaks {condition.label}.")
    return named_totals


def find_violated_constraints(instance: Instance, bits: np.ndarray) -> list[str]:
    """Return the labels of the limits and rules that any row of `bits` violates."""
    return [condition.label for condition in find_violated_conditions(instance, bits)]


def find_violated_conditions(instance: Instance, bits: np.ndarray) -> list[Limit | Rule]:
    """Return the limits and rules that any row of `bits` violates."""
    totals = _iterate_totals(instance, (), instance.limits, bits)
    return _find_violated_limits(instance.limits, totals) + find_violated_rules(instance, bits)


def find_violating_rows(instance: Instance, limit: Limit, bits: np.ndarray) -> np.ndarray:
    """Return whether each row of `bits` violates a limit that has no denominator."""
    (units,) = compute_exact_totals(instance, [limit.amounts], bits)
    scale = limit.compact_amounts.denominator
    highest = math.inf if limit.max is None else math.floor(Fraction(limit.max) * scale)
    lowest = -math.inf if limit.min is None else math.ceil(Fraction(limit.min) * scale)
    return np.array([not lowest <= total <= highest for total in units.tolist()], bool)


def _find_violated_limits(
    limits: tuple[Limit, ...], totals: Iterator[np.ndarray]
) -> list[Limit | Rule]:
    return [limit for limit in limits if _is_limit_violated(limit, totals)]


def _is_limit_violated(limit: Limit, totals: Iterator[np.ndarray]) -> bool:
    """Consume the limit's arrays from `totals`, and return whether any row violates it."""
    if limit.denominator is None:
        units = next(totals)
        if not len(units):
            return False
        # A Decimal compares exactly with a Fraction.
        scale = limit.compact_amounts.denominator
        return (limit.max is not None and limit.max < Fraction(int(units.max()), scale)) or (
            limit.min is not None and limit.min > Fraction(int(units.min()), scale)
        )
    ((_, numerators, denominators),) = _iterate_limit_values((limit,), totals)
    for sign, bound in ((1, limit.max), (-1, limit.min)):
        if bound is not None:
            bound_numerator, bound_denominator = bound.as_integer_ratio()
            left = multiply_integers(numerators, sign * bound_denominator)
            if (left > multiply_integers(denominators, sign * bound_numerator)).any():
                return True
    return False


def compute_limit_values(instance: Instance, bits: np.ndarray) -> list[list[Decimal | None]]:
    """Return each limit's total, share or average for each row of `bits`; None for 0 / 0."""
    return [
        [None if value is None else convert_fraction(value) for value in values]
        for values in compute_limit_fractions(instance, instance.limits, bits)
    ]


def compute_limit_fractions(
    instance: Instance, limits: tuple[Limit, ...], bits: np.ndarray
) -> list[list[Fraction | None]]:
    """Like `compute_limit_values`, exactly and for the given `limits`."""
    totals = _iterate_totals(instance, (), limits, bits)
    return [
        [
            Fraction(numerator, denominator) if denominator else None
            for numerator, denominator in zip(
                numerators.tolist(), denominators.tolist(), strict=True
            )
        ]
        for _, numerators, denominators in _iterate_limit_values(limits, totals)
    ]


def _iterate_totals(
    instance: Instance, columns: Collection[Column], limits: Sequence[Limit], bits: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the totals of `columns`, and then of each limit's amounts and any denominator."""
    # The dense kernel needs the expanded limit, but reads only the bits in which rows differ.
    is_large = len(limits) * instance.variable_count >= _MIN_SPARSE_CELL_COUNT
    max_length = instance.variable_count * max(_MAX_SPARSE_DENSITY, 1 / (len(bits) + 1)) * is_large
    is_direct = [
        limit.support is not None and sum(map(len, limit.support[:2])) < max_length
        for limit in limits
    ]
    expanded = (
        column
        for limit in compress(limits, map(not_, is_direct))
        for column in filter(None, (limit.amounts, limit.denominator))
    )
    totals = iterate_exact_totals(instance, chain(columns, expanded), bits)
    yield from islice(totals, len(columns))
    rows = ((x.compact_amounts, x.support) for x in compress(limits, is_direct) if x.support)
    direct_totals = iterate_compact_totals(rows, instance.link_ends, bits)
    for limit, is_summed_directly in zip(limits, is_direct, strict=True):
        if is_summed_directly:
            yield next(direct_totals)
        else:
            yield from islice(totals, 1 if limit.denominator is None else 2)


def _iterate_limit_values(
    limits: tuple[Limit, ...], totals: Iterator[np.ndarray]
) -> Iterator[tuple[Limit, np.ndarray, np.ndarray]]:
    """Yield each limit with the numerators and denominators of its value in the user's units."""
    for limit in limits:
        numerators = next(totals)
        denominators = np.ones(len(numerators), np.int64)
        if limit.denominator is not None:
            numerators = multiply_integers(numerators, limit.denominator.denominator)
            denominators = next(totals)
        yield limit, numerators, multiply_integers(denominators, limit.compact_amounts.denominator)
