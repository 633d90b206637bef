"""One portfolio for each budget level, each within the next, with the best sum of totals."""

import heapq
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from moportfolio.analysis.nested_model import has_joint_model, solve_joint_model
from moportfolio.analysis.queries import build_fixing_limits, run_query
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import (
    compute_exact_totals,
    find_violated_conditions,
)

# A joint problem this small is solved sooner than further chains are built.
_SMALL_JOINT_VARIABLE_COUNT = 400
# With little time, one finished chain is worth more than several whose queries all time out.
_CHAIN_TIME_SHARE, _MIN_CHAIN_SECONDS, _MIN_QUERY_SECONDS = 0.3, 0.5, 0.08


class NestingSolver:
    """Selections are boolean arrays, (level_count, variable_count), by increasing budget.

    Args:
        levels: The same instance under each budget.
        objective: The objective whose totals are summed over the levels.
        free_selections: The best selection found for each level alone.
    """

    def __init__(
        self, levels: Sequence[Instance], objective: Objective, free_selections: np.ndarray
    ) -> None:
        self._levels, self._objective, self._free = levels, objective, free_selections
        self.best: np.ndarray | None = None
        self.bound: float | None = None  # on the sum of the totals, from the joint problem

    def solve_levels(
        self,
        deadline: Deadline,
        solve_instance: Callable[[Instance, Front | None], Front],
        is_free_proven: bool,
        is_good_enough: Callable[[np.ndarray], bool],
    ) -> bool:
        """Set `best`, and return whether it is proven. `is_good_enough` may end the search."""
        if not _find_nesting_violations(self._free).any():
            self.best = self._free
            return is_free_proven
        is_joint = has_joint_model(self._levels, self._objective)
        is_small = is_joint and self._free.size <= _SMALL_JOINT_VARIABLE_COUNT
        pivots = range(1 if is_small else len(self._levels))
        chain_deadline = _create_step_deadline(deadline, _CHAIN_TIME_SHARE, _MIN_CHAIN_SECONDS)
        min_seconds = _MIN_QUERY_SECONDS * (len(self._levels) - 1)
        for pivot in pivots:
            share = 1 / (len(pivots) - pivot)
            pivot_deadline = _create_step_deadline(chain_deadline, share, min_seconds)
            self._update_best(self._build_chain(pivot, pivot_deadline))
            if self.best is not None:
                if is_free_proven and self._sum_gains(self.best) == self._sum_gains(self._free):
                    return True
                if is_good_enough(self.best) or deadline.is_expired():
                    return False
        if not is_joint:
            return is_free_proven and self._branch_on_nesting(deadline)
        found, is_proven, self.bound = solve_joint_model(
            self._levels, self._objective, self.best, solve_instance
        )
        self._update_best(found)
        return is_proven

    def _build_chain(self, pivot: int, deadline: Deadline) -> np.ndarray | None:
        """Keep the free optimum of level `pivot`; extend it upwards, and cut it downwards."""
        chain, level_count = self._free.copy(), len(self._levels)
        none = np.zeros(chain.shape[1], bool)
        for position, level in enumerate([*range(pivot + 1, level_count), *range(pivot)[::-1]]):
            neighbour = chain[level - 1 if level > pivot else level + 1]
            is_in, is_out = (neighbour, none) if level > pivot else (none, ~neighbour)
            query_deadline = create_partial_deadline(deadline, 1 / (level_count - 1 - position))
            found, _ = self._solve_level(level, is_in, is_out, neighbour, query_deadline)
            if found is None and self._is_infeasible(level, neighbour):
                return None
            chain[level] = neighbour if found is None else found
        return chain

    def _branch_on_nesting(self, deadline: Deadline) -> bool:
        """Best-first branch-and-bound whose relaxation solves each level alone.

        It needs only `run_query`, so it holds for every kind of limit and objective.
        """
        node_numbers, no_fixings = count(), np.zeros((2, *self._free.shape), bool)
        heap = [(-self._sum_gains(self._free), next(node_numbers), self._free, no_fixings)]
        while heap and (self.best is None or -heap[0][0] > self._sum_gains(self.best)):
            _, _, selections, fixings = heapq.heappop(heap)
            if not len(violations := np.argwhere(_find_nesting_violations(selections))):
                self._update_best(selections)
                continue
            amounts = np.abs(self._objective.column.linear_coefficients[violations[:, 1]])
            level, variable = violations[amounts.argmax()]
            # Either the variable is in from `level` on, or it is out up to `level`.
            for side, affected in ((0, slice(level, None)), (1, slice(level + 1))):
                child, child_fixings = selections.copy(), fixings.copy()
                child_fixings[side, affected, variable] = True
                is_stale = child_fixings[side, :, variable] & (child[:, variable] == side)
                for index in np.flatnonzero(is_stale).tolist():
                    is_in, is_out = child_fixings[:, index]
                    start = (child[index] | is_in) & ~is_out
                    found, is_proven = self._solve_level(index, is_in, is_out, start, deadline)
                    if not is_proven:
                        return False
                    if found is None:
                        break
                    child[index] = found
                else:
                    node = (-self._sum_gains(child), next(node_numbers), child, child_fixings)
                    heapq.heappush(heap, node)
        return True

    def _solve_level(
        self,
        level: int,
        is_in: np.ndarray,
        is_out: np.ndarray,
        start: np.ndarray,
        deadline: Deadline,
    ) -> tuple[np.ndarray | None, bool]:
        instance = self._levels[level]
        limits = build_fixing_limits(instance, is_in, is_out)
        found, is_proven = run_query(
            instance, self._objective, limits, deadline, pack_bits(start[None])[0]
        )
        return None if found is None else unpack_bits(found.bits, len(start)), is_proven

    def _is_infeasible(self, level: int, selection: np.ndarray) -> bool:
        return bool(find_violated_conditions(self._levels[level], pack_bits(selection[None])))

    def _sum_gains(self, selections: np.ndarray) -> int:
        column, bits = self._objective.column, pack_bits(selections)
        total = sum(compute_exact_totals(self._levels[0], [column], bits)[0].tolist())
        return int(total if self._objective.sense == "max" else -total)

    def _update_best(self, selections: np.ndarray | None) -> None:
        if selections is not None and (
            self.best is None or self._sum_gains(selections) > self._sum_gains(self.best)
        ):
            self.best = selections


def _create_step_deadline(deadline: Deadline, share: float, min_seconds: float) -> Deadline:
    """Return a deadline after `share` of the remaining time, or `min_seconds` if that is longer."""
    remaining_seconds = max(min_seconds, deadline.get_remaining_seconds())
    return create_partial_deadline(deadline, max(share, min_seconds / remaining_seconds))


def _find_nesting_violations(selections: np.ndarray) -> np.ndarray:
    """Return where a level has a variable that the next level lacks."""
    return np.asarray(selections[:-1] & ~selections[1:])
