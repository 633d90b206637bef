"""Figures of the topology study. They are built without pyplot, and so need no display."""

from statistics import fmean, median

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from moportfolio.benchmarks.harness.study import Row
from moportfolio.benchmarks.studies.portfolio.evaluation import labels

# Okabe and Ito's colours, with a marker each for readers who cannot tell them apart.
STYLES = {
    "agent": ("#56B4E9", "o"),
    "published": ("#CC79A7", "v"),
    "search": ("#0072B2", "s"),
    "exact": ("#009E73", "*"),
    "nsga2": ("#D55E00", "D"),
    "greedy": ("#E69F00", "^"),
    "random": ("#777777", "X"),
}


def draw_headline(rows: list[Row]) -> Figure:
    """Share against time at the largest size, over the instances of every topology."""
    projects = max(row["projects"] for row in rows)
    figure = Figure(figsize=(9.5, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, synergy in zip(panels, (False, True), strict=True):
        panel_rows = [
            row for row in rows if (row["projects"], row["synergy"]) == (projects, synergy)
        ]
        for method, (colour, marker) in STYLES.items():
            runs = [run for row in panel_rows if row["method"] == method for run in row["runs"]]
            if runs:
                axes.plot(
                    1000 * median(run["seconds"] for run in runs),
                    100 * fmean(run["hypervolume"] for run in runs),
                    marker,
                    color=colour,
                    markersize=15 if marker == "*" else 9,
                    markeredgecolor="white",
                    markeredgewidth=0.6,
                    label=labels.METHODS[method],
                )
        axes.axhline(100, color="0.6", linewidth=0.8, linestyle="--", zorder=0)
        axes.set(xscale="log", xlabel="median time on one core (ms)")
        axes.set_title(labels.format_synergies({"synergy": synergy}))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axes.margins(0.08)
        _style_axes(axes)
    panels[0].set_ylabel(f"hypervolume, % of the {labels.format_reference(rows)}")
    graphs = ", ".join(dict.fromkeys(labels.GRAPHS[row["topology"]] for row in rows))
    figure.suptitle(f"{projects} projects ({graphs})")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def draw_shares(rows: list[Row]) -> Figure:
    """Each method's share in each case, with its confidence interval."""
    topologies = list(dict.fromkeys(row["topology"] for row in rows))
    lines = sorted({(row["projects"], row["synergy"]) for row in rows})
    size = (2 + 3 * len(topologies), 0.6 + 1.9 * len(lines))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(lines), len(topologies), sharex=True, sharey=True, squeeze=False)
    for row in rows:
        line = lines.index((row["projects"], row["synergy"]))
        axes = panels[line, topologies.index(row["topology"])]
        colour, marker = STYLES[row["method"]]
        method_index = list(labels.METHODS).index(row["method"])
        axes.plot(100 * row["hypervolume"], method_index, marker, color=colour)
        if row["hypervolume_low"] is not None:
            axes.hlines(
                method_index, 100 * row["hypervolume_low"], 100 * row["hypervolume_high"], colour
            )
        graph = labels.GRAPHS[row["topology"]]
        axes.set_title(f"{graph}, {row['projects']}, {labels.format_synergies(row)}", fontsize=9)
        _style_axes(axes)
    panels[0, 0].set_yticks(range(len(labels.METHODS)), labels.METHODS.values())
    panels[0, 0].set_ylim(len(labels.METHODS) - 0.5, -0.5)
    figure.supxlabel(
        f"hypervolume, % of the {labels.format_reference(rows)} (mean and 95% interval)",
        fontsize=10,
    )
    return figure


def _style_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(visible=True, color="0.92")
    axes.set_axisbelow(True)
