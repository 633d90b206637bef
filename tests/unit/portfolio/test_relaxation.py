"""The dual simplex against SciPy's LP solver."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array

import moportfolio as mp
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.milp import build_milp
from moportfolio.portfolio.relaxation.root import solve_relaxations


@pytest.mark.parametrize(
    ("family", "synergy"),
    [("start-years", False), ("multi-year", False), ("regions", True), ("staff-limits", True)],
)
def test_root_bounds_match_scipy(family, synergy):
    problem = build_formulation(mp.generate(60, family=family, synergy=synergy, seed=4)).problem
    milp, weights = build_milp(problem), np.array([[1, 0], [0.3, 0.7], [0.6, 0.4]])
    offsets, entries, row_bounds = milp.rows
    matrix = csr_array((entries[:, 1], entries[:, 0], offsets))
    scales = np.maximum(abs(matrix).max(axis=1).toarray(), 1)
    expected = [
        -linprog(
            -row @ milp.objectives,
            matrix / scales[:, None],
            row_bounds / scales,
            bounds=(0, 1),
        ).fun
        for row in weights / problem.column_scales[:2]
    ]
    bounds = solve_relaxations(problem, weights).bounds
    assert bounds == pytest.approx(expected, rel=1e-4)
    assert (bounds >= np.array(expected) - 1e-7).all()
