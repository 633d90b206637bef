"""Convex piecewise-linear terms: their exact evaluation, and the separation of linear cuts.

A term is the maximum of `cell_weights @ cells` over a polytope of weights, where each *cell* is an
affine function of the variables. The maximising weights give both the term's value and a cut, so
a kind of term needs only that oracle, `select_cell_weights`. The weights `0 <= w <= max_weights`
with `sum(w) = total_weight` express a tail, a maximum, and a sum of positive parts.

A *quantile* term is evaluated exactly too, but it is not convex, so its only cut is 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import count_words, find_next_difference, has_bit, toggle_bit
from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel
from moportfolio.core.simd import Pointer, add_multiple, compute_dot, get_pointer, pad_to_lanes
from moportfolio.portfolio.formulation.sparse_rows import SparseRows


class ConvexTerm(NamedTuple):
    """A term of at least 0, which a limit's total gains and an objective's total loses.

    Every sum of its integers is below 2**53, so floats hold them exactly.
    """

    column_index: int  # of the `Problem`
    coefficients: np.ndarray  # int64 (variable_count, cell_count); later variables have none
    constants: np.ndarray  # int64 (cell_count,)
    max_weights: np.ndarray  # int64 (cell_count,)
    total_weight: int  # for a quantile, minus the weight of the highest cells down to its own

    @property
    def column_count(self) -> int:
        """Of its epigraph."""
        return 1 + len(self.constants)

    def compute_upper_bound(self) -> int:
        """Return a value that the term does not exceed."""
        highest = np.maximum(np.maximum(self.coefficients, 0).sum(axis=0) + self.constants, 0)
        bound = int(highest.max()) * max(self.total_weight, 1)
        return min(bound, int(highest.astype(object) @ self.max_weights))

    def build_epigraph(self, first_column: int) -> tuple[np.ndarray, SparseRows]:
        """Return the costs and rows of an LP whose minimum is the term, by LP duality.

        Its columns, from `first_column` on, are a free threshold and each cell's excess over it.
        """
        cells, coefficients = np.arange(len(self.constants)), self.coefficients.T
        triplets = [
            (*coefficients.nonzero(), coefficients[coefficients != 0]),
            (cells, first_column, -1),
            (cells, first_column + 1 + cells, -1),
        ]
        costs = np.append(self.total_weight, self.max_weights)
        return costs, SparseRows.from_triplets(triplets, -self.constants)


class Terms(NamedTuple):
    """Convex terms as the kernels take them, with the cells padded to whole vectors."""

    columns: np.ndarray  # (term_count,)
    signs: np.ndarray  # (term_count,) -1 in an objective, 1 in a limit
    coefficients: np.ndarray  # (term_count, variable_count + 1, cell_count); the last row is 0
    constants: np.ndarray  # (term_count, cell_count)
    max_weights: np.ndarray  # (term_count, cell_count)
    total_weights: np.ndarray  # (term_count,)
    upper_bounds: np.ndarray  # (term_count,) at least 1


class TermState(NamedTuple):
    """One thread's cell values, and scratch space."""

    bits: np.ndarray  # (word_count,) the solution that `cells` belongs to
    cells: np.ndarray  # (term_count, cell_count)
    cell_weights: np.ndarray  # (cell_count,) from the last call of `select_cell_weights`
    trial_cells: np.ndarray  # (cell_count,)
    candidates: np.ndarray  # (cell_count,) cell indices


def pack_terms(terms: Sequence[ConvexTerm], objective_count: int, variable_count: int) -> Terms:
    count = len(terms)
    width = pad_to_lanes(max((len(term.constants) for term in terms), default=0))
    columns = np.array([term.column_index for term in terms], np.int64)
    packed = Terms(
        columns,
        np.where(columns < objective_count, -1, 1),
        np.zeros((count, variable_count + 1, width)),
        np.zeros((count, width)),
        np.zeros((count, width)),
        np.array([term.total_weight for term in terms], float),
        np.array([max(term.compute_upper_bound(), 1) for term in terms], float),
    )
    for index, (_, coefficients, constants, max_weights, _) in enumerate(terms):
        cells = slice(len(constants))
        packed.coefficients[index, : len(coefficients), cells] = coefficients
        packed.constants[index, cells], packed.max_weights[index, cells] = constants, max_weights
    return packed


def create_term_state(terms: Terms) -> TermState:
    """Return the state of the empty solution."""
    _, row_count, cell_count = terms.coefficients.shape
    return TermState(
        np.zeros(count_words(row_count - 1), np.int64),
        terms.constants.copy(),
        np.empty(cell_count),
        np.empty(cell_count),
        np.empty(cell_count, np.int64),
    )


@compile_inline
def get_cell_coefficients(terms: Terms, term_index: int, variable: int) -> Pointer:
    """Return a variable's coefficient in each cell. Any index past the variables gives zeros."""
    _, row_count, cell_count = terms.coefficients.shape
    row = term_index * row_count + min(variable, row_count - 1)
    return get_pointer(terms.coefficients, row * cell_count)


@compile_inline
def get_cells(state: TermState, term_index: int) -> Pointer:
    return get_pointer(state.cells, term_index * len(state.cell_weights))


@compile_callee
def load_cells(terms: Terms, state: TermState, bits: np.ndarray) -> None:
    """Update `state.cells` to the solution `bits`, exactly."""
    variable = find_next_difference(state.bits, bits, 0)
    while variable >= 0:
        toggle_bit(state.bits, variable)
        sign = 1.0 if has_bit(bits, variable) else -1.0
        for term_index in range(len(terms.columns)):
            cells = get_cells(state, term_index)
            coefficients = get_cell_coefficients(terms, term_index, variable)
            add_multiple(cells, cells, sign, coefficients, 0, len(state.cell_weights))
        variable = find_next_difference(state.bits, bits, variable)


@compile_inline
def _find_threshold(
    terms: Terms, term_index: int, state: TermState, cells: Pointer, remaining: float
) -> tuple[float, float, int]:
    """Find by quickselect the value at which the highest cells reach the weight `remaining`.

    Returns that value, the weight left for the cells that equal it, and the number of
    `state.candidates` that include those cells.
    """
    count = len(state.cell_weights)
    weights = get_pointer(terms.max_weights, term_index * count)
    candidates = get_pointer(state.candidates, 0)
    for cell in range(count):
        candidates[cell] = cell
    threshold, above = cells[0], 0.0
    while count:
        threshold, above, equal = cells[candidates[count >> 1]], 0.0, 0.0
        for index in range(count):
            value, weight = cells[candidates[index]], weights[candidates[index]]
            above += weight * (value > threshold)
            equal += weight * (value == threshold)
        if above <= remaining <= above + equal:
            break
        side = 1.0 if above > remaining else -1.0
        remaining -= 0.0 if above > remaining else above + equal
        kept_count = 0
        for index in range(count):
            candidates[kept_count] = candidates[index]
            kept_count += side * (cells[candidates[index]] - threshold) > 0
        count = kept_count
    return threshold, remaining - above, count


@compile_callee
def select_cell_weights(terms: Terms, term_index: int, state: TermState, cells: Pointer) -> float:
    """Set `state.cell_weights` to the maximiser at `cells`, and return the cut's value there."""
    cell_count, total_weight = len(state.cell_weights), terms.total_weights[term_index]
    weights = get_pointer(terms.max_weights, term_index * cell_count)
    candidates, selected = get_pointer(state.candidates, 0), get_pointer(state.cell_weights, 0)
    if total_weight < 0:
        for cell in range(cell_count):
            selected[cell] = 0.0
        return 0.0
    threshold, remaining, count = _find_threshold(terms, term_index, state, cells, total_weight)
    for cell in range(cell_count):
        selected[cell] = weights[cell] * (cells[cell] > threshold)
    for index in range(count):
        if cells[candidates[index]] == threshold:
            selected[candidates[index]] = min(remaining, weights[candidates[index]])
            remaining -= selected[candidates[index]]
    # Weights that do not sum to the total weight arise only from NaN cells, and give no valid cut.
    return compute_dot(selected, cells, 0, cell_count) if count else np.nan


@compile_callee
def _find_quantile(terms: Terms, term_index: int, state: TermState) -> float:
    weight = -terms.total_weights[term_index] - 0.5  # strictly within the weight of one cell
    return _find_threshold(terms, term_index, state, get_cells(state, term_index), weight)[0]


@compile_inline
def evaluate_term(terms: Terms, term_index: int, state: TermState) -> int:
    """Return what a term adds to its column's total at the solution in `state`, exactly."""
    value = select_cell_weights(terms, term_index, state, get_cells(state, term_index))
    if terms.total_weights[term_index] < 0:
        value = _find_quantile(terms, term_index, state)
    return int(terms.signs[term_index] * int(value))


@compile_inline
def compute_cut_coefficient(
    terms: Terms, term_index: int, state: TermState, variable: int
) -> float:
    """Return a variable's coefficient in the cut of `state.cell_weights`, a lower bound."""
    coefficients = get_cell_coefficients(terms, term_index, variable)
    return compute_dot(state.cell_weights, coefficients, 0, len(state.cell_weights))


@compile_inline
def add_terms(terms: Terms, state: TermState, bits: np.ndarray, totals: np.ndarray) -> None:
    """Add every term's value at the solution `bits` to the linear `totals`."""
    if len(terms.columns):
        load_cells(terms, state, bits)
    for term_index in range(len(terms.columns)):
        totals[terms.columns[term_index]] += evaluate_term(terms, term_index, state)


@compile_kernel
def _sum_cuts(terms: Terms, state: TermState, bits: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(bits)):
        load_cells(terms, state, bits[row])
        for term_index in range(len(terms.columns)):
            select_cell_weights(terms, term_index, state, get_cells(state, term_index))
            for variable in range(sums.shape[1]):
                coefficient = compute_cut_coefficient(terms, term_index, state, variable)
                sums[term_index, variable] += terms.signs[term_index] * coefficient


def separate_mean_cuts(terms: Terms, bits: np.ndarray) -> np.ndarray:
    """Return (term_count, variable_count): the mean slope of each column's term at `bits`."""
    sums = np.zeros((len(terms.columns), terms.coefficients.shape[1] - 1))
    _sum_cuts(terms, create_term_state(terms), bits, sums)
    return np.asarray((sums // len(bits)).astype(np.int64))
