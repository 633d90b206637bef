"""The subproblem solver for problems in which one or two limits bind."""

import math

import numpy as np

from moportfolio.core.bitsets import pack_bits
from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lagrangian.enumerator import Enumerator, Progress, Subproblem
from moportfolio.portfolio.exact.lagrangian.partition import RegionPartition, partition_region
from moportfolio.portfolio.exact.lagrangian.scalarizations import ScalarizationSet
from moportfolio.portfolio.exact.lagrangian.task import ABORTED_THRESHOLD
from moportfolio.portfolio.exact.parameters import ExactParameters
from moportfolio.portfolio.exact.search_region import SCALARIZATION
from moportfolio.portfolio.exact.subproblem import SubproblemResult
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.pareto.indicators import compute_reference_point
lazy from moportfolio.portfolio.exact.sparse_lp import SparseLp

STEP_LIMIT_GROWTH = 4
_MIN_ORDERED_ROUND_STEPS = 4_000_000
_NO_LIMIT = 2**61


class LagrangianSolver:
    """Enumerates the solutions near each scalarisation's bound, with more steps in each round."""

    def __init__(self, context: ExactContext, parameters: ExactParameters) -> None:
        self._context, self._parameters = context, parameters
        self._enumerator = Enumerator(context.problem, context.deadline, context.get_tie_mask)
        self.size = self._enumerator.size
        self.scalarizations = ScalarizationSet(context, self._enumerator)
        context.half_space_sources.insert(0, self._get_half_spaces)
        self.step_limit = parameters.compute_first_step_limit(context.problem)  # per subproblem
        self._next_gaps: dict[int, int] = {}  # by scalarisation: the bound gap to try next
        self._strict_indices: set[int] = set()  # scalarisations that must track every limit
        self._rows_with_duals: set[int] = set()
        self._lp: SparseLp | None = None
        self._cached_partition: tuple[tuple[int, int], RegionPartition] | None = None
        self._last_work = self._open_count = self._insertion_count = 0

    def estimate_round_work(self, requested_work: int) -> int:
        """Rounds grow geometrically, whatever is requested."""
        return STEP_LIMIT_GROWTH * self._last_work or 8 * self.step_limit

    def create_subproblems(self, requested_work: int) -> list[Subproblem]:
        """Return one subproblem for each scalarisation that has open bounds."""
        context, scalarizations, partition = (
            self._context,
            self.scalarizations,
            self._get_partition(),
        )
        rows = context.region.get_open_rows()
        self._open_count, self._insertion_count = len(rows), context.archive.insertion_count
        min_step_limit = self._parameters.steps_per_dual_entry * self.size * (1 + self.size // 2000)
        problem = context.problem
        if len(problem.link_targets) and problem.limits_end - problem.objective_count > 2:
            min_step_limit //= 20  # Coordinate search stalls among several limits and links.
        if self._last_work and self.step_limit >= STEP_LIMIT_GROWTH * min_step_limit:
            self._add_lp_scalarizations(partition.lowest_rows[self._order_indices(partition)])
        scalarizations.add_slopes(context.region.tree.lower_bounds[rows])
        partition, subproblems = self._get_partition(), []
        for index in self._order_indices(partition):
            scalarization = scalarizations.items[index]
            min_threshold = scalarization.bound - self._next_gaps.get(index, _NO_LIMIT)
            threshold = max(int(partition.thresholds[index]), min_threshold)
            is_strict = index in self._strict_indices
            subproblems.append(
                Subproblem(
                    index,
                    scalarization,
                    threshold,
                    partition.floors[index],
                    self.step_limit,
                    is_strict,
                )
            )
        return subproblems

    def solve_subproblem(self, subproblem: Subproblem, known: Store) -> SubproblemResult:
        """Find the subproblem's new points, or as many as its step limit allows."""
        return self._enumerator.enumerate_solutions(subproblem, known)

    def record_progress(self, subproblem: Subproblem, progress: Progress) -> None:
        """Store the threshold above which every solution was seen."""
        index, scalarization, bounds = (
            subproblem.scalarization_index,
            subproblem.scalarization,
            self.scalarizations.bounds,
        )
        if progress.is_strict:
            self._strict_indices.add(index)
        if progress.threshold != ABORTED_THRESHOLD:
            bounds.floors[:, index] = subproblem.floor
            bounds.ceilings[index] = min(progress.threshold - 1, scalarization.bound)
            searched_gap = max(scalarization.bound - progress.threshold, 0)
            next_gap = 3 * searched_gap + int(scalarization.mean_abs_reduced_cost / 8)
            self._next_gaps[index] = min(next_gap, _NO_LIMIT)

    def finish_round(self, work: int) -> float:
        """Close the bounds above the new thresholds."""
        self._cached_partition, self._last_work = None, max(work, 1)
        self.step_limit = min(self.step_limit * STEP_LIMIT_GROWTH, 2**48)
        open_count = int(self._get_partition().counts.sum())
        new_count = self._context.archive.insertion_count - self._insertion_count
        closed_count = (
            self._open_count
            + new_count // 2 * (self._context.problem.objective_count > 1)
            - open_count
        )
        return work * open_count / closed_count if closed_count > 0 else math.inf

    def get_starts(self, first_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the relaxed solutions and search weights of the scalarisations from an index."""
        problem, items = self._context.problem, self.scalarizations.items[first_index:]
        weights = self.scalarizations.bounds.weights.T[first_index:]
        weights = weights * problem.column_scales[: problem.objective_count]
        weights = np.ascontiguousarray(weights / (weights.sum(axis=1, keepdims=True) + 1) + 1e-6)
        return pack_bits(np.array([item.relaxed_solution for item in items])), weights

    def _get_half_spaces(self) -> gap.HalfSpaces:
        bounds = self.scalarizations.bounds
        return gap.HalfSpaces(bounds.weights.T, bounds.bounds, bounds.floors.T, bounds.ceilings)

    def _get_partition(self) -> RegionPartition:
        context = self._context
        version = context.archive.insertion_count, len(self.scalarizations.items)
        if self._cached_partition is None or self._cached_partition[0] != version:
            rows = context.update_region()
            partition = partition_region(
                context.region, rows, self.scalarizations.bounds, context.workers
            )
            self._cached_partition = version, partition
        return self._cached_partition[1]

    def _order_indices(self, partition: RegionPartition) -> list[int]:
        """Return the scalarisations with open bounds; in a long round, most open volume first."""
        context, indices = self._context, partition.counts.nonzero()[0]
        if (
            self.step_limit * len(indices) >= _MIN_ORDERED_ROUND_STEPS
            and context.archive.slot_count
        ):
            rows = context.region.get_open_rows()
            reference = compute_reference_point(context.get_known_points())
            volumes = gap.compute_open_volumes(
                context.region, rows, context.get_half_spaces(), reference
            )
            totals = np.bincount(
                context.region.tree.fields[rows, SCALARIZATION], volumes, len(partition.counts)
            )
            indices = indices[(-totals[indices]).argsort(kind="stable")]
        return list(indices.tolist())

    def _add_lp_scalarizations(self, rows: np.ndarray) -> None:
        """Add, for each local bound, the weights and multipliers that leave it the smallest gap."""

        context, duals = self._context, []
        lp = self._lp = self._lp or SparseLp(context.problem, context.deadline)
        for row in rows[: self.scalarizations.free_count].tolist():
            if row not in self._rows_with_duals and not context.deadline.is_expired():
                self._rows_with_duals.add(row)
                context.setup_work += 50_000 + 200 * self.size
                if multipliers := lp.solve_above(context.region.tree.lower_bounds[row]):
                    duals.append(lp.split_multipliers(multipliers))
        if usable := [dual for dual in duals if sum(map(np.sum, dual)) > 0]:
            self.scalarizations.add_multipliers(*map(np.array, zip(*usable, strict=True)))
