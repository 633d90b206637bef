"""The augmented Lagrangian of an `OptionModel`, kept up to date as options enter and leave.

A row with multiplier y, activity a, bound b and penalty p costs max(0, y + p (a - b))² / 2p.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.core.simd import Pointer, get_pointer
from moportfolio.portfolio.search.option_model import OptionModel
from moportfolio.portfolio.search.smoothed_terms import (
    SmoothedTerms,
    compute_smoothed_change,
    create_smoothed_terms,
    create_uniform_weights,
    shift_cells,
    update_term,
)

_TERM_PENALTY_RATIO, _MAX_TERM_PENALTY = 10.0, 1e3


class Prices(NamedTuple):
    """A point of the dual, in the units of an `OptionModel`."""

    weights: np.ndarray  # (objective_count,) for unscaled totals
    multipliers: np.ndarray  # (row_count,) for scaled rows; 0 for the objectives
    cell_weights: np.ndarray  # (term_count, cell_count)


class Lagrangian(NamedTuple):
    """A solution, and the prices and penalties that judge it."""

    values: np.ndarray  # (option_count,) in [0, 1]
    excesses: np.ndarray  # (row_count,) a - b + y / p; for an objective, its target minus its total
    shifts: np.ndarray  # (row_count,) y / p
    penalty: np.ndarray  # (1,) p
    weights: np.ndarray  # (objective_count,)
    target_penalties: np.ndarray  # (objective_count,) for the squared shortfall from the target
    input_counts: np.ndarray  # int32 (option_count,) of a disjunction, the chosen inputs
    saved_excesses: np.ndarray  # (limits_end,) scratch
    terms: SmoothedTerms


def create_zero_prices(model: OptionModel, weights: np.ndarray) -> Prices:
    """Return prices without multipliers, for `weights` on the unscaled objectives."""
    weights = weights / (weights @ model.objective_scales)
    return Prices(weights, np.zeros(len(model.bounds)), create_uniform_weights(model.terms))


def create_lagrangian(model: OptionModel, prices: Prices, penalty: float) -> Lagrangian:
    """Return the state in which no group has chosen, and no objective has a target."""
    shifts = prices.multipliers[: len(model.bounds)] / penalty
    return Lagrangian(
        np.zeros(len(model.variables)),
        shifts - model.bounds,
        shifts,
        np.array([penalty]),
        prices.weights,
        np.zeros_like(prices.weights),
        np.zeros(len(model.variables), np.int32),
        np.empty(model.limits_end),
        create_smoothed_terms(model.terms, prices.cell_weights),
    )


@compile_inline
def _compute_square_change(excess: float, change: float) -> float:
    """Return max(0, excess + change)² - max(0, excess)², without a branch."""
    before, after = excess + abs(excess), (excess + change) + abs(excess + change)
    return 0.25 * (after - before) * (after + before)


@compile_inline
def _compute_objective_gain(state: Lagrangian, objective: int, change: float) -> float:
    squares = _compute_square_change(state.excesses[objective], -change)
    return float(state.weights[objective] * change - state.target_penalties[objective] * squares)


@compile_inline
def _compute_column_gain(
    model: OptionModel, state: Lagrangian, option: int, amount: float
) -> float:
    excesses, squares, gain = get_pointer(state.excesses, 0), 0.0, 0.0
    rows, coefficients = get_pointer(model.entry_rows, 0), get_pointer(model.entry_coefficients, 0)
    entry_range = get_pointer(model.entry_ranges, 2 * option)
    objectives = get_pointer(model.objectives, len(state.weights) * option)
    for entry in range(entry_range[0], entry_range[1]):
        squares += _compute_square_change(excesses[rows[entry]], amount * coefficients[entry])
    for objective in range(len(state.weights)):
        change = amount * objectives[objective]
        gain += _compute_objective_gain(state, objective, change)
    return float(gain - 0.5 * state.penalty[0] * squares)


@compile_inline
def _shift_column(model: OptionModel, state: Lagrangian, option: int, amount: float) -> None:
    excesses = get_pointer(state.excesses, 0)
    rows, coefficients = get_pointer(model.entry_rows, 0), get_pointer(model.entry_coefficients, 0)
    entry_range = get_pointer(model.entry_ranges, 2 * option)
    objectives = get_pointer(model.objectives, len(state.weights) * option)
    for entry in range(entry_range[0], entry_range[1]):
        excesses[rows[entry]] += amount * coefficients[entry]
    for objective in range(len(state.weights)):
        excesses[objective] -= amount * objectives[objective]


@compile_inline
def _scale_term_change(model: OptionModel, term: int, change: float) -> float:
    """A term lowers an objective and raises a limit, so it raises the excess of both."""
    return float(abs(model.row_scales[model.terms.columns[term]]) * change)


@compile_inline
def _get_cell_vector(model: OptionModel, index: int) -> Pointer:
    return get_pointer(model.cell_vectors, model.term_vectors[index] * model.cell_vectors.shape[1])


@compile_callee
def _compute_nonlinear_gain(
    model: OptionModel, state: Lagrangian, option: int, amount: float
) -> float:
    """Links, disjunctions and terms change only dense rows, so those are saved and restored."""
    for row in range(model.limits_end):
        state.saved_excesses[row] = state.excesses[row]
    for link in range(model.link_offsets[option], model.link_offsets[option + 1]):
        if state.values[model.links[link, 0]]:
            _shift_column(model, state, model.links[link, 1], amount)
    disjunctions, counts = get_pointer(model.disjunctions, 0), get_pointer(state.input_counts, 0)
    for index in range(model.disjunction_offsets[option], model.disjunction_offsets[option + 1]):
        if not counts[disjunctions[index]]:
            _shift_column(model, state, disjunctions[index], amount)
    for index in range(model.term_offsets[option], model.term_offsets[option + 1]):
        term = model.term_indices[index]
        change = compute_smoothed_change(state.terms, term, _get_cell_vector(model, index), amount)
        state.excesses[model.terms.columns[term]] += _scale_term_change(model, term, change)
    gain = _compute_column_gain(model, state, option, amount)
    for row in range(model.limits_end):
        change = state.excesses[row] - state.saved_excesses[row]
        state.excesses[row] = state.saved_excesses[row]
        if row < len(state.weights):
            gain += _compute_objective_gain(state, row, -change)
        else:
            gain -= 0.5 * state.penalty[0] * _compute_square_change(state.excesses[row], change)
    return gain


@compile_inline
def compute_gain(model: OptionModel, state: Lagrangian, option: int, amount: float) -> float:
    """Return the rise of the weighted sum, less that of the costs, if `option` gained `amount`."""
    if model.is_nonlinear[option]:
        return _compute_nonlinear_gain(model, state, option, amount)
    return _compute_column_gain(model, state, option, amount)


@compile_callee
def _shift_nonlinear(model: OptionModel, state: Lagrangian, option: int, amount: float) -> None:
    for link in range(model.link_offsets[option], model.link_offsets[option + 1]):
        if state.values[model.links[link, 0]]:
            _shift_column(model, state, model.links[link, 1], amount)
    disjunctions, counts = get_pointer(model.disjunctions, 0), get_pointer(state.input_counts, 0)
    for index in range(model.disjunction_offsets[option], model.disjunction_offsets[option + 1]):
        disjunction = disjunctions[index]
        counts[disjunction] += int(amount)
        if counts[disjunction] == (amount > 0):
            _shift_column(model, state, disjunction, amount)
    for index in range(model.term_offsets[option], model.term_offsets[option + 1]):
        term = model.term_indices[index]
        change = shift_cells(state.terms, term, _get_cell_vector(model, index), amount)
        state.excesses[model.terms.columns[term]] += _scale_term_change(model, term, change)


@compile_inline
def shift_option(model: OptionModel, state: Lagrangian, option: int, amount: float) -> None:
    """Add `amount`, which may be negative, to the value of `option`."""
    state.values[option] += amount
    _shift_column(model, state, option, amount)
    if model.is_nonlinear[option]:
        _shift_nonlinear(model, state, option, amount)


@compile_callee
def update_multipliers(model: OptionModel, state: Lagrangian, step: float, penalty: float) -> float:
    """Take a dual `step`, change to `penalty`, and return the largest violation of a row."""
    term_penalty = min(_TERM_PENALTY_RATIO * penalty, _MAX_TERM_PENALTY)
    for term in range(len(model.terms.columns)):
        stiffness = term_penalty * model.term_stiffnesses[term]
        error = update_term(model.terms, state.terms, term, stiffness, step)
        state.excesses[model.terms.columns[term]] += _scale_term_change(model, term, error)
    ratio, state.penalty[0], largest = state.penalty[0] / penalty, penalty, 0.0
    excesses, shifts = get_pointer(state.excesses, 0), get_pointer(state.shifts, 0)
    for row in range(len(state.weights), len(state.excesses)):
        violation = excesses[row] - shifts[row]
        shifts[row] = ratio * max(shifts[row] + step * violation, 0.0)
        excesses[row], largest = violation + shifts[row], max(largest, violation)
    return largest


@compile_inline
def estimate_update_work(model: OptionModel) -> int:
    """Return about the nanoseconds of `update_multipliers`, and of a sweep that skips all."""
    cell_count = model.terms.constants.size + 16 * len(model.terms.columns)
    return int(2 * len(model.bounds) + 3 * len(model.group_offsets) + 25 * cell_count)


@compile_inline
def get_sweep_reach(sweep: int) -> int:
    """Return 1, 2, 1, 4, 1, 2, 1, 8, ...: an option is tried in inverse proportion to its cost."""
    return (sweep + 1) & -(sweep + 1)


@compile_inline
def get_stride(candidate_count: int, max_trial_count: int) -> int:
    """Return the power of two by which to subsample a group's many equally good options."""
    stride = 1
    while stride * max_trial_count < candidate_count:
        stride *= 2
    return stride
