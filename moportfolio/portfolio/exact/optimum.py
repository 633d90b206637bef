"""The exact stage as a solver for one objective, for questions about an instance."""

from collections.abc import Sequence

import numpy as np

from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.exact.verified_starts import archive_verified
from moportfolio.portfolio.formulation.presolve import is_infeasible_by_propagation
from moportfolio.portfolio.formulation.problem import Objective, build_formulation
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
    formulation = build_formulation(instance, conditions, [objective])
    archive, search = Archive(formulation.problem, workers.deadline), None
    bits = np.zeros_like(archive.store.bits[:1]) if start is None else start[None].copy()
    if is_infeasible_by_propagation(formulation.problem):
        return bits[:0], True
    if formulation.tails:
        archive_verified(formulation, archive, bits)
    else:
        search = ParetoLocalSearch(formulation.problem, archive, workers, seed=0)
        search.run_hill_climbing(bits, np.ones((1, 1)))
    is_proven = ExactSolver(ExactContext(formulation, archive, workers), search).close_region()
    return archive.store.bits[archive.get_live_slots()], is_proven
