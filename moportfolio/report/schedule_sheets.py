"""The workbook's sheets for one multi-year portfolio: projects by period, and its charts."""

from typing import Any

from xlsxwriter.utility import xl_range

from moportfolio.analysis.schedule import Schedule
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import text
from moportfolio.report.labels import format_constraint_label
from moportfolio.report.schedule_tables import (
    DESCRIPTION_HEADER,
    build_budget_table,
    build_schedule_table,
)
from moportfolio.report.sheets import (
    ACCENT_COLOR,
    CHART_ROW_COUNT,
    CHART_WIDTH,
    LIGHT_COLOR,
    PRIMARY_COLOR,
    WorkbookWriter,
    build_axis_options,
)
from moportfolio.report.tables import Table

FIRST_PERIOD_COLUMN = len(DESCRIPTION_HEADER)
MAX_GANTT_ROW_COUNT = 100
MAX_GANTT_LABEL_LENGTH = 45
GANTT_DATA_COLUMN = 15  # to the right of the charts
ROW_HEIGHT_PIXELS = 20


def add_schedule_sheets(
    writer: WorkbookWriter, instance: Instance, mark: str, schedule: Schedule
) -> None:
    """Add the sheets "Schedule `mark`" and "Timeline `mark`"."""
    sheet = writer.add_worksheet(f"Schedule {mark}")
    total_row = _write_projects(writer, sheet, instance, schedule)
    row, chart_rows = total_row + 2, {"Spend": total_row}
    for index, budget in enumerate(schedule.budgets):
        header, rows = build_budget_table(instance, schedule, budget)
        padding = [None] * (FIRST_PERIOD_COLUMN - 2)
        writer.write_row(sheet, row, ["", header[0], *[""] * len(padding)], "header")
        for column, heading in enumerate(header[1:], FIRST_PERIOD_COLUMN):
            writer.write_cell(sheet, row, column, heading, "number header")
        for row_index, (label, *amounts) in enumerate(rows, row + 1):
            writer.write_row(sheet, row_index, [None, label, *padding, *amounts])
            if index == 0:
                chart_rows[str(label)] = row_index
        row += len(rows) + 2

    timeline = writer.add_worksheet(f"Timeline {mark}")
    timeline.hide_gridlines(2)
    timeline.set_portrait()
    budgets = schedule.budgets
    subject = format_constraint_label(budgets[0].name) if budgets else schedule.column
    writer.write_cell(timeline, 0, 0, f"Spend in each period: {subject}", "heading")
    timeline.insert_chart(1, 0, _create_spend_chart(writer, sheet.name, schedule, chart_rows))
    if schedule.rows:
        _add_gantt_chart(writer, timeline, instance, schedule)


def _write_projects(
    writer: WorkbookWriter, sheet: Any, instance: Instance, schedule: Schedule
) -> int:
    """Write the table, shading each project's periods, and return the total row's index."""
    table = build_schedule_table(instance, schedule)
    total_row, period_count = writer.write_table(sheet, 0, table), len(schedule.periods)
    for row_index, (row, cells) in enumerate(zip(schedule.rows, table.rows, strict=False), 1):
        end_index = min(row.start_index + max(row.duration, 1), period_count + 1)
        for column in range(FIRST_PERIOD_COLUMN + row.start_index, FIRST_PERIOD_COLUMN + end_index):
            writer.write_cell(sheet, row_index, column, cells[column] or "", "bar")
    labels = ["Total", schedule.column, *[""] * (FIRST_PERIOD_COLUMN - 2)]
    writer.write_row(sheet, total_row, labels, "total")
    for column in range(FIRST_PERIOD_COLUMN, len(table.header)):
        total = sum(cell for row in table.rows if not isinstance(cell := row[column], str | None))
        formula = f"=SUM({xl_range(1, column, total_row - 1, column)})" if table.rows else "=0"
        sheet.write_formula(total_row, column, formula, writer.get_format(total, "total"), total)
    sheet.set_column(0, 0, 14)
    sheet.set_column(1, 1, 42)
    sheet.set_column(2, FIRST_PERIOD_COLUMN - 1, 10)
    sheet.set_column(FIRST_PERIOD_COLUMN, len(table.header) - 1, 15)
    sheet.freeze_panes(1, 2)
    sheet.repeat_rows(0)
    return total_row


def _create_spend_chart(
    writer: WorkbookWriter, sheet_name: str, schedule: Schedule, rows: dict[str, int]
) -> Any:
    """`rows` maps "Spend", "Budget" and "Available" to row indices of the schedule sheet."""

    def build_series(label: str) -> dict[str, Any]:
        first, last = FIRST_PERIOD_COLUMN, FIRST_PERIOD_COLUMN + len(schedule.periods)
        return {
            "name": label,
            "categories": [sheet_name, 0, first, 0, last],
            "values": [sheet_name, rows[label], first, rows[label], last],
        }

    chart = writer.create_chart("column")
    chart.add_series(build_series("Spend") | {"fill": {"color": PRIMARY_COLOR}, "gap": 60})
    if "Budget" in rows:
        lines = writer.create_chart("line")
        for label, color in (("Budget", ACCENT_COLOR), ("Available", LIGHT_COLOR)):
            if label in rows:
                marker = {"type": "circle", "fill": {"color": color}, "border": {"color": color}}
                lines.add_series(build_series(label) | {"line": {"color": color}, "marker": marker})
        chart.combine(lines)
    column = schedule.budgets[0].column if schedule.budgets else schedule.column
    chart.set_y_axis(build_axis_options(column))
    chart.set_legend({"position": "bottom"})
    return chart


def _add_gantt_chart(
    writer: WorkbookWriter, sheet: Any, instance: Instance, schedule: Schedule
) -> None:
    """Draw stacked bars whose first series, the start, is invisible."""
    largest = sorted(schedule.rows, key=lambda row: -sum(row.amounts, row.later))
    shown = {row.project for row in largest[:MAX_GANTT_ROW_COUNT]}
    rows = [row for row in schedule.rows if row.project in shown]
    heading = "When each project runs"
    if len(rows) < len(schedule.rows):
        heading += f": the {len(rows)} largest of {len(schedule.rows):,}; the Schedule has all"
    first_row = CHART_ROW_COUNT + 1
    writer.write_cell(sheet, first_row, 0, heading, "heading")

    # The axis is numeric: it shows consecutive years as they are, and other labels by number.
    periods, names = schedule.periods, text.get_display_names(instance)
    is_numeric = type(periods[0]) is int and periods == tuple(
        range(periods[0], periods[0] + len(periods))
    )
    origin = periods[0] if is_numeric else 1
    data = Table(
        ["Project", "Start", "Duration"],
        [
            [
                text.shorten_name(names[row.project], MAX_GANTT_LABEL_LENGTH),
                origin + row.start_index,
                max(1, min(row.duration, len(periods) + 1 - row.start_index)),
            ]
            for row in rows
        ],
    )
    for row_index, cells in enumerate([data.header, *data.rows], first_row):
        for column, cell in enumerate(cells, GANTT_DATA_COLUMN):
            if isinstance(cell, str):
                writer.write_cell(sheet, row_index, column, cell)
            else:
                sheet.write_number(row_index, column, cell)

    def get_range(offset: int) -> list[Any]:
        column = GANTT_DATA_COLUMN + offset
        return [sheet.name, first_row + 1, column, first_row + len(rows), column]

    chart = writer.create_chart("bar", "stacked")
    chart.add_series({"categories": get_range(0), "values": get_range(1), "fill": {"none": True}})
    bars = {"values": get_range(2), "fill": {"color": PRIMARY_COLOR}, "gap": 40}
    chart.add_series(bars | {"categories": get_range(0)})
    chart.set_y_axis({"reverse": True, "interval_unit": 1})
    title = "Start of year" if is_numeric else f"Period (1 is {periods[0]})"
    bounds = {"min": origin, "max": origin + len(periods) + 1, "major_unit": 1, "num_format": "0"}
    chart.set_x_axis(build_axis_options(title) | bounds)
    chart_row_count = len(rows) + 5
    chart.set_size({"width": CHART_WIDTH, "height": ROW_HEIGHT_PIXELS * chart_row_count})
    sheet.insert_chart(first_row + 1, 0, chart)
    sheet.print_area(0, 0, first_row + chart_row_count + 1, GANTT_DATA_COLUMN - 2)
