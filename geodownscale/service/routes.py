"""Layers, tiles, points and series."""

from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response

from geodownscale.core.errors import InputError
from geodownscale.service.answers import BandValue, LayerInfo, LegendEntry, PointValue, Problem, Series
from geodownscale.service.catalogue import Catalogue
from geodownscale.service.raster import NotFoundError, Raster

MOST_ZOOM = 22
_TILES_KEPT = 4096

Name = Annotated[str, Path(description="A GeoTIFF's name without .tif, as /layers lists it.")]
Band = Annotated[
    str | None, Query(description="A band's name, such as 2001 or July, or its number from 1. Default: the first.")
]
Lat = Annotated[float, Query(ge=-90, le=90, description="Degrees north.")]
Lon = Annotated[float, Query(ge=-360, le=360, description="Degrees east.")]
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "No such layer, band or tile, or a position off the map"},
    422: {"model": Problem, "description": "A malformed parameter, or a file that is no usable GeoTIFF"},
}


def routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(responses=_PROBLEMS)

    @lru_cache(_TILES_KEPT)
    def drawn(layer: str, version: str, z: int, x: int, y: int, band: int) -> bytes:
        return catalogue[layer].tile(z, x, y, band)

    @router.get(
        "/tiles/{layer}/{z}/{x}/{y}.png", response_class=Response, responses={200: {"content": {"image/png": {}}}}
    )
    def tile(
        request: Request,
        layer: Name,
        z: Annotated[int, Path(ge=0, le=MOST_ZOOM, description="The zoom.")],
        x: Annotated[int, Path(ge=0, description="The column, from the west.")],
        y: Annotated[int, Path(ge=0, description="The row, from the north.")],
        band: Band = None,
    ) -> Response:
        """A 256-pixel Web Mercator tile in the layer's colours, clear where there is no value."""
        raster = catalogue[layer]
        number = raster.band_number(band)
        if max(x, y) >= 2**z:
            raise NotFoundError(f"At zoom {z}, x and y run from 0 to {2**z - 1}. The order is z/x/y.")
        # Clients ask again each time, so that they never show a map that has been rebuilt.
        headers = {"ETag": f'"{raster.version}"', "Cache-Control": "no-cache"}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(drawn(layer, raster.version, z, x, y, number), headers=headers, media_type="image/png")

    @router.get("/point/{layer}")
    def point(layer: Name, lat: Lat, lon: Lon, band: Band = None) -> PointValue:
        """The value of the cell that holds a position."""
        raster = catalogue[layer]
        number = raster.band_number(band)
        (value,) = raster.values_at(lat, lon, number)
        name, units = raster.bands[number - 1], raster.units[number - 1]
        return PointValue(layer=layer, lat=lat, lon=lon, band=name, value=value, units=units)

    @router.get("/series/{layer}")
    def series(layer: Name, lat: Lat, lon: Lon) -> Series:
        """That cell's value in every band: each year, month, season or mode."""
        raster = catalogue[layer]
        steps = zip(raster.bands, raster.values_at(lat, lon), raster.units, strict=True)
        values = [BandValue(band=band, value=value, units=units) for band, value, units in steps]
        return Series(layer=layer, lat=lat, lon=lon, series=values)

    @router.get("/layers")
    def layers(request: Request) -> list[LayerInfo]:
        """Every layer, with its bands, bounds, legend and XYZ address."""
        return list_layers(catalogue, request)

    @router.get("/layers/{layer}")
    def layer(request: Request, layer: Name) -> LayerInfo:
        """The same for one layer."""
        return _described(catalogue[layer], request)

    return router


def list_layers(catalogue: Catalogue, request: Request) -> list[LayerInfo]:
    found = []
    for name in catalogue.names():
        # One damaged file should not hide the rest. Asking for it by name says what is wrong.
        with suppress(InputError):
            found.append(_described(catalogue[name], request))
    return found


def _described(raster: Raster, request: Request) -> LayerInfo:
    style = raster.style
    return LayerInfo(
        name=raster.name,
        title=style.title,
        group=style.group,
        note=style.note,
        units=style.units,
        crs=raster.crs.to_string(),
        bounds=raster.bounds,
        bands=raster.bands,
        classed=style.classed,
        legend=[LegendEntry(**stop._asdict()) for stop in style.stops],
        tiles=f"{request.base_url}tiles/{quote(raster.name)}/{{z}}/{{x}}/{{y}}.png",
    )
