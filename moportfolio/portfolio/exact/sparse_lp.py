"""The LP relaxation above one local bound, in HiGHS. Any multipliers give a valid bound."""

from typing import NamedTuple

import highspy
import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.highs_options import set_highs_options, try_highs
from moportfolio.portfolio.formulation.milp import build_milp, create_highs_model
from moportfolio.portfolio.formulation.problem import Problem

MAX_ITERATION_COUNT = 50_000
# The work of a run, fitted to its time. An iteration passes over the rows and the columns.
_WORK_PER_RUN, _WORK_PER_ENTRY, _WORK_PER_ITERATION, _WORK_PER_ITERATION_LINE = 50_000, 20, 1000, 1


class Multipliers(NamedTuple):
    """Non-negative floats, for the integer rows of the `Milp`."""

    weights: np.ndarray  # (objective_count,)
    rows: np.ndarray  # (row_count,)


class SparseLp:
    """Maximises the margin by which every scaled objective exceeds a local bound."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._problem, self._deadline = problem, deadline
        milp = self._milp = build_milp(problem)
        objective_count, row_count = problem.objective_count, len(milp.rows.bounds)
        self._entry_rows = milp.rows.list_entry_rows()
        # Rows are divided by their mean coefficient, which keeps them in the range of HiGHS.
        scales = self._row_scales = milp.rows.compute_scales()
        scales[: milp.dense_limit_count] = problem.column_scales[
            objective_count : problem.limits_end
        ]
        model = create_highs_model(milp, np.zeros(milp.objectives.shape[1]), scales)
        model.integrality_ = []
        highs = self._highs = highspy.Highs()
        set_highs_options(highs, output_flag=False, threads=1, presolve="off")
        self._is_loaded = highs.passModel(model) != highspy.HighsStatus.kError
        self._objective_rows = row_count + np.arange(objective_count, dtype=np.int32)
        if self._is_loaded:
            highs.addCol(1.0, -np.inf, np.inf, 0, [], [])
            for objective, scale in zip(milp.objectives, problem.column_scales, strict=False):
                row = np.append(-objective / scale, 1.0)
                status = highs.addRow(
                    -np.inf, 0.0, np.count_nonzero(row), row.nonzero()[0], row[row != 0]
                )
                self._is_loaded &= status != highspy.HighsStatus.kError
        self._run_work = _WORK_PER_RUN + _WORK_PER_ENTRY * (
            len(milp.rows.entries) + milp.objectives.size
        )
        line_count = row_count + milp.objectives.shape[1]
        self._iteration_work = _WORK_PER_ITERATION + _WORK_PER_ITERATION_LINE * line_count
        self.work = 0

    def solve_above(self, lower_bound: np.ndarray, max_work: float = np.inf) -> Multipliers | None:
        """Return the multipliers after up to about `max_work`, or None if HiGHS has none."""
        highs, rows = self._highs, self._objective_rows
        self.work += self._run_work
        if not self._is_loaded:
            return None
        scales = self._problem.column_scales[: len(rows)]
        highs.changeRowsBounds(len(rows), rows, np.full(len(rows), -np.inf), -lower_bound / scales)
        set_highs_options(
            highs,
            # The time limit of an LP counts its earlier runs.
            time_limit=self._deadline.get_remaining_seconds() + highs.getRunTime(),
            simplex_iteration_limit=int(
                min(1 + max_work / self._iteration_work, MAX_ITERATION_COUNT)
            ),
        )
        if not try_highs(highs):
            return None
        self.work += self._iteration_work * max(highs.getInfo().simplex_iteration_count, 0)
        if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            _, is_valid, duals = highs.getDualRay()
        else:
            solution = highs.getSolution()
            is_valid, duals = solution.dual_valid, solution.row_dual
        values = np.abs(duals)
        if not (is_valid and 1e-9 < values.sum() < 1e30):
            return None
        return Multipliers(values[rows] / scales, values[: rows[0]] / self._row_scales)

    @property
    def is_optimal(self) -> bool:
        """Whether the last run reached its optimum."""
        return bool(self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal)

    def get_primal_values(self) -> np.ndarray:
        """Return the value of each binary variable in the last run."""
        return np.array(self._highs.getSolution().col_value[: self._milp.variable_count])

    def split_multipliers(self, multipliers: Multipliers) -> tuple[np.ndarray, np.ndarray]:
        """Return the multipliers of the problem's columns, and those of its sparse rows."""
        problem, limit_count = self._problem, self._milp.dense_limit_count
        columns = np.zeros(len(problem.column_scales))
        columns[: problem.limits_end] = np.append(
            multipliers.weights, multipliers.rows[:limit_count]
        )
        return columns, multipliers.rows[limit_count : limit_count + len(problem.sparse_bounds)]

    def compute_bound(self, multipliers: Multipliers) -> float:
        """Return a number that the weighted sum of no feasible solution exceeds."""
        milp, (weights, rows) = self._milp, multipliers
        column_count = milp.objectives.shape[1]
        terms = rows[self._entry_rows] * milp.rows.entries[:, 1]
        reduced_costs = weights @ milp.objectives
        reduced_costs -= np.bincount(milp.rows.entries[:, 0], terms, column_count)
        bound = rows @ milp.rows.bounds + np.maximum(reduced_costs, 0).sum()
        # A float sum of n products errs by less than n * 2**-52 times the sum of their sizes.
        magnitude = (weights @ np.abs(milp.objectives)).sum() + np.abs(terms).sum()
        magnitude += rows @ np.abs(milp.rows.bounds)
        return float(bound + (len(rows) + column_count + 16) * 2.0**-52 * magnitude)
