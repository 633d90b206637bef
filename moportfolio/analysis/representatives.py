"""The shortlist: a few portfolios that represent the whole front."""

from typing import NamedTuple

import numpy as np

from moportfolio.analysis.budgets import BudgetShare, compute_budget_shares
from moportfolio.analysis.portfolios import (
    Change,
    PortfolioRecord,
    compare_portfolios,
    describe_portfolio,
    format_best_total,
    normalize_objectives,
)
from moportfolio.portfolio.model.instance import validate_has_amounts
from moportfolio.portfolio.results.front import Front

MIN_ENTRY_COUNT, MAX_ENTRY_COUNT = 3, 5
MIN_DISTANCE = 0.15  # between entries past the third, as a share of some objective's range


class ShortlistEntry(NamedTuple):
    """One entry of a shortlist."""

    letter: str
    label: str  # why it is here, such as "most profit" or "knee"
    row: int  # in the front
    portfolio: PortfolioRecord
    change: Change | None  # from the previous entry
    budget_share: BudgetShare | None  # None without a budget


def shortlist(front: Front) -> tuple[ShortlistEntry, ...]:
    """Select the extreme points, the knee and the points farthest from them, in the front's order.

    There are three to five, or all there are; the empty portfolio is never one.

    Args:
        front: The result of a solve.
    """
    validate_has_amounts("shortlist", front.instance)
    instance, rows = front.instance, np.flatnonzero(front.bits.any(axis=1))
    if not len(rows):
        return ()
    names = [format_best_total(instance, objective) for objective in instance.objectives]
    labels = _select_points(normalize_objectives(front.gains[rows]), names)
    indices = sorted(labels)
    shares = compute_budget_shares(instance, front.bits[rows[indices]])
    entries: list[ShortlistEntry] = []
    for letter, index, share in zip("ABCDE", indices, shares, strict=False):
        row = int(rows[index])
        portfolio = describe_portfolio(instance, front.bits[row])
        change = compare_portfolios(instance, entries[-1].portfolio, portfolio) if entries else None
        entries.append(ShortlistEntry(letter, labels[index], row, portfolio, change, share))
    return tuple(entries)


def _select_points(points: np.ndarray, extreme_labels: list[str]) -> dict[int, str]:
    """Map the selected row indices of the normalised `points` to their labels."""
    # The knee lies farthest beyond the plane through the extreme points. The second term selects
    # the middle of a linear front.
    scores = points.sum(axis=1) + 1e-6 * points.min(axis=1)
    extremes: dict[int, list[str]] = {}
    for values, label in zip(points.T, extreme_labels, strict=True):
        index = int(np.where(values == values.max(), scores, -1).argmax())
        extremes.setdefault(index, []).append(label)
    labels = {
        index: " and ".join(words) for index, words in list(extremes.items())[: MAX_ENTRY_COUNT - 1]
    }

    def compute_distances() -> np.ndarray:
        return np.asarray(
            np.min([np.abs(points - points[label]).max(1) for label in labels], axis=0)
        )

    if (is_distant := compute_distances() >= MIN_DISTANCE).any():
        knee = int(np.where(is_distant, scores, -1).argmax())
        is_convex = scores[knee] > min(scores[index] for index in extremes) + 1e-3
        labels[knee] = "knee" if is_convex else "balanced"
    while len(labels) < min(MAX_ENTRY_COUNT, len(points)):
        distances = compute_distances()
        distances[list(labels)] = -1
        if len(labels) >= MIN_ENTRY_COUNT and distances.max() < MIN_DISTANCE:
            break
        labels[int(distances.argmax())] = "in between"
    return labels
