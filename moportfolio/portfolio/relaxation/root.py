"""The LP relaxation of a whole problem under weighted sums of its objectives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_kernel
from moportfolio.core.simd import compute_dot, pad_to_lanes
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.relaxation.model import MAX_ROW_COUNT, LinearModel, build_linear_model
from moportfolio.portfolio.relaxation.node import (
    BASIC_COUNT,
    COLUMN,
    ENTRY_COUNT,
    KEY,
    VARIABLE,
    Arena,
    build_node,
    compute_max_node_size,
    create_arena,
    get_bits_offset,
    get_entry,
    get_node_size,
    open_node,
    reset_basis,
)
from moportfolio.portfolio.relaxation.separation import (
    SeparationState,
    create_separation_state,
    separate_cuts,
    separate_sparse_rows,
)
from moportfolio.portfolio.relaxation.simplex import (
    CUT_OFF,
    compute_dual_bound,
    create_workspace_memory,
    open_workspace,
    run_dual_simplex,
)

_MAX_SEPARATION_ROUNDS = 60
_MIN_CUT_VIOLATION = 0.01  # in typical coefficients
_WORK_PER_CALL, _MAX_CALL_COUNT = 40_000_000, 200  # a call takes about 0.1 s
_MAX_ROOT_CELLS = 2**20  # no row is added beyond this many coefficients


class Relaxations(NamedTuple):
    """One row for each weight vector, in the units of the problem."""

    values: np.ndarray  # (count, variable_count) in [0, 1]
    penalties: np.ndarray  # (count, variable_count) reduced cost against the group's best
    null_penalties: np.ndarray  # (count, variable_count) the same for choosing none of the group
    multipliers: np.ndarray  # (count, limits_end): the weights, then the limits' multipliers
    bounds: np.ndarray  # (count,) rigorous bounds on multipliers . objectives; -inf if infeasible
    points: np.ndarray  # (count, objective_count) the objective values of the LP solution


@compile_kernel
def _solve_root(
    model: LinearModel,
    arena: Arena,
    memory: np.ndarray,
    state: SeparationState,
    result: Relaxations,
    index: int,
    groups: np.ndarray,
    is_resumed: bool,
    work_limit: int,
) -> tuple[int, int, bool]:
    """Fill row `index` of `result`. Return the node size, the work, and whether rows ran out.

    With no `groups`, the node in `arena` is reused with the rows that it has. If the work exceeds
    `work_limit`, the result is a valid but weaker bound, and a call with `is_resumed` continues.
    """
    if len(groups):
        build_node(model, arena, 0, state.term_state.candidates[:0], groups)
    node, workspace = open_node(arena, 0), open_workspace(memory, arena.width)
    if not is_resumed:
        reset_basis(node, workspace.weights)
    entry_count, key_bits = node.header[ENTRY_COUNT], arena.integers[get_bits_offset(arena) :]
    work, is_full, status = 0, False, CUT_OFF
    iteration_work = (entry_count + node.width) * node.stride // 8
    for round_index in range(_MAX_SEPARATION_ROUNDS + 1):
        iteration_limit = min(50 + 20 * node.width, max(work_limit - work, 0) // iteration_work)
        status, iteration_count = run_dual_simplex(node, workspace, 0.0, iteration_limit)
        work += (iteration_count + 2) * iteration_work
        if status == CUT_OFF or round_index == _MAX_SEPARATION_ROUNDS or work > work_limit:
            break
        added_count, is_full = separate_sparse_rows(model, node, workspace, state)
        if len(model.terms.columns) and not is_full:
            cut_count, is_full = separate_cuts(
                model, node, workspace, state, key_bits, _MIN_CUT_VIOLATION
            )
            added_count += cut_count
            work += cut_count * entry_count * len(state.term_state.trial_cells) // 8
        if added_count == 0:
            break
    bound = compute_dual_bound(node, workspace.weights, node.multipliers, True)
    for row in range(model.row_count):
        result.multipliers[index, row] = node.multipliers[row] * model.row_scales[row]
    for objective in range(model.objective_count):
        bound += node.multipliers[objective] * node.floors[objective]
        value = node.floors[objective] + workspace.residuals[objective]
        result.points[index, objective] = value / model.row_scales[objective]
    result.bounds[index] = -np.inf if status == CUT_OFF else bound

    values, variable_count = result.values[index], result.values.shape[1]
    for variable in range(variable_count):
        values[variable] = (node.bits[variable >> 6] >> (variable & 63)) & 1
    for position in range(node.header[BASIC_COUNT]):
        entry = get_entry(node, node.basics[position])
        for field, sign in ((VARIABLE, 1.0), (KEY, -1.0)):
            if entry[field] < variable_count:
                values[int(entry[field])] += sign * workspace.values[position]
    for entry_index in range(entry_count):
        entry = get_entry(node, entry_index)
        penalty = max(compute_dot(node.multipliers, entry, COLUMN, node.width), 0.0)
        if entry[VARIABLE] < variable_count:
            result.penalties[index, int(entry[VARIABLE])] = penalty
        elif entry[KEY] < variable_count:
            result.null_penalties[index, int(entry[KEY])] = penalty
    return get_node_size(arena, node), work, is_full


class RootSolver:
    """Solves root LPs one after another, widening the node while violated rows do not fit."""

    def __init__(self, model: LinearModel, variable_count: int) -> None:
        self.model, self._variable_count = model, variable_count
        self.entry_count = len(model.options) - len(model.group_offsets) + 1
        self.work = 0
        self.is_truncated = False  # whether a root lacked room for its violated rows
        self._state = create_separation_state(model)
        spare_count = min(len(model.sparse_bounds), 3) + 6 * len(model.terms.columns)
        self._allocate_arena(pad_to_lanes(model.row_count + spare_count))

    def _allocate_arena(self, width: int) -> None:
        size = compute_max_node_size(self.model, width, self.entry_count)
        self._arena = create_arena(self.model, width, size)
        self._memory = create_workspace_memory(width, self.entry_count)
        self._groups = np.arange(len(self.model.group_offsets) - 1)

    def solve_roots(
        self, weights: np.ndarray, stop: np.ndarray, poll_stop: Callable[[], object] = bool
    ) -> tuple[Relaxations, list[Arena]]:
        """Return the relaxations for the rows of `weights`, and a copy of each optimal node."""
        model, count = self.model, len(weights)
        result = Relaxations(
            np.zeros((count, self._variable_count)),
            np.zeros((count, self._variable_count)),
            np.zeros((count, self._variable_count)),
            np.empty((count, model.row_count)),
            np.empty(count),
            np.empty((count, model.objective_count)),
        )
        nodes: list[Arena] = []
        while (index := len(nodes)) < count:
            arena, objectives = self._arena, slice(model.objective_count)
            self._memory[objectives] = weights[index] / model.row_scales[objectives]
            for call_index in range(_MAX_CALL_COUNT):
                poll_stop()  # Once this sets `stop`, each root takes no pivot.
                work_limit = 0 if stop[0] else _WORK_PER_CALL
                result.penalties[index] = result.null_penalties[index] = 0
                arguments = self._memory, self._state, result, index, self._groups
                size, work, is_full = _solve_root(
                    model, arena, *arguments, call_index > 0, work_limit
                )
                self.work += work // 3 + 2000
                self._groups = self._groups[:0]
                if work <= work_limit or stop[0] or result.bounds[index] == -np.inf:
                    break
            wider = pad_to_lanes(arena.width * 3 // 2)
            if (
                is_full
                and not stop[0]
                and wider <= min(MAX_ROW_COUNT, _MAX_ROOT_CELLS // (self.entry_count + 1))
            ):
                self._allocate_arena(wider)
            else:
                self.is_truncated |= is_full
                nodes.append(arena._replace(floats=arena.floats[:size].copy()))
        # The kernel stores a group's null penalty at its key only.
        groups = model.variable_groups[: self._variable_count]
        for row in result.null_penalties:
            row[:] = np.bincount(groups, row)[groups]
        return result, nodes


def solve_relaxations(problem: Problem, weights: np.ndarray) -> Relaxations:
    """Solve the LP for each row of `weights`, given on objectives scaled by `column_scales`."""
    solver = RootSolver(build_linear_model(problem), len(problem.coefficients))
    scaled_weights = weights / problem.column_scales[: problem.objective_count]
    return solver.solve_roots(scaled_weights, np.zeros(1, np.int64))[0]
