"""Turns the state of a solve into progress reports and a verified result."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from moportfolio.core.bitsets import count_set_bits
from moportfolio.core.stages import Stopwatch
from moportfolio.core.status import Status
from moportfolio.portfolio.exact import gap
from moportfolio.portfolio.exact.candidates import (
    compute_points,
    get_archived_portfolios,
)
from moportfolio.portfolio.exact.context import ExactContext
from moportfolio.portfolio.exact.refinement import find_hidden_solutions
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.pareto.indicators import compute_hypervolume, compute_reference_point
from moportfolio.portfolio.pareto.thinning import thin_front
from moportfolio.portfolio.results.front import (
    Front,
    Progress,
    Stage,
    attach_reference,
    sort_and_verify,
)
from moportfolio.portfolio.solver.annealing_schedule import count_nonzeros, is_large_plan
lazy from moportfolio.portfolio.exact.fund_repair import repair_portfolios

# Seconds. The interval doubles from the first, so that a listener can show an early answer.
_FIRST_REPORT_INTERVAL, _STEADY_REPORT_INTERVAL = 0.03, 0.25
_REPORT_TIME_FACTOR = 20  # the interval is this many times what the last report took
# Seconds to verify a front against one non-zero coefficient: once, and for each portfolio.
_SECONDS_PER_NONZERO, _SECONDS_PER_POINT_NONZERO = 4e-7, 3e-9


def create_reserve_estimator(formulation: Formulation, archive: Archive) -> Callable[[], float]:
    """Return a function for the seconds that it would now take to build the front."""
    if not is_large_plan(formulation):
        return archive.estimate_output_seconds
    count = count_nonzeros(formulation)

    def estimate_seconds() -> float:
        point_count = len(archive.get_live_slots())
        seconds = _SECONDS_PER_NONZERO + _SECONDS_PER_POINT_NONZERO * point_count
        return archive.estimate_output_seconds() + count * seconds * (point_count > 0)

    return estimate_seconds


class SolveReporter:
    """Times the stages, calls the `listener` now and then, and builds fronts."""

    def __init__(
        self,
        context: ExactContext,
        stopwatch: Stopwatch,
        listener: Callable[[Progress], None] | None,
    ) -> None:
        self._context, self._stopwatch, self._listener = context, stopwatch, listener
        self._stages: list[Stage] = []
        self._next_report_time, self._min_interval = 0.0, _FIRST_REPORT_INTERVAL
        self.has_bounds = False  # whether the exact stage has started

    def finish_stage(self, name: str) -> None:
        """Record the time since the last stage."""
        point_count = len(self._context.archive.get_live_slots())
        self._stages.append(Stage(name, self._stopwatch.measure_lap(), point_count))

    def report_progress(self, stage: str) -> None:
        """Call the listener, if its interval has passed."""
        if not self._listener or (now := time.perf_counter()) < self._next_report_time:
            return
        point_count = len(self._context.archive.get_live_slots())
        hypervolume_gap = relative_gap = None
        if self.has_bounds and point_count:
            reference = compute_reference_point(self._context.get_known_points())
            hypervolume_gap, relative_gap = self._compute_gap(reference), self._compute_bounds()[0]
        self._listener(
            Progress(stage, point_count, hypervolume_gap, relative_gap, self.build_front)
        )
        interval = max(self._min_interval, _REPORT_TIME_FACTOR * (time.perf_counter() - now))
        self._min_interval = min(2 * self._min_interval, _STEADY_REPORT_INTERVAL)
        # The first points are reported as soon as there are any.
        self._next_report_time = now + (interval if point_count else 0.02)

    def build_front(self, is_proven: bool = False, tolerance: float = 0.0) -> Front:
        """Return the archive as a verified front, with the gaps that have been proven.

        Reports come at times that the clock decides, so they leave the search region as it is.
        """
        formulation, archive = self._context.formulation, self._context.archive
        slots = archive.get_live_slots()
        points, bits = archive.store.points[slots], get_archived_portfolios(formulation, archive)
        is_rounded = any(scale.error for scale in formulation.objective_scales)
        repair = None
        if formulation.checked_portfolios and (
            repair := repair_portfolios(formulation, points, bits)
        ):
            points, bits, is_proven, is_rounded = repair.points, repair.bits, False, True
        if is_proven and is_rounded:
            bits = find_hidden_solutions(formulation, bits, self._context.workers)
            points = compute_points(formulation, bits)
        relative_gap, upper_bounds = np.inf, None
        if self.has_bounds and len(slots) and not is_proven:
            relative_gap, upper_bounds = self._compute_bounds()
            relative_gap = repair.widen_gap(relative_gap) if repair else relative_gap
        omitted_count, thinning = 0, None
        if len(slots) and not is_proven:
            thinning = thin_front(points, count_set_bits(bits), self._context.compute_scales())
        # Omitting points must not undo a tolerance that the solve has met.
        max_loss = tolerance - relative_gap if tolerance and relative_gap <= tolerance else np.inf
        if thinning and thinning.relative_loss <= max_loss:
            points, bits = points[thinning.indices], bits[thinning.indices]
            omitted_count = len(slots) - len(points)
            relative_gap += thinning.relative_loss
        bits, units = sort_and_verify(formulation.instance, points, bits, is_rounded)
        stages = self._stages
        if is_proven:
            stages = [*stages[:-1], stages[-1]._replace(points=len(bits))]
        front = Front(
            formulation.instance,
            Status.from_outcome(is_proven, len(slots) > 0),
            bits,
            units,
            stages=tuple(stages),
            rounded=formulation.rounded,
            interrupted=self._context.deadline.interrupted,
            omitted_count=omitted_count,
        )
        if not (self.has_bounds and len(slots)):
            return front
        if upper_bounds is None:
            bounds = formulation.to_user_bounds(points.max(axis=0))
            return attach_reference(replace(front, gap=0, relative_gap=0, bounds=bounds), None)
        status = Status.APPROXIMATE if tolerance and relative_gap <= tolerance else Status.PARTIAL
        bounds = formulation.to_user_bounds(upper_bounds)
        front = replace(front, status=status, relative_gap=relative_gap, bounds=bounds)
        kept_points = points if omitted_count or repair else None
        compute_gap = partial(self._compute_gap, kept_points=kept_points)
        return attach_reference(front, compute_gap, formulation)

    def _compute_bounds(self) -> tuple[float, np.ndarray]:
        """Return the relative gap, and an upper bound on each objective."""
        context = self._context
        rows = context.region.get_open_rows()
        gaps, best = context.compute_relative_gaps(rows), context.get_known_points().max(axis=0)
        upper_bounds = np.minimum(
            gap.compute_best_bounds(context.region, rows, gaps, best, context.compute_scales()),
            np.maximum(gap.compute_axis_bounds(context.get_half_spaces()), best),
        )
        return float(gaps.max(initial=0)) + context.compute_rounding_gap(), upper_bounds

    def _compute_gap(self, reference: np.ndarray, kept_points: np.ndarray | None = None) -> float:
        """Bound the missing share of the hypervolume, for `kept_points` or the whole archive."""
        context = self._context
        rows, half_spaces = context.region.get_open_rows(), context.get_half_spaces()
        missing = gap.compute_open_volumes(context.region, rows, half_spaces, reference, True).sum()
        points = context.get_known_points()
        if kept_points is not None:
            missing += compute_hypervolume(points, reference)
            missing -= compute_hypervolume(kept_points, reference)
            points = kept_points
        return gap.compute_missing_share(missing, points, reference)
