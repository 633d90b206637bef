"""Solves, explains and exports what-ifs, and caches recent results for undo and warm starts."""

import dataclasses
import threading
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np

import moportfolio as mp
from moportfolio.analysis.decision import Decision
from moportfolio.analysis.groups import find_grouping
from moportfolio.core.deadline import CancellationToken
from moportfolio.core.errors import InputError
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import (
    Front,
    Progress,
    compute_gains,
    find_sorted_nondominated,
)
from moportfolio.report import project_text, text
from moportfolio.report.priority_view import build_priority_view
from moportfolio.report.view import build_view
from moportfolio.web.controls import build_controls
from moportfolio.web.document import WhatIf
from moportfolio.web.jobs import Emit
from moportfolio.web.reading import Input
from moportfolio.web.what_if import AppliedWhatIf

type ExportFormat = Literal[
    "report.html", "report.xlsx", "portfolios.csv", "instance.xlsx", "instance.json"
]

MAX_CACHED_RESULT_COUNT = 32
MAX_CHANNEL_COUNT = 16
MAX_VIEW_ROW_COUNT = 10_000
MAX_INTERIM_ROW_COUNT = 1000
# Most solves finish before the first interim view, and are drawn once.
FIRST_INTERIM_SECONDS = 0.2
INTERIM_BACKOFF_FACTOR = 3
# From this size, the search takes over a second to report, so the agent answers alone first.
MIN_QUICK_ANSWER_VARIABLE_COUNT, QUICK_ANSWER_SECONDS = 3000, 0.1
# The time for ties and today's plan before the first final view; a second view completes them.
QUICK_ANALYSIS_SECONDS = 0.05
MIN_ANALYSIS_SECONDS = 1e-6


class _CachedResult(NamedTuple):
    decision: Decision
    is_final: bool  # false while the solve runs, and if it was stopped


class _ResultKey(NamedTuple):
    path: Path
    digest: str | None
    edits: str


class SolveService:
    """Its methods run in worker threads, several at a time."""

    def __init__(self, solve_options: Mapping[str, Any]) -> None:
        self._solve_options = dict(solve_options)
        self._results: dict[_ResultKey, _CachedResult] = {}
        # By channel, so that no other solve can evict or replace what a tab exports.
        self._shown: dict[str, Decision] = {}
        self._lock = threading.Lock()

    def solve_what_if(
        self,
        source: Input,
        what_if: WhatIf,
        channel: str,
        time_limit: float | None,
        cancellation: CancellationToken,
        emit: Emit,
    ) -> None:
        """Emit the controls, then progress and interim views, then the final view.

        A `time_limit` overrides the default, and solves again even if there is a cached result.
        """
        start_time = time.perf_counter()
        applied = AppliedWhatIf(source, what_if)
        instance, key = applied.instance, _get_result_key(source, applied)
        emit({"type": "controls", **build_controls(source, applied)})

        def emit_view(decision: Decision, is_final: bool) -> None:
            front = decision.front
            result = _CachedResult(decision, is_final and not cancellation.is_cancelled)
            self._store_entry(self._results, key, result, MAX_CACHED_RESULT_COUNT)
            remedies = [
                {"text": text.format_remedy(remedy), "what_if": remedied.model_dump()}
                for remedy in (front.diagnosis.remedies if front.diagnosis else ())
                if (remedied := applied.apply_remedy(remedy))
            ]
            if column := source.document.group_by:
                with suppress(InputError):  # The select shows that the column is gone.
                    groupings = (find_grouping(front.instance, column),)
                    decision = dataclasses.replace(decision, groupings=groupings)
            is_solved = is_final or front.status == Status.COMPLETE
            view = build_view(decision, MAX_VIEW_ROW_COUNT if is_solved else MAX_INTERIM_ROW_COUNT)
            # A superseded job can finish after its successor, and its view is never shown.
            if emit({"type": "view", "view": view, "is_final": is_final, "remedies": remedies}):
                self._store_entry(self._shown, channel, decision, MAX_CHANNEL_COUNT)

        cached = self._results.get(key)
        if cached and cached.is_final and time_limit is None:
            emit_view(cached.decision, True)
            return
        earlier = cached.decision.front if cached else None
        warm_start = earlier or self._find_warm_start(source.path)
        next_interim_seconds = FIRST_INTERIM_SECONDS
        if not earlier and instance.variable_count >= MIN_QUICK_ANSWER_VARIABLE_COUNT:
            quick: dict[str, Any] = dict(self._solve_options, time_limit=QUICK_ANSWER_SECONDS)
            quick.update(method="agent", weights=len(instance.objectives))
            if earlier := mp.solve(instance, **quick, warm_start=warm_start):
                emit_view(mp.decide(earlier, time_limit=MIN_ANALYSIS_SECONDS), False)

        def report_progress(progress: Progress) -> None:
            nonlocal next_interim_seconds
            emit({"type": "progress", "text": text.format_progress(progress)})
            is_due = time.perf_counter() - start_time >= next_interim_seconds
            if is_due and progress.points and progress.get_front:
                front = merge_fronts(progress.get_front(), earlier)
                emit_view(mp.decide(front, time_limit=MIN_ANALYSIS_SECONDS), False)
                next_interim_seconds = INTERIM_BACKOFF_FACTOR * (time.perf_counter() - start_time)

        options = dict(self._solve_options)
        if time_limit is not None:
            options["time_limit"] = time_limit
        front = mp.solve(
            instance,
            **options,
            warm_start=warm_start,
            cancellation=cancellation,
            progress=report_progress,
        )
        front, analysis_start_time = merge_fronts(front, earlier), time.perf_counter()
        decision = mp.decide(front, time_limit=QUICK_ANALYSIS_SECONDS)
        has_timed_out = time.perf_counter() - analysis_start_time > QUICK_ANALYSIS_SECONDS / 2
        is_proven = decision.core.proven and (not decision.current or decision.current.proven)
        if has_timed_out and not is_proven and not cancellation.is_cancelled:
            emit_view(decision, False)
            emit({"type": "progress", "text": "Checking which projects belong…"})
            decision = mp.decide(front, cancellation=cancellation)
        emit_view(decision, True)

    def explain_project(
        self,
        source: Input,
        what_if: WhatIf,
        project_id: str,
        cancellation: CancellationToken,
        emit: Emit,
    ) -> None:
        """Emit why a project is in or out, with any edit to that project itself left out."""
        others = [project for project in what_if.projects if project.id != project_id]
        applied = AppliedWhatIf(source, what_if.replace_fields(projects=others))
        cached = self._results.get(_get_result_key(source, applied))
        explanation = mp.explain(
            applied.instance,
            project_id,
            **self._solve_options,
            front=cached.decision.front if cached else None,
            cancellation=cancellation,
        )
        sections = project_text.list_explanation_sections(applied.instance, explanation)
        emit({"type": "explanation", "sections": sections})

    def rank_projects(
        self, channel: str, by: str | None, cancellation: CancellationToken, emit: Emit
    ) -> None:
        """Emit the priority list of the result that `channel` shows, and add it to its exports."""
        decision = self.get_shown_decision(channel)
        priority_list = mp.rank(
            decision.front.instance, by=by, **self._solve_options, cancellation=cancellation
        )
        is_latest = emit({"type": "priority_list", "view": build_priority_view(priority_list)})
        with self._lock:
            if is_latest and self._shown.get(channel) is decision:
                self._shown[channel] = dataclasses.replace(decision, priority_list=priority_list)

    def get_shown_decision(self, channel: str) -> Decision:
        if channel not in self._shown:
            raise InputError("This result is no longer held. Reload the page.")
        return self._shown[channel]

    def _store_entry[Key: Hashable, Value](
        self, entries: dict[Key, Value], key: Key, value: Value, max_count: int
    ) -> None:
        with self._lock:
            entries.pop(key, None)
            entries[key] = value
            if len(entries) > max_count:
                del entries[next(iter(entries))]

    def _find_warm_start(self, path: Path) -> Front | None:
        """Return the latest non-empty front of the same file, in any version."""
        with self._lock:
            entries = list(reversed(self._results.items()))
        fronts = (result.decision.front for key, result in entries if key.path == path)
        return next(filter(len, fronts), None)


def merge_fronts(front: Front, earlier: Front | None) -> Front:
    """Add what an `earlier` solve of the same instance found: a warm start is only a sample."""
    if not earlier or front.status in (Status.COMPLETE, Status.INFEASIBLE):
        return front
    if not front or earlier.status == Status.COMPLETE:
        return earlier
    units = {name: np.concatenate([front.units[name], earlier.units[name]]) for name in front.units}
    rows = find_sorted_nondominated(compute_gains(front.instance, units))
    # The relative gap of either front also bounds that of their union.
    gaps = [gap for gap in (front.relative_gap, earlier.relative_gap) if gap is not None]
    return dataclasses.replace(
        front,
        bits=np.concatenate([front.bits, earlier.bits])[rows],
        units={name: totals[rows] for name, totals in units.items()},
        relative_gap=min(gaps, default=None),
    )


def render_file(content: Instance | Decision, export_format: ExportFormat) -> bytes:
    with TemporaryDirectory() as directory:
        path = Path(directory, export_format)
        try:
            mp.write(content, path)
        except InputError as error:
            raise InputError(error.description.removeprefix(f"{path}: ")) from None
        return path.read_bytes()


def _get_result_key(source: Input, applied: AppliedWhatIf) -> _ResultKey:
    edits = (
        source.document.model_dump_json(exclude={"group_by"}) + applied.what_if.model_dump_json()
    )
    return _ResultKey(source.path, applied.base.source.sha256, edits)
