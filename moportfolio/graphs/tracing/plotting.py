"""Plots two runs: snapshots, the first steps, and curves."""

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from moportfolio.core.errors import escape_control_characters
from moportfolio.core.text import format_count
from moportfolio.graphs.graph import Cities, Graph
from moportfolio.graphs.tracing.records import GREEDY_RULES, Run, compute_step_indices

_COLORS = {"policy": "#0072B2", "greedy": "#D55E00"}
_SNAPSHOT_COUNT, _MAX_LISTED_STEPS, _MAX_LABELLED_NODES = 4, 20, 60
_MAX_NODES, _MAX_EDGES, _MAX_CITIES = 300, 3000, 2000  # larger snapshots are illegible
_OBJECTIVE_NAMES = {"cover": "cover size", "cut": "cut weight", "tour": "tour length"}


def plot_runs(
    problem: str, instance: Graph | Cities, edges: np.ndarray, policy: Run, greedy: Run
) -> Figure:
    runs, points = {"policy": policy, "greedy": greedy}, _compute_layout(instance)
    step_count = max(len(policy.steps), len(greedy.steps))
    heights = [3, 3, 0.8, 2] if points is not None and step_count else [0.8, 3]
    figure = Figure(figsize=(12, sum(heights) + 0.9), layout="constrained")
    subfigures = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)
    *snapshot_rows, table, curves = subfigures.flat
    stops = np.unique(np.ceil(np.linspace(0, step_count, _SNAPSHOT_COUNT + 1)[1:]).astype(int))
    for row, (name, run) in zip(snapshot_rows, runs.items(), strict=False):
        assert points is not None
        row.supylabel(name, color=_COLORS[name], weight="bold")
        panels = row.subplots(1, len(stops), squeeze=False)[0]
        for axes, start, stop in zip(panels, [0, *stops], stops, strict=False):
            steps = range(start, min(stop, len(run.steps)))
            _plot_snapshot(axes, problem, edges, run, points, steps, _COLORS[name])
    _plot_step_table(table.subplots(), runs, min(step_count, _MAX_LISTED_STEPS))
    objective = _OBJECTIVE_NAMES[problem]
    series = ("edges_left", "uncovered edges") if problem == "cover" else ("value", objective)
    panels = zip(curves.subplots(1, 2), (series, ("components", "components left")), strict=True)
    for axes, (key, title) in panels:
        for name, run in runs.items():
            values = [getattr(step, key) for step in run.steps]
            axes.plot(range(1, len(values) + 1), values, color=_COLORS[name], label=name)
        axes.set(xlabel="step", ylabel=title)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(frameon=False)
    totals = [_format_value(run.steps[-1].value if run.steps else 0) for run in runs.values()]
    legend = "\nColour: added since the last snapshot. Grey: added before. White: not added."
    figure.suptitle(
        f"{objective.capitalize()} of one run: policy {totals[0]}, greedy {totals[1]} "
        f"({GREEDY_RULES[problem]}){legend if snapshot_rows else ''}"
    )
    return figure


def _format_value(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def _format_label(label: str) -> str:
    """Truncate the label and escape dollar signs, which would start mathtext."""
    truncated = label if len(label) <= 7 else label[:6] + "…"
    return escape_control_characters(truncated).replace("$", r"\$")


def _compute_layout(instance: Graph | Cities) -> np.ndarray | None:
    node_count = len(instance.labels)
    if isinstance(instance, Cities):
        points = instance.points
        return None if points is None or node_count > _MAX_CITIES else points[:, :2]
    if node_count > _MAX_NODES or len(instance.edges) > _MAX_EDGES:
        return None
    graph = nx.empty_graph(node_count)
    graph.add_edges_from(instance.edges.tolist())
    is_connected = nx.is_connected(graph)
    layout = nx.kamada_kawai_layout(graph) if is_connected else nx.spring_layout(graph, seed=0)
    return np.array([layout[node] for node in graph])


def _plot_snapshot(
    axes: Axes, problem: str, edges: np.ndarray, run: Run, xy: np.ndarray, steps: range, color: str
) -> None:
    """Plot the state after `steps`. Dark edges are those uncovered, those cut, or the tour's."""
    step_indices = compute_step_indices(run.order, len(xy))
    is_added = step_indices < steps.stop
    if problem == "tour":
        tour = run.solution[is_added[run.solution]]
        dark_edges = np.column_stack([tour, np.roll(tour, 1)])
    else:
        axes.add_collection(LineCollection(list(xy[edges]), colors="0.9", linewidths=0.6))
        dark_edges = edges[is_added[edges].sum(axis=1) == (problem == "cut")]
    axes.add_collection(LineCollection(list(xy[dark_edges]), colors="0.2", linewidths=0.9))
    has_labels, is_new = len(xy) <= _MAX_LABELLED_NODES, is_added & (step_indices >= steps.start)
    size = 110 if has_labels else 3000 / len(xy)
    for mask, fill in ((~is_added, "white"), (is_added, "0.75"), (is_new, color)):
        x, y = xy[mask].T
        axes.scatter(x, y, s=size, c=fill, edgecolors="0.4", linewidths=0.4, zorder=3)
    for node in np.flatnonzero(is_new & has_labels):
        label = _format_label(run.steps[step_indices[node]].node)
        offset, text_color = (0, "white") if len(label) <= 2 else (9, color)
        text = axes.annotate(label, xy[node], (0, offset), textcoords="offset points", size=6.5)
        text.set(color=text_color, weight="bold", ha="center", va="center_baseline")
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    if steps.stop:
        _, value, edge_count, component_count = run.steps[steps.stop - 1]
        state = (
            f"{format_count(edge_count, 'edge')} in {format_count(component_count, 'component')}"
        )
        state = state if problem == "cover" else _format_value(value)
        axes.set_title(f"step {steps.stop}: {state}", size=10)


def _plot_step_table(axes: Axes, runs: dict[str, Run], step_count: int) -> None:
    rows = {"step": [str(index + 1) for index in range(step_count)]}
    rows |= {name: [step.node for step in run.steps[:step_count]] for name, run in runs.items()}
    for y, (name, cells) in enumerate(rows.items()):
        for x, cell in enumerate([name, *cells]):
            color = _COLORS.get(name, "0.4")
            axes.text(x, y, _format_label(cell), color=color, size=9, ha="center", va="center")
    axes.set(xlim=(-0.5, step_count + 0.5), ylim=(2.7, -0.7))
    axes.set_axis_off()
