"""Reports for a board: one HTML page, or a workbook."""

from pathlib import Path

from moportfolio.formats.atomic import StrPath
from moportfolio.formats.overwrite import OutputKind, write_output
lazy from moportfolio.analysis.decision import Decision, decide
lazy from moportfolio.formats.atomic import validate_output_path
lazy from moportfolio.portfolio.results.front import Front
lazy from moportfolio.report.page import render_page
lazy from moportfolio.report.workbook import render_workbook

REPORT_SUFFIXES = (".html", ".xlsx")


def write_report(result: Decision | Front, path: StrPath) -> None:
    """Save `result` to `path`, an .html or .xlsx file. A bare front is analysed first."""

    path = Path(path)
    validate_output_path(path, REPORT_SUFFIXES)
    decision = result if isinstance(result, Decision) else decide(result)
    content = (render_page if path.suffix.lower() == ".html" else render_workbook)(decision)
    with write_output(path, OutputKind.PORTFOLIO_RESULT) as temporary:
        temporary.write_bytes(content)
