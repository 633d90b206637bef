"""The .xlsx report: the page's content as numbers, with native charts."""

from collections.abc import Sequence
from typing import Any

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.schedule import build_schedule
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.report import (
    board,
    change_text,
    highlights,
    input_tables,
    priority_view,
    project_tables,
    project_text,
    risk_text,
    text,
)
from moportfolio.report.board_sheet import add_board_sheet
from moportfolio.report.details import list_baseline_details, list_details
from moportfolio.report.listing import build_portfolio_table
from moportfolio.report.risk_sheet import add_risk_sheet
from moportfolio.report.schedule_sheets import add_schedule_sheets
from moportfolio.report.sheets import (
    ACCENT_COLOR,
    CHART_ROW_COUNT,
    LIGHT_COLOR,
    LINE_HEIGHT,
    MAX_COLUMN_COUNT,
    MAX_ROW_HEIGHT,
    PRIMARY_COLOR,
    SheetFlow,
    WorkbookWriter,
    build_axis_options,
)
from moportfolio.report.tables import Table

MAX_LINK_COUNT = 30_000
FIRST_OBJECTIVE_COLUMN = 2  # in Summary and in Portfolios
PARAGRAPH_COLUMN_COUNT, LINE_LENGTH = 8, 140
TOTAL_COLUMN_WIDTH = 20  # in characters


def render_workbook(decision: Decision) -> bytes:
    """Return the report as an .xlsx file."""
    front, instance, writer = decision.front, decision.front.instance, WorkbookWriter()
    add_board_sheet(writer, decision)
    summary, ranking = _SummarySheet(writer), decision.get_priority_list()
    point_count, omissions = 0, []
    if len(front):
        table = build_portfolio_table(decision)
        point_count = writer.add_table(_get_front_sheet_name(instance), table)
        if len(table.rows) < len(front):
            note = text.format_sampling_note("The Portfolios sheet", len(table.rows), front)
            omissions.append(note)
    if (link_count := len(instance.project_link_ends)) > MAX_LINK_COUNT:
        omissions.append(
            f"The Links sheet holds the first {MAX_LINK_COUNT:,} of the input's {link_count:,} "
            "links. Every total counts all of them."
        )
    summary.write_decision(decision, point_count, omissions)
    if ranking:
        summary.write_heading("The priority list, in full on its own sheet")
        summary.write_paragraphs(priority_view.list_priority_sentences(ranking))
        summary.write_table(priority_view.build_level_table(ranking))
        writer.add_table("Priority list", priority_view.build_order_table(ranking))
    for number, grouping in enumerate(decision.groupings if decision.shortlist else (), 1):
        table = board.build_group_table(instance, grouping, highlights.list_featured(decision))
        writer.add_table("Groups" + f" ({number})" * (number > 1), table)
    writer.add_table(
        text.adapt_terms(instance, "Projects"), project_tables.build_project_table(decision)
    )
    writer.add_table("What if", project_tables.build_forcing_table(decision), "wrapped")
    for entry in highlights.list_featured(decision) if instance.periods else ():
        if entry.mark != "Today" and (schedule := build_schedule(instance, entry.bits)):
            add_schedule_sheets(writer, instance, entry.mark, schedule)
    for entry in highlights.list_featured(decision):
        _add_detail_sheet(writer, instance, entry)
    add_risk_sheet(writer, decision)
    writer.add_table("Limits", input_tables.build_limit_table(decision))
    writer.add_table("Rules", input_tables.build_rule_table(instance), "wrapped")
    writer.add_table("Links", input_tables.build_link_table(instance, MAX_LINK_COUNT))
    writer.add_table("Skipped rows", input_tables.build_skipped_table(instance))
    writer.add_table("Record", input_tables.build_record_table(decision), "wrapped")
    return writer.to_bytes()


def _get_front_sheet_name(instance: Instance) -> str:
    return text.adapt_terms(instance, "Portfolios")


def _add_detail_sheet(
    writer: WorkbookWriter, instance: Instance, entry: highlights.HighlightedPortfolio
) -> None:
    """Add the portfolio's sources and uses, cells and baselines, if it has any."""
    if details := list_details(instance, entry.bits) + list_baseline_details(instance, entry.bits):
        sheet = writer.add_worksheet(f"Details {entry.mark}")
        sheet.set_column(0, 0, 36)
        sheet.set_column(1, 40, TOTAL_COLUMN_WIDTH)
        flow = SheetFlow(writer, sheet, PARAGRAPH_COLUMN_COUNT, LINE_LENGTH)
        for heading, note, table in details:
            flow.write_heading(heading)
            flow.write_paragraphs(filter(None, [note]))
            flow.write_table(table)


class _SummarySheet(SheetFlow):
    """The status, the shortlist and today's plan."""

    def __init__(self, writer: WorkbookWriter) -> None:
        super().__init__(
            writer, writer.add_worksheet("Summary"), PARAGRAPH_COLUMN_COUNT, LINE_LENGTH
        )
        self.sheet.hide_gridlines(2)
        self.sheet.set_column(0, 0, 11)
        self.sheet.set_column(1, 1, 32)
        self.sheet.set_column(2, 40, TOTAL_COLUMN_WIDTH)

    def write_decision(self, decision: Decision, point_count: int, omissions: list[str]) -> None:
        """`point_count` is the number of rows on the Portfolios sheet."""
        front, instance = decision.front, decision.front.instance
        self.write_heading(text.format_title(instance), "title")
        self.write_paragraphs([text.format_aim(instance)])
        self.write_heading(f"Status: {front.status.value}")
        self.write_paragraphs([text.format_status(front), *text.list_caveats(front), *omissions])
        for heading, items in text.list_obstacles(front):
            self.write_heading(heading)
            self.write_paragraphs(items)
        markers = []
        if shortlisted := highlights.list_shortlisted(decision):
            self.write_heading("Shortlist")
            if len(shortlisted) > 1:
                self.write_paragraphs(["Better and worse are against the row above."])
            markers += self._write_totals(front, shortlisted, PRIMARY_COLOR)
            self.write_paragraphs(f"{e.mark}: {note}" for e in shortlisted for note in e.notes)
        if sentences := risk_text.list_risk_sentences(decision):
            self.write_heading("Uncertainty, in full on the Outcomes sheet")
            self.write_paragraphs(sentences)
        if decision.current:
            self.write_heading("Today's plan")
            self.write_paragraphs(change_text.list_current_plan_sentences(decision))
            alternatives = highlights.list_current_alternatives(decision)
            markers += self._write_totals(front, alternatives, ACCENT_COLOR)
            if len((recovery := highlights.build_recovery_table(decision)).rows) > 1:
                self.write_heading("What each further change recovers")
                self.row = self.writer.write_table(self.sheet, self.row, recovery)
        if point_count:
            chart = _create_front_chart(self.writer, front, point_count, markers)
            self.sheet.insert_chart(self.row + 1, 0, chart)
            self.row += CHART_ROW_COUNT
        if shortlisted:
            self.write_heading(text.adapt_terms(instance, "Core index, on the Projects sheet"))
            self.write_paragraphs([project_text.format_core_index_meaning(decision)])

    def _write_totals(
        self, front: Front, portfolios: Sequence[highlights.HighlightedPortfolio], color: str
    ) -> list[tuple[int, str]]:
        """Return each portfolio's row index, with its colour in the chart."""
        header, rows = highlights.build_totals_table(front.instance, portfolios)
        table = Table(header[:MAX_COLUMN_COUNT], [row[:MAX_COLUMN_COUNT] for row in rows])
        first_row = self.row + 1
        self.row = self.writer.write_table(self.sheet, self.row, table, "wrapped")
        for row, cells in enumerate(rows, first_row):
            line_count = (
                max(len(str(cell or "")) for cell in cells[-2:]) // (TOTAL_COLUMN_WIDTH - 3) + 1
            )
            self.sheet.set_row(row, min(MAX_ROW_HEIGHT, LINE_HEIGHT * line_count))
        return [(row, color) for row in range(first_row, self.row)]


def _create_front_chart(
    writer: WorkbookWriter, front: Front, point_count: int, markers: list[tuple[int, str]]
) -> Any:
    """Plot the first two objectives, or a single objective by portfolio."""
    titles = [text.format_axis_title(front.instance, name) for name in front.instance.objectives]
    front_sheet_name = _get_front_sheet_name(front.instance)
    if len(titles) == 1:
        chart = writer.create_chart("column")
        sheet_name = "Summary" if markers else front_sheet_name
        for row, color in markers or [(1, PRIMARY_COLOR)]:
            chart.add_series(
                {
                    "name": [sheet_name, row, 0],
                    "values": [
                        sheet_name,
                        row,
                        FIRST_OBJECTIVE_COLUMN,
                        row,
                        FIRST_OBJECTIVE_COLUMN,
                    ],
                    "fill": {"color": color},
                    "overlap": -30,
                    "data_labels": {"series_name": True, "value": True},
                }
            )
        chart.set_x_axis({"visible": False})
    else:
        chart = writer.create_chart("scatter")
        chart.add_series(_build_scatter_series(front_sheet_name, 1, point_count, LIGHT_COLOR, 4))
        for row, color in markers:
            labels = {"series_name": True, "position": "above", "font": {"bold": True}}
            series = _build_scatter_series("Summary", row, row, color, 9)
            chart.add_series(series | {"name": ["Summary", row, 0], "data_labels": labels})
        chart.set_x_axis(build_axis_options(titles[1]))
    chart.set_y_axis(build_axis_options(titles[0]))
    return chart


def _build_scatter_series(
    sheet_name: str, first_row: int, last_row: int, color: str, marker_size: int
) -> dict[str, Any]:
    y_column, x_column = FIRST_OBJECTIVE_COLUMN, FIRST_OBJECTIVE_COLUMN + 1
    colors = {"fill": {"color": color}, "border": {"color": color}}
    return {
        "categories": [sheet_name, first_row, x_column, last_row, x_column],
        "values": [sheet_name, first_row, y_column, last_row, y_column],
        "marker": {"type": "circle", "size": marker_size, **colors},
    }
