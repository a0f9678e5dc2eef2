"""Tables of sites as the numbers that a covariance works on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geodownscale.core.sphere import cartesian_km
from geodownscale.gridding.terrain import TERRAIN_COVARIATES

# A trend levels off this far past the stations' range, as a share of that range.
_OVERSHOOT = 0.25
_USERS_COVARIATE_SPREAD = 0.3


class Features(NamedTuple):
    """`position` is east, north and up from the network's centre, in network radii.

    `trends` is the position and then the covariates, levelled off beyond the stations. `unseen` is what that took away.
    """

    position: np.ndarray
    trends: np.ndarray
    unseen: np.ndarray

    @property
    def covariates(self) -> np.ndarray:
        return self.trends[:, 3:]

    def take(self, rows: np.ndarray) -> "Features":
        return Features(*(each[rows] for each in self))


class Frame:
    """A network's own axes. Every column of `sites` but lat and lon is a covariate."""

    def __init__(self, sites: pd.DataFrame) -> None:
        points = cartesian_km(sites["lat"], sites["lon"])
        self.origin = points.mean(0)
        self.radius_km = max(np.sqrt(points.var(0).sum()), 1)
        lat, lon = np.arctan2(self.origin[2], np.hypot(*self.origin[:2])), np.arctan2(self.origin[1], self.origin[0])
        up, east = cartesian_km(*np.degrees([lat, lon])), np.array([-np.sin(lon), np.cos(lon), 0])
        up /= np.linalg.norm(up)
        self.axes = np.column_stack([east, np.cross(up, east), up])
        self.furthest = np.linalg.norm(points - self.origin, axis=1).max() / self.radius_km

        self.names = list(sites.columns.drop(["lat", "lon"]))
        values = sites[self.names].to_numpy(float)
        self.mean, self.low, self.high = np.nanmean(values, 0), np.nanmin(values, 0), np.nanmax(values, 0)
        units = dict.fromkeys(TERRAIN_COVARIATES, 1.0) | {"elevation": 1000.0}
        own_units = np.nanstd(values, 0) / _USERS_COVARIATE_SPREAD + 1e-30
        self.units = np.array([units.get(name, own) for name, own in zip(self.names, own_units, strict=True)])

    def __call__(self, sites: pd.DataFrame) -> Features:
        values = sites[self.names].to_numpy(float)
        covariates = _levelled(values, self.low, self.high, _OVERSHOOT * (self.high - self.low))
        position = (cartesian_km(sites["lat"], sites["lon"]) - self.origin) @ self.axes / self.radius_km
        radius = np.linalg.norm(position, axis=1, keepdims=True).clip(1e-9)
        near = position * _levelled(radius, 0, self.furthest, _OVERSHOOT * 2 * self.furthest) / radius
        trends = np.hstack([near, np.nan_to_num((covariates - self.mean) / self.units)])
        unseen = np.hstack([position - near, np.nan_to_num((values - covariates) / self.units)])
        return Features(position, trends, unseen)


def _levelled(values: np.ndarray, low: ArrayLike, high: ArrayLike, room: np.ndarray) -> np.ndarray:
    within = np.clip(values, low, high)
    return within + room * np.tanh((values - within) / np.where(room > 0, room, 1))
