"""NSGA-II from pymoo, with a feasibility repair and an archive of all that it evaluates."""

import math
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.duplicate import DuplicateElimination
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling

from moportfolio.baselines.portfolio.scoring import Portfolios, Scorer
from moportfolio.portfolio.model.instance import Instance

POPULATION = 150
GENERATIONS = 300
# Repairing one limit can violate another. What remains after these passes is left to
# NSGA-II, which ranks infeasible portfolios by their violation.
MAX_REPAIR_PASSES = 10
# Mating is repeated until it yields enough new portfolios. Where few are feasible, pymoo's own
# 100 attempts a generation spend nearly all of the run on repairing duplicates.
MAX_MATING_ATTEMPTS = 20


class Snapshot(NamedTuple):
    seconds: float
    gains: np.ndarray  # the archive's front at that time


@dataclass(frozen=True)
class Evolution:
    front: Portfolios
    trace: list[Snapshot]  # one for each generation


def run_nsga2(
    instance: Instance,
    seed: int = 0,
    population: int = POPULATION,
    generations: int = GENERATIONS,
    time_limit: float = math.inf,
) -> Evolution:
    """Return the front of all feasible portfolios evaluated, and its state in each generation.

    The run ends after `generations`, or after the generation in which `time_limit` expires.
    """
    problem = _ArchivingProblem(instance)
    algorithm = NSGA2(
        pop_size=population,
        sampling=BinaryRandomSampling(),
        crossover=UniformCrossover(),
        mutation=BitflipMutation(),
        repair=_RandomRepair(),
        eliminate_duplicates=_HashDuplicateElimination(),
    )
    algorithm.mating.n_max_iterations = MAX_MATING_ATTEMPTS
    algorithm.setup(problem, termination=("n_gen", generations), seed=seed)
    while algorithm.has_next() and time.perf_counter() - problem.start_time < time_limit:
        algorithm.next()
    return Evolution(problem.archive, problem.trace)


def repair_selections(
    scorer: Scorer, selections: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each violated limit or rule, flip projects that reduce the violation, in random order."""
    selections = selections.astype(bool)
    for _ in range(MAX_REPAIR_PASSES):
        violations = scorer.compute_violations(scorer.compute_totals(selections))
        violated = np.flatnonzero((violations > 0).any(axis=0))
        if len(violated) == 0:
            break
        # One direction for a whole pass, or a long chain of rules would never converge.
        adds_first = rng.random((len(selections), 1)) < 0.5
        for row in violated.tolist():
            column = scorer.objective_count + row
            marginals = scorer.compute_marginals(selections, column)
            # The marginals count each selected link twice, and each selected project once.
            linear_totals = selections @ scorer.coefficients[:, column]
            totals = (marginals * selections).sum(axis=1) + linear_totals
            excess = (totals / 2 - scorer.upper_bounds[row]).astype(float)
            indices = np.flatnonzero(excess > 0)
            selected = selections[indices]
            reductions = np.maximum(
                np.where(selected, marginals[indices], -marginals[indices]), 0
            ).astype(float)
            order = np.argsort(
                rng.random(selected.shape) + (selected == adds_first[indices]), axis=1
            )
            reductions = np.take_along_axis(reductions, order, axis=1)
            is_flipped = (reductions > 0) & (
                reductions.cumsum(axis=1) - reductions < excess[indices, None]
            )
            portfolio, position = np.nonzero(is_flipped)
            selections[indices[portfolio], order[portfolio, position]] ^= True
    return selections


class _ArchivingProblem(Problem):
    def __init__(self, instance: Instance) -> None:
        self.start_time = time.perf_counter()
        self.scorer = scorer = Scorer(instance)
        self.archive = scorer.filter_feasible([])
        self.trace: list[Snapshot] = []
        # Violations are summed, so each is divided by its largest coefficient.
        scales = abs(scorer.coefficients[:, scorer.objective_count :]).max(axis=0)
        self.scales = np.maximum(scales, 1).astype(float)
        super().__init__(
            n_var=scorer.project_count,
            n_obj=scorer.objective_count,
            n_ieq_constr=1,
            xl=0,
            xu=1,
            vtype=bool,
        )

    def _evaluate(self, selections: np.ndarray, out: dict[str, Any], **_: Any) -> None:
        totals = self.scorer.compute_totals(selections)
        gains = totals[:, : self.scorer.objective_count]
        violation = (self.scorer.compute_violations(totals).astype(float) / self.scales).sum(axis=1)
        out["F"], out["G"] = -gains.astype(float), violation
        is_feasible = violation == 0
        self.archive = Portfolios(
            np.vstack([self.archive.selections, selections[is_feasible]]),
            np.vstack([self.archive.gains, gains[is_feasible]]),
        ).filter_nondominated()
        self.trace.append(Snapshot(time.perf_counter() - self.start_time, self.archive.gains))


class _RandomRepair(Repair):
    def _do(
        self,
        problem: _ArchivingProblem,
        selections: np.ndarray,
        random_state: np.random.Generator,
        **_: Any,
    ) -> np.ndarray:
        return repair_selections(problem.scorer, selections, random_state)


class _HashDuplicateElimination(DuplicateElimination):
    """Finds duplicates by hashing. pymoo's default measures all distances, which is slower."""

    def _do(self, population: Any, others: Any, is_duplicate: np.ndarray) -> np.ndarray:
        seen = set() if others is None else {other.X.tobytes() for other in others}
        for index, individual in enumerate(population):
            key = individual.X.tobytes()
            is_duplicate[index] = key in seen
            seen.add(key)
        return is_duplicate
