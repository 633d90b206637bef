"""A priority list, on the terminal."""

from collections.abc import Sequence
from pathlib import Path

from moportfolio.cli.rendering.input_text import print_skipped_count
from moportfolio.cli.rendering.terminal import Screen
from moportfolio.report import priority_view
from moportfolio.report.tables import Cell, Table
lazy from moportfolio.analysis.priority_list import PriorityList

MAX_FULL_ROW_COUNT = 60  # a longer list shows only its top and the rows around each line
CONTEXT_ROW_COUNT = 4
ID_COLUMN = 1


def print_priority_list(ranking: PriorityList, saved_paths: Sequence[Path] = ()) -> None:
    """Print the list with its funding lines, then each level's price."""
    screen = Screen()
    header, rows = priority_view.build_order_table(ranking)
    # The lines already say what each level funds, unless projects were passed over.
    kept = [x for x in range(len(header) - (ranking.by is None)) if x != ID_COLUMN]
    lines = priority_view.list_funding_lines(ranking)
    anchors = [CONTEXT_ROW_COUNT, *(position for position, _ in lines)]
    shown: list[Sequence[Cell]] = []
    is_cut = False

    def add_caption(caption: str) -> None:
        shown.append([None, caption, *[None] * (len(kept) - 2)])

    for index in range(len(rows) + 1) if lines else ():
        for position, caption in lines:
            if position == index:
                add_caption(f"-- {caption.removesuffix(' of the budget').lower()}")
        is_near = any(-CONTEXT_ROW_COUNT <= index - x < CONTEXT_ROW_COUNT for x in anchors)
        if index < len(rows) and (is_near or len(rows) <= MAX_FULL_ROW_COUNT):
            shown.append([rows[index][column] for column in kept])
        elif index < len(rows) and shown[-1][1] != "...":
            add_caption("...")
            is_cut = True
    if shown:
        screen.print_table(Table([header[column] for column in kept], shown))
        screen.print()
        screen.print_table(priority_view.build_level_table(ranking))
        screen.print()
    for sentence in priority_view.list_priority_sentences(ranking):
        screen.print_paragraph(sentence)
    print_skipped_count(ranking.instance, screen)
    for path in saved_paths:
        screen.print_saved_path(path)
    if is_cut and not saved_paths:
        screen.print_paragraph(f"See all {len(rows):,} with --out list.csv (or .html, .xlsx).")
