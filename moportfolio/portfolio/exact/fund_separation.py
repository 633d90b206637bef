"""Finds the cuts of a fund network that solutions violate, by maximum flow."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from moportfolio.portfolio.formulation.fund_cuts import CutPool
from moportfolio.portfolio.model.integers import multiply_arrays
from moportfolio.portfolio.results.flows import compute_demands, find_minimum_cuts

# A new cut restarts the solve, so those that nearby solutions would violate are added with it.
_NEIGHBOUR_COUNT, _NEIGHBOUR_CHANGE_COUNT = 256, 3
_MAX_ROUND_COUNT, _MAX_NEW_CUT_COUNT = 6, 12  # the latter in one round
_SCALE_DENOMINATOR = 2**12
_MIN_NEIGHBOUR_HITS = 2  # a cut that fewer neighbours need is not worth its row


def separate_fund_cuts(pool: CutPool, bits: np.ndarray) -> np.ndarray:
    """Return the rows of `bits` whose unfunded cost the pool understated, and add their cuts."""
    demands = compute_demands(pool.network, bits)
    unfunded, cuts = find_minimum_cuts(pool.network, demands)
    is_missed = _find_understated(pool, demands, unfunded)
    if is_missed.any():
        _add_frequent_cuts(pool, cuts[is_missed], 1)
        for _ in range(_MAX_ROUND_COUNT):
            neighbours = _draw_neighbours(pool, demands)
            unfunded, cuts = find_minimum_cuts(pool.network, neighbours, is_exact=False)
            cuts = cuts[_find_understated(pool, neighbours, unfunded)]
            if not _add_frequent_cuts(pool, cuts, _MIN_NEIGHBOUR_HITS):
                break
    return is_missed


def is_understated(pool: CutPool, bits: np.ndarray) -> bool:
    """Return whether the pool understates the unfunded cost of any row of `bits`."""
    demands = compute_demands(pool.network, bits)
    return bool(_find_understated(pool, demands, find_minimum_cuts(pool.network, demands)[0]).any())


def _add_frequent_cuts(pool: CutPool, cuts: np.ndarray, min_count: int) -> int:
    new_count = 0
    for key, count in Counter(cut.tobytes() for cut in cuts).most_common():
        if new_count < _MAX_NEW_CUT_COUNT and count >= min_count:
            new_count += pool.add_cuts(np.frombuffer(key, bool).reshape(cuts.shape[1:]))
    return new_count


def _iterate_loads(pool: CutPool, demands: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each block the cost (len(demands), cut_count) on each cut, and its supply."""
    network = pool.network
    by_period = demands.reshape(len(demands), len(network.shares), -1)
    for periods, block in zip(network.period_blocks, pool.blocks, strict=True):
        factors = np.array([cut.factors.ravel() for cut in block.values()]).astype(demands.dtype)
        supplies = np.array([cut.supply for cut in block.values()], network.supplies.dtype)
        yield by_period[:, :, periods].reshape(len(demands), -1) @ factors.T, supplies


def _find_understated(pool: CutPool, demands: np.ndarray, unfunded: np.ndarray) -> np.ndarray:
    known = sum((loads - supplies).max(axis=1) for loads, supplies in _iterate_loads(pool, demands))
    return np.asarray((unfunded > 0) & (known == 0) if pool.splits_cuts else unfunded > known, bool)


def _draw_neighbours(pool: CutPool, demands: np.ndarray) -> np.ndarray:
    """Return rows of `demands` with the costs of a few variables added and as many removed.

    Where the unfunded cost must be 0, they are then scaled down until the known cuts hold.
    """
    network, generator = pool.network, np.random.default_rng(sum(map(len, pool.blocks)))
    rows = np.arange(_NEIGHBOUR_COUNT)
    neighbours = demands[rows * len(demands) // len(rows)].reshape(
        len(rows), len(network.shares), -1
    )
    for sign in (1, -1) * _NEIGHBOUR_CHANGE_COUNT:
        variables = generator.integers(len(network.costs), size=len(rows))
        neighbours[rows, network.class_indices[variables]] += sign * network.costs[variables]
    neighbours = np.maximum(neighbours, 0).reshape(len(rows), -1)
    scales = np.ones(len(rows))
    for loads, supplies in (
        _iterate_loads(pool, neighbours.astype(float)) if pool.splits_cuts else ()
    ):
        ratios = np.where(loads > 0, supplies.astype(float) / np.maximum(loads, 1), 1)
        scales = np.minimum(scales, ratios.min(axis=1))
    numerators = (scales[:, None] * _SCALE_DENOMINATOR).astype(np.int64)
    return (multiply_arrays(neighbours, numerators) // _SCALE_DENOMINATOR).astype(demands.dtype)
