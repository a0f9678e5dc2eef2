"""Where the stations have no say."""

import numpy as np
import pandas as pd
import shapely

from geodownscale.core.sphere import KM_PER_DEGREE, distances_km, unwrap, wrap_near
from geodownscale.gridding.terrain import TERRAIN_COVARIATES

HEIGHT_MARGIN_M = 100


def extrapolated(stations: pd.DataFrame, sites: pd.DataFrame) -> np.ndarray:
    """Whether each site is beyond the stations' range of position, height or a user's covariate.

    The range of position is their convex hull, widened by half their usual spacing.
    """
    km = distances_km(stations["lat"], stations["lon"], stations["lat"], stations["lon"])
    spacing = np.median(np.where(km > 0.01, km, km.max()).min(1))
    centre, squeeze = unwrap(stations["lon"]).mean(), np.cos(np.radians(stations["lat"].mean()))

    def flat(table: pd.DataFrame) -> np.ndarray:
        return np.column_stack([wrap_near(table["lon"], centre) * squeeze, table["lat"]])

    hull = shapely.multipoints(flat(stations)).convex_hull.buffer(spacing / 2 / KM_PER_DEGREE)
    beyond = ~shapely.contains_xy(hull, flat(sites))
    for name in stations.columns.difference(["lat", "lon", *TERRAIN_COVARIATES]):
        low, high = stations[name].min(), stations[name].max()
        margin = HEIGHT_MARGIN_M if name == "elevation" else 0.1 * (high - low)
        beyond |= ~sites[name].between(low - margin, high + margin).to_numpy()
    return beyond
