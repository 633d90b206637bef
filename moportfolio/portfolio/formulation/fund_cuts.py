"""The cuts of a fund network, each of which bounds its unfunded cost from below.

A cut is a set S of limited (fund, period) nodes that carry-over does not enter. Its value is the
cost that the other nodes may not pay, less the supply of S. By the max-flow min-cut theorem the
unfunded cost is the largest value of any cut, and each value is linear in the variables.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.model.funds import FundNetwork

MAX_ENUMERATED_CUT_COUNT = 32  # of one block of periods; with more, cuts are added when violated


class Cut(NamedTuple):
    """The value of a cut is `coefficients @ variables - supply`."""

    factors: np.ndarray  # (class_count, period_count) numerators: the share that only S may pay
    coefficients: np.ndarray  # (variable_count,)
    supply: int


class CutPool:
    """The known cuts of each block of a network's periods.

    Where the unfunded cost must be 0, `splits_cuts` replaces a cut by its connected components,
    which imply it.
    """

    def __init__(self, network: FundNetwork, splits_cuts: bool) -> None:
        self.network, self.splits_cuts = network, splits_cuts
        self.blocks: list[dict[bytes, Cut]] = [{} for _ in network.period_blocks]
        self.is_complete = True
        for index, periods in enumerate(network.period_blocks):
            is_limited = ~network.is_unlimited[:, periods]
            self._add_cut(index, np.zeros_like(is_limited))
            candidates = self._list_closed_sets(is_limited)
            self.is_complete &= bool(candidates)
            for nodes in candidates or [is_limited]:
                self._add_block_cuts(index, nodes)

    def add_cuts(self, nodes: np.ndarray) -> int:
        """Add the cut `nodes` (fund_count, period_count), and return how many parts are new."""
        blocks = enumerate(self.network.period_blocks)
        return sum(self._add_block_cuts(index, nodes[:, periods]) for index, periods in blocks)

    def compute_factors(self, nodes: np.ndarray) -> np.ndarray:
        network = self.network
        return np.asarray(np.maximum(network.share_denominator - network.shares @ ~nodes, 0))

    def _add_block_cuts(self, index: int, nodes: np.ndarray) -> int:
        if nodes.tobytes() in self.blocks[index]:
            return 0
        parts = self._split_components(nodes) if self.splits_cuts else [nodes]
        return sum(self._add_cut(index, part) for part in parts)

    def _add_cut(self, index: int, nodes: np.ndarray) -> bool:
        network, periods = self.network, self.network.period_blocks[index]
        if is_new := (key := nodes.tobytes()) not in self.blocks[index]:
            factors = self.compute_factors(nodes)
            coefficients = (network.costs[:, periods] * factors[network.class_indices]).sum(axis=1)
            supply = int(network.supplies[:, periods][nodes].sum())
            self.blocks[index][key] = Cut(factors, coefficients, supply)
        return is_new

    def _list_closed_sets(self, is_limited: np.ndarray) -> list[np.ndarray]:
        """Return every cut of a block that can be maximal, or none if they are too many."""
        options: list[list[np.ndarray]] = []
        for fund, row in zip(self.network.funds, is_limited, strict=True):
            if not isinstance(fund.available, list):
                options.append([row & False, row][: 1 + int(row.any())])
            elif fund.carry_over:
                options.append([np.arange(len(row)) < count for count in range(row.sum() + 1)])
            elif 2 ** int(row.sum()) > MAX_ENUMERATED_CUT_COUNT:
                return []
            else:
                options.append(list(map(np.array, product(*({False, x} for x in row.tolist())))))
        if math.prod(map(len, options)) > MAX_ENUMERATED_CUT_COUNT:
            return []
        return [np.array(rows, bool).reshape(is_limited.shape) for rows in product(*options)]

    def _split_components(self, nodes: np.ndarray) -> Iterator[np.ndarray]:
        """Nodes are adjacent through carry-over, or through a class that depends on both."""
        is_eligible, depends = self.network.shares != 0, self.compute_factors(nodes) != 0
        is_carried, remaining = self.network.is_carried[:, None], nodes.copy()
        while remaining.any():
            component, previous = np.zeros_like(nodes), None
            component.flat[remaining.argmax()] = True
            while previous is None or (component != previous).any():
                previous = component
                neighbours = is_eligible.T @ ((is_eligible @ component) & depends)
                carried = is_carried & component.any(axis=1, keepdims=True)
                component = nodes & (component | neighbours | carried)
            remaining &= ~component
            yield component


class CutPools(dict[tuple[FundNetwork, bool], CutPool]):
    """The pools of one solve, by network and `splits_cuts`."""

    def __missing__(self, key: tuple[FundNetwork, bool]) -> CutPool:
        return self.setdefault(key, CutPool(*key))
