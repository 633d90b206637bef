"""The routing study's figures: training curves and degree histograms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.study import Row
from moportfolio.benchmarks.trained import POLICY_DIRECTORY

COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")
CURVE_POINTS = 30


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    degree_rows = [row for row in rows if "degrees" in row]
    return {"training": draw_training_curves(), "degrees": draw_degrees(degree_rows)}


def draw_training_curves() -> Figure:
    """The shipped curves, a line for each training seed."""
    figure = Figure(figsize=(11, 3), layout="constrained")
    *others, last = figure.subplots(1, 4)
    for axes, node_count in zip(others, (10, 20, 30), strict=True):
        # The return is minus the walk's length over the number of nodes.
        _draw_curves(axes, f"routing-published-{node_count}", -node_count)
        axes.set(title=f"published actor, N = {node_count}", ylabel="length of an episode's walk")
    _draw_curves(last, "routing", -1)
    last.set(title="ours, 10 to 40 stops", ylabel="typical steps for each stop")
    figure.supxlabel("training steps (millions)", fontsize=10)
    return figure


def _draw_curves(axes: Axes, name: str, factor: int) -> None:
    axes.set_prop_cycle(color=COLORS)
    for file in sorted(POLICY_DIRECTORY.glob(f"{name}-[0-9]*.curve.csv")):
        curve = np.genfromtxt(file, delimiter=",", names=True, ndmin=1)
        parts = np.array_split(curve, min(CURVE_POINTS, len(curve)))
        axes.plot(
            [part["steps"].mean() / 1e6 for part in parts],
            [part["score"].mean() * factor for part in parts],
            label=f"seed {file.name.removeprefix(f'{name}-').partition('.')[0]}",
        )
    if axes.lines:
        axes.legend(frameon=False, fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def draw_degrees(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(11, 2.4), layout="constrained")
    panels = figure.subplots(1, len(rows), sharey=True, squeeze=False)[0]
    for axes, row in zip(panels, rows, strict=True):
        shares = [100 * degree["share"] for degree in row["degrees"]]
        axes.bar(range(1, len(shares)), shares[1:], color=COLORS[0])
        axes.set(title=f"N = {row['nodes']}", xlabel="degree")
        axes.locator_params("x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("% of nodes")
    return figure
