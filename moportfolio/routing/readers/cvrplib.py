"""Validates a CVRPLIB instance, which the vrplib library parses."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from vrplib.parse import parse_vrplib

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.raw_graph import MAX_MAGNITUDE
from moportfolio.formats.graph.tsplib_matrix import MATRIX_LAYOUTS, build_layout_mask, fill_matrix

_SUPPORTED_KEYS = frozenset(
    {"name", "comment", "type", "dimension", "capacity", "vehicles", "depot", "demand"}
    | {"edge_weight_type", "edge_weight_format", "edge_weight", "node_coord", "node_coord_type"}
    | {"display_data", "display_data_type", "time_window", "service_time"}
)
_ROUNDING_RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "EUC_2D": lambda distances: np.floor(distances + 0.5),
    "FLOOR_2D": np.floor,
    "CEIL_2D": np.ceil,
    "EXACT_2D": lambda distances: np.round(distances * 1000),
}
_NUMBERED_SECTION = re.compile(
    r"^[ \t]*((?:NODE_COORD|DEMAND|TIME_WINDOW|SERVICE_TIME)_SECTION).*\n((?:\s*\d.*\n?)*)", re.M
)
_FREE_TEXT_LINE = re.compile(r"^[ \t]*(?:NAME|COMMENT)\b.*", re.M | re.I)
_MATRIX_SECTION = re.compile(
    r"^[ \t]*EDGE_WEIGHT_SECTION[ \t:]*((?:[\d\s.+-]|(?<=[\d.])[eE])*+)", re.M
)


class CvrplibArrays(NamedTuple):
    """Each array has a row for each node. Node i has the id i + 1."""

    distances: np.ndarray
    points: np.ndarray | None
    demands: np.ndarray
    windows: np.ndarray | None  # (node_count, 2)
    service_times: np.ndarray | None
    depot: int
    capacity: float
    vehicle_count: int | None


def parse_cvrplib(text: str, max_nodes: int) -> CvrplibArrays:
    """Parse a CVRP or VRPTW instance with one depot. Unsupported constraints raise InputError."""
    # vrplib stops at any line that contains "EOF", and reads only some layouts of a matrix.
    text = _FREE_TEXT_LINE.sub("", text)
    matrix_section = _MATRIX_SECTION.search(text)
    text = text.replace(matrix_section[0], "") if matrix_section else text
    try:
        instance: dict[str, Any] = parse_vrplib(text, compute_edge_weights=False)
    except (ValueError, RuntimeError, TypeError, IndexError, OverflowError, MemoryError) as error:
        raise InputError(
            f"not a valid CVRPLIB file: {quote_text(str(error))}. Check that it is complete."
        ) from None
    for key in sorted(instance.keys() - _SUPPORTED_KEYS)[:1]:
        raise InputError(f"{quote_text(key.upper())} is not supported. Remove it to ignore it.")
    if str(instance.get("type", "CVRP")).upper() not in ("CVRP", "ACVRP", "VRPTW", "CVRPTW"):
        raise InputError(f"TYPE is {quote_text(str(instance['type']))}. Give a CVRP or a VRPTW.")
    node_count = instance.get("dimension")
    if not isinstance(node_count, int) or not 1 <= node_count <= max_nodes:
        raise InputError(f"DIMENSION must be from 1 to {max_nodes:,}, got {node_count}.")
    # vrplib discards the node ids, so rows in another order would be misread.
    for section, body in _NUMBERED_SECTION.findall(text):
        ids = [line.split()[0].lstrip("0") for line in body.splitlines() if line.strip()]
        if ids != list(map(str, range(1, node_count + 1))):
            raise InputError(f"{section} must list the nodes 1 to {node_count} in order.")

    def read_array(key: str, *shape: int, is_signed: bool = False) -> np.ndarray:
        try:
            array = np.array(instance[key], float).reshape(shape)
        except KeyError, TypeError, ValueError, OverflowError:
            array = np.array(np.nan)
        if not ((array >= -MAX_MAGNITUDE * is_signed) & (array <= MAX_MAGNITUDE)).all():
            size = " × ".join(map(str, shape)) or "1"
            raise InputError(
                f"{key.upper()} is missing or invalid. It needs {size} number(s) "
                f"{'up' if is_signed else 'from 0'} to 1e15."
            )
        return array

    rule = instance.get("edge_weight_type")
    points = None
    if rule != "EXPLICIT" or "node_coord" in instance:
        points = read_array("node_coord", node_count, 2, is_signed=True)
    if rule == "EXPLICIT":
        if (layout := instance.get("edge_weight_format", "FULL_MATRIX")) not in MATRIX_LAYOUTS:
            choices = ", ".join(MATRIX_LAYOUTS)
            raise InputError(
                f"EDGE_WEIGHT_FORMAT is {quote_text(str(layout))}. Use one of: {choices}."
            )
        instance["edge_weight"] = matrix_section[1].split() if matrix_section else None
        is_listed = build_layout_mask(layout, node_count)
        distances = fill_matrix(is_listed, read_array("edge_weight", int(is_listed.sum())))
    elif isinstance(rule, str) and rule in _ROUNDING_RULES:
        distances = _ROUNDING_RULES[rule](cdist(points, points))
    else:
        choices = ", ".join([*_ROUNDING_RULES, "EXPLICIT"])
        raise InputError(f"EDGE_WEIGHT_TYPE is {quote_text(str(rule))}. Use one of: {choices}.")
    depot = float(read_array("depot")) if "depot" in instance else 0
    if depot not in range(node_count):
        raise InputError(f"DEPOT_SECTION must name one node from 1 to {node_count}.")
    service_times = None
    if isinstance(instance.get("service_time"), int | float):
        service_times = np.where(np.arange(node_count) == depot, 0, read_array("service_time"))
    elif "service_time" in instance:
        service_times = read_array("service_time", node_count)
    return CvrplibArrays(
        distances,
        points,
        read_array("demand", node_count),
        read_array("time_window", node_count, 2) if "time_window" in instance else None,
        service_times,
        int(depot),
        float(read_array("capacity")),
        int(read_array("vehicles")) if "vehicles" in instance else None,
    )
