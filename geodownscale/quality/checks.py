"""The order of the checks."""

from dataclasses import replace
from typing import Any

import pandas as pd

from geodownscale.core.stations import Stations


def check_stations(
    stations: Stations,
    *,
    ground: pd.Series | None = None,
    region: Any = None,
    statistical: bool = True,
    homogenize: bool | None = None,
) -> Stations:
    """Complete the elevations from `ground`, the DEM's height at each station (NaN at sea)."""
    sites = stations.sites
    if ground is not None:
        sites = sites.assign(elevation=sites.elevation.fillna(ground.fillna(0)))
    return replace(stations, sites=sites)
