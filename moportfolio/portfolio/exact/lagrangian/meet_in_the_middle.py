"""Enumerates the completions of a node whose free variables share no link or general rule."""

import numpy as np

from moportfolio.core.bitsets import set_bit, toggle_bit
from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.portfolio.exact.lagrangian.flips import GroupState, list_flips, select_best_options
from moportfolio.portfolio.exact.lagrangian.node import STEPS, Duals, Node
from moportfolio.portfolio.exact.lagrangian.table import (
    CELL_COUNT,
    COLUMN,
    FLIP,
    GROUP_END,
    LEVEL_COUNT,
    LOW,
    MULTIPLIER,
    NEXT_DISTINCT,
    PARENT,
    PENALTY,
    REPLACED_VARIABLE,
    SHIFT,
    STATE,
    TOTALS,
    USAGE,
    VARIABLE,
    SubsetTable,
    count_subsets,
    fill_table,
    get_axis_usage,
    index_table,
)
from moportfolio.portfolio.exact.lagrangian.task import (
    ABORTED_THRESHOLD,
    EnumerationTask,
    is_work_limit_reached,
    raise_threshold,
)
from moportfolio.portfolio.formulation.problem import Problem, is_within_limits
from moportfolio.portfolio.formulation.state import SolutionState
from moportfolio.portfolio.pareto.dominance import (
    Store,
    add_point,
    find_weakly_dominating_index,
    is_full,
    is_stored_at,
    is_weakly_dominated,
)

_SUCCESS, _STORE_FULL, _INVALID_STATE_MERGE = range(3)
_HASH_FACTOR = 0x1E3779B97F4A7C15


@compile_callee
def _select_columns(
    problem: Problem, duals: Duals, table: SubsetTable, task: EnumerationTask
) -> None:
    """Set the table's axes, and the columns in which merged states must agree."""
    axes, factor, status = table.axes, np.int64(1), task.status[0]
    largest = second_largest = 0.0
    axes[0, MULTIPLIER] = axes[1, MULTIPLIER] = axes[0, COLUMN] = axes[1, COLUMN] = 0
    for column in range(len(table.hash_factors)):
        multiplier = -duals.multipliers[column]
        size = multiplier * problem.column_scales[column]
        factor *= _HASH_FACTOR
        # Merging may ignore a limit without a multiplier until a candidate violates one.
        is_hashed = status["is_strict"] or multiplier or column < problem.objective_count
        table.hash_factors[column] = factor if is_hashed else 0
        if size > largest:
            axes[1, COLUMN], axes[1, MULTIPLIER] = axes[0, COLUMN], axes[0, MULTIPLIER]
            axes[0, COLUMN], axes[0, MULTIPLIER] = column, multiplier
            largest, second_largest = size, largest
        elif size > second_largest:
            axes[1, COLUMN], axes[1, MULTIPLIER], second_largest = column, multiplier, size
    table.hash_factors[status["dominance_objective"]] = 0


@compile_inline
def _is_new_or_tied(task: EnumerationTask, known: Store, new_solutions: Store) -> bool:
    """Return whether `task.trial_totals` is new, or ties with a known point if ties are sought."""
    slot = find_weakly_dominating_index(known, task.trial_totals)
    if slot < 0:
        return not is_weakly_dominated(new_solutions, task.trial_totals)
    return task.tie_difference_mask.shape[1] > 0 and is_stored_at(known, slot, task.trial_totals)


@compile_callee
def _offer_solution(
    problem: Problem,
    table: SubsetTable,
    task: EnumerationTask,
    known: Store,
    new_solutions: Store,
    depth: int,
    state: int,
) -> int:
    """Store the path to `depth` joined with a table `state`, if `task.trial_totals` is feasible."""
    totals, flips, masks = task.trial_totals, table.flips, task.tie_difference_mask
    if not is_within_limits(problem, totals):
        if task.status[0]["is_strict"]:
            return _SUCCESS
        for column in range(problem.objective_count, problem.limits_end):
            if table.hash_factors[column] and totals[column] > problem.right_hand_sides[column]:
                return _SUCCESS
        # A subset that was merged into this state might have been feasible.
        return _INVALID_STATE_MERGE
    if is_full(new_solutions):
        return _STORE_FULL
    bits, level, ancestor = task.bits[1], depth, state
    for word in range(len(bits)):
        bits[word] = task.bits[0, word]
    while level or ancestor:
        flip = task.path[level, FLIP] if level else table.states[ancestor, FLIP]
        level, ancestor = (level - 1, ancestor) if level else (0, table.states[ancestor, PARENT])
        toggle_bit(bits, flips[flip, VARIABLE])
        if flips[flip, REPLACED_VARIABLE] >= 0:
            toggle_bit(bits, flips[flip, REPLACED_VARIABLE])
    slot = find_weakly_dominating_index(known, totals) if masks.shape[1] else -1
    if slot < 0:
        add_point(new_solutions, totals, bits, False)
        return _SUCCESS
    for word in range(len(bits)):
        masks[slot, word] |= bits[word] ^ known.bits[slot, word]
        masks[slot, word] |= table.tie_difference_mask[state, word]
    # The traversal takes the first flips of a run of equal ones, where any of them would do.
    for level in range(1, depth + 1):
        flip = task.path[level, FLIP]
        run_end = flips[flip, NEXT_DISTINCT]
        last_level = level + run_end - 1 - flip
        if last_level > depth or task.path[last_level, FLIP] != run_end - 1:
            for other in range(flip, run_end):
                set_bit(masks[slot], flips[other, VARIABLE])
    return _SUCCESS


@compile_callee
def _join_halves(
    problem: Problem,
    node: Node,
    table: SubsetTable,
    task: EnumerationTask,
    known: Store,
    new_solutions: Store,
    bound: int,
    flip_range: tuple[int, int],
    sort_error: int,
) -> int:
    """Traverse the subsets of the flips in `flip_range` depth first; pair each with the table."""
    path, axes, cells, totals, flips = (
        task.path,
        table.axes,
        table.cells,
        task.trial_totals,
        table.flips,
    )
    row_multiplier, column_multiplier = axes[0, MULTIPLIER], axes[1, MULTIPLIER]
    row_limit = problem.right_hand_sides[axes[0, COLUMN]] if row_multiplier else 0
    column_limit = problem.right_hand_sides[axes[1, COLUMN]] if column_multiplier else 0
    depth, flip, flip_end = 0, flip_range[0], flip_range[1]
    path[0, PENALTY] = 0
    while True:
        if is_work_limit_reached(task, node):
            raise_threshold(task)
        bound_gap = bound - task.status[0]["threshold"]
        if bound_gap < 0:
            return _SUCCESS
        path_gap, steps = bound_gap - path[depth, PENALTY], 2
        row_slack = row_limit - get_axis_usage(table, path[depth], 0)
        column_slack = column_limit - get_axis_usage(table, path[depth], 1)
        last_row = min((row_slack - axes[0, LOW]) >> axes[0, SHIFT], axes[0, CELL_COUNT] - 1)
        last_column = min((column_slack - axes[1, LOW]) >> axes[1, SHIFT], axes[1, CELL_COUNT] - 1)
        for row in range(last_row, -1, -1):
            max_usage = axes[0, LOW] + ((row + 1) << axes[0, SHIFT]) - 1
            row_gap = path_gap - row_multiplier * max(row_slack - max_usage, 0)
            if row_gap < 0:
                break
            for column in range(last_column, -1, -1):
                max_usage = axes[1, LOW] + ((column + 1) << axes[1, SHIFT]) - 1
                cell_gap = row_gap - column_multiplier * max(column_slack - max_usage, 0)
                if cell_gap < 0:
                    break
                cell = row * axes[1, CELL_COUNT] + column
                for index in range(table.cell_offsets[cell], table.cell_offsets[cell + 1]):
                    steps += 1
                    if cells[index, PENALTY] - sort_error >= cell_gap:
                        break
                    first = row_slack - cells[index, USAGE]
                    second = column_slack - cells[index, USAGE + 1]
                    penalty = (
                        cells[index, PENALTY] + row_multiplier * first + column_multiplier * second
                    )
                    if (first | second | (path_gap - penalty)) < 0:
                        continue
                    state, is_above_floor = cells[index, STATE], True
                    for total in range(len(totals)):
                        field = TOTALS + total
                        totals[total] = path[depth, field] + table.states[state, field]
                    for objective in range(len(task.floor)):
                        is_above_floor &= totals[objective] >= task.floor[objective]
                    steps += 1 + is_above_floor * len(task.floor) ** 2
                    if is_above_floor and _is_new_or_tied(task, known, new_solutions):
                        outcome = _offer_solution(
                            problem, table, task, known, new_solutions, depth, state
                        )
                        if outcome != _SUCCESS:
                            return outcome
        node.counts[STEPS] += steps
        while flip == flip_end or path[depth, PENALTY] + flips[flip, PENALTY] > bound_gap:
            if 0 < flip < flip_end and flips[flip - 1, GROUP_END] > flip:
                flip += 1  # Only the first flip of a group bounds the penalties of later ones.
            elif depth == 0:
                return _SUCCESS
            else:
                flip = flips[path[depth, FLIP], NEXT_DISTINCT]
                depth -= 1
        depth += 1
        path[depth, PENALTY] = path[depth - 1, PENALTY] + flips[flip, PENALTY]
        path[depth, FLIP] = flip
        for field in range(TOTALS, path.shape[1]):
            path[depth, field] = path[depth - 1, field] + flips[flip, field]
        flip = flips[flip, GROUP_END]


@compile_callee
def enumerate_completions(
    problem: Problem,
    state: SolutionState,
    node: Node,
    duals: Duals,
    groups: GroupState,
    table: SubsetTable,
    task: EnumerationTask,
    known: Store,
    new_solutions: Store,
    bound: int,
) -> None:
    """Offer every completion of the node that reaches the threshold, which this may raise."""
    status = task.status[0]
    bound += select_best_options(problem, state, node, duals, groups, task)
    while bound >= status["threshold"]:
        bound_gap, step_limit = bound - status["threshold"], status["step_limit"]
        flip_count = list_flips(state, node, groups, table, task, bound_gap)
        _select_columns(problem, duals, table, task)
        count_subsets(table, flip_count, bound_gap)
        table_flip_count, size, steps = fill_table(
            table, flip_count, bound_gap, step_limit, status["dominance_objective"], task.stop
        )
        level, other_counts = LEVEL_COUNT - 1, table.subset_counts[table_flip_count]
        while level > LEVEL_COUNT // 4 and 4 * other_counts[level] > step_limit:
            level -= 1
        if level < LEVEL_COUNT - 1 and bound_gap > 0:
            # The other half exceeds the step limit, so the threshold rises before it starts.
            status["threshold"] = bound - int(bound_gap * (level / LEVEL_COUNT))
            if level == LEVEL_COUNT // 4 and not task.stop[0]:
                continue
        node.counts[STEPS] += steps + 2 * size
        sort_error, flip_range = index_table(table, size, bound_gap), (table_flip_count, flip_count)
        outcome = _join_halves(
            problem, node, table, task, known, new_solutions, bound, flip_range, sort_error
        )
        if outcome == _STORE_FULL:
            status["threshold"] = ABORTED_THRESHOLD
        if outcome != _INVALID_STATE_MERGE:
            return
        status["is_strict"] = 1
