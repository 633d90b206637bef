"""Finds the prerequisites whose cost the network charges directly to their dependants.

An enabler is a required variable that occurs only in rule rows of the form "one variable requires
another". Multipliers on many such rows would need far more dual steps than the network has.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.problem import Problem

_DEPENDANT_PROBABILITY = 0.5  # that another dependant of the same enabler shares its cost
_MAX_CHAIN_LENGTH = 8  # enablers further down a chain are left out of the static estimate


class Enablers(NamedTuple):
    """A problem's enablers, and a static estimate of what they cost their dependants."""

    is_enabler_row: np.ndarray  # (rule rows,): the row requires an enabler
    dependants: np.ndarray  # for each such row
    required: np.ndarray
    is_pure: np.ndarray  # (variables,): an enabler that improves no objective or limit
    amortised_coefficients: np.ndarray  # (variables, columns): with the shares; 0 if pure


def find_enablers(problem: Problem) -> Enablers:
    """Find the enablers, and give each dependant its expected share of each."""
    (variables, signs), coefficients = problem.sparse_entries.T, problem.coefficients
    count, lengths = len(coefficients), np.diff(problem.sparse_offsets)
    rows = np.arange(len(lengths)).repeat(lengths)
    is_requirement = (lengths == 2) & (problem.sparse_bounds == 0)
    is_requirement[problem.rule_count :] = False
    is_requirement &= np.bincount(rows, signs, len(lengths)) == 0
    dependants = variables[is_requirement[rows] & (signs > 0)]
    required = variables[is_requirement[rows] & (signs < 0)]
    dependant_counts = np.bincount(required, minlength=count)
    is_enabler = dependant_counts > 0
    is_enabler[variables[~is_requirement[rows]]] = False
    is_requirement[is_requirement] = is_kept = is_enabler[required]
    dependants, required = dependants[is_kept], required[is_kept]

    is_pure = is_enabler & (np.diff(problem.link_offsets) == 0)
    is_pure &= coefficients[:, : problem.objective_count].max(axis=1) <= 0
    is_pure &= (coefficients[:, problem.objective_count : problem.limits_end] >= 0).all(axis=1)
    if len(required):
        shares = 1 / (1 + _DEPENDANT_PROBABILITY * (dependant_counts[required] - 1))
        totals = coefficients.T.astype(float)
        for column, own in zip(totals, coefficients.T, strict=True):
            for _ in range(_MAX_CHAIN_LENGTH):
                column[:] = own + np.bincount(dependants, shares * column[required], count)
        totals[:, is_pure] = 0
        coefficients = totals.T.copy()
    return Enablers(is_requirement, dependants, required, is_pure, coefficients)
