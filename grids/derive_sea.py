"""Make sea.tif, the percentage of each pixel of elevation.tif that no country covers.

python grids/derive_sea.py
"""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import rasterize

HERE = Path(__file__).parent
SAMPLES = 5

with rasterio.open(HERE / "elevation.tif") as dem:
    (rows, columns), profile = dem.shape, dem.profile
fine = profile["transform"] * rasterio.Affine.scale(1 / SAMPLES)
outlines = gpd.read_parquet(HERE / "countries.parquet").geometry
land = rasterize(outlines, (rows * SAMPLES, columns * SAMPLES), transform=fine, dtype="uint8")
sea = 100 - land.reshape(rows, SAMPLES, columns, SAMPLES).sum((1, 3), dtype=np.uint8) * (100 // SAMPLES**2)
with rasterio.open(HERE / "sea.tif", "w", **{**profile, "dtype": "uint8", "nodata": None, "zlevel": 9}) as file:
    file.write(sea, 1)
