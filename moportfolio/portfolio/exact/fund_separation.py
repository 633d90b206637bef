"""Finds the cuts of a fund network that solutions violate, by maximum flow."""

from collections import Counter

import numpy as np

from moportfolio.portfolio.formulation.fund_cuts import CutPool
from moportfolio.portfolio.results.flows import compute_demands, find_minimum_cuts

# A new cut restarts the solve, so those that nearby solutions would violate are added with it.
_NEIGHBOUR_COUNT, _MAX_NEW_CUT_COUNT = 256, 24
_NEIGHBOUR_CHANGE_COUNT = 3


def separate_fund_cuts(pool: CutPool, bits: np.ndarray) -> np.ndarray:
    """Return the rows of `bits` whose unfunded cost the pool understated, and add their cuts."""
    demands = compute_demands(pool.network, bits)
    unfunded, cuts = find_minimum_cuts(pool.network, demands)
    is_understated = _find_understated(pool, demands, unfunded)
    if is_understated.any():
        neighbours = _draw_neighbours(pool, demands[is_understated])
        near_unfunded, near_cuts = find_minimum_cuts(pool.network, neighbours, is_exact=False)
        near_cuts = near_cuts[_find_understated(pool, neighbours, near_unfunded)]
        for candidates in (cuts[is_understated], near_cuts):
            new_count = 0
            for key, _ in Counter(cut.tobytes() for cut in candidates).most_common():
                new_count += pool.add_cuts(np.frombuffer(key, bool).reshape(cuts.shape[1:]))
                if new_count >= _MAX_NEW_CUT_COUNT:
                    break
    return is_understated


def _find_understated(pool: CutPool, demands: np.ndarray, unfunded: np.ndarray) -> np.ndarray:
    network, known = pool.network, np.zeros(len(demands), object)
    by_period = demands.reshape(len(demands), len(network.shares), -1)
    for periods, block in zip(network.period_blocks, pool.blocks, strict=True):
        factors = np.array([cut.factors.ravel() for cut in block.values()])
        supplies = np.array([cut.supply for cut in block.values()], network.supplies.dtype)
        known += (by_period[:, :, periods].reshape(len(demands), -1) @ factors.T - supplies).max(
            axis=1
        )
    return np.asarray((unfunded > 0) & (known == 0) if pool.splits_cuts else unfunded > known, bool)


def _draw_neighbours(pool: CutPool, demands: np.ndarray) -> np.ndarray:
    """Return rows of `demands` with the costs of a few variables added and as many removed."""
    network, generator = pool.network, np.random.default_rng(sum(map(len, pool.blocks)))
    rows = np.arange(_NEIGHBOUR_COUNT)
    neighbours = demands[rows % len(demands)].reshape(len(rows), len(network.shares), -1)
    for sign in (1, -1) * _NEIGHBOUR_CHANGE_COUNT:
        variables = generator.integers(len(network.costs), size=len(rows))
        neighbours[rows, network.class_indices[variables]] += sign * network.costs[variables]
    return np.asarray(np.maximum(neighbours, 0).reshape(len(rows), -1))
