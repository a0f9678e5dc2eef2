"""Temperatures and other smooth quantities that neither the season nor any neighbour bears out."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from geodownscale.quality.neighbours import Comparison, Neighbours, quantile
from geodownscale.quality.record import Cells, Record, where
from geodownscale.quality.steps import FEWEST_YEARS

# A gross error is this many of the station's own standard deviations out, and at least the amount below.
GROSS_SIGMAS = 7.0
DAILY_TEMPERATURE_SIGMAS = 5.0
# Faults come in spells: this many steps either side of a gross error, a share of the limit is enough.
SUSPECT_WITHIN = {"day": 5, "month": 12, "year": 0}
SUSPECT_SHARE = 0.6
COLD_POOL_ALLOWANCE = 1.5
# Desert air that is expected to be this dry, in percent, can read zero.
DRIEST_EXPECTED = 25.0
LEAST_GROSS = {
    "temperature": {"day": 8.0, "month": 3.0, "year": 3.0},
    "humidity": {"day": 45.0, "month": 20.0, "year": 20.0},
}
LARGEST_STEP_DEGC = 8.0
LAPSE_DEGC_PER_M = 0.0065
LEAST_OFFSET_DEGC = 12.0
OFFSET_WITHIN_KM = 300.0


def compare(record: Record, neighbours: Neighbours) -> Comparison:
    """Exact zeros are left out, so that however many stand for missing, they cannot pass for normal."""
    values = record.values
    if record.variable.kind in LEAST_GROSS:
        values = np.where(values == 0, np.nan, values)
    return Comparison.of(values, record.months, neighbours, rounds=1 if record.step == "day" else 2)


def drop_outliers(record: Record, neighbours: Neighbours, comparison: Comparison) -> None:
    """Drop false zeros and gross errors. Where neighbours are lacking, the station's own climate is the judge."""
    kind, least = record.variable.kind, _least_gross(record)
    expected = comparison.normal.take(comparison.season, 1) + np.nan_to_num(comparison.shared)
    _drop_false_zeros(record, comparison, expected, least)
    miss = record.values - expected
    cells = where(np.abs(miss) > least * SUSPECT_SHARE)
    alone = np.isnan(comparison.shared[cells])
    sigmas = np.where(~alone & ((kind, record.step) == ("temperature", "day")), DAILY_TEMPERATURE_SIGMAS, GROSS_SIGMAS)
    limit = np.maximum(sigmas * comparison.sigma(cells), least)
    if kind == "temperature":
        limit = np.where(miss[cells] < 0, _cold_limit(limit, miss, comparison, cells, least), limit)
    far = np.abs(miss[cells]) > limit * np.where(alone, 1, SUSPECT_SHARE)
    cells, limit = _only(cells, far), limit[far]
    beyond = _beyond_neighbours(record, neighbours, comparison, cells, miss[cells] > 0)
    excess = np.minimum(np.abs(miss[cells]), 2 * beyond) / limit
    if (kind, record.step) == ("temperature", "month") and len(record.dates) >= 12 * FEWEST_YEARS:
        excess[_after_a_step(miss, cells) & ~np.isnan(comparison.shared[cells])] = 0
    suspect = _near(cells, _only(cells, excess > 1), SUSPECT_WITHIN[record.step], len(record.dates))
    cells = _only(cells, suspect & (excess > SUSPECT_SHARE))
    problems = [
        f"{'far outside the season' if np.isnan(shared) else 'unlike its neighbours'}: about {value:.1f} expected"
        for shared, value in zip(comparison.shared[cells], expected[cells], strict=True)
    ]
    # Wind, snow and pollution have real spikes at single places, and so has humidity under a desert shower.
    spiky = kind == "non-negative" or (kind, record.step) == ("humidity", "day")
    (record.note if spiky else record.drop)(cells, problems)


def _cold_limit(limit: np.ndarray, miss: np.ndarray, comparison: Comparison, cells: Cells, least: float) -> np.ndarray:
    """Cold air pools in hollows. So allow more in winter, and more again at a station that does so time after time."""
    winter = comparison.normal < quantile(comparison.normal, 0.5)[:, None]
    limit = np.where(winter[cells[0], comparison.season[cells[1]]], COLD_POOL_ALLOWANCE * limit, limit)
    stations, row = np.unique(cells[0], return_inverse=True)
    tenth_coldest = np.sort(miss[stations], axis=1)[:, min(9, miss.shape[1] - 1)]
    return np.fmax(limit, np.minimum(-COLD_POOL_ALLOWANCE * tenth_coldest[row], 2 * least))


def _drop_false_zeros(record: Record, comparison: Comparison, expected: np.ndarray, least: float) -> None:
    zeros = where(record.values == 0)
    if not len(zeros[0]):
        return
    miss, station = np.abs(expected[zeros]), zeros[0]
    if record.variable.kind in LEAST_GROSS:
        sigmas = miss / np.maximum(comparison.sigma(zeros), least / GROSS_SIGMAS)
        # A station that is known to write zero for missing loses the benefit of the doubt.
        habit = np.bincount(station, sigmas > 5)[station] >= 3
        false = sigmas > np.where(habit, 3, 6)
        if record.variable.kind == "humidity":
            false = ~(miss < DRIEST_EXPECTED)
    else:
        spread = np.fmax.reduce(comparison.scatter(comparison.anomaly), 1)[station]
        false = (miss > GROSS_SIGMAS * spread) & (spread > 0)
    record.drop(_only(zeros, false), "zero standing for missing")


def drop_offset_stations(record: Record, neighbours: Neighbours, sites: pd.DataFrame) -> None:
    """Drop a station whose temperatures are all far from every neighbour's, as when it alone is in Fahrenheit."""
    if record.variable.kind != "temperature":
        return
    sample = record.table.to_numpy(np.float32)[:: 7 if len(record.dates) > 2_000 else 1].T
    near = neighbours.index[:, :6]
    offset = np.column_stack([quantile(sample - sample[column], 0.5, 6) for column in near.T])
    offset[neighbours.km[:, :6] > OFFSET_WITHIN_KM] = np.nan
    height = sites.elevation.to_numpy(float)
    # The height may be what is wrong, so the offset must stand both with and without it.
    levelled = offset + LAPSE_DEGC_PER_M * (height[:, None] - height[near])
    apart = quantile(np.minimum(np.abs(offset), np.abs(levelled)), 0.25, 3)
    for station in np.flatnonzero(apart > LEAST_OFFSET_DEGC):
        time = np.flatnonzero(~np.isnan(record.values[station]))
        problem = f"station unlike its neighbours: {np.nanmedian(offset[station]):+.0f} °C throughout; check its units"
        record.drop((np.full_like(time, station), time), problem)


def _least_gross(record: Record) -> float:
    """For a quantity whose units we do not know, twice the range that the network's values usually span."""
    if record.variable.kind in LEAST_GROSS:
        return LEAST_GROSS[record.variable.kind][record.step]
    span = quantile(quantile(record.values, 0.99) - quantile(record.values, 0.01), 0.75)
    return 2 * float(span) if span > 0 else np.inf


def _beyond_neighbours(
    record: Record, neighbours: Neighbours, comparison: Comparison, cells: Cells, above: np.ndarray
) -> np.ndarray:
    """How far each anomaly lies past every neighbour's. A front may reach them a day earlier or later."""
    sign = np.where(above, 1, -1)
    others = (
        neighbours.around(comparison.anomaly, cells[0], cells[1], days=int(record.step == "day")) * sign[:, None, None]
    )
    return sign * comparison.anomaly[cells] - np.nan_to_num(np.fmax.reduce(others, (1, 2)))


def _after_a_step(miss: np.ndarray, cells: Cells) -> np.ndarray:
    """Whether each monthly departure is part of a shift that lasts for years, which is mended and not dropped."""
    windows = sliding_window_view(np.pad(miss, ((0, 0), (48, 48)), constant_values=np.nan), 49, axis=1)
    lasting = np.array([quantile(windows[cells[0], cells[1] + ahead], 0.5, 24) for ahead in (0, 24, 48)])
    return ((np.abs(lasting - miss[cells]) < np.abs(lasting) / 2) & (np.abs(lasting) < LARGEST_STEP_DEGC)).any(0)


def _near(cells: Cells, errors: Cells, steps: int, length: int) -> np.ndarray:
    """Whether each cell lies within `steps` of an error at its own station."""
    place, error = (station * (length + steps) + time for station, time in (cells, errors))
    return np.searchsorted(error, place + steps, "right") > np.searchsorted(error, place - steps)


def _only(cells: Cells, chosen: np.ndarray) -> Cells:
    return cells[0][chosen], cells[1][chosen]
