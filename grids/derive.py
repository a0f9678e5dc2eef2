"""Make elevation.tif and countries.parquet from the sources that README.md lists.

python grids/derive.py Altitude.h5 etopo5.cdf ne_10m_admin_0_countries.shp
"""

import sys
from pathlib import Path

import geopandas as gpd
import netCDF4
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.transform import from_origin
from scipy import ndimage

HERE = Path(__file__).parent
SHAPE, TRANSFORM = (2160, 4320), from_origin(-180, 90, 1 / 12, 1 / 12)
LAT = 90 - (np.arange(SHAPE[0])[:, None] + 0.5) / 12
LON = (np.arange(SHAPE[1]) + 0.5) / 12 - 180
STEP_M, SEA = 4, -32768

# West, south, east, north and lowest height. Elsewhere a negative height is the sea floor.
DEPRESSIONS = {
    "Jordan rift": (35.2, 30.3, 35.9, 33.2, -430),
    "Caspian": (44, 36, 58, 50.5, -30),
    "Qattara, Siwa and Faiyum": (24, 28.5, 31.2, 30.6, -135),
    "Chotts": (5.5, 33.5, 8.5, 34.7, -40),
    "Danakil": (39.9, 13, 41, 14.6, -125),
    "Assal": (42.2, 11.5, 42.5, 11.8, -155),
    "Turpan": (88, 42, 91, 43.2, -155),
    "Salton": (-116.4, 32.3, -115.1, 33.8, -72),
    "Death Valley": (-117.3, 35.8, -116.5, 36.9, -86),
}
COMMON_NAMES = {
    "GBR": "UK|Britain|Great Britain",
    "TUR": "Türkiye",
    "MMR": "Burma",
    "COD": "DRC|DR Congo",
    "ARE": "UAE",
    "SWZ": "Swaziland",
    "MKD": "Macedonia",
    "VNM": "Viet Nam",
}


def read_countries(path: str) -> gpd.GeoDataFrame:
    source = gpd.read_file(path)
    source.geometry = source.make_valid(method="structure")
    # A leased or disputed enclave would leave a hole in the map of the country whose code it carries.
    source["country"] = source.ADM0_A3.replace({"KAB": "KAZ", "BRI": "BRA"})
    source = source.sort_values("POP_EST", ascending=False).dissolve("country", as_index=False)
    owns_code = ~source.ISO_A3_EH.duplicated(keep=False) | (source.country == source.ISO_A3_EH)
    translations = [column for column in source if column.startswith("NAME_") and column != "NAME_LEN"]

    def joined(columns: list[str]) -> list[str]:
        rows = source[columns].to_numpy()
        return ["|".join(dict.fromkeys(x for x in row if isinstance(x, str) and x != "-99")) for row in rows]

    source.loc[~owns_code, ["ISO_A2_EH", "ISO_A3_EH"]] = None
    source["common"] = source.country.map(COMMON_NAMES)
    table = {
        "name": source.ADMIN,
        "codes": joined(["ISO_A2_EH", "ISO_A3_EH", "common"]),
        "other_names": joined(["NAME", "FORMAL_EN", *translations]),
    }
    # Multiples of a power of two (here 14 m) compress well.
    outlines = shapely.set_precision(source.geometry.to_numpy(), 2**-13)
    return gpd.GeoDataFrame(table, geometry=outlines, crs=4326)


def lowest_land() -> np.ndarray:
    floor = np.zeros(SHAPE)
    for west, south, east, north, lowest in DEPRESSIONS.values():
        floor[(west < LON) & (east > LON) & (south < LAT) & (north > LAT)] = lowest
    return floor


def put_in_place(heights: np.ndarray) -> np.ndarray:
    """Undo the source's stretch, which its land mask does not share. README.md gives the evidence."""
    rows, columns = np.indices(SHAPE, dtype=float)
    source = [rows - np.clip(LAT / 45, -1, 1) / 3, columns - LON / 180]
    moved = ndimage.map_coordinates(heights, source, order=3, mode="nearest")
    return np.clip(moved, ndimage.minimum_filter(heights, 3), ndimage.maximum_filter(heights, 3))


def ice_surface(path: str) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        corners = np.roll(file["ROSE"][::-1].filled(0), SHAPE[1] // 2, 1)
    between_rows = (corners[1:] + corners[:-1]) / 2
    return (between_rows + np.roll(between_rows, -1, 1)) / 2


def elevation(altitude: str, etopo5: str, countries: gpd.GeoDataFrame) -> np.ndarray:
    with netCDF4.Dataset(altitude) as file:
        file.set_auto_mask(False)
        codes = file["Altitude"][:]
    land = (codes != 255) | (rasterize(countries.geometry, SHAPE, transform=TRANSFORM, all_touched=True) > 0)
    # The step at -2 m holds all land up to 12 m.
    heights = np.select([codes == 255, codes == 16], [0, 4], codes * 28.0 - 450)
    floor = lowest_land()
    heights = np.maximum(put_in_place(np.maximum(heights, floor)), floor)
    # Under much of the two ice sheets the source gives the bedrock.
    greenland = rasterize(countries.geometry[countries.name == "Greenland"], SHAPE, transform=TRANSFORM) > 0
    heights = np.where(greenland | (LAT < -60), np.maximum(heights, ice_surface(etopo5)), heights)
    return np.where(land, np.round(heights / STEP_M), SEA).astype("int16")


def main(altitude: str, etopo5: str, shapefile: str) -> None:
    countries = read_countries(shapefile)
    countries.to_parquet(HERE / "countries.parquet", compression="zstd", compression_level=19, index=False)
    layout = {"height": SHAPE[0], "width": SHAPE[1], "count": 1, "dtype": "int16", "transform": TRANSFORM}
    packing = {"tiled": True, "compress": "deflate", "predictor": 2, "zlevel": 9}
    with rasterio.open(HERE / "elevation.tif", "w", crs="EPSG:4326", nodata=SEA, **layout, **packing) as file:
        file.write(elevation(altitude, etopo5, countries), 1)
        file.scales, file.units = (STEP_M,), ("m",)


if __name__ == "__main__":
    main(*sys.argv[1:])
