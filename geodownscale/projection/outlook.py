"""One scenario's numbers for a batch of cells. Nothing here holds a map, so it is cheap to send to a worker."""

from dataclasses import dataclass, replace

import numpy as np

from geodownscale.analysis.sen import sen_kendall
from geodownscale.analysis.years import LEAST_SHARE
from geodownscale.projection.ensemble import MEMBERS, Ensemble, around, departures, percentiles
from geodownscale.projection.lines import Record
from geodownscale.projection.models import Course, Model

_DAYS = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
# The rows of `cell_terms`; the past years' departures follow.
LEVEL, SLOPE, BASELINE, DEPARTURES = range(4)


def cell_terms(
    cells: np.ndarray, lat: np.ndarray, lon: np.ndarray, *, like: Record, model: Model, baseline: np.ndarray
) -> np.ndarray:
    """(cell, year, month) histories to all that any scenario needs of them, (cell, term, month)."""
    record = replace(like, values=cells, lat=lat, lon=lon)
    count = (~np.isnan(cells[:, baseline])).sum(1)
    normal = np.nansum(cells[:, baseline], 1, float) / np.where(count >= LEAST_SHARE * baseline.sum(), count, np.nan)
    return np.concatenate([np.stack([*model.course(record), normal], 1), departures(record)], 1)


@dataclass(frozen=True)
class Outlook:
    """`months` and `yearly` take `cell_terms`; the other methods take what `yearly` gives.

    `like` is a record without cells, for its years, driver and variable.
    """

    like: Record
    ensemble: Ensemble
    years: np.ndarray

    def months(self, terms: np.ndarray) -> np.ndarray:
        """(cell, value|low|high, month of the future)."""
        found = self._around(self._central(terms), self.ensemble.monthly_band(terms[:, DEPARTURES:]))
        return found.reshape(len(terms), 3, -1)

    def yearly(self, terms: np.ndarray) -> np.ndarray:
        """Annual totals or means, (cell, row): the future's central course, the baseline, the past departures."""
        months = terms.shape[2]
        shares = np.ones(months) if self.like.variable.summed or months == 1 else _DAYS / _DAYS.sum()
        return np.concatenate([self._central(terms), terms[:, BASELINE:]], 1) @ shares

    def annual(self, yearly: np.ndarray) -> np.ndarray:
        """(cell, value|low|high, year)."""
        central, _, past = self._split(yearly)
        return self._around(central, self.ensemble.band(past))

    def mean(self, yearly: np.ndarray) -> np.ndarray:
        """(cell, 6): value, low and high of the period's mean, then of its change from the baseline."""
        central, baseline, past = self._split(yearly)
        found = self._around(central.mean(1), self.ensemble.averaged().band(past)[..., 0])
        return np.concatenate([found, found - baseline[:, None]], 1)

    def trend(self, yearly: np.ndarray) -> np.ndarray:
        """(cell, 4): the median, low and high of the members' slopes, and the share that are significant."""
        central, _, past = self._split(yearly)
        members = self.like.bounded(central[..., None] + self.ensemble.members(past)).swapaxes(1, 2)
        found = sen_kendall(members.reshape(-1, len(self.years)), self.years)
        low, median, high = percentiles(found.slope.reshape(-1, MEMBERS))
        share = (found.p_value < 0.05).reshape(-1, MEMBERS).mean(1)
        return np.stack([median, low, high, np.where(np.isnan(median), np.nan, share)], 1)

    def basis(self, yearly: np.ndarray) -> np.ndarray:
        """(cell, future and past years): the maps of which `mixing` makes the members."""
        central, _, past = self._split(yearly)
        return np.concatenate([central - central[:, :1], past], 1)

    def mixing(self) -> np.ndarray:
        """(member and future year, basis): each member's departures from its own mean."""
        ahead = len(self.years)
        mixing = np.concatenate([np.broadcast_to(np.eye(ahead), (MEMBERS, ahead, ahead)), self.ensemble.weights], 2)
        return (mixing - mixing.mean(1, keepdims=True)).reshape(MEMBERS * ahead, -1)

    def _central(self, terms: np.ndarray) -> np.ndarray:
        return Course(terms[:, LEVEL], terms[:, SLOPE]).at(self.like, self.ensemble.driver)

    def _around(self, central: np.ndarray, band: np.ndarray) -> np.ndarray:
        return around(central, band, self.like.variable.bounds).swapaxes(0, 1)

    def _split(self, yearly: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ahead = len(self.years)
        return yearly[:, :ahead], yearly[:, ahead], yearly[:, ahead + 1 :]
