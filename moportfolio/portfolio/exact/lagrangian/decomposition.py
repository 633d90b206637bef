"""Extra limits that narrow a subproblem where links or rules make the front non-convex."""

from collections.abc import Iterator

import numpy as np

from moportfolio.portfolio.formulation.problem import Problem, compute_column_bounds


def _find_cardinality_column(problem: Problem) -> int:
    """Return the column of a cap on the variable count below the mean link degree, or 0."""
    for column in range(problem.objective_count, problem.limits_end):
        is_small = (
            0
            < problem.right_hand_sides[column]
            < len(problem.link_targets) / len(problem.coefficients)
        )
        if (
            is_small
            and column not in problem.link_columns
            and (problem.coefficients[:, column] == 1).all()
        ):
            return column
    return 0


class SubproblemDecomposition:
    """`problem` has the extra limits, fully relaxed. A subproblem is enumerated case by case.

    A subproblem's floor becomes a limit with a multiplier, or the search of a non-convex part would
    branch through all that lies on either side of it. Dense links gain with the square of the
    count, which no single multiplier follows, so under a cardinality cap each count is a case.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.cardinality_column = problem, _find_cardinality_column(problem)
        is_coupled = len(problem.link_targets) or len(problem.sparse_entries_by_variable)
        objectives = range(problem.objective_count if is_coupled else 0)
        self._floored = [
            objective for objective in objectives if objective not in problem.link_columns
        ]
        negated = self._floored + [self.cardinality_column] * bool(self.cardinality_column)
        self._end, self._added = problem.limits_end, len(negated)
        if negated:
            self.problem = problem._replace(
                limits_end=self._end + self._added,
                coefficients=self.insert_columns(
                    problem.coefficients, -problem.coefficients[:, negated]
                ),
                right_hand_sides=self.insert_columns(
                    problem.right_hand_sides, -compute_column_bounds(problem)[0][negated]
                ),
                column_scales=self.insert_columns(
                    problem.column_scales, problem.column_scales[negated]
                ),
                link_columns=problem.link_columns
                + self._added * (problem.link_columns >= self._end),
            )

    def insert_columns(self, table: np.ndarray, values: np.ndarray | int) -> np.ndarray:
        """Insert `values` for the extra limits into a `table` over the original columns."""
        if not self._added:
            return table
        return np.ascontiguousarray(np.insert(table, [self._end] * self._added, values, axis=-1))

    def generate_cases(self, floor: np.ndarray) -> Iterator[Problem]:
        """Yield problems that together hold every solution at or above `floor`."""
        if not self._added:
            yield self.problem
            return
        right_hand_side = self.problem.right_hand_sides.copy()
        right_hand_side[self._end : self._end + len(self._floored)] = -floor[self._floored]
        for count in range(
            right_hand_side[self.cardinality_column] + 1 if self.cardinality_column else 1
        ):
            if self.cardinality_column:
                (
                    right_hand_side[self.cardinality_column],
                    right_hand_side[self._end + self._added - 1],
                ) = count, -count
            yield self.problem._replace(right_hand_sides=right_hand_side.copy())
