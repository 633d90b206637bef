"""The topology study as one table for each case."""

from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table

from moportfolio.benchmarks.harness.study import Row
from moportfolio.benchmarks.studies.portfolio.evaluation import labels

HEADINGS = (
    "hyper-\nvolume %",
    "95%\ninterval",
    "× NSGA-II",
    "p",
    "IGD+",
    "true\npoints %",
    "median\nms",
    "p95\nms",
)
LEGEND = (
    "Means over the instances. p: Wilcoxon's paired test of hypervolume against NSGA-II.\n"
    "±: the standard deviation across training seeds."
)


def print_cases(rows: list[Row], console: Console) -> None:
    for title, group in groupby(rows, _format_title):
        members = list(group)
        count = max(row["instances"] for row in members)
        console.print(
            f"{title}; instances: {count}; shares of the {labels.format_reference(members)}"
        )
        table = Table("method", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for heading in HEADINGS:
            table.add_column(heading, justify="right", overflow="fold")
        for row in members:
            count_suffix = "" if row["instances"] == count else f" ({row['instances']} of {count})"
            table.add_row(labels.METHODS[row["method"]] + count_suffix, *_format_cells(row))
        console.print(table, "")
    console.print(LEGEND)


def _format_title(row: Row) -> str:
    graph = labels.GRAPHS[row["topology"]]
    return f"{graph}, {row['projects']} projects, {labels.format_synergies(row)}"


def _format_cells(row: Row) -> list[str]:
    deviation, low = row["hypervolume_sd_across_seeds"], row["hypervolume_low"]
    ratio, p = row["ratio_to_nsga2"], row["p_against_nsga2"]
    return [
        f"{100 * row['hypervolume']:.2f}"
        + ("" if deviation is None else f"±{100 * deviation:.2f}"),
        "-" if low is None else f"{100 * low:.2f}–{100 * row['hypervolume_high']:.2f}",
        "-" if ratio is None else f"{ratio:.4f}",
        "-" if p is None else f"{p:.2g}",
        f"{row['igd_plus']:.4f}",
        f"{100 * row['true_points']:.1f}",
        f"{1000 * row['seconds']:,.1f}",
        f"{1000 * row['seconds_p95']:,.1f}",
    ]
