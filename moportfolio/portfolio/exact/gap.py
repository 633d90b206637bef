"""Proven bounds on what the archive may miss, from half-spaces that hold every unknown point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_kernel
from moportfolio.portfolio.exact.search_region import (
    NO_POINT,
    SCALARIZATION,
    SHIFT,
    BoundTree,
    SearchRegion,
)
from moportfolio.portfolio.pareto.archive import create_low_discrepancy_permutation
from moportfolio.portfolio.pareto.indicators import compute_hypervolume

# Exact hypervolume is exponential in the objective count. Fewer points only loosen the bound.
_MAX_HYPERVOLUME_POINTS = {4: 4000, 5: 800, 6: 250, 7: 100, 8: 50}
_MAX_EVALUATION_COUNT = 1_000_000  # local bounds x half-spaces x objectives: about 10 ms
_CUTOFF_RATIO = 0.5  # below the ratio of the next gap target to the largest gap
_ROUNDING_ERROR = 2.0**-48  # relative, of a weighted sum of at most eight floats
_SAFETY_FACTOR = 1 + 1e-9


class HalfSpaces(NamedTuple):
    """Each says: an unknown point y has weights . y <= bound, and <= ceiling if y >= floor."""

    weights: np.ndarray  # float (count, objective_count), non-negative
    bounds: np.ndarray  # float (count,)
    floors: np.ndarray  # float (count, objective_count)
    ceilings: np.ndarray  # float (count,)


def create_half_spaces(weights: np.ndarray, bounds: np.ndarray) -> HalfSpaces:
    """Return half-spaces without floors."""
    return HalfSpaces(weights, bounds, weights, bounds)


def concatenate_half_spaces(parts: Sequence[HalfSpaces]) -> HalfSpaces:
    """Join `parts` in order."""
    return HalfSpaces(*(np.concatenate(arrays, dtype=float) for arrays in zip(*parts, strict=True)))


@compile_callee
def _compute_excess(lower_bound: np.ndarray, half_spaces: HalfSpaces, index: int) -> float:
    """Return a bound on weights . (y - lower_bound) for an unknown point y >= lower_bound."""
    level, magnitude, is_above_floor = 0.0, 0.0, True
    for objective in range(len(lower_bound)):
        term = half_spaces.weights[index, objective] * lower_bound[objective]
        level, magnitude = level + term, magnitude + abs(term)
        is_above_floor &= lower_bound[objective] >= half_spaces.floors[index, objective]
    bound = half_spaces.ceilings[index] if is_above_floor else half_spaces.bounds[index]
    return bound - level + _ROUNDING_ERROR * (magnitude + abs(bound))


@compile_callee
def _compute_relative_gap(
    tree: BoundTree, row: int, weights: np.ndarray, excess: float, scales: np.ndarray
) -> float:
    """Return a g such that no point of the half-space is above the bound's known points by g.

    Such a point would exceed each defined component of the bound by more than g * scale - 1.
    """
    gap, weight_sum, scale_sum = np.inf, 0.0, 0.0
    for objective in range(len(scales)):
        weight = weights[objective]
        if tree.defining_points[row, objective] != NO_POINT and weight > 0:
            gap = min(gap, (np.floor(excess / weight) + 1) / scales[objective])
            weight_sum, scale_sum = weight_sum + weight, scale_sum + weight * scales[objective]
    return min(gap, (excess + weight_sum) / scale_sum) if scale_sum > 0 else gap


@compile_callee
def _compute_open_volume(
    tree: BoundTree,
    row: int,
    weights: np.ndarray,
    excess: float,
    points: np.ndarray,
    frame: np.ndarray,
) -> float:
    """Each bound owns a box, and the boxes tile the space that no known point dominates.

    The rows of `frame` are the reference point, the highest totals, and scratch.
    """
    reference, highest, widths = frame[0], frame[1], frame[2]
    lower_bound, defining_points = tree.lower_bounds[row], tree.defining_points[row]
    for axis in range(len(widths)):
        low, high = reference[axis], highest[axis]
        if defining_points[axis] != NO_POINT:
            low = max(low, lower_bound[axis] - 1)
        for earlier in range(axis):
            if defining_points[earlier] != NO_POINT:
                high = min(high, points[defining_points[earlier], axis])
        widths[axis] = max(high - low, 0.0)
        excess += weights[axis] * (lower_bound[axis] - low)
    box_volume = prism_volume = 1.0
    dimension = 0
    for axis in range(len(widths)):
        extent = max(excess, 0.0) / weights[axis] if weights[axis] else np.inf
        box_volume *= min(widths[axis], extent)
        # The part of the box within the half-space lies in a prism over a simplex.
        if extent < (dimension + 1) * widths[axis]:
            dimension += 1
            prism_volume *= extent / dimension
        else:
            prism_volume *= widths[axis]
    return min(box_volume, prism_volume)


@compile_kernel
def _measure_rows(
    tree: BoundTree,
    rows: np.ndarray,
    points: np.ndarray,
    half_spaces: HalfSpaces,
    first_index: int,
    frame: np.ndarray,
    cutoff_ratio: float,
    values: np.ndarray,
) -> None:
    """Lower `values` to the minimum over a bound's own half-space and those from `first_index` on.

    The value is a relative gap if `frame` is one row of scales, and otherwise an open volume.
    A row is left once its value is at most `cutoff_ratio` times the largest so far.
    """
    count, largest, best_index = len(half_spaces.bounds), 0.0, first_index
    for position in range(len(rows)):
        # Adjacent rows are mostly neighbours, so the last best half-space comes early.
        row, minimum, next_index = rows[position], values[position], best_index
        for step in range(count - first_index + 1):
            if minimum <= cutoff_ratio * largest:
                break
            index = next_index if step else tree.fields[row, SCALARIZATION]
            next_index += step > 0
            next_index = next_index if next_index < count else first_index
            weights, value = half_spaces.weights[index], np.inf
            excess = _compute_excess(tree.lower_bounds[row], half_spaces, index)
            if not excess >= 0:
                value = 0.0 if excess < 0 or half_spaces.bounds[index] == -np.inf else value
            elif len(frame) == 1:
                value = _compute_relative_gap(tree, row, weights, excess, frame[0])
            else:
                value = _compute_open_volume(tree, row, weights, excess, points, frame)
            if value < minimum:
                minimum, best_index = value, index if step else best_index
        values[position] = minimum
        largest = max(largest, minimum) if minimum < np.inf else largest


def compute_relative_gaps(
    region: SearchRegion, rows: np.ndarray, half_spaces: HalfSpaces, scales: np.ndarray
) -> np.ndarray:
    """Return for each of `rows` its proven relative gap; the largest bounds the whole front's.

    Among many rows, only the large gaps are as tight as the half-spaces allow.
    """
    shift_gaps = [np.inf if shift is None else (shift / scales).max() for shift in region.shifts]
    limits = np.array(shift_gaps)[region.tree.fields[rows, SHIFT]]
    is_large = len(rows) * half_spaces.weights.size > _MAX_EVALUATION_COUNT
    gaps, frame, cutoff_ratio = limits.copy(), scales[None], _CUTOFF_RATIO * is_large
    _measure_rows(region.tree, rows, region.points, half_spaces, 0, frame, cutoff_ratio, gaps)
    return np.minimum(_SAFETY_FACTOR * gaps, limits)


def compute_best_bounds(
    region: SearchRegion, rows: np.ndarray, gaps: np.ndarray, best: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return an upper bound on each objective, given its `best` known total.

    A point above `best` in one objective reaches the local bound that no other objective defines.
    """
    is_defined = region.tree.defining_points[rows] != NO_POINT
    is_extreme = is_defined.sum(axis=1, keepdims=True) == is_defined
    largest = np.where(is_extreme, gaps[:, None], 0).max(axis=0, initial=0)
    return np.asarray(best + np.floor(largest * scales * _SAFETY_FACTOR))


def compute_open_volumes(
    region: SearchRegion,
    rows: np.ndarray,
    half_spaces: HalfSpaces,
    reference: np.ndarray,
    is_tight: bool = False,
) -> np.ndarray:
    """Return for each of `rows` a bound on the hypervolume that unknown points add in its box.

    With `is_tight`, each row is tried under a sample of half-spaces, the worst under all.
    """
    frame = np.stack([reference, compute_axis_bounds(half_spaces), reference])

    def measure_rows(rows: np.ndarray, spaces: HalfSpaces, first_index: int) -> np.ndarray:
        volumes = np.full(len(rows), np.inf)
        _measure_rows(region.tree, rows, region.points, spaces, first_index, frame, 0.0, volumes)
        return volumes

    first_axis_index = len(half_spaces.bounds) - len(reference)
    if not is_tight:
        return measure_rows(rows, half_spaces, first_axis_index)
    count = max(_MAX_EVALUATION_COUNT // half_spaces.weights.size, len(rows) // 64, 1)
    if count >= len(rows):
        return measure_rows(rows, half_spaces, 0)
    # Under its own half-space alone, a row can seem ten times as far from its bound as it is.
    sample = HalfSpaces(*(half_space[:: len(rows) // count + 1] for half_space in half_spaces))
    volumes = measure_rows(rows, concatenate_half_spaces([half_spaces, sample]), first_axis_index)
    largest = volumes.argpartition(-count)[-count:]
    volumes[largest] = measure_rows(rows[largest], half_spaces, 0)
    return volumes


def compute_axis_bounds(half_spaces: HalfSpaces) -> np.ndarray:
    """Return the bound that the half-spaces with a single weight put on each objective."""
    weights = half_spaces.weights
    is_axis = (weights > 0) & ((weights > 0).sum(axis=1, keepdims=True) == 1)
    ratios = half_spaces.bounds[:, None] / np.where(is_axis, weights, 1)
    ratios = np.where(is_axis, ratios, np.inf).min(axis=0)
    return np.asarray(np.floor(ratios * (1 + _ROUNDING_ERROR * np.sign(ratios))))


def compute_missing_share(missing: float, known: np.ndarray, reference: np.ndarray) -> float:
    """Return the hypervolume gap, given a bound on the `missing` volume and the `known` points."""
    if known.shape[1] == 1:
        volume = float(known.max() - reference[0])
    else:
        order = create_low_discrepancy_permutation(len(known))
        sample = order[: _MAX_HYPERVOLUME_POINTS.get(known.shape[1])]
        volume = compute_hypervolume(known[sample], reference)
    return min(1.0, float(_SAFETY_FACTOR * missing / (missing + volume))) if volume > 0 else 1.0
