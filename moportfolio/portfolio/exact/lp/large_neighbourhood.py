"""Large neighbourhood search: frees a few groups of a solution and runs a short tree search."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moportfolio.core.simd import pad_to_lanes
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lp.context import WORK, Neighbourhoods
from moportfolio.portfolio.exact.lp.engine import LpEngine
from moportfolio.portfolio.exact.lp.neighbourhood import NEIGHBOUR_BOUND_COUNT, search_nodes
from moportfolio.portfolio.exact.search_region import NO_POINT
from moportfolio.portfolio.exact.subproblem import SubproblemResult, run_round
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.relaxation.model import is_supported
from moportfolio.portfolio.relaxation.node import create_arena
from moportfolio.portfolio.search.pareto import ParetoLocalSearch

_FREE_GROUP_COUNT, _NODE_LIMIT = 20, 300
_GAP_EXPONENT = 8  # starts are drawn in proportion to this power of the adjacent relative gap
_BATCH_COUNT = 8  # in one round, for any thread count
_MAX_BOUND_COUNT = 2000
_MIN_ROOT_COUNT = 12
_FIRST_ROUND_WORK = 250_000


class Batch(NamedTuple):
    """Solutions to improve. Without local bounds, each maximises its root's weighted sum."""

    bits: np.ndarray
    points: np.ndarray
    root_indices: np.ndarray
    local_bounds: np.ndarray
    free_count: int
    seed: int


class LargeNeighbourhoodSearch:
    """A `SubproblemSolver` that closes no bound. It starts from rounded LP solutions."""

    def __init__(self, engine: LpEngine, seed: int) -> None:
        self._engine, self._context = engine, engine.context
        self._random = np.random.default_rng(seed)
        model = engine.model
        spare_count = min(len(model.sparse_bounds), 6) + 6 * len(model.terms.columns)
        self._layout = create_arena(model, pad_to_lanes(model.row_count + spare_count), 0)
        self._rounded_count = self._search_count = self._work = 0
        self._penalty_offsets = np.empty(0)
        self._penalties: tuple[np.ndarray, np.ndarray]

    def estimate_round_work(self, requested_work: int) -> int:
        """A round can be of any length."""
        return requested_work

    def create_subproblems(self, requested_work: int) -> list[Batch]:
        """Round the new LP solutions if there are any, else improve points beside large gaps."""
        engine, context = self._engine, self._context
        root_work = engine.root_work // len(engine.roots) + 1
        if self._rounded_count == len(engine.roots):
            affordable_count = (self._work + requested_work - engine.root_work) // root_work
            engine.refine_roots(max(affordable_count, _MIN_ROOT_COUNT - len(engine.roots)))
        if self._rounded_count < len(engine.roots) or not context.archive.slot_count:
            first_index = self._rounded_count % len(engine.roots)
            self._rounded_count = len(engine.roots)
            self._update_penalties()
            bits, values = engine.get_rounded_solutions(first_index), engine.relaxations.values
            points = np.zeros((len(bits), engine.model.objective_count))
            root_indices, bounds = np.arange(first_index, len(engine.roots)), points[:0]
            fractional_counts = (np.abs(values - 0.5) < 0.499999).sum(axis=1)
            free_count = _FREE_GROUP_COUNT + int(fractional_counts.max())
        else:
            count = max(_BATCH_COUNT, requested_work * self._search_count // (self._work + 1))
            slots, bounds = self._select_starts(count)
            bits, points = context.archive.store.bits[slots], context.archive.store.points[slots]
            root_indices, free_count = (
                engine.compute_root_gaps(points).argmin(axis=1),
                _FREE_GROUP_COUNT,
            )
        self._search_count += len(bits)
        local_bounds, points = engine.scale_points(bounds), engine.scale_points(points)
        return [
            Batch(
                bits[part],
                points[part],
                root_indices[part],
                local_bounds,
                free_count,
                int(self._random.integers(2**62)),
            )
            for part in np.array_split(np.arange(len(bits)), min(_BATCH_COUNT, 1 + len(bits) // 4))
        ]

    def solve_subproblem(self, subproblem: Batch, known: Store) -> SubproblemResult:
        """Search the neighbourhoods of one batch."""
        engine, group_count = self._engine, len(self._engine.model.group_offsets)
        shift = np.zeros(engine.model.objective_count, np.int64)
        slot_count = 64 + 24 * len(subproblem.bits)
        search = engine.create_search(self._layout, shift[None], shift, known, slot_count)
        is_rounding = not len(subproblem.local_bounds)
        batch = Neighbourhoods(
            subproblem.bits,
            subproblem.points,
            subproblem.root_indices,
            engine.weights / engine.objective_scales,
            *(self._rounding_penalties if is_rounding else self._penalties),
            self._penalty_offsets * (0.25 if is_rounding else 1.0),
            subproblem.local_bounds,
            subproblem.free_count,
            _NODE_LIMIT,
            np.array([subproblem.seed], np.uint64),
            np.empty(max(group_count, len(subproblem.local_bounds))),
            np.empty(group_count + subproblem.free_count + NEIGHBOUR_BOUND_COUNT, np.int64),
            np.empty(engine.model.null_variable // 64 + 1, np.int64),
        )
        search_nodes(search, batch, 2**62)
        return SubproblemResult(search.new_solutions, int(search.counters[WORK]) + 8000, None)

    def record_progress(self, subproblem: Batch, progress: None) -> None:
        """A heuristic proves nothing."""

    def finish_round(self, work: int) -> float:
        """Note the work, from which the next round's size follows."""
        self._work += work
        return math.inf

    def _update_penalties(self) -> None:
        relaxations = self._engine.relaxations
        self._penalties = relaxations.penalties, relaxations.null_penalties
        penalties = np.maximum(*self._penalties)
        penalties = np.sort(np.where(penalties > 1e-9, penalties, np.inf), axis=1)
        offsets = penalties[:, min(_FREE_GROUP_COUNT, penalties.shape[1]) // 2]
        self._penalty_offsets = np.where(np.isfinite(offsets), offsets, 1.0)
        # A rounded solution must free its fractional groups, so they get the lowest score.
        is_fractional = np.abs(relaxations.values - 0.5) < 0.499999
        self._rounding_penalties = (
            np.where(is_fractional, -self._penalty_offsets[:, None] / 4, self._penalties[0]),
            self._penalties[1],
        )

    def _select_starts(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `count` archive slots beside large gaps, and the local bounds to aim at."""
        context, random = self._context, self._random
        rows, slots = context.update_region(), context.archive.get_live_slots()
        tree, gaps = context.region.tree, context.compute_relative_gaps(rows)
        if not gaps.any():
            return slots[:1], tree.lower_bounds[rows[:1]]
        chances = (gaps / gaps.max()) ** _GAP_EXPONENT
        sampled_rows = np.sort(random.choice(rows, count, p=chances / chances.sum()))
        defining = tree.defining_points[sampled_rows]
        choices = (random.random(defining.shape) + (defining != NO_POINT)).argmax(axis=1)
        targets = (
            context.region.points[defining[np.arange(count), choices]]
            if len(context.region.points)
            else tree.lower_bounds[sampled_rows]
        )
        # Points are matched by a hash; a mismatch only gives another start.
        factors = random.integers(2**62, size=targets.shape[1])
        keys = context.archive.store.points[slots] @ factors
        order = keys.argsort()
        positions = keys[order].searchsorted(targets @ factors).clip(0, len(slots) - 1)
        if len(rows) > _MAX_BOUND_COUNT and targets.shape[1] > 2:
            rows = np.union1d(
                sampled_rows[:_MAX_BOUND_COUNT], random.choice(rows, _MAX_BOUND_COUNT)
            )
        return slots[order[positions]], tree.lower_bounds[rows]


def run_until_stalled(
    context: ExactContext, search: ParetoLocalSearch | None, seed: int, report: Callable[[], None]
) -> None:
    """Alternate with local `search`, until a round changes less than a twentieth of the front."""
    archive, work = context.archive, _FIRST_ROUND_WORK
    is_usable = context.formulation.convex_terms or is_supported(context.problem)
    solver = LargeNeighbourhoodSearch(LpEngine(context), seed) if is_usable else None
    while not (context.deadline.is_expired() or archive.is_memory_limit_exceeded):
        insertion_count = archive.insertion_count
        if solver:
            run_round(context, solver, work)
        if search:
            search.retry_repairs(4)
            search.explore_archive(work / 4, report)
        report()
        if work >= 8 * _FIRST_ROUND_WORK and 20 * (
            archive.insertion_count - insertion_count
        ) <= len(archive.get_live_slots()):
            return
        work = min(2 * work, 2**24)
