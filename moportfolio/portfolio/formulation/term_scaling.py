"""Scales an expansion to int64, and moves a linear part out of each term so that it is >= 0."""

import math
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.convex_terms import ConvexTerm
from moportfolio.portfolio.formulation.expansion import ExactTerm, Expansion
from moportfolio.portfolio.formulation.flow_terms import FlowTerm
from moportfolio.portfolio.model.integers import (
    compute_max_magnitude,
    narrow_integers,
    sum_magnitudes,
    widen_integers,
)
from moportfolio.portfolio.model.scaling import scale_coefficients
from moportfolio.portfolio.model.variables import Variables

_MAX_COVARIANCE_VARIABLE_COUNT = 2_000


class KernelColumn(NamedTuple):
    """A column in multiples of `step`."""

    coefficients: np.ndarray  # int64: the variables, then the links
    step: int  # in the units of the exact column
    is_rounded: bool
    terms: tuple[ConvexTerm, ...] = ()  # `column_index` is set when the problem is assembled
    auxiliary: np.ndarray = np.empty(0, np.int64)  # coefficients of the first auxiliary variables
    constant: int = 0  # in the units of the exact column; the kernels' totals leave it out


def scale_expansion(expansion: Expansion, variables: Variables, round_down: bool) -> KernelColumn:
    """Return `expansion` as the kernels add it up. Rounding down never raises a total."""
    arrays = [expansion.linear, expansion.quadratic]
    size = sum(map(sum_magnitudes, arrays))
    for term in expansion.terms:
        arrays += [term.coefficients, term.constants]
        magnitude = sum_magnitudes(np.abs(term.coefficients).max(axis=1))
        magnitude *= term.network.share_denominator if term.network else 1
        # A mean and a deviation from it take up to three times the largest magnitude.
        size += 3 * (magnitude + compute_max_magnitude(term.constants)) * max(term.total_weight, 1)
    exact = np.concatenate([narrow_integers(array).ravel() for array in arrays])
    flat, step, is_rounded = scale_coefficients(exact, round_down, size)
    linear, quadratic, *rest = np.split(flat, np.cumsum([array.size for array in arrays])[:-1])
    row_count = max(len(linear), *(len(x.coefficients) for x in expansion.terms), 0)
    linear, constant = np.pad(linear, (0, row_count - len(linear))), expansion.constant
    terms: list = []
    for term, coefficients, constants in zip(expansion.terms, rest[::2], rest[1::2], strict=True):
        term = term._replace(
            coefficients=coefficients.reshape(term.coefficients.shape), constants=constants
        )
        if term.network is not None:
            # Multiplying after the scaling keeps every share of a demand an integer.
            demands = term.coefficients * term.network.share_denominator
            terms.append(FlowTerm(-1, demands, constants, term.network))
            continue
        is_quantile = term.total_weight < 0
        slopes, intercept = (
            _bound_quantile(term, variables) if is_quantile else _bound_maximum(term)
        )
        linear[: len(slopes)] += slopes * max(term.total_weight, 1)
        constant += intercept * max(term.total_weight, 1) * step
        deviations = term.coefficients - slopes[:, None], constants - intercept
        if any(array.any() for array in deviations):
            terms.append(ConvexTerm(-1, *deviations, term.max_weights, term.total_weight))
    count = len(variables)
    coefficients = np.append(linear[:count], quadratic)
    return KernelColumn(coefficients, step, is_rounded, tuple(terms), linear[count:], constant)


def _bound_maximum(term: ExactTerm) -> tuple[np.ndarray, int]:
    """Return an affine function below the mean of the cells, and so below their highest."""
    weights, total = term.max_weights, int(term.max_weights.sum())
    if weights[-1] >= term.total_weight and not term.coefficients[:, -1].any():
        return term.coefficients[:, -1], int(term.constants[-1])  # A constant cell is tighter.
    slopes = widen_integers(term.coefficients, total) @ weights // total
    return slopes.astype(np.int64), int(term.constants.astype(object) @ weights // total)


def _bound_quantile(term: ExactTerm, variables: Variables) -> tuple[np.ndarray, int]:
    """Return an affine function below the quantile of the cells at every selection.

    By Cantelli's inequality the p-quantile is at least `mean - k * deviation`, where
    `k = sqrt((1 - p) / p)`. The variance is at most `loads @ x`, and a tangent bounds its root.
    """
    probabilities = term.max_weights / term.max_weights.sum()
    means = term.coefficients @ probabilities
    deviations = (term.coefficients - means[:, None]) * np.sqrt(probabilities)
    if len(variables) <= _MAX_COVARIANCE_VARIABLE_COUNT:
        loads = np.maximum(deviations @ deviations.T, 0).sum(axis=1)
    else:
        norms = np.linalg.norm(deviations, axis=1)
        loads = norms * norms.sum()
    share = (-term.total_weight - 1) / term.max_weights.sum()
    factor = math.sqrt(share / (1 - share)) * (1 + 1e-9)
    point = math.sqrt(loads.sum() * len(variables.offsets) / len(variables) / 2) or 1.0
    slopes = means - factor * loads / (2 * point) - 1e-9 * np.abs(term.coefficients).max(axis=1)
    minima = term.coefficients.min(axis=1)
    if minima.sum() >= slopes.sum() - factor * point / 2:
        return minima, 0
    return np.floor(slopes).astype(np.int64), -math.ceil(factor * point / 2)
