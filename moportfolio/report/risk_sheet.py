"""The workbook's Outcomes sheet: each shortlisted portfolio under uncertainty."""

from itertools import pairwise
from typing import Any

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.risk import RiskProfile
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import highlights, risk_text, tables, text
from moportfolio.report.sheets import PRIMARY_COLOR, WorkbookWriter, build_axis_options
from moportfolio.report.tables import Table

CHART_COLUMN = 3
CHART_SIZE = {"width": 620, "height": 340}


def add_risk_sheet(writer: WorkbookWriter, decision: Decision) -> None:
    """Add the sheet if a column in use is uncertain."""
    instance, profiles = decision.front.instance, decision.risk_profiles
    if not any(profiles):
        return
    sheet = writer.add_worksheet("Outcomes")
    sheet.set_column(0, 0, 42)
    sheet.set_column(1, 8, 16)
    row = writer.write_table(sheet, 0, highlights.build_outcome_table(decision)) + 1
    if (overruns := highlights.build_overrun_table(decision)).rows:
        row = writer.write_table(sheet, row, overruns) + 1
    for entry, portfolio_profiles in zip(decision.shortlist, profiles, strict=True):
        for profile in portfolio_profiles:
            name = risk_text.format_outcome_name(instance, profile.column)
            writer.write_cell(sheet, row, 0, f"{entry.letter}: {name}", "heading")
            row = _write_profile(writer, sheet, row + 1, instance, profile) + 1


def _write_profile(
    writer: WorkbookWriter, sheet: Any, first_row: int, instance: Instance, profile: RiskProfile
) -> int:
    """Write the downside contributors and the histogram; return the index of the next row."""
    column, names = instance.get_column(profile.column), text.get_display_names(instance)
    contributors = Table(
        ["Contributes most to the downside", "Amount"],
        [
            [names[project], tables.round_cell(amount, column)]
            for project, amount in profile.contributors
        ],
    )
    bins = Table(
        ["Outcome, around", "Chance"],
        [
            [tables.round_cell((low + high) / 2, column), share]
            for (low, high), share in zip(
                pairwise(profile.bin_edges), profile.bin_shares, strict=True
            )
        ],
    )
    bin_row = writer.write_table(sheet, first_row, contributors) + 2
    end_row = writer.write_table(sheet, bin_row - 1, bins)
    chart = writer.create_chart("column")
    chart.add_series(
        {
            "categories": [sheet.name, bin_row, 0, end_row - 1, 0],
            "values": [sheet.name, bin_row, 1, end_row - 1, 1],
            "fill": {"color": PRIMARY_COLOR},
            "gap": 8,
        }
    )
    chart.set_x_axis(build_axis_options("Outcome") | {"major_gridlines": {"visible": False}})
    chart.set_y_axis(build_axis_options("Chance") | {"num_format": "0%"})
    chart.set_size(CHART_SIZE)
    sheet.insert_chart(first_row, CHART_COLUMN, chart)
    return max(end_row, first_row + CHART_SIZE["height"] // 20)
