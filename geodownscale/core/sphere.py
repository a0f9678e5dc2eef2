"""Positions and distances on the globe."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = np.pi * EARTH_RADIUS_KM / 180


def cartesian_km(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Earth-centred coordinates, (n, 3)."""
    north, east = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    return EARTH_RADIUS_KM * np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], -1)


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between each row of `a` and each row of `b`, by one matrix product."""
    centre = b.mean(0)
    a, b = a - centre, b - centre
    squared = a @ (-2 * b.T)
    squared += np.square(a).sum(1)[:, None]
    squared += np.square(b).sum(1)
    return np.maximum(squared, 0, out=squared)


def distances_km(lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> np.ndarray:
    """Great-circle distances from each of the first positions (rows) to each of the second (columns)."""
    chord = np.sqrt(squared_distances(cartesian_km(lat, lon), cartesian_km(to_lat, to_lon)))
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))


def wrap_near(lon: ArrayLike, centre: float) -> np.ndarray:
    """The same longitudes, shifted by whole turns to within 180 degrees of `centre`."""
    lon = np.asarray(lon, float)
    return lon - 360 * np.round((lon - centre) / 360)


def unwrap(lon: ArrayLike) -> np.ndarray:
    """Longitudes on one continuous axis over their shortest span, whose west end lies in -180..180."""
    lon = wrap_near(lon, 0)
    ordered = np.sort(lon)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    return np.where(lon < west, lon + 360, lon)
