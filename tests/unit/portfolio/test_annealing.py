"""The annealer and the dual bound, each alone, against brute force and an LP solver."""

import math

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array

import moportfolio as mp
from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.milp import build_milp
from moportfolio.portfolio.formulation.state import evaluate_solutions
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.search.annealing import compute_annealed_value
from moportfolio.portfolio.search.augmented_lagrangian import create_zero_prices
from moportfolio.portfolio.search.dual_bound import price_options, solve_relaxation
from moportfolio.portfolio.search.option_model import build_option_models
from moportfolio.portfolio.solver.annealing_rounds import AnnealingRounds
from tests.support.plan_oracle import PlanOracle
from tests.support.random_plans import generate_plan
from tests.unit.portfolio.test_formulation import encode_plans

NO_STOP = np.zeros(1, np.int64)


def enumerate_points(seed):
    """Return a random plan's formulation, and the totals of the plans that the oracle accepts."""
    data = generate_plan(seed, tails=seed % 2 == 0, project_count=3)
    oracle, formulation = PlanOracle(data), build_formulation(mp.Instance.from_dict(data))
    plans = list(oracle.iterate_plans())
    bits = formulation.auxiliary.extend_bits(encode_plans(formulation.instance, plans))
    totals, _ = evaluate_solutions(formulation.problem, formulation.terms, bits)
    is_feasible = list(map(oracle.is_feasible, plans))
    return formulation, totals[is_feasible, : formulation.problem.objective_count]


def solve_lp(problem, weights):
    milp = build_milp(problem)
    offsets, entries, bounds = milp.rows
    matrix = csr_array((entries[:, 1], entries[:, 0], offsets), (len(bounds), milp.variable_count))
    return -linprog(-weights @ milp.objectives, matrix, bounds, bounds=(0, 1)).fun


@pytest.mark.parametrize("seed", range(20))
def test_bound_holds_for_random_and_optimized_prices(seed):
    formulation, points = enumerate_points(seed)
    model = build_option_models(formulation.problem, formulation.terms).relaxed
    random = np.random.default_rng(seed)
    prices = create_zero_prices(model, random.random(points.shape[1]) / model.objective_scales)
    best = (points @ prices.weights).max(initial=-np.inf)
    unpriced_bound = price_options(model, prices).bound
    assert best <= solve_relaxation(model, prices, None, 400, 0, NO_STOP).bound <= unpriced_bound
    for _ in range(10):
        multipliers = random.exponential(0.2, len(model.bounds))
        cell_weights = prices.cell_weights * random.uniform(0.9, 1.1, prices.cell_weights.shape)
        trial = prices._replace(multipliers=multipliers, cell_weights=cell_weights)
        assert price_options(model, trial).bound >= best


def test_annealer_reaches_brute_force_optimum_of_most_plans():
    is_optimal = []
    for seed in range(60):
        formulation, points = enumerate_points(seed)
        problem, terms = formulation.problem, formulation.terms
        weights = 1 / problem.column_scales[: points.shape[1]]
        best = (points @ weights).max(initial=-np.inf)
        value = max(
            compute_annealed_value(problem, 200, weights=weights, seed=run, terms=terms)[0]
            for run in range(4)
        )
        assert value <= best + 1e-9
        if len(points):
            is_optimal.append(value >= best - 1e-9)
    assert len(is_optimal) >= 25
    assert np.mean(is_optimal) >= 0.85


@pytest.mark.parametrize(("family", "max_distance"), [("start-years", 0.005), ("schedule", 0.1)])
def test_bound_and_annealer_approach_lp_optimum(family, max_distance):
    formulation = build_formulation(mp.generate(150, family=family, seed=2))
    problem = formulation.problem
    model = build_option_models(problem, formulation.terms).relaxed
    prices = create_zero_prices(model, 1 / model.objective_scales)
    optimum = solve_lp(problem, prices.weights)
    bound = solve_relaxation(model, prices, None, 800, 0, NO_STOP).bound
    assert optimum * (1 - 1e-7) <= bound <= optimum * (1 + max_distance / 10)
    value, _ = compute_annealed_value(problem, 1000, weights=prices.weights)
    assert optimum * (1 - max_distance) <= value <= optimum


def test_annealing_rounds_ignore_thread_count_and_prove_small_gap():
    formulation, outcomes = build_formulation(mp.generate(300, family="start-years", seed=1)), []
    for threads in (1, 3):
        with Workers(threads, Deadline(math.inf)) as workers:
            archive = Archive(formulation.problem, workers.deadline)
            context = ExactContext(formulation, archive, workers)
            rounds = AnnealingRounds(context, 0)
            for _ in range(9):
                rounds.run_round()
        assert context.compute_relative_gaps(context.update_region()).max() < 0.02
        outcomes.append(archive.store.bits[archive.get_live_slots()].tolist())
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("method", ["agent", "search", "exact"])
def test_solve_returns_plan_and_group_bound_when_time_runs_out(method):
    instance = mp.generate(60, family="yearly-tails", seed=1)
    front = mp.solve(instance, method=method, time_limit=1e-6, threads=1)
    assert len(front)
    if method == "exact":
        name = next(iter(instance.objectives))
        column = instance.columns[name]
        best = np.maximum.reduceat(column.linear_coefficients, instance.variables.offsets[:-1])
        assert front.bounds[name] <= best.clip(0).sum() / column.denominator * 1.001


@pytest.mark.parametrize("seed", range(3))
def test_annealer_reaches_brute_force_optimum_through_disjunctions(seed):
    formulation = build_formulation(mp.generate(12, family="shared-costs", seed=seed))
    problem, terms = formulation.problem, formulation.terms
    assert len(build_option_models(problem, terms).integer.disjunctions)
    bits = formulation.auxiliary.extend_bits(np.arange(2**12)[:, None])
    totals, is_feasible = evaluate_solutions(problem, terms, bits)
    weights = 1 / problem.column_scales[:2]
    values = [
        compute_annealed_value(problem, 200, weights=weights, seed=run)[0] for run in range(16)
    ]
    best = (totals[is_feasible, :2] @ weights).max()
    assert 0.95 * best <= max(values) <= best + 1e-9
