"""The workbook's first sheet: the board's page."""

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.schedule import build_schedule
from moportfolio.report import board, risk_text, text
from moportfolio.report.details import build_source_table
from moportfolio.report.schedule_tables import build_budget_table
from moportfolio.report.sheets import SheetFlow, WorkbookWriter
from moportfolio.report.tables import Table

MAX_PROJECT_COUNT, MAX_ROW_COUNT = 15, 12  # of each list, and of each other table
NAME_WIDTH, NUMBER_WIDTH, NUMBER_COLUMN_COUNT = 52, 16, 4  # widths are in characters


def add_board_sheet(writer: WorkbookWriter, decision: Decision) -> None:
    """Add the sheet, which prints on one page, if there is a plan to choose."""
    if (chosen := board.get_chosen(decision)) is None:
        return
    front, instance = decision.front, decision.front.instance
    sheet = writer.add_worksheet("Board")
    sheet.set_portrait()
    sheet.fit_to_pages(1, 1)
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, NAME_WIDTH)
    sheet.set_column(1, 12, NUMBER_WIDTH)
    width = NAME_WIDTH + NUMBER_WIDTH * NUMBER_COLUMN_COUNT
    flow = SheetFlow(writer, sheet, NUMBER_COLUMN_COUNT + 1, width)
    flow.write_heading(text.format_title(instance), "title")
    flow.write_paragraphs([text.format_aim(instance)])
    number = "" if chosen.row is None else f" (no. {chosen.row + 1:,})"
    flow.write_heading(f"The plan: {chosen.mark}{number}. {chosen.label}")
    needs_today_note = chosen.row is not None and chosen.mark not in board.list_beating_marks(
        decision
    )
    sentences = [
        board.format_main_trade_off(decision, chosen),
        board.format_today_note(decision) if needs_today_note else None,
        board.format_thresholds(decision),
        risk_text.format_chances(instance, chosen.bits),
        *chosen.notes,
    ]
    flow.write_paragraphs(filter(None, sentences))
    summaries = [
        board.build_comparison_table(decision, chosen),
        board.build_spend_table(instance, chosen.bits),
    ]
    if instance.funds:
        summaries.append(build_source_table(instance, chosen.bits))
    if schedule := build_schedule(instance, chosen.bits):
        for budget in schedule.budgets[:1]:
            summaries.append(build_budget_table(instance, schedule, budget).transpose_cells())
    summaries += [board.build_group_table(instance, x, [chosen]) for x in decision.groupings]
    for header, rows in summaries:
        flow.write_table(Table(header, rows[:MAX_ROW_COUNT]))
        if len(rows) > MAX_ROW_COUNT:
            flow.write_paragraphs([f"The other sheets have {len(rows) - MAX_ROW_COUNT:,} more."])
    for table in board.build_membership_tables(decision, chosen, MAX_PROJECT_COUNT):
        flow.write_table(table)
    flow.write_heading("What is proven")
    proof = board.format_proof(decision, chosen)
    flow.write_paragraphs([proof, text.format_status(front), *text.list_caveats(front)])
    flow.write_heading("Approved by, and date:")
