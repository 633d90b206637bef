"""The weighted sums along which the Lagrangian solver bounds the front."""

from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lagrangian.enumerator import Enumerator, Scalarization
from moportfolio.portfolio.exact.lagrangian.partition import ScalarizationBounds
from moportfolio.portfolio.exact.parameters import count_entries
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.search.weights import compute_slope_weights

_MAX_COUNT = 1024
_MAX_ENTRY_COUNT = 8_000_000  # over all scalarisations, which each hold duals for the whole problem
_VARIABLES_PER_DIVISION = 8
_BOUNDS_PER_SLOPE = 8
# A chord spans at least this many mean coefficients, and this fraction of the front's length.
_MIN_CHORD_LENGTH, _MIN_CHORD_FRACTION = 24, 1 / 64
_LINK_DISCOUNT = 0.85  # of the distance from a bound to the best known weighted sum


@lru_cache(maxsize=64)
def _generate_simplex_lattice(division_count: int, objective_count: int) -> np.ndarray:
    """Return every way to split `division_count` among the objectives."""
    length = division_count + objective_count - 1
    separators = [
        (-1, *inner, length) for inner in combinations(range(length), objective_count - 1)
    ]
    return np.diff(separators, axis=1) - 1.0


def estimate_setup_work(problem: Problem) -> int:
    """Return the work of creating one scalarisation."""
    return 2000 + count_entries(problem) * (10 + 2 * problem.limits_end)


class ScalarizationSet:
    """A growing list of scalarisations, which starts as a simplex lattice."""

    def __init__(self, context: ExactContext, enumerator: Enumerator) -> None:
        self._context, self._problem, self._archive = context, context.problem, context.archive
        self._enumerator = enumerator
        self.items: list[Scalarization] = []
        self.free_count = min(_MAX_COUNT, 16 + _MAX_ENTRY_COUNT // enumerator.size)
        objective_count = context.problem.objective_count
        matrix, vector = np.empty((objective_count, 0), np.int64), np.empty(0, np.int64)
        self.bounds = ScalarizationBounds(matrix, vector, np.empty(0), np.empty(0), matrix, vector)
        # Two objectives get most of their weights from the slopes of the front.
        division_count = len(context.problem.coefficients) // _VARIABLES_PER_DIVISION
        division_count = max(2, division_count // (3 if objective_count == 2 else 1))
        max_count = self.free_count // (16 if objective_count == 2 else 4)
        while (
            division_count > 1
            and comb(division_count + objective_count - 1, division_count) > max_count
        ):
            division_count -= 1 + division_count // 16
        self._add_weights(_generate_simplex_lattice(division_count, objective_count))

    def add_slopes(self, lower_bounds: np.ndarray) -> None:
        """With two objectives, add the slope of the front at evenly spaced `lower_bounds`."""
        problem, archive = self._problem, self._archive
        count = min(
            self.free_count // 4,
            2 + len(problem.coefficients) // _VARIABLES_PER_DIVISION,
            round(len(lower_bounds) / _BOUNDS_PER_SLOPE),
        )
        if problem.objective_count != 2 or not count or len(slots := archive.get_live_slots()) < 3:
            return
        positions = archive.store.points[slots, 0].searchsorted(np.sort(lower_bounds[:, 0]))
        # An extreme point has no slope, so its neighbour's is used.
        weights, areas = compute_slope_weights(problem, archive, positions.clip(1, len(slots) - 2))
        lengths = np.sqrt(areas)
        # Half of the spacing is by count and half by length.
        distances = np.cumsum(1 + lengths / (lengths.mean() + 1e-9))
        indices = distances.searchsorted((np.arange(count) + 0.5) * distances[-1] / count)
        self._add_weights(weights[np.unique(indices)])

    def add_chords(self) -> bool:
        """With two objectives, add the normal of each long chord; return whether there is one."""
        problem, archive = self._problem, self._archive
        if problem.objective_count != 2 or len(slots := archive.get_live_slots()) < 2:
            return False
        points = archive.store.points[slots]
        scaled = points / problem.column_scales[:2]
        lengths = np.abs(np.diff(scaled, axis=0)).sum(axis=1)
        gaps = np.flatnonzero(lengths > max(_MIN_CHORD_LENGTH, lengths.sum() * _MIN_CHORD_FRACTION))
        if not len(gaps) or self.free_count < 4:
            return False
        # A poor point beside a gap would give a false slope, so chords join supported points.
        supported = [(points @ weights).argmax() for weights in self.bounds.weights.T]
        hull = np.unique([0, *supported, len(points) - 1])
        ends = np.unique(hull.searchsorted(gaps, side="right"))[: self.free_count // 4]
        sides = np.abs(scaled[hull[ends]] - scaled[hull[ends - 1]])
        self._add_weights(sides[:, ::-1] / sides.sum(axis=1, keepdims=True))
        return True

    def add_multipliers(self, multipliers: np.ndarray, rule_multipliers: np.ndarray) -> None:
        """Add a scalarisation for each row of (count, column_count) and (count, rule_count)."""
        added = self._enumerator.create_scalarizations(multipliers, rule_multipliers)
        self._context.setup_work += len(added) * estimate_setup_work(self._problem)
        objective_count = self._problem.objective_count
        weights = np.array([item.duals.multipliers[:objective_count] for item in added]).T
        bounds = np.array([item.bound for item in added])
        discounts = np.zeros(len(added))
        if len(self._problem.link_targets) and self._archive.slot_count:
            known = self._context.get_known_points()
            discounts = _LINK_DISCOUNT * (bounds - [(known @ row).max() for row in weights.T])
        mean_costs = np.array([item.mean_abs_reduced_cost for item in added])
        additions = (weights, bounds, mean_costs, discounts, 0 * weights, bounds)
        self.bounds = ScalarizationBounds(
            *(
                np.ascontiguousarray(np.concatenate(pair, -1))
                for pair in zip(self.bounds, additions, strict=True)
            )
        )
        self.items += added
        self.free_count = max(0, self.free_count - len(added))

    def _add_weights(self, weights: np.ndarray) -> None:
        problem, objectives = self._problem, slice(self._problem.objective_count)
        multipliers = np.zeros((len(weights), len(problem.column_scales)))
        multipliers[:, objectives] = weights / problem.column_scales[objectives]
        if compute_multipliers := self._context.compute_lp_multipliers:
            multipliers[:, : problem.limits_end] = compute_multipliers(multipliers[:, objectives])
        self.add_multipliers(multipliers, np.zeros((len(weights), len(problem.sparse_bounds))))
