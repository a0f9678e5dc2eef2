"""A fitted model and its ensemble, spread over every cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from geodownscale.analysis.eof import PC_ATTRS, decompose
from geodownscale.analysis.sen import sen_kendall
from geodownscale.analysis.tiles import area_weights, held, over_cells, settled
from geodownscale.analysis.trend import PAIRS_AT_ONCE, slope_attrs
from geodownscale.analysis.years import LEAST_SHARE, first_days
from geodownscale.projection.ensemble import MEMBERS, Ensemble, around, departures, percentiles
from geodownscale.projection.lines import Record
from geodownscale.projection.models import Course, Model

_DAYS = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_ENDS = ("", ", 5th percentile", ", 95th percentile")
# The rows of `fitted_terms`; the past years' departures follow.
LEVEL, SLOPE, BASELINE, DEPARTURES = range(4)
CELLS_AT_ONCE = 1024


def fitted_terms(table: xr.DataArray, sample: Record, model: Model, baseline: np.ndarray) -> xr.DataArray:
    """All that any scenario needs of each cell, as (term, part, lat, lon). `baseline` flags the baseline's years."""

    def terms(cells: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        record = replace(sample, values=cells, lat=lat, lon=lon)
        count = (~np.isnan(cells[:, baseline])).sum(1)
        normal = np.nansum(cells[:, baseline], 1, float) / np.where(
            count >= LEAST_SHARE * baseline.sum(), count, np.nan
        )
        return np.concatenate([np.stack([*model.course(record), normal], 1), departures(record)], 1)

    sizes = {"term": DEPARTURES + table.sizes["year"], "part": table.sizes["part"]}
    return held(over_cells(terms, table, sizes, table.lat, table.lon, batch=CELLS_AT_ONCE))


@dataclass(frozen=True)
class Future:
    """One scenario's maps. Each is computed at once if small, and otherwise lazy."""

    terms: xr.DataArray
    sample: Record
    ensemble: Ensemble
    years: np.ndarray

    def monthly(self) -> xr.Dataset:
        def bands(cells: np.ndarray) -> np.ndarray:
            found = around(self._central(cells), self.ensemble.monthly_band(cells[:, DEPARTURES:]), self._bounds)
            return found.reshape(3, len(cells), -1).swapaxes(0, 1)

        variable, parts = self.sample.variable, self.terms.sizes["part"]
        found = self._map(bands, self.terms, {"end": 3, "time": len(self.years) * parts})
        attrs = variable.attrs | {"step": "month" if parts == 12 else "year"}
        names = [variable.slug, f"{variable.slug}_low", f"{variable.slug}_high"]
        return _banded(found.assign_coords(time=first_days(self.years, parts)), names, attrs, "projected")

    def annual(self) -> xr.Dataset:
        found = self._map(self._years_bands, self._yearly, {"end": 3, "time": len(self.years)})
        attrs = self.sample.variable.attrs | {"step": "year"}
        return _banded(found.assign_coords(time=first_days(self.years)), ["value", "low", "high"], attrs, "projected")

    def mean(self) -> xr.Dataset:
        """The attribute `regional_change` gives the change of the area mean, whose interval no map of them can."""
        found, variable = self._map(self._period_means, self._yearly, {"end": 6}), self.sample.variable
        plain = {"long_name": variable.label, "units": variable.units}
        change, low, high = self._period_means(self._area_mean)[0, 3:]
        units = f"{variable.symbol} a year" if variable.summed else variable.symbol
        return (
            _banded(found[:3], ["value", "low", "high"], variable.attrs, "projected mean")
            .assign(_banded(found[3:], ["change", "change_low", "change_high"], plain, "projected change in"))
            .assign_attrs(regional_change=f"{change:+.2f} {units} (90%: {low:+.2f} to {high:+.2f})")
        )

    def regional(self) -> pd.DataFrame:
        found = self._years_bands(self._area_mean)[0].T
        return pd.DataFrame(found, pd.Index(self.years, name="year"), ["value", "low", "high"])

    def trend(self) -> xr.Dataset:
        def over_members(cells: np.ndarray) -> np.ndarray:
            central, _, past = self._split(cells)
            members = self.sample.bounded(central[..., None] + self.ensemble.members(past)).swapaxes(1, 2)
            found = sen_kendall(members.reshape(-1, len(self.years)), self.years)
            low, median, high = percentiles(found.slope.reshape(-1, MEMBERS))
            share = (found.p_value < 0.05).reshape(-1, MEMBERS).mean(1)
            return np.stack([median, low, high, np.where(np.isnan(median), np.nan, share)], 1)

        batch = max(PAIRS_AT_ONCE // (MEMBERS * len(self.years) ** 2), 1)
        found = settled(over_cells(over_members, self._yearly, {"statistic": 4}, batch=batch))
        described = slope_attrs(self.sample.variable) | {
            "significant_share": {"long_name": "share of members whose trend is significant at 5%", "units": "1"}
        }
        maps = {name: found[index].assign_attrs(attrs) for index, (name, attrs) in enumerate(described.items())}
        return xr.Dataset(maps, attrs=self._span)

    def eof(self, modes: int = 3) -> xr.Dataset:
        """Of every member's departures from its own mean. No more samples are independent than there are past years."""
        ahead, past = self.ensemble.weights.shape[1:]

        def maps(cells: np.ndarray) -> np.ndarray:
            central, _, residuals = self._split(cells)
            return np.concatenate([central - central.mean(1, float, keepdims=True), residuals], 1)

        basis = over_cells(maps, self._yearly, {"basis": ahead + past}, batch=CELLS_AT_ONCE)
        mixing = np.concatenate([np.broadcast_to(np.eye(ahead), (MEMBERS, ahead, ahead)), self.ensemble.weights], 2)
        mixing -= mixing.mean(1, keepdims=True)
        found, series = decompose(
            basis, mixing.reshape(MEMBERS * ahead, -1), self.sample.variable, modes=modes, independent=past
        )
        low, median, high = percentiles(series.reshape(MEMBERS, ahead, -1).transpose(1, 2, 0).copy())
        pcs = xr.DataArray([median, low, high], {"time": first_days(self.years)}, ("end", "time", "mode"))
        return found.assign(_banded(pcs, ["pc", "pc_low", "pc_high"], PC_ATTRS, "members'")).assign_attrs(self._span)

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.sample.variable.bounds

    @property
    def _span(self) -> dict[str, int]:
        return {"first_year": int(self.years[0]), "last_year": int(self.years[-1]), "members": MEMBERS}

    def _central(self, cells: np.ndarray) -> np.ndarray:
        return Course(cells[:, LEVEL], cells[:, SLOPE]).at(self.sample, self.ensemble.driver)

    @cached_property
    def _yearly(self) -> xr.DataArray:
        """Annual totals or means of the future's central course, then the baseline, then the past departures."""
        parts = self.terms.sizes["part"]
        shares = np.ones(parts) if self.sample.variable.summed or parts == 1 else _DAYS / _DAYS.sum()

        def whole_years(cells: np.ndarray) -> np.ndarray:
            return np.concatenate([self._central(cells), cells[:, BASELINE:]], 1) @ shares

        sizes = {"row": len(self.years) + self.terms.sizes["term"] - BASELINE}
        return held(over_cells(whole_years, self.terms, sizes, batch=CELLS_AT_ONCE))

    @cached_property
    def _area_mean(self) -> np.ndarray:
        """The whole region as one cell of `_yearly`."""
        return self._yearly.weighted(area_weights(self.terms)).mean(["lat", "lon"]).to_numpy()[None]

    def _years_bands(self, cells: np.ndarray) -> np.ndarray:
        central, _, past = self._split(cells)
        return around(central, self.ensemble.band(past), self._bounds).swapaxes(0, 1)

    def _period_means(self, cells: np.ndarray) -> np.ndarray:
        central, baseline, past = self._split(cells)
        found = around(central.mean(1), self.ensemble.averaged().band(past)[..., 0], self._bounds)
        return np.concatenate([found, found - baseline]).T

    def _split(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ahead = len(self.years)
        return cells[:, :ahead], cells[:, ahead], cells[:, ahead + 1 :]

    @staticmethod
    def _map(kernel: Callable, field: xr.DataArray, sizes: dict[str, int]) -> xr.DataArray:
        return settled(over_cells(kernel, field, sizes, batch=CELLS_AT_ONCE // 4))


def _banded(found: xr.DataArray, names: list[str], attrs: dict[str, str], prefix: str) -> xr.Dataset:
    """A value and the two ends of its interval, from the first dimension."""
    return xr.Dataset(
        {
            name: found[index].assign_attrs(attrs, long_name=f"{prefix} {attrs['long_name']}{end}")
            for index, (name, end) in enumerate(zip(names, _ENDS, strict=True))
        }
    )
