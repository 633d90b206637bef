"""Great-circle distances, computed from chords between unit vectors."""

import numpy as np

EARTH_RADIUS = 6_371_009  # metres, as in OSMnx


def convert_to_unit_vectors(radians: np.ndarray) -> np.ndarray:
    """Convert (longitude, latitude) rows, shape (n, 2), to unit vectors, shape (n, 3)."""
    longitudes, latitudes = radians.T
    ring_radii = np.cos(latitudes)
    return np.stack(
        [ring_radii * np.cos(longitudes), ring_radii * np.sin(longitudes), np.sin(latitudes)], -1
    )


def convert_chords_to_arcs(chords: np.ndarray, radius: float = EARTH_RADIUS) -> np.ndarray:
    """Overwrite distances between unit vectors with great-circle distances, and return them."""
    chords /= 2
    np.arcsin(chords.clip(max=1, out=chords), out=chords)
    chords *= 2 * radius
    return chords
