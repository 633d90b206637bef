"""A front as a Matplotlib plot, and as an HTML table for notebooks."""

from collections.abc import Sequence
from decimal import Decimal
from html import escape

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes

from moportfolio.core.text import format_truncated_list
from moportfolio.formats.values import Sense
from moportfolio.portfolio.results.portfolio import Portfolio

MAX_TABLE_ROW_COUNT = 12
_MAX_LISTED_PROJECT_COUNT = 6
_MAX_LINE_COUNT = 2_000
_DISPLAYED_DIGIT_COUNT = 8


def plot_points(
    values: np.ndarray, objectives: dict[str, Sense], title: str, ax: Axes | None
) -> Axes:
    """Plot `values` (portfolio_count, objective_count): points, or from four objectives lines."""
    if ax is None:
        _, ax = plt.subplots(layout="constrained")
    # Matplotlib would read text between dollar signs as a formula.
    labels = [f"{name} ({sense})".replace("$", r"\$") for name, sense in objectives.items()]
    ax.set_title(title)
    if len(labels) == 1:
        ax.scatter(values[:, 0], np.zeros(len(values)))
        ax.set(xlabel=labels[0], yticks=[])
    elif len(labels) <= 3:
        colors = values[:, 2] if len(labels) == 3 else None
        points = ax.scatter(values[:, 0], values[:, 1], s=18, c=colors)
        ax.set(xlabel=labels[0], ylabel=labels[1])
        if len(labels) == 3:
            ax.figure.colorbar(points, ax=ax, label=labels[2])
    elif len(values):
        gains = values * [1 if sense == "max" else -1 for sense in objectives.values()]
        spans = np.ptp(gains, axis=0)
        scaled = (gains - gains.min(axis=0)) / np.where(spans > 0, spans, 1)
        ax.plot(scaled[:: len(scaled) // _MAX_LINE_COUNT + 1].T, color="C0", alpha=0.3, linewidth=1)
        ax.set_xticks(range(len(labels)), labels)
        ax.set_yticks([0, 1], ["worst", "best"])
    return ax


def format_html_table(caption: str, notes: Sequence[str], portfolios: Sequence[Portfolio]) -> str:
    """Return `caption`, a list of `notes`, and a row for each of `portfolios`."""
    parts = [f"<p><strong>{escape(caption)}</strong></p>"]
    if notes:
        parts.append(f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>")
    if portfolios:
        rows = [_format_row("th", ["", *portfolios[0].totals, "projects"])]
        for portfolio in portfolios:
            totals = map(_format_total, portfolio.totals.values())
            projects = format_truncated_list(portfolio.projects, _MAX_LISTED_PROJECT_COUNT)
            rows.append(_format_row("td", [str(portfolio.index), *totals, projects]))
        parts.append(f"<table>{''.join(rows)}</table>")
    return "".join(parts)


def _format_total(total: Decimal) -> str:
    """Shorten the long decimals of discounted totals and means."""
    decimals = max(2, _DISPLAYED_DIGIT_COUNT - 1 - total.adjusted())
    return f"{total:,.{decimals}f}" if -int(total.as_tuple().exponent) > decimals else f"{total:,f}"


def _format_row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
