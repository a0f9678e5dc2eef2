"""Time and peak memory of `grid` as the stations, steps and cells grow tenfold. Run: python benchmarks/scale.py"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from networks import command, made_up, seconds

CASES = {
    "base": (100, 1826, 0.04),
    "10 x stations": (1000, 1826, 0.04),
    "10 x steps": (100, 18260, 0.04),
    "10 x cells": (100, 1826, 0.0125),
    "5,000 stations": (5000, 360, 0.04),
}


def write_bytes(path, count):
    block = np.ones(2**25, "uint8")
    with path.open("wb") as file:
        for start in range(0, count, len(block)):
            file.write(block[: count - start])


print("case            stations  steps   cells     MB | bytes alone, s | 1 worker, s  MiB | 2 workers, s  MiB")
for case, (stations, steps, resolution) in CASES.items():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        dates = pd.date_range("1971", periods=steps, freq="D" if steps > 360 else "MS")
        *_, inputs = made_up(folder, stations, dates, missing=0.1 if steps > 360 else 0.4)
        options = [*inputs, "--region", "76,23,81,28", "--resolution", resolution, "--out", folder / "cube.nc"]
        runs = []
        for workers in (1, 2):
            runs.append("{:11.1f} {:4.0f}".format(*command("grid", *options, workers=workers)))
            size = (folder / "cube.nc").stat().st_size
            (folder / "cube.nc").unlink()
        alone, cells = seconds(write_bytes, folder / "bytes", size), round(5 / resolution) ** 2
        print(f"{case:15} {stations:8} {steps:6} {cells:7} {size / 1e6:6.0f} | {alone:14.2f} | " + " |  ".join(runs))
