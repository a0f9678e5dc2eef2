"""What the benchmarks share: the real networks, made-up ones, and timing a whole command."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

REAL = Path(os.environ.get("GEODOWNSCALE_TEST_DATA", Path(__file__).parents[2] / "shared")) / "networks"
BOX = "76,23,81,28"


def require_real_data():
    if not REAL.is_dir():
        print("Skipped: the real networks were not found. Set GEODOWNSCALE_TEST_DATA.")
        sys.exit()


def made_up(folder, stations, dates, missing=0.1):
    """Save a temperature network in `BOX`; return its sites, its values and the options that read it."""
    rng = np.random.default_rng(0)
    spans = {"lat": (23, 28), "lon": (76, 81), "elevation": (150, 500)}
    sites = pd.DataFrame({name: rng.uniform(*span, stations) for name, span in spans.items()}).add_prefix("s", axis=0)
    apart = np.hypot(*(sites[axis].to_numpy() - sites[[axis]].to_numpy() for axis in ("lat", "lon")))
    weather = (
        rng.normal(size=(len(dates), stations)) @ np.linalg.cholesky(np.exp(-apart / 4) + 0.1 * np.eye(stations)).T
    )
    season = -5 * np.cos(2 * np.pi * dates.day_of_year.to_numpy() / 365.25)[:, None]
    values = (28 - 0.006 * sites.elevation.to_numpy() + season + weather).round(1)
    values[rng.random(values.shape) < missing] = np.nan
    table = pd.DataFrame(values, pd.Index(dates.strftime("%Y-%m-%d"), name="date"), sites.index.rename("station"))
    table.stack().dropna().rename("tmean").to_csv(folder / "records.csv")
    sites.to_csv(folder / "stations.csv", index_label="station")
    return sites, values, ["--observations", folder / "records.csv", "--stations", folder / "stations.csv"]


def command(*arguments, workers=None):
    """Run one command; return its seconds and the peak of its processes' memory in MiB."""
    environment = os.environ | ({"DASK_NUM_WORKERS": str(workers)} if workers else {})
    start, peak = time.perf_counter(), 0
    words = [sys.executable, "-m", "geodownscale", *map(str, arguments)]
    child = psutil.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (child, *child.children(True))))
        time.sleep(0.02)
    if child.returncode:
        raise RuntimeError(f"Failed: {' '.join(words)}")
    return time.perf_counter() - start, peak / 2**20


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start
