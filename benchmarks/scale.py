"""Time and peak memory as the stations, steps and cells grow tenfold, and on a 4.6 GB cube.

Run: python benchmarks/scale.py. It needs 10 GB of disk.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from networks import BOX, command, made_up, seconds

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


def growth(folder):
    print("case            stations  steps   cells     MB | bytes alone, s | 1 worker, s  MiB | 2 workers, s  MiB")
    for case, (stations, steps, resolution) in CASES.items():
        dates = pd.date_range("1971", periods=steps, freq="D" if steps > 360 else "MS")
        *_, inputs = made_up(folder, stations, dates, missing=0.1 if steps > 360 else 0.4)
        options = [*inputs, "--region", BOX, "--resolution", resolution, "--out", folder / "cube.nc"]
        runs = []
        for workers in (1, 2):
            runs.append("{:11.1f} {:4.0f}".format(*command("grid", *options, workers=workers)))
            size = (folder / "cube.nc").stat().st_size
            (folder / "cube.nc").unlink()
        alone, cells = seconds(write_bytes, folder / "bytes", size), round(5 / resolution) ** 2
        print(f"{case:15} {stations:8} {steps:6} {cells:7} {size / 1e6:6.0f} | {alone:14.2f} | " + " |  ".join(runs))
        (folder / "bytes").unlink()


def large_cube(folder):
    print("\n200 stations, 50 years of days, 62,500 cells: 4.6 GB")
    *_, inputs = made_up(folder, 200, pd.date_range("1971", "2020-12-31"))
    inputs, cube = [*inputs, "--region", BOX, "--resolution", 0.02], folder / "cube.nc"
    jobs = {"grid": [*inputs, "--out", cube]}
    jobs |= {name: [cube, "--out", folder / "result.nc"] for name in ("trend", "eof", "project")}
    for name, options in (jobs | {"build-maps": [*inputs, "--out", folder / "maps"]}).items():
        print("{:11} {:5.1f} s {:5.0f} MiB".format(name, *command(name, *options)), flush=True)


if __name__ == "__main__":
    for part in (growth, large_cube):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
