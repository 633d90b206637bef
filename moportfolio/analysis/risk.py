"""Portfolios under uncertainty: outcome distributions and what drives their downside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.distributions import (
    Distributions,
    compute_distributions,
    compute_downside_contributions,
    get_outcome_key,
    list_uncertain_columns,
    simulate_outcomes,
)
from moportfolio.portfolio.results.totals import compute_exact_totals

BIN_COUNT = 20
MAX_CONTRIBUTOR_COUNT = 10


class Contribution(NamedTuple):
    """A project's part of the distance from a portfolio's mean to its adverse tail."""

    project: str
    amount: float


class RiskProfile(NamedTuple):
    """The distribution of one portfolio's total; for a tail metric, of the underlying sum."""

    column: str
    bin_edges: tuple[float, ...]  # one more than `bin_shares`
    bin_shares: tuple[float, ...]  # they sum to 1
    contributors: tuple[Contribution, ...]  # the largest positive ones, in decreasing order


def list_profiled_columns(instance: Instance) -> list[str]:
    """Return the uncertain columns in use, one for each distinct sum; a tail only alone."""
    names: dict[object, str] = {}
    for name in list_uncertain_columns(instance):
        key = get_outcome_key(instance.get_mean_column(name))
        if (
            key not in names
            or instance.columns[names[key]].tail
            and not instance.columns[name].tail
        ):
            names[key] = name
    return list(names.values())


def compute_outcome_statistics(instance: Instance, bits: np.ndarray) -> Distributions:
    """Like `compute_distributions`, but with the exact means that the totals show."""
    distributions = compute_distributions(instance, bits)
    for name, statistics in distributions.statistics.items():
        column = instance.get_mean_column(name)
        statistics["mean"] = column.to_floats(compute_exact_totals(instance, [column], bits)[0])
    return distributions


def compute_risk_profiles(
    instance: Instance, bits: np.ndarray, contributor_rows: Sequence[int] | None = None
) -> list[list[RiskProfile]]:
    """Return, for each packed row of `bits`, a profile of each of `list_profiled_columns`.

    Only the `contributor_rows`, by default all, have contributors.
    """
    profiles: list[list[RiskProfile]] = [[] for _ in bits]
    rows = list(range(len(bits)) if contributor_rows is None else contributor_rows)
    for name in list_profiled_columns(instance) if len(bits) else ():
        outcomes, probabilities = simulate_outcomes(instance, name, bits)
        contributions = compute_downside_contributions(instance, name, bits[rows])
        downsides = dict(zip(rows, contributions, strict=True))
        for row, (row_outcomes, row_profiles) in enumerate(zip(outcomes, profiles, strict=True)):
            downside = downsides.get(row, {})
            # A range that is narrow against its position would have equal edges as floats.
            low, high = row_outcomes.min(), row_outcomes.max()
            if high - low <= 1e-9 * abs(high):
                shares, edges = np.ones(1), np.array([low, high])
            else:
                shares, edges = np.histogram(row_outcomes, BIN_COUNT, weights=probabilities)
            contributors = [Contribution(*item) for item in downside.items() if item[1] > 0]
            row_profiles.append(
                RiskProfile(
                    name,
                    tuple(edges.tolist()),
                    tuple(shares.tolist()),
                    tuple(contributors[:MAX_CONTRIBUTOR_COUNT]),
                )
            )
    return profiles
