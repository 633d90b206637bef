"""The non-dominated solutions found so far."""

from collections.abc import Callable

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.core.deadline import Deadline
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.pareto import dominance
from moportfolio.portfolio.pareto.dominance import NODES, SLOT, STEPS, USED, Store

MAX_ARCHIVE_BYTES = 2**28  # a larger front ends the solve as partial, well before memory runs out
_MERGE_BATCH_SIZE = 2048
_INITIAL_SLOT_COUNT = 512
# Rough costs of sorting, verifying and measuring a returned solution, with a margin.
_SECONDS_PER_POINT, _SECONDS_PER_WORD = 2.5e-6, 2e-8


def create_low_discrepancy_permutation(count: int) -> np.ndarray:
    """Return a fixed permutation that separates neighbours, which keeps search trees shallow."""
    return (np.arange(count) * 0.6180339887498949 % 1).argsort()


def create_job_store(problem: Problem, slot_count: int) -> Store:
    """Return an empty store for the new solutions of one job."""
    word_count = count_words(len(problem.coefficients))
    return dominance.create_store(slot_count, problem.objective_count, word_count)


def estimate_slot_bytes(store: Store) -> int:
    """Return about how much memory one slot of `store` takes."""
    return 8 * (store.bits.shape[1] + 2 * store.points.shape[1] + 8)


class Archive:
    """A growing store. Jobs read a snapshot of it while their solutions are merged in."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._problem, self._deadline = problem, deadline
        self.store = create_job_store(problem, _INITIAL_SLOT_COUNT)
        self.insertion_indices = np.arange(_INITIAL_SLOT_COUNT)  # for each slot
        self.insertion_count = 0
        # Called with the bitsets on offer, to raise if the kernels cannot decide their feasibility.
        self.validate_solutions: Callable[[np.ndarray], None] | None = None

    @property
    def slot_count(self) -> int:
        """The slots in use, by live and by dominated points."""
        return self.store.sizes.item(USED)

    @property
    def is_memory_limit_exceeded(self) -> bool:
        """Whether the front has outgrown MAX_ARCHIVE_BYTES."""
        max_count = MAX_ARCHIVE_BYTES // estimate_slot_bytes(self.store)
        return self.slot_count > max_count and len(self.get_live_slots()) > max_count // 2

    def estimate_output_seconds(self) -> float:
        """Return the time needed to turn the archive into a verified result."""
        # Each further objective multiplies the local bounds, over which the gaps are computed.
        point_seconds = _SECONDS_PER_POINT * max(1, self._problem.objective_count - 1.5)
        return self.slot_count * (point_seconds + _SECONDS_PER_WORD * self.store.bits.shape[1])

    def get_live_slots(self) -> np.ndarray:
        """Return the slots of the non-dominated points; for two objectives, by the first."""
        if self._problem.objective_count <= 2:
            return self.store.staircase[SLOT, : self.store.sizes[STEPS]].copy()
        return self.store.is_live[: self.slot_count].nonzero()[0]

    def get_points_since(self, insertion_count: int) -> np.ndarray:
        """Return the live points that were inserted after the first `insertion_count`."""
        used = slice(self.slot_count)
        is_recent = self.insertion_indices[used] >= insertion_count
        return self.store.points[used][self.store.is_live[used] & is_recent]

    def create_snapshot(self) -> Store:
        """Return a store for queries; later insertions never change a used slot."""
        store, node_count = self.store, self.store.sizes[NODES]
        return store._replace(
            sizes=store.sizes.copy(),
            staircase=store.staircase[:, : store.sizes[STEPS] + 1].copy(),
            nodes=store.nodes[:node_count].copy(),
            ideal=store.ideal[:node_count].copy(),
        )

    def add_solutions(self, points: np.ndarray, bits: np.ndarray, rows: np.ndarray) -> None:
        """Offer the given `rows`, which must be feasible. Of equal points the first stays."""
        if self.validate_solutions:
            self.validate_solutions(bits[rows])
        if self.slot_count + len(rows) > len(self.insertion_indices):
            self._rebuild_store(len(rows))
        first = self.slot_count
        dominance.add_points(self.store, points, bits, rows, True)
        new_count = self.slot_count - first
        self.insertion_indices[first : first + new_count] = self.insertion_count + np.arange(
            new_count
        )
        self.insertion_count += new_count

    def load_front(self, points: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """Fill an empty archive with non-dominated points, and return the slot of each."""
        count, is_staircase = len(points), self._problem.objective_count <= 2
        order = (
            points[:, 0].argsort() if is_staircase else create_low_discrepancy_permutation(count)
        )
        self._rebuild_store(count)
        dominance.add_points(self.store, points, bits, order, False)
        self.insertion_indices[:count], self.insertion_count = np.arange(count), count
        return order.argsort()

    def merge_solutions(self, solutions: Store) -> bool:
        """Offer a job's `solutions`. Return False if time or memory left some of them out."""
        if not (count := solutions.sizes.item(USED)):
            return True
        rows = solutions.is_live[:count].nonzero()[0]
        # A staircase grows fastest in order. In a tree, later points spare inserting earlier ones.
        rows = (
            solutions.staircase[SLOT, : len(rows)] if solutions.sizes[STEPS] else rows[::-1].copy()
        )
        for first in range(0, len(rows), _MERGE_BATCH_SIZE):
            if (self.slot_count > _MERGE_BATCH_SIZE or first) and (
                self.is_memory_limit_exceeded or self._deadline.is_expired()
            ):
                return False
            self.add_solutions(
                solutions.points, solutions.bits, rows[first : first + _MERGE_BATCH_SIZE]
            )
        return True

    def _rebuild_store(self, spare_count: int) -> None:
        """Drop the dominated points, and make room for `spare_count` more."""
        old, slots = self.store, self.get_live_slots()
        if self._problem.objective_count > 2:
            slots = slots[create_low_discrepancy_permutation(len(slots))]
        capacity = 2 * (len(slots) + spare_count) + _INITIAL_SLOT_COUNT
        self.store = create_job_store(self._problem, capacity)
        dominance.add_points(self.store, old.points, old.bits, slots, False)
        self.insertion_indices = np.resize(self.insertion_indices[slots], capacity)
