"""The numbers in a document that a remedy may move, and the limits that depend on each."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import format_quoted_list
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.model.integers import count_decimals
from moportfolio.portfolio.model.limits import SIDES, Side
from moportfolio.portfolio.results.diagnosis import BoundChange, FundChange
from moportfolio.portfolio.schema.amounts import to_list
lazy from moportfolio.portfolio.results.funding import find_shortage

_RATIO_STEP = Fraction(1, 10**4)  # to which a share, an average or a repeating decimal is rounded


class Bound(NamedTuple):
    """One number in the document, or those of all periods of an entry, which move together."""

    side: Side
    stating: tuple[Limit, ...]  # for each number, the first limit that states it
    limits: tuple[Limit, ...]  # every group, and with carry-over every later period

    @property
    def is_uniform(self) -> bool:
        return len(self.stating) > 1

    def get_factor(self, limit: Limit) -> int:
        """Return how many of the numbers add up to the bound of `limit`."""
        return (limit.period_index or 0) + 1 if self.is_uniform and limit.is_cumulative else 1

    def list_changes(self, distance: Fraction) -> list[BoundChange]:
        side, shift = self.side, get_sign(self.side) * distance
        return [
            BoundChange(x, side, convert_fraction(Fraction(x.get_stated_bound(side) or 0) + shift))
            for x in self.stating
        ]


type Relaxation = dict[Bound, Fraction | None]  # how far each bound moves; None removes it


def list_bounds(instance: Instance) -> tuple[list[Bound], list[Bound]]:
    """Return a bound for each number, and one for all periods of each per-period entry."""
    entries: dict[tuple[object, Side], list[Limit]] = {}
    for limit in instance.limits:
        for side in SIDES:
            if limit.get_bound(side) is not None:
                entries.setdefault((limit.location or limit, side), []).append(limit)
    bounds, uniform_bounds = [], []
    for (_, side), limits in entries.items():
        firsts = []
        for period_index in dict.fromkeys(limit.period_index for limit in limits):
            stating = [limit for limit in limits if limit.period_index == period_index]
            later = [
                limit
                for limit in limits
                if limit.is_cumulative and (limit.period_index or 0) > (period_index or 0)
            ]
            firsts.append(stating[0])
            bounds.append(Bound(side, (stating[0],), (*stating, *later)))
        if len(firsts) > 1 and limits[0].denominator is None:
            uniform_bounds.append(Bound(side, tuple(firsts), tuple(limits)))
    return bounds, uniform_bounds


def list_fund_changes(instance: Instance, bits: np.ndarray) -> list[FundChange] | None:
    """Return the least raises with which the funds pay for the bitset `bits`, if any do."""
    if (raises := find_shortage(instance, bits).raises) is None:
        return None
    distances: dict[tuple[int, int | None], Fraction] = {}
    for (fund_index, period_index), distance in raises.items():
        key = (
            fund_index,
            period_index if isinstance(instance.funds[fund_index].available, list) else None,
        )
        distances[key] = distances.get(key, 0) + distance
    changes = []
    for (fund_index, index), distance in distances.items():
        fund, period = (
            instance.funds[fund_index],
            None if index is None else instance.periods[index],
        )
        if count_decimals(distance.denominator) is None:
            distance = math.ceil(distance / _RATIO_STEP) * _RATIO_STEP
        value = Fraction(to_list(fund.available)[index or 0]) + distance
        changes.append(FundChange(fund, index, period, *map(convert_fraction, (distance, value))))
    return changes


def describe_funds(instance: Instance, limit: Limit, bits: np.ndarray) -> Limit:
    """Return the funds' `limit`, labelled with those that cannot pay for the bitset `bits`."""
    fund_indices, project_indices, _ = find_shortage(instance, bits)
    if not (fund_indices or project_indices):
        return limit
    names = format_quoted_list([instance.funds[index].name for index in fund_indices])
    projects = format_quoted_list([instance.ids[index] for index in project_indices])
    if not fund_indices:
        return replace(limit, label=f"the funds, which may not pay all the cost of {projects}")
    noun = "fund" if len(fund_indices) == 1 else "funds"
    return replace(limit, label=f"the {noun} {names}, on which {projects} must draw")


def get_sign(side: Side) -> int:
    return 1 if side == "max" else -1


def move_bound(limit: Limit, side: Side, distance: Fraction | None) -> Limit:
    """Return `limit` with `side` relaxed by `distance`, or removed if that is None."""
    bound, value = limit.get_bound(side), None
    if bound is not None and distance is not None:
        value = convert_fraction(Fraction(bound) + get_sign(side) * distance)
    return replace(limit, max=value) if side == "max" else replace(limit, min=value)


def compute_step(bound: Bound) -> Fraction:
    """Return the spacing of the values to which `bound` may move."""
    columns = [limit.compact_amounts for limit in bound.limits]
    if bound.limits[0].denominator is None and all(column.divisor == 1 for column in columns):
        return Fraction(1, max(column.denominator for column in columns))
    return _RATIO_STEP
