"""Convex terms against their definition, alone and in the exact stage."""

import itertools
from dataclasses import replace

import moocore
import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import pack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.candidates import compute_points
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.convex_terms import ConvexTerm
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.search.pareto import ParetoLocalSearch

PROJECT_COUNT = 11
SELECTIONS = np.array(list(itertools.product([0, 1], repeat=PROJECT_COUNT)))


def create_excess_problem(seed):
    """Return a formulation whose first objective loses the excess of four cells, and its points."""
    rng = np.random.default_rng(seed)
    amounts = rng.integers(1, 60, (PROJECT_COUNT, 3))
    amounts[0] = 1  # so that no column has a common divisor
    projects = [
        {"id": str(index), "profit": profit, "risk": risk, "cost": cost}
        for index, (profit, risk, cost) in enumerate(amounts.tolist())
    ]
    formulation = build_formulation(mp.Instance.from_dict({"projects": projects, "budget": 200}))
    loads, capacities = rng.integers(0, 15, (PROJECT_COUNT, 4)), rng.integers(10, 40, 4)
    # A cell of zeros takes the weight that no positive cell uses.
    term = ConvexTerm(
        0, np.pad(loads, [(0, 0), (0, 1)]), np.append(-capacities, 0), np.array([1, 1, 1, 1, 4]), 4
    )
    totals = SELECTIONS @ amounts
    excess = np.maximum(SELECTIONS @ loads - capacities, 0).sum(axis=1)
    points = np.column_stack([totals[:, 0] - excess, -totals[:, 1]])
    return replace(formulation, convex_terms=(term,)), points, totals[:, 2] <= 200


@pytest.mark.parametrize("seed", range(3))
def test_evaluate_term_matches_definition(seed):
    formulation, points, _ = create_excess_problem(seed)
    assert (compute_points(formulation, pack_bits(SELECTIONS.astype(bool))) == points).all()


@pytest.mark.parametrize("stage", ["search", "exact"])
@pytest.mark.parametrize("seed", range(6))
def test_stage_finds_front_of_term_with_constants(seed, stage):
    formulation, points, is_feasible = create_excess_problem(seed)
    expected = set(
        map(tuple, moocore.filter_dominated(points[is_feasible], maximise=True).tolist())
    )
    with Workers(1, Deadline(60)) as workers:
        archive = Archive(formulation.problem, workers.deadline)
        if stage == "exact":
            assert ExactSolver(ExactContext(formulation, archive, workers), None).close_region()
        else:
            search = ParetoLocalSearch(formulation, archive, workers, 0)
            search.improve_starts(pack_bits(SELECTIONS[:1].astype(bool)), np.array([[0.7, 0.3]]))
            search.explore_archive(np.inf, lambda: None)
    found = set(map(tuple, archive.store.points[archive.get_live_slots()].tolist()))
    assert found <= set(map(tuple, points[is_feasible].tolist()))
    assert found == expected if stage == "exact" else len(found & expected) >= 0.7 * len(expected)
