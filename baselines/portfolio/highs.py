"""HiGHS as a solver of the linear model: one thread, no optimality gap."""

from collections.abc import Sequence

import highspy
import numpy as np

from moportfolio.baselines.portfolio.linear import (
    Constraint,
    LinearModel,
    MilpResult,
    compute_abs_sum,
)
from moportfolio.core.highs_options import run_highs, set_highs_options

# HiGHS works in floats with tolerances. Where a sum can exceed this, it may not distinguish
# consecutive integers, so its solutions are used but never reported as proven.
MAX_RELIABLE_SUM = 10**9


class HighsSolver:
    def __init__(self, model: LinearModel) -> None:
        self._model = model
        self._highs = highs = highspy.Highs()
        set_highs_options(highs, output_flag=False, threads=1, mip_rel_gap=0.0, mip_abs_gap=0.0)

        bounds = np.array(model.bounds, dtype=float)
        self._variables = np.arange(len(bounds), dtype=np.int32)
        integers = self._variables[model.integer_indices]
        types = np.full(len(integers), highspy.HighsVarType.kInteger, dtype=np.uint8)
        _check_status(highs.addVars(len(bounds), *bounds.T.copy()))
        _check_status(highs.changeColsIntegrality(len(integers), integers, types))
        _check_status(highs.changeObjectiveSense(highspy.ObjSense.kMaximize))
        self._add_constraints(model.constraints)

        self._objectives = np.zeros((len(model.objectives), len(bounds)))
        for coefficients, terms in zip(self._objectives, model.objectives, strict=True):
            coefficients[list(terms)] = list(terms.values())
        self._is_reliable = model.compute_max_abs_sum() <= MAX_RELIABLE_SUM

    def solve_weighted_sum(
        self, weights: Sequence[float], constraints: Sequence[Constraint], time_limit: float
    ) -> MilpResult:
        highs = self._highs
        costs = np.array(weights, dtype=float) @ self._objectives
        costs /= max(1, abs(costs).sum() / MAX_RELIABLE_SUM)
        _check_status(highs.changeColsCost(len(costs), self._variables, costs))
        self._add_constraints(constraints)
        set_highs_options(highs, time_limit=float(time_limit))
        run_highs(highs)

        is_finished = highs.getModelStatus() in (
            highspy.HighsModelStatus.kOptimal,
            highspy.HighsModelStatus.kInfeasible,
        )
        selection = None
        if highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
            selection = self._model.convert_solution(highs.getSolution().col_value)
        added = np.arange(len(self._model.constraints), highs.getNumRow(), dtype=np.int32)
        _check_status(highs.deleteRows(len(added), added))
        return MilpResult(selection, is_finished and self._is_reliable)

    def _add_constraints(self, constraints: Sequence[Constraint]) -> None:
        for terms, bound in constraints:
            # HiGHS rejects very large coefficients.
            scale = max(1, compute_abs_sum(terms) / MAX_RELIABLE_SUM)
            variables = np.array(list(terms), dtype=np.int32)
            values = np.array(list(terms.values()), dtype=float) / scale
            _check_status(self._highs.addRow(-np.inf, bound / scale, len(terms), variables, values))


def _check_status(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS returned kError while the model was being built.")
