"""Comparisons with epsilon-constraint as tables of one line to a row."""

from collections.abc import Iterator
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moportfolio.benchmarks.harness.study import Row
from moportfolio.benchmarks.harness.table import print_rows
from moportfolio.benchmarks.studies.portfolio.evaluation.epsilon import AT_LEAST, ESTIMATED
from moportfolio.core.errors import escape_control_characters

MARKS = {ESTIMATED: "~", AT_LEAST: ">"}
LEGEND = {
    ESTIMATED: "an estimate from evenly spaced MILPs",
    AT_LEAST: "a lower bound, or an estimate in which some MILPs timed out",
}
MATCH_LABELS = {True: "yes", False: "NO", None: ""}

Cells = dict[str, str]


def print_comparison(rows: list[Row], console: Console) -> None:
    """Print instance rows and group rows in their own tables, and others in the generic one."""
    for subject, group in groupby(rows, lambda row: list(row)[1]):
        if subject == "instance":
            _print_instances(rows[0]["study"], list(group), console)
        elif subject == "group":
            _print_groups(list(group), console)
        else:
            print_rows(list(group), console)


def _print_instances(title: str, rows: list[Row], console: Console) -> None:
    _print_table(f"{title} (times in seconds)", list(map(_format_instance, rows)), console)
    for note in dict.fromkeys(note for row in rows for note in _list_notes(row)):
        console.print(Text(escape_control_characters(note)))
    console.print()


def _print_groups(rows: list[Row], console: Console) -> None:
    lines = [
        {
            "group": row["group"],
            "rows": f"{row['compared']}/{row['instances']}",
            "mean": _format_number(row["geometric_mean"], row["speedup_basis"]),
            "minimum": _format_number(row["minimum"], row["speedup_basis"]),
        }
        for row in rows
    ]
    _print_table("speed-up over the faster baseline (geometric mean)", lines, console)
    console.print()


def _format_instance(row: Row) -> Cells:
    if "error" in row:
        return {"instance": row["instance"], "status": "error"}
    return {
        "instance": row["instance"],
        "status": row["status"],
        "points": f"{row['points']:,}",
        "match": MATCH_LABELS[row["matches_reference"]],
        "ours": _format_number(row["seconds"]),
        **{
            name: _format_number(baseline.get("seconds"), baseline.get("basis"))
            for name, baseline in row["baselines"].items()
        },
        "speed-up": _format_number(row["speedup"], row["speedup_basis"])
        if row["baselines"]
        else "",
    }


def _list_notes(row: Row) -> Iterator[str]:
    if "error" in row:
        yield f"error: {row['error']}"
        return
    if row["relative_gap"]:
        yield f"{row['instance']}: stopped with a relative gap of {100 * row['relative_gap']:.2g}%."
    if row["matches_reference"] is False:
        found, count = row["reference_points_found"], row["reference_points"]
        yield f"{row['instance']}: {found:,} of the reference's {count:,} points were found."
    for name, baseline in row["baselines"].items():
        if "skipped" in baseline:
            yield f"{name} skipped: {baseline['skipped']}"
        elif (basis := baseline["basis"]) in MARKS:
            yield f"{MARKS[basis]} marks {LEGEND[basis]}."
            if (ratio := baseline.get("best_ratio")) is not None:
                yield f"{row['instance']}: {name} stopped at {ratio:.2%} of our total."
            if baseline.get("same_optima") is False:
                yield f"{row['instance']}: {name} found a different optimum in a sampled MILP."
        elif not baseline["same_front"]:
            yield f"{row['instance']}: {name} found a different front."
        elif not baseline["proven"]:
            yield f"{row['instance']}: the amounts are too large for {name} to prove its front."


def _format_number(value: float | None, basis: str | None = None) -> str:
    """Two or three digits: timings do not repeat more closely."""
    if value is None:
        return "-"
    digits = f"{float(f'{value:.3g}'):,.0f}" if value >= 10 else f"{value:#.2g}".rstrip(".")
    return MARKS.get(basis or "", "") + digits


def _print_table(title: str, lines: list[Cells], console: Console) -> None:
    """Columns with nothing in them are left out, and only the first is ever shortened."""
    headings = [key for key in max(lines, key=len) if any(line.get(key) for line in lines)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table.add_column(headings[0])
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for line in lines:
        cells = (escape_control_characters(line.get(heading, "")) for heading in headings)
        table.add_row(*(Text(cell, no_wrap=True, overflow="ellipsis") for cell in cells))
    console.print(Text(title, style="italic"))
    console.print(table)
