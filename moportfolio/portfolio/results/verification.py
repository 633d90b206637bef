"""Verifies portfolios against the instance alone, sharing no arithmetic with the solver."""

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
    iterate_exact_totals,
    sum_compact_column,
)

__all__ = ["compute_exact_totals"]

_MIN_DIRECT_SAVING = 2_000  # coefficients; the NumPy calls for one limit cost about as much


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
    # Reading a limit's own bits in every row can cost less than expanding it to all variables.
    is_direct = [
        limit.support is not None
        and len(bits) * sum(map(len, limit.support[:2]))
        < instance.variable_count - _MIN_DIRECT_SAVING
        for limit in limits
    ]
    expanded = (
        column
        for limit in compress(limits, map(not_, is_direct))
        for column in filter(None, (limit.amounts, limit.denominator))
    )
    totals = iterate_exact_totals(instance, chain(columns, expanded), bits)
    yield from islice(totals, len(columns))
    for limit, is_summed_directly in zip(limits, is_direct, strict=True):
        if is_summed_directly and limit.support:
            yield sum_compact_column(limit.compact_amounts, limit.support, instance.link_ends, bits)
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
