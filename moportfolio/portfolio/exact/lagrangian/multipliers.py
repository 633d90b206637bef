"""Turns float multipliers into integer duals that no bound can overflow with."""

from collections.abc import Iterator

import numpy as np

from moportfolio.portfolio.exact.lagrangian.node import LEFT, LINK, RIGHT, SHARE, VALUE, Duals
from moportfolio.portfolio.formulation.problem import (
    Problem,
    compute_column_bounds,
    get_sparse_rows,
)

# Of an int64: objectives, dense limits, rules and sparse limits each get this much.
HEADROOM = 2**57
_MIN_SCALE, _PRECISION = 2.0**40, 2.0**22
_MAX_MULTIPLIER_RATIO = 2**14


class MultiplierScaler:
    """The scales and upper bounds of the integer multipliers of one problem."""

    def __init__(self, problem: Problem, cardinality_column: int) -> None:
        self._problem, self._cardinality_column = problem, cardinality_column
        lowest, highest = compute_column_bounds(problem)
        self._sizes = 2.0 * (highest - lowest + 1)  # at least any |total| + |right-hand side|
        # Large coefficients leave few bits. A third of them lets a tight limit's multiplier exceed
        # the weights, and the rest make the multipliers precise.
        largest = self._sizes[: problem.limits_end].max()
        self._total = max(_MIN_SCALE, largest * min(_PRECISION, (HEADROOM / largest) ** (2 / 3)))
        limits = slice(problem.objective_count, problem.limits_end)
        self._max_initial_multipliers = np.zeros(len(lowest), np.int64)
        self._max_initial_multipliers[limits] = (
            HEADROOM / self._sizes[limits] / max(len(lowest[limits]), 1)
        )
        # Link values are computed once, so a limit with links keeps a constant multiplier.
        self._max_multipliers = self._max_initial_multipliers.copy()
        self._max_multipliers[problem.link_columns] = 0
        rule_count, rows = problem.rule_count, get_sparse_rows(problem)
        self._max_rule_multiplier = HEADROOM // (2 * int(rows.offsets[rule_count]) + rule_count + 1)
        self._row_sizes = np.ones(len(rows.bounds))
        self._max_row_multipliers = np.full(len(rows.bounds), float(self._max_rule_multiplier))
        if limit_count := len(rows.bounds) - rule_count:
            sizes = 2.0 * (rows.sum_by_row(np.abs(rows.entries[:, 1]))[rule_count:] + 1)
            self._row_sizes[rule_count:] = sizes
            self._max_row_multipliers[rule_count:] = HEADROOM / sizes / limit_count
        owner = np.arange(len(problem.coefficients)).repeat(np.diff(problem.link_offsets))
        once = (owner < problem.link_targets).nonzero()[0]
        self.links = np.zeros((len(once), 5), np.int64)
        self.links[:, LEFT], self.links[:, RIGHT] = owner[once], problem.link_targets[once]
        self.links[:, LINK] = once

    def create_duals(
        self, multipliers: np.ndarray, rule_multipliers: np.ndarray
    ) -> Iterator[Duals]:
        """Yield duals for each row of multipliers, which are at least 0 and not all 0."""
        objectives = self._problem.objective_count
        sizes = multipliers * self._sizes
        weights, everything = (
            sizes[:, :objectives].sum(1),
            sizes.sum(1) + rule_multipliers @ self._row_sizes,
        )
        # A proof of infeasibility has no weights, and takes its scale from the limits.
        basis = np.where(
            weights > 0, np.maximum(weights, everything / _MAX_MULTIPLIER_RATIO), everything
        )
        scales = self._total / basis[:, None]
        whole = np.rint(multipliers * scales)
        whole[:, objectives:] = -np.minimum(
            whole[:, objectives:], self._max_initial_multipliers[objectives:]
        )
        whole_rules = np.minimum(rule_multipliers * scales, self._max_row_multipliers).astype(
            np.int64
        )
        for row, rule_row in zip(whole.astype(np.int64), whole_rules, strict=True):
            yield self._build_duals(row, rule_row)

    def release_linked_limits(self, duals: Duals) -> Duals | None:
        """Return `duals` with the multipliers of linked limits variable, if all of those are 0.

        The link values do not follow these multipliers, so the resulting bound is not valid.
        """
        is_constant = self._max_multipliers < self._max_initial_multipliers
        if not is_constant.any() or duals.multipliers[is_constant].any():
            return None
        return duals._replace(max_multipliers=self._max_initial_multipliers)

    def update_link_values(self, duals: Duals) -> Duals:
        """Return valid duals with the multipliers of `duals`."""
        return self._build_duals(duals.multipliers, duals.rule_multipliers)

    def _build_duals(self, multipliers: np.ndarray, rule_multipliers: np.ndarray) -> Duals:
        problem, links = self._problem, self.links.copy()
        if len(links):
            coefficients = problem.link_coefficients[links[:, LINK]]
            links[:, VALUE] = coefficients @ multipliers[problem.link_columns]
            links[:, SHARE] = np.abs(links[:, VALUE]) // 2
        return Duals(
            multipliers,
            rule_multipliers,
            links,
            self._max_multipliers,
            self._max_rule_multiplier,
            self._cardinality_column,
        )
