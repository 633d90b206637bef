"""Sets up scratch memory and runs the Lagrangian kernel."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.core.deadline import Deadline
from moportfolio.portfolio.exact.lagrangian.branching import (
    MULTIPLIERS,
    NODE_PASS_COUNT,
    run_branch_and_bound,
)
from moportfolio.portfolio.exact.lagrangian.decomposition import SubproblemDecomposition
from moportfolio.portfolio.exact.lagrangian.flips import GroupState, create_group_state
from moportfolio.portfolio.exact.lagrangian.multipliers import MultiplierScaler
from moportfolio.portfolio.exact.lagrangian.node import FREE, STEPS, VALUE, Duals, Node
from moportfolio.portfolio.exact.lagrangian.table import LEVEL_COUNT, TOTALS, SubsetTable
from moportfolio.portfolio.exact.lagrangian.task import (
    ABORTED_THRESHOLD,
    STATUS_DTYPE,
    EnumerationTask,
)
from moportfolio.portfolio.exact.parameters import count_entries
from moportfolio.portfolio.exact.subproblem import SubproblemResult
from moportfolio.portfolio.formulation.presolve import create_singleton_groups, detect_choice_groups
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState, create_empty_state
from moportfolio.portfolio.pareto.archive import (
    MAX_ARCHIVE_BYTES,
    create_job_store,
    estimate_slot_bytes,
)
from moportfolio.portfolio.pareto.dominance import Store

_ROOT_PASS_COUNT = 33
_MAX_GROUP_SIZE = 100  # listing the flips of a group takes time quadratic in its size
_MAX_TABLE_BYTES = 2**26


class Scalarization(NamedTuple):
    """A weighted sum of the objectives, with duals that bound it."""

    duals: Duals
    bound: int
    mean_abs_reduced_cost: float  # makes bound gaps comparable among scalarisations
    relaxed_solution: np.ndarray  # the maximiser of the Lagrangian relaxation


class Subproblem(NamedTuple):
    """Enumerate the solutions at or above `floor` whose weighted sum reaches `threshold`."""

    scalarization_index: int
    scalarization: Scalarization
    threshold: int
    floor: np.ndarray
    step_limit: int
    is_strict: bool


class Progress(NamedTuple):
    """The threshold that was reached, and whether merged states had to agree in every limit."""

    threshold: int
    is_strict: bool


class _ThreadMemory(NamedTuple):
    state: SolutionState
    node: Node
    frames: np.ndarray
    groups: GroupState
    table: SubsetTable
    task: EnumerationTask


def _select_dominance_objective(problem: Problem) -> int:
    """States merge when all other totals are equal, so the least predictable one is left out."""
    coefficients = problem.coefficients[:, : problem.objective_count + 4]
    centred = coefficients - coefficients.mean(axis=0)
    moments = centred.T @ centred
    precision = np.linalg.inv(moments + np.diag(1e-9 * moments.diagonal() + 1))
    return int(precision.diagonal()[: problem.objective_count].argmin())


def _reset_node(node: Node, duals: Duals) -> Node:
    node.counts[STEPS] = 0
    if not duals.cardinality_column:
        return node
    synergies = duals.links[duals.links[:, VALUE] > 0]
    return node._replace(sorted_links=synergies[(-synergies[:, VALUE]).argsort(kind="stable")])


class Enumerator:
    """Any number of threads may call `enumerate_solutions` at once."""

    def __init__(
        self, problem: Problem, deadline: Deadline, get_tie_mask: Callable[[], np.ndarray]
    ) -> None:
        self._deadline, self._get_tie_mask = deadline, get_tie_mask
        self._decomposition = SubproblemDecomposition(problem)
        self._problem = self._decomposition.problem
        self._dominance_objective = _select_dominance_objective(problem)
        # The table records ties by flip, which is exact only if a flip toggles one variable.
        # With links the leaves are small, and branching on the groups tightens their bounds.
        is_grouped = len(problem.sparse_bounds) and not (
            get_tie_mask().size or len(problem.link_targets)
        )
        self._groups = (detect_choice_groups if is_grouped else create_singleton_groups)(problem)
        if is_grouped and np.bincount(self._groups.group_indices).max() > _MAX_GROUP_SIZE:
            self._groups = create_singleton_groups(problem)
        self._scaler = MultiplierScaler(self._problem, self._decomposition.cardinality_column)
        self._local = threading.local()
        self._empty_store = create_job_store(problem, 1)
        self.size = count_entries(problem)

    def create_scalarizations(
        self, multipliers: np.ndarray, rule_multipliers: np.ndarray
    ) -> list[Scalarization]:
        """Improve each row of multipliers at the root; after the deadline, only the first."""
        state, node, frames, groups, table, task = self._get_memory(0)
        scalarizations, multipliers = [], self._decomposition.insert_columns(multipliers, 0)
        arguments = frames, groups, table, task, self._empty_store, self._empty_store

        def improve_duals(duals: Duals) -> int:
            task.status[0] = ABORTED_THRESHOLD, 0, 0, 0, 0, 0
            return run_branch_and_bound(
                self._problem, state, _reset_node(node, duals), duals, *arguments, _ROOT_PASS_COUNT
            )

        for duals in self._scaler.create_duals(multipliers, rule_multipliers):
            # A budget that links change would otherwise keep the multiplier 0, and bound nothing.
            if estimate := self._scaler.release_linked_limits(duals):
                improve_duals(estimate)
                duals = self._scaler.update_link_values(estimate)
            bound = improve_duals(duals)
            free = node.variables[: node.counts[FREE]]
            mean_cost = np.abs(node.reduced_costs[free]).sum() / (len(free) + 1) + 1
            scalarizations.append(Scalarization(duals, bound, mean_cost, node.reduced_costs > 0))
            if self._deadline.is_expired():
                break
        return scalarizations

    def enumerate_solutions(self, subproblem: Subproblem, known: Store) -> SubproblemResult:
        """Find the subproblem's new points, raising its threshold if the step limit requires."""
        _, (root_duals, *_), threshold, floor, step_limit, is_strict = subproblem
        state, node, frames, groups, table, task = self._get_memory(step_limit // 8)
        task.status[0] = threshold, 0, step_limit, 0, is_strict, self._dominance_objective
        task.floor[:] = floor
        node = _reset_node(node, root_duals)
        slot_count = min(step_limit // 32, MAX_ARCHIVE_BYTES // 8 // estimate_slot_bytes(known))
        new_solutions = create_job_store(self._problem, slot_count)
        arguments = frames, groups, table, task, known, new_solutions, NODE_PASS_COUNT
        for case in self._decomposition.generate_cases(floor):
            duals = root_duals._replace(
                multipliers=root_duals.multipliers.copy(),
                rule_multipliers=root_duals.rule_multipliers.copy(),
                links=root_duals.links.copy(),
            )
            run_branch_and_bound(case, state, node, duals, *arguments)
            threshold, _, _, _, is_strict, _ = task.status.item(0)
            if threshold == ABORTED_THRESHOLD:
                break
        progress = Progress(threshold, bool(is_strict))
        # A step passes over every column, and its time was fitted with four of them.
        work = int(node.counts[STEPS]) * max(self._problem.limits_end, 4) // 4
        return SubproblemResult(new_solutions, work, progress)

    def _get_memory(self, state_count: int) -> _ThreadMemory:
        """Return this thread's memory, with at least `state_count` states where those fit."""
        problem, tie_mask = self._problem, self._get_tie_mask()
        variable_count, column_count = problem.coefficients.shape
        field_count, word_count = TOTALS + column_count, tie_mask.shape[1]
        max_state_count = _MAX_TABLE_BYTES // (8 * (field_count + word_count))
        state_count = min(max(state_count, 2**14), max_state_count)
        memory: _ThreadMemory | None = getattr(self._local, "memory", None)
        if memory is not None and len(memory.table.states) >= state_count:
            return memory

        def allocate_integers(*shape: int) -> np.ndarray:
            return np.empty(shape, np.int64)

        node = Node(
            allocate_integers(4),
            allocate_integers(variable_count),
            allocate_integers(len(problem.sparse_bounds)),
            np.empty(variable_count, np.bool_),
            np.zeros(variable_count, np.int64),
            np.empty(variable_count),
            allocate_integers(variable_count),
            np.empty((variable_count, 3)),
            allocate_integers(0, 5),
        )
        table = SubsetTable(
            allocate_integers(variable_count, field_count),
            allocate_integers(state_count, field_count),
            allocate_integers(column_count),
            allocate_integers(4 << state_count.bit_length()),
            allocate_integers(state_count),
            allocate_integers(2, 5),
            allocate_integers(state_count + LEVEL_COUNT + 2),
            allocate_integers(state_count, 4),
            np.empty((variable_count + 1, LEVEL_COUNT)),
            allocate_integers(state_count, word_count),
        )
        task = EnumerationTask(
            np.zeros(1, STATUS_DTYPE),
            allocate_integers(problem.objective_count),
            self._deadline.signal,
            allocate_integers(variable_count + 1, field_count),
            allocate_integers(column_count),
            allocate_integers(2, count_words(variable_count)),
            tie_mask,
        )
        frames = allocate_integers(variable_count, MULTIPLIERS + column_count)
        self._local.memory = memory = _ThreadMemory(
            create_empty_state(problem), node, frames, create_group_state(self._groups), table, task
        )
        return memory
