"""The stages of a solve, each starting from the last one's solutions, under one deadline."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from moportfolio.core.deadline import CancellationToken, Deadline, create_partial_deadline
from moportfolio.core.errors import InputError
from moportfolio.core.options import DEFAULT_TIME_LIMIT, DEFAULT_WEIGHT_COUNT, SolveOptions
from moportfolio.core.stages import Stopwatch
from moportfolio.core.status import DEFAULT_METHOD, Method, Status
from moportfolio.core.workers import Workers, get_core_count
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent.construct import PolicySource, load_policy
from moportfolio.portfolio.agent.design import BipartiteDesign, parse_design
from moportfolio.portfolio.exact.candidates import run_with_exact_limits
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.gap import create_half_spaces
from moportfolio.portfolio.exact.linking.detection import find_decomposition
from moportfolio.portfolio.exact.parameters import (
    DEFAULT_PARAMETERS,
    ExactParameters,
    count_coupling_entries,
    prefers_lp,
)
from moportfolio.portfolio.exact.solver import ExactSolver
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.presolve import (
    compute_group_bounds,
    is_infeasible_by_propagation,
)
from moportfolio.portfolio.formulation.reduction import presolve_formulation
from moportfolio.portfolio.model.instance import Instance, validate_instance
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.results.front import Front, Progress
from moportfolio.portfolio.search.pareto import MIN_WORK, ParetoLocalSearch
from moportfolio.portfolio.solver.annealing_schedule import AnnealingSchedule, is_large_plan
from moportfolio.portfolio.solver.reporting import SolveReporter, create_reserve_estimator
from moportfolio.portfolio.solver.starts import (
    apply_warm_start,
    archive_fallback_plans,
    construct_starts,
)
from moportfolio.portfolio.solver.warmup import create_toy_instance, prepare_cold_start
lazy from moportfolio.portfolio.exact.conflict import diagnose_infeasibility
lazy from moportfolio.portfolio.exact.lp.large_neighbourhood import run_until_stalled

_INITIAL_WORK_PER_COUPLING_ENTRY = 100
_MIN_WEIGHT_COUNT, _MAX_ROLLOUT_VARIABLES = 3, 2**18  # the latter summed over the weight vectors
_MIN_COVERING_ROW_COUNT = 16
_TAIL_TIME_SHARE = 0.5
_warmed_methods: set[str] = set()


def solve(
    instance: Instance,
    weights: int = DEFAULT_WEIGHT_COUNT,
    method: str = DEFAULT_METHOD,
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    threads: int | None = None,
    policy: PolicySource = None,
    progress: Callable[[Progress], None] | None = None,
    tolerance: float = 0.0,
    warm_start: Front | None = None,
    cancellation: CancellationToken | None = None,
) -> Front:
    """Find the non-dominated portfolios of `instance`.

    Args:
        instance: The problem.
        weights: The number of weight vectors for which the agent builds a portfolio.
        method: The last stage to run: "agent", "search" or "exact".
        time_limit: Seconds after which the portfolios found so far are returned. Compilation
            does not count. Ctrl-C has the same effect.
        seed: Seeds the search, and the scenarios drawn from distributions.
        threads: The most threads to use; by default, one for each core.
        policy: The path of a trained policy; by default, the shipped one.
        progress: Called now and then with the state of the solve.
        tolerance: Stop once `relative_gap` is at most this fraction.
        warm_start: An earlier front, also of an edited instance, whose portfolios are tried first.
        cancellation: A token with which another thread can end the solve early.
    """
    validate_instance("solve", instance)
    threads = get_core_count() if threads is None else threads
    options = SolveOptions(method, weights, time_limit, seed, threads, tolerance)
    if warm_start is not None and not isinstance(warm_start, Front):
        raise InputError(f"warm_start must be a Front, got {type(warm_start).__name__}.")
    loaded_policy = load_policy(policy)
    _warm_up_jit(options)
    deadline = Deadline(time_limit, cancellation=cancellation)
    with deadline.catch_interrupt():
        front = run_stages(
            instance.resample(seed), options, loaded_policy, deadline, progress, warm_start
        )
    front.settings.update(asdict(options), method=str(method))
    if not tolerance:
        del front.settings["tolerance"]
    if isinstance(policy, str | PathLike):
        front.settings["policy"] = Path(policy).name
    return front


def run_stages(
    instance: Instance,
    options: SolveOptions,
    policy: Policy,
    deadline: Deadline,
    progress: Callable[[Progress], None] | None = None,
    warm_start: Front | None = None,
    parameters: ExactParameters = DEFAULT_PARAMETERS,
) -> Front:
    """Construct solutions, improve them and prove the front, as far as `options.method` goes."""
    stopwatch = Stopwatch()

    def run_solver(formulation: Formulation, archive: Archive) -> Front:
        deadline.estimate_reserve = create_reserve_estimator(formulation, archive)
        context = ExactContext(formulation, archive, workers)
        reporter = SolveReporter(context, stopwatch, progress)
        is_exact = options.method == Method.EXACT
        if is_proven := is_exact and is_infeasible_by_propagation(formulation.problem):
            reporter.finish_stage("proof")
        else:
            search = _run_heuristics(context, options, policy, warm_start, reporter)
            is_proven = is_exact and _run_proof(context, search, options, parameters, reporter)
            if not (is_proven or archive.slot_count):
                archive_fallback_plans(formulation, archive)
            if is_exact:
                context.update_region()
                reporter.finish_stage("proof")
        return reporter.build_front(is_proven, options.tolerance)

    # A GCN policy reads the instance's links, by the instance's variable indices.
    is_reducible = isinstance(parse_design(policy.settings), BipartiteDesign)
    presolve = presolve_formulation if is_reducible else lambda formulation: formulation
    if options.method != Method.AGENT and (safe := instance.replace_confidence_limits()):
        # A tail limit implies its confidence limit, and is convex, so its plans are good starts.
        partial_deadline = create_partial_deadline(deadline, _TAIL_TIME_SHARE)
        safe_front = run_stages(
            safe, options, policy, partial_deadline, None, warm_start, parameters
        )
        warm_start = safe_front or warm_start
    with Workers(options.threads, deadline) as workers:
        front = run_with_exact_limits(
            instance, None, None, deadline, run_solver, presolve, may_repair=True
        )
        if front.status == Status.INFEASIBLE:
            diagnosis = diagnose_infeasibility(instance, workers)
            front = replace(front, diagnosis=diagnosis, interrupted=deadline.interrupted)
    return front


def _run_heuristics(
    context: ExactContext,
    options: SolveOptions,
    policy: Policy,
    warm_start: Front | None,
    reporter: SolveReporter,
) -> ParetoLocalSearch | None:
    """Run the agent and search stages, and return the local search if it ran."""
    formulation, problem, archive = context.formulation, context.problem, context.archive
    weight_count = options.weights if problem.objective_count > 1 else 1
    is_annealed = options.method != Method.AGENT and is_large_plan(formulation)
    # A run that new fund cuts have restarted already has the earlier run's solutions.
    if is_annealed or (archive.slot_count and options.method != Method.AGENT):
        weight_count = min(weight_count, problem.objective_count + 1)
    elif options.method != Method.AGENT:
        # The later stages fill in a very long front much faster than further rollouts do.
        max_count = max(_MIN_WEIGHT_COUNT, _MAX_ROLLOUT_VARIABLES // len(problem.coefficients))
        weight_count = min(weight_count, max(max_count, problem.objective_count))
    weights = generate_weight_vectors(weight_count, problem.objective_count)
    # Where a search follows, it gains more than further samples would in the same time.
    sample_count = None if options.method == Method.AGENT else 1
    starts = construct_starts(
        formulation, archive, weights, policy, context.deadline, sample_count, not is_annealed
    )
    search = None
    if options.method != Method.AGENT:
        search = ParetoLocalSearch(formulation, archive, context.workers, options.seed)
    reporter.finish_stage("agent")
    if warm_start:
        apply_warm_start(formulation, archive, search, warm_start)
    if search is None:
        return None

    report = partial(reporter.report_progress, "search")
    report()
    uses_lp = bool(formulation.convex_terms) or prefers_lp(problem)
    is_exact = options.method == Method.EXACT
    # Moves through many equalities cost more than they save a solver that needs no incumbent.
    has_equalities = np.count_nonzero(problem.sparse_bounds < 0) >= _MIN_COVERING_ROW_COUNT
    if is_annealed or (
        is_exact and ((uses_lp and has_equalities) or find_decomposition(formulation))
    ):
        if not is_exact:
            AnnealingSchedule(context, options.seed, 0.0, report).run_rounds(math.inf)
        reporter.finish_stage("search")
        return search
    # The LP solver improves solutions faster than single moves do, where it applies.
    max_work = MIN_WORK if uses_lp and is_exact else math.inf
    search.improve_starts(starts, weights[: len(starts)], max_work)
    if uses_lp and not is_exact:
        run_until_stalled(context, search, options.seed, report)
    elif not is_exact:
        search.retry_repairs()
        search.explore_archive(math.inf, report, MIN_WORK)
    elif not uses_lp:
        search.explore_archive(
            _INITIAL_WORK_PER_COUPLING_ENTRY * count_coupling_entries(problem), report
        )
    reporter.finish_stage("search")
    return search


def _run_proof(
    context: ExactContext,
    search: ParetoLocalSearch | None,
    options: SolveOptions,
    parameters: ExactParameters,
    reporter: SolveReporter,
) -> bool:
    """Run the exact stage, interleaved with annealing. Return whether the front is complete."""
    reporter.has_bounds = True
    tolerance, seed = options.tolerance, options.seed
    report = partial(reporter.report_progress, "proof")
    improve = AnnealingSchedule(context, seed, tolerance, report).improve_front
    if ExactSolver(context, search, tolerance, seed, parameters, report, improve).close_region():
        return True
    # The deadline may have come before any solver proved a bound.
    bounds = compute_group_bounds(context.problem)
    half_spaces = create_half_spaces(np.eye(len(bounds)), np.nextafter(bounds, np.inf))
    context.half_space_sources.append(lambda: half_spaces)
    return False


def _warm_up_jit(options: SolveOptions) -> None:
    """Solve a toy instance, so that loading the kernels happens before the clock starts."""
    if options.method in _warmed_methods or prepare_cold_start():
        return
    toy_options = SolveOptions(options.method, 3)
    run_stages(create_toy_instance(), toy_options, load_policy(None), Deadline(math.inf))
    _warmed_methods.add(options.method)
