"""Reports for a board: one HTML page, or a workbook."""

from pathlib import Path
from typing import TYPE_CHECKING

from moportfolio.formats.atomic import StrPath, write_atomically

if TYPE_CHECKING:
    from moportfolio.analysis.decision import Decision
    from moportfolio.portfolio.results.front import Front

REPORT_SUFFIXES = (".html", ".xlsx")


def write_report(result: Decision | Front, path: StrPath) -> None:
    """Save `result` to `path`, an .html or .xlsx file. A bare front is analysed first."""
    from moportfolio.analysis.decision import Decision, decide
    from moportfolio.formats.atomic import validate_output_path

    path = Path(path)
    validate_output_path(path, REPORT_SUFFIXES)
    decision = result if isinstance(result, Decision) else decide(result)
    if path.suffix.lower() == ".html":
        from moportfolio.report.page import render_page

        content = render_page(decision)
    else:
        from moportfolio.report.workbook import render_workbook

        content = render_workbook(decision)
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)
