import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr


@pytest.fixture
def stack():
    """Four years on 3 x 5 cells with ascending latitudes. A value is 100 x year + 10 x row + column, from 0."""
    values = np.add.outer(np.add.outer(100 * np.arange(4), 10 * np.arange(3)), np.arange(5)).astype("float32")
    values[:, 0, 0] = np.nan
    coords = {
        "time": pd.date_range("1989", periods=4, freq="YS"),
        "lat": 20.05 + 0.1 * np.arange(3),
        "lon": 88.05 + 0.1 * np.arange(5),
    }
    return xr.DataArray(values, coords, name="tmean", attrs={"units": "degC", "long_name": "temperature"})


@pytest.fixture(scope="session")
def qgis_python(tmp_path_factory):
    """Run the Python of conda-forge's QGIS, which brings its own GDAL; return what it prints."""
    prefix = os.environ.get("GEODOWNSCALE_QGIS")
    if not prefix:
        pytest.skip("QGIS not found; set GEODOWNSCALE_QGIS to the prefix of conda-forge's qgis")
    home, share = tmp_path_factory.mktemp("qgis"), Path(prefix, "share")
    environment = {
        "HOME": home,
        "XDG_RUNTIME_DIR": home,
        "LANG": "C.UTF-8",
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_PREFIX_PATH": prefix,
        "PYTHONPATH": share / "qgis/python",
        "PROJ_DATA": share / "proj",
        "PROJ_NETWORK": "OFF",
        "GDAL_DATA": share / "gdal",
    }

    def run(*arguments):
        command = [Path(prefix, "bin/python"), *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
