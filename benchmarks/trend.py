"""Trend maps beside pymannkendall and SciPy, and the default test's false alarms. Run: python benchmarks/trend.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pymannkendall
import xarray as xr
from networks import seconds
from scipy.stats import theilslopes

import geodownscale


def annual_cube(values):
    years, rows, columns = values.shape
    dates = pd.date_range("1901", periods=years, freq="YS")
    coords = {"time": dates, "lat": 0.05 * np.arange(rows), "lon": 0.05 * np.arange(columns)}
    return xr.DataArray(values.astype("float32"), coords, name="tmean", attrs={"units": "degC"})


def speed(folder):
    print("years      cells  function, s  command, s  command against pymannkendall, SciPy")
    for years, side in ((30, 100), (30, 1000), (120, 200)):
        cube = annual_cube(np.random.default_rng(0).standard_normal((years, side, side), "float32"))
        cube.to_netcdf(folder / "cube.nc")
        series = cube[:, :2, :100].to_numpy().reshape(years, -1).T
        peers = [
            np.median([seconds(peer, one) for one in series]) for peer in (pymannkendall.original_test, theilslopes)
        ]
        command = [sys.executable, "-m", "geodownscale", "trend", folder / "cube.nc", "--out", folder / "trend.nc"]
        whole = seconds(subprocess.run, command, check=True, capture_output=True)
        ratios = ", ".join(f"{peer * side**2 / whole:.0f}x" for peer in peers)
        print(f"{years:5} {side**2:10,} {seconds(geodownscale.trend, cube):12.2f} {whole:11.2f}  {ratios}")


def false_alarms():
    print("\nShare of 40,000 series of 30 years with p < 0.05")
    for label, memory, slope in (("white noise", 0, 0), ("AR(1) 0.4", 0.4, 0), ("0.06 sd a year", 0, 0.06)):
        noise = np.random.default_rng(1).normal(size=(50, 200, 200))
        for year in range(1, 50):
            noise[year] += memory * noise[year - 1]
        cube = annual_cube(noise[20:] + slope * np.arange(30)[:, None, None])
        shares = {
            test: (geodownscale.trend(cube, test=test).p_value < 0.05).mean() for test in ("persistence", "original")
        }
        print(f"{label:15}", *(f"{test} {share.item():.1%}" for test, share in shares.items()))


if __name__ == "__main__":
    geodownscale.trend(annual_cube(np.ones((10, 1, 1))))
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
    false_alarms()
