"""Why a project is out, from its amounts alone, for plans too large to solve once for each."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from moportfolio.analysis.budgets import list_budgets
from moportfolio.analysis.core import RULED_OUT, Core
from moportfolio.analysis.forcing import get_best_portfolio
from moportfolio.analysis.portfolios import compute_project_amounts, get_value_objective
from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.results.verification import compute_exact_totals

MAX_LIMIT_COUNT = 100


class Screening(NamedTuple):
    """One project against the portfolio that is best for `objective`."""

    objective: str
    improves_value: bool
    relative_yield: float | None  # its value for cost, over that of the portfolio
    blocked_by: tuple[str, ...]  # the caps that every way of adding it would exceed


def screen_excluded_projects(core: Core, skipped_ids: Container[str]) -> dict[str, Screening]:
    """Screen each project that the most valuable portfolio lacks and no rule excludes."""
    front, instance = core.front, core.front.instance
    if not len(front):
        return {}
    bits, name = get_best_portfolio(front).bits[None].copy(), get_value_objective(instance)
    is_in = unpack_bits(instance.variables.to_project_bits(bits)[0], len(instance.ids))
    indices = [
        index
        for index in np.flatnonzero(~is_in).tolist()
        if core.roles[index] != RULED_OUT and instance.ids[index] not in skipped_ids
    ]
    if not indices:
        return {}
    is_exceeded = {}
    for limit in instance.limits[:MAX_LIMIT_COUNT]:
        if limit.max is not None and limit.compact_amounts.is_linear:
            column, bound = limit.build_row("max")
            if not column.quadratic_coefficients.any():
                slack = bound - int(compute_exact_totals(instance, [column], bits)[0][0])
                is_exceeded[limit.label] = _reduce_choices(instance, column, np.minimum) > slack
    value, yields = instance.columns[name], np.full(len(is_in), np.nan)
    gain = value if instance.objectives[name] == "max" else value.negate_totals()
    improves = _reduce_choices(instance, gain, np.maximum) > 0 if value.is_linear else ~is_in
    for budget in list_budgets(instance)[:1] if value.is_linear else ():
        if (cost := instance.get_column(budget.column)).is_linear:
            values, costs = (
                x.to_floats(compute_project_amounts(instance, x, bits)) for x in (gain, cost)
            )
            if min(values[is_in].sum(), costs[is_in].sum()) > 0:
                scale = costs[is_in].sum() / values[is_in].sum()
                np.divide(values * scale, costs, out=yields, where=costs > 0)
    return {
        instance.ids[index]: Screening(
            name,
            bool(improves[index]),
            float(yields[index]) if yields[index] > 0 else None,
            tuple(label for label, flags in is_exceeded.items() if flags[index]),
        )
        for index in indices
    }


def _reduce_choices(instance: Instance, column: Column, reduction: np.ufunc) -> np.ndarray:
    """Return the least or the largest coefficient among each project's choices."""
    offsets = instance.variables.offsets
    return np.asarray(reduction.reduceat(column.linear_coefficients[: offsets[-1]], offsets[:-1]))
