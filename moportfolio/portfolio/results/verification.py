"""Verifies portfolios against the instance alone, sharing no arithmetic with the solver."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import chain

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Column, Instance, Limit, Rule
from moportfolio.portfolio.model.integers import multiply_integers
from moportfolio.portfolio.results.rule_checks import find_violated_rules
from moportfolio.portfolio.results.totals import (
    compute_exact_totals,
    iterate_exact_totals,
    sum_lowest_outcomes,
    sum_selected_rows,
)
lazy from moportfolio.portfolio.formulation.problem import Formulation

__all__ = ["compute_exact_totals"]


def verify_solutions(instance: Instance, bits: np.ndarray) -> dict[str, np.ndarray]:
    """Return the totals of `instance.columns`; raise if a row of `bits` is infeasible."""
    columns = chain(instance.columns.values(), _iterate_limit_columns(instance.limits))
    totals = iterate_exact_totals(instance, columns, bits)
    named_totals = dict(zip(instance.columns, totals, strict=False))
    for condition in _find_violated_limits(instance.limits, totals) + find_violated_rules(
        instance, bits
    ):
        if isinstance(condition, Limit) and condition.amounts.tail:
            # The solver tests a tail with very many digits in rounded form, which admits more.
            raise InputError(
                f"{condition.label}: a portfolio misses the bound by less than the solver's "
                "rounding of this tail. Round the scenarios' amounts to fewer digits."
            )
        raise RuntimeError(f"Verification failed: a portfolio breaks {condition.label}.")
    return named_totals


def find_violated_constraints(instance: Instance, bits: np.ndarray) -> list[str]:
    """Return the labels of the limits and rules that any row of `bits` violates."""
    return [condition.label for condition in find_violated_conditions(instance, bits)]


def find_violated_conditions(instance: Instance, bits: np.ndarray) -> list[Limit | Rule]:
    """Return the limits and rules that any row of `bits` violates."""
    totals = iterate_exact_totals(instance, _iterate_limit_columns(instance.limits), bits)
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
        scale = limit.amounts.denominator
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
    totals = iterate_exact_totals(instance, _iterate_limit_columns(limits), bits)
    return [
        [
            Fraction(numerator, denominator) if denominator else None
            for numerator, denominator in zip(
                numerators.tolist(), denominators.tolist(), strict=True
            )
        ]
        for _, numerators, denominators in _iterate_limit_values(limits, totals)
    ]


def _iterate_limit_columns(limits: tuple[Limit, ...]) -> Iterator[Column]:
    return (x for limit in limits for x in (limit.amounts, limit.denominator) if x is not None)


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
        yield limit, numerators, multiply_integers(denominators, limit.amounts.denominator)


def compute_points(formulation: Formulation, bits: np.ndarray) -> np.ndarray:
    """Return the kernels' objective totals (len(bits), objective_count), tails included."""
    problem = formulation.problem
    count = problem.objective_count
    sources = np.arange(len(problem.coefficients)).repeat(np.diff(problem.link_offsets))
    is_forward = sources < problem.link_targets
    links = np.zeros((is_forward.sum(), problem.coefficients.shape[1]), np.int64)
    links[:, problem.link_columns] = problem.link_coefficients[is_forward]
    points = sum_selected_rows(
        np.vstack([problem.coefficients[:, :count], links[:, :count]]),
        bits,
        np.stack([sources[is_forward], problem.link_targets[is_forward]], axis=1),
    )
    for index, outcomes, weights, tail_weight in formulation.tails:
        if index < count:
            points[:, index] += sum_lowest_outcomes(outcomes, weights, tail_weight, bits)
    return points
