"""The state that the subproblem solvers of one exact solve share."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.search_region import SearchRegion
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.problem import Problem, compute_column_bounds
from moportfolio.portfolio.pareto.archive import Archive

_MAX_REGION_CELLS = 2**22
_NO_TIES = np.empty((0, 0), np.int64)


@dataclass(eq=False)
class ExactContext:
    """With `seeks_ties`, the region is the archive's points, and solvers report their ties."""

    formulation: Formulation
    archive: Archive
    workers: Workers
    seeks_ties: bool = False
    # The Lagrangian solver's source comes first, since the region stores indices into it.
    half_space_sources: list[Callable[[], gap.HalfSpaces]] = field(default_factory=list)
    # Maps (count, objective_count) weights to LP multipliers, once the LP solver has started.
    compute_lp_multipliers: Callable[[np.ndarray], np.ndarray] | None = None
    setup_work: int = 0  # spent outside subproblems since the last round ended

    def __post_init__(self) -> None:
        self.problem: Problem = self.formulation.problem
        self.deadline = self.workers.deadline
        variable_count, objective_count = (
            len(self.problem.coefficients),
            self.problem.objective_count,
        )
        lowest, self._highest = (
            bounds[:objective_count] for bounds in compute_column_bounds(self.problem)
        )
        for term in self.formulation.convex_terms:
            if term.column_index < objective_count:
                lowest[term.column_index] -= term.compute_upper_bound()
        if self.seeks_ties:
            self.region = SearchRegion(self.get_known_points(), 0)
        else:
            # With few variables, listing every solution is cheaper than keeping many bounds.
            useful_count = 4096 + (2 ** min(variable_count, 40) >> objective_count)
            max_row_count = min(_MAX_REGION_CELLS // objective_count, useful_count)
            self.region = SearchRegion(lowest[None], max_row_count)
        self._tie_masks: dict[int, np.ndarray] = {}

    def get_known_points(self) -> np.ndarray:
        """Return the non-dominated points found so far."""
        return self.archive.store.points[self.archive.get_live_slots()]

    def update_region(self) -> np.ndarray:
        """Split the region by the archive's new points, and return its open rows."""
        self.region.add_archive_points(self.archive, self.deadline)
        return self.region.get_open_rows()

    def get_tie_mask(self) -> np.ndarray:
        """Return this thread's (archive slots, words) mask of variables in which ties differ."""
        if not self.seeks_ties:
            return _NO_TIES
        if (thread := threading.get_ident()) not in self._tie_masks:
            self._tie_masks[thread] = np.zeros_like(self.archive.store.bits)
        return self._tie_masks[thread]

    def merge_tie_masks(self) -> np.ndarray:
        """Return the union of every thread's mask."""
        return np.asarray(np.bitwise_or.reduce([self.get_tie_mask(), *self._tie_masks.values()]))

    def get_half_spaces(self) -> gap.HalfSpaces:
        """Return all proven half-spaces; the last ones bound each objective alone."""
        parts: Sequence[gap.HalfSpaces] = [source() for source in self.half_space_sources]
        axes = gap.create_half_spaces(np.eye(len(self._highest)), self._highest)
        return gap.concatenate_half_spaces([*parts, axes])

    def compute_scales(self) -> np.ndarray:
        """Return each objective's largest absolute known total (1 if that is 0), in its steps."""
        formulation, points = self.formulation, self.get_known_points()
        extremes = formulation.to_user_units(np.stack([points.min(axis=0), points.max(axis=0)]))
        largest = np.abs(extremes).max(axis=0)
        steps = [float(scale.step) for scale in formulation.objective_scales]
        return np.asarray(np.where(largest > 0, largest, 1) / steps)

    def compute_rounding_gap(self) -> float:
        """Return the relative gap that the rounding of objectives can hide."""
        errors = [2 * scale.error for scale in self.formulation.objective_scales]
        return float((errors / self.compute_scales()).max()) if any(errors) else 0.0

    def compute_relative_gaps(self, rows: np.ndarray) -> np.ndarray:
        """Return the proven relative gap of each of `rows`; infinite while no point is known."""
        if self.seeks_ties or not self.archive.slot_count:
            return np.full(len(rows), np.inf)
        half_spaces, scales = self.get_half_spaces(), self.compute_scales()
        gaps = gap.compute_relative_gaps(self.region, rows, half_spaces, scales)
        # Any one known point bounds the gap by its distance from the ideal point.
        distances = (gap.compute_axis_bounds(half_spaces) - self.get_known_points()) / scales
        return np.minimum(gaps, max(distances.max(axis=1).min() * (1 + 1e-9), 0.0))
