"""Funds as a flow: a variable for what each fund pays of each project's cost in each period."""

import math
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from moportfolio.baselines.portfolio.algebra import (
    CONSTANT,
    Expression,
    ModelBuilder,
    Rational,
    compute_denominator,
    evaluate_expression,
    scale_expression,
    scale_to_integers,
    sum_expressions,
)
from moportfolio.baselines.portfolio.choices import (
    Choice,
    filter_choices,
    group_choices,
    parse_rational,
    wrap_in_list,
)
from moportfolio.baselines.portfolio.linear import Terms
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError
from moportfolio.portfolio.schema.document import Document

_SOURCE, _SINK = 0, 1
_MAX_CAPACITY = 2**31 - 1  # of SciPy's maximum flow


class FundingNetwork:
    """Requires that `funds` pay every cost. Capacities are integers, so some best flow is too."""

    def __init__(
        self,
        builder: ModelBuilder,
        funds: list[Document],
        choices: list[Choice],
        period_count: int,
        build_cost: Callable[[list[Choice], int], Expression],
    ) -> None:
        self._builder, self._period_count = builder, period_count
        costs: list[Expression] = []
        caps = []  # a cap is a fund, a period, an index into costs, and the most paid
        for members in group_choices(choices, "id").values():
            eligible = [filter_choices(members, fund.get("where")) for fund in funds]
            for period in range(period_count):
                if not (cost := build_cost(members, period)):
                    continue
                for index, fund in enumerate(funds):
                    share = parse_rational(fund.get("max_share", 1))
                    if cap := scale_expression(share, build_cost(eligible[index], period)):
                        caps.append((index, period, len(costs), cap))
                costs.append(cost)
        supplies: list[Expression] = [
            {CONSTANT: parse_rational(amount)}
            for fund in funds
            for amount in wrap_in_list(fund.get("available"))
            if amount is not None
        ]
        self._unit = compute_denominator([*costs, *(cap for *_, cap in caps), *supplies])
        self._costs = [scale_to_integers(cost, self._unit) for cost in costs]
        self._max_total = sum(builder.compute_range(cost)[1] for cost in self._costs)
        if self._max_total > _MAX_CAPACITY:
            raise UnsupportedInstanceError("the costs are too large for its exact check of funds.")

        # Nodes are the source, the sink, the costs, and then each fund in each period.
        self._arcs: list[tuple[int, int, Terms]] = [
            (2 + index, _SINK, cost) for index, cost in enumerate(self._costs)
        ]
        self._flows: dict[tuple[int, int], Expression] = defaultdict(dict)  # by fund and period
        payments: list[Expression] = [{} for _ in costs]
        for fund_index, period, cost_index, cap in caps:
            terms = scale_to_integers(cap, self._unit)
            flow = builder.add_auxiliary(0, builder.compute_range(terms)[1])
            if cap != costs[cost_index]:
                builder.add_defining_row({flow: 1}, dict(terms))
            payments[cost_index][flow] = self._flows[fund_index, period][flow] = 1
            self._arcs.append((self._get_node(fund_index, period), 2 + cost_index, terms))
        for payment, terms in zip(payments, self._costs, strict=True):
            builder.add_defining_row(dict(terms), payment)
            builder.add_defining_row(payment, dict(terms))
        self._supply_arcs = [self._add_supply(index, fund) for index, fund in enumerate(funds)]
        builder.add_constraint(self.add_drawn_amount(len(funds)), {})

    def add_drawn_amount(self, fund_index: int) -> Expression:
        """Return the least amount that the funds before `fund_index` leave unpaid."""
        arcs = self._arcs + [arc for arcs in self._supply_arcs[:fund_index] for arc in arcs]
        tails, heads = ([arc[side] for arc in arcs] for side in (0, 1))
        node_count = self._get_node(len(self._supply_arcs), 0)

        def compute_unpaid_cost(values: list[int]) -> Rational:
            capacities = np.array([evaluate_expression(arc[2], values) for arc in arcs], np.int32)
            graph = csr_array((capacities, (tails, heads)), (node_count, node_count))
            paid = maximum_flow(graph, _SOURCE, _SINK).flow_value
            return int(capacities[: len(self._costs)].sum() - paid)

        index = self._builder.add_auxiliary(0, self._max_total, compute_unpaid_cost)
        later = (flows for (other, _), flows in self._flows.items() if other >= fund_index)
        self._builder.add_defining_row(sum_expressions(later), {index: 1})
        return {index: Fraction(1, self._unit)}

    def _get_node(self, fund_index: int, period: int) -> int:
        return 2 + len(self._costs) + fund_index * self._period_count + period

    def _add_supply(self, index: int, fund: Document) -> list[tuple[int, int, Terms]]:
        """Add the rows of a fund's availability, and return its arcs."""
        available = fund.get("available")
        has_carry_over = fund.get("carry_over") or not isinstance(available, list)
        amounts = [
            min(
                math.inf if amount is None else parse_rational(amount) * self._unit, self._max_total
            )
            for amount in wrap_in_list(available)
        ]
        supplies = list(map(int, amounts))
        for period in range(self._period_count) if len(supplies) > 1 else [self._period_count - 1]:
            first = 0 if has_carry_over else period
            drawn = sum_expressions(self._flows[index, other] for other in range(first, period + 1))
            self._builder.add_defining_row(drawn, {CONSTANT: sum(supplies[first : period + 1])})
        node = self._get_node(index, 0)
        arcs = [
            (_SOURCE, node + period, {CONSTANT: amount}) for period, amount in enumerate(supplies)
        ]
        if has_carry_over:
            arcs += [
                (node + period, node + period + 1, {CONSTANT: self._max_total})
                for period in range(self._period_count - 1)
            ]
        return arcs
