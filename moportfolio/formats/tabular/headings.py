"""The words of headings, by which lists of cities, edges and stops name their columns."""

import re
from collections.abc import Collection, Iterable

REMARK_HEADINGS = {"note", "notes", "comment", "comments", "remarks", "reason", "description"}
LATITUDE_WORDS = {"lat", "latitude", "lattitude", "latitud", "latitudine", "breite", "breitengrad"}
LONGITUDE_WORDS = {
    *("lon", "lng", "long", "longitude", "longitud", "longitudine", "longtitude"),
    *("länge", "laenge", "längengrad", "laengengrad"),
}


def split_heading(heading: str) -> list[str]:
    """Return the lower-case words of a heading, such as "dropoffLng" or "Demand (kg)"."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:100]).casefold())


def normalize_heading(heading: str) -> str:
    """Remove case, punctuation and a unit in brackets."""
    return re.sub(r"[\W_]", "", re.split(r"[(\[]", heading[:200])[0].casefold())


def find_heading(headings: Iterable[str], names: str) -> int | None:
    """Return the index of the heading that is earliest among the space-separated `names`."""
    normalized = list(map(normalize_heading, headings))
    return next((normalized.index(name) for name in names.split() if name in normalized), None)


def match_headings(headings: Collection[str], words: set[str]) -> set[int]:
    """Return the indices of the headings that are one of `words`, or else that contain one."""
    exact = {index for index, heading in enumerate(headings) if normalize_heading(heading) in words}
    return exact or {
        index for index, heading in enumerate(headings) if words & {*split_heading(heading)}
    }
