"""Headings that lists of cities and lists of stops share."""

import re

LATITUDE_WORDS = {"lat", "latitude", "lattitude", "latitud", "latitudine", "breite", "breitengrad"}
LONGITUDE_WORDS = {
    *("lon", "lng", "long", "longitude", "longitud", "longitudine", "longtitude"),
    *("länge", "laenge", "längengrad", "laengengrad"),
}


def split_heading(heading: str) -> list[str]:
    """Return the lower-case words of a heading, such as "dropoffLng" or "Demand (kg)"."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:100]).casefold())
