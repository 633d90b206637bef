"""Searches for a fleet's routes with PyVRP's iterated local search."""

import warnings
from collections.abc import Callable

import numpy as np
import pyvrp
from pyvrp import search
from pyvrp.exceptions import PenaltyBoundWarning
from pyvrp.stop import NoImprovement

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.routing.fleet.model import MAX_UNITS, PRIZE, build_problem_data
from moportfolio.routing.fleet.problem import FleetProblem
from moportfolio.routing.paths import LegMatrices

_MAX_PENALTY = 2 * PRIZE  # for one unit of excess load or lateness
_MIN_PENALTY = 1e-4  # for a capacity of up to MAX_UNITS
_FEASIBILITY_SHARE = 0.5  # of the time, after which stops become optional
_INFEASIBLE_COST = np.iinfo(np.int64).max
# PyVRP's defaults suit runs of minutes. These converge within seconds.
_NEIGHBOUR_COUNT = 25
_HISTORY_LENGTH = 50  # of late acceptance
_MAX_PERTURBATIONS = 20
_PENALTY_UPDATE_INTERVAL = 50  # iterations
_INITIAL_PENALTY = 2  # mean legs, for a violation of one mean demand or one mean leg's duration


def search_routes(
    problem: FleetProblem, matrices: LegMatrices, can_serve_all: bool, seed: int, deadline: Deadline
) -> list[list[int]]:
    """Return feasible routes, as lists of indices into `problem.stops`.

    If no plan with every stop is found, the routes serve as many as possible. `can_serve_all`
    is False if that is known in advance.
    """
    if can_serve_all:
        feasibility_deadline = create_partial_deadline(deadline, _FEASIBILITY_SHARE)
        solution = _run_search(
            build_problem_data(problem, matrices, are_stops_required=True),
            seed,
            lambda cost: (
                feasibility_deadline if cost == _INFEASIBLE_COST else deadline
            ).is_expired(),
        )
    if not can_serve_all or not solution.is_feasible():
        data = build_problem_data(problem, matrices, are_stops_required=False)
        solution = _run_search(data, seed, lambda _: deadline.is_expired())
    if not solution.is_feasible():
        return []
    return [[visit.idx for visit in route if visit.is_client()] for route in solution.routes()]


def _run_search(
    data: pyvrp.ProblemData, seed: int, is_expired: Callable[[int], bool]
) -> pyvrp.Solution:
    """Search until `is_expired(best_cost)`, or until the best cost stalls."""
    rng = pyvrp.RandomNumberGenerator(int(seed) % 2**32)
    local_search = search.LocalSearch(
        data,
        rng,
        search.compute_neighbours(
            data, search.NeighbourhoodParams(num_neighbours=_NEIGHBOUR_COUNT)
        ),
        search.PerturbationManager(search.PerturbationParams(1, _MAX_PERTURBATIONS)),
    )
    for operator in search.OPERATORS:
        if operator.supports(data):
            local_search.add_operator(operator(data))
    bounds = pyvrp.PenaltyParams(
        _PENALTY_UPDATE_INTERVAL,
        min_penalty=_MIN_PENALTY * MAX_UNITS / max([MAX_UNITS, *data.vehicle_type(0).capacity]),
        max_penalty=_MAX_PENALTY,
    )
    if data.client(0).required:
        penalties = pyvrp.PenaltyManager(_estimate_penalties(data, 1), bounds)
        initial = pyvrp.Solution.make_random(data, rng)
    else:
        penalties = pyvrp.PenaltyManager(_estimate_penalties(data, PRIZE), bounds)
        initial = pyvrp.Solution(data, [])
    algorithm = pyvrp.IteratedLocalSearch(
        data,
        penalties,
        local_search,
        local_search(initial, penalties.max_cost_evaluator(), exhaustive=True),
        pyvrp.IteratedLocalSearchParams(history_length=_HISTORY_LENGTH, exhaustive_on_best=False),
    )
    has_stalled = NoImprovement(1000 + 10 * data.num_clients**2)
    with warnings.catch_warnings(action="ignore", category=PenaltyBoundWarning):
        return algorithm.run(lambda cost: is_expired(cost) or has_stalled(cost), False).best


def _estimate_penalties(data: pyvrp.ProblemData, prize: int) -> tuple[list[float], float, float]:
    """Return the penalties for a unit of excess load, of lateness and of excess distance."""
    cost = _INITIAL_PENALTY * (np.asarray(data.distance_matrix(0)).mean() + prize)
    demands = np.mean([np.maximum(x.delivery, x.pickup) for x in data.clients()], axis=0)
    return (
        (cost / demands.clip(min=1)).tolist(),
        cost / max(1, np.asarray(data.duration_matrix(0)).mean()),
        1,
    )
