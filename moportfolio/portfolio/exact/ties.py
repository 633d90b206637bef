"""Finds where the solutions that share a point of a complete front differ."""

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.candidates import compute_points
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.parameters import DEFAULT_PARAMETERS, ExactParameters
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.results.front import Front


def find_tie_differences(
    front: Front, deadline: Deadline, parameters: ExactParameters = DEFAULT_PARAMETERS
) -> tuple[np.ndarray, bool]:
    """Return for each portfolio the variables in which some tie differs, and whether that is all.

    Each point is a local bound, so closing it means that all its ties were seen. This uses as
    many threads as the solve of `front` did.
    """
    formulation, threads = build_formulation(front.instance), front.settings.get("threads")
    archive = Archive(formulation.problem, deadline)
    bits = formulation.auxiliary.extend_bits(front.bits)
    slots = archive.load_front(compute_points(formulation, front.bits), bits)
    with Workers(threads if isinstance(threads, int) else 1, deadline) as workers:
        context = ExactContext(formulation, archive, workers, seeks_ties=True)
        is_proven = ExactSolver(context, None, parameters=parameters).close_region()
    masks = formulation.auxiliary.truncate_bits(context.merge_tie_masks()[slots])
    if formulation.is_relaxed and masks.any():  # The ties of a relaxation may be infeasible.
        return np.zeros_like(masks), False
    return masks, is_proven
