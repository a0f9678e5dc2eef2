"""Projections of decades that have since happened, and their cost. Run: python benchmarks/projection.py

Colorado is bundled. Bangladesh and the UK come from the folder that GEODOWNSCALE_TEST_DATA names.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from xgboost import XGBRegressor

import geodownscale

ROOT = Path(__file__).parents[1]
NETWORKS = Path(os.environ.get("GEODOWNSCALE_TEST_DATA", ROOT.parent / "shared")) / "networks"
# The folder, its variables, the cell size, and the last years of training.
CASES = [
    (ROOT / "stations/colorado", ["tmax", "tmin", "prcp"], 0.5, [1980, 1983, 1987]),
    (NETWORKS / "bangladesh", ["tmean", "prcp", "humidity"], 0.25, [2008, 2010, 2013]),
    (NETWORKS / "uk", ["tmax", "tmin", "prcp"], 0.5, [1990, 2002, 2014]),
]


def gridded(folder, variables, region, resolution):
    stations = geodownscale.load_stations(folder / "observations.csv.gz", folder / "stations.csv", variables, qc=False)
    cells = geodownscale.make_grid(region, stations=stations, resolution=resolution)
    return geodownscale.grid(stations, cells).compute()


def rmse(error):
    return float(np.sqrt(np.nanmean(np.square(error))))


def held(low, truth, high):
    return float(((low <= truth) & (truth <= high)).where(truth.notnull()).mean())


def scores(field, last):
    past, truth = field.sel(time=slice(None, str(last))), field.sel(time=slice(str(last + 1), str(last + 10)))
    found = geodownscale.project(past, analyse=False)[0]
    value, low, high = found.monthly.values()
    normals = past.groupby("time.month").mean().sel(month=truth.time.dt.month)
    line = np.polyfit(past.time.dt.year, past.mean(["lat", "lon"]), 1)
    drift = line[0] * (truth.time.dt.year - past.time.dt.year.mean())
    years = geodownscale.aggregate(truth, "year")
    return {
        "rmse": rmse(value - truth),
        "climatology": rmse(normals - truth),
        "with trend": rmse(normals + drift - truth),
        "months held": held(low, truth, high),
        "years held": held(found.annual.low, years, found.annual.high),
        "decades held": held(found.mean.low, years.mean("time"), found.mean.high),
    }


def skill():
    rows = {}
    for folder, variables, resolution, origins in CASES:
        if folder.is_dir():
            cube = gridded(folder, variables, None, resolution)
            for name in variables:
                rows[folder.name, name] = pd.DataFrame([scores(cube[name], last) for last in origins]).mean()
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(), table.filter(like="held").mean().round(3).to_string(), sep="\n")


def papers_test():
    field = gridded(NETWORKS / "bangladesh", ["tmean"], "Bangladesh", 0.1).tmean
    for model in ("trend-xgboost", "xgboost-only"):
        found = geodownscale.project(field, period="1989-2015", future="2016-2018", model=model)[0]
        print(f"Bangladesh, 2016-2018 from 1989-2015, {model}: RMSE {rmse(found.monthly.tmean - field):.3f} degC")


def cost():
    coords = {"time": pd.date_range("1989", periods=360, freq="MS"), "lat": np.arange(40.0), "lon": np.arange(35.0)}
    field = xr.DataArray(np.random.default_rng(0).standard_normal((360, 40, 35), "float32"), coords, name="tmean")
    rows = field.to_dataframe().reset_index()
    start = time.perf_counter()
    XGBRegressor().fit(rows[["lat", "lon"]].assign(year=rows.time.dt.year, month=rows.time.dt.month), rows.tmean)
    middle = time.perf_counter()
    geodownscale.project(field)
    ours = time.perf_counter() - middle
    print(f"1,400 cells with back-tests, trends and EOFs: {ours:.1f} s, {ours / (middle - start):.1f}x one XGBoost fit")


if __name__ == "__main__":
    with geodownscale.computing_on():
        skill()
        if NETWORKS.is_dir():
            papers_test()
    cost()
