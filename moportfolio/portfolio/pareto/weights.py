"""Well-spread weight vectors over the objectives."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=32)
def generate_weight_vectors(count: int, objective_count: int) -> np.ndarray:
    """Return `count` read-only rows that sum to 1, the unit vectors among them where they fit."""
    if count == 1 or objective_count == 1:
        weights = np.full((count, objective_count), 1 / objective_count)
    elif objective_count == 2:
        first = np.linspace(0, 1, count)
        weights = np.column_stack([first, 1 - first])
    else:
        weights = _sample_farthest_points(count, objective_count)
    weights.flags.writeable = False
    return weights


def _sample_farthest_points(count: int, objective_count: int) -> np.ndarray:
    """Take the unit vectors, the centre, then always the sample farthest from all taken so far."""
    samples = np.random.default_rng(0).dirichlet(np.ones(objective_count), 1000 + 4 * count)
    pool = np.vstack(
        [np.eye(objective_count), np.full(objective_count, 1 / objective_count), samples]
    )
    distance = np.full(len(pool), np.inf)
    taken = []
    for turn in range(count):
        taken.append(turn if turn <= objective_count else int(distance.argmax()))
        distance = np.minimum(distance, ((pool - pool[taken[-1]]) ** 2).sum(axis=1))
    return pool[taken]
