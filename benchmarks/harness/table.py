"""Print the record of a benchmark run as tables."""

from collections.abc import Mapping
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moportfolio.benchmarks.harness.record import Record
from moportfolio.benchmarks.harness.study import Row, Study, is_nested
from moportfolio.core.errors import escape_control_characters

COLUMN_GAP = 3
MAX_TRANSPOSED_ROWS = 3  # unless the measures do not fit across


def print_record(record: Record, studies: Mapping[str, Study], console: Console) -> None:
    """Print the tables of each study, then the conditions of the run."""
    for name, study in studies.items():
        if rows := [row for row in record["rows"] if row["study"] == name]:
            (study.print_table or print_rows)(rows, console)
    for part in ("settings", "versions", "hardware"):
        text = ", ".join(
            f"{key} {format_cell(value)}"
            for key, value in record[part].items()
            if value is not None
        )
        console.print(Text(f"{part}: {text}"))
    if resumed := record.get("resumed_jobs"):
        console.print(f"Jobs taken from an interrupted run: {resumed}")
    if failed := record.get("failed_jobs"):
        console.print(f"Jobs that failed, and are left out: {len(failed)}")


def print_rows(rows: list[Row], console: Console) -> None:
    """Print one table for each sequence of rows with the same keys. The first key is "study"."""
    for _, group in groupby(rows, list):
        _print_uniform_rows(rows[0]["study"], list(group), console)


def _print_uniform_rows(study: str, rows: list[Row], console: Console) -> None:
    """A line for each row where that fits, and otherwise a line for each measure."""
    keys = [key for key in list(rows[0])[1:] if not any(is_nested(row[key]) for row in rows)]
    measures = [[key.replace("_", " "), *(format_cell(row[key]) for row in rows)] for key in keys]
    varying = [measure for measure in measures if len(set(measure[1:])) > 1]
    # Headings wrap at their spaces.
    total_width = sum(_compute_width([*name.split(), *cells]) for name, *cells in varying)
    if varying and len(rows) > MAX_TRANSPOSED_ROWS and total_width < console.width:
        _print_columns(
            study, [[name.replace(" ", "\n"), *cells] for name, *cells in varying], console
        )
        if constants := [
            f"{measure[0]} {measure[1]}" for measure in measures if measure not in varying
        ]:
            console.print(Text(f"In every row: {', '.join(constants)}\n"))
        return
    names, *columns = map(list, zip(*measures, strict=True))
    page = [names]
    for column in columns:
        if len(page) > 1 and sum(map(_compute_width, [*page, column])) >= console.width:
            _print_columns(study, page, console)
            page = [names]
        page.append(column)
    _print_columns(study, page, console)


def _compute_width(column: list[str]) -> int:
    return max(map(len, column)) + COLUMN_GAP


def _print_columns(title: str, columns: list[list[str]], console: Console) -> None:
    headings, *lines = zip(*columns, strict=True)
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if index else "left", overflow="fold")
    for line in lines:
        table.add_row(*map(Text, line))
    console.print(table)


def format_cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.5g}"
        case [first, *_, last]:
            return f"{format_cell(first)} to {format_cell(last)}"
        case [only]:
            return format_cell(only)
        case _:
            return escape_control_characters(str(value))
