"""Possible futures, each held as weights on the past years' departures from the trend.

A member's year is the central course, plus the weather of one past year over the whole map, plus an error of the
fitted line. Both are sums of past departures, so every member is coherent in space and from month to month.
"""

from dataclasses import dataclass

import numpy as np

from geodownscale.projection.lines import Record

MEMBERS = 200
# How much of the error of its own trend a month keeps, given that most of its trend is the whole year's.
OWN_TREND = 0.5
VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Ensemble:
    """Members as (member, future year, past year) weights.

    Attributes
    ----------
    weights
        What makes a member's years from the past years' departures.
    shared
        The part of `weights` that moves all of a year's months together, as the error of a trend pooled over them does.
    driver
        Of the future years.
    """

    weights: np.ndarray
    shared: np.ndarray
    driver: np.ndarray

    def members(self, departures: np.ndarray) -> np.ndarray:
        """(cell, past year) to each member's (cell, future year, member) departure from the central course."""
        return _expanded(departures, _flat(self.weights, departures.dtype))

    def band(self, departures: np.ndarray) -> np.ndarray:
        """The 5th and 95th percentiles of `members`, (2, cell, future year)."""
        return _band(departures, self.weights)

    def monthly_band(self, departures: np.ndarray) -> np.ndarray:
        """The same for (cell, past year, month) departures, as (2, cell, future year, month)."""
        cells, past, months = departures.shape
        spread = departures.std(1, keepdims=True)
        # Each month takes a share of its year's departure in proportion to how much it varies.
        shares = spread / np.nansum(spread, 2, keepdims=True).clip(1e-30)
        both = np.concatenate([departures, np.nansum(departures, 2, keepdims=True) * shares], 1)
        weights = np.concatenate([self.weights - self.shared, self.shared], 2)
        band = _band(both.transpose(0, 2, 1).reshape(-1, 2 * past), weights)
        return band.reshape(2, cells, months, -1).swapaxes(2, 3)

    def averaged(self) -> "Ensemble":
        """The ensemble of means over the future years."""
        weights, shared = (each.mean(1, keepdims=True) for each in (self.weights, self.shared))
        return Ensemble(weights, shared, self.driver.mean(keepdims=True))


def _flat(weights: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return weights.transpose(2, 1, 0).reshape(weights.shape[2], -1).astype(dtype)


def _expanded(departures: np.ndarray, flat: np.ndarray) -> np.ndarray:
    return (departures @ flat).reshape(len(departures), -1, MEMBERS)


def _band(departures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Members exist for only a few series at a time."""
    flat = _flat(weights, departures.dtype)
    batch = max(VALUES_AT_ONCE // flat.shape[1], 1)
    starts = range(0, len(departures), batch)
    return np.concatenate([percentiles(_expanded(departures[at : at + batch], flat))[::2] for at in starts], 1)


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
    level, slope = _line_errors(record, driver, rng)
    errors = (level + slope) * np.sqrt((1 + record.persistence) / (1 - record.persistence))
    return Ensemble(errors + _weather(record, len(driver), rng), errors - level - OWN_TREND * slope, driver)


def _weather(record: Record, ahead: int, rng: np.random.Generator) -> np.ndarray:
    """One past year per member and future year. Each is used equally often, and warm follows warm as it did.

    The second half of the members are the first half backwards, so chance adds no trend to their median.
    """
    yearly = np.nansum(record.lines.residuals * record.area[..., None], (0, 2))
    ordered = np.argsort(yearly, kind="stable")
    half, memory = MEMBERS // 2, record.persistence
    state, chosen = rng.normal(size=half), np.empty((half, ahead), int)
    for year in range(ahead):
        chosen[:, year] = ordered[((state.argsort().argsort() + rng.random()) * len(ordered) / half).astype(int)]
        state = memory * state + np.sqrt(1 - memory**2) * rng.normal(size=half)
    return np.eye(len(ordered))[np.concatenate([chosen, chosen[:, ::-1]])]


def _line_errors(record: Record, driver: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """How far the fitted level and slope would move had the past departures come out otherwise."""
    count = len(record.years)
    reach = (driver - record.driver.mean()) / record.driver.std()
    noise = rng.normal(size=(2, MEMBERS // 2, count))
    level, slope = np.concatenate([noise, -noise], 1)
    return level[:, None] / count, slope[:, None] * reach[:, None] / count
