"""Step changes against the neighbours, as when a station is moved or its instrument replaced.

Each month splits a station's departures from its neighbours into the six years before and after. So short a
view sees a step in full, but little of a real local trend, and the step must also stand when a trend is fitted
beside it. The strongest step in a neighbourhood is taken out
first, so that it is not blamed on the stations around it. Sizes come from fitting all stations' levels together.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geodownscale.quality.findings import STEP_CHANGE, rows
from geodownscale.quality.neighbours import Comparison, Neighbours, quantile
from geodownscale.quality.record import Record

WINDOW_YEARS = 6
SHORTEST_YEARS = 1.5
FEWEST_YEARS = 8
LEAST_SCORE = 5.0
LEAST_SCORE_BEYOND_TREND = 3.5
# Smaller steps matter little, and are hard to tell from real local change. Rain's is a log ratio.
LEAST_SIZE = {"temperature": 0.3, "humidity": 2.0, "rain": 0.15}
MOST_ROUNDS = 10


class Steps(NamedTuple):
    """Where steps lie, (station, month), and each month's level above that of the station's latest stretch."""

    at: np.ndarray
    level: np.ndarray


def report_steps(record: Record, neighbours: Neighbours, adjust: bool) -> pd.DataFrame:
    """Report each step, and return the cleaned table: with `adjust`, freed of them, keeping each station's mean."""
    variable, table = record.variable, record.cleaned()
    monthly, starts = record.by_month()
    per_year = 1 if record.step == "year" else 12
    if len(starts) < FEWEST_YEARS * per_year or np.count_nonzero(neighbours.weight, 1).max() < 3:
        return table
    scaled = variable.kind in ("rain", "non-negative")
    anomaly = _anomalies(monthly, record.months[starts], neighbours, scaled)
    steps = find_steps(anomaly, neighbours, per_year, LEAST_SIZE.get("rain" if scaled else variable.kind, 0))
    station, month = np.nonzero(steps.at)
    if not len(station):
        return table
    jumps = np.diff(steps.level, prepend=steps.level[:, :1]) * steps.at
    size, shared = jumps[station, month].astype(float), _shared(jumps, neighbours, per_year // 2)
    size, symbol = (
        (100 * np.expm1(size), "%") if scaled else (size, "points" if variable.kind == "humidity" else variable.symbol)
    )
    kinds = np.where(shared, f"{STEP_CHANGE}, shared", f"{STEP_CHANGE}, adjusted" if adjust else STEP_CHANGE)
    problems = [f"{kind}: {each:+.2f} {symbol} against its neighbours" for kind, each in zip(kinds, size, strict=True)]
    record.findings.append(
        rows(table.columns[station], problems, "kept", record.dates[starts[month]], record.name, size.round(2))
    )
    if not adjust:
        return table
    jumps[station[shared], month[shared]] = 0
    level = record.spread(jumps.cumsum(1), starts).T
    # Moving all to the latest level would add that one site's quirks to the normals, and map worse.
    if scaled:
        adjusted = table * np.exp(-level)
        return adjusted * (table.sum() / adjusted.sum()).fillna(1)
    adjusted = table - level
    return (adjusted + (table - adjusted).mean()).clip(*variable.bounds)


def _shared(jumps: np.ndarray, neighbours: Neighbours, within: int) -> np.ndarray:
    """For each step, whether two of the six nearest stations stepped the same way then. That may be real climate."""
    station, month = np.nonzero(jumps)
    near = neighbours.index[station, :6, None]
    when = (month[:, None, None] + np.arange(-within, within + 1)).clip(0, jumps.shape[1] - 1)
    alike = (jumps[near, when] * jumps[station, month, None, None] > 0) & (near != station[:, None, None])
    return alike.any(2).sum(1) >= 2


def find_steps(anomaly: np.ndarray, neighbours: Neighbours, per_year: int, least_size: float) -> Steps:
    """Search (station, time) anomalies, round by round, until no step is left."""
    residual = anomaly - neighbours.mean(anomaly)
    series = _Series(~np.isnan(residual), per_year)
    level = np.zeros_like(anomaly)
    for _ in range(MOST_ROUNDS):
        noise = _noise(residual - level, per_year)
        score, place = series.best_splits(residual, noise, least_size)
        if not score.any():
            break
        time = series.time[place]
        rivals = np.abs(time[neighbours.index] - time[:, None]) <= 3 * per_year
        taken = (score > 0) & (score >= (score[neighbours.index] * rivals).max(1))
        series.opens[place[taken]] = True
        level, residual = _fit_levels(anomaly, residual, series, neighbours, 2)
    if not level.any():
        return Steps(np.zeros(anomaly.shape, bool), level)
    # A step that stood in for a neighbour's shrinks once that one is found.
    level, residual = _fit_levels(anomaly, residual, series, neighbours, 2)
    series.close_small(level, least_size)
    level, _ = _fit_levels(anomaly, residual, series, neighbours, 4)
    at = np.zeros(anomaly.shape, bool)
    at[series.valid] = series.opens & ~series.firsts
    return Steps(at, level - level[:, -1:])


class _Series:
    """All stations' valid values end to end, cut into stretches: `opens` marks the first value of each."""

    def __init__(self, valid: np.ndarray, per_year: int) -> None:
        valid[valid.sum(1) < FEWEST_YEARS * per_year] = False
        self.valid, self.per_year = valid, per_year
        self.station, self.time = np.divmod(np.flatnonzero(valid), valid.shape[1])
        self.firsts = np.diff(self.station, prepend=-1) > 0
        self.opens = self.firsts.copy()

    def best_splits(self, residual: np.ndarray, noise: np.ndarray, least_size: float) -> tuple[np.ndarray, np.ndarray]:
        """Each station's highest score for a further step, in standard errors, and its place in the series."""
        edges = np.r_[np.flatnonzero(self.opens), len(self.opens)]
        lengths, place = np.diff(edges), np.arange(len(self.opens))
        start, stop = np.repeat(edges[:-1], lengths), np.repeat(edges[1:], lengths)
        window = WINDOW_YEARS * self.per_year
        before, after = np.minimum(place - start, window), np.minimum(stop - place, window)
        total = np.r_[0, np.cumsum(residual[self.valid], dtype=float)]
        size = np.abs(
            (total[place + after] - total[:-1]) / after - (total[:-1] - total[place - before]) / np.maximum(before, 1)
        )
        score = size * np.sqrt(before * after / (before + after)) / noise[self.station]
        roomy = np.minimum(before, after) >= max(SHORTEST_YEARS * self.per_year, 3)
        at = np.flatnonzero(roomy & (size >= least_size) & (score > LEAST_SCORE))
        at = at[_beyond_trend(total, start[at], at, stop[at]) > LEAST_SCORE_BEYOND_TREND * noise[self.station[at]]]
        # Of several assignments to one station the last stands, which is its highest.
        at = at[np.argsort(score[at])]
        best, best_place = np.zeros(len(residual)), np.zeros(len(residual), int)
        best[self.station[at]], best_place[self.station[at]] = score[at], at
        return best, best_place

    def levels(self, residual: np.ndarray) -> np.ndarray:
        """Each stretch's mean, less its station's, at every time; a stretch lasts until the next opens."""
        starts = np.flatnonzero(self.opens)
        sums = np.add.reduceat(residual[self.valid], starts, dtype=float)
        counts, station = np.diff(starts, append=len(self.opens)), self.station[starts]
        overall = np.bincount(station, sums)[station] / np.bincount(station, counts)[station]
        means = sums / counts - overall
        jumps = np.zeros(self.valid.shape, np.float32)
        first = self.firsts[starts]
        jumps[station, np.where(first, 0, self.time[starts])] = np.where(first, means, np.diff(means, prepend=0))
        return jumps.cumsum(1)

    def close_small(self, level: np.ndarray, least_size: float) -> None:
        self.opens &= self.firsts | (np.abs(np.diff(level[self.valid], prepend=0)) >= least_size)


def _beyond_trend(total: np.ndarray, start: np.ndarray, at: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """What a step at `at` adds to a straight line through start..stop-1, as the root of its sum of squares.

    `total` is the running sum of the series, starting at 0.
    """
    count, before = (stop - start).astype(float), (at - start).astype(float)
    whole, twice = total[stop] - total[start], np.cumsum(total)
    # By parts, the sum of each value times its distance from the middle.
    moment = (count - 1) / 2 * (total[stop] + total[start]) - (twice[stop - 1] - twice[start])
    spread, overlap = count * (count**2 - 1) / 12, before * (count - before) / 2
    left = total[at] - total[start] - whole * before / count + moment * overlap / spread
    return np.abs(left) / np.sqrt(2 * overlap / count - overlap**2 / spread)


def _fit_levels(
    anomaly: np.ndarray, residual: np.ndarray, series: _Series, neighbours: Neighbours, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Alternate between the stations' levels and their departures from neighbours freed of theirs."""
    for _ in range(rounds):
        level = series.levels(residual)
        residual = anomaly - neighbours.mean(anomaly - level)
    return series.levels(residual), residual


def _noise(residual: np.ndarray, per_year: int) -> np.ndarray:
    """The scatter of one value as it tells on a mean of years, which slow wandering makes larger than it looks."""
    years = residual[:, : residual.shape[1] // per_year * per_year].reshape(len(residual), -1, per_year)
    count = np.count_nonzero(years == years, axis=2)
    yearly = np.where(years == years, years, 0).sum(2) / np.where(count >= 0.6 * per_year, count, np.nan)
    slow = quantile(np.abs(np.diff(yearly)), 0.68, 4) * np.sqrt(per_year / 2)
    quick = quantile(np.abs(np.diff(residual)), 0.9, 4) / 1.645 / np.sqrt(2)
    return np.maximum(np.fmax(slow, quick), 1e-6)


def _anomalies(monthly: np.ndarray, months: np.ndarray, neighbours: Neighbours, scaled: bool) -> np.ndarray:
    """Amounts change by a factor, so they are compared as logarithms, in the months that are not nearly dry."""
    if scaled:
        usual = quantile(np.where(monthly > 0, monthly, np.nan), 0.5)[:, None]
        wet = neighbours.mean(monthly / usual) > 0.4
        monthly = np.log(np.where(wet, np.maximum(monthly, usual / 20), np.nan))
    return Comparison.of(monthly, months, neighbours, rounds=2).anomaly
