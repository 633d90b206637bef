"""The exact stage as a solver for one objective, for questions about an instance."""

from collections.abc import Sequence

import numpy as np

from moportfolio.core.bitsets import count_words
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.candidates import (
    get_archived_portfolios,
    run_with_exact_limits,
)
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.formulation.builder import Formulation, Objective
from moportfolio.portfolio.formulation.presolve import is_infeasible_by_propagation
from moportfolio.portfolio.model.instance import Instance, Limit, Rule
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.search.pareto import ParetoLocalSearch


def find_optimum(
    instance: Instance,
    conditions: Sequence[Limit | Rule],
    objective: Objective,
    workers: Workers,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, bool]:
    """Return the best solution under `conditions`, as one row or none, and whether it is proven.

    `start` is the bitset of a solution to begin with; it need not be feasible.
    """

    def run_solver(formulation: Formulation, archive: Archive) -> tuple[np.ndarray, bool]:
        bits = np.zeros((1, count_words(instance.variable_count)), np.int64)
        if is_infeasible_by_propagation(formulation.problem):
            return bits[:0], True
        bits = formulation.auxiliary.extend_bits(bits if start is None else start[None].copy())
        search = ParetoLocalSearch(formulation, archive, workers, seed=0)
        search.run_hill_climbing(bits, np.ones((1, 1)))
        is_proven = ExactSolver(ExactContext(formulation, archive, workers), search).close_region()
        return get_archived_portfolios(formulation, archive), is_proven

    return run_with_exact_limits(instance, conditions, [objective], workers.deadline, run_solver)
