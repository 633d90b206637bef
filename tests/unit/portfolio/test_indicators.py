import itertools

import numpy as np
import pytest

from moportfolio.portfolio.pareto.indicators import (
    compute_hypervolume,
    compute_reference_point,
    find_nondominated,
)


def test_reference_point_offsets_by_tenth_of_range_or_one_unit():
    assert compute_reference_point([[10, -5, 7], [30, -55, 7]]).tolist() == [8, -60, 6]


@pytest.mark.parametrize("objectives", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_hypervolume_counts_dominated_unit_cells(objectives, seed):
    points = np.random.default_rng(seed).integers(-4, 4, (8, objectives))
    cells = itertools.product(range(-2, 4), repeat=objectives)
    expected = sum((points >= cell).all(axis=1).any() for cell in cells)
    assert compute_hypervolume(points, [-3] * objectives) == pytest.approx(expected)


def test_hypervolume_returns_zero_without_points():
    assert compute_hypervolume(np.empty((0, 2)), [0, 0]) == 0


def test_indicators_reject_nan():
    with pytest.raises(ValueError, match="NaN"):
        compute_hypervolume([[1, np.nan]], [0, 0])


@pytest.mark.parametrize("objectives", [1, 2, 3, 8])
@pytest.mark.parametrize("offset", [0, 10**30])
def test_nondominated_matches_comparing_every_pair(objectives, offset):
    points = np.random.default_rng(0).integers(0, 5, (40, objectives)).astype(object) + offset
    expected = {
        tuple(point)
        for point in points
        if not any((other >= point).all() and (other > point).any() for other in points)
    }
    assert sorted(map(tuple, points[find_nondominated(points)])) == sorted(expected)
