"""The archive against a plain filter."""

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.deadline import Deadline
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.pareto.archive import Archive
from tests.support import brute_force


@pytest.mark.parametrize("objectives", [1, 2, 3, 5])
@pytest.mark.parametrize("spread", [4, 1000])
def test_archive_keeps_first_of_each_best_point(objectives, spread):
    goals = {f"goal{number}": "max" for number in range(objectives)}
    data = {"objectives": goals, "projects": [{"id": "a"} | dict.fromkeys(goals, 1)]}
    archive = Archive(build_problem(mp.Instance.from_dict(data)), Deadline(60))
    points = np.random.default_rng(objectives).integers(-spread, spread, (1200, objectives))
    points[:, -1] = points[:, -1] // 20 - points[:, :-1].sum(axis=1)
    for rows in np.array_split(np.arange(len(points)), 7):
        archive.add_solutions(points, np.arange(len(points))[:, None].copy(), rows)
    listed = [tuple(point) for point in points.tolist()]
    kept = archive.store.bits[archive.get_live_slots(), 0]
    assert sorted(kept) == sorted(
        listed.index(point) for point in brute_force.filter_nondominated(listed)
    )
