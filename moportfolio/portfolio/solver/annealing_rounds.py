"""Rounds of annealing runs and dual bounds, aimed at the largest proven gaps of the front."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.formulation.state import evaluate_solutions
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.search.annealing import Target, anneal_solution, create_run_store
from moportfolio.portfolio.search.augmented_lagrangian import Prices, create_zero_prices
from moportfolio.portfolio.search.dual_bound import Relaxation, price_options, solve_relaxation
from moportfolio.portfolio.search.option_model import build_option_models
from moportfolio.portfolio.solver.annealing_tuning import ScheduleTuner, Trial

_NANOSECONDS_PER_WORK = 6  # about the exact stage's unit
_FIRST_SWEEP_COUNT, _MIN_FIRST_SWEEP_COUNT = 96, 16
_SINGLE_SWEEP_COUNT = 256  # of the first run, with one objective
_FIRST_RUN_WORK = 300_000_000  # nanoseconds if all options are tried; a front needs many runs
_SWEEP_GROWTH, _RUNS_PER_POINT, _MAX_RUN_COUNT = 1.25, 20, 700
_MIN_JOB_COUNT, _MAX_JOB_COUNT, _MIN_ROUND_WORK = 4, 64, 8_000_000  # for any thread count
_JOB_OVERHEAD, _WORK_PER_BOUND = 40_000, 300
_MAX_RELAXATION_COUNT = 400
_GAP_EXPONENT = 8  # local bounds are drawn in proportion to this power of their gap
_ATTEMPT_EXPONENT = 2  # and in inverse proportion to this power of their failed runs
_MAX_LOOSENESS = 0.1  # the fraction of a gap that a loose bound may account for
_FRACTIONS = np.linspace(0, 1, 65)[:-1]


class _Job(NamedTuple):
    prices: Prices
    start: Relaxation | None
    tolerance: float | None  # of the relaxation to solve first, if any
    trial: Trial
    seed: int
    target: Target | None = None
    row: int = -1  # of the search region
    local_bound: np.ndarray | None = None


class _Outcome(NamedTuple):
    relaxation: Relaxation | None
    bits: np.ndarray
    totals: np.ndarray
    is_feasible: np.ndarray
    distance: float  # from the best weighted sum to its bound, for each group
    loss: float  # ranks the runs of a round
    work: int


class AnnealingRounds:
    """Adds solutions to the archive and half-spaces to `context`. Only counted work steers it."""

    def __init__(self, context: ExactContext, seed: int) -> None:
        self._context, self._random = context, np.random.default_rng(seed)
        self._models = build_option_models(context.problem, context.formulation.terms)
        self._relaxations: list[Relaxation] = []
        self._weights = self._points = np.empty((0, context.problem.objective_count))
        self._bounds = np.empty(0)
        context.half_space_sources.append(
            lambda: gap.create_half_spaces(self._weights, self._bounds)
        )
        count = _SINGLE_SWEEP_COUNT
        if context.problem.objective_count > 1:
            sweep_work = int(self._models.integer.option_work.sum())
            count = min(_FIRST_SWEEP_COUNT, _FIRST_RUN_WORK // sweep_work)
        self._first_sweep_count = max(count, _MIN_FIRST_SWEEP_COUNT)
        self._sweep_count, self._job_work = float(self._first_sweep_count), _MIN_ROUND_WORK
        self._tuner = ScheduleTuner(self._random)
        self._attempt_counts = Counter[int]()  # by row of the search region
        self._dual_work = self.work = 0

    def run_round(self) -> None:
        """Run one batch of jobs, which read one snapshot of the archive."""
        context, previous_work, success_count = self._context, self.work, 0
        jobs, known = self._create_jobs(), context.archive.create_snapshot()
        scores: list[tuple[float, float]] = []

        def merge_outcome(job: _Job, outcome: _Outcome) -> None:
            nonlocal success_count
            self.work += outcome.work // _NANOSECONDS_PER_WORK + _JOB_OVERHEAD
            if outcome.relaxation:
                self._add_relaxation(outcome.relaxation)
            scores.append((outcome.distance, outcome.loss))
            rows = np.flatnonzero(outcome.is_feasible)
            context.archive.add_solutions(outcome.totals, outcome.bits, rows)
            points = outcome.totals[rows, : context.problem.objective_count]
            bound = job.local_bound
            success_count += bound is None or bool((points >= bound).all(axis=1).any())
            self._attempt_counts[job.row] += 1

        seconds = self._job_work * _NANOSECONDS_PER_WORK * 1e-9
        context.workers.run_jobs(
            lambda job: self._run_job(job, known), jobs, seconds, merge_outcome
        )
        trials = [job.trial for job in jobs[: len(scores)]]
        self._tuner.update_schedule(trials, *np.reshape(scores, (-1, 2)).T)
        round_work = self.work - previous_work
        self._job_work = round_work // len(jobs) + 1
        # Many short runs find more of a front than a few long ones.
        run_count = min(_RUNS_PER_POINT * len(context.archive.get_live_slots()), _MAX_RUN_COUNT)
        if success_count < 0.25 * len(jobs) and run_count * self._job_work < self.work:
            self._sweep_count *= _SWEEP_GROWTH
        elif jobs[0].local_bound is not None and success_count > 0.5 * len(jobs):
            self._sweep_count = max(
                self._sweep_count / _SWEEP_GROWTH**0.5, self._first_sweep_count / 2
            )

    def _run_job(self, job: _Job, known: Store) -> _Outcome:
        context, (integer, relaxed, _) = self._context, self._models
        prices, stop, relaxation = job.prices, context.deadline.signal, None
        if job.tolerance is not None:
            sweep_count = max(
                min(self._first_sweep_count, _FIRST_SWEEP_COUNT),
                job.trial.schedule.sweep_count // 2,
            )
            relaxation = solve_relaxation(
                relaxed, prices, job.start, sweep_count, job.tolerance, stop
            )
            prices = relaxation.prices
        pricing, stores = price_options(relaxed, prices), (known, create_run_store(context.problem))
        bits, value, shortfall, work = anneal_solution(
            integer,
            prices,
            pricing.deficits,
            job.trial.schedule,
            job.seed,
            stores,
            stop,
            job.target,
        )
        totals, is_feasible = evaluate_solutions(context.problem, context.formulation.terms, bits)
        work += 2 * pricing.work + (relaxation.work if relaxation else 0)
        distance = (pricing.bound - value) / (len(integer.group_offsets) - 1)
        loss = distance
        if job.target:
            loss = float(shortfall * (prices.weights @ job.target.widths))
            loss += pricing.bound - prices.weights @ job.target.totals
        return _Outcome(relaxation, bits, totals, is_feasible, distance, loss, work)

    def _add_relaxation(self, relaxation: Relaxation) -> None:
        self._dual_work += relaxation.work // _NANOSECONDS_PER_WORK
        self._relaxations.append(relaxation)
        self._weights = np.vstack([self._weights, relaxation.prices.weights])
        self._points = np.vstack([self._points, relaxation.point])
        self._bounds = np.append(self._bounds, relaxation.bound)

    def _create_job(
        self, prices: Prices, start: Relaxation | None, tolerance: float | None
    ) -> _Job:
        trial = self._tuner.draw_trial(int(self._sweep_count))
        return _Job(prices, start, tolerance, trial, int(self._random.integers(2**62)))

    def _create_jobs(self) -> list[_Job]:
        context, model = self._context, self._models.relaxed
        objective_count = context.problem.objective_count
        if not self._relaxations:
            count = objective_count + (objective_count > 1)
            vectors = generate_weight_vectors(count, objective_count)[::-1] / model.objective_scales
            return [self._create_job(create_zero_prices(model, row), None, 0.0) for row in vectors]
        if objective_count == 1 or not context.archive.slot_count:
            return self._create_restarts()
        gaps = context.compute_relative_gaps(rows := context.update_region())
        if not gaps.any():
            return self._create_restarts()
        self.work += _WORK_PER_BOUND * len(rows)
        round_work = _MIN_ROUND_WORK + 10 * _WORK_PER_BOUND * len(rows)
        count = min(max(round_work // self._job_work, 2 * _MIN_JOB_COUNT), _MAX_JOB_COUNT)
        candidates = np.flatnonzero(gaps > 0.4 * gaps.max())
        keys = _GAP_EXPONENT * np.log(gaps[candidates]) + self._random.gumbel(size=len(candidates))
        attempt_counts = [self._attempt_counts[row] for row in rows[candidates].tolist()]
        keys -= _ATTEMPT_EXPONENT * np.log1p(attempt_counts)
        selected = candidates[(-keys).argsort()[:count]]
        scales, solved_keys = context.compute_scales(), set[frozenset[int]]()
        return [
            self._aim_job(int(rows[index]), gaps[index], scales, solved_keys)
            for index in np.resize(selected, max(len(selected), 2))
        ]

    def _create_restarts(self) -> list[_Job]:
        """Return ever longer runs from the latest prices, of which the first improves them."""
        start, jobs = self._relaxations[-1], []
        distance = start.bound - (self._context.get_known_points() @ start.prices.weights).max(
            initial=-np.inf
        )
        tolerance = _MAX_LOOSENESS / 2 * distance if np.isfinite(distance) else 0.0
        for index in range(_MIN_JOB_COUNT):
            self._sweep_count *= _SWEEP_GROWTH
            is_solved = not index and start.error > tolerance
            jobs.append(self._create_job(start.prices, start, tolerance if is_solved else None))
        return jobs

    def _aim_job(
        self,
        row: int,
        relative_gap: float,
        scales: np.ndarray,
        solved_keys: set[frozenset[int]],
    ) -> _Job:
        """Interpolate the prices of the relaxations whose points lie around the local bound `row`.

        The relaxation is solved for them too, if the bound may cause much of `relative_gap`.
        """
        local_bound = self._context.region.tree.lower_bounds[row].copy()
        offsets = (self._points - local_bound) / scales
        margins = (self._bounds - self._weights @ local_bound) / (self._weights @ scales)
        nearest = margins.argsort(kind="stable")[: 4 * len(scales)]
        first = self._relaxations[nearest[0]]
        prices, offset, mixed = first.prices, offsets[nearest[0]], {int(nearest[0])}
        for _ in range(len(scales) - 1):
            # Move towards the point that most raises the lowest margin over `local_bound`.
            trials = offset + _FRACTIONS[:, None, None] * (offsets[nearest] - offset)
            step, position = divmod(int(trials.min(axis=2).argmax()), len(nearest))
            other = self._relaxations[nearest[position]].prices
            prices = Prices._make(
                left + _FRACTIONS[step] * (right - left)
                for left, right in zip(prices, other, strict=True)
            )
            offset = trials[step, position]
            mixed.add(int(nearest[position]))
        unit, key = prices.weights @ scales, frozenset(mixed)
        looseness = (relative_gap - offset.min() + first.error / unit) / relative_gap
        tolerance = None
        if (
            looseness > _MAX_LOOSENESS + 2 * (self._dual_work / self.work) ** 2
            and key not in solved_keys
            and len(self._relaxations) < _MAX_RELAXATION_COUNT
        ):
            tolerance = _MAX_LOOSENESS / 4 * min(relative_gap, 0.03) * unit
            solved_keys.add(key)
        widths = relative_gap * scales
        target = Target(local_bound + self._random.uniform(0.3, 0.7) * widths, widths)
        job = self._create_job(prices, first, tolerance)
        return job._replace(target=target, row=row, local_bound=local_bound)
