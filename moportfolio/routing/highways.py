"""OpenStreetMap `highway` and `name` values."""

import ast
import re
from functools import lru_cache

NON_VEHICLE_HIGHWAYS = frozenset(
    {"steps", "footway", "path", "pedestrian", "cycleway", "bridleway", "corridor", "elevator"}
)
_LINKED_HIGHWAYS = ("motorway", "trunk", "primary", "secondary", "tertiary")
STANDARD_HIGHWAYS = NON_VEHICLE_HIGHWAYS.union(
    _LINKED_HIGHWAYS,
    (f"{highway}_link" for highway in _LINKED_HIGHWAYS),
    ("unclassified", "residential", "living_street", "service", "track", "busway", "road"),
    ("construction", "proposed", "platform", "raceway", "escape", "bus_guideway"),
)
_MAX_LIST_CHARACTERS = 5_000


def split_tag(value: object) -> tuple[str, ...]:
    """Return a tag's values. OSMnx gives a merged street a list, which GraphML stores as text."""
    if isinstance(value, list | tuple):
        return tuple(map(str, value))
    return () if value is None or value != value else _split_text(str(value))


def parse_highways(value: object) -> frozenset[str]:
    return _normalize_highways(split_tag(value))


@lru_cache(maxsize=1024)
def _normalize_highways(values: tuple[str, ...]) -> frozenset[str]:
    return frozenset(re.findall(r"[^;,\s]+", ";".join(values).lower()))


@lru_cache(maxsize=1024)
def _split_text(text: str) -> tuple[str, ...]:
    if text.startswith(("['", '["')) and len(text) < _MAX_LIST_CHARACTERS:
        try:
            return tuple(map(str, ast.literal_eval(text)))
        except SyntaxError, TypeError, ValueError, RecursionError, MemoryError:
            pass
    return (text,) if text else ()
