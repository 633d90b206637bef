"""Finds variables with one feasible value, so that they do not set an objective's rounding step."""

import numpy as np

from moportfolio.portfolio.formulation.rule_rows import RuleRows

_MAX_PASS_COUNT = 32
_MAX_PROBE_COUNT = 8
_OUTLIER_RATIO = 1000  # to the lower quartile of the magnitudes


class BoundPropagator:
    """Propagates bounds through limit columns and rule rows.

    `limit_columns` each hold the int64 coefficients of the variables and then of the links.
    """

    def __init__(
        self,
        variable_count: int,
        limit_columns: list[np.ndarray],
        right_hand_sides: list[int],
        rules: RuleRows,
    ) -> None:
        self._variable_count = variable_count
        supports = [np.flatnonzero(column[:variable_count]) for column in limit_columns]
        values = [column[support] for column, support in zip(limit_columns, supports, strict=True)]
        self._variables = np.concatenate([*supports, rules.entries[:, 0]])
        self._values = np.concatenate([*values, rules.entries[:, 1]])
        lengths = np.array([*map(len, supports), *np.diff(rules.offsets)], np.int64)
        self._rows = np.arange(len(lengths)).repeat(lengths)
        min_link_sums = [np.minimum(column[variable_count:], 0).sum() for column in limit_columns]
        bounds = np.array(right_hand_sides, np.int64) - np.array(min_link_sums, np.int64)
        self._bounds = np.concatenate([bounds, rules.bounds])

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
