"""Root relaxations and per-thread memory, shared by the searches that use the LP kernel."""

import threading
from functools import cache
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import pack_bits
from moportfolio.core.simd import LANE_COUNT
from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.lp.context import Context, Neighbourhoods
from moportfolio.portfolio.formulation.state import SolutionState, create_empty_state
from moportfolio.portfolio.pareto.archive import create_job_store
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.relaxation.model import build_linear_model
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    Arena,
    compute_max_node_size,
    create_arena,
)
from moportfolio.portfolio.relaxation.root import Relaxations, RootSolver
from moportfolio.portfolio.relaxation.separation import SeparationState, create_separation_state
from moportfolio.portfolio.relaxation.simplex import create_workspace_memory

MAX_STACK_SIZE = 2**22  # floats
_MAX_ROOT_COUNT, _MAX_ROOTS_SIZE = 256, 2**24
_MAX_MULTIPLIER_WORK = 300_000  # of one root, if the Lagrangian solver is to use its multipliers
_SPARE_BOUND_COUNT = 48
_MIN_WEIGHT = 1e-4  # of the total, so that ties in one objective go to the better solution


class _ThreadMemory(NamedTuple):
    arena: Arena
    separation: SeparationState
    state: SolutionState
    totals: np.ndarray


class LpEngine:
    """Solves root LPs for ever more weight vectors, and sets up searches that start from them."""

    def __init__(self, context: ExactContext) -> None:
        self.context, problem = context, context.problem
        self.model = build_linear_model(problem, context.formulation.terms)
        self.objective_scales = self.model.row_scales[: problem.objective_count]
        self._root_solver = RootSolver(self.model, len(problem.coefficients))
        self._local = threading.local()
        self.weights = np.empty((0, problem.objective_count))  # on the unscaled objectives
        self.roots: list[Arena] = []
        self.relaxations: Relaxations
        self._is_refinable = problem.objective_count > 1
        root_count = max(3 if self.entry_count > 1000 else 9, problem.objective_count + 1)
        self._add_roots(self._generate_weights(root_count if self._is_refinable else 1))
        context.half_space_sources.append(self.get_half_spaces)
        if self.root_work < _MAX_MULTIPLIER_WORK * len(self.roots):
            context.compute_lp_multipliers = self._compute_multipliers

    @property
    def entry_count(self) -> int:
        """The number of entries in a root node."""
        return self._root_solver.entry_count

    @property
    def root_work(self) -> int:
        """The work spent on root LPs."""
        return self._root_solver.work

    def get_half_spaces(self) -> gap.HalfSpaces:
        """Return the rigorous bound of each root."""
        weights = self.relaxations.multipliers[:, : self.model.objective_count]
        return gap.create_half_spaces(weights, self.relaxations.bounds)

    def refine_roots(self, max_count: int) -> None:
        """Add up to `max_count` roots, where the LP front is sampled most sparsely."""
        count, objective_count = len(self.roots), self.model.objective_count
        useful_count = (len(self.model.group_offsets) // 3 + 8) * (objective_count - 1)
        affordable_count = _MAX_ROOTS_SIZE // len(self.roots[-1].floats)
        added_count = min(
            max_count, count, min(useful_count, affordable_count, _MAX_ROOT_COUNT) - count
        )
        if added_count <= 0 or not self._is_refinable:
            return
        if objective_count > 2:
            self._add_roots(self._generate_weights(_MAX_ROOT_COUNT)[count : count + added_count])
            return
        order = (self.weights[:, 0] / self.weights[:, 1]).argsort()
        sides = np.abs(np.diff(self.relaxations.points[order], axis=0))
        lengths = (sides * self.objective_scales).sum(axis=1)
        chords = (-lengths).argsort(kind="stable")[:added_count]
        chords = chords[(lengths[chords] > lengths.mean() / 2) & (sides[chords] > 1e-6).all(axis=1)]
        self._is_refinable = len(chords) > 0
        if self._is_refinable:
            self._add_roots(sides[np.sort(chords), ::-1])

    def compute_root_gaps(self, points: np.ndarray) -> np.ndarray:
        """Return (point_count, root_count): how far each point lies below each root's bound."""
        weights = self.relaxations.multipliers[:, : self.model.objective_count]
        return np.asarray(self.relaxations.bounds - points @ weights.T)

    def count_binding_limits(self) -> float:
        """Return the mean number of binding limits at a root; a tight rule counts as a quarter."""
        multipliers = self.relaxations.multipliers[:, self.model.objective_count :]
        return max(float((multipliers > 0).sum(axis=1).mean()), self._count_basic_entries() / 4)

    def has_large_basis(self) -> bool:
        """Return whether so many rows are tight that nodes are very slow, or cannot hold them."""
        basic_count = self._count_basic_entries()
        is_large = basic_count > 48 and 10 * basic_count > self.entry_count
        return bool(
            is_large
            or (self._root_solver.is_truncated and not self.context.formulation.convex_terms)
        )

    def get_rounded_solutions(self, first_index: int) -> np.ndarray:
        """Return the bits of the LP solutions from `first_index` on, rounded down."""
        return pack_bits(self.relaxations.values[first_index:] > 1 - 1e-6)

    def scale_points(self, points: np.ndarray, spare_count: int = 0) -> np.ndarray:
        """Return `points` as the kernel takes them: scaled, and padded to a vector each."""
        scaled = np.zeros((len(points) + spare_count, LANE_COUNT))
        scaled[: len(points), : points.shape[1]] = points * self.objective_scales
        return scaled

    def create_search(
        self,
        layout: Arena,
        lower_bounds: np.ndarray,
        shift: np.ndarray,
        known: Store,
        slot_count: int,
    ) -> Context:
        """Return an empty search in this thread's memory, for nodes with the width of `layout`."""
        model, problem = self.model, self.context.problem
        node_size = compute_max_node_size(model, layout.width, self.entry_count)
        size = max(3 * node_size, min(MAX_STACK_SIZE, node_size * (self.entry_count + 16)))
        memory: _ThreadMemory | None = getattr(self._local, "memory", None)
        if memory is None or len(memory.arena.floats) < size:
            memory = self._local.memory = _ThreadMemory(
                create_arena(model, layout.width, size),
                create_separation_state(model),
                create_empty_state(problem),
                np.empty(problem.coefficients.shape[1], np.int64),
            )
        floats, integers = memory.arena.floats[:size], memory.arena.integers[:size]
        return Context(
            problem,
            model,
            layout._replace(floats=floats, integers=integers),
            np.array([-1, 0, 0, len(lower_bounds), 0]),
            self.scale_points(lower_bounds, _SPARE_BOUND_COUNT * (model.objective_count - 1) + 10),
            shift,
            np.array([-np.inf]),
            known,
            create_job_store(problem, slot_count),
            self.context.get_tie_mask(),
            self.context.deadline.signal,
            create_workspace_memory(layout.width, self.entry_count),
            memory.separation,
            memory.state,
            memory.totals,
        )

    def _count_basic_entries(self) -> float:
        return sum(root.floats.view(np.int64).item(BASIC_COUNT) for root in self.roots) / len(
            self.roots
        )

    def _compute_multipliers(self, weights: np.ndarray) -> np.ndarray:
        return self._solve_roots(weights)[0].multipliers

    def _solve_roots(self, weights: np.ndarray) -> tuple[Relaxations, list[Arena]]:
        previous_work, deadline = self.root_work, self.context.deadline
        result = self._root_solver.solve_roots(weights, deadline.signal, deadline.is_expired)
        self.context.setup_work += self.root_work - previous_work
        return result

    def _generate_weights(self, count: int) -> np.ndarray:
        weights = generate_weight_vectors(count, self.model.objective_count) + _MIN_WEIGHT
        return np.asarray(weights * self.objective_scales)

    def _add_roots(self, weights: np.ndarray) -> None:
        weights = weights / (weights / self.objective_scales).sum(axis=1, keepdims=True)
        added, roots = self._solve_roots(weights)
        pairs = zip(self.relaxations, added, strict=True) if self.roots else None
        self.relaxations = Relaxations(*map(np.concatenate, pairs)) if pairs else added
        self.roots += roots
        self.weights = np.concatenate([self.weights, weights])


@cache
def get_empty_batch() -> Neighbourhoods:
    """Return a batch without neighbourhoods."""
    floats, integers = np.empty((0, 0)), np.empty(0, np.int64)
    return Neighbourhoods(
        np.empty((0, 0), np.int64),
        floats,
        integers,
        floats,
        floats,
        floats,
        np.empty(0),
        floats,
        0,
        0,
        np.zeros(1, np.uint64),
        np.empty(0),
        integers,
        integers,
    )
