import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import geodownscale as gd
from geodownscale.core.sphere import distances_km
from geodownscale.gridding.folds import SCHEMES, assign_folds

from ..fixtures.networks import months, network, scattered, showers, temperatures


@pytest.mark.parametrize("scheme", SCHEMES)
def test_stations_in_one_place_share_a_fold(scheme):
    sites = pd.concat([scattered(12), scattered(12).add_prefix("twin", axis=0)])
    folds = assign_folds(sites, scheme)
    assert (folds[:12] == folds[12:]).all()
    assert len(set(folds)) == (12 if scheme == "leave-one-out" else 5)


def test_blocks_keep_held_out_stations_far_from_the_rest():
    sites = scattered(100)
    km = distances_km(sites.lat, sites.lon, sites.lat, sites.lon)
    folds, blocks = (
        np.where(each[:, None] == each, np.inf, km).min(1).mean()
        for each in (assign_folds(sites), assign_folds(sites, "blocks"))
    )
    assert blocks > 2 * folds


def test_nothing_of_a_held_out_station_reaches_its_prediction():
    sites, dates = scattered(12), months(36)
    values = temperatures(sites, dates)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    altered = values + np.where(np.arange(12) == 0, np.linspace(5, 20, 36)[:, None], 0)
    before, after = (
        gd.validate(network(sites, dates, tmean=each), method=["kriging", "svm"]).predictions.query("station == 's0'")
        for each in (values, altered)
    )
    assert_allclose(before[["kriging", "svm"]], after[["kriging", "svm"]])


def test_scores_agree_with_scikit_learn_and_say_that_they_are_a_sample():
    sites, dates = scattered(20), months(60)
    found = gd.validate(network(sites, dates, tmean=temperatures(sites, dates)), method=["kriging", "idw"])
    rows, scores = found.predictions, found.scores.set_index("method")
    expected = [score(rows.observed, rows.idw) for score in (root_mean_squared_error, mean_absolute_error, r2_score)]
    assert_allclose(scores.loc["idw", ["rmse", "mae", "r2"]], expected)
    assert list(scores.index) == ["kriging", "idw", "nearest"]
    assert rows.date.nunique() == 24
    assert "24 of the 60 months" in found.description


def test_the_seasonal_cycle_flatters_only_the_plain_r2():
    sites, dates, rng = scattered(20, heights=(0, 1)), months(120), np.random.default_rng(0)
    values = 10 * np.sin(dates.month.to_numpy() * np.pi / 6)[:, None] + rng.normal(size=20) + rng.normal(size=(120, 20))
    scores = gd.validate(network(sites, dates, tmean=values), method="kriging", all_steps=True).scores.iloc[0]
    assert scores.r2 > 0.9
    assert max(scores.r2_anomalies, scores.r2_station_means) < 0.2


def test_daily_rain_reports_totals_and_wet_days():
    sites, dates = scattered(40), pd.date_range("2001", "2002-12-31")
    found = gd.validate(network(sites, dates, prcp=showers(sites, dates)), method=["kriging", "idw"], all_steps=True)
    scores = found.scores.set_index("method")
    assert scores.wet_days_ratio["kriging"] == pytest.approx(1, abs=0.06)
    assert scores.wet_days_ratio["idw"] > 1.1
    assert scores.monthly_wet_days_mae["kriging"] < scores.monthly_wet_days_mae["idw"]


def test_auto_takes_the_winner():
    sites, dates = scattered(15), months(1)
    plane = [3 * sites.lat + sites.lon + sites.elevation / 100]
    cube = gd.grid(network(sites, dates, level=plane), gd.make_grid("80,20,84,24", resolution=1), method="auto")
    assert cube.level.attrs["method"] == "mlr"


def test_quick_methods_are_scored_on_every_step_too():
    sites, dates = scattered(12), months(60)
    stations = network(sites, dates, tmean=temperatures(sites, dates))
    sampled, whole = (gd.validate(stations, method="kriging", all_steps=each) for each in (False, True))
    for score in ("rmse", "r2_station_means"):
        expected = whole.overall(score, "kriging")
        assert sampled.overall(score, "kriging")[expected.index].tolist() == pytest.approx(expected.tolist(), rel=1e-4)
