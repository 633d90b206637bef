"""Among portfolios with equal totals, selects the nearest to today's plan, else the earliest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moportfolio.analysis.core import Core
from moportfolio.analysis.plan_input import Baseline
from moportfolio.analysis.queries import build_linear_column, build_objective_bounds, run_query
from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.status import Status
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.model.instance import Limit
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import verify_solutions


def stabilize_rows(
    core: Core, rows: Sequence[int], baseline: Baseline | None, deadline: Deadline
) -> Front:
    """Return `core.front`, or a copy in which a tied portfolio replaces some of `rows`."""
    front, instance = core.front, core.front.instance
    variables = instance.variables
    penalties = variables.start_indices.astype(np.int64) * variables.is_choice
    if baseline is not None and baseline.changes.is_linear:
        # One change outweighs every difference in starts.
        weight = int(penalties.max()) * len(instance.ids) + 1
        penalties += weight * baseline.changes.linear_coefficients
    rows = [row for row in rows if core.compute_max_reduction(row, penalties)]
    objective = Objective("", build_linear_column(instance, penalties), "min")
    replacements = {}
    for position, row in enumerate(rows):
        query_deadline = create_partial_deadline(deadline, 1 / (len(rows) - position))
        limits = _build_tie_limits(front, row)
        tie, _ = run_query(instance, objective, limits, query_deadline, front.bits[row])
        if tie and (tie.gains == front.gains[row]).all():
            selections = unpack_bits(np.stack([front.bits[row], tie.bits]), len(penalties))
            before, after = selections @ penalties
            if after < before:
                replacements[row] = tie.bits
    if not replacements:
        return front
    bits, changed = front.bits.copy(), list(replacements)
    bits[changed] = list(replacements.values())
    units = {name: totals.copy() for name, totals in front.units.items()}
    for name, totals in verify_solutions(instance, bits[changed]).items():
        units[name][changed] = totals
    return replace(front, bits=bits, units=units)


def _build_tie_limits(front: Front, row: int) -> list[Limit]:
    """Unless the front is complete, better portfolios may exist, and have to be excluded too."""
    limits = build_objective_bounds(front.instance, front.gains[row])
    if front.status == Status.COMPLETE:
        return limits
    return limits + [
        replace(limit, min=limit.max, max=limit.min)
        for limit in build_objective_bounds(front.instance, front.gains[row] + 1)
        if limit.compact_amounts.is_linear
    ]
