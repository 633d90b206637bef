"""Solves, explains and exports what-ifs, and caches recent results for undo and warm starts."""

import json
import threading
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import moportfolio as mp
from moportfolio.analysis.decision import Decision
from moportfolio.core.deadline import CancellationToken
from moportfolio.core.errors import InputError
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front, Progress
from moportfolio.report import project_text, text
from moportfolio.report.page import render_page
from moportfolio.report.view import build_view
from moportfolio.web.controls import build_controls
from moportfolio.web.jobs import Emit
from moportfolio.web.preview import shorten_error_path
from moportfolio.web.row_options import DIGEST_KEY
from moportfolio.web.storage import Workspace
from moportfolio.web.what_if import AppliedWhatIf, WhatIf

type ExportFormat = Literal["report.html", "report.xlsx", "instance.xlsx", "instance.json"]

MAX_CACHED_RESULT_COUNT = 16
MAX_CACHED_INSTANCE_COUNT = 8
MAX_VIEW_ROW_COUNT = 10_000
MAX_INTERIM_ROW_COUNT = 1000
# Most solves finish before the first interim view, and are drawn once.
FIRST_INTERIM_SECONDS = 0.12
INTERIM_BACKOFF_FACTOR = 3
# The time for ties and today's plan before the first final view; a second view completes them.
QUICK_ANALYSIS_SECONDS = 0.05
MIN_ANALYSIS_SECONDS = 1e-6


class _CachedResult(NamedTuple):
    decision: Decision
    is_final: bool  # false while the solve runs, and if it was stopped


class SolveService:
    """Its methods run in worker threads, several at a time."""

    def __init__(self, solve_options: Mapping[str, Any]) -> None:
        self._solve_options = dict(solve_options)
        self._results: dict[tuple[str | None, str], _CachedResult] = {}
        self._lock = threading.Lock()

    def is_readable(self, workspace: Workspace) -> bool:
        """Return whether the workspace's input options give an instance."""
        try:
            _read_instance(workspace.path, WhatIf(options=workspace.options))
        except InputError:
            return False
        return True

    def solve_what_if(
        self,
        path: Path,
        what_if: WhatIf,
        time_limit: float | None,
        cancellation: CancellationToken,
        emit: Emit,
    ) -> None:
        """Emit the controls, then progress and interim views, then the final view.

        A `time_limit` overrides the default, and solves again even if there is a cached result.
        """
        start_time = time.perf_counter()
        applied = AppliedWhatIf(_read_instance(path, what_if), what_if)
        original = _read_instance(path, WhatIf(options=what_if.options))
        emit({"type": "controls", **build_controls(applied, original)})

        def emit_view(decision: Decision, is_final: bool) -> None:
            front = decision.front
            self._store_result(
                applied, _CachedResult(decision, is_final and not cancellation.is_cancelled)
            )
            remedies = [
                {
                    "text": text.format_remedy(remedy),
                    "what_if": applied.apply_remedy(remedy).model_dump(),
                }
                for remedy in (front.diagnosis.remedies if front.diagnosis else ())
            ]
            is_solved = is_final or front.status == Status.COMPLETE
            view = build_view(decision, MAX_VIEW_ROW_COUNT if is_solved else MAX_INTERIM_ROW_COUNT)
            emit({"type": "view", "view": view, "is_final": is_final, "remedies": remedies})

        cached = self._find_result(applied)
        if cached and cached.is_final and time_limit is None:
            emit_view(cached.decision, True)
            return
        next_interim_seconds = FIRST_INTERIM_SECONDS

        def report_progress(progress: Progress) -> None:
            nonlocal next_interim_seconds
            emit({"type": "progress", "text": text.format_progress(progress)})
            is_due = time.perf_counter() - start_time >= next_interim_seconds
            if is_due and progress.points and progress.get_front:
                emit_view(mp.decide(progress.get_front(), time_limit=MIN_ANALYSIS_SECONDS), False)
                next_interim_seconds = INTERIM_BACKOFF_FACTOR * (time.perf_counter() - start_time)

        options = dict(self._solve_options)
        if time_limit is not None:
            options["time_limit"] = time_limit
        front = mp.solve(
            applied.instance,
            **options,
            warm_start=cached.decision.front if cached else self._find_warm_start(applied.instance),
            cancellation=cancellation,
            progress=report_progress,
        )
        analysis_start_time = time.perf_counter()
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
        path: Path,
        what_if: WhatIf,
        project_id: str,
        cancellation: CancellationToken,
        emit: Emit,
    ) -> None:
        """Emit why a project is in or out, with any edit to that project itself left out."""
        others = [project for project in what_if.projects if project.id != project_id]
        applied = AppliedWhatIf(
            _read_instance(path, what_if), what_if.model_copy(update={"projects": others})
        )
        cached = self._find_result(applied)
        explanation = mp.explain(
            applied.instance,
            project_id,
            **self._solve_options,
            front=cached.decision.front if cached else None,
            cancellation=cancellation,
        )
        sections = project_text.list_explanation_sections(applied.instance, explanation)
        emit({"type": "explanation", "sections": sections})

    def export_view(
        self, path: Path, what_if: WhatIf, export_format: ExportFormat, number: int | None
    ) -> bytes:
        """Return the file for a what-if. A report opens on the portfolio with this `number`."""
        applied = AppliedWhatIf(_read_instance(path, what_if), what_if)
        content: Instance | Decision = applied.instance
        if export_format.startswith("report"):
            if (cached := self._find_result(applied)) is None:
                raise InputError(
                    "This result is no longer held, or its file changed. Reload the page."
                )
            # The analysis of an interim or stopped solve had almost no time.
            content = cached.decision if cached.is_final else mp.decide(cached.decision.front)
            if export_format == "report.html":
                return render_page(content, number)
        with TemporaryDirectory() as directory:
            mp.write(content, Path(directory, export_format))
            return Path(directory, export_format).read_bytes()

    def _find_result(self, applied: AppliedWhatIf) -> _CachedResult | None:
        return self._results.get(_get_result_key(applied))

    def _store_result(self, applied: AppliedWhatIf, result: _CachedResult) -> None:
        with self._lock:
            self._results.pop(_get_result_key(applied), None)
            self._results[_get_result_key(applied)] = result
            if len(self._results) > MAX_CACHED_RESULT_COUNT:
                del self._results[next(iter(self._results))]

    def _find_warm_start(self, instance: Instance) -> Front | None:
        """Return the latest non-empty front of the same input."""
        with self._lock:
            fronts = [result.decision.front for result in reversed(self._results.values())]
        digest = instance.source.sha256
        return next(
            (front for front in fronts if len(front) and front.instance.source.sha256 == digest),
            None,
        )


def _get_result_key(applied: AppliedWhatIf) -> tuple[str | None, str]:
    source = applied.base.source
    return source.sha256, json.dumps([source.file, applied.what_if.model_dump()], sort_keys=True)


def _read_instance(path: Path, what_if: WhatIf) -> Instance:
    """Read the file again only after it has changed."""
    modification_time = path.stat().st_mtime_ns if path.exists() else None
    instance = _read_version(path, modification_time, json.dumps(what_if.build_read_keywords()))
    if what_if.options.get(DIGEST_KEY) not in (None, instance.source.sha256):
        raise InputError(
            f"{path.name} has changed since its rows or cells were chosen by number. Reload the "
            "page to choose them again."
        )
    return instance


@lru_cache(MAX_CACHED_INSTANCE_COUNT)
def _read_version(path: Path, _modification_time: int | None, keywords: str) -> Instance:
    with shorten_error_path(path):
        return mp.read(path, **json.loads(keywords))
