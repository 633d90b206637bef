"""Text plots of a front, with the shortlist marked by letter."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.text import Text

PLOT_HEIGHT = 12
MIN_PLOT_WIDTH, MAX_PLOT_WIDTH = 10, 60
LETTER_STYLE = "bold cyan"


class Axis(NamedTuple):
    """One objective of a plot."""

    title: str
    min_label: str
    max_label: str
    positions: np.ndarray  # (portfolio_count,): 0 at the lowest total, 1 at the highest


class Glyphs(NamedTuple):
    """The characters that a plot is drawn with."""

    point: str
    vertical: str
    corner: str
    horizontal: str


UNICODE_GLYPHS = Glyphs("•", "│", "└", "─")
ASCII_GLYPHS = Glyphs("*", "|", "+", "-")


def draw_scatter_plot(
    y_axis: Axis, x_axis: Axis, letters: Mapping[int, str], glyphs: Glyphs, width: int
) -> list[Text]:
    """Plot two objectives; `letters` maps a row of the front to its marker."""
    margin = max(len(y_axis.min_label), len(y_axis.max_label)) + 1
    width = _clamp_width(width - margin - 1)
    rows, columns = _compute_cells(y_axis, PLOT_HEIGHT), _compute_cells(x_axis, width)
    grid = np.full((PLOT_HEIGHT, width), " ")
    grid[rows, columns] = glyphs.point
    for index, letter in letters.items():
        grid[rows[index], columns[index]] = letter
    ticks = {0: y_axis.min_label, PLOT_HEIGHT - 1: y_axis.max_label}
    indent = " " * margin
    max_label = x_axis.max_label.rjust(width - len(x_axis.min_label) - 1)
    return [
        Text(y_axis.title),
        *(
            _draw_row(f"{ticks.get(row, '')} ".rjust(margin) + glyphs.vertical, grid[row], letters)
            for row in reversed(range(PLOT_HEIGHT))
        ),
        Text(indent + glyphs.corner + glyphs.horizontal * width),
        Text(f"{indent} {x_axis.min_label} {max_label}"),
        Text(f"{indent} {x_axis.title.center(width).rstrip()}"),
    ]


def draw_strip_plot(
    axes: list[Axis], letters: Mapping[int, str], glyphs: Glyphs, width: int
) -> list[Text]:
    """Plot one line for each objective; a projection of three or more would hide trade-offs."""
    title_width = max(cell_len(axis.title) for axis in axes)
    min_label_width = max(len(axis.min_label) for axis in axes)
    max_label_width = max(len(axis.max_label) for axis in axes)
    width = _clamp_width(width - title_width - min_label_width - max_label_width - 4)
    lines = []
    for axis in axes:
        columns = _compute_cells(axis, width)
        strip = np.full(width, glyphs.horizontal)
        strip[columns] = glyphs.point
        for index, letter in letters.items():
            strip[columns[index]] = letter
        padding = " " * (title_width - cell_len(axis.title))
        label = f"{axis.title}{padding}  {axis.min_label.rjust(min_label_width)} "
        lines.append(_draw_row(label, strip, letters).append(f" {axis.max_label}"))
    return lines


def _clamp_width(width: int) -> int:
    return max(MIN_PLOT_WIDTH, min(MAX_PLOT_WIDTH, width))


def _compute_cells(axis: Axis, cell_count: int) -> np.ndarray:
    return np.rint(axis.positions * (cell_count - 1)).astype(int)


def _draw_row(label: str, cells: np.ndarray, letters: Mapping[int, str]) -> Text:
    markers = Text("".join(cells).rstrip())
    markers.highlight_words(letters.values(), LETTER_STYLE)
    return Text(label) + markers
