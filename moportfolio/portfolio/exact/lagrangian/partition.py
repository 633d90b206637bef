"""Closes the local bounds that a scalarisation rules out, and assigns each other one to one."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_inline, compile_kernel
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.search_region import (
    CHILD,
    CLOSED,
    OPEN,
    SCALARIZATION,
    BoundTree,
    SearchRegion,
)

_ROWS_PER_JOB = 8192


class ScalarizationBounds(NamedTuple):
    """What is proven about unknown points, in integers. The last axis is the scalarisation."""

    weights: np.ndarray  # (objective_count, count)
    bounds: np.ndarray  # no weighted sum is higher
    mean_abs_reduced_costs: np.ndarray
    discounts: np.ndarray  # the part of any bound gap that a little branching is likely to remove
    floors: np.ndarray  # (objective_count, count)
    ceilings: np.ndarray  # no weighted sum of an unknown point at or above `floors` is higher


class RegionPartition(NamedTuple):
    """For each scalarisation, a summary of the open local bounds assigned to it."""

    counts: np.ndarray
    thresholds: np.ndarray  # their smallest weighted sum
    lowest_rows: np.ndarray  # the row that has it
    floors: np.ndarray  # (count, objective_count) their componentwise minimum


@compile_inline
def _compute_level_and_ceiling(
    bounds: ScalarizationBounds, index: int, lower_bound: np.ndarray
) -> tuple[int, int]:
    """Return the weighted sum of `lower_bound`, and the highest of an unknown point above it."""
    level, is_above_floor = 0, True
    for objective in range(len(lower_bound)):
        level += bounds.weights[objective, index] * lower_bound[objective]
        is_above_floor &= lower_bound[objective] >= bounds.floors[objective, index]
    return level, bounds.ceilings[index] if is_above_floor else bounds.bounds[index]


@compile_kernel
def _assign_rows(
    tree: BoundTree, rows: np.ndarray, bounds: ScalarizationBounds, gaps: np.ndarray
) -> None:
    """Give each row the scalarisation with the smallest scaled bound gap; `gaps` is scratch."""
    for row in rows:
        lower_bound = tree.lower_bounds[row]
        level, ceiling = _compute_level_and_ceiling(
            bounds, tree.fields[row, SCALARIZATION], lower_bound
        )
        if level <= ceiling:
            for index in range(len(gaps)):
                gaps[index] = bounds.bounds[index]
            for objective in range(len(lower_bound)):
                weights, value = bounds.weights[objective], lower_bound[objective]
                for index in range(len(gaps)):
                    gaps[index] -= weights[index] * value
            best_index, best_ratio = 0, np.inf
            for index in range(len(gaps)):
                gap, scale = (
                    gaps[index] - bounds.discounts[index],
                    bounds.mean_abs_reduced_costs[index],
                )
                if gap < best_ratio * scale:
                    best_index, best_ratio = index, gap / scale
                if gaps[index] < 0:
                    best_index = index
                    break
            tree.fields[row, SCALARIZATION] = best_index
            level, ceiling = _compute_level_and_ceiling(bounds, best_index, lower_bound)
        if level > ceiling:
            tree.fields[row, CHILD] = CLOSED


@compile_kernel
def _summarize_rows(
    tree: BoundTree, rows: np.ndarray, bounds: ScalarizationBounds, partition: RegionPartition
) -> None:
    for row in rows:
        if tree.fields[row, CHILD] == OPEN:
            index, lower_bound = tree.fields[row, SCALARIZATION], tree.lower_bounds[row]
            level, _ = _compute_level_and_ceiling(bounds, index, lower_bound)
            partition.counts[index] += 1
            if level < partition.thresholds[index]:
                partition.thresholds[index], partition.lowest_rows[index] = level, row
            floor = partition.floors[index]
            for objective in range(len(lower_bound)):
                floor[objective] = min(floor[objective], lower_bound[objective])


def partition_region(
    region: SearchRegion, rows: np.ndarray, bounds: ScalarizationBounds, workers: Workers
) -> RegionPartition:
    """Close or assign the open `rows`. After the deadline they keep their scalarisations."""
    objective_count, count = bounds.weights.shape
    workers.run_jobs(
        lambda start: _assign_rows(
            region.tree, rows[start : start + _ROWS_PER_JOB], bounds, np.empty(count, np.int64)
        ),
        range(0, len(rows), _ROWS_PER_JOB),
        1e-9 * count * min(len(rows), _ROWS_PER_JOB),
    )
    partition = RegionPartition(
        np.zeros(count, np.int64),
        np.full(count, 2**62),
        np.zeros(count, np.int64),
        np.full((count, objective_count), 2**62),
    )
    _summarize_rows(region.tree, rows, bounds, partition)
    return partition
