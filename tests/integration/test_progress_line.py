"""The line that follows a long solve on a terminal."""

import io
import sys

from moportfolio.cli.rendering import progress
from moportfolio.portfolio.results.front import Progress


class TerminalStream(io.StringIO):
    def isatty(self):
        return True


def test_progress_line_leads_with_relative_gap(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := TerminalStream())
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", 0)
    with progress.open_progress_line() as report_progress:
        report_progress(Progress("proof", 12, gap=0.99, relative_gap=0.006))
    assert "No plan is more than 0.60% better than one of these 12" in stream.getvalue()
