"""The HTML report: one file that needs no network."""

from moportfolio.analysis.decision import Decision
from moportfolio.report import highlights, input_tables, project_tables, project_text
from moportfolio.report.document import STATIC_DIRECTORY, render_document
from moportfolio.report.priority_view import build_priority_view
from moportfolio.report.tables import encode_table
from moportfolio.report.view import build_view

MAX_ROW_COUNT = 50_000
MAX_FALLBACK_PROJECT_COUNT = 2000


def render_page(decision: Decision) -> bytes:
    """Return the report, which opens on the chosen portfolio."""
    instance, ranking = decision.front.instance, decision.get_priority_list()
    view = build_view(decision, MAX_ROW_COUNT)
    view["tables"]["record"] = encode_table(input_tables.build_record_table(decision))
    view["priority_list"] = ranking and build_priority_view(ranking)
    view["forcing_costs"] = list(project_text.format_forcing_costs(decision).items())
    # What a viewer without JavaScript shows, such as a mail preview.
    fallback_tables = {
        "Shortlist": encode_table(
            highlights.build_totals_table(instance, highlights.list_featured(decision))
        ),
        "Limits": view["tables"]["limits"],
    }
    if len(instance.ids) <= MAX_FALLBACK_PROJECT_COUNT:
        fallback_tables["Projects"] = encode_table(project_tables.build_project_table(decision))
    return render_document(
        "report.html",
        view["title"],
        STATIC_DIRECTORY / "report.js",
        view=view,
        fallback_tables=fallback_tables,
    )
