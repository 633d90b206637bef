"""The expected value of a linear expression of columns, over some periods and projects."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.integers import (
    compute_max_magnitude,
    multiply_arrays,
    widen_integers,
)
from moportfolio.portfolio.model.links import Links
from moportfolio.portfolio.model.matching import Mask
from moportfolio.portfolio.model.outcomes import Term, add_period_amounts
from moportfolio.portfolio.model.variables import Variables


def list_baseline_terms(terms: list[Term], variables: Variables) -> list[Term]:
    """Return terms that give each choice the amounts that its project has when it is out."""
    return [
        term._replace(
            profiles=term.profiles.baseline,
            mask=term.mask
            and Mask(term.mask.projects[variables.project_indices], term.mask.projects),
        )
        for term in terms
        if term.profiles.baseline is not None
    ]


def sum_terms(
    terms: list[Term], window: range | None, variables: Variables, links: Links
) -> Column:
    """Return the sum of `terms` over the periods `window`, without their baselines."""
    columns = [column for term in terms for column in _sum_term(term, window, variables, links)]
    if len(columns) == 1:
        return columns[0]
    zeros = Column(np.zeros(len(variables), np.int64), np.zeros(len(links.ends), np.int64), 0)
    return combine_columns([(Fraction(1), column) for column in columns or [zeros]])


def add_baseline(chosen: Column, baseline: Column, variables: Variables) -> Column:
    """Return `chosen` plus the `baseline` amounts of the projects that are out."""
    offset = sum(baseline.linear_coefficients[variables.offsets[:-1]].tolist())
    removed = replace(baseline.negate_totals(), offset=offset)
    return combine_columns([(Fraction(1), chosen), (Fraction(1), removed)])


def _sum_term(term: Term, window: range | None, variables: Variables, links: Links) -> list[Column]:
    """Return the column of the term's variables, and that of its links if it has any."""
    profiles = term.profiles
    factors, denominator = term.compute_factors(window)
    max_factor_sum = max(compute_max_magnitude(factors), 1) * len(factors)
    means = widen_integers(profiles.means, max_factor_sum * term.compute_max_scale())
    sums = np.zeros((len(variables), 1), means.dtype)
    placement, active = term.get_placement(), np.flatnonzero(factors)
    if len(active) > 1 and len(set(factors[active].tolist())) == 1:
        # Without discounting, prefix sums make a long window as quick as one period.
        prefix_sums = np.hstack([means[:, :1] * 0, means.cumsum(axis=1)])
        first, end = (
            prefix_sums[
                placement.row_indices, (x - placement.start_indices).clip(0, means.shape[1])
            ]
            for x in (active[0], active[-1] + 1)
        )
        scales = 1 if placement.scales is None else placement.scales
        sums[:, 0] = (end - first) * int(factors[active[0]]) * scales
    else:
        add_period_amounts(sums, placement, factors, lambda rows, x: means[rows, x, None])
    no_links = np.zeros(len(links.ends), np.int64)
    column = Column.from_fraction(sums[:, 0], no_links, denominator * profiles.denominator)
    if not links.has_column(profiles.name):
        return [column]
    amounts, link_denominator = links.compute_amounts(profiles.name)
    if term.mask is not None:
        amounts = amounts * term.mask.variables[links.ends].all(axis=1)
    factors, denominator = term.compute_period_factors(len(variables.periods) or 1, window)
    quadratic = multiply_arrays(amounts, factors[variables.start_indices[links.ends].max(axis=1)])
    no_variables = np.zeros(len(variables), np.int64)
    return [column, Column.from_fraction(no_variables, quadratic, denominator * link_denominator)]
