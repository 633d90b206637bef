"""Seeded random integer programs, their fronts by enumeration, and writers for their files."""

import itertools
from typing import NamedTuple

import highspy
import numpy as np
import pulp

from tests.support.brute_force import filter_nondominated


class IntegerModel(NamedTuple):
    objectives: np.ndarray
    constants: np.ndarray
    matrix: np.ndarray
    row_lower: np.ndarray
    row_upper: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def enumerate_front(self, signs):
        """Return the non-dominated totals; a sign is 1 to maximise and -1 to minimise."""
        ranges = [range(low, high + 1) for low, high in zip(self.lower, self.upper, strict=True)]
        solutions = np.array(list(itertools.product(*ranges)))
        totals = solutions[self.find_feasible(solutions)] @ self.objectives.T + self.constants
        gains = filter_nondominated(set(map(tuple, (totals * signs).tolist())))
        return sorted(tuple(np.multiply(point, signs).tolist()) for point in gains)

    def find_feasible(self, solutions):
        activities = solutions @ self.matrix.T
        return ((self.row_lower <= activities) & (activities <= self.row_upper)).all(axis=1)


def generate_integer_model(seed):
    """Return five variables with any sign of bounds, and rows of every kind, in quarters."""
    rng = np.random.default_rng(seed)
    bounds = [(0, 1), (0, 1), (0, 3), (-2, 2), (2, 4), (-3, -1), (-1, 0), (1, 1), (0, 0)]
    lower, upper = np.array(bounds)[rng.integers(len(bounds), size=5)].T
    matrix = rng.integers(-8, 9, (3, 5)) / 4 * (rng.random((3, 5)) < 0.8)
    matrix[:, 0] += ~matrix.any(axis=1)
    activities = matrix @ rng.integers(lower, upper + 1) + (rng.random() < 0.1)
    slacks = np.array([(np.inf, 1.5), (2.25, np.inf), (3, 2), (0, 0)])[rng.choice(4, 3, False)]
    objective_count = 2 + seed % 3 // 2
    return IntegerModel(
        rng.choice([-1, 1], (objective_count, 5)) * rng.integers(1, 20, (objective_count, 5)) / 2,
        np.zeros(objective_count),
        matrix,
        activities - slacks[:, 0],
        activities + slacks[:, 1],
        lower,
        upper,
    )


def write_with_pulp(model, path, sense, objectives_as_rows=True):
    """Write the first objective as "z1" and, unless told otherwise, the others as loose rows."""
    problem = pulp.LpProblem("random", pulp.LpMaximize if sense == "max" else pulp.LpMinimize)
    variables = [
        problem.add_variable(f"x{index}", int(low), int(high), "Integer")
        for index, (low, high) in enumerate(zip(model.lower, model.upper, strict=True))
    ]
    first, *others = (pulp.lpDot(row.tolist(), variables) for row in model.objectives)
    problem += first, "z1"
    for number, total in enumerate(others if objectives_as_rows else (), 2):
        problem += total >= -1000, f"z{number}"
    for row, low, high in zip(model.matrix, model.row_lower, model.row_upper, strict=True):
        total = pulp.lpDot(row.tolist(), variables)
        if low == high:
            problem += total == float(low)
        if -np.inf < low < high:
            problem += total >= float(low)
        if low < high < np.inf:
            problem += total <= float(high)
    (problem.writeLP if path.suffix == ".lp" else problem.writeMPS)(str(path))


def write_with_highs(model, path, sense):
    """Write the first objective with its constant, and the others as rows without bounds."""
    highs = highspy.Highs()
    highs.silent()
    for index, cost in enumerate(model.objectives[0]):
        highs.addIntegral(model.lower[index], model.upper[index], cost, name=f"x{index}")
    rows = [(row, -np.inf, np.inf) for row in model.objectives[1:]]
    rows += zip(model.matrix, model.row_lower, model.row_upper, strict=True)
    for index, (row, low, high) in enumerate(rows):
        indices = row.nonzero()[0]
        highs.addRow(low, high, len(indices), indices, row[indices])
        highs.passRowName(index, f"z{index + 2}")
    highs.changeObjectiveOffset(model.constants[0])
    highs.changeObjectiveSense(getattr(highspy.ObjSense, f"k{sense.title()}imize"))
    assert highs.writeModel(str(path)) != highspy.HighsStatus.kError
