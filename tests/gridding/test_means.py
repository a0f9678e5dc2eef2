import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from geodownscale.gridding import means
from geodownscale.pipeline.fitting import Network

from ..fixtures.networks import months, network, scattered, weather


def fitted(sites, dates, **values):
    stations = network(sites, dates, **values)
    return Network(stations, terrain=False).fit(stations.variable(), "kriging")


def test_a_record_that_stops_midyear_does_not_lean_to_one_season():
    dates = months(27)
    model = fitted(scattered(6), dates, prcp=np.tile(np.where(dates.month <= 3, 10, 100)[:, None], 6))
    span = means.span_of(model)
    assert span.label == "Mean annual rainfall"
    assert_allclose(means.station_means(model, span), 3 * 10 + 9 * 100, rtol=1e-5)


def test_part_of_a_year_is_not_called_annual():
    model = fitted(scattered(6), pd.date_range("2001-06-01", periods=45), prcp=np.full((45, 6), 4))
    span = means.span_of(model)
    assert span == ([6], "Mean daily rainfall over part of the year")
    assert_allclose(means.station_means(model, span), 4, rtol=1e-5)


@pytest.mark.parametrize("name", ["level", "prcp"])
def test_the_means_interval_holds_nine_in_ten_new_sites(name):
    held = []
    for seed in range(6):
        sites = scattered(100, seed)
        values = 100 * np.exp(0.2 * weather(sites, 1, seed, noise=0.4) + 0.05 * weather(sites, 24, seed + 9))
        model = fitted(sites[:40], months(24), **{name: values[:, :40]})
        low, high = model.mean_interval(sites[40:], model.predict(sites[40:]).mean(0))
        held.append((low <= values[:, 40:].mean(0)) & (values[:, 40:].mean(0) <= high))
    assert 0.85 < np.mean(held) < 0.96
