"""Plots of a hub analysis. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
lazy from matplotlib import pyplot

from moportfolio.analysis.correlation import Correlation
from moportfolio.analysis.hub_effect import Hubs
from moportfolio.core.errors import InputError, escape_control_characters

LABELLED_HUB_COUNT = 3
_MAX_LABEL_LENGTH = 24


def plot_hubs(result: Hubs, ax: Axes | None = None) -> Axes:
    """Plot selection probability against degree, with the best-linked projects named."""
    ax = _get_axes(ax)
    points = np.column_stack([result.degree, result.selection_probability])
    if len(result.front):
        collection = ax.scatter(
            points[:, 0], points[:, 1], c=result.front_share, vmin=0, vmax=1, alpha=0.8
        )
        ax.figure.colorbar(collection, ax=ax, label=f"share of the front ({result.front.status})")
    else:
        ax.scatter(*points.T, color="grey")
    correlation = Correlation(result.correlation, result.reasons.get("correlation"))
    ax.set_title(f"Rank correlation: {correlation}", fontsize="medium")
    ax.set(xlabel="degree", ylabel="selection probability", ylim=(-0.05, 1.08))
    ax.set_xlim(result.degree.min() - 1, result.degree.max() + 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label_hubs(ax, result, points)
    return ax


def plot_control(result: Hubs, ax: Axes | None = None) -> Axes:
    """Plot the rank correlation with the real links, beside that of each shuffle."""
    ax = _get_axes(ax)
    groups = {
        "real links": [result.correlation],
        "real links,\nown columns held fixed": [result.partial_correlation],
        "shuffled links,\noriginal degree": [shuffle.original.value for shuffle in result.shuffles],
        "shuffled links,\nmoved degree": [shuffle.moved.value for shuffle in result.shuffles],
    }
    for row, values in enumerate(groups.values()):
        if defined := [value for value in values if value is not None]:
            ax.scatter(defined, [row] * len(defined), alpha=0.7)
        else:
            ax.text(0.03, row, "undefined", color="grey", va="center")
    ax.axvline(0, color="lightgrey", zorder=0)
    ax.set_yticks(range(len(groups)), list(groups))
    ax.set(xlim=(-1.05, 1.05), ylim=(len(groups) - 0.5, -0.5))
    ax.set_xlabel("rank correlation of degree with selection probability")
    return ax


def plot_embeddings(result: Hubs, points: np.ndarray, ax: Axes | None = None) -> Axes:
    """Plot the `points` of `tsne`, coloured by selection probability and sized by degree."""
    if np.shape(points) != (len(result.degree), 2):
        raise InputError(
            f"points must have {len(result.degree)} rows, one for each project, and 2 columns. "
            "Pass tsne(embeddings(instance))."
        )
    ax, points = _get_axes(ax), np.asarray(points)
    sizes = 12 + 150 * result.degree / max(1, result.degree.max())
    x_values, y_values = points.T
    collection = ax.scatter(
        x_values, y_values, s=sizes, c=result.selection_probability, vmin=0, alpha=0.8
    )
    ax.figure.colorbar(collection, ax=ax, label="selection probability")
    ax.set_title("t-SNE of the embeddings; larger dots have more links", fontsize="medium")
    ax.set(xticks=[], yticks=[])
    ax.margins(0.1)
    _label_hubs(ax, result, points)
    return ax


def _get_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax

    return pyplot.subplots(layout="constrained")[1]


def _label_hubs(ax: Axes, result: Hubs, points: np.ndarray) -> None:
    """Align labels towards the centre, and omit any that overlaps an earlier one."""
    label_boxes: list[Bbox] = []
    for project in np.argsort(-result.degree, kind="stable")[:LABELLED_HUB_COUNT]:
        if result.degree[project] == result.degree.min():
            return
        name = escape_control_characters(result.instance.names[project])
        on_right = points[project, 0] > np.mean(ax.get_xlim())
        label = ax.annotate(
            name if len(name) <= _MAX_LABEL_LENGTH else f"{name[: _MAX_LABEL_LENGTH - 1]}…",
            tuple(points[project]),
            xytext=(-4 if on_right else 4, 5),
            textcoords="offset points",
            ha="right" if on_right else "left",
            fontsize="small",
            parse_math=False,
            usetex=False,
        )
        box = label.get_window_extent()
        if box.count_overlaps(label_boxes):
            label.remove()
        else:
            label_boxes.append(box)
