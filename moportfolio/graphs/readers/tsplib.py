"""Symmetric TSPLIB files."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.tsplib_matrix import MATRIX_LAYOUTS, build_layout_mask, fill_matrix
from moportfolio.graphs.graph import MAX_CITIES, Cities
from moportfolio.graphs.readers.points import compute_great_circle_matrix, split_city_rows
from moportfolio.graphs.readers.rows import (
    TextTable,
    create_numeric_labels,
    parse_count,
    parse_numbers,
)

_KEYWORD = re.compile(r"\s*([A-Za-z_]{3,})(?:\s*:|\s|$)(.*)")
_SUPPORTED_SECTIONS = ("NODE_COORD", "EDGE_WEIGHT", "DISPLAY_DATA", "TOUR")


def _compute_rounded(points: np.ndarray, metric: str) -> np.ndarray:
    """TSPLIB rounds halves up, where NumPy rounds them to even."""
    distances = cdist(points, points, metric) + 0.5
    return np.asarray(np.floor(distances, out=distances))


def _compute_ceiling(points: np.ndarray, divisor: int) -> np.ndarray:
    distances = cdist(points, points, "sqeuclidean") / divisor
    return np.asarray(np.ceil(np.sqrt(distances, out=distances), out=distances))


def _compute_geographic(points: np.ndarray) -> np.ndarray:
    """Coordinates are DDD.MM, latitude first. Pi and the radius are those of TSPLIB."""
    degrees = np.trunc(points)
    radians = 3.141592 * (degrees + 5 * (points - degrees) / 3) / 180
    distances = compute_great_circle_matrix(radians[:, ::-1], 6378.388) + 1
    np.fill_diagonal(distances, 0)
    return np.asarray(np.floor(distances, out=distances))


_METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    f"{name}_{dimension}D": partial(_compute_rounded, metric=metric)
    for name, metric in (("EUC", "euclidean"), ("MAN", "cityblock"), ("MAX", "chebyshev"))
    for dimension in (2, 3)
}
_METRICS["CEIL_2D"] = partial(_compute_ceiling, divisor=1)
_METRICS |= {"ATT": partial(_compute_ceiling, divisor=10), "GEO": _compute_geographic}


class _Document:
    """Each keyword's line number and value, and the data lines below it."""

    def __init__(self, lines: list[str]) -> None:
        self.entries: dict[str, tuple[int, str]] = {}
        self._sections: dict[str, list[tuple[int, str]]] = {}
        key = ""
        for line_number, text in enumerate(lines, 1):
            if match := _KEYWORD.match(text):
                if (key := match[1].upper()) == "EOF":
                    break
                location = f"line {line_number}: {quote_text(key)}"
                if key in self.entries and key != "COMMENT":
                    raise InputError(f"{location} appears twice. Keep one.")
                if key.endswith("_SECTION") and key[:-8] not in _SUPPORTED_SECTIONS:
                    raise InputError(
                        f"{location} is not supported, since a tour may use any edge. Remove the "
                        "section, or give the graph as a list of edges."
                    )
                self.entries[key] = line_number, "".join(match[2].upper().split()[:1])
            elif text.strip() and not text.startswith("#"):
                self._sections.setdefault(key, []).append((line_number, text))

    def get_entry(self, key: str) -> tuple[int, str]:
        if key not in self.entries:
            raise InputError(f"no line gives {key}. Add it.")
        return self.entries[key]

    def get_choice(self, key: str, choices: list[str]) -> str:
        line_number, value = self.get_entry(key)
        if value not in choices:
            raise InputError(
                f"line {line_number}: {key} is {quote_text(value)}. Use {', '.join(choices)}."
            )
        return value

    def get_section(self, key: str) -> list[tuple[int, str]]:
        self.get_entry(key)
        return self._sections.get(key, [])

    def validate_length(self, key: str, actual: int, expected: int, noun: str) -> None:
        if actual != expected:
            raise InputError(
                f"line {self.get_entry(key)[0]}: {key} has {actual:,} {noun}, but DIMENSION "
                f"requires {expected:,}. Check that the file is complete, or correct DIMENSION."
            )


def read_tsplib(table: TextTable) -> Cities:
    document = _Document(table.lines)
    line_number, kind = document.entries.get("TYPE", (0, "TSP"))
    if kind != "TSP":
        raise InputError(f"line {line_number}: TYPE is {quote_text(kind)}. Give a symmetric TSP.")
    line_number, dimension = document.get_entry("DIMENSION")
    city_count = parse_count(dimension, line_number, "cities", MAX_CITIES)
    metric = document.get_choice("EDGE_WEIGHT_TYPE", [*_METRICS, "EXPLICIT"])
    if metric == "EXPLICIT":
        return Cities(create_numeric_labels(city_count), _read_matrix(document, city_count).copy)
    rows = [(number, text.split()) for number, text in document.get_section("NODE_COORD_SECTION")]
    document.validate_length("NODE_COORD_SECTION", len(rows), city_count, "cities")
    axes = [1, 2, 3] if metric.endswith("3D") else [1, 2]
    labels, cells, line_numbers = split_city_rows(rows, 0, axes, len(axes) + 1)
    points = parse_numbers(cells, line_numbers, table.options.decimal_mark).reshape(-1, len(axes))
    plotted = points[:, ::-1] if metric == "GEO" else points
    return Cities(labels, partial(_METRICS[metric], points), plotted)


def _read_matrix(document: _Document, city_count: int) -> np.ndarray:
    layout = document.get_choice("EDGE_WEIGHT_FORMAT", list(MATRIX_LAYOUTS))
    is_given = build_layout_mask(layout, city_count)
    section = document.get_section("EDGE_WEIGHT_SECTION")
    rows = [parse_numbers(cells := text.split(), [number] * len(cells)) for number, text in section]
    row_ends = np.cumsum([0, *map(len, rows)])
    document.validate_length("EDGE_WEIGHT_SECTION", row_ends[-1], int(is_given.sum()), "numbers")
    matrix = fill_matrix(is_given, np.concatenate([[], *rows]))
    if (is_invalid := ((matrix != matrix.T) | (matrix < 0))[is_given]).any():
        line_number = section[row_ends.searchsorted(is_invalid.argmax(), "right") - 1][0]
        raise InputError(
            f"line {line_number}: a distance is negative or asymmetric. "
            "Give symmetric distances of zero or more."
        )
    return matrix
