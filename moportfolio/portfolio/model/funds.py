"""Funds, as a flow network from (fund, period) to the costs of the eligible projects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moportfolio.formats.values import Number
from moportfolio.portfolio.model.integers import convert_to_units, multiply_integers, widen_integers
from moportfolio.portfolio.model.matching import Matcher
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.defaults import get_display_name
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import create_input_error


class Fund(NamedTuple):
    """An entry of "funds", with its defaults."""

    id: str
    name: str  # for display: its name, else its id
    available: Number | list[Number | None] | None
    carry_over: bool
    where: Document
    max_share: Number

    @property
    def is_carried(self) -> bool:
        """Whether what is not drawn in a period stays available."""
        return self.carry_over or not isinstance(self.available, list)


@dataclass(frozen=True, eq=False)
class FundNetwork:
    """Variables of equal eligibility form a class, whose cost in a period is one *demand*."""

    funds: tuple[Fund, ...]
    class_indices: np.ndarray  # (variable_count,)
    shares: np.ndarray  # (class_count, fund_count) numerators; 0 where it is not eligible
    share_denominator: int
    costs: np.ndarray  # (variable_count, period_count) over `denominator // share_denominator`
    supplies: np.ndarray  # (fund_count, period_count) numerators; 0 where it is unlimited
    is_unlimited: np.ndarray  # (fund_count, period_count)
    denominator: int

    @cached_property
    def is_carried(self) -> np.ndarray:
        return np.array([fund.is_carried for fund in self.funds], bool)

    @cached_property
    def period_blocks(self) -> list[slice]:
        """The ranges of periods that no limited fund connects."""
        period_count = self.costs.shape[1]
        if (self.is_carried & ~self.is_unlimited[:, 0]).any():
            return [slice(0, period_count)]
        return [slice(index, index + 1) for index in range(period_count)]

    def select_first_funds(self, count: int) -> FundNetwork:
        return replace(
            self,
            funds=self.funds[:count],
            shares=self.shares[:, :count],
            supplies=self.supplies[:count],
            is_unlimited=self.is_unlimited[:count],
        )


def read_funds(document: Document) -> tuple[Fund, ...]:
    funds: dict[str, Fund] = {}
    period_count = len(document.get("periods", ()))
    for index, entry in enumerate(document.get("funds", ())):
        available, error_message = entry.get("available"), None
        if entry["id"] in funds:
            error_message = "an earlier fund has the same id. Give each fund its own."
        elif isinstance(available, list) and len(available) != period_count:
            error_message = (
                f'"available" has {len(available)} entries for {period_count} periods. '
                'Give one for each of "periods", or one number for the whole plan.'
            )
        elif entry.get("max_share") == 0:
            error_message = '"max_share" is 0, so the fund pays nothing. Write half as 0.5.'
        if error_message:
            raise create_input_error(document, ("funds", index), error_message)
        funds[entry["id"]] = Fund(
            entry["id"],
            get_display_name(entry),
            available,
            entry.get("carry_over", False),
            entry.get("where") or {},
            entry.get("max_share", 1),
        )
    return tuple(funds.values())


def build_fund_network(
    document: Document,
    funds: tuple[Fund, ...],
    variables: Variables,
    matcher: Matcher,
    period_costs: Sequence[tuple[np.ndarray, int]],
) -> FundNetwork:
    """`period_costs` has, for each period, the variables' costs as numerators and a denominator."""
    period_count = len(period_costs)
    stated = [
        fund.available
        if isinstance(fund.available, list)
        else [fund.available] + [0] * (period_count - 1)
        for fund in funds
    ]
    is_unlimited = np.array([[amount is None for amount in row] for row in stated])
    is_carried = np.array([[fund.is_carried] for fund in funds])
    is_unlimited |= np.logical_or.accumulate(is_unlimited, axis=1) & is_carried
    supplies, supply_denominator = convert_to_units([x or 0 for row in stated for x in row])
    shares, share_denominator = convert_to_units([fund.max_share for fund in funds])
    cost_denominator = math.lcm(supply_denominator, *(x for _, x in period_costs))
    costs = np.stack([multiply_integers(x, cost_denominator // y) for x, y in period_costs], axis=1)
    is_eligible = np.stack(
        [
            matcher.build_mask(fund.where, ("funds", index, "where")).variables
            for index, fund in enumerate(funds)
        ],
        axis=1,
    )
    _validate_eligibility(document, variables, is_eligible, costs)
    _, firsts, class_indices = np.unique(
        np.packbits(is_eligible, axis=1), axis=0, return_index=True, return_inverse=True
    )
    denominator = cost_denominator * share_denominator
    supplies = multiply_integers(supplies, denominator // supply_denominator)
    return FundNetwork(
        funds,
        class_indices,
        widen_integers(is_eligible[firsts] * shares, len(funds)),
        share_denominator,
        widen_integers(costs, costs.size * share_denominator),
        widen_integers(supplies.reshape(len(funds), -1) * ~is_unlimited, supplies.size),
        is_unlimited,
        denominator,
    )


def _validate_eligibility(
    document: Document, variables: Variables, is_eligible: np.ndarray, costs: np.ndarray
) -> None:
    for index in np.flatnonzero((costs < 0).any(axis=1)).tolist():
        location = variables.alternatives[variables.alternative_indices[index]].get_location("cost")
        error_message = "funds cannot pay a negative cost. Put income into another column."
        raise create_input_error(document, location, error_message)
    for index in np.flatnonzero(~is_eligible.any(axis=0)).tolist():
        error_message = 'no project may use this fund. Correct its "where", or remove it.'
        raise create_input_error(document, ("funds", index), error_message)
    is_payable = np.zeros(len(variables.offsets) - 1, bool)
    is_payable[variables.project_indices[is_eligible.any(axis=1) | (costs == 0).all(axis=1)]] = True
    for index in np.flatnonzero(~is_payable).tolist():
        error_message = (
            'no fund may pay for it. Widen the "where" of a fund, add a fund without one, or '
            "remove the project."
        )
        raise create_input_error(document, ("projects", index), error_message)
