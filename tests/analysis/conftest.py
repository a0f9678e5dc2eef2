import numpy as np
import pandas as pd
import pytest
import xarray as xr


@pytest.fixture
def cube():
    """Label a (time, lat, lon) array. `time` is a pandas frequency from 1990 on, or the years or dates themselves."""

    def make(values, time="YS", name="tmean", units="degC", lat=None, lon=None):
        steps, rows, columns = np.shape(values)
        if isinstance(time, str):
            time = pd.date_range("1990", periods=steps, freq=time)
        elif isinstance(time[0], int | np.integer):
            time = pd.to_datetime([f"{year}-01-01" for year in time])
        lat = 20 + 0.5 * np.arange(rows) if lat is None else lat
        lon = 80 + 0.5 * np.arange(columns) if lon is None else lon
        return xr.DataArray(values, {"time": time, "lat": lat, "lon": lon}, name=name, attrs={"units": units})

    return make


@pytest.fixture
def rng():
    return np.random.default_rng(0)
