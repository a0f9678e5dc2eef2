"""Stuck instruments, and stretches copied from another year.

Equal values arise by chance, the more so the coarser the rounding and the steadier the climate. So a run of
them is judged by how often that station's values match at all, not by a fixed length.
"""

from typing import NamedTuple

import numpy as np

from geodownscale.quality.neighbours import by_season
from geodownscale.quality.record import Record, where

# Chance must give such a run at fewer than one station in this many.
ODDS = 1_000
# One day's match makes the next likelier, so days count for less than independent evidence.
WORTH = {"day": 0.5, "month": 1.0, "year": 1.0}
SHORTEST_STUCK = {"day": 7, "month": 4, "year": 4}
SHORTEST_COPY = {"day": 7, "month": 3}
LIGHT_RAIN_MM = {"day": 1.0, "month": 10.0, "year": 10.0}


class Run(NamedTuple):
    """The times start..stop-1 at a station equal those `lag` steps before."""

    station: int
    start: int
    stop: int
    lag: int


def drop_stuck(record: Record) -> None:
    """Drop runs of one value. Dry spells, drizzle and saturated air are real, and stay."""
    runs = _improbable_runs(_telling(record), None, range(1, 2), SHORTEST_STUCK[record.step] - 1, WORTH[record.step])
    if _is_the_rule(runs, record):
        return
    stations: list[int] = []
    times: list[int] = []
    problems: list[str] = []
    # Snow depth or a lake's level can truly stand still, so there only the run's start is noted.
    drop = record.variable.kind in ("temperature", "rain", "humidity")
    for station, start, stop, _ in runs:
        stuck = range(start - 1, stop if drop else start)
        stations += [station] * len(stuck)
        times += stuck
        problems += [f"stuck value: the same for {stop - start + 1} {record.step}s"] * len(stuck)
    (record.drop if drop else record.note)((np.array(stations, int), np.array(times, int)), problems)


def drop_copies(record: Record, residual: np.ndarray | None = None) -> None:
    """Drop stretches that repeat the same dates of another year.

    The later one goes, unless `residual`, the departure from the neighbours, shows that the earlier is the copy.
    """
    if record.step == "year":
        return
    dates, daily = record.dates, record.step == "day"
    times, year = np.flatnonzero((dates.month != 2) | (dates.day != 29)), 365 if daily else 12
    telling, firm = _telling(record).take(times, 1), record.values.take(times, 1)
    if not daily:
        # Days copied to or from a leap year give February another mean.
        firm[:, (dates.month == 2) & dates.is_leap_year] = np.nan
    lags = range(year, len(times), year)
    runs = _improbable_runs(telling, firm, lags, SHORTEST_COPY[record.step], WORTH[record.step])
    if _is_the_rule(runs, record):
        return
    # For each copied value, how many years away its source is.
    source = np.zeros(telling.shape, np.int16) if daily else _copied_across_network(telling, lags)
    for station, start, stop, lag in runs:
        copy = np.arange(start, stop)
        copy = copy[~np.isnan(record.values[station, times[copy]] + record.values[station, times[copy - lag]])]
        if residual is not None and _fits_worse(residual[station, times[copy - lag]], residual[station, times[copy]]):
            source[station, copy[source[station, copy] == -lag // year]] = 0
            copy, lag = copy - lag, -lag
        source[station, copy] = -lag // year
    stations, copies = where(source != 0)
    years = dates.year.to_numpy()[times[copies]] + source[stations, copies]
    record.drop((stations, times[copies]), [f"copied from another year: same as {each}" for each in years])


def _telling(record: Record) -> np.ndarray:
    """The values whose repetition would mean something: not those that rest at a bound, nor light rain."""
    values, (low, high) = record.values, record.variable.bounds
    if record.variable.summed:
        return np.where(values >= LIGHT_RAIN_MM[record.step], values, np.nan)
    telling = (values > low) & (values < high)
    if record.variable.kind in ("non-negative", "other"):
        # Counts such as frost days rest at 0 or at 31 for whole seasons.
        lower, median, upper = (by_season(values, record.months, share) for share in (0.25, 0.5, 0.75))
        usual = np.where((median == lower) | (median == upper), median, np.nan)
        telling &= (values != 0) & (values != usual.take(record.months, 1))
    return np.where(telling, values, np.nan)


def _is_the_rule(runs: list[Run], record: Record) -> bool:
    """A network that mostly repeats itself holds normals or a model's output, not slips."""
    repeated = np.zeros(record.values.shape, bool)
    for station, start, stop, _ in runs:
        repeated[station, start:stop] = True
    present = ~np.isnan(record.values)
    return bool(np.count_nonzero(repeated & present) > 0.55 * np.count_nonzero(present))


def _fits_worse(earlier: np.ndarray, later: np.ndarray) -> bool:
    both = ~np.isnan(earlier + later)
    return both.sum() >= 6 and bool(earlier[both].var() > 4 * later[both].var())


def _copied_across_network(telling: np.ndarray, lags: range) -> np.ndarray:
    """Single months that far more stations than chance allows took from one year, as that year's distance."""
    source = np.zeros(telling.shape, np.int16)
    counts = ~np.isnan(telling)
    matches, trials = np.zeros((2, len(lags), telling.shape[1]))
    for row, lag in enumerate(lags):
        matches[row, lag:] = (telling[:, lag:] == telling[:, :-lag]).view(np.uint8).sum(0, dtype=np.uint16)
        trials[row, lag:] = (counts[:, lag:] & counts[:, :-lag]).view(np.uint8).sum(0, dtype=np.uint16)
    month = np.arange(telling.shape[1]) % 12
    chance = np.bincount(month, matches.sum(0)) / np.maximum(np.bincount(month, trials.sum(0)), 1)
    # Where nearly all match, the stations are not independent witnesses: they share one series.
    for row, time in zip(*where((matches >= 5 + 15 * chance[month] * trials) & (matches < 0.8 * trials)), strict=True):
        source[telling[:, time] == telling[:, time - lags[row]], time] = -row - 1
    return source


def _improbable_runs(
    telling: np.ndarray, firm: np.ndarray | None, lags: range, shortest: int, worth: float
) -> list[Run]:
    """Runs of matches among the `telling` values that are too long for chance.

    A run ends where the `firm` values differ, and so goes on through gaps. Without them it ends at any non-match.
    """
    count, length = telling.shape
    found, runs, trials = [np.empty((0, 5), int)], np.zeros(count), np.zeros(count)
    counts = ~np.isnan(telling)
    for lag in (lag for lag in lags if lag < length):
        at = np.flatnonzero(telling[:, lag:] == telling[:, :-lag])
        station, time = np.divmod(at, length - lag)
        compared = np.bitwise_count(np.packbits(counts[:, lag:] & counts[:, :-lag], axis=1)).sum(1, dtype=int)
        trials += compared - np.bincount(station, minlength=count)
        if not len(at):
            continue
        if firm is None:
            parted = np.diff(at) > 1
        else:
            differs = (firm[:, lag:] < firm[:, :-lag]) | (firm[:, lag:] > firm[:, :-lag])
            parted = np.logical_or.reduceat(differs.ravel(), at)[:-1]
        edges = np.flatnonzero(np.r_[True, parted | (np.diff(station) > 0), True])
        runs += np.bincount(station[edges[:-1]], minlength=count)
        long = np.diff(edges) >= shortest
        first, last = edges[:-1][long], edges[1:][long] - 1
        found.append(
            np.c_[station[first], time[first] + lag, time[last] + lag + 1, np.full(len(first), lag), last - first + 1]
        )
    # Counting runs, not matches, keeps a long copy from passing for a habit. Short records lean on the network's rate.
    usual = (runs.sum() + 1) / (trials.sum() + 1)
    chance = np.minimum((runs + 50 * usual) / (trials + 50), 1)
    table = np.concatenate(found)
    evidence = -np.log(chance[table[:, 0]]) * table[:, 4] * worth
    return [Run(*row) for row in table[evidence > np.log(ODDS * (trials[table[:, 0]] + 50)), :4].tolist()]
