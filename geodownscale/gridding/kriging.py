"""The default gridder: kriging of normals plus anomalies."""

from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from geodownscale.core.periods import Step
from geodownscale.gridding.completion import STEPS_A_MONTH, complete, seasonal_basis
from geodownscale.gridding.covariance import learn
from geodownscale.gridding.features import Features, Frame
from geodownscale.gridding.samples import anomaly_samples, normal_samples
from geodownscale.gridding.surfaces import Kriger, Surfaces

Steps = slice | np.ndarray
ALL = slice(None)

# How many stations' worth of weight the month's usual size of anomaly has, beside the step's own.
_USUAL_SIZE_WEIGHT = 10
_CALIBRATION_VALUES = 200_000


class Kriging:
    """A value is a smooth seasonal cycle, the normals, plus an anomaly; each part has its own covariance.

    `lapse_rate` (per metre) is the prior effect of height. The stations correct it within their range of heights.
    Every step and every station given to `fit` has at least one value.
    """

    harmonics = 2

    def __init__(self, step: Step = "month", lapse_rate: float = 0) -> None:
        self.step = step
        self.lapse_rate = lapse_rate

    def fit(self, sites: pd.DataFrame, records: pd.DataFrame) -> Self:
        self.frame_ = Frame(sites)
        self.stations_ = self.frame_(sites)
        self.absent_ = records.isna().to_numpy()
        self.months_ = np.unique(records.index.year * 12 + records.index.month, return_inverse=True)[1]
        self.seasons_ = seasonal_basis(records.index, self.step, self.harmonics)
        # Readings stay to the last bit, as rounding alone changes how a forest breaks its ties.
        self.completed_ = np.where(self.absent_, self._fit_parts(sites, records), records)
        self._size_anomalies(records.index.month.to_numpy())
        self._calibrate(self._calibration_steps())
        return self

    def predict(self, sites: pd.DataFrame, steps: Steps = ALL) -> np.ndarray:
        """(step, site) values."""
        features = self.frame_(sites)
        normals = self.normals_.at(features)
        normals[0] += self.lapse_rate * sites["elevation"].to_numpy()
        values = self.anomalies_.at(features, steps)
        values += self.seasons_[steps].astype("float32") @ normals
        return values

    def interval(self, sites: pd.DataFrame, steps: Steps = ALL) -> tuple[np.ndarray, np.ndarray]:
        """The bounds that hold 90% of what new stations at these sites would measure."""
        value, reach = (
            self.predict(sites, steps),
            self.reach_ * np.sqrt(sum(self._variances(self.frame_(sites), steps))),
        )
        return value - reach, value + reach

    def mean_interval(self, sites: pd.DataFrame, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for the mean over all steps."""
        reach = self._mean_reach(sites)
        return mean - reach, mean + reach

    def _fit_parts(self, sites: pd.DataFrame, records: pd.DataFrame) -> np.ndarray:
        """Set `normals_` and `anomalies_`, and return the records with their gaps filled."""
        by_height = self.lapse_rate * sites["elevation"].to_numpy()
        values = records.to_numpy() - by_height
        [rough] = self._roughly_completed(values)
        kriger = self._anomaly_kriger(rough - self.seasons_ @ self._normals_of(rough), np.ones(len(values), bool))
        filled = complete(values, kriger.precision, self.seasons_, start=rough)
        normals = self._normals_of(filled)
        self.normals_ = self._normal_surfaces(normals)
        self.mean_size_ = self._size_of(normals[0])
        self.anomalies_ = Surfaces(kriger, filled - self.seasons_ @ normals)
        return filled + by_height

    def _roughly_completed(self, *tables: np.ndarray) -> list[np.ndarray]:
        precision = Kriger(self.stations_, learn(self.stations_)).precision
        return [complete(values, precision, self.seasons_, tolerance=3e-3) for values in tables]

    def _normals_of(self, filled: np.ndarray) -> np.ndarray:
        return self.seasons_.T @ filled / len(filled)

    def _normal_surfaces(self, normals: np.ndarray) -> Surfaces:
        # A record of a few months tells less about the normals.
        reports = (~self.absent_).sum(0)
        noise = 1 + 4 * STEPS_A_MONTH[self.step] ** 0.5 * (1 / reports - 1 / reports.max())
        covariance = learn(self.stations_, normal_samples(self.stations_, normals), noise)
        return Surfaces(Kriger(self.stations_, covariance, noise), normals)

    def _size_of(self, normal: np.ndarray) -> float:
        return Surfaces(self.normals_.kriger, normal[None]).energy[0] / self._freedom

    def _anomaly_kriger(self, anomalies: np.ndarray, usable: np.ndarray) -> Kriger:
        """Learn the covariance, then trust less the stations that often disagree with their neighbours."""
        observed = np.where(self.absent_, np.nan, anomalies)
        covariance = learn(self.stations_, anomaly_samples(self.stations_, observed, usable))
        steps = np.intersect1d(self._calibration_steps(), np.flatnonzero(usable))
        present, noise = ~self.absent_[steps], np.ones(anomalies.shape[1])
        kriger = Kriger(self.stations_, covariance)
        for _ in range(2):
            trial = Surfaces(kriger, anomalies[steps])
            surprise = np.square(trial.solved) / kriger.precision.diagonal() * present + 1e-12 * present
            surprise *= (present.sum(1) / surprise.sum(1))[:, None]
            noise *= np.clip((surprise.sum(0) + 20) / (present.sum(0) + 20), 0.5, 3)
            kriger = Kriger(self.stations_, covariance, noise)
        return kriger

    def _size_anomalies(self, months: np.ndarray) -> None:
        freedom, energy = (~self.absent_).sum(1) - 1, self.anomalies_.energy
        overall = energy.sum() / max(freedom.sum(), 1)
        usual = (np.bincount(months, energy) + overall) / (np.bincount(months, freedom) + 1)
        weight = self._usual_size_weight(freedom)
        self.anomaly_size_ = (energy + weight * usual[months]) / (freedom + weight)

    def _usual_size_weight(self, freedom: np.ndarray) -> np.ndarray:
        return np.full(len(freedom), _USUAL_SIZE_WEIGHT)

    def _variances(self, sites: Features | None, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Of the normals and of the anomalies, (step, site); given no sites, at each station left out in turn."""
        normals, anomalies = self.normals_.kriger, self.anomalies_.kriger
        if sites is None:
            of_normals, of_anomalies = 1 / normals.precision.diagonal(), 1 / anomalies.precision.diagonal()
        else:
            of_normals, of_anomalies = normals.variance(sites), anomalies.variance(sites, self.absent_[steps])
        normal_size = np.square(self.seasons_[steps]) @ self.normals_.energy / self._freedom
        return normal_size[:, None] * of_normals, self.anomaly_size_[steps, None] * of_anomalies

    def _calibrate(self, steps: np.ndarray) -> None:
        """Set the intervals' reach by the errors at stations left out, which are not Gaussian."""
        errors = self.seasons_[steps] @ self.normals_.left_out_errors() + self.anomalies_.left_out_errors(steps)
        standard = np.abs(errors) / np.sqrt(sum(self._variances(None, steps)) + 1e-30)
        self.reach_ = np.quantile(standard[~self.absent_[steps]], 0.9) * self._allowance

    def _mean_reach(self, sites: pd.DataFrame) -> np.ndarray:
        variance = self.normals_.kriger.variance(self.frame_(sites)) * self.mean_size_
        return ndtri(0.95) * self._allowance * np.sqrt(variance)

    def _calibration_steps(self) -> np.ndarray:
        """Whole months of days, as the rain of one day depends on the rest of its month."""
        sizes = np.bincount(self.months_)
        order = np.random.default_rng(0).permutation(len(sizes))
        wanted = max(_CALIBRATION_VALUES // self.absent_.shape[1], 100)
        return np.flatnonzero(np.isin(self.months_, order[: sizes[order].cumsum().searchsorted(wanted) + 1]))

    @property
    def _freedom(self) -> int:
        return max(self.absent_.shape[1] - 1, 1)

    @property
    def _allowance(self) -> float:
        """A station left out still had a say in the covariance, and few stations leave the errors' size in doubt."""
        return 1.04 * stdtrit(self._freedom, 0.95) / ndtri(0.95)
