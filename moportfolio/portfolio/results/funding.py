"""Which fund pays for what in one portfolio, and what a portfolio that does not fit lacks."""

from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.flows import FlowGraph, Flows, build_graph, solve_flows


class Funding(NamedTuple):
    """Sources and uses. The lists have an entry for each period, or one without periods."""

    by_project: dict[str, dict[str, Decimal | list[Decimal]]]  # only the funds that pay something
    drawn: dict[str, list[Decimal]]
    remaining: dict[str, list[Decimal | None]]  # at the end of the period; None if unlimited


class FundShortage(NamedTuple):
    """Why the funds cannot pay for a portfolio."""

    fund_indices: list[int]  # of the exhausted funds
    project_indices: list[int]  # of the chosen projects that no other fund can pay in full
    raises: dict[tuple[int, int], Fraction] | None  # by fund and period; None if none suffice


def compute_funding(instance: Instance, bits: np.ndarray) -> Funding:
    """Return the payments for the one bitset `bits`, with funds drawn in the order listed."""
    if not instance.funds:
        return Funding({}, {}, {})
    network = instance.fund_network
    graph, flows, projects, periods = _solve_payments(instance, bits, may_raise=False)
    period_count = network.supplies.shape[1]

    def convert_amounts(units: np.ndarray) -> list[Decimal]:
        return [convert_fraction(Fraction(x, network.denominator)) for x in units.tolist()]

    payments: dict[tuple[int, int], np.ndarray] = {}
    drawn = np.zeros(network.supplies.shape, object)
    for arc in np.flatnonzero((flows.payments != 0) & (graph.arc_demands >= 0)).tolist():
        demand, fund_index = graph.arc_demands[arc], graph.heads[2 * arc + 1] // period_count
        amounts = payments.setdefault(
            (projects[demand], fund_index), np.zeros(period_count, object)
        )
        amounts[periods[demand]] = int(flows.payments[arc])
        drawn[fund_index, periods[demand]] += int(flows.payments[arc])
    by_project: dict[str, dict[str, Decimal | list[Decimal]]] = {
        key: {} for key in instance.decode_plan(bits)
    }
    for (project_index, fund_index), units in sorted(payments.items()):
        converted, fund_id = convert_amounts(units), instance.funds[fund_index].id
        by_project[instance.ids[project_index]][fund_id] = (
            converted if instance.periods else converted[0]
        )
    left = network.supplies - drawn
    left = np.where(network.is_carried[:, None], left.cumsum(axis=1), left)
    ids = [fund.id for fund in instance.funds]
    remaining = np.array(list(map(convert_amounts, left)), object)
    remaining[network.is_unlimited] = None
    return Funding(
        by_project,
        dict(zip(ids, map(convert_amounts, drawn), strict=True)),
        dict(zip(ids, remaining.tolist(), strict=True)),
    )


def find_shortage(instance: Instance, bits: np.ndarray) -> FundShortage:
    """Return what the one bitset `bits` lacks. The raises add up to its unfunded cost."""
    network = instance.fund_network
    graph, flows, projects, periods = _solve_payments(instance, bits, may_raise=False)
    is_payment = graph.arc_demands >= 0
    demands, nodes = graph.arc_demands[is_payment], graph.heads[1::2][is_payment]
    is_exhausted = flows.cuts[0].ravel()[nodes]
    other_shares = np.zeros(len(projects), object)
    np.add.at(other_shares, demands, graph.arc_shares[:-1][is_payment] * ~is_exhausted)
    is_dependent = other_shares < network.share_denominator
    funds = nodes[is_exhausted & is_dependent[demands]] // network.supplies.shape[1]
    raised = _solve_payments(instance, bits, may_raise=True)[1]
    excess = (raised.drawn - network.supplies) * ~network.is_unlimited
    raises = {
        (fund_index, period_index): Fraction(
            int(excess[fund_index, period_index]), network.denominator
        )
        for fund_index, period_index in np.argwhere(excess > 0).tolist()
    }
    return FundShortage(
        np.unique(funds).tolist(),
        np.unique(projects[is_dependent]).tolist(),
        None if raised.unfunded[0] else raises,
    )


def _solve_payments(
    instance: Instance, bits: np.ndarray, may_raise: bool
) -> tuple[FlowGraph, Flows, np.ndarray, np.ndarray]:
    """Return the flow to each project and period with a cost, and the indices of those.

    With `may_raise`, the funds then become unlimited, from the last to the first.
    """
    network, project_indices = instance.fund_network, instance.variables.project_indices
    selected = np.flatnonzero(unpack_bits(bits, instance.variable_count))
    costs = np.zeros((len(instance.ids), network.costs.shape[1]), network.costs.dtype)
    np.add.at(costs, project_indices[selected], network.costs[selected])
    classes = np.zeros(len(costs), np.int64)
    classes[project_indices[selected]] = network.class_indices[selected]
    projects, periods = costs.nonzero()
    graph = build_graph(network, classes[projects], periods)
    masks = np.eye(len(network.funds), dtype=bool)[:, :, None].repeat(costs.shape[1], axis=2)
    stages, unlimited = list(network.supplies * masks), list(network.is_unlimited & masks)
    if may_raise:
        stages += list(network.supplies * masks * 0)
        unlimited += list(masks[::-1])
    flows = solve_flows(network, graph, costs[None, projects, periods], stages, unlimited)
    return graph, flows, projects, periods
