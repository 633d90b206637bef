"""Lets local search rank moves by a cut of each convex term, and verify them by the term.

The state's totals include the cuts. A cut never exceeds its term, so a move that fails on the
cuts needs no exact evaluation.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee
from moportfolio.core.simd import compute_dot, get_pointer
from moportfolio.portfolio.formulation.convex_terms import (
    Terms,
    TermState,
    compute_cut_coefficient,
    create_term_state,
    evaluate_term,
    get_cells,
    load_cells,
)
from moportfolio.portfolio.formulation.state import SolutionState


class Linearization(NamedTuple):
    """The cuts that a `SolutionState` includes, with the signs that they have in its columns."""

    terms: Terms
    term_state: TermState
    cell_weights: np.ndarray  # (term_count, cell_count)
    coefficients: np.ndarray  # int64 (term_count, variable_count)


def create_linearization(terms: Terms) -> Linearization:
    """Return the cuts of a new state, which are 0."""
    coefficients = np.zeros((len(terms.columns), terms.coefficients.shape[1] - 1), np.int64)
    return Linearization(
        terms, create_term_state(terms), np.zeros_like(terms.constants), coefficients
    )


@compile_callee
def correct_totals(
    cuts: Linearization, state: SolutionState, totals: np.ndarray, replaces_cuts: bool
) -> None:
    """Add to `totals` what the terms at `state` exceed their cuts by.

    With `replaces_cuts`, `totals` must be the state's own, and the cuts become tight at it.
    """
    terms, term_state, cell_count = cuts.terms, cuts.term_state, cuts.cell_weights.shape[1]
    load_cells(terms, term_state, state.bits)
    for index in range(len(terms.columns)):
        column, sign = terms.columns[index], terms.signs[index]
        weights = get_pointer(cuts.cell_weights, index * cell_count)
        cut_value = int(compute_dot(weights, get_cells(term_state, index), 0, cell_count))
        totals[column] += evaluate_term(terms, index, term_state) - sign * cut_value
        for cell in range(cell_count if replaces_cuts else 0):
            weights[cell] = term_state.cell_weights[cell]
        for variable in range(cuts.coefficients.shape[1] if replaces_cuts else 0):
            coefficient = sign * int(compute_cut_coefficient(terms, index, term_state, variable))
            change = coefficient - cuts.coefficients[index, variable]
            state.marginal_contributions[variable, column] += change
            cuts.coefficients[index, variable] = coefficient


@compile_callee
def linearize_terms(cuts: Linearization, state: SolutionState) -> int:
    """Make the totals of `state` exact, and its cuts tight. Return the work."""
    if len(cuts.terms.columns):
        correct_totals(cuts, state, state.totals, True)
    return int(cuts.terms.coefficients.size >> 6)
