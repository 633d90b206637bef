"""Annealing on the augmented Lagrangian: each group makes its best choice, under noise and prices.

The penalty grows from nearly nothing, where the multipliers alone steer, until no row is violated.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import set_bit
from moportfolio.core.kernels import compile_callee, compile_kernel
from moportfolio.core.ranking import draw_uniform
from moportfolio.core.simd import get_pointer
from moportfolio.portfolio.formulation.convex_terms import Terms, pack_terms
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import compute_weighted_sum, evaluate_solutions
from moportfolio.portfolio.pareto.archive import create_job_store
from moportfolio.portfolio.pareto.dominance import (
    USED,
    Store,
    add_point,
    is_full,
    is_weakly_dominated,
)
from moportfolio.portfolio.search.augmented_lagrangian import (
    Lagrangian,
    Prices,
    compute_gain,
    create_lagrangian,
    create_zero_prices,
    estimate_update_work,
    get_stride,
    get_sweep_reach,
    shift_option,
    update_multipliers,
)
from moportfolio.portfolio.search.dual_bound import list_best_options, load_options, price_options
from moportfolio.portfolio.search.option_model import (
    NO_VARIABLE,
    OptionModel,
    OptionModels,
    build_option_models,
)

_FINAL_SWEEP_COUNT, _FINAL_GROWTH = 48, 3.0
_TARGET_PENALTY_RATIO = 0.5  # so that a target hardens along with the limits
_SLOT_COUNT = 128
_DEFICIT_PER_LOGIT = 0.004


class Schedule(NamedTuple):
    """Penalty and noise change geometrically. Noise and deficits are in a group's noise scale."""

    sweep_count: int
    first_penalty: float = 1e-3
    last_penalty: float = 10.0
    first_noise: float = 0.025
    last_noise: float = 0.003
    dual_step: float = 0.25
    max_deficit: float = 0.004  # of the options that every sweep tries
    max_trial_count: int = 4  # in one visit to a group
    target_penalty: float = 4.0  # for a shortfall of one `Target.widths`, in its own value


class Target(NamedTuple):
    """Draws a run to one part of the front. Both arrays are (objective_count,)."""

    totals: np.ndarray
    widths: np.ndarray  # the shortfalls that matter


class Result(NamedTuple):
    """What a run found. Feasibility is judged in floating point, so the caller must verify it."""

    bits: np.ndarray  # the solutions that no known point dominates
    value: float  # the best weighted sum of any feasible solution, or minus infinity
    shortfall: float  # the lowest of any feasible solution, in widths, in its worst objective
    work: int


class Run(NamedTuple):
    """The arrays of one annealing run, besides its `Lagrangian`."""

    choices: np.ndarray  # (group_count,) option indices
    deficits: np.ndarray  # (option_count,) an option with a higher one is tried less often
    rival_deficits: np.ndarray  # (group_count,) the lowest of an option that is not chosen
    candidates: np.ndarray  # (option_count,) scratch
    target: Target
    max_target_penalties: np.ndarray  # (objective_count,)
    records: np.ndarray  # (2,) the `Result`'s value and shortfall
    point: np.ndarray  # int64 (objective_count,) scratch
    bits: np.ndarray  # scratch
    random_state: np.ndarray


def anneal_solution(
    model: OptionModel,
    prices: Prices,
    deficits: np.ndarray,
    schedule: Schedule,
    seed: int,
    stores: tuple[Store, Store],
    stop: np.ndarray,
    target: Target | None = None,
) -> Result:
    """Anneal from the options without a deficit.

    Args:
        model: An integer model.
        prices: The weights, and the first multipliers.
        deficits: For each option, at least 0, and 0 for one option of each group.
        schedule: The length of the run, and its penalties and noise.
        seed: Seeds the noise.
        stores: The known points, and an empty store for the new ones.
        stop: The deadline's signal, which cuts the run short but not its final repair.
        target: The totals to reach, if any.
    """
    state = create_lagrangian(model, prices, schedule.first_penalty)
    target_penalty, objective_count = schedule.target_penalty if target else 0, len(prices.weights)
    totals, widths = target or (np.zeros(objective_count), np.ones(objective_count))
    state.excesses[:objective_count] = totals = np.round(totals)
    choices = list_best_options(model, deficits)
    load_options(model, state, choices, np.ones(len(choices)))
    run = Run(
        choices,
        deficits,
        np.zeros(len(choices)),
        np.empty(len(deficits), np.int64),
        Target(totals, widths),
        target_penalty * (prices.weights @ widths) / objective_count / widths**2,
        np.array([-np.inf, np.inf]),
        np.empty(objective_count, np.int64),
        np.zeros(stores[1].bits.shape[1], np.int64),
        np.array([seed], np.uint64),
    )
    work = _run_annealing(model, state, run, schedule, *stores, stop)
    is_retained = stores[1].is_live[: stores[1].sizes[USED]].copy()
    is_retained[-1:] = True  # A full store keeps the latest solution there.
    value, shortfall = run.records.tolist()
    return Result(stores[1].bits[is_retained.nonzero()], value, shortfall, work)


def create_run_store(problem: Problem) -> Store:
    """Return an empty store for the solutions of one run."""
    return create_job_store(problem, _SLOT_COUNT)


@compile_callee
def _run_sweep(
    model: OptionModel,
    state: Lagrangian,
    run: Run,
    noise: float,
    max_deficit: float,
    max_trial_count: int,
) -> tuple[int, int]:
    """Let each group choose among its options within `max_deficit`. Return changes and work."""
    change_count, work = 0, estimate_update_work(model)
    deficits, rival_deficits = get_pointer(run.deficits, 0), get_pointer(run.rival_deficits, 0)
    candidates, option_work = get_pointer(run.candidates, 0), get_pointer(model.option_work, 0)
    for group in range(len(run.choices)):
        if rival_deficits[group] > max_deficit:
            continue
        current = best = run.choices[group]
        candidate_count, lowest, second_lowest = 0, np.inf, np.inf
        for option in range(model.group_offsets[group], model.group_offsets[group + 1]):
            deficit, candidates[candidate_count] = deficits[option], option
            candidate_count += (deficit <= max_deficit) & (option != current)
            lowest, second_lowest = min(lowest, deficit), min(second_lowest, max(lowest, deficit))
        shift_option(model, state, current, -1.0)
        best_gain, amplitude = -np.inf, noise * model.noise_scales[group]
        stride = get_stride(candidate_count, max_trial_count)
        option, index = current, int(draw_uniform(run.random_state) * stride)
        while True:
            gain = compute_gain(model, state, option, 1.0)
            gain += amplitude * draw_uniform(run.random_state)
            work += option_work[option]
            if gain > best_gain:
                best, best_gain = option, gain
            if index >= candidate_count:
                break
            option, index = candidates[index], index + stride
        shift_option(model, state, best, 1.0)
        work += 2 * option_work[best] + 2 * (
            model.group_offsets[group + 1] - model.group_offsets[group]
        )
        rival_deficits[group] = second_lowest if deficits[best] == lowest else lowest
        if best != current:
            run.choices[group], change_count = best, change_count + 1
    return change_count, work


@compile_callee
def _offer_solution(
    model: OptionModel, state: Lagrangian, run: Run, known: Store, new_solutions: Store
) -> None:
    shortfall = -np.inf
    for objective in range(len(run.point)):
        run.point[objective] = round(run.target.totals[objective] - state.excesses[objective])
        shortfall = max(shortfall, state.excesses[objective] / run.target.widths[objective])
    run.records[0] = max(run.records[0], compute_weighted_sum(state.weights, run.point))
    run.records[1] = min(run.records[1], shortfall)
    if is_weakly_dominated(known, run.point) or is_weakly_dominated(new_solutions, run.point):
        return
    for word in range(len(run.bits)):
        run.bits[word] = 0
    for option in run.choices:
        if model.variables[option] != NO_VARIABLE:
            set_bit(run.bits, model.variables[option])
    for option in range(model.group_offsets[-1], len(model.variables)):
        if state.input_counts[option]:
            set_bit(run.bits, model.variables[option])
    if not is_full(new_solutions):
        add_point(new_solutions, run.point, run.bits, False)
        return
    # The latest solution tends to be the best. It is verified from its bits alone.
    for word in range(len(run.bits)):
        new_solutions.bits[-1, word] = run.bits[word]


@compile_kernel
def _run_annealing(
    model: OptionModel,
    state: Lagrangian,
    run: Run,
    schedule: Schedule,
    known: Store,
    new_solutions: Store,
    stop: np.ndarray,
) -> int:
    work, penalty, noise = 0, schedule.first_penalty, schedule.first_noise
    penalty_growth = (schedule.last_penalty / penalty) ** (1 / schedule.sweep_count)
    noise_decay = (schedule.last_noise / noise) ** (1 / schedule.sweep_count)
    for sweep in range(schedule.sweep_count):
        if stop[0]:
            break
        for objective in range(len(run.point)):
            state.target_penalties[objective] = min(
                _TARGET_PENALTY_RATIO * penalty / model.objective_scales[objective] ** 2,
                run.max_target_penalties[objective],
            )
        max_deficit = schedule.max_deficit * get_sweep_reach(sweep)
        work += _run_sweep(model, state, run, noise, max_deficit, schedule.max_trial_count)[1]
        penalty, noise = penalty * penalty_growth, noise * noise_decay
        if update_multipliers(model, state, schedule.dual_step, penalty) == 0:
            _offer_solution(model, state, run, known, new_solutions)
    # Without noise, repair what is still violated, and then take every gain that fits.
    max_deficit = schedule.max_deficit
    for sweep in range(_FINAL_SWEEP_COUNT):
        penalty, max_deficit = _FINAL_GROWTH * penalty, _FINAL_GROWTH * max_deficit
        change_count, sweep_work = _run_sweep(
            model, state, run, 0.0, max_deficit, len(run.deficits)
        )
        work += sweep_work
        if update_multipliers(model, state, 1.0, min(penalty, 1e18)) == 0:
            _offer_solution(model, state, run, known, new_solutions)
            if stop[0] or (not change_count and sweep > 2):
                break
    return work


def compute_annealed_value(
    problem: Problem,
    sweep_count: int,
    multipliers: np.ndarray | None = None,
    logits: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    seed: int = 0,
    terms: Terms | None = None,
) -> tuple[float, int]:
    """Anneal once. Return the best feasible weighted sum (or minus infinity), and the work.

    Args:
        problem: The problem.
        sweep_count: The length of the run.
        multipliers: For the dense limits and then the sparse rows, in units of the weighted sum
            for one unit of a row. They set the first prices, and rank each group's options.
        logits: For each variable, against 0 for choosing none. If given, they rank the options.
        weights: For the objectives' unscaled totals. Default 1 each.
        seed: Seeds the noise.
        terms: The problem's convex terms.
    """
    objective_count = problem.objective_count
    terms = terms or pack_terms((), objective_count, len(problem.coefficients))
    weights = np.ones(objective_count) if weights is None else weights
    models = build_option_models(problem, terms)
    prices, deficits = _create_start(models, weights, multipliers, logits)
    schedule = Schedule(sweep_count)
    if multipliers is None:
        schedule = schedule._replace(first_penalty=1e-4)
    stores, stop = (create_run_store(problem), create_run_store(problem)), np.zeros(1, np.int64)
    bits, *_, work = anneal_solution(models.integer, prices, deficits, schedule, seed, stores, stop)
    totals, is_feasible = evaluate_solutions(problem, terms, bits)
    return float((totals[is_feasible, :objective_count] @ weights).max(initial=-np.inf)), work


def _create_start(
    models: OptionModels,
    weights: np.ndarray,
    multipliers: np.ndarray | None,
    logits: np.ndarray | None,
) -> tuple[Prices, np.ndarray]:
    model, row_count = models.relaxed, len(models.integer.bounds)
    prices, deficits = create_zero_prices(model, weights), np.zeros(len(model.variables))
    if multipliers is not None:
        rows = slice(len(weights), row_count)
        unscaled = np.maximum(multipliers, 0)[models.row_indices[rows] - len(weights)]
        normalizer = weights @ model.objective_scales
        prices.multipliers[rows] = unscaled / (model.row_scales[rows] * normalizer)
        deficits = price_options(model, prices).deficits
    if logits is not None:
        scores = np.append(logits, 0.0)[model.variables]
        best = np.maximum.reduceat(scores, model.group_offsets[:-1])
        deficits = _DEFICIT_PER_LOGIT * (best.repeat(np.diff(model.group_offsets)) - scores)
    return prices, deficits
