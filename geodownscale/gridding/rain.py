"""Kriging for rain, which is skewed, often zero and never negative."""

import numpy as np
import pandas as pd

from geodownscale.gridding.completion import complete
from geodownscale.gridding.kriging import ALL, Kriging, Steps
from geodownscale.gridding.surfaces import Surfaces

WET_DAY_MM = 1
# Added to the normals, as a share of the mean rain, so that a shower in a dry season is no huge ratio.
_DRY_SEASON_FLOOR = 0.2
_FEWEST_TO_CALIBRATE = 200


class RainKriging(Kriging):
    """A value is the normal, kriged as a logarithm, times a kriged ratio.

    Interpolation smears showers into drizzle. So small daily amounts are pressed down until gauges left out get as
    many dry days and wet days as they measured, and the rest make up their total.
    """

    harmonics = 3

    def predict(self, sites: pd.DataFrame, steps: Steps = ALL) -> np.ndarray:
        features = self.frame_(sites)
        values = self.anomalies_.at(features, steps)
        values *= np.exp(self.seasons_[steps].astype("float32") @ self.normals_.at(features))
        return self._without_drizzle(values)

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
        rough = np.square(self._roughly_completed(np.sqrt(values)).clip(0))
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
        self.pieces_ = [(0.0, np.inf, 1.0)]
        if self.step == "day":
            self._fit_drizzle(value[present], observed[present])
        value = self._without_drizzle(value)
        spread = self._spread(value, normal, *self._variances(None, steps), steps)
        standard = (observed - value) / (spread + 1e-30)
        reaches = [standard[present & (spread > 1e-6) & ((value > 0) == wet)] for wet in (False, True)]
        tails = [np.quantile(each, [0.05, 0.95]) if len(each) >= 20 else [-1.645, 1.645] for each in reaches]
        self.reaches_ = np.array(tails) * self._allowance

    def _fit_drizzle(self, value: np.ndarray, observed: np.ndarray) -> None:
        if min((observed >= WET_DAY_MM).sum(), (observed == 0).sum()) < _FEWEST_TO_CALIBRATE:
            return
        dry, wet = np.quantile(value, [np.mean(observed == 0), np.mean(observed < WET_DAY_MM)])
        if wet <= dry:
            return
        heavy = 3 * max(wet, WET_DAY_MM)
        self.pieces_ = [(dry, wet, WET_DAY_MM / (wet - dry)), (wet, heavy, (heavy - WET_DAY_MM) / (heavy - wet))]
        gain = (observed.sum() - self._without_drizzle(value).sum()) / ((value - heavy).clip(0).sum() + 1e-9)
        self.pieces_.append((heavy, np.inf, float(np.clip(gain, 0.8, 1.25))))

    def _without_drizzle(self, values: np.ndarray) -> np.ndarray:
        """A rising line from zero, in pieces that each have a start, an end and a slope."""
        mapped = np.zeros_like(values)
        for start, end, slope in np.array(self.pieces_, values.dtype):
            mapped += slope * (values.clip(start, end) - start)
        return mapped
