"""Finds variables with one feasible value, so that they do not set an objective's rounding step."""

import numpy as np

from moportfolio.portfolio.formulation.sparse_rows import SparseRows

_MAX_PASS_COUNT = 32
_MAX_PROBE_COUNT = 8
_OUTLIER_RATIO = 1000  # to the lower quartile of the magnitudes


class BoundPropagator:
    """Propagates the variables' bounds through sparse rows."""

    def __init__(self, variable_count: int, rows: SparseRows) -> None:
        self._variable_count, self._bounds = variable_count, rows.bounds
        (self._variables, self._values), self._rows = rows.entries.T, rows.list_entry_rows()

    def find_bounds(self, magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each variable's lower and upper bound, probing outliers in `magnitudes`."""
        lower, upper = np.zeros(self._variable_count, bool), np.ones(self._variable_count, bool)
        if not self._propagate_bounds(lower, upper):
            return np.zeros_like(lower), np.ones_like(upper)
        order = np.flatnonzero(magnitudes)
        order = order[magnitudes[order].argsort()]
        for index in order[::-1][upper[order[::-1]]][:_MAX_PROBE_COUNT]:
            if magnitudes[index] // _OUTLIER_RATIO >= magnitudes[order[len(order) // 4]]:
                probed_lower = lower.copy()
                probed_lower[index] = True
                upper[index] = lower[index] or self._propagate_bounds(probed_lower, upper.copy())
        return lower, upper

    def _propagate_bounds(self, lower: np.ndarray, upper: np.ndarray) -> bool:
        """Tighten the bounds in place; return False if they are proven infeasible."""
        variables, values = self._variables, self._values
        for _ in range(_MAX_PASS_COUNT):
            slack = self._bounds.copy()
            is_counted = np.where(values > 0, lower[variables], upper[variables])
            np.subtract.at(slack, self._rows, values * is_counted)
            if (slack < 0).any() or (lower > upper).any():
                return False
            is_forced = (lower < upper)[variables] & (np.abs(values) > slack[self._rows])
            if not is_forced.any():
                break
            upper[variables[is_forced & (values > 0)]] = False
            lower[variables[is_forced & (values < 0)]] = True
        return not (lower > upper).any()
