"""Possible futures, each held as weights on the past years' departures from the trend.

A member's year is the central course, plus the weather of one past year over the whole map, plus an error of the
fitted line. Both are sums of past departures, so every member is coherent in space and from month to month.
"""

from dataclasses import dataclass

import numpy as np

from geodownscale.projection.lines import Record

MEMBERS = 200
VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Ensemble:
    """`weights` is (member, future year, past year); `driver` is the future years' own."""

    weights: np.ndarray
    driver: np.ndarray

    @property
    def batch(self) -> int:
        """How many series to expand into members at a time."""
        return max(VALUES_AT_ONCE // self.weights[..., 0].size, 1)

    def members(self, departures: np.ndarray) -> np.ndarray:
        """(series, past year) to each member's (series, future year, member) departure from the central course."""
        members, ahead, past = self.weights.shape
        flat = self.weights.transpose(2, 1, 0).reshape(past, -1).astype(departures.dtype)
        return (departures @ flat).reshape(len(departures), ahead, members)

    def band(self, departures: np.ndarray) -> np.ndarray:
        """The 5th and 95th percentiles of `members`, (2, series, future year)."""
        starts = range(0, len(departures), self.batch)
        return np.concatenate([percentiles(self.members(departures[at : at + self.batch]))[::2] for at in starts], 1)

    def monthly_band(self, departures: np.ndarray) -> np.ndarray:
        """The same for (cell, past year, month) departures, as (2, cell, future year, month)."""
        cells, past, months = departures.shape
        return self.band(departures.transpose(0, 2, 1).reshape(-1, past)).reshape(2, cells, months, -1).swapaxes(2, 3)

    def averaged(self) -> "Ensemble":
        """The ensemble of means over the future years."""
        return Ensemble(self.weights.mean(1, keepdims=True), self.driver.mean(keepdims=True))


def percentiles(members: np.ndarray) -> np.ndarray:
    """The 5th, 50th and 95th percentiles along the last axis, which is sorted in place, as a new first axis."""
    members.sort()
    ranks = np.array([1, 10, 19]) * members.shape[-1] // 20
    return np.moveaxis(members[..., ranks - 1] + members[..., ranks], -1, 0) / 2


def around(central: np.ndarray, band: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    """Value, low and high. In a month that is nearly always dry the mean can lie past the 95th percentile."""
    return np.stack([central, central + band[0].clip(max=0), central + band[1].clip(min=0)]).clip(*bounds)


def departures(record: Record) -> np.ndarray:
    """(cell, year, month) residuals, enlarged for what fitting a line took out of them and for gaps."""
    lines = record.lines
    return lines.residuals * np.sqrt(len(record.years) / (lines.count - 2))[:, None]


def draw(record: Record, driver: np.ndarray, seed: int) -> Ensemble:
    """Members for the years with that driver. They are the same for every scenario but for the reach of the line."""
    rng = np.random.default_rng(seed)
    return Ensemble(_line_errors(record, driver, rng) + _weather(record, len(driver), rng), driver)


def _weather(record: Record, ahead: int, rng: np.random.Generator) -> np.ndarray:
    """One past year per member and future year. Each is used equally often, and warm follows warm as it did."""
    yearly = np.nansum(record.lines.residuals * record.area[..., None], (0, 2))
    shares = np.argsort(yearly, kind="stable")
    state, memory = rng.normal(size=MEMBERS), record.persistence
    chosen = np.empty((MEMBERS, ahead), int)
    for year in range(ahead):
        chosen[:, year] = shares[((state.argsort().argsort() + rng.random()) * len(shares) / MEMBERS).astype(int)]
        state = memory * state + np.sqrt(1 - memory**2) * rng.normal(size=MEMBERS)
    return np.eye(len(shares))[chosen]


def _line_errors(record: Record, driver: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How far the fitted level and slope would move had the past departures come out otherwise."""
    count, memory = len(record.years), record.persistence
    reach = (driver - record.driver.mean()) / record.driver.std()
    noise = rng.normal(size=(2, MEMBERS // 2, count))
    level, slope = np.concatenate([noise, -noise], 1)
    return (level[:, None] + slope[:, None] * reach[:, None]) * np.sqrt((1 + memory) / (1 - memory)) / count
