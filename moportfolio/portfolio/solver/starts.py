"""The first solutions of a solve: from the policy, from an earlier front, and as a fallback."""

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent.construct import archive_feasible, construct_solutions
from moportfolio.portfolio.exact.candidates import archive_verified
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.convex_terms import separate_mean_cuts
from moportfolio.portfolio.formulation.problem import get_sparse_rows
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.warm_start import encode_portfolios
from moportfolio.portfolio.search.pareto import ParetoLocalSearch
lazy from moportfolio.portfolio.search.greedy import GreedyBuilder

_MAX_LINEARIZATION_COUNT = 4
_MAX_WARM_START_COUNT = 2000
_PREFIX_COUNT = 32
_MAX_REPAIR_WORK = 6_000_000  # about 0.1 s, so that a first answer is not held up


def construct_starts(
    formulation: Formulation,
    archive: Archive,
    weights: np.ndarray,
    policy: Policy,
    deadline: Deadline,
    sample_count: int | None,
    is_relinearized: bool = True,
) -> np.ndarray:
    """Archive the policy's feasible solutions, and return the bits of one for each weight vector.

    The policy sees a convex term as its cut at the previous solutions, with each such limit
    tightened by the error that this made. Without `is_relinearized` it sees only the linear part.
    """
    instance, problem = formulation.instance, formulation.problem
    if not formulation.convex_terms:
        return archive_feasible(
            archive,
            problem,
            construct_solutions(instance, problem, weights, policy, deadline, sample_count),
        )
    linearized = problem
    for index in range(_MAX_LINEARIZATION_COUNT):
        batches = construct_solutions(instance, linearized, weights, policy, deadline, sample_count)
        bits = np.concatenate([batch.bits for batch in batches])
        totals = archive_verified(formulation, archive, formulation.auxiliary.truncate_bits(bits))
        if not is_relinearized or deadline.is_expired() or (index and archive.slot_count):
            break
        coefficients, right_hand_sides = (
            problem.coefficients.copy(),
            problem.right_hand_sides.copy(),
        )
        terms = formulation.terms
        for column, cut in zip(terms.columns, separate_mean_cuts(terms, bits), strict=True):
            coefficients[:, column] += cut
            if index and column >= problem.objective_count:
                excess = np.median(totals[:, column]) - linearized.right_hand_sides[column]
                right_hand_sides[column] -= int(max(excess, 0) * 1.5)
        linearized = problem._replace(coefficients=coefficients, right_hand_sides=right_hand_sides)
    return bits


def apply_warm_start(
    formulation: Formulation, archive: Archive, search: ParetoLocalSearch | None, front: Front
) -> None:
    """Archive the portfolios of `front` that are feasible; let `search` repair a sample."""
    bits = encode_portfolios(front, formulation.instance)
    archive_verified(formulation, archive, bits[:: 1 + len(bits) // _MAX_WARM_START_COUNT].copy())
    if search and list(front.instance.objectives) == list(formulation.instance.objectives):
        rows = np.unique(np.linspace(0, len(bits) - 1, 32).astype(int))
        gains = front.gains.astype(float)
        weights = (gains[rows] - gains.min(axis=0) + 1) / (np.ptp(gains, axis=0) + 1)
        search.run_hill_climbing(
            formulation.auxiliary.extend_bits(bits[rows]), weights + 1e-3, 0, 4, _MAX_REPAIR_WORK
        )


def archive_fallback_plans(formulation: Formulation, archive: Archive) -> None:
    """Archive those that are feasible of the empty plan, today's plan and greedy plans."""
    instance, problem = formulation.instance, formulation.problem
    plans = [instance.encode_plan(plan) for plan in ({}, instance.current or {})]
    archive_verified(formulation, archive, np.vstack(plans))
    limits, rows = slice(problem.objective_count, problem.limits_end), get_sparse_rows(problem)
    loads = problem.coefficients[:, limits] @ (1 / (np.abs(problem.right_hand_sides[limits]) + 1))
    shares = rows.entries[:, 1] / (np.abs(rows.bounds) + 1)[rows.list_entry_rows()]
    loads = loads + np.bincount(rows.entries[:, 0], shares, len(loads))
    for weights in np.eye(problem.objective_count):
        gains = problem.coefficients[:, : problem.objective_count] @ weights
        order = (-gains / np.maximum(loads, 1e-12)).argsort(kind="stable")
        builder = GreedyBuilder(problem, weights)
        solutions = [builder.state.bits.copy()]
        # The builder ignores convex terms, so shorter prefixes of the order are offered too.
        ends = np.unique(np.geomspace(1, len(order), _PREFIX_COUNT).round().astype(int))
        for variables in np.split(order, ends[:-1]):
            builder.add_variables(variables)
            solutions.append(builder.state.bits.copy())
        bits = formulation.auxiliary.truncate_bits(np.array(solutions))
        archive_verified(formulation, archive, bits)
