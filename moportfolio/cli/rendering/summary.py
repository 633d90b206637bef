"""A screen or two about a solve: the input, the status, the front and the decision."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from moportfolio.analysis.portfolios import get_counted_noun, normalize_objectives
from moportfolio.analysis.risk import list_profiled_columns
from moportfolio.analysis.schedule import build_schedule
from moportfolio.cli.rendering import plot
from moportfolio.cli.rendering.decision_text import print_core, print_current_plan, print_shortlist
from moportfolio.cli.rendering.input_text import print_input
from moportfolio.cli.rendering.terminal import Screen
from moportfolio.core.errors import escape_control_characters
from moportfolio.core.status import Status
from moportfolio.core.text import format_duration
from moportfolio.portfolio.results.distributions import PERCENTILES
from moportfolio.report import board, risk_text, text
from moportfolio.report.details import list_baseline_details, list_details
from moportfolio.report.highlights import list_ratio_cells
from moportfolio.report.schedule_tables import build_budget_table
from moportfolio.report.tables import Cell, Table, round_cell
from moportfolio.report.units import format_heading
lazy from moportfolio.analysis.decision import Decision
lazy from moportfolio.portfolio.results.front import Front

MAX_TOTAL_COUNT, MAX_DETAIL_COUNT, MAX_DETAIL_ROW_COUNT = 12, 4, 12
STATUS_STYLES = {
    Status.COMPLETE: "bold green",
    Status.APPROXIMATE: "bold green",
    Status.PARTIAL: "bold yellow",
    Status.INFEASIBLE: "bold red",
    Status.UNKNOWN: "bold red",
}


def print_summary(decision: Decision, saved_paths: Sequence[Path] = ()) -> None:
    """Print the summary of `decision`, and confirm the files in `saved_paths`."""
    screen, front = Screen(), decision.front
    print_input(front.instance, screen)
    screen.print()
    _print_status(front, screen)
    if decision.shortlist:
        if len(front) > 1:
            _print_plot(decision, screen)
        screen.print()
        screen.print_table(_build_shortlist_table(decision))
        screen.print()
        print_shortlist(decision, screen)
        _print_risk(decision, screen)
        _print_spend(decision, screen)
        _print_details(decision, screen)
        _print_groups(decision, screen)
        print_core(decision, screen)
    print_current_plan(decision, screen)
    screen.print()
    stages = (
        f"{stage.name} {format_duration(stage.seconds)} ({stage.points:,})"
        for stage in front.stages
    )
    times = text.adapt_terms(front.instance, f"Time (portfolios): {', '.join(stages)}")
    screen.print_paragraph(times, style="dim")
    for path in saved_paths:
        screen.print_saved_path(path)
    if len(front) > 1 and not saved_paths:
        screen.print_paragraph(
            f"See all {len(front):,} with --out report.html (or .xlsx, .csv, .json)."
        )


def _print_status(front: Front, screen: Screen) -> None:
    status = text.format_status(front)
    guarantee = f": {status[0].lower()}{status[1:]}"
    screen.print(Text.assemble((front.status.value, STATUS_STYLES[front.status]), guarantee))
    for caveat in text.list_caveats(front):
        screen.print_paragraph(caveat)
    for heading, items in text.list_obstacles(front):
        screen.print_paragraph(f"{heading}:")
        for item in items:
            screen.print_item(item)


def _print_plot(decision: Decision, screen: Screen) -> None:
    axes = [_build_axis(decision.front, name) for name in decision.front.instance.objectives]
    letters = {entry.row: entry.letter for entry in decision.shortlist}
    glyphs = plot.ASCII_GLYPHS if screen.options.ascii_only else plot.UNICODE_GLYPHS
    if len(axes) == 2:
        lines = plot.draw_scatter_plot(axes[0], axes[1], letters, glyphs, screen.width)
    else:
        lines = plot.draw_strip_plot(axes, letters, glyphs, screen.width)
    screen.print()
    screen.print(Text("\n").join(lines), soft_wrap=True)


def _build_axis(front: Front, name: str) -> plot.Axis:
    instance, units = front.instance, front.units[name]
    min_label, max_label = (
        text.format_total(instance, name, instance.columns[name].to_decimal(int(total)))
        for total in (units.min(), units.max())
    )
    title = escape_control_characters(text.format_axis_title(instance, name))
    return plot.Axis(title, min_label, max_label, normalize_objectives(units[:, None])[:, 0])


def _build_shortlist_table(decision: Decision) -> Table:
    """Return a column for each entry, and a row for each total and percentile."""
    instance, entries = decision.front.instance, decision.shortlist
    profiled_names, rows = list_profiled_columns(instance), list[list[Cell]]()
    for name, column in list(instance.columns.items())[:MAX_TOTAL_COUNT]:
        if get_counted_noun(instance, name) == "project":
            continue
        label = format_heading(instance, name) + " (mean)" * (
            column.is_uncertain and column.is_linear
        )
        rows.append(
            [label, *(round_cell(entry.portfolio.totals[name], column) for entry in entries)]
        )
        for key in PERCENTILES if name in profiled_names else ():
            values = decision.distributions.statistics[name][key]
            rows.append([f"  {key.upper()}", *(round_cell(value, column) for value in values)])
    bits = decision.front.bits[[entry.row for entry in entries]]
    rows += [[name, *cells] for name, cells in list_ratio_cells(decision, bits)]
    rows.append(
        [f"{text.get_item_noun(instance)}s", *(len(entry.portfolio.projects) for entry in entries)]
    )
    return Table(["shortlist", *(entry.letter for entry in entries)], rows)


def _print_risk(decision: Decision, screen: Screen) -> None:
    if sentences := risk_text.list_risk_sentences(decision, names_options=True):
        screen.print()
        for sentence in sentences:
            screen.print_paragraph(sentence)


def _print_details(decision: Decision, screen: Screen) -> None:
    """Print the first shortlisted portfolio's funding, cells and baselines, if they are short."""
    instance, entry = decision.front.instance, decision.shortlist[0]
    bits = entry.portfolio.bits
    details = list_details(instance, bits) + list_baseline_details(instance, bits)
    for heading, note, table in details[:MAX_DETAIL_COUNT]:
        screen.print()
        screen.print_paragraph(f"{heading}, in {entry.letter}. {note or ''}")
        if len(table.rows) <= MAX_DETAIL_ROW_COUNT:
            screen.print_table(table)
        else:
            screen.print_paragraph(f"A report lists all {len(table.rows):,}.")


def _print_groups(decision: Decision, screen: Screen) -> None:
    for grouping in decision.groupings:
        if chosen := board.get_chosen(decision):
            screen.print()
            screen.print_paragraph(f"{chosen.mark} by {grouping.name}:")
            screen.print_table(board.build_group_table(decision.front.instance, grouping, [chosen]))


def _print_spend(decision: Decision, screen: Screen) -> None:
    """Print the first shortlisted portfolio against the first per-period budget."""
    instance, entry = decision.front.instance, decision.shortlist[0]
    if (schedule := build_schedule(instance, entry.portfolio.bits)) and schedule.budgets:
        header, rows = build_budget_table(instance, schedule, schedule.budgets[0])
        screen.print()
        screen.print_paragraph(f"{entry.letter} against {header[0]}:")
        screen.print_table(Table(["", *header[1:]], rows))
