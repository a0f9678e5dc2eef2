"""Make this example's data files from the sources that ../README.md lists. Needs the `rdata` package.

python stations/colorado/derive.py COmonthlyMet.rda ne_10m_admin_1_states_provinces_lakes.shp
"""

import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rdata
from rasterio.transform import from_origin

HERE = Path(__file__).parent
FIRST_YEAR = 1961


def write_records(source: dict) -> None:
    years, ids = source["CO.years"], source["CO.id"]
    months = [f"{year}-{month:02}-01" for year in years for month in range(1, 13)]
    # The source's rain is in cm, though its help page says mm.
    arrays = {"tmax": source["CO.tmax"], "tmin": source["CO.tmin"], "prcp": 10 * source["CO.ppt"]}
    columns = {name: np.ma.filled(array, np.nan).transpose(2, 0, 1).ravel() for name, array in arrays.items()}
    records = pd.DataFrame(columns, pd.MultiIndex.from_product([ids, months], names=["station", "date"]))
    records = records.dropna(how="all").round(1).reset_index().query(f"date >= '{FIRST_YEAR}'")
    records.to_csv(HERE / "observations.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})

    place = source["CO.loc"]
    sites = {"station": ids, "lat": place.lat.to_numpy(), "lon": place.lon.to_numpy(), "elevation": source["CO.elev"]}
    table = pd.DataFrame(sites).astype({"elevation": int})
    table[table.station.isin(records.station)].to_csv(HERE / "stations.csv", index=False)


def write_dem(grid: dict) -> None:
    heights, size = np.round(grid["z"].T[::-1]).astype("int16"), 1 / 24
    corner = from_origin(round(grid["x"][0], 5) - size / 2, round(grid["y"][-1] * 24) / 24 + size / 2, size, size)
    layout = {"height": heights.shape[0], "width": heights.shape[1], "count": 1, "dtype": "int16", "transform": corner}
    with rasterio.open(HERE / "dem.tif", "w", crs="EPSG:4326", compress="deflate", predictor=2, **layout) as file:
        file.write(heights, 1)


def main(rda: str, states: str) -> None:
    source = rdata.read_rda(rda)
    write_records(source)
    write_dem(source["CO.elevGrid"])
    outline = gpd.read_file(states, where="iso_3166_2 = 'US-CO'")[["name", "geometry"]]
    outline.to_file(HERE / "Colorado.geojson", COORDINATE_PRECISION=3, RFC7946=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
