"""What build-maps has worked out, as the atlas and the GIS files receive it."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

from geodownscale.core.grid import Grid
from geodownscale.core.periods import Seasons, Years
from geodownscale.core.stations import Stations
from geodownscale.core.variable import Variable


@dataclass(frozen=True)
class Validation:
    """Errors at held-out stations.

    Attributes
    ----------
    scores
        A row per method, best first: method, rmse, mae, bias, r2, r2_anomalies, r2_station_means, and more.
    predictions
        A row per scored value: station, date, observed, and a column per method.
    stations
        A row per station and method: station, method, rmse, mae, bias, count.
    description
        One sentence on how the stations were held out, and which steps were scored.
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    stations: pd.DataFrame
    description: str

    def overall(self, score: str, method: str) -> pd.Series:
        """A score by method: over all steps if `method` has that, and otherwise on the sample."""
        scores = self.scores.set_index("method").reindex(columns=[score, f"{score}_all_steps"])
        return scores[score if pd.isna(scores[f"{score}_all_steps"].get(method)) else f"{score}_all_steps"]

    def __repr__(self) -> str:
        return f"{self.description}\n{self.scores.to_string(index=False, float_format='{:.3f}'.format, na_rep='')}"


@dataclass(frozen=True)
class Projection:
    """One projected future. Every low and high bounds a 90% interval; for rain, years are totals.

    Attributes
    ----------
    monthly
        VAR, VAR_low, VAR_high as (time, lat, lon).
    annual
        value, low, high as (time, lat, lon).
    mean
        value, low, high over the future years, and change, change_low, change_high from the baseline, as (lat, lon).
    regional
        The area-weighted annual series, indexed by year: value, low, high.
    trend
        Over the ensemble's members: slope (median, per year), slope_low, slope_high, significant_share.
    eof
        As `eof` returns it, over the ensemble's members.
    backtest
        A row per model and last training year: model, last_year, rmse, mae, bias, r2, coverage.
    statement
        One sentence on what the projection assumes, for every output that shows it.
    """

    monthly: xr.Dataset
    annual: xr.Dataset
    mean: xr.Dataset
    regional: pd.DataFrame
    trend: xr.Dataset | None
    eof: xr.Dataset | None
    backtest: pd.DataFrame
    future: Years
    baseline: Years
    statement: str
    scenario: str | None = None

    def __repr__(self) -> str:
        scenario = f" under {self.scenario}" if self.scenario else ""
        (first, last), (start, end) = self.future, self.baseline
        return f"Change from {start}-{end} to {first}-{last}{scenario}: {self.mean.regional_change}"


@dataclass(frozen=True)
class VariableMaps:
    """One variable's results. What the record was too short for is None, and `left_out` says why.

    Attributes
    ----------
    mean
        value, low, high (90%) and extrapolated (0 or 1) as (lat, lon). For rain, the mean annual total.
    mean_label
        What `mean` is, such as "Mean annual rainfall".
    method_means
        The same mean by every method, (method, lat, lon).
    monthly_normals, seasonal_normals, annual
        (month, lat, lon), (season, lat, lon) and (time, lat, lon).
    station_means
        The same mean at each station, indexed by station.
    trend
        As `trend` returns it.
    station_trends
        Indexed by station: slope, slope_low, slope_high, p_value, significant.
    projections
        One per scenario, or the one that continues the observed trend.
    zones
        A GeoDataFrame, one row per zone: zone, geometry, mean, slope, projected_change.
    """

    variable: Variable
    method: str
    period: Years
    mean: xr.Dataset
    mean_label: str
    method_means: xr.DataArray
    station_means: pd.Series
    validation: Validation
    monthly_normals: xr.DataArray | None = None
    seasonal_normals: xr.DataArray | None = None
    annual: xr.DataArray | None = None
    trend: xr.Dataset | None = None
    station_trends: pd.DataFrame | None = None
    eof: xr.Dataset | None = None
    projections: list[Projection] = field(default_factory=list)
    zones: Any = None
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Maps:
    """A whole run. `borders` is a GeoSeries of nearby countries, on the grid's longitudes."""

    title: str
    credit: str
    grid: Grid
    stations: Stations
    seasons: Seasons
    variables: list[VariableMaps]
    borders: Any = None
