"""Run a method by name on an instance: warm, on one thread, timed and verified.

Baselines load no kernels, so they can run while another worker compiles.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from moportfolio.benchmarks.harness.cores import get_compile_lock
from moportfolio.benchmarks.harness.study import WEIGHT_COUNT, compute_verified_gains, time_call
from moportfolio.core.status import Method, Status
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
lazy from moportfolio.baselines.portfolio.greedy import run_greedy
lazy from moportfolio.baselines.portfolio.nsga2 import run_nsga2
lazy from moportfolio.baselines.portfolio.random_sampling import sample_random_front
lazy from moportfolio.baselines.portfolio.scoring import Portfolios
lazy from moportfolio.portfolio.agent.construct import load_policy
lazy from moportfolio.portfolio.results.front import Front
lazy from moportfolio.portfolio.solver.pipeline import solve

BASELINES = ("nsga2", "greedy", "random")
METHODS = (*(method.value for method in Method), *BASELINES)
MAX_REPEAT_COUNT = 5
REPEAT_SECONDS = 0.03  # no further repeat starts after this long
WARM_UP_PROJECT_COUNT = 10

_MethodCall = Callable[[Instance, int, float], "Front | Portfolios"]


class Run(NamedTuple):
    seconds: float  # the median of a few whole calls, or the time of one long call
    gains: np.ndarray  # of the last call's portfolios, all maximised
    complete: bool  # proven to be the true front


def run_method(
    method: str,
    instance: Instance,
    seed: int = 0,
    policy: Path | str | None = None,
    time_limit: float = 10,
) -> Run:
    """`method` is one of METHODS. The baselines take neither the policy nor the time limit."""
    call = _load_baseline(method) if method in BASELINES else _prepare_solver(method, policy)
    times: list[float] = []
    while len(times) < MAX_REPEAT_COUNT and sum(times) < REPEAT_SECONDS:
        seconds, result = time_call(call, instance, seed, time_limit)
        times.append(seconds)
    complete = getattr(result, "status", None) == Status.COMPLETE
    return Run(median(times), compute_verified_gains(instance, result.selections), complete)


def warm_up_solver(method: str = Method.EXACT, policy: Path | str | None = None) -> None:
    """For jobs that call the solver themselves: compile in one worker, and load in the others."""
    _prepare_solver(method, policy)


def _prepare_solver(method: str, policy: Path | str | None) -> _MethodCall:

    # Read each time, since a worker may outlive a policy file's content.
    loaded = load_policy(policy)

    def run_once(instance: Instance, seed: int, time_limit: float) -> Front:
        front = solve(instance, WEIGHT_COUNT, method, time_limit, seed, threads=1, policy=loaded)
        if front.interrupted:
            raise KeyboardInterrupt
        return front

    if (method, policy) not in _warmed_up:
        with get_compile_lock():
            run_once(generate(WARM_UP_PROJECT_COUNT, synergy=True), 0, 1)
        _warmed_up.add((method, policy))
    return run_once


_warmed_up: set[tuple[str, Path | str | None]] = set()


@cache
def _load_baseline(method: str) -> _MethodCall:

    def run_once(instance: Instance, seed: int, time_limit: float) -> Portfolios:
        if method == "greedy":
            return run_greedy(
                instance, generate_weight_vectors(WEIGHT_COUNT, len(instance.objectives))
            ).filter_nondominated()
        return (
            run_nsga2(instance, seed).front
            if method == "nsga2"
            else sample_random_front(instance, seed)
        )

    # The first run loads the compiled parts of pymoo and moocore.
    run_nsga2(generate(50), generations=2)
    return run_once
