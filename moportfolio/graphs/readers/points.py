"""Lists of coordinates."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from moportfolio.core import geodesy
from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.headings import (
    LATITUDE_WORDS,
    LONGITUDE_WORDS,
    find_heading,
    match_headings,
)
from moportfolio.formats.tabular.labels import is_aggregate_label
from moportfolio.graphs.graph import MAX_CITIES, Cities
from moportfolio.graphs.readers.rows import (
    SAMPLE_SIZE,
    Row,
    TextTable,
    create_numeric_labels,
    is_integer,
    is_number,
    parse_numbers,
)


def create_cities(labels: tuple[str, ...], points: np.ndarray, is_geographic: bool) -> Cities:
    """Geographic `points` are (longitude, latitude) in degrees, and their distances kilometres."""
    if not is_geographic:
        return Cities(labels, partial(cdist, points, points), points)
    for index in np.flatnonzero((abs(points[:, :2]) > [360, 90]).any(axis=1))[:1]:
        raise InputError(
            f"city {quote_text(labels[index])}: {points[index, 1]:g} and {points[index, 0]:g} are "
            "not a latitude and a longitude. Give degrees."
        )
    radians, radius = np.radians(points[:, :2]), geodesy.EARTH_RADIUS / 1000
    return Cities(labels, partial(compute_great_circle_matrix, radians, radius), points)


def compute_great_circle_matrix(radians: np.ndarray, radius: float) -> np.ndarray:
    vectors = geodesy.convert_to_unit_vectors(radians)
    return geodesy.convert_chords_to_arcs(cdist(vectors, vectors), radius)


def find_coordinate_columns(headings: Sequence[str]) -> tuple[list[int], bool] | None:
    """Return the indices of the coordinates, and whether they are longitude and latitude."""
    axes = {"x": "easting", "y": "northing", "z": ""}
    planar = [
        find_heading(headings, f"{x} {x}coord {x}coordinate {name}") for x, name in axes.items()
    ]
    matches = [match_headings(headings, words) for words in (LONGITUDE_WORDS, LATITUDE_WORDS)]
    degrees = [min(indices) if len(indices) == 1 else None for indices in matches]
    for indices in (planar, degrees):
        if None not in indices[:2] and indices[0] != indices[1]:
            return [index for index in indices if index is not None], indices is degrees
    return None


def read_points(table: TextTable) -> Cities:
    rows = list(islice(table, MAX_CITIES + SAMPLE_SIZE + 1))
    for index, (_, header) in enumerate(table.sample):
        if columns := find_coordinate_columns(header):
            (axes, is_geographic), width, rows = columns, len(header), rows[index + 1 :]
            label_column = find_heading(header, "id name city label node")
            others = [i for i in range(width) if i not in axes and rows and i < len(rows[0][1])]
            if label_column is None and others[:1] == [0]:
                # A first column of row numbers gives way to one of names.
                label_column = next((i for i in others[:2] if not is_number(rows[0][1][i])), 0)
            break
    else:
        line_number, first = rows[0]
        if len(first) == 1 and first[0] != str(len(rows) - 1) and len(rows) <= MAX_CITIES:
            raise InputError(
                f"line {line_number} declares {quote_text(first[0])} cities, but {len(rows) - 1:,} "
                "follow. Check that the file is complete, or correct the count."
            )
        rows = rows[len(first) == 1 or not any(map(is_number, first)) :]
        width, is_geographic = min(max(len(rows[0][1]), 2), 4) if rows else 2, False
        has_fraction = any(is_number(cells[0]) and not is_integer(cells[0]) for _, cells in rows)
        label_column = None if width == 2 or (width == 3 and has_fraction) else 0
        axes = list(range(label_column is not None, width))
    if len(rows) > MAX_CITIES:
        raise InputError(f"the cities exceed the limit of {MAX_CITIES:,}. Use fewer.")
    labels, cells, line_numbers = split_city_rows(rows, label_column, axes, width)
    if is_geographic:  # degrees have no thousands separator
        values = parse_numbers([cell.replace(",", ".") for cell in cells], line_numbers)
    else:
        values = table.parse_cells(cells, line_numbers)
    points = values.reshape(-1, len(axes))
    city_count = _count_cities(labels, points, line_numbers[:: len(axes)])
    return create_cities(labels[:city_count], points[:city_count], is_geographic)


def _count_cities(labels: Sequence[str], points: np.ndarray, line_numbers: list[int]) -> int:
    """Return the number of rows above the final totals and statistics.

    Such a row has both the label and the values of one. With the label alone it is a city,
    except that "Total" may be out of date, and raises InputError.
    """
    count = len(labels)
    while count > 2 and is_aggregate_label(labels[count - 1]):
        count -= 1
    functions = np.sum, np.mean, np.median, np.min, np.max
    for index in reversed(range(count, len(labels))):
        statistics = np.array([function(points[:count], axis=0) for function in functions])
        if not np.isclose(points[index], statistics, rtol=0.005, atol=0).all(axis=1).any():
            if "total" not in labels[index].lower():
                return index + 1
            raise InputError(
                f"line {line_numbers[index]}: {quote_text(labels[index])} may be a city or a total "
                "of other rows. Remove the row, or rename the city."
            )
    return count


def split_city_rows(
    rows: list[Row], label_column: int | None, axes: list[int], width: int
) -> tuple[tuple[str, ...], list[str], list[int]]:
    """Return the labels, the coordinate cells in row-major order, and their line numbers."""
    labels: dict[str, None] = {}
    for line_number, cells in rows:
        if not max(*axes, label_column or 0) < len(cells) <= width:
            raise InputError(
                f"line {line_number}: expected {width} values, but found {len(cells)}. "
                "Give every city the same columns."
            )
        if label_column is not None:
            if not (label := cells[label_column]) or label in labels:
                fault = "belongs to an earlier city" if label else "is empty"
                raise InputError(
                    f"line {line_number}: the name {quote_text(label)} {fault}. Give each its own."
                )
            labels[label] = None
    return (
        tuple(labels) or create_numeric_labels(len(rows)),
        [cells[axis] for _, cells in rows for axis in axes],
        [line_number for line_number, _ in rows for _ in axes],
    )
