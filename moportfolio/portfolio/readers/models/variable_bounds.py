"""Finite integer bounds for every variable, derived from the rows where they are missing."""

import numpy as np
from scipy.sparse import coo_array, vstack
lazy from scipy.optimize import linprog

from moportfolio.core.errors import InputError, format_quoted_list, quote_text
from moportfolio.portfolio.readers.models.linear_model import LinearModel

_MAX_ROUND_COUNT = 30
_MAX_LP_COUNT = 500
_LP_TIME_LIMIT = 10  # seconds, for each
_RELATIVE_MARGIN = 1e-6  # covers rounding: a derived bound may be loose, but must be valid
_LP_OPTIMAL, _LP_INFEASIBLE = 0, 2


def derive_integer_bounds(model: LinearModel) -> LinearModel:
    """Round the bounds of `model` inwards, and derive each infinite one from the rows."""
    bounds = np.array([np.ceil(model.lower), np.floor(model.upper)])
    is_empty = ~(bounds[0] <= bounds[1]) | (bounds[0] == np.inf) | (bounds[1] == -np.inf)
    for index in np.flatnonzero(is_empty)[:1]:
        raise InputError(
            f"the variable {quote_text(model.variable_names[index])} has no whole value from "
            f"{model.lower[index]:g} to {model.upper[index]:g}. Give it a lower and an upper bound."
        )
    is_missing = np.isinf(bounds)
    if is_missing.any():
        limits = np.concatenate([model.row_upper, -model.row_lower])
        is_finite = np.isfinite(limits)
        matrix = vstack([model.matrix, -model.matrix], "csr")[is_finite].tocoo()
        matrix.eliminate_zeros()
        _complete_bounds(model, matrix, limits[is_finite], bounds, is_missing)
    return model._replace(lower=bounds[0], upper=bounds[1])


def _complete_bounds(
    model: LinearModel,
    matrix: coo_array,
    limits: np.ndarray,
    bounds: np.ndarray,
    is_missing: np.ndarray,
) -> None:
    """Make `bounds`, (2, variable_count), finite for `matrix @ x <= limits`, in place.

    An LP finds a bound that only several rows imply together. If the rows are infeasible, any
    bounds keep them so, and the solver then names the conflict.
    """
    for _ in range(_MAX_LP_COUNT):
        _propagate_bounds(matrix, limits, bounds, is_missing)
        sides, indices = np.isinf(bounds).nonzero()
        if not len(indices):
            return
        side, index = sides[0], indices[0]
        costs = np.zeros(bounds.shape[1])
        costs[index] = sign = -1 if side else 1
        options = {"time_limit": _LP_TIME_LIMIT, "presolve": False}
        result = linprog(costs, matrix, limits, bounds=bounds.T, options=options)
        if result.status == _LP_INFEASIBLE:
            bounds[0] = np.where(np.isinf(bounds[0]), np.minimum(bounds[1], 0), bounds[0])
            bounds[1] = np.where(np.isinf(bounds[1]), np.maximum(bounds[0], 0), bounds[1])
            return
        if result.status != _LP_OPTIMAL:
            break
        bounds[side, index] = sign * np.ceil(result.fun - _RELATIVE_MARGIN * (1 + abs(result.fun)))
        _restore_order(bounds, is_missing)
    others = [model.variable_names[other] for other in sorted(set(indices.tolist()) - {index})]
    raise InputError(
        f"the variable {quote_text(model.variable_names[index])} has no "
        f"{'upper' if side else 'lower'} bound, and none was found in the rows. Give it one."
        + (f" Check {format_quoted_list(others)} too." if others else "")
    )


def _propagate_bounds(
    matrix: coo_array, limits: np.ndarray, bounds: np.ndarray, is_missing: np.ndarray
) -> None:
    """Tighten the `is_missing` bounds by each row's least activity, in place."""
    rows, columns, values = matrix.row, matrix.col, matrix.data
    is_positive = values > 0
    for _ in range(_MAX_ROUND_COUNT):
        least = values * np.where(is_positive, *bounds[:, columns])
        is_infinite = np.isinf(least)
        least[is_infinite] = 0
        infinite_counts, activities, magnitudes = (
            np.bincount(rows, weights, len(limits))[rows]
            for weights in (is_infinite, least, abs(least))
        )
        margins = 1e-10 * (magnitudes + abs(limits[rows]))
        steps = np.floor((limits[rows] - activities + least + margins) / abs(values))
        steps[infinite_counts > is_infinite] = np.inf
        implied = np.array([-bounds[0], bounds[1]])
        np.minimum.at(implied, (is_positive.astype(int), columns), steps)
        implied[0] *= -1
        previous = bounds.copy()
        bounds[is_missing] = implied[is_missing]
        is_infeasible = (bounds[0] > bounds[1]).any()
        _restore_order(bounds, is_missing)
        if is_infeasible or (bounds == previous).all():
            return


def _restore_order(bounds: np.ndarray, is_missing: np.ndarray) -> None:
    """Move each derived bound that has crossed the other side back to it."""
    bounds[1] = np.where(is_missing[1], bounds.max(axis=0), bounds[1])
    bounds[0] = bounds.min(axis=0)
