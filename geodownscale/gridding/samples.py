"""Pieces of the record, each without gaps, that are small enough to learn a covariance from quickly."""

import numpy as np

from geodownscale.gridding.covariance import Sample
from geodownscale.gridding.features import Features

_MOST_STATIONS = 300
_FEWEST_STATIONS = 4
_GROUPS, _STEPS_IN_A_GROUP = 8, 24
# Neither successive anomalies nor the terms of the seasonal cycle are independent evidence.
_ANOMALY_WEIGHT, _SEASONAL_WEIGHT = 0.5, 2
_FLAT = 1e-9


def anomaly_samples(stations: Features, anomalies: np.ndarray, usable: np.ndarray) -> list[Sample]:
    """Groups of steps, spread over the record, at the stations that report in all of a group's steps."""
    present = np.isfinite(anomalies)
    varies = np.fmax.reduce(anomalies, 1) - np.fmin.reduce(anomalies, 1) > _FLAT
    steps = np.flatnonzero(usable & varies & (present.sum(1) >= _FEWEST_STATIONS))
    # Steps are drawn by their count of reports, so that the years of a dense network teach the most.
    reports = present[steps].sum(1).cumsum()
    seeds = (
        steps[np.unique(reports.searchsorted((np.arange(_GROUPS) + 0.5) / _GROUPS * reports[-1]))] if len(steps) else []
    )
    rng, samples = np.random.default_rng(0), []
    for seed in seeds:
        near = _neighbourhood(stations, np.flatnonzero(present[seed]), rng)
        others = rng.permutation(steps)[:2000]
        others = others[np.argsort(-present[np.ix_(others, near)].sum(1), kind="stable")]
        group = np.r_[seed, others[others != seed]][: min(_STEPS_IN_A_GROUP, -(-len(steps) // len(seeds)))]
        shared = np.logical_and.accumulate(present[np.ix_(group, near)])
        size = (shared.sum(1) >= max(0.75 * len(near), _FEWEST_STATIONS)).sum()
        common = near[shared[size - 1]]
        samples += _sample(common, anomalies[np.ix_(group[:size], common)], np.full(size, _ANOMALY_WEIGHT))
    return samples


def normal_samples(stations: Features, normals: np.ndarray) -> list[Sample]:
    """The mean (first row) and the seasonal terms, which count by their size."""
    sizes = normals[1:].std(1)
    weights = np.r_[1, _SEASONAL_WEIGHT * sizes / max(sizes.sum(), _FLAT)]
    everyone, rng = np.arange(normals.shape[1]), np.random.default_rng(0)
    groups = [
        _neighbourhood(stations, everyone, rng) for _ in range(np.clip(len(everyone) // _MOST_STATIONS, 1, _GROUPS))
    ]
    return [sample for near in groups for sample in _sample(near, normals[:, near], weights)]


def _neighbourhood(stations: Features, candidates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if len(candidates) <= 1.5 * _MOST_STATIONS:
        return candidates
    apart = np.square(stations.position[candidates] - stations.position[rng.choice(candidates)]).sum(1)
    return candidates[np.argsort(apart)[:_MOST_STATIONS]]


def _sample(stations: np.ndarray, fields: np.ndarray, weights: np.ndarray) -> list[Sample]:
    varies = fields.std(1) > _FLAT
    centred = fields - fields.mean(1, keepdims=True)
    return [Sample(stations, centred[varies], weights[varies])] if varies.any() else []
