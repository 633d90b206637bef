"""Finds the prerequisites whose cost the network charges directly to their dependents.

Here a prerequisite occurs only in rule rows of the form "one variable requires another".
Multipliers on many such rows would need far more dual steps than the network has.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.problem import Problem

_DEPENDENT_PROBABILITY = 0.5  # that another dependent of the same prerequisite shares its cost
_MAX_CHAIN_LENGTH = 8  # prerequisites further down a chain are left out of the static estimate


class Prerequisites(NamedTuple):
    """A problem's prerequisites, and a static estimate of what they cost their dependents."""

    is_prerequisite_row: np.ndarray  # (rule rows,): the row requires a prerequisite
    dependents: np.ndarray  # for each such row
    required: np.ndarray
    is_pure: np.ndarray  # (variables,): a prerequisite that improves no objective or limit
    amortized_coefficients: np.ndarray  # (variables, columns): with the shares; 0 if pure


def find_prerequisites(problem: Problem) -> Prerequisites:
    """Find the prerequisites, and give each dependent its expected share of each."""
    (variables, signs), coefficients = problem.sparse_entries.T, problem.coefficients
    count, lengths = len(coefficients), np.diff(problem.sparse_offsets)
    rows = np.arange(len(lengths)).repeat(lengths)
    is_requirement = (lengths == 2) & (problem.sparse_bounds == 0)
    is_requirement[problem.rule_count :] = False
    is_requirement &= np.bincount(rows, signs, len(lengths)) == 0
    dependents = variables[is_requirement[rows] & (signs > 0)]
    required = variables[is_requirement[rows] & (signs < 0)]
    dependent_counts = np.bincount(required, minlength=count)
    is_prerequisite = dependent_counts > 0
    is_prerequisite[variables[~is_requirement[rows]]] = False
    is_requirement[is_requirement] = is_kept = is_prerequisite[required]
    dependents, required = dependents[is_kept], required[is_kept]

    is_pure = is_prerequisite & (np.diff(problem.link_offsets) == 0)
    is_pure &= coefficients[:, : problem.objective_count].max(axis=1) <= 0
    is_pure &= (coefficients[:, problem.objective_count : problem.limits_end] >= 0).all(axis=1)
    if len(required):
        shares = 1 / (1 + _DEPENDENT_PROBABILITY * (dependent_counts[required] - 1))
        totals = coefficients.T.astype(float)
        for column, direct_amounts in zip(totals, coefficients.T, strict=True):
            for _ in range(_MAX_CHAIN_LENGTH):
                column[:] = direct_amounts + np.bincount(
                    dependents, shares * column[required], count
                )
        totals[:, is_pure] = 0
        coefficients = totals.T.copy()
    return Prerequisites(is_requirement, dependents, required, is_pure, coefficients)
