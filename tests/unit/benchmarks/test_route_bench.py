"""The routing baselines and study."""

import json
import shutil
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from moportfolio.baselines import routing as baselines
from moportfolio.benchmarks.studies.routing import figures, study
from moportfolio.benchmarks.studies.routing.methods import Case, Solution, compute_verified_length
from moportfolio.data import EXAMPLE
from moportfolio.routing import Roads

# A one-way ring, with a second, shorter arc from 0 to 1.
RING = Roads(tuple("abc"), np.array([0, 0, 1, 2]), np.array([1, 1, 2, 0]), np.array([5.0, 1, 2, 4]))


def compute_length(distances, order, closed):
    path = [*order, *[0] * closed]
    return distances[path[:-1], path[1:]].sum()


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_baselines_against_every_order(seed, closed):
    pytest.importorskip("ortools")
    points = np.random.default_rng(seed).random((7, 2))
    distances = cdist(points, points)
    # Uphill costs more, which makes the distances one-way.
    distances += (points[None, :, 0] - points[:, None, 0]) / 2
    best = min(compute_length(distances, (0, *rest), closed) for rest in permutations(range(1, 7)))
    for order, max_ratio in (
        (baselines.run_or_tools(distances, closed, 0.2), 1),
        (baselines.run_pyvrp(distances, closed, 0.1, seed), 1),
        (baselines.run_christofides(distances, closed), 1.5 if closed else 3),
    ):
        assert [order[0], *sorted(order[1:])] == list(range(7))
        assert compute_length(distances, order, closed) <= max_ratio * best + 1e-5


def test_nearest_unvisited_matches_greedy_order():
    points = np.array([[0], [1], [-1.5], [3]])
    assert baselines.construct_nearest_neighbour_order(cdist(points, points), False).tolist() == [
        0,
        1,
        3,
        2,
    ]


def test_verification_measures_valid_and_rejects_invalid_routes():
    case = Case(RING, np.arange(3), False, 0)
    assert compute_verified_length(case, [0, 1, 2, 0]) == 3
    assert compute_verified_length(case._replace(closed=True), [0, 1, 2, 0]) == 7
    assert compute_verified_length(case._replace(closed=True), [0, 1, 2]) is None
    assert compute_verified_length(case, [0, 1]) is None
    for walk in ([0, 2, 1], [1, 2, 0]):
        with pytest.raises(RuntimeError):
            compute_verified_length(case, walk)


def test_detours_incomplete_walks_and_false_proofs_show():
    cases = [Case(RING, np.arange(3), True, 0)]
    once, twice = [0, 1, 2, 0], [0, 1, 2, 0, 1, 2, 0]
    methods = {
        "exact": lambda _: Solution(once, is_proven=True),
        "long": lambda _: Solution(twice),
        "short": lambda _: Solution([0, 1]),
    }
    table = study.compare_methods("ring", cases, methods, None)
    assert [row["mean_gap_%"] for row in table.values()] == [0, 100, None]
    assert [row["complete_walks"] for row in table.values()] == [1, 1, 0]
    with pytest.raises(RuntimeError, match="proven"):
        study.compare_methods(
            "ring", cases, methods | {"long": lambda _: Solution(twice, True)}, None
        )


def test_or_tools_fleet_keeps_capacity_and_windows():
    pytest.importorskip("ortools")
    distances = cdist(*[np.array([[0], [1], [2], [3]])] * 2)
    windows = [(0, 99), (9, 9), (0, 99), (0, 3)]
    routes = baselines.run_or_tools_fleet(
        distances, distances.astype(int), [0, 1, 2, 1], windows, 3, 2, 0.2
    )
    assert sorted(routes) == [[2], [3, 1]]


def test_quick_routing_study(run_cli, tmp_path):
    shutil.copy(EXAMPLE.with_name("town.graphml"), tmp_path)
    (tmp_path / "a.vrp").write_text(
        "DIMENSION: 2\nCAPACITY: 1\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 4\n"
        "DEMAND_SECTION\n1 0\n2 1\n"
    )
    (tmp_path / "a.sol").write_text("Route #1: 1\nCost 8\n")
    process = run_cli("bench", "routing", "--quick", "--json", "--data=.")
    rows = json.loads(process.out)["rows"]
    gaps = [(row["method"], row["graphs"], row["mean_gap_%"]) for row in rows if "method" in row]
    exact = [(graphs, gap) for method, graphs, gap in gaps if method == "exact"]
    assert exact == [*[("generated", 0)] * 3, ("town", 0)]
    assert any(gap > 0 for method, _, gap in gaps if method == "nearest")
    cvrplib, streets, overhead = rows[-3:]
    assert (cvrplib["length"], cvrplib["gap_%"]) == (10, 25)
    assert streets["length"] > 0 and overhead["of_which_paths"] < overhead["seconds_outside_search"]
    panels = figures.draw_figures(rows)["degrees"].axes
    for axes, row in zip(panels, [row for row in rows if "degrees" in row], strict=True):
        mean_degree = sum(bar.get_center()[0] * bar.get_height() / 100 for bar in axes.patches)
        assert mean_degree == pytest.approx(row["mean_degree"])


def test_training_curves_show_shipped_runs():
    lines = figures.draw_training_curves().axes[-1].lines
    assert [line.get_label() for line in lines] == ["seed 0", "seed 1", "seed 2"]
    for line in lines:
        assert line.get_xdata()[-1] == pytest.approx(5, abs=0.2)
        assert line.get_ydata()[-1] < line.get_ydata()[0]
