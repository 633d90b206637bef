"""Training on a user's instances, with a held-out part to measure the result."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.core.errors import InputError
from moportfolio.formats.policy_file import CURVE_SUFFIX, Policy
from moportfolio.formats.tabular.table import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from moportfolio.portfolio.agent.construct import construct_solutions
from moportfolio.portfolio.agent.evaluation import (
    Quality,
    compute_best_sums,
    compute_quality,
    compute_weighted_sums,
)
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.solver.pipeline import solve

HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_COUNT = 20
REFERENCE_TIME_LIMIT = 2.0  # seconds for the front of each held-out instance
_WEIGHT_COUNT = 21
_SUFFIXES = (".json", *TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)


class Split(NamedTuple):
    """Disjoint parts of a directory's instances."""

    training: list[Instance]
    held_out: list[Instance]


def read_instances(directory: Path, seed: int) -> Split:
    """Read every instance file directly in `directory`, and hold out a part chosen by `seed`."""
    if not directory.is_dir():
        raise InputError(f"{directory}: there is no such directory. --instances takes a directory.")
    paths = sorted(
        path
        for path in directory.iterdir()
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        # Hidden files, Excel's lock files, and the curve of an earlier run.
        and not path.name.startswith((".", "~$"))
        and not path.name.endswith(CURVE_SUFFIX)
    )
    if len(paths) < 2:
        raise InputError(
            f"{directory}: expected at least 2 instance files ({', '.join(_SUFFIXES)}), found "
            f"{len(paths)}. One or more are held out to measure the result."
        )
    instances = [
        read(paths[index]) for index in np.random.default_rng(seed).permutation(len(paths))
    ]
    count = min(max(1, round(HELD_OUT_SHARE * len(paths))), MAX_HELD_OUT_COUNT)
    return Split(instances[count:], instances[:count])


def compare_policies(instances: list[Instance], policies: list[Policy]) -> list[Quality]:
    """Measure each policy against the best weighted sums that it, another or a solve finds."""
    values, best_values = [], []
    for instance in instances:
        problem = build_problem(instance)
        weights = generate_weight_vectors(_WEIGHT_COUNT, problem.objective_count)
        front = solve(instance, time_limit=REFERENCE_TIME_LIMIT)
        if front.interrupted:
            raise KeyboardInterrupt
        rollouts = (
            construct_solutions(instance, problem, weights, policy, Deadline(np.inf))
            for policy in policies
        )
        values.append([compute_weighted_sums(problem, weights, batches) for batches in rollouts])
        best_values.append(
            np.max([compute_best_sums(problem, weights, front.bits), *values[-1]], 0)
        )
    return [compute_quality(found, best_values) for found in zip(*values, strict=True)]
