"""Kriging for rain, which is skewed, often zero and never negative."""

import numpy as np
import pandas as pd

from geodownscale.gridding.completion import complete
from geodownscale.gridding.drizzle import fit_drizzle
from geodownscale.gridding.kriging import ALL, Kriging, Steps
from geodownscale.gridding.surfaces import Surfaces

# Added to the normals, as a share of the mean rain, so that a shower in a dry season is no huge ratio.
_DRY_SEASON_FLOOR = 0.2


class RainKriging(Kriging):
    """A value is the normal, kriged as a logarithm, times a kriged ratio.

    Interpolation smears showers into drizzle. So each site's small daily amounts are moved to the wetter days of the
    same month, as far as gives gauges left out the wet days that they measured.
    """

    harmonics = 3

    def predict(self, sites: pd.DataFrame, steps: Steps = ALL) -> np.ndarray:
        asked = np.arange(len(self.months_))[steps]
        rows = asked if self.drizzle_ is None else np.flatnonzero(np.isin(self.months_, self.months_[asked]))
        features = self.frame_(sites)
        values = self.anomalies_.at(features, rows)
        values *= np.exp(self.seasons_[rows].astype("float32") @ self.normals_.at(features))
        values.clip(0, out=values)
        if self.drizzle_ is None:
            return values
        return self.drizzle_.removed(values, self.months_[rows])[rows.searchsorted(asked)]

    def interval(self, sites: pd.DataFrame, steps: Steps = ALL) -> tuple[np.ndarray, np.ndarray]:
        features, value = self.frame_(sites), self.predict(sites, steps)
        normal = np.exp(self.seasons_[steps] @ self.normals_.at(features))
        spread = self._spread(value, normal, *self._variances(features, steps), steps)
        low, high = (value + spread * np.where(value > 0, wet, dry) for dry, wet in self.reaches_.T)
        return low, high

    def mean_interval(self, sites: pd.DataFrame, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factor = np.exp(self._mean_reach(sites))
        return mean / factor, mean * factor

    def _fit_parts(self, sites: pd.DataFrame, records: pd.DataFrame) -> np.ndarray:
        values = records.to_numpy().clip(0)
        rough = self._roughly_filled(values)
        floor = _DRY_SEASON_FLOOR * rough.mean() + 1e-9
        by_month = pd.DataFrame(rough).groupby(records.index.month.to_numpy()).transform("mean").to_numpy()
        self._log_normals = self._normals_of(np.log(by_month + floor))
        self.normals_ = self._normal_surfaces(self._log_normals)
        self.mean_size_ = self._size_of(np.log(rough.mean(0) + floor / 10))

        self._smooth_normals = self.normals_.at(self.stations_)
        normal = np.exp(self.seasons_ @ self._smooth_normals)
        mostly_wet = 2 * (values > 0).sum(1) > (~self.absent_).sum(1)
        kriger = self._anomaly_kriger(rough / normal, mostly_wet if mostly_wet.any() else ~mostly_wet)
        # A gauge's lasting excess over the smooth normal goes on through its gaps, or closing it would fake a trend.
        excess = (rough.sum(0) + floor) / ((rough / normal).mean(1) @ normal + floor)
        ratios = complete(values / (normal * excess), kriger.precision).clip(0) * excess
        self._mean_ratio = ratios.mean(1)
        self.anomalies_ = Surfaces(kriger, ratios)
        return ratios * normal

    def _roughly_filled(self, values: np.ndarray) -> np.ndarray:
        """Square roots share out a gauge's missing rain best, but fall short in total, which would fake a trend."""
        roots, amounts = self._roughly_completed(np.sqrt(values), values)
        shares = np.square(roots.clip(0)) * self.absent_
        totals = (amounts * self.absent_).sum(0).clip(0)
        return np.where(self.absent_, shares * totals / (shares.sum(0) + 1e-9), values)

    def _usual_size_weight(self, freedom: np.ndarray) -> np.ndarray:
        # A step that many gauges found dry is dry, whatever is usual for the month.
        return np.where(freedom < 3, 1, 1e-9)

    def _spread(
        self, value: np.ndarray, normal: np.ndarray, of_normals: np.ndarray, of_ratios: np.ndarray, steps: Steps
    ) -> np.ndarray:
        """Errors are larger in the wetter parts of a step's field."""
        wetness = (value / normal / (self._mean_ratio[steps, None] + 1e-9) + 0.2) / 1.2
        return np.sqrt(np.square(value) * of_normals + np.square(normal) * of_ratios * wetness)

    def _calibrate(self, steps: np.ndarray) -> None:
        observed, present = self.completed_[steps], ~self.absent_[steps]
        ratios = observed / np.exp(self.seasons_[steps] @ self._smooth_normals) - self.anomalies_.left_out_errors(steps)
        normal = np.exp(self.seasons_[steps] @ (self._log_normals - self.normals_.left_out_errors()))
        value = (ratios * normal).clip(0)
        months = self.months_[steps]
        self.drizzle_ = fit_drizzle(value, np.where(present, observed, np.nan), months) if self.step == "day" else None
        value = value if self.drizzle_ is None else self.drizzle_.removed(value, months)
        spread = self._spread(value, normal, *self._variances(None, steps), steps)
        standard = (observed - value) / (spread + 1e-30)
        reaches = [standard[present & (spread > 1e-6) & ((value > 0) == wet)] for wet in (False, True)]
        tails = [np.quantile(each, [0.05, 0.95]) if len(each) >= 20 else [-1.645, 1.645] for each in reaches]
        self.reaches_ = np.array(tails) * self._allowance
