"""The shortlist: a few portfolios that represent the whole front."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from moportfolio.analysis.budgets import BudgetShare, compute_budget_shares, compute_share_matrix
from moportfolio.analysis.portfolios import (
    Change,
    PortfolioRecord,
    compare_portfolios,
    describe_portfolio,
    format_best_total,
    get_value_objective,
    normalize_objectives,
)
from moportfolio.portfolio.model.instance import validate_has_amounts
from moportfolio.portfolio.results.front import Front

MIN_ENTRY_COUNT, MAX_ENTRY_COUNT = 3, 5
MIN_DISTANCE = 0.15  # between entries past the third, as a share of some objective's range

# A plan is a poor trade if another loses at most the first share of every objective's range, and
# gains at least the second share of one, and at least that multiple of its largest loss.
NEGLIGIBLE_LOSS, LARGE_GAIN, MIN_GAIN_TO_LOSS = 0.01, 0.05, 10
MIN_RANGE_SHARE = 0.01  # of an objective's magnitude; a narrower range counts as this wide
FULL_BUDGET_SHARE, LOW_BUDGET_SHARE = 0.75, 0.5
COMPROMISE_LABELS = ("knee", "balanced")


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

    There are up to five. The empty portfolio and poor trades are never among them, nor, where
    the budget binds and enough others remain, portfolios that use under half of it.

    Args:
        front: The result of a solve.
    """
    validate_has_amounts("shortlist", front.instance)
    rows = np.flatnonzero(front.bits.any(axis=1))
    if not len(rows):
        return ()
    labels = _PointSelector(front, rows, _find_budget_users(front, rows)).select_points()
    labels = labels or _PointSelector(front, rows, np.ones(len(rows), bool)).select_points()
    return describe_entries(front, {int(rows[index]): labels[index] for index in sorted(labels)})


def describe_entries(front: Front, labels: dict[int, str]) -> tuple[ShortlistEntry, ...]:
    """Return an entry for each row of `front` that has a label, lettered in the given order."""
    instance, entries = front.instance, list[ShortlistEntry]()
    shares = compute_budget_shares(instance, front.bits[list(labels)])
    for letter, (row, label), share in zip(ascii_uppercase, labels.items(), shares, strict=False):
        portfolio = describe_portfolio(instance, front.bits[row])
        change = compare_portfolios(instance, entries[-1].portfolio, portfolio) if entries else None
        entries.append(ShortlistEntry(letter, label, row, portfolio, change, share))
    return tuple(entries)


def find_compromise(entries: Sequence[ShortlistEntry]) -> ShortlistEntry | None:
    """Return the knee, or else the entry with the best sum of normalised objectives."""
    if knee := next((entry for entry in entries if entry.label in COMPROMISE_LABELS), None):
        return knee
    if not entries:
        return None
    points = normalize_objectives(np.stack([entry.portfolio.gains for entry in entries]))
    return entries[int(_compute_scores(points).argmax())]


def _compute_scores(points: np.ndarray) -> np.ndarray:
    """The knee lies farthest beyond the plane through the extreme points.

    The second term selects the middle of a linear front.
    """
    return np.asarray(points.sum(axis=1) + 1e-6 * points.min(axis=1))


def _find_budget_users(front: Front, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the `rows` that use half of a binding budget, or of all if none binds."""
    instance, everything = front.instance, np.ones(len(rows), bool)
    budgets, shares = compute_share_matrix(instance, front.bits[rows])
    if not budgets or any(budget.column in instance.objectives for budget in budgets):
        return everything
    largest = shares.max(axis=0)
    values = front.gains[rows, list(instance.objectives).index(get_value_objective(instance))]
    is_user = largest >= LOW_BUDGET_SHARE
    is_binding = largest[values.argmax()] >= FULL_BUDGET_SHARE
    return is_user if is_binding and is_user.sum() >= MIN_ENTRY_COUNT else everything


class _PointSelector:
    """Selects among the `rows` of `front` that are eligible. Indices are positions in `rows`."""

    def __init__(self, front: Front, rows: np.ndarray, is_eligible: np.ndarray) -> None:
        self._instance, self._gains = front.instance, front.gains[rows]
        self._is_eligible = is_eligible
        shifted = self._gains - self._gains.min(axis=0)
        ranges = shifted.max(axis=0).astype(float)
        scales = np.maximum(ranges, MIN_RANGE_SHARE * np.abs(self._gains).max(axis=0).astype(float))
        # (objective_count, row_count), so that a pass over one objective is contiguous.
        self._scaled = np.ascontiguousarray((shifted.astype(float) / np.maximum(scales, 1)).T)
        eligible = shifted[is_eligible]
        spans = np.maximum((eligible.max(axis=0) - eligible.min(axis=0)).astype(float), 1)
        self._points = (shifted - eligible.min(axis=0)).astype(float) / spans

    def select_points(self) -> dict[int, str]:
        """Map the selected indices to their labels; empty if every eligible point is poor."""
        scores, labels = _compute_scores(self._points), dict[int, str]()
        for axis, name in enumerate(self._instance.objectives):
            index = self._find_best(self._points[:, axis], scores)
            if index is None:
                return {}
            label = format_best_total(self._instance, name)
            if self._gains[index, axis] < self._gains[:, axis].max():
                is_near = self._scaled[axis].max() - self._scaled[axis, index] <= LARGE_GAIN
                label = f"nearly the {label}" if is_near else f"{label} among sensible plans"
            if index in labels:
                labels[index] += f" and {label}"
            elif len(labels) < MAX_ENTRY_COUNT - 1:
                labels[index] = label
        extremes = self._points[list(labels)]
        is_distant = self._compute_distances(labels) >= MIN_DISTANCE
        if (knee := self._find_best(np.where(is_distant, scores, -np.inf), scores)) is not None:
            is_convex = scores[knee] > _compute_scores(extremes).min() + 1e-3
            labels[knee] = COMPROMISE_LABELS[not is_convex]
        while len(labels) < MAX_ENTRY_COUNT:
            distances = self._compute_distances(labels)
            distances[list(labels)] = -np.inf
            if len(labels) >= MIN_ENTRY_COUNT:
                distances[distances < MIN_DISTANCE] = -np.inf
            if (index := self._find_best(distances, scores)) is None:
                break
            labels[index] = "in between"
        return labels

    def _compute_distances(self, indices: Iterable[int]) -> np.ndarray:
        points = self._points
        return np.asarray(np.min([np.abs(points - points[x]).max(axis=1) for x in indices], axis=0))

    def _find_best(self, keys: np.ndarray, scores: np.ndarray) -> int | None:
        """Return the eligible index with the highest finite key that is no poor trade.

        Testing only the candidates keeps this from taking time quadratic in the front's size.
        """
        scaled, keys = self._scaled, np.where(self._is_eligible, keys, -np.inf)
        while (best_key := keys.max()) > -np.inf:
            ties = np.flatnonzero(keys == best_key)
            index = int(ties[scores[ties].argmax()])
            near = np.flatnonzero((scaled >= scaled[:, [index]] - NEGLIGIBLE_LOSS).all(axis=0))
            better = near[_is_far_better(scaled[:, near] - scaled[:, [index]])]
            if not len(better):
                return index
            witness = scaled[:, [better[scaled[:, better].sum(axis=0).argmax()]]]
            near = np.flatnonzero((scaled <= witness + NEGLIGIBLE_LOSS).all(axis=0))
            poor = np.append(near[_is_far_better(witness - scaled[:, near])], index)
            self._is_eligible[poor], keys[poor] = False, -np.inf
        return None


def _is_far_better(differences: np.ndarray) -> np.ndarray:
    """`differences` is (objective_count, pair_count), with no loss above `NEGLIGIBLE_LOSS`."""
    # With a multiple of at least the objective count, the relation has no cycle.
    multiple = max(MIN_GAIN_TO_LOSS, len(differences))
    required_gains = np.maximum(LARGE_GAIN, -multiple * differences.min(axis=0))
    return np.asarray(differences.max(axis=0) >= required_gains)
