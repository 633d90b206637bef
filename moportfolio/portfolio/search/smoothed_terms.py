"""Convex terms in an augmented Lagrangian: the weights of a term's cells are its multipliers.

With weights w, stiffness s and a threshold t, the smoothed term is a constant plus the sum over
the cells of s * m * (z - m / 2), where z = cell - t + w / s and m = clip(z, 0, max_weight / s).
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_fastmath
from moportfolio.core.simd import Pointer, get_pointer
from moportfolio.portfolio.formulation.convex_terms import (
    Terms,
    TermState,
    create_term_state,
    get_cells,
    select_cell_weights,
)

_BISECTION_STEP_COUNT = 26


class SmoothedTerms(NamedTuple):
    """The state of every term at one fractional or integer solution."""

    exact: TermState  # its cells are those of the solution
    weights: np.ndarray  # (term_count, cell_count), within each term's polytope
    levels: np.ndarray  # float32 (term_count, cell_count) z, which each update recomputes
    max_levels: np.ndarray  # float32 (term_count, cell_count) max_weight / s
    stiffnesses: np.ndarray  # (term_count,)
    counted_values: np.ndarray  # (term_count,) what the term's row currently includes


def create_uniform_weights(terms: Terms) -> np.ndarray:
    """Return cell weights in proportion to their maxima."""
    sums = np.maximum(terms.max_weights.sum(axis=1), 1)
    return np.asarray(terms.max_weights * (terms.total_weights / sums)[:, None])


def create_smoothed_terms(terms: Terms, weights: np.ndarray) -> SmoothedTerms:
    """Return the state of the empty solution. `update_term` must be called before it is used."""
    count = len(terms.columns)
    return SmoothedTerms(
        create_term_state(terms),
        weights.copy(),
        np.zeros(weights.shape, np.float32),
        np.zeros(weights.shape, np.float32),
        np.ones(count),
        np.zeros(count),
    )


@compile_fastmath
def compute_smoothed_change(
    state: SmoothedTerms, term: int, vector: Pointer, amount: float
) -> float:
    """Return the change of the smoothed `term` if its cells gained `amount * vector`."""
    cell_count, factor = state.weights.shape[1], np.float32(amount)
    levels = get_pointer(state.levels, term * cell_count)
    max_levels = get_pointer(state.max_levels, term * cell_count)
    total = zero = np.float32(0)
    for cell in range(cell_count):
        level, step = levels[cell], factor * vector[cell]
        before = min(max(level, zero), max_levels[cell])
        after = min(max(level + step, zero), max_levels[cell])
        # Unlike a difference of two values, this form keeps a tiny step accurate in float32.
        total += after * step + (after - before) * (level - np.float32(0.5) * (before + after))
    return float(state.stiffnesses[term] * total)


@compile_callee
def shift_cells(state: SmoothedTerms, term: int, vector: Pointer, amount: float) -> float:
    """Add `amount * vector` to the cells of `term`; return the change of its value."""
    change, cell_count = compute_smoothed_change(state, term, vector, amount), state.levels.shape[1]
    cells, levels = get_cells(state.exact, term), get_pointer(state.levels, term * cell_count)
    for cell in range(cell_count):
        cells[cell] += amount * vector[cell]
        levels[cell] += np.float32(amount) * vector[cell]
    state.counted_values[term] += change
    return change


@compile_fastmath
def _sum_clipped(levels: Pointer, max_weights: Pointer, cell_count: int, threshold: float) -> float:
    total = 0.0
    for cell in range(cell_count):
        total += min(max(levels[cell] - threshold, 0.0), max_weights[cell])
    return total


@compile_callee
def update_term(
    terms: Terms, state: SmoothedTerms, term: int, stiffness: float, step: float
) -> float:
    """Take a projected ascent `step` on the cell weights; return the error of the counted value."""
    cell_count, cells = state.weights.shape[1], get_cells(state.exact, term)
    weights = get_pointer(state.weights, term * cell_count)
    max_weights = get_pointer(terms.max_weights, term * cell_count)
    levels, low, high = get_pointer(state.exact.trial_cells, 0), np.inf, -np.inf
    for cell in range(cell_count):
        levels[cell] = weights[cell] + stiffness * cells[cell]
        low, high = min(low, levels[cell] - max_weights[cell]), max(high, levels[cell])
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (low + high) / 2
        if _sum_clipped(levels, max_weights, cell_count, middle) > terms.total_weights[term]:
            low = middle
        else:
            high = middle
    for cell in range(cell_count):
        projected = min(max(levels[cell] - high, 0.0), max_weights[cell])
        weights[cell] += step * (projected - weights[cell])
        state.levels[term, cell] = cells[cell] + (weights[cell] - high) / stiffness
        state.max_levels[term, cell] = max_weights[cell] / stiffness
    state.stiffnesses[term] = stiffness
    value = select_cell_weights(terms, term, state.exact, cells)
    error, state.counted_values[term] = value - state.counted_values[term], value
    return float(error)
