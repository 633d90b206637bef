"""Turns an archive that was optimised against only some cuts of the funds into a feasible front.

The bounds of that relaxation hold for the instance too, so what the repair loses adds to the gap.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.portfolio.exact.fund_separation import is_understated
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.state import evaluate_solutions
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.flows import compute_demands, find_minimum_cuts
from moportfolio.portfolio.results.front import compute_gains, find_sorted_nondominated
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.portfolio.results.verification import find_violating_rows

_MAX_REPAIRED_COUNT = 400
_MAX_DROP_COUNT = 100  # projects of one portfolio
_BATCH_SIZE = 1_000


class Repair(NamedTuple):
    """Feasible, non-dominated portfolios, with their true totals in the kernels' units."""

    points: np.ndarray
    bits: np.ndarray
    scale_ratio: float  # the most by which an objective's scale has shrunk
    relative_loss: float

    def widen_gap(self, relative_gap: float) -> float:
        """Convert the relative gap of the archive to that of these portfolios."""
        return relative_gap * self.scale_ratio + self.relative_loss


def repair_portfolios(
    formulation: Formulation, points: np.ndarray, bits: np.ndarray
) -> Repair | None:
    """Return the repair of an archive with `checked_portfolios`; None if it needs none."""
    instance = formulation.instance
    is_feasible = _find_feasible_rows(formulation, bits)
    if is_feasible.all() and not any(is_understated(x, bits) for x in formulation.objective_pools):
        return None
    order = np.lexsort(points.T)
    rows = order[~is_feasible[order]]
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_REPAIRED_COUNT)).astype(int)]
    repaired = _drop_projects(instance, bits[rows])
    repaired = repaired[_find_feasible_rows(formulation, repaired)]
    bits = np.vstack([bits[is_feasible], repaired, *formulation.checked_portfolios])
    columns = {name: instance.columns[name] for name in instance.objectives}
    units = dict(zip(columns, compute_exact_totals(instance, columns.values(), bits), strict=True))
    kept = find_sorted_nondominated(compute_gains(instance, units))
    values = np.column_stack([x.to_floats(units[name][kept]) for name, x in columns.items()])
    old_values = formulation.to_user_units(points)
    old_scales, scales = (
        np.where(x.any(axis=0), np.abs(x).max(axis=0), 1) for x in (old_values, values)
    )
    factors = np.array([scale.sign for scale in formulation.objective_scales]) / scales
    loss = max(
        ((batch[:, None] - values) * factors).max(axis=2).min(axis=1).max()
        for batch in np.array_split(old_values, len(old_values) // _BATCH_SIZE + 1)
    )
    new_points = np.rint(formulation.to_kernel_units(values)).astype(np.int64)
    return Repair(
        new_points, bits[kept], float((old_scales / scales).max()), max(float(loss), 0) + 1e-12
    )


def _find_feasible_rows(formulation: Formulation, bits: np.ndarray) -> np.ndarray:
    extended = formulation.auxiliary.extend_bits(bits)
    is_feasible = evaluate_solutions(formulation.problem, formulation.terms, extended)[1]
    for limit in formulation.relaxed_limits:
        is_feasible &= ~find_violating_rows(formulation.instance, limit, bits)
    return is_feasible


def _drop_projects(instance: Instance, bits: np.ndarray) -> np.ndarray:
    """Until the funds suffice, drop each row's project that relieves its cut most cheaply."""
    network, projects = instance.fund_network, instance.variables.project_indices
    losses = np.full(instance.variable_count, 1e-12)
    for name, sense in instance.objectives.items():
        amounts = instance.columns[name].linear_coefficients.astype(float)
        losses = np.maximum(
            losses, amounts * (1 if sense == "max" else -1) / (abs(amounts).sum() or 1)
        )
    losses[np.isin(projects, [x for rule in instance.rules for x in rule.members])] = np.inf
    costs, shares = network.costs.astype(float), network.shares.astype(float)
    selections, rows = unpack_bits(bits, len(projects)).astype(bool), np.arange(len(bits))
    for _ in range(_MAX_DROP_COUNT):
        demands = compute_demands(network, pack_bits(selections[rows]))
        unfunded, cuts = find_minimum_cuts(network, demands, is_exact=False)
        if not len(rows := rows[unfunded > 0]):
            break
        factors = np.maximum(network.share_denominator - shares @ ~cuts[unfunded > 0], 0)
        indices, variables = selections[rows].nonzero()
        reliefs = np.einsum(
            "vt,vt->v", costs[variables], factors[indices, network.class_indices[variables]]
        )
        scores = np.zeros((len(rows), len(projects)))
        scores[indices, variables] = (
            np.minimum(reliefs, unfunded[unfunded > 0].astype(float)[indices]) / losses[variables]
        )
        selections[rows] &= projects != projects[scores.argmax(axis=1), None]
    return pack_bits(selections)
