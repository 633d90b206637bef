"""Coordinate reference systems, and distances between points."""

import ast
import re
from functools import lru_cache

import numpy as np
lazy from pyproj import CRS, Transformer
lazy from pyproj.exceptions import CRSError, ProjError

from moportfolio.core.errors import InputError, quote_text
from moportfolio.core.geodesy import convert_chords_to_arcs, convert_to_unit_vectors

WGS84, PLANAR = "EPSG:4326", "planar"
_WGS84_NAME = re.compile(r"(\{'init': '|\+init=)?epsg:4326('\})?|wgs ?84", re.IGNORECASE)
_MAX_CRS_CHARACTERS = 20_000


def compute_distances(first: np.ndarray, second: np.ndarray, is_geographic: bool) -> np.ndarray:
    """Return the distances between (x, y) rows: Euclidean, or great-circle metres for degrees."""
    if not is_geographic:
        return np.asarray(np.linalg.norm(first - second, axis=-1))
    differences = project_to_sphere(first) - project_to_sphere(second)
    return convert_chords_to_arcs(np.linalg.norm(differences, axis=-1))


def project_to_sphere(degrees: np.ndarray) -> np.ndarray:
    """Return unit vectors, whose Euclidean nearest neighbour is also the nearest on the globe."""
    return convert_to_unit_vectors(np.radians(degrees))


def is_in_degree_range(points: np.ndarray) -> bool:
    return bool((np.abs(points) <= (180, 90)).all())


def is_known_crs(crs: str) -> bool:
    return crs == PLANAR or bool(_WGS84_NAME.fullmatch(crs)) or _parse_crs(crs) is not None


def is_geographic_crs(crs: str) -> bool:
    """Return whether x and y are longitude and latitude, on any datum."""
    return bool(
        _WGS84_NAME.fullmatch(crs) or ((system := _parse_crs(crs)) and system.is_geographic)
    )


def convert_to_wgs84(points: np.ndarray, crs: str) -> np.ndarray | None:
    """Return (x, y) rows in `crs` as WGS 84 longitude and latitude; None if `crs` has no datum."""
    # pyproj takes 0.1 s to import, and most networks are in WGS 84 already.
    if _WGS84_NAME.fullmatch(crs):
        return points
    transformer = _create_transformer(crs)
    if transformer is None:
        return None
    degrees = np.column_stack(transformer.transform(*points.T.tolist()))
    if not np.isfinite(degrees).all():
        raise InputError(
            f"the coordinates lie outside the coordinate system {quote_text(crs)}. "
            "Name the right one with --crs."
        )
    return degrees


@lru_cache(maxsize=8)
def _create_transformer(crs: str) -> Transformer | None:
    system = _parse_crs(crs)
    if system is None or not (system.is_geographic or system.is_projected):
        return None

    try:
        return Transformer.from_crs(system, WGS84, always_xy=True)
    except ProjError:
        return None


@lru_cache(maxsize=8)
def _parse_crs(crs: str) -> CRS | None:
    if crs == PLANAR or not 0 < len(crs) < _MAX_CRS_CHARACTERS:
        return None

    try:
        # Some OSMnx versions write the system as a Python dictionary.
        return CRS(ast.literal_eval(crs) if crs.startswith("{'") else crs)
    except CRSError, SyntaxError, TypeError, ValueError, RecursionError, MemoryError:
        return None
