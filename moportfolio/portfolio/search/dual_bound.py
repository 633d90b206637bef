"""Bounds on a weighted sum from any prices, and the method of multipliers that finds good ones."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_kernel
from moportfolio.core.simd import compute_dot, get_pointer
from moportfolio.portfolio.search.augmented_lagrangian import (
    Lagrangian,
    Prices,
    compute_gain,
    create_lagrangian,
    estimate_update_work,
    get_stride,
    get_sweep_reach,
    shift_option,
    update_multipliers,
)
from moportfolio.portfolio.search.option_model import OptionModel

_PENALTY, _DUAL_STEP = 0.01, 0.5
_SWEEPS_PER_CHECK, _MAX_TRIAL_COUNT = 16, 8
_MIN_THRESHOLD, _THRESHOLD_PER_ERROR = 0.02, 4
_PROBE_AMOUNT = 1e-5  # for slopes by finite differences
_MIN_SLOPE = 1e-5


class Pricing(NamedTuple):
    """What `Prices` say about a model."""

    bound: float  # on the weighted sum of every feasible solution
    deficits: np.ndarray  # (option_count,) the reduced cost, in its group's noise scale
    work: int


class Relaxation(NamedTuple):
    """An approximate solution of the LP relaxation for one weight vector."""

    prices: Prices
    bound: float  # proven by `prices`
    point: np.ndarray  # (objective_count,) the totals of the fractional solution
    error: float  # an estimate of how far `bound` is above the LP's optimum
    support: np.ndarray  # the options of the fractional solution
    values: np.ndarray  # and their values
    work: int


def price_options(model: OptionModel, prices: Prices) -> Pricing:
    """Return the Lagrangian bound of `prices`, with a margin for every rounding error.

    `model` must be a relaxed one. No price may be negative.
    """
    terms, objective_count = model.terms, len(prices.weights)
    row_prices = np.append(prices.weights, prices.multipliers[objective_count:])
    term_prices = (row_prices * np.abs(model.row_scales))[terms.columns]
    cell_weights = prices.cell_weights.clip(0, terms.max_weights)
    cell_prices, deficits = term_prices[:, None] * cell_weights, np.empty(len(model.variables))
    bound, magnitude = _price_groups(model, row_prices, cell_prices, deficits)
    bound += row_prices @ model.bounds - (cell_prices * terms.constants).sum()
    magnitude += row_prices @ np.abs(model.bounds)
    # Cell weights that miss their total by d give a cut that errs by at most d times a cell.
    weight_errors = np.abs(cell_weights.sum(axis=1) - terms.total_weights)
    bound += term_prices @ (weight_errors * model.max_cell_sizes)
    magnitude += term_prices @ (2 * terms.total_weights * model.max_cell_sizes)
    # A float sum of n products errs by less than n * 2**-52 times the sum of their sizes.
    summand_count = len(model.bounds) + len(deficits) + terms.constants.size + 32
    work = 2 * len(model.entry_rows) + 12 * len(deficits) + 30_000
    work += len(model.term_indices) * terms.constants.shape[1] // 6
    return Pricing(float(bound + summand_count * 2.0**-52 * magnitude), deficits, work)


@compile_kernel
def _price_groups(
    model: OptionModel, row_prices: np.ndarray, cell_prices: np.ndarray, deficits: np.ndarray
) -> tuple[float, float]:
    """Return the sum of each group's best reduced value, and a bound on its summands' sizes."""
    total, magnitude, cell_count = 0.0, 0.0, cell_prices.shape[1]
    rows, coefficients = get_pointer(model.entry_rows, 0), get_pointer(model.entry_coefficients, 0)
    prices = get_pointer(row_prices, 0)
    for group in range(len(model.group_offsets) - 1):
        best, largest_size = -np.inf, 0.0
        for option in range(model.group_offsets[group], model.group_offsets[group + 1]):
            value = size = 0.0
            for objective in range(model.objectives.shape[1]):
                gain = prices[objective] * model.objectives[option, objective]
                value, size = value + gain, size + abs(gain)
            for entry in range(model.entry_ranges[option, 0], model.entry_ranges[option, 1]):
                cost = prices[rows[entry]] * coefficients[entry]
                value, size = value - cost, size + abs(cost)
            for index in range(model.term_offsets[option], model.term_offsets[option + 1]):
                term = model.term_indices[index]
                offset = model.exact_vector_offsets[model.term_vectors[index]]
                cells = get_pointer(model.terms.coefficients, offset)
                value -= compute_dot(cells, cell_prices, term * cell_count, cell_count)
            deficits[option], best, largest_size = value, max(best, value), max(largest_size, size)
        for option in range(model.group_offsets[group], model.group_offsets[group + 1]):
            deficits[option] = (best - deficits[option]) / model.noise_scales[group]
        total, magnitude = total + best, magnitude + largest_size
    return total, magnitude


def list_best_options(model: OptionModel, deficits: np.ndarray) -> np.ndarray:
    """Return the first option of each group whose deficit is 0."""
    options = np.flatnonzero(deficits == 0)
    return options[options.searchsorted(model.group_offsets[:-1])]


def solve_relaxation(
    model: OptionModel,
    prices: Prices,
    start: Relaxation | None,
    max_sweep_count: int,
    tolerance: float,
    stop: np.ndarray,
) -> Relaxation:
    """Improve `prices` by block coordinate ascent on the augmented Lagrangian of the LP.

    Args:
        model: A relaxed model.
        prices: The weights, and the first multipliers.
        start: Gives the first fractional solution.
        max_sweep_count: The most passes over the groups.
        tolerance: The estimated error of the bound at which to stop.
        stop: The deadline's signal.
    """
    pricing = price_options(model, prices)
    bound, work, state = pricing.bound, pricing.work, create_lagrangian(model, prices, _PENALTY)
    support = start.support if start else list_best_options(model, pricing.deficits)
    load_options(model, state, support, start.values if start else np.ones(len(support)))
    group_count, objective_count = len(model.group_offsets) - 1, len(prices.weights)
    threshold, error = np.inf if start is None else 8 * _MIN_THRESHOLD, np.inf
    for _ in range(-(-max_sweep_count // _SWEEPS_PER_CHECK)):
        work += _run_sweeps(model, state, pricing.deficits, threshold, stop)
        trial = Prices(prices.weights, state.shifts * _PENALTY, state.terms.weights.copy())
        pricing = price_options(model, trial)
        work += pricing.work
        if pricing.bound < bound:
            prices, bound = trial, pricing.bound
        violations = np.maximum(state.excesses - state.shifts, 0)[objective_count:]
        costs = (trial.multipliers[objective_count:] + _PENALTY * violations) @ violations
        error = abs(bound + prices.weights @ state.excesses[:objective_count]) + costs
        if error <= tolerance or stop[0]:
            break
        threshold = _MIN_THRESHOLD + _THRESHOLD_PER_ERROR * error / group_count
    support, point = np.flatnonzero(state.values > 0), -state.excesses[:objective_count]
    return Relaxation(prices, bound, point, error, support, state.values[support], work)


@compile_kernel
def load_options(
    model: OptionModel, state: Lagrangian, options: np.ndarray, values: np.ndarray
) -> None:
    """Give `options` their `values` in a new `state`."""
    for index in range(len(options)):
        shift_option(model, state, options[index], values[index])
    update_multipliers(model, state, 0.0, state.penalty[0])


@compile_callee
def _move_value(
    model: OptionModel, state: Lagrangian, source: int, target: int, slope: float
) -> None:
    """Move value between two options of a group, until their slopes agree by the secant rule."""
    amount, moves = state.values[source], ((source, -1.0), (target, 1.0))
    for is_trial in (True, False):
        for option, sign in moves:
            shift_option(model, state, option, sign * amount)
        end_slope = 0.0
        for option, sign in moves:
            if is_trial:
                end_slope += (
                    sign * compute_gain(model, state, option, _PROBE_AMOUNT) / _PROBE_AMOUNT
                )
        if end_slope >= 0:
            return
        amount *= end_slope / (slope - end_slope)


@compile_kernel
def _run_sweeps(
    model: OptionModel, state: Lagrangian, deficits: np.ndarray, threshold: float, stop: np.ndarray
) -> int:
    """Each visit to a group moves value from its worst option in use to its best option."""
    work = 0
    for sweep in range(_SWEEPS_PER_CHECK):
        max_deficit = threshold * get_sweep_reach(sweep)
        for group in range(len(model.group_offsets) - 1):
            options = range(model.group_offsets[group], model.group_offsets[group + 1])
            candidate_count = 0
            for option in options:
                candidate_count += (deficits[option] <= max_deficit) | (state.values[option] > 0)
            if candidate_count < 2:
                continue
            stride, countdown = get_stride(candidate_count, _MAX_TRIAL_COUNT), sweep + group
            best, best_slope, worst, worst_slope = 0, -np.inf, 0, np.inf
            for option in options:
                is_candidate = deficits[option] <= max_deficit
                countdown += is_candidate
                if (is_candidate and not countdown & (stride - 1)) or state.values[option] > 0:
                    slope = compute_gain(model, state, option, _PROBE_AMOUNT) / _PROBE_AMOUNT
                    work += model.option_work[option]
                    if slope > best_slope:
                        best, best_slope = option, slope
                    if slope < worst_slope and state.values[option] > 0:
                        worst, worst_slope = option, slope
            if best_slope > worst_slope + _MIN_SLOPE:
                _move_value(model, state, worst, best, best_slope - worst_slope)
                work += 3 * (model.option_work[best] + model.option_work[worst])
        update_multipliers(model, state, _DUAL_STEP, state.penalty[0])
        work += estimate_update_work(model) + len(deficits)
        if stop[0]:
            break
    return work
